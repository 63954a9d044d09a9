import json

import pytest

from tests.support.builders import flow, http, job, loop, value
from tests.support.scenarios import scenario

SPEC = flow(loop("each", job("charge"), count=2), value("sum", 1), http("fetch", "https://shop.example"))


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"step": "chrage"}, 'the workflow has no step "chrage". Did you mean "charge"?'),
        ({"step": "sum"}, 'can never fire: step "sum" runs in the engine'),
        ({"step": "fetch", "at": "after-effect"}, "records no effect"),
        ({"type": "http-error", "step": "charge"}, "is of another kind than http"),
        ({"type": "http-error", "at": "before-report"}, 'Remove "at"'),
        ({"type": "duplicate-delivery", "at": "after-report"}, "nothing left to deliver twice"),
        ({"task": "each.charge"}, "takes its iteration, as in each[3].charge"),
        ({"task": "charge"}, "Write step: charge"),
        ({"task": "each[0].chrage"}, 'Did you mean "charge"?'),
        ({"task": "each[0].charge", "step": "charge"}, 'Remove "step" or "task"'),
        ({"at": "before-claim", "attempt": 2}, "can never fire"),
        ({"attempt": 0}, 'must be a number from 1, a list of them, or "any"'),
        ({"probability": 0}, "greater than 0"),
        ({"duration": "5s"}, '"duration" has no meaning for pod-delete'),
        ({"type": "pod-kill"}, "pod-delete"),
    ],
)
async def test_a_fault_that_could_never_fire_or_means_nothing_is_refused(load, fault, said):
    found = await load(json.dumps(scenario(SPEC, {"type": "pod-delete"} | fault)))
    [error] = (finding.message for finding in found.findings if not finding.is_warning)
    assert said in error
