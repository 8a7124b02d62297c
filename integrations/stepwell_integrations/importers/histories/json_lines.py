"""JSON Lines: an object on each line."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.importers.histories import opening, records
from stepwell_integrations.importers.histories.identity import Stretch
from stepwell_integrations.importers.skipping import Skipped

_MAX_LINE = 64 << 20
_BATCH_CHARACTERS = 2 << 20


def read(
    source: Path,
    intake: stepwell.Intake,
    name: str | None = None,
    step_column: str | None = None,
    time_format: str | None = None,
    encoding: str | None = None,
) -> None:
    def stretches(file: Path, reports: bool) -> Iterator[Stretch]:
        skipped = Skipped()
        batches = _batches(file, encoding, skipped, intake)
        yield from records.stretches(file, batches, skipped, step_column, time_format)
        if reports:
            skipped.report(intake, file)

    opening.add_each("jsonl", source, intake, name, lambda file: partial(stretches, file))


def _batches(
    file: Path, encoding: str | None, skipped: Skipped, intake: stepwell.Intake
) -> Iterator[list[dict[str, Any]]]:
    size, done, yielded = file.stat().st_size, 0, 0
    batch: list[dict[str, Any]] = []
    with opening.open_text(file, encoding) as text:
        for number, line in enumerate(iter(partial(text.readline, _MAX_LINE), ""), 1):
            if len(line) == _MAX_LINE:
                raise stepwell.UsageError(f"Line {number} of {file} is over {_MAX_LINE >> 20} MB.")
            try:
                value = json.loads(line.removeprefix("\ufeff"))  # not orjson, which refuses NaN
            except (ValueError, RecursionError):
                value = None
            if type(value) is dict:
                batch.append(value)
            elif line.strip():
                skipped.add("line(s) that hold no JSON object", f"line {number}")
            done += len(line)
            if batch and done - yielded > _BATCH_CHARACTERS:
                yield batch
                batch, yielded = [], done
                intake.progress(file.name, min(done / size, 1))
    if batch:
        yield batch
    elif not yielded:
        raise stepwell.UsageError(f"{file} is not JSON Lines: no line holds a whole JSON object.")
