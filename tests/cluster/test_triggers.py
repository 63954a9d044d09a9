import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from tests.support import ROOT
from tests.support.builders import call, flow, job, resource, secret, value
from tests.support.cluster import ClusterRun, wait_for
from tests.support.schedules import ended, miss_ticks
from tests.support.witness import witnessed

BERLIN = ZoneInfo("Europe/Berlin")
TICK = flow(value("a", "${{ run.scheduledAt }}"), output="${{ steps.a.output }}")


def test_missed_ticks_make_one_run_each_on_both_clock_changes_or_else_only_the_latest(namespace):
    on_both_days = {"cron": "30 2 * 3,10 0L", "timezone": "Europe/Berlin"}
    kinds = {"each": {"catchUp": True}, "latest": {}, "suspended": {"suspend": True}}
    namespace.apply(
        *(resource("Workflow", name, TICK | {"triggers": [on_both_days | own]}) for name, own in kinds.items())
    )
    for name in ("each", "latest", "each"):
        miss_ticks(namespace, name, (now := datetime.now(UTC)) - timedelta(days=372))
        wait_for(lambda name=name, now=now: namespace.get("workflows", name)["status"]["nextTick"] > now.isoformat())
    ticks = {name: [] for name in kinds}
    for run in ended(namespace, len(namespace.objects("runs"))):
        ticks[run["spec"]["workflow"]].append(datetime.fromisoformat(run["status"]["output"]).astimezone(BERLIN))
    assert {f"{tick:%m %H:%M}" for tick in ticks["each"]} == {"03 03:00", "10 02:30"}
    assert len({tick.date() for tick in ticks["each"]}) == len(ticks["each"])
    assert (ticks["latest"], ticks["suspended"]) == ([max(ticks["each"])], [])


def test_a_webhook_takes_either_token_and_makes_one_run_for_each_key(namespace):
    trigger = {
        "webhook": "paid",
        "tokenSha256": hashlib.sha256(b"s3cret").hexdigest(),
        "params": {"order": "${{ request.body.order }}", "headers": "${{ request.headers }}", "count": "${{ '3' }}"},
    }
    params = {"order": {}, "headers": {"type": "object"}, "count": {"type": "integer"}}
    namespace.apply(resource("Workflow", "w", flow(value("a", 1), params=params, triggers=[trigger])))

    def post(token="", key=None, hook="paid", body=None, **query):
        path = f"/api/v1/namespaces/{namespace.name}/workflows/w/hooks/{hook}"
        headers = {"Idempotency-Key": key} if key else {}
        return namespace.cluster.api(
            path, method="POST", token=token, headers=headers, json=body or {"order": "${{ 1 }}"}, params=query
        )

    viewer = namespace.token_with("perdure-view")
    refused = post(), post("wrong"), post("s3cret", hook="other"), post(viewer), post("s3cret", body={"no": 1})
    assert [each.status_code for each in refused] == [401, 401, 401, 403, 422]
    [said] = {each.json()["detail"] for each in refused[:3]}
    assert "no such webhook" in said
    with ThreadPoolExecutor() as senders:
        assert (
            len({each.raise_for_status().json()["uid"] for each in senders.map(post, ["s3cret"] * 4, ["k"] * 4)}) == 1
        )
    assert [post("s3cret", "k").status_code, post(None).status_code] == [200, 201]
    runs = ended(namespace, 2)
    assert [run["spec"]["params"]["count"] for run in runs] == [3, 3]
    assert ([run["spec"]["params"]["order"] for run in runs], "s3cret" in json.dumps(runs)) == (["${{ 1 }}"] * 2, False)


def test_the_nightly_backup_is_restored_compared_and_announced_and_two_never_overlap(namespace, witness):
    examples = ROOT / "examples"
    namespace.apply(secret("alerts", url="json://witness:8000/told"))
    namespace.kubectl("apply", "-f", examples / "shop-database.yaml", "-f", examples / "nightly-backup.yaml")
    namespace.kubectl("wait", "pod/shop-database", "--for", "condition=Ready", "--timeout=120s")
    # Two nights, of which one may be an hour longer.
    miss_ticks(namespace, "nightly-backup", datetime.now(UTC) - timedelta(days=2, hours=1, minutes=1))
    runs = [namespace.read(f"runs/{run['metadata']['uid']}") for run in ended(namespace, 2)]
    first, second, *_ = sorted(runs, key=lambda run: run["startedAt"])
    assert (first["output"], second["output"]) == ({"rows": 1000}, {"rows": 1000})
    assert (first["finishedAt"] < second["startedAt"], witness.heard()["told"] >= 2) == (True, True)
    wait_for(lambda: not namespace.objects("persistentvolumeclaims", api="v1"))


def test_a_resumed_parent_resumes_its_child_in_its_workspace_and_old_runs_are_deleted(namespace, witness):
    body = """
        import os, perdure_worker
        ctx.effect("charge", lambda: tell("charged") and open(os.environ["PERDURE_WORKSPACE"] + "/f", "w").write("1"))
        if tell("tried") == 1:
            raise perdure_worker.NonRetryable("not yet")
        return int(open(os.environ["PERDURE_WORKSPACE"] + "/f").read())
    """
    child = flow(witnessed("pay", body), workspace={}, output="${{ steps.pay.output }}", retention={"run": 0})
    namespace.apply(resource("Workflow", "child", child))
    namespace.start(flow(call("c", "child"), output="${{ steps.c.output }}")).ends("FAILED")
    namespace.apply(resource("Run", "again", {"resume": {"run": "run"}}))
    assert (ClusterRun(namespace, "again").ends()["output"], witness.heard()["charged"]) == (1, 1)
    wait_for(lambda: [run["metadata"]["name"] for run in namespace.objects("runs")] == ["again", "run"])


def test_a_retry_is_listed_with_its_workflow_and_an_invalid_workflow_has_a_metric_and_a_page(cluster, namespace):
    broken = resource("Workflow", "named", flow(value("a", "${{ 1 / 0 }}")))
    namespace.apply(broken, resource("Run", "first", {"workflow": "named"}))
    ClusterRun(namespace, "first").ends("FAILED")
    namespace.apply(resource("Run", "again", {"resume": {"run": "first"}}), resource("Run", "waits", {"workflow": "b"}))
    ClusterRun(namespace, "again").ends("FAILED")
    ClusterRun(namespace, "waits").says("waiting for Workflow")
    rows = namespace.kubectl("get", "prun", "--no-headers").splitlines()
    assert [row.split()[:2] for row in rows] == [["again", "named"], ["first", "named"], ["waits", "b"]]

    series = f'perdure_workflows_invalid{{namespace="{namespace.name}",workflow="named"}} 1.0'
    namespace.apply(resource("Workflow", "named", flow(value("a", "${{ steps.b.output }}"))))
    wait_for(lambda: series in cluster.metrics_of(cluster.leader()))
    signed_in = {"Cookie": f"perdure={namespace.token_with('view')}"}
    page = cluster.api(f"/ui/ns/{namespace.name}/workflows/named", headers=signed_in).raise_for_status().text
    assert [words in page for words in ("It is invalid", "there is no step", ">first<")] == [True] * 3
    namespace.apply(broken)
    wait_for(lambda: series not in cluster.metrics_of(cluster.leader()))


def test_a_workspace_is_claimed_as_written_and_its_run_fails_with_the_cause_when_it_cannot_be_had(namespace):
    wanted = {"storageClassName": "none-such", "accessModes": ["ReadWriteMany"]}
    run = namespace.start(flow(job("a", pod={"startTimeout": "20s"}), workspace={"size": "2Gi", **wanted}))
    assert '"none-such" not found' in run.ends("FAILED")["message"]
    [claim] = namespace.objects("persistentvolumeclaims", api="v1")
    assert (wanted | {"resources": {"requests": {"storage": "2Gi"}}}).items() <= claim["spec"].items()
