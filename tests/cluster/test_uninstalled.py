"""The cluster without its operator. Tests can then step through the operator's parts against the real API server."""

import asyncio
from datetime import timedelta
from types import SimpleNamespace

import pytest

from perdure.engine.controllers.dispatcher import Dispatcher
from perdure.engine.controllers.lease_expiry import LeaseMonitor
from perdure.engine.ports import Tenant
from perdure.kube.client import FROM_THE_CACHE, Client, Login
from perdure.kube.events import EventRecorder
from perdure.kube.objectless import ObjectlessRuns
from perdure.kube.pods.launcher import PodLauncher
from perdure.kube.pods.template import Installation
from perdure.kube.pods.workspaces import Workspaces
from perdure.kube.reconcilers.acceptance import Acceptance
from perdure.kube.reconcilers.pods import PodReconciler
from perdure.kube.reconcilers.pools import PoolReconciler
from perdure.kube.reconcilers.resync import Resync
from perdure.kube.reconcilers.run_cleaner import RunCleaner
from perdure.kube.reconcilers.run_status import RunStatusWriter
from perdure.kube.reconcilers.runs import RunReconciler
from perdure.kube.reconcilers.scenarios import ScenarioReconciler
from perdure.kube.reconcilers.watches import Watch
from perdure.kube.reconcilers.work_queues import WorkQueues
from perdure.kube.reconcilers.workflows import WorkflowReconciler
from perdure.store import gauges
from perdure.store import runs as stored
from perdure.store.dispatch.launches import Caps
from perdure.store.retention import Lifetimes
from tests.support.builders import flow, job, resource, sh, value, wait
from tests.support.certificates import renewed
from tests.support.cluster import ClusterRun, helm, kubectl, wait_for
from tests.support.postgres import sql
from tests.support.rig import turn
from tests.support.scenarios import scenario

pytestmark = pytest.mark.disruptive

SMALL = {"requests": {"cpu": "10m"}}
UNSCHEDULABLE = flow(job("a", pod={"nodeSelector": {"no": "node"}}))


@pytest.fixture(scope="module", autouse=True)
def interrupted(cluster):
    """A Run that was under way at the uninstall. One that had ended must have its journal afterwards."""
    with cluster.restricted_namespace() as kept, cluster.restricted_namespace() as doomed:
        (ended := kept.start(flow(value("a", 1)))).ends()
        (running := doomed.start(flow(sh("a", "sleep 900")))).reaches("TASK_STARTED")
        wait_for(lambda: running.status()["phase"] == "RUNNING")
        journal = ended.journal()
        with cluster.reconfigured():
            helm("uninstall", "perdure", "--wait", "--cascade=foreground")
            yield running
        assert ended.journal() == journal


@pytest.fixture
def namespace(cluster):
    with cluster.restricted_namespace() as created:
        yield created
        created.kubectl("delete", "pscn,prun", "--all")


@pytest.fixture
async def parts(cluster, namespace, rig, tmp_path):
    (authority := tmp_path / "ca.crt").write_text(renewed()["ca.crt"])

    async def log_in():
        return Login(str(cluster.http.base_url))

    async with Client(log_in) as client:
        engine, objectless = rig.engine, ObjectlessRuns(client, rig.engine, None)
        workflows = WorkflowReconciler(client, engine, objectless)
        scenarios = ScenarioReconciler(client, engine, workflows, may_hit_the_engine=False)
        acceptance, status = Acceptance(client, engine, workflows, scenarios, None), RunStatusWriter(client, engine)
        workspaces, recorder = Workspaces(client, engine.db, Lifetimes()), EventRecorder(client, engine)
        runs = RunReconciler(client, engine, acceptance, status, recorder)
        installation = Installation("https://nowhere", "worker", "Never", ["pull"], SMALL, authority)
        launcher = PodLauncher(client, engine, runs.may_execute, workspaces, installation, recorder)
        pools = PoolReconciler(client, engine, installation, None)
        dispatcher = Dispatcher(engine, launcher, Caps(9, 9))
        pods = PodReconciler(client, engine, LeaseMonitor(engine, None), launcher, recorder, dispatcher.wake)
        cleaner = RunCleaner(client, engine, Lifetimes(run=timedelta(milliseconds=1)), [namespace.name])
        queues = WorkQueues(engine, workflows, runs, scenarios, pools, pods)
        watch = Watch(client, engine.metrics, namespace.name, queues.handlers)
        resync = Resync(client, engine, runs, objectless, workspaces, queues, [watch])
        yield SimpleNamespace(
            runs=runs,
            scenarios=scenarios,
            queues=queues,
            watch=watch,
            dispatcher=dispatcher,
            resync=resync,
            cleaner=cleaner,
        )


async def turn_once_cached(namespace, controller):
    """It lists Runs from the API server's cache, which follows a write a moment later."""

    def versions(**query):
        return {run["metadata"]["resourceVersion"] for run in namespace.objects("runs", **query)}

    wait_for(lambda: versions(**FROM_THE_CACHE) == versions())
    await turn(controller)


async def test_the_resync_makes_progress_without_a_watch_which_is_then_found_dead(namespace, parts):
    run, _ = namespace.start(flow(value("a", 1))), namespace.start(flow(wait("a", signal="go")), "waiting")
    parts.watch.longest_lag = 0
    await turn_once_cached(namespace, parts.resync)
    await turn(parts.queues.runs)
    assert run.status()["phase"] == "SUCCEEDED"
    await turn_once_cached(namespace, parts.resync)
    assert parts.watch.health_problem() == "the watch of runs misses changes"


@pytest.mark.parametrize("is_defined_first", [True, False])
async def test_of_the_runs_that_came_meanwhile_the_newest_replaces_the_others(namespace, parts, rig, is_defined_first):
    deploy = resource("Workflow", "deploy", flow(wait("a", signal="go"), concurrency={"policy": "Replace"}))
    if is_defined_first:
        namespace.apply(deploy)
    # Kubernetes lists them by name.
    names = ["d", "b", "e", "c", "a"]
    namespace.apply(*(resource("Run", name, {"workflow": "deploy"}) for name in names))
    await turn_once_cached(namespace, parts.resync)
    if not is_defined_first:
        await turn(parts.queues.runs)
        namespace.apply(deploy)
        await turn_once_cached(namespace, parts.resync)
    await asyncio.gather(*(take_up() for take_up in (await parts.queues.runs.poll()).jobs.values()))
    while await turn(rig.concurrency):
        pass
    phases = {
        run["metadata"]["name"]: (await stored.view(rig.engine.db, run["metadata"]["uid"])).phase
        for run in namespace.objects("runs")
    }
    assert [name for name in names if phases[name] != "CANCELLED"] == ["a"]


async def test_the_dead_letters_of_a_namespace_that_is_gone_are_not_counted(namespace, parts, rig):
    dies = flow(value("a", "${{ 1 / 0 }}"))
    await parts.runs.reconcile(namespace.start(dies).object())
    for gone in (Tenant("deleted", "one"), Tenant(namespace.name, "before it was made again")):
        await rig.begin(dies, tenant=gone)
    await turn_once_cached(namespace, parts.resync)
    readings = await gauges.read(rig.engine.db, "operator", parts.resync.gone)
    assert [each.labels for each in readings if each.gauge == "dead_letters_pending"] == [[namespace.name, ""]]


async def test_a_refused_run_is_deleted_in_time_only_if_perdure_created_it(namespace, parts):
    for name, labels in (("ours", {"perdure.dev/created-by": "cron"}), ("theirs", {})):
        refused = resource("Run", name, {"workflowSpec": flow(value("a", 1)), "params": {"unknown": 1}})
        namespace.apply(refused | {"metadata": {"name": name, "labels": labels}})
        await parts.runs.reconcile(ClusterRun(namespace, name).object())
    await turn_once_cached(namespace, parts.cleaner)
    assert namespace.kubectl("get", "prun", "-o", "jsonpath={.items[*].metadata.name}") == "theirs"


async def test_a_workspace_that_was_made_just_before_a_crash_is_not_taken_for_a_new_one(namespace, parts, rig):
    await parts.runs.reconcile(namespace.start(UNSCHEDULABLE | {"workspace": {}}).object())
    for _ in range(2):
        sql(rig.url, "UPDATE perdure.runs SET had_a_workspace = false; UPDATE perdure.launches SET is_created = false")
        await turn(parts.dispatcher)
    assert sql(rig.url, "SELECT had_a_workspace FROM perdure.runs") == [(True,)]


async def test_only_a_fresh_look_proves_that_a_run_was_deleted(namespace, parts, rig, monkeypatch):
    run = namespace.start(UNSCHEDULABLE)
    await parts.runs.reconcile(first := run.object())

    async def from_before_it_was_created(_):
        for nothing in ():
            yield nothing

    async def phase_after_a_resync():
        await turn_once_cached(namespace, parts.resync)
        return (await stored.view(rig.engine.db, first["metadata"]["uid"])).phase

    monkeypatch.setattr(parts.watch, "items", from_before_it_was_created)
    assert await phase_after_a_resync() == "QUEUED"
    namespace.kubectl("delete", "prun", "run")
    namespace.start(UNSCHEDULABLE)
    assert (await phase_after_a_resync(), "phase" in run.status()) == ("CANCELLED", False)


@pytest.mark.parametrize("room", [1, 9])
async def test_a_restart_between_creating_a_pod_and_recording_it_makes_one_pod(namespace, parts, rig, room):
    namespace.set_quota({"pods": room})
    await parts.runs.reconcile((run := namespace.start(UNSCHEDULABLE)).object())
    for _ in range(2):
        sql(rig.url, "UPDATE perdure.launches SET is_created = false")
        assert await turn(parts.dispatcher)
    assert sql(rig.url, "SELECT is_created, waiting_for FROM perdure.launches") == [(True, None)]
    [pod] = (each["spec"] for each in run.pods())
    assert (pod["imagePullSecrets"], pod["containers"][0]["resources"]) == ([{"name": "pull"}], SMALL)


async def test_a_journal_that_was_restored_and_has_grown_back_gets_no_pod(namespace, parts, rig):
    run = namespace.start(UNSCHEDULABLE)
    await parts.runs.reconcile(body := run.object())
    sql(rig.url, "SET session_replication_role = replica; UPDATE perdure.events SET time = time + '1 hour'")
    await turn(parts.dispatcher)
    assert (run.pods(), run.conditions()["Stalled"]) == ([], ("True", "JournalLost"))
    assert (await stored.view(rig.engine.db, body["metadata"]["uid"])).seq == run.status()["seq"]
    sql(rig.url, "DELETE FROM perdure.runs")


@pytest.mark.parametrize(("spec", "phase"), [({"cancel": True}, "CANCELLED"), ({"signals": {"go": {}}}, "SUCCEEDED")])
async def test_what_a_run_was_told_while_its_journal_was_lost_holds_when_that_is_back(
    namespace, parts, rig, spec, phase
):
    run = namespace.start(flow(wait("gate", signal="go")))
    await parts.runs.reconcile(body := run.object())
    shift = "SET session_replication_role = replica; UPDATE perdure.events SET time = time + '{} hour'"
    sql(rig.url, shift.format(1))
    run.patch(spec)
    await parts.runs.reconcile(body)
    assert run.conditions()["Stalled"] == ("True", "JournalLost")
    sql(rig.url, f"{shift.format(-1)}; UPDATE perdure.runs SET driver = 'operator'")
    await turn_once_cached(namespace, parts.resync)
    await turn(parts.queues.runs)
    assert (run.status()["phase"], await stored.unfinished(rig.engine.db, "operator")) == (phase, [])


async def test_two_looks_at_a_scenario_of_which_neither_knows_the_other_make_one_run(namespace, parts):
    namespace.apply(scenario(UNSCHEDULABLE, {"type": "worker-kill"}))
    trial = {"metadata": {"namespace": namespace.name, "name": "trial"}}
    await asyncio.gather(parts.scenarios.reconcile(trial), parts.scenarios.reconcile(trial))
    assert len(namespace.kubectl("get", "prun", "-o", "name").split()) == 1


def test_a_namespace_with_a_run_under_way_can_be_deleted(interrupted):
    assert (interrupted.status()["phase"], len(interrupted.pods())) == ("RUNNING", 1)
    kubectl("delete", "namespace", interrupted.namespace.name, "--timeout=180s")
