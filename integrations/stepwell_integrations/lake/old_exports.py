"""Reads the runs of exports from before lakes could be read back, which have only their rows."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stepwell.plugin_api.records import Records
from stepwell_integrations.importers.clock import iso_from_micros
from stepwell_integrations.lake import layout, parquet_files
from stepwell_integrations.lake.store import Store

_FILLS_GAPS = 1 - (1 << 62)  # a clock that any real change is ahead of


class _Spell(NamedTuple):
    """A time in which these writers logged, in microseconds."""

    first: int
    last: int
    writers: list[str]


def row_of(store: Store, project: str, run_id: str) -> dict[str, Any] | None:
    for folder in layout.folders_of("runs", project, run_id):
        with suppress(FileNotFoundError):
            return row_in(store.get(f"{folder}/runs.parquet"))
    return None


def row_in(content: bytes) -> dict[str, Any] | None:
    """None for a newer file, whose run's state is about to follow."""
    if parquet_files.notes_of(file := parquet_files.opened(content)) is not None:
        return None
    table = file.read(use_threads=False)
    [row], [micros] = (
        table.drop_columns("created_at").to_pylist(),
        table["created_at"].cast(pa.int64()),
    )
    [created_at] = iso_from_micros(np.array([micros.as_py()]))
    return {**row, "created_at": created_at, "micros": micros.as_py()}


def changes(row: dict[str, Any]) -> list[Records]:
    labels = {"name": row["run_name"], "created_at": row["created_at"]}
    labels |= {"group": row["run_group"], "parent_id": row["parent_id"]}
    sections = {
        "labels": {label: value for label, value in labels.items() if value is not None},
        "tags": dict.fromkeys(row["tags"], True),
        **{name: json.loads(row[name], parse_constant=str) for name in ("config", "summary")},
    }
    # Of two first values the earlier stays, so a later attempt's labels do not replace these.
    clocks = {"labels": -row["micros"] - 1}
    return [
        Records.one(
            "change",
            {"section": name, "set": values, "clock": clocks.get(name, _FILLS_GAPS)},
            time=row["created_at"],
        )
        for name, values in sections.items()
        if values
    ]


def attempts(store: Store, project: str, run_id: str, row: dict[str, Any]) -> list[Records]:
    """Make up the attempts that give a run its status and its resumes. Without any, it finished."""
    spells = _spells(store, project, run_id) if row["attempts"] > 1 else []
    if len(spells) < 2 and row["status"] == "finished":
        return []
    if len(spells) < 2:
        spells = [_Spell(row["micros"], row["micros"], [])]
    ending = {"status": row["status"].replace("running", "crashed"), "error": row["error"]}
    made = []
    for spell in spells:
        first, last = iso_from_micros(np.array(spell[:2]))
        news = {
            "id": spell.writers[0] if spell.writers else f"exported:{run_id}",
            **{"started_at": first, "heartbeat_at": last},
            **(ending if spell is spells[-1] else {"status": "crashed"}),
            "writers": dict.fromkeys(spell.writers, (0, 0, 0)),
        }
        made.append(Records.one("attempt", news, time=first))
    return made


def guess_about(names: Sequence[str]) -> str:
    return (
        f"An old export does not say how {len(names):,} run(s) were resumed, such as {names[0]!r}. "
        "Writers that followed one another are taken for resumes, each of which replaces the "
        "points that it goes over again."
    )


def _spells(store: Store, project: str, run_id: str) -> list[_Spell]:
    """Gather a run's writers by when they logged. Those that overlap ran side by side."""
    times: dict[str, list[int]] = defaultdict(list)
    for file in layout.data_files(store, "metrics", project, run_id):
        if file.rows is None and file.stream != layout.OTHER:
            with suppress(pa.ArrowInvalid), store.open(file.name) as source:  # its reader tells
                times[file.stream] += _time_limits(pq.read_metadata(source))
    spells: list[_Spell] = []
    for first, last, writer in sorted((min(t), max(t), w) for w, t in times.items() if t):
        if spells and first <= (before := spells[-1]).last:
            spells[-1] = _Spell(before.first, max(before.last, last), [*before.writers, writer])
        else:
            spells.append(_Spell(first, last, [writer]))
    return spells


def _time_limits(footer: pq.FileMetaData) -> list[int]:
    column = footer.schema.names.index("timestamp")
    found = (footer.row_group(n).column(column).statistics for n in range(footer.num_row_groups))
    return [t for each in found if each and each.has_min_max for t in (each.min_raw, each.max_raw)]
