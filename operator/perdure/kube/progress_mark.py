"""Tells when the database has been restored, for the runs that have no object whose status could tell.

After their commits a replica counts up a number in the database, and then copies it to a Lease in the operator's
namespace. A backup that lacks one of those commits also lacks the count that followed, and so is behind the Lease.
"""

import asyncio
from secrets import token_hex
from time import monotonic
from typing import Final

from perdure.engine.controller import Controller, Work
from perdure.engine.engine import Engine
from perdure.kube.client import LEASES, MANAGED, Client, Object
from perdure.spec.fields.base import GROUP
from perdure.store import objectless
from perdure.store.changes import Commit
from perdure.store.objectless import Position

NAME: Final = "perdure-progress"
_PREFIX: Final = f"{GROUP}/epoch-"
# With no commits, the Lease is still put back if someone has deleted it.
_REPAIR_SECONDS: Final = 60


class ProgressMark(Controller):
    rest = 0.5

    def __init__(self, cluster: Client, engine: Engine, namespace: str, is_rewound: asyncio.Event) -> None:
        super().__init__("progress-mark", engine.metrics)
        self.has_checked = asyncio.Event()
        """From here on, the runs of a restored database are set aside."""
        self._cluster = cluster
        self._db = engine.db
        self._driver = engine.driver
        self._namespace = namespace
        self._is_rewound = is_rewound
        self._known: Position | None = None
        self._is_behind = False
        self._written_at = 0.0
        engine.committer.listeners.append(self._on_commit)

    async def poll(self) -> Work:
        if self._known is None:
            self._known = await self._check()
            self.has_checked.set()
        is_due = self._is_behind or monotonic() > self._written_at + _REPAIR_SECONDS
        return Work({NAME: self._advance} if is_due else {})

    async def _check(self) -> Position:
        """The Lease keeps each epoch, so a database that is put back whole after a wrong one is trusted again."""
        while True:
            epoch = (await objectless.position(self._db, self._driver)).epoch
            marks = _marks_of(await self._read())
            if epoch in marks and (known := await self._move(Position(epoch, marks[epoch]), step=0)):
                # The replica before this one may have ended between a commit and its count.
                self._is_behind = known.progress > 0
                return known
            # The Lease first, or another replica would take the new epoch for that of a foreign database.
            await self._write(new := Position(token_hex(8), 0))
            await objectless.begin_epoch(self._db, self._driver, epoch, new.epoch, has_had_any=any(marks.values()))

    async def _advance(self) -> None:
        assert self._known
        step, self._is_behind = int(self._is_behind), False
        try:
            marked = _marks_of(lease := await self._read()).get(self._known.epoch, 0)
            if not (known := await self._move(Position(self._known.epoch, max(marked, self._known.progress)), step)):
                self._is_rewound.set()
                return
            await self._write(known, lease)
        except BaseException:
            self._is_behind |= bool(step)
            raise
        self._known, self._written_at = known, monotonic()

    async def _move(self, least: Position, step: int) -> Position | None:
        return await objectless.advance(self._db, self._driver, least, step)

    async def _read(self) -> Object:
        lease = await self._cluster.get(LEASES.path(self._namespace, NAME))
        fresh = {"metadata": {"name": NAME, "labels": MANAGED}}
        return lease or await self._cluster.create_once(LEASES, self._namespace, fresh)

    async def _write(self, position: Position, lease: Object | None = None) -> None:
        """Never backwards."""
        while _marks_of(lease := lease or await self._read()).get(position.epoch, -1) < position.progress:
            notes = {_PREFIX + position.epoch: str(position.progress)}
            patch = {"metadata": {"resourceVersion": lease["metadata"]["resourceVersion"], "annotations": notes}}
            lease = await self._cluster.change("PATCH", LEASES.path_of(lease), patch)

    def _on_commit(self, commit: Commit) -> None:
        if not (commit.change.run.has_object or self._is_behind):
            self._is_behind = True
            self.wake()


def _marks_of(lease: Object) -> dict[str, int]:
    notes = lease["metadata"].get("annotations", {})
    return {name.removeprefix(_PREFIX): int(text) for name, text in notes.items() if name.startswith(_PREFIX)}
