import pytest

from perdure.core.model.lineage import Lineage
from perdure.core.model.records import Reset, ResumeDecision
from perdure.core.resume import compensation
from tests.support.builders import finally_, flow, from_secret, job, loop, switch, value, when
from tests.support.decisions import dead, history, past

CHARGE = "${{ steps.charge.output }}"
STEPS = job("charge", sideEffects=True), job("reserve", sideEffects=True), value("receipt", CHARGE), job("ship")
ON_FAILURE = when("run.status == 'FAILED'")
REFUND = job("final", input=CHARGE, sideEffects=True, **ON_FAILURE)


def after_a_failure(step, task):
    return history(flow(*STEPS, **finally_(step)), past("charge"), past("reserve"), past("receipt"), dead("ship"), task)


@pytest.mark.parametrize(
    ("step", "task", "taken_back"),
    [
        (REFUND, past("final"), {"charge"}),
        (REFUND, past("final", "DEAD", is_in_doubt=True), {"charge"}),
        (REFUND, past("final", "DEAD"), set()),
        (job("final", input=CHARGE), past("final"), set()),
        (job("final", input=CHARGE), past("final", has_effects=True), {"charge"}),
        (job("final", input="${{ steps.receipt.output }}", sideEffects=True), past("final"), {"receipt", "charge"}),
        (job("final", sideEffects=True), past("final"), set()),
        (job("final", sideEffects=True, **ON_FAILURE), past("final"), {"charge", "reserve"}),
        ({"name": "final", "notify": {"urlFrom": from_secret("s", "k"), "body": CHARGE}}, past("final"), set()),
    ],
)
def test_a_side_effect_in_finally_may_have_taken_back_what_it_answers(step, task, taken_back):
    assert compensation.compensations(after_a_failure(step, task)) == dict.fromkeys(taken_back, "final")


@pytest.mark.parametrize(
    ("entries", "letter", "is_only_finally"),
    [
        ({}, "of-final", True),
        ({"keep": "charge"}, "of-final", True),
        ({"rerun": "final"}, None, True),
        ({"rerun": "charge"}, "of-final", False),
        ({}, "of-ship", False),
        ({}, None, False),
    ],
)
def test_retrying_a_refund_does_not_ship_the_order(entries, letter, is_only_finally):
    decisions = [ResumeDecision(verb=verb, task=task) for verb, task in entries.items()]
    assert (
        compensation.is_only_about_finally(after_a_failure(REFUND, dead("final")), decisions, letter) == is_only_finally
    )


@pytest.mark.parametrize(("restarted", "refusals"), [("charge", 1), ("reserve", 0)])
def test_a_charge_is_not_done_again_by_the_resume_that_retries_its_refund(restarted, refusals):
    lineage = Lineage(["u"], [Reset(restarts=[restarted])])
    found = compensation.check_unfinished(after_a_failure(REFUND, dead("final")), [], "of-final", lineage)
    assert ["Retry dead letter of-final first" in why for why in found] == [True] * refusals


@pytest.mark.parametrize(
    ("step", "is_only_finally"),
    [
        (job("final"), False),
        (job("final", **when("params.refunds")), True),
        (job("final", needs=["charge"]), False),
        (switch("final", failed="${{ run.status == 'FAILED' }}"), True),
        (value("final", "${{ steps.ship.error }}"), True),
        (loop("final", job("x"), over="${{ run.error == null ? [] : [1] }}"), True),
        (loop("final", job("x"), over="${{ [run.name] }}"), False),
    ],
)
def test_naming_a_step_that_would_run_after_a_success_too_does_not_keep_the_run_from_going_forward(
    step, is_only_finally
):
    for verb in ("rerun", "skip"):
        found = compensation.is_only_about_finally(
            after_a_failure(step, dead("final")), [ResumeDecision(verb=verb, task="final")], None
        )
        assert found == (is_only_finally and verb == "rerun")


@pytest.mark.parametrize(("reads", "taken_back"), [("status", ["ship", "charge", "reserve"]), ("output", ["ship"])])
def test_a_value_through_which_finally_learns_of_a_failure_counts_as_its_own_condition(reads, taken_back):
    steps = *STEPS, value("how", f"${{{{ steps.ship.{reads} }}}}")
    workflow = flow(*steps, **finally_(job("final", input="${{ steps.how.output }}")))
    found = compensation.may_take_back(history(workflow, past("charge"), past("reserve"), dead("ship")), "final")
    assert found == ["how", *taken_back]
