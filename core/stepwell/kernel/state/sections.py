"""A run's state, as sections of keys: its config, summary, labels and tags, and those of features.

Each key carries the stamp of the change that last set or removed it, and the higher stamp wins.
So every copy of a run that has had the same changes, in whatever order, has the same state.
"""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.stream import CHANGE, Change, Records
from stepwell.kernel.state import registry
from stepwell.kernel.state.registry import NO_RUN, Target
from stepwell.kernel.storage.schema import own_rows, tables_with

CONFIG, SUMMARY, LABELS, TAGS = "config", "summary", "labels", "tags"
DEFINITIONS = "definitions"  # what `define_metric` has declared
_LABELS = "name created_at group parent_id fork_step notes".split()  # noqa: SIM905

Values = dict[str, Any]
Stamp = tuple[int, str]  # the run's clock, and the id of the record
Stamps = dict[str, Stamp]

# Clocks below zero are for first values, which any real change replaces.
FILLS_GAPS = -(1 << 62)
_UNSTAMPED: Stamp = (0, "")  # of a value that another program has stored


def first_value_clock(clock: int) -> int:
    """The clock for what an attempt begins with. Of two such values, the earlier stays."""
    return -clock


def create_run(db: sqlite3.Connection, run_id: str, name: str, created_at: str) -> bool:
    """Make a place for a run, under a name that its own records may replace. False if it has."""
    query = """INSERT OR IGNORE INTO configs (run_id, run_name, config, created_at)
        VALUES (?, ?, '{}', ?)"""
    if is_new := bool(db.execute(query, [run_id, name, created_at]).rowcount):
        stamps = dict.fromkeys(_LABELS[:2], (FILLS_GAPS, ""))
        _save_row(db, run_id, LABELS, None, stamps)
    db.execute("INSERT OR IGNORE INTO stepwell_runs (run_id) VALUES (?)", [run_id])
    return is_new


def store(target: Target, records: Records) -> None:
    by_section: dict[tuple[str, str], list[tuple[Change, str]]] = defaultdict(list)
    for log_id, payload in zip(records.log_ids, records.payloads, strict=True):
        change: Change = parse(payload)
        owner = NO_RUN if change.get("project_wide") else target.run_id
        by_section[owner, change["section"]].append((change, log_id or ""))
    for (owner, section), changes in by_section.items():
        values, stamps = load(target.db, owner, section)
        if any([_merge(values, stamps, *change) for change in changes]):  # noqa: C419 - all of them
            if home := None if owner == NO_RUN else _HOMES.get(section):
                home.save(target, in_order(values, stamps) if section == TAGS else values)
            _save_row(target.db, owner, section, None if home else dump(values), stamps)


def _merge(values: Values, stamps: Stamps, change: Change, log_id: str) -> bool:
    """Returns whether the change had any effect."""
    clock = change["clock"]
    if clock is None:
        clock = max(latest_clock(stamps) + 1, time.time_ns() // 1000)
    stamp = (clock, log_id)
    removed = list(values) if change.get("whole") else change.get("unset", ())
    touched = [
        key for key in (*removed, *change["set"]) if key not in stamps or stamps[key] < stamp
    ]
    for key in touched:
        stamps.pop(key, None)
        stamps[key] = stamp
        if key in change["set"]:
            values[key] = change["set"][key]
        else:
            values.pop(key, None)
    return bool(touched)


def latest_clock(stamps: Stamps) -> int:
    return max([0, *(clock for clock, _ in stamps.values())])


def in_order(values: Values, stamps: Stamps) -> Values:
    """The values, by when they were set."""
    return {key: values[key] for key in sorted(stamps, key=stamps.__getitem__) if key in values}


def load(db: sqlite3.Connection, run_id: str, section: str) -> tuple[Values, Stamps]:
    """Read a section's values, as they are stored, and its stamps, those of removed keys too."""
    query = "SELECT content, stamps FROM stepwell_sections WHERE run_id = ? AND section = ?"
    content, stamps = db.execute(query, [run_id, section]).fetchone() or (None, "[]")
    home = None if run_id == NO_RUN else _HOMES.get(section)
    values = home.load(db, run_id) if home else parse(content or "{}")
    known = read_stamps(stamps)
    return values, {key: _UNSTAMPED for key in values if key not in known} | known


def names(db: sqlite3.Connection, run_id: str) -> list[str]:
    """The sections that a run, or the project, may have something in."""
    stored = db.execute("SELECT section FROM stepwell_sections WHERE run_id = ?", [run_id])
    return list(dict.fromkeys([*(() if run_id == NO_RUN else _HOMES), *(n for (n,) in stored)]))


def read_stamps(text: str) -> Stamps:
    return {key: (clock, log_id) for clock, log_id, keys in parse(text) for key in keys}


def _by_stamp(stamps: Stamps) -> dict[Stamp, list[str]]:
    grouped = defaultdict(list)
    for key, stamp in stamps.items():
        grouped[stamp].append(key)
    return grouped


def _save_row(
    db: sqlite3.Connection, run_id: str, section: str, content: str | None, stamps: Stamps
) -> None:
    listed = dump([[*stamp, keys] for stamp, keys in _by_stamp(stamps).items()])
    query = "REPLACE INTO stepwell_sections VALUES (?, ?, ?, ?)"
    db.execute(query, [run_id, section, content, listed])


def as_records(
    section: str, values: Mapping[str, Any], stamps: Stamps, project_wide: bool = False
) -> Iterator[Records]:
    """The changes that give another copy this section."""
    for (clock, log_id), keys in _by_stamp(stamps).items():
        kept = {key: values[key] for key in keys if key in values}
        unset = [key for key in keys if key not in values]
        change = Change(section=section, set=kept, unset=unset, clock=clock)
        yield Records.one(CHANGE, {**change, "project_wide": project_wide}, log_id)


class _Home(NamedTuple):
    """Where a section's values are, if not beside their stamps: in the columns that SQL knows."""

    load: Callable[[sqlite3.Connection, str], Values]
    save: Callable[[Target, Values], None]


def _column(table: str, column: str, read: Callable[[Any], Values], write: Any) -> _Home:
    def load(db: sqlite3.Connection, run_id: str) -> Values:
        query = f"SELECT CAST({column} AS BLOB) FROM {table} WHERE run_id = ?"
        row = db.execute(query, [run_id]).fetchone()
        return read(parse(row[0])) if row else {}

    def save(target: Target, values: Values) -> None:
        query = f"UPDATE {table} SET {column} = ? WHERE run_id = ?"
        target.db.execute(query, [dump(write(values)), target.run_id])

    return _Home(load, save)


def _load_labels(db: sqlite3.Connection, run_id: str) -> Values:
    query = """SELECT run_name, created_at, run_group, parent_id, fork_step, notes
        FROM configs LEFT JOIN stepwell_runs USING (run_id) WHERE run_id = ?"""
    row = db.execute(query, [run_id]).fetchone() or ()
    return {name: value for name, value in zip(_LABELS, row, strict=False) if value is not None}


def _save_labels(target: Target, labels: Values) -> None:
    db, fields = target.db, {**dict.fromkeys(_LABELS), **labels, "id": target.run_id}
    query = "UPDATE configs SET created_at = coalesce(:created_at, created_at) WHERE run_id = :id"
    db.execute(query, fields)
    db.execute(
        """UPDATE stepwell_runs SET run_group = :group, parent_id = :parent_id,
        fork_step = :fork_step, notes = :notes WHERE run_id = :id""",
        fields,
    )
    if labels.get("name", target.run_name) != target.run_name:
        _rename(target, labels["name"])


def _rename(target: Target, name: str) -> None:
    """Put the name on every row. Media stays in its folder, since rows give its whole path."""
    db, target.run_name = target.db, name
    values = {"id": target.run_id, "name": name, "project": target.location.project}
    for table in set(tables_with(db, "run_name")) & set(tables_with(db, "run_id")):
        chosen = f"run_id = :id AND {own_rows(table)}"
        db.execute(f"UPDATE {table} SET run_name = :name WHERE {chosen}", values)
    for hook in registry.hooks(lambda feature: feature.on_rename):
        hook(target)


_HOMES = {
    LABELS: _Home(_load_labels, _save_labels),
    CONFIG: _column("configs", "config", dict, dict),
    SUMMARY: _column("stepwell_runs", "summary", dict, dict),
    TAGS: _column("stepwell_runs", "tags", lambda tags: dict.fromkeys(tags, True), list),
}
