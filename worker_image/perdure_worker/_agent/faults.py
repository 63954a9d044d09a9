"""The worker's half of a fault: it says where it is, and holds there until each fault has landed.

Network faults are sockets on loopback that misbehave on request. They last as long as the process.
"""

from __future__ import annotations

import contextlib
import http.server
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from typing import Any

from perdure_worker._agent import environment
from perdure_worker._agent.protocol.client import Client, RefusedError, UnreachableError

_CHUNK_BYTES = 65_536
_CONNECT_SECONDS = 2.0
_POLL_SECONDS = 0.05
_ANSWER_SECONDS = 5.0
_FREEZE_SCRIPT = """
import os, signal, sys, time
os.kill(int(sys.argv[1]), signal.SIGSTOP)
time.sleep(float(sys.argv[2]))
os.kill(int(sys.argv[1]), signal.SIGCONT)
"""


class Relay:
    """Stands between the worker and the engine, where a network would."""

    def __init__(self, engine: tuple[str, int]) -> None:
        self._engine = engine
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = self._listener.getsockname()
        self._cuts: list[threading.Thread] = []
        self._slow_until = self._delay = 0.0
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, wait: Callable[[], None]) -> None:
        """Nothing gets through from now until `wait` has returned."""
        (cut := threading.Thread(target=wait, daemon=True)).start()
        self._cuts = [*filter(threading.Thread.is_alive, self._cuts), cut]

    def slow_down(self, seconds: float, delay: float) -> None:
        self._slow_until, self._delay = time.monotonic() + seconds, delay

    def _accept(self) -> None:
        while True:
            near, _ = self._listener.accept()
            threading.Thread(target=self._forward, args=(near,), daemon=True).start()

    def _forward(self, near: socket.socket) -> None:
        with near, contextlib.suppress(OSError):
            if time.monotonic() < self._slow_until:
                time.sleep(self._delay)
            with socket.create_connection(self._engine, _CONNECT_SECONDS) as far:
                far.settimeout(None)
                threading.Thread(target=self._pump, args=(far, near), daemon=True).start()
                self._pump(near, far)

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while (data := source.recv(_CHUNK_BYTES)) and not any(cut.is_alive() for cut in self._cuts):
                sink.sendall(data)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def serve_status(status: int) -> str:
    """The URL of a server that answers every request with this status."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response_only(status)
            self.end_headers()

        do_GET = do_HEAD = do_OPTIONS = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/injected-fault"


class Faults:
    def __init__(self, client: Client, direct: Client, key: str, is_shutting_down: Callable[[], bool]) -> None:
        """`client` suffers the faults, and `direct` does not."""
        self.is_doomed = False
        """Its Pod is being deleted, and it may not say goodbye."""
        self.reports_twice = False
        self._client = client
        self._direct = direct
        self._key = key
        self._is_shutting_down = is_shutting_down
        self._relay = Relay(client.address)
        client.divert(self._relay.address)

    def reach(self, point: str, lease: dict[str, Any] | None, facts: dict[str, Any] | None = None) -> None:
        if self._is_shutting_down():
            return
        arrival = {"point": point, "lease": lease and lease["token"], **(facts or {})}
        for strike in self._client.call("faults/reach", self._key, arrival)["strikes"]:
            # Before asking, as the signal may well come sooner than the answer.
            self.is_doomed = strike["fault"]["type"] == "pod-delete"
            if self._has_landed(strike):
                self._apply_fault(strike["fault"], strike["duration"], lease)
            self.is_doomed = False

    def _has_landed(self, strike: dict[str, Any]) -> bool:
        which = {"run": strike["run"], "seq": strike["seq"]}
        while (state := self._client.call("faults/land", self._key, which)["state"]) == "pending":
            if self._is_shutting_down():
                return False
            time.sleep(_POLL_SECONDS)
        return bool(state == "landed")

    def _apply_fault(self, fault: dict[str, Any], duration: float, lease: dict[str, Any] | None) -> None:
        kind = fault["type"]
        if kind in ("pod-delete", "pod-evict"):
            while not self._is_shutting_down():
                time.sleep(_POLL_SECONDS)
        elif kind == "worker-kill":
            os.kill(os.getpid(), signal.SIGKILL)
        elif kind == "worker-freeze":
            if not fault.get("duration"):
                self._relay.cut(lambda: self._wait_for_lease_expiry(duration))
            # Returns when the other process has closed its output, which it does once it has woken this one.
            command = [*environment.own_python(), "-c", _FREEZE_SCRIPT, str(os.getpid()), str(duration)]
            subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
        elif kind == "network-cut":
            self._relay.cut(lambda: (time.sleep if fault.get("duration") else self._wait_for_lease_expiry)(duration))
        elif kind == "latency":
            self._relay.slow_down(duration, fault["delay"])
        elif kind == "duplicate-delivery":
            self.reports_twice = True
        elif kind == "http-error" and lease:
            lease["action"]["url"] = serve_status(fault["status"])
            lease["env"] |= {"NO_PROXY": "*", "no_proxy": "*"}

    def _wait_for_lease_expiry(self, at_least: float) -> None:
        """The engine counts a silence only while it can listen, so no length of time is sure to be enough."""
        time.sleep(at_least)
        with contextlib.suppress(RefusedError):
            while not self._is_given_up():
                time.sleep(_POLL_SECONDS)

    def _is_given_up(self) -> bool:
        try:
            return bool(self._direct.try_once("faults/silence", self._key, {}, timeout=_ANSWER_SECONDS)["isGivenUp"])
        except UnreachableError:
            return False
