"""`kubernetes` steps against a real API server, with the manifests of their page in the manual."""

import json
import re

import pytest
from ruamel.yaml import YAML

from tests.support import ROOT
from tests.support.builders import flow, kubernetes, loop, pool, py, resource, secret, uses
from tests.support.cluster import CONTAINER_SECURITY, POD_SECURITY, ClusterRun, kubectl, wait_for

BLOCKS = re.findall(r"^```yml\n(.*?)^```", (ROOT / "docs" / "kubernetes.md").read_text(), re.M | re.S)
AS_DEPLOYER = {"pod": {"serviceAccountName": "deployer"}}


@pytest.fixture(autouse=True)
def manual(namespace):
    namespace.kubectl("apply", "-f", "-", stdin="---\n".join(BLOCKS))


def submit(namespace, name, **spec):
    namespace.create(resource("Run", name, spec))
    return ClusterRun(namespace, name)


def migration(**fields):
    """The manual's step that creates a Job."""
    spec = YAML(typ="safe").load(BLOCKS[2])["spec"]
    return spec | {"steps": [spec["steps"][0] | fields]}


def jobs(namespace):
    return namespace.objects("jobs", api="batch/v1")


def grant(namespace, *rules):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "deployer"}}
    namespace.apply(role | {"rules": [{"apiGroups": ["*"], "resources": on, "verbs": verbs} for on, verbs in rules]})


def named(kind, name, api="v1", **fields):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, **fields}


def test_a_deployment_is_rolled_out_and_waited_for_and_a_rollout_that_fails_is_rolled_back(namespace):
    container = {"name": "shop", "image": "busybox:1.36", "command": ["sleep", "999"], "imagePullPolicy": "Never"}
    pod = {
        "terminationGracePeriodSeconds": 0,
        "securityContext": POD_SECURITY,
        "containers": [container | {"securityContext": CONTAINER_SECURITY}],
    }
    labels = {"app": "shop"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    namespace.apply(named("Deployment", "shop", "apps/v1", spec=spec | {"minReadySeconds": 2}))
    namespace.kubectl("rollout", "status", "deployment/shop")

    def serving():
        pods = (each for each in namespace.cluster.pods(namespace.name, "app=shop"))
        live = (each for each in pods if "deletionTimestamp" not in each["metadata"])
        return [(each["spec"]["containers"][0]["image"], each["status"]["phase"]) for each in live]

    namespace.start(flow(uses("shared", "roll-out", {"image": "python:3.12-slim"}))).ends()
    assert serving() == [("python:3.12-slim", "Running")]

    namespace.kubectl("patch", "deployment/shop", "-p", '{"spec": {"progressDeadlineSeconds": 3}}')
    bad = submit(namespace, "bad", workflow="roll-out", params={"image": "localhost/missing:1"})
    assert "ProgressDeadlineExceeded" in bad.ends("FAILED")["message"]
    assert (serving(), len(bad.journal().all("TASK_SUCCEEDED", "deploy/undo"))) == (
        [("python:3.12-slim", "Running")],
        1,
    )


def test_a_step_that_is_killed_while_it_waits_on_a_job_creates_no_second_one(namespace):
    run = submit(namespace, "run", workflow="migrate", params={"seconds": 999})
    wait_for(lambda: "waiting for Job" in ((run.journal().all("TASK_STARTED") and run.log("migrate")) or ""))
    killed = ("sh", "-c", "kill -KILL -1; kill -KILL $$")
    namespace.kubectl("exec", run.pod_of("migrate"), "--", *killed, check=False)
    run.reaches("SIDE_EFFECT_SKIPPED")
    # A worker that is told to leave must not take its Job along.
    namespace.kubectl("delete", "pod", run.pod_of("migrate"), "--wait=false")
    run.reaches("SIDE_EFFECT_SKIPPED", times=2)
    [job] = jobs(namespace)
    assert "deletionTimestamp" not in job["metadata"]
    namespace.kubectl("patch", "job", job["metadata"]["name"], "-p", '{"spec": {"activeDeadlineSeconds": 1}}')
    namespace.kubectl("delete", "pods", "-l", "job-name", "--force", "--grace-period=0")
    assert f'"failIf" is true of Job "{job["metadata"]["name"]}"' in run.ends("FAILED")["message"]
    assert len(jobs(namespace)) == 1


def test_a_worker_that_dies_before_it_has_recorded_its_job_leaves_one_job(namespace):
    fault = {"type": "worker-kill", "at": "before-effect-record"}
    namespace.create(resource("Scenario", "killed", {"workflow": "migrate", "faults": [fault]}))
    namespace.kubectl("wait", "pscn/killed", "--for", "condition=Finished", "--timeout=120s")
    status = namespace.get("scenarios", "killed")["status"]
    [run] = (ClusterRun(namespace, each["metadata"]["name"]) for each in namespace.objects("runs"))
    [job] = jobs(namespace)
    assert (status["phase"], run.ends()["output"]) == ("PASSED", job["metadata"]["name"])
    assert (len(run.journal().all("WORKER_LOST")), job["status"]["succeeded"]) == (1, 1)


def test_a_job_that_fails_is_kept_and_a_retry_creates_another(namespace):
    spec = migration(retry={"maxAttempts": 2, "delay": 0}) | {"params": {"seconds": {"default": "no number"}}}
    namespace.start(spec).ends("FAILED")
    assert [job["status"]["failed"] for job in jobs(namespace)] == [1, 1]


def test_a_resume_takes_over_the_job_that_is_still_running_and_a_cancel_deletes_it(namespace):
    grant(namespace, (["jobs"], ["create"]))
    first = submit(namespace, "first", workflow="migrate", params={"seconds": 999})
    refusal = first.ends("FAILED")["message"]
    assert f'{namespace.name}:deployer" cannot get resource "jobs"' in refusal
    [job] = jobs(namespace)

    grant(namespace, (["jobs"], ["create", "get", "delete"]))
    second = submit(namespace, "second", resume={"run": "first"})
    wait_for(lambda: second.journal().all("TASK_STARTED") and "waiting for Job" in second.log("migrate"))
    assert [each["metadata"]["uid"] for each in jobs(namespace)] == [job["metadata"]["uid"]]
    second.patch({"cancel": True})
    assert "outcome unknown" in second.ends("CANCELLED")["message"]
    wait_for(lambda: all("deletionTimestamp" in each["metadata"] for each in jobs(namespace)), 5)


def test_every_action_works_in_a_pool_on_computed_custom_and_cluster_scoped_objects(namespace):
    group = f"{namespace.name}.example"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = named("CustomResourceDefinition", f"mice.{group}", "apiextensions.k8s.io/v1")
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    names = {"kind": "Mouse", "plural": "mice"}
    whole = definition | {"spec": {"group": group, "scope": "Namespaced", "names": names, "versions": versions}}
    mouse, text = named("Mouse", "${{ item.metadata.name }}", f"{group}/v1"), "a\nkind: Secret ${{ 1 }}"
    listed = [named("Mouse", name, f"{group}/v1", spec={"text": text, "tags": [], "gone": 1}) for name in "ab"]
    warm = {"pool": "warm"}
    steps = [
        py("computed", f"def main(ctx): return {listed!r}", **warm),
        kubernetes("define", "apply", whole, step=warm),
        loop(
            "each",
            kubernetes("create", "create", "${{ item }}", step=warm),
            kubernetes("merge", "patch", mouse | {"spec": {"gone": "${{ null }}"}}, step=warm | {"needs": ["create"]}),
            kubernetes(
                "add",
                "patch",
                mouse,
                operations=[{"op": "add", "path": "/spec/tags/-", "value": "${{ index }}"}],
                until="${{ object.spec.tags == [index] }}",
                step=warm | {"needs": ["merge"]},
            ),
            over="${{ steps.computed.output }}",
            output="${{ steps.add.output.spec }}",
            needs=["define"],
        ),
        kubernetes("remove", "delete", definition, step=warm | {"needs": ["each"]}),
        kubernetes("again", "delete", definition, step=warm | {"needs": ["remove"]}),
    ]
    grant(namespace, (["mice"], ["*"]))
    about = (f"--serviceaccount={namespace.name}:deployer", f"--clusterrole={group}")
    kubectl("create", "clusterrole", group, "--verb=*", "--resource=crd", f"--resource-name=mice.{group}")
    kubectl("create", "clusterrolebinding", group, *about)
    try:
        namespace.apply(pool(**AS_DEPLOYER))
        status = namespace.start(flow(*steps, output="${{ steps.each.output }}")).ends()
        assert status["output"] == [{"text": text, "tags": [index]} for index in (0, 1)]
        assert "not found" in kubectl("get", "crd", f"mice.{group}", check=False)
    finally:
        kubectl(
            "delete", f"clusterrole/{group}", f"clusterrolebinding/{group}", f"crd/mice.{group}", "--ignore-not-found"
        )


def test_a_step_waits_for_a_secret_and_none_of_its_values_leaves_the_step(namespace):
    grant(namespace, (["secrets"], ["get", "watch", "patch"]))
    reference = named("Secret", "late")
    steps = [
        kubernetes("await", "get", reference, until="${{ has(object.data.token) }}"),
        kubernetes("spoil", "patch", reference | {"unknown": 1}, step={"needs": ["await"]}),
    ]
    run = namespace.start(flow(*steps, defaults=AS_DEPLOYER))
    wait_for(lambda: run.journal().all("TASK_STARTED") and "does not exist" in run.log("await"))
    namespace.apply(secret("late", token="hunter2hunter2"))
    run.ends("FAILED")
    journal = run.journal()
    assert journal.output_of("await")["metadata"]["name"] == "late"
    stored = json.dumps([list(journal), run.log("await"), run.log("spoil")])
    assert (re.findall("hunter2|aHVudGVy", stored), "reason is withheld" in stored) == ([], True)


def test_a_mistake_fails_its_step_with_the_cause_and_leaves_no_doubt(namespace):
    grant(namespace, (["serviceaccounts"], ["*"]))
    account, tolerated = named("ServiceAccount", "default"), {"continueOnFailure": True}
    steps = {
        'Set "pod.serviceAccountName"': kubernetes("nobody", "get", account, step=tolerated),
        "field not declared": kubernetes("field", "apply", account | {"sercets": []}, step=tolerated | AS_DEPLOYER),
        "merge key": kubernetes("key", "patch", account | {"secrets": [{}]}, step=tolerated | AS_DEPLOYER),
        "already exists": kubernetes("taken", "create", account, step=tolerated | AS_DEPLOYER),
    }
    namespace.apply(account | {"secrets": [{"name": "a"}]})
    (run := namespace.start(flow(*steps.values()))).ends()
    for said, step in steps.items():
        message = run.journal().death_of(step["name"])["error"]["message"]
        assert (said in message, "outcome unknown" in message) == (True, False), message
