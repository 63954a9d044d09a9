"""Where the bytes of files are kept. Each store takes an upload in parts, so that no request is large or long."""

import abc
import asyncio
import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final

from perdure.primitives import limits
from perdure.store.database import Session
from perdure.store.files.uploads import Upload

POSTGRES: Final = "postgres"
FOLDER: Final = "folder"
# What is left for a journal on the same disk.
_SPARE_BYTES: Final = 256 * limits.MIB


class StoreError(Exception):
    """A store did not do as it was asked, and may if it is asked again."""


class StoreFullError(Exception):
    """There is no room for the file."""


class Store(abc.ABC):
    """Its bytes pass through the operator."""

    part_size = limits.MANIFEST_BYTES
    """No more than any other request may have."""

    @abc.abstractmethod
    async def put(self, upload: Upload, part: int, content: bytes) -> None: ...

    @abc.abstractmethod
    async def get(self, upload: Upload, part: int) -> bytes:
        """Fewer bytes, or none, if some have been lost."""

    @abc.abstractmethod
    async def has(self, upload: Upload, size: int) -> bool:
        """Whether it has the upload for good, as far as can be told without reading that."""

    @abc.abstractmethod
    async def remove(self, uploads: Sequence[Upload]) -> None: ...


class PostgresStore(Store):
    def __init__(self, db: Session) -> None:
        self._db = db

    async def put(self, upload: Upload, part: int, content: bytes) -> None:
        await self._db.execute("uploads.put_part", id=upload.id, number=part, content=content)

    async def get(self, upload: Upload, part: int) -> bytes:
        return b"".join(await self._db.column("uploads.get_part", id=upload.id, number=part))

    async def has(self, upload: Upload, size: int) -> bool:
        return await self._db.value(int, "uploads.size_of_parts", id=upload.id) == size

    async def remove(self, uploads: Sequence[Upload]) -> None:
        """Their room is given out again next. Left to autovacuum, the table could grow far past its cap by then."""
        if await self._db.value(int, "uploads.remove_parts", ids=[each.id for each in uploads]):
            await self._db.execute("uploads.vacuum_parts")


class FolderStore(Store):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def put(self, upload: Upload, part: int, content: bytes) -> None:
        def write() -> None:
            self._folder.mkdir(exist_ok=True)
            if shutil.disk_usage(self._folder).free < _SPARE_BYTES:
                fix = 'Free some room, as with "perdure files RUN --delete --local", or set PERDURE_HOME'
                raise StoreFullError(f"the disk of {self._folder} is full. {fix}")
            with os.fdopen(os.open(self._folder / upload.id, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.seek(part * upload.part_size)
                file.write(content)

        with _explained():
            await asyncio.to_thread(write)

    async def get(self, upload: Upload, part: int) -> bytes:
        def read() -> bytes:
            with contextlib.suppress(FileNotFoundError), (self._folder / upload.id).open("rb") as file:
                return os.pread(file.fileno(), upload.part_size, part * upload.part_size)
            return b""

        with _explained():
            return await asyncio.to_thread(read)

    async def has(self, upload: Upload, size: int) -> bool:
        def flush() -> int:
            with contextlib.suppress(FileNotFoundError), (self._folder / upload.id).open("rb") as file:
                os.fsync(file)
                return os.fstat(file.fileno()).st_size
            return 0

        with _explained():
            return await asyncio.to_thread(flush) == size

    async def remove(self, uploads: Sequence[Upload]) -> None:
        with _explained():
            for upload in uploads:
                await asyncio.to_thread((self._folder / upload.id).unlink, missing_ok=True)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"the folder of files cannot be used: {error}") from None
