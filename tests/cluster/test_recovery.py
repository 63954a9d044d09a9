"""Losing a Pod, a node, the operator or the database. A witness outside Perdure counts what really ran."""

import pytest

from tests.support.builders import flow, wait
from tests.support.cluster import (
    POSTGRES,
    SYSTEM,
    control_node,
    kill,
    scheduling_only_on,
    wait_for,
    without_power,
)
from tests.support.witness import witnessed

RECOVERY = ("WORKER_LOST", "TASK_LEASE_EXPIRED", "TASK_REQUEUED", "SIDE_EFFECT_SKIPPED")
CHARGES = """
    receipt = ctx.effect("charge", lambda: tell("charged"))
    if ctx.attempt == 1:
        hold("never")
    return receipt
"""
CUT_OFF = """
    tell("started")
    try:
        while ctx.attempt == 1:
            ask(timeout=8)
            time.sleep(0.5)
    except OSError:
        {then}
    return ctx.attempt
"""
THREE_STEPS = flow(
    witnessed("first", "tell('first')"),
    witnessed("second", "tell('second'); hold('go'); tell('done')", needs=["first"]),
    witnessed("third", "tell('third')", needs=["second"]),
)
EACH_ONCE = dict.fromkeys(("first", "second", "go", "done", "third"), 1)


def force_delete(run, task):
    run.namespace.kubectl("delete", "pod", run.pod_of(task), "--force", "--grace-period=0")


def test_a_pod_that_is_force_deleted_just_after_its_effect_does_not_repeat_it(namespace, witness):
    run = namespace.start(flow(witnessed("charge", CHARGES)))
    run.reaches("SIDE_EFFECT_RECORDED")
    force_delete(run, "charge")
    run.ends()
    assert (witness.heard(), run.journal().has_in_order(*RECOVERY)) == ({"charged": 1}, True)


def test_a_side_effecting_step_that_is_lost_after_its_start_becomes_a_dead_letter(namespace, witness):
    run = namespace.start(flow(witnessed("wire", "tell('wired'); hold('never')", sideEffects=True)))
    witness.hears("wired")
    force_delete(run, "wire")
    assert "outcome unknown" in run.ends("FAILED")["message"]
    assert (witness.heard(), run.journal().death_of("wire")["outcomeUnknown"]) == ({"wired": 1}, True)


def test_three_evictions_spend_losses_and_no_attempt(namespace, witness):
    run = namespace.start(
        flow(witnessed("a", "tell('up'); ctx.attempt > 3 or hold('never')", retry={"maxAttempts": 1}))
    )
    for attempt in (1, 2, 3):
        witness.hears("up", times=attempt)
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": (pod := run.pod_of("a"))}}
        path = f"/api/v1/namespaces/{namespace.name}/pods/{pod}/eviction"
        namespace.cluster.http.post(path, json=eviction).raise_for_status()
    run.ends()
    assert (len(run.journal().all("WORKER_LOST")), run.journal().all("TASK_FAILED")) == (3, [])
    wait_for(lambda: run.events() == {"RunStarted": 1, "WorkerLost": 3, "RunSucceeded": 1})


@pytest.mark.disruptive
def test_a_task_whose_node_loses_power_runs_elsewhere_and_skips_its_effect(cluster, spare_node, namespace, witness):
    # A Pod that vanishes puts its node under suspicion too, and the dead one must still be avoided.
    with scheduling_only_on(cluster.safe_node):
        earlier = namespace.start(flow(witnessed("a", "tell('up'); hold('never')", sideEffects=True)), "earlier")
        witness.hears("up")
    force_delete(earlier, "a")
    earlier.ends("FAILED")
    with scheduling_only_on(spare_node):
        run = namespace.start(flow(witnessed("charge", CHARGES)))
        run.reaches("SIDE_EFFECT_RECORDED")
    with without_power(spare_node):
        run.ends()
    journal = run.journal()
    assert (witness.heard(), journal.has_in_order(*RECOVERY)) == ({"up": 1, "charged": 1}, True)
    assert [event["data"]["reason"] for event in journal.all("WORKER_LOST")] == ["it missed 5 heartbeats"]
    wait_for(lambda: not run.pods())


@pytest.mark.disruptive
def test_a_node_that_is_cut_off_and_comes_back_adds_no_result_and_its_workers_stop(spare_node, namespace, witness):
    steps = [
        witnessed(name, CUT_OFF.format(then=then)) for name, then in (("ends", "pass"), ("stays", "time.sleep(900)"))
    ]
    with scheduling_only_on(spare_node):
        run = namespace.start(flow(*steps, wait("healed", signal="healed")))
        witness.hears("started", times=2)
    control_node("partition", spare_node)
    try:
        run.reaches("TASK_SUCCEEDED", times=2)
    finally:
        control_node("heal", spare_node)
    # A Pod fails, or goes, only when its kubelet has seen the container end.
    wait_for(lambda: all(pod["status"]["phase"] == "Failed" for pod in run.pods()))
    run.patch({"signals": {"healed": {}}})
    run.ends()
    results = [run.journal().one("TASK_SUCCEEDED", step["name"]) for step in steps]
    assert [(event["attempt"], event["data"]["output"]) for event in results] == [(2, 2), (2, 2)]
    assert witness.heard() == {"started": 4}


@pytest.mark.disruptive
def test_a_crash_of_postgres_in_mid_run_loses_nothing_and_repeats_nothing(cluster, namespace, witness):
    run = namespace.start(THREE_STEPS)
    witness.hears("second")
    [victim] = cluster.pods(SYSTEM, POSTGRES)
    kill(victim)
    witness.tell("go")
    run.ends()
    cluster.wait_until_healthy()
    restarts = [
        pod["status"]["containerStatuses"][0]["restartCount"] for pod in (victim, *cluster.pods(SYSTEM, POSTGRES))
    ]
    assert restarts[1] > restarts[0]
    assert (witness.heard(), run.journal().all("WORKER_LOST")) == (EACH_ONCE, [])
