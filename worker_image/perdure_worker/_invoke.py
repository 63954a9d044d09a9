"""The process of a `python` step: `python -m perdure_worker._invoke MODULE:FUNCTION OUTCOME_FILE`."""

from __future__ import annotations

import importlib
import inspect
import json
import os
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from perdure_worker import Context, NonRetryable
from perdure_worker._values import BadValueError, as_json


def _find(handler: str) -> Callable[..., Any]:
    module_name, _, name = handler.partition(":")
    try:
        found: object = importlib.import_module(module_name)
    except (ImportError, SyntaxError) as error:
        cause = None if isinstance(error, SyntaxError) else error
        raise NonRetryable(f"{type(error).__name__}: {error}") from cause
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise NonRetryable(f'there is no function "{name}" to call')
    return found


def _call(handler: str) -> Any:
    function, context = _find(handler), Context()
    arguments = json.loads(Path(os.environ["PERDURE_INPUT"]).read_bytes())
    if not isinstance(arguments, (dict, type(None))):
        raise NonRetryable("the input of a python step becomes keyword arguments, so it must be a map")
    try:
        inspect.signature(function).bind(context, **arguments or {})
    except TypeError as error:
        fix = (
            ". Its first parameter must be ctx" if re.search("multiple values|too many positional", str(error)) else ""
        )
        raise NonRetryable(f"{handler.partition(':')[2]}(ctx, **input) cannot be called: {error}{fix}") from None
    result = function(context, **arguments or {})
    if inspect.iscoroutine(result):
        import asyncio

        result = asyncio.run(result)
    if context._unawaited:
        raise NonRetryable(f'effect "{min(context._unawaited)}" was never performed. Write: await ctx.effect(…)')
    return result


def _outcome(handler: str) -> dict[str, Any]:
    try:
        return {"output": as_json(_call(handler))}
    except BadValueError as error:
        return {"error": {"reason": "BadOutput", "message": f"the output {error}"}}
    except Exception as error:  # noqa: BLE001
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        stack = "".join(traceback.format_exception(type(error), error, frames))
        print(stack, end="", file=sys.stderr)
        message = str(error) if type(error) is NonRetryable else f"{type(error).__name__}: {error}".removesuffix(": ")
        reason = "NonRetryable" if isinstance(error, NonRetryable) else "Error"
        return {"error": {"reason": reason, "message": message, "stack": stack}}


if __name__ == "__main__":
    _, handler, outcome_file = sys.argv
    del sys.argv[1:]
    Path(outcome_file).write_text(json.dumps(_outcome(handler)), encoding="ascii")
