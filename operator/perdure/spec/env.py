"""A step's environment: values, and references that only its worker ever resolves."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, model_validator

from perdure.spec.base import ANY_JSON, EnvName, KeyName, Model, ObjectName
from perdure.spec.values import Json, as_text


class KeyRef(Model):
    name: ObjectName = Field(description="The object, in the Run's namespace.")
    key: KeyName = Field(description="The key within it.")
    optional: bool = Field(False, description="Leaves the variable unset when the object or key is missing.")


class EnvRef(Model):
    secret_key_ref: KeyRef | None = None
    config_map_key_ref: KeyRef | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("needs a value, or exactly one of secretKeyRef and configMapKeyRef")
        return self


def _parse_value(value: Any) -> str | EnvRef:
    if isinstance(value, list):
        raise ValueError("cannot be a list. Quote it to pass it as text")
    return EnvRef.model_validate(value) if isinstance(value, dict | EnvRef) else as_text(value)


def _write_value(value: str | EnvRef) -> Json:
    return value if isinstance(value, str) else value.written()


def _parse_map(env: Any) -> Any:
    if isinstance(env, list):
        raise ValueError("is a map here, not a list as in a Pod. Write NAME: value")
    return {name: value for name, value in env.items() if value is not None} if isinstance(env, dict) else env


EnvValue = Annotated[str | EnvRef, PlainValidator(_parse_value), PlainSerializer(_write_value), ANY_JSON]
Env = Annotated[dict[EnvName, EnvValue], BeforeValidator(_parse_map)]
