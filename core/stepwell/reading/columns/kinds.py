"""Chooses a column's type so that no value changes. Arrow's own inference can round or guess."""

from collections.abc import Iterable, Sequence
from functools import cache, reduce
from itertools import chain, compress
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from stepwell.kernel.records.decoding import NON_FINITE, dump, parse, spell_floats
from stepwell.reading.columns.arrays import from_numpy, from_texts

# A name below, ("list", kind), or ("struct", (field, kind), ...).
ValueKind = str | tuple[Any, ...]

NULL, BOOL, INT, FLOAT, TEXT = "null", "bool", "int", "float", "text"
LONG = "long"  # an int that a float would round
JSON = "json"  # values that share no type, each as JSON text

MAX_EXACT_INT = 1 << 53
MAX_NESTING = 16  # Parquet readers refuse schemas that are much deeper

_LONGEST_NUMBER = max(map(len, NON_FINITE))  # longer texts need no hashing
_SIMPLE = {type(None): NULL, bool: BOOL, float: FLOAT}
_WIDER = {frozenset((INT, FLOAT)): FLOAT, frozenset((INT, LONG)): LONG}
_NUMPY_TYPES = {BOOL: np.bool_, INT: np.int64, LONG: np.int64, FLOAT: np.float64}
_ARROW_TYPES = {
    NULL: pa.null(),
    BOOL: pa.bool_(),
    INT: pa.int64(),
    LONG: pa.int64(),
    FLOAT: pa.float64(),
    TEXT: pa.string(),
    JSON: pa.string(),
}


def kind_of_all(values: Sequence[Any], depth: int = 0) -> ValueKind:
    if (types := set(map(type, values))) == {float}:
        return FLOAT
    kinds: set[ValueKind] = {_SIMPLE[each] for each in types if each in _SIMPLE}
    for each in types - _SIMPLE.keys():
        chosen = values if len(types) == 1 else [v for v in values if type(v) is each]
        kinds.update(_kinds_of(each, chosen, depth))
    return common_kind(kinds)


def _kinds_of(cls: type, values: Sequence[Any], depth: int) -> Sequence[ValueKind]:
    if cls is int:
        return [kind_of_range(min(values), max(values))]
    if cls is str:
        words = {word for word in values if len(word) <= _LONGEST_NUMBER}
        has_text = words - NON_FINITE.keys() or max(map(len, values)) > _LONGEST_NUMBER
        return [FLOAT] * bool(NON_FINITE.keys() & words) + [TEXT] * bool(has_text)
    if depth >= MAX_NESTING:
        return [JSON]
    if cls is list:
        item = kind_of_all(list(chain.from_iterable(values)), depth + 1)
        return [JSON if item == JSON else ("list", item)]
    # Dicts inside lists. A struct cannot tell a missing field from a null one.
    if not values[0] or set(map(len, values)) != {len(values[0])}:
        return [JSON]
    try:
        columns = {key: list(map(itemgetter(key), values)) for key in values[0]}
    except KeyError:
        return [JSON]
    fields = [(key, kind_of_all(column, depth + 1)) for key, column in columns.items()]
    return [JSON if any(kind == JSON for _, kind in fields) else ("struct", *fields)]


def kind_of_range(lowest: int, highest: int) -> ValueKind:
    if lowest >= -MAX_EXACT_INT and highest <= MAX_EXACT_INT:
        return INT
    return LONG if lowest >= -(1 << 63) and highest < 1 << 63 else JSON


def common_kind(kinds: Iterable[ValueKind]) -> ValueKind:
    return reduce(_merged, [NULL, *kinds])


def _merged(one: ValueKind, other: ValueKind) -> ValueKind:
    if other in (one, NULL):
        return one
    if one == NULL:
        return other
    if isinstance(one, str) or isinstance(other, str):
        return _WIDER.get(frozenset((one, other)), JSON)  # type: ignore[arg-type]
    if one[0] == other[0] == "list":
        item = _merged(one[1], other[1])
        return JSON if item == JSON else ("list", item)
    if one[0] == other[0] and (ours := dict(one[1:])).keys() == (theirs := dict(other[1:])).keys():
        fields = [(key, _merged(kind, theirs[key])) for key, kind in ours.items()]
        return JSON if any(kind == JSON for _, kind in fields) else ("struct", *fields)
    return JSON


@cache
def arrow_type(kind: ValueKind) -> pa.DataType:
    if isinstance(kind, str):
        return _ARROW_TYPES[kind]
    if kind[0] == "list":
        return pa.list_(arrow_type(kind[1]))
    return pa.struct([(key, arrow_type(field)) for key, field in kind[1:]])


def to_array(values: list[Any], kind: ValueKind) -> pa.Array:
    """An array from values in their stored form."""
    if kind in (TEXT, JSON):
        return from_texts(values if kind == TEXT else list(map(dump, values)))
    if kind in _NUMPY_TYPES:  # numpy reads "NaN" and "Infinity" as floats
        return from_numpy(np.array(values, _NUMPY_TYPES[kind]))
    if kind == NULL:
        return pa.nulls(len(values))
    if kind[0] == "list":
        offsets = from_numpy(np.cumsum([0, *map(len, values)]).astype(np.int32))
        return pa.ListArray.from_arrays(offsets, _inner(list(chain.from_iterable(values)), kind[1]))
    fields: Any = kind[1:]
    columns = [_inner(list(map(itemgetter(key), values)), field) for key, field in fields]
    return pa.StructArray.from_arrays(columns, [key for key, _ in fields])


def _inner(values: list[Any], kind: ValueKind) -> pa.Array:
    """As `to_array`, for the contents of lists and dicts, which may be None."""
    if None not in values:
        return to_array(values, kind)
    is_there = np.array([value is not None for value in values])
    there = to_array(list(compress(values, is_there)), kind)
    return there.take(from_numpy(is_there.cumsum() - 1, is_there))


def to_stored(array: pa.Array, kind: ValueKind) -> list[Any]:
    """The reverse of `to_array`."""
    values = array.to_pylist()
    return [parse(text) for text in values] if kind == JSON else list(spell_floats(values))


def converted(array: pa.Array, kind: ValueKind, wider: ValueKind) -> pa.Array:
    if kind == wider:
        return array
    if kind == NULL:
        return pa.nulls(len(array), arrow_type(wider))
    if isinstance(wider, tuple) or wider == JSON:
        return to_array(to_stored(array, kind), wider)
    return array.cast(arrow_type(wider))
