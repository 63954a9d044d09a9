import asyncio
from dataclasses import replace

import pytest

from perdure.engine.commit import appender
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.store import changes
from perdure.store.database import UnavailableError
from tests.support.builders import flow, wait
from tests.support.postgres import sql

WAITS = flow(wait("w", signal="go"))


class Statements(list):
    """The number of changes in each."""

    outage = None


@pytest.fixture
def statements(rig, monkeypatch):
    sizes, append = Statements(), changes.append

    async def counting(db, batch):
        sizes.append(len(batch))
        if sizes.outage and len(batch) > 1:
            raise sizes.outage
        return await append(db, batch)

    monkeypatch.setattr(changes, "append", counting)
    return sizes


async def append_at_once(rig, count, padding=0):
    """To as many runs. Returns what each caller gets."""
    runs = [await rig.accept(WAITS, name=f"r{number}") for number in range(count)]
    packed, own = [], appender.Appender(rig.engine.db, rig.engine.committer.clock)
    for run in runs:
        state, head = await rig.engine.committer._take(run.uid)
        await rig.engine.committer.add_consequences(uow := UnitOfWork(None, state, head.now))
        change = changes.pack(uow.commit)
        packed.append(replace(change, json=change.json + " " * padding))
    return await asyncio.gather(*map(own.append, packed), return_exceptions=True)


@pytest.mark.parametrize(("count", "padding", "sizes"), [(17, 0, [16, 1]), (3, 150_000, [2, 1])])
async def test_changes_that_come_together_share_a_statement_of_bounded_size(rig, statements, count, padding, sizes):
    assert (await append_at_once(rig, count, padding), statements) == ([True] * count, sizes)


async def test_a_change_that_the_database_refuses_fails_no_other(rig, statements):
    sql(rig.url, "ALTER TABLE perdure.runs ADD CHECK (name <> 'r1' OR seq = 1)")
    first, refused = await append_at_once(rig, 2)
    assert (first, "violates check constraint" in str(refused), statements) == (True, True, [2, 1, 1])


async def test_after_an_outage_none_is_sent_again_since_all_may_have_been_written(rig, statements):
    statements.outage = UnavailableError()
    assert (await append_at_once(rig, 2), statements) == ([statements.outage] * 2, [2])
