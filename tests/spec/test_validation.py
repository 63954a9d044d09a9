import pytest
from hypothesis import given
from hypothesis import strategies as st

from perdure.core.model import params
from perdure.primitives.problems import InvalidError
from perdure.primitives.times import format_duration, parse_duration
from perdure.spec.resources.workflow import Param
from perdure.spec.validation.resources import validate_workflow
from tests.support.builders import finally_, flow, from_secret, http, job, loop, py, sh, switch, value, wait


def command(*words, args=()):
    return flow({"name": "a", "run": {"command": list(words), "args": list(args)}}, params={"x": {}})


def nested(depth):
    return loop(f"l{depth}", nested(depth - 1), count=1) if depth else job("x")


def in_a_pod(**fields):
    return flow(job("a", pod=fields))


SIDECAR = {"name": "side", "image": "busybox"}
EACH = loop("each", job("x"), count=1)
ROUTE = switch("route", "b", a=True)
TOKEN = from_secret("s", "k")


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        (flow(), '"steps" must not be empty'),
        (flow({"name": "a"}), 'step "a" does nothing'),
        (flow(job("a", value=1)), "has both run and value"),
        (flow(job("a"), job("a")), 'there is already a step "a"'),
        (flow(job("a b")), "use letters, digits, _ and -"),
        (flow(job("a", needs="b"), job("b")), "Write [b]."),
        (flow(job("a", needs=["b"]), value("b", "${{ steps.a.output }}")), "a cycle: a needs b needs a"),
        (flow(value("a", "${{ steps.a.output }}")), "a cycle: a needs a"),
        (flow(value("a", "${{ steps.b.outputs }}"), job("b")), 'Did you mean "output"?'),
        (flow(job("flip-coin"), value("a", "${{ steps.flip-coin.output }}")), 'Write steps["flip-coin"]'),
        (flow(value("a", "${{ steps[params.x] }}"), params={"x": {}}), "name the step"),
        (flow(value("a", "${{ region }}")), '"region" is not a variable or function'),
        (flow(value("a", "${{ 1 + }}")), "Syntax error"),
        (flow(value("a", "${{ 1")), "has no closing }}"),
        (flow(value("a", 1, image="x")), '"image" has no meaning'),
        (flow(job("a", **{"if": "params.x == 1"})), "Write: ${{ params.x == 1 }}"),
        (flow(job("a", env=[{"name": "A"}])), "is a map here, not a list"),
        (flow(job("a", env={"PERDURE_RUN": "x"})), "are Perdure's own"),
        (flow(job("a", env={"A": from_secret("${{ params.x }}", "k")})), "Expressions are never evaluated here"),
        (flow(job("a", pod={"serviceAccountName": "${{ params.x }}"})), "never evaluated"),
        (flow(job("a", pod={"hostNetwork": True})), 'unknown field "hostNetwork"'),
        (flow(job("a", pod={"volumes": [{"name": "v", "hostPath": {}}]})), 'unknown field "hostPath"'),
        (flow(job("a", retry={"maxAttempts": 0})), "a whole number from 1"),
        (flow(py("a", "print(1)")), 'must define "main"'),
        (flow(job("a"), params={"n": {"type": "integer", "default": "1"}}), "must be of type integer"),
        (command("sh", "-c", args=["echo ${{ params.x }}"]), "would let data run as code"),
        (command("env", "/bin/bash", "-lc", args=["${{ params.x }}"]), "would let data run as code"),
        (command("echo", "${{ params.x }}"), 'Move this argument to "args"'),
        (flow(*(job(f"s{n}") for n in range(1001))), "the limit is 1,000"),
        (flow(loop("each", *(job(f"s{n}") for n in range(1000)), count=1)), "has 1,001 steps"),
        (flow({"name": "a", "run": {"command": "echo hi"}}), "Write [echo, hi]."),
        (flow({"name": "a", "run": "echo hi"}), "Put it under one of: script, command"),
        (flow(value("a", "${{ len([]) }}")), "Write size(…)"),
        (flow(job("a", pod={"resources": {"limit": {}}})), 'Did you mean "limits"?'),
        (flow(job("a", pod={"resources": {"limits": {"memory": "512MB"}}})), '"512MB" is not a quantity'),
        (flow(nested(5)), "nested deeper than the limit of 4"),
        (flow(loop("each", job("x"), until=True)), '"count" is the most iterations'),
        (flow(loop("each", job("x"), count=100_001)), "the limit is 100,000"),
        (flow(loop("each", job("x"), over="a,b")), '"over" must be a list'),
        (flow(loop("each", job("x"), count=1, until="item == 1")), "Write: ${{ item == 1 }}"),
        (flow(loop("each", job("x", neds=[]), count=1)), 'Did you mean "needs"?'),
        (flow(loop("each", value("x", "${{ steps.each.output }}"), count=1)), "a cycle: each needs each"),
        (flow(loop("each", value("x", "${{ loops.eech.item }}"), count=1)), 'Did you mean "each"?'),
        (flow(loop("each", job("x"), over="${{ item }}")), '"item" is known only in'),
        (flow(EACH, job("x")), 'there is already a step "x"'),
        (flow(EACH, job("a", needs=["x"])), 'is inside the loop "each"'),
        (flow(EACH, output="${{ steps.x.output }}"), 'is inside the loop "each"'),
        (flow(ROUTE, job("x", needs=["route.c"])), "no such case. Choose from: a, b."),
        (flow(ROUTE, job("x", needs=["route.a", "route.b"])), "Add join: any."),
        (flow(job("a"), job("x", needs=["a.b"])), '"a" is not a switch'),
        (flow(value("a", "${{ run.status }}")), 'known only in "finally"'),
        (flow(job("a", needs=["x"]), **finally_(job("x"))), "runs later"),
        (flow(job("a"), **finally_(job("x", needs=["a"]))), "runs whatever became of that"),
        (flow(job("a"), **finally_(job("a"))), 'there is already a step "a"'),
        (flow(wait("w")), "at least one of"),
        (flow(wait("w", "soon")), "is not a duration"),
        (flow(wait("w", until="2030-01-31")), "a time with its zone"),
        (flow(wait("w", signal="go", timeout=5)), 'put "for" beside "signal"'),
        (flow(loop("each", job("x"), count=1, retry={})), "Move it to the steps of its body."),
        (flow(loop("each", job("x"), over="params.items")), "write: ${{ params.items }}"),
        (flow(loop("each", job("x"), count=1e300)), "has 1e+300 items"),
        (flow(job("a", when="true")), 'Here that is "if".'),
        (flow(http("a", "http://x", timeout=5)), 'It belongs beside "http"'),
        (flow(job("a"), value("b", '${{ steps["a"].status != "FAILED" }}')), "one of: SUCCEEDED, SKIPPED, DEAD"),
        (flow(job("a"), **finally_(value("b", "${{ run.status == 'Failed' }}"))), 'is never "Failed"'),
        (flow(http("a", "shop.example")), "must begin with http://"),
        (flow(http("a", "http://ada:pw@shop.example")), "would be stored in the journal"),
        (flow(http("a", "http://x", method="${{ params.x }}")), "must be one of GET"),
        (flow(http("a", "http://x", json={})), "Add method: POST."),
        (flow(http("a", "http://x", headers={"Authorization": TOKEN})), 'goes in "auth"'),
        (flow(http("a", "http://x", auth={"bearer": "sk_live"})), '"bearer" would be stored in the journal. Refer'),
        (flow(http("a", "http://x", auth={"basic": {"password": TOKEN}})), '"username" and "usernameFrom"'),
        (flow(http("a", "http://x", auth={"bearer": from_secret("s", "${{ params.x }}")})), "never evaluated"),
        (flow(http("a", "http://x", step={"image": "curl"})), "always runs in the worker image"),
        (in_a_pod(hostPID=True), 'unknown field "hostPID"'),
        (in_a_pod(volumes=[{"name": "v", "hostPath": {"path": "/"}}]), 'unknown field "hostPath"'),
        (in_a_pod(securityContext={"privileged": True}), 'unknown field "privileged"'),
        (in_a_pod(securityContext={"sysctls": [{"name": "kernel.msgmax"}]}), 'unknown field "sysctls"'),
        (in_a_pod(securityContext={"windowsOptions": {"hostProcess": True}}), 'unknown field "windowsOptions"'),
        (in_a_pod(securityContext={"seccompProfile": {"type": "Unconfined"}}), "'RuntimeDefault' or 'Localhost'"),
        (in_a_pod(securityContext={"appArmorProfile": {"type": "Unconfined"}}), "'RuntimeDefault' or 'Localhost'"),
        (in_a_pod(securityContext={"seLinuxOptions": {"level": "s0", "type": "spc_t"}}), 'unknown field "type"'),
        (in_a_pod(annotations={"container.apparmor.security.beta.kubernetes.io/step": "x"}), "may not reach its node"),
        (in_a_pod(sidecars=[SIDECAR | {"securityContext": {"privileged": True}}]), 'unknown field "privileged"'),
        (in_a_pod(sidecars=[SIDECAR | {"startupProbe": {"tcpSocket": {"host": "localhost"}}}]), "cannot name a host"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
async def test_a_mistake_gets_one_message_with_its_fix(spec, said):
    with pytest.raises(InvalidError) as caught:
        (await validate_workflow(spec)).valid()
    assert said in caught.value.problems[0].message


@pytest.mark.parametrize(
    "spec",
    [
        flow(nested(4)),
        flow(job("a"), value("b", '${{ steps.a.output.status == "paid" && steps.a.status == "DEAD" }}')),
        flow(EACH, loop("other", job("x"), count=1)),
        flow(value("a", "${{ [1].map(item, item + 1) }}")),
        flow(http("a", "http://x", method="post", headers={"X-Page": 2}, query={"on": True})),
    ],
)
async def test_what_only_looks_like_a_mistake_is_accepted(spec):
    assert (await validate_workflow(spec)).problems == []


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (py("a", "def main(ctx)\n  pass"), "expected ':' (its line 1)"),
        (value("a", "{{ params.x }}"), "begins with ${{"),
        (job("a", env={"X": "{{workflow.parameters.x}}"}), "Argo's syntax"),
        (value("a", "{{steps.b.outputs.result}}"), "Argo's syntax"),
        (loop("each", sh("a", "echo {{item}}"), count=1), "Argo's syntax"),
    ],
)
async def test_a_likely_mistake_gets_a_warning(step, said):
    [problem] = (await validate_workflow(flow(step))).problems
    assert (problem.is_warning, said in problem.message) == (True, True)


async def test_a_parameter_that_kubectl_has_renamed_gets_a_warning():
    [problem] = (await validate_workflow(flow(job("a"), params={"false": {}}))).problems
    assert (problem.is_warning, "unquoted name" in problem.message) == (True, True)


async def test_data_may_follow_the_code_of_a_shell():
    spec = command("sh", "-c", 'echo "$1"', "sh", args=["${{ params.x }}"])
    assert (await validate_workflow(spec)).problems == []


async def test_an_expression_in_a_script_gets_a_warning():
    [problem] = (await validate_workflow(flow(sh("a", "echo ${{ params.x }}")))).problems
    assert problem.is_warning
    assert "never interpolated" in problem.message


async def test_a_step_inherits_defaults_one_level_deep():
    defaults = {"image": "i", "timeout": 5, "env": {"A": 1, "B": 1}, "retry": {"delay": 7, "factor": 3}}
    written = flow(job("a", env={"B": 2}, retry={"factor": 4}), defaults=defaults)
    spec = (await validate_workflow(written)).valid()
    step = spec.steps[0].with_defaults(spec.defaults)
    assert (step.image, step.timeout, step.env) == ("i", 5, {"A": "1", "B": "2"})
    assert (step.retry.delay, step.retry.factor) == (7, 4)


WORDS = st.sampled_from(
    ["steps", "name", "run", "script", "python", "value", "needs", "if", "env", "pod", "params", "a", "${{ steps.a }}"]
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)


@given(JUNK | st.builds(lambda steps: {"steps": steps}, st.lists(JUNK, max_size=3)))
async def test_nothing_that_json_can_say_crashes_validation(junk):
    checked = await validate_workflow(junk)
    assert checked.problems or checked.valid()


@pytest.mark.parametrize(
    ("written", "seconds"), [("500ms", 0.5), ("90s", 90), ("1h30m", 5400), ("2d", 172800), (30, 30), ("1.5", 1.5)]
)
def test_durations(written, seconds):
    assert parse_duration(written) == seconds == parse_duration(format_duration(seconds))


@pytest.mark.parametrize("written", ["", "5 minutes", "-1s", True, -1, "1w", "99999d"])
def test_what_is_not_a_duration(written):
    with pytest.raises(ValueError, match=r"duration|between"):
        parse_duration(written)


def test_parameters_take_their_defaults_and_their_declared_kind_of_number():
    declared = {
        "rate": Param(type="number").compile(),
        "count": Param(type="integer").compile(),
        "region": Param(default="eu").compile(),
    }
    assert repr(params.bind(declared, {"rate": 2, "count": 3.0})) == "{'rate': 2.0, 'count': 3, 'region': 'eu'}"


def test_every_wrong_parameter_is_named():
    with pytest.raises(InvalidError) as caught:
        params.bind({"region": Param().compile(), "zip": Param().compile()}, {"regoin": "eu", "zip": 1234})
    assert [problem.message for problem in caught.value.problems] == [
        'the workflow has no parameter "regoin". Did you mean "region"?',
        'parameter "region" is required, because it has no default.',
        'parameter "zip" must be of type string, but is 1234. Quote it.',
    ]
