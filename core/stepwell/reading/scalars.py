"""What `query` adds to SQLite: the views `scalars` and `all_scalars`, `stddev` and `median`."""

import json
import math
import re
import sqlite3
from array import array
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from stepwell.kernel.records.decoding import NON_FINITE
from stepwell.kernel.storage.schema import columns_of
from stepwell.reading.source import Reading

# SQLite has no NaN, and takes the stored text "NaN" for 0. Aggregates leave NULL out.
_KEY = "stepwell_prefix(item.path) || item.key"
_ADDRESS = f"CASE item.path WHEN '$' THEN item.key ELSE {_KEY} END"
_ALL_SCALARS = f"""CREATE TEMP VIEW all_scalars AS
    SELECT row.{{run_id}} AS run_id, row.run_name,
        {_ADDRESS} AS key, row.step, row.timestamp,
        CASE item.atom WHEN 'NaN' THEN NULL WHEN 'Infinity' THEN 9e999 WHEN '-Infinity' THEN -9e999
            ELSE item.atom END AS value,
        {{hidden}} AS hidden
    FROM metrics AS row, json_tree(CAST(row.metrics AS TEXT)) AS item
    WHERE (item.type IN ('integer', 'real') OR item.atom IN ('NaN', 'Infinity', '-Infinity'))
        AND typeof(item.key) = 'text'
        AND (item.path = '$' OR {_KEY} IS NOT NULL AND NOT (
            -- A literal key of the same spelling comes first.
            instr(CAST(row.metrics AS TEXT), json_quote({_KEY})) AND EXISTS (
                SELECT 1 FROM json_each(CAST(row.metrics AS TEXT))
                WHERE key = {_KEY} AND type != 'null' AND (type != 'object' OR value = '{{{{}}}}')
            )
        ))"""
_SCALARS = """CREATE TEMP VIEW scalars AS
    SELECT run_id, run_name, key, step, timestamp, value FROM all_scalars WHERE NOT hidden"""
_PATHS_ARE_BARE = """SELECT max(path = '$.a.b') FROM json_tree('{"a.b": {"c": 1}}')"""
_PATH_PART = re.compile(r'\.(?:"((?:[^"\\]|\\.)*)"|([^.\[]*))|(\[)')


def add_to(reading: Reading, with_views: bool) -> None:
    """Add the functions, and the views if asked: for those, resumed runs must be decoded."""
    db = reading.db
    db.create_function("stepwell_prefix", 1, _prefix, deterministic=True)
    db.create_aggregate("stddev", 1, _StandardDeviation)  # type: ignore[arg-type]
    db.create_aggregate("median", 1, _Median)  # type: ignore[arg-type]
    if with_views:
        stored = columns_of(db, "metrics")
        is_ours = bool(columns_of(db, "stepwell_attempts"))
        run_id = "run_name" if stored and "run_id" not in stored else "run_id"
        view = _ALL_SCALARS.format(run_id=run_id, hidden=_hidden(reading) if is_ours else "0")
        if db.execute(_PATHS_ARE_BARE).fetchone()[0]:
            db.create_function("stepwell_prefix", 2, _prefix_by_row(db))
            view = view.replace("stepwell_prefix(item.path)", "stepwell_prefix(item.path, row.id)")
        db.execute(view)
        db.execute(_SCALARS)


def _hidden(reading: Reading) -> str:
    """Give SQL for whether curves leave a value out. Few rows need a call to Python."""
    ids, values = reading.hidden_values()
    if not (ids or values):
        return "0"
    whole_rows, single_values = set(ids), set(values)
    touched = whole_rows | {id for id, _ in values}
    reading.db.execute("CREATE TEMP TABLE stepwell_hidden_rows (id INTEGER PRIMARY KEY)")
    reading.db.executemany("INSERT INTO stepwell_hidden_rows VALUES (?)", zip(sorted(touched)))
    reading.db.create_function(
        "stepwell_hides", 2, lambda id, key: id in whole_rows or (id, key) in single_values
    )
    hides = f"stepwell_hides(row.id, {_ADDRESS})"
    return f"CASE WHEN row.id IN stepwell_hidden_rows THEN {hides} ELSE 0 END"


@lru_cache(4096)
def _prefix(path: str) -> str | None:
    """`a/b/` for SQLite's `$.a.b`. None inside a list."""
    parts = _PATH_PART.findall(path)
    if any(index for _, _, index in parts):
        return None
    return "".join(json.loads(f'"{quoted or bare}/"', strict=False) for quoted, bare, _ in parts)


def _prefix_by_row(db: sqlite3.Connection) -> Callable[[str, int], str | None]:
    """An older SQLite quotes no key in a path, so only the row tells `a.b` from `a` and `b`."""

    @lru_cache(1)
    def prefixes(row_id: int) -> dict[str, str]:
        query = "SELECT CAST(metrics AS TEXT) FROM metrics WHERE id = ?"
        row = json.loads(db.execute(query, [row_id]).fetchone()[0])
        return dict(_objects(row, "$", ""))

    def prefix(path: str, row_id: int) -> str | None:
        if path.count(".") < 2 and "[" not in path:
            return _prefix(path)
        return prefixes(row_id).get(json.loads(f'"{path}"', strict=False))

    return prefix


def _objects(values: dict[str, Any], path: str, prefix: str) -> Iterator[tuple[str, str]]:
    yield path, prefix
    for key, value in values.items():
        if type(value) is dict:
            yield from _objects(value, f"{path}.{key}", f"{prefix}{key}/")


class _Numbers:
    """Leaves out NULL and text, and so NaN, however it is spelled."""

    def __init__(self) -> None:
        self.values = array("d")

    def step(self, value: Any) -> None:
        number = NON_FINITE.get(value, value)
        if type(number) in (int, float) and not math.isnan(number):
            self.values.append(number)


class _StandardDeviation(_Numbers):
    def finalize(self) -> float | None:
        if (count := len(self.values)) < 2:
            return None
        mean = sum(self.values) / count
        return math.sqrt(sum((x - mean) * (x - mean) for x in self.values) / (count - 1))


class _Median(_Numbers):
    def finalize(self) -> float | None:
        ordered, middle = sorted(self.values), len(self.values) // 2
        return (ordered[middle] + ordered[~middle]) / 2 if ordered else None
