"""Arrow arrays to and from numpy and Python, by their buffers.

Arrow's own conversions import pandas, if it is installed, which takes longer than most reads.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

_NULLS_LENGTH = 1 << 16
_FLOAT = pa.float64()


def to_numpy(array: pa.Array) -> Any:
    """A view of numbers or times that has no nulls."""
    width = array.type.bit_width // 8
    dtype = "f8" if array.type == _FLOAT else f"i{width}"
    if not len(array):
        return np.zeros(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * width)


def from_numpy(array: Any, valid: Any = None) -> pa.Array:
    """Null where `valid` is given and false."""
    data = _bits(array) if array.dtype.kind == "b" else pa.py_buffer(np.ascontiguousarray(array))
    validity = None if valid is None else _bits(valid)
    return pa.Array.from_buffers(_arrow_type(array.dtype), len(array), [validity, data])


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def nulls(length: int, type: pa.DataType) -> list[pa.Array]:
    """Chunks that add up to `length`, and take no memory of their own."""
    shared = _shared_nulls(type)
    return [shared.slice(0, left) for left in range(length, 0, -_NULLS_LENGTH)]


def _bits(flags: Any) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


@cache
def _arrow_type(dtype: Any) -> pa.DataType:
    return pa.from_numpy_dtype(dtype)


@lru_cache(16)
def _shared_nulls(type: pa.DataType) -> pa.Array:
    return pa.nulls(_NULLS_LENGTH, type)
