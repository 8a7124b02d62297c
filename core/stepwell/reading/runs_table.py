"""Runs as an Arrow table: one row a run, with its config and summary."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from stepwell.kernel.errors import not_found
from stepwell.kernel.records.model import parse_time
from stepwell.reading.columns.typed import typed_column, types_of
from stepwell.reading.globs import expand
from stepwell.reading.settings import as_number, side_by_side
from stepwell.reading.views import RunView, summary_keys, summary_of


def runs_table(runs: Sequence[RunView], keys: Sequence[str] | None) -> pa.Table:
    """Build the table. `keys` chooses among the summaries' keys, and may add expressions."""
    own_keys = list(map(summary_keys, runs))  # first, since the counts then come with them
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
    known = dict.fromkeys(chain.from_iterable(own_keys))
    chosen = dict.fromkeys(known if keys is None else expand(keys, known))
    summaries = [
        summary_of(r, filter(chosen.__contains__, own))
        for r, own in zip(runs, own_keys, strict=True)
    ]
    for key in chosen:
        values = (
            [each.get(key) for each in summaries] if key in known else [r.last(key) for r in runs]
        )
        if runs and key not in known and all(value is None for value in values):
            raise not_found("metric", key, known)
        columns[f"summary/{key}"] = typed_column(values)
    return pa.table(columns)


def _setting_column(values: list[Any]) -> pa.Array:
    """Make numbers of a setting that is a number, or spells one, in every run."""
    numbers = list(map(as_number, values))
    return typed_column(numbers if types_of(numbers) <= {int, float} else values)
