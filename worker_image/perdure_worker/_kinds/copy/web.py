"""A file from a web server."""

from __future__ import annotations

import functools
import gzip
import shutil
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx

from perdure_worker._agent.stops import StepFailedError
from perdure_worker._kinds import http
from perdure_worker._kinds.copy.names import name_in
from perdure_worker._secrets.masking import Masker

_SILENCE_SECONDS = 300
_GZIP = {"gzip", "x-gzip"}
_OTHER_COMPRESSIONS = {"br", "compress", "deflate", "zstd"}


def download(step: dict[str, Any], folder: Path) -> Path:
    path = folder / name_in(unquote(urlsplit(step["from"]).path))
    request = {"url": step["from"], "method": "GET", "sideEffects": False, "longestSilence": _SILENCE_SECONDS}
    headers = {"Accept-Encoding": "identity", **step.get("headers", {})}
    http.perform(step | request | {"headers": headers}, functools.partial(_write, path))
    return path


def _write(path: Path, response: httpx.Response, step: dict[str, Any], masker: Masker) -> None:
    if not response.is_success:
        http.conclude(response, step, masker)
    if (
        response.status_code in (httpx.codes.ACCEPTED, httpx.codes.PARTIAL_CONTENT)
        and "Range" not in response.request.headers
    ):
        raise StepFailedError("Error", f"the server answered {response.status_code}, and not with the whole file")
    encodings = {name.lower() for name in response.headers.get_list("Content-Encoding", split_commas=True)}
    for name in encodings & _OTHER_COMPRESSIONS:
        raise StepFailedError("NonRetryable", f'the server has compressed the file with "{name}"')
    with path.open("wb") as file:
        file.writelines(response.iter_raw())
    # Some servers send that header for a file that is itself compressed.
    if encodings & _GZIP and path.suffix not in (".gz", ".tgz"):
        _gunzip(path)


def _gunzip(path: Path) -> None:
    packed = path.replace(path.with_name(f"{path.name}.gz"))
    try:
        with gzip.open(packed) as source, path.open("wb") as file:
            shutil.copyfileobj(source, file)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise httpx.DecodingError(f"its gzip stream is cut short or damaged ({error})") from None
    packed.unlink()
