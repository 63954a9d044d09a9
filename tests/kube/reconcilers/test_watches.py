import asyncio
import itertools

import kopf
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from perdure.engine.metrics import Metrics
from perdure.kube.client import PODS, RUNS, Client, Login
from perdure.kube.reconcilers import watches
from perdure.kube.run_objects import UNFINISHED

FIRST_PAGE = {"limit": "10000", "resourceVersion": "1", "resourceVersionMatch": "NotOlderThan"}
NEXT_PAGE = {"limit": "10000", "continue": "rest"}


@pytest.fixture
async def asked(monkeypatch):
    """The queries that an API server with two pages of Runs has got."""
    queries = []

    async def answer(request):
        queries.append(dict(request.query))
        cursor = "" if "continue" in request.query else "rest"
        return web.json_response({"items": [{"metadata": {"resourceVersion": "7"}}], "metadata": {"continue": cursor}})

    async def log_in():
        return Login(str(server.make_url("")), authorization="Bearer token")

    monkeypatch.setattr(watches, "log_in_as_the_pod", log_in)
    (app := web.Application()).router.add_get("/{path:.*}", answer)
    async with TestServer(app) as server:
        yield queries


async def test_a_list_of_the_unfinished_runs_does_not_make_etcd_read_the_finished_ones(asked):
    async with Client(watches.log_in_as_the_pod) as client:
        listed = [body async for body in watches.Watch(client, Metrics(), None, {}).items(RUNS)]
    assert (len(listed), asked) == (2, [page | {"fieldSelector": UNFINISHED} for page in (FIRST_PAGE, NEXT_PAGE)])


async def test_nor_does_the_list_with_which_kopf_begins_a_watch(asked):
    login, watch = await watches._login_handler()(), {"watch": "true", "resourceVersion": "7"}
    async with login.aiohttp_session as session:
        for resource, query in ((RUNS, {"limit": "200"}), (RUNS, NEXT_PAGE), (RUNS, watch), (PODS, {"limit": "200"})):
            await (await session.get(login.server + resource.path(), params=query)).read()
    assert asked == [FIRST_PAGE, NEXT_PAGE, watch, {"limit": "200"}]


async def test_a_watch_tries_a_new_token_at_once_and_fails_when_it_has_only_a_refused_one(monkeypatch):
    tokens, tried = itertools.chain(["Bearer old"], itertools.repeat("Bearer new")), []

    async def refuse(request):
        tried.append(request.headers["Authorization"])
        return web.json_response({"kind": "Status", "code": 401}, status=401)

    async def log_in():
        return Login(str(server.make_url("")), authorization=next(tokens))

    monkeypatch.setattr(watches, "log_in_as_the_pod", log_in)
    (app := web.Application()).router.add_get("/{path:.*}", refuse)
    async with TestServer(app) as server, Client(log_in) as client, asyncio.timeout(60):
        [watch] = (await watches.Watch(client, Metrics(), None, {RUNS: watches.Handler(print)}).poll()).jobs.values()
        with pytest.raises(kopf.LoginError):
            await watch()
    assert set(tried) == {"Bearer old", "Bearer new"}
