"""Reads the values of JSON text where they lie, given where each starts and ends.

`offsets` cut the text into what precedes a value, and the value, in turn.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepwell.kernel.records.decoding import parse
from stepwell.reading.columns import cells, kinds, python_reader
from stepwell.reading.columns.arrays import from_numpy, to_numpy

_MOST_OTHERS = 0.05  # the share of values that may be no numbers


class Values(NamedTuple):
    doubles: Any
    tags: Any
    others: Any  # the exact values of those tagged LONG and above


def values_in(data: bytes | memoryview, offsets: Any) -> Values | None:
    """Return None unless each span holds one JSON value, and nearly all are numbers."""
    try:
        return _values_in(data, offsets)
    except ValueError:
        return None


def _values_in(data: bytes | memoryview, offsets: Any) -> Values | None:
    codes, starts = np.frombuffer(data, np.uint8), offsets[1::2]
    firsts = codes.take(starts)
    signed = np.flatnonzero(firsts == ord("-"))
    firsts[signed] = codes[starts[signed] + 1]
    is_number = firsts - np.uint8(ord("0")) < 10
    numbers = texts_of(data, offsets, _odd(is_number))
    values = to_numpy(numbers.cast(pa.float64()))[1::2].copy()
    is_number &= np.abs(values) < kinds.MAX_EXACT_INT
    tags = np.full(len(values), cells.FLOAT, np.uint8)
    if len(whole := np.flatnonzero(is_number & (values == np.floor(values)))):
        digits = pc.ascii_ltrim(numbers.take(from_numpy(2 * whole + 1)), "-")
        tags[whole[to_numpy(pc.indices_nonzero(pc.ascii_is_decimal(digits)))]] = cells.INT
    if not len(odd := np.flatnonzero(~is_number)):
        return Values(values, tags, np.empty(0, object))
    texts = texts_of(data, offsets, _odd(~is_number)).view(pa.binary())
    texts = texts.take(from_numpy(2 * odd + 1)).to_pylist()
    parsed = {text: parse(text) for text in set(texts)}
    items, odd_tags = python_reader.tagged(map(parsed.__getitem__, texts))
    values[odd] = python_reader.doubles_of(items, odd_tags)
    tags[odd] = odd_tags
    others = items[odd_tags >= cells.LONG]
    if len(others) > _MOST_OTHERS * len(values) or any(type(x) is dict and x for x in others):
        return None
    return Values(values, tags, others)


def _odd(chosen: Any) -> Any:
    valid = np.zeros(2 * len(chosen), np.bool_)
    valid[1::2] = chosen
    return np.packbits(valid, bitorder="little")


def texts_of(data: bytes | memoryview, offsets: Any, valid: Any = None) -> pa.Array:
    """View the spans as texts. Those that are not `valid` are null: by default, the values."""
    count = len(offsets) - 1
    bits = b"\x55" * (count // 8 + 1) if valid is None else valid
    buffers = map(pa.py_buffer, (bits, offsets.astype(np.int32, copy=False), data))
    return pa.Array.from_buffers(pa.string(), count, list(buffers))
