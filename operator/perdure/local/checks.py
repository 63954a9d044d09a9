"""What cannot run on this machine.

A local step is a process of the user's, with the user's kubeconfig. One that asks for the rights of a ServiceAccount
would silently act with the user's own. And there is no image here, and so no entrypoint.
"""

from collections.abc import Mapping

from perdure.core.model.plan import Plan, Step, Worker
from perdure.engine.errors import CannotStartError, NotFoundError
from perdure.engine.ports import Launch, Launcher
from perdure.local.references import References
from perdure.primitives.problems import InvalidError, Problem
from perdure.primitives.values import Json
from perdure.spec.manifests import Manifests
from perdure.spec.resources.pool import WorkerPoolSpec


def check_run(found: Manifests, plan: Plan) -> None:
    """Refuses a run before it begins, for its own sake or that of a Workflow or a pool that it uses."""
    references = References.among(found)
    try:
        references.check(plan)
    except NotFoundError:
        # What is missing may have been left out for its errors.
        found.check()
        raise
    steps = (step for each in references.with_its_callees(plan) for step in each.steps.values())
    if refusal := next(
        filter(None, (_refusal_of_its_kind(step) or _refusal_of_a_step(step.name, step.worker) for step in steps)), None
    ):
        raise InvalidError([Problem((), refusal)])
    check_pools(references.pools_for(plan))


def check_pools(pools: Mapping[str, WorkerPoolSpec]) -> None:
    for name, pool in pools.items():
        if refusal := _refusal(f'WorkerPool "{name}"', pool.pod.written()):
            raise InvalidError([Problem((), refusal)])


class CheckedLauncher:
    """A run that is continued or cancelled keeps the Plan that it began with, which `check_run` may not see."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher

    async def launch(self, launch: Launch) -> None:
        if refusal := _refusal_of_a_step(launch.task.step, launch.worker):
            raise CannotStartError(refusal)
        await self._launcher.launch(launch)


def _refusal_of_its_kind(step: Step) -> str | None:
    """A worker that is not in a Pod refuses these too."""
    if step.kind == "kubernetes":
        why = "acts as a ServiceAccount, and never with your own kubeconfig"
        return f'step "{step.name}" is a kubernetes step, which {why}. Run it in a cluster.'
    if step.runs_the_entrypoint:
        fix = 'Write its "command", or run it in a cluster.'
        return f'step "{step.name}" runs the entrypoint of its image, and this machine uses no images. {fix}'
    return None


def _refusal_of_a_step(name: str, worker: Worker | None) -> str | None:
    """The other kinds run Perdure's own code, which reads no kubeconfig."""
    is_concerned = worker and worker.runs_user_code and not has_no_rights(worker)
    return _refusal(f'step "{name}"', worker.pod) if worker and is_concerned else None


def has_no_rights(worker: Worker) -> bool:
    """The ServiceAccount `default` has none unless it is given some. So here such a step gets no kubeconfig."""
    return worker.pod.get("serviceAccountName") == "default"


def _refusal(subject: str, pod: Mapping[str, Json]) -> str | None:
    if account := pod.get("serviceAccountName"):
        return (
            f'{subject} asks for ServiceAccount "{account}", and on this machine it would act with '
            'your own kubeconfig. Run it in a cluster, or remove "serviceAccountName" to let it act as you.'
        )
    return None
