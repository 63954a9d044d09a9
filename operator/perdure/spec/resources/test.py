"""The `spec` of a Test: one run on this machine, with mocks and skipped time, and what is expected to come of it."""

from pydantic import Field

from perdure.spec.resources.run import TaskName
from perdure.spec.resources.trial import RunExpectations, Trial


class TestSpec(Trial):
    __test__ = False  # Or pytest would collect it.

    real: list[TaskName] = Field(
        [], description="The whole names of the steps that may have a side effect, with all within them."
    )
    expect: RunExpectations = Field(RunExpectations(), description="What is checked once the run has ended.")
