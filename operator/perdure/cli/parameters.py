"""Values on the command line: `-p NAME=VALUE`, read by each parameter's declared type, and JSON."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from perdure.app.settings import parse_heartbeat
from perdure.cli.client import Api
from perdure.cli.errors import BadInputError
from perdure.core.model import params
from perdure.core.model.params import Parameter
from perdure.primitives import values
from perdure.primitives.problems import InvalidError, suggest
from perdure.primitives.values import BadValueError, Json
from perdure.spec.resources.trial import Mock, Trial
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.resources import paths_among

_Trial = TypeVar("_Trial", bound=Trial)


async def read(
    api: Api, assignments: Iterable[str], declared: Mapping[str, Parameter], base: Mapping[str, Json]
) -> dict[str, Json]:
    """The values in `base` with the assignments on top, checked. Files are uploaded once all else is right."""
    given: dict[str, Json] = {}
    paths: dict[str, str] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise BadInputError(f'-p takes NAME=VALUE, and "{assignment}" has no "="')
        if name in given or name in paths:
            raise BadInputError(f'parameter "{name}" is given twice')
        if name in declared and declared[name].type == "file" and not text.startswith("{"):
            paths[name] = text
        else:
            given[name] = declared[name].read(text) if name in declared else text
    arguments = {name: value for name, value in {**base, **given}.items() if name not in paths}
    _check({name: param for name, param in declared.items() if name not in paths}, arguments)
    return arguments | await _uploaded(api, paths, "parameter")


async def read_some(api: Api, assignments: Sequence[str], declared: Mapping[str, Parameter]) -> dict[str, Json]:
    """Only those that are assigned, for a run that has the others from elsewhere."""
    named = {assignment.partition("=")[0] for assignment in assignments}
    for name in sorted(named - declared.keys()):
        raise BadInputError(f'the workflow has no parameter "{name}".{suggest(name, declared)}')
    return await read(api, assignments, {name: declared[name] for name in named}, {})


async def with_uploads(api: Api, spec: _Trial, definition: WorkflowSpec | None) -> _Trial:
    """With a reference in place of each path among its parameters and its mocks' files."""
    if paths := definition and paths_among(spec.params, definition):
        spec = spec.model_copy(update={"params": spec.params | await _uploaded(api, paths, "parameter")})
    mocks = [await _mock_with_uploads(api, mock) for mock in spec.mocks]
    return spec.model_copy(update={"mocks": mocks}) if mocks else spec


async def _mock_with_uploads(api: Api, mock: Mock) -> Mock:
    paths = {key: file for key, file in mock.files.items() if isinstance(file, str)}
    files = await _uploaded(api, paths, f"in the mock of {mock.task or mock.step},")
    return mock.model_copy(update={"files": mock.files | files}) if files else mock


async def _uploaded(api: Api, paths: Mapping[str, str], what: str) -> dict[str, Json]:
    """The reference of each, by its name. `what` goes before that name in an error."""
    if not paths:
        return {}
    from perdure.cli import transfers

    return {name: (await transfers.upload(api, f'{what} "{name}"', path)).model_dump() for name, path in paths.items()}


def _check(declared: Mapping[str, Parameter], arguments: Mapping[str, Json]) -> None:
    try:
        params.bind(declared, arguments)
    except InvalidError as error:
        lines = (
            f"{problem.message} Pass -p {problem.path[-1]}=VALUE"
            if "is required" in problem.message
            else problem.message
            for problem in error.problems
        )
        raise BadInputError("\n       ".join(lines)) from None


def read_json(what: str, text: str) -> Json:
    try:
        return values.parse(text)
    except BadValueError as error:
        raise BadInputError(f"{what} {error}") from None


def read_heartbeat(text: str) -> float:
    try:
        return parse_heartbeat(text)
    except ValueError as error:
        raise BadInputError(f"--heartbeat {error}") from None
