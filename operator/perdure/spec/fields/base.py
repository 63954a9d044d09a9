"""The base of every model that users write, and the field types that they share."""

from typing import Annotated, Any, Final, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

from perdure.primitives.times import parse_duration
from perdure.primitives.values import Json

GROUP: Final = "perdure.dev"
VERSION: Final = "v1alpha1"
API_VERSION: Final = f"{GROUP}/{VERSION}"

# A structural schema cannot say "string or number", so such fields are open in the CRD and checked by the operator.
ANY_JSON: Final = WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})


class Model(BaseModel):
    # Strict, so that nothing passes here which the API server would refuse.
    model_config = ConfigDict(
        alias_generator=to_camel, serialize_by_alias=True, defer_build=True, extra="forbid", frozen=True, strict=True
    )

    @model_validator(mode="before")
    @classmethod
    def _null_means_unset(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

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


Duration = Annotated[float, BeforeValidator(parse_duration), ANY_JSON]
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


Condition = Annotated[bool | str, PlainValidator(_parse_condition), ANY_JSON]
