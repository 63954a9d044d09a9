import itertools
import re
import subprocess

import pytest
from ruamel.yaml import YAML

from perdure.engine.metrics import Metrics
from tests.support import ROOT

RULES = ROOT / "charts" / "perdure" / "files" / "alerts.yaml"
DASHBOARD = RULES.with_name("dashboard.json")
CASES = ROOT / "tests" / "tools" / "alerts.test.yaml"
ALERTS = {
    rule["alert"]: rule
    for group in YAML(typ="safe").load(RULES)["groups"]
    for rule in group["rules"]
    if "alert" in rule
}


def exported_metrics():
    return set(re.findall(r"^# TYPE (perdure_\w+)", Metrics().render([]).decode(), re.M))


def metrics_named_in(file):
    # After a colon it is part of a recording rule's name.
    return {name.removesuffix("_bucket") for name in re.findall(r"(?<!:)\bperdure_\w+", file.read_text())}


def states_shown(case, alert):
    checks = [check for check in case["alert_rule_test"] if check["alertname"] == alert]
    checks.sort(key=lambda check: int(check["eval_time"].removesuffix("m")))
    return [state for state, _ in itertools.groupby("firing" if each.get("exp_alerts") else "clear" for each in checks)]


def test_the_alerts_behave_as_their_cases_say():
    done = subprocess.run(["promtool", "test", "rules", CASES], text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("alert", ALERTS)
def test_a_case_shows_each_alert_clear_then_firing_then_clear_again(alert):
    cases = YAML(typ="safe").load(CASES)["tests"]
    assert ["clear", "firing", "clear"] in [states_shown(case, alert) for case in cases]


def test_each_alert_leads_to_its_own_heading_in_the_runbook():
    headings = re.findall(r"^### (Perdure\w+)$", (ROOT / "docs" / "monitoring.md").read_text(), re.M)
    runbooks = {alert: rule["annotations"]["runbook"] for alert, rule in ALERTS.items()}
    assert runbooks == {heading: f"docs/monitoring.md#{heading.lower()}" for heading in headings}


def test_the_alerts_name_only_exported_metrics():
    assert metrics_named_in(RULES) - exported_metrics() == set()


def test_the_dashboard_shows_every_exported_metric_and_no_other():
    assert metrics_named_in(DASHBOARD) == exported_metrics()
