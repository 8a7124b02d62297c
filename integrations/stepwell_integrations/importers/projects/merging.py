"""Gives a project's tables to an intake, wherever they are read from."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import stepwell
from stepwell_integrations.importers.skipping import Skipped


class Rows(NamedTuple):
    """Part of `metrics` or `system_metrics`, as columns."""

    run_ids: Sequence[str]
    run_names: Sequence[str]
    steps: Sequence[Any]
    timestamps: Sequence[Any]
    metrics: Sequence[Any]  # dicts, or their JSON
    log_ids: Sequence[str | None]


class Tables(Protocol):
    media: dict[str, Path]
    blobs: Path | None  # None if the source has no place for them

    def records(self, table: str) -> Iterator[dict[str, Any]]:
        """The rows of a table, with their SQL columns. None of them if the table is missing."""

    def rows(self, table: str) -> Iterator[Rows]: ...


def chosen_project(names: Collection[str], wanted: str | None, target: str, place: object) -> str:
    if wanted is None and (target in names or len(names) == 1):
        return target if target in names else next(iter(names))
    if wanted is not None and wanted in names:
        return wanted
    listed = ", ".join(sorted(names)) or "none"
    raise stepwell.UsageError(f"Choose with --source-project among those in {place}: {listed}.")


def merge(tables: Tables, intake: stepwell.Intake, place: object) -> None:
    skipped = Skipped()
    runs = _Runs(tables, intake, skipped)
    for table in ("metrics", "system_metrics"):
        for rows in tables.rows(table):
            runs.add_rows(table, rows)
    for table, add in _ADDERS.items():
        for record in tables.records(table):
            owner = intake if record.get("run_id") == "" else runs.of(record)
            runs.leniently(table, partial(add, owner, record))
    runs.close()
    _add_artifacts(tables, intake, runs.ids, skipped)
    for name, path in tables.media.items():
        if name.startswith("files/"):  # from `save()`, so no row names it
            intake.add_media(name, path)
    for link in tables.records("external_run_artifact_links"):
        skipped.add("link(s) to other projects' artifacts", repr(link["source_artifact"]))
    skipped.report(intake, place)


class _Runs:
    """All stay open to the end, since their rows can be interleaved."""

    def __init__(self, tables: Tables, intake: stepwell.Intake, skipped: Skipped) -> None:
        self._intake = intake
        self._media = tables.media
        self._skipped = skipped
        self._runs: dict[str, stepwell.IncomingRun] = {}
        self.ids = self._runs.keys()
        sides = {side["run_id"]: side for side in tables.records("stepwell_runs")}
        for config in tables.records("configs"):
            self._begin(config, sides.get(_id_of(config), {}))
        writers: dict[str, dict[str, list[int]]] = defaultdict(dict)
        for writer in tables.records("stepwell_writers"):
            mark = [writer[name] for name in ("segment", "line", "byte")]
            writers[writer["attempt_id"]][writer["writer_id"]] = mark
        for attempt in tables.records("stepwell_attempts"):
            if attempt["run_id"] in self._runs and attempt["status"] != "deleted":
                _add_attempt(self._runs[attempt["run_id"]], attempt, writers[attempt["attempt_id"]])

    def of(self, record: dict[str, Any]) -> stepwell.IncomingRun:
        if _id_of(record) not in self._runs:  # Trackio has runs without a config
            self._begin({name: record.get(name) for name in ("run_id", "run_name")}, {})
        return self._runs[_id_of(record)]

    def add_rows(self, table: str, rows: Rows) -> None:
        places: dict[str, list[int]] = defaultdict(list)
        if len(set(rows.run_ids)) > 1:
            for place, run_id in enumerate(rows.run_ids):
                places[run_id].append(place)
        for part in [_taken(rows, chosen) for chosen in places.values()] or [rows]:
            run = self.of({"run_id": part.run_ids[0], "run_name": part.run_names[0]})
            try:
                _add_rows(run, table, part)
            except stepwell.UsageError:
                for place in range(len(part.run_ids)):
                    self.leniently(table, lambda: _add_rows(run, table, _taken(part, [place])))  # noqa: B023

    def leniently(self, table: str, add: Callable[[], None]) -> None:
        """One damaged row must not cost the rest."""
        try:
            add()
        except (ValueError, RecursionError) as error:
            self._skipped.add(f"damaged row(s) of {table}", f"this one: {error}")

    def close(self) -> None:
        for number, run in enumerate(self._runs.values()):
            self._intake.progress("storing", number / len(self._runs))
            run.close()

    def _begin(self, config: dict[str, Any], side: dict[str, Any]) -> None:
        self._runs[_id_of(config)] = run = self._intake.run(
            _id_of(config),
            config["run_name"] or _id_of(config),
            created_at=config.get("created_at"),
            group=side.get("run_group"),
            tags=_parsed(side.get("tags")) or (),
            parent_id=side.get("parent_id"),
            fork_step=side.get("fork_step"),
            notes=side.get("notes"),
            media=self._media,
        )
        self.leniently("configs", lambda: run.add_config(config.get("config") or "{}"))
        self.leniently("stepwell_runs", lambda: run.add_summary(side.get("summary") or "{}"))


def _id_of(record: dict[str, Any]) -> Any:
    return record.get("run_id") or record["run_name"]  # as in Trackio's documented schema


def _parsed(text: Any) -> Any:
    return json.loads(text) if text and isinstance(text, str | bytes) else text


def _taken(rows: Rows, places: list[int]) -> Rows:
    return Rows._make(list(map(column.__getitem__, places)) for column in rows)


def _add_rows(run: stepwell.IncomingRun, table: str, rows: Rows) -> None:
    if table == "metrics":
        run.add_rows(rows.steps, rows.timestamps, rows.metrics, rows.log_ids)
    else:
        run.add_system_rows(rows.timestamps, rows.metrics, rows.log_ids)


def _add_attempt(
    run: stepwell.IncomingRun, attempt: dict[str, Any], writers: dict[str, list[int]]
) -> None:
    names = ("status", "started_at", "heartbeat_at", "finished_at", "from_step", "error")
    fields = {name: attempt[name] for name in (*names, "provenance")}
    fields |= {name: _parsed(attempt.get(name)) for name in ("resumed_from", "beside")}
    fields |= {name: attempt.get(name) for name in ("keeps_points", "clock_shift")}
    run.add_attempt(attempt["attempt_id"], **fields, writers=writers)


def _add_alert(run: stepwell.IncomingRun, alert: dict[str, Any]) -> None:
    level = str(alert.get("level") or "warn").lower()
    fields = [alert.get(name) for name in ("step", "timestamp", "alert_id")]
    run.add_alert(alert["title"], alert.get("text"), level, *fields)


def _add_trace(run: stepwell.IncomingRun, trace: dict[str, Any]) -> None:
    parts = {
        name: _parsed(trace[name]) for name in ("messages", "metadata", "spans") if name in trace
    }
    place = (trace["id"], trace["key"], trace["step"], trace["timestamp"])
    run.add_trace(*place, json.dumps(parts), trace.get("trace_index"), trace.get("log_id"))


def _add_section(owner: stepwell.IncomingRun | stepwell.Intake, row: dict[str, Any]) -> None:
    owner.add_section(row["section"], row["content"], row["stamps"])


def _add_record(run: stepwell.IncomingRun, row: dict[str, Any]) -> None:
    columns = ([row[name]] for name in ("log_id", "step", "timestamp", "payload"))
    run.add_records(row["kind"], *columns)


_ADDERS: dict[str, Callable[[Any, dict[str, Any]], None]] = {
    "alerts": _add_alert,
    "traces": _add_trace,
    "stepwell_sections": _add_section,
    "stepwell_records": _add_record,
}


def _add_artifacts(
    tables: Tables, intake: stepwell.Intake, own_runs: Collection[str], skipped: Skipped
) -> None:
    aliases, links, versions = (
        _grouped(tables.records(table), key)
        for table, key in (
            ("artifact_aliases", "artifact_version_id"),
            ("run_artifact_links", "artifact_version_id"),
            ("artifact_versions", "artifact_id"),
        )
    )
    for link in chain.from_iterable(links.values()):
        if link.get("run_id") in own_runs:  # Trackio names their project, which is now another
            link["run_project"] = None
    for artifact in tables.records("artifacts"):
        incoming = (
            stepwell.IncomingVersion(
                _parsed(version["manifest"]),
                version["created_at"],
                version["version"],
                version.get("metadata"),
                [alias["alias"] for alias in aliases[version["id"]]],
                version.get("producer_run_id"),
                version.get("producer_run_name"),
                links[version["id"]],
            )
            for version in sorted(versions[artifact["id"]], key=lambda each: each["version"])
        )
        facts = (artifact.get("description"), artifact["created_at"], tables.blobs)
        try:
            intake.add_artifact(artifact["name"], artifact["type"], incoming, *facts)
        except ValueError as error:
            skipped.add("artifact(s)", f"this one: {error}")


def _grouped(records: Iterator[dict[str, Any]], key: str) -> dict[Any, list[dict[str, Any]]]:
    groups = defaultdict(list)
    for record in records:
        groups[record[key]].append(record)
    return groups


def files_in(folder: Path) -> dict[str, Path]:
    """By their paths below it. Links are left out, since they can lead anywhere."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    plain = (path for path in paths if path.is_file() and not path.is_symlink())
    return {path.relative_to(folder).as_posix(): path for path in plain}


def inside(root: Path, *parts: str) -> Path:
    """A folder of the source. If a link leads it elsewhere, one that holds nothing."""
    folder = root.joinpath(*parts)
    return folder if folder.resolve().is_relative_to(root.resolve()) else root / ".nothing"
