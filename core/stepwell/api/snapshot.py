"""What an exporter reads: a project as it stood at one moment."""

import copy
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stepwell.api import privacy, snapshot_files
from stepwell.api.answers import THRESHOLD
from stepwell.features.artifacts import alias_moves, descriptions
from stepwell.features.traces.search import list_traces
from stepwell.kernel.errors import not_found
from stepwell.kernel.notices import notify
from stepwell.kernel.records.decoding import spell_floats
from stepwell.kernel.records.model import Status
from stepwell.kernel.state.runs import StoredRun, row_count_and_last_step
from stepwell.kernel.storage.schema import JSON_COLUMNS, TABLES, quoted
from stepwell.reading import payloads
from stepwell.reading.choice import Choice, check_keys
from stepwell.reading.definitions import Definitions
from stepwell.reading.forks import layers_of
from stepwell.reading.globs import expand
from stepwell.reading.goals import direction_of
from stepwell.reading.last_values import standing_summary
from stepwell.reading.source import Reading
from stepwell.reading.summaries import RunSummary, summaries_of
from stepwell.transfer.contents import Contents

if TYPE_CHECKING:
    import pyarrow as pa

    from stepwell.reading.anomalies import Anomaly
    from stepwell.reading.chart_data import Stretch

OnProgress = Callable[[str, float], None]

_SHOWN_AS = {
    # It marks unsent rows, which means nothing in a copy.
    "space_id": "NULL",
    # The table says "running" of a crashed attempt until the next replay.
    "status": """CASE WHEN attempt_id IN (SELECT value FROM json_each(:crashed)) THEN 'crashed'
        ELSE status END""",
}


def chosen(reading: Reading, runs: Any, keys: Sequence[str] | None) -> Choice:
    """Resolve what an export was asked for. A fork takes its ancestors along."""
    run_ids = None
    if runs is not None:
        lines = (layers_of(run, reading.by_id) for run in reading.find_all(runs))
        run_ids = {layer.run.id for layers in lines for layer in layers}
    if keys is not None:
        known = [
            key for system in (False, True) for key in reading.metrics(system).keys(reading.runs)
        ]
        known += [key for (key,) in reading.db.execute("SELECT DISTINCT key FROM traces")]
        keys = expand(keys, found := dict.fromkeys(known))
        unknown = (key for key in keys if key not in found)
        for key in unknown:
            formula = reading.metrics().definitions.formula(key, found)
            check_keys(formula.keys if formula else [key], known, reading.location.project)
    return Choice(run_ids, keys)


class ProjectSnapshot:
    """Holds the chosen runs and keys. Rows committed while it is open do not appear in it."""

    def __init__(self, reading: Reading, on_progress: OnProgress, choice: Choice) -> None:
        self.name = reading.location.project
        self.dir = reading.location.folder
        choice = choice._replace(left_out=reading.unexported())
        self.runs = [run for run in reading.all_runs if choice.has_run(run.id)]
        self.keys = choice.keys
        self.on_progress = on_progress
        self._reading = reading
        self._location = reading.location
        self._db = reading.db
        self._choice = choice
        self._is_published = False
        self.included: Sequence[str] = ()  # what is published though private, as was asked

    def published(self) -> "ProjectSnapshot":
        """Give the same snapshot for anyone to see: without what is private and not `included`."""
        narrower = copy.copy(self)
        narrower._is_published = True
        if narrower._withholds("launch"):
            hide = privacy.hide_launches(self._db)
            narrower.runs = [
                run._replace(attempts=[a._replace(error=hide(a.error)) for a in run.attempts])
                for run in self.runs
            ]
        return narrower

    def _withholds(self, what: str) -> bool:
        return self._is_published and what not in self.included

    def table(self, name: str) -> "pa.RecordBatchReader":
        """Every row of a table, in batches. Metrics and configs get one column per key."""
        import pyarrow as pa

        from stepwell.reading.columns.wide import batches

        schema, parts = self.parts(name)
        return pa.RecordBatchReader.from_batches(schema, chain.from_iterable(map(batches, parts)))

    def parts(self, name: str) -> "tuple[pa.Schema, Iterator[pa.Table]]":
        """As `table`, in larger pieces, in which a key takes memory only near its values."""
        import pyarrow as pa

        from stepwell.reading.columns import scan, sql_rows
        from stepwell.reading.exported import wide_table

        if table := scan.JSON_TABLES.get(name):
            report = partial(self.on_progress, name)
            schema, parts = wide_table(self._reading, table, self._choice, report)
            if name == "configs" and self._withholds("launch"):
                kept = [field for field in schema if field.name not in privacy.TRACKIO_LAUNCH]
                schema = pa.schema(kept, schema.metadata)
                return schema, (part.select(schema.names) for part in parts)
            return schema, parts
        reader = sql_rows.declared_reader(*self._select(name))
        return reader.schema, (pa.Table.from_batches([batch]) for batch in reader)

    def contents(self, run_id: str) -> Contents:
        """Open a run's records, which are read as they stand then, and not from this snapshot."""
        return Contents(self._location, run_id)

    def rows(self, name: str, containing: str = "") -> Iterator[dict[str, Any]]:
        """Every row of a table, with its JSON columns parsed. Non-finite floats stay spelled out.

        `containing` keeps only the rows whose JSON has that text.
        """
        columns, rows = self._select(name, containing)
        narrows = self._choice.narrows(name)
        derived = self._derived() if narrows and name == "metrics" else {}
        for row in payloads.parsed_rows(name, columns, rows):
            if narrows:
                row["metrics"] = self._choice.values_of(row["metrics"])
                row["metrics"] |= derived.get(row["id"], {})
            if not narrows or row["metrics"]:
                yield row

    def _derived(self) -> dict[int, dict[str, Any]]:
        """Work out the chosen derived metrics, by the id of the row."""
        from stepwell.reading.exported import derived_values

        by_row: dict[int, dict[str, Any]] = {}
        for key, column in derived_values(self._reading.metrics(), self._choice).items():
            values = spell_floats(column.values.to_pylist())
            for row_id, value in zip(column.positions().tolist(), values, strict=True):
                by_row.setdefault(row_id, {})[key] = value
        return by_row

    def extent(self, run: StoredRun) -> tuple[int, int | None]:
        """How many rows a run logged, and its highest step."""
        return row_count_and_last_step(self._db, run)

    def summaries(self, system: bool = False) -> dict[str, RunSummary]:
        """By run id: how many rows it has, and the `stats` of each key."""
        found = summaries_of(self._reading.metrics(system), self.runs)
        if (keys := self._choice.keys) is None:
            return found
        return {
            run_id: each.only(dict.fromkeys([*filter(self._choice.has_key, each.keys), *keys]))
            for run_id, each in found.items()
        }

    def curves(self, system: bool = False) -> Iterator[tuple[str, str, "Stretch"]]:
        """Yield a run's id, a key and its numbers as `Project` shows them, derived metrics too."""
        from stepwell.reading.chart_data import whole_curves

        keys = {i: [*each.keys, *each.derived_keys] for i, each in self.summaries(system).items()}
        return whole_curves(self._reading, keys, system)

    def anomalies(self, curves: Iterable[tuple[Any, Any, Any]]) -> list["Anomaly"]:
        """Judge each `(label, steps, values)` as `Project.anomalies` judges a key."""
        from stepwell.reading.anomalies import Curve, first_anomalies

        return first_anomalies(map(Curve._make, curves), THRESHOLD)

    def points(self, run: str, keys: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
        """Read those of the keys that were chosen, as `Project.points` does."""
        from stepwell.reading import tables

        curves = self._reading.metrics().curves(self._reading.by_ids([run]))
        found = dict(curves.each([key for key in keys if self._choice.has_key(key)]))
        return tables.points(curves, found, None)

    def traces(self) -> list[dict[str, Any]]:
        """List the traces as `Project.traces` does, each with the `search_text` that finds it."""
        condition, arguments = self._condition("traces")
        query = f"SELECT id, search_text FROM traces WHERE {condition}"
        texts = dict(self._db.execute(query, arguments))
        found = list_traces(self._db, None) if texts else []
        return [each | {"search_text": texts[each["id"]]} for each in found if each["id"] in texts]

    def run_numbers(self) -> dict[str, int]:
        """Number the runs from 0, in order of arrival. Deleting one renumbers no other."""
        return dict(self._db.execute("SELECT run_id, id - 1 FROM configs"))

    @property
    def definitions(self) -> Definitions:
        """What `define_metric` declared. `of(key)` has each of its arguments."""
        return self._reading.metrics().definitions

    def goal(self, key: str) -> str | None:
        """Tell whether "min" or "max" is better, if that is declared or beyond doubt."""
        return direction_of(key, [self.definitions]).goal

    def standing_summary(self, run: StoredRun, summary: RunSummary) -> dict[str, Any]:
        """Return those of the run's summary values, flat, that no later `log()` has replaced."""
        return standing_summary(run, summary)

    def count(self, name: str) -> int:
        """How many rows a table has."""
        if name not in TABLES:
            raise not_found("table", name, TABLES)
        condition, arguments = self._condition(name)
        query = f"SELECT count(*) FROM {name} WHERE {condition}"
        return int(self._db.execute(query, arguments).fetchone()[0])

    def media_files(self) -> dict[str, Path]:
        """The files that rows refer to, by their path in the project's media folder.

        Unless keys were chosen, the saved files too: the chosen runs', or else all.
        """
        saved = snapshot_files.saved(self._location, self._choice)
        if saved and self._withholds("files"):
            notify(f"Left out {len(saved):,} saved file(s). `--include files` publishes them.")
            saved = []
        return snapshot_files.media(self._location, self.rows, saved)

    def artifact_blobs(self) -> dict[str, Path]:
        """The files of artifacts, by their SHA-256."""
        return snapshot_files.blobs(self._location, self.rows)

    def _condition(self, name: str) -> tuple[str, dict[str, str]]:
        condition, arguments = self._choice.condition(name)
        if name == "stepwell_records" and self._is_published:
            public = privacy.published_kinds(self.included)
            condition += " AND kind IN (SELECT value FROM json_each(:public))"
            arguments["public"] = json.dumps(public)
        is_narrowed = self._is_published or self._choice.run_ids is not None
        if name == "stepwell_sections" and is_narrowed:  # it names people, and other runs
            condition += f" AND section != '{alias_moves.SECTION}'"
        return condition, arguments

    def _select(self, name: str, containing: str = "") -> tuple[dict[str, str], sqlite3.Cursor]:
        """The declared type of each column, and the chosen rows."""
        if name not in TABLES:
            raise not_found("table", name, TABLES)
        columns = {row[1]: row[2] for row in self._db.execute(f"PRAGMA table_info({name})")}
        condition, arguments = self._condition(name)
        if containing:
            searched = [each for each in JSON_COLUMNS[name] if each in columns]
            found = " OR ".join(f"instr(CAST({each} AS TEXT), :text)" for each in searched)
            condition += f" AND ({found})"
        if columns.get("id") == "INTEGER":
            condition += " ORDER BY id"
        attempts = [each for run in self.runs for each in run.attempts]
        crashed = json.dumps([each.id for each in attempts if each.status is Status.CRASHED])
        private = privacy.published_columns(name, self.included) if self._is_published else {}
        if name == "stepwell_sections" and self._choice.run_ids is not None:
            private = descriptions.narrowed_columns(self._choice.condition("artifact_versions")[0])
        shown = ", ".join((_SHOWN_AS | private).get(column) or quoted(column) for column in columns)
        query = f"SELECT {shown} FROM {name} WHERE {condition}"
        return columns, self._db.execute(
            query, arguments | {"text": containing, "crashed": crashed}
        )
