"""`perdure_worker.Client`, and the routes under it, on a real socket."""

import asyncio
import contextlib
import json

import httpx
import pytest

from perdure.api.access import Backend
from perdure.api.server import api, listen, serving
from perdure.core.model.records import Caller
from perdure.engine.errors import ForbiddenError
from perdure_worker import ApiError, Client
from tests.support.builders import approval, flow, job, wait
from tests.support.catalog import JournalCatalog
from tests.support.rig import SHOP, PlayedRun, open_rig
from tests.support.waiting import eventually

ORDER = flow(wait("paid", signal="paid"), params={"id": {"default": ""}}, output="${{ steps.paid.output }}")


class People(JournalCatalog):
    """A token is its owner's name. `bea` is in finance, and may only read."""

    async def caller(self, token):
        return Caller(name=token, groups=["finance"] * (token == "bea"))

    async def user(self, token, namespace, access):
        if token == "bea" and access.verb != "get":
            raise ForbiddenError(f"bea may not {access.verb} runs")
        return SHOP


@contextlib.asynccontextmanager
async def served(rig, port=0):
    listener = listen("127.0.0.1", port)
    async with serving(api(Backend(rig.engine, *[People(rig)] * 2)), listener):
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
async def url(rig):
    await rig.define("order", ORDER)
    async with served(rig) as url:
        yield url


def client(url, token="ann", **options):
    return Client(url, namespace="shop", token=token, **options)


async def test_an_application_starts_signals_and_waits(url, rig):
    def work():
        run = (app := client(url)).start("order", {"id": "A"}, key="order Ä/1", labels={"shop.example/team": "web"})
        assert app.start("order", {"id": "A"}, key="order Ä/1", labels={"shop.example/team": "web"}).uid == run.uid
        with pytest.raises(TimeoutError, match="still RUNNING"):
            app.wait(run, timeout=0.05)
        app.signal(run.name, "paid", {"cents": 5})
        return app.wait(run)

    run = await asyncio.to_thread(work)
    assert (run.has_succeeded, run.output) == (True, {"cents": 5})
    assert (await PlayedRun(rig, run.uid, SHOP).detail()).labels == {"shop.example/team": "web"}


async def test_a_refusal_is_raised_with_its_reason(url):
    with pytest.raises(ApiError, match='no Workflow "ordre"') as raised:
        await asyncio.to_thread(client(url).start, "ordre")
    assert raised.value.status == 404


async def test_whoever_waits_for_a_run_that_is_set_aside_is_told_that_it_never_ends(url, rig):
    run = await rig.begin(ORDER)
    waiting = asyncio.create_task(asyncio.to_thread(client(url).wait, run.uid, timeout=20))
    await eventually(lambda: run.uid in rig.engine.end_waiters._waiting)
    await rig.engine.runs.set_aside(run.uid)
    with pytest.raises(ApiError, match="is set aside") as raised:
        await waiting
    assert (raised.value.status, (await asyncio.to_thread(client(url).get, run.uid)).has_ended) == (409, False)
    async with httpx.AsyncClient(trust_env=False, headers={"X-Perdure-Token": "ann"}) as http:
        path = f"{url}/api/v1/namespaces/shop/runs/{run.uid}/journal?after={(await run.detail()).seq}"
        assert (await http.get(path, headers={"Accept": "text/event-stream"})).status_code == 204


async def test_a_call_outlasts_an_outage_and_then_gives_up(rig, unused_tcp_port):
    await rig.define("order", ORDER)
    url = f"http://127.0.0.1:{unused_tcp_port}"
    with pytest.raises(ApiError, match="cannot reach"):
        await asyncio.to_thread(client(url, patience=0.3).start, "order")
    starting = asyncio.create_task(asyncio.to_thread(client(url).start, "order"))
    async with served(rig, unused_tcp_port):
        assert (await starting).phase == "RUNNING"


async def test_twenty_requests_with_one_key_to_two_replicas_make_one_run_and_all_get_its_result(url, rig):
    async with open_rig(rig.url) as other, httpx.AsyncClient(trust_env=False, timeout=60) as http:
        other.workflows.update(rig.workflows)
        async with served(other) as other_url:
            headers = {"X-Perdure-Token": "ann", "Idempotency-Key": "k"}
            asking = asyncio.gather(
                *(
                    http.post(
                        f"{each}/api/v1/namespaces/shop/runs?wait=1m", json={"workflow": "order"}, headers=headers
                    )
                    for each in (url, other_url) * 10
                )
            )
            [[uid]] = await eventually(lambda: rig.connection.execute("SELECT uid FROM perdure.runs").fetchall())
            await PlayedRun(rig, uid, SHOP).signal("paid", "yes")
            replies = await asking
    assert {(each.json()["uid"], each.json()["output"]) for each in replies} == {(uid, "yes")}
    assert sorted(each.status_code for each in replies) == [200] * 19 + [201]


@pytest.mark.parametrize(
    ("query", "body", "said"),
    [
        ("?wait=soon", {}, "wait"),
        ("?wait=2h", {}, "at most 10m"),
        ("", {"labels": {"perdure.dev/created-by": "cron"}}, "other than perdure.dev/"),
        ("", {"labels": {"team": "two words"}}, "up to 63 letters"),
        ("", {"labels": {"\ud800": "web"}}, "not valid Unicode"),
        ("", {"name": "\ud800"}, "not valid Unicode"),
        ("", {"actor": "root"}, 'unknown field "actor"'),
    ],
)
async def test_a_bad_request_starts_nothing(url, rig, query, body, said):
    async with httpx.AsyncClient(
        trust_env=False, headers={"X-Perdure-Token": "ann", "Content-Type": "application/json"}
    ) as http:
        reply = await http.post(
            f"{url}/api/v1/namespaces/shop/runs{query}", content=json.dumps({"workflow": "order", **body})
        )
    assert (reply.status_code, said in reply.json()["detail"]) == (422, True), reply.text
    assert rig.connection.execute("SELECT FROM perdure.runs").fetchall() == []


async def test_an_approver_needs_only_to_read_and_can_do_nothing_else(url, rig):
    run = await rig.begin(flow(approval("review"), wait("other", signal="other")))
    for forbidden in (lambda bea: bea.signal(run.uid, "other"), lambda bea: bea.cancel(run.uid)):
        with pytest.raises(ApiError, match="bea may not patch"):
            await asyncio.to_thread(forbidden, client(url, "bea"))
    await asyncio.to_thread(client(url, "bea").signal, run.uid, "approve")
    assert (await run.statuses())["review"] == "SUCCEEDED"


async def test_everything_that_a_person_does_has_their_name(url, rig):
    await rig.define("job", flow(job("a"), job("b")))
    async with httpx.AsyncClient(trust_env=False, base_url=f"{url}/api/v1/namespaces/shop") as http:

        async def post(person, path, **body):
            reply = await http.post(path, json=body or None, headers={"X-Perdure-Token": person})
            return reply.raise_for_status().content and reply.json()

        run = PlayedRun(rig, (await post("sam", "runs", workflow="job"))["uid"], SHOP)
        await rig.settle()
        await run.start("b")
        worker = await run.start("a")
        for person, verb in (("pat", "pause"), ("uma", "unpause"), ("cy", "cancel")):
            await post(person, f"runs/{run.uid}/{verb}")
        await worker.fail("NonRetryable")
        letter = await post("dee", f"dead-letters/{(await run.letters())['a'].id}/discard")
    named = [each["data"]["actor"] for each in await run.journal() if "actor" in each["data"]]
    assert (named, letter["actor"]) == (["sam", "pat", "uma", "cy"], "dee")
