"""Files between this machine and the API."""

import functools
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Final

from perdure.cli import terminal
from perdure.cli.client import Api
from perdure.cli.errors import BadInputError, CommandError
from perdure.primitives import limits
from perdure.primitives.files import File
from perdure_worker import _user_files
from perdure_worker._archives import BadFolderError, is_a_folder

if TYPE_CHECKING:
    from dulwich.ignore import IgnoreFilterManager

_CHUNK_BYTES: Final = limits.MIB // 4
_NEVER_UPLOADED: Final = (".git", "__pycache__")
_MOST_LISTED: Final = 5


class _Chunks:
    """Unlike a generator, it can be read again."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self._file.seek(0)
        while chunk := self._file.read(_CHUNK_BYTES):
            yield chunk


class _Ignored:
    """Only the folder's own .gitignore files count, since one further up may well ignore a whole folder of data."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.names: list[str] = []

    def __call__(self, name: str, path: Path) -> bool:
        if is_ignored := path.name in _NEVER_UPLOADED or bool(self._rules.is_ignored(name + "/" * is_a_folder(path))):
            self.names.append(name)
        return is_ignored

    @functools.cached_property
    def _rules(self) -> "IgnoreFilterManager":
        from dulwich.ignore import IgnoreFilterManager

        return IgnoreFilterManager(str(self._folder), [], ignorecase=False)

    def __str__(self) -> str:
        listed = ", ".join([*sorted(self.names)[:_MOST_LISTED], *["…"] * (len(self.names) > _MOST_LISTED)])
        count = f"{len(self.names):,} {'entry' if len(self.names) == 1 else 'entries'}"
        return f"{count} of {self._folder} that .gitignore names or that no step needs: {terminal.one_line(listed)}"


async def upload(api: Api, what: str, typed: str) -> File:
    """A shell leaves the `~` in `-p data=~/rows.csv` as it is."""
    subject, path = f"{what} is a file, and", Path(typed).expanduser()  # noqa: ASYNC240
    if not (typed and (path.is_file() or path.is_dir())):
        raise BadInputError(f'{subject} there is no file or folder "{typed}"')
    try:
        with _user_files.as_one_file(path, ignored := _Ignored(path)) as (content, facts):
            if ignored.names:
                terminal.note(f"note: leaving out {ignored}")
            return await api.upload(_Chunks(content), content.seek(0, 2), facts)
    except BadFolderError as error:
        raise BadInputError(f"{subject} {typed} {error}") from None
    except OSError as error:
        raise BadInputError(f"{subject} {error.filename or typed} cannot be read: {error.strerror}") from None


async def download(api: Api, run: str, file: File, path: Path) -> None:
    """It replaces nothing, and adds to no folder."""
    try:
        if _is_free(file, path):
            with _user_files.receiving(file.model_dump(), path) as write:
                async for piece in api.download(run, file.sha256, file.size):
                    write(piece)
        elif not _user_files.is_at(file.model_dump(), path):
            raise CommandError(f"something else is at {path}. Remove that, or choose another folder with --to")
    except CommandError as error:
        raise type(error)(f'cannot download "{file.name}": {error}') from None
    except (BadFolderError, _user_files.CorruptFileError) as error:
        raise CommandError(f'"{file.name}" {error}') from None
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror}") from None


def _is_free(file: File, path: Path) -> bool:
    return not os.path.lexists(path) or (file.folder and is_a_folder(path) and not any(path.iterdir()))
