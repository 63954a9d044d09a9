"""The `status` of each resource. Only the operator writes these."""

from typing import Literal

from pydantic import ConfigDict, Field

from perdure.spec.fields.base import AnyJson, Model


class _Status(Model):
    model_config = ConfigDict(validate_by_name=True)


class Condition(_Status):
    type: str = Field(description="What the condition is about.")
    status: Literal["True", "False"] = Field(description="Whether it holds.")
    reason: str = Field(description="Why, as one word.")
    message: str = Field("", description="Why, as a sentence.")
    last_transition_time: str | None = Field(None, description="When `status` last changed.")
    observed_generation: int | None = Field(None, description="The generation that was judged.")


class Schedule(_Status):
    id: str = Field(description="Ends the names of its Runs. It changes with the `cron`, `timezone` or `params`.")
    cron: str = Field(description="As in the trigger.")
    timezone: str = Field(description="As in the trigger.")
    next_tick: str | None = Field(None, description="The first tick that has had no Run yet. None while suspended.")
    last_run: str | None = Field(None, description="The Run of the latest tick.")


class WorkflowStatus(_Status):
    observed_generation: int | None = Field(None, description="The generation that this status describes.")
    steps: int | None = Field(None, description="How many steps a valid workflow has.")
    next_tick: str | None = Field(None, description="When a `cron` trigger starts the next run.")
    schedules: list[Schedule] | None = Field(None, description="One for each `cron` trigger.")
    conditions: list[Condition] = Field([], description="`Ready`, and `Stalled` with every validation error.")


class TaskBrief(_Status):
    name: str = Field(description="The task.")
    status: str = Field(description="Its status.")
    attempt: int = Field(description="Its latest attempt.")
    message: str | None = Field(None, description="What it waits for, or why it failed.")


class RunStatus(_Status):
    observed_generation: int | None = Field(
        None, description="The generation that this status describes, until the Run has ended."
    )
    workflow: str | None = Field(None, description="The Workflow that it runs, also when it resumes another run.")
    phase: str | None = Field(None, description="CREATED, QUEUED, RUNNING, SUCCEEDED, FAILED or CANCELLED.")
    message: str | None = Field(None, description="What the run waits for, or which task failed and why.")
    started_at: str | None = Field(None, description="When the first task started.")
    finished_at: str | None = Field(None, description="When the run ended.")
    seq: int | None = Field(None, description="The number of the latest event in the run's journal.")
    last_event_at: str | None = Field(None, description="When that event was written, which tells it from any other.")
    progress: str | None = Field(None, description="Finished tasks out of all.")
    task_counts: dict[str, int] | None = Field(None, description="How many tasks have each status.")
    tasks: list[TaskBrief] | None = Field(None, description="Dead and active tasks, ten at most.")
    output: AnyJson = Field(None, description="The run's output, if it is under 4 KiB. `perdure status` has it always.")
    conditions: list[Condition] = Field(
        [], description="`Finished`, `Complete` and `Failed` for `kubectl wait`; `Ready`, `Reconciling` and `Stalled`."
    )


class WorkerPoolStatus(_Status):
    observed_generation: int | None = Field(None, description="The generation that this status describes.")
    replicas: int = Field(0, description="How many Pods it has, without those that are draining.")
    ready_replicas: int = Field(0, description="How many of them are running.")
    selector: str | None = Field(None, description="Selects its Pods, for a HorizontalPodAutoscaler.")
    conditions: list[Condition] = Field([], description="`Ready`, `Reconciling` and `Stalled`.")


class CheckBrief(_Status):
    name: str = Field(description="What was checked.")
    passed: bool = Field(description="Whether it holds.")
    evidence: str = Field(description="What was found.")


class FaultBrief(_Status):
    type: str = Field(description="What was broken.")
    at: str = Field(description="At which point.")
    task: str = Field(description="Of which task.")
    attempt: int = Field(description="In which attempt.")
    recovery: str = Field(description="How long it held up the task.")


class ScenarioStatus(_Status):
    observed_generation: int | None = Field(None, description="The generation that this status describes.")
    phase: str | None = Field(None, description="RUNNING, PASSED or FAILED.")
    message: str | None = Field(None, description="What it waits for, or the first check that failed.")
    run: str | None = Field(None, description="The Run that it made.")
    run_uid: str | None = Field(None, description="That Run's UID, once it has a journal.")
    checks: list[CheckBrief] | None = Field(None, description="Every check of the verdict.")
    fault_count: int | None = Field(None, description="How many faults fired.")
    faults: list[FaultBrief] | None = Field(None, description="The first twenty of them.")
    conditions: list[Condition] = Field([], description="As on a Run. `Complete` means that it passed.")
