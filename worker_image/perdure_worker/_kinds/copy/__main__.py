"""The process of a `copy` step: `python -m perdure_worker._kinds.copy SOCKET`."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from perdure_worker._agent.stops import StepFailedError
from perdure_worker._kinds.serving import serve

_BUCKET = re.compile(r"(?:s3|gs|az)://[^/]")
_GIT = re.compile(r"(?:git\+https?|git)://|https?://[^?#]*\.git/?$")


def _copy(step: dict[str, Any]) -> Any:
    """Without `to`, it returns the `path` that the agent is to save. Each library is imported only if it is needed."""
    folder, source, to = Path(os.environ["PERDURE_FILES"]), step["from"], step.get("to")
    if "to" in step and not (isinstance(to, str) and _BUCKET.match(to)):
        raise StepFailedError("NonRetryable", f'"to" must begin with s3://, gs:// or az://, and is "{str(to)[:80]}"')
    try:
        path, facts = _fetch(step, source, folder) if isinstance(source, str) else (next(folder.iterdir()), {})
        if step.get("archive"):
            from perdure_worker._kinds.copy import tarballs

            path = tarballs.packed(path) if to else tarballs.unpacked(path)
    except OSError as error:
        raise StepFailedError(
            "NonRetryable", f"cannot write {error.filename or 'the file'}: {error.strerror}"
        ) from None
    if to is None:
        return {"path": f"$PERDURE_FILES/{path.relative_to(folder)}", **facts}
    from perdure_worker._kinds.copy import buckets

    return {"url": buckets.upload(path, to)}


def _fetch(step: dict[str, Any], url: str, folder: Path) -> tuple[Path, dict[str, str]]:
    if re.match(r"[\w+]+://[^/?#]*@", url):
        raise StepFailedError("NonRetryable", '"from" has a user or a password in it. Use "auth" with a Secret')
    try:
        _ = _BUCKET.match(url) or urlsplit(url).port
    except ValueError as error:
        raise StepFailedError("NonRetryable", f'"{url[:200]}" is not a URL: {error}') from None
    if _GIT.match(url):
        from perdure_worker._kinds.copy import git

        path, commit = git.fetch(step, folder)
        return path, {"commit": commit}
    if step.get("ref") or step.get("history"):
        raise StepFailedError("NonRetryable", '"ref" and "history" are for git. Begin "from" with git+https://')
    if _BUCKET.match(url):
        from perdure_worker._kinds.copy import buckets

        return buckets.download(url, folder), {}
    if re.match(r"https?://", url):
        from perdure_worker._kinds.copy import web

        return web.download(step, folder), {}
    raise StepFailedError(
        "NonRetryable", f'"from" must be a file, or an s3, gs, az, https or git+https URL: {url[:80]}'
    )


if __name__ == "__main__":
    serve(_copy, outlives_errors=True)
