"""Logging from Accelerate. Importing this enables `log_with="stepwell"`."""

import sys
from collections.abc import Mapping
from typing import Any

from accelerate.tracking import GeneralTracker, register_tracker_class

import stepwell
from stepwell_integrations.frameworks.link import RunLink

__all__ = ["StepwellTracker"]


class StepwellTracker(GeneralTracker):  # type: ignore[misc]
    """Stores what `accelerator.log` is given. The options are those of `stepwell.init`."""

    name = "stepwell"
    requires_logging_directory = False

    def __init__(self, project: str | None = None, name: str | None = None, **options: Any) -> None:
        super().__init__()
        self.link = RunLink(project, name, **options)

    @property
    def tracker(self) -> stepwell.Run:
        return self.link.open()

    def start(self) -> None:
        self.link.open()

    def store_init_configuration(self, values: object) -> None:
        self.link.configure(values)

    def log(self, values: Mapping[str, Any], step: int | None = None, **options: Any) -> None:
        self.link.open().log(values, step, **options)

    def finish(self) -> None:
        error = sys.exception()  # `end_training` is often in a `finally`
        self.link.close(None if isinstance(error, SystemExit) and not error.code else error)


register_tracker_class(StepwellTracker)
