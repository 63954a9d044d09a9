"""Each check of a verdict can fail. The engine writes no such journals, so these are forged."""

from datetime import UTC, datetime, timedelta

import pytest

from perdure.chaos import checks
from perdure.chaos.audit import JournalAudit
from perdure.core.model import events as e
from perdure.core.model.entries import Entry
from perdure.core.views import ReplayReport
from tests.support.builders import flow, job
from tests.support.decisions import run_created

EFFECT = {"task": "a", "key": "charge", "call": "c"}
CREATED = run_created(flow(job("a")))
STARTED, RECORDED = e.SideEffectStarted(**EFFECT), e.SideEffectRecorded(**EFFECT)
DONE, END = e.TaskSucceeded(task="a"), e.RunSucceeded()


def found_in(*events):
    """None leaves a gap. Event number N comes at second N."""
    found = JournalAudit()
    for seq, event in enumerate(events, start=1):
        if event:
            found.add(Entry(seq, datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=seq), event))
    return found


@pytest.mark.parametrize(
    ("events", "differences", "failing"),
    [
        ((CREATED, STARTED, STARTED, RECORDED, DONE, END), [], {}),
        ((CREATED, None, DONE, END), [], {"gapless": "an event is missing before 3"}),
        ((CREATED, DONE), [], {"sealed": "it does not end with the run's one ending"}),
        ((CREATED, END, DONE), [], {"sealed": "it does not end with the run's one ending"}),
        ((CREATED, DONE, END), ["task a differs"], {"replay": "task a differs"}),
        ((CREATED, END), [], {"tasks": "a ended 0 times"}),
        ((CREATED, DONE, DONE, END), [], {"tasks": "a ended 2 times"}),
        (
            (CREATED, STARTED, RECORDED, STARTED, DONE, END),
            [],
            {"effects": '"charge" of a (event 4) was begun although it was recorded'},
        ),
    ],
)
def test_a_broken_guarantee_fails_its_check_and_no_other(events, differences, failing):
    replayed = ReplayReport(run="r", events=0, phase=None, agrees=not differences, differences=differences)
    results = checks.of_the_guarantees(found_in(*events), replayed, [])
    assert {check.name: check.evidence for check in results if not check.passed} == failing
