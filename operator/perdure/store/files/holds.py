"""Which files a namespace has, and which runs hold them. A file goes when nothing holds it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from perdure.primitives.files import File, files_in
from perdure.store.database import Session
from perdure.store.files.uploads import UNTIL_TAKEN_UP, Upload


@dataclass(frozen=True, slots=True)
class StoredFile:
    sha256: str
    size: int
    is_corrupt: bool
    upload: Upload


@dataclass(frozen=True, slots=True)
class SavingTask:
    run: str
    age: int
    """The place of that run among those that were asked about, from 1."""
    position: int
    name: str
    files: dict[str, File]


@dataclass(frozen=True, slots=True)
class ResultFile:
    run: str
    task: str
    file: File
    is_sound: bool
    """False if it has been deleted, or is corrupt."""


async def find(db: Session, tenant: str, digests: Collection[str]) -> dict[str, StoredFile]:
    return {each.sha256: each for each in await db.all(StoredFile, "files.find", tenant=tenant, digests=[*digests])}


async def held_by(db: Session, uid: str, digests: Collection[str]) -> set[str]:
    return set(await db.column("files.held_by", uid=uid, digests=[*digests]))


async def hold(db: Session, uid: str, digests: set[str]) -> bool:
    """Whether the run now holds all of them, and none is corrupt. Events take their holds as they are appended."""
    return not digests or set(*await db.column("files.hold", uid=uid, digests=[*digests])) == digests


async def hold_as_uploaded(db: Session, tenant: str, lease: str | None, sha256: str, size: int) -> bool:
    """As publishing an upload of it would. False unless the namespace has it."""
    file = {"tenant": tenant, "sha256": sha256, "size": size}
    return bool(await db.execute("files.hold_as_uploaded", lease=lease, keep=UNTIL_TAKEN_UP, **file))


async def has_one_of_size(db: Session, tenant: str, size: int) -> bool:
    return bool(await db.value(bool, "files.has_one_of_size", tenant=tenant, size=size))


async def mark_corrupt(db: Session, tenant: str, upload: str) -> None:
    await db.execute("files.mark_corrupt", tenant=tenant, upload=upload)


async def saving_tasks(
    db: Session, runs: Sequence[str], task: str | None, *, after: tuple[int, int], limit: int
) -> list[SavingTask]:
    """Each as the first of `runs` to get anywhere with it has it. `task` may be a step, a loop or an iteration."""
    age, position = after
    return await db.all(SavingTask, "files.saved", runs=[*runs], task=task, age=age, position=position, limit=limit)


async def saved_among(db: Session, runs: Sequence[str], digests: Collection[str]) -> set[str]:
    return set(await db.column("files.saved_among", runs=[*runs], digests=[*digests]))


async def release(db: Session, uid: str) -> int:
    """Also those of the runs that it has resumed, and of their children. Returns how many files that was."""
    return await db.value(int, "files.release", uid=uid) or 0


async def namespaces_in_postgres(db: Session) -> dict[str, str]:
    """The names, by UID, of those that have files there."""
    return {row["tenant"]: row["namespace"] for row in await db.execute("files.namespaces_in_postgres")}


async def release_in_postgres(db: Session, tenants: Collection[str]) -> None:
    """For namespaces that are gone. A bucket is spared: this may be a copy of the database, in another cluster."""
    await db.execute("files.release_in_postgres", tenants=[*tenants])


async def results(db: Session, runs: Sequence[str]) -> list[ResultFile]:
    """The files that the tasks of these runs have saved, or have had from their children."""
    found = [
        (row["run"], row["name"], file)
        for row in await db.execute("files.results", runs=[*runs])
        for _, file in files_in([row["files"], row["data"]])
    ]
    digests = [*{file.sha256 for *_, file in found}]
    sound = set(await db.column("files.sound_among", uid=runs[0], digests=digests)) if digests else set()
    return [ResultFile(run, task, file, file.sha256 in sound) for run, task, file in found]


async def collect(db: Session, limit: int) -> int:
    """Gives up the files that nothing holds. Returns how many released holds it has looked at."""
    return await db.value(int, "files.collect", limit=limit) or 0
