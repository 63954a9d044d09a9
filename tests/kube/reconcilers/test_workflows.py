import json

import pytest

from perdure.cli.commands.chaos import with_the_files
from perdure.compiler import compile_workflow
from perdure.core.views import WorkflowView
from perdure.kube import statuses
from perdure.kube.reconcilers.scenarios import ScenarioReconciler
from perdure.kube.reconcilers.workflows import Dependencies, WorkflowReconciler
from perdure.spec import manifests
from tests.support.builders import flow, job, loop, resource, uses

SHARED = ("", "shared")


def workflow(name, *steps, generation=1, **metadata):
    return {
        "metadata": {"name": name, "uid": f"uid-{name}", "generation": generation, **metadata},
        "spec": flow(*steps),
    }


USER = workflow("user", loop("each", uses("g", "shared", cluster=True), count=1), namespace="shop")


def outdated(seen, now):
    (dependencies := Dependencies()).record(USER, {SHARED: seen})
    return [each["metadata"]["name"] for each in dependencies.outdated_by(SHARED, now)]


def test_a_status_is_outdated_when_what_it_uses_comes_changes_or_goes():
    first = ("uid-shared", 1)
    assert outdated(None, workflow("shared")) == outdated(first, workflow("shared", generation=2)) == ["user"]
    assert outdated(first, None) == ["user"]
    assert outdated(first, workflow("shared")) == outdated(None, None) == []


def test_after_a_restart_only_those_that_use_another_are_checked_again_and_only_once():
    dependencies = Dependencies()
    assert [dependencies.are_unknown(each) for each in (USER, workflow("plain", job("uses")))] == [True, False]
    dependencies.record(USER, {SHARED: None})
    assert not dependencies.are_unknown(USER)


def test_one_that_is_deleted_is_forgotten():
    (dependencies := Dependencies()).record(USER, {SHARED: None})
    assert dependencies.absent_from([("shop", "user")]) == [SHARED]
    dependencies.outdated_by(("shop", "user"), None)
    assert dependencies.absent_from([]) == []


class Objects(dict):
    """An API server's objects, by path."""

    def apply(self, path, kind, spec, **metadata):
        body = resource(kind, path.rpartition("/")[2], spec)
        generation = 1 + self[path]["metadata"]["generation"] if path in self else 1
        body["metadata"] |= {"uid": path, "generation": generation, "resourceVersion": "1", **metadata}
        self[path] = body
        return body

    async def get(self, path):
        return super().get(path)

    async def change(self, _, path, update):
        self[path.removesuffix("/status")]["status"] = update["status"]
        return update


async def test_the_condition_of_a_workflow_follows_a_cluster_workflow_that_it_uses(rig):
    root, objects = "/apis/perdure.dev/v1alpha1", Objects()
    reconciler = WorkflowReconciler(objects, rig.engine, objectless=None)
    user = objects.apply(f"{root}/namespaces/shop/workflows/user", "Workflow", USER["spec"], namespace="shop")

    async def publish(*steps):
        shared = objects.apply(f"{root}/clusterworkflows/shared", "ClusterWorkflow", flow(*steps))
        for each in (shared, *reconciler.dependencies.outdated_by(SHARED, shared)):
            await reconciler.reconcile(each)
        return shared

    await reconciler.reconcile(user)
    assert 'uses ClusterWorkflow "shared", which does not exist' in statuses.problem_of(user)
    shared = await publish(job("a"))
    assert (shared["status"]["steps"], user["status"]["steps"], statuses.problem_of(user)) == (1, 3, None)
    shared = await publish(uses("again", "shared", cluster=True))
    assert all("in a cycle: shared uses shared" in statuses.problem_of(each) for each in (shared, user))


@pytest.mark.parametrize("is_in_the_files", [True, False])
async def test_a_scenario_from_the_command_uses_what_is_in_its_files_and_the_rest_from_the_cluster(
    rig, tmp_path, is_in_the_files
):
    root, objects = "/apis/perdure.dev/v1alpha1", Objects()
    workflows, own = WorkflowReconciler(objects, rig.engine, objectless=None), flow(uses("g", "middle"))
    for name, spec in {"own": own, "middle": flow(uses("h", "shared", cluster=True))}.items():
        objects.apply(f"{root}/namespaces/shop/workflows/{name}", "Workflow", spec, namespace="shop")
    objects.apply(f"{root}/clusterworkflows/shared", "ClusterWorkflow", flow(job("old")))
    files = [
        resource("ClusterWorkflow", "shared", flow(job("new"))),
        resource("Scenario", "crash", {"workflow": "own", "faults": [{"type": "worker-kill"}]}),
        *[resource("Workflow", "own", own)] * is_in_the_files,
    ]
    (file := tmp_path / "all.yaml").write_text("\n---\n".join(map(json.dumps, files)))
    found = await manifests.load([file], to_run=True, may_use_others=True)

    class Api:
        async def get(self, _, path):
            its = compile_workflow(await workflows.definition("shop", path.removeprefix("workflows/")))
            return WorkflowView(name="own", params={}, definition=its.definition, plan=its.plan, next_tick=None)

    sent = await with_the_files(Api(), found, found.scenarios["crash"])
    spec, definition = await ScenarioReconciler(objects, rig.engine, workflows, may_hit_the_engine=False).check(
        "shop", sent
    )
    assert [path for path, _ in definition.steps_by_path()] == ["g", "g.h", "g.h.new"]
    assert spec.run().written()["workflowSpec"] == own
