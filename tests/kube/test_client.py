import asyncio
import itertools

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from perdure.kube.client import ApiError, Client, Login


@pytest.mark.parametrize(
    ("status", "message", "may_pass"),
    [
        (403, 'runs "a" is forbidden: exceeded quota: few', True),
        (409, 'Operation cannot be fulfilled on resourcequotas "few"', True),
        (403, 'runs "quota-report-1" is forbidden: a policy denied the request', False),
    ],
)
def test_a_refusal_passes_by_its_cause_and_not_by_the_name_of_the_object(status, message, may_pass):
    assert ApiError(status, "", message).may_pass is may_pass


async def test_reads_of_one_object_share_a_request_but_never_one_that_began_before_they_asked():
    versions, has_begun, may_answer = itertools.count(1), asyncio.Event(), asyncio.Event()

    async def answer(_):
        version = next(versions)
        has_begun.set()
        await may_answer.wait()
        return web.json_response({"version": version})

    async def log_in():
        return Login(str(server.make_url("")))

    (app := web.Application()).router.add_get("/object", answer)
    async with TestServer(app) as server, Client(log_in) as client:
        first = asyncio.create_task(client.get("/object"))
        await has_begun.wait()
        impatient, *later = (asyncio.create_task(client.get("/object")) for _ in range(4))
        await asyncio.sleep(0)
        impatient.cancel()
        may_answer.set()
        found = [*await asyncio.gather(first, *later), await client.get("/object")]
    assert ([each["version"] for each in found], found[1] is found[2]) == ([1, 2, 2, 2, 3], False)
