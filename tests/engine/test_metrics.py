from prometheus_client.parser import text_string_to_metric_families

from perdure import __version__
from perdure.core.model.records import Resources
from perdure.store import gauges
from tests.support.builders import flow, job
from tests.support.rig import LEASE


async def scrape(rig):
    text = rig.engine.metrics.render(await gauges.read(rig.engine.db, "operator")).decode()
    return {
        (sample.name, *(value for label, value in sample.labels.items() if label not in ("namespace", "workflow"))): (
            sample.value
        )
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


async def test_counters_and_histograms_tell_of_a_recovery(rig):
    run = await rig.begin(flow(job("a")))
    first = await run.start("a")
    await first.begin_effect("charge")
    await first.record_effect("charge", None)
    await rig.let_pass(LEASE + 2)
    second = await run.start("a")
    await second.begin_effect("charge")
    await rig.let_pass(4, beating=[second])
    await second.succeed()
    expected = {
        ("perdure_runs_finished_total", "SUCCEEDED"): 1,
        ("perdure_task_attempts_total", "lost"): 1,
        ("perdure_task_attempts_total", "succeeded"): 1,
        ("perdure_lease_expirations_total",): 1,
        ("perdure_side_effects_skipped_total",): 1,
        ("perdure_journal_events_total",): len(await run.journal()),
        ("perdure_recovery_seconds_sum",): LEASE + 2,
        ("perdure_task_duration_seconds_sum",): 4,
        ("perdure_run_duration_seconds_sum",): LEASE + 6,
        ("perdure_task_start_latency_seconds_count",): 2,
        ("perdure_last_success_timestamp_seconds",): (await run.detail()).finished_at.timestamp(),
    }
    assert expected.items() <= (await scrape(rig)).items()


async def test_what_attempts_used_is_counted_beside_their_requests_and_what_is_unknown_is_not(rig):
    run = await rig.begin(flow(job("a"), job("b"), job("c")))
    workers = [await run.start(task) for task in "abc"]
    requests = {"cpu_request": 0.5, "memory_request_bytes": 200}
    await workers[0].succeed(resources=Resources(seconds=4, cpu_seconds=1, peak_memory_bytes=300, **requests))
    await workers[1].succeed()
    await workers[2].fail(resources=Resources(seconds=2, cpu_seconds=2, **requests))
    expected = {
        ("perdure_task_cpu_seconds_total",): 3,
        ("perdure_task_cpu_requested_seconds_total",): 3,
        ("perdure_task_peak_memory_bytes_sum",): 300,
        ("perdure_task_peak_memory_bytes_count",): 1,
        ("perdure_task_memory_request_ratio_sum",): 1.5,
        ("perdure_task_memory_request_ratio_count",): 1,
    }
    assert expected.items() <= (await scrape(rig)).items()


async def test_gauges_come_from_postgres_so_that_a_restart_keeps_them(rig, replica):
    await (await rig.begin(flow(job("a", sideEffects=True)))).fail("a")
    worker = await (await rig.begin(flow(job("a"), job("b"), job("c", needs=["a"])))).start("a")
    await rig.let_pass(5, beating=[worker])
    expected = {
        ("perdure_runs", "RUNNING"): 1,
        ("perdure_tasks", "READY"): 1,
        ("perdure_tasks", "PENDING"): 1,
        ("perdure_workers", "HEALTHY"): 2,
        ("perdure_dead_letters_pending",): 1,
        ("perdure_oldest_ready_task_age_seconds",): 5,
    }
    assert expected.items() <= (await scrape(replica)).items()


def test_the_build_is_named(rig):
    assert f'perdure_build_info{{version="{__version__}"}} 1.0' in rig.engine.metrics.render([]).decode()
