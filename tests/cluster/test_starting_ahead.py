"""Pods that start while the steps before them run."""

import secrets
from datetime import datetime

import pytest

from perdure.store.dispatch.launches import LONGEST_WAIT_AHEAD
from tests.support.builders import flow, from_secret, job, pool, secret, sh, when
from tests.support.cluster import control_node, wait_for
from tests.support.witness import witnessed

FIRST = witnessed("first", "tell('first'); hold('go'); return False")


def pods_of(run, step):
    return [pod for pod in run.pods() if pod["metadata"]["labels"]["perdure.dev/step"] == step]


def waiting_pod(run, step):
    return wait_for(lambda: [pod["metadata"] for pod in pods_of(run, step) if pod["status"]["phase"] == "Running"])[0]


def test_the_next_step_is_given_to_a_pod_that_is_already_running(namespace, witness):
    run = namespace.start(flow(FIRST, witnessed("next", "return tell('next')", needs=["first"])))
    pod = waiting_pod(run, "next")
    witness.hears("first")
    assert witness.heard() == {"first": 1}
    witness.tell("go")
    run.ends()
    assert (run.pod_of("next"), witness.heard()["next"]) == (pod["name"], 1)


@pytest.mark.parametrize("phase", ["SUCCEEDED", "CANCELLED"])
def test_the_pod_of_a_step_that_is_skipped_or_cancelled_goes_away_and_has_run_nothing(namespace, witness, phase):
    run = namespace.start(flow(FIRST, witnessed("branch", "tell('branch')", **when("steps.first.output"))))
    waiting_pod(run, "branch")
    if phase == "CANCELLED":
        run.patch({"cancel": True})
    else:
        witness.tell("go")
    run.ends(phase)
    wait_for(lambda: not pods_of(run, "branch"))
    assert "branch" not in witness.heard()


def test_a_waiting_pod_that_is_deleted_costs_its_step_nothing(namespace, witness):
    run = namespace.start(flow(FIRST, job("next", needs=["first"], sideEffects=True, retry={"maxLosses": 1})))
    namespace.kubectl("delete", "pod", waiting_pod(run, "next")["name"])
    witness.tell("go")
    run.ends()
    assert [event["type"] for event in run.journal() if event["task"] == "next"] == [
        *("TASK_SCHEDULED", "TASK_LEASED", "TASK_STARTED", "TASK_SUCCEEDED")
    ]


def test_a_step_reads_the_secret_as_the_step_before_it_has_left_it(namespace, witness):
    namespace.apply(secret("rotated", key="the old password"))
    uses = witnessed(
        "uses",
        "import os; tell(os.environ['KEY'].split()[1])",
        needs=["first"],
        env={"KEY": from_secret("rotated", "key")},
    )
    run = namespace.start(flow(FIRST, uses, job("plain", needs=["first"])))
    waiting_pod(run, "plain")
    namespace.apply(secret("rotated", key="the new password"))
    witness.tell("go")
    run.ends()
    assert witness.heard() == {"first": 1, "go": 1, "new": 1}


@pytest.mark.disruptive
def test_a_step_runs_the_tag_as_the_step_before_it_has_left_it(namespace, witness, clusterctl, tmp_path):
    def push(word):
        (tmp_path / "Dockerfile").write_text(f"FROM busybox:1.36\nUSER 1000\nENV WORD={word}\n")
        control_node("build", "localhost/says", tmp_path)
        control_node("push", "localhost/says", name)

    name = f"says-{secrets.token_hex(4)}:1"
    control_node("registry")
    push("old")
    says = sh(
        "says",
        'test "$WORD" = new',
        needs=["first"],
        image=f"10.250.0.1:5000/{name}",
        pod={"imagePullPolicy": "Always"},
    )
    run = namespace.start(flow(FIRST, says | {"retry": {"maxAttempts": 1}}, job("plain", needs=["first"])))
    waiting_pod(run, "plain")
    push("new")
    witness.tell("go")
    run.ends()


def test_a_waiting_pod_yields_its_quota_to_a_pool(namespace, witness):
    namespace.set_quota({"pods": 3})
    run = namespace.start(flow(FIRST, job("next", needs=["first"])))
    waiting_pod(run, "next")
    namespace.apply(pool())
    wait_for(lambda: not pods_of(run, "next"), LONGEST_WAIT_AHEAD.total_seconds() * 0.75)
    namespace.kubectl("wait", "ppool/warm", "--for", "condition=Ready", "--timeout=120s")
    namespace.kubectl("delete", "ppool/warm")
    witness.tell("go")
    run.ends()


def test_a_quota_of_one_pod_deadlocks_nothing(namespace):
    namespace.set_quota({"pods": 1})
    spec = flow(job("a"), job("b", needs=["a"]), job("c", needs=["a"]), job("d", needs=["b", "c"]))
    for run in [namespace.start(spec, name) for name in ("one", "two")]:
        run.ends()
        assert {event["attempt"] for event in run.journal().all("TASK_SUCCEEDED")} == {1}


def test_a_waiting_pod_yields_its_quota_to_a_task_that_is_ready(namespace, witness):
    namespace.set_quota({"pods": 3})
    run = namespace.start(flow(FIRST, job("next", needs=["first"])))
    waiting_pod(run, "next")
    other = namespace.start(flow(job("a")), "other")
    other.ends()
    # It did not have to wait until the other had run out of patience.
    created, started = (
        datetime.fromisoformat(other.journal().one(kind)["time"]) for kind in ("RUN_CREATED", "TASK_STARTED")
    )
    assert (pods_of(run, "next"), started - created < LONGEST_WAIT_AHEAD / 2) == ([], True)
    witness.tell("go")
    run.ends()
