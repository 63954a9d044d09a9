"""The base of every model that users write, and the field types that they share."""

from typing import Annotated, Any, ClassVar, Final, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

from perdure.expressions.templates import OPEN
from perdure.primitives.bounds import READERS
from perdure.primitives.times import parse_duration
from perdure.primitives.values import Json

GROUP: Final = "perdure.dev"
VERSION: Final = "v1alpha1"
API_VERSION: Final = f"{GROUP}/{VERSION}"

# A structural schema cannot say "string or number", so such fields are open in the CRD and checked by the operator.
ANY_JSON: Final = WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})
FOR_EDITORS: Final = "x-json-schema"
"""The key under which such a field has what a plain JSON Schema can say of it."""


def open_schema(for_editors: dict[str, Json]) -> WithJsonSchema:
    return WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True, FOR_EDITORS: for_editors})


class Model(BaseModel):
    # Strict, so that nothing passes here which the API server would refuse.
    model_config = ConfigDict(
        alias_generator=to_camel, serialize_by_alias=True, defer_build=True, extra="forbid", frozen=True, strict=True
    )

    nullable: ClassVar[frozenset[str]] = frozenset()
    """The fields in which null is a value."""

    @model_validator(mode="before")
    @classmethod
    def _null_means_unset(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key in cls.nullable}

    def __deepcopy__(self, memo: object = None) -> Self:
        """It is frozen. A copy of each default for each step would be most of the cost of reading a workflow."""
        return self

    def written(self) -> dict[str, Json]:
        """The fields that were set, in the manifest's spelling."""
        return self.model_dump(mode="json", exclude_unset=True)


def _parse_number(value: object) -> int | float:
    """A whole number stays one, since a float could not hold every one."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("must be a number")
    return value


_A_DURATION: Final = open_schema({"type": ["string", "number"], "pattern": r"^(\d[\d.msdh ]*|.*\$\{\{[\s\S]*)$"})
_A_COUNT: Final = WithJsonSchema(
    {"x-kubernetes-int-or-string": True, FOR_EDITORS: {"type": ["integer", "string"], "pattern": r"\$\{\{"}}
)


def _bound(field: str) -> PlainValidator:
    return PlainValidator(lambda value: value if isinstance(value, str) and OPEN in value else READERS[field](value))


# Each of these may be an expression, which stays text until its task is ready.
Timeout = Annotated[float | str, _bound("timeout"), _A_DURATION]
Delay = Annotated[int | float | str, _bound("delay"), _A_DURATION]
Count = Annotated[int | str, _bound("parallelism"), _A_COUNT]
Losses = Annotated[int | str, _bound("maxLosses"), _A_COUNT]

Duration = Annotated[float, BeforeValidator(parse_duration), _A_DURATION]
AnyJson = Annotated[Json, ANY_JSON]
Number = Annotated[int | float, PlainValidator(_parse_number), WithJsonSchema({"type": "number"})]
JsonObject = Annotated[
    dict[str, Json], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
]


def _parse_condition(value: object) -> bool | str:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.strip():
        return value.strip()
    raise ValueError("must be true, false or an expression such as ${{ params.dryRun }}")


Condition = Annotated[bool | str, PlainValidator(_parse_condition), open_schema({"type": ["boolean", "string"]})]
