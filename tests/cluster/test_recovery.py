"""Losing a Pod, a node, the operator or the database. A witness outside Perdure counts what really ran."""

import pytest

from tests.support.builders import flow
from tests.support.cluster import OPERATOR, POSTGRES, SYSTEM, kubectl, scheduling_only_on, wait_for
from tests.support.witness import witnessed

RECOVERY = ("WORKER_LOST", "TASK_LEASE_EXPIRED", "TASK_REQUEUED", "SIDE_EFFECT_SKIPPED")
CHARGES = """
    receipt = ctx.effect("charge", lambda: tell("charged"))
    if ctx.attempt == 1:
        hold("never")
    return receipt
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


@pytest.mark.disruptive
def test_a_task_whose_node_loses_power_runs_elsewhere_and_skips_its_effect(spare_node, clusterctl, namespace, witness):
    # A Pod that vanishes puts its node under suspicion too, and the dead one must still be avoided.
    with scheduling_only_on(namespace.cluster.pods(SYSTEM, POSTGRES)[0]["spec"]["nodeName"]):
        earlier = namespace.start(flow(witnessed("a", "tell('up'); hold('never')", sideEffects=True)), "earlier")
        witness.hears("up")
    force_delete(earlier, "a")
    earlier.ends("FAILED")
    with scheduling_only_on(spare_node):
        run = namespace.start(flow(witnessed("charge", CHARGES)))
        run.reaches("SIDE_EFFECT_RECORDED")
    clusterctl("power-off", spare_node)
    try:
        run.ends()
    finally:
        clusterctl("power-on", spare_node)
    journal = run.journal()
    assert (witness.heard(), journal.has_in_order(*RECOVERY)) == ({"up": 1, "charged": 1}, True)
    assert [event["data"]["reason"] for event in journal.all("WORKER_LOST")] == ["it missed 5 heartbeats"]
    wait_for(lambda: not run.pods())


@pytest.mark.disruptive
@pytest.mark.parametrize("selector", [OPERATOR, POSTGRES])
def test_a_kill_in_mid_run_loses_nothing_and_repeats_nothing(cluster, namespace, witness, selector):
    run = namespace.start(THREE_STEPS)
    witness.hears("second")
    [victim] = cluster.pods(SYSTEM, selector)
    # Every process of the container but the Pod's first, which is the pause container.
    kubectl("exec", "-n", SYSTEM, victim["metadata"]["name"], "--", "sh", "-c", "(kill -KILL -1) >/dev/null 2>&1 &")
    witness.tell("go")
    run.ends()
    cluster.wait_until_healthy()
    restarts = [
        pod["status"]["containerStatuses"][0]["restartCount"] for pod in (victim, *cluster.pods(SYSTEM, selector))
    ]
    assert restarts[1] > restarts[0]
    assert (witness.heard(), run.journal().all("WORKER_LOST")) == (EACH_ONCE, [])


@pytest.mark.disruptive
def test_a_run_whose_journal_is_lost_never_executes_again(cluster, namespace, witness):
    finished = namespace.start(flow(witnessed("a", "tell('finished')")), "finished")
    unfinished = namespace.start(flow(witnessed("a", "tell('unfinished'); hold('never')")), "unfinished")
    before = finished.ends()
    witness.hears("unfinished")
    cluster.psql("DROP SCHEMA perdure CASCADE")
    wait_for(lambda: unfinished.conditions()["Stalled"] == ("True", "JournalLost"))
    cluster.wait_until_healthy()
    wait_for(lambda: all(pod["status"]["phase"] == "Failed" for pod in unfinished.pods()))
    assert (finished.status(), witness.heard()) == (before, {"finished": 1, "unfinished": 1})
