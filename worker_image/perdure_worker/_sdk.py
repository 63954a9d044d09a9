"""What a step's code is given. It talks to the agent beside it, and never to the engine."""

from __future__ import annotations

import io
import json
import os
import socket
import types
from collections.abc import Awaitable, Callable
from typing import Any, Literal, NoReturn

from perdure_worker._values import BadValueError, as_json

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
        self._unawaited: set[str] = set()

    def idempotency_key(self, key: str) -> str:
        """A token to hand to another system. It is the same in every attempt of this task, and nowhere else."""
        import hashlib

        digest = hashlib.sha256(f"{self._seed}\0{key}".encode()).hexdigest()
        return f"{digest[:8]}-{digest[8:12]}-4{digest[13:16]}-8{digest[17:20]}-{digest[20:32]}"

    def effect(self, key: str, fn: Callable[[], Any], *, on_doubt: Literal["repeat", "park"] = "repeat") -> Any:
        """Call `fn` and record its JSON result, unless this task has recorded one under `key`. Return the record.

        If an earlier call began and recorded nothing, the effect may or may not have happened. `on_doubt` says
        whether to repeat it, or to park the task as a dead letter. When `fn` is an `async def`, await the result.

        A result that cannot be recorded ends the step here, and the task becomes a dead letter.
        """
        import inspect

        if on_doubt not in ("repeat", "park"):
            raise NonRetryable(f'on_doubt must be "repeat" or "park", not {on_doubt!r}')
        if not callable(fn):
            raise NonRetryable("an effect needs a function. Write ctx.effect(key, lambda: …)")
        if inspect.iscoroutinefunction(fn):
            self._unawaited.add(_checked(key))
            return self._async_effect(key, fn, on_doubt)
        with Effect(self._agent, key) as effect:
            return effect.record(fn()) if effect.begin(on_doubt) else effect.result

    async def _async_effect(self, key: str, fn: Callable[[], Awaitable[Any]], on_doubt: str) -> Any:
        import asyncio

        self._unawaited.discard(key)
        with Effect(self._agent, key) as effect:
            if not await asyncio.to_thread(effect.begin, on_doubt):
                return effect.result
            return await asyncio.to_thread(effect.record, await fn())


class Effect:
    """One effect's conversation with the agent. While it is open, the agent knows that the effect is under way."""

    def __init__(self, agent: str, key: str, *, is_command: bool = False) -> None:
        self._request = {"key": _checked(key), "isCommand": is_command}
        self._is_under_way = False
        self.result: Any = None
        self.was_begun = False
        """Whether it may have been performed in this run already, with no record."""
        self._stream, self._password = _connect(agent)

    def __enter__(self) -> Effect:
        return self

    def __exit__(self, *_: object) -> None:
        with self._stream:
            if self._is_under_way:
                # Waits for the agent to free the key, since the step may catch the error and try again at once.
                self._ask({})

    def begin(self, on_doubt: str) -> bool:
        """True when the effect is to be performed."""
        self._ask({"password": self._password, "onDoubt": on_doubt, **self._request})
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
        answer = _exchange(self._stream, message)
        self.result, self.was_begun = answer.get("result"), answer.get("wasBegun", False)
        self._is_under_way = answer.get("perform", False)


def _checked(key: str) -> str:
    if not (isinstance(key, str) and key.isprintable() and 0 < len(key) <= _MAX_KEY_CHARACTERS):
        raise NonRetryable(f"an effect's key must be printable text of 1 to {_MAX_KEY_CHARACTERS} characters")
    return key


def ask_the_engine(route: str, message: dict[str, Any]) -> Any:
    """For Perdure's own steps. The agent passes on only what is about tools and conditions."""
    stream, password = _connect(os.environ["PERDURE_AGENT"])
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
