"""Approvals, actors and pausing, with Kubernetes saying who is who."""

import pytest
from playwright.async_api import expect

from tests.support import ROOT
from tests.support.browser import chromium, serving_ui, tab
from tests.support.builders import flow, resource, sh, wait
from tests.support.cluster import ClusterRun, wait_for

OBJECT = "(Kubernetes object)"


class Person:
    def __init__(self, namespace, name, role):
        self._namespace, self.name = namespace, f"system:serviceaccount:{namespace.name}:{name}"
        namespace.kubectl("create", "serviceaccount", name)
        namespace.kubectl(
            "create", "rolebinding", name, f"--clusterrole={role}", f"--serviceaccount={namespace.name}:{name}"
        )
        self.token = namespace.kubectl("create", "token", name).strip()

    def post(self, path, body=None):
        path = f"/api/v1/namespaces/{self._namespace.name}/{path}"
        return self._namespace.cluster.api(path, method="POST", token=self.token, json=body)


@pytest.fixture
def people(namespace):
    """The approvers are Sam, who may do anything, and Bea, who may only read."""
    roles = {"sam": "perdure-edit", "bea": "perdure-view", "oz": "perdure-edit"}
    sam, bea, oz = (Person(namespace, name, role) for name, role in roles.items())
    example = (ROOT / "examples" / "gated-deploy.yaml").read_text()
    namespace.kubectl(
        "apply", "-f", "-", stdin=example.replace("groups: [release-managers]", f'users: ["{sam.name}", "{bea.name}"]')
    )
    return sam, bea, oz


async def test_only_the_right_person_approves_and_is_named(namespace, people, perdure):
    sam, bea, oz = people
    namespace.set_quota({"pods": 0})
    created = sam.post(
        "runs", {"workflow": "gated-deploy", "name": "run", "params": {"sha": "4f2a"}, "labels": {"app": "shop"}}
    )
    run, approve = ClusterRun(namespace, created.json()["name"]), "runs/run/signals/approve"
    assert bea.post(approve).status_code == 409
    namespace.lift_quota()
    run.says('waits for signal "approve"')
    assert [person.post(approve).status_code for person in (oz, sam)] == [403, 403]
    run.patch({"signals": {"approve": {"actor": bea.name}}})
    wait_for(lambda: run.events()["SignalRefused"])
    assert run.journal().all("SIGNAL_RECEIVED") == []

    assert bea.post(approve).status_code == 202
    assert run.ends()["output"] == {"image": "shop:4f2a", "approver": bea.name}
    assert [run.journal().one(kind)["data"]["actor"] for kind in ("RUN_CREATED", "SIGNAL_RECEIVED")] == [
        sam.name,
        bea.name,
    ]
    assert run.object()["metadata"]["labels"]["app"] == "shop"
    async with chromium() as browser, tab(browser) as page:
        with serving_ui(perdure, "-n", namespace.name) as address:
            await page.goto(address)
            await page.get_by_role("link", name="run", exact=True).first.click()
            await expect(page.locator("#head")).to_contain_text(f"by {sam.name}")
            await page.locator('[data-step="review"]').click()
            await expect(page.locator("#task")).to_contain_text(f"by {bea.name}")


def test_neither_a_resume_nor_a_copied_object_can_pass_for_an_approver(namespace, people):
    sam, _, oz = people
    sam.post("runs", {"workflow": "gated-deploy", "name": "run", "params": {"sha": "4f2a"}})
    (run := ClusterRun(namespace, "run")).says('waits for signal "approve"')
    run.patch({"cancel": True})
    run.ends("CANCELLED")
    assert run.journal().one("RUN_CANCEL_REQUESTED")["data"]["actor"] == OBJECT
    skip = {"skip": [{"task": "review"}]}
    assert [person.post("runs/run/resume", skip).status_code for person in (oz, sam)] == [403, 403]

    copy = resource("Run", "copy", {"resume": {"run": "run", **skip}})
    copy["metadata"]["annotations"] = {
        "perdure.dev/submission": run.object()["metadata"]["annotations"]["perdure.dev/submission"]
    }
    namespace.create(copy)
    assert "Who changed a Kubernetes object is not known" in ClusterRun(namespace, "copy").ends("FAILED")["message"]


def test_the_command_and_the_object_both_pause_and_each_sees_the_other(namespace, perdure):
    spec = flow(wait("gate", signal="go"), sh("work", "true", needs=["gate"]))
    namespace.create(resource("Run", "run", {"workflowSpec": spec, "paused": True}))
    (run := ClusterRun(namespace, "run")).says("paused")
    assert run.journal().started() == []
    perdure("unpause", "run", "-n", namespace.name)
    run.says("waits for signal")
    perdure("pause", "run", "-n", namespace.name)
    assert run.object()["spec"]["paused"]
    run.patch({"signals": {"go": {}}})
    run.reaches("TASK_SUCCEEDED", "gate")
    assert run.journal().all("TASK_SCHEDULED", "work") == []
    run.patch({"paused": None})
    run.ends()
    actors = [each["data"]["actor"] for each in run.journal() if each["type"] in ("RUN_PAUSED", "RUN_UNPAUSED")]
    assert [actor == OBJECT for actor in actors] == [True, False, False, True]
