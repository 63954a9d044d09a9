"""`perdure validate`."""

from collections.abc import Sized
from pathlib import Path

from perdure.cli import terminal
from perdure.cli.errors import BadInputError
from perdure.cli.options import Format
from perdure.core.formatting import counted
from perdure.spec import manifests


async def validate(files: list[Path], output: Format) -> None:
    found = await manifests.load(files, may_use_others=True)
    kinds: dict[str, Sized] = {
        "Workflow": found.workflows,
        "ClusterWorkflow": found.cluster_workflows,
        "Run": found.runs,
        "Scenario": found.scenarios,
        "Test": found.tests,
        "WorkerPool": found.pools,
    }
    counts = {kind: len(each) for kind, each in kinds.items()}
    if output is Format.json:
        problems = [
            {
                "file": each.file,
                "line": each.line,
                "level": "warning" if each.is_warning else "error",
                "message": each.message,
            }
            for each in found.findings
        ]
        terminal.emit({"valid": found.are_valid, "problems": problems})
    else:
        for finding in found.findings:
            terminal.say(str(finding))
    if not found.are_valid:
        raise BadInputError
    if not any(counts.values()):
        raise BadInputError("there is no Workflow, Run, Scenario or WorkerPool to check")
    terminal.note(f"valid: {', '.join(counted(n, kind) for kind, n in counts.items() if n)}")
