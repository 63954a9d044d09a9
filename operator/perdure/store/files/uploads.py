"""Uploads, each of which is one sending of a file's bytes to a store, and the room that they take in Postgres."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Final

from perdure.store.database import Session

UNTIL_TAKEN_UP: Final = timedelta(days=1)
SIGNED_FOR: Final = timedelta(minutes=10)
# A write that began just before its URL expired has ended by then.
_LINGER: Final = 2 * SIGNED_FOR
_SILENCE_OF_A_USER: Final = timedelta(minutes=30)
_AFTER_A_FAILED_SWEEP: Final = timedelta(minutes=5)


@dataclass(frozen=True, slots=True)
class Upload:
    id: str
    tenant: str
    store: str
    part_size: int
    lease: str | None
    is_stored: bool = False

    def parts(self, size: int) -> int:
        return -(-size // self.part_size)


@dataclass(frozen=True, slots=True)
class Caps:
    """In bytes."""

    total: int
    share: int
    """Of one namespace."""


async def tenant_of_lease(db: Session, lease: str) -> tuple[str, str] | None:
    """The namespace's name and UID, for as long as the lease lasts."""
    rows = await db.execute("uploads.tenant_of_lease", lease=lease)
    return (rows[0]["namespace"], rows[0]["namespace_uid"]) if rows else None


async def begin(db: Session, new: Upload) -> Upload:
    """Or find it as another replica has begun it."""
    fields = {"tenant": new.tenant, "store": new.store, "part_size": new.part_size, "lease": new.lease}
    [upload] = await db.all(Upload, "uploads.open", id=new.id, **fields)
    return upload


async def get(db: Session, tenant: str, upload: str) -> Upload | None:
    return await db.first(Upload, "uploads.get", id=upload, tenant=tenant)


async def for_writing(db: Session, upload: str, lease: str | None) -> Upload | None:
    """None unless it is open, and belongs to that lease."""
    return await db.first(Upload, "uploads.for_writing", id=upload, lease=lease)


async def reserve(db: Session, upload: Upload, namespace: str, size: int, caps: Caps) -> str | None:
    """Lets it grow to that size, or returns the field of `caps` that is in the way."""
    sizes = {"size": size, "total": caps.total, "share": caps.share}
    [cap] = await db.column("uploads.reserve", id=upload.id, namespace=namespace, **sizes)
    return str(cap) if cap else None


async def publish(db: Session, upload: Upload, sha256: str, size: int, unusable: str | None) -> bool:
    """It replaces no file of the same content, unless that is corrupt or has the upload `unusable`."""
    known = {"sha256": sha256, "size": size, "unusable": unusable}
    return bool(await db.value(bool, "uploads.publish", id=upload.id, keep=UNTIL_TAKEN_UP, **known))


async def give_up(db: Session, upload: Upload) -> None:
    await db.execute("uploads.give_up", id=upload.id)


async def to_sweep(db: Session, limit: int) -> list[Upload]:
    await db.execute("uploads.give_up_the_abandoned", silence=_SILENCE_OF_A_USER)
    return await db.all(Upload, "uploads.to_sweep", limit=limit)


async def mark_swept(db: Session, swept: Sequence[Upload]) -> None:
    await db.execute("uploads.swept", ids=[each.id for each in swept], linger=_LINGER)


async def put_off(db: Session, unswept: Sequence[Upload]) -> None:
    await db.execute("uploads.put_off", ids=[each.id for each in unswept], delay=_AFTER_A_FAILED_SWEEP)
