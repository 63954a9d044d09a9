"""Whatever is in a manifest or an expression, the answer is a result or a message."""

import contextlib
import json
import re

from perdure.argo import conversion
from perdure.compiler import compile_workflow
from perdure.expressions.cel.library import FUNCTIONS
from perdure.expressions.rendering import render
from perdure.expressions.templates import ExpressionError
from perdure.spec import manifests, yaml_reader
from perdure.spec.validation.resources import validate_workflow
from tests.support import ROOT, argo
from tests.support.builders import flow, value
from tests.support.damage import AWKWARD_TEXTS, damaged, damaged_json

SOURCES = re.findall(r"^\| `([^`]+)` \| `[^`]+` \|$", (ROOT / "docs" / "expressions.md").read_text(), re.M)
OF_CEL = (
    *"()[]{}.,?:!<>=+-*/%&|'\"\\ \n",
    *("}}", "${{", "//", "'''", "b'", "r'", "\\u", "\\x", "0x", "u", "e9", ".?", "[?", " in ", "null", "params.p"),
    *("9223372036854775807", "1e308", "-1", "0", "''", "[]", "{}", "\0", "😀"),
    *(f"{name}(" for name in FUNCTIONS if name[-1].isalnum()),
)
OF_ARGO = (
    *AWKWARD_TEXTS[:16],
    "{{",
    "}}",
    "{{=",
    "{{item}}",
    "{{inputs.parameters.n}}",
    "$(",
    "`",
    "<<E\n",
    " && ",
    "(",
    "!",
    "#",
)
OUTPUTS = argo.from_files(out="/tmp/out") | {"artifacts": [{"name": "file", "path": "/tmp/file"}]}
RETRY = {
    "limit": "2",
    "retryPolicy": "Always",
    "backoff": {"duration": "1s", "factor": 2},
    "expression": "asInt(lastRetry.exitCode) > 1",
}
LEAVES = (
    argo.shell(
        "say",
        'echo "{{inputs.parameters.n}}" $(( {{inputs.parameters.n}} + 1 )) >/tmp/out',
        "n",
        outputs=OUTPUTS,
        retryStrategy=RETRY,
    ),
    argo.script("list", "import json\nprint(json.dumps([{{inputs.parameters.n}}, f'{1}{{workflow.name}}']))", "n"),
    argo.template("nap", suspend={"duration": "5s"}),
    argo.template(
        "get", http={"url": "http://a/{{workflow.parameters.p}}", "successCondition": "response.statusCode == 200"}
    ),
    argo.template(
        "make",
        resource={
            "action": "create",
            "manifest": "apiVersion: v1\nkind: Pod\nmetadata: {name: '{{workflow.name}}'}",
            "successCondition": "status.phase == Succeeded",
        },
    ),
)
GRAPH = argo.dag(
    "graph",
    argo.call("a", "list", {"n": "{{=sprig.add(asInt(workflow.parameters.p), 1)}}"}),
    argo.call("b", "say", {"n": "{{item}}"}, withParam="{{tasks.a.outputs.result}}", depends="a.Succeeded"),
    argo.call("c", "nap", depends="(a.Failed || b.AnySucceeded) && !b.Skipped", when="{{workflow.parameters.p}} == 1"),
)
STEPS = argo.steps(
    "steps",
    [
        argo.call("a", "say", {"n": "{{item.x}}"}, withItems=[{"x": 1}, {"x": 2}]),
        argo.call("b", "get", continueOn={"failed": True}),
    ],
    argo.call("c", "graph", when="'{{steps.b.status}}' =~ 'S.*'"),
    argo.call("d", "make", withSequence={"count": "3", "format": "%02d"}),
)
ARGOS = (
    argo.workflow(STEPS, GRAPH, *LEAVES, params={"p": "1"}, onExit="nap", volumes=[{"name": "v", "emptyDir": {}}]),
    argo.cron(
        argo.steps("main", argo.call("a", "say", {"n": "1"})), LEAVES[0], schedules=["0 0 * * *"], timezone="UTC"
    ),
)


async def test_a_damaged_expression_is_refused_or_evaluated(chances):
    valid = 0
    for chance in chances(3000):
        source = chance.choice(["{}", "[{}, {}]", "({}) + ({})", "({}).size() < {}"]).format(*chance.sample(SOURCES, 2))
        text = damaged(chance, f"a ${{{{ {source} }}}} b", OF_CEL)
        checked = await validate_workflow(flow(value("a", text), params={"p": {"default": [1, {"a": "b"}]}}))
        valid += not checked.problems
        with contextlib.suppress(ExpressionError):
            json.dumps(await render({"it": text}, {"params": {"p": [1, {"a": "b"}]}}), allow_nan=False)
    assert valid > 50


async def test_a_damaged_example_is_refused_or_compiled(chances, tmp_path):
    files = [each for each in sorted(ROOT.glob("examples/**/*.yaml")) if each.parent.name != "tests"]
    examples = [[each.data for each in yaml_reader.read(file.read_bytes())] for file in files]
    tests = (
        (ROOT / "examples/checkout.yaml").read_bytes() + b"---\n" + (ROOT / "examples/tests/checkout.yaml").read_bytes()
    )
    examples += [[each.data for each in yaml_reader.read(tests)]] * 4
    compiled = 0
    for chance in chances(500):
        content = argo.as_a_file(*_as_a_list(damaged_json(chance, chance.choice(examples))))
        if chance.random() < 0.2:
            content = damaged(
                chance, chance.choice(files).read_bytes(), [b"\t", b"\xff", b"&a ", b"*a", b"!!", b": ", b"- ", b"<<: "]
            )
        (tmp_path / "it.yaml").write_bytes(content)
        compiled += len([*map(compile_workflow, (await manifests.load([tmp_path / "it.yaml"])).workflows.values())])
    assert compiled > 50


async def test_a_damaged_manifest_of_argos_is_refused_or_converted(chances):
    for sound in ARGOS:
        argo.resources_in(await argo.convert(sound))
    converted = 0
    for chance in chances(300):
        content = argo.as_a_file(damaged_json(chance, chance.choice(ARGOS), OF_ARGO))
        for result in await conversion.convert({"argo.yaml": content}):
            assert result.manifests or result.notes
            converted += bool(result.manifests)
    assert converted > 30


def _as_a_list(value):
    return value if isinstance(value, list) else [value]
