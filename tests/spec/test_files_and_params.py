import pytest

from perdure.core.model.params import bind
from perdure.primitives.problems import InvalidError
from perdure.spec.validation.resources import validate_workflow
from tests.support.builders import flow, handler, http, job, loop, value

MAKE = job("make", save={"rows": "/tmp/rows"})
ROWS = "${{ steps.make.files.rows }}"


@pytest.mark.parametrize(
    ("steps", "told"),
    [
        ([MAKE, value("a", "${{ steps.make.files.row }}")], 'saves no file "row". Did you mean "rows"?'),
        ([job("make"), value("a", ROWS)], 'step "make" saves no files. Give it a "save".'),
        ([loop("make", job("b"), count=1), value("a", ROWS)], "a loop has no files of its own"),
        ([job("a", load={"in": "rows.csv"})], "must be a file, as in steps.NAME.files.KEY"),
        ([MAKE, job("a", load={ROWS: "/tmp/in"})], "is a path, and is never interpolated"),
        ([MAKE, job("a", load={"/tmp/in": ROWS, "/tmp/in/../in/b": ROWS})], "which is loaded too"),
        ([job("a", save={"it": "$HOME/out"})], "Only $PERDURE_FILES and $PERDURE_WORKSPACE are expanded"),
        ([job("a", save={"it": "out/*.csv"})], "a path is no pattern"),
        ([job("a", save={f"k{n}": "out" for n in range(101)})], "the limit is 100"),
        ([http("a", "https://shop.example", step={"save": {"it": "out"}})], '"http" takes no "save"'),
        ([job("a", save={"it": {"path": "out", "optional": "yes"}})], "must be a path or {path: PATH, optional: true}"),
        ([job("a", save={"it": {"path": "~/out", "optional": True}})], 'cannot begin with "~"'),
        ([job("a", load={"in": {"text": "a", "mode": 493}})], 'takes only "executable" beside "text"'),
        ([job("a", run={"script": "true", "output": "out.txt"})], "must be stdout, or a map such as {KEY: PATH}"),
        ([job("a", run={"script": "true", "output": {"n": {"default": 1}}})], '{value: VALUE} for "n"'),
        ([job("a", run={"script": "true", "output": {"n": "$HOME/n"}})], '"n" cannot begin with "$HOME"'),
        ([job("a", run={"script": "true", "output": {"n": {"value": "${{ params.n }}"}}})], 'no parameter "n"'),
        ([job("a", run={"script": "true", "command": ["${{ params.n }}"]})], '"command" is never interpolated'),
        ([job("a", save={"it": "${PERDURE_FILES}/out"})], "Drop the braces: $PERDURE_FILES"),
        ([job("a", env={"OUT": "$PERDURE_FILES/out"})], "$PERDURE_FILES is not expanded here"),
        ([job("a", run={"command": ["x"], "args": ["--to=$PERDURE_FILES"]})], "$PERDURE_FILES is not expanded here"),
        ([MAKE, value("a", "${{ steps.make.outputs.artifacts.rows }}")], "is in steps.make.files"),
        ([job("a", outputs={"artifacts": []})], 'Store files with "save"'),
        ([value("a", 1, save={"it": "out"})], 'so "save" has no meaning'),
        ([handler("a", "m:f") | {"python": {"handler": "m:f", "code": "./src"}}], '"code" must be a file'),
    ],
)
async def test_a_mistake_with_files_is_named(steps, told):
    assert told in " ".join(problem.message for problem in (await validate_workflow(flow(*steps))).problems)


@pytest.mark.parametrize("save", [{"/tmp/rows": "rows"}, {"a": "a", "rows": 1}, ["rows"]])
async def test_a_bad_save_is_one_error(save):
    [problem] = (await validate_workflow(flow(job("make", save=save), job("a", load={"in": ROWS})))).problems
    assert problem.path[:3] == ("steps", 0, "save")


@pytest.mark.parametrize(
    ("param", "told"),
    [
        (
            {"minimum": 1},
            'is of type string, so it cannot have "minimum". Remove it, or set "type" to integer or number',
        ),
        ({"default": 1, "pattern": "a"}, 'cannot have "pattern"'),
        ({"pattern": "("}, "is not a regular expression"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "more than its maximum"),
        ({"enum": ["a", 1]}, 'each choice for "p" must be of type string, but is 1. Quote it'),
        ({"enum": ["a"], "default": "b"}, 'the default of "p" must be one of "a", but is "b"'),
        ({"type": "file", "default": "./rows.csv"}, "Upload one with -p NAME=PATH"),
    ],
)
async def test_a_parameter_that_no_value_could_fit_is_named(param, told):
    [problem] = (await validate_workflow(flow(job("a"), params={"p": param}))).problems
    assert told in problem.message


@pytest.mark.parametrize(
    ("param", "good", "bad"),
    [
        ({"enum": ["dev", "prod"]}, "prod", "Prod"),
        ({"enum": [1, 0.1]}, 0.1, 2),
        ({"enum": [0, 1]}, 1.0, True),
        ({"type": "number", "enum": [1, 2.5]}, 1, 2),
        ({"pattern": r"v\d+|latest"}, "v12", "v12; rm"),
        ({"pattern": "^v1$"}, "v1", "v1\n"),
        ({"pattern": "(a+)+b"}, "aab", "a" * 10_000),
        ({"type": "number", "minimum": 0.5}, 0.5, 0),
        ({"type": "integer", "maximum": 2**53}, 2**53, 2**53 + 1),
    ],
    ids=lambda each: str(each)[:30],
)
async def test_a_value_must_fit_the_constraints_of_its_parameter(param, good, bad):
    declared = (await validate_workflow(flow(job("a"), params={"p": param}))).valid().parameters
    assert bind(declared, {"p": good}) == {"p": good}
    with pytest.raises(InvalidError, match='parameter "p" must'):
        bind(declared, {"p": bad})
