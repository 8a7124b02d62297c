"""The rules on cells: which meet a condition, which have a text, how they sort, which are equal."""

import math
import operator
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stepwell.reading.columns.arrays import from_numpy, to_numpy
from stepwell.reading.columns.block import Rows
from stepwell.reading.filters import ORDERING, Condition
from stepwell.reading.mixed_column import BOOL, FLOAT, HUGE, INT, JSON, TEXT, WORDS, MixedColumn

Flags = NDArray[np.bool_]
Placed = tuple[Rows, MixedColumn]  # some cells of a long column, and their places in it

_NUMBERS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_TEXTS = {"=": "equal", "<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
_PART_OF_A_NUMBER = re.compile(r"[-+.e\d]+")
# The floats nearest to integers stay finite, and those of INT can be turned back.
_LIMITS = {INT: (None, float((1 << 63) - 1024)), HUGE: (-sys.float_info.max, sys.float_info.max)}
_NUMBER, _TEXT, _NAN, _MISSING = range(4)  # the order of cells, in either direction
_SORTED_AT_ONCE = 4096


def meets(column: MixedColumn, condition: Condition) -> Flags:
    """Flag the cells that meet a condition. `!=` and `!~` flag all that `=` and `~` do not."""
    if condition.operator == "~":
        found = contains(column, condition.operand)
    else:
        found = np.zeros(column.length, np.bool_)
        if not condition.is_quoted and condition.operand.lower() in ("none", "null"):
            found = ~_present(column)
        for name, lane in column.lanes.items():
            found |= _lane_meets(name, lane, condition)
    return ~found if condition.is_negated else found


def _lane_meets(name: str, lane: pa.Array, condition: Condition) -> Any:
    sign, operand, number = condition.operator, condition.operand, condition.number
    if name in (TEXT, WORDS):
        is_about_numbers = sign in ORDERING and number is not None
        return not is_about_numbers and _flags(pc.call_function(_TEXTS[sign], [lane, operand]))
    if name == JSON:
        return sign == "=" and _flags(pc.equal(lane, operand))
    if name == BOOL and not condition.is_quoted and operand.lower() in ("true", "false"):
        return _flags(pc.equal(lane, operand.lower() == "true"))
    if number is None:
        return False
    if name == HUGE:
        return np.array([bool(v) and _NUMBERS[sign](int(v), number) for v in lane.to_pylist()])
    if name == FLOAT and sign == "=" and operand.lower().endswith("nan"):
        return _flags(pc.is_nan(lane))
    if name == FLOAT:
        return _valid(lane) & _NUMBERS[sign](to_numpy(lane), float(operand))
    return _valid(lane) & _integers_meet(to_numpy(lane.cast(pa.int64())), sign, number)


def _integers_meet(values: Rows, sign: str, number: float) -> Any:
    """Compare without turning the integers into floats."""
    if not -(1 << 63) <= number < 1 << 63:
        return _NUMBERS[sign](0, number)
    bound = math.ceil(number) if sign in ("<", ">=") else math.floor(number)
    return (sign != "=" or bound == number) and _NUMBERS[sign](values, bound)


def contains(column: MixedColumn, text: str) -> Flags:
    """Flag the cells that read as something with this text in it, in any letter case."""
    found = np.zeros(column.length, np.bool_)
    for name, lane in column.lanes.items():
        if name in searched_lanes(text):
            cells = lane.cast(pa.string())
            # Taken as bytes, they are searched four times as fast.
            cells = cells.view(pa.binary()) if text.isascii() else cells
            found |= _flags(pc.match_substring(cells, text, ignore_case=True))
    return found


def searched_lanes(text: str) -> set[str]:
    may_be_number = _PART_OF_A_NUMBER.fullmatch(text.lower()) or text.lower() in ("nan", "inf")
    return {TEXT, WORDS, INT, FLOAT, HUGE} if may_be_number else {TEXT, WORDS}


def numbers(column: MixedColumn) -> NDArray[np.float64]:
    """Give the nearest floats, with 1 for true, and NaN for a cell that is no number."""
    found = np.full(column.length, np.nan)
    for name, lane in column.lanes.items():
        if name in (BOOL, INT, FLOAT, HUGE):
            own = to_numpy(lane.cast(pa.float64(), safe=False))
            limits = _LIMITS.get(name)
            np.copyto(found, own.clip(*limits) if limits else own, where=_valid(lane))
    return found


def identities(column: MixedColumn) -> Rows:
    """Give a 64-bit hash that equal cells share within this process, and 0 for a missing cell."""
    values = column.values(json_as_text=True)
    if column.lanes.keys() != {TEXT}:
        values = [v if type(v) is str else (repr(_whole(v)),) for v in values]
    # The hash of "" is 0.
    return np.where(_present(column), np.fromiter(map(hash, values), np.int64) | 1, 0)


def _whole(value: Any) -> Any:
    return int(value) if type(value) is float and value.is_integer() else value


def in_order(parts: Iterable[Placed], length: int, descending: bool, count: int | None) -> Rows:
    """List the places of the first `count` cells: numbers, then text, NaN and missing cells.

    Equal cells keep their order. Only the text that can still be among the first is held.
    """
    count = length if count is None else min(count, length)
    ranks, nearest = np.full(length, _MISSING, np.int8), np.zeros(length)
    rests = np.zeros(length, np.int64)  # they tell integers apart that have one nearest float
    texts, huge = _FirstTexts(count, descending), dict[int, int]()
    for places, column in parts if count else ():
        nearest[places] = own = numbers(column)
        ranks[places[_present(column)]] = _NAN
        ranks[places[~np.isnan(own)]] = _NUMBER
        for name, lane in column.lanes.items():
            valid = _valid(lane)
            if name == INT:
                rests[places[valid]] = to_numpy(lane)[valid] - own[valid].astype(np.int64)
            elif name == HUGE:
                digits = lane.drop_null().to_pylist()
                huge.update(zip(places[valid].tolist(), map(int, digits), strict=True))
            elif name in (TEXT, WORDS):
                ranks[places[valid]] = _TEXT
                texts.add(places, lane)
    numbered = {value: at for at, value in enumerate(sorted({0, *huge.values()}))}
    rests[list(huge)] = [numbered[value] - numbered[0] for value in huge.values()]
    sign, counted = -1 if descending else 1, np.flatnonzero(ranks == _NUMBER)
    first = counted[lowest(sign * nearest[counted], count, sign * rests[counted])]
    others = (np.flatnonzero(ranks == rank)[:count] for rank in (_NAN, _MISSING))
    return np.concatenate([first, texts.places(), *others])[:count]


def lowest(values: NDArray[np.float64], count: int, ties: Rows) -> Rows:
    """List the places of the lowest values. Equal ones go by `ties`, and then keep their order."""
    near = np.arange(len(values))
    if 0 < count < len(values):
        near = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
    keys = [ties[near], values[near]] if ties.any() else [values[near]]
    found: Rows = near[np.lexsort(keys)[:count]]
    return found


class _FirstTexts:
    def __init__(self, count: int, descending: bool) -> None:
        self._count = count
        self._keys = [("text", "descending" if descending else "ascending"), ("place", "ascending")]
        self._precedes = pc.greater if descending else pc.less
        self._held: list[pa.Table] = []
        self._rows = 0
        self._last: tuple[Any, int] | None = None  # of the first `count` so far

    def add(self, places: Rows, texts: pa.Array) -> None:
        kept = _valid(texts)
        if self._last:
            text, place = self._last
            kept = _flags(self._precedes(texts, text))
            kept |= _flags(pc.equal(texts, text)) & (places < place)
        own = texts.filter(from_numpy(kept)).cast(pa.large_string())
        self._held.append(pa.table({"text": own, "place": from_numpy(places[kept])}))
        self._rows += len(own)
        if self._rows > max(2 * self._count, _SORTED_AT_ONCE):
            table = pa.concat_tables(self._held).combine_chunks()
            table = table.take(pc.sort_indices(table, self._keys)[: self._count])
            self._held, self._rows = [table], self._count
            self._last = table["text"][-1].cast(pa.string()), table["place"][-1].as_py()

    def places(self) -> Rows:
        if not self._rows:
            return np.zeros(0, np.int64)
        table = pa.concat_tables(self._held).combine_chunks()
        found: Rows = to_numpy(table["place"].chunk(0).take(pc.sort_indices(table, self._keys)))
        return found


def _present(column: MixedColumn) -> Flags:
    found = np.zeros(column.length, np.bool_)
    for lane in column.lanes.values():
        found |= _valid(lane)
    return found


def _valid(lane: pa.Array) -> Flags:
    return _flags(lane.is_valid()) if lane.null_count else np.ones(len(lane), np.bool_)


def _flags(array: pa.Array) -> Flags:
    """Take null for false."""
    array = array.fill_null(False) if array.null_count else array
    bits = np.unpackbits(np.frombuffer(array.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(np.bool_)
