"""Filters and sorts traces by their metadata, with the rules for the cells of logged tables."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stepwell.features.traces.spans import summarize
from stepwell.kernel.errors import not_found
from stepwell.kernel.records.decoding import leaves, parse
from stepwell.reading import cell_rules
from stepwell.reading.filters import Condition, Order, columns_named
from stepwell.reading.gc_pause import gc_paused
from stepwell.reading.mixed_column import MixedColumn

OWN_FIELDS = ("step", "key", "run_name", "run_id", "timestamp")

_METADATA, _SUMMARY = "metadata/", "summary/"
_SUMMARY_FIELDS = [_SUMMARY + name for name in summarize([], {})]
_BATCH = 4096


@gc_paused()
def chosen_rowids(
    db: sqlite3.Connection,
    tail: str,
    arguments: dict[str, Any],
    conditions: Sequence[Condition],
    order: Order | None,
    part: slice,
) -> list[int]:
    """List the traces of one page. `tail` is SQL that gives those to choose from, in order."""
    names = set(columns_named(conditions, order))
    unseen = names - {*OWN_FIELDS, *_SUMMARY_FIELDS}
    rowids: list[int] = []
    keys: list[cell_rules.Placed] = []
    for ids, columns in _batches(db, tail, arguments, names):
        unseen = {name for name in unseen if not columns[name].lanes}
        kept = np.ones(len(ids), np.bool_)
        for condition in conditions:
            kept &= cell_rules.meets(columns[condition.column], condition)
        places = np.flatnonzero(kept)
        if order:
            keys.append((len(rowids) + np.arange(len(places)), columns[order.column].take(places)))
        rowids += np.array(ids)[places].tolist()
        if not order and part.stop is not None and len(rowids) >= part.stop:
            break
    if unseen:
        _refuse_unknown(db, unseen)
    if order:
        first = cell_rules.in_order(keys, len(rowids), order.descending, part.stop)
        return [rowids[at] for at in first[part]]
    return rowids[part]


def field_names(db: sqlite3.Connection, newest: int = -1) -> list[str]:
    """List what can be filtered and sorted by, in the newest traces or in all."""
    query = "SELECT CAST(metadata AS BLOB) FROM traces ORDER BY rowid DESC LIMIT ?"
    found = {name: None for (text,) in db.execute(query, [newest]) for name in _flat(parse(text))}
    return [*sorted(map(_label, found)), *OWN_FIELDS, *_SUMMARY_FIELDS]


def _refuse_unknown(db: sqlite3.Connection, names: set[str]) -> None:
    known = field_names(db)
    for name in sorted(names):
        if _label(name.removeprefix(_METADATA)) not in known:
            raise not_found("trace field", name, known)


def _label(name: str) -> str:
    is_taken = name in OWN_FIELDS or name in _SUMMARY_FIELDS or name.startswith(_METADATA)
    return _METADATA + name if is_taken else name


def _batches(
    db: sqlite3.Connection, tail: str, arguments: dict[str, Any], names: set[str]
) -> Iterator[tuple[Sequence[int], dict[str, MixedColumn]]]:
    """Read only what the names need: a trace's messages take most of its bytes."""
    own, summed = sorted(names.intersection(OWN_FIELDS)), names.intersection(_SUMMARY_FIELDS)
    texts = ["metadata", "spans"] if summed else ["metadata"] if names.difference(own) else []
    shown = ["rowid", *own, *(f"CAST({name} AS BLOB)" for name in texts)]
    cursor = db.execute(f"SELECT {', '.join(shown)} {tail}", arguments)
    while rows := cursor.fetchmany(_BATCH):
        stored = dict(zip(["rowid", *own, *texts], zip(*rows, strict=True), strict=True))
        values = {name: list(stored[name]) for name in own}
        metadata = _parsed_together(stored.get("metadata", ()))
        if summed:
            summaries = list(map(summarize, _parsed_together(stored["spans"]), metadata))
            values |= {n: [each[n.removeprefix(_SUMMARY)] for each in summaries] for n in summed}
        for name in names - values.keys():
            values[name] = _column(metadata, name.removeprefix(_METADATA))
        yield stored["rowid"], {name: MixedColumn.of(each) for name, each in values.items()}


def _column(metadata: list[Any], name: str) -> list[Any]:
    if "/" in name:
        return [_flat(each).get(name) for each in metadata]
    return [each.get(name) if type(each) is dict else None for each in metadata]


def _flat(metadata: Any) -> dict[str, Any]:
    return dict(leaves(metadata)) if type(metadata) is dict else {}


def _parsed_together(texts: Sequence[bytes]) -> list[Any]:
    return list(parse(b"[%b]" % b",".join(texts)))
