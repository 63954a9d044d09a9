import pytest

from tests.support.builders import resource


@pytest.fixture
def check(perdure):
    """Runs Tests of the Workflow "flow", and gives the problems of each by its name."""

    def check(spec, *others, status=None, **tests):
        written = (
            resource("Test", name.replace("_", "-"), {"workflow": "flow"} | each) for name, each in tests.items()
        )
        file = perdure.write(resource("Workflow", "flow", spec), *others, *written)
        results = perdure.json("test", file, status=status or 0)
        return {each["name"].replace("-", "_"): each["problems"] for each in results}

    return check
