"""Breaks a workflow at one point after the other, and holds each run against one that was not broken.

A difference is a finding only if a further unbroken run does not show it too. So an ID or a time that is new in every
run is none, and a workflow whose runs do not vary is run unbroken just once.
"""

import heapq
import itertools
from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass, field
from typing import Final, Literal

from perdure.chaos import expectations
from perdure.chaos.outcomes import Outcome
from perdure.core.model.harness import within
from perdure.core.model.names import fraction_of, step_path
from perdure.core.model.statuses import RunPhase, TaskStatus
from perdure.primitives.values import Json
from perdure.proving import points
from perdure.proving.baseline import OF_THE_RUN, Baseline
from perdure.proving.findings import Finding, Flaw
from perdure.proving.points import Point
from perdure.proving.runner import Ending, Runner
from perdure.proving.subjects import Subject
from perdure.store import recoveries
from perdure.store.chaos import faults

_GUARANTEES: Final = ("gapless", "sealed", "replay", "tasks", "effects")

Fate = Literal["held", "parked", "missed", "finding"]


class CannotExploreError(Exception):
    pass


class UnaskedEffectError(Exception):
    """A step was refused an effect that nobody had agreed to. The argument is the step."""


@dataclass(frozen=True, slots=True)
class Tried:
    task: str
    point: Point
    fate: Fate
    seconds: float
    findings: list[Finding]


@dataclass(frozen=True, order=True)
class _Pending:
    rank: tuple[float, int]
    point: Point = field(compare=False)
    subject: Subject = field(compare=False)
    baseline: Baseline = field(compare=False)


@dataclass(frozen=True, slots=True)
class _Flawed:
    flaw: Flaw
    task: str
    outcome: str
    expect: dict[str, Json]


class Explorer:
    def __init__(self, runner: Runner, seed: int | None) -> None:
        """With a seed, the points come in an order that makes any number of the first a fair sample."""
        self.findings: dict[tuple[Flaw, str], Finding] = {}
        """The first of each kind in each step."""
        self.varying: set[str] = set()
        """The steps whose outputs differ between unbroken runs."""
        self.unexplored: list[str] = []
        self._runner = runner
        self._seed = seed
        self._pending: list[_Pending] = []
        self._unbroken: list[Tried] = []
        """What the runs with nothing broken have shown, until it is reported."""
        self._numbers = itertools.count()
        self._known: set[tuple[str, str]] = set()
        self._workflows: set[str | None] = set()

    @property
    def pending(self) -> int:
        """How many points are known to be left. A failure may yet add those of the undos that it sets off."""
        return len(self._pending) + len(self._unbroken)

    async def begin(self, subject: Subject, phase: str) -> None:
        """Run it unbroken. It must end in that phase."""
        ending = await self._run(subject, None)
        outcome = ending.outcome
        if ending.why_stuck or phase not in ("any", outcome.run.phase):
            why = ending.why_stuck or f"it ended as {outcome.run.phase}: {outcome.run.error}".removesuffix(": None")
            self._runner.kept.append(outcome.run.uid)
            look = f"perdure journal {outcome.run.name} --local -n {self._runner.namespace}"
            raise CannotExploreError(f"with nothing broken, {why}. To look into it: {look}")
        self._workflows.add(subject.trial.workflow)
        self._add(subject, await Baseline.of(outcome), [*points.failures_in(outcome), *points.crashes_in(outcome)])
        if flaws := _standing(subject, outcome, f"when the run ends as {outcome.run.phase}"):
            self._unbroken.append(self._tried(Point(flaws[0].task, "failure"), subject, ending, flaws, "held"))
        await self._begin_its_children(subject, outcome)

    async def _run(self, subject: Subject, point: Point | None) -> Ending:
        ending = await self._runner.run(subject.name, subject.spec_for(point), subject.real)
        if refused := next((each for each in ending.outcome.every if each.was_refused), None):
            raise UnaskedEffectError(step_path(within(subject.scope, refused.name)))
        return ending

    async def _begin_its_children(self, subject: Subject, outcome: Outcome) -> None:
        for parent in outcome.own:
            if parent.child and (workflow := parent.child.run.workflow) not in self._workflows:
                self._workflows.add(workflow)
                child = subject.child(outcome, parent, self._runner.found.workflows)
                try:
                    await self.begin(child, parent.child.run.phase)
                except CannotExploreError as error:
                    self.unexplored.append(f"the child of {child.scope}, which does not run by itself: {error}")

    def _add(self, subject: Subject, baseline: Baseline, found: Iterable[Point]) -> None:
        """A task is broken in the first run that has it."""
        new = [point for point in found if (subject.scope, point.task) not in self._known]
        for point in new:
            heapq.heappush(
                self._pending, _Pending((self._rank(subject, point), next(self._numbers)), point, subject, baseline)
            )
        self._known.update((subject.scope, point.task) for point in new if point.at != "failure")

    def _rank(self, subject: Subject, point: Point) -> float:
        """With no seed the failures come first, since they add further points."""
        if self._seed is None:
            return 0 if point.at == "failure" else 1
        return fraction_of(f"{self._seed}/{subject.scope}/{point.task}/{point}")

    async def explore(self) -> AsyncGenerator[Tried]:
        while self.pending:
            if self._unbroken:
                yield self._unbroken.pop()
                continue
            due = heapq.heappop(self._pending)
            yield await (self._fail(due) if due.point.at == "failure" else self._crash(due))

    async def _fail(self, due: _Pending) -> Tried:
        subject = due.subject.with_a_failure_of(due.point.task)
        ending = await self._run(subject, None)
        outcome, flaws = ending.outcome, self._broken_guarantees(due.point, ending)
        if ending.why_stuck:
            return Tried(within(subject.scope, due.point.task), due.point, "missed", ending.seconds, [])
        self._add(subject, await Baseline.of(outcome), points.crashes_in(outcome))
        await self._begin_its_children(due.subject, outcome)
        flaws += _standing(subject, outcome, due.point.when)
        return self._tried(due.point, subject, ending, flaws, "held")

    async def _crash(self, due: _Pending) -> Tried:
        point, subject = due.point, due.subject
        ending = await self._run(subject, point)
        flaws = self._broken_guarantees(point, ending) or await self._repeats(point, ending.outcome)
        fate: Fate = "held"
        if ending.verdict and not ending.verdict.faults:
            fate = "missed"
        elif any(each.is_in_doubt for each in ending.outcome.named(point.task)):
            fate = "parked"
        elif not flaws:
            flaws = await self._changes(due, await Baseline.of(ending.outcome)) or await self._instability(due, ending)
        return self._tried(point, subject, ending, flaws, fate)

    def _tried(self, point: Point, subject: Subject, ending: Ending, flaws: list[_Flawed], fate: Fate) -> Tried:
        fault, found = None if point.at == "failure" else point, []
        for each in flaws:
            scenario = subject.scenario_for(fault, each.expect, ending.outcome)
            finding = Finding(each.flaw, within(subject.scope, each.task), point.at, each.outcome, scenario)
            self.findings.setdefault((each.flaw, step_path(finding.task)), finding)
            found.append(finding)
        return Tried(within(subject.scope, point.task), point, "finding" if found else fate, ending.seconds, found)

    def _broken_guarantees(self, point: Point, ending: Ending) -> list[_Flawed]:
        failed = (each for each in (ending.verdict.checks if ending.verdict else ()) if not each.passed)
        return [
            _Flawed(Flaw.BROKEN_GUARANTEE, point.task, f"{check.name}: {check.evidence}", {"phase": "any"})
            for check in failed
            if check.name in _GUARANTEES
        ]

    async def _repeats(self, point: Point, outcome: Outcome) -> list[_Flawed]:
        """The effects that the user's code has performed twice. Perdure's own steps repeat only what is safe to."""
        told = await recoveries.of_task(outcome.db, outcome.run.uid, point.task)
        repeats = (each for each in (told.repeats if told else ()) if each.effect and not each.is_idempotent)
        if (repeat := next(repeats, None)) is None or not outcome.created.plan.step_of(point.task).runs_user_code:
            return []
        why = f'{point.when}, effect "{repeat.effect}" is performed again'
        return [_Flawed(Flaw.REPEATED_EFFECT, point.task, why, {"phase": "any", "duplicateEffects": 0})]

    async def _changes(self, due: _Pending, broken: Baseline) -> list[_Flawed]:
        point, baseline = due.point, due.baseline
        if baseline.has_ended_like(broken) and not baseline.first_change_in(broken):
            return []
        again = await Baseline.of((await self._run(due.subject, None)).outcome)
        if not baseline.has_ended_like(again):
            # No later run could tell more.
            self._pending = [each for each in self._pending if each.subject.scope != due.subject.scope]
            self.unexplored.append("the other points, since no run after the first ends as that one did")
            return [_death(baseline, again, None, "when the workflow runs a second time")]
        varying = baseline.ignore_what_varies_in(again) - {OF_THE_RUN}
        self.varying.update(step_path(within(due.subject.scope, name)) for name in varying)
        if not baseline.has_ended_like(broken):
            return [_death(baseline, broken, point.task, point.when)]
        if change := baseline.first_change_in(broken):
            name, difference = change
            expected = {"output": baseline.outputs[name]}
            whose = "the run's" if name == OF_THE_RUN else "its" if name == point.task else f"{name}'s"
            expect = _phase_of(baseline) | (expected if name == OF_THE_RUN else {"steps": {name: expected}})
            return [_Flawed(Flaw.CHANGED_OUTPUT, point.task, f"{point.when}, {whose} {difference}", expect)]
        return []

    async def _instability(self, due: _Pending, ending: Ending) -> list[_Flawed]:
        """An output that varies anyway must still fit the effects, which the first attempt may have given it to."""
        outcome, point = ending.outcome, due.point
        if not any(each.effects and each.step.runs_user_code for each in outcome.named(point.task)):
            return []
        fired = (each.event for each in await faults.of_run(outcome.db, outcome.run.uid))
        expect = _phase_of(due.baseline) | {"stableOutputs": True}
        whys = await expectations.unstable_outputs(fired, outcome)
        return [_Flawed(Flaw.CHANGED_OUTPUT, point.task, f"{point.when}, {why}", expect) for why in whys[:1]]


def _standing(subject: Subject, outcome: Outcome, when: str) -> list[_Flawed]:
    """What a task has done that was cut short beside the failure is a matter of timing, which no Scenario shows."""
    expect = {"phase": outcome.run.phase.value, "undone": True}
    return [
        _Flawed(Flaw.STANDING_EFFECT, each.name, f"{when}, {why}", expect)
        for each, why in outcome.standing()
        if subject.must_undo(outcome) and not (each.is_in_doubt or each.task.status is TaskStatus.CANCELLED)
    ]


def _death(baseline: Baseline, other: Baseline, broken: str | None, when: str) -> _Flawed:
    run, dead = other.outcome.run, baseline.first_death_in(other)
    if dead is None:
        what = f"ends as {run.phase}: {run.error}" if run.finished_at else f"never ends: {run.message}"
        return _Flawed(
            Flaw.FAILED_RETRY, broken or other.outcome.own[0].name, f"{when}, the run {what}", _phase_of(baseline)
        )
    name = dead.task.name
    why = f"{when}, {'it' if broken in (None, name) else name} fails: {dead.task.error}"
    expect = _phase_of(baseline) | {"steps": {name: {"status": TaskStatus.SUCCEEDED.value}}}
    return _Flawed(Flaw.FAILED_RETRY, broken or name, why, expect)


def _phase_of(baseline: Baseline) -> dict[str, Json]:
    phase = baseline.outcome.run.phase
    return {} if phase is RunPhase.SUCCEEDED else {"phase": phase.value}
