"""The Secrets that a worker's steps can read. They are masked in logs and errors, and refused in data.

The launcher describes each with a `--secret` option, which is JSON in one of three shapes:

    {"variable": NAME, "key": KEY}       a `secretKeyRef`
    {"copies": PREFIX, "prefix": PREFIX} an `envFrom` entry, whose keys the Pod repeats as variables under `copies`
    {"folder": PATH, "volume": NAME}     a volume, whose keys the Pod repeats as files in `folder`

Each may also have the manifest's `mask`.
"""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from perdure_worker._secrets.masking import MASK, Finder, Masker
from perdure_worker._secrets.parts import SHORTEST, confidential_parts
from perdure_worker._values import BadValueError

_FIX = 'Leave it out, or if it is not confidential, set "mask: false" beside the reference to that Secret'
_SHORTEST_IN_A_FILE = 12


class _Secret(NamedTuple):
    key: str
    value: str
    mask: bool | None
    place: str
    """Where the step found it."""


class Secrets:
    def __init__(self, sources: list[dict[str, Any]], env: dict[str, str]) -> None:
        """Takes the copies out of `env`."""
        self._masker = Masker(())
        self._parts: set[str] = set()
        self._credentials: dict[_Secret, Finder] = {}
        self._long_credentials: dict[bytes, str] = {}
        self._volumes = [source for source in sources if "folder" in source]
        self._modified: dict[str, int] = {}
        self._lock = threading.Lock()
        variables = _in_variables(sources, env)
        self._values = sorted({secret.value.strip() for secret in variables}, key=len, reverse=True)
        self._add(variables)

    @property
    def masker(self) -> Masker:
        self._read_volumes()
        return self._masker

    def check(self, value: Any) -> None:
        """Raises BadValueError if this JSON, or these bytes, hold a Secret."""
        self._read_volumes()
        if not (credentials := self._credentials):
            return
        if isinstance(value, bytes):
            text = value.decode(errors="surrogateescape")
        else:
            text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        for secret, finder in credentials.items():
            if any(finder.spans(text)):
                raise BadValueError(f"holds the Secret in {secret.place}", _FIX)

    def checker_of_a_stream(self) -> Callable[[bytes], None]:
        """Like `check`, for the parts of a file in turn.

        A file may be huge, and has many a short password in it by chance. So this finds only long credentials, and
        those only as they are spelt in their Secret.
        """
        self._read_volumes()
        wanted, tail = dict(self._long_credentials), b""
        longest = max(map(len, wanted), default=0)

        def check(part: bytes) -> None:
            nonlocal tail
            across = tail + part[:longest]
            for credential, place in wanted.items():
                if credential in part or credential in across:
                    raise BadValueError(f"holds the Secret in {place}", _FIX)
            tail = (tail + part[-longest:])[-longest:] if wanted else b""

        return check

    def effect_names(self, key: str) -> dict[str, str]:
        """The `key` under which an effect is recorded, and any `alias` under which it may be on record already.

        A value that is plain now was masked if the earlier attempt ran with another `mask`, or in version 0.1.0.
        """
        without_values = key
        for value in (value for value in self._values if len(value) >= SHORTEST):
            without_values = without_values.replace(value, MASK)
        name, alias = (_distinct(self.masker.text(text), key) for text in (key, without_values))
        return {"key": name} if alias == name else {"key": name, "alias": alias}

    def _add(self, secrets: Iterable[_Secret]) -> None:
        credentials = dict(self._credentials)  # Other threads may be reading it.
        for secret in secrets:
            parts = confidential_parts(secret.key, secret.value, secret.mask)
            self._parts.update(part.text for part in parts)
            if texts := [part.text for part in parts if part.is_credential]:
                credentials[secret] = Finder(texts)
                long = (text.encode(errors="replace") for text in texts if len(text) >= _SHORTEST_IN_A_FILE)
                self._long_credentials |= dict.fromkeys(long, secret.place)
        self._credentials, self._masker = credentials, Masker((), self._parts)

    def _read_volumes(self) -> None:
        """The kubelet updates a volume when its Secret changes. A step may still hold the old value, so that stays."""
        for source in self._volumes:
            folder = Path(source["folder"])
            with self._lock, contextlib.suppress(FileNotFoundError):  # It is being updated, and is read next time.
                if (modified := folder.stat().st_mtime_ns) != self._modified.get(source["folder"]):
                    self._add([_in_file(file, source) for file in folder.iterdir() if file.is_file()])
                    self._modified[source["folder"]] = modified


def _distinct(masked: str, key: str) -> str:
    """Two keys that are masked alike must still differ."""
    if masked == key:
        return key
    import hashlib

    return f"{masked[:200]}#{hashlib.sha256(key.encode()).hexdigest()[:16]}"


def _in_variables(sources: list[dict[str, Any]], env: dict[str, str]) -> list[_Secret]:
    """As in the Pod, a later source of a variable takes the place of an earlier one."""
    found = {}
    for source in sources:
        if (name := source.get("variable")) in env:
            found[name] = _Secret(source["key"], env[name], source.get("mask"), f"${name}")
        for copy in [name for name in env if name.startswith(source["copies"])] if "copies" in source else ():
            key = copy.removeprefix(source["copies"])
            name = source["prefix"] + key
            found[name] = _Secret(key, env.pop(copy), source.get("mask"), f"${name}")
    return list(found.values())


def _in_file(file: Path, source: dict[str, Any]) -> _Secret:
    place = f'key "{file.name}" of volume "{source["volume"]}"'
    return _Secret(file.name, os.fsdecode(file.read_bytes()), source.get("mask"), place)
