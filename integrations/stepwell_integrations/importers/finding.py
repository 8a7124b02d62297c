"""Tells each format's files by their names and first bytes, and finds them in a folder."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import stepwell
from stepwell_integrations.exporters.tables import SUFFIXES

_DEPTH = 8
_NOT_SEARCHED = {"node_modules", "site-packages", "__pycache__"}
# What a data folder or an export keeps beside its tables: users' files, not runs.
_BESIDE_TABLES = {"artifacts", "cache", "inbox", "journals", "media", "traces"}
_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\{\s*".*\}')  # perhaps after a byte-order mark
_STEP = re.compile(rb'(steps?|iter|iteration|epoch)":\s*"?\d', re.IGNORECASE)
_MLFLOW_RUN = re.compile(rb"^run_(uu)?id: ", re.MULTILINE)
_SQLITE = b"SQLite format 3\0"


def sqlite_uri(file: Path) -> str:
    """Name a file for SQLite, which takes a Windows share's server only as part of the path."""
    return re.sub(r"^file://(?!/)", "file:////", file.absolute().as_uri())


def _head(file: Path, size: int) -> bytes:
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(size)
    return b""


def _has_table(file: Path, *names: str) -> bool:
    if file.suffix.lower() not in (".db", ".sqlite", ".sqlite3"):
        return False
    if _head(file, len(_SQLITE)) != _SQLITE:
        return False
    import sqlite3
    from contextlib import closing

    # Immutable, so that looking leaves no file behind. A young file's tables are still in its log.
    uri = f"{sqlite_uri(file)}?immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as db:
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        return tables >= set(names) or (not tables and "configs" in names)
    return "configs" in names  # damaged, which its reader will say


def _is_project(file: Path) -> bool:
    return _has_table(file, "metrics", "configs") and not file.name.startswith("registry-")


def _is_benchmark(file: Path) -> bool:
    head = _head(file, 200) if file.suffix.lower() == ".json" else b""
    return b'"machine_info"' in head or b'"benchmarks"' in head  # the first once keys are sorted


def _is_trainer_state(file: Path) -> bool:
    return file.name.lower().startswith("trainer_state") and file.suffix.lower() == ".json"


def _is_json_lines(file: Path, is_named: bool = False) -> bool:
    """Tell it by its ending, or by its lines. In a folder, two must hold some kind of step."""
    if (ending := file.suffix.lower()) not in (".json", ".txt", ".log"):
        return ending in (".jsonl", ".ndjson")
    lines = _head(file, 256 << 10).splitlines()[:100]
    objects = [line for line in map(bytes.rstrip, lines) if _OBJECT.fullmatch(line)]
    return bool(objects) if is_named else sum(bool(_STEP.search(line)) for line in objects) > 1


def _mlflow_runs(source: Path) -> Iterator[Path]:
    """Find each run's `meta.yaml`, in a run, an experiment, an `mlruns` or the folder above."""
    for pattern in ("", "*/", "*/*/", "mlruns/*/*/"):
        for file in sorted(source.glob(f"{pattern}meta.yaml")):
            if _MLFLOW_RUN.search(_head(file, 8192)):
                yield file


def _ends_in(*suffixes: str) -> Callable[[Path], bool]:
    return lambda file: file.suffix.lower() in suffixes


# How to tell a file of the format, and how deep to look for one.
_SIGNS: dict[str, tuple[Callable[[Path], bool], int]] = {
    "stepwell": (_is_project, 0),
    "parquet": (_ends_in(".parquet"), 0),
    "wandb": (_ends_in(".wandb"), _DEPTH),
    "mlflow": (lambda file: _has_table(file, "experiments", "runs", "metrics", "params"), 0),
    "tensorboard": (lambda file: "tfevents" in file.name, _DEPTH),
    "transformers": (_is_trainer_state, _DEPTH),
    "pytest-benchmark": (_is_benchmark, 2),
    "csv": (_ends_in(".csv", ".tsv"), _DEPTH),
    "jsonl": (_is_json_lines, _DEPTH),
}


def files_of(format: str, source: Path) -> Iterator[Path]:
    """`source` itself if it is a file of the format, or those in it, in order of their paths."""
    is_one, depth = _SIGNS[format]
    if not source.is_dir():
        yield from [source] * (source.is_file() and _is_one_alone(format, source))
        return
    yield from (file for file in _walk(source, depth) if is_one(file) and not _is_side_table(file))
    if format == "mlflow":
        yield from _mlflow_runs(source)
    if format == "stepwell":  # a project that has only journals or Trackio's inbox so far
        waiting = (source / f"{name}.db" for name in stepwell.project_names(source))
        yield from (file for file in waiting if not file.exists())
        yield from [source / "inbox"] * any((source / "inbox").glob("*/*.jsonl"))


def chosen_files(format: str, source: Path) -> list[Path]:
    """As `files_of`, for a reader: a single file is taken at the user's word."""
    if source.is_file():
        return [source]
    if files := list(files_of(format, source)):
        return files
    raise stepwell.UsageError(f"{source} holds no file of the format {format}.")


def _is_side_table(file: Path) -> bool:
    """Of a CSV or JSON Lines export's `{project}.{table}` files, only the metrics are histories."""
    project, _, table = file.stem.rpartition(".")
    marker = file.parent / f"{project}.stepwell_writers{file.suffix}"
    return table in SUFFIXES and table != "metrics" and marker.exists()


def _is_one_alone(format: str, file: Path) -> bool:
    if format == "transformers" and file.suffix.lower() == ".json":
        return b'"log_history"' in _head(file, 4096) or _is_trainer_state(file)
    if format == "jsonl":
        is_document = _is_one_alone("transformers", file) or _is_benchmark(file)
        return _is_json_lines(file, is_named=not is_document)
    return _SIGNS[format][0](file)


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    """Links to folders are not followed."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except PermissionError:
        return
    if any(entry.name == "_stepwell" and entry.is_dir() for entry in entries):
        return  # a lake, which has an importer of its own
    files = [folder / entry.name for entry in entries if entry.name[0] != "." and entry.is_file()]
    yield from files
    has_tables = any(file.suffix in (".db", ".parquet") for file in files)
    skipped = _NOT_SEARCHED | (_BESIDE_TABLES if has_tables else set())
    for entry in entries if depth else ():
        if (
            entry.is_dir(follow_symlinks=False)
            and entry.name[0] != "."
            and entry.name not in skipped
        ):
            yield from _walk(folder / entry.name, depth - 1)


def run_name(place: Path, source: Path, given: str | None = None) -> str:
    """A name for the run at `place`: its path below the imported folder, or else its last part."""
    place, source = Path(os.path.abspath(place)), Path(os.path.abspath(source))
    if source not in place.parents:
        return given or place.name or "run"
    below = place.relative_to(source).as_posix()
    return f"{given}/{below}" if given else below
