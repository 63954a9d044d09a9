from perdure.engine import protocol
from perdure.engine.workers import conditions
from tests.support.builders import flow, kubernetes

JOB = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}}


async def test_a_field_that_fail_if_misses_is_named_beside_an_until(rig):
    step = kubernetes("a", "get", JOB, until="${{ object.status.ready }}", failIf="${{ object.status.faild > 0 }}")
    worker = await (await rig.begin(flow(step))).start("a")
    seen = protocol.Observation(object={"status": {"ready": False}})
    verdicts = await conditions.evaluate(rig.engine.attempts, worker.lease.token, seen)
    assert verdicts.missing.startswith('failIf: object.status has no field "faild"')
