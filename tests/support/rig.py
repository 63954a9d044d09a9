"""The real engine and store under a clock that the test moves, with the test playing each worker."""

import contextlib
import hashlib
import secrets
import uuid

import psycopg

from perdure.api.ports import compiled_workflows
from perdure.chaos.hooks import FaultHooks
from perdure.compiler import compile_workflow
from perdure.core.model.names import AHEAD
from perdure.core.model.records import Caller, Failure
from perdure.core.search import LetterSearch
from perdure.engine import protocol
from perdure.engine.controllers.child_runs import ChildRunController
from perdure.engine.controllers.concurrency import ConcurrencyController
from perdure.engine.controllers.dispatcher import Dispatcher
from perdure.engine.controllers.lease_expiry import LeaseReaper
from perdure.engine.controllers.rate_limits import RateLimiter
from perdure.engine.controllers.timers import TimerController
from perdure.engine.engine import open_engine
from perdure.engine.ports import NewRun, Tenant
from perdure.engine.runs.resume import new_resumed_run, preview_of_resume
from perdure.local.cluster import LocalCluster, LocalRunFactory
from perdure.primitives.files import File
from perdure.spec import linking
from perdure.spec.kinds.uses import Reference
from perdure.spec.resources.run import Resume
from perdure.spec.validation.resources import validate_workflow
from perdure.store import dead_letters, projections, runs
from perdure.store.dispatch import workers
from perdure.store.dispatch.launches import Caps
from perdure.store.dispatch.workers import Identity
from tests.support.journals import Journal
from tests.support.postgres import sql

HEARTBEAT = 3
LEASE = 5 * HEARTBEAT
SHOP = Tenant("shop", "shop-uid")
ANN = Caller(name="ann")

_WORKER = f"name || CASE WHEN is_ahead THEN '{AHEAD}' ELSE '' END"
_CLOCK = """
CREATE TABLE IF NOT EXISTS public.clock AS SELECT timestamptz '2030-01-01 00:00Z' AS time;
CREATE OR REPLACE FUNCTION perdure.now() RETURNS timestamptz LANGUAGE sql STABLE AS 'SELECT time FROM public.clock';
"""


@contextlib.asynccontextmanager
async def open_rig(url, **options):
    """A second rig on the same database is a second replica, or the first one restarted."""
    sql(url, _CLOCK)
    async with (
        open_engine(url, driver="operator", heartbeat=HEARTBEAT, chaos=FaultHooks, **options) as engine,
        Rig(url, engine) as rig,
    ):
        yield rig


def file_of(content, name="data"):
    return File(sha256=hashlib.sha256(content).hexdigest(), size=len(content), name=name)


async def turn(loop):
    """One round of a background loop. True if it found work."""
    jobs = (await loop.poll()).jobs
    for job in jobs.values():
        await job()
    return bool(jobs)


class Rig:
    def __init__(self, url, engine):
        self.url = url
        self.engine = engine
        self.launched = []
        self.refusal = None
        self.limit_launches(Caps(1000, 1000))
        self.reaper = LeaseReaper(engine)
        self.workflows = {}
        self._timers = TimerController(engine)
        self.concurrency = ConcurrencyController(engine)
        self._rate_limiter = RateLimiter(engine)
        workflows = compiled_workflows(LocalCluster("", self.workflows))
        self._child_runs = ChildRunController(engine, workflows, LocalRunFactory(engine))

    async def __aenter__(self):
        # Kept open, since connecting costs Postgres more than all else that a played worker does.
        self.connection = psycopg.connect(self.url, autocommit=True)
        return self

    async def __aexit__(self, *_):
        self.connection.close()

    def limit_launches(self, caps, **options):
        self._dispatcher = Dispatcher(self.engine, self, caps, **options)

    async def launch(self, launch):
        if self.refusal:
            raise self.refusal
        self.launched.append(launch)

    async def accept(
        self, spec, *, name="run", tenant=SHOP, workflow="flow", by=None, labels=None, has_object=True, **params
    ):
        definition = await self.linked(spec)
        uid = str(uuid.uuid4())
        new_run = NewRun(workflow, compile_workflow(definition), params, labels=labels or {}, has_object=has_object)
        await self.engine.runs.accept(uid, tenant, name, new_run.asked_for_by(by))
        return PlayedRun(self, uid, tenant)

    async def define(self, name, spec):
        self.workflows[name] = await self.linked(spec)

    async def linked(self, spec):
        library = linking.among({Reference(name): each for name, each in self.workflows.items()})
        return await linking.link((await validate_workflow(spec)).valid(), library)

    async def begin(self, spec, **options):
        run = await self.accept(spec, **options)
        await self.engine.runs.advance(run.uid)
        await self.settle()
        return run

    async def pool_worker(self, pool="warm", tenant=SHOP):
        worker = PlayedWorker(self, f"pool-{pool}")
        await self.engine.workers.register(worker.key, Identity(tenant.name, tenant.uid, worker.name, "n", pool=pool))
        return worker

    async def settle(self):
        loops = (self.reaper, self._timers, self.concurrency, self._rate_limiter, self._child_runs, self._dispatcher)
        while any([await turn(loop) for loop in loops]):
            pass

    def be_down_for(self, seconds):
        self.connection.execute("UPDATE public.clock SET time = time + make_interval(secs => %s)", [seconds])

    async def let_pass(self, seconds, *, beating=()):
        """Time passes while workers can reach the engine."""
        while seconds > 0:
            self.be_down_for(step := min(seconds, HEARTBEAT / 2))
            seconds -= step
            await workers.tick(self.engine.db, self.engine.driver)
            for worker in beating:
                await worker.beat()
            await workers.expire_silent(self.engine.db, self.engine.driver)
        await self.settle()


class PlayedRun:
    def __init__(self, rig, uid, tenant):
        self.rig = rig
        self.uid = uid
        self.tenant = tenant

    def through(self, rig):
        return PlayedRun(rig, self.uid, self.tenant)

    async def journal(self):
        return await Journal.stored(self.rig.engine.db, self.uid)

    async def detail(self):
        return await runs.detail(self.rig.engine.db, self.uid)

    async def phase(self):
        return (await self.detail()).phase

    async def statuses(self):
        state = await projections.load_whole(self.rig.engine.db, self.uid)
        return {name: task.status for name, task in state.tasks.items()}

    def _column(self, query, *values):
        return [each for [each] in self.rig.connection.execute(query, [self.uid, *values])]

    def child(self, task):
        [uid] = self._column("SELECT child FROM perdure.children WHERE run = %s AND task = %s", task)
        return PlayedRun(self.rig, uid, self.tenant)

    def launch_of(self, task):
        [name] = self._column(f"SELECT {_WORKER} FROM perdure.launches WHERE run = %s AND task = %s", task)
        return name

    async def worker_for(self, task):
        worker = PlayedWorker(self.rig, self.launch_of(task))
        await self.rig.engine.workers.register(
            worker.key, Identity(self.tenant.name, self.tenant.uid, worker.name, "n")
        )
        return worker

    async def claim(self, task):
        worker = await self.worker_for(task)
        assert await worker.claim()
        return worker

    async def start(self, task):
        worker = await self.claim(task)
        await worker.start()
        return worker

    async def succeed(self, task, output=None):
        await (await self.start(task)).succeed(output)

    async def fail(self, task, **failure):
        await (await self.start(task)).fail(**failure)

    async def cancel(self):
        await self.rig.engine.runs.cancel(self.uid)
        await self.rig.settle()

    async def signal(self, name, payload=None, by=ANN):
        await self.rig.engine.runs.signal(self.uid, name, payload, by)
        await self.rig.settle()

    async def pause(self, is_paused=True):
        await self.rig.engine.runs.pause(self.uid, ANN.name, is_paused=is_paused)
        await self.rig.settle()

    async def retry(self, task, **fields):
        return await self.resume(deadLetter=(await self.letters())[task].id, **fields)

    async def discard(self, task):
        await dead_letters.discard(self.rig.engine.db, self.tenant.uid, (await self.letters())[task].id, ANN.name)

    def ready(self):
        query = "SELECT name FROM perdure.tasks WHERE run = %s AND status = 'READY' AND NOT is_held ORDER BY position"
        return self._column(query)

    async def work_off(self, *failing):
        """Play each ready task until there is none. The output of each is its input. Returns them in that order."""
        played = []
        while ready := self.ready():
            played.append(ready[0])
            worker = await self.start(ready[0])
            await (worker.fail("NonRetryable") if ready[0] in failing else worker.succeed(worker.lease.input))
        return played

    async def letters(self):
        wanted = LetterSearch(run_uid=self.uid)
        page = await dead_letters.page(self.rig.engine.db, [self.tenant.uid], wanted, before=None, limit=1000)
        return {letter.task: letter for letter in page.items}

    async def new_resumed_run(self, **fields):
        return await self._ask(new_resumed_run, **fields)

    async def preview(self, **fields):
        return await self._ask(preview_of_resume, **fields)

    async def undecided(self, **fields):
        return {each.task: each.kind for each in (await self.preview(**fields)).undecided}

    async def _ask(self, question, *, repaired=None, params=None, by=None, **fields):
        async def latest(_, name):
            return compile_workflow(self.rig.workflows.get(name) or await self.rig.linked(repaired))

        resume = Resume.model_validate({"run": self.uid, "latest": bool(repaired), **fields})
        return await question(self.rig.engine.db, self.tenant, resume.compile(by), params or {}, latest)

    async def resume(self, **fields):
        uid = str(uuid.uuid4())
        await self.rig.engine.runs.accept(uid, self.tenant, "again", await self.new_resumed_run(**fields))
        await self.rig.engine.runs.advance(uid)
        await self.rig.settle()
        return PlayedRun(self.rig, uid, self.tenant)


class PlayedWorker:
    def __init__(self, rig, name):
        self.rig = rig
        self.name = name
        self.key = secrets.token_hex(16)
        self.lease = None

    async def claim(self, request="first-request-of-this-worker"):
        leases = await self.rig.engine.claims.claim(self.key, request)
        self.lease = leases[0] if leases else self.lease
        return leases

    async def beat(self):
        return await self.rig.engine.workers.beat(self.key, [self.lease.token] if self.lease else [])

    async def start(self):
        await self.rig.engine.attempts.start(self.lease.token)

    async def print(self, text):
        await self.rig.engine.attempts.log(self.lease.token, protocol.Log(position=0, text=text))

    async def begin_effect(self, key, *, call=None, on_doubt="repeat", alias=None):
        request = protocol.EffectBegin(key=key, alias=alias, call=call or secrets.token_hex(16), on_doubt=on_doubt)
        return await self.rig.engine.attempts.begin_effect(self.lease.token, request)

    async def record_effect(self, key, result, *, alias=None):
        request = protocol.EffectRecord(key=key, alias=alias, call=secrets.token_hex(16), result=result)
        await self.rig.engine.attempts.record_effect(self.lease.token, request)

    async def upload(self, content, name="data"):
        """What its report would say of the file."""
        transfers, token = self.rig.engine.transfers, self.lease.token
        place = await transfers.begin(token, protocol.UploadRequest(call=secrets.token_hex(16), size=len(content)))
        for number, start in enumerate(range(0, len(content), place.part_size)):
            part = protocol.Part(upload=place.upload, number=number)
            await transfers.put(token, part, content[start : start + place.part_size])
        return protocol.Saved(upload=place.upload, file=file_of(content, name))

    async def save(self, output=None, **contents):
        await self.succeed(output, files={key: await self.upload(content, key) for key, content in contents.items()})

    async def download(self, file):
        """None if the engine has no such file for it."""
        transfers, token = self.rig.engine.transfers, self.lease.token
        found = await transfers.locate(token, protocol.Wanted(files={file.sha256: file.size}))
        if place := found.files.get(file.sha256):
            numbers = range(-(-file.size // place.part_size))
            return b"".join([await transfers.get(token, protocol.Part(upload=place.upload, number=n)) for n in numbers])
        return None

    async def succeed(self, output=None, **request):
        return await self.report(protocol.Succeeded(outcome="succeeded", output=output, **request))

    async def fail(self, reason="Error", message="it broke", resources=None, **details):
        error = Failure(reason=reason, message=message, **details)
        await self.report(protocol.Failed(outcome="failed", error=error, resources=resources))

    async def stop(self):
        await self.report(protocol.Cancelled(outcome="cancelled"))

    async def report(self, report):
        leases = await self.rig.engine.attempts.report(self.lease.token, report)
        self.lease = leases[0] if leases else self.lease
        await self.rig.settle()
        return leases
