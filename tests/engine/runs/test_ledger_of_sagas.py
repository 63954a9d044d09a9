"""What the outside world sees of generated sagas that end badly, are taken back, and are resumed until they succeed.

Every payment gets a receipt, which later steps and its undo must quote. The ledger knows nothing of the engine.
"""

import itertools
import re
from dataclasses import dataclass

import pytest

from perdure.engine.errors import ConflictError
from perdure.primitives.problems import InvalidError
from tests.support.builders import call, flow, job, loop, undo, uses
from tests.support.rig import SHOP, PlayedRun
from tests.support.rough_runs import TIMEOUT, RoughRuns, is_within, path_of

ROUGH_RUNS = 6
ONCE = {"retry": {"maxAttempts": 1}}


class Sagas:
    """A root and its children. `pay` has an undo, `mail` has a side effect and none, and `plain` has neither."""

    def __init__(self, chance, nesting):
        self.children, self.needs, self.even_if_failed = {}, {}, set()
        self._chance, self._numbers = chance, iter(range(1000))
        self._nesting = nesting
        self.root = self._flow(self._steps("", 0), timeout=TIMEOUT, undoTimeout=TIMEOUT)

    def _flow(self, steps, **fields):
        return flow(*steps, failFast="group" not in self._nesting or self._chance.random() < 0.6, **fields)

    def _steps(self, prefix, depth, given=()):
        """`given` are the receipts that their group has as parameters."""
        chance, steps = self._chance, []
        for _ in range(chance.randint(2, 4 - min(depth, 2))):
            kind = chance.choice(["pay", "pay", "pay", "mail", "plain", *self._nesting * (depth < 2)])
            name, needs = f"{kind}{next(self._numbers)}", [step["name"] for step in steps if chance.random() < 0.7]
            self.needs[prefix + name] = needs
            quoted = {need: f"${{{{ steps.{need}.output }}}}" for need in needs if need.startswith("pay")}
            if kind == "group":
                body = self._steps(f"{prefix}{name}.", depth + 1, quoted)
                self.children[name] = self._flow(body, params={need: {} for need in quoted}, undoTimeout=TIMEOUT)
                steps.append(uses(name, name, quoted, needs=needs, continueOnFailure=chance.random() < 0.15))
            elif kind == "each":
                shape = {"count": 2, "parallelism": chance.choice([1, 2]), "maxFailures": chance.choice([0, 2])}
                is_tolerated = chance.random() < 0.15
                body = self._steps(f"{prefix}{name}.", depth + 1)
                steps.append(loop(name, *body, needs=needs, continueOnFailure=is_tolerated, **shape))
            elif kind == "child":
                self.children[name] = flow(*self._steps(f"{prefix}{name}.", depth + 1), undoTimeout=TIMEOUT)
                steps.append(call(name, name, needs=needs))
            else:
                quoted |= {f"../{need}": f"${{{{ params.{need} }}}}" for need in given}
                steps.append(job(name, needs=needs, input=quoted, sideEffects=kind != "plain", **ONCE))
                steps[-1] |= self._undo(name) if kind == "pay" else {}
        return steps

    def _undo(self, name):
        if even_if_failed := self._chance.random() < 0.3:
            self.even_if_failed.add(name)
        return undo(input=f"${{{{ steps.{name}.output }}}}", sideEffects=True, evenIfFailed=even_if_failed)

    def follows(self, task, other):
        """Whether the task comes after the other in one run, by what it needs."""
        ours, theirs = task.split("."), other.split(".")
        depth = next((depth for depth, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), 0)
        scope, own, its = path_of(".".join([*ours[:depth], ""])), path_of(ours[depth]), path_of(theirs[depth])
        return its != own and self._needs(scope, own, its)

    def _needs(self, scope, step, other):
        return any(need == other or self._needs(scope, need, other) for need in self.needs[scope + step])


@dataclass
class Entry:
    receipt: str
    key: str
    quotes: dict
    is_reported: bool = False
    is_decided: bool = False


class World(RoughRuns):
    def __init__(self, rig, seed, nesting):
        super().__init__(rig, seed)
        self.sagas = Sagas(self.chance, nesting)
        self.ledger, self._spent_keys, self._receipts = {}, set(), itertools.count()
        self._named, self._only_undos, self._repeated_undos = set(), False, set()

    async def live(self):
        for name, child in self.sagas.children.items():
            await self.rig.define(name, child)
        run = await self.rig.begin(self.sagas.root)
        for number in itertools.count():
            roughness = 0.25 * (number < ROUGH_RUNS)
            await self._carry_out(run, roughness)
            run = await self._finish_the_undos(run, roughness)
            self._check_what_stands(await run.phase())
            if (resumed := await self._go_forward(run)) is None:
                break
            run = resumed
        assert await run.phase() == "SUCCEEDED"

    async def _attempt(self, run, name, roughness):
        worker, task = await run.start(name), self._prefixes[run.uid] + name
        fate = (
            self.chance.choice(["refused", "refused", "unanswered", "hangs"])
            if self.chance.random() < roughness
            else ""
        )
        if fate == "refused":
            await worker.fail("NonRetryable")
            return []
        entry = self._take_back(task, worker.lease) if task.endswith("/undo") else self._perform(task, worker.lease)
        if fate == "hangs":
            return [worker]
        if entry and not fate:
            entry.is_reported = True
        await (worker.fail("NoAnswer") if fate else worker.succeed(entry and entry.receipt))
        return []

    def _perform(self, task, lease):
        assert not self._only_undos, f"{task} ran, though only the undos were to"
        step = task.rpartition(".")[2]
        for need, receipt in lease.input.items():
            assert self.ledger[_quoted_by(task, need)].receipt == receipt, f"{task} built on what was taken back"
        if step.startswith("plain"):
            return None
        assert lease.idempotency_seed not in self._spent_keys, f"{task} has the key of work that was taken back"
        if earlier := self.ledger.get(task):
            assert any(self._is_at_or_behind(task, name) for name in self._named), f"{task} was repeated unasked"
            self.seen["a repeat on request"] += 1
            if earlier.key == lease.idempotency_seed:
                earlier.quotes = lease.input
                return earlier
        self.ledger[task] = Entry(f"receipt {next(self._receipts)}", lease.idempotency_seed, lease.input)
        return self.ledger[task]

    def _is_at_or_behind(self, task, name):
        return is_within(task, name) or self.sagas.follows(path_of(task), path_of(name))

    def _take_back(self, undo, lease):
        task = undo.removesuffix("/undo")
        if (entry := self.ledger.pop(task, None)) is None:
            is_allowed = task.rpartition(".")[2] in self.sagas.even_if_failed and lease.input is None
            assert is_allowed or lease.idempotency_seed in self._repeated_undos, f"{task} was undone, and did not stand"
        else:
            self.seen["an undo" + " in a loop" * ("[" in task) + " in a child" * ("child" in task)] += 1
            assert lease.input == (entry.receipt if entry.is_reported else None), f"{undo} got another receipt"
            self._spent_keys.add(entry.key)
            for other, later in self.ledger.items():
                is_ours = self._is_undoable(other, later) and _run_of(other) == _run_of(task)
                assert not (is_ours and self.sagas.follows(other, task)), f"{task} was undone ahead of {other}"
        self._repeated_undos.add(lease.idempotency_seed)

    def _is_undoable(self, task, entry):
        step = task.rpartition(".")[2]
        is_due = step.startswith("pay") and (entry.is_reported or step in self.sagas.even_if_failed)
        return is_due and entry.key.partition("/")[0] not in self._settled_runs()

    def _settled_runs(self):
        """Those that succeeded, and the earlier ones whose keys they carry."""
        query = """SELECT first.uid FROM perdure.runs first, perdure.with_its_retries(uid) later
                   WHERE later.phase = 'SUCCEEDED'"""
        return {uid for [uid] in self.rig.connection.execute(query)}

    async def _finish_the_undos(self, root, roughness):
        query = (
            "SELECT run, task FROM perdure.dead_letters WHERE status = 'PENDING' AND task LIKE '%/undo' ORDER BY number"
        )
        self._only_undos = True
        while letter := self.rig.connection.execute(query).fetchone():
            self.seen["a failed undo"] += 1
            run = PlayedRun(self.rig, letter[0], SHOP)
            asked = await run.undecided(deadLetter=(await run.letters())[letter[1]].id)
            again = await run.retry(letter[1], rerun=[*asked])
            await self._carry_out(again, roughness, prefix := self._prefixes[run.uid])
            root = root if prefix else again
        self._only_undos = False
        return root

    def _check_what_stands(self, phase):
        for task, entry in self.ledger.items():
            assert not self._is_undoable(task, entry), f"{task} was left standing"
            for need, receipt in entry.quotes.items() if phase == "SUCCEEDED" and not entry.is_decided else ():
                if paid := self.ledger.get(_quoted_by(task, need)):
                    assert paid.receipt == receipt or not entry.is_reported, f"{task} stands on an earlier {need}"

    async def _undecided(self, run, options):
        """A later `rerun` may make a group start over, and so overrule a `keep` within it."""
        try:
            return (await run.preview(**options)).undecided
        except InvalidError as error:
            if not (overruled := re.findall(r'cannot keep "([^"]+)": "[^"]*group\d+" starts over', str(error))):
                raise
            options["keep"] = [task for task in options["keep"] if task not in overruled]
            return (await run.preview(**options)).undecided

    async def _go_forward(self, run):
        options = {"rerun": [], "keep": []}
        try:
            while undecided := await self._undecided(run, options):
                question = self.chance.choice(undecided)
                self.seen[question.kind] += 1
                options["rerun" if question.kind == "doubt" else self.chance.choice(["rerun", "keep"])].append(
                    question.task
                )
        except ConflictError as error:
            assert "nothing is left to do" in str(error)  # noqa: PT017
            return None
        self._named |= set(options["rerun"])
        for task, entry in self.ledger.items():
            entry.is_decided |= task in options["keep"] or path_of(task) in options["keep"]
            entry.is_decided |= any(self._is_at_or_behind(task, name) for name in options["rerun"])
        return await run.resume(**options)


def _quoted_by(task, need):
    return ".".join([*task.split(".")[: -1 - need.count("../")], need.removeprefix("../")])


def _run_of(task):
    return "".join(re.findall(r"^.*child\d+\.", task))


@pytest.mark.parametrize("nesting", [["each", "each", "child"], ["group", "group", "each", "child"]], ids="-".join)
@pytest.mark.parametrize("seed", range(20))
async def test_what_stands_is_undone_once_in_reverse_and_nothing_builds_on_it_afterwards(rig, seed, nesting):
    await World(rig, seed, nesting).live()
