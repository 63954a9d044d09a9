"""Workflow and Run objects, as kubectl sees them."""

import json
import re

import pytest

from tests.support.builders import flow, job, resource, sh, value, wait
from tests.support.cluster import SYSTEM, ClusterRun, Namespace, kubectl, wait_for


def test_a_run_waits_for_its_workflow_to_exist_and_to_be_valid(namespace):
    namespace.apply(resource("Run", "early", {"workflow": "late"}))
    run = ClusterRun(namespace, "early")
    run.says('waiting for Workflow "late" to exist')
    namespace.apply(resource("Workflow", "late", flow(value("a", 1, needs=["b"]))))
    run.says("to be valid")
    namespace.kubectl("wait", "pwf/late", "--for", "condition=Ready=False")
    assert 'needs "b", which does not exist' in namespace.kubectl("get", "pwf", "late")
    namespace.apply(resource("Workflow", "late", flow(value("a", 1), output="done")))
    assert run.ends()["output"] == "done"


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"workflowSpec": flow(job("a", timout=3))}, 'unknown field "spec.workflowSpec.steps[0].timout"'),
        ({"workflowSpec": flow(job("a", pod={"hostNetwork": True}))}, "hostNetwork"),
        ({"workflowSpec": flow()}, "at least 1"),
        ({"params": {}}, "exactly one of workflow, workflowSpec and resume"),
    ],
)
def test_the_api_server_refuses_what_has_the_wrong_shape(namespace, spec, said):
    assert said in namespace.apply(resource("Run", "bad", spec), check=False)


def test_a_bad_run_fails_alone_and_says_why(namespace):
    bad = namespace.start(flow(job("a", timeout="soon")), "bad")
    unbound = namespace.start(flow(job("a"), params={"region": {}}), "unbound")
    assert "steps[0].timeout" in bad.ends("FAILED")["message"]
    assert 'parameter "region" is required' in unbound.ends("FAILED")["message"]
    assert (bad.conditions()["Ready"], bad.conditions()["Failed"]) == (("False", "Invalid"), ("True", "Invalid"))


def test_yaml_means_the_same_through_kubectl_as_on_a_laptop(namespace, perdure, database):
    text = (
        "\ufeff---\napiVersion: perdure.dev/v1alpha1\nkind: Run\nmetadata: {name: typed}\nspec:\n  workflowSpec:\n"
        "    steps:\n      - name: a\n        timeout: 30\n        env: {PORT: 8080, DEBUG: true, V: 1.10}\n"
        "        run:\n          output: stdout\n"
        "          script: |\n            echo $PORT \\\n             $DEBUG $V\n"
        "    output: ['${{ steps.a.output }}', on, no, y, 0755, 1e3, 1_000, 2024-01-02, 12:30, 2.0, .5, 0x1f, ~]\n---\n"
    ).replace("\n", "\r\n")
    (file := perdure.folder / "typed.yaml").write_bytes(text.encode())
    namespace.kubectl("apply", "-f", file)
    perdure.env |= {"PERDURE_DATABASE_URL": database, "PERDURE_HOME": str(perdure.folder)}
    refusal = perdure("run", file, status=2).stderr
    assert re.findall(r"\d: kubectl reads (\S+) as (\S+)\. Quote", refusal) == [("1.10", "1.1"), ("0755", "493")]
    file.write_bytes(text.replace("1.10", "1.1").replace("0755", "493").encode())
    output = perdure.json("run", file)["output"]
    assert output[:5] == ["8080 true 1.1", True, False, True, 493]
    assert ClusterRun(namespace, "typed").ends()["output"] == output


def test_only_cancel_may_change_and_only_one_way(namespace):
    run = namespace.start(flow(sh("a", "trap 'echo tidying; exit 0' TERM; echo up; sleep 600 & wait")))
    run.reaches("TASK_STARTED")
    wait_for(lambda: run.log("a"))
    assert "params cannot change" in run.patch({"params": {"x": 1}}, check=False)
    run.patch({"signals": {"early": 1}})
    wait_for(lambda: run.status()["observedGeneration"] == 2)
    run.patch({"cancel": True})
    assert "observedGeneration" not in run.ends("CANCELLED")
    run.patch({"signals": {"late": 1}})
    namespace.kubectl("wait", "prun/run", "--for", "condition=Finished")
    assert "cannot be taken back" in run.patch({"cancel": False}, check=False)
    assert run.log("a") == "up\ntidying\n"


def test_deleting_a_run_seals_its_journal_and_a_new_one_of_that_name_is_another_run(namespace):
    first = namespace.start(flow(sh("a", "sleep 600")))
    first.reaches("TASK_STARTED")
    namespace.kubectl("delete", "prun", "run")
    namespace.start(flow(value("a", 1))).ends()
    wait_for(lambda: [run["phase"] for run in namespace.read_all("runs")] == ["SUCCEEDED", "CANCELLED"])
    wait_for(lambda: not namespace.cluster.pods(namespace.name, "perdure.dev/run=run"))


def test_a_copy_of_an_accepted_run_executes_only_when_someone_asks(namespace):
    (run := namespace.start(flow(wait("gate", signal="go")))).says("go")
    namespace.kubectl("annotate", "prun", "run", "perdure.dev/accepted-")
    wait_for(lambda: "perdure.dev/accepted" in run.object()["metadata"].get("annotations", {}))
    run.patch({"signals": {"go": {}}})
    run.ends()
    saved = run.object()
    namespace.kubectl("delete", "prun", "run")
    saved["metadata"] = {key: saved["metadata"][key] for key in ("name", "annotations")}
    namespace.kubectl("create", "-f", "-", stdin=json.dumps(saved))
    run.says("remove its annotation perdure.dev/accepted")
    wait_for(lambda: run.events() == {"AlreadyAccepted": 1})
    assert len(list(namespace.read_all("runs"))) == 1
    namespace.kubectl("annotate", "prun", "run", "perdure.dev/accepted-")
    run.ends()


def test_a_long_name_with_dots_and_a_large_output_leave_the_object_small(namespace):
    step = sh("Big_One", "head -c 1048576 /dev/zero | tr '\\0' x > \"$PERDURE_OUTPUT\"")
    run = namespace.start(flow(step, output="${{ steps.Big_One.output }}"), ".".join(["a" * 62] * 4) + ".b")
    assert len(json.dumps(run.ends())) < 4096
    assert namespace.read(f"runs/{run.name}")["output"] == "x" * 2**20


def test_a_run_in_the_operators_own_namespace_is_refused(cluster):
    try:
        assert "own namespace" in Namespace(cluster, SYSTEM).start(flow(job("a"))).ends("FAILED")["message"]
    finally:
        kubectl("delete", "prun", "run", "-n", SYSTEM)


def test_kubectl_explains_a_field(cluster):
    assert "must not run twice" in " ".join(kubectl("explain", "pwf.spec.steps.sideEffects").split())
