"""Files between this machine and the API."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO, Final

from perdure.cli.client import Api
from perdure.cli.errors import BadInputError, CommandError
from perdure.primitives import limits
from perdure.primitives.files import File
from perdure_worker import _user_files
from perdure_worker._archives import BadFolderError

_CHUNK_BYTES: Final = limits.MIB // 4


class _Chunks:
    """Unlike a generator, it can be read again."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self._file.seek(0)
        while chunk := self._file.read(_CHUNK_BYTES):
            yield chunk


async def upload(api: Api, parameter: str, typed: str) -> File:
    """A shell leaves the `~` in `-p data=~/rows.csv` as it is."""
    subject, path = f'parameter "{parameter}" is a file, and', Path(typed).expanduser()  # noqa: ASYNC240
    if not (typed and (path.is_file() or path.is_dir())):
        raise BadInputError(f'{subject} there is no file or folder "{typed}"')
    try:
        with _user_files.as_one_file(path) as (content, facts):
            return await api.upload(_Chunks(content), content.seek(0, 2), facts)
    except BadFolderError as error:
        raise BadInputError(f"{subject} {typed} {error}") from None
    except OSError as error:
        raise BadInputError(f"{subject} {error.filename or typed} cannot be read: {error.strerror}") from None


async def download(api: Api, run: str, file: File, path: Path) -> None:
    try:
        with _user_files.receiving(file.model_dump(), path) as write:
            async for piece in api.download(run, file.sha256, file.size):
                write(piece)
    except (BadFolderError, _user_files.CorruptFileError) as error:
        raise CommandError(f'"{file.name}" {error}') from None
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror}") from None
