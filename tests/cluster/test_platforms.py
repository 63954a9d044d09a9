"""Installations on platforms that forbid something: a private control plane, and fixed user IDs."""

import contextlib
import json
import re

import pytest

from tests.support.browser import serving_ui
from tests.support.builders import flow, from_secret, pool, resource, secret, sh, wait
from tests.support.cluster import SYSTEM, control_node, helm, kubectl, scheduling_only_on, wait_for

pytestmark = pytest.mark.disruptive


@contextlib.contextmanager
def firewall(cluster):
    """It drops what the control plane itself sends to the operator, as a private cluster's does."""
    rule = ("OUTPUT", "-p", "tcp", "-m", "multiport", "--dports", "8080,8443,9090", "-j", "DROP")
    # The operator's own kubelet must still reach it.
    with scheduling_only_on(cluster.spare_node()):
        kubectl("rollout", "restart", "deployment/perdure", "-n", SYSTEM)
        cluster.wait_until_healthy()
    control_node("exec", "iptables", "-I", *rule)
    try:
        yield
    finally:
        control_node("exec", "iptables", "-D", *rule)
        cluster.wait_until_healthy()


def test_every_command_works_for_an_editor_where_the_api_server_cannot_reach_the_operator(
    cluster, clusterctl, namespace, perdure
):
    fails_once = sh("pay", 'echo paying; test "$PERDURE_RUN" != first', retry={"maxAttempts": 1}, needs=["gate"])
    spec = flow(wait("gate", signal="go"), fails_once, params={"text": {"default": ""}}, output="${{ params.text }}")
    namespace.apply(resource("Workflow", "pay", spec))
    config = json.loads(kubectl("config", "view", "--raw", "--flatten", "--minify", "-o", "json"))
    config["users"][0]["user"] = {"token": namespace.token_with("edit")}
    config["contexts"][0]["context"]["namespace"] = namespace.name
    (file := perdure.folder / "editor").write_text(json.dumps(config))
    perdure.env["KUBECONFIG"], large = str(file), "x" * 100_000

    with firewall(cluster):
        direct = f"/api/v1/namespaces/{SYSTEM}/services/perdure:api/proxy/"
        assert re.search("timeout|deadline", kubectl("get", "--request-timeout=2s", "--raw", direct, check=False), re.I)
        perdure("submit", "pay", "--name", "first", "-p", f"text={large}")
        perdure("signal", "first", "go")
        [letter] = wait_for(lambda: perdure.json("dead-letters", "list")["items"])
        assert perdure("logs", "first", "pay").stdout == "paying\n"
        for command in (["runs"], ["workers"], *([verb, "first"] for verb in ("status", "journal", "replay"))):
            assert perdure(*command).stdout
        assert "exit code 1" in perdure("dead-letters", "show", letter["id"]).stdout
        assert json.loads(perdure("resume", "first", "--yes", "--wait").stdout) == large
        perdure("cancel", perdure("submit", "pay").stdout.strip())
        with serving_ui(perdure) as address:
            assert address.startswith("http://127.0.0.1")

    editor = f"--as=system:serviceaccount:{namespace.name}:edit"
    kubectl(
        "auth",
        "can-i",
        "get",
        "pods/perdure-postgres-0",
        "--subresource=portforward",
        "-n",
        SYSTEM,
        editor,
        check=False,
    )


@contextlib.contextmanager
def refusing_fixed_ids(cluster, *namespaces):
    fixed = "has(it.runAsUser) || has(it.runAsGroup)"
    contexts = "(object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.securityContext)"
    rules = (
        f"![object.spec.securityContext].exists(it, {fixed} || has(it.fsGroup))",
        f"!{contexts}.exists(it, {fixed})",
    )
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    named = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [pods], "namespaceSelector": {"matchExpressions": [named]}},
            "validations": [{"expression": rule, "message": "fixed IDs are forbidden"} for rule in rules],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": "no-fixed-ids", "validationActions": ["Deny"]},
    }
    about = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "no-fixed-ids"}}
    policy = "\n".join(json.dumps(about | {"kind": kind, "spec": spec}) for kind, spec in specs.items())

    def is_in_force():
        return "fixed IDs" in cluster.admission_of_a_pod(SYSTEM).text

    kubectl("apply", "-f", "-", stdin=policy)
    try:
        wait_for(is_in_force)
        yield
    finally:
        kubectl("delete", "-f", "-", stdin=policy)
        wait_for(lambda: not is_in_force())


def test_with_a_policy_that_refuses_fixed_ids_the_chart_installs_and_steps_run(cluster, namespace):
    namespace.apply(secret("shop", key="sk_live_123456"))
    mounted = {
        "volumes": [{"name": "keys", "secret": {"secretName": "shop"}}],
        "volumeMounts": [{"name": "keys", "mountPath": "/keys"}],
    }
    with cluster.reconfigured() as values, refusing_fixed_ids(cluster, SYSTEM, namespace.name):
        assert "fixed IDs are forbidden" in namespace.start(flow(sh("a", "true")), "fixed").ends("FAILED")["message"]
        cluster.install(values | {"userIds": "platform", "podDefaults": {"labels": {"team": "a"}}})
        assert "Succeeded" in helm("test", "perdure")
        namespace.apply(pool(env={"KEY": from_secret("shop", "key")}))
        run = namespace.start(flow(sh("own", "cat /keys/key", pod=mounted), sh("pooled", "echo $KEY", pool="warm")))
        run.ends()
        assert [run.log("own"), run.log("pooled")] == ["***", "***\n"]
        assert len(cluster.pods(namespace.name, "team=a,perdure.dev/pool")) == 1
