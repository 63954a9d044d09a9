"""What is refused of a `uses` step, once the Workflow that it names is known."""

import json

import pytest

from perdure.compiler import compile_workflow
from perdure.primitives.problems import InvalidError
from perdure.spec import linking, manifests
from perdure.spec.kinds.uses import Reference
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.validation.resources import check_fit, validate_cluster_workflow, validate_workflow
from tests.support.builders import approval, call, finally_, flow, job, loop, resource, sh, undo, uses

PLAIN = flow(job("a"))
USER = flow(uses("g", "used"))
RETRYING = flow(uses("g", "used", retry={}))


async def linked(spec, **library):
    valid = {Reference(name): (await validate_workflow(each)).valid() for name, each in library.items()}
    return await linking.link((await validate_workflow(spec)).valid(), linking.among(valid), Reference("own"))


def nested(depth, step):
    return loop(f"loop{depth}", nested(depth - 1, step), count=1) if depth else step


@pytest.mark.parametrize(
    ("spec", "used", "words"),
    [
        (flow(uses("g", "usde")), PLAIN, 'Workflow "usde", which is not in the files. Did you mean "used"?'),
        (flow(uses("g", "used", cluster=True)), PLAIN, 'ClusterWorkflow "used", which is not in the files'),
        (USER, flow(uses("back", "own")), "in a cycle: own uses used uses own"),
        (USER, flow(job("a"), params={"env": {}}), 'parameter "env" is required'),
        (flow(uses("g", "used", {"env": 1})), PLAIN, 'no parameter "env"'),
        (
            USER,
            flow(job("a"), **finally_(job("b"))),
            'whose "finally" needs a run of its own. Run it with a "workflow"',
        ),
        (USER, PLAIN | {"concurrency": {"policy": "Skip"}}, 'Run it with a "workflow" step'),
        (flow(uses("g", "used", concurrency={})), PLAIN | {"concurrency": {}}, 'has a "concurrency" too'),
        (USER, PLAIN | {"workspace": {}}, "Add workspace: {}"),
        (RETRYING, flow(loop("each", job("pay", sideEffects=True), count=1)), '"each.pay" has a side effect'),
        (RETRYING, flow(sh("pay", "perdure-effect pay -- true")), '"pay" has a side effect'),
        (RETRYING, flow(job("pay", **undo())), '"pay" has a side effect'),
        (RETRYING, flow(call("sub", "other")), '"sub" starts a run'),
        (RETRYING, flow(approval("review")), "given only once"),
        (flow(uses("g", "used", **undo())), flow(job("a", **undo())), 'those and that of "g" would run'),
        (flow(loop("each", *USER["steps"], count=1, **undo())), flow(job("a", **undo())), 'that of "each" would run'),
        (PLAIN | finally_(*USER["steps"]), flow(job("a", **undo())), 'nothing in "finally" can be undone'),
        (flow(uses("g", "used"), uses("h", "used")), flow(approval("ok")), '"g.ok" and "h.ok" both wait for "approve"'),
        (flow(nested(1, uses("g", "used"))), flow(approval("ok")), 'every iteration needs an approval "ok"'),
        (flow(nested(2, uses("g", "used"))), flow(nested(3, job("a"))), "limit of 4 nested loops"),
        (flow(uses("g", "used"), uses("h", "used")), flow(*(job(f"s{n}") for n in range(500))), "limit of 1,000 steps"),
        (flow(*(uses(f"g{n}", "used") for n in range(40))), flow(sh("a", "x" * 500_000)), "16,777,216 bytes"),
    ],
)
async def test_what_cannot_be_inlined_is_refused_with_the_reason(spec, used, words):
    with pytest.raises(InvalidError) as refusal:
        await linked(spec, used=used)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (uses("g", "used", image="alpine"), "Set it in the Workflow that it uses"),
        (uses("g", "used", retry={"maxLosses": 1}), '"maxLosses" has no meaning for a group'),
        (uses("g", "used", {"a": "${{ steps.build.output }}"}), 'there is no step "build"'),
        (loop("each", job("a"), count=1) | {"parallelism": 2}, 'Indent it under "loop"'),
    ],
)
async def test_a_field_that_a_group_cannot_have_is_refused(step, words):
    [problem] = (await validate_workflow(flow(step))).problems
    assert words in problem.message


async def test_a_nest_of_a_trillion_steps_is_refused_after_one_look_at_each_workflow():
    asked = []

    async def find(reference):
        asked.append(level := int(reference.name))
        steps = (uses(f"s{n}", str(level + 1)) if level < 6 else job(f"s{n}") for n in range(100))
        return (await validate_workflow(flow(*steps))).valid()

    with pytest.raises(InvalidError, match="limit of 1,000 steps"):
        await linking.link((await validate_workflow(flow(uses("g", "1")))).valid(), find)
    assert asked == [1, 2, 3, 4, 5, 6]


async def test_an_endless_chain_is_refused():
    async def find(reference):
        return (await validate_workflow(flow(uses("g", reference.name + "x")))).valid()

    with pytest.raises(InvalidError, match='limit of 8 levels of "uses"'):
        await linking.link((await validate_workflow(USER)).valid(), find)


async def test_an_edit_of_what_is_used_gives_another_plan():
    plans = [compile_workflow(await linked(USER, used=flow(job(name)))).plan for name in ("old", "new")]
    assert [list(plan.steps) for plan in plans] == [["g", "g.old"], ["g", "g.new"]]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"triggers": [{"cron": "@daily"}]}, "no runs of its own"),
        ({"steps": [uses("g", "local")]}, "can use only ClusterWorkflows"),
    ],
)
async def test_a_cluster_workflow_depends_on_no_namespace(fields, words):
    [problem] = (await validate_cluster_workflow(PLAIN | fields)).problems
    assert words in problem.message


@pytest.mark.parametrize(
    ("aim", "words"),
    [
        ({"task": "g.a"}, None),
        ({"task": "g[2].a"}, None),
        ({"step": "a"}, None),
        ({"step": "g.a"}, None),
        ({"task": "g[0].a"}, "the first try of a group has no number"),
        ({"step": "g.b"}, 'has no step "g.b"'),
        ({"step": "g"}, "runs in the engine"),
    ],
)
async def test_a_fault_may_aim_into_a_group(aim, words):
    scenario = ScenarioSpec.model_validate({"workflow": "own", "faults": [{"type": "worker-kill", **aim}]})
    messages = [problem.message for problem in check_fit(scenario, await linked(USER, used=PLAIN), {})]
    assert [words in message for message in messages] == [True] * bool(words)


async def test_files_are_linked_to_each_other_and_what_they_lack_may_be_in_a_cluster(tmp_path):
    found = [
        resource("ClusterWorkflow", "used", flow(job("shared"))),
        resource("Workflow", "used", PLAIN),
        resource("Run", "run", {"workflowSpec": flow(uses("g", "used"), uses("h", "used", cluster=True))}),
        resource("Workflow", "lacking", flow(uses("g", "absent"))),
    ]
    (file := tmp_path / "all.yaml").write_text("\n---\n".join(map(json.dumps, found)))
    loaded = await manifests.load([file], may_use_others=True)
    assert list(compile_workflow(loaded.runs["run"].workflow_spec).plan.steps) == ["g", "g.a", "h", "h.shared"]
    assert [(finding.line, finding.is_warning) for finding in loaded.findings] == [(7, True)]
    assert not (await manifests.load([file])).are_valid
