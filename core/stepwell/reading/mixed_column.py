"""A column whose cells differ in type, as one Arrow array for each type.

So a cell is compared as what it is, whatever its neighbours are, and no value is rounded.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from stepwell.kernel.records.decoding import NON_FINITE, decode, dump
from stepwell.kernel.records.encoding import storable_text
from stepwell.reading.columns.arrays import from_numpy
from stepwell.reading.columns.block import Rows
from stepwell.reading.columns.kinds import MAX_EXACT_INT
from stepwell.reading.columns.typed import typed_column

BOOL, INT, FLOAT, TEXT = "bool", "int", "float", "text"
HUGE = "huge"  # the digits of an integer beyond 64 bits
JSON = "json"  # a list, a dict or a rich value
WORDS = "words"  # what such a cell reads as, without its field names and paths

_TYPES = {BOOL: pa.bool_(), INT: pa.int64(), FLOAT: pa.float64()}
LANES = {bool: BOOL, int: INT, float: FLOAT, str: TEXT}


class MixedColumn(NamedTuple):
    """Each lane is as long as the column, and null where a cell has another type or is missing."""

    length: int
    lanes: dict[str, pa.Array]

    @classmethod
    def of(cls, values: list[Any]) -> "MixedColumn":
        """Take values as they are stored, with non-finite floats spelled out."""
        types = set(map(type, values))
        if str in types and any(word in values for word in NON_FINITE):
            values = [NON_FINITE.get(v, v) if type(v) is str else v for v in values]
            types = set(map(type, values))
        types.discard(type(None))
        lanes: dict[str, pa.Array] = {}
        for kind in filter(types.__contains__, LANES):
            own = values if len(types) == 1 else [v if type(v) is kind else None for v in values]
            lanes |= _integers(own) if kind is int else {LANES[kind]: _array(own, LANES[kind])}
        if types - LANES.keys():
            nested = [v if type(v) in (list, dict) else None for v in values]
            lanes[JSON] = _array([None if v is None else _json(v) for v in nested], JSON)
            words = [None if v is None else "\n".join(_words([v])) for v in nested]
            lanes[WORDS] = _array(words, WORDS)
        return cls(len(values), lanes)

    def take(self, places: Rows) -> "MixedColumn":
        if len(places) == self.length and (places[1:] > places[:-1]).all():
            return self
        chosen = from_numpy(places)
        return MixedColumn(len(places), {n: a.take(chosen) for n, a in self.lanes.items()})

    def values(self, json_as_text: bool = False) -> list[Any]:
        found: list[Any] = [None] * self.length
        for name, lane in self.lanes.items():
            if name == WORDS:
                continue
            own = lane.to_pylist()
            if name == HUGE or (name == JSON and not json_as_text):
                own = [text and decode(text) for text in own]
            if not lane.null_count:
                return list(own)
            found = [old if new is None else new for old, new in zip(found, own, strict=True)]
        return found

    def for_sql(self) -> list[Any]:
        """Give values that SQLite holds. It turns NaN into NULL, and has no larger integers."""
        values = self.values(json_as_text=True)
        if HUGE in self.lanes:
            digits = self.lanes[HUGE].to_pylist()
            return [text or value for text, value in zip(digits, values, strict=True)]
        return values


def lane_type(lane: str) -> pa.DataType:
    return _TYPES.get(lane, pa.string())


def unified(parts: Sequence[MixedColumn], otherwise: Collection[str]) -> pa.ChunkedArray:
    """Join columns in the type that `typed_column` would choose for their values.

    If they have none, it is the type for the lanes `otherwise`.
    """
    filled = {n for part in parts for n, lane in part.lanes.items() if lane.null_count < len(lane)}
    lanes = (filled or set(otherwise)) - {WORDS}
    if lanes == {INT, FLOAT} and all(_fits_floats(part.lanes.get(INT)) for part in parts):
        kind = pa.float64()
    elif len(lanes) == 1:
        kind = lane_type(*lanes)
    else:
        kind = pa.string()
    return pa.chunked_array([_as_type(part, lanes, kind) for part in parts], kind)


def _as_type(part: MixedColumn, lanes: set[str], kind: pa.DataType) -> pa.Array:
    own = [lane for name, lane in part.lanes.items() if name in lanes]
    if kind == pa.string() and any(lane.type != kind for lane in own):
        return typed_column(["", *part.values(json_as_text=True)])[1:]  # "" makes them all text
    own = [lane.cast(kind) for lane in own] or [pa.nulls(part.length, kind)]
    return own[0] if len(own) == 1 else pc.coalesce(*own)


def _fits_floats(integers: pa.Array | None) -> bool:
    ends = () if integers is None else pc.min_max(integers).as_py().values()
    return all(abs(end or 0) <= MAX_EXACT_INT for end in ends)


def _array(values: list[Any], lane: str) -> pa.Array:
    try:
        return pa.array(values, lane_type(lane))
    except UnicodeEncodeError:  # another program stored half a character
        return pa.array([text and storable_text(text) for text in values], pa.string())


def _integers(values: list[Any]) -> dict[str, pa.Array]:
    try:
        return {INT: _array(values, INT)}
    except OverflowError:
        fits = [v is None or -(1 << 63) <= v < 1 << 63 for v in values]
        pairs = list(zip(values, fits, strict=True))
        return {
            INT: _array([v if fit else None for v, fit in pairs], INT),
            HUGE: _array([None if fit else str(v) for v, fit in pairs], HUGE),
        }


def _json(value: Any) -> str:
    try:
        return orjson.dumps(value).decode()
    except TypeError:  # it has an integer beyond 64 bits
        return dump(value)


def _words(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if type(value) is dict:
            is_rich = "_type" in value
            yield from _words(map(value.get, ("caption", "_value")) if is_rich else value.values())
        elif type(value) is list:
            yield from _words(value)
        elif value is not None:
            yield str(value)
