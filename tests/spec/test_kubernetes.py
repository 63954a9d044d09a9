import pytest

from perdure.spec.validation.resources import validate_workflow
from tests.support.builders import flow, job, kubernetes
from tests.support.decisions import compiled

JOB = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}}
SECRET = JOB | {"apiVersion": "v1", "kind": "Secret"}
SET_A_VALUE = {"op": "add", "path": "/data/token", "value": "c2VjcmV0"}


@pytest.mark.parametrize(
    ("step", "path", "said"),
    [
        (kubernetes("a", "apply", "kind: ${{ 1 }}"), "kubernetes.manifest", 'Remove the "|"'),
        (kubernetes("a", "apply", [JOB]), "kubernetes.manifest", "one object"),
        (kubernetes("a", "apply", JOB | {"kind": None}), "kubernetes.manifest", 'needs its "kind"'),
        (kubernetes("a", "delete", JOB | {"metadata": {}}), "kubernetes.manifest", '"metadata.name"'),
        (kubernetes("a", "apply", JOB | {"metadata": {"generateName": "a"}}), "kubernetes.manifest.metadata", "only"),
        (kubernetes("a", "apply", SECRET | {"stringData": {"a": "b"}}), "kubernetes.manifest.stringData", "journal"),
        (kubernetes("a", "patch", SECRET, operations=[SET_A_VALUE]), "kubernetes.manifest", "journal"),
        (kubernetes("a", "apply", JOB, patchType="merge"), "kubernetes.patchType", "only for action: patch"),
        (kubernetes("a", "patch", JOB, operations={"op": "add"}), "kubernetes.operations", "must be a list"),
        (kubernetes("a", "patch", JOB | {"spec": {}}, operations=[]), "kubernetes.manifest.spec", "has no effect"),
        (kubernetes("a", "delete", JOB, until="${{ object.a }}"), "kubernetes.until", "always waits"),
        (kubernetes("a", "get", JOB, until="status.phase == Done"), "kubernetes.until", "one whole expression"),
        (kubernetes("a", "get", JOB, until="${{ status.done }}"), "kubernetes.until", '"status" is not a variable'),
        (kubernetes("a", "get", JOB, until="${{ object.a == }}"), "kubernetes.until", "is not valid"),
        (kubernetes("a", "get", JOB, failIf="${{ true }}"), "kubernetes.failIf", "never changes"),
        (kubernetes("a", "get", JOB, until="${{ object.a == params.b }}"), "kubernetes.variables.params.b", "no param"),
        (kubernetes("a", "get", JOB, step={"cache": {}}), "cache", "what is in the cluster"),
        (kubernetes("a", "apply", JOB, step={"cache": {}}), "cache", "has a side effect"),
        ({"name": "a", "run": {"args": ["x"]}}, "run", 'there is no "image"'),
        ({"name": "a", "run": {}, "pool": "warm"}, "run", "a step in a pool cannot run"),
        ({"name": "a", "image": "i", "run": {"args": ["sh", "-c", "${{ 1 }}"]}}, "run.args.2", "run as code"),
    ],
)
async def test_a_mistake_is_reported_where_it_is(step, path, said):
    [problem] = (await validate_workflow(flow(step))).problems
    assert (".".join(map(str, problem.path)), said in problem.message) == (f"steps.0.{path}", True), problem.message


def test_a_step_waits_for_those_that_its_conditions_read():
    step = kubernetes("a", "get", JOB, until="${{ object.a == steps.b.output }}")
    assert compiled(flow(step, job("b"))).plan.steps["a"].waits_for == ["b"]


@pytest.mark.parametrize(("action", "attempts"), [("get", 4), ("apply", 1), ("create", 1), ("patch", 1), ("delete", 1)])
def test_only_a_get_is_retried_unasked(action, attempts):
    assert compiled(flow(kubernetes("a", action, JOB))).plan.steps["a"].worker.retry.max_attempts == attempts
