"""The step kind `kubernetes`: acts on one object, and waits for it."""

from collections.abc import Iterator
from typing import Final, Literal

from pydantic import Field

from perdure.expressions import conditions
from perdure.expressions.templates import OPEN
from perdure.primitives import values
from perdure.primitives.problems import Problem
from perdure.primitives.values import Json
from perdure.spec.fields.base import AnyJson
from perdure.spec.kinds.action import WorkerAction

_SECRET_FIELDS: Final = ("data", "stringData")


class KubernetesAction(WorkerAction):
    records_effects = True
    reattaches = True

    action: Literal["apply", "create", "patch", "delete", "get"] = Field(
        description="What to do. Any but `get` makes the step side-effecting."
    )
    manifest: AnyJson = Field(
        description="One object, as a map that may hold expressions, or an expression that gives one. To `get` or "
        "`delete` it takes only `apiVersion`, `kind` and `metadata.name`."
    )
    patch_type: Literal["strategic", "merge"] | None = Field(
        None, description="How `patch` merges the manifest. By default `strategic`, or `merge` for a custom resource."
    )
    operations: AnyJson = Field(
        None, description="For `patch`: a JSON Patch, as a list. The manifest then only names the object."
    )
    until: str | None = Field(None, description="An expression over `object`. The step waits until it is true.")
    fail_if: str | None = Field(None, description="An expression over `object`. The step fails once it is true.")

    @property
    def has_side_effects(self) -> bool:
        return self.action != "get"

    def may_compensate(self, side_effects: bool) -> bool:
        return self.has_side_effects

    def unseen_inputs(self) -> Iterator[str]:
        yield "what is in the cluster"

    def templates(self) -> Json:
        captures = conditions.captures(*self._conditions().values())
        return (self.written_among("manifest", "operations") or {}) | ({"variables": captures} if captures else {})

    def check(self) -> Iterator[Problem]:
        yield from (problem.under("manifest") for problem in self._check_manifest())
        yield from self._check_patch()
        for field, condition in self._conditions().items():
            if self.action == "delete":
                yield Problem((field,), f'"delete" always waits until the object is gone. Remove "{field}".')
            else:
                yield from (Problem((field,), f'"{field}" {complaint}') for complaint in conditions.check(condition))

    def _conditions(self) -> dict[str, str]:
        written = {"until": self.until, "failIf": self.fail_if}
        return {field: condition for field, condition in written.items() if condition is not None}

    def _check_manifest(self) -> Iterator[Problem]:
        manifest = self.manifest
        if _is_an_expression(manifest):
            return
        if not isinstance(manifest, dict):
            fix = 'Remove the "|" after it, so that no data can change its shape.' * isinstance(manifest, str)
            yield Problem((), f'"manifest" must be one object, as a map, or one whole expression. {fix}'.strip())
            return
        for field in ("apiVersion", "kind"):
            if not isinstance(manifest.get(field), str):
                yield Problem((), f'the manifest needs its "{field}".')
        if not _is_an_expression(metadata := manifest.get("metadata")):
            names = {"name", "generateName"} & (metadata.keys() if isinstance(metadata, dict) else set())
            if not names:
                yield Problem((), 'the manifest needs its "metadata.name".')
            elif "name" not in names and self.action != "create":
                yield Problem(("metadata",), f'only "create" takes a "generateName". To {self.action}, give a "name".')
        if (manifest.get("apiVersion"), manifest.get("kind")) == ("v1", "Secret"):
            fix = 'Write the Secret from a "run" step that reads its values from "env".'
            for field in filter(manifest.get, _SECRET_FIELDS):
                yield Problem((field,), f"the values of this Secret would be stored in the journal. {fix}")
            if _sets_a_secrets_values(self.operations):
                yield Problem((), f'the values in "operations" would be stored in the journal. {fix}')

    def _check_patch(self) -> Iterator[Problem]:
        given = self.written_among("patchType", "operations") or {}
        if self.action != "patch":
            yield from (Problem((field,), f'"{field}" is only for action: patch. Remove it.') for field in given)
        elif len(given) > 1:
            yield Problem(("patchType",), '"operations" are always a JSON Patch. Remove "patchType".')
        elif given.get("operations") is not None:
            if not (isinstance(self.operations, list) or _is_an_expression(self.operations)):
                found = values.type_name(self.operations)
                yield Problem(("operations",), f'"operations" must be a list of {{op, path, value}}, not a {found}.')
            for field in sorted(self.manifest.keys() if isinstance(self.manifest, dict) else ()):
                if field not in ("apiVersion", "kind", "metadata"):
                    yield Problem(("manifest", field), f'beside "operations", "{field}" has no effect. Remove it.')


def _sets_a_secrets_values(operations: Json) -> bool:
    listed = operations if isinstance(operations, list) else ()
    paths = (str(each.get("path")) for each in listed if isinstance(each, dict) and "value" in each)
    return any(path.removeprefix("/").partition("/")[0] in ("", *_SECRET_FIELDS) for path in paths)


def _is_an_expression(template: Json) -> bool:
    return isinstance(template, str) and template.startswith(OPEN) and template.rstrip().endswith("}}")
