import shlex
import signal
from xml.etree import ElementTree

import pytest

from tests.support.builders import flow, job, resource, wait, when
from tests.support.postgres import sql
from tests.support.scenarios import failed, scenario

ONE_STEP = flow(job("a"))
KILL = {"type": "worker-kill"}


def test_a_sweep_reports_each_seed_and_prints_the_command_that_reproduces_a_failure(perdure):
    file = perdure.write(scenario(ONE_STEP, KILL | {"probability": 0.5}), name="my trial.yaml")
    done = perdure("chaos", file, "--seeds", "1-4", "--junit", "report.xml", status=1)
    [suite] = ElementTree.parse(perdure.folder / "report.xml").getroot()
    failures = {case.get("name"): case.find("failure").get("message") for case in suite if case.findall("failure")}
    assert (suite.get("name"), suite.get("tests"), suite.get("failures")) == ("trial", "4", str(len(failures)))
    assert ({said[:15] for said in failures.values()}, 0 < len(failures) < 4) == ({"fired: 0 faults"}, True)
    assert f"{len(failures)} of 4 failed" in done.stderr

    command = shlex.split(done.stdout.partition("To reproduce: perdure ")[2].splitlines()[0])
    [again] = perdure.json(*command, status=1)
    assert (f"seed {again['seed']}" in failures, list(failed(again))) == (True, ["fired"])
    assert again.keys() == {"name", "seed", "phase", "run", "faults", "checks", "recoveries"}


def test_each_expectation_can_fail(perdure):
    unmet = {"phase": "FAILED", "error": "outcome unknown", "maxRecovery": "1ms", "faults": 2, "maxRetries": 0}
    file = perdure.write(
        scenario(ONE_STEP, KILL, expect=unmet), scenario(ONE_STEP, KILL, name="few", expect={"minRetries": 2})
    )
    assert [set(failed(verdict)) for verdict in perdure.json("chaos", file, status=1)] == [set(unmet), {"minRetries"}]


def test_a_scenario_whose_point_is_never_reached_says_so_and_does_not_pass(perdure):
    faults = (KILL | {"step": "a", "at": "after-effect"}, KILL | {"step": "b"})
    file = perdure.write(scenario(flow(job("a"), job("b", **when("false"))), *faults))
    [verdict] = perdure.json("chaos", file, status=1)
    assert "faults[1], worker-kill at after-start of b, never fired: no worker got there" in failed(verdict)["fired"]


def test_a_scenario_gives_its_workflow_parameters_and_signals(perdure):
    spec = flow(
        wait("w", signal="go"), job("a", needs=["w"]), params={"n": {"type": "integer"}}, output="${{ params.n }}"
    )
    trial = resource("Scenario", "t", {"workflow": "w", "params": {"n": 3}, "signals": {"go": {}}, "faults": [KILL]})
    [verdict] = perdure.json("chaos", perdure.write(resource("Workflow", "w", spec), trial))
    run = perdure.json("status", verdict["run"], "--local")
    assert (run["scenario"], run["output"]) == ("t", 3)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--seeds", "9-2"), "takes a rising range"),
        (("--seeds", "1-2", "--seed", "1"), "either --seed or --seeds"),
        (("--scenario", "trail"), 'Did you mean "trial"?'),
        (("--junit", "no/such/folder.xml"), "cannot write no/such/folder.xml"),
        (("--cluster", "--heartbeat", "1s"), "a Helm value"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(perdure, database, options, said):
    assert said in perdure("chaos", perdure.write(scenario(ONE_STEP, KILL)), *options, status=2).stderr
    assert sql(database, "SELECT * FROM perdure.runs") == []


def test_a_summary_tells_of_an_idle_fault_and_an_interrupted_report_is_not_green(perdure):
    stuck = scenario(flow(wait("w", signal="go"), job("a", needs=["w"])), KILL, name="stuck")
    file = perdure.write(scenario(ONE_STEP, KILL, KILL | {"at": "after-effect"}), stuck)
    command = perdure.start("chaos", file, "--junit", "report.xml")
    assert any('waits for signal "go"' in line for line in command.stderr)
    command.send_signal(signal.SIGINT)
    assert "faults[1], worker-kill at after-effect, never fired" in perdure.finish(command, 130).stdout
    suites = ElementTree.parse(perdure.folder / "report.xml").getroot()
    assert {suite.get("name"): suite.get("errors") for suite in suites} == {"trial": "0", "stuck": "1"}
