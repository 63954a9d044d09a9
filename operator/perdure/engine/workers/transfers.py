"""How a worker saves and loads files. Each call needs a lease that still lasts, and is safe to repeat."""

import hashlib
from collections.abc import Mapping

import certifi

from perdure.engine import protocol
from perdure.engine.errors import ConflictError, LeaseGoneError
from perdure.engine.files.storage import FileStorage
from perdure.engine.ports import Tenant
from perdure.store.database import Database
from perdure.store.files import holds, uploads
from perdure.store.files.buckets import Bucket
from perdure.store.files.stores import StoreError
from perdure.store.files.uploads import Upload


class Transfers:
    def __init__(self, db: Database, storage: FileStorage) -> None:
        self._db = db
        self._storage = storage

    async def begin(self, lease: str, request: protocol.UploadRequest) -> protocol.Location:
        name = _name_of(lease, request.call)
        return self._location(await self._storage.begin(await self.tenant_of(lease), name, lease, request.size))

    async def put(self, lease: str, part: protocol.Part, content: bytes) -> None:
        await self._storage.put(await self.tenant_of(lease), part.upload, lease, part.number, content)

    async def reuse(self, lease: str, request: protocol.ReuseRequest) -> protocol.Reuse:
        tenant, file = await self.tenant_of(lease), request.file
        if refused := await uploads.get(self._db, tenant.uid, _name_of(lease, request.call)):
            await uploads.give_up(self._db, refused)
        return protocol.Reuse(is_stored=await self._storage.reuse(tenant, lease, file.sha256, file.size))

    async def publish(self, lease: str, saved: Mapping[str, protocol.Saved]) -> None:
        """With the report, so that nothing can be read of an attempt that has not got that far."""
        tenant = await self.tenant_of(lease)
        for each in saved.values():
            if each.upload is None:
                if not await self._storage.reuse(tenant, lease, each.file.sha256, each.file.size):
                    raise StoreError(f'the store no longer has "{each.file.name}"')
                continue
            upload = await uploads.get(self._db, tenant.uid, each.upload)
            if not upload or upload.lease != lease:
                raise ConflictError("the upload is not of this attempt")
            await self._storage.publish(upload, each.file.sha256, each.file.size)

    async def locate(self, lease: str, wanted: protocol.Wanted) -> protocol.Locations:
        found = await holds.find(self._db, (await self.tenant_of(lease)).uid, wanted.files)
        sizes = wanted.files
        return protocol.Locations(
            files={sha: self._location(each.upload) for sha, each in found.items() if each.size == sizes[sha]}
        )

    async def get(self, lease: str, part: protocol.Part) -> bytes:
        if not (upload := await self._stored(lease, part)):
            return b""
        return await self._storage.store(upload.store).get(upload, part.number)

    async def sign(self, lease: str, request: protocol.SignRequest) -> protocol.SignedUrl:
        if request.method == "PUT":
            await self.tenant_of(lease)
            upload: Upload | None = await self._storage.for_writing(request.upload, lease)
        else:
            upload = await self._stored(lease, request)
        if not (upload and isinstance(bucket := self._storage.store(upload.store), Bucket)):
            raise ConflictError("the file is no longer in that store")
        url = await bucket.sign(request.method, upload, request.number)
        return protocol.SignedUrl(url=url, headers=bucket.headers_of_a_put if request.method == "PUT" else {})

    async def authorities(self, lease: str) -> protocol.Authorities:
        """A step's image may have none."""
        await self.tenant_of(lease)
        own = self._storage.settings.bucket.authority
        return protocol.Authorities(pem=own or certifi.contents())

    async def mark_corrupt(self, lease: str, location: protocol.UploadRef) -> None:
        await holds.mark_corrupt(self._db, (await self.tenant_of(lease)).uid, location.upload)

    async def tenant_of(self, lease: str) -> Tenant:
        if found := await uploads.tenant_of_lease(self._db, lease):
            return Tenant(*found)
        raise LeaseGoneError

    async def _stored(self, lease: str, part: protocol.UploadRef) -> Upload | None:
        upload = await uploads.get(self._db, (await self.tenant_of(lease)).uid, part.upload)
        return upload if upload and upload.is_stored else None

    def _location(self, upload: Upload) -> protocol.Location:
        is_signed = isinstance(self._storage.store(upload.store), Bucket)
        return protocol.Location(upload=upload.id, part_size=upload.part_size, is_signed=is_signed)


def _name_of(lease: str, call: str) -> str:
    return hashlib.sha256(f"{lease}/{call}".encode()).hexdigest()[:32]
