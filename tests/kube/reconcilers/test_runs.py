import pytest

from perdure.kube.reconcilers.runs import is_settled
from perdure.kube.run_objects import ACCEPTED
from tests.support.objects import run_object

MARK, RUNNING = {ACCEPTED: "uid-r"}, {"phase": "RUNNING", "seq": 5, "observedGeneration": 1}
CASES = {
    "under way": (run_object(status=RUNNING, annotations=MARK), True),
    "new": (run_object(), False),
    "waiting for its Workflow": (run_object(status={"phase": "CREATED", "observedGeneration": 1}), False),
    "with a changed spec": (run_object(status=RUNNING, annotations=MARK, generation=2), False),
    "stripped of its mark": (run_object(status=RUNNING), False),
    "being deleted": (run_object(status=RUNNING, annotations=MARK, deletionTimestamp="2030-01-01T00:00:00Z"), False),
}


@pytest.mark.parametrize(("body", "expected"), CASES.values(), ids=CASES)
def test_a_run_is_settled_when_its_object_asks_for_nothing(body, expected):
    assert is_settled(body) == expected
