"""`perdure status`."""

from collections import Counter

from perdure.cli import tables, terminal
from perdure.cli.client import connect
from perdure.cli.options import Format
from perdure.cli.target import Target
from perdure.cli.terminal import span
from perdure.core.model.names import forward, is_undo
from perdure.core.model.statuses import TaskStatus
from perdure.core.views import Page, Recovery, TaskSummary, TaskView
from perdure.primitives import values


async def status(target: Target, name: str, output: Format) -> None:
    async with connect(target) as api:
        run = await api.run(name)
        recoveries = [each async for each in api.all(Page[Recovery], f"runs/{run.uid}/recoveries")]
        if output is Format.json:
            whole = (task.model_dump(mode="json") async for task in api.all(Page[TaskView], f"runs/{run.uid}/tasks"))
            told = {"recoveries": [each.model_dump(mode="json") for each in recoveries]}
            await terminal.emit_with_list(run.model_dump(mode="json") | told, "tasks", whole)
            return
        tasks = [task async for task in api.all(Page[TaskSummary], f"runs/{run.uid}/tasks", brief=True)]
    undone = {forward(task.name) for task in tasks if is_undo(task.name) and task.status is TaskStatus.SUCCEEDED}
    tasks = [_as_undone(task) if task.name in undone else task for task in tasks]
    facts = {
        "Run": f"{run.name} ({run.uid})",
        "Workflow": run.workflow,
        "Resumes": run.resumes,
        "Parent": run.parent,
        "Scenario": run.scenario,
        "Phase": run.phase,
        "Message": run.message,
        "Undos": _undos(tasks),
        "Created": f"{run.created_at.astimezone():%Y-%m-%d %H:%M:%S %Z}",
        "Started by": run.actor,
        "Labels": ", ".join(f"{key}={text}" for key, text in run.labels.items()),
        "Duration": span(run.created_at, run.finished_at),
        "Params": run.params and terminal.one_line(values.dumps(run.params)),
        "Output": run.output is not None and terminal.one_line(values.dumps(run.output)),
    }
    terminal.facts(facts)
    if recoveries:
        terminal.say(
            "".join(f"{'warning: ' * bool(each.repeats)}{each.headline} {each.details}\n" for each in recoveries)
        )
    header = ("TASK", "STATUS", "ATTEMPTS", "DURATION", "USED", "MESSAGE")
    if terminal.is_a_tty():
        from perdure.cli import screen

        screen.tree(header, tasks, _cells_of)
    else:
        tables.table(header, ((task.name, *_cells_of(task)) for task in tasks))


def _undos(tasks: list[TaskSummary]) -> str:
    counts = Counter(task.status for task in tasks if is_undo(task.name) and not task.loop)
    words = {TaskStatus.SUCCEEDED: "done", TaskStatus.DEAD: "failed", TaskStatus.CANCELLED: "held back"}
    told = ", ".join(f"{counts[status]:,} {word}" for status, word in words.items() if counts[status])
    return told + ". `perdure dead-letters list` shows what to retry" * (TaskStatus.DEAD in counts)


def _as_undone(task: TaskSummary) -> TaskSummary:
    return task.model_copy(update={"message": f"undone: {task.message}" if task.message else "undone"})


def _cells_of(task: TaskSummary) -> tuple[object, ...]:
    attempts = "inherited" if task.inherited else task.attempts
    used = task.resources and task.resources.describe()
    return task.status, attempts, span(task.started_at, task.finished_at), used, task.message
