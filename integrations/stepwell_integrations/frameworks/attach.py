"""Lets `stepwell.attach` recognise trainers, without importing a framework that is not in use."""

import sys
from importlib import import_module
from typing import Any

import stepwell

# The module that defines each Trainer, and the module here that adapts it.
_ADAPTERS = {
    "lightning.pytorch.trainer.trainer": "lightning",
    "pytorch_lightning.trainer.trainer": "pytorch_lightning",
    "transformers.trainer": "transformers",
}


@stepwell.hookimpl
def stepwell_attach(target: Any, run: stepwell.Run | None) -> object | None:
    for home, adapter in _ADAPTERS.items():
        if isinstance(target, getattr(sys.modules.get(home), "Trainer", ())):
            callback = import_module(f"stepwell_integrations.{adapter}").StepwellCallback
            installed: object = callback.attach(target, run)
            return installed
    return None
