"""`wandb.integration.sb3`. The metrics come through `sync_tensorboard`."""

from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback  # type: ignore[import-not-found,unused-ignore]

from stepwell_integrations.redirects.wandb import LIBRARY, update_config

__all__ = ["WandbCallback"]


class WandbCallback(BaseCallback):  # type: ignore[misc,unused-ignore]
    """Stores the algorithm's settings, and saves the model."""

    def __init__(
        self,
        verbose: int = 0,
        model_save_path: str | None = None,
        model_save_freq: int = 0,
        gradient_save_freq: int = 0,
        log: str | None = "all",
    ) -> None:
        super().__init__(verbose)
        self.model_save_path, self.model_save_freq = model_save_path, model_save_freq
        if gradient_save_freq:
            LIBRARY.names["watch"]()

    def _init_callback(self) -> None:
        settings: dict[str, Any] = {"algo": type(self.model).__name__}
        for name, value in vars(self.model).items():
            if not name.startswith("_") and isinstance(value, int | float | str | dict | type):
                settings[name] = value
        update_config(settings)

    def _on_step(self) -> bool:
        if self.model_save_freq and self.n_calls % self.model_save_freq == 0:
            self.save_model()
        return True

    def _on_training_end(self) -> None:
        self.save_model()

    def save_model(self) -> None:
        if folder := self.model_save_path:
            Path(folder).mkdir(parents=True, exist_ok=True)
            self.model.save(file := Path(folder, "model.zip"))
            LIBRARY.names["save"](file, folder, "now")
