import pytest

from perdure.core.status_messages import RunFacts, TaskFacts

SLOT = {"key": "deploy", "limit": 1}
PROGRESS = {"size": 9, "maxFailures": 1, "begun": 5, "open": 2, "failed": 1}
UNKNOWN = 'task "a" failed: outcome unknown: no answer'


def task(status, **facts):
    return TaskFacts(name="a", status=status, **facts)


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        (task("RUNNING"), None),
        (task("RUNNING", progress=PROGRESS), "3 of 9 iterations, 1 failed"),
        (task("RUNNING", progress=PROGRESS | {"failed": 0}), "3 of 9 iterations"),
        (task("RUNNING", progress=PROGRESS | {"isGroup": True, "begun": 1}), None),
        (task("RUNNING", progress=PROGRESS | {"isGroup": True, "begun": 2}), "try 2 of 9"),
        (task("SUCCEEDED", actor="ann", signal="go"), 'signal "go" came from ann'),
        (task("SUCCEEDED", actor="ann"), "decided by ann"),
        (task("WAITING", child="c"), 'waits for run "c"'),
        (task("SUCCEEDED", is_cached=True), "taken from the cache"),
        (task("READY", error="earlier", holdup={"pool": "warm"}), 'WorkerPool "warm" does not exist'),
        (task("WAITING", due_at="2030-01-01T02:00:00+02:00"), "waits until 2030-01-01T00:00:00Z"),
        (
            task("WAITING", child="c", child_facts={"holdup": "quota"}),
            'waits for run "c", which cannot be created yet: quota',
        ),
    ],
)
def test_a_task_says_what_it_waits_for_or_how_far_it_is(facts, message):
    assert facts.message() == message


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({}, None),
        ({"slot_wait": SLOT}, 'waits for a slot of "deploy", whose limit is 1'),
        ({"waiting_task": task("WAITING", signal="go")}, 'task "a" waits for signal "go"'),
        ({"waiting_task": task("READY", holdup={"launch": "no node"})}, 'task "a" cannot start yet: no node'),
        ({"waiting_task": task("RETRYING", error="exit 1")}, 'task "a" is being retried after: exit 1'),
        ({"waiting_task": task("WAITING", signal="go"), "error": "timed out"}, "timed out"),
        ({"is_undriven": True, "parent": "p"}, "interrupted: no command drives it. Continue its parent"),
    ],
)
def test_a_run_says_why_it_stands_still(facts, message):
    assert RunFacts(name="r", **facts).message() == message


@pytest.mark.parametrize(
    ("error", "tasks", "message"),
    [
        (UNKNOWN, "a", UNKNOWN),
        (UNKNOWN, "ab", f'{UNKNOWN}; outcome unknown for tasks "a", "b"'),
        ("cancelled", "a", 'cancelled; outcome unknown for task "a"'),
        (None, "abcd", 'outcome unknown for tasks "a", "b", "c" and more'),
    ],
)
def test_a_run_names_its_tasks_in_doubt_whatever_ended_it(error, tasks, message):
    facts = RunFacts(name="r", error=error, tasks_in_doubt=list(tasks))
    assert (facts.message(), facts.full_error()) == (message, error and message)


@pytest.mark.parametrize(
    ("waiting", "words"),
    [
        (task("READY", error="no", holdup={"launch": "quota"}), "cannot start yet: quota"),
        (task("READY", error="no"), "is being retried after: no"),
    ],
)
def test_a_run_tells_a_task_that_is_held_up_from_one_that_is_retried(waiting, words):
    assert RunFacts(name="r", waiting_task=waiting).message() == f'task "a" {words}'


def test_a_run_names_three_tasks_in_doubt_in_full():
    assert RunFacts(name="r", tasks_in_doubt=[*"abc"]).message() == 'outcome unknown for tasks "a", "b", "c"'
