"""`wandb.tensorboard`, whose `patch()` is `sync_tensorboard=True` for the runs that follow."""

from typing import Any

from stepwell_integrations.redirects.wandb import options

__all__ = ["patch", "unpatch"]


def patch(*arguments: Any, **keywords: Any) -> None:
    options.defaults["sync_tensorboard"] = True


def unpatch() -> None:
    options.defaults.pop("sync_tensorboard", None)
