"""The `static` format: a folder with a project's tables, media and artifacts, to publish."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.exporters import folders, parquet
from stepwell_integrations.exporters.tables import SUFFIXES

Files = dict[str, Path | bytes]  # by their place in the layout

CONTENTS = "stepwell.json"  # whose export a folder holds, and which files were copied into it
_TABLE_FILES = {table: f"aux/{table}.parquet" for table in SUFFIXES}
_TABLE_FILES["metrics"] = "metrics.parquet"
_DOCUMENTS = ("runs.json", "settings.json", "index.html")
_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7F7F7F", "#8C564B"]


@stepwell.hookimpl
def stepwell_exporters() -> Mapping[str, stepwell.Exporter]:
    return {"static": export}


def export(snapshot: "stepwell.ProjectSnapshot", to: str) -> list[Path]:
    named = folders.destination(to, "static")
    if named.resolve() == snapshot.dir.resolve():
        raise stepwell.UsageError(f"{to} is the data folder. Export to another folder.")
    folder = folders.unrestricted(named)
    earlier = _earlier_copies(folder, snapshot.name)
    with folders.staging(folder) as staging:
        files = site(snapshot, staging)
        for index, (name, content) in enumerate(files.items(), 1):
            if isinstance(content, bytes):
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).write_bytes(content)
            elif name in _TABLE_FILES.values():
                (staging / name).parent.mkdir(exist_ok=True)
                content.replace(staging / name)
            elif content != staging / name:
                below = os.sep + name.replace("/", os.sep)
                _copy_if_changed(content, f"{folder}{below}", f"{staging}{below}")
            snapshot.on_progress("files", index / len(files))
    _remove(folder, earlier - files.keys())  # or a narrower export would still publish them
    tops = (name if name.startswith("aux/") else name.partition("/")[0] for name in files)
    return [named / name for name in dict.fromkeys(tops)]


def site(snapshot: "stepwell.ProjectSnapshot", scratch: Path) -> Files:
    """The layout as a web site, with the dashboard."""
    from stepwell_integrations.dashboard.site import made_safe, site_files

    snapshot = snapshot.published()
    layout = _layout(snapshot, scratch, made_safe(stored_files(snapshot)))
    return layout | site_files(snapshot, scratch)


def dataset(snapshot: "stepwell.ProjectSnapshot", scratch: Path) -> Files:
    """The layout with data only."""
    snapshot = snapshot.published()
    return _layout(snapshot, scratch, stored_files(snapshot))


def stored_files(snapshot: "stepwell.ProjectSnapshot") -> dict[str, Path]:
    files = {f"media/{name}": path for name, path in snapshot.media_files().items()}
    for digest, path in snapshot.artifact_blobs().items():
        files[f"artifacts/blobs/sha256/{digest[:2]}/{digest}"] = path
    return files


def write_tables(snapshot: "stepwell.ProjectSnapshot", scratch: Path) -> dict[str, Path]:
    """Write them side by side, since `aux` is no ordinary name on Windows. Keyed by their place."""
    for table in _TABLE_FILES:
        parquet.write_table(snapshot, table, scratch / f"{table}.parquet")
    return {name: scratch / f"{table}.parquet" for table, name in _TABLE_FILES.items()}


def _layout(
    snapshot: "stepwell.ProjectSnapshot", scratch: Path, copies: Mapping[str, Path | bytes]
) -> Files:
    """Only the tables are written, into `scratch`. The files that refer to others come last."""
    documents = {
        "runs.json": [_describe(snapshot, run) for run in snapshot.runs],
        "settings.json": {"color_palette": _COLOURS, "plot_order": []},
        CONTENTS: {"project": snapshot.name, "copies": list(copies)},
    }
    encoded = {name: json.dumps(document).encode() for name, document in documents.items()}
    return {**copies, **write_tables(snapshot, scratch), **encoded}


def _describe(snapshot: "stepwell.ProjectSnapshot", run: Any) -> dict[str, Any]:
    log_count, last_step = snapshot.extent(run)
    facts = {name: getattr(run, name) for name in ("id", "name", "created_at")}
    further = {name: getattr(run, name) for name in ("status", "group", "tags")}
    return {**facts, "last_step": last_step, "log_count": log_count, **further}


def _earlier_copies(folder: Path, project: str) -> set[str]:
    """Refuses a folder in which the export would replace files that are not this project's."""
    try:
        contents = json.loads((folder / CONTENTS).read_bytes())
        owner, copies = contents["project"], set(contents["copies"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        for name in (CONTENTS, *_DOCUMENTS, *_TABLE_FILES.values()):
            if (folder / name).exists():
                raise stepwell.UsageError(
                    f"{folder / name} is not from an export of project {project!r}. "
                    "Export to another folder."
                ) from None
        return set()
    if owner != project:
        raise stepwell.UsageError(
            f"{folder} holds the export of project {owner!r}. Export to another folder."
        )
    return copies


def _copy_if_changed(source: Path, published: str, staged: str) -> None:
    import shutil

    facts = source.stat()
    if os.path.exists(published):
        earlier = os.stat(published)
        if (earlier.st_size, earlier.st_mtime_ns) == (facts.st_size, facts.st_mtime_ns):
            return
    os.makedirs(os.path.dirname(staged), exist_ok=True)
    shutil.copyfile(source, staged)
    os.utime(staged, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def _remove(folder: Path, names: set[str]) -> None:
    root = folder.resolve()
    for name in names:
        path = (root / name).resolve()
        if path.is_relative_to(root / "media") or path.is_relative_to(root / "artifacts"):
            path.unlink(missing_ok=True)
            while (path := path.parent) != root and path.is_dir() and not any(path.iterdir()):
                path.rmdir()
