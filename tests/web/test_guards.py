import re

import httpx
import pytest

from perdure.api import server
from perdure.api.access import Backend
from perdure.local.cluster import LocalCluster, tenant, user
from perdure.web import backfill, bulk, dead_letters, lists, overview, workflows
from perdure.web.app import beside, standalone
from perdure.web.auth import LoopbackGate, Proxy
from perdure.web.run import downloads, logs, page, parts, resume
from tests.support.builders import flow, job

OURS = {"Sec-Fetch-Site": "same-origin"}
FILLED_IN = {
    "params": {"task": "a", "attempt": 1, "action": "retry", "loop": "a"},
    "data": {"name": "go", "work": '{"targets": []}'},
}
PROXY = Proxy("Authorization", "/oauth2/sign_out?rd=a&b")
ROUTES = [
    (method, "/ui" + re.sub(r"\{\w+\}", "1", route.path))
    for pages in (overview, lists, dead_letters, bulk, workflows, backfill, page, parts, resume, logs, downloads)
    for route in pages.router.routes
    for method in route.methods
]


@pytest.fixture
def api(rig):
    keys = LocalCluster("right")
    return server.api(Backend(rig.engine, keys, keys))


def client(app, url="http://perdure.example", **options):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=url, **options)


async def test_every_page_sends_a_stranger_to_sign_in_and_no_action_comes_from_elsewhere(api):
    async with client(beside(api)) as http:
        for method, path in ROUTES:
            for cookie in ("", "perdure=wrong"):
                reply = await http.request(method, path, headers=OURS | {"Cookie": cookie}, **FILLED_IN)
                assert reply.headers["Location"].startswith("/ui/sign-in"), path
                assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
            for whence in ({}, {"Origin": "http://evil.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
                if method == "POST":
                    assert (await http.post(path, headers=whence | {"Cookie": "perdure=right"})).status_code == 403


@pytest.mark.parametrize(("to", "leads_to"), [("/ui/ns/shop/runs", "/ui/ns/shop/runs"), ("//evil.example", "/ui/")])
async def test_signing_in_sets_a_cookie_that_only_the_pages_accept(api, to, leads_to):
    async with client(beside(api), "https://perdure.example") as http:
        form = {"token": " Bearer right\r\n", "to": to}
        reply = await http.post("/ui/sign-in", data=form, headers={"Origin": "https://perdure.example"})
        assert reply.headers["Location"] == leads_to
        assert reply.headers["Set-Cookie"] == "perdure=right; HttpOnly; Path=/ui; SameSite=lax; Secure"
        assert (await http.get(leads_to)).status_code == 200
        assert (await http.get("/api/v1/namespaces", headers={"Cookie": "perdure=right"})).status_code == 401
        await http.post("/ui/sign-out", headers=OURS)
        assert (await http.get(leads_to)).status_code == 303


@pytest.mark.parametrize("host", ["127.0.0.1:8080", "127.0.0.1", "[::1]", "localhost", "a.localhost", "node-1:30080"])
async def test_on_a_host_that_other_servers_share_the_cookie_is_for_a_new_secret_path(api, host):
    async with client(beside(api), f"http://{host}", headers=OURS) as http:
        roots = ["/ui"]
        for _ in range(2):
            reply = await http.post(f"{roots[-1]}/sign-in", data={"token": "right", "to": f"{roots[-1]}/ns/shop/runs"})
            roots.append(reply.headers["Location"].removesuffix("/ns/shop/runs"))
            assert [cookie.path for cookie in http.cookies.jar] == roots[-1:]
        assert [(await http.get(f"{root}/ns/shop/runs")).status_code for root in roots] == [303, 303, 200]
        page = (await http.get(f"{roots[-1]}/ns/shop/runs", params={"in": "bank"}, follow_redirects=True)).text
    assert set(re.findall(r'"(/ui[^"]{0,37})', page)) == {roots[-1]}


@pytest.mark.parametrize(("header", "text"), [("Authorization", "bearer right"), ("X-Forwarded-Access-Token", "right")])
async def test_a_token_that_a_proxy_passes_signs_its_user_in_with_no_cookie(api, header, text):
    headers = OURS | {header: text, "X-Forwarded-User": "mallory", "Cookie": "perdure=wrong"}
    async with client(beside(api, Proxy(header, PROXY.sign_out_url)), headers=headers, follow_redirects=True) as http:
        reply = await http.get("/ui/sign-in", params={"to": "/ui/ns/shop/runs"})
        assert (reply.status_code, reply.url.path) == (200, "/ui/ns/shop/runs")
        assert (f'title="{user().name}"' in reply.text, "mallory" in reply.text) == (True, False)
        assert '<a href="/oauth2/sign_out?rd=a&amp;b">Sign out</a>' in reply.text
        assert (await http.post("/ui/sign-in", data={"token": "right"})).status_code == 200
        assert not http.cookies


@pytest.mark.parametrize(
    ("proxy", "headers"),
    [
        (None, {"Authorization": "Bearer right"}),
        (PROXY, {"Authorization": "Basic right"}),
        (PROXY, {"Authorization": "Bearer"}),
        (PROXY, {"X-Forwarded-User": "ada", "X-Forwarded-Email": "ada@example.com", "X-Remote-User": "ada"}),
    ],
)
async def test_no_other_header_signs_anyone_in_and_a_token_can_still_be_pasted(api, proxy, headers):
    async with client(beside(api, proxy), headers=OURS | headers, follow_redirects=True) as http:
        assert (await http.get("/ui/ns/shop/runs")).url.path == "/ui/sign-in"
        reply = await http.post("/ui/sign-in", data={"token": "right", "to": "/ui/ns/shop/runs"})
        assert (reply.url.path, "Signed in as" in reply.text) == ("/ui/ns/shop/runs", True)


async def test_a_proxys_expired_token_gets_a_page_and_never_a_redirect(api):
    headers = OURS | {"Authorization": "Bearer expired", "Cookie": "perdure=right"}
    async with client(beside(api, PROXY), headers=headers) as http:
        for method, path in [("GET", "/ui/"), *ROUTES]:
            reply = await http.request(method, path, **FILLED_IN)
            assert (reply.status_code, "Sign in again" in reply.text) == (401, True), path


async def test_behind_a_proxy_no_action_comes_from_elsewhere_not_even_to_the_api(api, rig):
    run = await rig.begin(flow(job("a")), tenant=tenant("shop"))
    cancel = "/api/v1/namespaces/shop/runs/run/cancel"
    async with client(beside(api, PROXY), headers={"Authorization": "Bearer right"}) as http:
        for whence in ({"Origin": "http://evil.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
            for path in (cancel, *(path for method, path in ROUTES if method == "POST")):
                assert (await http.post(path, headers=whence)).status_code == 403, path
        assert await run.phase() == "QUEUED"
        assert (await http.post(cancel)).is_success


async def test_the_loopback_server_needs_its_key_and_its_own_name(api):
    gate = LoopbackGate(4321)
    app = standalone(client(api, headers={"X-Perdure-Token": "right"}), gate)

    async def status(url):
        async with client(app, follow_redirects=True) as http:
            return (await http.get(url)).status_code

    address, once = gate.address("shop"), gate.address_for_one_use("shop")
    urls = address, address[:-1], address.partition("?")[0], address.replace("127.0.0.1", "evil.example"), once, once
    assert [await status(url) for url in urls] == [200, 401, 401, 421, 200, 401]
    async with client(app, "http://127.0.0.1:4321", headers=OURS) as http:
        for method, path in ROUTES:
            assert (await http.request(method, path)).status_code == 401, path


@pytest.mark.parametrize(
    ("path", "status"),
    [
        *((f"runs/run?{query}", 200) for query in ("task=absent[9].x", "task=a&attempt=9", "task=a&index=3", "at=999")),
        *((f"runs/run?{query}", 200) for query in ("rows=99", "before=999", "at=1&task=a", "before=2")),
        *((path, 422) for path in ("runs/run?at=x", "runs?phase=DONE", "runs/%2E%2E%3F", f"runs/run?before={2**70}")),
        *((path, 404) for path in ("runs/absent", "failed?open=absent", "runs/run/journal/99", "nothing")),
    ],
)
async def test_an_address_that_someone_edited_gets_a_page(api, rig, path, status):
    await rig.begin(flow(job("a")), tenant=tenant("shop"))
    async with client(beside(api), cookies={"perdure": "right"}, follow_redirects=True) as http:
        reply = await http.get(f"/ui/ns/shop/{path}")
    assert (reply.status_code, reply.headers["Content-Type"]) == (status, "text/html; charset=utf-8")
