"""Which steps may have `cache`.

A cache key is made of the step's text and the results of its expressions. The operator reads no Secret, ConfigMap,
volume or registry, so whatever else the step depends on can be in the key only through the user's own `cache.key`.
"""

from collections.abc import Iterator
from typing import Final

from perdure.expressions.templates import OPEN
from perdure.primitives.identifiers import is_pinned
from perdure.primitives.problems import Problem
from perdure.spec.kinds.action import WorkerAction
from perdure.spec.kinds.step import Step
from perdure.spec.resources.workflow import WorkflowSpec

_HOLDS_THE_INPUTS: Final = "A key replaces the results of the step's expressions, so put those in it too."


def check_cache(step: Step, workflow: WorkflowSpec) -> Iterator[Problem]:
    """`step` has its defaults filled in."""
    if not (step.cache and (action := step.worker_action) and len(step.kinds) == 1):
        return
    subject = f'step "{step.name}"'
    if workflow.workspace and action.runs_user_code and not step.pool:
        why = "has the workspace, whose files the cache can neither compare nor bring back"
        fix = 'Remove "cache", or move the step to a Workflow with no workspace, and run that with a "workflow" step.'
        yield Problem(("cache",), f"{subject} {why}. {fix}")
    elif step.cache.key:
        return
    elif step.side_effects or action.calls_an_effect:
        fix = 'Remove "cache", or say in "cache.key" which runs may share one.'
        yield Problem(("cache",), f"{subject} has a side effect, which the cache would skip. {fix} {_HOLDS_THE_INPUTS}")
    elif unseen := next(_unseen_inputs(step, action), None):
        fix = 'Remove "cache", or set a "cache.key" that changes whenever that does.'
        yield Problem(
            ("cache",), f"{subject} depends on {unseen}. The cache cannot see that. {fix} {_HOLDS_THE_INPUTS}"
        )


def _unseen_inputs(step: Step, action: WorkerAction) -> Iterator[str]:
    if action.runs_user_code:
        yield from (f"what is in {reference.source}" for reference in step.references.values())
    yield from action.unseen_inputs()
    if not action.runs_user_code:
        return
    if step.pool:
        yield f'the image and the variables of pool "{step.pool}"'
    # An image that is all one expression is looked at once that has been evaluated.
    if step.image and not is_pinned(step.image) and not step.image.startswith(OPEN):
        yield f'where the tag of "{step.image}" points, since that image has no digest'
    if step.pod.env_from:
        yield 'what "pod.envFrom" brings'
    for volume in step.pod.volumes:
        if volume.empty_dir is None:
            yield f'what is in volume "{volume.name}"'
    for sidecar in (*step.pod.init_containers, *step.pod.sidecars):
        if not is_pinned(sidecar.image) or sidecar.env_from or any("valueFrom" in each for each in sidecar.env or ()):
            yield f'the image tag or the variables of container "{sidecar.name}"'
