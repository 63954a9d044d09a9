"""`uses` on a laptop, with real workers."""

import json

from tests.support.builders import flow, resource, sh, uses

ONCE = {"retry": {"maxAttempts": 1}}
SHIP = resource("Workflow", "ship", flow(uses("deploy", "release", cluster=True), output="${{ steps.deploy.output }}"))


def release(push):
    build = sh("build", "perdure-effect build -- sh -c 'echo build >> witness'")
    return resource("ClusterWorkflow", "release", flow(build, sh("push", push, needs=["build"], **ONCE), output="out"))


def test_a_resume_with_latest_takes_the_edited_library_and_repeats_nothing(perdure):
    files = perdure.write(SHIP), perdure.write(release("false"), name="library.yaml")
    assert 'task "deploy.push" failed' in perdure("run", *files, "--name=first", status=1).stderr
    perdure.write(release("echo push >> witness"), name="library.yaml")
    assert perdure.json("resume", "first", "--latest", "--local", "--yes")["output"] == "out"
    assert (perdure.folder / "witness").read_text().split() == ["build", "push"]


def test_what_is_used_must_be_in_the_files_to_run_and_need_not_be_to_validate(perdure):
    file = perdure.write(SHIP)
    assert 'uses ClusterWorkflow "release", which is not in the files' in perdure("run", file, status=2).stderr
    assert "warning" in perdure("validate", file).stdout


def test_a_cycle_is_an_error(perdure):
    file = perdure.write(*(resource("Workflow", own, flow(uses("g", other))) for own, other in ("ab", "ba")))
    assert "in a cycle: a uses b uses a" in perdure("validate", file, status=2).stdout


def test_the_library_of_a_scenario_counts_before_the_files(perdure):
    library = [{"name": "release", "cluster": True, "spec": flow(sh("other", "true"))}]
    faults = [{"type": "worker-kill", "task": "deploy.build"}]
    scenario = resource("Scenario", "crash", {"workflowSpec": SHIP["spec"], "library": library, "faults": faults})
    said = perdure("validate", perdure.write(release("true"), scenario), status=2).stdout
    assert 'there can be no task "deploy.build"' in said


def test_inlined_steps_share_the_callers_workspace(perdure):
    used = resource("Workflow", "writer", flow(sh("write", 'echo 7 > "$PERDURE_WORKSPACE/f"'), workspace={}))
    read = sh("read", 'cp "$PERDURE_WORKSPACE/f" $PERDURE_OUTPUT', needs=["g"])
    own = resource("Workflow", "own", flow(uses("g", "writer"), read, workspace={}, output="${{ steps.read.output }}"))
    assert perdure.json("run", perdure.write(used, own))["output"] == 7


def test_a_scenario_breaks_an_inlined_task(perdure):
    fault = {"type": "worker-kill", "task": "deploy.build", "at": "after-effect"}
    scenario = resource("Scenario", "crash", {"workflow": "ship", "faults": [fault], "expect": {"faults": 1}})
    done = perdure("chaos", perdure.write(SHIP, release("true"), scenario), "--heartbeat", "1s", "-o", "json")
    assert [verdict["phase"] for verdict in json.loads(done.stdout)] == ["PASSED"]
    assert (perdure.folder / "witness").read_text() == "build\n"


def test_a_file_goes_into_a_group_as_a_parameter_and_comes_out_in_its_output(perdure):
    double = sh("double", "cat in in > out", load={"in": "${{ params.rows }}"}, save={"it": "out"})
    used = flow(double, params={"rows": {"type": "file"}}, output="${{ steps.double.files.it }}")
    own = flow(
        sh("extract", "seq 3 > rows", save={"it": "rows"}),
        uses("g", "used", {"rows": "${{ steps.extract.files.it }}"}),
        sh("count", "wc -l < all > $PERDURE_OUTPUT", load={"all": "${{ steps.g.output }}"}),
        output="${{ steps.count.output }}",
    )
    file = perdure.write(resource("Workflow", "used", used), resource("Workflow", "own", own))
    assert perdure.json("run", file)["output"] == 6


def test_a_cluster_workflow_alone_is_told_how_it_is_run(perdure):
    assert '"release" is a ClusterWorkflow' in perdure("run", perdure.write(release("true")), status=2).stderr
