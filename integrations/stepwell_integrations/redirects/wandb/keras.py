"""`wandb.integration.keras`."""

import os
from typing import Any

from keras.callbacks import Callback, ModelCheckpoint  # type: ignore[import-not-found,unused-ignore]

from stepwell_integrations.adapters import guarded
from stepwell_integrations.redirects.stand_ins import warn_once
from stepwell_integrations.redirects.wandb import LIBRARY, current_run, log

__all__ = ["WandbCallback", "WandbEvalCallback", "WandbMetricsLogger", "WandbModelCheckpoint"]


class WandbMetricsLogger(Callback):  # type: ignore[misc]
    def __init__(self, log_freq: str | int = "epoch", initial_global_step: int = 0) -> None:
        super().__init__()
        self._every = {"epoch": 0, "batch": 1}.get(str(log_freq), log_freq)
        self._batch = initial_global_step

    def on_train_begin(self, logs: Any = None) -> None:
        LIBRARY.names["define_metric"]("epoch/*", step_metric="epoch/epoch")
        if self._every:
            LIBRARY.names["define_metric"]("batch/*", step_metric="batch/batch_step")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._log("epoch", {**(logs or {}), "epoch": epoch})

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._every and batch % int(self._every) == 0:
            self._log("batch", {**(logs or {}), "batch_step": self._batch})
        self._batch += 1

    @guarded
    def _log(self, prefix: str, row: dict[str, Any]) -> None:
        if optimizer := getattr(self.model, "optimizer", None):
            row["learning_rate"] = float(optimizer.learning_rate)
        log({f"{prefix}/{key}": value for key, value in row.items()})


class WandbModelCheckpoint(ModelCheckpoint):  # type: ignore[misc]
    def _save_model(self, epoch: int, batch: int | None, logs: Any) -> None:
        path = self._get_file_path(epoch, batch, logs or {})
        before = _written_at(path)
        super()._save_model(epoch, batch, logs)
        if (run := current_run()) and _written_at(path) != before:
            run.log_artifact(path, f"run_{run.id}_model", "model", [f"epoch_{epoch}"])


class WandbCallback(Callback):  # type: ignore[misc]
    """W&B's older callback, of which only the metrics are kept."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__()
        warn_once("Of what W&B's older Keras callback logs, only each epoch's metrics are stored.")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        log({**(logs or {}), "epoch": epoch})


class WandbEvalCallback(Callback):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__()
        warn_once("Ignoring WandbEvalCallback, which Stepwell does not support.")


def _written_at(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else None
