from types import SimpleNamespace

import pytest

from tests.support.argo import as_a_file


@pytest.fixture
def run(perdure):
    """Imports the resources, and runs the one called flow. `said` is what its steps have appended to a file."""

    def run(*resources, status=0, flags=()):
        (perdure.folder / "argo.yaml").write_bytes(as_a_file(*resources))
        (perdure.folder / "flow.yaml").write_text(perdure("import", "argo", "argo.yaml").stdout)
        (said := perdure.folder / "said").write_text("")
        detail = perdure.json("run", "flow.yaml", *flags, status=status)
        skipped = {event["task"] for event in perdure.journal(detail["name"], "--local").all("TASK_SKIPPED")}
        return SimpleNamespace(**detail, said=said.read_text().splitlines(), skipped=skipped)

    return run
