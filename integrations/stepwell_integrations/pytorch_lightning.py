"""Logging from the `pytorch_lightning` package.

Its base classes are unrelated to those of the other Lightning package, and LightningCLI checks.
"""

from stepwell_integrations.frameworks.missing import needing

with needing("pytorch_lightning"):
    from pytorch_lightning.callbacks import Callback
    from pytorch_lightning.loggers import Logger

    # Second, since they import a package that comes with Lightning.
    from stepwell_integrations.frameworks.lightning_callback import LightningCallback
    from stepwell_integrations.frameworks.lightning_logger import LightningLogger

__all__ = ["StepwellCallback", "StepwellLogger"]


class StepwellLogger(LightningLogger, Logger):
    """Stores a Trainer's or Fabric's metrics and hyperparameters in a Stepwell run."""


class StepwellCallback(LightningCallback, Callback):
    """Adds throughput, an alert on failure, and resuming the run from a checkpoint."""

    logger_class = StepwellLogger
