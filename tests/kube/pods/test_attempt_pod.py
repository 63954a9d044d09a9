import dataclasses
import json

import pytest
from pydantic import TypeAdapter

from perdure.core.model.events import TaskScheduled
from perdure.engine.errors import CannotStartError
from perdure.engine.ports import Launch
from perdure.kube.pods.attempt_pod import RUN_LABEL, build_pod
from perdure.kube.pods.workspaces import claim_name
from perdure.primitives.identifiers import LabelValue
from perdure.spec.fields.pod import Pod
from tests.support.builders import flow, from_secret, job, sh
from tests.support.decisions import PureRun
from tests.support.objects import INSTALLATION
from tests.support.rig import file_of

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def pod_for(workflow, /, silent_nodes=None, installation=INSTALLATION, **facts):
    run = PureRun(workflow, **facts)
    state, payload = run.state, run.last(TaskScheduled).payload
    [task] = state.tasks.values()
    launch = Launch("pod", state.run, task, state.worker_of(task), payload, state.plan.workspace, "first-run")
    return build_pod(dataclasses.replace(launch, labels=state.context.labels), installation, silent_nodes or {})


def test_a_pod_belongs_to_its_run_and_is_never_restarted():
    pod = pod_for(flow(job("a")), uid="run-uid", namespace="shop")
    [owner] = pod["metadata"]["ownerReferences"]
    assert (owner["uid"], pod["metadata"]["namespace"], pod["spec"]["restartPolicy"]) == ("run-uid", "shop", "Never")


def test_a_pod_shows_no_code_and_no_data_but_refers_to_its_secrets():
    step = sh("a", "echo private", input="private", env={"PLAIN": "private", "KEY": from_secret("shop", "key")})
    pod = pod_for(flow(step))
    assert "private" not in json.dumps(pod)
    assert {"name": "KEY", "valueFrom": from_secret("shop", "key")} in pod["spec"]["containers"][0]["env"]


def test_long_names_of_runs_fit_a_label_and_stay_apart():
    labels = {pod_for(flow(job("a")), name="r" * 99 + last)["metadata"]["labels"][RUN_LABEL] for last in "12"}
    assert [len(label) for label in labels] == [63, 63]


def test_a_pod_names_its_workflow_and_step_and_takes_only_the_listed_labels_of_its_run():
    installation = dataclasses.replace(INSTALLATION, propagated_labels=["team", "tier", "absent"])
    step, of_the_run = job("a", pod={"labels": {"tier": "own"}}), {"team": "ml", "tier": "run", "app": "shop"}
    labels = pod_for(flow(step), installation=installation, workflow="train", labels=of_the_run)["metadata"]["labels"]
    assert {
        "perdure.dev/workflow": "train",
        "perdure.dev/step": "a",
        "team": "ml",
        "tier": "own",
    }.items() <= labels.items()
    assert not labels.keys() & {"app", "absent"}


@pytest.mark.parametrize("name", ["_", "_a", "a-"])
def test_any_name_of_a_step_makes_a_valid_label(name):
    assert TypeAdapter(LabelValue).validate_python(pod_for(flow(job(name)))["metadata"]["labels"]["perdure.dev/step"])


def test_silent_nodes_are_avoided_the_latest_most_and_the_steps_own_preference_stays():
    step = job("a", pod={"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 7}]}}})
    own, *added = pod_for(flow(step), {"earlier": 25, "latest": 5})["spec"]["affinity"]["nodeAffinity"][PREFERRED]
    weights = {term["preference"]["matchFields"][0]["values"][0]: term["weight"] for term in added}
    assert (own, weights) == ({"weight": 7}, {"earlier": 25, "latest": 100})


@pytest.mark.parametrize(("mode", "keeps_together"), [("ReadWriteOnce", True), ("ReadWriteMany", False)])
def test_pods_mount_the_first_runs_workspace_and_keep_together_unless_nodes_can_share_it(mode, keeps_together):
    spec = pod_for(flow(job("a"), workspace={"accessModes": [mode]}))["spec"]
    assert spec["volumes"][-1]["persistentVolumeClaim"] == {"claimName": claim_name("first-run")}
    assert ("podAffinity" in spec["affinity"]) == keeps_together


def test_autoscalers_are_asked_to_leave_a_step_alone_unless_it_says_otherwise():
    own = {"karpenter.sh/do-not-disrupt": "false"}
    notes = pod_for(flow(job("a", pod={"annotations": own})))["metadata"]["annotations"]
    assert (own | {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}).items() <= notes.items()
    assert pod_for(flow(job("a")))["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"


def test_a_steps_settings_are_merged_over_the_installations():
    required = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {}}}
    defaults = Pod.model_validate({"nodeSelector": {"arch": "amd64", "pool": "batch"}, "affinity": required})
    installation = dataclasses.replace(INSTALLATION, pod_defaults=defaults)
    spec = pod_for(flow(job("a", pod={"nodeSelector": {"pool": "gpu"}})), installation=installation)["spec"]
    assert (spec["nodeSelector"], spec["affinity"]) == ({"arch": "amd64", "pool": "gpu"}, required)


@pytest.mark.parametrize(("own", "seconds"), [({}, 80), ({"gracePeriod": 0}, 20), ({"gracePeriod": "5m"}, 320)])
def test_a_pod_has_time_for_its_steps_grace_period(own, seconds):
    pod = pod_for(flow(job("a", **own), defaults={"gracePeriod": "1m"}))
    assert pod["spec"]["terminationGracePeriodSeconds"] == seconds


def test_expressions_set_resources_scheduling_and_labels_and_a_null_leaves_its_field_out():
    pod = {
        "resources": {"requests": {"memory": "${{ params.gib }}Gi"}, "limits": {"nvidia.com/gpu": "${{ null }}"}},
        "nodeSelector": {"size": "${{ params.gib }}", "zone": "${{ null }}"},
        "tolerations": [{"key": "${{ params.text }}", "operator": "Exists"}],
        "annotations": {"note": "${{ params.text }}"},
    }
    defaults, params = {"pod": {"resources": {"limits": {"memory": "1Gi"}}}}, {"gib": 4, "text": "${{ 1 }}"}
    declared = {"gib": {"type": "integer"}, "text": {}}
    built = pod_for(flow(job("a", pod=pod), defaults=defaults, params=declared), params=params)
    resources = built["spec"]["containers"][0]["resources"]
    assert (resources["requests"]["memory"], resources.get("limits", {})) == ("4Gi", {})
    assert (built["spec"]["nodeSelector"], built["spec"]["tolerations"][0]["key"]) == ({"size": "4"}, "${{ 1 }}")
    assert built["metadata"]["annotations"]["note"] == "${{ 1 }}"


def test_a_result_that_no_pod_can_have_names_its_field():
    with pytest.raises(CannotStartError, match="priorityClassName"):
        pod_for(flow(job("a", pod={"priorityClassName": "${{ 'Not A Name' }}"})))


def test_only_what_is_loaded_where_the_step_cannot_write_gets_a_mount():
    file = file_of(b"rows").model_dump()
    load = {"/tmp/in": file, "near": file, "/data/in.csv": file, "/src": file | {"folder": True}}
    spec = pod_for(flow(job("a", load=load)))["spec"]
    mounted = {each["mountPath"] for each in spec["containers"][0]["volumeMounts"] if "subPath" in each}
    assert (mounted & load.keys(), spec["initContainers"][0]["command"][4:]) == ({"/data/in.csv", "/src"}, ["0:666"])


def test_loaded_text_is_mounted_as_a_file():
    spec = pod_for(flow(job("a", load={"/bin/tool": {"text": "true", "executable": True}})))["spec"]
    assert spec["initContainers"][0]["command"][4:] == ["0:777"]


@pytest.mark.parametrize(
    ("context", "may_be_root"), [({}, True), ({"runAsNonRoot": True}, False), ({"runAsUser": 1000}, False)]
)
def test_a_step_has_its_images_user_even_root_unless_its_security_context_says_otherwise(context, may_be_root):
    spec = pod_for(flow(job("a", image="app", pod={"runAsImageUser": True, "securityContext": context})))["spec"]
    own = spec["containers"][0]["securityContext"]
    assert (spec["securityContext"]["runAsNonRoot"], "capabilities" in own) == (not may_be_root, not may_be_root)
    assert "runAsUser" not in own


def test_a_volume_that_is_the_workspace_needs_one():
    with pytest.raises(CannotStartError, match="this run has none"):
        pod_for(flow(job("a", pod={"volumes": [{"name": "w", "workspace": {}}], "volumeMounts": [{"name": "w"}]})))
