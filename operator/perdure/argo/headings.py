"""The heading of a converted file, by which a later import knows whether it has been edited."""

import hashlib
import textwrap
from collections.abc import Sequence
from typing import Final

from perdure.spec.yaml_writer import WIDTH

_TITLE: Final = "# Converted from Argo Workflows by perdure import argo. It sees edits by this checksum: "


def with_a_heading(manifests: str, heading: Sequence[str]) -> str:
    lines = (line for paragraph in heading for line in textwrap.wrap(paragraph, WIDTH, subsequent_indent="  "))
    return _titled("".join(f"# {''.join(filter(str.isprintable, line))}\n" for line in lines) + manifests)


def is_unedited(output: str) -> bool:
    return output == _titled(output.partition("\n")[2])


def _titled(text: str) -> str:
    return f"{_TITLE}{hashlib.sha256(text.encode()).hexdigest()[:12]}\n{text}"
