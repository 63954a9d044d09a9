"""Workspaces, children and limits on a laptop."""

import json
import signal

from tests.support.builders import call, flow, resource, sh
from tests.support.waiting import until

HELD = "echo $PERDURE_RUN >> witness; while test ! -e released; do sleep 0.05; done"


def test_a_workspace_is_kept_after_a_failure_handed_to_the_retry_and_removed_after_a_success(perdure):
    write = sh("write", 'echo 1 >> "$PERDURE_WORKSPACE/f"')
    read = sh(
        "read", 'test -e mended; cp "$PERDURE_WORKSPACE/f" $PERDURE_OUTPUT', needs=["write"], retry={"maxAttempts": 1}
    )
    file = perdure.write(resource("Workflow", "w", flow(write, read, workspace={}, output="${{ steps.read.output }}")))
    perdure("run", file, status=1)
    (perdure.folder / "mended").touch()
    [letter] = perdure.json("dead-letters", "list", "--local")["items"]
    assert perdure.json("dead-letters", "retry", letter["id"], "--local", "--yes")["output"] == 1
    assert list((perdure.folder / "home" / "workspaces").iterdir()) == []


def test_a_retry_does_not_go_on_with_an_empty_workspace_in_place_of_a_deleted_one(perdure):
    perdure(
        "run",
        perdure.write(resource("Workflow", "w", flow(sh("a", "false", retry={"maxAttempts": 1}), workspace={}))),
        status=1,
    )
    next((perdure.folder / "home" / "workspaces").iterdir()).rmdir()
    [letter] = perdure.json("dead-letters", "list", "--local")["items"]
    assert (
        "workspace has been deleted"
        in perdure("dead-letters", "retry", letter["id"], "--local", "--yes", status=1).stderr
    )


def test_an_interrupted_parent_goes_on_with_the_child_that_it_had(perdure):
    parent = resource("Workflow", "parent", flow(call("c", "child")))
    command = (
        "run",
        perdure.write(parent, resource("Workflow", "child", flow(sh("a", HELD)))),
        "--workflow=parent",
        "--name=p",
    )
    first = perdure.start(*command)
    until((perdure.folder / "witness").exists)
    first.send_signal(signal.SIGINT)
    perdure.finish(first, 130)
    (perdure.folder / "released").touch()
    perdure(*command)
    assert len(set((perdure.folder / "witness").read_text().split())) == 1


def test_a_child_that_is_in_none_of_the_files_is_named_before_anything_runs(perdure):
    file = perdure.write(resource("Workflow", "parent", flow(call("c", "child"))))
    assert 'the files have no Workflow "child"' in perdure("run", file, status=2).stderr


def test_two_commands_share_a_limit(perdure):
    file = perdure.write(resource("Workflow", "w", flow(sh("a", HELD), concurrency={})))
    first = perdure.start("run", file, "--name=first")
    until((perdure.folder / "witness").exists)
    second = perdure.start("run", file, "--name=second")
    until(lambda: 'Run \\"first\\" has one' in json.dumps(perdure.json("runs", "--local")), pause=0.3)
    (perdure.folder / "released").touch()
    for each in (first, second):
        perdure.finish(each)
    assert (perdure.folder / "witness").read_text().split() == ["first", "second"]


def test_a_config_map_in_the_files_gives_its_value_unmasked(perdure):
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"region": "eu-central"}}
    env = {"REGION": {"configMapKeyRef": {"name": "c", "key": "region"}}}
    step = sh("a", 'echo "$REGION" > "$PERDURE_OUTPUT"', env=env)
    file = perdure.write(settings, resource("Workflow", "w", flow(step, output="${{ steps.a.output }}")))
    assert perdure.json("run", file)["output"] == "eu-central"


def test_the_commands_lead_from_a_failed_step_to_its_child(perdure):
    child = resource("Workflow", "child", flow(sh("a", "echo declined; false", sideEffects=True)))
    file = perdure.write(resource("Workflow", "parent", flow(call("c", "child"))), child)
    perdure("run", file, "--workflow=parent", "--name=p", status=1)
    *_, name = perdure("logs", "p", "c", "--local").stderr.split()
    assert "declined" in perdure("logs", name, "--local").stdout
    [letter] = perdure.json("dead-letters", "list", "--local", "--workflow=parent")["items"]
    assert (
        "and with it those of its parent or child" in perdure("dead-letters", "discard", letter["id"], "--local").stderr
    )
    assert perdure("dead-letters", "count", "--local").stdout == "0\n"
