import pytest

from perdure.core.views import Check, FaultView, Verdict
from perdure.kube import scenario_statuses
from tests.support.decisions import START
from tests.support.objects import true_conditions

HELD, BROKEN = Check(name="output", passed=True, evidence="42"), Check(name="effects", passed=False, evidence="twice")


def status_of(phase, checks, faults=()):
    facts = {"name": "s", "seed": 1, "run": "r", "run_uid": "u", "workflow": None, "created_at": START}
    return scenario_statuses.of_verdict(
        Verdict(phase=phase, checks=checks, faults=faults, namespace="a", is_local=False, **facts), "the run waits"
    )


@pytest.mark.parametrize(
    ("phase", "checks", "message", "true"),
    [
        ("RUNNING", [], "the run waits", {"Reconciling"}),
        ("PASSED", [HELD], None, {"Finished", "Complete", "Ready"}),
        ("FAILED", [HELD, BROKEN], "effects: twice", {"Finished", "Failed", "Stalled"}),
    ],
)
def test_a_scenario_speaks_for_its_run_until_it_has_a_verdict(phase, checks, message, true):
    status = status_of(phase, checks)
    assert (status.message, true_conditions(status), status.checks is None) == (message, true, not checks)


def test_a_status_stays_small_and_still_counts_every_fault():
    fault = FaultView(fault=0, type="worker-kill", at="after-start", task="a", attempt=1, seq=1, recovery=1)
    status = status_of("FAILED", [Check(name="output", passed=False, evidence="x" * 10**6)] * 10, [fault] * 1000)
    assert (len(status.faults), status.fault_count) == (20, 1000)
    assert len(status.model_dump_json()) < 16 * 1024
