"""What every kind of step has to say about itself.

A kind is one subclass, with the fields that users write under its name. Validation and the compiler ask it everything
else, so a kind that runs in a worker needs no code anywhere else in the operator.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar, Final

from perdure.core.model.plan import CALLS_AN_EFFECT, Conversion
from perdure.expressions.templates import OPEN, VARIABLES
from perdure.primitives.problems import Problem
from perdure.primitives.values import BadValueError, Json, Path
from perdure.spec.fields.base import Model
from perdure.spec.fields.env import EnvRef

LOOKS_LIKE_AN_EXPRESSION: Final = re.compile(rf"\$\{{\{{\s*(?:{'|'.join(VARIABLES)})\b")


class Action(Model):
    advice: ClassVar[Mapping[str, str]] = {}
    """For a kind that runs in the engine: what to write in place of a worker's field, or under "*" of any."""
    settings: ClassVar[frozenset[str]] = frozenset()
    """For a kind that runs in the engine: those of a worker's fields that it takes too."""

    def templates(self) -> Json:
        """Those of its fields in which expressions are evaluated. None if there are none."""
        return None

    def check(self) -> Iterator[Problem]:
        """What is wrong with its fields, beyond their shape."""
        return iter(())

    @property
    def callees(self) -> list[str]:
        """The Workflows that it may start."""
        return []


class WorkerAction(Action):
    """A kind that runs in a worker. `perdure_worker._agent.runners.RUNNERS` has its other half."""

    runs_user_code: ClassVar[bool] = False
    """If not, it runs Perdure's own code, and so always in the worker image."""
    records_effects: ClassVar[bool] = False
    reattaches: ClassVar[bool] = False
    """Whether the next worker goes on with the side effect of a lost one, and does not repeat it."""
    default_timeout: ClassVar[float | None] = None
    credential_field: ClassVar[str] = ""
    """The field that `credentials` come from."""

    @property
    def has_side_effects(self) -> bool:
        """The default of the step's `sideEffects`."""
        return False

    @property
    def overwrites(self) -> bool:
        """Whether it changes something outside, in a way that is safe to repeat."""
        return False

    @property
    def calls_an_effect(self) -> bool:
        """As far as its own text tells."""
        return self.runs_user_code and CALLS_AN_EFFECT.search(str(self.written())) is not None

    def may_compensate(self, side_effects: bool) -> bool:
        """Whether it could, in `finally`, take back what another step has done."""
        return True

    def conversions(self) -> dict[str, Conversion]:
        """What is done with each of these fields once it is evaluated."""
        return {}

    def credentials(self) -> dict[str, EnvRef]:
        """The variables that its runner reads from Secrets."""
        return {}

    def unseen_inputs(self) -> Iterator[str]:
        """What its output depends on that no cache key can hold, as the end of a sentence."""
        return iter(())

    def check_input(self, template: Json) -> Iterator[Problem]:
        """What is wrong with the step's `input`."""
        return iter(())

    def compile(self) -> dict[str, Json]:
        """Its fields for the runner, with their defaults."""
        return {name: value for name, value in self.model_dump(mode="json").items() if value} | self.written()

    def written_among(self, *names: str) -> Json:
        return {name: value for name, value in self.written().items() if name in names} or None


def check_condition(path: Path, condition: bool | str | None) -> Iterator[Problem]:
    if isinstance(condition, str) and not (condition.startswith(OPEN) and condition.endswith("}}")):
        fixed = condition.replace(OPEN, "").replace("}}", "").strip()
        yield Problem(path, f'"{path[-1]}" must be one whole expression. Write: {OPEN} {fixed} }}}}')


def check_literal(field: str, template: Json, read: Callable[[Json], object]) -> Iterator[Problem]:
    try:
        if template is not None and not (isinstance(template, str) and OPEN in template):
            read(template)
    except BadValueError as error:
        is_bare = isinstance(template, str) and re.match(rf"(?:{'|'.join(VARIABLES)})\b", template)
        fix = f" For an expression, write: {OPEN} {template[:80]} }}}}" if is_bare else ""
        yield Problem((field,), f'"{field}" {error}.{fix}')
