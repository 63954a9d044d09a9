import subprocess

import pytest
from ruamel.yaml import YAML

from perdure import __version__
from perdure.app.settings import OperatorSettings
from tests.support import ROOT

CHART = ROOT / "charts" / "perdure"


def helm(*arguments):
    return subprocess.run(["helm", *arguments], text=True, capture_output=True)


def render(*settings):
    done = helm("template", "perdure", CHART, "--kube-version=1.34.0", *(f"--set={each}" for each in settings))
    assert done.returncode == 0, done.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in YAML(typ="safe").load_all(done.stdout) if each}


def operator_of(objects):
    return objects["Deployment", "perdure"]["spec"]["template"]["spec"]["containers"][0]


def test_it_lints_strictly():
    done = helm("lint", "--strict", CHART, "--kube-version=1.34.0")
    assert done.returncode == 0, done.stdout


def test_it_renders_alike_every_time_so_that_an_upgrade_keeps_the_password():
    assert render() == render()


def test_the_operator_is_given_exactly_the_settings_it_reads():
    operator = operator_of(render())
    given = {each["name"].removeprefix("PERDURE_").lower() for each in operator["env"]} - {"pgpassword"}
    assert (given, operator["image"]) == (
        set(OperatorSettings.model_fields),
        f"localhost/perdure-operator:{__version__}",
    )


def test_an_external_database_replaces_its_own():
    objects = render("postgres.existingSecret=ours", "image.registry=example.com/team/", "image.tag=20300101")
    assert [name for _, name in objects if "postgres" in name] == []
    assert operator_of(objects)["env"][0]["valueFrom"] == {"secretKeyRef": {"name": "ours", "key": "url"}}
    assert operator_of(objects)["image"] == "example.com/team/perdure-operator:20300101"


def test_no_role_has_a_wildcard_and_the_crds_survive_an_uninstall():
    objects = render()
    rules = [rule for each in objects.values() for rule in each.get("rules", ())]
    assert "*" not in str(rules)
    assert [rule["verbs"] for rule in rules if "secrets" in rule["resources"]] == [["create"]]
    crds = [each for (kind, _), each in objects.items() if kind == "CustomResourceDefinition"]
    assert {each["metadata"]["annotations"]["helm.sh/resource-policy"] for each in crds} == {"keep"}


@pytest.mark.parametrize("setting", ["hearbeat=3s", "heartbeat=5m", "maxPods=0", "postgres.storage=lots"])
def test_a_wrong_value_is_refused_by_name(setting):
    done = helm("template", CHART, "--kube-version=1.34.0", f"--set={setting}")
    assert done.returncode != 0
    assert setting.partition("=")[0].rpartition(".")[2] in done.stderr
