"""A local step never gets the user's own rights or variables in place of those that it asked for."""

import pytest

from tests.support.builders import call, flow, http, kubernetes, pool, resource, sh
from tests.support.web import serving

ACCOUNT = {"serviceAccountName": "reader"}
TOUCH = sh("act", "touch witness")
SHOW = sh("act", "echo $KUBECONFIG ${KUBERNETES_SERVICE_HOST-unset} >witness")
APPLY = kubernetes("apply", "apply", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}})
ENTRYPOINT = {"name": "say", "image": "registry.example/say", "run": {"args": ["touch", "witness"]}}


def workflow(*steps, name="main", **fields):
    return resource("Workflow", name, flow(*steps, **fields))


@pytest.mark.parametrize(
    ("resources", "said"),
    [
        ([workflow(TOUCH, call("c", "child")), workflow(APPLY, name="child")], 'step "apply" is a kubernetes step'),
        ([workflow(TOUCH, APPLY)], 'step "apply" is a kubernetes step'),
        ([workflow(TOUCH, ENTRYPOINT)], 'step "say" runs the entrypoint of its image'),
    ],
    ids=["child", "kubernetes", "entrypoint"],
)
def test_a_run_is_refused_before_anything_starts(perdure, resources, said):
    refused = perdure("run", perdure.write(*resources), "--workflow", "main", status=2)
    assert (said in refused.stderr, (perdure.folder / "witness").exists()) == (True, False)


def test_a_scenario_is_refused_too(perdure):
    scenario = resource("Scenario", "s", {"workflow": "main", "faults": [{"type": "worker-kill"}]})
    file = perdure.write(workflow(TOUCH, APPLY), scenario)
    assert "is a kubernetes step" in perdure("chaos", file, status=2).stderr


@pytest.mark.parametrize(
    "resources",
    [
        [workflow(SHOW | {"pod": ACCOUNT})],
        [workflow(SHOW, defaults={"pod": ACCOUNT})],
        [workflow(SHOW | {"pool": "warm"}), pool(pod=ACCOUNT)],
        [workflow(call("c", "child")), workflow(SHOW | {"pod": ACCOUNT}, name="child")],
    ],
    ids=["step", "defaults", "pool", "child"],
)
def test_a_step_of_a_service_account_runs_with_no_way_into_the_users_cluster(perdure, resources):
    perdure.env |= {"KUBECONFIG": "mine", "KUBERNETES_SERVICE_HOST": "cluster.invalid"}
    done = perdure("run", perdure.write(*resources), "--workflow", "main")
    assert 'this machine has no ServiceAccount "reader"' in done.stderr
    assert (perdure.folder / "witness").read_text() == "/dev/null unset\n"


@pytest.mark.parametrize(
    ("step", "said"), [(APPLY, "in a cluster"), (APPLY | {"pool": "warm"}, "in a cluster"), (ENTRYPOINT, '"command"')]
)
async def test_a_worker_outside_a_pod_refuses_what_needs_one(laptop, tmp_path, step, said):
    run = await laptop.run(flow(step), pool())
    assert (run.phase, said in run.error, (tmp_path / "witness").exists()) == ("FAILED", True, False)


async def test_a_step_does_not_start_without_the_secret_of_its_env_from(laptop, tmp_path):
    run = await laptop.run(flow(TOUCH | {"pod": {"envFrom": [{"secretRef": {"name": "db"}}]}}))
    assert ('Secret "db" not found' in run.error, (tmp_path / "witness").exists()) == (True, False)


async def test_a_request_runs_under_a_default_account_since_it_uses_no_kubeconfig(laptop):
    with serving() as site:
        run = await laptop.run(flow(http("get", site.url), defaults={"pod": ACCOUNT}))
    assert (run.phase, len(site.asked)) == ("SUCCEEDED", 1)


async def test_the_commands_own_credentials_reach_no_step(laptop, monkeypatch):
    for name in ("PERDURE_TOKEN", "perdure_token", "Perdure_Database_Url"):
        monkeypatch.setenv(name, "the-users-own")
    steps = sh("alone", "env"), sh("pooled", "env", pool="warm")
    run = await laptop.run(flow(*steps), pool())
    log = await run.log()
    assert (log.count("PERDURE_OUTPUT="), "the-users-own" in log, "PERDURE_DATABASE_URL" in log) == (2, False, False)


async def test_a_step_of_the_default_service_account_runs_with_no_kubeconfig(laptop, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "mine")
    step = sh("a", "echo $KUBECONFIG >$PERDURE_OUTPUT", pod={"serviceAccountName": "default"})
    assert (await laptop.run(flow(step, output="${{ steps.a.output }}"))).output == "/dev/null"
