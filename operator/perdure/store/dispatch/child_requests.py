"""Each request for a child run, and what became of it. `changes.append` makes it, and `journal.create` fulfils it."""

from dataclasses import dataclass
from typing import Final

from pydantic import TypeAdapter

from perdure.core.model.events import FORMAT
from perdure.core.model.records import Message
from perdure.store.database import Session

# A refusal may quote a parameter's name that a model has made up.
_STORABLE: Final[TypeAdapter[str | None]] = TypeAdapter(Message | None)


@dataclass(frozen=True, slots=True)
class ChildRequest:
    run: str
    name: str
    task: str
    seq: int
    namespace: str
    namespace_uid: str
    child: str | None
    """The run whose end is the answer. It may be one that an earlier parent made."""
    refusal: str | None
    """Why there will be no child."""


@dataclass(frozen=True, slots=True)
class DueChildRequest(ChildRequest):
    is_unwanted: bool
    is_urgent: bool
    """Whether the parent's own workers have been told to stop."""
    is_ours: bool
    """Whether the parent may cancel the child."""


async def by_name(db: Session, uid: str, name: str) -> ChildRequest | None:
    return await db.first(ChildRequest, "children.by_name", uid=uid, name=name)


async def of_run(db: Session, uid: str) -> list[ChildRequest]:
    """Those that have got a child."""
    return await db.all(ChildRequest, "children.of_run", uid=uid)


async def due(db: Session, driver: str, limit: int) -> list[DueChildRequest]:
    return await db.all(DueChildRequest, "children.due", driver=driver, format=FORMAT, limit=limit)


async def answer(db: Session, request: ChildRequest, *, child: str | None = None, refusal: str | None = None) -> None:
    """Unless it has an answer. Afterwards no child can be made for it."""
    refusal = _STORABLE.validate_python(refusal)
    await db.execute("children.answer", uid=request.run, name=request.name, child=child, refusal=refusal)


async def postpone(db: Session, request: ChildRequest, holdup: str, seconds: float) -> None:
    await db.execute("children.postpone", uid=request.run, name=request.name, holdup=holdup, seconds=seconds)


async def settle(db: Session, request: ChildRequest) -> None:
    await db.execute("children.settle", uid=request.run, name=request.name)


async def touch_parents(db: Session, uid: str) -> None:
    """Have the runs that wait for this one published again."""
    await db.execute("children.touch_parents", uid=uid)


async def unfinished_below(db: Session, uid: str) -> list[str]:
    """This run, and those of its children and theirs that have not ended."""
    return await db.column("children.unfinished_below", uid=uid)


async def unfinished_above(db: Session, uid: str) -> str:
    """The topmost run that waits for this one, or else this one."""
    return await db.value(str, "children.unfinished_above", uid=uid) or uid
