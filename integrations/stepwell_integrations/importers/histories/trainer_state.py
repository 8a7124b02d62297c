"""Transformers' `trainer_state.json`. Each checkpoint has one, with the run's history so far."""

import re
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.frameworks.trainer_keys import key_for
from stepwell_integrations.importers import finding
from stepwell_integrations.importers.documents import read_document
from stepwell_integrations.importers.histories import records
from stepwell_integrations.importers.histories.identity import Histories, Origin
from stepwell_integrations.importers.skipping import Skipped

_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
_SETTINGS = ("max_steps", "num_train_epochs", "train_batch_size", "logging_steps", "eval_steps")


def read(source: Path, intake: stepwell.Intake, name: str | None = None) -> None:
    histories = Histories(intake)
    by_run: dict[Path, list[tuple[int, Path]]] = {}
    for file in finding.chosen_files("transformers", source):
        checkpoint = _CHECKPOINT.fullmatch(file.absolute().parent.name)
        folder = file.absolute().parents[bool(checkpoint)]
        by_run.setdefault(folder, []).append((int(checkpoint[1]) if checkpoint else -1, file))
    for number, (folder, found) in enumerate(by_run.items()):
        intake.progress(folder.name, number / len(by_run))
        # The last checkpoint's, and the one that `save_state()` leaves, which may be older.
        files = [file for step, file in found if step < 0 or step == max(found)[0]]
        for file in files:
            seed = (name, finding.run_name(folder, folder))
            _add_state(histories, file, finding.run_name(folder, source, name), seed, intake)


def _add_state(
    histories: Histories, file: Path, name: str, seed: object, intake: stepwell.Intake
) -> None:
    state = read_document(file, "log_history", "Transformers")
    config = {key: state[key] for key in _SETTINGS if key in state}
    if isinstance(trial := state.get("trial_params"), dict):
        config |= trial
    skipped = Skipped()
    histories.add(
        Origin(file, name, seed, config),
        lambda reports: records.stretches(
            file, [list(map(_renamed, state["log_history"]))], skipped
        ),
    )
    skipped.report(intake, file)


def _renamed(entry: dict[str, Any]) -> dict[str, Any]:
    """The keys that the callback would have logged."""
    return {key if key == "step" else key_for(key): value for key, value in entry.items()}
