"""Logging from Keras 3, on any backend."""

import sys
from collections.abc import Mapping
from typing import Any

from keras.callbacks import Callback  # type: ignore[import-not-found,unused-ignore]

from stepwell_integrations.adapters import RunLink, guarded

__all__ = ["StepwellCallback"]

Logs = Mapping[str, Any] | None


class StepwellCallback(Callback):  # type: ignore[misc,unused-ignore]
    """Stores each epoch's metrics, with the epoch as their step.

    With `log_every_n_batches`, the running means within an epoch go under `batch/`, by the count
    of batches. The other options are those of `stepwell.init`.
    """

    def __init__(
        self,
        project: str | None = None,
        name: str | None = None,
        *,
        log_every_n_batches: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.link = RunLink(project, name, **options)
        self._every = log_every_n_batches
        self._is_fitting = self._has_begun = False
        self._logs = True
        self._epoch = self._batches_before = self._batches = 0

    @guarded
    def on_train_begin(self, logs: Logs = None) -> None:
        self._logs = _is_main_process()
        if self._is_fitting:  # no event reports a crash
            self.link.close("fit() was cut short")
        self._is_fitting, self._has_begun = True, False

    @guarded
    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._epoch, self._batches_before = epoch, self._batches
        if self._logs and not self._has_begun:  # only now is `initial_epoch` known
            self._has_begun = True
            self._batches_before = epoch * (self.params.get("steps") or 0)
            self.link.begin_training(from_start=epoch == 0)
            self._describe()

    @guarded
    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._batches = self._batches_before + batch + 1
        if self._logs and self._every and logs and self._batches % self._every == 0:
            self.link.log({f"batch/{key}": value for key, value in logs.items()}, self._batches)

    @guarded
    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        row = {_key_for(key): value for key, value in (logs or {}).items()}
        if (rate := getattr(self._optimizer(), "learning_rate", None)) is not None:
            row.setdefault("train/learning_rate", float(rate))
        if self._logs:
            self.link.log(row, epoch)

    @guarded
    def on_train_end(self, logs: Logs = None) -> None:
        self._is_fitting = False
        self.link.close()

    @guarded
    def on_test_end(self, logs: Logs = None) -> None:
        if logs and not self._is_fitting and _is_main_process():
            self.link.begin_evaluation()
            self.link.log({f"test/{key}": value for key, value in logs.items()}, self._epoch)
            self.link.close()

    def _optimizer(self) -> Any:
        return getattr(self.model, "optimizer", None)

    def _describe(self) -> None:
        settings = {
            "epochs": self.params.get("epochs"),
            "steps_per_epoch": self.params.get("steps"),
        }
        if self.model.built:
            settings["model/num_parameters"] = self.model.count_params()
        if optimizer := self._optimizer():
            settings["optimizer"] = optimizer.get_config()
        self.link.open().config.setdefaults(settings)


def _is_main_process() -> bool:
    torch = sys.modules.get("torch.distributed")
    return not (torch and torch.is_available() and torch.is_initialized() and torch.get_rank())


def _key_for(key: str) -> str:
    return f"val/{key.removeprefix('val_')}" if key.startswith("val_") else f"train/{key}"
