"""What a real API server cannot be made to do on cue. tests/cluster/test_kubernetes_steps.py has the rest."""

import itertools
import json
import ssl
from urllib.parse import parse_qs, urlsplit

import pytest

from perdure_worker._agent.stops import StepFailedError
from perdure_worker._kinds.kubernetes import actions, objects, waiting
from perdure_worker._kinds.kubernetes.api import Api
from tests.support.web import as_json, serving

TARGET = objects.Target("Job", "/jobs", "a")
DISCOVERY = as_json(
    {"resources": [{"kind": "Job", "name": name, "namespaced": True} for name in ("jobs", "jobs/status")]}
)


def job(api="batch/v1", status=None, **metadata):
    return {"apiVersion": api, "kind": "Job", "metadata": {"name": "a", "uid": "u"} | metadata, "status": status or {}}


def events(*pairs):
    return (
        200,
        {},
        "".join(json.dumps({"type": kind, "object": body}, ensure_ascii=False) + "\n" for kind, body in pairs).encode(),
    )


@pytest.fixture
def site():
    with serving() as served:
        yield served


@pytest.fixture
def api(site, tmp_path, monkeypatch):
    monkeypatch.setattr(waiting, "_POLL_SECONDS", 0)
    (tmp_path / "namespace").write_text("shop")
    (tmp_path / "token").write_text("token")
    yield (opened := Api(site.url, tmp_path, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)))
    opened.close()


def test_a_wait_outlasts_a_watch_that_breaks_or_expires_and_an_outage(site, api):
    one, two, three, last = (job(resourceVersion=version, note="\u2028") for version in "1234")
    cut_short = (200, {"Content-Length": "999"}, events(("MODIFIED", two))[2] + b'{"type"')
    expired = events(("ERROR", {"code": 410}))
    site.answers(as_json(one), cut_short, 503, None, as_json(three), expired, as_json(three), events(("DELETED", last)))
    assert list(itertools.islice(waiting.states(api, TARGET), 6)) == [one, two, three, three, last, None]
    watches = [query for each in site.asked if "watch" in (query := parse_qs(urlsplit(each.path).query))]
    assert [each.get("resourceVersion") for each in watches] == [["1"], ["3"], None]


def test_a_request_that_must_not_be_repeated_is_sent_again_only_if_it_was_turned_away(site, api):
    site.answers(429, 504, as_json({}))
    with pytest.raises(StepFailedError) as raised:
        api.send("POST", "/jobs", {}, may_repeat=False)
    assert (raised.value.reason, len(site.asked)) == ("NoAnswer", 2)


def test_a_kind_that_is_being_defined_is_waited_for_and_its_namespace_is_the_pods(site, api):
    site.answers(404, DISCOVERY)
    assert objects.locate(api, job()).path == "/apis/batch/v1/namespaces/shop/jobs/a"


@pytest.fixture
def creating(site, api, monkeypatch):
    """A step that creates a Job, in an attempt with this number."""

    def creating(attempt, *answers):
        names = {"RUN": "r", "TASK": "t", "ATTEMPT": str(attempt), "IDEMPOTENCY_SEED": "seed"}
        for name, text in (names | {"AGENT": "", "PROGRESS": ""}).items():
            monkeypatch.setenv(f"PERDURE_{name}", text)
        site.answers(DISCOVERY, *answers)
        manifest = job() | {"metadata": {"generateName": "x" * 70}}
        return actions.Step(api, {"action": "create", "manifest": manifest, "retryKey": "k", "isResumed": False})

    return creating


def test_a_create_that_gets_no_answer_is_sent_again_under_the_same_name(site, creating):
    creating(1, None, as_json(job()))._create(is_repeat=False)
    assert [len(name) for name in {json.loads(each.body)["metadata"]["name"] for each in site.asked[1:]}] == [63]


def test_a_create_that_a_lost_worker_began_is_in_doubt_if_there_is_no_object(site, creating):
    with pytest.raises(StepFailedError) as raised:
        creating(2, 404)._create(is_repeat=True)
    assert (raised.value.reason, {each.method for each in site.asked}) == ("InDoubt", {"GET"})


@pytest.mark.parametrize(
    ("api_version", "observed", "is_current"),
    [("apps/v1", 2, True), ("apps/v1", 1, False), ("apps/v1", None, False), ("a/v1", None, True), ("a/v1", "1", False)],
)
def test_the_status_of_an_earlier_spec_is_not_judged(api_version, observed, is_current):
    found = job(api_version, {"observedGeneration": observed} if observed else {}, generation=2)
    assert (objects.for_conditions(found) is not None) == is_current


def test_a_condition_of_an_earlier_spec_is_left_out():
    listed = [{"observedGeneration": 1}, {"observedGeneration": 2}, {}]
    assert (
        objects.for_conditions(job(status={"conditions": listed}, generation=2))["status"]["conditions"] == listed[1:]
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"manifest": "kind: Job"},
        *({"manifest": job(name=name)} for name in ("", "..", "a/exec", None, 7)),
        {"manifest": job(namespace="")},
        {"manifest": job("v1/../apis")},
        {"manifest": job("v1") | {"kind": "Secret", "data": {"a": "Yg=="}}},
        {"manifest": job("v1") | {"kind": "Secret"}, "operations": [{"op": "copy", "from": "/data/a", "path": "/b"}]},
        {"manifest": job(), "operations": "remove"},
    ],
)
def test_a_computed_manifest_is_checked_before_any_request(fields):
    with pytest.raises(StepFailedError):
        objects.check({"action": "patch"} | fields)
