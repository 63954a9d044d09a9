"""What the outside world sees of generated workflows that end badly and are resumed with any decisions.

The test plays the workers, and keeps a ledger of what they really did. Its rules know nothing of the engine's: they use
only the workflow as it was generated, the decisions as they were given, and what a person is shown.
"""

import itertools
from dataclasses import dataclass

import pytest

from perdure.engine.errors import ConflictError
from perdure.primitives.problems import InvalidError
from tests.support.builders import call, flow, job, loop, uses, when
from tests.support.rough_runs import TIMEOUT, RoughRuns, is_within, path_of

ROUGH_RUNS = 4


class Workflows:
    """A root and its children. A step's path leads through loops and children, as in `each1.child2.pay3`."""

    def __init__(self, chance, nesting):
        self._nesting = nesting
        self.children, self.needs, self.reads_the_parameter, self.refunds = {}, {}, set(), {}
        self._chance, self._numbers = chance, iter(range(1000))
        self.root = self._workflow("", depth=0) | {"timeout": TIMEOUT}

    def _workflow(self, prefix, depth):
        steps, final = self._steps(prefix, depth), []
        if self._chance.random() < (0.5 if depth else 0.8):
            undone = self._chance.choice(steps)["name"]
            # Only some refunds say which step they take back.
            is_due = when("run.error != null" + self._chance.choice(["", f' && steps.{undone}.status != "SKIPPED"']))
            final = [job(f"refund{next(self._numbers)}", sideEffects=True, **is_due)]
            self.refunds[prefix + final[0]["name"]] = prefix + undone
        return self._flow(steps) | {"finally": final}

    def _flow(self, steps):
        fails_fast = "group" not in self._nesting or self._chance.random() < 0.6
        return flow(*steps, params={"p": {"default": 0}}, failFast=fails_fast)

    def _steps(self, prefix, depth):
        chance, steps = self._chance, []
        for _ in range(chance.randint(1, 3 - bool(depth)) + (not depth)):
            kind = chance.choice(["pay", "pay", "park", "plain", *self._nesting * (depth < 2)])
            name = f"{kind}{next(self._numbers)}"
            needs = [step["name"] for step in steps if chance.random() < 0.6]
            self.needs[prefix + name] = [prefix + need for need in needs]
            fields = {"needs": needs, "continueOnFailure": chance.random() < 0.15}
            if kind == "each":
                shape = {"count": 2, "parallelism": chance.choice([1, 2]), "maxFailures": chance.choice([0, 0, 1])}
                steps.append(loop(name, *self._steps(f"{prefix}{name}.", depth + 1), **shape, **fields))
            elif kind == "group":
                self.children[name] = self._flow(self._steps(f"{prefix}{name}.", depth + 1))
                steps.append(uses(name, name, {"p": "${{ params.p }}"}, **fields))
            elif kind == "child":
                self.children[name] = self._workflow(f"{prefix}{name}.", depth + 1)
                steps.append(call(name, name, {"p": "${{ params.p }}"}, **fields))
            else:
                if chance.random() < 0.3:
                    self.reads_the_parameter.add(prefix + name)
                    fields["input"] = "${{ params.p }}"
                steps.append(job(name, sideEffects=kind == "pay", retry={"maxAttempts": 1}, **fields))
        return steps

    def depends_on(self, path, other):
        """Whether the step, or one around it, needs the other step, or one around that, however indirectly."""
        needed = [need for around in self.needs if is_within(path, around) for need in self.needs[around]]
        return any(is_within(other, need) or self.depends_on(need, other) for need in needed)


@dataclass
class Entry:
    task: str
    key: str
    input: object
    is_reported: bool = False
    is_named: bool = False
    """Whether a `rerun` has named it since."""
    follows_a_rerun: bool = False
    is_vouched_for: bool = False
    """Whether a `keep` or a `skip` has named it since."""
    is_skipped: bool = False
    is_refunded: bool = False


class World(RoughRuns):
    def __init__(self, rig, seed, nesting):
        super().__init__(rig, seed)
        self.workflows = Workflows(self.chance, nesting)
        self.ledger, self.parameter = {}, 0
        self._only_refunds = False

    async def live(self):
        for name, child in self.workflows.children.items():
            await self.rig.define(name, child)
        run = await self.rig.begin(self.workflows.root)
        for number in itertools.count():
            await self._carry_out(run, roughness=0.3 * (number < ROUGH_RUNS))
            await self._check_what_is_shown(run)
            if (number >= ROUGH_RUNS and not self._only_refunds) or (resumed := await self._resume(run)) is None:
                break
            run = resumed
        assert await run.phase() == "SUCCEEDED", (await run.detail()).error

    def _perform(self, task, lease):
        assert not self._only_refunds or task in self.workflows.refunds, f"{task} ran, though only finally was to"
        if (earlier := self.ledger.get(task)) and not (earlier.is_reported and path_of(task) in self.workflows.refunds):
            self.seen["a repeat in doubt" if not earlier.is_reported else "a repeat of a success"] += 1
            is_known = earlier.is_reported or earlier.is_skipped
            assert earlier.is_named or (is_known and earlier.follows_a_rerun), f"{task} was repeated unasked"
            assert not earlier.is_reported or earlier.key != lease.idempotency_seed, f"{task} kept a spent key"
        self.ledger[task] = entry = Entry(task, lease.idempotency_seed, lease.input)
        if undone := self.workflows.refunds.get(path_of(task)):
            self.seen["a refund"] += 1
            for other in self.ledger.values():
                if other.is_reported and is_within(
                    other.task, task.rpartition("refund")[0] + undone.rpartition(".")[2]
                ):
                    other.is_refunded, other.is_vouched_for = path_of(other.task) not in self.workflows.refunds, False
        return entry

    async def _attempt(self, run, name, roughness):
        """Returns the worker if it is left at work."""
        worker, task, step = await run.start(name), self._prefixes[run.uid] + name, name.rpartition(".")[2]
        goes_wrong = self.chance.random() < roughness * (2 if step.startswith("refund") else 1)
        fate = self.chance.choice(["refused", "unanswered", "hangs", "hangs"]) if goes_wrong else ""
        if fate == "refused":
            await worker.fail("NonRetryable")
            return []
        is_an_effect, entry = step.startswith("park"), None
        verdict = (await worker.begin_effect("it", on_doubt="park")).verdict if is_an_effect else "perform"
        assert verdict != "park"
        if verdict == "perform" and not step.startswith("plain"):
            entry = self._perform(task, worker.lease)
        if entry and (not fate or (is_an_effect and self.chance.random() < 0.3)):
            entry.is_reported = True
            if is_an_effect:
                await worker.record_effect("it", None)
        if fate == "hangs":
            return [worker]
        await (worker.fail("NoAnswer") if fate else worker.succeed())
        return []

    async def _check_what_is_shown(self, root):
        query = "SELECT run, task FROM perdure.dead_letters WHERE outcome_unknown"
        shown = {self._prefixes[uid] + task for uid, task in self.rig.connection.execute(query)}
        assert {entry.task for entry in self.ledger.values() if not entry.is_reported} <= shown
        if await root.phase() != "SUCCEEDED":
            return
        tolerated = "SELECT run, task FROM perdure.dead_letters WHERE status = 'PENDING'"
        failed = [self._prefixes[uid] + task for uid, task in self.rig.connection.execute(tolerated)]
        for entry in self.ledger.values():
            is_in_a_failure = any(
                task.partition(".")[0].partition("[")[0] == path_of(entry.task).partition(".")[0] for task in failed
            )
            if entry.is_reported and not (entry.is_vouched_for or is_in_a_failure):
                assert not entry.is_refunded, f"the run succeeded, though {entry.task} was refunded"
                assert entry.input in (None, self.parameter), f"the run succeeded with a stale {entry.task}"

    async def _resume(self, run):
        chance, options = self.chance, {"skip": [], "rerun": [], "keep": []}
        names = sorted({*self.workflows.needs, *self.ledger})
        for verb in chance.choices(["rerun", "rerun", "keep", "skip"], k=chance.choice([0, 0, 1, 2])):
            await self._try(run, options, verb, chance.choice(names))
        letters = [letter for letter in (await run.letters()).values() if letter.status == "PENDING"]
        refunds = [letter for letter in letters if letter.task in self.workflows.refunds]
        letter = None
        if letters and await run.phase() != "SUCCEEDED" and chance.random() < 0.5:
            letter = chance.choice(refunds or letters)
            options["deadLetter"] = letter.id
        if chance.random() < 0.3:
            options["params"] = {"p": self.parameter + 1}
        try:
            while undecided := (await run.preview(**options)).undecided:
                with pytest.raises(ConflictError, match="cannot be resumed until"):
                    await run.resume(**options)
                question = chance.choice(undecided)
                self.seen[f"{question.kind}{' in a child' * ('child' in question.task.rpartition('.')[0])}"] += 1
                verbs = chance.sample(question.choices, len(question.choices))
                if not any([await self._try(run, options, verb, question.task) for verb in verbs[:1]]):
                    options |= {"skip": [], "rerun": [], "keep": []}
        except InvalidError:  # The letter and the decisions do not go together.
            return await self._resume(run)
        except ConflictError as error:
            assert "nothing is left to do" in str(error)  # noqa: PT017
            return None
        self._note(options, letter)
        self._only_refunds = (await run.preview(**options)).finishes
        if letter in refunds and not (options["rerun"] or options["skip"]):
            assert self._only_refunds, "the retry of a refund goes forward"
        return await run.resume(**options)

    async def _try(self, run, options, verb, task):
        """Add the decision, unless it is refused."""
        more = options | {verb: [*options[verb], {"task": task} if verb == "skip" else task]}
        try:
            await run.preview(**more)
        except (InvalidError, ConflictError):
            return False
        options |= more
        return True

    def _note(self, options, letter):
        self.parameter = options.get("params", {"p": self.parameter})["p"]
        vouched_for = [*options["keep"], *(each["task"] for each in options["skip"])]
        for entry in self.ledger.values():
            path = path_of(entry.task)
            entry.is_named |= any(is_within(entry.task, name) for name in options["rerun"])
            entry.is_named |= letter is not None and letter.task == entry.task
            # A person who says that a refund did happen lets the next run have one of its own.
            entry.is_named |= path in self.workflows.refunds and any(
                is_within(entry.task, name) for name in vouched_for
            )
            entry.follows_a_rerun |= any(self.workflows.depends_on(path, path_of(name)) for name in options["rerun"])
            entry.is_skipped |= any(is_within(entry.task, each["task"]) for each in options["skip"])
            entry.is_vouched_for |= any(is_within(entry.task, name) for name in vouched_for)


@pytest.mark.parametrize("nesting", [["each", "child"], ["group", "group", "each", "child"]], ids="-".join)
@pytest.mark.parametrize("seed", range(20))
async def test_nothing_is_performed_twice_unless_a_decision_names_it(rig, seed, nesting):
    await World(rig, seed, nesting).live()
