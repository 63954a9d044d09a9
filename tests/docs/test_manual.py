"""The manual's examples run, and what it names exists."""

import json
import re

import pytest
import typer.main

from perdure.api import server
from perdure.api.access import PREFIX, Backend
from perdure.app import reference
from perdure.cli.main import app
from perdure.engine.metrics import Metrics
from perdure.expressions.cel.library import FUNCTIONS
from perdure.expressions.rendering import render
from perdure.spec.validation.resources import validate_workflow
from tests.support import ROOT, argo, web
from tests.support.builders import flow, value
from tests.support.postgres import sql

PAGES = {
    page: page.read_text() for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
}
MANIFESTS = {
    f"{page.name}-{number}": block
    for page, text in PAGES.items()
    for number, block in enumerate(re.findall(r"^```yaml\n(.*?)^```", text, re.M | re.S))
    if page.name != "tutorial.md"  # Its files depend on each other, so test_tutorial.py runs them in order.
}


def page(name):
    return PAGES[ROOT / "docs" / name]


SCENARIOS = [name for name, block in MANIFESTS.items() if "kind: Scenario" in block]
TESTS = [name for name, block in MANIFESTS.items() if "kind: Test" in block]


@pytest.mark.parametrize("name", TESTS)
def test_each_test_passes(perdure, name):
    assert "1 Test passed" in perdure("test", "-", typed=MANIFESTS[name]).stderr


def test_the_demo_finds_what_the_readme_shows_and_its_repair_leaves_nothing(perdure):
    readme, flawed = PAGES[ROOT / "README.md"], (ROOT / "examples" / "flawed-checkout.yaml").read_text()
    shown, before, after = re.search(r"```text\n(STEP.*?)```.*?```diff\n-(.*?)\n\+(.*?)\n", readme, re.S).groups()
    assert perdure("chaos", "-", "--explore", "--yes", typed=flawed, status=1).stdout.startswith(shown)
    perdure("chaos", "-", "--explore", "--yes", typed=flawed.replace(before, after))


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_scenario_passes(perdure, name):
    [verdict] = json.loads(perdure("chaos", "-", "--heartbeat", "1s", "-o", "json", typed=MANIFESTS[name]).stdout)
    assert verdict["phase"] == "PASSED"


@pytest.mark.parametrize("name", [name for name in MANIFESTS if name not in SCENARIOS + TESTS])
def test_each_manifest_runs_without_a_warning_and_gives_the_output_in_its_comment(perdure, name):
    with web.serving() as shop:
        shop.answers(web.as_json({"cents": 500, "choices": [{"message": {"content": "refund"}}]}))
        nearby = re.sub(r"https://\w+\.example", shop.url, MANIFESTS[name])
        (perdure.folder / "example.yaml").write_text(nearby.replace("//shop.example", shop.url.removeprefix("http:")))
        done = perdure("run", "example.yaml")
    promised = re.search(r"^ +output: .*  # (.*)$", MANIFESTS[name], re.M)
    assert "warning" not in done.stderr
    assert json.loads(done.stdout or "null") == json.loads(promised[1] if promised else "null")


@pytest.mark.parametrize(
    ("source", "result"), re.findall(r"^\| `([^`]+)` \| `([^`]+)` \|$", page("expressions.md"), re.M)
)
async def test_each_expression_is_valid_and_has_the_result_beside_it(source, result):
    template = f"${{{{ {source} }}}}"
    assert not (await validate_workflow(flow(value("a", template)))).problems
    assert json.dumps((await render({"it": template}, {}))["it"]) == result


def test_every_function_is_described():
    names = {name.lstrip(".") for name in FUNCTIONS if name[-1].isalnum()}
    assert {name for name in names if not re.search(rf"\b{name}[(`]", page("expressions.md"))} == set()


def test_the_reference_matches_the_models():
    assert {name: page(name) for name in reference.files()} == reference.files(), "run `make generate`"


def test_the_described_tables_are_the_stored_ones(database):
    stored = sql(database, "SELECT tablename FROM pg_tables WHERE schemaname = 'perdure' AND tablename !~ '_[0-9]$'")
    assert set(re.findall(r"^\| `(\w+)`", page("storage.md"), re.M)) == {name for [name] in stored}


def test_each_link_leads_somewhere():
    for source, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            target = (source.parent / path).resolve() if path else source
            assert target.exists(), f"{source.name}: {path}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.M)
            anchors = [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
            assert not anchor or anchor in anchors, f"{source.name}: {path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert [each.name for each in PAGES if f"({each.relative_to(ROOT)})" not in readme] == ["README.md"]


def test_every_command_and_route_is_described(rig):
    for command in typer.main.get_command(app).commands:
        assert f"| `{command}" in page("cli.md")
    for path in server.api(Backend(rig.engine, None, None)).openapi()["paths"]:
        assert f"{path.removeprefix(PREFIX + '/')}`" in page("cli.md")


def test_the_described_metrics_are_the_exported_ones():
    exported = re.findall(r"^# TYPE (perdure_\w+)", Metrics().render([]).decode(), re.M)
    assert set(re.findall(r"`(perdure_\w+)", page("monitoring.md"))) == set(exported)


@pytest.mark.parametrize(
    ("original", "converted"), re.findall(r"^\| `([^`]*\{\{inputs[^`]*)` \| `([^`]+)` \|$", page("argo.md"), re.M)
)
async def test_each_line_of_a_script_is_converted_as_shown(original, converted):
    main = argo.script("main", original, "name", command=["python" if "environ" in converted else "sh"])
    [step] = (await argo.spec_of(argo.workflow(main)))["steps"]
    assert step["run"]["script"].splitlines()[-1] == converted
