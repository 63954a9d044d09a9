"""An installation with all that a careful platform team turns on."""

import json

import pytest

from tests.support.builders import flow, py, resource, secret, sh
from tests.support.cluster import OPERATOR, POSTGRES, SYSTEM, ClusterRun, Namespace, helm, kubectl, wait_for
from tests.support.servers import certificate, pgbouncer


@pytest.mark.disruptive
def test_confined_to_namespaces_with_tls_on_every_link_and_a_pgbouncer(
    cluster, clusterctl, other_namespace, database, perdure, tmp_path, unused_tcp_port
):
    outside = json.loads(kubectl("get", "endpointslice", "kubernetes", "-n", "default", "-o", "json"))
    host = outside["endpoints"][0]["addresses"][0]
    with (
        cluster.restricted_namespace() as served,
        cluster.restricted_namespace() as doomed,
        pgbouncer(database, host, unused_tcp_port, within=(clusterctl, "exec")) as (url, authority),
        cluster.reconfigured() as values,
    ):
        Namespace(cluster, SYSTEM).apply(
            secret("test-database", uri=f"{url}?sslmode=disable", **{"ca.crt": authority.read_text()}),
            secret("test-api", **certificate(tmp_path, f"DNS:perdure.{SYSTEM}.svc")),
        )
        postgres = {"existingSecret": "test-database", "existingSecretKey": "uri", "caSecret": "test-database"}
        hardened = {
            "namespaces": [served.name, doomed.name],
            "api": {"tlsSecret": "test-api"},
            "postgres": postgres | {"pgbouncer": True},
            "ingress": {"host": "perdure.example"},
            "monitoring": {"dashboard": True},
        }
        cluster.install(values | hardened)
        assert "Succeeded" in helm("test", "perdure")
        kubectl(
            "auth",
            "can-i",
            "create",
            "pods",
            "-n",
            other_namespace.name,
            f"--as=system:serviceaccount:{SYSTEM}:perdure",
            check=False,
        )
        kubectl("delete", "rolebinding", "perdure-operator", "-n", doomed.name)
        kubectl("delete", "pods", "-n", SYSTEM, "-l", OPERATOR)
        cluster.wait_until_healthy()

        foreign = sh("foreign", "perdure-effect once echo 1 > $PERDURE_OUTPUT", image="busybox:1.36")
        spec = flow(
            foreign, py("own", "def main(ctx): return 2"), output="${{ steps.foreign.output + steps.own.output }}"
        )
        for namespace in (other_namespace, served):
            namespace.apply(resource("Workflow", "sum", spec), resource("Run", "run", {"workflow": "sum"}))
        assert ClusterRun(served, "run").ends()["output"] == 3
        assert perdure("submit", "sum", "--wait", "-n", served.name).stdout.strip() == "3"
        assert "may not get runs" in perdure("runs", "-n", other_namespace.name, status=1).stderr
        assert "phase" not in ClusterRun(other_namespace, "run").status()
        other_namespace.kubectl("delete", "prun", "run")
        wait_for(lambda: not cluster.pods(SYSTEM, POSTGRES))
    kubectl("delete", "secret", "-n", SYSTEM, "test-database", "test-api")
