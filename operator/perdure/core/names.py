"""Names that every replica derives alike, so that creating something twice creates it once."""

import hashlib
import re

from perdure.core.state import Run, Task


def launch_name(run: Run, task: Task) -> str:
    """The name of the Pod or process for the task's latest launch: a DNS label, whatever the run and task are named."""
    digest = hashlib.sha256(f"{run.uid}/{task.name}/{task.launch}".encode()).hexdigest()[:14]
    words = re.findall(r"[a-z0-9]+", f"{run.name[:26]}-{task.name[:20]}".lower())
    return "-".join([*words, digest])
