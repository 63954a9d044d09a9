"""Steps that run their image's entrypoint, from a real registry."""

import contextlib
import json
import secrets
import subprocess
import sys

import pytest

from tests.support import registry
from tests.support.builders import flow, resource
from tests.support.cluster import ClusterRun, control_node, kubectl, wait_for

ADDRESS = "10.250.0.1"
REGISTRY = f"{ADDRESS}:5000"
# It says its word once from its entrypoint, and once from the image that the node has started.
SAYS = """
FROM busybox:1.36
USER 1000
WORKDIR /etc
ENV WORD={word}
ENTRYPOINT ["sh", "-c", "echo {word} $WORD \\"$PWD\\" \\"$@\\"", "sh"]
CMD ["by default"]
"""

pytestmark = pytest.mark.disruptive


@pytest.fixture
def push(clusterctl, tmp_path):
    """Builds an image that has only an entrypoint, and pushes it under a name."""
    control_node("registry")

    def push(name, word):
        (tmp_path / "Dockerfile").write_text(SAYS.format(word=word))
        control_node("build", "localhost/says", tmp_path)
        control_node("push", "localhost/says", name)

    return push


@pytest.fixture
def authority():
    return kubectl("get", "-n", "default", "configmap/kube-root-ca.crt", "-o", r"jsonpath={.data.ca\.crt}")


@contextlib.contextmanager
def front(clusterctl, authority_file):
    """Yields its port."""
    command = [clusterctl, "exec", sys.executable, "-P", registry.__file__, f"https://{REGISTRY}", authority_file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield int(process.stdout.readline())


def pull_secret(name, config, **more):
    about = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson"}
    return about | {"metadata": {"name": name}, "stringData": {".dockerconfigjson": config, **more}}


def entrypoint(name, image, *args, **fields):
    return {"name": name, "image": image, "run": {"args": list(args), "output": "stdout"}, **fields}


def outputs(*steps):
    return flow(*steps, output={step["name"]: f"${{{{ steps.{step['name']}.output }}}}" for step in steps})


def test_an_entrypoint_runs_as_its_tag_has_it_now_whatever_the_node_has_cached(cluster, namespace, push, authority):
    name = f"says-{secrets.token_hex(4)}:1"
    namespace.apply(pull_secret("authority", '{"auths": {}}', **{"ca.crt": authority}))
    pod = {"nodeSelector": {"kubernetes.io/hostname": cluster.safe_node}, "imagePullPolicy": "IfNotPresent"}
    trusting = pod | {"imagePullSecrets": [{"name": "authority"}]}
    push(name, "old")
    untrusting = namespace.start(flow(entrypoint("a", f"{REGISTRY}/{name}", pod=pod)), "untrusting")
    first = namespace.start(outputs(entrypoint("a", f"{REGISTRY}/{name}", pod=trusting)), "first")
    assert first.ends()["output"] == {"a": "old old /etc by default"}
    message = untrusting.ends("FAILED")["message"]
    assert [each in message for each in ("is not trusted", 'Write "command"', 'Helm value "images"')] == [True] * 3

    push(name, "new")
    second = namespace.start(
        outputs(entrypoint("a", f"{REGISTRY}/{name}", "$(HOME); ${{ 1 }}", pod=trusting)), "second"
    )
    assert second.ends()["output"] == {"a": "new new /etc $(HOME); 1"}


def test_pull_secrets_mirrors_known_images_and_labels_work_as_helm_sets_them(
    cluster, clusterctl, namespace, push, authority, tmp_path
):
    push(name := f"private/says-{secrets.token_hex(4)}:1", "private")
    (tmp_path / "ca.crt").write_text(authority)
    with front(clusterctl, tmp_path / "ca.crt") as port, cluster.reconfigured() as values:
        # A node pulls from its own loopback without TLS.
        host, on_its_node = f"localhost:{port}", {"nodeSelector": {"kubernetes.io/hostname": "control-plane"}}
        registries = {
            host: {"url": f"http://{ADDRESS}:{port}"},
            "docker.io": {"url": f"https://{REGISTRY}", "ca": authority},
        }
        images = {"python": {"command": ["echo", "$(HOME)"], "args": ["known"]}}
        cluster.install(values | {"registries": registries, "images": images, "propagateLabels": ["team"]})
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "puller"}}
        namespace.apply(
            pull_secret("pull", registry.docker_config(host)), account | {"imagePullSecrets": [{"name": "pull"}]}
        )
        own = on_its_node | {"imagePullSecrets": [{"name": "missing"}, {"name": "pull"}]}
        search = "cat /proc/mounts; env; find /perdure -name '.docker*'; until [ -e /tmp/go ]; do sleep 0.1; done"
        spec = outputs(
            entrypoint("own", f"{host}/{name}", pod=own),
            entrypoint("accounts", f"{host}/{name}", "hi", pod=on_its_node | {"serviceAccountName": "puller"}),
            entrypoint("hub", "argoproj/argosay:v2", "echo", "hello"),
            entrypoint("known", "python:3.12-slim"),
        )
        spec["steps"].append(entrypoint("curious", "busybox", "sh", "-c", search, pod=own))
        namespace.create(resource("Workflow", "images", spec))
        body = resource("Run", "run", {"workflow": "images"})
        namespace.create(body | {"metadata": {"name": "run", "labels": {"team": "ml", "app": "shop"}}})
        run = ClusterRun(namespace, "run")
        run.reaches("TASK_STARTED", "curious")
        labels = namespace.get("pods", pod := run.pod_of("curious"), api="v1")["metadata"]["labels"]
        wait_for(lambda: "HOME=" in run.log("curious"))
        namespace.kubectl("exec", pod, "--", "touch", "/tmp/go")
        output = run.ends()["output"]
    private = {"own": "private private /etc by default", "accounts": "private private /etc hi"}
    assert output == private | {"hub": "hello", "known": "$(HOME) known"}
    wanted = ("team", "app", "perdure.dev/workflow", "perdure.dev/step")
    assert list(map(labels.get, wanted)) == ["ml", None, "images", "curious"]
    seen = run.log("curious") + json.dumps(list(run.journal()))
    assert [each for each in ("pull-secret", ".dockerconfigjson", registry.PASSWORD) if each in seen] == []
