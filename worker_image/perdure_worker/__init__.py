"""The SDK for `python` steps, and Perdure's only Python API. Modules that begin with `_` are not part of it.

The SDK and the agent use the standard library only, and the SDK runs on Python 3.9 and newer.
"""

from perdure_worker._sdk import Context, NonRetryable

__all__ = ["Context", "NonRetryable"]
