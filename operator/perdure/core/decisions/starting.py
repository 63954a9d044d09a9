"""How a task begins: whether it is skipped, what its expressions come to, and the first events of its kind."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Final

from pydantic_core import to_jsonable_python

from perdure.core.decisions import attempts, bounds, cache, children, concurrency, failures, groups, loops, mocks, waits
from perdure.core.decisions.queries import Decision, Querying, emit, evaluate, is_true, read_event, read_field
from perdure.core.decisions.run_state import RunState
from perdure.core.model import events as e
from perdure.core.model.names import is_undo, seen_from
from perdure.core.model.plan import Conversion, Need, Step, Worker
from perdure.core.model.projection import Task
from perdure.core.model.records import Bounds, Failure, Limit, Payload, Rate
from perdure.core.model.statuses import FINISHED, TaskStatus
from perdure.expressions import urls
from perdure.expressions.templates import ExpressionError, paths_read
from perdure.primitives import files, values
from perdure.primitives.values import Json


def when_ready(state: RunState, task: Task, now: datetime) -> Decision | None:
    awaited = state.awaited_by(task)
    if any(other.status not in FINISHED for other in awaited):
        return None
    # Only where a failure does not stop the tasks beside it: among undos, in `finally` and under `failFast: false`.
    if state.step_of(task).join != "always" and any(_blocks(state, other) for other in awaited):
        return emit(e.TaskCancelled(task=task.name))
    if is_undo(task.name) and state.is_winding_down(task):
        return _ending_here(task, emit(*attempts.on_cancel(state, task)))
    return None if state.hold_for_room(task) else _begin(state, task, now)


def _ending_here(task: Task, ending: Decision) -> Decision:
    """It takes a copy of an inherited payload first. A dead task with a `source` counts as having died in that run."""
    if task.payload_seq:
        yield e.TaskScheduled(task=task.name, payload=(yield from _stored_payload(task)))
    yield from ending


def _stored_payload(task: Task) -> Querying[Payload]:
    assert task.payload_seq
    return (yield from read_event(task.source, task.payload_seq, e.TaskScheduled)).payload or Payload()


def _blocks(state: RunState, task: Task) -> bool:
    return task.status is TaskStatus.CANCELLED or failures.is_fatal(state, task)


def _begin(state: RunState, task: Task, now: datetime) -> Decision:
    step = state.step_of(task)
    try:
        # A task with a stored payload was not skipped in the run that it comes from, and that decision stands.
        if task.payload_seq is None and (reason := (yield from _why_skipped(state, task))):
            yield e.TaskSkipped(task=task.name, reason=reason)
            return
        if step.kind == "fail":
            reason = (yield from evaluate(step.templates, task.scope))["fail"]
            yield e.FailReached(task=task.name, reason=values.as_text(reason) or f'task "{task.name}" failed')
            return
        mock = None if step.worker else mocks.of_the_next_attempt(state, task)
        payload, work = yield from _prepare(state, task, now)
        work = mocks.instead_of_the_work(state, task, mock, now) if mock else work
        room = yield from bounds.evaluated(step, seen_from(task), payload)
    except ExpressionError as error:
        failure = Failure(reason="BadExpression", message=str(error))
        yield from _ending_here(task, attempts.on_failure(state, task, failure, now))
        return
    if step.worker and payload:
        yield from _schedule(state, task, step.worker, payload, room)
    else:
        slot = groups.slot_of(step.group, payload) if step.group and payload and not mock else None
        slot = concurrency.nested(state, task, slot)
        yield e.TaskScheduled(task=task.name, payload=payload, concurrency=slot, bounds=room)
        yield from attempts.starting(state.run, task.name, attempt=1)
        yield from work


def _schedule(state: RunState, task: Task, worker: Worker, payload: Payload, room: Bounds | None) -> Decision:
    """Make the task ready for a worker, unless its output is cached."""
    harness = state.context.harness
    key = payload.keys.get("cache") if worker.cache and not harness else None
    if key and (cached := (yield from cache.look_up(state, task, key))):
        yield e.TaskCached(task=task.name, output=cached.output, files=cached.files, source=cached.run)
        return
    limit, is_a_request = worker.concurrency_limit, not worker.runs_user_code
    # Turns come by the database's clock, which cannot skip.
    rate = None if harness and harness.skips_time else worker.rate_limit
    slot = concurrency.nested(state, task, Limit(key=payload.keys["concurrency"], limit=limit) if limit else None)
    if slot and state.hold_behind_a_group(task, slot):
        return
    yield e.TaskScheduled(
        task=task.name,
        payload=payload,
        pool=worker.pool,
        bounds=room,
        concurrency=slot,
        rate=rate and Rate(key=payload.keys["rateLimit"], limit=rate.limit, per=rate.per, is_request=is_a_request),
        cache_key=key if key and cache.may_store(state, task) else None,
    )


def _why_skipped(state: RunState, task: Task) -> Querying[str | None]:
    step, has_a_success = state.step_of(task), False
    for need in () if step.join == "always" else step.needs:
        needed = state.find(task.scope, need.step)
        if (unmet := (yield from _unmet(need, needed))) and step.join == "all":
            return unmet
        has_a_success |= not unmet and needed.status is TaskStatus.SUCCEEDED
    if step.needs and step.join == "any" and not has_a_success:
        return "nothing that it needs succeeded"
    return None if (yield from is_true("if", step.condition, seen_from(task))) else 'its "if" is false'


def _unmet(need: Need, needed: Task) -> Querying[str | None]:
    if needed.status is TaskStatus.SKIPPED:
        return f'"{needed.name}" was skipped'
    if need.case is None:
        return None
    taken = needed.output_seq and (yield from read_event(needed.source, needed.output_seq, e.HasOutput)).output
    return None if taken == need.case else f'"{needed.name}" did not take the case "{need.case}"'


def _prepare(state: RunState, task: Task, now: datetime) -> Querying[tuple[Payload | None, Decision]]:
    """The task's payload, and what the engine does with it once the task has started."""
    step = state.step_of(task)
    if compute := _INSTANT_KINDS.get(step.kind):
        output = yield from compute(step, task.scope)
        return None, emit(e.TaskSucceeded(task=task.name, attempt=1, output=output))
    payload = yield from _stored_payload(task) if task.payload_seq else _evaluate_payload(state, task)
    return payload, emit() if step.worker else _LASTING_KINDS[step.kind](state, task, payload.action, now)


def _evaluate_payload(state: RunState, task: Task) -> Querying[Payload]:
    step, keys = state.step_of(task), {}
    fields = yield from evaluate(step.templates, seen_from(task))
    if step.group and not is_undo(task.name):
        return (yield from groups.payload_of(state, task, fields))
    action = fields.get(step.kind, {})
    if worker := step.worker:
        for name in worker.conversions.keys() & action.keys():
            action[name] = _convert(step, name, worker.conversions[name], action[name])
        for field, limit in (("concurrency", worker.concurrency_limit), ("rateLimit", worker.rate_limit)):
            if limit:
                keys[field] = concurrency.task_key(state, task, field, fields)
        if key := cache.key_of(worker, fields, is_undoable=state.plan.may_undo(task.name)):
            keys["cache"] = key
    return Payload(
        input=fields.get("input"),
        env={name: values.as_text(value) for name, value in fields.get("env", {}).items()},
        image=values.as_text(fields["image"]) if "image" in fields else None,
        action=action,
        keys=keys,
        pod=fields.get("pod", {}),
        load=dict(_load(state, task, path, fields["load"]) for path in fields.get("load", ())),
        save={key: read_field("save", key, fields["save"], _read_saved) for key in fields.get("save", ())},
    )


def _read_saved(place: Json) -> Json:
    return files.read_path(files.path_of(place))


def _load(state: RunState, task: Task, path: str, loads: Mapping[str, Json]) -> tuple[str, Json]:
    """One entry of `load`. A file goes into a path that ends with a slash."""
    for read in paths_read(state.step_of(task).templates["load"][path]) if loads[path] is None else ():
        if read[0] == "steps" and read[2:] == ("output",) and _has_saved(state, task, str(read[1])):
            fix = f'What step "{read[1]}" has saved is in steps.{read[1]}.files'
            raise ExpressionError(f"load.{path} is given an output that is null. {fix}")
    loaded = read_field("load", path, loads, files.read_load)
    if isinstance(loaded, files.TextFile) and path.endswith("/"):
        raise ExpressionError(f"load.{path} is given text, so its path must end with the file's name")
    is_put_inside = isinstance(loaded, files.File) and not loaded.folder and path.endswith("/")
    return (path + loads[path]["name"] if is_put_inside else path), loaded


def _has_saved(state: RunState, reader: Task, step: str) -> bool:
    return not is_undo(reader.name) and bool(state.find(reader.scope, step).files)


def _convert(step: Step, field: str, conversion: Conversion, results: Json) -> Json:
    match conversion:
        case "url":
            return urls.join(f"{step.kind}.{field}", step.templates[step.kind][field], results)
        case "texts":
            return list(map(values.as_text, results))
        case "file":
            return read_field(step.kind, field, {field: results}, lambda value: files.read_file(value).model_dump())
        case "paths":
            for key, entry in results.items():
                read_field(f"{step.kind}.{field}.{key}", "path", entry, files.read_path)
            return results
        case "source":
            is_a_url = isinstance(results, str)
            return (
                results
                if is_a_url
                else to_jsonable_python(read_field(step.kind, field, {field: results}, files.read_load))
            )


def _compute(step: Step, scope: str) -> Querying[Json]:
    return (yield from evaluate(step.templates, scope))["value"]


def _choose(step: Step, scope: str) -> Querying[Json]:
    assert step.switch
    for name, condition in step.switch.cases.items():
        if (yield from is_true(f'case "{name}"', condition, scope)):
            return name
    return step.switch.default


# The kinds that the engine finishes at once, each with what gives its output.
_INSTANT_KINDS: Final[Mapping[str, Callable[[Step, str], Querying[Json]]]] = {"value": _compute, "switch": _choose}
# The kinds that go on in the engine. Each reads its evaluated fields before it returns its first decision, so that a
# bad field fails the task before it has started.
_LASTING_KINDS: Final[Mapping[str, Callable[[RunState, Task, Mapping[str, Json], datetime], Decision]]] = {
    "loop": loops.begin,
    "uses": groups.begin,
    "wait": waits.begin,
    "workflow": children.begin,
}
