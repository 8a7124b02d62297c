"""What a test needs of either Lightning package."""

from importlib import import_module
from types import SimpleNamespace

from tests.frameworks.lightning_models import QUIET, Model, StandaloneModel


def package(name):
    adapter = import_module(f"stepwell_integrations.{name}")
    pl = import_module("lightning.pytorch" if name == "lightning" else name)

    def trainer(logger=None, callbacks=(), plain=False, **options):
        logger = adapter.StepwellLogger("p") if logger is None else logger
        callbacks = [*callbacks, *([] if plain else [adapter.StepwellCallback()])]
        options = {**QUIET, "max_epochs": 2, **options}
        return pl.Trainer(logger=logger, callbacks=callbacks, **options)

    return SimpleNamespace(
        pl=pl,
        trainer=trainer,
        Logger=adapter.StepwellLogger,
        Callback=adapter.StepwellCallback,
        Model=Model if name == "lightning" else StandaloneModel,
    )
