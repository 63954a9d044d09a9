"""What clusters have that a friendly one lacks: limits, quotas, evictions, full nodes and volumes that are in use."""

import json
import shlex
import subprocess

import pytest

from tests.support import ROOT
from tests.support.builders import flow, from_secret, job, pool, py, secret, sh, value
from tests.support.cluster import ClusterRun, kubectl, wait_for

ONCE = {"maxAttempts": 1}
NOWHERE = {"nodeSelector": {"no": "node"}}
LIMITS = {
    "type": "Container",
    "min": {"cpu": "50m", "memory": "32Mi"},
    "defaultRequest": {"cpu": "50m", "memory": "64Mi"},
    "default": {"cpu": "1", "memory": "128Mi"},
    "max": {"cpu": "2", "memory": "1Gi"},
}


def core(kind, name, spec):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def event_messages(run, reason):
    return [each["message"] for each in run.namespace.objects("events", api="v1") if each["reason"] == reason]


def bind(namespace, pod, node):
    """As the scheduler does, which may not know that the node is full."""
    path = f"/api/v1/namespaces/{namespace.name}/pods/{pod['metadata']['name']}/binding"
    binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"kind": "Node", "name": node}}
    namespace.cluster.http.post(path, json=binding).raise_for_status()


def test_the_example_and_a_pool_run_under_a_limit_range_and_a_quota(namespace):
    hard = {"pods": 4, "requests.cpu": 1, "requests.memory": "1Gi", "limits.cpu": 4, "limits.memory": "2Gi"}
    namespace.set_quota(hard)
    namespace.apply(core("LimitRange", "limits", {"limits": [LIMITS]}), pool())
    namespace.kubectl("apply", "-f", ROOT / "examples" / "order.yaml")
    pooled = [py(f"p{number}", "import time\ndef main(ctx): time.sleep(1)", pool="warm") for number in range(4)]
    run = namespace.start(flow(*pooled, job("foreign", image="busybox:1.36"), defaults={"retry": ONCE}))
    run.ends()
    ClusterRun(namespace, "order-1").ends()
    [pod] = namespace.cluster.pods(namespace.name, "perdure.dev/pool")
    assert pod["spec"]["containers"][0]["resources"]["requests"] == LIMITS["defaultRequest"]


def test_a_limit_range_with_only_a_maximum_does_not_make_a_step_request_it(namespace):
    namespace.apply(core("LimitRange", "ceiling", {"limits": [{"type": "Container", "max": {"cpu": "5000"}}]}))
    namespace.start(flow(job("a"))).ends()


def test_a_pool_in_a_root_image_starts_with_no_room_for_a_second_pod(namespace):
    namespace.set_quota({"pods": 1})
    namespace.apply(pool(image="busybox:1.36"))
    namespace.start(flow(sh("a", "true", pool="warm"))).ends()


def test_a_failed_pod_makes_room_for_its_own_retry(namespace):
    namespace.set_quota({"count/pods": 1})
    run = namespace.start(flow(sh("a", 'test "$PERDURE_ATTEMPT" = 3')))
    run.ends()


def test_a_step_that_outgrows_its_disk_limit_fails_and_names_it(namespace):
    pod = {"resources": {"limits": {"ephemeral-storage": "8Mi"}}}
    fills = 'head -c 16000000 /dev/zero > "$HOME/blob"; sleep 600'
    steps = sh("leaves", fills), sh("is-killed", f"trap '' TERM; {fills}")
    runs = [namespace.start(flow(step, defaults={"pod": pod, "retry": ONCE}), step["name"]) for step in steps]
    for run in runs:
        assert "8Mi" in run.ends("FAILED", seconds=300)["message"]
        assert (run.journal().one("TASK_FAILED")["data"]["error"]["reason"], run.journal().all("WORKER_LOST")) == (
            "OutOfDisk",
            [],
        )


def test_an_eviction_is_named_in_the_journal_the_message_and_an_event(namespace):
    run = namespace.start(flow(sh("a", 'test "$PERDURE_ATTEMPT" = 2 || sleep 600')))
    run.reaches("TASK_STARTED")
    namespace.set_quota({"pods": 0})
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": (pod := run.pod_of("a"))}}
    namespace.cluster.http.post(f"/api/v1/namespaces/{namespace.name}/pods/{pod}/eviction", json=eviction)
    run.reaches("WORKER_LOST")
    assert "EvictionByEvictionAPI" in run.journal().one("WORKER_LOST")["data"]["reason"]
    assert "EvictionByEvictionAPI" in wait_for(lambda: event_messages(run, "WorkerLost"))[0]
    namespace.lift_quota()
    run.ends()


# A Pod that lacks room on the nodes dismisses the Pods that have started ahead, in every namespace.
@pytest.mark.disruptive
def test_after_a_kubelets_refusal_the_next_pod_comes_later_and_prefers_another_node(namespace):
    run = namespace.start(flow(job("a", pod={"resources": {"requests": {"cpu": 5000}}})))
    [first], node = wait_for(run.pods), namespace.cluster.safe_node
    bind(namespace, first, node)
    [second] = wait_for(lambda: [pod for pod in run.pods() if pod["metadata"]["uid"] != first["metadata"]["uid"]])
    lost, requeued = (run.journal().one(kind)["data"] for kind in ("WORKER_LOST", "TASK_REQUEUED"))
    assert (f"node {node} refused its Pod (OutOfcpu" in lost["reason"], requeued["delay"]) == (True, 2)
    assert {"key": "metadata.name", "operator": "NotIn", "values": [node]} in [
        term["preference"]["matchFields"][0]
        for term in second["spec"]["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    ]


def sidecar(script, **fields):
    probe = {"exec": {"command": ["test", "-e", "/never"]}, "periodSeconds": 2, "failureThreshold": 300}
    store = {"name": "store", "image": "busybox:1.36", "command": ["sh", "-c", script], "startupProbe": probe}
    return job("a", pod={"startTimeout": "20s", "sidecars": [store | fields]})


@pytest.mark.parametrize("ending", ["trap exit TERM; sleep 900 & wait", "exit 3"])
def test_a_sidecar_that_never_gets_ready_is_named_with_its_log_after_one_timeout(namespace, ending):
    step = sidecar(f'echo first; echo "I am $(id -u)"; {ending}', securityContext={"runAsUser": 999})
    run = namespace.start(flow(step))
    message = run.ends("FAILED")["message"]
    assert ('sidecar "store"' in message, message.endswith("I am 999")) == (True, True), message
    assert run.journal().types("a") == ["TASK_SCHEDULED", "TASK_FAILED", "TASK_DEAD_LETTERED"]
    assert run.journal().one("TASK_FAILED")["data"]["error"]["stack"].startswith("first\n")
    wait_for(lambda: not run.pods())


def test_the_log_of_a_sidecar_with_a_secret_stays_in_its_pod_which_is_stopped_and_kept(namespace):
    namespace.apply(secret("db", password="correct-horse"))
    env = [{"name": "PASSWORD", "valueFrom": from_secret("db", "password")}]
    run = namespace.start(flow(sidecar('echo "bad: $PASSWORD"; trap exit TERM; sleep 900 & wait', env=env)))
    command = run.ends("FAILED")["message"].partition("see kubectl ")[2]
    wait_for(lambda: [pod["status"]["phase"] for pod in run.pods()] == ["Failed"])
    assert kubectl(*shlex.split(command)) == "bad: correct-horse\n"
    assert "horse" not in json.dumps([run.object(), run.journal(), event_messages(run, "CannotStartYet")])


@pytest.mark.parametrize("lacks", ["a node", "quota"])
def test_a_start_timeout_that_the_step_sets_ends_its_wait(namespace, lacks):
    if lacks == "quota":
        namespace.set_quota({"pods": 0})
    bounded = job("a", pod=NOWHERE | {"startTimeout": "15s"}, continueOnFailure=True)
    run = namespace.start(flow(bounded, value("rest", 1, needs=["a"])))
    run.ends()
    assert f"within 15s: waiting for {lacks}" in run.journal().one("TASK_FAILED")["data"]["error"]["message"]
    assert f"a: waiting for {lacks}" in wait_for(lambda: event_messages(run, "CannotStartYet"))[0]
    wait_for(lambda: not run.pods())


def test_a_step_has_its_grace_period_when_its_pod_is_deleted(namespace):
    script = """
        test "$PERDURE_ATTEMPT" = 1 || exit 0
        trap 'sleep 33; echo saved; exit' TERM; echo working; sleep 600 & wait
    """
    run = namespace.start(flow(sh("a", script, gracePeriod="2m")))
    wait_for(lambda: run.journal() and run.log("a"))
    namespace.kubectl("delete", "pod", run.pod_of("a"), "--wait=false")
    run.ends()
    assert (run.log("a"), run.journal().one("WORKER_LOST")["data"]["reason"]) == (
        "working\nsaved\n",
        "its Pod was deleted",
    )


@pytest.fixture
def image_with_a_user(clusterctl, tmp_path):
    (tmp_path / "Dockerfile").write_text(
        "FROM busybox:1.36\n"
        "RUN echo 'app:x:1000:1000::/app:/bin/sh' >> /etc/passwd && mkdir /app && chown 1000:1000 /app\n"
        "USER 1000\n"
    )
    subprocess.run([clusterctl, "build", tag := "localhost/perdure-test-user:1", tmp_path], check=True)
    return tag


def test_an_image_keeps_its_user_and_home_and_shares_a_workspace_with_others(namespace, image_with_a_user):
    writes = 'mkdir -p "$PERDURE_WORKSPACE/out"; echo >> "$PERDURE_WORKSPACE/out/all"; touch "$HOME/own"; '
    says = 'echo "$(id -u) ${USER:-$(id -un)} $HOME"'
    images = {"ours": {}, "kept": {"image": image_with_a_user}, "root": {"image": "busybox:1.36"}}
    steps = [sh(name, writes + says, **image) for name, image in images.items()]
    namespace.apply(pool(image=image_with_a_user))
    run = namespace.start(flow(*steps, workspace={}, parallelism=1, defaults={"retry": ONCE}))
    pooled = namespace.start(flow(sh("a", says, pool="warm")), "pooled")
    run.ends()
    pooled.ends()
    usual, kept = "65532 perdure /perdure/home\n", "1000 app /app\n"
    assert [*map(run.log, images), pooled.log("a")] == [usual, kept, usual, kept]
    assert run.journal().types("root") == ["TASK_SCHEDULED", "TASK_LEASED", "TASK_STARTED", "TASK_SUCCEEDED"]


def test_a_tab_in_an_error_leaves_the_columns_as_they_are(namespace):
    namespace.start(flow(sh("a", "printf 'left\\tright'; exit 1", retry=ONCE))).ends("FAILED")
    assert "left right" in namespace.kubectl("get", "prun", "-o", "wide")


def test_a_pod_waits_for_a_volume_that_another_node_has(namespace):
    """No driver serves the volume, so the test attaches it."""
    nodes = kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}").split()[:2]
    sized = {"accessModes": ["ReadWriteOnce"], "storageClassName": namespace.name}
    disk = {"capacity": {"storage": "1Gi"}, "csi": {"driver": "disk.example", "volumeHandle": namespace.name}}
    namespace.apply(core("PersistentVolume", namespace.name, sized | disk))
    try:
        steps = [job(f"on-{n}", pod={"nodeSelector": {"kubernetes.io/hostname": node}}) for n, node in enumerate(nodes)]
        run = namespace.start(flow(*steps, workspace=sized))

        def attachment():
            listed = json.loads(kubectl("get", "volumeattachments", "-o", "json"))["items"]
            return next(
                (each for each in listed if each["spec"]["source"]["persistentVolumeName"] == namespace.name), 0
            )

        attached = ("--subresource=status", "--type=merge", "-p", '{"status": {"attached": true}}')
        kubectl("patch", "volumeattachment", wait_for(attachment)["metadata"]["name"], *attached)
        wait_for(
            lambda: any("waiting for a volume" in each.get("message", "") for each in run.status().get("tasks", ()))
        )
    finally:
        kubectl("delete", "persistentvolume", namespace.name, "--wait=false")
