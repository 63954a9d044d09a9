"""The step kind `copy`: moves a file from a bucket, a web server or a git repository, or to a bucket."""

import re
from collections.abc import Iterator
from typing import Final

from pydantic import Field

from perdure.core.model.plan import Conversion
from perdure.expressions.templates import OPEN
from perdure.primitives.problems import Problem
from perdure.primitives.values import Json
from perdure.spec.fields.base import AnyJson
from perdure.spec.fields.env import EnvRef
from perdure.spec.kinds.action import WorkerAction
from perdure.spec.kinds.http import Auth, HeaderName, HeaderValue

_BUCKET: Final = r"(?:s3|gs|az)://[^/]"
_SERVER: Final = r"(?:(?:git\+)?https?|git)://[^/?#]"


class CopyAction(WorkerAction):
    credential_field = "auth"

    from_: AnyJson = Field(
        alias="from",
        description="Files, as `load` takes them, or a URL: s3://, gs://, az://, https:// or git+https://.",
    )
    to: str | None = Field(
        None,
        description="A URL in a bucket. If it ends with /, a file keeps its name. Without it, the output is a file.",
    )
    archive: bool = Field(False, description="With `to`: writes one .tar.gz. Without: unpacks one.")
    ref: str | None = Field(None, description="For git: a branch, a tag or a whole commit ID. By default HEAD.")
    history: bool = Field(False, description="For git: keeps `.git`, with every commit and tag.")
    headers: dict[HeaderName, HeaderValue] = Field({}, description="For a web server: headers, as in `http`.")
    auth: Auth | None = Field(None, description="For a web server or git: a credential from a Secret, as in `http`.")

    @property
    def overwrites(self) -> bool:
        return self.to is not None

    def conversions(self) -> dict[str, Conversion]:
        return {"from": "url" if re.match(_SERVER, str(self.from_)) else "source"}

    def templates(self) -> Json:
        return self.written_among("from", "to", "ref", "headers", "auth")

    def credentials(self) -> dict[str, EnvRef]:
        return self.auth.variables() if self.auth else {}

    def unseen_inputs(self) -> Iterator[str]:
        yield f'what is at "{"to" if self.to else "from"}"'

    def check(self) -> Iterator[Problem]:
        source = self.from_ if isinstance(self.from_, str) and not self.from_.startswith(OPEN) else None
        if source is not None:
            yield from self._check_the_url(source)
        if self.to is not None and not (self.to.startswith(OPEN) or re.match(_BUCKET, self.to)):
            yield Problem(("to",), '"to" must begin with s3://, gs:// or az://, and a bucket.')
        yield from self.auth.check() if self.auth else ()

    def _check_the_url(self, source: str) -> Iterator[Problem]:
        if re.match(r"(?:git\+)?ssh://|[\w.-]+@[\w.-]+:", source):
            yield Problem(("from",), 'git is reached over HTTPS. Write git+https://HOST/PATH, with a token in "auth".')
        elif not re.match(f"{_BUCKET}|{_SERVER}", source):
            fix = "A file on your machine comes in as a parameter of type file"
            yield Problem(("from",), f'"from" must be a file, or an s3, gs, az, https or git+https URL. {fix}.')
        elif re.match(r"[\w+]+://[^/?#]*@", source):
            yield Problem(("from",), 'a password in "from" would be stored in the journal. Use "auth" with a Secret.')
        is_git = source.startswith("git") or source.rstrip("/").endswith((".git", "}}"))
        if not is_git and (unused := sorted(self.model_fields_set & {"ref", "history"})):
            yield Problem((unused[0],), f'"{unused[0]}" is for git. Begin "from" with git+https://.')
        if self.archive and self.to is None and source.startswith("git"):
            yield Problem(("archive",), 'git gives a folder, so there is nothing to unpack. Remove "archive".')
        if re.match(_BUCKET, source) and (unused := sorted(self.model_fields_set & {"auth", "headers"})):
            yield Problem((unused[0],), f'a bucket takes no "{unused[0]}". Give its credentials in "env".')
