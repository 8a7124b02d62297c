"""Imports one text file, or each of a folder's."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import stepwell
from stepwell_integrations.importers import finding
from stepwell_integrations.importers.histories import tools
from stepwell_integrations.importers.histories.identity import Histories, Origin, Reader, Series
from stepwell_integrations.importers.hparams import hparams_in

# Names that a logger gives every run's file, so that the folder names the run.
_GENERIC = {"metrics", "log", "logs", "history", "results", "progress", "wandb-history"}


def open_text(file: Path, encoding: str | None) -> TextIO:
    try:
        return file.open(encoding=encoding or "utf-8-sig", newline="")
    except LookupError:
        raise stepwell.UsageError(f"There is no text encoding {encoding!r}.") from None


def add_each(
    format: str,
    source: Path,
    intake: stepwell.Intake,
    name: str | None,
    open_file: Callable[[Path], Reader],
) -> None:
    histories, files = Histories(intake), finding.chosen_files(format, source)
    faults: list[str] = []
    split: dict[tuple[str, Path], list[Series]] = defaultdict(list)
    for file in files:
        with _noting_faults(file, faults):
            if format == "csv" and (part := tools.part_of(file)):
                split[part.tool, part.place].append(Series.of(file, part.key, open_file(file)))
            else:
                histories.add(_origin(file, source, name, intake), open_file(file))
    for (tool, place), series in split.items():
        seed = (tool, name, finding.run_name(place, place))
        histories.add_series(finding.run_name(place, source, name), seed, series)
    if len(faults) == len(files):
        raise stepwell.UsageError(faults[0])
    for fault in faults:
        intake.note(f"Skipped a file. {fault}")


@contextmanager
def _noting_faults(file: Path, faults: list[str]) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        faults.append(f"{file} is in another encoding. Name it, as in --encoding cp1252 or utf-16.")
    except stepwell.UsageError as error:
        faults.append(str(error))


def _origin(file: Path, source: Path, name: str | None, intake: stepwell.Intake) -> Origin:
    is_alone = file.stem.lower() in _GENERIC and (
        file.stem == "metrics" or file.parent != source or source.is_file()
    )
    place = file.parent if is_alone else file.with_suffix("")
    config = hparams_in(file.parent, intake)
    seed = (name, finding.run_name(place, place), intake.stable_id(str(config)))
    return Origin(file, finding.run_name(place, source, name), seed, config)
