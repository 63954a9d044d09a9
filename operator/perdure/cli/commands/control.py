"""`perdure submit`, `signal`, `pause`, `unpause` and `cancel`."""

from perdure.cli import follow, parameters, terminal
from perdure.cli.client import connect, named, run_named
from perdure.cli.errors import BadInputError
from perdure.cli.options import Format, Target
from perdure.core.views import RunDetail, WorkflowView
from perdure.primitives import conversions
from perdure.primitives.values import BadValueError


async def submit(
    target: Target, workflow: str, params: list[str], name: str | None, wait: bool, output: Format
) -> None:
    async with connect(target) as api:
        declared = (await api.get(WorkflowView, f"workflows/{named('workflow', workflow)}")).params
        body = {
            "workflow": workflow,
            "params": await parameters.read(api, params, declared, {}),
            "name": name and named("run", name),
        }
        await follow.report_created(api, RunDetail.model_validate(await api.post("runs", body)), wait, output)


async def signal(target: Target, run: str, name: str, payload: str) -> None:
    run, body = run_named(run), parameters.read_json("the payload", payload)
    try:
        conversions.read_signal(name)
    except BadValueError as error:
        raise BadInputError(f"the name of a signal {error}") from None
    async with connect(target) as api:
        await api.post(f"runs/{run}/signals/{name}", body)
    terminal.note(f'sent signal "{name}" to run "{run}"')


async def pause(target: Target, name: str, *, is_paused: bool) -> None:
    name = run_named(name)
    async with connect(target) as api:
        await api.post(f"runs/{name}/{'pause' if is_paused else 'unpause'}")
    terminal.note(
        f'paused run "{name}". Its tasks that are under way may finish' if is_paused else f'unpaused run "{name}"'
    )


async def cancel(target: Target, name: str) -> None:
    name = run_named(name)
    async with connect(target) as api:
        await api.post(f"runs/{name}/cancel")
        terminal.note(f'cancelling run "{name}"')
        if target.is_local and (run := await api.run(name)).finished_at is None:
            from perdure.cli.commands.run import drive_to_its_end

            await drive_to_its_end(run)
