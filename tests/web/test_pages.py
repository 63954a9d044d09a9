import re

import httpx
import pytest

from perdure.api import server
from perdure.api.access import Backend
from perdure.engine import protocol
from perdure.local.cluster import LocalCluster, tenant
from perdure.web import app
from tests.support.builders import call, finally_, flow, job, loop, uses, value, wait
from tests.support.postgres import sql
from tests.support.rig import LEASE

SHOP = tenant("shop")


@pytest.fixture
async def read(rig):
    """The text of a page."""
    keys = LocalCluster("right", rig.workflows)
    transport = httpx.ASGITransport(app.beside(server.api(Backend(rig.engine, keys, keys))))
    async with httpx.AsyncClient(transport=transport, base_url="http://test", cookies={"perdure": "right"}) as http:

        async def read(path):
            page = (await http.get(f"/ui/ns/shop{path}")).raise_for_status().text
            return " ".join(re.sub(r"<[^>]*>", " ", page).split())

        yield read


async def test_a_resumed_run_with_nested_and_empty_loops_can_be_shown_at_every_event(rig, read):
    steps = loop("none", job("y"), count=0), loop("outer", loop("inner", job("x"), count=1), count=2)
    first = await rig.begin(flow(*steps, **finally_(value("last", 1))), tenant=SHOP)
    await first.work_off("outer[1].inner[0].x")
    await (second := await first.resume()).work_off()
    for event in await second.journal():
        task = event["task"] or "outer[0].inner[0].x"
        assert f"Event {event['seq']} of" in await read(f"/runs/{second.uid}?at={event['seq']}&task={task}")


async def test_many_effects_hide_neither_the_input_nor_the_log_of_a_lost_attempt(rig, read):
    run = await rig.begin(flow(job("a", input={"card": "visa"})), tenant=SHOP)
    lost = await run.start("a")
    await rig.engine.attempts.log(lost.lease.token, protocol.Log(position=0, text="printed"))
    for number in range(70):
        await lost.begin_effect(f"key-{number}")
    await rig.let_pass(LEASE)
    page = await read(f"/runs/{run.uid}?task=a&attempt=1")
    assert [words in page for words in ("visa", "printed", "Attempt 2 , ready")] == [True] * 3


async def test_an_approval_is_offered_behind_a_timer_and_many_dead_tasks(rig, read):
    dying = loop("each", value("x", "${{ 1 / 0 }}"), count=21, maxFailures=21)
    run = await rig.begin(flow(dying, wait("nap", "1d"), wait("gate", signal="go", needs=["each"])), tenant=SHOP)
    assert ("Approve" in await read(f"/runs/{run.uid}"), "gate is held up in run" in await read("")) == (True, True)


async def test_a_value_that_is_cut_off_leads_to_the_whole(rig, read):
    run = await rig.begin(flow(value("a", 1), output="x" * 30_000), tenant=SHOP)
    assert "more characters Open all of it" in await read(f"/runs/{run.uid}")
    assert "x" * 30_000 in await read(f"/runs/{run.uid}/journal/{(await run.detail()).seq}")


async def test_a_local_run_that_no_command_drives_says_how_to_continue_it(rig, read):
    run = await rig.begin(flow(job("a")), tenant=SHOP)
    sql(rig.url, "UPDATE perdure.drivers SET name = 'local/a'; UPDATE perdure.runs SET driver = 'local/a'")
    assert "no command drives it" not in await read(f"/runs/{run.uid}")
    rig.be_down_for(LEASE + 1)
    assert "perdure run with its files and --name run" in await read(f"/runs/{run.uid}")


async def test_a_child_and_its_parent_lead_to_each_other_and_a_workflow_shows_what_starts_it(rig, read):
    settings = {"concurrency": {"limit": 2}, "workspace": {}, "retention": {"journal": "30d"}, "description": "<b>Pays"}
    await rig.define("child", flow(job("a"), triggers=[{"cron": "@daily"}, {"webhook": "paid"}], **settings))
    parent = await rig.begin(flow(call("c", "child")), tenant=SHOP, name="outer")
    child = await parent.child("c").detail()
    assert f"Child {child.name}" in await read(f"/runs/{parent.uid}?task=c")
    assert "Child of outer" in await read(f"/runs/{child.uid}")
    page = await read("/workflows/child")
    said = ("&lt;b&gt;Pays", "@daily in UTC", "webhook paid", "2 runs at a time", "of 1Gi", "journal is kept for 30d")
    assert [words for words in said if words not in page] == []


async def test_a_group_is_folded_until_it_is_picked_and_can_be_shown_at_every_event(rig, read):
    await rig.define("release", flow(job("build"), loop("each", job("push"), count=1), output="released"))
    await rig.define("outer", spec := flow(uses("deploy", "release", retry={"maxAttempts": 2, "delay": 0})))
    assert "Body of deploy.each" in await read("/workflows/outer")
    run = await rig.begin(spec, tenant=SHOP)
    await run.work_off("deploy.build")
    assert "Group deploy" not in await read(f"/runs/{run.uid}")
    page = await read(f"/runs/{run.uid}?task=deploy")
    assert ("Group deploy, try 2" in page, "released" in page) == (True, True)
    assert "Group deploy, try 1" in (page := await read(f"/runs/{run.uid}?task=deploy.build"))
    assert "it broke" in page
    for event in await run.journal():
        task = event["task"] or "deploy[2].each[0].push"
        assert f"Event {event['seq']} of" in await read(f"/runs/{run.uid}?at={event['seq']}&task={task}")
