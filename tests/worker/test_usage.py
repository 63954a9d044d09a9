"""What attempts are said to have used. Each step burns a known processor time, and fills a known amount of memory."""

import sys
from pathlib import Path

import pytest

from perdure.core.views import Page, TaskSummary
from perdure.spec.resources.pool import WorkerPoolSpec
from tests.support import web
from tests.support.builders import flow, http, pool, py, sh
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells the memory of processes")

ONCE = {"retry": {"maxAttempts": 1}, "continueOnFailure": True}
LOAD = """
import os, pathlib, sys, time
def use(seconds, mebibytes):
    held, until = b"x" * (mebibytes << 20), time.process_time() + seconds
    while time.process_time() < until:
        pass
    return held
"""
SCRIPT = """
held = use(float(sys.argv[1]), int(sys.argv[2]))
pathlib.Path(f"full-{os.getpid()}").touch()
time.sleep(float(sys.argv[3]))
"""


@pytest.fixture(params=[None, "warm"], ids=["own worker", "pool"])
def where(request):
    return {"pool": request.param}


@pytest.fixture
def load(laptop):
    """The command that burns, fills and then sleeps."""
    Path("load.py").write_text(LOAD + SCRIPT)
    return lambda seconds, mebibytes, sleep=0: f"{sys.executable} -S load.py {seconds} {mebibytes} {sleep}"


def calling(body):
    return f"{LOAD}def main(ctx):\n    {body}"


def used_by(run, task, kind="TASK_SUCCEEDED"):
    """Seconds and mebibytes."""
    [used] = (event["data"]["resources"] for event in run.journal.all(kind, task))
    return used["cpuSeconds"], used["peakMemoryBytes"] and used["peakMemoryBytes"] >> 20


def assert_about(used, seconds, mebibytes):
    """Starting Python and filling memory take some of both."""
    assert seconds <= used[0] < seconds + 0.9, used
    assert mebibytes <= used[1] < mebibytes + 45, used


async def test_the_time_of_a_scripts_children_adds_up_and_their_memory_only_while_they_overlap(laptop, load, where):
    in_turn = sh("in-turn", f"{load(0.5, 60)}; {load(0.5, 60)}", **where)
    both_full = "until [ $(ls full-* | wc -l) = 4 ]; do sleep 0.2; done; sleep 3"
    at_once = sh("at-once", f"{load(0.5, 60, 60)} & {load(0.5, 60, 60)} & {both_full}", needs=["in-turn"], **where)
    run = await laptop.run(flow(in_turn, at_once), pool(slots=1))
    assert_about(used_by(run, "in-turn"), 1, 60)
    assert_about(used_by(run, "at-once"), 1, 120)


async def test_a_daemon_that_has_ended_counts(laptop, load, where):
    script = f"({load(1, 80)} &); until ls full-*; do sleep 0.2; done; sleep 0.5"
    assert_about(used_by(await laptop.run(flow(sh("a", script, **where)), pool(slots=1)), "a"), 1, 80)


async def test_attempts_that_fail_or_time_out_are_measured(laptop, load, where):
    steps = (
        sh("script", f"{load(0.3, 60)}; exit 1", **ONCE, **where),
        py("raises", calling("use(0.3, 60); 1 / 0"), **ONCE, **where),
        py("killed", calling("use(0.3, 60); os.kill(os.getpid(), 9)"), **ONCE, **where),
        py("late", calling("use(0.3, 60); time.sleep(60)"), timeout=5, **ONCE, **where),
    )
    run = await laptop.run(flow(*steps, parallelism=1), pool(slots=1))
    for step in steps:
        assert_about(used_by(run, step["name"], "TASK_FAILED"), 0.3, 60)


async def test_a_cancelled_attempt_is_measured(laptop, load):
    async with laptop.running(flow(sh("a", f"{load(0.3, 60, 60)}; true"))) as run:
        await eventually(lambda: any(Path().glob("full-*")))
        await run.cancel()
        assert_about(used_by(await run.ended(), "a", "TASK_CANCELLED"), 0.3, 60)


async def test_an_attempt_in_a_pool_is_not_charged_for_those_before_it(laptop, load):
    bodies = {
        "large": "use(1, 150)",
        "small": "use(0, 1)",
        "large-child": f"os.system('{load(1, 150)}')",
        "small-again": "use(0, 1)",
        "small-child": f"os.system('{load(0, 50, 3)}')",
    }
    steps = [py(name, calling(f"{body}; return os.getpid()")) for name, body in bodies.items()]
    dies = py("dies", calling("use(0, 50); time.sleep(3); os._exit(1)"), **ONCE)
    run = await laptop.run(flow(*steps, dies, defaults={"pool": "warm"}, parallelism=1), pool(slots=1))
    assert len(set(map(run.journal.output_of, bodies))) == 1
    for name, (seconds, mebibytes) in zip(bodies, [(1, 150), (0, 1), (1, 150), (0, 1), (0, 50)], strict=True):
        assert_about(used_by(run, name), seconds, mebibytes)
    assert_about(used_by(run, "dies", "TASK_FAILED"), 0, 50)


async def test_a_small_script_is_not_said_to_have_the_memory_of_its_worker(laptop):
    run = await laptop.run(flow(sh("brief", "true"), sh("slow", "sleep 1")))
    assert (used_by(run, "brief")[1] or 0) < 8
    assert used_by(run, "slow")[1] < 8


async def test_a_steps_own_module_may_wait_on_resource(laptop, where):
    Path("resource.py").write_text("KIND = 'disk'")
    step = py("a", "import resource\ndef main(ctx): return resource.KIND", env={"PYTHONPATH": "."}, **where)
    run = await laptop.run(flow(step), pool(slots=1))
    assert (run.journal.output_of("a"), used_by(run, "a")[0] > 0) == ("disk", True)


async def test_a_builtin_kind_is_measured_and_a_laptop_has_no_requests(laptop, where):
    with web.serving() as site:
        run = await laptop.run(flow(http("a", site.url) | where), pool(slots=1))
    [task] = (await run.api.get(Page[TaskSummary], f"runs/{run.uid}/tasks", brief=True)).items
    assert (task.resources.cpu_seconds > 0, task.resources.peak_memory_bytes > 2**22) == (True, True)
    assert (task.resources.cpu_request, task.resources.memory_request_bytes) == (None, None)


async def test_a_slot_that_runs_out_of_memory_says_how_much_it_had_beside_its_share(laptop, load, monkeypatch):
    flags = WorkerPoolSpec.flags
    told = f"--memory-bytes={300 << 20}", f"--memory-request={200 << 20}", "--cpu-request=500"
    monkeypatch.setattr(WorkerPoolSpec, "flags", lambda *given: [*flags(*given), *told])
    step = sh("a", f"{load(0, 80, 60)} & {load(0, 80, 60)}", pool="warm", **ONCE)
    [failed] = (await laptop.run(flow(step), pool(slots=2))).journal.all("TASK_FAILED", "a")
    used = failed["data"]["resources"]
    assert (failed["data"]["error"]["reason"], used["peakMemoryBytes"] > 100 << 20) == ("OutOfMemory", True)
    assert (used["cpuRequest"], used["memoryRequestBytes"]) == (0.25, 100 << 20)
