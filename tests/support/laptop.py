"""Local mode inside the test's own process: the real engine over real sockets, with real workers."""

import contextlib

import psutil

from perdure.app.local import Origin
from perdure.cli.client import Api
from perdure.compiler import compile_workflow
from perdure.core.views import EventView, LogChunk, Page
from perdure.engine.ports import NewRun
from perdure.local.references import References
from perdure.spec.validation.resources import validate_pool, validate_workflow
from tests.support.journals import Journal
from tests.support.waiting import eventually


class Laptop:
    def __init__(self, local):
        self.api = Api(local.http, "default")
        self.engine = local.engine
        self._local = local

    @contextlib.asynccontextmanager
    async def running(self, spec, *others, **params):
        definition = (await validate_workflow(spec)).valid()
        new_run, origin = NewRun("flow", compile_workflow(definition), params), Origin(files=[], directory=".")
        uid, _ = await self._local.begin("default", "run", new_run, origin, may_exist=False)
        pools = {
            each["metadata"]["name"]: validate_pool("p", each["spec"]).valid()
            for each in others
            if each["kind"] == "WorkerPool"
        }
        workflows = {
            each["metadata"]["name"]: (await validate_workflow(each["spec"])).valid()
            for each in others
            if each["kind"] == "Workflow"
        }
        async with self._local.driving(uid, References(others, pools, workflows)):
            yield LocalRun(self.api, uid)

    async def run(self, spec, *others, **params):
        async with self.running(spec, *others, **params) as run:
            return await run.ended()


class LocalRun:
    def __init__(self, api, uid):
        self.api = api
        self.uid = uid

    async def ended(self):
        """Afterwards the run also has `phase`, `output`, `error` and `journal`."""

        async def check():
            return (detail := await self.api.run(self.uid)).finished_at and detail

        detail = await eventually(check, 120)
        self.phase, self.output, self.error = detail.phase, detail.output, detail.error
        self.journal = await self.read_journal()
        return self

    async def read_journal(self):
        events = self.api.all(Page[EventView], f"runs/{self.uid}/journal")
        return Journal([event.model_dump(mode="json") async for event in events])

    async def reaches(self, kind, task=None, times=1):
        async def check():
            return len((await self.read_journal()).all(kind, task)) >= times

        await eventually(check)

    async def chunks(self, task=None, attempt=None):
        found = self.api.all(Page[LogChunk], f"runs/{self.uid}/logs", task=task, attempt=attempt)
        return [chunk async for chunk in found]

    async def log(self, task=None, attempt=None):
        return "".join(chunk.text for chunk in await self.chunks(task, attempt))

    async def cancel(self):
        await self.api.post(f"runs/{self.uid}/cancel")

    def workers(self):
        """The first process of each."""
        return [child for child in psutil.Process().children() if self.uid in " ".join(_command_of(child))]

    def worker(self):
        return max(self.workers(), key=psutil.Process.create_time)

    def agent(self):
        return self.worker().children()[0]


def _command_of(process):
    with contextlib.suppress(psutil.Error):
        return process.cmdline()
    return []


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
