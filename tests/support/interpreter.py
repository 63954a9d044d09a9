"""What a workflow means, by the manual: one step after another, with no journal, events or queue.

It shares no code with the engine, and knows only the few expressions that `workflows` generates.
"""

import contextlib
import re
import zlib


class FailedError(Exception):
    pass


def result_of(task, given):
    """What a played worker answers."""
    return zlib.crc32(repr((task, given)).encode()) % 7


def interpret(spec, library, fails):
    """The phase, the output, and the status of each task whose fate does not depend on timing."""
    statuses, seen, interpreter = {}, {}, _Interpreter(spec, library, fails)
    try:
        interpreter.steps(spec["steps"], "", seen, {}, statuses)
    except FailedError:
        phase, output = "FAILED", None
    else:
        phase, output = "SUCCEEDED", _fill(spec["output"], seen, {})
    try:
        interpreter.steps(spec["finally"], "", {}, {}, last := {})
    except FailedError:
        return "FAILED", None, statuses
    return phase, output, statuses | last


class _Interpreter:
    """Of one workflow's steps."""

    def __init__(self, spec, library, fails):
        self._spec = spec
        self._library = library
        self._fails = fails

    def steps(self, steps, prefix, seen, position, statuses):
        """The generator lets a step need only those written before it."""
        own, stopped = {}, set()
        for step in steps:
            task, name = prefix + step["name"], step["name"]
            try:
                if step.get("join") != "always" and stopped & set(re.findall(r"\bs\d+", repr(step))):
                    outcome = ("CANCELLED", None)
                    stopped.add(name)
                elif _is_run(step, seen, position):
                    outcome = ("SUCCEEDED", self._do(step, task, seen, position, own))
                else:
                    outcome = ("SKIPPED", None)
            except FailedError:
                if not step.get("continueOnFailure"):
                    if self._spec["failFast"]:
                        raise
                    stopped.add(name)
                outcome = ("DEAD", None)
            seen[name], own[task] = outcome, outcome[0]
        statuses |= own
        if stopped:
            raise FailedError

    def _do(self, step, task, seen, position, statuses):
        if "run" in step:
            if self._fails(task):
                raise FailedError
            return result_of(task, _fill(step["input"], seen, position))
        if "value" in step:
            return _fill(step["value"], seen, position)
        if "switch" in step:
            taken = (case["name"] for case in step["switch"]["cases"] if _fill(case["if"], seen, position))
            return next(taken, step["switch"]["default"])
        if "wait" in step:
            return "signalled" if step["wait"]["signal"] else None
        if "uses" in step:
            return self._group(step, task, {"params.p": _fill(step["uses"]["params"]["p"], seen, position)}, statuses)
        return self._loop(step["loop"], task, seen, position, statuses)

    def _group(self, step, task, params, statuses):
        used = self._library[step["uses"]["name"]]
        for prefix in [f"{task}.", f"{task}[2]."][: 1 + ("retry" in step)]:
            with contextlib.suppress(FailedError):
                _Interpreter(used, self._library, self._fails).steps(
                    used["steps"], prefix, seen := {}, params, statuses
                )
                return _fill(used["output"], seen, params)
        raise FailedError

    def _loop(self, loop, task, seen, around, statuses):
        outputs, failures, own = [], 0, {}
        for index, item in enumerate(loop["over"] if loop["count"] is None else range(loop["count"])):
            inner, position = dict(seen), around | {"item": item, "index": index}
            try:
                self.steps(loop["steps"], f"{task}[{index}].", inner, position, own)
            except FailedError:
                outputs.append(None)
                if (failures := failures + 1) > loop["maxFailures"]:
                    raise
                continue
            outputs.append(
                _fill(loop["output"], inner, position) if loop["output"] else inner[loop["steps"][-1]["name"]][1]
            )
            if _fill(loop["until"], inner, position):
                break
        statuses |= own
        return outputs


def _is_run(step, seen, position):
    needs = [need.partition(".")[::2] for need in step.get("needs", ())]
    fields = {key: value for key, value in step.items() if key != "loop"}
    needs += [(name, "") for name in re.findall(r"steps\.(\w+)", repr(fields)) if name not in dict(needs)]
    met = ["SKIPPED" if case and seen[name][1] != case else seen[name][0] for name, case in needs]
    if (
        needs
        and step.get("join") != "always"
        and ("SUCCEEDED" not in met if step.get("join") == "any" else "SKIPPED" in met)
    ):
        return False
    return _fill(step.get("if", True), seen, position)


def _fill(template, seen, position):
    if isinstance(template, list):
        return [_fill(each, seen, position) for each in template]
    if not isinstance(template, str):
        return template
    match template.removeprefix("${{").removesuffix("}}").split():
        case [path, "in", options]:
            found = _fill(path, seen, position)
            return type(found) is int and str(found) in options
        case [path] if path in position:
            return position[path]
        case [path]:
            _, name, field = path.split(".")
            return seen[name][field == "output"]
