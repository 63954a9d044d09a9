"""Runs that triggers start in a cluster."""

import json
from datetime import UTC, datetime, timedelta

from tests.support.builders import flow, pool, resource
from tests.support.cluster import wait_for
from tests.support.witness import Witness, witnessed


def ended(namespace, count):
    def poll():
        found = [run for run in namespace.objects("runs") if "finishedAt" in run["status"]]
        return len(found) >= count and found

    return wait_for(poll)


def miss_ticks(namespace, workflow, since):
    """As if the operator had been down since then."""
    namespace.kubectl("wait", f"pwf/{workflow}", "--for", "jsonpath={.status.nextTick}")
    paths = "/status/nextTick", "/status/schedules/0/nextTick"
    patch = [{"op": "replace", "path": path, "value": f"{since:%Y-%m-%dT%H:%M:%SZ}"} for path in paths]
    namespace.kubectl("patch", f"pwf/{workflow}", "--subresource=status", "--type=json", "-p", json.dumps(patch))


class Minutely:
    """A Workflow with a tick each minute, 25 of them overdue, and a limit of 2. A witness sees its runs come and go."""

    def __init__(self, namespace):
        body = """
            heard = ask("in", "POST")
            tell(f"at-{heard['in'] - heard.get('out', 0)}")
            hold("go")
            tell("out")
        """
        spec = flow(witnessed("a", body, pool="warm"), concurrency={"limit": 2}, output="${{ run.scheduledAt }}")
        self._namespace, self._witness = namespace, Witness(namespace)
        self._since = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=24)
        namespace.apply(
            pool(), resource("Workflow", "w", spec | {"triggers": [{"cron": "* * * * *", "catchUp": True}]})
        )
        self.forget_its_ticks()
        self._witness.hears("in", 2)

    def forget_its_ticks(self):
        miss_ticks(self._namespace, "w", self._since)

    def assert_each_tick_ran_once_and_never_three_at_a_time(self):
        namespace, minutes = self._namespace, (datetime.now(UTC) - self._since) // timedelta(minutes=1)
        assert self._witness.heard()["in"] == 2
        self._witness.tell("go")
        wait_for(lambda: len(namespace.objects("runs")) > minutes)
        runs = wait_for(
            lambda: (found := namespace.objects("runs")) and all("output" in run["status"] for run in found) and found
        )
        ticks = sorted(datetime.fromisoformat(run["status"]["output"]) for run in runs)
        assert ticks == [self._since + timedelta(minutes=n) for n in range(len(ticks))]
        assert {word for word in self._witness.heard() if word.startswith("at-")} <= {"at-1", "at-2"}
