import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from perdure.engine import metrics
from perdure.kube.client import NAMESPACES, WORKFLOWS, ApiError
from perdure.kube.reconcilers.metrics_cleaner import MetricsCleaner
from perdure.local.cluster import tenant
from tests.support.builders import flow, job
from tests.support.rig import turn


class Cluster:
    """Only the namespace `shop` is left, with the Workflow `nightly`."""

    def __init__(self):
        self.asked = []

    async def get(self, path):
        self.asked.append(path)
        if "unserved" in path:
            raise ApiError(403, "Forbidden", "not allowed")
        return {} if path in (NAMESPACES.path(None, "shop"), WORKFLOWS.path("shop", "nightly")) else None


@pytest.fixture
def an_hour_later(monkeypatch):
    return lambda: monkeypatch.setattr(metrics, "monotonic", lambda: time.monotonic() + 3601)


async def finish_a_run(rig, namespace, workflow):
    run = await rig.begin(flow(job("a")), tenant=tenant(namespace), workflow=workflow)
    await run.succeed("a")


async def exported_after_cleaning(rig, cluster):
    cleaner = MetricsCleaner(cluster, rig.engine.metrics)
    while await turn(cleaner):
        pass
    families = text_string_to_metric_families(rig.engine.metrics.render([]).decode())
    labels = (sample.labels for family in families for sample in family.samples)
    return {(each["namespace"], each["workflow"]) for each in labels if "workflow" in each}


async def test_series_go_an_hour_after_their_last_change_if_their_workflow_or_namespace_is_gone(rig, an_hour_later):
    kept = {("shop", "nightly"), ("shop", "")}
    gone = {("shop", "deleted"), ("review-7", "nightly"), ("review-7", ""), ("unserved", "nightly")}
    for namespace, workflow in kept | gone:
        await finish_a_run(rig, namespace, workflow or None)
    assert (await exported_after_cleaning(rig, cluster := Cluster()), cluster.asked) == (kept | gone, [])
    an_hour_later()
    assert (await exported_after_cleaning(rig, cluster), len(cluster.asked)) == (kept, len(kept | gone))


async def test_what_is_counted_during_the_check_is_not_dropped(rig, an_hour_later):
    class Slow:
        async def get(self, path):
            await finish_a_run(rig, "shop", "deleted")

    await finish_a_run(rig, "shop", "deleted")
    an_hour_later()
    assert await exported_after_cleaning(rig, Slow()) == {("shop", "deleted")}
