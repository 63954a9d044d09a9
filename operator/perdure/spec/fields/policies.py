"""What runs share or hand on: concurrency and rate limits, cached outputs, a workspace, and how long they are kept."""

from typing import Literal

from pydantic import Field

from perdure.core.model.records import Policy
from perdure.primitives import limits
from perdure.primitives.identifiers import ObjectName
from perdure.spec.fields.base import Duration, Model


class StepConcurrency(Model):
    key: str | None = Field(
        None,
        min_length=1,
        description="Shared by the steps of the namespace, and may hold expressions. By default this step's own.",
    )
    limit: int = Field(1, ge=1, le=limits.SLOTS, description="How many attempts with the key may be under way at once.")


class RateLimit(Model):
    key: str | None = Field(
        None,
        min_length=1,
        description="Shared by the steps of the namespace, and may hold expressions. By default this step's own.",
    )
    limit: int = Field(
        ge=1, le=limits.TURNS_PER_PERIOD, description="How many attempts with the key may start in a period."
    )
    per: Duration = Field(1, gt=0, description="The period. The limit holds for every span of that length.")


class RunConcurrency(Model):
    key: str | None = Field(
        None,
        min_length=1,
        description="Shared by the runs of the namespace, and may read `params`. By default the Workflow's name.",
    )
    limit: int = Field(1, ge=1, le=limits.SLOTS, description="How many runs with the key may be under way at once.")
    policy: Policy = Field(
        "Queue", description="Whether one run too many waits, is cancelled, or cancels the oldest and follows it."
    )


class Cache(Model):
    key: str | None = Field(
        None, min_length=1, description="All that the output depends on, in place of what its expressions came to."
    )
    ttl: Duration | None = Field(None, gt=0, description="How long an output is reused. By default while it is stored.")


class Workspace(Model):
    size: str = Field("1Gi", description="A quantity, such as 10Gi.")
    storage_class_name: ObjectName | None = Field(None, description="By default the cluster's default class.")
    access_modes: list[Literal["ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"]] = Field(
        ["ReadWriteOnce"], min_length=1, description="As on a PersistentVolumeClaim."
    )


class Retention(Model):
    run: Duration | None = Field(
        None, description="How long after its end a Run object that Perdure created is deleted. By default the chart's."
    )
    journal: Duration | None = Field(
        None,
        gt=0,
        description="How long after its end a run's journal and logs are removed. By default the chart's, or never.",
    )
    files: Duration | None = Field(
        None,
        description="How long after its end a run's files are deleted. By default the chart's, or with its journal.",
    )
    all_runs: bool = Field(
        False, description="Also deletes Run objects that others created. GitOps would create and run those again."
    )
