"""Imports one text file, or each of a folder's."""

import codecs
from collections.abc import Callable
from pathlib import Path

import stepwell
from stepwell_integrations.importers import finding
from stepwell_integrations.importers.histories.identity import Histories, Origin, Reader
from stepwell_integrations.importers.hparams import hparams_in

# Names that a logger gives every run's file, so that the folder names the run.
_GENERIC = {"metrics", "log", "logs", "history", "results", "progress", "wandb-history"}


def add_each(
    format: str,
    source: Path,
    intake: stepwell.Intake,
    name: str | None,
    open_file: Callable[[Path], Reader],
) -> None:
    histories, files, faults = Histories(intake), finding.chosen_files(format, source), []
    for file in files:
        try:
            histories.add(_origin(file, source, name, intake), open_file(file))
        except UnicodeError:
            faults.append(
                f"{file} is in another encoding. Name it, as in --encoding cp1252 or utf-16."
            )
        except stepwell.UsageError as error:
            faults.append(str(error))
    if len(faults) == len(files):
        raise stepwell.UsageError(faults[0])
    for fault in faults:
        intake.note(f"Skipped a file. {fault}")


def _origin(file: Path, source: Path, name: str | None, intake: stepwell.Intake) -> Origin:
    is_alone = file.stem.lower() in _GENERIC and (
        file.stem == "metrics" or file.parent != source or source.is_file()
    )
    place = file.parent if is_alone else file.with_suffix("")
    config = hparams_in(file.parent, intake)
    seed = (name, finding.run_name(place, place), intake.stable_id(str(config)))
    return Origin(file, finding.run_name(place, source, name), seed, config)


def checked_encoding(name: str | None) -> str:
    try:
        found = codecs.lookup(name or "utf-8").name
        "".encode(found)
    except LookupError:
        raise stepwell.UsageError(f"There is no text encoding {name!r}.") from None
    return "utf-8-sig" if found == "utf-8" else found
