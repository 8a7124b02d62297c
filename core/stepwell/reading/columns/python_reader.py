"""Decodes a chunk of stored JSON exactly, whatever it holds."""

import json
from typing import Any

import numpy as np

from stepwell.kernel.records.decoding import parse
from stepwell.reading.columns import kinds, scan
from stepwell.reading.columns.block import Column, KeyPath, Rows
from stepwell.reading.columns.scan import Chunk

Decoded = tuple[dict[KeyPath, Column], dict[KeyPath, Rows]]


def decode_exactly(chunk: Chunk) -> tuple[Decoded, list[int]]:
    """The columns, and the places of any rows that do not hold a JSON object."""
    try:
        rows = parse(b"[%b]" % chunk.payloads.replace(scan.PAYLOAD_SEPARATOR, b","))
    except ValueError:
        rows = []
    if len(rows) != chunk.rows or set(map(type, rows)) != {dict}:
        rows = list(map(_decode_foreign, chunk.payloads.split(scan.PAYLOAD_SEPARATOR)))
    decoded: Decoded = ({}, {})
    _transpose(range(chunk.rows), [row or {} for row in rows], (), decoded, chunk.rows)
    return decoded, [index for index, row in enumerate(rows) if row is None]


def _decode_foreign(payload: bytes) -> dict[str, Any] | None:
    """For a row that another program wrote, perhaps with a bare NaN."""
    try:
        return dict(json.loads(payload, parse_constant=str))
    except (ValueError, TypeError, RecursionError):
        return None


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
