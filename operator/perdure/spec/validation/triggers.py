"""What can be wrong with a workflow's triggers."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import Final

from perdure.core.model import params
from perdure.expressions.templates import OPEN
from perdure.primitives import conversions, values
from perdure.primitives.problems import Problem, suggest
from perdure.primitives.values import BadValueError
from perdure.spec.kinds.action import check_condition, check_literal
from perdure.spec.resources import triggers
from perdure.spec.resources.triggers import Trigger
from perdure.spec.resources.workflow import WorkflowSpec

_ONLY_FOR: Final[Mapping[str, str]] = {
    **dict.fromkeys(("timezone", "catch_up", "starting_deadline"), "cron"),
    **dict.fromkeys(("token_sha256", "signature", "if_", "key", "run_name", "signal"), "webhook"),
}


def check_triggers(spec: WorkflowSpec) -> Iterator[Problem]:
    seen: set[str] = set()
    for index, trigger in enumerate(spec.triggers):
        yield from (each.under("triggers", index) for each in (*_check(trigger), *_check_params(spec, trigger)))
        if trigger.identity in seen:
            yield Problem(("triggers", index), "there is already such a trigger. Remove one of them.")
        seen.add(trigger.identity)


def _check(trigger: Trigger) -> Iterator[Problem]:
    if (trigger.cron is None) == (trigger.webhook is None):
        yield Problem((), 'a trigger needs exactly one of "cron" and "webhook".')
        return
    for field in sorted(trigger.model_fields_set & _ONLY_FOR.keys()):
        if getattr(trigger, _ONLY_FOR[field]) is None:
            name = Trigger.model_fields[field].alias or field
            yield Problem((name,), f'"{name}" has a meaning only beside "{_ONLY_FOR[field]}".')
    yield from check_condition(("if",), trigger.if_)
    if trigger.signature and trigger.token_sha256:
        yield Problem(("tokenSha256",), 'either one alone would let a request in. Keep "signature" or "tokenSha256".')
    for field in ("key", "runName") if not trigger.signal else ():
        if OPEN not in trigger.templates().get(field, OPEN):
            yield Problem((field,), f'"{field}" is the same for every request, so only one could ever start a run.')
    if trigger.token_sha256 is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", trigger.token_sha256):
        yield Problem(
            ("tokenSha256",), 'this must be 64 hex digits, and never the token. Use: printf %s "$TOKEN" | sha256sum'
        )
    if (trigger.token_sha256 or "").lower() == hashlib.sha256().hexdigest():
        yield Problem(("tokenSha256",), "this is the hash of no token at all. Was $TOKEN unset?")
    for field, read in (("cron", triggers.read_cron), ("timezone", triggers.read_zone)):
        try:
            if trigger.cron is not None:
                read(getattr(trigger, field))
        except BadValueError as error:
            yield Problem((field,), f"the {field} {error}")


def _check_signal(spec: WorkflowSpec, trigger: Trigger, name: str) -> Iterator[Problem]:
    for field in sorted(trigger.written().keys() & {"params", "key", "runName"}):
        yield Problem((field,), f'a webhook with "signal" starts no run, so "{field}" has no meaning. Remove it.')
    yield from (each.under("signal") for each in check_literal("name", name, conversions.read_signal))
    waits = {step.wait.signal: step.wait for step in spec.every_step() if step.wait and step.wait.signal}
    if name in waits and waits[name].approvers:
        yield Problem(("signal", "name"), f'"{name}" is an approval, which only its approvers can give.')
    elif any(step.uses for step in spec.every_step()):
        return  # The wait may be in what it uses.
    elif name not in waits and not any(OPEN in each for each in (name, *waits)):
        yield Problem(("signal", "name"), f'no step waits for a signal "{name}".{suggest(name, waits)}')


def _check_params(spec: WorkflowSpec, trigger: Trigger) -> Iterator[Problem]:
    if trigger.signal:
        yield from _check_signal(spec, trigger, trigger.signal.name)
        return
    evaluated = {path[0] for path, text in values.strings(trigger.params) if OPEN in text}
    for name in evaluated if trigger.cron else ():
        yield Problem(("params", name), "nothing is evaluated here. For the tick, read run.scheduledAt in a step.")
    yield from params.misfits(spec.parameters, trigger.params)
