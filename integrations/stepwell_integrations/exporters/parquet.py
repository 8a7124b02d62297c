"""The `parquet` format: one file per table, named as Trackio names them."""

from collections.abc import Mapping
from pathlib import Path

import stepwell

_SUFFIXES = {"metrics": "", "system_metrics": "_system", "configs": "_configs", "alerts": "_alerts"}
_PROJECT_KEY = b"stepwell_project"
_UNIQUE_TEXT = ("timestamp", "log_id", "alert_id")


@stepwell.hookimpl
def stepwell_exporters() -> Mapping[str, stepwell.Exporter]:
    return {"parquet": export}


def export(snapshot: stepwell.ProjectSnapshot, to: str) -> list[Path]:
    import tempfile

    folder = Path(to).expanduser()
    if "://" in to or folder.is_file() or (folder.suffix == ".parquet" and not folder.exists()):
        raise stepwell.UsageError(f"A Parquet export is several files: {to!r} must be a folder.")
    files = {table: folder / f"{snapshot.name}{end}.parquet" for table, end in _SUFFIXES.items()}
    for file in files.values():
        _refuse_other_project(file, snapshot.name)
    folder.mkdir(parents=True, exist_ok=True)
    # Nothing is published until every file is whole.
    with tempfile.TemporaryDirectory(prefix=".stepwell-export-", dir=folder) as staging:
        for table, file in files.items():
            _write(snapshot, table, Path(staging, file.name))
        for file in files.values():
            Path(staging, file.name).replace(file)
    return list(files.values())


def _write(snapshot: stepwell.ProjectSnapshot, table: str, file: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    reader = snapshot.table(table)
    metadata = {**(reader.schema.metadata or {}), _PROJECT_KEY: snapshot.name}
    texts = [field.name for field in reader.schema if field.type == pa.string()]
    with pq.ParquetWriter(
        file,
        reader.schema.with_metadata(metadata),
        # Building a dictionary of values that never repeat would triple the time.
        use_dictionary=[name for name in texts if name not in _UNIQUE_TEXT],
    ) as writer:
        for batch in reader:
            writer.write_batch(batch)


def _refuse_other_project(file: Path, project: str) -> None:
    """The projects `m` and `m_system` both have a claim to `m_system.parquet`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        owner = (pq.read_schema(file).metadata or {}).get(_PROJECT_KEY, b"").decode()
    except (FileNotFoundError, pa.ArrowInvalid):
        return
    if owner and owner != project:
        raise stepwell.UsageError(
            f"{file} belongs to the export of project {owner!r}. Export to another folder."
        )
