from dataclasses import replace

import pytest

from perdure.core.model.projection import Effect, Iteration, Projection, Run, Task, differences
from perdure.core.model.statuses import TaskStatus
from tests.support.decisions import START

RUN = Run("u", "n", "r", None, 2, START)


@pytest.mark.parametrize(
    ("replayed", "stored", "said"),
    [
        ({"run": replace(RUN, seq=2)}, {}, "run r: seq is 2 in the journal and 0 in the database"),
        ({"tasks": {"a": Task("a", 0)}}, {}, "task a is only in the journal"),
        ({}, {"iterations": {"l[0]": Iteration("l[0]", "l", 0)}}, "iteration l[0] is only in the database"),
        ({"effects": {"k": Effect("a", "k", "c")}}, {}, "effect k is only in the journal"),
        (
            {"signals": {"go": 2}},
            {"signals": {"go": 3}},
            "signal go is not the same in the journal and in the database",
        ),
    ],
)
def test_a_replay_notices_a_difference_in_any_part(replayed, stored, said):
    assert list(differences(Projection(**{"run": RUN} | replayed), Projection(RUN, **stored))) == [said]


def test_a_tasks_step_is_the_last_part_of_its_name():
    assert Task("each[3].charge", 0).step == "charge"


@pytest.mark.parametrize(
    ("fields", "is_launched", "awaits_its_pool"),
    [
        ({"status": "READY"}, True, False),
        ({"status": "RUNNING", "worker": "w"}, True, False),
        ({"status": "RUNNING"}, False, False),
        ({"status": "READY", "pool": "warm"}, False, True),
        ({"status": "READY", "pool": "warm", "is_held": True}, False, False),
    ],
)
def test_a_task_wants_a_worker_of_its_own_or_of_its_pool_or_none(fields, is_launched, awaits_its_pool):
    task = Task("a", 0, **fields | {"status": TaskStatus(fields["status"])})
    assert (task.is_launched, task.awaits_its_pool) == (is_launched, awaits_its_pool)


@pytest.mark.parametrize(("is_deleted", "has_work_left"), [(False, True), (True, False)])
def test_a_run_waits_for_its_tools_unless_it_is_deleted(is_deleted, has_work_left):
    assert replace(RUN, tool_runs=("tool",), is_deleted=is_deleted).has_work_left == has_work_left
