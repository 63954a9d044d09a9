import functools
import json
import re
import subprocess

import httpx
import pytest

from tests.support import ROOT
from tests.support.builders import flow, job, resource, sh, value, wait
from tests.support.cluster import SYSTEM, ClusterRun, background_kubectl, wait_for

FILES = ROOT / "charts" / "perdure" / "files"
ONLY_AFTER_A_FAULT = (
    "perdure_lease_expirations_total",
    "perdure_side_effects_skipped_total",
    "perdure_faults_injected_total",
    "perdure_runs_without_journal",
)


class Prometheus:
    def __init__(self, http):
        self._http = http

    def is_ready(self):
        try:
            return self._http.get("/-/ready").is_success
        except httpx.ConnectError:
            return False

    def answer(self, query):
        # label_values is Grafana's own, and this is the request that it stands for.
        if variable := re.fullmatch(r"label_values\((.*), (\w+)\)", query):
            return self._read(f"label/{variable[2]}/values", {"match[]": variable[1]})
        return self._read("query", {"query": query})["result"]

    def rules(self):
        return [rule for group in self._read("rules")["groups"] for rule in group["rules"]]

    def _read(self, path, query=None):
        reply = self._http.get(f"/api/v1/{path}", params=query).json()
        assert reply["status"] == "success", (query, reply)
        return reply["data"]


@pytest.fixture
def operator_address(cluster):
    with background_kubectl("port-forward", "-n", SYSTEM, "service/perdure", ":9090") as port:
        yield f"127.0.0.1:{port}"


@pytest.fixture
def prometheus(operator_address, tmp_path, unused_tcp_port):
    target = {"targets": [operator_address], "labels": {"namespace": SYSTEM}}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(FILES / "alerts.yaml")],
        "scrape_configs": [{"job_name": "any", "honor_labels": True, "static_configs": [target]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{unused_tcp_port}"
    flags = ("--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}")
    with (
        httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False) as http,
        subprocess.Popen(["prometheus", *flags], cwd=tmp_path) as process,
    ):
        try:
            started = Prometheus(http)
            wait_for(lambda: process.poll() is not None or started.is_ready())
            assert process.poll() is None, "Prometheus refused its configuration or the rules"
            yield started
        finally:
            process.terminate()


def dashboard_queries(namespace):
    dashboard = json.loads((FILES / "dashboard.json").read_text())
    queries = [each["query"] for each in dashboard["templating"]["list"] if each["type"] == "query"]
    queries += [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", ())]
    chosen = {"namespace": namespace, "workflow": ".*", "__interval": "1m", "__rate_interval": "1m", "__range": "1h"}
    return [re.sub(r"\$(\w+)", lambda variable: chosen[variable[1]], query) for query in queries]


def test_a_real_prometheus_evaluates_the_alerts_and_fills_the_dashboard(prometheus, operator_address, namespace):
    pod = {"resources": {"requests": {"cpu": "10m", "memory": "32Mi"}}}
    namespace.apply(
        resource("Workflow", "named", flow(sh("a", "echo kept >out; sleep 1", save={"out": "out"}, pod=pod))),
        resource("Run", "succeeds", {"workflow": "named"}),
    )
    namespace.apply(resource("Workflow", "invalid", flow(job("a", needs=["b"]))))
    # The sleeper is for the gauge of workers, which leaves out those that have stopped.
    namespace.start(
        flow(wait("approval", signal="go"), sh("sleeper", "sleep 600"), job("pooled", pool="none")), "waits"
    )
    namespace.start(flow(job("a", pod={"nodeSelector": {"perdure.dev/no-such-node": "true"}})), "unschedulable")
    namespace.start(flow(value("dead", "${{ 1 / 0 }}")), "fails").ends("FAILED")
    ClusterRun(namespace, "succeeds").ends()

    exposed = httpx.get(f"http://{operator_address}/metrics", timeout=60, trust_env=False).raise_for_status()
    subprocess.run(["promtool", "check", "metrics"], input=exposed.content, check=True)
    here = f'namespace="{namespace.name}"'
    wait_for(lambda: prometheus.answer(f'perdure_runs_finished_total{{{here}, workflow="named"}} == 1'))

    empty = [query for query in dashboard_queries(namespace.name) if not prometheus.answer(query)]
    awaited = [query for query in empty if not any(metric in query for metric in (*ONLY_AFTER_A_FAULT, "ai_tokens"))]
    for query in awaited:
        wait_for(functools.partial(prometheus.answer, query))

    wait_for(lambda: prometheus.answer(f'ALERTS{{{here}, alertname="PerdureDeadLettersPending"}}'))
    wait_for(lambda: not prometheus.answer('ALERTS{alertname="PerdureNoLeader"}'))
    wait_for(lambda: {rule["health"] for rule in prometheus.rules()} == {"ok"})
