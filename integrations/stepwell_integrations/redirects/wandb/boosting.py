"""What the stand-ins for W&B's LightGBM and XGBoost callbacks share."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import stepwell
from stepwell_integrations.redirects.wandb import LIBRARY, log


def log_importances(importances: Iterable[tuple[str, float]]) -> None:
    log({"Feature Importance": stepwell.Table(["Feature", "Importance"], importances)}, None, False)


def log_model(save: Callable[[str], object], file: str, name: str, aliases: list[str]) -> None:
    with tempfile.TemporaryDirectory(prefix="stepwell-") as folder:
        save(path := str(Path(folder, file)))
        LIBRARY.names["log_artifact"](path, name, "model", aliases)
