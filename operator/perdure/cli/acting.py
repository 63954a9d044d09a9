"""The commands that act: `submit` and `cancel`."""

import contextlib

from perdure.cli import following, parameters, terminal
from perdure.cli.client import Api, connect, named
from perdure.cli.options import Format, Target
from perdure.core.views import RunDetail, WorkflowView


async def submit(
    target: Target, workflow: str, params: list[str], name: str | None, wait: bool, output: Format
) -> None:
    async with connect(target) as api:
        declared = (await api.get(WorkflowView, f"workflows/{named('workflow', workflow)}")).params
        body = {
            "workflow": workflow,
            "params": parameters.read(params, declared, {}),
            "name": name and named("run", name),
        }
        run = RunDetail.model_validate_json(await api.send("POST", "runs", body))
        if wait:
            terminal.note(f'created run "{run.name}". It goes on if this command is interrupted')
            await following.follow(api, run, from_the_start=True)
            await following.conclude(api, run.uid, output)
        elif output is Format.json:
            terminal.emit(run.model_dump(mode="json"))
        else:
            terminal.say(run.name)


async def cancel(target: Target, name: str) -> None:
    name = named("run", name.rpartition("/")[2])
    if target.is_local:
        await _cancel_here(target.namespace or "default", name)
        return
    async with connect(target) as api:
        await api.send("POST", f"runs/{name}/cancel")
    terminal.note(f'cancelling run "{name}"')


async def _cancel_here(namespace: str, name: str) -> None:
    """A run that was interrupted has nobody to end it, so this command drives it for that long."""
    from perdure.app.local import RunBusyError, open_local
    from perdure.local.references import References
    from perdure.spec.sandbox import Sandbox

    async with contextlib.aclosing(Sandbox()) as sandbox, open_local(sandbox) as local:
        api = Api(local.http, namespace)
        uid = (await api.run(name)).uid
        await api.send("POST", f"runs/{uid}/cancel")
        terminal.note(f'cancelling run "{name}"')
        if (run := await api.run(uid)).finished_at is None:
            with contextlib.suppress(RunBusyError):
                async with local.driving(uid, References([])):
                    await following.follow(api, run, from_the_start=False)
