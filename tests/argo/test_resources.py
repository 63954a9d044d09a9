"""Which resources are made, and what their steps have."""

import copy
import json
import random

import pytest

from perdure.argo import conversion
from perdure.expressions.rendering import render
from tests.support.argo import (
    as_a_file,
    call,
    convert,
    cron,
    dag,
    from_files,
    resources_in,
    said,
    shell,
    spec_of,
    steps,
    template,
    workflow,
)
from tests.support.decisions import compiled

WORK = shell("work", "true")
MOUNTS = shell("work", "true", container={"volumeMounts": [{"name": "data", "mountPath": "/data"}]})
USES = steps("main", call("a", {"name": "library", "template": "work"}))
KEYS = {"accessKeySecret": {"name": "s3", "key": "id"}, "secretKeySecret": {"name": "s3", "key": "key"}}


def library(*templates, kind="WorkflowTemplate", **spec):
    return workflow(*templates, kind=kind, name="library", **spec)


def config_map(name, annotations=None, **data):
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "annotations": annotations or {}},
        "data": data,
    }


def names_in(result):
    return [(each["kind"], each["metadata"]["name"]) for each in resources_in(result)]


class TestResources:
    async def test_a_workflow_gets_a_run_that_kubectl_can_apply(self):
        made = workflow(WORK) | {"metadata": {"generateName": "flow-", "namespace": "shop"}}
        assert names_in(await convert(made)) == [("Workflow", "flow"), ("Run", "flow-1")]

    @pytest.mark.parametrize(
        ("made", "told"),
        [
            (workflow(WORK) | {"status": {"phase": "Succeeded"}}, "has been run already"),
            (workflow(WORK, params={"day": None}), "perdure submit flow -p day=…"),
        ],
    )
    async def test_one_that_has_run_or_needs_parameters_gets_none(self, made, told):
        result = await convert({"kind": "List", "apiVersion": "v1", "items": [made]})
        assert (names_in(result), told in said(result)) == ([("Workflow", "flow")], True)

    async def test_no_workflow_takes_the_name_of_a_template_that_it_refers_to(self):
        result = await convert(workflow(name="library", workflowTemplateRef={"name": "library"}), library(WORK))
        assert names_in(result) == [("Workflow", "library-2"), ("Run", "library-2"), ("Workflow", "library")]

    async def test_a_schedule_drops_missed_times_and_its_runs_may_overlap(self):
        spec = await spec_of(
            cron(WORK, schedules=["0 2 * * ?", "CRON_TZ=Asia/Tokyo 0 3 * * *"], timezone="Europe/Oslo")
        )
        assert (spec["triggers"], "concurrency" in spec) == (
            [
                {"cron": "0 2 * * *", "timezone": "Europe/Oslo", "startingDeadline": 60},
                {"cron": "0 3 * * *", "timezone": "Asia/Tokyo", "startingDeadline": 60},
            ],
            False,
        )
        assert (await spec_of(cron(WORK, schedule="@daily", concurrencyPolicy="Forbid")))["concurrency"] == {
            "policy": "Skip"
        }


class TestSharing:
    async def test_a_shared_template_stays_shared_and_gets_its_callers_pod_and_volumes(self):
        volumes = [{"name": "data", "secret": {"secretName": "keys"}}, {"name": "unused", "hostPath": {"path": "/"}}]
        [step] = (await spec_of(workflow(USES, volumes=volumes, serviceAccountName="ci"), library(MOUNTS)))["steps"]
        assert step == {
            "name": "a",
            "uses": {"name": "library"},
            "pod": {"serviceAccountName": "ci", "volumes": volumes[:1]},
        }

    async def test_the_settings_of_a_template_apply_only_to_its_own_runs(self):
        found = resources_in(await convert(workflow(USES), library(WORK, serviceAccountName="admin")))
        by_name = {each["metadata"]["name"]: each["spec"] for each in found if each["kind"] == "Workflow"}
        assert by_name["flow"]["steps"] == [{"name": "a", "uses": {"name": "library-work"}}]
        assert ("admin" in str(by_name["library"]), "admin" in str(by_name["library-work"])) == (True, False)

    async def test_a_template_is_copied_where_its_caller_changes_it_or_its_file_is_refused(self):
        [step] = (await spec_of(workflow(USES, templateDefaults={"timeout": "9"}), library(WORK)))["steps"]
        assert (step["timeout"], step["image"]) == ("9s", "busybox:1.36")
        files = {"a": as_a_file(workflow(USES)), "b": as_a_file(library(WORK, shell("server", "true", daemon=True)))}
        user, refused = await conversion.convert(files)
        assert (refused.manifests, resources_in(user)[0]["spec"]["steps"][0]["image"]) == (None, "busybox:1.36")

    async def test_a_cluster_template_becomes_a_cluster_workflow(self):
        user = workflow(workflowTemplateRef={"name": "library", "clusterScope": True})
        result = await convert(user, library(WORK, kind="ClusterWorkflowTemplate"))
        assert names_in(result)[-1] == ("ClusterWorkflow", "library")
        assert resources_in(result)[0]["spec"]["steps"][0]["uses"] == {"name": "library", "cluster": True}


class TestSteps:
    async def test_a_templates_placement_replaces_the_workflows_and_a_patch_sets_resources(self):
        patch = (
            '{"containers": [{"name": "main", "resources": {"limits": {"memory": "{{workflow.parameters.gib}}Gi"}}}]}'
        )
        own = shell("own", "true", nodeSelector={"gpu": "yes"}, podSpecPatch=patch)
        made = workflow(
            steps("main", call("a", "work"), call("b", "own")),
            WORK,
            own,
            nodeSelector={"pool": "cheap"},
            params={"gib": 2},
        )
        plan = compiled(await spec_of(made)).plan
        pods = [plan.steps[name].worker.pod for name in "ab"]
        assert [pod["nodeSelector"] for pod in pods] == [{"pool": "cheap"}, {"gpu": "yes"}]
        assert pods[1]["resources"] == {"limits": {"memory": "${{ params.gib }}Gi"}}

    async def test_a_parameter_that_names_an_identity_is_held_to_its_default(self):
        spec = await spec_of(workflow(WORK, serviceAccountName="{{workflow.parameters.as}}", params={"as": "ci"}))
        assert (spec["params"]["as"], spec["defaults"]["pod"]["serviceAccountName"]) == (
            {"default": "ci", "enum": ["ci"]},
            "ci",
        )

    async def test_a_resource_becomes_a_kubernetes_step_whose_shape_no_value_can_change(self):
        manifest = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {{workflow.parameters.n}}\n"
        manifest += "spec:\n  replicas: {{=asInt(workflow.parameters.n)}}"
        fields = {
            "action": "apply",
            "manifest": manifest,
            "successCondition": "status.ready > 0, status.phase in (Up, On)",
        }
        [step] = (await spec_of(workflow(template("main", resource=fields), params={"n": 2})))["steps"]
        assert (step["kubernetes"]["manifest"]["metadata"], step["kubernetes"]["manifest"]["spec"]) == (
            {"name": "${{ params.n }}"},
            {"replicas": "${{ int(params.n) }}"},
        )
        assert (
            step["kubernetes"]["until"]
            == '${{ int(object.status.ready) > 0 && text(object.status.phase) in ["Up", "On"] }}'
        )

    async def test_an_artifact_with_only_a_key_is_in_the_repository_of_the_config_map(self):
        repository = json.dumps({"s3": {"bucket": "b", "endpoint": "minio:9000", "insecure": True, **KEYS}})
        settings = config_map(
            "artifact-repositories", {"workflows.argoproj.io/default-artifact-repository": "main"}, main=repository
        )
        sides = {
            side: {"artifacts": [{"name": side, "path": f"/{side}", "s3": {"key": side}}]}
            for side in ("inputs", "outputs")
        }
        fetch, _, send = (await spec_of(workflow(WORK | sides), settings))["steps"]
        assert (fetch["copy"], send["copy"]["to"]) == ({"from": "s3://b/inputs", "archive": True}, "s3://b/outputs")
        assert send["env"]["AWS_ENDPOINT_URL"] == "http://minio:9000"

    @pytest.mark.parametrize(
        ("source", "expected"),
        [
            ({"jqFilter": ".spec.name"}, "a"),
            ({"jqFilter": ".spec"}, '{"name":"a","b.c":"d"}'),
            ({"jqFilter": ".spec.other"}, "null"),
            ({"jsonPath": "{.spec.b\\.c}"}, "d"),
            ({"jsonPath": "{.spec.name}/{.spec.name}"}, None),
            ({"jqFilter": ".spec|length"}, None),
        ],
    )
    async def test_the_output_of_a_resource_is_as_argo_prints_it_or_is_refused(self, source, expected):
        get = {"action": "get", "manifest": "{apiVersion: v1, kind: Pod, metadata: {name: a}}"}
        outputs = {"parameters": [{"name": "it", "valueFrom": source}]}
        result = await convert(workflow(template("main", resource=get, outputs=outputs)))
        known = {"steps": {"main": {"output": {"spec": {"name": "a", "b.c": "d"}}}}}
        assert (result.manifests and (await render(resources_in(result)[0]["spec"]["output"], known))["it"]) == expected

    @pytest.mark.parametrize(
        ("condition", "losses", "reasons"),
        [
            ("lastRetry.status == 'Error'", 2, []),
            ("asInt(lastRetry.exitCode) > 128", 0, ["OutOfMemory", "Timeout"]),
            ("lastRetry.message matches 'OOMKilled|pod deleted'", 2, ["OutOfMemory"]),
        ],
    )
    async def test_the_expression_of_a_retry_decides_about_lost_and_stopped_pods(self, condition, losses, reasons):
        [step] = (await spec_of(workflow(WORK | {"retryStrategy": {"limit": 2, "expression": condition}})))["steps"]
        after = {
            reason: await render(step["retry"], {"error": {"reason": reason, "exitCode": None, "message": ""}})
            for reason in ("Error", "OutOfMemory", "Timeout")
        }
        assert (after["Error"]["maxLosses"], [each for each in after if after[each]["if"]]) == (losses, reasons)

    async def test_a_group_schedules_the_pods_directly_within_it_and_host_aliases_add_up(self):
        aliases = [{"ip": f"10.0.0.{number}", "hostnames": ["db"]} for number in (1, 2)]
        own = WORK | {"name": "own", "nodeSelector": {"pool": "own"}, "hostAliases": aliases[1:]}
        shared = call("b", {"name": "library", "template": "work"})
        main = steps("main", call("a", "work"), shared, call("c", "own"), nodeSelector={"pool": "gpu"})
        spec = await spec_of(workflow(main, WORK, own, hostAliases=aliases[:1]), library(WORK))
        assert [step["pod"]["nodeSelector"]["pool"] for step in spec["steps"]] == ["gpu", "gpu", "own"]
        assert spec["steps"][2]["pod"]["hostAliases"] == aliases

    async def test_a_label_that_kubernetes_would_refuse_is_dropped_with_a_note(self):
        about = {"labels": {"team": "a", "title": "two words", "no key": "a", "long": "a" * 64}}
        made = workflow(WORK | {"metadata": about})
        result = await convert(made | {"metadata": {"name": "flow", **about}})
        converted = resources_in(result)[0]
        assert converted["metadata"]["labels"] == converted["spec"]["steps"][0]["pod"]["labels"] == {"team": "a"}
        assert [said(result).count(f"since its {part} cannot be") for part in ("key", "value")] == [2, 4]

    async def test_a_variable_shows_a_field_of_its_pod(self):
        sources = {
            "POD": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}},
            "CORES": {"resourceFieldRef": {"containerName": "main", "resource": "limits.cpu", "divisor": "0"}},
        }
        env = [{"name": name, "valueFrom": source} for name, source in sources.items()]
        [step] = (await spec_of(workflow(shell("main", "true", container={"env": env}))))["steps"]
        assert step["env"] == {
            "POD": {"fieldRef": {"fieldPath": "metadata.name"}},
            "CORES": {"resourceFieldRef": {"resource": "limits.cpu"}},
        }

    async def test_a_semaphore_has_the_size_in_its_config_map(self):
        lock = {"semaphores": [{"configMapKeyRef": {"name": "limits", "key": "db"}}]}
        spec = await spec_of(workflow(WORK, synchronization=lock), config_map("limits", db="3"))
        assert spec["concurrency"] == {"key": "limits/db", "limit": 3}


class TestWhatIsLeft:
    @pytest.mark.parametrize(
        ("made", "field", "is_converted"),
        [
            (workflow(WORK | {"metrics": {"prometheus": []}}), "metrics", True),
            (workflow(steps("main", call("a", "work"), schedulerName="other"), WORK), "schedulerName", True),
            (workflow(WORK, workflowMetadata={"annotations": {"by": "{{workflow.name}}"}}), "by", True),
            (workflow(template("main", suspend={}, timeout="1m")), "timeout", True),
            (
                workflow(template("main", suspend={}, synchronization={"mutex": {"name": "a"}})),
                "synchronization",
                False,
            ),
            (workflow(WORK | {"nodeSelector": "gpu"}), "nodeSelector", False),
            (workflow(WORK | {"daemon": True}), "daemon", False),
            (workflow(WORK, futureField=1), "futureField", False),
            (workflow(MOUNTS, volumes=[{"name": "data", "hostPath": {"path": "/"}}]), "hostPath", False),
            (workflow(shell("a", "true", container={"securityContext": {"privileged": True}})), "privileged", False),
        ],
    )
    async def test_a_field_that_is_not_honoured_is_named_with_its_line(self, made, field, is_converted):
        result = await convert(made)
        [note] = result.notes
        assert (bool(result.manifests), f'"{field}"' in note.message) == (is_converted, True)
        assert f'"{field}"' in as_a_file(made).decode().splitlines()[note.line - 1]

    async def test_a_new_name_gets_a_note(self):
        assert 'it is now called "my-flow"' in said(await convert(workflow(WORK, name="My Flow")))

    @pytest.mark.parametrize(
        ("fields", "is_converted"),
        [
            ({"depends": "a.Failed"}, False),
            ({"depends": "a || c"}, False),
            ({"depends": "a.Failed || a", "when": "{{tasks.a.exitCode}} == 3"}, False),
            ({"depends": "a.Failed || a", "when": "{{tasks.a.exitCode}} == 0"}, True),
            ({"depends": "a.Failed || a", "when": "{{tasks.a.status}} == Succeeded"}, True),
            ({"depends": "a"}, True),
            ({"depends": "c || c.Failed"}, True),
        ],
    )
    async def test_reading_the_output_of_a_task_that_has_failed_is_refused_at_that_line(self, fields, is_converted):
        reads = call("b", "reads", {"it": "{{tasks.a.outputs.result}}"}, **fields)
        first = call("c", "work", depends="a.Succeeded" if "c.Failed" in fields["depends"] else "")
        main = dag("main", call("a", "work"), first, reads, call("handles", "work", depends="a.Failed"))
        result = await convert(made := workflow(main, WORK, shell("reads", "true", "it")))
        lines = [as_a_file(made).decode().splitlines()[note.line - 1].strip() for note in result.notes]
        assert lines == ([] if is_converted else ['"value": "{{tasks.a.outputs.result}}"'])
        assert result.is_refused is not is_converted

    async def test_so_is_reading_it_in_a_later_step_a_hook_or_the_outputs_of_a_group(self):
        tag, tolerated = "{{steps.a.outputs.result}}", call("a", "work", continueOn={"failed": True})
        hook = {"template": "work", "arguments": {"parameters": [{"name": "it", "value": tag}]}}
        for main in (
            steps("main", tolerated, call("b", "work", when=f"{tag} == x")),
            steps("main", call("a", "work", hooks={"exit": hook})),
            steps("main", tolerated, outputs={"parameters": [{"name": "it", "valueFrom": {"parameter": tag}}]}),
        ):
            result = await convert(workflow(main, WORK))
            assert (result.manifests, 'an output of "a" even if that has failed' in said(result)) == (None, True)

    async def test_the_refusals_of_all_steps_come_at_once(self):
        bad = [shell(name, f"echo {{{{= sprig.{name}() }}}}") for name in ("now", "uuidv4")]
        reads = call("c", "work", when="{{steps.a.outputs.result}} == x")
        result = await convert(workflow(steps("main", call("a", "now"), call("b", "uuidv4"), reads), *bad, WORK))
        assert [note.message.split('"')[1] for note in sorted(result.notes)] == ["sprig.now", "sprig.uuidv4"]

    async def test_each_item_of_a_list_is_converted_by_itself(self):
        items = [workflow(USES), library(WORK, shell("server", "true", daemon=True)), config_map("settings")]
        result = await convert({"kind": "List", "apiVersion": "v1", "items": items})
        assert names_in(result) == [("Workflow", "flow"), ("Run", "flow"), ("ConfigMap", "settings")]
        assert (result.is_refused, 'WorkflowTemplate "library" is left out: "daemon"' in said(result)) == (True, True)
        assert 'the template "work" of "library" is copied here' in said(result)

    async def test_what_ties_a_resource_to_its_deployer_is_dropped(self):
        about = {
            "labels": {"team": "a", "app.kubernetes.io/managed-by": "Helm"},
            "annotations": {"argocd.argoproj.io/tracking-id": "a", "meta.helm.sh/release-name": "a"},
        }
        result = await convert(workflow(WORK) | {"metadata": {"name": "flow", **about}})
        assert (resources_in(result)[0]["metadata"], len(result.notes)) == (
            {"name": "flow", "labels": {"team": "a"}},
            3,
        )

    @pytest.mark.parametrize(("tail", "lines"), [("", []), ("# a\n# b\n", [8]), ("status: {} # a\n", [8])])
    async def test_the_comments_of_a_file_get_one_note(self, tail, lines):
        head = "apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata:\n  name: flow\n  annotations: {a: ' # b'}\n"
        spec = json.dumps(workflow(shell("main", "true # a"))["spec"])
        [result] = await conversion.convert({"a": f"{head}spec:\n  {spec}\n{tail}".encode()})
        assert [note.line for note in result.notes] == lines

    async def test_a_long_expression_is_wrapped_and_stays_the_same(self):
        words = [f"{{{{workflow.parameters.it}}}} == 'one,  two || {number}'" for number in range(9)]
        result = await convert(
            workflow(steps("main", call("a", "work", when=" || ".join(words))), WORK, params={"it": "a"})
        )
        expected = " || ".join(f'params.it == "one,  two || {number}"' for number in range(9))
        assert resources_in(result)[0]["spec"]["steps"][0]["if"] == f"${{{{ {expected} }}}}"
        assert max(map(len, result.manifests.splitlines())) <= 120

    @pytest.mark.parametrize("seed", range(3))
    async def test_no_damage_to_a_manifest_raises(self, seed):
        chance = random.Random(seed)
        leaf = MOUNTS | {
            "outputs": from_files(a="/a")
            | {"artifacts": [{"name": "f", "path": "/f", "s3": {"bucket": "b", "key": "k", **KEYS}}]}
        }
        leaf |= {
            "retryStrategy": {"limit": 1, "backoff": {"duration": 1}},
            "metadata": {"labels": {"a": "b"}},
            "sidecars": [{"name": "s", "image": "i"}],
        }
        main = dag(
            "main",
            call("a", "work", withSequence={"count": 2}),
            call("b", "inner", {"x": "{{tasks.a.outputs.parameters.a}}"}, depends="a.Failed"),
        )
        manifest = {
            "action": "get",
            "manifest": "{apiVersion: v1, kind: Pod, metadata: {name: a}}",
            "successCondition": "a > 1",
        }
        inner = steps(
            "inner",
            call("c", "get", when="{{inputs.parameters.x}} == a", hooks={"exit": {"template": "work"}}),
            inputs=["x"],
        )
        claims = [{"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": "1Gi"}}}}]
        whole = workflow(
            main,
            leaf,
            inner,
            template("get", resource=manifest),
            params={"p": 1},
            volumeClaimTemplates=claims,
            onExit="work",
        )
        assert (await convert(whole)).manifests
        wrong = [
            None,
            "",
            "x",
            "{{",
            "{{=",
            "${{ x",
            "{{item}}",
            "{{inputs.parameters.x}}",
            "main",
            -1,
            1.5,
            True,
            [],
            [1],
            [[]],
            {},
            {"a": 1},
        ]
        for _ in range(150):
            damaged = node = copy.deepcopy(whole)
            node = node["spec"] if chance.random() < 0.9 else node
            while isinstance(
                child := node[key := chance.choice([*node] if isinstance(node, dict) else range(len(node)))],
                dict | list,
            ):
                if not child or chance.random() < 0.15:
                    break
                node = child
            node[key] = chance.choice(wrong)
            for result in await conversion.convert({"a": as_a_file(damaged)}):
                assert result.manifests or result.is_refused
