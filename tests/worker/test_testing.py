"""`perdure_worker.testing`."""

import contextlib
import uuid

import pytest

from perdure_worker import NonRetryable
from perdure_worker.testing import Context, Parked, assert_safe_to_retry

LEDGER = {}


def pay(key=None):
    return LEDGER.setdefault(key or uuid.uuid4(), uuid.uuid4().hex)


def with_a_key(ctx):
    return ctx.effect("charge", lambda: pay(ctx.idempotency_key("charge")), idempotent=True)


def parked(ctx):
    return [ctx.effect(key, pay, on_doubt="park") for key in "ab"]


async def awaited(ctx):
    async def charge():
        return pay()

    return await ctx.effect("charge", charge, on_doubt="park")


def training(ctx):
    total, start = ctx.last_checkpoint or (0, 0)
    for epoch in range(start, 3):
        ctx.checkpoint([total := total + epoch, epoch + 1])
    return total


def repeating(ctx):
    with contextlib.suppress(BaseException):
        ctx.effect("charge", pay)


def outside_its_effect(ctx):
    pay()
    ctx.effect("note", lambda: 1, idempotent=True)


def with_a_new_id(ctx):
    order = uuid.uuid4().hex
    ctx.effect("charge", lambda: pay(order), on_doubt="park")
    return order


def with_a_new_key(ctx):
    ctx.effect(uuid.uuid4().hex, pay, on_doubt="park")


def forgetful(ctx):
    total = 0
    for epoch in range(ctx.last_checkpoint or 0, 3):
        total += epoch
        ctx.checkpoint(epoch + 1)
    return total


def fragile(ctx):
    assert not LEDGER
    ctx.effect("charge", pay, on_doubt="park")


@pytest.mark.parametrize("handler", [with_a_key, parked, awaited, training])
@pytest.mark.parametrize("observe", [None, LEDGER.__len__])
def test_a_handler_that_is_safe_to_retry_passes(handler, observe):
    assert_safe_to_retry(handler, reset=LEDGER.clear, observe=observe)


@pytest.mark.parametrize(
    ("handler", "observe", "said"),
    [
        (repeating, None, 'before effect "charge" is recorded, its retry performs effect "charge" again'),
        (outside_its_effect, LEDGER.__len__, "its retry leaves 2, and an unbroken attempt 1"),
        (with_a_new_id, None, "at its end, its retry gives the output"),
        (with_a_new_key, None, "must not depend on chance"),
        (forgetful, None, "after checkpoint 2, its retry gives the output 2, and not 3"),
        (fragile, None, "it fails when it is retried"),
    ],
)
def test_one_that_is_not_fails_with_the_point_and_the_reason(handler, observe, said):
    with pytest.raises(AssertionError, match=said):
        assert_safe_to_retry(handler, reset=LEDGER.clear, observe=observe)


def test_a_context_keeps_records_and_keys_for_its_retry_and_refuses_what_a_worker_would():
    ctx = Context(effects={"a": (1, 2)})
    assert (ctx.call(parked)[0], ctx.performed, ctx.retry().call(parked)) == ([1, 2], ["b"], [*ctx.effects.values()])
    assert ctx.retry().idempotency_key("a") == ctx.idempotency_key("a") != Context().idempotency_key("a")
    with pytest.raises(NonRetryable, match="the output cannot be written as JSON"):
        Context().call(lambda ctx: {1, 2})
    with pytest.raises(Parked, match="was performed, but its result"):
        Context().effect("a", object)
