"""Either Parquet layout, written by Stepwell or by Trackio."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import stepwell
from stepwell_integrations.dashboard import active_content, site
from stepwell_integrations.exporters.tables import SUFFIXES
from stepwell_integrations.importers import finding
from stepwell_integrations.importers.projects import merging
from stepwell_integrations.importers.projects.merging import Rows

_STAMPED = ("id", "run_id", "timestamp", "run_name", "log_id", "space_id")
# The tables that have a column for each key: the SQL column that held those, and the others.
_WIDE = {
    "metrics": ("metrics", (*_STAMPED, "step")),
    "system_metrics": ("metrics", _STAMPED),
    "configs": ("config", ("id", "run_id", "run_name", "created_at")),
}
_BATCH_CELLS = 400_000


def read(source: Path, intake: stepwell.Intake, source_project: str | None = None) -> None:
    folder = source if source.is_dir() else source.parent
    try:
        files = finding.chosen_files("parquet", source)
        if (
            folder / "metrics.parquet" in files
            and not (folder / "metrics_configs.parquet").exists()
        ):
            export = _static_export(folder, intake)
        else:
            names = {_project_of(file) for file in files}
            name = merging.chosen_project(names, source_project, intake.project, source)
            export = _flat_export(folder, name, intake)
        merging.merge(export, intake, source)
    except (pa.ArrowException, KeyError, json.JSONDecodeError) as error:
        raise stepwell.UsageError(
            f"{source} is not a sound export of Stepwell or Trackio: "
            f"{stepwell.describe_error(error)}"
        ) from error


def _project_of(file: Path) -> str:
    if marked := (pq.read_schema(file).metadata or {}).get(b"stepwell_project"):
        name: str = marked.decode()
        if file.stem in (name + suffix for suffix in SUFFIXES.values()):
            return name
    return min((file.stem.removesuffix(suffix) for suffix in SUFFIXES.values()), key=len)


def _static_export(folder: Path, intake: stepwell.Intake) -> "_Export":
    files = {table: merging.inside(folder, "aux", f"{table}.parquet") for table in SUFFIXES}
    files["metrics"] = folder / "metrics.parquet"
    blobs = merging.inside(folder, "artifacts", "blobs", "sha256")
    media = merging.files_in(merging.inside(folder, "media"))
    # A site keeps markup as text, so that it cannot run.
    is_site = (folder / site.PAGE).exists()
    texts = {name.removesuffix(site.ORIGINAL) for name in media if name.endswith(site.ORIGINAL)}
    moved = {
        name for name in texts if active_content.is_active(name) and (is_site or name in media)
    }
    if is_site:
        moved |= texts & {name[6:] for name in _disguised(folder) if name.startswith("media/")}
        for name, file in merging.files_in(blobs).items():
            if name.endswith(site.ORIGINAL) and not intake.has_blob(file.stem):
                intake.add_blobs({file.stem: file})
    media |= {name: media.pop(name + site.ORIGINAL) for name in moved}
    return _Export(files, media, blobs, intake)


def _disguised(folder: Path) -> list[str]:
    """The markup that a site moved although its name does not show what it is."""
    listing = merging.inside(folder, "dashboard", "moved.json")
    names = json.loads(listing.read_bytes()) if listing.is_file() else []
    return list(map(str, names)) if type(names) is list else []


def _flat_export(folder: Path, name: str, intake: stepwell.Intake) -> "_Export":
    """It has no files of its own, but Trackio writes it into the data folder."""
    files = {table: folder / f"{name}{suffix}.parquet" for table, suffix in SUFFIXES.items()}
    blobs = merging.inside(folder, "artifacts", name, "blobs", "sha256")
    return _Export(files, merging.files_in(merging.inside(folder, "media", name)), blobs, intake)


class _Export:
    def __init__(
        self, files: dict[str, Path], media: dict[str, Path], blobs: Path, intake: stepwell.Intake
    ) -> None:
        self.media = media
        self.blobs = blobs if blobs.is_dir() else None
        self._files = {table: file for table, file in files.items() if file.is_file()}
        self._progress = intake.progress
        if self.blobs is None and any(self.records("artifact_versions")):
            intake.note("This export lists artifact versions, but does not hold their files.")

    def records(self, table: str) -> Iterator[dict[str, Any]]:
        for batch in self._batches(table):
            if table in _WIDE:
                payload, own = _WIDE[table]
                records = batch.select([n for n in own if n in batch.schema.names]).to_pylist()
                for record, values in zip(records, _key_values(batch, table), strict=True):
                    yield {**record, payload: json.dumps(values)}
            else:
                yield from batch.to_pylist()

    def rows(self, table: str) -> Iterator[Rows]:
        for batch in self._batches(table):
            names = batch["run_name"].to_pylist()
            run_ids, steps, times, log_ids = (
                batch[name].to_pylist() if name in batch.schema.names else [None] * len(batch)
                for name in ("run_id", "step", "timestamp", "log_id")
            )
            known_by = [run_id or name for run_id, name in zip(run_ids, names, strict=True)]
            yield Rows(known_by, names, steps, times, _key_values(batch, table), log_ids)

    def _batches(self, table: str) -> Iterator[pa.RecordBatch]:
        if table not in self._files:
            return
        with pq.ParquetFile(self._files[table]) as file:
            size, done = min(max(_BATCH_CELLS // file.metadata.num_columns, 500), 16_000), 0
            for batch in file.iter_batches(500 if table == "traces" else size):
                yield batch.replace_schema_metadata(file.schema_arrow.metadata)
                done += len(batch)
                self._progress(table, done / file.metadata.num_rows)


def _key_values(batch: pa.RecordBatch, table: str) -> list[dict[str, Any]]:
    """What each row logged."""
    metadata = batch.schema.metadata or {}
    layout = json.loads(metadata.get(b"trackio", "{}"))
    as_json, keys = set(layout.get("json_columns", ())), layout.get("key_columns", {})
    nullable = set(map(tuple, json.loads(metadata.get(b"stepwell_null_fields", "[]"))))
    is_ours = b"stepwell_project" in metadata
    rows: list[dict[str, Any]] = [{} for _ in range(len(batch))]
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if name in _WIDE[table][1] or column.null_count == len(batch):
            continue
        key, holders, values = keys.get(name, name), rows, column.drop_null().to_pylist()
        if column.null_count:
            holders = [rows[place] for place in pc.indices_nonzero(column.is_valid()).to_pylist()]
        if name == layout.get("null_keys_column"):
            for row, null_keys in zip(holders, values, strict=True):
                row.update(dict.fromkeys(null_keys))
            continue
        if name in as_json:
            values = list(map(json.loads, values))
        elif pa.types.is_struct(column.type):
            values = [_as_logged(value, (key,), nullable, is_ours) for value in values]
        for row, value in zip(holders, values, strict=True):
            row[key] = value
    return rows


def _as_logged(
    value: Any, path: tuple[str, ...], nullable: set[tuple[str, ...]], is_ours: bool
) -> Any:
    """A struct has every field in every row. Only Stepwell says which nulls were logged."""
    if type(value) is not dict:
        return value
    always = "caption" if value.get("file_path") and not is_ours else None
    return {
        key: _as_logged(item, (*path, key), nullable, is_ours)
        for key, item in value.items()
        if item is not None or key == always or (*path, key) in nullable
    }
