import gc

from perdure.core.model.events import TaskSucceeded
from tests.support.builders import flow, job


def outputs_in_memory():
    gc.collect()
    return {each.output for each in gc.get_objects() if type(each) is TaskSucceeded and isinstance(each.output, str)}


async def test_the_events_of_a_run_leave_memory_when_it_ends(rig):
    ended, going = [await rig.begin(flow(job("a"), job("b", needs=["a"])), name=name) for name in ("ended", "going")]
    await going.succeed("a", "of the run that goes on")
    await ended.succeed("a", "of the run that has ended")
    await ended.succeed("b")
    assert outputs_in_memory() & {"of the run that goes on", "of the run that has ended"} == {"of the run that goes on"}
