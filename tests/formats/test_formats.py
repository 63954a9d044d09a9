from pathlib import Path

import psycopg
import pytest

from perdure.core.decisions.run_state import RunContext
from perdure.core.model.events import FORMAT
from perdure.core.search import LetterSearch, Search
from perdure.primitives.values import as_text
from perdure.spec.fields.pod import Pod
from perdure.spec.fields.policies import Cache, Retention, RunConcurrency, StepConcurrency, Workspace
from perdure.spec.fields.settings import Retry, WorkerSettings
from perdure.spec.kinds.ai import AiAction
from perdure.spec.kinds.http import HttpAction
from perdure.spec.kinds.notify import NotifyAction
from perdure.spec.kinds.run import RunAction
from perdure.spec.kinds.step import LoopAction, Step
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store import dead_letters, logs, projections, runs, schema
from perdure.store.upcast import read_entry
from tests.support.builders import finally_, flow, from_secret, http, job, loop
from tests.support.decisions import compiled
from tests.support.defaults import changed_defaults
from tests.support.postgres import assert_every_run_replays, sql
from tests.support.rig import SHOP, PlayedRun, file_of, open_rig
from tests.support.waiting import eventually

_SHAPE = """
SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = 'perdure'
UNION SELECT tablename, indexname, indexdef FROM pg_indexes WHERE schemaname = 'perdure'
ORDER BY 1, 2
"""


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(server, request):
    with server.database(template="template0") as url:
        sql(url, Path(__file__).with_name(f"{request.param}.sql").read_text())
        yield url
        assert_every_run_replays(url)


async def test_migrations_bring_it_to_the_shape_of_a_new_database(stored, database):
    await schema.migrate(stored)
    assert sql(stored, _SHAPE) == sql(database, _SHAPE)


async def test_migrations_get_past_an_output_that_the_json_operators_refuse(server):
    dump = Path(__file__).with_name("1.sql").read_text()
    assert "receipt" in dump
    with server.database(template="template0") as url:
        sql(url, dump.replace("receipt", r"\u0000"))
        sql(url, "ANALYZE")
        await schema.migrate(url)


async def test_a_replica_of_the_last_release_is_left_with_no_prepared_statement_that_fails(server):
    with server.database(template="template0") as url:
        sql(url, Path(__file__).with_name("1.sql").read_text())
        with psycopg.connect(url, autocommit=True, application_name="perdure operator") as replica:
            replica.execute("SELECT * FROM perdure.tasks", prepare=True)
            pid = replica.info.backend_pid
            await schema.migrate(url)
            await eventually(lambda: not sql(url, "SELECT 1 FROM pg_stat_activity WHERE pid = %s", pid))
            # That release connects again after such an error, and after no other.
            with pytest.raises(psycopg.OperationalError):
                replica.execute("SELECT * FROM perdure.tasks", prepare=True)


async def test_its_runs_open_and_go_on(stored):
    async with open_rig(stored) as rig:
        finished, waiting, held, dead = [
            PlayedRun(rig, await runs.resolve(rig.engine.db, SHOP.uid, name), SHOP)
            for name in ("finished", "waiting", "held", "dead")
        ]
        assert (await finished.detail()).output == ["a", "ü"]

        await waiting.signal("go")
        await (worker := await rig.pool_worker()).claim()
        await worker.succeed()
        assert (await waiting.phase(), await held.statuses()) == (
            "SUCCEEDED",
            {"approve": "WAITING", "then": "PENDING"},
        )

        page = await logs.page(rig.engine.db, dead.child("c").uid, task=None, attempt=None, after=0, limit=9)
        assert ([chunk.text for chunk in page.items], (await dead.letters())["c"].status) == (["charged\n"], "PENDING")
        worker = await (again := await dead.resume()).child("c").start("pay")
        await worker.succeed((await worker.begin_effect("charge")).result)
        assert (await again.detail()).output == "receipt"


@pytest.mark.parametrize("stored", range(2, FORMAT + 1), indirect=True)
async def test_its_run_without_an_object_has_its_file_and_finishes_its_undo(stored):
    async with open_rig(stored) as rig:
        trip = PlayedRun(rig, await runs.resolve(rig.engine.db, SHOP.uid, "undoing"), SHOP)
        worker = await trip.start("book/undo")
        assert await worker.download(file_of(b"seat 7", "ticket")) == b"seat 7"
        await worker.succeed()
        assert (await trip.phase(), (await projections.run(rig.engine.db, trip.uid)).has_object) == ("FAILED", False)


def created_in_format_1(definition, **more):
    data = {"format": 1, "uid": "c", "namespace": "shop", "name": "c", "workflow": None, "params": {}, "tasks": ["x"]}
    row = {"seq": 1, "time": "2030-01-01T00:00:00Z", "type": "RUN_CREATED", "task": None, "attempt": None}
    return read_entry(row | {"data": data | {"definition": definition, **more}}).event


@pytest.mark.parametrize("for_finally", [[], ["b"], ["b", "a"]])
def test_a_resumed_run_of_format_1_keeps_the_runs_that_count_for_finally(for_finally):
    resumes = {"run": "b", "lineage": ["b", "a"], "finallyLineage": for_finally, "skip": {}}
    resumes |= {"reevaluates": False, "followsASuccess": False}
    definition = flow(job("x"), **finally_(job("tidy")))
    lineage = RunContext.of(created_in_format_1(definition, resumes=resumes)).lineage
    assert (lineage.of_task("x"), lineage.of_task("tidy")) == (["b", "a"], for_finally)


SILENT_ON_DEFAULTS = flow(
    job("x", concurrency={}),
    job("pooled", pool="warm"),
    loop("each", http("get", "https://shop.example", step={"cache": {}}), count=2),
    http("post", "https://shop.example", method="POST"),
    {"name": "ask", "ai": {"endpoint": "https://ai.example/v1", "model": "m", "prompt": "p", "tools": ["t"]}},
    **finally_({"name": "tell", "notify": {"urlFrom": from_secret("s", "k"), "body": "done"}}),
    concurrency={},
    workspace={},
)
LATER_DEFAULTS = {
    WorkflowSpec: {"finally_timeout": 7, "timeout": 7, "parallelism": 7},
    WorkerSettings: {"timeout": 7},
    Step: {"join": "any", "if_": False, "continue_on_failure": True, "side_effects": True},
    Retry: {"max_attempts": 7, "delay": 7, "factor": 7, "max_delay": 7, "jitter": 1, "max_losses": 7, "fail_on": [7]},
    Pod: {"start_timeout": 7},
    RunConcurrency: {"limit": 7, "policy": "Skip"},
    StepConcurrency: {"limit": 7},
    Cache: {"ttl": 7},
    Workspace: {"size": "7Gi", "access_modes": ["ReadWriteMany"]},
    Retention: {"run": 7, "journal": 7, "all_runs": True},
    LoopAction: {"parallelism": 7, "max_failures": 7},
    RunAction: {"default_timeout": 7, "output": "stdout", "format": "text"},
    HttpAction: {"default_timeout": 7, "method": "HEAD", "expect": [200], "headers": {"A": "b"}, "format": "text"},
    NotifyAction: {"default_timeout": 7, "title": "Perdure"},
    AiAction: {"default_timeout": 7, "max_turns": 7, "options": {"max_tokens": 7}},
}


def test_the_plan_of_a_format_1_run_does_not_depend_on_the_defaults_of_the_release_that_reads_it():
    before = created_in_format_1(SILENT_ON_DEFAULTS).plan.model_dump()
    with changed_defaults(LATER_DEFAULTS):
        assert compiled(SILENT_ON_DEFAULTS).plan.steps["x"].worker.retry.delay == 7
        assert created_in_format_1(SILENT_ON_DEFAULTS).plan.model_dump() == before


def test_what_a_format_1_run_wrote_comes_before_the_defaults_of_its_time():
    get = http("x", "https://shop.example", expect=[404], step={"cache": {"ttl": 5}, "retry": {"failOn": [5]}})
    defaults = {"timeout": 5, "retry": {"maxAttempts": 5}, "pod": {"startTimeout": 5}}
    steps = get, loop("each", job("y", timeout=6, sideEffects=True, join="any"), count=1, parallelism=5)
    written = flow(*steps, defaults=defaults, timeout=5, parallelism=5, retention={"run": 5})
    plan = created_in_format_1(written).plan
    x, y = plan.steps["x"].worker, plan.steps["each.y"].worker
    assert {x.timeout, x.cache.ttl, x.retry.max_attempts, *x.retry.fail_on, x.pod["startTimeout"]} == {5}
    assert {
        plan.stages["steps"].timeout,
        plan.parallelism,
        plan.retention.run,
        plan.steps["each"].loop.parallelism,
    } == {5}
    assert (x.action["expect"], y.timeout, y.side_effects, y.retry.max_attempts) == ([404], 6, True, 1)


async def test_its_runs_can_be_searched_and_its_dead_letters_have_causes(stored):
    async with open_rig(stored) as rig:
        db, every = rig.engine.db, sql(stored, "SELECT name, uid FROM perdure.runs")
        for name, uid in every:
            params = [(key, as_text(value)) for key, value in (await runs.detail(db, uid)).params.items()]
            found = await runs.page(db, [SHOP.uid], Search(name=name, params=params), before=None, limit=99)
            assert uid in [run.uid for run in found.items]
        causes = (await dead_letters.causes(db, [SHOP.uid], LetterSearch(), offset=0, limit=9)).items
        assert (bool(every), {bool(each.error) for each in causes}) == (True, {True})
