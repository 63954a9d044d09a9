"""An object store. Workers reach it themselves, with URLs that the operator signs.

Each part is an object, since a signed URL can write no more than 5 GiB and cannot begin a multipart upload.
"""

import asyncio
import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Final, Literal

from perdure.primitives import limits
from perdure.store.files.stores import Store, StoreError
from perdure.store.files.uploads import SIGNED_FOR, Upload

if TYPE_CHECKING:
    from obstore.store import RetryConfig

# A worker gives up on an answer after 30 seconds, and then asks again.
_RETRIES: Final["RetryConfig"] = {"max_retries": 3, "retry_timeout": timedelta(seconds=10)}
_PATIENCE_SECONDS: Final = 25


@dataclass(frozen=True, slots=True)
class BucketOptions:
    """Credentials come from the variables that each cloud documents, or from the operator's own identity."""

    endpoint: str | None = None
    region: str | None = None
    authority: str | None = None
    """The certificates of a private authority, in PEM."""


class Bucket(Store):
    part_size = 8 * limits.MIB

    def __init__(self, url: str, options: BucketOptions) -> None:
        # Here, since its 16 MiB are of no use to most commands and installations.
        import obstore.store

        self._url = url
        self._sign = obstore.sign_async
        is_in_gcs, self._is_in_azure = url.startswith("gs:"), url.startswith("az:")
        config: Any = {"base_url" if is_in_gcs else "endpoint": options.endpoint} if options.endpoint else {}
        config |= {"region": options.region} if options.region and url.startswith("s3:") else {}
        client: Any = {"allow_http": True} if (options.endpoint or "").startswith("http:") else {}
        client |= {"root_certificate": options.authority} if options.authority else {}
        with self._explained():
            self._store: Any = obstore.store.from_url(url, config=config, client_options=client, retry_config=_RETRIES)

    @property
    def headers_of_a_put(self) -> dict[str, str]:
        return {"x-ms-blob-type": "BlockBlob"} if self._is_in_azure else {}

    async def sign(self, method: Literal["GET", "PUT"], upload: Upload, part: int) -> str:
        return str(await self._answer_of(self._sign(self._store, method, _key(upload, part), SIGNED_FOR)))

    async def put(self, upload: Upload, part: int, content: bytes) -> None:
        await self._answer_of(self._store.put_async(_key(upload, part), content, use_multipart=False))

    async def get(self, upload: Upload, part: int) -> bytes:
        found = await self._answer_of(self._store.get_async(_key(upload, part)))
        return bytes(await self._answer_of(found.bytes_async())) if found else b""

    async def has(self, upload: Upload, size: int) -> bool:
        last = upload.parts(size) - 1
        found = size and await self._answer_of(self._store.head_async(_key(upload, last)))
        return not size or bool(found and last * upload.part_size + found["size"] == size)

    async def remove(self, uploads: Sequence[Upload]) -> None:
        for upload in uploads:
            listed = await self._answer_of(self._store.list(f"{upload.tenant}/{upload.id}").collect_async())
            if listed:
                await self._answer_of(self._store.delete_async([each["path"] for each in listed]))

    async def _answer_of(self, request: Any) -> Any:
        """None if there is no such object."""
        with self._explained(), contextlib.suppress(FileNotFoundError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await request
        return None

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            # Tenants read this, and the rest of a service's answer may name the operator's keys and roles.
            why = re.sub(r"(?s)[:\s]*<.*?(<Code>(\w+).*|$)", r": \2", str(error)).partition("\n")[0].rstrip(": ")
            if "InvalidCertificate" in str(error):
                why = (
                    "its certificate is not for its name, or not from an authority that is trusted. See files.caSecret"
                )
            raise StoreError(f"the store {self._url} of files.url failed: {why[:500] or 'timed out'}") from error


def _key(upload: Upload, part: int) -> str:
    return f"{upload.tenant}/{upload.id}/{part}"
