"""`perdure chaos --explore`, on workflows with a planted flaw and on their repaired twins."""

import json
from xml.etree import ElementTree

import pytest

from tests.support import ROOT
from tests.support.builders import call, fail, flow, handler, loop, py, resource, sh, wait

FOLDER = 'cd "$PERDURE_WORKSPACE"; '
TRAIN = """
def main(ctx):
    first, total = ctx.last_checkpoint or (0, 0)
    for epoch in range(first, 2):
        total += epoch
        ctx.checkpoint([epoch + 1, {kept}])
    return total
"""


def printing(name, script, **fields):
    return {"name": name, "run": {"script": FOLDER + script, "output": "stdout"}, **fields}


def saga(*undos):
    """Each step but the last has a side effect, and the undo that is given."""
    steps = [
        sh(f"s{n}", "true", sideEffects=True, **{"undo": {"run": {"script": each}}} if each else {})
        for n, each in enumerate(undos)
    ]
    steps.append(sh("last", "true"))
    return [each | {"needs": [steps[n - 1]["name"]] * bool(n)} for n, each in enumerate(steps)]


# The flawed steps, the repaired ones, and what is found in which task.
PLANTED = {
    "an effect that repeats": (
        [sh("pay", "perdure-effect --idempotent first true; perdure-effect charge true")],
        [sh("pay", "perdure-effect --idempotent first true; perdure-effect --on-doubt park charge true")],
        ("pay", 'effect "charge" is performed again'),
    ),
    "an output that differs after a retry": (
        [printing("count", "echo row >>rows; wc -l <rows")],
        [printing("count", "echo row >rows; wc -l <rows")],
        ("count", "its output is 2, and 1 was expected"),
    ),
    "a missing undo": (saga("true", None), saga("true", "true"), ("s1", "stands, since it has no undo")),
    "an undo that is not safe to repeat": (
        saga("perdure-effect refund true"),
        saga("perdure-effect --idempotent refund true"),
        ("s0/undo", 'effect "refund" is performed again'),
    ),
    "a step that fails on its own half-done work": (
        [printing("prepare", "mkdir out", retry={"delay": "1h"})],
        [printing("prepare", "mkdir -p out", retry={"delay": "1h"})],
        ("prepare", "it fails: exit code 1: mkdir"),
    ),
    "a checkpoint that leaves something out": (
        [py("train", TRAIN.format(kept="0"))],
        [py("train", TRAIN.format(kept="total"))],
        ("train", "at after-checkpoint, its output is 0, and 1 was expected"),
    ),
    "an ID that is made anew beside its effect": (
        [printing("order", 'id=$$; perdure-effect --on-doubt park make echo $id >/dev/null; echo "o$id"')],
        [printing("order", 'echo "o$(perdure-effect --on-doubt park make echo $$)"')],
        ("order", "the retry of order differs from the attempt before: output is"),
    ),
}


def explore(perdure, *resources, options=(), status=0):
    return perdure.json("chaos", perdure.write(*resources), "--explore", "--yes", *options, status=status)


def workflow(*steps, name="flow", **fields):
    return resource("Workflow", name, flow(*steps, workspace={"size": "1Gi"}, **fields))


@pytest.mark.parametrize("flaw", PLANTED)
def test_a_flaw_is_found_with_a_scenario_that_fails_until_it_is_repaired(perdure, flaw):
    flawed, repaired, (task, said) = PLANTED[flaw]
    [finding] = explore(perdure, workflow(*flawed), status=1)["findings"]
    assert (finding["task"], said in finding["outcome"]) == (task, True), finding
    perdure("chaos", perdure.write(workflow(*flawed), finding["scenario"]), status=1)
    perdure("chaos", perdure.write(workflow(*repaired), finding["scenario"]))
    assert explore(perdure, workflow(*repaired), finding["scenario"])["findings"] == []


def test_the_order_example_has_no_finding_although_its_payment_id_is_new_in_every_run(perdure):
    refused = perdure("chaos", ROOT / "examples/order.yaml", "--explore", status=1).stderr
    assert ("will really run, many times: charge" in refused, "add --yes" in refused) == (True, True)
    done = perdure("chaos", ROOT / "examples/order.yaml", "--explore", "--junit", "report.xml", typed="y\n")
    assert [line.split()[:3] for line in done.stdout.split("\n")[1:4]] == [
        ["reserve", "6", "6"],
        ["screen", "6", "6"],
        ["charge", "8", "8"],
    ]
    assert "in the outputs of charge, receipt" in done.stderr
    assert len([*ElementTree.parse(perdure.folder / "report.xml").iter("testcase")]) == 20
    assert perdure.json("runs", "--local", "-A")["items"] == []


def test_a_childs_flaw_in_a_pool_is_found_under_the_mocks_of_a_test_and_no_mocked_step_runs(perdure):
    pool = resource("WorkerPool", "warm", {"replicas": 1, "slots": 1})
    mail = sh("mail", "touch mailed", sideEffects=True)
    child = resource(
        "Workflow", "child", flow(sh("pay", "perdure-effect charge true", pool="warm"), mail, wait("nap", "3d"))
    )
    parent = resource("Workflow", "flow", flow(loop("each", call("kid", "child"), count=5)))
    test = resource("Test", "it", {"workflow": "flow", "mocks": [{"step": "kid.mail"}]})
    report = explore(perdure, pool, child, parent, test, status=1)
    [finding] = report["findings"]
    assert (report["points"], finding["task"], finding["at"]) == (3 + 2 + 6, "each[0].kid.pay", "before-effect-record")
    assert "duplicateEffects" in perdure("chaos", perdure.write(pool, child, finding["scenario"]), status=1).stdout
    assert not (perdure.folder / "mailed").exists()


def test_a_budget_takes_the_same_sample_for_a_seed_from_the_first_a_middle_and_the_last_iteration(perdure):
    file = perdure.write(resource("Workflow", "flow", flow(loop("each", sh("a", "true"), count=5, parallelism=5))))

    def sample(seed):
        perdure("chaos", file, "--explore", "--budget", "3", "--seed", seed, "--junit", "report.xml")
        return [each.get("name") for each in ElementTree.parse(perdure.folder / "report.xml").iter("testcase")]

    first = sample("1")
    assert (len(first), first == sample("1"), first == sample("2")) == (3, True, False)
    assert {each[:7] for each in first} <= {"each[0]", "each[2]", "each[4]"}


def test_a_workflow_that_fails_unbroken_or_on_the_work_of_its_last_run_is_told_so(perdure):
    done = perdure("chaos", perdure.write(workflow(sh("a", "exit 3", retry={"maxAttempts": 1}))), "--explore", status=1)
    assert "with nothing broken, it ended as FAILED" in done.stderr
    assert "nothing to break" in perdure("chaos", perdure.write(workflow(wait("a", 1))), "--explore", status=1).stderr
    [finding] = explore(perdure, workflow(sh("a", "mkdir shared")), status=1)["findings"]
    assert "when the workflow runs a second time" in finding["outcome"]


def test_work_that_may_stand_needs_no_undo(perdure):
    steps = saga("true", None)
    steps[1]["undo"] = {"if": False}
    mocks = [{"step": name} for name in ("s0", "s0/undo", "s1", "last")]
    test = resource("Test", "it", {"workflow": "flow", "mocks": mocks})
    assert json.dumps(explore(perdure, workflow(*steps), test)) == '{"points": 3, "findings": []}'


def mocking(*steps, **fields):
    return resource("Test", "it", {"workflow": "flow", "mocks": [{"step": name} for name in steps], **fields})


def test_an_undo_that_is_mocked_from_two_parents_up_never_runs(perdure):
    leaf, mid = workflow(*saga("touch refunded"), name="leaf"), workflow(call("b", "leaf"), name="mid")
    report = explore(perdure, leaf, mid, workflow(call("a", "mid")), mocking("s0", "s0/undo", "last"))
    assert (report["points"], (perdure.folder / "refunded").exists()) == (4, False)


def test_no_effect_is_performed_unasked_wherever_its_code_is(perdure):
    (perdure.folder / "pay.sh").write_text("perdure-effect charge touch paid")
    hidden = perdure("chaos", perdure.write(workflow(sh("a", "sh pay.sh"))), "--explore", status=1)
    assert ("a was stopped as it began an effect" in hidden.stderr, (perdure.folder / "paid").exists()) == (True, False)
    upload = {"name": "b", "copy": {"from": "s3://one/key", "to": "s3://other/key"}}
    asked = perdure("chaos", perdure.write(workflow(handler("a", "shop:pay"), upload)), "--explore", status=1)
    assert "many times: a, b" in asked.stderr


def test_work_stands_also_where_the_unbroken_run_fails_or_only_a_parent_has_undos(perdure):
    refusing = workflow(*saga("true", None)[:2], fail("no", "refused", needs=["s1"]))
    test = mocking("s0", "s0/undo", "s1", expect={"phase": "FAILED"})
    [finding] = explore(perdure, refusing, test, status=1)["findings"]
    assert finding["outcome"] == "when the run ends as FAILED, the side effect of s1 stands, since it has no undo"
    perdure("chaos", perdure.write(refusing, finding["scenario"]), status=1)

    def findings(status, **undo):
        parent = workflow(call("kid", "child", undo={"run": {"script": "true"}, **undo}))
        found = explore(
            perdure, parent, workflow(*saga(None), name="child"), mocking("s0", "last", "kid/undo"), status=status
        )
        return [each["task"] for each in found["findings"]]

    assert (findings(1), findings(0, evenIfFailed=True)) == (["kid.s0"], [])
