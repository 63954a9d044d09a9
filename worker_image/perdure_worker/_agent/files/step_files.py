"""The files of one attempt: loaded before its step starts, and saved when that has succeeded."""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from perdure_worker import _archives
from perdure_worker._agent.files import claims, streams
from perdure_worker._agent.files.parts import Parts, StoreError
from perdure_worker._agent.files.streams import Download, LostFileError, Upload
from perdure_worker._agent.protocol.client import RefusedError
from perdure_worker._agent.runners import Runner
from perdure_worker._agent.stops import StepFailedError
from perdure_worker._archives import BadFolderError
from perdure_worker._values import BadValueError

_NOT_WRITABLE = (errno.EACCES, errno.EROFS)


class StepFiles:
    def __init__(self, runner: Runner, parts: Parts, check: Callable[[], None], log: Callable[[str], None]) -> None:
        """`check` raises once the attempt is to stop."""
        self._runner = runner
        self._slot = runner.slot
        self._parts = parts
        self._check = check
        self._log = log
        self._is_waiting = False
        self._afterwards = contextlib.ExitStack()
        self._threads = ThreadPoolExecutor(streams.AT_ONCE)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._afterwards.close()

    def load(self) -> None:
        with _explained("load its files", "CannotStart"):
            for folder in (self._slot.files, self._slot.code):
                self._afterwards.callback(_archives.remove, folder)
                # The slot's last agent may have been killed, and have left folders that allow no writing.
                _archives.remove(folder)
            self._slot.files.mkdir()
            self._claim()
        places = {written: self._runner.path(written) for written in self._runner.loads}
        wanted = [
            (written, places[written] / name, file)
            for written, value in self._runner.loads.items()
            for name, file in ([("", value)] if _is_a_file(value) else value.items())
        ]
        arriving = streams.downloads(self._parts, self._threads, [file for *_, file in wanted if "text" not in file])
        for written, path in places.items():
            with _explained(f"load {written}", "CannotStart"):
                if _archives.is_a_folder(path) and any(path.iterdir()):
                    self._log(f"perdure: {written} is not empty, and what is loaded joins what it holds\n")
                _prepare(path, self._runner.loads[written])
        for written, path, file in wanted:
            with _explained(f"load {written}", "CannotStart"):
                path.parent.mkdir(parents=True, exist_ok=True)
                if "text" in file:
                    _write_a_file([file["text"].encode()], file, path)
                else:
                    _write(next(arriving), file, path)

    def save(self) -> dict[str, Any]:
        """By key, as the report has them."""
        paths = {}
        for key, written in self._runner.saves.items():
            with _explained(f'save "{key}"', "BadOutput"):
                if not (why := self._runner.why_missing(written)):
                    paths[key] = self._runner.path(written)
                elif key not in self._runner.optional_saves:
                    raise StepFailedError("BadOutput", f'cannot save "{key}": {why}')
        saved = {}
        for key, path in paths.items():
            with _explained(f'save "{key}"', "BadOutput"):
                saved[key] = self._upload(path)
        return saved

    def _upload(self, path: Path) -> dict[str, Any]:
        facts, inspect = path.stat(), self._slot.secrets.checker_of_a_stream()
        if stat.S_ISDIR(facts.st_mode):
            upload = Upload(self._parts, self._threads, 0, inspect)
            _archives.pack(path, upload.write)
            return upload.finish(name=path.name or "root", folder=True)
        if not stat.S_ISREG(facts.st_mode):
            raise BadValueError("is neither a file nor a folder")
        with _archives.unchanging(path, facts) as file:
            upload = Upload(self._parts, self._threads, facts.st_size, inspect)
            while part := file.read(upload.part_size):
                upload.write(part)
        return upload.finish(name=path.name, executable=bool(facts.st_mode & stat.S_IXUSR))

    def _claim(self) -> None:
        """What is under a variable is the attempt's or the run's own already."""
        loads, saves = self._runner.loads, self._runner.saves.values()
        roots = (self._slot.files, self._slot.code, self._slot.env.get("PERDURE_WORKSPACE"))
        own = [Path(root).resolve() for root in roots if root]
        paths = {self._runner.path(written): written for written in (*self._runner.reads, *saves, *loads)}
        shared = {path: written for path, written in paths.items() if not any(map(path.is_relative_to, own))}
        if not (shared and self._slot.claims):
            return
        self._afterwards.enter_context(claims.locked(self._slot.claims, shared, self._runner.path("."), self._wait_for))
        # In a pool's Pod, no person has files. On a laptop, a run and those that resume it count as one.
        is_in_a_pod = self._slot.memory_limit is not None
        owner = "pool" if is_in_a_pod else self._runner.lease["idempotencySeed"].partition("/")[0]
        wanted = [(written, claims.Claim(self._slot.claims, path, owner)) for path, written in shared.items()]
        for written, claim in wanted:
            if aside := claim.clear_leftovers():
                self._log(f"perdure: a killed worker of another run had used {written}. What was there is at {aside}\n")
        for written, claim in wanted:
            if claim.take():
                self._afterwards.callback(claim.release)
            elif written in loads:
                why = "something is there already, and outside a Pod of its own a step replaces nothing"
                raise StepFailedError(
                    "CannotStart", f"cannot load {written}: {why}. Remove it, or use a path under $PERDURE_FILES"
                )
            elif self._runner.path(written).is_dir():
                why = "holds files already, which outside a Pod of its own would be mixed with the step's"
                raise StepFailedError(
                    "CannotStart",
                    f"{self._runner.path(written)} {why}. Remove them, or use a path under $PERDURE_FILES",
                )
            else:
                self._runner.note_as_old(written)

    def _wait_for(self, path: Path) -> None:
        self._check()
        if not self._is_waiting:
            self._is_waiting = True
            self._log(f"perdure: waiting for another task that uses {path}. Paths under $PERDURE_FILES never wait\n")


def _is_a_file(value: Mapping[str, Any]) -> bool:
    return isinstance(value.get("sha256", value.get("text")), str)


def _prepare(path: Path, value: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not _is_a_file(value):
        path.mkdir(exist_ok=True)


def _write(download: Download, file: dict[str, Any], path: Path) -> None:
    try:
        if file.get("folder"):
            _archives.unpack(download.read, path)
        else:
            _write_a_file(iter(download.next_part, b""), file, path)
    except BadFolderError:
        download.verify()
        raise
    download.verify()


def _write_a_file(parts: Iterable[bytes], file: dict[str, Any], path: Path) -> None:
    mode = 0o777 if file.get("executable") else 0o666
    # One that is mounted by itself cannot be removed, and is written over.
    with contextlib.suppress(OSError):
        path.unlink()
    # Python would take the bytecode of the last module here for this one's, if both had one size and one second.
    for bytecode in path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*.pyc") if path.suffix == ".py" else ():
        bytecode.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, mode), "wb") as content:
        content.writelines(parts)


@contextlib.contextmanager
def _explained(action: str, reason: str) -> Iterator[None]:
    """Only a store's failure is worth another attempt."""
    try:
        yield
    except StoreError as error:
        raise StepFailedError("NoAnswer", f"cannot {action}: {error}") from None
    except LostFileError as error:
        fix = "Resume with --rerun and the step that saved it, or with -p if it is a parameter"
        raise StepFailedError(reason, f'cannot load "{error.file["name"]}", which {error}. {fix}') from None
    except (BadFolderError, BadValueError) as error:
        raise StepFailedError(reason, f"cannot {action}, which {error}") from None
    except RefusedError as error:
        raise StepFailedError(reason, f"cannot {action}: {error}") from None
    except OSError as error:
        fix = (
            ". Use a path under $PERDURE_FILES or /tmp"
            if reason == "CannotStart" and error.errno in _NOT_WRITABLE
            else ""
        )
        where = f"{error.filename}: " if error.filename else ""
        raise StepFailedError(reason, f"cannot {action}: {where}{error.strerror}{fix}") from None
