"""What a fetched file is called."""

from __future__ import annotations

import re

_LONGEST_BYTES = 200


def name_in(path: str) -> str:
    """Its last segment, as far as that can name a file."""
    name = re.sub(r"[\x00-\x1f\x7f]", "_", path.rstrip("/").rpartition("/")[2])
    name = name.encode(errors="replace")[-_LONGEST_BYTES:].decode(errors="ignore")
    return name if name.strip(".") else "download"
