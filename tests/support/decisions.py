"""A run that lives in memory, for tests of the core: no database, no clock and no worker."""

from datetime import UTC, datetime, timedelta

from perdure.compiler import compile_workflow
from perdure.core.decisions import attempts, scheduling
from perdure.core.decisions.queries import Evaluate, FindCached, ReadEvent
from perdure.core.decisions.run_state import RunContext, RunState
from perdure.core.model import events as e
from perdure.core.model import reducer
from perdure.core.model.entries import Entry
from perdure.core.model.records import Failure
from perdure.core.model.statuses import TaskStatus
from perdure.core.resume.history import History, PastTask
from perdure.expressions.cel.budget import Budget
from perdure.expressions.rendering import render_within
from perdure.expressions.templates import ExpressionError, steps_read
from perdure.spec.resources.workflow import WorkflowSpec

START = datetime(2030, 1, 1, tzinfo=UTC)


def compiled(workflow, **options):
    return compile_workflow(WorkflowSpec.model_validate(workflow), **options)


def run_created(workflow, /, **fields):
    made = compiled(workflow)
    facts = {"uid": "u", "namespace": "n", "name": "r", "workflow": None, "params": {}} | fields
    return e.RunCreated(**facts, definition=made.definition, plan=made.plan, tasks=made.plan.stages["steps"].steps)


def past(name, status="SUCCEEDED", **facts):
    return PastTask(name, TaskStatus(status), run="u", has_begun=True, **facts)


def history(workflow, *tasks):
    return History(compiled(workflow).plan, {task.name: task for task in tasks}, heads=["u"])


class PureRun:
    """Each action records its own events and all that follows from them. `fields` are those of `RUN_CREATED`."""

    def __init__(self, workflow, /, *, cache=None, **fields):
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
        self.state.record(event, self.now)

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
            case FindCached(key):
                return self._cache.get(key)
            case Evaluate(fields, scope, _, failure):
                try:
                    return render_within(
                        Budget(lambda _: None), fields, self._variables(fields, scope) | {"error": failure}
                    )
                except ExpressionError as error:
                    return error
        raise AssertionError(f"a run in memory has no earlier run to answer {query}")

    def _variables(self, fields, scope):
        """Of what the engine offers: `params`, `index`, and the output of a step that is not a loop."""
        steps = {step: {"output": self.output(self.state.find(scope, step).name)} for step in steps_read(fields)}
        index = self.state.iterations[scope].index if scope else None
        return {"params": self.state.context.params, "steps": steps, "index": index}
