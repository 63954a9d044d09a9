"""What is drawn only on a screen: colours, the tree of a run's tasks, and live progress. Rich heeds NO_COLOR."""

import enum
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Final, Self, TypeVar

from rich import progress
from rich.console import Console, Group
from rich.live import Live
from rich.padding import Padding
from rich.spinner import Spinner
from rich.text import Text

from perdure.cli import terminal
from perdure.core import glossary
from perdure.core.model.names import FIRST_TRY, enclosing, iteration_name, scope_of
from perdure.core.model.statuses import FINISHED, TaskStatus
from perdure.core.views import RunView, TaskState, TaskSummary

_Entry = TypeVar("_Entry")

_COLOURS: Final = {"good": "green", "bad": "red", "warn": "yellow", "busy": "blue", "wait": "magenta", "idle": "dim"}
_GLYPHS: Final = {
    "check": "✓",
    "cross": "✗",
    "spin": "●",
    "clock": "◔",
    "stop": "■",
    "ring": "○",
    "skip": "»",
    "pause": "‖",
    "again": "↻",
    "alert": "!",
}
_UNEVENTFUL: Final = (TaskStatus.SUCCEEDED, TaskStatus.SKIPPED)
_FEW_ITERATIONS: Final = 3
_MAX_ITERATIONS: Final = 10
_MAX_ACTIVE: Final = 5


def marked(status: str) -> Text:
    tone, shape = glossary.LOOKS[status]
    return Text(f"{_GLYPHS[shape]} {status}", _COLOURS[tone])


def cell(value: object) -> str | Text:
    return marked(value) if isinstance(value, enum.StrEnum) else terminal.one_line(value)


def table(header: Sequence[str], rows: Sequence[Sequence[str | Text]], *, has_an_aside: bool = False) -> None:
    """No cell is cut, since they are copied from. A last one that does not fit goes below its row.

    An aside is the column before the last. On a screen that is too narrow for it, its cells go below their rows too.
    """
    cells = [[Text(title, "bold") for title in header], *([Text() + each for each in row] for row in rows)]
    widths = [max(row[index].cell_len for row in cells if index < len(row)) for index in range(len(header) - 1)]
    console = Console()
    if aside_goes_below := has_an_aside and sum(widths) + 3 * len(widths) + len(header[-1]) > console.width:
        widths.pop()
    for row in cells:
        line, last = Text(), row[-1] if len(row) == len(header) else Text()
        for each, width in zip(row, widths, strict=False):
            line += each + " " * (width - each.cell_len + 3)
        if fits := line.cell_len + last.cell_len <= console.width:
            line += last
        line.rstrip()
        console.print(line, soft_wrap=True)
        if last and not fits and row is not cells[0]:
            console.print(Padding(last, (0, 0, 0, 4), expand=False))
        if aside_goes_below and len(row) == len(header) and row[-2] and row is not cells[0]:
            console.print(Padding(row[-2], (0, 0, 0, 4), expand=False), style="dim")


def tree(header: Sequence[str], tasks: Sequence[TaskSummary], about: Callable[[TaskSummary], Sequence[object]]) -> None:
    """Of a long loop, only the iterations in which something is amiss or under way."""
    scopes: defaultdict[str, list[TaskSummary]] = defaultdict(list)
    iterations: defaultdict[str, dict[int, bool]] = defaultdict(dict)
    for task in tasks:
        scopes[scope_of(task.name)].append(task)
        for loop, index in enclosing(task.name):
            iterations[loop][index] = iterations[loop].get(index, False) or task.status not in _UNEVENTFUL

    def of_scope(scope: str, indent: str) -> Iterator[list[str | Text]]:
        for task, branch, below in _branches(scopes[scope], indent, is_root=not scope):
            yield [branch + task.name.rpartition(".")[2], *map(cell, about(task))]
            yield from of_loop(task.name, below)

    def of_loop(loop: str, indent: str) -> Iterator[list[str | Text]]:
        if [*(every := iterations[loop])] == [FIRST_TRY]:
            yield from of_scope(iteration_name(loop, FIRST_TRY), indent)
            return
        chosen = (index for index, is_eventful in every.items() if is_eventful or len(every) <= _FEW_ITERATIONS)
        shown = list(itertools.islice(chosen, _MAX_ITERATIONS))
        folded = [f"… {rest:,} {'more ' * bool(shown)}iterations"] if (rest := len(every) - len(shown)) else []
        for entry, branch, below in _branches([*shown, *folded], indent, is_root=False):
            if isinstance(entry, int):
                yield [branch + ("first try" if entry == FIRST_TRY else f"[{entry}]")]
                yield from of_scope(iteration_name(loop, entry), below)
            else:
                yield [Text(f"{branch}{entry}", "dim")]

    table(header, list(of_scope("", "")), has_an_aside=True)


def _branches(entries: Sequence[_Entry], indent: str, *, is_root: bool) -> Iterator[tuple[_Entry, str, str]]:
    """Each entry, what is drawn before it, and what before those below it."""
    for number, entry in enumerate(entries, start=1):
        branch, below = ("", "") if is_root else ("└─ ", "   ") if number == len(entries) else ("├─ ", "│  ")
        yield entry, indent + branch, indent + below


class Progress(Live):
    """A few lines that stay below whatever else is written to standard error, and vanish at the end."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        super().__init__(console=console, transient=True, redirect_stdout=False, refresh_per_second=10)
        self._spinner = Spinner("dots", style="blue")

    def show(self, run: RunView, notable: Sequence[TaskState]) -> None:
        counts = f"{run.finished_tasks:,}/{run.all_tasks:,} tasks"
        self._spinner.update(text=Text(f"{run.name} {run.phase}, {counts}, {terminal.age(run.created_at)}"))
        lines = [
            Text.assemble(
                "  ",
                marked(task.status),
                f" {task.name} ",
                (terminal.one_line(task.message), "dim"),
                no_wrap=True,
                overflow="ellipsis",
            )
            for task in notable
            if task.status not in FINISHED
        ]
        self.update(Group(self._spinner, *lines[:_MAX_ACTIVE]))

    def note(self, text: str) -> None:
        """Past Rich, which is too slow for a step that prints a lot. On a laptop the engine would wait for it."""
        self.stop()
        terminal.note(text)
        self.start(refresh=True)


class Bar:
    """How much of something is done. It is drawn on standard error, if that is a screen and there is more than one."""

    def __init__(self, total: int, label: str) -> None:
        console = Console(stderr=True)
        self._progress = progress.Progress(
            *(progress.TextColumn("{task.description}", markup=False), progress.BarColumn()),
            *(progress.MofNCompleteColumn(), progress.TimeRemainingColumn()),
            console=console,
            transient=True,
            disable=not (total > 1 and console.is_terminal),
            redirect_stdout=terminal.is_a_tty(),
        )
        self._task = self._progress.add_task(label, total=total)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()

    def advance(self, count: int = 1, *, total: int | None = None) -> None:
        self._progress.update(self._task, advance=count, total=total)

    def label(self, text: str) -> None:
        self._progress.update(self._task, description=text)
