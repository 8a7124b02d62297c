"""Runs that are listed here while their rows are elsewhere, as in the cache of a lake.

Such a run is summarised from what its writer has sent. A question that needs more raises
`RowsAbsentError`, so that whoever keeps the folder can fetch the rows and ask again.
"""

import binascii
import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import orjson

from stepwell.kernel.errors import StoreError
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.key_lists import KeyList

if TYPE_CHECKING:
    from stepwell.reading.reader import Reader
    from stepwell.reading.summaries import LayerSummary

TABLE = "stepwell_absent"
_VERSION = 1  # of the text, and of the rules by which it was worked out


class RowsAbsentError(StoreError):
    """The answer needs the rows of the runs in `run_ids`."""

    def __init__(self, run_ids: Iterable[str]) -> None:
        self.run_ids = list(run_ids)
        super().__init__(
            f"This folder is a lake's cache, and lacks the rows of {len(self.run_ids):,} run(s). "
            "`stepwell import` makes a whole copy."
        )


def absent_runs(db: sqlite3.Connection) -> set[str]:
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [TABLE]).fetchone():
        return set()
    return {run_id for (run_id,) in db.execute(f"SELECT run_id FROM {TABLE}")}


def packed(reader: "Reader", run: StoredRun, whole: "LayerSummary", rows: Mapping[str, int]) -> Any:
    """Put a run's summary in JSON's types. `rows` counts each run's own rows."""
    keys, records, exact = whole.records
    text = binascii.b2a_base64(records, newline=False).decode()
    return [_basis(reader, run, rows), whole.rows, whole.last_step, keys.addresses, text, exact]


def portable_text(metrics: Any, system_metrics: Any) -> str:
    tables = {"metrics": metrics, "system_metrics": system_metrics}
    return json.dumps({"version": _VERSION, **tables}, separators=(",", ":"))


def covered_rows(text: str) -> tuple[int, int] | None:
    """Tell of how many rows and system rows a text is the summary. None if it is of no use."""
    try:
        found = orjson.loads(text)
        metrics, system = (found[name][0][-1][-1] for name in ("metrics", "system_metrics"))
        return (metrics, system) if found["version"] == _VERSION else None
    except (ValueError, LookupError, TypeError):
        return None


def sent_summaries(
    reader: "Reader", runs: Sequence[StoredRun], rows_here: Mapping[str, int]
) -> dict[str, tuple[int, "LayerSummary"]]:
    """Give absent runs' own row counts and summaries, if those are of the runs as they now are."""
    lines = {layer.run.id for run in runs for layer in reader.layers(run)}
    sent = _stored(reader, lines)
    rows = {**rows_here, **{run_id: count for run_id, (count, _, _) in sent.items()}}
    found = {
        run.id: (each[0], each[2])
        for run in runs
        if (each := sent.get(run.id)) and each[1] == _basis(reader, run, rows)
    }
    if len(found) < len(runs):
        raise RowsAbsentError(run.id for run in runs if run.id not in found)
    return found


def _stored(
    reader: "Reader", run_ids: Collection[str]
) -> dict[str, tuple[int, Any, "LayerSummary"]]:
    from stepwell.reading.summaries import LayerSummary, Records

    query = f"SELECT run_id, summaries FROM json_each(?) CROSS JOIN {TABLE} ON run_id = value"
    found = {}
    for run_id, text in reader.reading.db.execute(query, [json.dumps(list(run_ids))]):
        try:
            basis, rows, last_step, keys, records, exact = orjson.loads(text)[reader.table.name]
            stats = Records(_key_list(*keys), binascii.a2b_base64(records), dict(exact))
            if stats.is_whole:
                found[run_id] = basis[-1][-1], basis, LayerSummary(rows, last_step, False, stats)
        except (ValueError, LookupError, TypeError):
            continue  # its rows are asked for instead
    return found


def _basis(reader: "Reader", run: StoredRun, rows: Mapping[str, int]) -> list[list[Any]]:
    """List what a summary depends on: each layer, its attempts and its number of rows."""
    return [
        [
            layer.run.id if layer.name else "",
            layer.name,
            reader.rules(layer),
            rows.get(layer.run.id),
        ]
        for layer in reader.layers(run)
    ]


@lru_cache(256)
def _key_list(*addresses: str) -> KeyList:
    return KeyList(list(addresses))
