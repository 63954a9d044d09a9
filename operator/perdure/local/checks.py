"""What cannot run on this machine.

A local step is a process of the user's. There is no ServiceAccount here to act as, and no image, and so no entrypoint.
"""

from perdure.core.model.harness import Harness
from perdure.core.model.plan import Plan, Step
from perdure.engine.errors import NotFoundError
from perdure.local.references import References
from perdure.primitives.problems import InvalidError, Problem
from perdure.spec.manifests import Manifests


def check_run(found: Manifests, plan: Plan, harness: Harness | None = None) -> None:
    """Refuses a run before it begins, for its own sake or that of a Workflow or a pool that it uses."""
    references = References.among(found)
    try:
        references.check(plan, harness)
    except NotFoundError:
        # What is missing may have been left out for its errors.
        found.check()
        raise
    steps = (step for each in references.with_its_callees(plan, harness) for step in each.steps.values())
    # A Test may well mock only the tasks that it reaches.
    if refusal := None if harness and harness.mocks else next(filter(None, map(_refusal, steps)), None):
        raise InvalidError([Problem((), refusal)])


def named_accounts(found: Manifests, plan: Plan, harness: Harness | None = None) -> list[str]:
    """The ServiceAccounts whose rights its steps will lack. `default` has none unless it is given some."""
    references = References.among(found)
    workers = (worker for each in references.with_its_callees(plan, harness) for worker in each.workers())
    names = {worker.pod.get("serviceAccountName") for worker in workers if worker.runs_user_code}
    names |= {pool.pod.service_account_name for pool in references.pools_for(plan, harness).values()}
    return sorted(name for name in names if name and name != "default")


def _refusal(step: Step) -> str | None:
    """A worker that is not in a Pod refuses these too."""
    if step.kind == "kubernetes":
        why = "acts as a ServiceAccount, and never with your own kubeconfig"
        return f'step "{step.name}" is a kubernetes step, which {why}. Run it in a cluster.'
    if step.runs_the_entrypoint:
        fix = 'Write its "command", or run it in a cluster.'
        return f'step "{step.name}" runs the entrypoint of its image, and this machine uses no images. {fix}'
    return None
