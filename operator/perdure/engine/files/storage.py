"""The content of files, in whichever store has it. Each namespace has its own, and nothing here looks across."""

import asyncio
import contextlib
import hashlib
import itertools
import secrets
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

import structlog

from perdure.core.formatting import format_size
from perdure.engine.errors import ConflictError
from perdure.engine.ports import Tenant
from perdure.primitives import limits
from perdure.primitives.files import CorruptFileError
from perdure.store.database import Database, Throttled
from perdure.store.files import holds, uploads
from perdure.store.files.buckets import Bucket, BucketOptions
from perdure.store.files.holds import StoredFile
from perdure.store.files.stores import FOLDER, POSTGRES, FolderStore, PostgresStore, Store, StoreError, StoreFullError
from perdure.store.files.uploads import Caps, Upload

_CONNECTIONS: Final = 2
_AT_ONCE: Final = 100
# What a file takes in Postgres beside its bytes, so that a flood of tiny ones meets the cap too.
_OVERHEAD_BYTES: Final = 2_048
_SETTING_OF: Final = {"total": "files.maxSize", "share": "files.maxSizePerNamespace"}
_log = structlog.get_logger("perdure")


@dataclass(frozen=True, slots=True)
class FileSettings:
    """New files go to the bucket at `url`, or else to `folder`, or else to Postgres. Old ones stay where they are."""

    url: str | None = None
    bucket: BucketOptions = field(default_factory=BucketOptions)
    folder: Path | None = None
    caps: Caps = Caps(total=2_048 * limits.MIB, share=1_024 * limits.MIB)  # noqa: RUF009
    """Of what is in Postgres."""


class FileStorage:
    def __init__(self, db: Database, settings: FileSettings) -> None:
        self.settings = settings
        self._db = db
        self._stores: dict[str, Store] = {POSTGRES: PostgresStore(Throttled(db, _CONNECTIONS))}
        self._stores |= {FOLDER: FolderStore(settings.folder)} if settings.folder else {}
        self._collecting = asyncio.Lock()

    def store(self, name: str) -> Store:
        if name == FOLDER and name not in self._stores:
            raise StoreError("the file is in a folder on the machine that made it")
        if name not in self._stores:
            self._stores[name] = Bucket(name, self.settings.bucket)
        return self._stores[name]

    async def begin(self, tenant: Tenant, name: str, lease: str | None, size: int) -> Upload:
        """`size` is as much as it is known to have, so that one for which there is no room is refused at once."""
        store = self.settings.url or (FOLDER if self.settings.folder else POSTGRES)
        upload = await uploads.begin(self._db, Upload(name, tenant.uid, store, self.store(store).part_size, lease))
        await self._make_room(tenant, upload, size)
        return upload

    async def for_writing(self, upload: str, lease: str | None) -> Upload:
        if found := await uploads.for_writing(self._db, upload, lease):
            return found
        raise ConflictError("the upload is not open")

    async def put(self, tenant: Tenant, name: str, lease: str | None, part: int, content: bytes) -> None:
        upload = await self.for_writing(name, lease)
        await self._make_room(tenant, upload, part * upload.part_size + len(content))
        await self.store(upload.store).put(upload, part, content)

    async def publish(self, upload: Upload, sha256: str, size: int) -> None:
        """From here on the file can be read. Safe to repeat."""
        known = (await holds.find(self._db, upload.tenant, [sha256])).get(sha256)
        is_usable = known is not None and await self._is_usable(known)
        if not (is_usable or await self.store(upload.store).has(upload, size)):
            raise StoreError("the store does not have all that was sent to it")
        unusable = known.upload.id if known and not is_usable else None
        if not await uploads.publish(self._db, upload, sha256, size, unusable):
            raise StoreError("the upload has been given up")

    async def receive(self, tenant: Tenant, content: AsyncIterable[bytes], expected: int) -> tuple[str, int]:
        """Stores what a user sends. Returns its SHA-256 and its size."""
        digest, size = hashlib.sha256(), 0
        try:
            upload = await self.begin(tenant, secrets.token_hex(16), None, expected)
        except StoreFullError:
            # Content that the namespace has needs no room. Any other is refused before it is sent.
            if await holds.has_one_of_size(self._db, tenant.uid, expected):
                async for chunk in content:
                    digest.update(chunk)
                if await self.reuse(tenant, None, digest.hexdigest(), expected):
                    return digest.hexdigest(), expected
            raise
        try:
            async for part in _in_parts(content, upload.part_size):
                await self.put(tenant, upload.id, None, size // upload.part_size, part)
                digest.update(part)
                size += len(part)
            await self.publish(upload, digest.hexdigest(), size)
        finally:
            await uploads.give_up(self._db, upload)
        return digest.hexdigest(), size

    async def reuse(self, tenant: Tenant, lease: str | None, sha256: str, size: int) -> bool:
        """In place of an upload, if the namespace has that content."""
        known = (await holds.find(self._db, tenant.uid, [sha256])).get(sha256)
        is_usable = known is not None and await self._is_usable(known)
        return is_usable and await holds.hold_as_uploaded(self._db, tenant.uid, lease, sha256, size)

    async def read(self, file: StoredFile, start: int, end: int) -> AsyncIterator[bytes]:
        """A part at a time. Only a reader of the whole can verify it."""
        upload, store = file.upload, self.store(file.upload.store)
        while start < end:
            part, within = divmod(start, upload.part_size)
            length = min(end - start, upload.part_size - within)
            if len(piece := (await store.get(upload, part))[within : within + length]) != length:
                raise CorruptFileError("its store has lost a part of it")
            yield piece
            start += length

    async def collect(self) -> bool:
        """Removes some of the bytes that nothing needs. True if there may be more."""
        async with self._collecting:
            released = await holds.collect(self._db, _AT_ONCE)
            due = sorted(await uploads.to_sweep(self._db, _AT_ONCE), key=lambda upload: upload.store)
            for store, group in itertools.groupby(due, lambda upload: upload.store):
                await self._sweep(store, list(group))
            return _AT_ONCE in (released, len(due))

    async def collect_all(self) -> None:
        while await self.collect():
            pass

    async def _sweep(self, store: str, due: list[Upload]) -> None:
        try:
            await self.store(store).remove(due)
        except StoreError as error:
            _log.warning("cannot remove files that nothing needs", error=str(error))
            await uploads.put_off(self._db, due)
        else:
            await uploads.mark_swept(self._db, due)

    async def _make_room(self, tenant: Tenant, upload: Upload, size: int) -> None:
        caps, needed = self.settings.caps, size + _OVERHEAD_BYTES
        if upload.store != POSTGRES or not await uploads.reserve(self._db, upload, tenant.name, needed, caps):
            return
        await self.collect_all()
        if cap := await uploads.reserve(self._db, upload, tenant.name, needed, caps):
            whose = f'namespace "{tenant.name}"' if cap == "share" else "all namespaces"
            raise StoreFullError(
                f"the files of {whose} would take more than {format_size(getattr(caps, cap))}, which is the Helm value "
                f'{_SETTING_OF[cap]}. Free room with "perdure files RUN --delete" or retention.files, or set files.url'
            )

    async def _is_usable(self, known: StoredFile) -> bool:
        with contextlib.suppress(StoreError):
            return not known.is_corrupt and await self.store(known.upload.store).has(known.upload, known.size)
        return False


async def _in_parts(chunks: AsyncIterable[bytes], size: int) -> AsyncIterator[bytes]:
    held = bytearray()
    async for chunk in chunks:
        held += chunk
        while len(held) >= size:
            yield bytes(held[:size])
            del held[:size]
    if held:
        yield bytes(held)
