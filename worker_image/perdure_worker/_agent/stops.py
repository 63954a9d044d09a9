"""Why a step may be ended before it has finished."""

from __future__ import annotations

import enum


class Stop(enum.Enum):
    TIMEOUT = enum.auto()
    CANCEL = enum.auto()
    SHUTDOWN = enum.auto()
    IN_DOUBT = enum.auto()
    LEASE_GONE = enum.auto()

    @property
    def is_graceful(self) -> bool:
        return self in (Stop.TIMEOUT, Stop.CANCEL, Stop.SHUTDOWN)
