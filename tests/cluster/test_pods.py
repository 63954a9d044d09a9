"""Steps in real Pods, in a namespace that enforces the `restricted` level."""

import json

import pytest

from tests.support.builders import flow, from_secret, job, py, secret, sh
from tests.support.cluster import wait_for

ONCE = {"maxAttempts": 1}


def test_an_image_with_no_python_has_effects_names_and_its_own_environment(namespace):
    script = """
        test ! -e /var/run/secrets/kubernetes.io && test -z "$LD_LIBRARY_PATH$PYTHONHOME$LC_CTYPE"
        touch "$HOME/writable"
        printf '%s|%s|%s' "$(id -u)" "$(perdure-effect stamp echo once)" "$TEXT" > "$PERDURE_OUTPUT"
    """
    run = namespace.start(flow(sh("a", script, image="busybox:1.36", env={"TEXT": "$(HOME) $$"}, retry=ONCE)))
    run.ends()
    assert run.journal().output_of("a") == "65532|once|$(HOME) $$"


def test_secrets_reach_the_step_and_no_log(namespace):
    namespace.apply(secret("one", key="sk_live_123456"), secret("all", WHOLE="sk_whole_654321"))
    step = sh(
        "a",
        'echo "$KEY $WHOLE ${#KEY}"; exit 1',
        env={"KEY": from_secret("one", "key")},
        pod={"envFrom": [{"secretRef": {"name": "all"}}]},
        retry=ONCE,
    )
    run = namespace.start(flow(step))
    run.ends("FAILED")
    assert run.log("a") == namespace.kubectl("logs", run.pod_of("a")) == "*** *** 14\n"
    assert "sk_" not in json.dumps([run.object(), run.journal(), run.pods()])


def test_a_sidecar_serves_the_step_and_ends_with_it(namespace):
    sidecar = {
        "name": "files",
        "image": "busybox:1.36",
        "command": ["sh", "-c", "echo served > /shared/it; trap exit TERM; sleep 600 & wait"],
        "volumeMounts": (mounts := [{"name": "shared", "mountPath": "/shared"}]),
        "startupProbe": {"exec": {"command": ["test", "-e", "/shared/it"]}, "periodSeconds": 1},
    }
    pod = {"sidecars": [sidecar], "volumes": [{"name": "shared", "emptyDir": {}}], "volumeMounts": mounts}
    run = namespace.start(flow(sh("a", "cat /shared/it", pod=pod)))
    run.ends()
    assert run.log("a") == "served\n"
    wait_for(lambda: not run.pods())


@pytest.mark.parametrize(
    ("fields", "pod", "said"),
    [
        ({"image": "localhost/absent:1"}, {"imagePullPolicy": "Never"}, '"localhost/absent:1"'),
        ({"env": {"KEY": from_secret("stripe", "key")}}, {}, 'secret "stripe" not found'),
        (
            {},
            {
                "volumes": [{"name": "v", "configMap": {"name": "settings"}}],
                "volumeMounts": [{"name": "v", "mountPath": "/v"}],
            },
            'configmap "settings" not found',
        ),
    ],
    ids=["image", "secret", "volume"],
)
def test_a_pod_that_cannot_start_says_why_and_dies_at_its_start_timeout(namespace, fields, pod, said):
    run = namespace.start(flow(job("a", **fields | {"pod": pod | {"startTimeout": "30s"}})))
    assert said in run.says("cannot start yet")
    assert said in run.ends("FAILED")["message"]
    assert run.journal().types("a") == ["TASK_SCHEDULED", "TASK_FAILED", "TASK_DEAD_LETTERED"]
    wait_for(lambda: not run.pods())


def test_a_pod_that_kubernetes_refuses_fails_at_once(namespace):
    run = namespace.start(flow(job("a", pod={"securityContext": {"runAsUser": 0}})))
    assert "PodSecurity" in run.ends("FAILED")["message"]


def test_quota_is_waited_out_at_no_cost(namespace):
    namespace.kubectl("create", "quota", "none", "--hard=pods=0")
    run = namespace.start(flow(job("a")))
    run.says("waiting for quota")
    namespace.kubectl("delete", "quota", "none")
    run.ends()
    assert run.journal().one("TASK_SUCCEEDED")["attempt"] == 1


def test_running_out_of_memory_is_never_a_success(namespace):
    hog = "python3 -c 'bytearray(b\"x\") * 400_000_000' || true"
    steps = sh("child", hog), py("handler", "def main(ctx): bytearray(b'x') * 400_000_000")
    defaults = {"retry": ONCE, "pod": {"resources": {"limits": {"memory": "96Mi"}}}}
    for run in [namespace.start(flow(step, defaults=defaults), step["name"]) for step in steps]:
        assert "out of memory: the limit is 96Mi" in run.ends("FAILED")["message"]


def test_a_pending_pod_that_is_deleted_is_replaced(namespace):
    run = namespace.start(flow(job("a", env={"KEY": from_secret("late", "key")})))
    run.says('secret "late" not found')
    namespace.kubectl("delete", "pod", run.pods()[0]["metadata"]["name"])
    namespace.apply(secret("late", key="now here"))
    run.ends()
    assert run.journal().has_in_order("WORKER_LOST", "TASK_REQUEUED", "TASK_LEASED")
