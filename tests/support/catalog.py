"""A catalog whose runs have a journal and no object, and the API with it, for the routes that create runs."""

import contextlib
import uuid

import httpx

from perdure.api import server
from perdure.api.access import Backend
from perdure.api.ports import compiled_workflows
from perdure.cli.client import Api
from perdure.compiler import compile_workflow
from perdure.core.views import Page, WorkflowBrief
from perdure.engine.errors import ForbiddenError
from perdure.engine.ports import NewRun
from perdure.engine.runs.resume import new_resumed_run
from perdure.local.cluster import LocalCluster, tenant

SHOP = tenant("shop")


class JournalCatalog(LocalCluster):
    def __init__(self, rig):
        super().__init__("right", rig.workflows)
        self._rig = rig
        self.secrets = {}
        self.invalid = {}
        self.forbidden = set()

    async def user(self, token, namespace, access):
        if namespace in self.forbidden:
            raise ForbiddenError(f'nobody may {access.verb} runs in namespace "{namespace}"')
        return await super().user(token, namespace, access)

    async def workflows(self, tenant, cursor, limit):
        problems = dict.fromkeys(self._rig.workflows) | self.invalid
        return Page(items=[WorkflowBrief(name=name, problem=problem) for name, problem in problems.items()])

    async def secret(self, tenant, name, key):
        return self.secrets[name, key]

    async def create_run(self, tenant, request):
        spec, uid, engine = request.spec, str(uuid.uuid4()), self._rig.engine
        if spec.resume:
            resume = spec.resume.compile(request.caller)
            new_run = await new_resumed_run(engine.db, tenant, resume, spec.params, compiled_workflows(self))
        else:
            compiled, key = compile_workflow(await self.workflow(tenant, spec.workflow)), request.origin_key(tenant)
            new_run = NewRun(
                spec.workflow, compiled, spec.params, cause=request.cause, origin_key=key, labels=request.labels
            ).asked_for_by(request.caller)
        await engine.runs.accept(uid, tenant, request.name or f"run-{uid[:5]}", new_run)
        await engine.runs.advance(uid)
        return uid

    trigger = create_run

    def app(self):
        return server.api(Backend(self._rig.engine, self, self))

    @contextlib.asynccontextmanager
    async def client(self, namespace="shop"):
        transport, headers = httpx.ASGITransport(self.app()), {"X-Perdure-Token": "right"}
        async with httpx.AsyncClient(transport=transport, base_url="http://test", headers=headers) as http:
            yield Api(http, namespace)
