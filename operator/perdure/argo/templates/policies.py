"""What a template of any kind may have: retries, a timeout, a lock and a cache."""

import re
from typing import Final

from perdure.argo.language import cel, operators, tags
from perdure.argo.language.cel import Value
from perdure.argo.scopes import Scope, Step, present
from perdure.argo.source.nodes import Node
from perdure.primitives import limits
from perdure.primitives.times import parse_duration
from perdure.primitives.values import Json
from perdure.spec.yaml_writer import Commented

OF_A_GROUP: Final = ("retryStrategy", "synchronization", "memoize")
TIME_LIMITS: Final = ("timeout", "activeDeadlineSeconds")
"""Argo applies these only to Pods."""
FIELDS: Final = (*OF_A_GROUP, *TIME_LIMITS)
NO_RETRY: Final[dict[str, Json]] = {
    Commented("retry", "As in Argo, a step is not retried, even if its Pod is lost. Remove this where that is safe."): {
        "maxAttempts": 1,
        "maxLosses": 0,
    }
}
FOR_EVER: Final = "3650d"

_AFTER_A_FAILURE: Final = {
    # Perdure has no exit code for a step that it has stopped, and Argo has that of the signal.
    "lastRetry.exitCode": Value(
        'error.exitCode != null ? string(error.exitCode) : {"OutOfMemory": "137", "Timeout": "143"}[?error.reason]'
        '.orValue("-1")',
        precedence=cel.CONDITIONAL,
    ),
    "lastRetry.message": Value(
        'error.reason == "OutOfMemory" ? "OOMKilled (exit code 137)" : error.message', precedence=cel.CONDITIONAL
    ),
    "lastRetry.status": cel.constant("Failed"),
}
_AFTER_A_LOSS: Final = {
    "lastRetry.exitCode": cel.constant("-1"),
    "lastRetry.message": cel.constant("pod deleted"),
    "lastRetry.status": cel.constant("Error"),
}
# Whether each retries a failure, and a lost Pod.
_POLICIES: Final = {
    "OnFailure": (True, False),
    "Always": (True, True),
    "OnError": (False, True),
    "OnTransientError": (False, True),
}


def of(scope: Scope, *, is_a_group: bool) -> Step:
    template = scope.template.node
    if template["memoize"] and is_a_group:
        raise template["memoize"].refusal('only a single step can be cached. Move "memoize" to the templates within.')
    fields = {
        "timeout": None if is_a_group else _timeout(template, scope),
        "retry": _retry(template["retryStrategy"], scope, is_a_group=is_a_group),
        "concurrency": lock(template["synchronization"], scope),
        "cache": _cache(template["memoize"], scope),
    }
    return present(fields)


def _timeout(template: Node, scope: Scope) -> Json:
    given = [
        each
        for each in (duration(template["timeout"], scope), seconds(template["activeDeadlineSeconds"], scope))
        if each
    ]
    try:
        return min(given, key=parse_duration) if len(given) > 1 else next(iter(given), None)
    except ValueError:
        raise template["timeout"].refusal(
            'a step has one time limit. Remove this, or "activeDeadlineSeconds".'
        ) from None


def seconds(node: Node, scope: Scope) -> Json:
    """Also for a count."""
    return cel.number(tags.value_of(node, scope)).field if node.value else None


def duration(node: Node, scope: Scope) -> Json:
    if not node.value:
        return None
    if (value := scope.text(node)).is_known:
        return value.constant + "s" * value.constant.isdigit()
    return Value(f'{value:4} + ({value:.}.matches("^[0-9]+$") ? "s" : "")').field


def _retry(strategy: Node, scope: Scope, *, is_a_group: bool) -> Step | None:
    if not strategy.only("limit", "retryPolicy", "backoff", "expression", "affinity"):
        return None
    if strategy["affinity"]:
        strategy["affinity"].note('"affinity" is dropped. A retry avoids a node only after it has lost a Pod there.')
    condition = strategy["expression"]
    named = strategy["retryPolicy"].holding(strategy["retryPolicy"].text_or(""))
    policy = scope.literal(named) or ("Always" if condition.value else "OnFailure")
    if policy not in _POLICIES:
        raise strategy["retryPolicy"].refusal(f'there is no policy "{policy}". Choose from: {", ".join(_POLICIES)}.')
    after_a_failure, after_a_loss = _POLICIES[policy]
    if not after_a_failure and is_a_group:
        raise strategy["retryPolicy"].refusal(
            "a group cannot tell an error from a failure. Retry the templates within."
        )
    fields: Step = {}
    if strategy["limit"]:
        limit = cel.number(tags.value_of(strategy["limit"], scope))
        attempts = cel.constant(limit.constant + 1) if limit.is_known else operators.binary(limit, "+", cel.constant(1))
        fields["maxAttempts"] = attempts.field if after_a_failure else 1
    else:
        limit = cel.constant(limits.ATTEMPTS_WITHIN)
        fields[Commented("maxAttempts", "Argo retries without end.")] = limit.field if after_a_failure else 1
    if after_a_loss and not is_a_group:
        fields["maxLosses"] = cel.conditional(_holds(condition, scope, _AFTER_A_LOSS), limit, cel.constant(0)).field
    if (wanted := _holds(condition, scope, _AFTER_A_FAILURE)).constant is not True:
        fields["if"] = wanted.field
    if "error.message" in wanted.source:
        condition.note('"lastRetry.message" is now in Perdure\'s words, but for OOMKilled. Check what this looks for.')
    return fields | _backoff(strategy["backoff"].only("duration", "factor", "cap", "maxDuration"), scope)


def _holds(condition: Node, scope: Scope, last_retry: dict[str, Value]) -> Value:
    return cel.truth(tags.expression(condition, scope.knowing(last_retry))) if condition.value else cel.TRUE


def _backoff(backoff: Node, scope: Scope) -> Step:
    if not backoff.value:
        return {"delay": 0}
    factor = scope.unit.literal(scope.text(backoff["factor"]), backoff["factor"]) if backoff["factor"] else "1"
    if not re.fullmatch(r"\d{1,3}", factor):
        raise backoff["factor"].refusal('"factor" must be a whole number below 1000.')
    fields = {
        "delay": duration(backoff["duration"], scope) or 0,
        "factor": max(int(factor), 1),
        "maxDelay": duration(backoff["cap"], scope) or FOR_EVER,
        "within": duration(backoff["maxDuration"], scope),
    }
    return present(fields)


def lock(synchronization: Node, scope: Scope) -> Step | None:
    synchronization.only("mutex", "mutexes", "semaphore", "semaphores")
    mutexes = [*filter(None, [synchronization["mutex"]]), *synchronization["mutexes"]]
    semaphores = [*filter(None, [synchronization["semaphore"]]), *synchronization["semaphores"]]
    if len(mutexes) + len(semaphores) > 1:
        raise synchronization.refusal("a step or a run takes one lock. Put each other on a template around it.")
    for mutex in mutexes:
        return {"key": scope.text(mutex.only("name")["name"]).field, "limit": 1}
    for semaphore in semaphores:
        if reference := semaphore.only("configMapKeyRef")["configMapKeyRef"]:
            name, key = scope.literal(reference["name"]), scope.literal(reference["key"])
            found = scope.library.find("ConfigMap", str(name), scope.unit.home)
            if not (found and (size := found.node["data"][str(key)].text_or("")).isdecimal()):
                raise reference.refusal(f'the size of this semaphore is in ConfigMap "{name}". Give its file too.')
            return {"key": f"{name}/{key}", Commented("limit", f'It was in ConfigMap "{name}".'): int(size)}
    return None


def _cache(memoize: Node, scope: Scope) -> Step | None:
    if not memoize.only("key", "maxAge", "cache"):
        return None
    key = cel.joined([scope.text(memoize["cache"]["configMap"]["name"]), cel.constant("/"), scope.text(memoize["key"])])
    return present({"key": key.field, "ttl": duration(memoize["maxAge"], scope)})
