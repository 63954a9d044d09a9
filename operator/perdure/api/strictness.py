"""Refuses the parts of a request that FastAPI would pass over in silence, such as a misspelt filter."""

import types
import typing
from collections.abc import Iterable, Iterator

from fastapi import Request
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel

from perdure.primitives import values
from perdure.primitives.problems import suggest
from perdure.primitives.values import BadValueError, Json, Path


def check_query(request: Request) -> None:
    known = dict(_query_parameters(request.scope["route"].dependant)) if request.query_params else {}
    for name in request.query_params:
        if name not in known:
            fix = suggest(name, known) or " This route takes none."
            raise BadValueError(f'unknown query parameter "{name[:80]}".{fix}')
        if len(request.query_params.getlist(name)) > 1 and typing.get_origin(known[name]) is not list:
            raise BadValueError(f'the query parameter "{name}" is given twice. It takes one value')


async def check_body(request: Request) -> None:
    route: APIRoute = request.scope["route"]
    if not (content := await request.body()):
        return
    try:
        body = values.loads(content)
    except BadValueError as error:
        raise BadValueError(f"the body {error}. Remove one of them") from None
    except (ValueError, RecursionError):
        body = content
    if route.body_field:
        _check_fields(route.body_field.field_info.annotation, body, ())
    elif body not in (None, {}):
        fields = f', so "{next(iter(body))[:80]}" would have no effect' if isinstance(body, dict) else ""
        raise BadValueError(f"this route takes no body{fields}. Send none")


def _query_parameters(dependant: Dependant) -> Iterator[tuple[str, object]]:
    yield from ((field.alias, field.field_info.annotation) for field in dependant.query_params)
    for inner in dependant.dependencies:
        yield from _query_parameters(inner)


def _check_fields(shape: object, data: Json, path: Path) -> None:
    parts: Iterable[tuple[object, Json, Path]] = ()
    if typing.get_origin(shape) in (types.UnionType, typing.Union):
        parts = ((each, data, path) for each in typing.get_args(shape))
    elif typing.get_origin(shape) is list and isinstance(data, list):
        parts = ((typing.get_args(shape)[0], item, (*path, index)) for index, item in enumerate(data))
    elif isinstance(shape, type) and issubclass(shape, BaseModel) and isinstance(data, dict):
        known = {field.alias or name: field.annotation for name, field in shape.model_fields.items()}
        for name in (name for name in data if name not in known):
            raise BadValueError(
                f'{values.format_path(("body", *path))}: unknown field "{name[:80]}".{suggest(name, known)}'
            )
        parts = ((known[name], value, (*path, name)) for name, value in data.items())
    for part in parts:
        _check_fields(*part)
