"""The step kind `run`: a script, a command, or the entrypoint of an image."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Final, Literal

from pydantic import Field

from perdure.core.model.plan import Conversion
from perdure.expressions.templates import OPEN
from perdure.primitives.problems import Problem
from perdure.primitives.values import Json, Path
from perdure.spec.kinds.action import LOOKS_LIKE_AN_EXPRESSION, WorkerAction

# Programs that run an argument as code, and the option after which that argument comes.
_CODE_OPTIONS: Final = {
    r"(?:a|ba|da|k|z)?sh|python[\d.]*": r"-[A-Za-z]*c[a-z]*",
    r"node|perl|ruby": r"-[a-z]*[ep]|--eval",
}


class RunAction(WorkerAction):
    runs_user_code = True
    records_effects = True

    script: str | None = Field(
        None, description="A script for POSIX sh with -e, or for the interpreter in its shebang. Never interpolated."
    )
    command: list[str] | None = Field(
        None, min_length=1, description="A program and its fixed arguments, run with no shell. Never interpolated."
    )
    args: list[str] = Field(
        [],
        description="Further arguments, which may hold expressions. A script sees them as $1… With neither `script` "
        "nor `command`, the image's ENTRYPOINT gets them in place of its CMD.",
    )
    working_dir: str | None = Field(
        None,
        min_length=1,
        description="The directory to start in, which is made if it is missing. It may hold expressions, and begin "
        "with $PERDURE_WORKSPACE. By default the image's.",
    )
    output: Literal["stdout"] | None = Field(
        None, description="Takes the output from standard output rather than from the file $PERDURE_OUTPUT."
    )
    format: Literal["text", "json"] | None = Field(
        None,
        description="How the output is read. By default it is JSON if it parses and otherwise text, and a bare number "
        "such as `3.10`, which would be written back differently, stays text.",
    )

    @property
    def runs_the_entrypoint(self) -> bool:
        return self.script is None and self.command is None

    def conversions(self) -> dict[str, Conversion]:
        return {"args": "texts"}

    def templates(self) -> Json:
        return {name: value for name, value in (("args", self.args), ("workingDir", self.working_dir)) if value} or None

    def compile(self) -> dict[str, Json]:
        """Only the worker learns the entrypoint, so it has to see that no result of an expression runs as code."""
        computed = [index for index, word in enumerate(self.args) if OPEN in word]
        return super().compile() | ({"computedArgs": computed} if computed and self.runs_the_entrypoint else {})

    def check(self) -> Iterator[Problem]:
        if self.script is not None and self.command is not None:
            yield Problem((), '"run" takes "script" or "command", and not both. Remove one of them.')
        if self.script and LOOKS_LIKE_AN_EXPRESSION.search(self.script):
            fix = 'Set env: {NAME: "${{ … }}"} and write "$NAME".'
            yield Problem(("script",), f"a script is never interpolated, so this stays text. {fix}", is_warning=True)
        if self.script is not None:
            return
        words: list[tuple[Path, str]] = [
            *((("command", index), word) for index, word in enumerate(self.command or ())),
            *((("args", index), word) for index, word in enumerate(self.args)),
        ]
        code = code_positions([word for _, word in words])
        for position, (path, word) in enumerate(words):
            if OPEN in word and position in code:
                fix = 'Set env: {NAME: "${{ … }}"} and read the variable NAME instead.'
                yield Problem(path, f"an expression here would let data run as code. {fix}")
            elif path[0] == "command" and LOOKS_LIKE_AN_EXPRESSION.search(word):
                yield Problem(path, '"command" is never interpolated. Move this argument to "args".')


def code_positions(words: list[str]) -> set[int]:
    """Where `sh -c` and its kin take their code from, also behind a wrapper such as `env` or `timeout`."""
    positions = set()
    option, is_due = None, False
    for position, word in enumerate(words):
        if option and re.fullmatch(option, word):
            is_due = True
        elif is_due and not re.fullmatch(r"-[-A-Za-z]*", word):
            positions.add(position)
            option, is_due = None, False
        else:
            program = PurePosixPath(word).name
            option = next((flag for name, flag in _CODE_OPTIONS.items() if re.fullmatch(name, program)), option)
    return positions
