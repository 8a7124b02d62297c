"""`stepwell.Project`: everything that reads a project goes through here."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stepwell.artifacts.artifact import Artifact
from stepwell.errors import FormatError, NotFoundError, StoreError, UsageError, not_found
from stepwell.notices import Warnings
from stepwell.plugins.host import installed_plugins, provided
from stepwell.reading import artifacts, runs, traces
from stepwell.reading.choice import Choice, check_keys
from stepwell.reading.query import run_query
from stepwell.reading.runs import StoredRun
from stepwell.reading.snapshot import ProjectSnapshot
from stepwell.records.decoding import decode
from stepwell.records.model import Alert, AlertLevel, Status
from stepwell.store import database, deletion, replay
from stepwell.store.journal.found import live_writers
from stepwell.store.location import Folder, Location, data_folder, project_names, trackio_folder
from stepwell.terminal import progress_bar

if TYPE_CHECKING:
    import pyarrow as pa

    from stepwell.reading.curves import Curves


def trackio_hint(folder: Path) -> str:
    """For someone who has no projects here yet, but has some of Trackio's."""
    if project_names(folder) or not project_names(trackio_folder()):
        return ""
    return f"Trackio has projects in {trackio_folder()}: open them with --dir or STEPWELL_DIR."


class RunView:
    """A stored run, as it was when listed."""

    def __init__(self, project: "Project", stored: StoredRun) -> None:
        self._project = project
        self._stored = stored
        self.id = stored.id
        self.name = stored.name
        self.status = stored.status
        self.config = stored.config
        self.group = stored.group
        self.tags = stored.tags
        self.parent_id = stored.parent_id
        self.created_at = stored.created_at
        self.attempts = stored.attempts
        self.error = stored.attempts[-1].error if stored.attempts else None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The last value of each key, and what was set on `run.summary`."""
        return {**self._project._curves(self).last_values(), **self._stored.chosen_summary}

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """How the latest attempt was launched: command, git state, host and packages."""
        query = "SELECT provenance FROM stepwell_attempts WHERE attempt_id = ?"
        with self._project._reading() as db:
            row = db.execute(query, [self.attempts[-1].id if self.attempts else None]).fetchone()
        return dict(decode(row[0])) if row else {}

    @property
    def row_count(self) -> int:
        return self._extent[0]

    @property
    def last_step(self) -> int | None:
        """The highest step logged."""
        return self._extent[1]

    @cached_property
    def _extent(self) -> tuple[int, int | None]:
        with self._project._reading() as db:
            return runs.row_count_and_last_step(db, self._stored)

    def __repr__(self) -> str:
        return f"<RunView {self.name!r}, {self.status}>"


RunLike = str | RunView


class Project:
    """Reads a project. Each call sees the latest commit, and first stores abandoned journals.

    A run is given by id, by name (the latest of that name) or as a `RunView`.
    """

    def __init__(self, name: str, dir: Folder = None) -> None:
        self.name = name
        self.dir = data_folder(dir)
        if name not in (names := project_names(self.dir)):
            error = not_found("project", str(name), names, str(self.dir))
            raise NotFoundError(f"{error} {trackio_hint(self.dir)}".rstrip())
        self._location = Location(self.dir, name)
        self._warnings = Warnings()
        self._replay()

    def runs(self) -> list[RunView]:
        """Oldest first."""
        with self._with_runs() as (_, stored):
            return [RunView(self, run) for run in stored]

    def run(self, run: RunLike) -> RunView:
        with self._with_runs() as (_, stored):
            return RunView(self, self._find(stored, run))

    def keys(self, run: RunLike | None = None, system: bool = False) -> list[str]:
        """The keys that were logged, in order of first use."""
        return self._curves(run, [], system).all_keys

    def history(
        self, run: RunLike | None = None, keys: Iterable[str] | None = None, system: bool = False
    ) -> "pa.Table":
        """One row per `log()` call that has any of `keys`, and one column per key."""
        wanted = None if keys is None else [keys] if isinstance(keys, str) else list(keys)
        return self._curves(run, wanted, system).history()

    def series(self, run: RunLike, key: str, system: bool = False) -> "pa.Table":
        """The `step`, `timestamp` and `value` of one key, in the order logged."""
        return self._curve(run, key, system).series(key)

    def alerts(self, run: RunLike | None = None) -> list[tuple[RunView, Alert]]:
        """Oldest first."""
        with self._with_runs() as (db, stored):
            chosen = stored if run is None else [self._find(stored, run)]
            views = {each.id: RunView(self, each) for each in chosen}
            return [
                (views[run_id], Alert(title, text, AlertLevel(level), step, timestamp))
                for run_id, title, text, level, step, timestamp in db.execute(
                    "SELECT run_id, title, text, level, step, timestamp FROM alerts "
                    "ORDER BY timestamp, id"
                )
                if run_id in views
            ]

    def artifacts(self) -> list[dict[str, Any]]:
        """Each artifact with its versions, by name."""
        with self._reading() as db:
            return artifacts.list_artifacts(db)

    def artifact(self, spec: str) -> Artifact:
        """The version `name`, `name:v3` or `name:alias`. No use of it is recorded."""
        with self._reading() as db:
            return Artifact._from_store(self._location, artifacts.find_version(db, spec))

    def artifact_links(self, run: RunLike | None = None) -> list[dict[str, Any]]:
        """Which run used or made which version, oldest first."""
        run_id = self._id_of(run)
        with self._reading() as db:
            return [link for link in artifacts.links(db) if run_id in (None, link["run_id"])]

    def lineage(self, spec: str) -> dict[str, Any]:
        """The links `upstream` and `downstream` of a version, at any depth."""
        with self._reading() as db:
            return artifacts.lineage(db, spec)

    def traces(self, run: RunLike | None = None, **choice: Any) -> list[dict[str, Any]]:
        """Newest first. Choose among them with `search`, `step`, `sort`, `limit` and `offset`."""
        run_id = self._id_of(run)
        with self._reading() as db:
            return traces.list_traces(db, run_id, **choice)

    def trace(self, id: str, run: RunLike | None = None) -> dict[str, Any]:
        """The trace with this id, or with an id of which this is a distinctive part."""
        run_id = self._id_of(run)
        with self._reading() as db:
            return traces.find_trace(db, id, run_id)

    def _id_of(self, run: RunLike | None) -> str | None:
        return None if run is None else self.run(run).id

    def query(self, sql: str) -> "pa.Table":
        """The result of one read-only SQL statement."""
        from stepwell.reading.columns.plain import query_table

        with self.query_rows(sql) as (names, rows):
            return query_table(names, rows)

    @contextmanager
    def query_rows(self, sql: str) -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
        """As `query`, but streams the column names and rows."""
        with self._reading(as_stored=True) as db:
            yield run_query(db, sql)

    def export(
        self,
        to: str | os.PathLike[str],
        format: str | None = None,
        runs: Iterable[RunLike] | RunLike | None = None,
        keys: Iterable[str] | None = None,
    ) -> Sequence[Path | str]:
        """Write the project as it stands now, or some runs and keys, and return what was written.

        Without `format`, it is the one that `to` ends in, such as `.csv`, or else Parquet.
        """
        exporters = provided(installed_plugins(), "exporters")
        if format is None:
            ending = Path(to).suffix[1:].lower()
            format = ending if ending in exporters else "parquet"
        if format not in exporters:
            raise not_found("format", format, exporters)
        if keys is not None:
            keys = [keys] if isinstance(keys, str) else list(keys)
            check_keys(keys, [*self.keys(), *self.keys(system=True)], self.name)
        with self._with_runs() as (db, stored), progress_bar() as on_progress:
            run_ids = None
            if runs is not None:
                wanted = [runs] if isinstance(runs, RunLike) else runs
                run_ids = {self._find(stored, run).id for run in wanted}
            choice = Choice(run_ids, keys)
            snapshot = ProjectSnapshot(self._location, db, stored, on_progress, choice)
            return list(exporters[format](snapshot, os.fspath(to)))

    def delete_run(self, run: RunLike) -> None:
        """Remove a run that is not live, with all its rows."""
        found = self.run(run)
        if any(attempt.status is Status.RUNNING for attempt in found.attempts):
            raise UsageError(f"The run {found.name!r} is still running. Stop it first.")
        deletion.delete_run(self._location, found.id)

    def __repr__(self) -> str:
        return f"<Project {self.name!r} in {self.dir}>"

    def _replay(self) -> None:
        try:
            replay.replay(self._location)
        except FormatError:
            raise
        except (StoreError, OSError) as error:
            self._warnings.once(
                "replay",
                f"Rows that are still in {self._location.journals} are not shown. {error}",
            )

    @contextmanager
    def _reading(self, as_stored: bool = False) -> Iterator[sqlite3.Connection]:
        self._replay()
        with database.reading(self._location, as_stored=as_stored) as db:
            yield db

    @contextmanager
    def _with_runs(self) -> Iterator[tuple[sqlite3.Connection, list[StoredRun]]]:
        # Before and after, so that a run that ends or starts just now does not look crashed.
        live = live_writers(self._location)
        with self._reading() as db:
            yield db, runs.stored_runs(db, live | live_writers(self._location))

    def _find(self, stored: list[StoredRun], run: RunLike) -> StoredRun:
        return runs.find_run(stored, str(getattr(run, "id", run)), self.name)

    def _curves(
        self, run: RunLike | None, keys: list[str] | None = None, system: bool = False
    ) -> "Curves":
        from stepwell.reading.curves import Curves

        with self._with_runs() as (db, stored):
            chosen = stored if run is None else [self._find(stored, run)]
            curves = Curves(db, chosen, keys, "system_metrics" if system else "metrics")
        for key in keys or ():
            if key not in curves.columns and not any(
                each.startswith(f"{key}/") for each in curves.columns
            ):
                place = f"project {self.name!r}" if run is None else f"run {chosen[0].name!r}"
                raise not_found("metric", key, curves.all_keys, place)
        return curves

    def _curve(self, run: RunLike, key: str, system: bool = False) -> "Curves":
        curves = self._curves(run, [key], system)
        if key not in curves.columns:
            raise not_found("metric", key, curves.columns)
        return curves
