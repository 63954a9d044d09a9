import hashlib
import re
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perdure.core.model import names
from perdure.core.model.names import launch_name
from perdure.core.model.projection import Run, Task
from perdure.core.model.statuses import TaskStatus


@given(st.from_regex(r"[a-z0-9][-.a-z0-9]{0,252}", fullmatch=True), st.text(min_size=1))
def test_each_launch_has_a_dns_label_of_its_own(run_name, task_name):
    runs = [Run(uid, "n", run_name, None, 1, datetime(2030, 1, 1, tzinfo=UTC)) for uid in "ab"]
    tasks = [Task(name, 0, launch=launch) for name in (task_name, task_name + "_") for launch in (1, 2)]
    found = {launch_name(run, task) for run in runs for task in tasks}
    assert len(found) == 8
    assert all(re.fullmatch(r"[a-z0-9][-a-z0-9]{0,61}[a-z0-9]", name) for name in found)


@pytest.mark.parametrize(("task", "scope"), [("a", ""), ("each[3].a", "each[3]"), ("group.a", "group[]")])
def test_a_task_is_in_an_iteration_or_in_the_first_try_of_a_group(task, scope):
    assert names.scope_of(task) == scope


def test_an_iteration_is_paired_with_the_one_that_undoes_it():
    assert (names.with_its_undo("each[3]"), names.with_its_undo("")) == (["each[3]", "each/undo[3]"], [""])


def test_a_span_ends_before_its_bound():
    assert [task in names.Span("a", "b") for task in "ab"] == [True, False]


def test_the_names_that_a_later_release_must_derive_again_stay_as_they_are():
    run, task = (
        Run("u", "n", "r" * 30, None, 1, datetime(2030, 1, 1, tzinfo=UTC)),
        Task("t" * 30, 0, status=TaskStatus.READY, launch=1),
    )

    def digest(text, length):
        return hashlib.sha256(text.encode()).hexdigest()[:length]

    assert launch_name(run, task) == f"{'r' * 26}-{'t' * 20}-{digest(f'u/{task.name}/1', 14)}"
    assert (names.letter_id("u", "a"), names.child_name("u", "a", "", "w")) == (
        digest("u/a", 16),
        f"w-{digest('u/a/child/', 12)}",
    )
