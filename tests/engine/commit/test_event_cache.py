from perdure.engine.commit import event_cache
from tests.support.builders import flow, job, loop, value

READS_A_LOOP = flow(loop("each", value("a", 1), count=2), job("b", input="${{ steps.each.output }}"))


def kept(rig):
    return rig.engine.committer._event_cache._kept


async def test_the_events_and_loop_outputs_of_a_run_leave_the_cache_when_it_ends(rig):
    ended, going = [await rig.begin(READS_A_LOOP, name=name) for name in ("ended", "going")]
    assert {uid for uid, _ in kept(rig)} == {ended.uid, going.uid}
    await rig.engine.committer._event_cache.loop_output(ended.uid, "each")
    await ended.succeed("b")
    assert {uid for uid, _ in kept(rig)} == {going.uid}


async def test_a_run_whose_events_were_evicted_leaves_nothing_in_the_index(rig, monkeypatch):
    monkeypatch.setattr(event_cache, "_KEPT_BYTES", event_cache._LEAST_BYTES)
    rig.engine.committer._event_cache.clear()
    _, last = [await rig.begin(flow(job("a")), name=name) for name in ("first", "last")]
    assert kept(rig).keys_of == {last.uid: set(kept(rig))}
