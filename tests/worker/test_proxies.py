"""Steps behind a real proxy. Only the proxy can reach a host under `.example`."""

import asyncio
import base64
import json
import os
import socket
import ssl

import pytest

from perdure_worker._agent.proxies import Proxies
from tests.support import certificates, proxy, web
from tests.support.builders import flow, from_secret, http, pool, secret, sh

ANSWER = web.as_json({"choices": [{"message": {"content": "Hi"}}]})
LOGIN = "ada:p@ss/w#rd"
each_kind = pytest.mark.parametrize("kind", ["http", "ai", "notify"])


@pytest.fixture(autouse=True)
def _no_proxy_of_this_machine(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def site():
    with web.serving() as served:
        served.answers(ANSWER)
        yield served


@pytest.fixture
def gate():
    with proxy.serving(LOGIN) as served:
        served.url = f"http://{LOGIN}@{served.place}"
        yield served


def behind(site, host="shop.example"):
    return site.url.replace("127.0.0.1", host)


async def posted(laptop, kind, url, **env):
    actions = {
        "http": {"url": url, "method": "POST"},
        "ai": {"endpoint": url, "model": "m", "prompt": "Hi"},
        "notify": {"urlFrom": from_secret("s", "url"), "body": "Hi"},
    }
    step = {"name": "a", kind: actions[kind], "env": env, "retry": {"maxAttempts": 1}}
    return await laptop.run(flow(step), secret("s", url=url.replace("http", "json", 1)))


@pytest.mark.parametrize(
    ("listed", "direct", "proxied"),
    [
        ("10.0.0.0/8", ["10.1.2.3"], ["11.0.0.1", "10.example", "::1"]),
        ("10.1.2.3/16", ["10.1.9.9"], ["10.2.0.1"]),
        ("fd00::/8", ["fd12::1"], ["fe00::1", "10.0.0.1"]),
        ("[fd00::]/8", ["fd12::1"], ["fe00::1"]),
        ("FD00:0::1,[fd00::2],::443", ["fd00::1", "fd00::2", "::443"], ["fd00::3"]),
        ("[fd00::1]:443,[fd00::2]:80", ["fd00::1"], ["fd00::2"]),
        ("10.0.0.1:443,10.0.0.2:80,0.3", ["10.0.0.1"], ["10.0.0.2", "10.0.0.3"]),
        ("Shop.example.", ["shop.example", "api.SHOP.example."], ["myshop.example", "shop.example.org"]),
        (".a.example,*.b.example", ["x.a.example", "x.y.b.example"], ["a.example", "b.example"]),
        ("a.example:443,.b.example:80", ["a.example"], ["x.b.example"]),
        (" a.example , b.example\nc.example,,", ["a.example", "b.example", "c.example"], ["d.example"]),
        ("https://a.example,http://b.example", ["a.example"], ["b.example"]),
        ("bücher.example", ["xn--bcher-kva.example"], ["bucher.example"]),
        ("a.example, *", ["b.example", "::1"], []),
        ("10.0.0.0/99,[,:,.,a..b,:443,<local>", [], ["10.0.0.1", "shop.example", "::1"]),
    ],
)
def test_which_hosts_no_proxy_covers(listed, direct, proxied):
    for variable in ("no_proxy", "NO_PROXY"):
        proxies = Proxies({"no_proxy": "other.test", "HTTPS_PROXY": "gate.example", variable: listed})
        assert [host for host in direct + proxied if not proxies.choose("https", host, None)] == direct


def test_the_variable_of_the_scheme_comes_first_and_lower_case_before_upper():
    env = dict.fromkeys(("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"), "gate.example")
    for variable in list(env):
        assert Proxies(env).choose("https", "shop.example", None).variable == variable
        env[variable] = ""
    assert Proxies(env | {"HTTP_PROXY": "gate.example"}).choose("https", "shop.example", None) is None


@each_kind
async def test_a_host_in_a_range_of_no_proxy_is_reached_directly(laptop, site, gate, kind):
    run = await posted(laptop, kind, site.url, HTTP_PROXY=gate.url, NO_PROXY="fd00::/8, 127.0.0.0/8")
    assert (run.error, len(site.asked), gate.hosts) == (None, 1, [])


@each_kind
@pytest.mark.parametrize(("variable", "scheme"), [("http_proxy", ""), ("ALL_PROXY", "socks5://")])
async def test_any_other_host_is_reached_through_the_proxy(laptop, site, gate, kind, variable, scheme):
    env = {variable: f"{scheme}{LOGIN}@{gate.place}", "NO_PROXY": "fd00::/8,[::1]"}
    run = await posted(laptop, kind, behind(site), **env)
    assert (run.error, len(site.asked), gate.hosts) == (None, 1, ["shop.example"])


@pytest.fixture
def secure_site(tmp_path):
    for name, text in certificates.renewed().items():
        (tmp_path / name).write_text(text)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "api.crt", tmp_path / "api.key")
    with web.serving(tls) as served:
        served.answers(ANSWER)
        yield served


@each_kind
async def test_https_goes_through_a_tunnel(laptop, gate, kind, secure_site, tmp_path):
    site, env = secure_site, {"HTTPS_PROXY": gate.url, "SSL_CERT_FILE": str(tmp_path / "ca.crt")}
    run = await posted(laptop, kind, behind(site, certificates.HOST), **env)
    assert (run.error, gate.hosts, "Proxy-Authorization" in site.asked[0].headers) == (None, [certificates.HOST], False)


@pytest.mark.parametrize("kind", ["http", "notify"])
@pytest.mark.parametrize(("env", "said"), [({}, "certificate"), ({"SSL_CERT_FILE": "/no/such.crt"}, "SSL_CERT_FILE")])
async def test_a_post_to_a_server_that_is_not_trusted_is_not_in_doubt(laptop, gate, secure_site, kind, env, said):
    run = await posted(laptop, kind, behind(secure_site, certificates.HOST), HTTPS_PROXY=gate.url, **env)
    assert said in run.error
    assert (run.journal.death_of("a")["outcomeUnknown"], secure_site.asked) == (False, [])


@each_kind
async def test_each_redirect_takes_its_own_route_and_only_the_proxy_gets_its_password(laptop, site, gate, kind):
    site.answers((307, {"Location": site.url}, b""), (307, {"Location": behind(site, "b.example")}, b""), ANSWER)
    url = f"http://ada:p%40ss%2Fw%23rd@{gate.place}/"
    run = await posted(laptop, kind, behind(site), HTTP_PROXY=url, NO_PROXY="127.0.0.0/8")
    assert (run.error, gate.hosts) == (None, ["shop.example", "b.example"])
    assert ["Proxy-Authorization" in asked.headers for asked in site.asked] == [False] * 3


@pytest.mark.parametrize("kind", ["http", "notify"])
@pytest.mark.parametrize(
    ("scheme", "value", "said"),
    [
        ("http", "http://ada:hunter22@{gate}", "407"),
        ("https", "http://ada:hunter22@{gate}", "$ALL_PROXY"),
        ("http", "socks5://ada:hunter22@{gate}", "$ALL_PROXY"),
        ("http", "http://ada:hunter22@{nobody}", "$ALL_PROXY"),
        ("http", "ftp://ada:hunter22@{gate}", "$ALL_PROXY must be like"),
        ("http", "http://ada:hunter22", "$ALL_PROXY must be like"),
    ],
    ids=["refused", "no-tunnel", "socks", "down", "scheme", "no-host"],
)
async def test_a_post_that_the_proxy_did_not_pass_on_is_not_in_doubt_and_shows_no_password(
    laptop, site, gate, monkeypatch, kind, scheme, value, said
):
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ALL_PROXY", value.format(gate=gate.place, nobody=f"127.0.0.1:{nobody.getsockname()[1]}"))
        run = await posted(laptop, kind, behind(site).replace("http", scheme))
    assert (said in run.error, run.journal.death_of("a")["outcomeUnknown"], site.asked) == (True, False, [])
    told = json.dumps(run.journal) + await run.log()
    assert ("hunter22" in told, base64.b64encode(b"ada:hunter22").decode() in told) == (False, False)


async def test_a_socks_proxy_that_speaks_http_is_named(laptop, site):
    async def refuse(reader, writer):
        await reader.read(3)
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1") as server:
        port = server.sockets[0].getsockname()[1]
        run = await posted(laptop, "http", behind(site), ALL_PROXY=f"socks5://127.0.0.1:{port}")
    assert ("$ALL_PROXY" in run.error, run.journal.death_of("a")["outcomeUnknown"]) == (True, False)


@pytest.mark.parametrize("kind", ["http", "notify"])
async def test_a_post_that_the_proxy_passed_on_and_got_no_answer_is_in_doubt(laptop, site, gate, kind):
    site.answers(None)
    run = await posted(laptop, kind, behind(site), HTTP_PROXY=gate.url)
    assert (len(site.asked), run.journal.death_of("a")["outcomeUnknown"]) == (1, True)


async def test_a_step_in_a_pool_does_not_inherit_the_proxy_of_the_one_before(laptop, site, gate):
    first = http("first", site.url, step={"pool": "warm", "env": {"HTTP_PROXY": gate.url}})
    run = await laptop.run(
        flow(first, http("then", site.url, step={"pool": "warm", "needs": ["first"]})), pool(slots=1)
    )
    assert (run.error, len(site.asked), gate.hosts) == (None, 2, ["127.0.0.1"])


async def test_the_agent_reaches_the_operator_directly_whatever_the_variables_say(laptop, gate, monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, gate.url)
    run = await laptop.run(flow(sh("a", 'test -n "$HTTPS_PROXY"')))
    assert (run.error, gate.hosts) == (None, [])
