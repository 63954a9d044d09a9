"""Steps in real Pods, in a namespace that enforces the `restricted` level."""

import base64
import json

import pytest

from tests.support.builders import flow, from_secret, job, py, secret, sh
from tests.support.cluster import wait_for
from tests.support.servers import certificate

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
    namespace.kubectl("create", "configmap", "plain", "--from-literal=region=eu-central")
    step = sh(
        "a",
        'echo "$KEY $WHOLE ${#KEY} $REGION"; exit 1',
        env={"KEY": from_secret("one", "key"), "REGION": {"configMapKeyRef": {"name": "plain", "key": "region"}}},
        pod={"envFrom": [{"secretRef": {"name": "all"}}]},
        retry=ONCE,
    )
    run = namespace.start(flow(step))
    run.ends("FAILED")
    # A step can report its end before the kubelet has seen its container start, and until then that serves no log.
    wait_for(lambda: [pod["status"]["phase"] for pod in run.pods()] == ["Failed"])
    assert run.log("a") == namespace.kubectl("logs", run.pod_of("a")) == "*** *** 14 eu-central\n"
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


INJECTOR = """
import base64, http.server, json, ssl
open("/tmp/pem", "w").write(%r)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        mesh = {"name": "mesh", "image": "busybox:1.36", "command": ["sh", "-c", "trap exit TERM; sleep 900 & wait"]}
        mesh["securityContext"] = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        added = {"containers/0": mesh, "initContainers": [mesh | {"name": "setup", "command": ["true"]}]}
        patch = json.dumps([{"op": "add", "path": f"/spec/{path}", "value": added[path]} for path in added]).encode()
        response = dict(uid=request["uid"], allowed=True, patchType="JSONPatch", patch=base64.b64encode(patch).decode())
        body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())
        print("tried" if request["dryRun"] else "injected", flush=True)
server, tls = http.server.ThreadingHTTPServer(("", 8443), Handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/tmp/pem")
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


def test_injected_containers_with_a_root_image_start_and_do_not_keep_the_pod(cluster, namespace, tmp_path):
    issued = certificate(tmp_path, f"DNS:injector.{namespace.name}.svc")
    # The API server calls a webhook by its cluster IP.
    namespace.serve("injector", INJECTOR % (issued["tls.crt"] + issued["tls.key"]), 8443, is_headless=False)
    webhook = {
        "name": "mesh.example.com",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        "clientConfig": {
            "service": {"namespace": namespace.name, "name": "injector", "port": 8443},
            "caBundle": base64.b64encode(issued["ca.crt"].encode()).decode(),
        },
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    namespace.apply(kind | {"metadata": {"name": namespace.name}, "webhooks": [webhook]})
    try:
        wait_for(lambda: '"setup"' in cluster.admission_of_a_pod(namespace.name).text)
        run = namespace.start(flow(job("a")))
        run.ends()
        wait_for(lambda: not run.pods())
        assert "injected" in namespace.kubectl("logs", "injector")
    finally:
        namespace.kubectl("delete", kind["kind"], namespace.name)


@pytest.mark.parametrize(
    ("fields", "pod", "said"),
    [
        ({"image": "localhost/absent:1"}, {}, 'cannot pull image "localhost/absent:1"'),
        ({"env": {"KEY": from_secret("stripe", "key")}}, {}, 'secret "stripe" not found'),
        (
            {},
            {
                "volumes": [{"name": "v", "configMap": {"name": "settings"}}],
                "volumeMounts": [{"name": "v", "mountPath": "/v"}],
            },
            'configmap "settings" not found',
        ),
        ({}, {"serviceAccountName": "payer"}, 'serviceaccount "payer" not found'),
    ],
    ids=["image", "secret", "volume", "account"],
)
def test_a_pod_that_cannot_start_says_why_and_dies_at_its_start_timeout(namespace, fields, pod, said):
    run = namespace.start(flow(job("a", **fields | {"pod": pod | {"startTimeout": "30s"}})))
    assert "cannot start yet" in run.says(said)
    assert said in run.ends("FAILED")["message"]
    assert run.journal().types("a") == ["TASK_SCHEDULED", "TASK_FAILED", "TASK_DEAD_LETTERED"]
    wait_for(lambda: not run.pods())


def test_a_pod_that_kubernetes_refuses_fails_at_once(namespace):
    run = namespace.start(flow(job("a", pod={"securityContext": {"runAsUser": 0}})))
    assert "PodSecurity" in run.ends("FAILED")["message"]


def test_quota_is_waited_out_at_no_cost(namespace):
    namespace.set_quota({"pods": 0})
    run = namespace.start(flow(job("a")))
    run.says("waiting for quota")
    namespace.lift_quota()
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
