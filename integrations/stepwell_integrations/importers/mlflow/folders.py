"""Reads an `mlruns` folder, which has a file for each parameter, tag and metric of each run."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml

from stepwell_integrations.importers.mlflow.stored import SYSTEM, Point, StoredRun
from stepwell_integrations.importers.projects.merging import files_in, inside
from stepwell_integrations.importers.skipping import Skipped

_STATUSES = {"3": "FINISHED", "4": "FAILED", "5": "KILLED"}
_MAX_TEXT = 1 << 20


def runs_in(descriptions: Iterable[Path], skipped: Skipped) -> Iterator[StoredRun]:
    """Read the run of each `meta.yaml`."""
    experiment_in = cache(_described)
    for file in descriptions:
        folder = file.absolute().parent
        try:
            yield _run(folder, experiment_in(folder.parent), skipped)
        except (OSError, yaml.YAMLError, ValueError, KeyError, RecursionError):
            skipped.add("run(s) that cannot be read", str(folder))


def _run(folder: Path, experiment: dict[str, str], skipped: Skipped) -> StoredRun:
    run = _described(folder)
    stages = (run.get("lifecycle_stage"), experiment.get("lifecycle_stage"))
    tags, params = (
        {key: _text(file) for key, file in _files(folder, part).items()}
        for part in ("tags", "params")
    )
    return StoredRun(
        run.get("run_id") or run["run_uuid"],
        run.get("run_name"),
        experiment.get("name", "Default"),
        "deleted" in stages or folder.parents[1].name == ".trash",
        _STATUSES.get(run.get("status", ""), "RUNNING"),
        _milliseconds(run.get("start_time")),
        _milliseconds(run.get("end_time")),
        tags,
        params,
        partial(_points, folder, skipped),
    )


def _described(folder: Path) -> dict[str, str]:
    """Read a folder's `meta.yaml`, with each value as text, so that an id keeps its spelling."""
    file = folder / "meta.yaml"
    fields: Any = yaml.load(_text(file), yaml.BaseLoader) if file.is_file() else {}
    if not isinstance(fields, dict):
        raise ValueError
    return {key: value for key, value in fields.items() if isinstance(value, str)}


def _milliseconds(text: str | None) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 15 else 0


def _text(file: Path) -> str:
    with file.open(encoding="utf-8", errors="replace") as stream:
        return stream.read(_MAX_TEXT)


def _files(folder: Path, part: str) -> dict[str, Path]:
    """Find the file of each key. A key with slashes lies in subfolders."""
    found = files_in(inside(folder, part))
    return {key: found[key] for key in sorted(found) if found[key].name != ".DS_Store"}


def _points(folder: Path, skipped: Skipped, is_system: bool) -> list[Point]:
    points: list[Point] = []
    for key, file in _files(folder, "metrics").items():
        if key.startswith(SYSTEM) == is_system:
            points += _points_of(key, file, skipped)
    points.sort(key=lambda point: point[:2])
    return points


def _points_of(key: str, file: Path, skipped: Skipped) -> Iterator[Point]:
    """Read lines of a time, a value and a step. The oldest have no step."""
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                time, value, step, *_ = *line.split(), b"0"
                if not line.endswith(b"\n") or max(len(time), len(step)) > 18:
                    raise ValueError
                yield int(time), int(step), key, float(value)
            except ValueError:
                skipped.add("cut-off or damaged line(s)", f"line {number} of {key}")
