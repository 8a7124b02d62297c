"""Makes an Arrow column of Python values of any types."""

import json
from typing import Any

import pyarrow as pa

from stepwell.kernel.records.decoding import spell_floats

_EXACT_IN_A_FLOAT = 1 << 53
_dumps = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode


def types_of(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def typed_column(values: list[Any]) -> pa.Array:
    """Choose the type that holds every value exactly, or else text, with JSON for what is not."""
    types = types_of(values)
    largest = max((abs(value) for value in values if type(value) is int), default=0)
    if types == {bool}:
        return pa.array(values, pa.bool_())
    if types == {int} and largest < 1 << 63:
        return pa.array(values, pa.int64())
    if types <= {int, float} and largest <= _EXACT_IN_A_FLOAT:
        return pa.array(values, pa.float64())
    return pa.array(list(map(_text, values)), pa.string())


def _text(value: Any) -> str | None:
    spelled = spell_floats(value)
    if spelled is None or type(spelled) is str:
        return spelled
    return repr(spelled) if type(spelled) in (int, float) else _dumps(spelled)
