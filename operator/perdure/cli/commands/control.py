"""`perdure submit`, `signal`, `pause`, `unpause`, `cancel` and `dismiss`."""

from typing import Final

from perdure.cli import bulk, follow, parameters, terminal
from perdure.cli.client import connect, named, run_named
from perdure.cli.errors import BadInputError
from perdure.cli.options import Format, SearchOptions
from perdure.cli.target import Target
from perdure.client.bulk import BulkAction
from perdure.core.views import RunDetail, WorkflowView
from perdure.primitives import conversions
from perdure.primitives.values import BadValueError

_ACKNOWLEDGEMENTS: Final = {
    BulkAction.CANCEL: 'cancelling run "{}"',
    BulkAction.PAUSE: 'paused run "{}". Its tasks that are under way may finish',
    BulkAction.UNPAUSE: 'unpaused run "{}"',
    BulkAction.DISMISS: 'run "{}" no longer needs attention',
}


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


async def act(
    verb: str, target: Target, runs: list[str], search: SearchOptions, output: Format, *, is_confirmed: bool
) -> None:
    action = BulkAction(verb)
    if not bulk.is_for_one(runs, search, "a run"):
        await bulk.act_on_many(target, bulk.Request(action, runs, search, is_confirmed), output)
        return
    name = run_named(runs[0])
    async with connect(target) as api:
        await api.post(f"runs/{name}/{action}")
        terminal.note(_ACKNOWLEDGEMENTS[action].format(name))
        if action is BulkAction.CANCEL and target.is_local and (run := await api.run(name)).finished_at is None:
            from perdure.cli.commands.run import drive_to_its_end

            await drive_to_its_end(run)
