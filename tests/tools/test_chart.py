import json
import re
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from perdure import __version__
from perdure.app.settings import OperatorSettings
from perdure.spec.fields.pod import Pod
from tests.support import ROOT
from tests.support.builders import flow, resource, value

CHART = ROOT / "charts" / "perdure"
EVERYTHING = (
    "replicas=2,namespaces={shop,123a},api.tlsSecret=api,image.pullSecrets={registry},podLabels.team=ops",
    "ingress.host=perdure.example,ingress.tlsSecret=host,tracing.endpoint=http://collector:4318",
    "monitoring.serviceMonitor=true,monitoring.rules=true,monitoring.dashboard=true,monitoring.labels.release=kps",
    "nodeSelector.pool=system,postgres.nodeSelector.pool=data,networkPolicy.apiFrom[0].ipBlock.cidr=10.0.0.0/8",
)


def helm(*arguments):
    return subprocess.run(["helm", *arguments], text=True, capture_output=True)


def rendered(*settings, chart=CHART, flags=()):
    done = helm("template", "perdure", chart, "--kube-version=1.34.0", *flags, *(f"--set={each}" for each in settings))
    assert done.returncode == 0, done.stderr
    # The CRDs are most of the text, and YAML is slow to read.
    documents = (
        text.partition("\nspec:")[0] if "/crds.yaml" in text else text for text in done.stdout.split("\n---\n")
    )
    return [each for each in map(YAML(typ="safe").load, documents) if each]


def render(*settings, flags=()):
    return {(each["kind"], each["metadata"]["name"]): each for each in rendered(*settings, flags=flags)}


def operator_of(objects):
    return objects["Deployment", "perdure"]["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize("settings", [(), EVERYTHING])
def test_it_lints_strictly(settings):
    done = helm("lint", "--strict", CHART, "--kube-version=1.34.0", *(f"--set={each}" for each in settings))
    assert done.returncode == 0, done.stdout


def test_it_renders_alike_every_time_so_that_an_upgrade_keeps_the_password():
    assert render() == render()


def test_it_renders_without_its_new_values_as_in_an_upgrade_with_reuse_values():
    new = ("gateway", "podDefaults", "userIds", "api.serviceAnnotations", "images", "registries", "propagateLabels")
    assert render(*(f"{name}=null" for name in (*new, "sso"))).keys() == render().keys()


@pytest.mark.parametrize(
    ("settings", "header"),
    [((), ""), (("sso.enabled=true",), "Authorization"), (("sso.enabled=true,sso.header=X-Token",), "X-Token")],
)
def test_the_dashboard_reads_a_proxys_header_only_on_request(settings, header):
    assert {"name": "PERDURE_SSO_HEADER", "value": header} in operator_of(render(*settings))["env"]


def test_the_operator_is_given_exactly_the_settings_it_reads():
    operator = operator_of(render())
    given = {each["name"].removeprefix("PERDURE_").lower() for each in operator["env"]} - {"pgpassword"}
    assert (given, operator["image"]) == (
        set(OperatorSettings.model_fields),
        f"localhost/perdure-operator:{__version__}",
    )


def test_pod_defaults_that_a_step_could_not_have_stop_the_operator_before_it_touches_the_database():
    operator = operator_of(render("podDefaults.volumes[0].name=node", "podDefaults.volumes[0].hostPath.path=/"))
    env = {each["name"]: each.get("value", "/nowhere") for each in operator["env"]}
    done = subprocess.run(
        [sys.executable, "-m", "perdure.app.operator"], env=env, capture_output=True, text=True, check=False
    )
    [said] = done.stderr.splitlines()
    assert (done.returncode, "Helm value podDefaults" in said, "hostPath" in said) == (1, True, True)


def test_an_external_database_replaces_its_own():
    objects = render("postgres.existingSecret=ours", "image.registry=example.com/team/", "image.tag=20300101")
    assert [name for _, name in objects if "postgres" in name] == []
    assert operator_of(objects)["env"][0]["valueFrom"] == {"secretKeyRef": {"name": "ours", "key": "url"}}
    assert operator_of(objects)["image"] == "example.com/team/perdure-operator:20300101"


def test_no_role_has_a_wildcard_and_the_crds_survive_an_uninstall():
    objects = render()
    rules = [rule for each in objects.values() for rule in each.get("rules", ())]
    assert "*" not in str(rules)
    renewal = (["get", "update"], ["perdure-tls"])
    assert {
        name: found
        for (_, name), role in objects.items()
        if (
            found := [
                (r["verbs"], r.get("resourceNames")) for r in role.get("rules", ()) if "secrets" in r["resources"]
            ]
        )
    } == {"perdure-secrets": [(["create"], None), renewal], "perdure-certificates": [renewal]}
    crds = [each for (kind, _), each in objects.items() if kind == "CustomResourceDefinition"]
    assert {each["metadata"]["annotations"]["helm.sh/resource-policy"] for each in crds} == {"keep"}


def test_no_server_gets_the_authoritys_key_or_that_of_the_other():
    def keys(workload):
        volume = workload["spec"]["template"]["spec"]["volumes"][-1]
        return {
            item["key"] for each in volume["projected"]["sources"] for item in each.get("secret", {}).get("items", ())
        }

    objects = render()
    assert keys(objects["StatefulSet", "perdure-gateway"]) == {"ca.crt"}
    assert keys(objects["Deployment", "perdure"]) == {"api.crt", "api.key", "ca.crt"}
    assert keys(objects["StatefulSet", "perdure-postgres"]) == {"postgres.crt", "postgres.key"}


def test_whoever_may_reach_the_api_may_reach_it_with_tls():
    rules = {
        each["ports"][0]["port"]: each.get("from")
        for each in render(*EVERYTHING)["NetworkPolicy", "perdure"]["spec"]["ingress"]
    }
    assert rules["tls"] == rules["api"] != rules["metrics"]


def test_a_new_release_does_not_restart_postgres():
    old, new = (render(f"image.tag={tag}")["StatefulSet", "perdure-postgres"] for tag in "12")
    assert old["spec"] == new["spec"]


def test_confined_it_may_in_the_whole_cluster_only_check_callers_and_read_cluster_workflows_and_its_own_namespaces():
    objects = rendered(*EVERYTHING)
    assert [each["roleRef"]["name"] for each in objects if each["kind"] == "ClusterRoleBinding"] == [
        "system:auth-delegator",
        "perdure-cluster-workflows",
    ]
    rules = render(*EVERYTHING)["ClusterRole", "perdure-cluster-workflows"]["rules"]
    assert {each["resources"][0]: each["verbs"] for each in rules if len(each["resources"]) == 1} == {
        "clusterworkflows": ["get", "list", "watch"],
        "clusterworkflows/status": ["update"],
        "namespaces": ["get"],
    }
    assert [each.get("resourceNames") for each in rules] == [None, None, ["shop", "123a"]]
    granted = [each["metadata"] for each in objects if each["kind"] == "RoleBinding"]
    assert {each["namespace"] for each in granted if each["name"] == "perdure-operator"} == {"shop", "123a"}


def test_the_default_needs_no_other_operator_and_each_extra_comes_when_asked_for():
    extras = render(*EVERYTHING)
    added = {kind for kind, _ in extras} - {kind for kind, _ in render()}
    assert added == {"Ingress", "PodDisruptionBudget", "PrometheusRule", "ServiceMonitor"}
    assert extras["PrometheusRule", "perdure"]["spec"] == YAML(typ="safe").load(CHART / "files" / "alerts.yaml")
    assert ("ConfigMap", "perdure") not in render()
    dashboard = extras["ConfigMap", "perdure"]
    assert dashboard["data"] == {"perdure.json": (CHART / "files" / "dashboard.json").read_text()}
    assert {"grafana_dashboard": "1", "release": "kps"}.items() <= dashboard["metadata"]["labels"].items()
    pods = [
        extras[key]["spec"]["template"]["spec"]
        for key in (("Deployment", "perdure"), ("StatefulSet", "perdure-postgres"))
    ]
    assert [(pod["nodeSelector"]["pool"], pod["imagePullSecrets"]) for pod in pods] == [
        (pool, [{"name": "registry"}]) for pool in ("system", "data")
    ]


def test_a_workflow_comes_through_a_chart_untouched_in_the_way_that_the_manual_shows(tmp_path):
    [template] = re.findall(r"^\{\{ \.Files\.Get .*", (ROOT / "docs" / "manifests.md").read_text(), re.M)
    workflow = resource("Workflow", "billing", flow(value("a", "${{ 1 + 1 }}")))
    files = {"Chart.yaml": "{apiVersion: v2, name: own, version: 1.0.0}", "templates/billing.yaml": template}
    for name, text in (files | {"files/billing.yaml": json.dumps(workflow)}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert rendered(chart=tmp_path) == [workflow]


@pytest.mark.parametrize(
    "setting",
    ["postgres.pgbouncer=true", "namespaces=shop", "hearbeat=3s", "heartbeat=5m", "maxPods=0", "postgres.storage=lots"],
)
def test_a_wrong_value_is_refused_by_name(setting):
    done = helm("template", CHART, "--kube-version=1.34.0", f"--set={setting}")
    assert done.returncode != 0
    assert setting.partition("=")[0].rpartition(".")[2] in done.stderr


@pytest.mark.parametrize("values", sorted((CHART / "platforms").iterdir()), ids=lambda path: path.stem)
def test_each_platforms_values_are_in_the_manual_and_give_settings_that_the_operator_accepts(values):
    assert f"platforms/{values.name})" in (ROOT / "docs" / "platforms.md").read_text()
    objects = render(flags=[f"--values={values}"])
    env = {each["name"]: each.get("value") for each in operator_of(objects)["env"]}
    given = YAML(typ="safe").load(values)
    assert Pod.model_validate_json(env["PERDURE_POD_DEFAULTS"]).written() == given.get("podDefaults", {})
    assert (("Ingress", "perdure") in objects) == ("ingress" in given)


def test_pod_defaults_take_every_setting_of_a_steps_pod_but_its_start_timeout():
    allowed = json.loads((CHART / "values.schema.json").read_text())["properties"]["podDefaults"]["properties"]
    assert {*allowed, "startTimeout"} == {field.alias for field in Pod.model_fields.values()}


def test_on_openshift_no_pod_sets_an_id_and_all_stay_restricted():
    objects = render(flags=["--api-versions=security.openshift.io/v1"])
    text = json.dumps(list(objects.values()))
    assert [word for word in ("runAsUser", "runAsGroup", "fsGroup") if word in text] == []
    assert {"name": "PERDURE_FIXED_USER_IDS", "value": "false"} in operator_of(objects)["env"]
    assert objects["StatefulSet", "perdure-postgres"]["spec"]["template"]["spec"]["securityContext"]["runAsNonRoot"]


@pytest.mark.parametrize(("settings", "scheme"), [((), "HTTP"), (EVERYTHING, "HTTPS")])
def test_readiness_is_probed_on_the_port_that_an_ingress_uses(settings, scheme):
    probe = operator_of(render(*settings))["readinessProbe"]["httpGet"]
    assert probe == {"path": "/readyz", "port": "api", "scheme": scheme}


def test_no_pod_that_must_end_gets_a_meshs_proxy():
    objects = render()
    pods = [
        objects["Pod", "perdure-test"],
        objects["Job", "perdure-secrets"]["spec"]["template"],
        objects["CronJob", "perdure-certificates"]["spec"]["jobTemplate"]["spec"]["template"],
    ]
    for about in (pod["metadata"] for pod in pods):
        opt_outs = about["labels"]["sidecar.istio.io/inject"], about["annotations"]["linkerd.io/inject"]
        assert opt_outs == ("false", "disabled")
