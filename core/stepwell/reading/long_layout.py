"""Rows of JSON as one entry per value, and back, with nothing lost."""

import json
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stepwell.kernel.records.decoding import dump, parse, spell_floats
from stepwell.reading.columns import cells, kinds
from stepwell.reading.columns.arrays import from_numpy, from_texts
from stepwell.reading.columns.arrow_reader import MAX_KEYS, ArrowReader
from stepwell.reading.columns.block import Column
from stepwell.reading.columns.cells import Decoded
from stepwell.reading.columns.decoder import kinds_of
from stepwell.reading.columns.scan import PAYLOAD_SEPARATOR, Chunk
from stepwell.reading.columns.template_reader import TemplateReader
from stepwell.reading.key_lists import KeyPath

_LESSON_BYTES, _CHUNK_BYTES = 16 << 10, 2 << 20
_SEPARATOR = PAYLOAD_SEPARATOR.decode()
_INTEGER = r":\s*-?\d+\s*[,}]"


class Tag:
    """What a value is. The first three have a double, and LONG and OTHER their JSON."""

    FLOAT, INT, LONG, OTHER, NONE = cells.FLOAT, cells.INT, cells.LONG, cells.OTHER, 16


class Values(NamedTuple):
    """What some rows logged. But for `paths`, each field has one entry per value."""

    paths: Sequence[KeyPath]  # in order of first use
    keys: NDArray[Any]  # places in `paths`
    rows: NDArray[Any]
    doubles: NDArray[np.float64]
    tags: NDArray[np.uint8]
    texts: pa.Array

    def at(self, places: NDArray[Any]) -> "Values":
        is_bare = self.texts.null_count == len(self.texts)
        texts = _no_texts(len(places)) if is_bare else self.texts.take(from_numpy(places))
        keys, rows, doubles, tags = (each[places] for each in self[1:5])
        return Values(self.paths, keys, rows, doubles, tags, texts)


class _ExactArrowReader(ArrowReader):
    def decode(self, chunk: Chunk) -> Decoded | None:
        """Return None also if an integer came where floats were expected."""
        if (columns := self._columns(chunk)) is None:
            return None
        decoded = cells.from_columns(chunk.rows, columns)
        found, doubtful = decoded.cells, np.zeros(chunk.rows, np.bool_)
        is_whole = (found.tags == Tag.FLOAT) & (found.values == np.floor(found.values))
        doubtful[found.rows[is_whole]] = True
        if doubtful.any():
            whole = pa.Array.from_buffers(
                pa.binary(),
                1,
                [
                    None,
                    *map(
                        pa.py_buffer, (np.array([0, len(chunk.payloads)], np.int32), chunk.payloads)
                    ),
                ],
            )
            rows = pc.split_pattern(whole, _SEPARATOR).flatten().filter(from_numpy(doubtful))
            integers = np.count_nonzero(found.tags[doubtful[found.rows]] & (Tag.INT | Tag.LONG))
            if pc.sum(pc.count_substring_regex(rows, _INTEGER)).as_py() != integers:
                return None
        return decoded


def values_of(payloads: Sequence[str]) -> Values:
    """Decode rows. One that holds no JSON object has no values."""
    parts = [
        (start, _flattened(decoded, payloads[start : start + decoded.length]))
        for start, decoded in _decoded(payloads)
    ]
    return joined([part._replace(rows=part.rows + start) for start, part in parts])


def _decoded(payloads: Sequence[str]) -> Iterator[tuple[int, Decoded]]:
    exact, quick = TemplateReader(), _ExactArrowReader({})
    ends = np.fromiter(map(len, payloads), np.int64, len(payloads)).cumsum()
    start, size = 0, _LESSON_BYTES
    while start < len(payloads):
        stop = int(ends.searchsorted(ends[start] + size, "right"))
        rows = payloads[start : min(stop, start + cells.MAX_ROWS - 1)]
        chunk = Chunk(0, 0, len(rows), _SEPARATOR.join(rows).encode(), {})
        if (decoded := quick.decode(chunk)) is None:
            decoded = cells.joined(exact.decode(chunk)[0])
            if len(decoded.keys) <= MAX_KEYS:
                others = {path: column.kind for path, column in decoded.others.items()}
                known = kinds_of(decoded.keys, decoded.cells.group_tags(), others)
                quick = _ExactArrowReader(quick.taught(known, len(rows))._known)
        yield start, decoded
        start, size = start + len(rows), _CHUNK_BYTES


def _flattened(decoded: Decoded, payloads: Sequence[str]) -> Values:
    found, paths = decoded.cells, decoded.keys.paths
    keys = np.arange(len(paths), dtype=np.int32).repeat(found.counts)
    rows, tags, texts = found.rows.astype(np.int32), found.tags, _no_texts(len(keys))
    if decoded.others:
        parsed: dict[int, Any] = {}
        listed = [
            text
            for path in paths
            if path in decoded.others
            for text in _texts(path, decoded.others[path], payloads, parsed)
        ]
        places = np.flatnonzero(tags >= Tag.LONG)
        texts = Column(kinds.JSON, places, from_texts(listed)).spread(len(keys))
        # Arrow's reader tags a whole column, whose smaller integers a double does hold.
        is_small = (tags == Tag.LONG) & (np.abs(found.values) < kinds.MAX_EXACT_INT)
        tags = np.where(is_small, Tag.INT, tags).astype(np.uint8)
        texts = pc.if_else(from_numpy(is_small), _no_texts(len(keys)), texts)
    parts = [Values(paths, keys, rows, found.values, tags, texts)]
    for path, where in decoded.nulls.items():
        count = len(where)
        blank = np.zeros(count), np.full(count, Tag.NONE, np.uint8), _no_texts(count)
        parts.append(Values([path], np.zeros(count, np.int32), where.astype(np.int32), *blank))
    return joined(parts)


def _texts(
    path: KeyPath, column: Column, payloads: Sequence[str], parsed: dict[int, Any]
) -> list[str]:
    """Spell values as JSON. Lists are parsed again, since a column has one type for their items."""
    if column.kind in (kinds.BOOL, kinds.LONG, kinds.TEXT):
        return list(map(dump, column.values.to_pylist()))
    rows = column.positions().tolist()
    parsed.update({row: _parsed(payloads[row]) for row in rows if row not in parsed})
    return [dump(reduce(getitem, path, parsed[row])) for row in rows]


def _parsed(payload: str) -> Any:
    try:
        return parse(payload)
    except ValueError:  # another program wrote a bare NaN
        return json.loads(payload, parse_constant=str)


def _no_texts(count: int) -> pa.Array:
    return pa.nulls(count, pa.string())


def joined(parts: Sequence[Values]) -> Values:
    """Put values after values. Their row numbers stay as they are."""
    if len(parts) == 1:
        return parts[0]
    places: dict[KeyPath, int] = {}
    keys, last, codes = [], None, np.zeros(0, np.int32)
    for part in parts:
        if part.paths != last:
            last = part.paths
            codes = np.array([places.setdefault(path, len(places)) for path in last], np.int32)
        keys.append(codes[part.keys])
    rows, doubles, tags = (np.concatenate([part[at] for part in parts]) for at in (2, 3, 4))
    texts = pa.concat_arrays([part.texts for part in parts])
    return Values(list(places), np.concatenate(keys), rows, doubles, tags, texts)


def as_payloads(values: Values, count: int) -> list[str]:
    """Reverse `values_of`, for so many rows. Keys come in order of first use."""
    values = values.at(values.keys.argsort(kind="stable"))
    items, rows = _items(values), values.rows.tolist()
    documents: list[dict[str, Any]] = [{} for _ in range(count)]
    ends = np.bincount(values.keys, minlength=len(values.paths)).cumsum().tolist()
    for (*parents, key), start, stop in zip(values.paths, [0, *ends], ends, strict=False):
        holders = map(documents.__getitem__, rows[start:stop])
        for parent in parents:
            holders = iter([holder.setdefault(parent, {}) for holder in holders])  # type: ignore[assignment]
        for holder, item in zip(holders, items[start:stop], strict=True):
            holder[key] = item
    return [orjson.dumps(document).decode() for document in documents]


def _items(values: Values) -> list[Any]:
    items, tags = values.doubles.astype(object), values.tags
    items[tags == Tag.INT] = values.doubles[tags == Tag.INT].astype(np.int64)
    items[tags == Tag.NONE] = None
    listed: list[Any] = items.tolist()
    for place in np.flatnonzero((tags == Tag.FLOAT) & ~np.isfinite(values.doubles)).tolist():
        listed[place] = spell_floats(listed[place])
    spelled = np.flatnonzero(tags & (Tag.LONG | Tag.OTHER))
    texts = values.texts.take(from_numpy(spelled)).to_pylist()
    for place, text in zip(spelled.tolist(), texts, strict=True):
        listed[place] = orjson.Fragment(text)
    return listed
