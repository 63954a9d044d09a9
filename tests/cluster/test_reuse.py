"""ClusterWorkflows, and the statuses of the Workflows that use others."""

import json
import secrets

import pytest

from tests.support.builders import flow, resource, sh, uses, value, wait
from tests.support.cluster import ClusterRun, kubectl, wait_for


@pytest.fixture
def shared(cluster):
    """A name for a ClusterWorkflow, which no deletion of a namespace would remove."""
    yield (name := f"test-{secrets.token_hex(4)}")
    kubectl("delete", "clusterworkflow", name, "--ignore-not-found")


def publish(name, spec):
    kubectl("apply", "-f", "-", stdin=json.dumps(resource("ClusterWorkflow", name, spec)))


def release(version):
    env = {"WHO": "${{ params.who }}"}
    build = sh("build", f'echo "{version} for $WHO" > $PERDURE_OUTPUT', env=env, needs=["gate"])
    return flow(wait("gate", signal="go"), build, params={"who": {}}, output="${{ steps.build.output }}")


def becomes(read, status, words=""):
    """Waits for the condition `Ready`."""

    def poll():
        conditions = (each for each in read()["status"].get("conditions", ()) if each["type"] == "Ready")
        return any(each["status"] == status and words in each.get("message", "") for each in conditions)

    wait_for(poll)


def test_two_namespaces_use_one_cluster_workflow_and_an_edit_changes_no_run_under_way(
    namespace, other_namespace, shared
):
    def start(home, name):
        home.create(resource("Run", name, {"workflow": "ship"}))
        (run := ClusterRun(home, name)).says('task "deploy.gate" waits for signal "go"')
        return run

    publish(shared, release("old"))
    homes = namespace, other_namespace
    for home in homes:
        deploy = uses("deploy", shared, {"who": "${{ run.namespace }}"}, cluster=True)
        home.apply(resource("Workflow", "ship", flow(deploy, output="${{ steps.deploy.output }}")))
    under_way = [start(home, "before") for home in homes]
    publish(shared, release("new"))
    runs = [*under_way, start(namespace, "after")]
    for run in runs:
        run.patch({"signals": {"go": {}}})
    expected = [f"old for {namespace.name}", f"old for {other_namespace.name}", f"new for {namespace.name}"]
    assert [run.ends()["output"] for run in runs] == expected


def test_a_workflows_condition_follows_what_it_uses_and_a_run_waits_for_that(namespace, shared):
    def outer():
        return namespace.get("workflows", "outer")

    def the_shared():
        return json.loads(kubectl("get", "clusterworkflow", shared, "-o", "json"))

    middle = resource("Workflow", "middle", flow(uses("shared", shared, cluster=True)))
    namespace.apply(resource("Workflow", "outer", flow(uses("middle", "middle"))), middle)
    becomes(outer, "False", f'uses ClusterWorkflow "{shared}", which does not exist')
    run = namespace.start(flow(uses("outer", "outer")))
    run.says("which does not exist")

    publish(shared, flow(value("a", 1)))
    becomes(the_shared, "True")
    becomes(outer, "True")
    run.ends()

    publish(shared, flow(uses("again", shared, cluster=True)))
    becomes(the_shared, "False", f"in a cycle: {shared} uses {shared}")
    becomes(outer, "False", "in a cycle")
    kubectl("delete", "clusterworkflow", shared)
    becomes(outer, "False", "which does not exist")

    namespace.apply(resource("Workflow", "middle", flow(uses("back", "outer"))))
    becomes(outer, "False", "in a cycle: outer uses middle uses outer")


def test_whoever_may_edit_a_namespace_may_not_change_a_cluster_workflow(namespace, shared):
    namespace.token_with("perdure-edit")
    editor = f"--as=system:serviceaccount:{namespace.name}:perdure-edit"
    manifest = json.dumps(resource("ClusterWorkflow", shared, flow(value("a", 1))))
    assert "forbidden" in kubectl("create", "-f", "-", editor, stdin=manifest, check=False)
