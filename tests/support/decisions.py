"""A run that lives in memory, for tests of the core: no database, no clock and no worker."""

from datetime import UTC, datetime, timedelta

from perdure.compiler import compile_workflow
from perdure.core.decisions import attempts, scheduling
from perdure.core.decisions.queries import (
    Evaluate,
    FindCached,
    FindEarlierTasks,
    FindEffect,
    FindIteration,
    FindLastTry,
    FindOutcome,
    FindSignal,
    Outcome,
    ReadEvent,
)
from perdure.core.decisions.run_state import RunContext, RunState
from perdure.core.model import events as e
from perdure.core.model import reducer
from perdure.core.model.entries import Entry
from perdure.core.model.names import iteration_name, step_path
from perdure.core.model.records import ChildResume, Ending, Failure, Payload, ResumeDecision
from perdure.core.model.statuses import LetterStatus, RunPhase, TaskStatus
from perdure.core.resume.history import History, PastChild, PastLetter, PastTask
from perdure.core.resume.requests import Request
from perdure.core.resume.review import review
from perdure.expressions.cel.budget import Budget
from perdure.expressions.rendering import render_within
from perdure.expressions.templates import ExpressionError, steps_read
from perdure.spec.kinds.uses import Reference
from perdure.spec.resources.workflow import WorkflowSpec

START = datetime(2030, 1, 1, tzinfo=UTC)


def compiled(workflow, **options):
    return compile_workflow(_linked(**workflow), **options)


def _linked(library=(), **workflow):
    """A `library` beside the steps has the Workflows that they use, by name."""
    used = {Reference(name): _linked(**each) for name, each in dict(library).items()}
    return WorkflowSpec.model_validate(workflow).linked_to(used)


def run_created(workflow, /, **fields):
    made = compiled(workflow)
    facts = {"uid": "u", "namespace": "n", "name": "r", "workflow": None, "params": {}} | fields
    return e.RunCreated(**facts, definition=made.definition, plan=made.plan, tasks=made.plan.stages["steps"].steps)


def past(name, status="SUCCEEDED", **facts):
    return PastTask(name, TaskStatus(status), **{"run": "u", "has_begun": True} | facts)


def dead(name, letter="PENDING", **facts):
    return past(name, "DEAD", letter=PastLetter(f"of-{name}", "r", LetterStatus(letter), "later"), **facts)


def looped(name, status="SUCCEEDED"):
    return past(name, status, is_a_started_loop=True)


def unreached(name):
    return past(name, "CANCELLED", has_begun=False)


def child(phase="FAILED", **facts):
    return PastChild("child", RunPhase(phase), **facts)


def reviewed(workflow, *tasks, has_succeeded=False, facts=None, rerun=(), keep=(), skip=(), parent=None, **asked):
    """The review of a resume. `facts` are further fields of the history, and `parent` what a parent has decided."""
    ending = {} if has_succeeded else {"ending": Ending(phase=RunPhase.FAILED, runs=["u"]), "failed_runs": {"u"}}
    named = {"rerun": rerun, "keep": keep, "skip": skip}
    decisions = [ResumeDecision(verb=verb, task=task) for verb, names in named.items() for task in names]
    asked |= {"repaired": compiled(asked["repaired"]).plan} if "repaired" in asked else {}
    request = Request(
        has_succeeded, ChildResume(decisions=decisions, **parent or {}), is_for_a_parent=parent is not None, **asked
    )
    return review(history(workflow, *tasks, **ending | (facts or {})), request)


def questions(result):
    return {each.task: each.why for each in result.undecided}


def consequences(result):
    return {each.task: (each.action, each.why) for each in result.consequences}


def refusals(result):
    return {decision.task: why for decision, why in result.refused}


def history(workflow, *tasks, **facts):
    return History(compiled(workflow).plan, {task.name: task for task in tasks}, heads=["u"], **facts)


class PureRun:
    """Each action records its own events and all that follows from them. `fields` are those of `RUN_CREATED`.

    `earlier` is what the runs before it know of tasks and iterations, and `effects` the tasks that have performed one.
    """

    def __init__(self, workflow, /, *, cache=None, earlier=(), effects=(), **fields):
        self._earlier, self._effects, self._every_task = {each.part.name: each for each in earlier}, effects, {}
        created = run_created(workflow, **fields)
        self.now, self.events, self._cache = START, [created], cache or {}
        self.state = RunState(RunContext.of(created), reducer.begin(Entry(1, START, created)))
        self.add()

    def __getitem__(self, task):
        return self.state.tasks[task]

    @property
    def phase(self):
        return self.state.run.phase

    @property
    def error(self):
        return self.state.run.error

    def statuses(self):
        return {name: task.status for name, task in self.state.tasks.items()}

    def ready(self):
        return [name for name, status in self.statuses().items() if status is TaskStatus.READY]

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def last(self, kind):
        return self.all(kind)[-1]

    def output(self, task):
        return self[task].output_seq and self.events[self[task].output_seq - 1].output

    def add(self, *events):
        for event in events:
            self._record(event)
        while decision := scheduling.next_decision(self.state, self.now):
            self._carry_out(decision)

    def decide(self, decision):
        self._carry_out(decision)
        self.add()

    def let_pass(self, seconds):
        self.now += timedelta(seconds=seconds)
        self.add()

    def claim(self, task):
        self.add(e.TaskLeased(task=task, attempt=self[task].attempt + 1, worker="w"))

    def start(self, task):
        if not self[task].holds_a_lease:
            self.claim(task)
        self.add(*attempts.on_start(self.state, self[task], self.now))

    def succeed(self, task, output=None):
        self.start(task)
        self.add(e.TaskSucceeded(task=task, attempt=self[task].attempt, output=output))

    def fail(self, task, reason="NonRetryable", **details):
        self.start(task)
        self.decide(
            attempts.on_failure(self.state, self[task], Failure(reason=reason, message="it broke", **details), self.now)
        )

    def lose(self, task):
        self.add(*attempts.on_loss(self.state, self[task], attempts.Loss("it went silent", "w", self.now)))

    def stop(self, task):
        """Its worker obeys a cancel or a timeout."""
        self.add(*attempts.on_cancel(self.state, self[task]))

    def cancel(self):
        self.add(*scheduling.on_cancel(self.state, e.RunCancelRequested()))

    def pause(self, is_paused=True):
        self.add(*scheduling.on_pause(self.state, "ann", is_paused=is_paused))

    def delete(self):
        self.add(*scheduling.on_delete(self.state))

    def signal(self, name, payload=None):
        self.add(e.SignalReceived(name=name, payload=payload, at=self.now))

    def work_off(self):
        """Let each ready task succeed until there is none. Returns them in that order."""
        played = []
        while ready := self.ready():
            played.append(ready[0])
            self.succeed(ready[0])
        return played

    def _record(self, event):
        self.events.append(event)
        self._every_task |= self.state.record(event, self.now)[1].tasks

    def _carry_out(self, decision):
        answer = None
        while True:
            try:
                asked = decision.throw(answer) if isinstance(answer, ExpressionError) else decision.send(answer)
            except StopIteration:
                return
            answer = self._record(asked) if isinstance(asked, e.Event) else self._answer(asked)

    def _answer(self, query):
        match query:
            case ReadEvent(None, seq):
                return self.events[seq - 1]
            case ReadEvent():
                return e.TaskScheduled(task="", payload=Payload(input="as it was", action={"count": 2}))
            case FindEarlierTasks(_, tasks):
                return [self._earlier[name] for name in tasks if name in self._earlier]
            case FindIteration(_, loop, index):
                return self._earlier.get(iteration_name(loop, index))
            case FindOutcome(task):
                return Outcome(self._every_task[task]) if task in self._every_task else None
            case FindEffect(_, prefix, paths):
                return next(
                    (task for task in self._effects if task.startswith(prefix) and step_path(task) in paths), None
                )
            case FindLastTry() | FindSignal():
                return None
            case FindCached(key):
                return self._cache.get(key)
            case Evaluate(fields, scope, _, failure):
                try:
                    return render_within(
                        Budget(lambda _: None), fields, self._variables(fields, scope) | {"error": failure}
                    )
                except ExpressionError as error:
                    return error
        raise AssertionError(query)

    def _variables(self, fields, scope):
        """Of what the engine offers: `params`, `index`, and the output of a step that is not a loop."""
        steps = {step: {"output": self.output(self.state.find(scope, step).name)} for step in steps_read(fields)}
        index = self.state.iterations[scope].index if scope in self.state.iterations else None
        return {"params": self.state.context.params, "steps": steps, "index": index}
