"""For unit tests of a step's function, with no engine and no worker."""

from __future__ import annotations

import asyncio
import copy
import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any

from perdure_worker import _sdk
from perdure_worker._sdk import NonRetryable
from perdure_worker._values import BadValueError, as_json

__all__ = ["Context", "Parked", "assert_safe_to_retry"]


class Parked(BaseException):
    """The task would become a dead letter whose outcome is unknown. Like a kill, `except Exception` misses it."""


class _Killed(BaseException):
    pass


class Context(_sdk.Context):
    """Keeps in memory what the journal would."""

    def __init__(
        self,
        *,
        run: str = "test",
        task: str = "step",
        attempt: int = 1,
        effects: Mapping[str, Any] | None = None,
        checkpoint: object = None,
    ) -> None:
        """`effects` and `checkpoint` are what earlier attempts have recorded."""
        self.run, self.task, self.attempt = run, task, attempt
        self.effects: dict[str, Any] = as_json(dict(effects or {}))
        """The result of each effect that is recorded, by its key."""
        self.performed: list[str] = []
        """The key of each effect that this attempt has begun to perform, in order."""
        self.checkpoints: list[Any] = [] if checkpoint is None else [as_json(checkpoint)]
        """All that are stored, oldest first."""
        self.reported: list[tuple[float, float]] = []
        """Each `(done, total)` that this attempt has given to `progress`."""
        self._seed = os.urandom(16).hex()
        self._unawaited = set()
        self._in_doubt: dict[str, str] = {}
        """The `on_doubt` of each effect that has begun, and has no record."""
        self._under_way: set[str] = set()
        self._idempotent: set[str] = set()
        self._points: list[str] = []
        self._kill_at = -1
        self._end: BaseException | None = None

    def call(self, handler: Callable[..., Any], /, **input: Any) -> Any:
        """Call a step's function as a worker would, with JSON for its input and its output."""
        try:
            result = handler(self, **as_json(input))
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
        finally:
            self._check_it_is_alive()
        if self._unawaited:
            raise NonRetryable(f'effect "{min(self._unawaited)}" was never performed. Write: await ctx.effect(…)')
        try:
            return as_json(result)
        except BadValueError as error:
            raise NonRetryable(f"the output {error}") from None

    def retry(self) -> Context:
        """The context of the next attempt, with this one's records and idempotency keys."""
        following = Context(run=self.run, task=self.task, attempt=self.attempt + 1)
        following.effects, following.checkpoints = copy.deepcopy((self.effects, self.checkpoints))
        following._seed, following._in_doubt = self._seed, dict(self._in_doubt)
        return following

    def _open_effect(self, key: str) -> _sdk.Effect:
        return _Effect(self, key)

    def _ask(self, route: str, message: dict[str, Any]) -> Any:
        self._check_it_is_alive()
        if route == "checkpoints/save":
            self.checkpoints.append(message["value"])
            self._reach(f"after checkpoint {len(self.checkpoints)}")
        return {"value": copy.deepcopy(self.checkpoints[-1]) if self.checkpoints else None}

    def _show_progress(self, done: float, total: float) -> None:
        self.reported.append((done, total))

    def _reach(self, point: str) -> None:
        self._points.append(point)
        if len(self._points) == self._kill_at:
            self._die(_Killed())

    def _die(self, end: BaseException) -> None:
        self._end = end
        raise end

    def _check_it_is_alive(self) -> None:
        """A killed step may still be in a `finally`, where a real one could do nothing."""
        if self._end:
            raise self._end


class _Effect(_sdk.Effect):
    def __init__(self, context: Context, key: str) -> None:
        super().__init__()
        self._context = context
        self._key = key

    def _exchange(self, message: dict[str, Any]) -> dict[str, Any]:
        context, key = self._context, self._key
        context._check_it_is_alive()
        if "onDoubt" in message:
            return self._begin(message["onDoubt"], is_idempotent=message["isIdempotent"])
        context._under_way.remove(key)
        if "problem" in message:
            context._in_doubt[key] = "park"
            context._die(Parked(f'effect "{key}" was performed, but its result {message["problem"]}'))
        if "result" in message:
            context._reach(f'before effect "{key}" is recorded')
            context.effects[key] = copy.deepcopy(message["result"])
            del context._in_doubt[key]
            context._reach(f'after effect "{key}"')
        return {}

    def _begin(self, on_doubt: str, *, is_idempotent: bool) -> dict[str, Any]:
        context, key = self._context, self._key
        if key in context._under_way:
            raise NonRetryable(f'effect "{key}" is already under way. Give each effect a key of its own')
        if key in context.effects:
            return {"result": copy.deepcopy(context.effects[key])}
        if key in context._in_doubt and "park" in (on_doubt, context._in_doubt[key]):
            context._die(Parked(f'effect "{key}" was begun before, and no result is on record'))
        context._in_doubt[key] = on_doubt
        context._under_way.add(key)
        context._idempotent |= {key} if is_idempotent else set()
        context.performed.append(key)
        return {"perform": True}


def assert_safe_to_retry(
    handler: Callable[..., Any],
    input: Mapping[str, Any] | None = None,
    *,
    reset: Callable[[], object] = lambda: None,
    observe: Callable[[], object] | None = None,
) -> None:
    """Kill the function around each of its effects, after each checkpoint and at its end, and retry it each time.

    `reset` is called before each such trial, to set up fakes afresh. `observe` returns what has happened to those,
    which must be the same after every trial. Without it, an effect may be repeated only if it is `idempotent`.
    """
    __tracebackhide__ = True
    check = _RetryCheck(lambda context: context.call(handler, **input or {}), reset, observe)
    for number, point in enumerate(check.points, start=1):
        try:
            problem = check.problem_at(number)
        except Parked:
            continue
        except Exception as error:
            raise AssertionError(f"killed {point}, it fails when it is retried: {error!r}") from error
        if problem:
            raise AssertionError(f"killed {point}, {problem}")


class _RetryCheck:
    def __init__(
        self, call: Callable[[Context], Any], reset: Callable[[], object], observe: Callable[[], object] | None
    ) -> None:
        self._call = call
        self._reset = reset
        self._observe = observe
        self._unbroken = Context()
        reset()
        self._output = call(self._unbroken)
        self._observed = copy.deepcopy(observe()) if observe else None
        self.points = [*self._unbroken._points, "at its end"]

    def problem_at(self, point: int) -> str | None:
        self._reset()
        first, expected = Context(), self._output
        first._seed, first._kill_at = self._unbroken._seed, point
        try:
            expected, has_ended = self._call(first), True
        except _Killed:
            has_ended = False
        output = self._call(second := first.retry())
        if self._observe and (observed := self._observe()) != self._observed:
            return f"its retry leaves {observed!r}, and an unbroken attempt {self._observed!r}"
        for key in second.performed:
            if key in first.performed and not (self._observe or key in second._idempotent):
                fix = 'Add on_doubt="park". Or hand the other system ctx.idempotency_key(), and add idempotent=True'
                return f'its retry performs effect "{key}" again. {fix}'
        performed, usual = {*first.performed, *second.performed}, {*self._unbroken.performed}
        if strays := performed - usual:
            return f'effect "{min(strays)}" is performed in only some trials. A key must not depend on chance or time'
        if missing := usual - performed:
            return f'effect "{min(missing)}" is never performed'
        # Other results of its effects may rightly lead to another output.
        if output != expected and (has_ended or second.effects == self._unbroken.effects):
            return f"its retry gives the output {output!r}, and not {expected!r}"
        return None
