"""The process of a `kubernetes` step: `python -m perdure_worker._kinds.kubernetes SOCKET`."""

from __future__ import annotations

import contextlib
import signal
from typing import Any

from perdure_worker._kinds.kubernetes.actions import AbandonedError, Step
from perdure_worker._kinds.kubernetes.api import Api
from perdure_worker._kinds.serving import serve


def _abandon(*_: object) -> None:
    raise AbandonedError


def _perform(fields: dict[str, Any]) -> Any:
    signal.signal(signal.SIGINT, _abandon)
    with contextlib.closing(Api.as_the_pod()) as api, contextlib.suppress(AbandonedError):
        return Step(api, fields).perform()
    raise SystemExit(1)


if __name__ == "__main__":
    serve(_perform, outlives_errors=True)
