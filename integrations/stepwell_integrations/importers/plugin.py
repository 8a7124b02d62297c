"""Registers the importers. Every run imports this module, so each reader is loaded on use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import stepwell

_NAME = {"name": "The run's name. [default: from the file or its folder]"}
_PROJECT = {"source_project": "Which project, of a folder that holds several."}
_EXPERIMENT = {"experiment": "Only this MLflow experiment."}
_ROWS = {
    **_NAME,
    "step_column": "The column that holds the step. [default: recognised]",
    "time_format": "How to read ambiguous dates, such as '%d/%m/%Y %H:%M'.",
    "encoding": "Of a text file, such as utf-16 or cp1252. [default: utf-8]",
}
_CSV = {**_ROWS, "decimal": "The decimal mark in a CSV file: ',' or '.'. [default: recognised]"}

# Each format's module, description and options. Of several that a folder holds, the first is read.
_FORMATS: dict[str, tuple[str, str, Mapping[str, str]]] = {
    "stepwell": ("projects.database", "a Stepwell or Trackio folder or .db file", _PROJECT),
    "parquet": ("projects.parquet", "a Parquet or static export of either", _PROJECT),
    "wandb": ("wandb.runs", "W&B's run folders and .wandb files", _PROJECT),
    "mlflow": ("mlflow.runs", "MLflow's SQLite store or mlruns folder", _EXPERIMENT),
    "tensorboard": ("tensorboard.runs", "TensorBoard event files", _NAME),
    "transformers": ("histories.trainer_state", "Transformers' trainer_state.json", _NAME),
    "pytest-benchmark": ("pytest_benchmark", "pytest-benchmark's JSON", _NAME),
    "csv": ("histories.csv_files", "CSV and TSV files", _CSV),
    "jsonl": ("histories.json_lines", "JSON Lines files", _ROWS),
}


@stepwell.hookimpl
def stepwell_importers() -> Mapping[str, stepwell.Importer]:
    return {
        name: stepwell.Importer(description, _recogniser(name), _reader(module), options, -rank)
        for rank, (name, (module, description, options)) in enumerate(_FORMATS.items(), 1)
    }


def _recogniser(format: str) -> Callable[[str], bool]:
    def recognises(source: str) -> bool:
        from stepwell_integrations.importers import finding

        return any(finding.files_of(format, Path(source)))

    return recognises


def _reader(module: str) -> Callable[..., None]:
    def read(source: str, intake: stepwell.Intake, **options: Any) -> None:
        import_module(f"{__package__}.{module}").read(Path(source), intake, **options)

    return read
