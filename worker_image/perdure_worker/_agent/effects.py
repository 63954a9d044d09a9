"""Answers `ctx.effect` and `perdure-effect` for one attempt, so that the lease's token never leaves the agent."""

from __future__ import annotations

import contextlib
import io
import json
import os
import socket
import threading
from collections.abc import Callable
from typing import Any

from perdure_worker._agent.client import LeaseGoneError, RefusedError, UnreachableError
from perdure_worker._agent.masking import MASK, Masker
from perdure_worker._agent.stops import Stop


class EffectServer:
    def __init__(
        self,
        call: Callable[[str, dict[str, Any]], Any],
        reach: Callable[[str], None],
        masker: Masker,
        note: Callable[[str], None],
        stop: Callable[[Stop], None],
    ) -> None:
        self.doubted: str | None = None
        self._call = call
        self._reach = reach
        self._masker = masker
        self._note = note
        self._stop = stop
        self._password = os.urandom(16).hex()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._under_way: set[str] = set()
        self._is_open = True
        self._changed = threading.Condition()
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def address(self) -> str:
        return f"{self._listener.getsockname()[1]}:{self._password}"

    def wind_down(self, patience: float) -> None:
        """Let no effect begin, and give those under way time to be recorded."""
        with self._changed:
            self._is_open = False
            self._changed.wait_for(lambda: not self._under_way, patience)

    def _accept(self) -> None:
        while True:
            connection, _ = self._listener.accept()
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError, ValueError, LookupError), connection.makefile("rwb") as stream:
            request = json.loads(stream.readline(4096))
            if request["password"] != self._password:
                return
            key = request["key"]
            with self._changed:
                is_taken, may_begin = key in self._under_way, self._is_open
                if may_begin:
                    self._under_way.add(key)
            if is_taken:
                _reply(stream, {"error": f'effect "{key}" is already under way. Give each effect a key of its own'})
            elif may_begin and (answer := self._guarded(stream, key, request["onDoubt"])):
                _reply(stream, answer)
            # With no answer the step waits here until it is killed, and none of its code can catch that.
            stream.read()

    def _guarded(self, stream: io.BufferedRWPair, key: str, on_doubt: str) -> dict[str, Any] | None:
        try:
            return self._converse(stream, key, on_doubt)
        except RefusedError as error:
            return {"error": str(error)}
        except (LeaseGoneError, UnreachableError):
            self._stop(Stop.LEASE_GONE)
            return None
        finally:
            with self._changed:
                self._under_way.remove(key)
                self._changed.notify_all()

    def _converse(self, stream: io.BufferedRWPair, key: str, on_doubt: str) -> dict[str, Any] | None:
        """Returns the last answer, which is sent once the key is free again."""
        effect = {"key": self._masker.key(key), "call": os.urandom(16).hex()}
        begun = self._call("effects/begin", {**effect, "onDoubt": on_doubt})
        if begun["verdict"] == "skip":
            return {"perform": False, "result": begun["result"]}
        if begun["verdict"] == "park":
            self.doubted = effect["key"]
            self._stop(Stop.IN_DOUBT)
            return None
        _reply(stream, {"perform": True})
        performed = json.loads(stream.readline())
        if "result" not in performed:
            return {"result": None}
        self._reach("before-effect-record")
        self._call("effects/record", {**effect, "result": self._masked(performed["result"])})
        self._reach("after-effect")
        return {"result": performed["result"]}

    def _masked(self, result: Any) -> Any:
        if (masked := self._masker.value(result)) != result:
            self._note(f"an effect's result held the value of a Secret, which a later attempt would get as {MASK}")
        return masked


def _reply(stream: io.BufferedRWPair, answer: dict[str, Any]) -> None:
    stream.write(json.dumps(answer).encode() + b"\n")
    stream.flush()
