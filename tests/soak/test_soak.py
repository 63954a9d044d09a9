from tests.soak.audit import VIOLATIONS, audit
from tests.soak.stream import FAULTS, soak
from tests.support.builders import flow, job


async def test_a_short_soak_lands_each_kind_of_fault_and_finds_nothing_amiss(tmp_path):
    found = await soak(tmp_path, seed=1, count=8, faults=len(FAULTS), seconds=100)
    assert (FAULTS.keys() - found.keys(), found.keys() & VIOLATIONS) == (set(), set())
    assert found["attempts in a pool"]


async def test_a_failover_and_the_one_back_cost_no_worker_and_repeat_nothing(tmp_path, capfd, caplog):
    found = await soak(tmp_path, seed=1, count=12, faults=2, seconds=100, kinds=["fail_over"])
    assert found["fail_over"] >= 2
    assert not found.keys() & {*VIOLATIONS, "leases expired", "unrecorded effects performed again"}
    assert "Traceback" not in capfd.readouterr().err + caplog.text


async def test_the_audit_notices_what_the_journal_does_not_tell(rig, tmp_path):
    run = await rig.begin(flow(job("a"), job("never"), job("pay")))
    worker = await run.start("a")
    await worker.begin_effect("work")
    await worker.record_effect("work", 1)
    await worker.succeed(1)
    await run.succeed("pay")
    (witness := tmp_path / "witness").write_text(
        "".join(f"{run.uid} {task} {n}\n" for task in ("a", "pay") for n in "12")
    )
    found = await audit(rig.engine.db, [run.uid], witness)
    assert [found[name] for name in VIOLATIONS] == [1, 1, 1, 1, 1, 0, 0, 0]
