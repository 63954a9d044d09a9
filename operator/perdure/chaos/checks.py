"""The checks of a verdict: the guarantees that every run must keep, and then what its Scenario expects."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Final

from perdure.chaos.audit import JournalAudit
from perdure.core.formatting import counted
from perdure.core.model.chaos import Chaos, Expectations, Fault
from perdure.core.model.entries import Entry
from perdure.core.model.events import EffectEvent
from perdure.core.views import Check, FaultView, Recovery, ReplayReport, RunView
from perdure.primitives.times import format_duration
from perdure.store.chaos.faults import Injection

_MAX_NAMED: Final = 3


def of_the_guarantees(found: JournalAudit, replayed: ReplayReport, recoveries: Sequence[Recovery]) -> Iterator[Check]:
    yield _check_that_none(
        "gapless", (f"an event is missing before {seq}" for seq in found.gaps), f"events 1 to {found.events}"
    )
    is_sealed = [entry.seq for entry in found.run_endings] == [found.events]
    ending = f"by {found.run_endings[0].event.type}" if is_sealed else "it does not end with the run's one ending"
    yield Check(name="sealed", passed=is_sealed, evidence=ending)
    yield _check_that_none("replay", replayed.differences, "the journal rebuilds what the database holds")
    wrong = (f"{task} ended {times} times" for task, times in found.task_endings.items() if times != 1)
    yield _check_that_none("tasks", wrong, f"{counted(len(found.task_endings), 'task')}, of which each ended once")
    repeated = (f"{_effect(entry)} was begun although it was recorded" for entry in found.repeated)
    duplicates = _duplicates(recoveries)
    tally = f"{len(found.recorded)} recorded, {found.skipped} skipped, {len(duplicates)} performed again"
    yield _check_that_none("effects", repeated, tally).model_copy(update={"is_notable": bool(duplicates)})


def of_the_faults(chaos: Chaos, injections: Sequence[Injection]) -> Iterator[Check]:
    if not chaos.faults:
        return
    fired = {each.event.fault for each in injections}
    idle = _join_first(_never_fired(place, fault) for place, fault in enumerate(chaos.faults) if place not in fired)
    evidence = "; ".join(filter(None, [counted(len(injections), "fault"), idle]))
    yield Check(name="fired", passed=bool(injections), evidence=evidence, is_notable=bool(idle))
    missed = (
        f"{each.event.kind} on {each.event.task}: {each.landing.error or 'its worker was gone first'}"
        for each in injections
        if not each.landing.landed_at
    )
    yield _check_that_none("landed", missed, "each fault that fired took effect")


def of_the_expectations(
    expect: Expectations,
    unmet: Mapping[str, list[str]],
    run: RunView,
    found: JournalAudit,
    faults: Sequence[FaultView],
    recoveries: Sequence[Recovery],
) -> Iterator[Check]:
    cause = f": {run.error}" if run.error else ""
    otherwise = {
        "phase": f"the run ended as {run.phase}{cause}",
        "error": f'the run\'s error has "{expect.error}"',
        "undone": "no side effect stands",
        "stableOutputs": "each retry gave the output of the attempt before it",
    }
    for name, failures in unmet.items():
        check = _check_that_none(name, failures, otherwise.get(name, "as expected"))
        yield check.model_copy(update={"is_notable": name == "phase" and bool(cause)})
    if (most := expect.duplicate_effects) is not None:
        duplicates = _duplicates(recoveries, or_idempotent=False)
        which = f": {_join_first(duplicates)}" if duplicates else ""
        evidence = f"{len(duplicates)}, of at most {most}{which}"
        yield Check(name="duplicateEffects", passed=len(duplicates) <= most, evidence=evidence)
    if (longest := expect.max_recovery) is not None:
        slowest = max(faults, key=lambda fault: fault.recovery, default=None)
        took, which = (slowest.recovery, f": {slowest.type} on {slowest.task}") if slowest else (0, "")
        evidence = f"{format_duration(took)}, of at most {format_duration(longest)}{which}"
        yield Check(name="maxRecovery", passed=took <= longest, evidence=evidence)
    if (exactly := expect.faults) is not None:
        yield Check(name="faults", passed=len(faults) == exactly, evidence=f"{len(faults)}, of exactly {exactly}")
    if (least := expect.min_retries) is not None:
        yield Check(name="minRetries", passed=found.retries >= least, evidence=f"{found.retries}, of at least {least}")
    if (most := expect.max_retries) is not None:
        yield Check(name="maxRetries", passed=found.retries <= most, evidence=f"{found.retries}, of at most {most}")


def _duplicates(recoveries: Sequence[Recovery], *, or_idempotent: bool = True) -> list[str]:
    return [
        f'"{each.effect}" of {told.task} (event {each.seq})'
        for told in recoveries
        for each in told.repeats
        if each.effect and (or_idempotent or not each.is_idempotent)
    ]


def _never_fired(place: int, fault: Fault) -> str:
    aim = f" of {fault.task or fault.step}" if fault.task or fault.step else ""
    luck = ", or the seed passed over every chance" * (fault.probability < 1)
    return f"faults[{place}], {fault.type} at {fault.at}{aim}, never fired: no worker got there{luck}"


def _check_that_none(name: str, failures: Iterable[str], otherwise: str) -> Check:
    said = _join_first(failures)
    return Check(name=name, passed=not said, evidence=said or otherwise)


def _join_first(things: Iterable[str]) -> str:
    listed = list(things)
    more = [f"and {len(listed) - _MAX_NAMED:,} more"] * (len(listed) > _MAX_NAMED)
    return "; ".join(listed[:_MAX_NAMED] + more)


def _effect(entry: Entry) -> str:
    assert isinstance(entry.event, EffectEvent)
    return f'"{entry.event.key}" of {entry.event.task} (event {entry.seq})'
