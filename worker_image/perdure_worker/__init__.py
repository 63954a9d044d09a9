"""The SDK for `python` steps and for applications. Modules that begin with `_` are not part of it.

The SDK and the agent use the standard library only, and the SDK runs on Python 3.9 and newer.
"""

import importlib
from typing import TYPE_CHECKING, Any

from perdure_worker._sdk import Context, NonRetryable

if TYPE_CHECKING:
    from perdure_worker._client import ApiError, Client, Run

__version__ = "0.2.0"
__all__ = ["ApiError", "Client", "Context", "NonRetryable", "Run"]


def __getattr__(name: str) -> Any:
    """The client is imported on first use, or every step would wait for `ssl` and `urllib`."""
    if name in __all__:
        return getattr(importlib.import_module("perdure_worker._client"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
