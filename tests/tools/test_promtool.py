import subprocess

from perdure.store import gauges
from tests.support.builders import flow, job


async def test_the_metrics_are_well_formed(rig):
    await (await rig.begin(flow(job("a")))).succeed("a")
    await (await rig.begin(flow(job("a", sideEffects=True)))).fail("a")
    await rig.begin(flow(job("a")))
    text = rig.engine.metrics.render(await gauges.read(rig.engine.db, "operator"))
    done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")
