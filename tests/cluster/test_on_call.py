"""Searching, retrying many and backfilling, where Runs are objects and Kubernetes says who may read what."""

from datetime import UTC, datetime, timedelta

from tests.support.builders import call, flow, job, pool, resource, value
from tests.support.cluster import ClusterRun, wait_for
from tests.support.schedules import ended, miss_ticks
from tests.support.witness import witnessed


def test_an_outage_is_found_and_retried_with_one_command_and_each_effect_happens_once(namespace, witness, perdure):
    body = 'ctx.effect("reserve", lambda: tell(f"reserve-{item}")); assert "up" in ask(); tell(f"charge-{item}")'
    pay = witnessed("pay", body, input={"item": "${{ params.order }}"}, pool="warm", retry={"maxAttempts": 1})
    batch = flow(call("child", "order", {"order": "c"}))
    namespace.apply(pool(), resource("Workflow", "order", flow(pay, params={"order": {}})))
    namespace.apply(*(resource("Run", name, {"workflow": "order", "params": {"order": name}}) for name in "ab"))
    namespace.start(batch)
    ended(namespace, 4)
    selector = "status.phase=FAILED,status.workflow=order"
    assert len(namespace.kubectl("get", "prun", "--field-selector", selector, "-o", "name").split()) == 3

    witness.tell("up")
    perdure.env["PERDURE_TOKEN"] = namespace.token_with("edit")
    assert {each["namespace"] for each in perdure.json("runs", "-A")["items"]} == {namespace.name}
    told = perdure("dead-letters", "retry", "-A", "--since", "1h", "--yes", "--wait").stderr
    assert "retried 4 dead letters; 3 of the new runs succeeded" in told
    assert witness.heard() == {"up": 1} | {
        f"{effect}-{order}": 1 for effect in ("charge", "reserve") for order in "abc"
    }


def test_a_backfill_and_the_schedule_give_a_tick_one_run_between_them(namespace, perdure):
    day = flow(value("a", "${{ run.scheduledAt }}"), output="${{ steps.a.output }}")
    namespace.apply(resource("Workflow", "daily", day | {"triggers": [{"cron": "@daily", "catchUp": True}]}))
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    days = [today - timedelta(days=n) for n in range(5, 0, -1)]
    ticks = perdure.json("backfill", "daily", "-n", namespace.name, "--from", days[2].date(), "--to", days[3].date())
    miss_ticks(namespace, "daily", days[0])
    wait_for(lambda: len(namespace.objects("runs")) >= 6)
    again = perdure.json("backfill", "daily", "-n", namespace.name, "--from", days[0].date(), "--to", days[4].date())
    assert again["items"][2:4] == ticks["items"]
    outputs = [ClusterRun(namespace, run["metadata"]["name"]).ends()["output"] for run in namespace.objects("runs")]
    assert [time for time in sorted(map(datetime.fromisoformat, outputs)) if time < today] == days


def test_the_list_of_workflows_says_which_are_invalid_and_when_each_runs_next(namespace):
    valid, invalid = flow(job("a"), triggers=[{"cron": "@yearly"}]), flow(job("a", needs=["b"]))
    namespace.apply(resource("Workflow", "bad", invalid), resource("Workflow", "good", valid))
    wait_for(lambda: all("conditions" in each["status"] for each in namespace.objects("workflows")))
    bad, good = namespace.read_all("workflows", limit=1)
    assert ('needs "b"' in bad["problem"], bad["nextTick"]) == (True, None)
    assert (good["problem"], good["nextTick"][4:19]) == (None, "-01-01T00:00:00")


def test_a_scenario_is_run_again_with_its_faults(namespace, perdure):
    trial = resource(
        "Scenario", "trial", {"workflowSpec": flow(job("a")), "faults": [{"type": "pod-delete"}], "seed": 3}
    )
    [first] = perdure.json("chaos", perdure.write(trial), "--cluster", "-n", namespace.name)
    [again] = perdure.json("chaos", "--again", first["run"], "--cluster", "-n", namespace.name)
    assert (again["seed"], again["faults"][0]["type"], again["recoveries"][0]["outcome"]) == (
        3,
        "pod-delete",
        "recovered",
    )
    assert again["run"] != first["run"]
