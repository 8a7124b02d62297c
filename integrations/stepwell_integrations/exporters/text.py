"""The `csv` and `jsonl` formats: the metrics as one file, or a folder with a file per table."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import stepwell
from stepwell_integrations.exporters import folders
from stepwell_integrations.exporters.tables import FORK_FROM, SUFFIXES

if TYPE_CHECKING:
    import pyarrow as pa

WriteTable = Callable[["stepwell.ProjectSnapshot", str, Path], None]


@stepwell.hookimpl
def stepwell_exporters() -> Mapping[str, stepwell.Exporter]:
    return {
        "csv": partial(_export, "csv", _write_csv),
        "jsonl": partial(_export, "jsonl", _write_jsonl),
    }


def _export(
    format: str, write: WriteTable, snapshot: "stepwell.ProjectSnapshot", to: str
) -> list[Path]:
    path = Path(to).expanduser()
    if "://" not in to and path.suffix.lower() == f".{format}" and not path.is_dir():
        folder, names = path.parent, {"metrics": path.name}
    else:
        folder = folders.destination(to, format)
        # No table's name has a dot, so two projects never share a file.
        names = {table: f"{snapshot.name}.{table}.{format}" for table in SUFFIXES}
    with folders.staging(folder) as staging:
        for table, name in names.items():
            write(snapshot, table, staging / name)
    return [folder / name for name in names.values()]


def _forks(snapshot: "stepwell.ProjectSnapshot", table: str) -> dict[str, str]:
    """Say by run id where each fork begins, since a file of metrics may travel alone."""
    steps = ((run, run.inherited_step()) for run in snapshot.runs if table == "metrics")
    return {run.id: f"{run.parent_id}?_step={step}" for run, step in steps if step is not None}


def _write_csv(snapshot: "stepwell.ProjectSnapshot", table: str, file: Path) -> None:
    from stepwell_integrations.exporters.spreadsheet import write_csv

    write_csv(_with_forks(snapshot.table(table), _forks(snapshot, table)), file)


def _with_forks(reader: "pa.RecordBatchReader", forks: dict[str, str]) -> "pa.RecordBatchReader":
    import pyarrow as pa
    import pyarrow.compute as pc

    if not forks:
        return reader
    ids, origins = pa.array(list(forks)), pa.array(list(forks.values()))
    schema = reader.schema.append(pa.field(FORK_FROM, pa.string()))
    batches = (
        pa.record_batch([*b.columns, origins.take(pc.index_in(b["run_id"], ids))], schema=schema)
        for b in reader
    )
    return pa.RecordBatchReader.from_batches(schema, batches)


def _write_jsonl(snapshot: "stepwell.ProjectSnapshot", table: str, file: Path) -> None:
    from stepwell_integrations.protocol import exact_json

    forks = _forks(snapshot, table)
    with file.open("wb", buffering=1 << 20) as output:
        for row in snapshot.rows(table):
            row.pop("space_id", None)
            if forks and row["run_id"] in forks:
                row[FORK_FROM] = forks[row["run_id"]]
            output.write(exact_json.dumps(row) + b"\n")
