"""The checkout example against a provider that keeps a ledger, and a rate limit as that provider sees it."""

import base64
import bisect
import inspect
from collections import Counter

import pytest
from ruamel.yaml import YAML

from tests.support import ROOT, provider
from tests.support.builders import flow, http, loop, resource, secret
from tests.support.cluster import SYSTEM, ClusterRun, kill, kubectl, wait_for

EXAMPLE = ROOT / "examples" / "checkout.yaml"
KINDS = {"reserve": "reservations", "charge": "charges", "ship": "shipments"}
PLACES = [*KINDS.values(), "callback"]
POINTS = ("before-claim", "after-lease", "after-start", "before-report", "after-report")


class Shop:
    def __init__(self, namespace):
        self.namespace, self._http = namespace, namespace.cluster.http
        namespace.create(secret("provider", **{"signing-secret": f"whsec_{base64.b64encode(provider.KEY).decode()}\n"}))
        namespace.kubectl("apply", "-f", EXAMPLE)
        self._path = namespace.serve("provider", inspect.getsource(provider), 8000)

    def change(self, edit):
        edit((workflow := next(YAML(typ="safe").load_all(EXAMPLE.read_text())))["spec"])
        self.namespace.apply(workflow)

    def ledger(self):
        return self._http.get(self._path).raise_for_status().json()

    def standing(self, order):
        return {thing.partition("-")[0]: thing for thing, its in self.ledger()["standing"].items() if its == order}

    def trouble(self, order, **trouble):
        self._http.put(self._path, json={order: trouble}).raise_for_status()

    def post(self, path, body=None):
        reply = self.namespace.cluster.api(f"/api/v1/namespaces/{self.namespace.name}/{path}", method="POST", json=body)
        assert reply.is_success, reply.text
        return reply.content and reply.json()

    def order(self, order, **trouble):
        self.trouble(order, **trouble)
        return self.post("runs", {"workflow": "checkout", "name": order, "params": {"order": order}})["name"]

    def check(self, order, run):
        """Waits for the run's end. Returns its pending dead letters."""
        wait_for(lambda: self.namespace.read(f"runs/{run}", wait="20s")["finishedAt"], 400)
        ended = self.namespace.read(f"runs/{run}")
        letters = [
            each for each in self.namespace.read_all("dead-letters", status="PENDING") if each["run"].startswith(order)
        ]
        counts = Counter(thing.partition("-")[0] for thing, its in self.ledger()["standing"].items() if its == order)
        if ended["phase"] == "SUCCEEDED":
            assert counts == dict.fromkeys(KINDS.values(), 1), order
            return None
        steps, named = [*KINDS], set()
        for letter in letters:
            step, _, undo = letter["task"].partition("/")
            # An undo that has failed holds back those of the steps before it.
            named |= {*steps[: steps.index(step) + 1]} if undo else {step} if letter["outcomeUnknown"] else set()
        assert counts.keys() <= {KINDS[step] for step in named}, (order, ended["error"], counts)
        assert set(counts.values()) <= {1}, order
        return letters

    def resume(self, order, run, letters):
        """As a person would: the undos first, and a look at the ledger for each task in doubt."""
        if undo := next((each for each in letters if "/undo" in each["task"]), None):
            return self.post(f"dead-letters/{undo['id']}/retry")["name"]
        options, standing = {"skip": [], "rerun": []}, self.standing(order)
        for question in self.post(f"runs/{run}/resume-preview")["undecided"]:
            # The callback of a charge in doubt has come to nobody, so that charge is sent again, under its key.
            if question["task"] != "charge" and (thing := standing.get(KINDS[question["task"]])):
                options["skip"].append({"task": question["task"], "output": {"body": {"id": thing}}})
            else:
                options["rerun"].append(question["task"])
        return self.post(f"runs/{run}/resume", options)["name"]

    def check_and_resume_twice(self, runs):
        """The first time the shipment is refused, and the second time nothing is. Returns the orders that are open."""
        for trouble in ({"refused": "shipments"}, {}, None):
            checked = {order: self.check(order, run) for order, run in runs.items()}
            runs = {order: runs[order] for order, letters in checked.items() if letters is not None}
            for order in runs if trouble is not None else ():
                self.trouble(order, **trouble)
                runs[order] = self.resume(order, runs[order], checked[order])
        return runs


@pytest.fixture
def shop(namespace):
    return Shop(namespace)


@pytest.mark.timeout(900)
def test_an_order_that_fails_or_is_cancelled_at_any_step_is_taken_back_and_can_be_resumed(shop):
    runs = {f"refused-{kind}": shop.order(f"refused-{kind}", refused=kind) for kind in KINDS.values()}
    for place in PLACES:
        runs[f"held-{place}"] = shop.order(f"held-{place}", held=place)
    for place in PLACES:
        wait_for(lambda place=place: f"held-{place}" in shop.ledger()["held"], 300)
        if place == "callback":
            ClusterRun(shop.namespace, "held-callback").reaches("TASK_WAITING")
        shop.post(f"runs/held-{place}/cancel")
    assert shop.check_and_resume_twice(runs) == {}


@pytest.mark.timeout(900)
def test_an_order_that_times_out_at_any_step_or_is_never_paid_is_taken_back_and_can_be_resumed(shop):
    shop.change(lambda spec: spec["steps"][2]["wait"].update({"for": "1s"}))
    unpaid = shop.order("unpaid", held="callback")
    assert ClusterRun(shop.namespace, unpaid).ends("FAILED")["message"] == "the provider never confirmed the payment"
    assert (shop.check("unpaid", unpaid), shop.standing("unpaid")) == ([], {})
    shop.change(lambda spec: spec.update(timeout="75s"))
    runs = {f"held-{place}": shop.order(f"held-{place}", held=place) for place in PLACES}
    assert shop.check_and_resume_twice(runs) == {}
    assert set(shop.ledger()["held"]) == {*(f"held-{place}" for place in PLACES), "unpaid"}


@pytest.mark.timeout(1500)
@pytest.mark.parametrize("steps", [[*KINDS], ["charge/undo", "reserve/undo"]])
def test_an_order_whose_worker_is_killed_at_any_point_is_whole_or_nothing_or_has_a_dead_letter(shop, steps):
    runs = {}
    for number, (step, point) in enumerate((step, point) for step in steps for point in POINTS):
        shop.trouble(order := f"killed-{number:02}", **({"refused": "shipments"} if "/" in step else {}))
        spec = {
            "workflow": "checkout",
            "params": {"order": order},
            "faults": [{"type": "worker-kill", "step": step, "at": point}],
        }
        runs[order] = shop.post("scenarios", {"name": order, "spec": spec})["run"]
    first = [*runs.values()]
    assert shop.check_and_resume_twice(runs) == {}
    assert all(ClusterRun(shop.namespace, run).journal().one("FAULT_INJECTED") for run in first)


def test_a_signature_is_checked_only_with_a_secret_that_the_namespace_has_granted(shop):
    def status():
        hook = f"/api/v1/namespaces/{shop.namespace.name}/workflows/checkout/hooks/paid"
        return shop.namespace.cluster.api(hook, method="POST", token="", json={})

    assert status().status_code == 401
    shop.namespace.kubectl("delete", "rolebinding", "checkout-signature")
    wait_for(lambda: status().status_code == 503)
    assert 'Secret "provider" is not granted to the operator' in status().json()["detail"]


@pytest.mark.disruptive
@pytest.mark.timeout(900)
def test_the_provider_never_counts_more_than_the_rate_limit_across_a_change_of_leader(cluster, shop):
    tick = http(
        "tick", "http://provider:8000/tick", step={"rateLimit": {"key": "k", "limit": 5, "per": "1s"}, "pool": "warm"}
    )
    with cluster.reconfigured() as values:
        cluster.install(values | {"replicas": 2})
        shop.namespace.apply(resource("WorkerPool", "warm", {"slots": 10}))
        runs = [shop.namespace.start(flow(loop("each", tick, count=4)), f"run-{number}") for number in range(20)]
        wait_for(lambda: len(shop.ledger()["ticks"]) >= 25)
        kill(leader := cluster.leader())
        kubectl("delete", "pod", "-n", SYSTEM, leader["metadata"]["name"], "--force")
        assert len(shop.ledger()["ticks"]) < 80
        for run in runs:
            run.ends()
    ticks = sorted(shop.ledger()["ticks"])
    assert len(ticks) >= 80
    assert max(bisect.bisect_left(ticks, each + 1) - index for index, each in enumerate(ticks)) == 5
