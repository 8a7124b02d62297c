"""Decodes a chunk of stored JSON exactly, whatever it holds."""

import json
from itertools import pairwise
from typing import Any

import numpy as np

from stepwell.errors import StoreError
from stepwell.reading.columns import kinds, scan
from stepwell.reading.columns.block import Column, KeyPath, Rows
from stepwell.reading.columns.scan import Chunk
from stepwell.records.decoding import parse

Decoded = tuple[dict[KeyPath, Column], dict[KeyPath, Rows]]


def decode_exactly(chunk: Chunk) -> Decoded:
    try:
        rows = parse(b"[%b]" % chunk.payloads.replace(scan.PAYLOAD_SEPARATOR, b","))
    except ValueError:
        rows = []
    if len(rows) != chunk.rows or set(map(type, rows)) != {dict}:
        rows = _decode_one_by_one(chunk)
    decoded: Decoded = ({}, {})
    _transpose(range(chunk.rows), rows, (), decoded, chunk.rows)
    return decoded


def _decode_one_by_one(chunk: Chunk) -> list[Any]:
    """For rows that another program wrote: accepts a bare NaN, and names a row that is not JSON."""
    rows = []
    offsets, digits = chunk.fields["id"]
    ids = (digits[start:stop] for start, stop in pairwise(offsets))
    for row_id, payload in zip(ids, chunk.payloads.split(scan.PAYLOAD_SEPARATOR), strict=False):
        try:
            rows.append(dict(json.loads(payload, parse_constant=str)))
        except (ValueError, TypeError, RecursionError):
            raise StoreError(
                f"The row with id {row_id.decode()} does not hold a JSON object. "
                "Repair or delete it with a SQLite client."
            ) from None
    return rows


def _transpose(indices: Any, rows: list[Any], path: KeyPath, decoded: Decoded, length: int) -> None:
    by_key: dict[str, tuple[list[int], list[Any]]] = {}
    for index, row in zip(indices, rows, strict=True):
        for key, value in row.items():
            try:
                where, values = by_key[key]
            except KeyError:
                where, values = by_key[key] = ([], [])
            where.append(index)
            values.append(value)
    for key, (where, values) in by_key.items():
        _add_column(where, values, (*path, key), decoded, length)


def _add_column(
    where: list[int], values: list[Any], path: KeyPath, decoded: Decoded, length: int
) -> None:
    columns, nulls = decoded
    types = set(map(type, values))
    if dict in types and len(path) < kinds.MAX_NESTING:
        nested, (where, values) = _split(where, values, [type(v) is dict and v for v in values])
        _transpose(*nested, path, decoded, length)
        if not values:
            return
    if type(None) in types:
        (null_rows, _), (where, values) = _split(where, values, [v is None for v in values])
        nulls[path] = np.array(null_rows, np.int64)
    kind = kinds.JSON if dict in set(map(type, values)) else kinds.kind_of_all(values)
    rows = None if len(where) == length else np.array(where, np.int64)
    columns[path] = Column(kind, rows, kinds.to_array(values, kind))


def _split(where: list[int], values: list[Any], chosen: list[Any]) -> list[tuple[Any, Any]]:
    """The rows and values that are chosen, then the others."""
    halves: list[tuple[Any, Any]] = [([], []), ([], [])]
    for index, value, is_chosen in zip(where, values, chosen, strict=True):
        half = halves[not is_chosen]
        half[0].append(index)
        half[1].append(value)
    return halves
