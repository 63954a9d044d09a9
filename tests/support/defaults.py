"""Changes the defaults of the manifest models, as a later release might."""

import contextlib
import typing

import pytest

from perdure import compiler
from perdure.spec.fields.base import Model
from perdure.spec.resources.workflow import WorkflowSpec


@contextlib.contextmanager
def changed_defaults(changes):
    """`changes` has the new defaults of each model, by the name of a field or of a class variable."""
    _rebuild()
    try:
        with pytest.MonkeyPatch.context() as patch:
            for model, defaults in changes.items():
                for name, default in defaults.items():
                    where = (model.model_fields[name], "default") if name in model.model_fields else (model, name)
                    patch.setattr(*where, default)
            _rebuild()
            yield
    finally:
        _rebuild()


def _rebuild():
    """Pydantic copies a model's defaults into the schema of every model that contains it."""
    models = list(_inner_first(WorkflowSpec, set()))
    # All of them first. A loop and a step contain each other, and either would take the other's old schema.
    for model in models:
        del model.__pydantic_core_schema__
    for model in models:
        for field in model.model_fields.values():
            if isinstance(field.default, Model):
                field.default = type(field.default)()
        model.model_rebuild(force=True)
    compiler.compile_workflow.cache_clear()


def _inner_first(annotation, seen):
    if not (isinstance(annotation, type) and issubclass(annotation, Model)):
        for argument in typing.get_args(annotation):
            yield from _inner_first(argument, seen)
    elif annotation not in seen:
        seen.add(annotation)
        annotation.model_rebuild()  # Resolves its forward references.
        for field in annotation.model_fields.values():
            yield from _inner_first(field.annotation, seen)
        yield annotation
