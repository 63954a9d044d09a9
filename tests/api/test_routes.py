import itertools
import re

import httpx
import pytest

from perdure.api import server
from perdure.api.access import Backend
from perdure.local.cluster import LocalCluster, tenant
from perdure.store import retention
from tests.support.builders import flow, job, value, wait

HERE = "/api/v1/namespaces/shop"


@pytest.fixture
async def http(rig):
    cluster = LocalCluster("right")
    transport = httpx.ASGITransport(server.api(Backend(rig.engine, cluster, cluster)))
    async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
        client.headers["Authorization"] = "Bearer right"
        yield client


async def test_every_route_in_the_document_needs_a_token(http):
    paths = (await http.get("/api/v1/openapi.json")).json()["paths"]
    assert len(paths) > 8
    for path, methods in paths.items():
        for method in methods:
            url = path.replace("{", "").replace("}", "")
            reply = await http.request(method, url, headers={"Authorization": "Bearer wrong"}, json={})
            assert (reply.status_code, reply.headers["Content-Type"]) == (401, "application/problem+json"), path


async def test_a_name_means_its_latest_run_and_a_uid_is_good_only_in_its_namespace(rig, http):
    old, new = [await rig.begin(flow(value("a", 1)), tenant=tenant("shop")) for _ in range(2)]
    assert [(await http.get(f"{HERE}/runs/{run}")).json()["uid"] for run in ("run", old.uid)] == [new.uid, old.uid]
    assert (await http.get(f"/api/v1/namespaces/bank/runs/{old.uid}")).status_code == 404


async def test_a_run_that_retention_removes_at_any_point_of_a_request_breaks_no_route(rig, http, monkeypatch):
    execute, left = rig.engine.db.execute, -1

    async def execute_with_a_removal(query, /, **params):
        nonlocal left
        if (left := left - 1) == 0:
            await retention.remove_all(rig.engine.db, ".*", but=[], age=0)
        return await execute(query, **params)

    monkeypatch.setattr(rig.engine.db, "execute", execute_with_a_removal)
    paths, statuses = (await http.get("/api/v1/openapi.json")).json()["paths"], set()
    # The routes that create a run would need a catalog.
    for path in filter(re.compile(r".*{(run|id)}(?!/(again|resume|retry)$)").match, paths):
        [method] = paths[path]
        query = {"task": {"name": "a"}, "iterations": {"loop": "a"}}.get(path.rpartition("/")[2])
        for before_query in itertools.count(2):
            left = -1
            await rig.begin(flow(value("a", "${{ 1 / 0 }}")), tenant=tenant("shop"))
            letter = (await http.get(f"{HERE}/dead-letters")).json()["items"][0]["id"]
            url, left = path.format(namespace="shop", run="run", id=letter, name="go", sha256=64 * "a"), before_query
            statuses.add((await http.request(method, url, params=query)).status_code)
            if left > 0:
                break
    assert {200, 404} <= statuses <= {200, 202, 204, 404, 409}


@pytest.mark.parametrize(("what", "key"), [("journal", "seq"), ("tasks", "name")])
async def test_pages_add_up_to_the_whole(rig, http, what, key):
    await rig.begin(flow(*(job(f"s{n}") for n in range(6))), tenant=tenant("shop"))
    whole, pieces, query = (await http.get(f"{HERE}/runs/run/{what}")).json(), [], {"limit": 2}
    while query.get("cursor", "") is not None:
        page = (await http.get(f"{HERE}/runs/run/{what}", params=query)).json()
        pieces += page["items"]
        query["cursor"] = page["next"]
    assert (pieces, whole["next"]) == (whole["items"], None)
    assert len({item[key] for item in pieces}) >= 6


async def test_cancelling_is_safe_to_repeat_and_a_run_that_ended_otherwise_is_a_conflict(rig, http):
    await rig.begin(flow(job("a")), tenant=tenant("shop"), name="live")
    await rig.begin(flow(value("a", 1)), tenant=tenant("shop"), name="done")
    statuses = [(await http.post(f"{HERE}/runs/{name}/cancel")).status_code for name in ("live", "live", "done", "no")]
    assert statuses == [202, 202, 409, 404]


@pytest.mark.parametrize(
    ("method", "path", "content", "status"),
    [
        ("GET", "runs?limit=0", None, 422),
        ("GET", "runs?phase=DONE", None, 422),
        ("GET", "runs?workflow=%00", None, 422),
        ("GET", "runs/%00", None, 422),
        ("GET", "nothing", None, 404),
        ("POST", "runs", b"{", 422),
        ("POST", "runs", b" " * (2**20 + 1), 413),
    ],
    ids=lambda each: str(each)[:20],
)
async def test_bad_input_gets_a_problem_document(http, method, path, content, status):
    reply = await http.request(method, f"{HERE}/{path}", content=content, headers={"Content-Type": "application/json"})
    assert (reply.status_code, reply.json()["status"]) == (status, status)
    assert reply.headers["Content-Type"] == "application/problem+json"


async def test_dead_letters_are_listed_counted_and_discarded_within_their_namespace(rig, http):
    for namespace, workflow in (("shop", "a"), ("shop", "b"), ("shop", "a"), ("bank", "a")):
        await rig.begin(flow(value("x", "${{ 1 / 0 }}")), tenant=tenant(namespace), workflow=workflow)

    async def listed(**query):
        return (await http.get(f"{HERE}/dead-letters", params=query)).json()

    first = await listed(limit=2)
    letters = first["items"] + (await listed(cursor=first["next"]))["items"]
    assert [each["workflow"] for each in letters] == ["a", "b", "a"]
    newest = letters[0]["id"]
    for path in (newest, f"{newest}/discard", f"{newest}/retry"):
        reply = await http.request("POST" if "/" in path else "GET", f"/api/v1/namespaces/bank/dead-letters/{path}")
        assert reply.status_code == 404
    assert [(await http.post(f"{HERE}/dead-letters/{newest}/discard")).json()["status"] for _ in "12"] == [
        "DISCARDED"
    ] * 2
    assert (await http.post(f"{HERE}/dead-letters/{newest}/retry")).status_code == 409
    assert (await listed(status="PENDING", workflow="a"))["items"] == [letters[2]]
    assert (await http.get(f"{HERE}/dead-letters/count")).json() == {"count": 2}


@pytest.mark.parametrize(
    ("request_", "status", "output"),
    [
        ({}, 202, {}),
        ({"json": False}, 202, False),
        ({"content": b'{"by": "ada"}', "headers": {"Content-Type": "text/plain"}}, 422, None),
        ({"content": b"NaN", "headers": {"Content-Type": "application/json"}}, 422, None),
    ],
)
async def test_the_body_of_a_signal_is_its_payload(rig, http, request_, status, output):
    run = await rig.begin(flow(wait("w", signal="go"), output="${{ steps.w.output }}"), tenant=tenant("shop"))
    assert (await http.post(f"{HERE}/runs/run/signals/go", **request_)).status_code == status
    assert (await run.detail()).output == output


async def test_every_route_but_a_webhook_refuses_a_query_parameter_that_it_does_not_know(http):
    paths = (await http.get("/api/v1/openapi.json")).json()["paths"]
    for path in (each for each in paths if "hooks" not in each):
        for method in paths[path]:
            reply = await http.request(method, path.replace("{", "").replace("}", ""), params={"colour": "red"})
            assert reply.json().get("detail", "").startswith('unknown query parameter "colour"'), path


@pytest.mark.parametrize(
    ("path", "body", "said"),
    [
        ("runs?workflw=a", None, 'unknown query parameter "workflw". Did you mean "workflow"?'),
        ("runs?workflow=a&workflow=b", None, '"workflow" is given twice'),
        ("runs", '{"workflow": "a", "parms": {}}', 'unknown field "parms". Did you mean "params"?'),
        ("runs", '{"workflow": "a", "params": {"n": 1, "n": 2}}', 'has the key "n" twice'),
        ("runs/run/again", '{"params": {"n": 1}}', "takes no body"),
        ("runs/run/cancel", "force=true", "takes no body"),
        ("dead-letters/a/retry", '{"skip": [{"task": "a", "outptu": 1}]}', '"outptu". Did you mean "output"?'),
    ],
)
async def test_what_would_be_ignored_is_refused_by_name(rig, http, path, body, said):
    await rig.begin(flow(job("a")), tenant=tenant("shop"))
    headers = {"Content-Type": "application/json"}
    reply = await http.request("POST" if body else "GET", f"{HERE}/{path}", content=body, headers=headers)
    assert (reply.status_code, said in reply.text.replace("\\", "")) == (422, True), reply.text


async def test_a_brief_answer_leaves_out_the_values_and_nothing_else(rig, http):
    await rig.begin(flow(value("a", 1), value("b", 2), params={"n": {"default": 1}}, output=3), tenant=tenant("shop"))

    async def read(path, **query):
        return (await http.get(f"{HERE}/runs/{path}", params=query)).json()

    whole, brief = await read("run"), await read("run", brief=True)
    origins = {"cause": None, "resumedBy": None, "actor": "(Kubernetes object)", "labels": {}}
    assert whole == brief | {"params": {"n": 1}, "output": 3, "needsAttention": False} | origins
    first = await read("run/tasks", brief=True, limit=1)
    tasks = first["items"] + (await read("run/tasks", brief=True, cursor=first["next"]))["items"]
    assert (await read("run/tasks"))["items"] == [tasks[0] | {"output": 1}, tasks[1] | {"output": 2}]
    assert ("params" in brief, "output" in tasks[0]) == (False, False)
