from collections import Counter

from perdure.kube.client import stub
from perdure.kube.events import EventRecorder
from tests.support.rig import turn


class Events(Counter):
    async def send(self, method, path, event):
        self[event["involvedObject"]["namespace"], event["type"]] += 1


async def test_a_flood_of_normal_events_is_cut_short_and_costs_no_warning_and_no_other_namespace(rig):
    recorder = EventRecorder(events := Events(), rig.engine)
    for namespace, is_warning in 150 * [("busy", False)] + [("busy", True), ("quiet", False)]:
        recorder.record(stub(namespace, "run", "uid"), "Reason", "message", is_warning=is_warning)
    while (await recorder.poll()).jobs:
        await turn(recorder)
    assert events == {("busy", "Normal"): 100, ("busy", "Warning"): 1, ("quiet", "Normal"): 1}
