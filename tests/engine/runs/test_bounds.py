"""Expressions in `timeout`, `retry`, `parallelism` and `pod`, and what `retry.if` and `retry.within` do."""

import pytest

from perdure.core.model.records import Response
from perdure.engine.errors import LeaseGoneError
from perdure.primitives.problems import InvalidError
from tests.support.builders import flow, http, job, loop, undo, uses, value
from tests.support.rig import LEASE

N = {"n": {"default": 2}}
AT_ONCE = {"delay": 0}


async def tries(run, task, **failure):
    """Fails it until it is dead."""
    count = 0
    while task in run.ready():
        await run.fail(task, **failure)
        count += 1
    return count


async def error_of(run):
    return (await run.detail()).error


class TestExpressions:
    async def test_each_iteration_has_its_own_timeout_and_attempts(self, rig):
        step = job("a", timeout="${{ item }}m", retry=AT_ONCE | {"maxAttempts": "${{ item }}"})
        run = await rig.begin(flow(loop("each", step, over=[2, 3], maxFailures=2)))
        for index, item in enumerate([2, 3]):
            worker = await run.start(f"each[{index}].a")
            await worker.fail()
            assert (worker.lease.timeout, 1 + await tries(run, f"each[{index}].a")) == (60 * item, item)

    async def test_a_step_waits_for_the_one_that_its_timeout_reads(self, rig):
        run = await rig.begin(flow(job("a", timeout="${{ steps.b.output }}"), job("b")))
        assert run.ready() == ["b"]
        await run.succeed("b", 7)
        assert (await run.start("a")).lease.timeout == 7

    async def test_a_default_applies_to_steps_and_undos_and_gives_a_side_effect_no_retry(self, rig):
        defaults = {"timeout": "${{ params.n }}", "retry": AT_ONCE | {"maxAttempts": "${{ params.n }}"}}
        steps = job("a", **undo()), job("pay", needs=["a"], sideEffects=True)
        run = await rig.begin(flow(*steps, defaults=defaults, params=N))
        await run.succeed("a")
        assert await tries(run, "pay") == 1
        assert (await run.start("a/undo")).lease.timeout == 2

    async def test_losses(self, rig):
        run = await rig.begin(flow(job("a", retry={"maxLosses": "${{ params.n - 2 }}"}), params=N))
        await run.start("a")
        await rig.let_pass(LEASE + 3)
        assert "retry.maxLosses, 0" in await error_of(run)

    async def test_the_parallelism_of_a_loop_a_group_and_a_run(self, rig):
        four, limit = [job(name) for name in "abcd"], {"parallelism": "${{ params.n }}"}
        await rig.define("plain", flow(*four))
        await rig.define("limited", flow(*four, params=N, **limit))
        for spec, expected in [
            (flow(loop("each", job("a"), count=9, **limit)), 3),
            (flow(*four, **limit), 3),
            (flow(uses("group", "plain", **limit)), 3),
            (flow(uses("group", "limited", {"n": "${{ params.n - 2 }}"}, **limit)), 1),
            (flow(uses("group", "limited", {"n": 9}, parallelism=2)), 2),
        ]:
            run = await rig.begin(spec | {"params": N}, n=3)
            assert len(run.ready()) == expected
            await run.work_off()
            assert await run.phase() == "SUCCEEDED"

    async def test_the_timeout_of_a_run(self, rig):
        run = await rig.begin(flow(job("a"), params=N, timeout="${{ params.n }}s"), n=5)
        await rig.let_pass(4)
        assert await run.phase() == "QUEUED"
        await rig.let_pass(1)
        assert "timed out after 5s" in await error_of(run)

    @pytest.mark.parametrize(
        ("step", "told"),
        [
            (job("a", timeout="${{ params.n - 2 }}"), "timeout must be greater than 0"),
            (job("a", timeout="${{ params.n }} weeks"), "timeout"),
            (job("a", retry={"maxAttempts": "${{ string(params.n) }}"}), "retry.maxAttempts must be a whole number"),
            (loop("a", job("b"), count=1, parallelism="${{ -params.n }}"), "loop.parallelism must be a whole number"),
        ],
    )
    async def test_a_result_that_is_no_limit_fails_the_task_before_it_starts(self, rig, step, told):
        run = await rig.begin(flow(step, params=N))
        assert (told in await error_of(run), rig.launched) == (True, [])

    async def test_a_run_whose_own_limit_is_bad_is_refused(self, rig):
        with pytest.raises(InvalidError, match="parallelism must be a whole number from 1, but is 0"):
            await rig.accept(flow(job("a"), params=N, parallelism="${{ params.n }}"), n=0)

    async def test_a_resume_with_more_room_repeats_nothing_that_has_succeeded(self, rig):
        room = {"timeout": "${{ params.n }}", "pod": {"resources": {"limits": {"memory": "${{ params.n }}Gi"}}}}
        run = await rig.begin(flow(job("pay", sideEffects=True), job("b", needs=["pay"]), defaults=room, params=N))
        await run.work_off("b")
        again = await run.retry("b", params={"n": 8})
        assert (again.ready(), (await again.start("b")).lease.timeout) == (["b"], 8)
        assert "8Gi" in str(rig.launched[-1].payload.pod)


class TestRetryIf:
    @pytest.mark.parametrize(
        ("condition", "failure", "expected"),
        [
            ("error.exitCode == 75", {"exit_code": 75}, 4),
            ("error.exitCode == 75", {"exit_code": 1}, 1),
            ("error.exitCode == 75", {}, 1),
            ("error.reason == 'Timeout' && params.n == 2", {"reason": "Timeout"}, 4),
            ("error.message.contains('deadlock')", {"message": "a deadlock"}, 4),
            ("true", {"reason": "NonRetryable"}, 1),
        ],
    )
    async def test_it_narrows_what_is_retried(self, rig, condition, failure, expected):
        run = await rig.begin(flow(job("a", retry=AT_ONCE | {"if": f"${{{{ {condition} }}}}"}), params=N))
        assert await tries(run, "a", **failure) == expected

    async def test_it_reads_the_response_and_the_loops_item(self, rig):
        retry = AT_ONCE | {"if": "${{ error.response.status == item }}"}
        step = http("a", "https://shop.example", step={"retry": retry})
        run = await rig.begin(flow(loop("each", step, over=[503, 500], maxFailures=2)))
        response = Response(status=503, headers={}, body="")
        assert [await tries(run, f"each[{index}].a", response=response) for index in (0, 1)] == [4, 1]

    async def test_one_that_cannot_be_evaluated_is_named_beside_the_failure(self, rig):
        run = await rig.begin(flow(job("a", retry={"if": "${{ error.response.status == 503 }}"})))
        await run.fail("a")
        assert "it broke; it is not retried, because of retry.if" in await error_of(run)

    async def test_a_lost_worker_is_no_failure_and_a_side_effect_gains_no_retry(self, rig):
        run = await rig.begin(flow(job("a", retry={"if": False}), job("pay", sideEffects=True, retry={"if": True})))
        await run.start("a")
        await rig.let_pass(LEASE + 3)
        assert "a" in run.ready()
        assert await tries(run, "pay") == 1

    async def test_a_group_reads_the_message_of_its_try(self, rig):
        await rig.define("used", flow(job("a")))
        run = await rig.begin(flow(uses("g", "used", retry=AT_ONCE | {"if": "${{ error.message.contains('busy') }}"})))
        await run.fail("g.a", reason="NonRetryable", message="busy")
        await run.fail("g[2].a", reason="NonRetryable", message="wrong")
        assert (await error_of(run)).endswith("wrong; it is not retried, because retry.if is false")


class TestRetryWithin:
    async def test_attempts_go_on_until_the_next_would_be_too_late(self, rig):
        run = await rig.begin(flow(job("a", retry={"within": 10, "delay": 1.5, "factor": 1})))
        await rig.let_pass(30)
        left = []
        while run.ready():
            worker = await run.start("a")
            left.append(worker.lease.timeout)
            await worker.fail()
            await rig.let_pass(1.5)
        assert left == [10, 8.5, 7, 5.5, 4, 2.5, 1]
        assert "it broke; retry.within, 10s, leaves no time for another attempt" in await error_of(run)

    async def test_a_limit_on_attempts_and_a_shorter_timeout_hold_too(self, rig):
        run = await rig.begin(flow(job("a", timeout=5, retry=AT_ONCE | {"within": "1h", "maxAttempts": 2})))
        worker = await run.start("a")
        await worker.fail()
        assert (worker.lease.timeout, await tries(run, "a")) == (5, 1)

    async def test_a_side_effect_does_not_begin_once_the_time_is_up_and_a_resume_has_all_of_it_again(self, rig):
        run = await rig.begin(flow(job("pay", sideEffects=True, retry=AT_ONCE | {"within": 5, "maxAttempts": 3})))
        await run.fail("pay")
        await rig.let_pass(6)
        with pytest.raises(LeaseGoneError):
            await run.start("pay")
        assert (await run.journal()).death_of("pay")["outcomeUnknown"] is False
        assert (await (await run.retry("pay")).start("pay")).lease.timeout == 5

    async def test_nor_does_an_attempt_in_a_pool(self, rig):
        run = await rig.begin(flow(job("a", pool="warm", retry=AT_ONCE | {"within": 5})))
        await (first := await rig.pool_worker()).claim()
        await first.fail()
        await rig.let_pass(6)
        await (late := await rig.pool_worker()).claim()
        with pytest.raises(LeaseGoneError):
            await late.start()
        assert "it broke; retry.within ran out" in await error_of(run)

    async def test_it_gives_a_side_effect_no_retry_by_itself(self, rig):
        run = await rig.begin(flow(job("pay", sideEffects=True, retry=AT_ONCE | {"within": "1h"})))
        assert await tries(run, "pay") == 1

    async def test_it_cuts_short_the_try_of_a_group(self, rig):
        await rig.define("used", flow(value("v", 1), job("a")))
        run = await rig.begin(flow(uses("g", "used", retry={"within": 10, "delay": 3})))
        await run.fail("g.a", reason="NonRetryable")
        await rig.let_pass(9)
        assert run.ready() == ["g[2].a"]
        await rig.let_pass(1)
        assert 'task "g" timed out after 10s' in await error_of(run)

    async def test_a_groups_wait_for_its_slot_does_not_count(self, rig):
        await rig.define("used", flow(job("a")))
        first = await rig.begin(flow(uses("g", "used", concurrency={"key": "prod"})))
        second = await rig.begin(flow(uses("g", "used", concurrency={"key": "prod"}, retry={"within": 10})))
        await rig.let_pass(20)
        await first.succeed("g.a")
        await rig.let_pass(9)
        assert second.ready() == ["g.a"]
        await rig.let_pass(1)
        assert 'task "g" timed out after 10s' in await error_of(second)


async def test_a_timeout_that_is_no_duration_shows_its_value(rig):
    run = await rig.begin(flow(job("a", timeout="${{ 'so' + 'on' }}")))
    assert (await error_of(run)).endswith('Its expression came to "soon"')
