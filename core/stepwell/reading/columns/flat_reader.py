"""Decodes the commonest rows, flat dicts of numbers, with no JSON parser.

Each value lies between a colon and a comma or brace. What lies between two values names a key, and
takes few forms, so each form is checked once.
"""

import re

import numpy as np
import orjson
import pyarrow as pa

from stepwell.reading.columns import cells, python_reader, spans
from stepwell.reading.columns.arrays import to_numpy
from stepwell.reading.columns.cells import Cells, Decoded
from stepwell.reading.columns.scan import PAYLOAD_SEPARATOR, Chunk
from stepwell.reading.key_lists import KeyList

_BETWEEN = re.compile(rb'(?:,|(?:\}%b)?\{)(".*"):' % PAYLOAD_SEPARATOR)


def decode_flat(chunk: Chunk) -> Decoded | None:
    """Return None unless every row is flat, compact and nearly all numbers."""
    data = chunk.payloads
    if (offsets := _offsets(data)) is None:
        return None
    between = spans.texts_of(data, offsets).view(pa.binary()).dictionary_encode()
    forms = between.dictionary.to_pylist()
    if (names := _names(forms)) is None or not (values := spans.values_in(data, offsets)):
        return None
    place_of = {name: place for place, name in enumerate(dict.fromkeys(names))}
    form_of = to_numpy(between.indices)[::2].astype(np.intp)
    keys = np.array([place_of[name] for name in names], np.min_scalar_type(len(names)))[form_of]
    firsts = np.flatnonzero(np.array([form[0] != ord(",") for form in forms])[form_of])
    if len(firsts) != chunk.rows:
        return None
    rows = np.arange(chunk.rows, dtype=np.uint16).repeat(np.diff(firsts, append=len(keys)))
    order = keys.argsort(kind="stable")
    counts = np.diff(
        keys[order].searchsorted(np.arange(len(place_of), dtype=keys.dtype), "right"), prepend=0
    )
    found = Cells(counts, rows[order], values.doubles[order], values.tags[order])
    if _repeats_a_key(found):
        return None
    others = values.others[keys[values.tags >= cells.LONG].argsort(kind="stable")]
    return python_reader.with_others(chunk.rows, KeyList.of([*zip(place_of)]), found, others)


def _offsets(data: bytes) -> np.ndarray | None:
    codes = np.frombuffer(data, np.uint8)
    starts = np.flatnonzero(codes == ord(":")) + 1
    ends = np.flatnonzero((codes == ord(",")) | (codes == ord("}")))
    if not 0 < len(starts) == len(ends) or data[:1] != b"{" or data[ends[-1] :] != b"}":
        return None
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[1::2], offsets[2::2] = starts, ends
    return offsets if (offsets[1:] > offsets[:-1]).all() else None


def _names(forms: list[bytes]) -> list[str] | None:
    try:
        names = [orjson.loads(found[1]) for form in forms if (found := _BETWEEN.fullmatch(form))]
    except ValueError:
        return None
    return names if len(names) == len(forms) else None


def _repeats_a_key(found: Cells) -> bool:
    is_repeat = found.rows[1:] == found.rows[:-1]
    is_repeat[found.bounds[1:-1] - 1] = False
    return bool(is_repeat.any())
