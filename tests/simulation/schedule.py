"""One seed, from its first run to the last check."""

import asyncio
import itertools
import math
from collections import Counter
from unittest import mock

import structlog

from perdure.engine.commit import clock, committer
from perdure.engine.runs.replay import replay
from perdure.engine.workers import pool_queues
from perdure.kube import progress_mark
from perdure.store import recoveries
from perdure.store.dispatch import workers
from tests.simulation.clock import VirtualLoop, now
from tests.simulation.database import Unreliable
from tests.simulation.pods import Pods
from tests.simulation.replicas import DRIVER, Replicas
from tests.simulation.user import User
from tests.simulation.witness import Witness
from tests.simulation.world import FAULTS, World
from tests.support.journals import Journal
from tests.support.rig import HEARTBEAT

_STORM_SECONDS = 45
_CALM_SECONDS = 300
_POOL_SLOTS = 2

_RESTORED = "a run without an object is set aside after a restore"
_IN_JOURNALS = {
    "a lease expires through silence": ("WORKER_LOST", lambda event: "missed" in event["data"]["reason"]),
    "a worker is lost before its claim": ("WORKER_LOST", lambda event: event["attempt"] is None),
    "a failure is retried": ("TASK_RETRY_DUE", bool),
    "a task loses too many workers": ("TASK_DEAD_LETTERED", lambda event: "maxLosses" in str(event["data"])),
    "a lost side effect is parked": ("TASK_DEAD_LETTERED", lambda event: "after the step began" in str(event["data"])),
    "a doubtful effect is parked": ("TASK_DEAD_LETTERED", lambda event: "InDoubt" in str(event["data"])),
    "a doubtful effect is repeated": ("SIDE_EFFECT_STARTED", lambda event: event["data"]["inDoubt"]),
    "an effect is skipped": ("SIDE_EFFECT_SKIPPED", lambda event: not event["data"]["source"]),
    "an earlier run's effect is skipped": ("SIDE_EFFECT_SKIPPED", lambda event: event["data"]["source"]),
    "an attempt is cancelled": ("TASK_CANCELLED", lambda event: event["attempt"]),
    "an attempt gets a slot": ("TASK_ADMITTED", bool),
    "a child is dismissed": ("CHILD_DISMISSED", bool),
    "a child is resumed": ("RUN_CREATED", lambda event: event["data"]["parent"] and event["data"]["resumes"]),
    "a run times out": ("RUN_TIMED_OUT", bool),
    "a task is put off by a pause": ("TASK_PAUSED", bool),
    "an attempt gets its turn": ("TASK_UNTHROTTLED", bool),
    "an iteration is undone": ("TASK_SUCCEEDED", lambda event: "]" in event["task"] and "/undo" in event["task"]),
    "an undo is retried": ("RUN_CREATED", lambda event: (event["data"]["resumes"] or {}).get("ending")),
    "an iteration is inherited": ("ITERATION_INHERITED", bool),
}
_IN_LEASES = {
    "a report beats the reaper": "lost_because IS NOT NULL AND ended_by IN ('TASK_SUCCEEDED', 'TASK_FAILED')",
    "a late report is kept": "late_report IS NOT NULL",
}
_FENCED = [
    f"a zombie's {route} is refused" for route in ("start", "effect", "record", "upload", "checkpoint", "report")
]
_IN_APPENDS = ["an append loses its race", "a change is timed by an estimate"]
_IN_POOLS = ["a report brings the next lease", "a claim recovers a lost lease", "a pool's worker outlives its lease"]
_TOLD = [f"a recovery is told as {outcome}" for outcome in ("recovered", "repeated", "failed")]
_IN_STEPS = ["a failure is tolerated", "a resumed run loads a file", "a step goes on from its checkpoint"]
RARE_PATHS = [*FAULTS, *_IN_STEPS, *_TOLD, *_IN_JOURNALS, *_IN_LEASES, *_FENCED, *_IN_APPENDS, *_IN_POOLS]
RARE_PATHS += ["a worker that started ahead gets its task", "a worker that started ahead is sent away", _RESTORED]


def play(postgres, seed):
    """The rare paths that were reached, and the journals. Raises when anything is amiss."""
    postgres.empty()
    # A batch's deadlines read the real clock. Small batches make commits that leave work undone.
    timeless = {"_BATCH_SECONDS": math.inf, "_PAUSE_EVERY_SECONDS": math.inf}
    with (
        mock.patch.multiple(committer, **timeless, _BATCH_EVENTS=(2, 500)[seed % 3 > 0]),
        mock.patch.object(clock, "monotonic", now),
        mock.patch.object(pool_queues, "monotonic", now),
        mock.patch.object(progress_mark, "monotonic", now),
        mock.patch.object(progress_mark, "token_hex", side_effect=map(str, itertools.count())),
        structlog.testing.capture_logs() as logged,
        asyncio.Runner(loop_factory=VirtualLoop) as runner,
    ):
        try:
            return runner.run(_carry_out(postgres, seed))
        except Exception as error:
            error.add_note(f"To reproduce: make simulate SEEDS={seed}")
            raise
        finally:
            failures = [line["error"] for line in logged if line["exc_info"]]
            assert not failures, f"a background loop failed, with seed {seed}: {failures}"


async def _carry_out(postgres, seed):
    world, witness = World(seed), Witness(postgres)
    await workers.enrol_driver(postgres, DRIVER, HEARTBEAT)
    pods = Pods(world, witness)
    pods.replicas = Replicas(world, Unreliable(world, postgres), pods)
    user = User(world, pods.replicas, postgres)
    for _ in range(_POOL_SLOTS * user.has_a_pool):
        world.spawn(pods.fill_a_slot())
    asyncio.get_running_loop().call_later(_STORM_SECONDS, world.calm_down)
    working = world.spawn(user.get_it_done())
    if not world.has_objects and world.chance.random() < 0.15:
        return await _restore(world, postgres, pods), {}
    done, _ = await asyncio.wait(
        [working, world.verdict], timeout=_STORM_SECONDS + _CALM_SECONDS, return_when="FIRST_COMPLETED"
    )
    assert not pods.replicas.has_any_seen_a_restore()
    assert done, "a run hangs, although the faults have stopped"
    for each in done:
        each.result()
    uids = [run["uid"] for run in postgres.rows("SELECT uid FROM perdure.runs ORDER BY id")]
    journals = {uid: await _journal_of(postgres, uid) for uid in uids}
    _check(journals, witness)
    for uid, events in journals.items():
        world.reached.update(await _check_the_recoveries(postgres, uid, events, witness))
    return world.reached + _paths_in(postgres, journals), journals


async def _restore(world, postgres, pods):
    """Everything stops, and starts again from a backup. If that has lost progress, nothing may go on."""

    def progress():
        return postgres.rows("SELECT epoch, progress FROM perdure.drivers")[0]

    def journals():
        return postgres.rows("SELECT uid, seq FROM perdure.runs ORDER BY id")

    await asyncio.sleep(world.chance.expovariate(1 / 3))
    backup = progress()
    with postgres.backed_up():
        await asyncio.sleep(world.a_while())
        world.stop_everything()
    marks = (world.leases.lease or {"metadata": {}})["metadata"].get("annotations", {})
    if any(int(count) > backup["progress"] for name, count in marks.items() if name.endswith(f"-{backup['epoch']}")):
        before = journals()
        pods.replicas.crash()
        for _ in range(_POOL_SLOTS):
            world.spawn(pods.fill_a_slot())
        await asyncio.wait([world.verdict], timeout=3 * _STORM_SECONDS)
        assert journals() == before, "a run has gone on from a backup"
        world.reached[_RESTORED] += len(postgres.rows("SELECT FROM perdure.runs WHERE driver IS NULL"))
    if world.verdict.done():
        world.verdict.result()
    return world.reached


async def _journal_of(postgres, uid):
    assert (await replay(postgres, uid)).differences == []
    return await Journal.stored(postgres, uid)


def _check(journals, witness):
    succeeded = set()
    for events in journals.values():
        name = events[0]["data"]["name"]
        for event in events:
            task, output = event["task"], event["data"].get("output")
            assert event["type"] != "TASK_LEASED" or task not in succeeded, f"{task} ran again after it succeeded"
            if event["type"] == "TASK_SUCCEEDED" and isinstance(output, dict) and task not in ("c", "pause"):
                assert output["attempt"] == event["attempt"], f"the result of {task} is that of a stale attempt"
                succeeded |= {task} - {"tidy"}
                # Each of a task and its undo allows the other once more.
                succeeded -= {task.removesuffix("/undo") if "/undo" in task else f"{task}/undo"}
        begun = Counter((name, event["task"]) for event in events.all("SIDE_EFFECT_STARTED"))
        assert all(times <= begun[key] for key, times in witness.performed.items() if key[0] == name), (
            "an unseen effect"
        )
    performed = {task for _, task in witness.performed}
    assert {task for task in succeeded if "effect" in task or "park" in task} <= performed, "an effect never happened"


async def _check_the_recoveries(postgres, uid, events, witness):
    """What users are told must agree with what was really done. Returns the outcomes that were told."""
    told = {each.task: each for each in (await recoveries.of_run(postgres, uid, at=None, offset=0, limit=999)).items}
    succeeded = {event["task"] for event in events.all("TASK_SUCCEEDED")}
    repeated = {
        task for (run, task), times in witness.performed.items() if run == events[0]["data"]["name"] and times > 1
    }
    assert {event["task"] for event in events.all("WORKER_LOST")} <= told.keys(), "a lost worker is left out"
    assert repeated <= {task for task, each in told.items() if each.repeats}, "a repeated effect is left out"
    for task, each in told.items():
        says_so = each.outcome == "recovered" or "recovered" in each.headline + each.details
        assert not says_so or task in succeeded - repeated, f"{task} is said to have recovered"
    return [f"a recovery is told as {each.outcome}" for each in told.values()]


def _paths_in(postgres, journals):
    found = Counter()
    for path, (kind, is_it) in _IN_JOURNALS.items():
        found[path] = sum(bool(is_it(event)) for events in journals.values() for event in events.all(kind))
    for path, condition in _IN_LEASES.items():
        found[path] = len(postgres.rows(f"SELECT FROM perdure.leases WHERE {condition}"))
    return found
