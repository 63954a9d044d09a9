"""Workflow objects. One is only ever validated: a Run takes its own copy."""

from perdure.engine.ports import NotFoundError
from perdure.kube import statuses
from perdure.kube.client import WORKFLOWS, Client, Object
from perdure.spec import validation
from perdure.spec.problems import InvalidError
from perdure.spec.resources import WorkflowSpec
from perdure.spec.sandbox import Sandbox


class Workflows:
    def __init__(self, cluster: Client, sandbox: Sandbox) -> None:
        self._cluster = cluster
        self._sandbox = sandbox

    async def definition(self, namespace: str, name: str) -> WorkflowSpec:
        """Read afresh, so that a Run applied together with a change to its Workflow gets that change."""
        body = await self._cluster.get(WORKFLOWS.path(namespace, name))
        if body is None:
            raise NotFoundError(f'there is no Workflow "{name}" in namespace "{namespace}"')
        return (await validation.workflow(body["spec"], self._sandbox)).valid()

    async def reconcile(self, body: Object) -> None:
        if statuses.is_current(body):
            return
        checked = await validation.workflow(body["spec"], self._sandbox)
        try:
            steps = len(list(checked.valid().every_step()))
            status = statuses.of_workflow(steps, "; ".join(f"warning: {each}" for each in checked.problems))
        except InvalidError as error:
            status = statuses.of_workflow(None, str(error))
        await statuses.write(self._cluster, WORKFLOWS, body, status)
