"""The workflows of the simulation. The name of a step says what its worker does, and its output holds its input."""

from dataclasses import dataclass

from perdure.spec.resources.workflow import WorkflowSpec
from tests.support.builders import finally_, flow, job, loop, switch, undo, value, wait, when

_KINDS = {"plain": {}, "effect": {}, "park": {}, "long": {}, "pay": {"sideEffects": True}}


@dataclass
class Workflow:
    definition: WorkflowSpec
    output: object
    tolerated: list[str]
    """For each item of the output, a task. If that has failed, the item is null."""


def given_to(step):
    return f"steps.{step['name']}.output.input"


def expression(source):
    return f"${{{{ {source} }}}}"


class _Shapes:
    """Each gives its steps, its `output`, what that must come to, and any tolerated tasks."""

    def __init__(self, chance, pools):
        self._chance = chance
        self._pools = pools
        self._has_undos = chance.random() < 0.4
        self._limits = {
            "concurrency": chance.choice([None, None, {"key": "k"}]),
            "rateLimit": chance.choice([None, None, None, {"key": "k", "limit": 2, "per": 5}]),
        }

    def _step(self, number, **fields):
        chance, kind = self._chance, self._chance.choice([*_KINDS, "effect"])
        retry = {"maxAttempts": chance.choice([2, expression("1 + 1")]), "maxLosses": chance.choice([1, 5])}
        fields |= {} if kind == "pay" else {"retry": retry | {"if": expression('error.reason == "Error"')}}
        fields |= undo(pool=chance.choice(self._pools), sideEffects=chance.random() < 0.5) if self._has_undos else {}
        return job(f"{kind}{number}", **_KINDS[kind], pool=chance.choice(self._pools), **self._limits, **fields)

    def _loop(self, items, **fields):
        body, at_once = self._step(3, input=expression("item")), self._chance.choice([1, 2])
        return loop("each", body, over=items, parallelism=at_once, output=expression(given_to(body)), **fields)

    def one_step(self):
        return [only := self._step(1, input=1)], expression(given_to(only)), 1, []

    def a_join(self):
        both = self._step(1, input=1), self._step(2, input=2)
        passed_on = [expression(given_to(each)) for each in both]
        return [*both, self._step(4, input=passed_on)], passed_on, [1, 2], []

    def a_loop(self):
        return [self._loop([4, 5, 6])], expression("steps.each.output"), [4, 5, 6], []

    def a_wait(self):
        first, second = self._step(1, input=1), self._step(2, input=2, needs=["pause"])
        pause = wait("pause", self._chance.choice([2, 600]), signal="go", needs=[first["name"]])
        return [first, pause, second], [expression(given_to(each)) for each in (first, second)], [1, 2], []

    def tolerated_iterations(self):
        each = self._loop([4, 5, 6], maxFailures=self._chance.choice([1, 3]))
        tasks = [f"each[{index}].{each['loop']['steps'][0]['name']}" for index in range(3)]
        return [each], expression("steps.each.output"), [4, 5, 6], tasks

    def a_tolerated_step(self):
        first = self._step(1, input=1, continueOnFailure=True)
        second = self._step(2, input=expression(f"steps.{first['name']}.output == null ? null : {given_to(first)}"))
        return [first, second], [expression(given_to(second))], [1], [first["name"]]

    def branches_and_a_computed_loop(self):
        first = self._step(1, input=2)
        way = switch("way", "small", large=expression(f"{given_to(first)} > 5"))
        each = self._loop(expression(f"[1, 2, 3].map(n, n * {given_to(first)})"), needs=["way.small"])
        each["loop"] |= {"parallelism": 1, "until": expression("item >= 4")}
        never = job("plain2", needs=["way.large"]), job("plain4", **when(f"{given_to(first)} < 0"))
        total = value("total", expression("steps.each.output.sum()"))
        return [first, way, each, *never, total], expression("steps.total.output"), 6, []

    def a_file(self):
        first = self._step(1, input=1, save={"data": "data"})
        origin = expression(f"steps.{first['name']}.output.wrote")
        second = self._step(2, input=origin, load={"data": expression(f"steps.{first['name']}.files.data")})
        return [first, second], expression(f"steps.{second['name']}.output.read == {given_to(second)}"), True, []


def some_workflow(chance, pools):
    shapes = [each for name, each in vars(_Shapes).items() if not name.startswith("_")]
    steps, output, expected, tolerated = chance.choice(shapes)(_Shapes(chance, pools))
    extras = chance.choice([{}, {}, {"timeout": 25}, {"parallelism": 1}, finally_(job("tidy")), {"concurrency": {}}])
    return Workflow(WorkflowSpec.model_validate(flow(*steps, output=output, **extras)), expected, tolerated)
