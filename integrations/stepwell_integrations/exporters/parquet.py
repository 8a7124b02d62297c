"""The `parquet` format: one file per table, named as Trackio names them.

In object storage, Parquet takes the `partitioned` layout instead.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import stepwell
from stepwell_integrations.exporters import folders
from stepwell_integrations.exporters.tables import SUFFIXES, TRACKIO_SUFFIXES

_PROJECT_KEY = b"stepwell_project"
_UNIQUE_TEXT = ("timestamp", "log_id", "alert_id")


@stepwell.hookimpl
def stepwell_exporters() -> Mapping[str, stepwell.Exporter]:
    return {"parquet": export, "partitioned": _export_partitioned}


def _export_partitioned(
    snapshot: "stepwell.ProjectSnapshot", to: str, force: bool = False
) -> list[str]:
    from stepwell_integrations.lake import exporting

    return exporting.export(snapshot, to, force)


def export(snapshot: "stepwell.ProjectSnapshot", to: str) -> Sequence[Path | str]:
    if "://" in to:
        return _export_partitioned(snapshot, to)
    folder = folders.destination(to, "Parquet")
    files = {table: folder / f"{snapshot.name}{end}.parquet" for table, end in SUFFIXES.items()}
    for file in files.values():
        _refuse_other_project(file, snapshot.name)
    with folders.staging(folder) as staging:
        for table, file in files.items():
            write_table(snapshot, table, staging / file.name)
    return list(files.values())


def write_table(snapshot: "stepwell.ProjectSnapshot", table: str, file: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema, parts = snapshot.parts(table)
    metadata = {**(schema.metadata or {}), _PROJECT_KEY: snapshot.name}
    texts = [field.name for field in schema if field.type == pa.string()]
    with pq.ParquetWriter(
        file,
        schema.with_metadata(metadata),
        # Building a dictionary of values that never repeat would triple the time.
        use_dictionary=[name for name in texts if name not in _UNIQUE_TEXT],
        # Statistics of floats ignore NaN, and DuckDB then skips or even replaces those values.
        write_statistics=[f.name for f in schema if f.type in (pa.int64(), pa.string())],
    ) as writer:
        for part in parts:
            writer.write_table(part)


def _refuse_other_project(file: Path, project: str) -> None:
    """The projects `m` and `m_system` both have a claim to `m_system.parquet`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        owner = (pq.read_schema(file).metadata or {}).get(_PROJECT_KEY, b"").decode()
    except (FileNotFoundError, pa.ArrowInvalid):
        return
    if (owner := owner or _owner_by_name(file.stem)) != project:
        raise stepwell.UsageError(
            f"{file} belongs to the export of project {owner!r}. Export to another folder."
        )


def _owner_by_name(stem: str) -> str:
    """Trackio marks no file, but lets no project's name end like one of its tables."""
    return min((stem.removesuffix(end) for end in TRACKIO_SUFFIXES.values()), key=len)
