"""Finds the Markdown values among a project's rows."""

import sqlite3
from collections.abc import Iterator
from typing import Any

from stepwell.kernel.state.runs import StoredRun, run_condition
from stepwell.reading.payloads import parsed_rows

_MARKDOWN = "trackio.markdown"
_COLUMNS = ("id", "run_name", "step", "timestamp", "metrics")


def stored_reports(db: sqlite3.Connection, run: StoredRun | None) -> Iterator[dict[str, Any]]:
    """In the order logged."""
    condition, arguments = run_condition(run)
    query = f"""SELECT {", ".join(_COLUMNS)} FROM metrics
        WHERE {condition} AND CAST(metrics AS TEXT) GLOB '*"{_MARKDOWN}"*' ORDER BY id"""
    for row in parsed_rows("metrics", _COLUMNS, db.execute(query, arguments)):
        when = {"step": row["step"], "timestamp": row["timestamp"]}
        for key, text in _texts(row["metrics"], ""):
            yield {"run": row["run_name"], "report": key, **when, "content": text}


def _texts(values: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if type(value) is dict and value.get("_type") == _MARKDOWN:
            yield prefix + key, str(value.get("_value", ""))
        elif type(value) is dict:
            yield from _texts(value, f"{prefix}{key}/")
