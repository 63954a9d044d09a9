"""Runs that exist in Postgres only. `test_restores.py` has what becomes of them when that is restored."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.builders import call, flow, loop, pool, resource, sh, value, wait
from tests.support.cluster import SYSTEM, ObjectlessRun, kill, kubectl, wait_for
from tests.support.schedules import miss_ticks
from tests.support.witness import witnessed

ONCE = {"maxAttempts": 1}


def claims(namespace):
    return namespace.objects("persistentvolumeclaims", api="v1")


def test_a_run_with_a_loop_a_pool_and_children_is_seen_everywhere_but_in_kubectl(namespace, witness, perdure):
    child = flow(witnessed("a", "return tell('child')"), output="${{ steps.a.output }}")
    namespace.apply(pool(), resource("Workflow", "child", child))
    each = loop("each", witnessed("p", "print('said'); tell('pooled')", pool="warm"), call("c", "child"), count=2)
    run = namespace.start_without_an_object(flow(each, wait("gate", signal="go", needs=["each"]), output="done"))
    run.says("go")
    perdure("signal", "run", "go", "-n", namespace.name)
    assert (run.ends()["output"], witness.heard()) == ("done", {"child": 2, "pooled": 2})
    assert "said" in perdure("logs", "run", "each[1].p", "-n", namespace.name).stdout
    assert (len(list(namespace.read_all("runs"))), namespace.objects("runs")) == (3, [])
    assert namespace.post("runs", {"workflow": "run", "name": "run"}).status_code == 409
    wait_for(lambda: not namespace.cluster.pods(namespace.name, "perdure.dev/run-uid"))


def test_a_webhook_and_each_tick_start_one_and_kubectl_can_still_start_a_run_with_an_object(namespace):
    tick = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    triggers = [{"webhook": "paid"}, {"cron": f"0 {tick.hour} * * *", "catchUp": True}]
    namespace.apply(resource("Workflow", "w", flow(value("a", 1), triggers=triggers, runObjects=False)))
    for _ in range(2):
        miss_ticks(namespace, "w", tick - timedelta(days=1))
        wait_for(lambda: datetime.fromisoformat(namespace.get("workflows", "w")["status"]["nextTick"]) > tick)
    ObjectlessRun(namespace, namespace.post("workflows/w/hooks/paid").json()["uid"]).ends()
    assert (len(list(namespace.read_all("runs"))), namespace.objects("runs")) == (3, [])
    namespace.create(resource("Run", "applied", {"workflow": "w"}))
    namespace.kubectl("wait", "prun/applied", "--for", "condition=Complete")


def test_no_pod_outlives_a_run_that_fails_or_is_cancelled_and_a_resume_has_no_object_either(namespace, witness):
    failing = namespace.start_without_an_object(flow(witnessed("a", "assert tell('a') > 1", retry=ONCE)), "failing")
    held = namespace.start_without_an_object(flow(witnessed("b", "tell('b'); hold('never')")), "held")
    witness.hears("b")
    namespace.post("runs/held/cancel").raise_for_status()
    failing.ends("FAILED")
    held.ends("CANCELLED")
    wait_for(lambda: not failing.pods() and not held.pods())
    ObjectlessRun(namespace, namespace.post("runs/failing/resume", {}).raise_for_status().json()["uid"]).ends()
    assert (witness.heard(), namespace.objects("runs")) == ({"a": 2, "b": 1}, [])


def test_a_workspace_stays_for_a_resume_and_goes_when_its_time_is_up(namespace, witness):
    steps = (
        sh("write", "echo kept >$PERDURE_WORKSPACE/file"),
        witnessed("once", "assert tell('once') > 1", needs=["write"], retry=ONCE),
    )
    spec = flow(
        *steps, sh("read", "grep kept $PERDURE_WORKSPACE/file", needs=["once"]), workspace={}, retention={"run": "1s"}
    )
    namespace.start_without_an_object(spec).ends("FAILED")
    brief = namespace.start_without_an_object(flow(sh("a", "true"), workspace={}, retention={"run": "1s"}), "brief")
    brief.ends()
    wait_for(lambda: len(claims(namespace)) == 1)
    ObjectlessRun(namespace, namespace.post("runs/run/resume", {}).raise_for_status().json()["uid"]).ends()
    wait_for(lambda: not claims(namespace))


def test_it_outlasts_its_workflow(namespace, witness):
    run = namespace.start_without_an_object(
        flow(wait("gate", signal="go"), witnessed("a", "tell('a')", needs=["gate"]))
    )
    namespace.kubectl("delete", "pwf/run")
    run.signal("go")
    run.ends()
    assert witness.heard() == {"a": 1}


def test_it_ends_with_its_namespace_and_starts_no_pod_in_a_new_one_of_that_name(cluster):
    with cluster.restricted_namespace() as namespace:
        run = namespace.start_without_an_object(flow(loop("again", sh("a", "true"), count=1000, parallelism=1)))
        wait_for(run.pods)
    kubectl("wait", f"namespace/{namespace.name}", "--for", "delete", "--timeout=120s")
    kubectl("create", "namespace", namespace.name)
    try:
        wait_for(lambda: cluster.psql(f"SELECT phase FROM perdure.runs WHERE uid = '{run.uid}'") == "CANCELLED")
        assert (run.pods(), namespace.objects("events", api="v1"), namespace.read("runs")["items"]) == ([], [], [])
    finally:
        kubectl("delete", "namespace", namespace.name, "--wait=false")


@pytest.mark.disruptive
def test_they_outlast_a_killed_leader_and_each_step_executes_once(cluster, namespace, witness):
    first = witnessed("first", "tell(ctx.run + '.first'); hold('killed')", sideEffects=True)
    spec = flow(first, witnessed("second", "tell(ctx.run + '.second')", needs=["first"], sideEffects=True))
    with cluster.reconfigured() as values:
        cluster.install(values | {"replicas": 2})
        runs = [namespace.start_without_an_object(spec, f"run-{number}") for number in range(5)]
        wait_for(lambda: len(witness.heard()) == len(runs))
        kill(leader := cluster.leader())
        kubectl("delete", "pod", "-n", SYSTEM, leader["metadata"]["name"], "--force")
        witness.tell("killed")
        for run in runs:
            run.ends()
        assert list(witness.heard().values()) == [1] * 11
        wait_for(lambda: not cluster.pods(namespace.name, "perdure.dev/run-uid"))
