"""The `csv` and `jsonl` formats: the metrics as one file, or a folder with a file per table."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import stepwell
from stepwell_integrations.exporters import folders
from stepwell_integrations.exporters.tables import SUFFIXES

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


def _write_csv(snapshot: "stepwell.ProjectSnapshot", table: str, file: Path) -> None:
    from stepwell_integrations.exporters.spreadsheet import write_csv

    write_csv(snapshot.table(table), file)


def _write_jsonl(snapshot: "stepwell.ProjectSnapshot", table: str, file: Path) -> None:
    from stepwell_integrations.protocol import exact_json

    with file.open("wb", buffering=1 << 20) as output:
        for row in snapshot.rows(table):
            row.pop("space_id", None)
            output.write(exact_json.dumps(row) + b"\n")
