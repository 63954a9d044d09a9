"""The Python processes in which steps other than scripts run. A pool keeps them from one attempt to the next.

`perdure_worker._kinds.serving` is the other end.
"""

from __future__ import annotations

import contextlib
import functools
import json
import re
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from perdure_worker._agent import usage
from perdure_worker._agent.child_processes import Children, refuse_nul

_MAX_ATTEMPTS = 1_000
_MAX_KEPT = 8
# These are read as a process starts, so a step that sets them otherwise needs another.
_READ_AT_START = ("PYTHON", "LD_", "LANG", "LC_", "TZ", "PATH")
_IMPORTABLE = (".py", ".pyc", ".so", ".zip", ".whl")
_IMPORT = re.compile(r"\bfrom\s+(\w+)[\w.]*\s+import\b|\bimport\s+((?:[\w., \t]|\\\r?\n)+)")
_FINDS_ITS_OWN_MODULES = re.compile(r"sys\.(meta_)?path|from sys import|addsitedir|importlib|__import__")


class Interpreters:
    def __init__(self, children: Children, base: dict[str, str], *, keeps_them: bool) -> None:
        self._children = children
        self._base = base
        self._most_attempts = _MAX_ATTEMPTS if keeps_them else 1
        self._kept: list[Interpreter] = []
        """The one that was used last comes first."""

    def submit(
        self,
        code: str,
        command: Callable[[], list[str]],
        env: dict[str, str],
        request: Any,
        on_end: Callable[[int], None],
    ) -> Interpreter:
        """`env` is what the attempt adds to the worker's own. `on_end` is told 0, or else the process's exit code."""
        if kept := next((each for each in self._kept if each.code == code and each.can_take(env)), None):
            self._kept = [kept, *(each for each in self._kept if each is not kept)]
            kept.take(env, request, on_end)
            return kept
        staying = [each for each in self._kept if each.is_idle][: _MAX_KEPT - 1]
        for each in self._kept:
            if each not in staying:
                each.kill()
        self._kept = staying
        fresh = Interpreter(self._children, self._base, self._most_attempts, code)
        fresh.start(command(), env, request, on_end)
        self._kept = [fresh, *staying]
        return fresh

    def ids(self) -> list[int]:
        return [each.child.id for each in list(self._kept) if each.is_idle]

    def dismiss(self) -> None:
        while self._kept:
            self._kept.pop().kill()


class Interpreter:
    def __init__(self, children: Children, base: dict[str, str], attempts: int, code: str) -> None:
        self.code = code
        """What the steps that it runs have in common."""
        self.outcome: dict[str, Any] = {}
        self.is_accepted = False
        """True once a server has taken the attempt's request."""
        self.is_idle = False
        """True when it has answered, left nothing running, and waits for more."""
        self._children = children
        self._base = base
        self._attempts_left = attempts
        self._env: dict[str, str] = {}
        self._counted = usage.Reading()

    def start(self, command: list[str], env: dict[str, str], request: Any, on_end: Callable[[int], None]) -> None:
        self._env = env
        line = self._begin(env, request, on_end)
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.child = self._children.start(
                [*command, str(theirs.fileno())], self._base | env, self._on_exit, pass_fds=[theirs.fileno()]
            )
        self._listener = threading.Thread(target=self._listen, args=(line,), daemon=True)
        self._listener.start()

    def can_take(self, env: dict[str, str]) -> bool:
        if not self.is_idle or _at_start(env) != _at_start(self._env):
            return False
        return all(env.get(name) == self._env.get(name) for name in self.outcome["variablesRead"])

    def take(self, env: dict[str, str], request: Any, on_end: Callable[[int], None]) -> None:
        refuse_nul(env.values())
        if not usage.reset_peak(self.child.id):
            self._children.meter.give_up_on_memory()
        self._send(self._begin(env, request, on_end))

    def count(self, meter: usage.Meter) -> None:
        """Tell what it has used since the attempt before. It must be idle or killed."""
        if "used" in self.outcome:
            before, self._counted = self._counted, usage.Reading(*self.outcome["used"])
            meter.count_answer(self._counted, before)
        if self.child.used:
            meter.count_exit(self.child.used, self._counted)

    def kill(self) -> None:
        """Afterwards `outcome` is final."""
        self.is_idle = False
        if self._socket.fileno() >= 0:
            self._children.kill(self.child)
            self._socket.shutdown(socket.SHUT_RDWR)
            self._listener.join()
            self._socket.close()

    def _begin(self, env: dict[str, str], request: Any, on_end: Callable[[int], None]) -> bytes:
        changes = {name: self._base.get(name) for name in self._env.keys() - env.keys()}
        changes.update(env.items() - self._env.items())
        self.outcome, self.is_idle, self._env, self._on_end = {}, False, env, on_end
        self.is_accepted = False
        self._attempts_left -= 1
        return json.dumps({"env": changes, "request": request, "isLast": not self._attempts_left}).encode() + b"\n"

    def _send(self, line: bytes) -> None:
        with contextlib.suppress(OSError):  # Its exit code tells why.
            self._socket.sendall(line)

    def _listen(self, first: bytes) -> None:
        # From this thread, since a process that hangs as it starts must not keep its attempt from timing out.
        self._send(first)
        with contextlib.suppress(OSError, ValueError), self._socket.makefile("rb") as answers:
            for line in answers:
                if "isAccepted" in (answer := json.loads(line)):
                    self.is_accepted = True
                    continue
                self.outcome = answer
                if self.outcome["goesOn"]:
                    self.is_idle = True
                    self._on_end(0)

    def _on_exit(self, code: int) -> None:
        self.is_idle = False
        self._on_end(code)


def code_of(kind: str, action: dict[str, str], loads: dict[str, Any]) -> str:
    """What a module does to its process as it is imported lasts, so it must reach only the steps that import it."""
    if kind != "python":
        return kind
    own = f"handler {action['handler'].partition(':')[0]}" if "handler" in action else _imports_of(action["source"])
    return " ".join([own, *_importable(loads)])


def _importable(loads: dict[str, Any]) -> Iterator[str]:
    """Another attempt may load other modules at the same paths."""
    for path, value in loads.items():
        if not isinstance(content := value.get("sha256", value.get("text")), str):
            yield from _importable({f"{path}/{name}": file for name, file in value.items()})
        elif value.get("folder") or path.endswith(_IMPORTABLE):
            yield f"{path}={content}"


@functools.lru_cache(maxsize=256)
def _imports_of(source: str) -> str:
    """Apart from the standard library's. A word that only looks like an import costs no more than an interpreter."""
    if _FINDS_ITS_OWN_MODULES.search(source):
        return f"source {source}"
    clauses = (clause for found in _IMPORT.findall(source) for clause in "".join(found).split(","))
    packages = {name for clause in clauses for name in re.findall(r"\w+", clause)[:1]}
    return f"imports {sorted(packages - sys.stdlib_module_names - {'perdure_worker'})}"


def _at_start(env: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}
