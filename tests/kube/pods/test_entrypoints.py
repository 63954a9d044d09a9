import dataclasses
import json

import pytest

from perdure.core.model.records import Payload
from perdure.engine.ports import Launch
from perdure.kube.pods import entrypoints, secrets
from perdure.kube.pods.attempt_pod import build_pod
from tests.support.builders import flow
from tests.support.decisions import PureRun
from tests.support.objects import INSTALLATION

DIGEST = "@sha256:" + "a" * 64


def pod_for(image, **images):
    state = PureRun(flow({"name": "a", "image": image, "run": {}})).state
    task, payload = state.tasks["a"], Payload(action={}, image=image)
    launch = Launch("pod", state.run, task, state.worker_of(task), payload, None, "first", needs_its_entrypoint=True)
    return build_pod(launch, dataclasses.replace(INSTALLATION, images=images), {})


@pytest.mark.parametrize(("image", "policy"), [("app:1", "Always"), (f"app{DIGEST}", None)])
def test_a_tag_that_is_looked_up_is_pulled_afresh(image, policy):
    assert pod_for(image)["spec"]["containers"][0]["imagePullPolicy"] == policy


@pytest.mark.parametrize(
    ("image", "command"),
    [
        ("host:5000/app:1", "one"),
        (f"host:5000/app:1{DIGEST}", "one"),
        ("host:5000/app:2", "any"),
        ("host:5000/app", "any"),
    ],
)
def test_an_image_that_the_installation_knows_is_not_looked_up(image, command):
    pod = pod_for(image, **{"host:5000/app:1": {"command": ["one"]}, "host:5000/app": {"command": ["any"]}})
    given = json.loads(pod["spec"]["containers"][0]["command"][-1].removeprefix("--entrypoint="))
    assert (given, entrypoints.lookup_of(pod)) == ({"command": [command]}, None)


def test_only_the_container_that_looks_it_up_mounts_the_pull_secrets():
    pod = pod_for("app")
    entrypoints.mount_pull_secrets(pod, entrypoints.lookup_of(pod), {"spec": {"imagePullSecrets": [{"name": "pull"}]}})
    [volume] = (each["name"] for each in pod["spec"]["volumes"] if "secret" in each)
    containers = (*pod["spec"]["initContainers"], *pod["spec"]["containers"])
    mounting = [(each["name"], each["image"]) for each in containers if volume in json.dumps(each)]
    assert (mounting, secrets.is_any_given_to_a_sidecar(pod)) == ([("perdure-entrypoint", "worker")], False)
