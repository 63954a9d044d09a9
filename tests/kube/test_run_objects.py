import re

import pytest

from perdure.api.ports import RunRequest
from perdure.core.model.records import Cause
from perdure.engine.ports import NewRun, Tenant
from perdure.kube import run_objects
from perdure.spec.labels import inherited_labels
from perdure.spec.resources.run import RunSpec
from tests.support.builders import flow, job
from tests.support.decisions import START, compiled
from tests.support.objects import run_object
from tests.support.rig import ANN

SHOP, SPEC, TICK = Tenant("shop", "shop-uid"), RunSpec(workflow="billing"), Cause(scheduled_at=START)


def accepted(body, **fields):
    return run_objects.with_annotations(NewRun("billing", compiled(flow(job("a"), **fields)), {}), SHOP, body)


@pytest.mark.parametrize(
    ("key", "name", "pattern"), [(None, None, "billing-[0-9a-f]{10}"), ("k", None, "billing-k"), ("k", "own", "own")]
)
def test_a_run_with_a_key_has_a_fixed_name(key, name, pattern):
    assert re.fullmatch(pattern, run_objects.name_for(RunRequest(SPEC, ANN, name, key=key)))


def test_the_cause_and_the_key_of_a_run_come_back_from_its_object():
    tick, request = (
        accepted(run_objects.of_a_tick(SPEC, TICK, "k")),
        accepted(run_objects.of_a_request(RunRequest(SPEC, ANN, cause=TICK, key="k"), "name", "token")),
    )
    assert (tick.cause, tick.origin_key, request.origin_key) == (
        TICK,
        SHOP.origin_key("billing", "k"),
        SHOP.request_key("k"),
    )


def test_annotations_written_by_hand_cannot_keep_a_run_from_being_stored():
    assert accepted(run_object(annotations={"perdure.dev/cause": "{"})).cause is None
    long_key = run_object(annotations={"perdure.dev/cause": "{}", "perdure.dev/origin-key": "k" * 10_000})
    assert len(accepted(long_key).origin_key) < 100


def test_retention_deletes_only_the_runs_that_perdure_created_unless_asked_for_all():
    assert accepted(run_objects.of_a_tick(SPEC, TICK, "k")).is_disposable
    assert not accepted(run_object()).is_disposable
    assert accepted(run_object(), retention={"allRuns": True}).is_disposable


@pytest.mark.parametrize(
    ("body", "is_accepted"),
    [
        (run_object(annotations={run_objects.ACCEPTED: "uid-r"}), True),
        (run_object(annotations={run_objects.ACCEPTED: "uid-of-the-original"}), False),
        (run_object(status={"seq": 3}), True),
        (run_object(status={"phase": "CREATED"}), False),
    ],
)
def test_a_run_is_accepted_by_its_own_mark_or_by_its_status(body, is_accepted):
    assert run_objects.is_accepted(body) == is_accepted


def test_a_run_inherits_no_label_by_which_a_tool_claims_its_workflow():
    own = {"team": "ml", "app.kubernetes.io/name": "shop", "nothelm.sh/a": "b"}
    claims = ["app.kubernetes.io/instance", "helm.sh/chart", "kustomize.toolkit.fluxcd.io/name", "perdure.dev/cron"]
    assert inherited_labels({"metadata": {"labels": own | dict.fromkeys(claims, "x")}}) == own
