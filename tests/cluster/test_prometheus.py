import json
import subprocess

import httpx

from tests.support.builders import flow, job
from tests.support.cluster import SYSTEM, background_kubectl, wait_for


def test_a_real_prometheus_scrapes_the_operator(namespace, tmp_path, unused_tcp_port):
    namespace.start(flow(job("a"))).ends()
    address = f"127.0.0.1:{unused_tcp_port}"
    with (
        background_kubectl("port-forward", "-n", SYSTEM, "service/perdure", ":9090") as port,
        httpx.Client(trust_env=False, transport=httpx.HTTPTransport(retries=8)) as http,
    ):
        subprocess.run(
            ["promtool", "check", "metrics"], input=http.get(f"http://127.0.0.1:{port}/metrics").content, check=True
        )

        scrape = {
            "job_name": "perdure",
            "scrape_interval": "1s",
            "static_configs": [{"targets": [f"127.0.0.1:{port}"]}],
        }
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [scrape]}))
        flags = ("--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}")

        def finished_runs():
            query = f'perdure_runs_finished_total{{namespace="{namespace.name}",phase="SUCCEEDED"}}'
            reply = http.get(f"http://{address}/api/v1/query", params={"query": query})
            return reply.is_success and reply.json()["data"]["result"]

        with subprocess.Popen(["prometheus", *flags], cwd=tmp_path) as prometheus:
            try:
                assert wait_for(finished_runs)[0]["value"][1] == "1"
            finally:
                prometheus.terminate()
