"""What a Pod tells its agent about Secrets and memory."""

import dataclasses
import json

import pytest

from perdure.kube.pods.template import PodOptions, pod_template
from perdure.spec.fields.pod import Pod
from perdure.spec.kinds.step import Step
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation import shapes
from tests.support.builders import flow, from_secret, job
from tests.support.objects import INSTALLATION


def pod_for(**fields):
    step = Step.model_validate(job("a", **fields))
    spec = pod_template(PodOptions(None, step.pod, [], {}, step.references, {}, {}), INSTALLATION)["spec"]
    [container] = spec["containers"]
    flags = [flag.partition("=") for flag in container.pop("command")]
    return spec, container, [json.loads(value) for name, _, value in flags if name == "--secret"]


def test_mask_reaches_the_agent_and_no_field_of_the_pod():
    pod = {
        "envFrom": [{"configMapRef": {"name": "c"}}, {"secretRef": {"name": "all"}, "prefix": "A_", "mask": True}],
        "volumes": [{"name": "v", "secret": {"secretName": "s"}, "mask": False}],
        "volumeMounts": [{"name": "v", "mountPath": "/v"}],
    }
    spec, container, secrets = pod_for(env={"KEY": from_secret("one", "k") | {"mask": False}}, pod=pod)
    assert "mask" not in json.dumps(spec)
    assert container["envFrom"][2:] == [{"secretRef": {"name": "all"}, "prefix": "PERDURE_SECRET_1_"}]
    assert secrets == [
        {"copies": "PERDURE_SECRET_1_", "prefix": "A_", "mask": True},
        {"variable": "KEY", "key": "k", "mask": False},
    ]


ITEMS = [{"key": "token", "path": "api/t"}, {"key": "other", "path": "apis"}]


@pytest.mark.parametrize(
    ("volume", "sub_path", "keys"),
    [
        ({"secret": {"secretName": "s"}}, None, []),
        ({"secret": {"secretName": "s"}}, "token", ["token"]),
        ({"secret": {"secretName": "s", "items": ITEMS}}, None, ["other", "token"]),
        ({"secret": {"secretName": "s", "items": ITEMS}}, "api", ["token"]),
        ({"projected": {"sources": [{"configMap": {"name": "c"}}, {"secret": {"name": "s"}}]}}, None, []),
    ],
)
def test_the_agent_is_shown_the_keys_of_a_volume_that_the_step_can_read(volume, sub_path, keys):
    volumes = [{"name": "v", **volume}, {"name": "of-a-sidecar", "secret": {"secretName": "unseen"}}]
    mounts = [{"name": "v", "mountPath": "/v", "subPath": sub_path}]
    spec, container, [told] = pod_for(pod={"volumes": volumes, "volumeMounts": mounts})
    copy, mount = spec["volumes"][-1], container["volumeMounts"][-1]
    assert (mount["name"], told) == (copy["name"], {"folder": mount["mountPath"], "volume": "v"})
    assert (copy["secret"]["secretName"], [item["path"] for item in copy["secret"].get("items", ())]) == ("s", keys)


def test_the_agent_learns_its_memory_limit_from_kubernetes_even_when_the_step_sets_none():
    [container] = pod_template(PodOptions(None, Pod(), [], {}, {}, {}, {}), INSTALLATION)["spec"]["containers"]
    limit = {"name": "PERDURE_MEMORY_BYTES", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}
    assert (limit in container["env"], "--memory-bytes=$(PERDURE_MEMORY_BYTES)" in container["command"]) == (True, True)


@pytest.mark.parametrize(
    "source",
    [{"fieldRef": {"fieldPath": "spec.nodeName"}}, {"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1m"}}],
)
def test_kubernetes_fills_in_a_field_of_the_pod(source):
    assert {"name": "A", "valueFrom": source} in pod_for(env={"A": source})[1]["env"]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ({"fieldRef": {"fieldPath": "metadata.labels"}}, '"fieldPath" must be metadata.name'),
        ({"fieldRef": {"fieldpath": "metadata.name"}}, 'Did you mean "fieldPath"'),
        ({"resourceFieldRef": {"resource": "cpu"}}, "such as limits.cpu"),
        ({"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1Mi"}}, '"divisor" of cpu: 1, 1m'),
    ],
)
def test_a_field_that_kubernetes_does_not_offer_is_refused(source, said):
    _, [problem] = shapes.read(WorkflowSpec, flow(job("a", env={"A": source})))
    assert said in problem.message


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"env": {"A": {"configMapKeyRef": {"name": "c", "key": "k"}, "mask": True}}}, "a ConfigMap is never masked"),
        ({"env": {"A": from_secret("s", "k", mask=True)}}, '"secretKeyRef" takes "mask" beside it'),
        ({"env": {"A": from_secret("s", "k") | {"mask": "no"}}}, '"mask" must be true or false'),
        ({"pod": {"envFrom": [{"secretRef": {"name": "s"}, "mask": "no"}]}}, "as true or false"),
        ({"pod": {"envFrom": [{"secretRef": {"name": "s", "mask": False}}]}}, 'beside "secretRef", not under it'),
        ({"pod": {"sidecars": [{"name": "s", "image": "i", "envFrom": [{"mask": True}]}]}}, 'cannot have "mask"'),
    ],
)
def test_a_mask_in_the_wrong_place_is_refused(fields, said):
    _, [problem] = shapes.read(WorkflowSpec, flow(job("a", **fields)))
    assert said in problem.message


@pytest.mark.parametrize(
    ("own", "requests"),
    [
        ({"limits": {"memory": "64Mi"}}, {"cpu": "10m"}),
        ({"requests": {"memory": "64Mi"}}, {"cpu": "10m", "memory": "64Mi"}),
        ({"limits": {"ephemeral-storage": "8Mi"}}, {"cpu": "10m"}),
        ({"requests": {"cpu": "1"}}, {"cpu": "1"}),
        ({"limits": {"cpu": "1"}}, None),
        ({}, None),
    ],
)
def test_a_step_keeps_the_installations_cpu_request_unless_it_sets_cpu_or_clears_its_resources(own, requests):
    ours = {"requests": {"cpu": "10m", "memory": "1Gi"}, "limits": {"memory": "2Gi"}}
    options = PodOptions(None, Pod.model_validate({"resources": own}), [], {}, {}, {}, {})
    [step] = pod_template(options, dataclasses.replace(INSTALLATION, worker_resources=ours))["spec"]["containers"]
    assert (step["resources"].get("requests"), step["resources"].get("limits")) == (requests, own.get("limits"))
