"""Decodes stored JSON exactly, whatever it holds."""

import json
import math
from itertools import chain
from typing import Any

import numpy as np

from stepwell.kernel.records.decoding import NON_FINITE, parse
from stepwell.kernel.records.encoding import Snapshot
from stepwell.reading.columns import cells, kinds, scan
from stepwell.reading.columns.block import Column, Rows
from stepwell.reading.columns.cells import Cells, Decoded
from stepwell.reading.key_lists import KeyList, KeyPath

# Tags that no cell keeps.
NONE, _TEXT, _DICT = 16, 32, 64
_TAGS = {float: cells.FLOAT, int: cells.INT, type(None): NONE, str: _TEXT, dict: _DICT}
_TAGS |= {bool: cells.OTHER, list: cells.OTHER}


def decode_exactly(payloads: bytes, count: int) -> tuple[Decoded, list[int]]:
    """Return the values, and the places of any rows that do not hold a JSON object."""
    try:
        rows = parse(b"[%b]" % payloads.replace(scan.PAYLOAD_SEPARATOR, b","))
    except ValueError:
        rows = []
    if len(rows) != count or set(map(type, rows)) != {dict}:
        rows = list(map(_decode_foreign, payloads.split(scan.PAYLOAD_SEPARATOR)))
    paths, codes, where, items, tags = _leaves([row or {} for row in rows])
    order = codes.astype(np.min_scalar_type(len(paths))).argsort(kind="stable")
    values = doubles_of(items, tags)[order]
    found = Cells(np.bincount(codes, minlength=len(paths)), where[order], values, tags[order])
    decoded = with_others(count, KeyList.of(paths), found, items[order[found.tags >= cells.LONG]])
    return decoded, [index for index, row in enumerate(rows) if row is None]


def _decode_foreign(payload: bytes) -> dict[str, Any] | None:
    """Decode a row that another program wrote, perhaps with a bare NaN or half a character."""
    try:
        return dict(parse(Snapshot(dict(json.loads(payload))).payload))
    except (ValueError, TypeError, RecursionError):
        return None


def tagged(values: Any) -> tuple[Any, Any]:
    """Return parsed values as an array of objects, and their types as tags."""
    items = np.fromiter(values, object)
    return items, np.fromiter(map(_TAGS.__getitem__, map(type, items)), np.uint8, len(items))


def doubles_of(items: Any, tags: Any) -> Any:
    """Return each item as a double, and make its tag final."""
    texts = np.flatnonzero(tags == _TEXT)
    tags[texts[np.fromiter(map(NON_FINITE.__contains__, items[texts]), bool)]] = cells.FLOAT
    tags[tags >= _TEXT] = cells.OTHER
    values, is_float = np.full(len(items), np.nan), tags == cells.FLOAT
    values[is_float] = items[is_float].astype(np.float64)  # which reads "NaN" and "Infinity"
    integers = np.flatnonzero(tags == cells.INT)
    is_long = np.abs(items[integers]) > kinds.MAX_EXACT_INT
    values[integers[~is_long]] = items[integers[~is_long]]
    for place in integers[is_long].tolist():
        fits = items[place].bit_length() < 1024
        tags[place], values[place] = (cells.LONG, items[place]) if fits else (cells.OTHER, math.nan)
    return values


def with_others(length: int, keys: KeyList, found: Cells, items: Any) -> Decoded:
    """Set apart what no double holds. `items` are those of the cells tagged LONG and above."""
    odd = found.where(found.tags >= cells.LONG)
    others, nulls, bounds = {}, {}, odd.bounds
    for code in np.flatnonzero(odd.counts).tolist():
        part, path = slice(bounds[code], bounds[code + 1]), keys.paths[code]
        rows, is_none = odd.rows[part].astype(np.int64), odd.tags[part] == NONE
        if is_none.any():
            nulls[path] = rows[is_none]
        if values := items[part][~is_none].tolist():
            kind = kinds.JSON if dict in set(map(type, values)) else kinds.kind_of_all(values)
            others[path] = Column(kind, rows[~is_none], kinds.to_array(values, kind))
    return Decoded(length, keys, found.where(found.tags != NONE), others, nulls)


def _leaves(rows: list[Any]) -> tuple[list[KeyPath], Rows, Any, Any, Any]:
    """Open nested dicts a level at a time. Returns the paths, and for each value its path's
    number, its row, the value and its tag."""
    paths: list[KeyPath] = [()]
    ranks: list[tuple[int, ...]] = [()]  # sorts by first use, with a dict's keys in its place
    holders, parents = rows, np.zeros(len(rows), np.int64)
    where, levels = np.arange(len(rows), dtype=np.uint16), []
    for depth in range(1, kinds.MAX_NESTING + 1):
        sizes = np.fromiter(map(len, holders), np.int64, len(holders))
        codes = _coded(list(chain.from_iterable(holders)), parents.repeat(sizes), paths, ranks)
        items, tags = tagged(chain.from_iterable(map(dict.values, holders)))
        where, opened = where.repeat(sizes), (tags == _DICT) & (depth < kinds.MAX_NESTING)
        opened[opened] = items[opened].astype(bool)
        kept: Any = ~opened if opened.any() else slice(None)
        levels.append((codes[kept], where[kept], items[kept], tags[kept]))
        holders, parents, where = items[opened].tolist(), codes[opened], where[opened]
        if not holders:
            break
    codes, where, items, tags = map(np.concatenate, zip(*levels, strict=True))
    used = sorted(np.flatnonzero(np.bincount(codes)).tolist(), key=ranks.__getitem__)
    renumbered = np.zeros(len(paths), np.int64)
    renumbered[used] = np.arange(len(used))
    return [paths[code] for code in used], renumbered[codes], where, items, tags


def _coded(names: list[str], parents: Rows, paths: list[KeyPath], ranks: list[Any]) -> Rows:
    """Number the paths of one level, and add them to `paths` and `ranks`."""
    distinct = list(dict.fromkeys(names))
    place_of = dict(zip(distinct, range(len(distinct)), strict=True)).__getitem__
    codes, known = np.fromiter(map(place_of, names), np.int64, len(names)), len(paths)
    if known == 1:
        paths += zip(distinct)
        ranks += zip(range(len(distinct)))
        return codes + known
    pairs, firsts, codes = np.unique(parents * len(distinct) + codes, True, True)
    for pair, first in zip(pairs.tolist(), firsts.tolist(), strict=True):
        parent, name = divmod(pair, len(distinct))
        paths.append((*paths[parent], distinct[name]))
        ranks.append((*ranks[parent], first))
    return codes + known
