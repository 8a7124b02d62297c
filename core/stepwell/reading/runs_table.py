"""Runs as an Arrow table: one row a run, with its config and summary."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from stepwell.kernel.errors import not_found
from stepwell.kernel.records.decoding import spell_floats
from stepwell.kernel.records.model import parse_time
from stepwell.reading.globs import expand
from stepwell.reading.settings import as_number, side_by_side
from stepwell.reading.views import RunView

_EXACT_IN_A_FLOAT = 1 << 53


def runs_table(runs: Sequence[RunView], keys: Sequence[str] | None) -> pa.Table:
    """Build the table. `keys` chooses among the summaries' keys, and may add expressions."""
    summaries = [run.summary for run in runs]  # first, since the counts then come with them
    text, count = pa.string(), pa.int64()
    created = [parse_time(run.created_at) for run in runs]
    columns = {
        "project": pa.array([run.project for run in runs], text),
        "run_id": pa.array([run.id for run in runs], text),
        "run_name": pa.array([run.name for run in runs], text),
        "status": pa.array([str(run.status) for run in runs], text),
        "diverged": pa.array([run.diverged for run in runs], pa.bool_()),
        "group": pa.array([run.group for run in runs], text),
        "tags": pa.array([run.tags for run in runs], pa.list_(text)),
        "created_at": pa.array(created, pa.timestamp("us", "UTC")),
        "last_step": pa.array([run.last_step for run in runs], count),
    }
    for key, values in side_by_side([run.settings for run in runs]).items():
        columns[f"config/{key}"] = _setting_column(values)
    known = dict.fromkeys(key for summary in summaries for key in summary)
    for key in known if keys is None else expand(keys, known):
        values = [run.summary.get(key) if key in known else run.last(key) for run in runs]
        if runs and key not in known and all(value is None for value in values):
            raise not_found("metric", key, known)
        columns[f"summary/{key}"] = _column(values)
    return pa.table(columns)


def _setting_column(values: list[Any]) -> pa.Array:
    """Make numbers of a setting that is a number, or spells one, in every run."""
    numbers = list(map(as_number, values))
    return _column(numbers if _types_of(numbers) <= {int, float} else values)


def _types_of(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def _column(values: list[Any]) -> pa.Array:
    """Choose the type that holds every value exactly, or else text, with JSON for what is not."""
    types = _types_of(values)
    largest = max((abs(value) for value in values if type(value) is int), default=0)
    if types == {bool}:
        return pa.array(values, pa.bool_())
    if types == {int} and largest < 1 << 63:
        return pa.array(values, pa.int64())
    if types <= {int, float} and largest <= _EXACT_IN_A_FLOAT:
        return pa.array(values, pa.float64())
    return pa.array(list(map(_text, values)), pa.string())


def _text(value: Any) -> str | None:
    spelled = spell_floats(value)
    if spelled is None or type(spelled) is str:
        return spelled
    return json.dumps(spelled, ensure_ascii=False, sort_keys=True)
