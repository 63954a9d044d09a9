"""What can be wrong with a WorkerPool whose fields have the right shape, or with a step that is to run in one."""

from collections.abc import Iterator
from typing import Final

from pydantic import TypeAdapter, ValidationError

from perdure.expressions.templates import OPEN
from perdure.primitives import values
from perdure.primitives.identifiers import PoolName
from perdure.primitives.problems import Problem
from perdure.spec.fields.settings import WorkerSettings
from perdure.spec.kinds.step import KINDS, Step
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.spec.validation.steps import check_settings

_NAME: Final[TypeAdapter[str]] = TypeAdapter(PoolName)


def check_pool_name(name: str) -> Iterator[Problem]:
    try:
        _NAME.validate_python(name)
    except ValidationError:
        yield Problem((), "the name of a WorkerPool has at most 63 lower-case letters, digits and -. Rename it.")


def check_pool(pool: WorkerPoolSpec) -> Iterator[Problem]:
    yield from check_settings(pool)
    for path, text in values.strings({"image": pool.image, "env": pool.env}):
        if OPEN in text:
            yield Problem(path, "a pool belongs to no run, so nothing is evaluated here. Write the value itself.")
    if any(volume.workspace for volume in pool.pod.volumes):
        yield Problem(("pod", "volumes"), "a pool belongs to no run, and so has no workspace. Remove that volume.")
    if "start_timeout" in pool.pod.model_fields_set:
        yield Problem(("pod", "startTimeout"), 'no task waits for one Pod of a pool. Remove "startTimeout".')


def check_pooling(step: Step, defaults: WorkerSettings) -> Iterator[Problem]:
    whole = step.with_defaults(defaults)
    if step.run and step.run.runs_the_entrypoint and not whole.image:
        why = "which a step in a pool cannot run" if whole.pool else 'and there is no "image"'
        yield Problem(("run",), f'"run" needs a "script" or a "command". Without, it is an image\'s entrypoint, {why}.')
    if not (step.worker_action and whole.pool):
        return
    shares = f'step "{step.name}" shares the workers of pool "{whole.pool}", so it cannot have'
    for path in step.pod_only_fields:
        fix = 'Remove "pool".' if path[0] in KINDS else 'Move it to the WorkerPool, or remove "pool".'
        yield Problem(path, f'{shares} its own "{values.format_path(path)}". {fix}')
    if step.reads_the_workspace:
        yield Problem((step.kind,), f'{shares} the workspace. Give it an "image" in place of the pool.')
    for field in sorted(defaults.model_fields_set & {"image", "pod"}) if not step.pool else ():
        fix = "Set it on the WorkerPool too, or name the pool in the step to show that this is meant."
        yield Problem((), f'{shares} "defaults.{field}". {fix}', is_warning=True)
    for name in sorted(whole.references.keys() - step.references.keys()):
        fix = "Move it to the WorkerPool, and to the steps that run in Pods."
        yield Problem(("pool",) if step.pool else (), f'{shares} "defaults.env.{name}". {fix}')
