"""Answers a step about effects, checkpoints, tools and conditions, so that the lease's token stays in the agent."""

from __future__ import annotations

import binascii
import contextlib
import io
import itertools
import json
import os
import socket
import threading
from collections.abc import Callable
from typing import Any

from perdure_worker._agent.memory import Kills
from perdure_worker._agent.protocol.client import LeaseGoneError, RefusedError, UnreachableError
from perdure_worker._agent.stops import Stop
from perdure_worker._secrets.sources import Secrets
from perdure_worker._values import BadValueError

_LONGEST_PROBLEM = 500
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)
# The calls that a step may make, and what each sends.
_RELAYED = {
    **dict.fromkeys(("checkpoints/save", "checkpoints/last"), "the checkpoint"),
    **dict.fromkeys(("tools/list", "tools/call"), "the call of a tool"),
    "conditions": "the object",
}
_FUNCTION_FIX = "Return a small JSON value, such as the place where the data was put"
_COMMAND_FIX = "Have the command write its data to a file or a store, and print only the place"


class EffectPort:
    """The worker's socket on loopback. Each attempt has a password of its own for it."""

    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._port = self._listener.getsockname()[1]
        self._open: dict[str, Effects] = {}
        threading.Thread(target=self._accept, daemon=True).start()

    def open_to(self, effects: Effects) -> str:
        """Returns the address for the step. That of the attempt before it is void."""
        self._open = {(password := os.urandom(16).hex()): effects}
        return f"{self._port}:{password}"

    def _accept(self) -> None:
        while True:
            connection, _ = self._listener.accept()
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError, *_MALFORMED), connection.makefile("rwb") as stream:
            request = json.loads(stream.readline(4096))
            if not (effects := self._open.get(request["password"])):
                _reply(stream, {"error": "this ctx is that of an attempt which has ended. Do not keep it"})
            elif request.get("route") in _RELAYED:
                effects.relay(stream, request["route"])
            else:
                effects.serve(stream, request)


class Effects:
    """Of one attempt."""

    def __init__(
        self,
        call: Callable[[str, dict[str, Any]], Any],
        reach: Callable[[str, dict[str, Any]], None],
        secrets: Secrets,
        kills: Kills,
        stop: Callable[[Stop], None],
    ) -> None:
        self.doubt: str | None = None
        """Why the attempt cannot go on, once an effect that may have happened has no result to give it."""
        self._call = call
        self._reach = reach
        self._secrets = secrets
        self._kills = kills
        self._stop = stop
        self._under_way: set[str] = set()
        self._performed, self._saved, self._relayed = itertools.count(1), itertools.count(1), itertools.count(1)
        self._is_open = True
        self._changed = threading.Condition()

    def wind_down(self, patience: float) -> None:
        """Let no effect begin, and give those under way time to be recorded."""
        with self._changed:
            self._is_open = False
            self._changed.wait_for(lambda: not self._under_way, patience)

    def serve(self, stream: io.BufferedRWPair, request: dict[str, Any]) -> None:
        key = request["key"]
        with self._changed:
            is_taken, may_begin = key in self._under_way, self._is_open
            if may_begin:
                self._under_way.add(key)
        if is_taken:
            _reply(stream, {"error": f'effect "{key}" is already under way. Give each effect a key of its own'})
        elif may_begin and (answer := self._guarded(stream, request)):
            _reply(stream, answer)
        # With no answer the step waits here until it is killed, and none of its code can catch that.
        stream.read()

    def relay(self, stream: io.BufferedRWPair, route: str) -> None:
        _reply(stream, {})
        try:
            self._secrets.check(message := json.loads(stream.readline()))
            result = self._call(route, {**message, "number": next(self._relayed)})
            if route == "checkpoints/save":
                self._reach("after-checkpoint", {"nth": next(self._saved)})
            _reply(stream, {"result": result})
        except BadValueError as error:
            _reply(stream, {"error": f"{_RELAYED[route]} {error}"})
        except RefusedError as error:
            _reply(stream, {"error": str(error)})
        except (LeaseGoneError, UnreachableError):
            self._stop(Stop.LEASE_GONE)
            stream.read()

    def _guarded(self, stream: io.BufferedRWPair, request: dict[str, Any]) -> dict[str, Any] | None:
        try:
            return self._handle_request(stream, request)
        except RefusedError as error:
            return {"error": str(error)}
        except (LeaseGoneError, UnreachableError):
            self._stop(Stop.LEASE_GONE)
            return None
        finally:
            with self._changed:
                self._under_way.remove(request["key"])
                self._changed.notify_all()

    def _handle_request(self, stream: io.BufferedRWPair, request: dict[str, Any]) -> dict[str, Any] | None:
        """Returns the last answer, which is sent once the key is free again."""
        if self._kills.has_happened():  # The step may be about to act on what a killed process left unfinished.
            self._stop(Stop.OUT_OF_MEMORY)
            return None
        effect = {**self._secrets.effect_names(request["key"]), "call": os.urandom(16).hex()}
        begun = self._call("effects/begin", effect | {name: request[name] for name in ("onDoubt", "isIdempotent")})
        # No command prints null. Version 0.1.0 recorded that in place of an output that was too large.
        is_lost = begun["verdict"] == "skip" and request["isCommand"] and begun["result"] is None
        if begun["verdict"] == "park" or is_lost:
            self.doubt = f'outcome unknown: effect "{effect["key"]}" was begun before, and no result is on record'
            self._stop(Stop.IN_DOUBT)
            return None
        if begun["verdict"] == "skip":
            return {"perform": False, "result": begun["result"]}
        _reply(stream, {"perform": True, "wasBegun": begun.get("wasBegun", False)})
        if not (performed := json.loads(stream.readline())):
            return {"perform": False}
        which = {"nth": next(self._performed)}
        self._reach("before-effect-record", which)
        try:
            self._record(effect, performed, is_command=request["isCommand"])
        except BadValueError as error:
            usual_fix = _COMMAND_FIX if request["isCommand"] else _FUNCTION_FIX
            self._record_problem(effect, error.problem, error.fix or usual_fix)
            return None
        self._reach("after-effect", which)
        return {"perform": False}

    def _record(self, effect: dict[str, str], performed: dict[str, Any], *, is_command: bool) -> None:
        if "problem" in performed:
            raise BadValueError(performed["problem"], performed["fix"])
        if self._kills.has_happened():
            raise BadValueError("may be incomplete, as a process ran out of memory", "Give the step more memory")
        result = performed["result"]
        is_binary = is_command and isinstance(result, dict) and "base64" in result
        self._secrets.check(binascii.a2b_base64(result["base64"]) if is_binary else result)
        try:
            self._call("effects/record", {**effect, "result": result})
        except RefusedError as error:
            raise BadValueError(f"was refused: {error}") from None

    def _record_problem(self, effect: dict[str, str], problem: str, fix: str) -> None:
        """So that no later attempt performs the effect again."""
        problem = self._secrets.masker.text(problem)[:_LONGEST_PROBLEM]
        self.doubt = f'effect "{effect["key"]}" was performed, but its result {problem}, so it cannot be stored. {fix}'
        with contextlib.suppress(RefusedError):  # The step is stopped all the same.
            self._call("effects/record", {**effect, "problem": problem})
        self._stop(Stop.IN_DOUBT)


def _reply(stream: io.BufferedRWPair, answer: dict[str, Any]) -> None:
    stream.write(json.dumps(answer).encode() + b"\n")
    stream.flush()
