"""Objects in the user's own bucket, with the credentials in the step's variables."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import mimetypes
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from typing import Any

import obstore.store
from obstore import exceptions

from perdure_worker._agent.stops import StepFailedError
from perdure_worker._kinds.copy.names import name_in
from perdure_worker._kinds.credentials import authorities_file

_AT_ONCE = 4
_CHUNK_BYTES = 8 * 1024 * 1024
_MOST_CHUNKS = 9_000
_DIGEST = "perduresha256"
_ENDPOINTS = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT", "AZURE_STORAGE_ENDPOINT", "GOOGLE_BASE_URL")
_FINAL = (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError, exceptions.InvalidPathError, ValueError)


def download(url: str, folder: Path) -> Path:
    path = folder / name_in(url)
    with _opened(url) as (store, key):
        lack = f"there is nothing under {url}"
        if key and not key.endswith("/"):
            if _get(store, key, path):
                return path
            key, lack = f"{key}/", f'there is no object "{key}", and nothing under {url}/'
        sizes = {each["path"]: each["size"] for page in store.list(key or None) for each in page}
        # A console makes an empty object for each folder, which is listed without the / at its end.
        folders = {key.rstrip("/"), *(str(parent) for name in sizes for parent in Path(name).parents)}
        names = [name for name, size in sizes.items() if size or name not in folders]
        if not names:
            raise StepFailedError("NonRetryable", lack)
        _each(lambda name: _get_listed(store, name, path / name[len(key) :], sizes[name]), names)
    return path


def upload(path: Path, url: str) -> str:
    """Returns where it is. A folder's files go under the URL, and what else is there stays."""
    if not path.is_dir():
        url = f"{url}/" if url.count("/") == 2 else url
        url += path.name * url.endswith("/")
        with _opened(url) as (store, key):
            _put(store, key, path)
        return url
    with _opened(url := f"{url.removesuffix('/')}/") as (store, key):
        _each(lambda file: _put(store, f"{key}{file.relative_to(path)}", file), list(_files_in(path)))
    return url


def _get_listed(store: Any, key: str, path: Path, size: int) -> None:
    if not _get(store, key, path):
        if size:
            raise StepFailedError("NonRetryable", f'the object "{key}" was removed while its folder was copied')
        path.mkdir(exist_ok=True)


def _get(store: Any, key: str, path: Path) -> bool:
    """False if there is no such object."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        found = store.get(key)
    except FileNotFoundError:
        return False
    with path.open("wb") as file:
        file.writelines(found.stream(_CHUNK_BYTES))
    return True


def _put(store: Any, key: str, path: Path) -> None:
    """An object that an earlier attempt has written is left alone, since each write may set off a notification."""
    with path.open("rb") as file:
        digest = hashlib.sha256()
        for chunk in iter(functools.partial(file.read, _CHUNK_BYTES), b""):
            digest.update(chunk)
    if os.environ["PERDURE_ATTEMPT"] != "1":
        with contextlib.suppress(exceptions.BaseError, OSError):
            if store.get(key, options={"head": True}).attributes.get(_DIGEST) == digest.hexdigest():
                return
    kind, compression = mimetypes.guess_type(key)
    attributes = {_DIGEST: digest.hexdigest(), **({"Content-Type": kind} if kind and not compression else {})}
    chunk_size = max(_CHUNK_BYTES, path.stat().st_size // _MOST_CHUNKS)
    store.put(key, path, attributes=attributes, chunk_size=chunk_size, max_concurrency=2)


def _files_in(folder: Path) -> Iterator[Path]:
    """A bucket has no links, so one to a file of the folder becomes a copy of that."""
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
                why = "is a link to something other than a file of the folder, which a bucket cannot hold"
                raise StepFailedError("NonRetryable", f'"{path.relative_to(folder)}" {why}')
        yield from (Path(parent, name) for name in files)


def _each(move: Callable[[Any], None], items: Iterable[Any]) -> None:
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        list(threads.map(move, items))


@contextlib.contextmanager
def _opened(url: str) -> Iterator[tuple[Any, str]]:
    """The bucket, and the key as it is written."""
    bucket, key = re.findall(r"(?s)(\w+://[^/]+)/?(.*)", url)[0]
    # obstore would drop a / at either end, and so reach other objects than those that are named.
    if "//" in f"/{key}":
        raise StepFailedError(
            "NonRetryable", f'{url} has "//" in its key, as when an expression in it comes to no text'
        )
    # By default the whole of an answer must come within half a minute.
    options: Any = {"timeout": timedelta(days=7), "read_timeout": timedelta(minutes=5)}
    options |= {"allow_http": True} if any(os.environ.get(name, "").startswith("http:") for name in _ENDPOINTS) else {}
    options |= {"root_certificate": Path(file).read_bytes()} if (file := authorities_file()) else {}
    retries: Any = {"max_retries": 3, "retry_timeout": timedelta(minutes=1)}
    try:
        yield obstore.store.from_url(bucket, client_options=options, retry_config=retries), key
    except (exceptions.BaseError, FileNotFoundError, ValueError) as error:
        why = str(error).partition("\n\nDebug source")[0]
        is_final = isinstance(error, (*_FINAL, FileNotFoundError)) or re.search(r"status code: 40[0134]", why)
        raise StepFailedError("NonRetryable" if is_final else "Error", f"{url}: {why[:1_000]}") from None
