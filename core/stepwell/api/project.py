"""`stepwell.Project`: everything that reads a project goes through here."""

import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stepwell.api.answers import RunLike, Runs, SomeRuns, listed, one_or_several
from stepwell.api.console_and_code import ConsoleAndCode
from stepwell.api.logged_tables import LoggedTables
from stepwell.api.privacy import checked_inclusions
from stepwell.api.snapshot import ProjectSnapshot, chosen
from stepwell.features.artifacts import lookup, promoting
from stepwell.features.artifacts.alias_moves import AliasMove, moves_of
from stepwell.features.artifacts.artifact import Artifact
from stepwell.features.housekeeping import labels, projects
from stepwell.features.housekeeping.gc import GRACE_HOURS, collect
from stepwell.features.housekeeping.removals import Removal, ask
from stepwell.features.housekeeping.runs import delete_runs
from stepwell.features.housekeeping.versions import delete_versions
from stepwell.features.media.reports import stored_reports
from stepwell.features.traces import search
from stepwell.kernel.errors import NotFoundError, UsageError, not_found
from stepwell.kernel.hooks.host import installed_plugins, provided
from stepwell.kernel.records.model import Alert, AlertLevel
from stepwell.kernel.storage.location import (
    Folder,
    Location,
    data_folder,
    project_names,
    trackio_hint,
)
from stepwell.reading.choice import Choice
from stepwell.reading.polling import RunCurves, Steps, changed_curves
from stepwell.reading.source import Source
from stepwell.reading.sparklines import trends_of
from stepwell.reading.views import RunView, views_of
from stepwell.terminal import progress_bar

if TYPE_CHECKING:
    import pyarrow as pa

    from stepwell.reading.chart_data import Stretch, Wanted, XAxis


class Project(LoggedTables, ConsoleAndCode):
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
        self._source = Source(self._location)
        self._source.replay()

    def keys(self, runs: Runs = None, system: bool = False, *, run: Runs = None) -> list[str]:
        """List the keys that have a value, in order of first use, and then derived metrics."""
        with self._source.open() as reading:
            return reading.metrics(system).keys(reading.find_all(_either(runs, run)))

    def history(
        self,
        runs: Runs = None,
        keys: Iterable[str] | None = None,
        system: bool = False,
        *,
        run: Runs = None,
    ) -> "pa.Table":
        """One row per `log()` call that has any of `keys`, and one column per key."""
        from stepwell.reading import tables

        with self._source.open() as reading:
            found = tables.curves_under(reading, _either(runs, run), listed(keys), system)
            return tables.history(*found)

    def series(
        self,
        run: RunLike,
        key: str,
        max_points: int | None = None,
        steps: Steps | None = None,
        system: bool = False,
    ) -> "pa.Table":
        """The `step`, `timestamp` and `value` of one key, in the order logged.

        `steps` is the first and last step wanted. A series with more than `max_points` values is
        cut to the first, last, lowest, highest and first non-finite value of each stretch.
        """
        [found] = self.curves([run], [key], max_points, steps, system).values()
        if key not in found.series:
            raise not_found("metric", key, self.keys(run, system), f"run {self.run(run).name!r}")
        return found.series[key]

    def curves(
        self,
        runs: Runs = None,
        keys: Iterable[str] | None = None,
        max_points: int | None = None,
        steps: Steps | None = None,
        system: bool = False,
        known: Collection[str] = (),
    ) -> dict[str, RunCurves]:
        """`series` for many runs and keys at one moment, by run id.

        To poll, pass the versions that you hold as `known`: those runs are left out until they
        change.
        """
        with self._source.open() as reading:
            reader, found = reading.metrics(system), reading.find_all(runs)
            return changed_curves(reader, found, listed(keys), max_points, _span(steps), known)

    def stretches(
        self,
        wanted: Sequence["Wanted"],
        x: "XAxis" = "step",
        max_points: int | None = None,
        system: bool = False,
    ) -> Iterator[tuple[int, "Stretch"]]:
        """For drawing: each `(run id, key, start, stop)` as arrays, with its index in `wanted`."""
        from stepwell.reading.chart_data import stretches

        with self._source.open() as reading:
            yield from stretches(reading, wanted, x, max_points, system)

    def aligned(
        self,
        groups: Sequence[Sequence[tuple[str, float]]],
        key: str,
        x: "XAxis" = "step",
        max_points: int = 1000,
        system: bool = False,
        zoom: tuple[float, float] | None = None,
        log: bool = False,
    ) -> Iterator[tuple[int, "Stretch"]]:
        """For drawing means: each group's `(run id, origin of x)`, read at the same places."""
        from stepwell.reading.chart_data import aligned

        with self._source.open() as reading:
            yield from aligned(reading, groups, key, x, max_points, system, zoom, log)

    def points(
        self,
        run: RunLike,
        keys: Iterable[str] | None = None,
        steps: Steps | None = None,
        system: bool = False,
    ) -> dict[str, list[dict[str, Any]]]:
        """Each key's values as Python objects of whatever type, with their steps and times."""
        from stepwell.reading import tables

        with self._source.open() as reading:
            found = tables.curves_under(reading, run, listed(keys), system, _span(steps))
            return tables.points(*found, steps)

    def spread(self, key: str, runs: Runs = None) -> "pa.Table":
        """For each `step`, the `mean`, `std`, `min` and `max` of a key across `runs`."""
        from stepwell.reading import tables

        with self._source.open() as reading:
            return tables.spread(*tables.curves_under(reading, runs, [key], False), key)

    def trends(self, key: str, runs: Runs = None) -> dict[str, str]:
        """A sparkline of the key for each run id, with × where a value was not finite."""
        with self._source.open() as reading:
            return trends_of(reading.metrics(), reading.find_all(runs), key)

    def alerts(self, run: Runs = None) -> list[tuple[RunView, Alert]]:
        """Oldest first."""
        with self._source.open() as reading:
            views = {view.id: view for view in views_of(self._source, reading.find_all(run))}
            return [
                (views[run_id], Alert(title, text, AlertLevel(level), step, timestamp))
                for run_id, title, text, level, step, timestamp in reading.db.execute(
                    "SELECT run_id, title, text, level, step, timestamp FROM alerts "
                    "ORDER BY timestamp, id"
                )
                if run_id in views
            ]

    def reports(self, run: RunLike | None = None) -> list[dict[str, Any]]:
        """Every logged `Markdown`, in the order logged."""
        with self._source.open() as reading:
            return list(stored_reports(reading.db, None if run is None else reading.find(run)))

    def artifacts(self) -> list[dict[str, Any]]:
        """Each artifact with its versions, by name."""
        with self._reading() as db:
            return lookup.list_artifacts(db)

    def artifact(self, spec: str) -> Artifact:
        """The version `name`, `name:v3` or `name:alias`. No use of it is recorded."""
        with self._reading() as db:
            return Artifact._from_store(self._location, lookup.find_version(db, spec))

    def alias_artifact(self, spec: str, alias: str, by: str | None = None) -> str:
        """Move an alias to a version, and return it as `name:vN`. `by` is your user name."""
        spec = promoting.unambiguous(self._location, str(spec))
        return promoting.move_alias(self._location, spec, alias, by)

    def alias_moves(self, name: str) -> list[AliasMove]:
        """Each move of an artifact's aliases, oldest first."""
        with self._reading() as db:
            return moves_of(db, lookup.versions_of(db, name)[0]["name"])

    def artifact_links(self, run: RunLike | None = None) -> list[dict[str, Any]]:
        """Which run used or made which version, oldest first."""
        run_id = self._id_of(run)
        with self._reading() as db:
            return [
                {**each} for each in lookup.stored_links(db) if run_id in (None, each["run_id"])
            ]

    def lineage(self, spec: str) -> dict[str, Any]:
        """The links `upstream` and `downstream` of a version, at any depth."""
        with self._reading() as db:
            return lookup.lineage(db, spec)

    def traces(self, run: RunLike | None = None, **choice: Any) -> list[dict[str, Any]]:
        """Newest first. Choose with `where`, `search`, `step`, `sort`, `limit` and `offset`."""
        run_id = self._id_of(run)
        with self._reading() as db:
            return search.list_traces(db, run_id, **choice)

    def trace_fields(self) -> list[str]:
        """List what `traces` can filter and sort by, going by the newest thousand."""
        from stepwell.features.traces.fields import field_names

        with self._reading() as db:
            return field_names(db, 1000)

    def trace(self, id: str, run: RunLike | None = None) -> dict[str, Any]:
        """The trace with this id, or with an id of which this is a distinctive part."""
        run_id = self._id_of(run)
        with self._reading() as db:
            return search.find_trace(db, id, run_id)

    def _id_of(self, run: RunLike | None) -> str | None:
        return None if run is None else self.run(run).id

    @contextmanager
    def snapshot(self, runs: Runs = None, include: Iterable[str] = ()) -> Iterator[ProjectSnapshot]:
        """What an exporter reads: the project, or some runs, at one moment."""
        with self._source.open() as reading:
            run_ids = None if runs is None else {run.id for run in reading.find_all(runs)}
            snapshot = ProjectSnapshot(reading, lambda label, share: None, Choice(run_ids))
            snapshot.included = checked_inclusions(listed(include))
            yield snapshot

    def export(
        self,
        to: str | os.PathLike[str],
        format: str | None = None,
        runs: Runs = None,
        keys: Iterable[str] | None = None,
        include: Iterable[str] = (),
    ) -> Sequence[Path | str]:
        """Write the project as it stands now, or some runs and keys, and return what was written.

        Without `format`, it is the one that `to` ends in, such as `.csv`, or else Parquet.
        A static or HTML export holds "console", "code", "files" and "launch" only by `include`.
        """
        exporters = provided(installed_plugins(), "exporters")
        if format is None:
            ending = Path(to).suffix[1:].lower()
            format = ending if ending in exporters else "parquet"
        if format not in exporters:
            raise not_found("format", format, exporters)
        with self._source.open() as reading, progress_bar() as on_progress:
            snapshot = ProjectSnapshot(reading, on_progress, chosen(reading, runs, listed(keys)))
            snapshot.included = checked_inclusions(listed(include))
            return list(exporters[format](snapshot, os.fspath(to)))

    def rename_run(self, run: RunLike, name: str) -> None:
        labels.rename_run(self._source, run, name)

    def tag_run(self, run: SomeRuns, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
        labels.tag_runs(self._source, one_or_several(run), add, remove)

    def delete_run(self, run: SomeRuns, dry_run: bool = False) -> list[Removal]:
        """Remove runs that are not live, with their media. Their artifacts stay."""
        return delete_runs(self._source, one_or_several(run), lambda _: not dry_run)

    def delete_artifact(self, spec: str | Iterable[str], dry_run: bool = False) -> list[Removal]:
        """Remove the version `name:v3` or `name:alias`, or with `name:*` all of them."""
        return delete_versions(self._source, one_or_several(spec), lambda _: not dry_run)

    def delete(self, dry_run: bool = False) -> list[Removal]:
        """Remove the whole project, unless one of its runs is live."""
        return projects.delete_project(self._source, lambda _: not dry_run)

    def gc(self, dry_run: bool = False, older_than: float = GRACE_HOURS) -> list[Removal]:
        """Give the disk back. A file that nothing names must be `older_than` this many hours."""
        return collect(self._location, dry_run, older_than)

    def __repr__(self) -> str:
        return f"<Project {self.name!r} in {self.dir}>"

    @contextmanager
    def _reading(self, as_stored: bool = False) -> Iterator[sqlite3.Connection]:
        with self._source.open(as_stored) as reading:
            yield reading.db


def delete_project(project: str, force: bool = False, dir: Folder = None) -> bool:
    """Ask at the terminal, unless `force`, and delete the project. Returns whether it is gone."""
    source = Project(project, dir)._source
    projects.delete_project(source, lambda removals: force or ask(removals, "force=True"))
    return project not in project_names(source.location.folder)


def _either(runs: Runs, run: Runs) -> Runs:
    if runs is not None and run is not None:
        raise UsageError("Pass `runs` or `run`, not both.")
    return run if runs is None else runs


def _span(steps: Steps | None) -> Steps | None:
    is_pair = isinstance(steps, Sequence) and len(steps) == 2
    if steps is None or (is_pair and all(isinstance(end, Real | None) for end in steps)):
        return steps
    raise UsageError(f"steps is (first, last), either of which may be None, not {steps!r:.60}.")
