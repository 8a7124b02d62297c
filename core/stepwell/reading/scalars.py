"""What `query` adds to SQLite: the `scalars` view, `stddev` and `median`."""

import json
import math
import re
import sqlite3
from array import array
from functools import lru_cache
from typing import Any

from stepwell.kernel.records.decoding import NON_FINITE
from stepwell.kernel.storage.schema import columns_of

# SQLite has no NaN, and takes the stored text "NaN" for 0. Aggregates leave NULL out.
_KEY = "stepwell_prefix(item.path) || item.key"
_VIEW = f"""CREATE TEMP VIEW IF NOT EXISTS scalars AS
    SELECT row.{{run_id}} AS run_id, row.run_name,
        CASE item.path WHEN '$' THEN item.key ELSE {_KEY} END AS key,
        row.step, row.timestamp,
        CASE item.atom WHEN 'NaN' THEN NULL WHEN 'Infinity' THEN 9e999 WHEN '-Infinity' THEN -9e999
            ELSE item.atom END AS value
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
_PATH_PART = re.compile(r'\.(?:"((?:[^"\\]|\\.)*)"|([^.\[]*))|(\[)')


def add_to(db: sqlite3.Connection) -> None:
    db.create_function("stepwell_prefix", 1, _prefix, deterministic=True)
    db.create_aggregate("stddev", 1, _StandardDeviation)  # type: ignore[arg-type]
    db.create_aggregate("median", 1, _Median)  # type: ignore[arg-type]
    stored = columns_of(db, "metrics")
    db.execute(_VIEW.format(run_id="run_name" if stored and "run_id" not in stored else "run_id"))


@lru_cache(4096)
def _prefix(path: str) -> str | None:
    """`a/b/` for SQLite's `$.a.b`. None inside a list."""
    parts = _PATH_PART.findall(path)
    if any(index for _, _, index in parts):
        return None
    return "".join(json.loads(f'"{quoted or bare}/"', strict=False) for quoted, bare, _ in parts)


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
