"""The base of the values that Perdure itself writes as JSON, and the two that several parts share."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer
from pydantic.alias_generators import to_camel

from perdure.spec.values import Json


def spell_time(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _storable(longest: int) -> BeforeValidator:
    """Postgres takes no NUL and no lone surrogate, and an error must get through whatever it quotes."""

    def clean(text: object) -> object:
        if not isinstance(text, str):
            return text
        text = text.encode(errors="replace").decode().replace("\0", "\ufffd")
        keep = longest // 2 - 32
        return text if len(text) <= longest else f"{text[:keep]} … {len(text) - 2 * keep} more … {text[-keep:]}"

    return BeforeValidator(clean)


Time = Annotated[datetime, PlainSerializer(spell_time, when_used="json")]
Message = Annotated[str, _storable(2_000)]
Stack = Annotated[str, _storable(32_000)]


class Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, frozen=True)


Reason = Literal[
    "Error", "NonRetryable", "Timeout", "OutOfMemory", "BadOutput", "BadExpression", "CannotStart", "InDoubt", "Lost"
]


class Failure(Record):
    reason: Reason
    message: Message
    stack: Stack | None = None
    exit_code: int | None = None


class Payload(Record):
    """What a step's expressions came to. Secrets are not among them: the definition only refers to those."""

    input: Json = None
    env: dict[str, str] = {}
    args: list[str] = []
    image: str | None = None
