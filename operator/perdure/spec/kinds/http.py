"""The step kind `http`: one request."""

import re
from collections.abc import Iterator
from typing import Annotated, Final, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from perdure.core.model.plan import Conversion
from perdure.primitives import values
from perdure.primitives.problems import Problem
from perdure.primitives.values import Json
from perdure.spec.fields.base import ANY_JSON, AnyJson, JsonObject, Model
from perdure.spec.fields.env import CREDENTIAL_VARIABLE, USERNAME_VARIABLE, EnvRef, FromSecret
from perdure.spec.kinds.action import WorkerAction

_SAFE_METHODS: Final = ("GET", "HEAD", "OPTIONS")
_METHODS: Final = (*_SAFE_METHODS, "POST", "PUT", "PATCH", "DELETE")


def _parse_method(method: str) -> str:
    if method.upper() not in _METHODS:
        raise ValueError(f"must be one of {', '.join(_METHODS)}")
    return method.upper()


def _parse_header_name(name: object) -> object:
    if isinstance(name, str) and not re.fullmatch(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", name):
        raise ValueError(f'cannot be "{name[:80]}": a header is named with letters, digits and -')
    return name


def _parse_header_value(value: Json) -> str:
    if isinstance(value, dict | list):
        raise ValueError('must be text. A credential from a Secret goes in "auth"')
    return values.as_text(value)


HeaderName = Annotated[str, BeforeValidator(_parse_header_name)]
HeaderValue = Annotated[str, BeforeValidator(_parse_header_value), ANY_JSON]


class BasicAuth(Model):
    username: str | None = Field(None, description="The user's name, which may hold expressions.")
    username_from: FromSecret | None = Field(None, description="The user's name, instead of `username`.")
    password: FromSecret = Field(description="The password.")


class HeaderAuth(Model):
    name: HeaderName = Field(description="The header, such as X-Api-Key.")
    value: FromSecret = Field(description="Its value.")


class Auth(Model):
    bearer: FromSecret | None = Field(None, description="Sent as `Authorization: Bearer …`.")
    basic: BasicAuth | None = Field(None, description="Sent as `Authorization: Basic …`.")
    header: HeaderAuth | None = Field(None, description="Sent in a header of your choice.")

    def variables(self) -> dict[str, EnvRef]:
        credential = self.bearer or (self.basic and self.basic.password) or (self.header and self.header.value)
        sources = {CREDENTIAL_VARIABLE: credential, USERNAME_VARIABLE: self.basic and self.basic.username_from}
        return {name: source.variable() for name, source in sources.items() if source}

    def check(self) -> Iterator[Problem]:
        if len(self.model_fields_set) != 1:
            yield Problem(("auth",), '"auth" needs exactly one of "bearer", "basic" and "header".')
        if (basic := self.basic) and (basic.username is None) == (basic.username_from is None):
            yield Problem(("auth", "basic"), '"basic" needs exactly one of "username" and "usernameFrom".')


class HttpAction(WorkerAction):
    # A server that accepts a request and never answers is common enough to need no thought from the author.
    default_timeout = 300.0
    credential_field = "auth"

    url: str = Field(
        min_length=1, description="An http or https URL. Expressions in its path or query are percent-encoded."
    )
    method: Annotated[str, AfterValidator(_parse_method)] = Field(
        "GET", description="Any but GET, HEAD and OPTIONS makes the step side-effecting."
    )
    query: JsonObject = Field({}, description="Added to the URL's query. A list repeats its name, and null omits it.")
    headers: dict[HeaderName, HeaderValue] = Field({}, description="Headers, whose values may hold expressions.")
    json_: AnyJson = Field(None, alias="json", description="A body, sent as JSON.")
    body: str | None = Field(None, description="A body, sent as text.")
    auth: Auth | None = Field(None, description="One credential from a Secret. It never follows a redirect elsewhere.")
    expect: list[Annotated[int, Field(ge=100, le=599)]] = Field(
        [], description="The statuses that count as success. By default every 2xx."
    )
    format: Literal["text"] | None = Field(None, description="Leaves a response that is declared as JSON unparsed.")

    @property
    def has_side_effects(self) -> bool:
        return self.method not in _SAFE_METHODS

    def conversions(self) -> dict[str, Conversion]:
        return {"url": "url"}

    def templates(self) -> Json:
        return self.written_among("url", "query", "headers", "json", "body", "auth")

    def credentials(self) -> dict[str, EnvRef]:
        return self.auth.variables() if self.auth else {}

    def unseen_inputs(self) -> Iterator[str]:
        """Who asks can change a server's answer."""
        return (f"what is in {reference.source}" for reference in self.credentials().values())

    def check(self) -> Iterator[Problem]:
        if not re.match(r"https?://[^/?#]|\$\{\{", self.url.strip(), re.IGNORECASE):
            yield Problem(("url",), '"url" must begin with http:// or https:// and a host.')
        if re.match(r"\s*\w+://[^/?#]*@", self.url):
            yield Problem(("url",), 'a password in "url" would be stored in the journal. Use auth.basic with a Secret.')
        if self.json_ is not None and self.body is not None:
            yield Problem(("body",), 'a request has one body. Remove "json" or "body".')
        if (self.json_ is not None or self.body is not None) and "method" not in self.model_fields_set:
            yield Problem((), 'a request with a body needs its "method". Add method: POST.')
        yield from self.auth.check() if self.auth else ()
