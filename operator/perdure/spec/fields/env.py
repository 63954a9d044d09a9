"""A step's environment: values, and references that only its worker ever resolves."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Final, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    field_validator,
    model_validator,
)

from perdure.primitives.identifiers import EnvName, KeyName, ObjectName
from perdure.primitives.values import Json, as_text, dumps
from perdure.spec.fields.base import ANY_JSON, Model

CREDENTIAL_VARIABLE: Final = "PERDURE_CREDENTIAL"
USERNAME_VARIABLE: Final = "PERDURE_USERNAME"

POD_MAP_ENTRY: Final = re.compile(r"metadata\.(labels|annotations)\['([\w./-]+)'\]", re.ASCII)

# What Kubernetes accepts in a variable.
_POD_FIELDS: Final = (
    *("metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName"),
    *("status.podIP", "status.podIPs", "status.hostIP", "status.hostIPs"),
)
_OF_BYTES: Final = ("1", "1k", "1M", "1G", "1T", "1Ki", "1Mi", "1Gi", "1Ti")
_DIVISORS: Final = {"cpu": ("1", "1m"), "memory": _OF_BYTES, "ephemeral-storage": _OF_BYTES}


class KeyRef(Model):
    name: ObjectName = Field(description="The object, in the Run's namespace.")
    key: KeyName = Field(description="The key within it.")
    optional: bool = Field(False, description="Leaves the variable unset when the object or key is missing.")


class FieldRef(Model):
    field_path: str

    @field_validator("field_path")
    @classmethod
    def _is_offered(cls, path: str) -> str:
        if path not in _POD_FIELDS and not POD_MAP_ENTRY.fullmatch(path):
            entries = "metadata.labels['KEY'] or metadata.annotations['KEY']"
            raise ValueError(f"must be {', '.join(_POD_FIELDS)}, {entries}")
        return path


class ResourceFieldRef(Model):
    resource: str
    divisor: Annotated[str, BeforeValidator(as_text)] = "1"

    @model_validator(mode="after")
    def _is_offered(self) -> Self:
        side, _, name = self.resource.partition(".")
        if side not in ("limits", "requests") or name not in _DIVISORS:
            raise ValueError(f'needs a "resource" such as limits.cpu: the limits or requests of {", ".join(_DIVISORS)}')
        if self.divisor not in _DIVISORS[name]:
            raise ValueError(f'needs one of these as the "divisor" of {name}: {", ".join(_DIVISORS[name])}')
        return self


class EnvRef(Model):
    secret_key_ref: KeyRef | None = None
    config_map_key_ref: KeyRef | None = None
    field_ref: FieldRef | None = None
    resource_field_ref: ResourceFieldRef | None = None
    mask: bool | None = None
    """Whether the Secret's value is confidential. By default its worker decides, from the key and the value."""

    @property
    def source(self) -> str:
        """Such as `Secret "db"`."""
        ref = self.secret_key_ref or self.config_map_key_ref
        if not ref:
            return "the fields of its Pod"
        return f'{"Secret" if self.secret_key_ref else "ConfigMap"} "{ref.name}"'

    @field_validator("secret_key_ref", mode="before")
    @classmethod
    def _has_no_mask(cls, ref: Any) -> Any:
        if isinstance(ref, dict) and "mask" in ref:
            raise ValueError('takes "mask" beside it, not under it')
        return ref

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = (self.secret_key_ref, self.config_map_key_ref, self.field_ref, self.resource_field_ref)
        if sum(each is not None for each in sources) != 1:
            names = "secretKeyRef, configMapKeyRef, fieldRef and resourceFieldRef"
            raise ValueError(f"needs a value, or exactly one of {names}")
        if not self.secret_key_ref and self.mask is not None:
            what = "a ConfigMap" if self.config_map_key_ref else "a field of the Pod"
            raise ValueError(f'cannot have "mask", since {what} is never masked. Keep such a value in a Secret')
        return self


def read_references(written: Mapping[str, Json]) -> dict[str, EnvRef]:
    """Those of a Plan's worker."""
    return {name: EnvRef.model_validate(each) for name, each in written.items()}


def secret_flag(mask: bool | None, **place: str) -> str:
    """Tells a worker's agent where its steps find a Secret. `perdure_worker._secrets.sources` reads it."""
    return f"--secret={dumps(place if mask is None else {**place, 'mask': mask})}"


def secret_flags(references: Mapping[str, EnvRef]) -> list[str]:
    return [
        secret_flag(reference.mask, variable=name, key=reference.secret_key_ref.key)
        for name, reference in references.items()
        if reference.secret_key_ref
    ]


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


class FromSecret(Model):
    secret_key_ref: KeyRef = Field(description="The Secret, and the key within it.")

    @model_validator(mode="before")
    @classmethod
    def _refuse_a_literal(cls, data: Any) -> Any:
        if not isinstance(data, dict | cls):
            raise ValueError("would be stored in the journal. Refer to a Secret: {secretKeyRef: {name: …, key: …}}")
        return data

    def variable(self) -> EnvRef:
        """Optional to the kubelet, which would wait for a missing one. The step refuses at once instead."""
        return EnvRef.model_validate({"secretKeyRef": self.secret_key_ref.written() | {"optional": True}})
