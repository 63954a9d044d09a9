import pytest

from perdure.core.model.chaos import FROM_OUTSIDE, OF_THE_ENGINE
from tests.support.builders import approval, call, flow, job, resource
from tests.support.cluster import OPERATOR, SYSTEM, ClusterRun, wait_for
from tests.support.scenarios import (
    FIRED_BY_SEED_7,
    LIBRARY,
    TYPES,
    at_every_point,
    failed,
    fired,
    performances,
    points_of,
    scenario,
    seeded,
)
from tests.support.witness import witnessed

OF_A_WORKER = [kind for kind in TYPES if kind not in OF_THE_ENGINE]
KILL = {"type": "worker-kill"}


def verdict_of(namespace, name="trial"):
    def poll():
        body = namespace.get("scenarios", name)
        is_current = body["status"]["observedGeneration"] == body["metadata"]["generation"]
        return is_current and body["status"]["phase"] != "RUNNING" and body["status"]

    return wait_for(poll, 200)


def tells(name):
    return witnessed(name, "ctx.effect('work', lambda: tell(ctx.task))")


def assert_lands_at_every_point(namespace, witness, kind):
    namespace.apply(at_every_point(kind, tells))
    verdict = verdict_of(namespace, kind)
    assert (failed(verdict), fired(verdict)) == ({}, {(kind, point, 1) for point in points_of(kind)})
    assert witness.heard() == performances(kind)
    wait_for(lambda: all(pod["status"]["phase"] == "Failed" for pod in ClusterRun(namespace, verdict["run"]).pods()))


def test_the_scenarios_of_the_library_pass_and_deleted_pods_are_found_by_their_leases(namespace):
    namespace.kubectl("apply", *(f"--filename={LIBRARY / kind}.yaml" for kind in OF_A_WORKER))
    verdicts = {kind: verdict_of(namespace, kind) for kind in OF_A_WORKER}
    assert {kind: failed(verdict) for kind, verdict in verdicts.items()} == {kind: {} for kind in OF_A_WORKER}
    namespace.kubectl("wait", "pscn", "--all", "--for", "condition=Complete", "--timeout=60s")

    journal = ClusterRun(namespace, verdicts["pod-delete"]["run"]).journal()
    for _, task, _ in fired(verdicts["pod-delete"]):
        assert journal.has_in_order(
            "FAULT_INJECTED", "TASK_LEASE_EXPIRED", "TASK_REQUEUED", "SIDE_EFFECT_SKIPPED", task=task
        )
    assert {event["data"]["reason"] for event in journal.all("WORKER_LOST")} == {"it missed 5 heartbeats"}


# A worker does the others to itself, in a Pod as on a laptop, where each is tested at every point.
@pytest.mark.parametrize("kind", sorted(FROM_OUTSIDE - OF_THE_ENGINE))
def test_a_fault_from_outside_lands_at_every_point(namespace, witness, kind):
    assert_lands_at_every_point(namespace, witness, kind)


def test_a_seed_fires_the_faults_that_it_fires_on_a_laptop(namespace, perdure):
    [verdict] = perdure.json("chaos", perdure.write(seeded(6)), "--cluster", "-n", namespace.name)
    assert fired(verdict) == FIRED_BY_SEED_7
    assert [each["phase"] for each in namespace.read_all("scenarios")] == ["PASSED"]


def test_a_scenario_waits_for_its_workflow_and_runs_again_when_it_is_changed(namespace):
    trial = resource("Scenario", "trial", {"workflow": "flow", "faults": [KILL]})
    namespace.apply(trial)
    wait_for(lambda: namespace.get("scenarios", "trial")["status"].get("message"))
    assert 'waiting for Workflow "flow"' in namespace.kubectl("get", "pscn")
    namespace.apply(resource("Workflow", "flow", flow(job("a"))))
    first = verdict_of(namespace)
    trial["spec"]["expect"] = {"maxRetries": 0}
    namespace.apply(trial)
    second = verdict_of(namespace)
    assert (first["phase"], second["phase"], second["message"]) == ("PASSED", "FAILED", "maxRetries: 1, of at most 0")
    namespace.kubectl("delete", "pscn", "trial")
    wait_for(lambda: not namespace.objects("runs"))


@pytest.mark.parametrize(
    ("fault", "said"),
    [({"type": kind}, "needs the Helm value chaos.engineFaults") for kind in sorted(OF_THE_ENGINE)]
    + [(KILL | {"step": "b"}, 'the workflow has no step "b"')],
)
def test_a_scenario_that_may_not_or_cannot_fire_fails_without_a_run(namespace, fault, said):
    namespace.apply(scenario(flow(job("a")), fault))
    verdict = verdict_of(namespace)
    assert (verdict["phase"], said in verdict["message"], namespace.kubectl("get", "prun")) == ("FAILED", True, "")


def test_a_scenario_touches_no_other_run_even_one_that_names_it_as_its_owner(namespace, witness):
    spec = flow(witnessed("a", "tell(ctx.run); hold('go')"))
    bystander = namespace.start(spec, "bystander")
    witness.hears("bystander")
    namespace.apply(scenario(spec, {"type": "pod-evict"}))
    run = wait_for(lambda: namespace.get("scenarios", "trial")["status"].get("run"))
    forged = resource("Run", "forged", {"workflowSpec": spec})
    forged["metadata"]["ownerReferences"] = ClusterRun(namespace, run).object()["metadata"]["ownerReferences"]
    namespace.apply(forged)
    witness.hears(run)
    witness.tell("go")
    bystander.ends()
    ClusterRun(namespace, "forged").ends("FAILED")
    assert (verdict_of(namespace)["phase"], bystander.journal().all("WORKER_LOST")) == ("PASSED", [])


@pytest.mark.disruptive
def test_with_the_helm_switch_the_engine_is_hit_and_loses_nothing(cluster, namespace, witness):
    with cluster.reconfigured() as values:
        cluster.install(values | {"chaos": {"engineFaults": True}})
        assert_lands_at_every_point(namespace, witness, "db-disconnect")
        namespace.kubectl("apply", "-f", LIBRARY / "operator-kill.yaml")
        assert failed(verdict_of(namespace, "operator-kill")) == {}
        [status] = cluster.pods(SYSTEM, OPERATOR)[0]["status"]["containerStatuses"]
        assert (status["restartCount"], status["lastState"]["terminated"]["exitCode"]) == (1, 137)


def test_a_scenarios_mocks_reach_its_children_and_no_misspelt_one_or_one_of_an_approval_is_taken(namespace, witness):
    child = flow(witnessed("pay", "tell('paid')", sideEffects=True), output="${{ steps.pay.output }}")
    namespace.apply(resource("Workflow", "child", child))
    spec = flow(call("kid", "child"), tells("note") | {"needs": ["kid"]}, output="${{ steps.kid.output }}")
    approved = flow(approval("review"), tells("deploy") | {"needs": ["review"]})
    namespace.apply(
        scenario(spec, KILL, mocks=[{"step": "kid.pay", "output": 7}], expect={"output": 7}),
        scenario(spec, KILL, name="misspelt", mocks=[{"step": "kid.pya"}]),
        scenario(approved, KILL, name="approved", mocks=[{"step": "review"}]),
    )
    assert verdict_of(namespace)["phase"] == "PASSED"
    assert 'has no step "kid.pya"' in verdict_of(namespace, "misspelt")["message"]
    assert "no mock may stand in for an approval" in str(verdict_of(namespace, "approved"))
    assert witness.heard() == {"note": 1}
