"""The command of a `run` step that has neither a script nor a command: its image's entrypoint, with its `args`.

The launcher's `--entrypoint` option is JSON: `{"command", "args"}`, or `{"file"}` for where an init container has left
those, or its `error`.
"""

from __future__ import annotations

import json
import re
from pathlib import Path, PurePosixPath
from typing import Any

from perdure_worker._agent.stops import StepFailedError

# Programs that run an argument as code, and the option after which that argument comes. Validation has the same table.
_CODE_OPTIONS = {
    r"(?:a|ba|da|k|z)?sh|python[\d.]*": r"-[A-Za-z]*c[a-z]*",
    r"node|perl|ruby": r"-[a-z]*[ep]|--eval",
}
# Programs whose first argument is the program to run.
_LAUNCHERS = "|".join((*_CODE_OPTIONS, r"env|busybox|tini(?:-static)?|dumb-init"))
_FIXES = 'Write "command" in the step, or add the image to the Helm value "images"'


def command_of(source: dict[str, Any] | None, action: dict[str, Any]) -> list[str]:
    if source is None:
        raise StepFailedError("NonRetryable", 'only a Pod of its own has an entrypoint to run. Write "command"')
    image = json.loads(Path(source["file"]).read_bytes()) if "file" in source else source
    if "error" in image:
        reason = "Error" if image["mayPass"] else "NonRetryable"
        raise StepFailedError(reason, f"cannot look up the image's entrypoint: {image['error']}. {_FIXES}")
    entrypoint: list[str] = image.get("command", [])
    if not (command := [*entrypoint, *(action.get("args") or image.get("args", []))]):
        raise StepFailedError("NonRetryable", f"the image has neither an ENTRYPOINT nor a CMD. {_FIXES}")
    code = code_positions(command) | {*range(_program_position(command) + 1)}
    for index in (index for index in action.get("computedArgs", ()) if len(entrypoint) + index in code):
        cause = f"the image's ENTRYPOINT is {json.dumps(entrypoint)}" if entrypoint else "the image has no ENTRYPOINT"
        why = f"the expression in args[{index}] would run as code, since {cause}"
        raise StepFailedError("NonRetryable", f'{why}. Set env: {{NAME: "${{{{ … }}}}"}} and read the variable instead')
    return command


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


def _program_position(words: list[str]) -> int:
    """Of the first word that does more than start the next."""
    passes_on = [bool(re.fullmatch(_LAUNCHERS, PurePosixPath(word).name) or word.startswith("-")) for word in words]
    return next((position for position, passes in enumerate(passes_on) if not passes), len(words))
