"""What a step's code is given. It talks to the agent beside it, and never to the engine."""

from __future__ import annotations

import abc
import contextlib
import io
import json
import os
import socket
import types
from collections.abc import Awaitable, Callable
from typing import Any, Literal, NoReturn, TypeVar, cast

from perdure_worker._values import BadValueError, as_json

_T = TypeVar("_T")
OnDoubt = Literal["repeat", "park"]

_MAX_KEY_CHARACTERS = 256


class NonRetryable(Exception):
    """Raise this, or a subclass, when trying again cannot help. The task becomes a dead letter at once."""


class Context:
    """The first argument of a step's function."""

    def __init__(self) -> None:
        self.run: str = os.environ["PERDURE_RUN"]
        """The run's name."""
        self.task: str = os.environ["PERDURE_TASK"]
        """The task's name."""
        self.attempt: int = int(os.environ["PERDURE_ATTEMPT"])
        """Counts from 1, and rises with every failure and every lost worker."""
        self._seed = os.environ["PERDURE_IDEMPOTENCY_SEED"]
        self._agent = os.environ["PERDURE_AGENT"]
        self._progress = os.environ["PERDURE_PROGRESS"]
        self._unawaited: set[str] = set()

    def idempotency_key(self, key: str) -> str:
        """A token to hand to another system. It is the same in every attempt of this task, and nowhere else."""
        import hashlib

        digest = hashlib.sha256(f"{self._seed}\0{key}".encode()).hexdigest()
        return f"{digest[:8]}-{digest[8:12]}-4{digest[13:16]}-8{digest[17:20]}-{digest[20:32]}"

    def effect(self, key: str, fn: Callable[[], _T], *, on_doubt: OnDoubt = "repeat", idempotent: bool = False) -> _T:
        """Call `fn` and record its JSON result, unless this task has recorded one under `key`. Return the record.

        If an earlier call began and recorded nothing, the effect may or may not have happened. `on_doubt` says
        whether to repeat it, or to park the task as a dead letter. `idempotent` says that a repeat does no harm, so
        that tests of recovery accept one. When `fn` is an `async def`, await the result.

        A result that cannot be recorded ends the step here, and the task becomes a dead letter.
        """
        import inspect

        if on_doubt not in ("repeat", "park"):
            raise NonRetryable(f'on_doubt must be "repeat" or "park", not {on_doubt!r}')
        if not callable(fn):
            raise NonRetryable("an effect needs a function. Write ctx.effect(key, lambda: …)")
        if inspect.iscoroutinefunction(fn):
            self._unawaited.add(_checked(key))
            return cast("_T", self._async_effect(key, fn, on_doubt, idempotent))
        with self._open_effect(_checked(key)) as effect:
            is_due = effect.begin(on_doubt, is_idempotent=idempotent)
            return cast("_T", effect.record(fn()) if is_due else effect.result)

    async def _async_effect(self, key: str, fn: Callable[[], Awaitable[Any]], on_doubt: str, idempotent: bool) -> Any:
        import asyncio

        self._unawaited.discard(key)
        with self._open_effect(key) as effect:
            if not await asyncio.to_thread(effect.begin, on_doubt, is_idempotent=idempotent):
                return effect.result
            return await asyncio.to_thread(effect.record, await fn())

    def checkpoint(self, value: object) -> None:
        """Store a JSON value that says how far the step has come. Later attempts find it in `last_checkpoint`."""
        try:
            stored = as_json(value)
        except BadValueError as error:
            raise NonRetryable(f"the checkpoint {error}") from None
        self._ask("checkpoints/save", {"value": stored})

    @property
    def last_checkpoint(self) -> Any:
        """The latest value that any attempt at this task gave to `checkpoint`, or None."""
        return self._ask("checkpoints/last", {})["value"]

    def progress(self, done: float, total: float) -> None:
        """Show how far the step has come. It goes out with the next heartbeat, so it may be called at any rate."""
        try:
            self._show_progress(max(0, min(done, total)), total)
        except (TypeError, ValueError):
            given = f"{type(done).__name__} and {type(total).__name__}"
            raise NonRetryable(f"ctx.progress needs two numbers, not {given}") from None

    def _open_effect(self, key: str) -> Effect:
        return AgentEffect(self._agent, key)

    def _ask(self, route: str, message: dict[str, Any]) -> Any:
        return ask_the_engine(route, message, self._agent)

    def _show_progress(self, done: float, total: float) -> None:
        with contextlib.suppress(OSError), open(self._progress, "wb", buffering=0) as file:  # noqa: PTH123
            file.write(f"{done:f}/{total:f}".encode())


class Effect(abc.ABC):
    """One effect's conversation with whoever keeps the records."""

    def __init__(self) -> None:
        self._is_under_way = False
        self.result: Any = None
        self.was_begun = False
        """Whether it may have been performed in this run already, with no record."""

    def __enter__(self) -> Effect:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_under_way:
            # Waits until the key is free, since the step may catch the error and try again at once.
            self._ask({})

    def begin(self, on_doubt: str, *, is_idempotent: bool = False) -> bool:
        """True when the effect is to be performed."""
        self._ask({"onDoubt": on_doubt, "isIdempotent": is_idempotent})
        return self._is_under_way

    def record(self, result: object) -> Any:
        """Returns the result as a later attempt would be given it."""
        try:
            if isinstance(result, types.CoroutineType):
                result.close()
                raise BadValueError("is a coroutine", "Pass an `async def` itself, and await ctx.effect")
            stored = as_json(result)
        except BadValueError as error:
            self.record_problem(error)
        except Exception as error:  # noqa: BLE001
            self.record_problem(BadValueError(f"cannot be written as JSON: {type(error).__name__}"))
        self._ask({"result": stored})
        return stored

    def record_problem(self, error: BadValueError) -> NoReturn:
        """The effect has happened, and has no result to go on with. The agent does not answer, and kills the step."""
        self._ask({"problem": error.problem, "fix": error.fix})
        os._exit(1)

    def _ask(self, message: dict[str, Any]) -> None:
        self._is_under_way = False
        answer = self._exchange(message)
        self.result, self.was_begun = answer.get("result"), answer.get("wasBegun", False)
        self._is_under_way = answer.get("perform", False)

    @abc.abstractmethod
    def _exchange(self, message: dict[str, Any]) -> dict[str, Any]: ...


class AgentEffect(Effect):
    """While it is open, the agent knows that the effect is under way."""

    def __init__(self, agent: str, key: str, *, is_command: bool = False) -> None:
        super().__init__()
        self._opening = {"key": _checked(key), "isCommand": is_command}
        self._stream, self._opening["password"] = _connect(agent)

    def __exit__(self, *_: object) -> None:
        with self._stream:
            super().__exit__()

    def _exchange(self, message: dict[str, Any]) -> dict[str, Any]:
        opening, self._opening = self._opening, {}
        return _exchange(self._stream, opening | message)


def _checked(key: str) -> str:
    if not (isinstance(key, str) and key.isprintable() and 0 < len(key) <= _MAX_KEY_CHARACTERS):
        raise NonRetryable(f"an effect's key must be printable text of 1 to {_MAX_KEY_CHARACTERS} characters")
    return key


def ask_the_engine(route: str, message: dict[str, Any], agent: str = "") -> Any:
    """The agent passes on only what is about checkpoints, tools and conditions."""
    stream, password = _connect(agent or os.environ["PERDURE_AGENT"])
    with stream:
        _exchange(stream, {"password": password, "route": route})
        return _exchange(stream, message)["result"]


def _connect(agent: str) -> tuple[io.BufferedRWPair, str]:
    port, password = agent.split(":")
    with socket.create_connection(("127.0.0.1", int(port))) as connection:
        connection.settimeout(None)
        return connection.makefile("rwb"), password


def _exchange(stream: io.BufferedRWPair, message: dict[str, Any]) -> dict[str, Any]:
    stream.write(json.dumps(message).encode() + b"\n")
    stream.flush()
    line = stream.readline()
    if not line:
        # The agent is gone, and no `except` in the step may carry on without it.
        os._exit(1)
    answer: dict[str, Any] = json.loads(line)
    if "error" in answer:
        raise NonRetryable(answer["error"])
    return answer
