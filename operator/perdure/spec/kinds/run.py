"""The step kind `run`: a script, a command, or the entrypoint of an image."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Final, Literal

from pydantic import Field

from perdure.core.model.plan import Conversion
from perdure.expressions.templates import OPEN
from perdure.primitives import files, limits
from perdure.primitives.problems import Problem
from perdure.primitives.values import Json, Path
from perdure.spec.fields.files import STDOUT, Output
from perdure.spec.kinds.action import LOOKS_LIKE_AN_EXPRESSION, WorkerAction, check_literal

# Programs that run an argument as code, and the option after which that argument comes.
_CODE_OPTIONS: Final = {
    r"(?:a|ba|da|k|z)?sh|python[\d.]*": r"-[A-Za-z]*c[a-z]*",
    r"node|perl|ruby": r"-[a-z]*[ep]|--eval",
}


class RunAction(WorkerAction):
    runs_user_code = True
    records_effects = True

    script: str | None = Field(
        None, description="A script for `command`, or else its shebang, or else `sh -e`. Never interpolated."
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
    output: Output = Field(
        None,
        description="`stdout`, or a map of `stdout`, paths, `{path, default}` or `{value}`. Or else $PERDURE_OUTPUT.",
    )
    format: Literal["text", "json"] | None = Field(
        None,
        description="How the output is read. By default it is JSON if it parses and otherwise text, and a bare number "
        "such as `3.10`, which would be written back differently, stays text.",
    )

    @property
    def runs_the_entrypoint(self) -> bool:
        return self.script is None and self.command is None

    @property
    def sources(self) -> dict[str, Json]:
        """Of an `output` that is a map. A path is spelt out as one, so that no expression can make it anything else."""
        written = self.output if isinstance(self.output, dict) else {}
        return {
            key: source if isinstance(source, dict) else {STDOUT: True} if source == STDOUT else {"path": source}
            for key, source in written.items()
        }

    def conversions(self) -> dict[str, Conversion]:
        return {"args": "texts", "output": "paths"} if self.sources else {"args": "texts"}

    def templates(self) -> Json:
        fields = {"args": self.args, "workingDir": self.working_dir, "output": self.sources}
        return {name: value for name, value in fields.items() if value} or None

    def compile(self) -> dict[str, Json]:
        """Only the worker learns the entrypoint, so it has to see that no result of an expression runs as code."""
        computed = [index for index, word in enumerate(self.args) if OPEN in word]
        return super().compile() | ({"computedArgs": computed} if computed and self.runs_the_entrypoint else {})

    def check(self) -> Iterator[Problem]:
        if len(self.sources) > limits.FILES_OF_A_STEP:
            why = f"has {len(self.sources):,} keys, and the limit is {limits.FILES_OF_A_STEP}"
            yield Problem(("output",), f'"output" {why}. Write one JSON object to $PERDURE_OUTPUT.')
        for key, source in self.sources.items():
            yield from (each.under("output") for each in check_literal(key, source.get("path"), files.read_path))
        if self.script and LOOKS_LIKE_AN_EXPRESSION.search(self.script):
            fix = 'Set env: {NAME: "${{ … }}"} and write "$NAME".'
            yield Problem(("script",), f"a script is never interpolated, so this stays text. {fix}", is_warning=True)
        if self.script is not None and self.command is None:
            return
        words: list[tuple[Path, str]] = [
            *((("command", index), word) for index, word in enumerate(self.command or ())),
            *([(("script",), "script")] if self.script is not None else ()),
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
