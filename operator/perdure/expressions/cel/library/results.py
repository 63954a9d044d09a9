"""Turns the result of an expression into JSON."""

import base64
import math

from perdure.expressions.cel.budget import Budget
from perdure.expressions.cel.datatypes import Duration, Optional, Timestamp, Type, UInt, Value, key_text
from perdure.expressions.cel.library import times
from perdure.primitives import limits, values
from perdure.primitives.values import BadValueError, Json


class JsonWriter:
    """Keeps count across results, so that many reads of one large value are refused before they fill the memory."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._size = 0
        """No more than the size of the JSON so far."""

    def write(self, value: Value, depth: int = 0) -> Json:
        if value is None or type(value) is bool or (type(value) is int and value.bit_length() <= 64):
            return value
        match value:
            case str():
                self._budget.scan(len(value))
                self._grow(len(value))
            case UInt():
                return int(value)
            case int():
                self._budget.spend(value.bit_length() // 8)
                self._grow(value.bit_length() // 4)
            case float() if not math.isfinite(value):
                raise values.not_finite()
            case list():
                self._enter(depth, len(value))
                return [self.write(item, depth + 1) for item in value]
            case dict():
                self._enter(depth, len(value))
                return self._object(value, depth + 1)
            case bytes():
                return self.write(base64.b64encode(value).decode())
            case Timestamp():
                self._budget.spend(times.STEPS)
                return self.write(times.timestamp_text(value, widths=(6, 9)))
            case Duration():
                self._budget.spend(times.STEPS)
                return self.write(times.duration_text(value, widths=range(1, 10)))
            case Optional():
                raise BadValueError(f"{'holds' if depth else 'is'} an optional. End it with .orValue(fallback)")
            case Type():
                raise BadValueError(f"{'holds' if depth else 'is'} a type, which JSON cannot express")
        return value

    def _object(self, mapping: dict[Value, Value], depth: int) -> dict[str, Json]:
        written = {}
        for key, item in mapping.items():
            if (name := self.write(key_text(key))) in written:
                raise BadValueError(f'has two keys that JSON writes alike, as "{name}"')
            written[name] = self.write(item, depth)
        return written

    def _enter(self, depth: int, children: int) -> None:
        self._grow(2 * children)
        self._budget.descend(depth, children)

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > limits.VALUE_BYTES:
            raise values.too_large()
