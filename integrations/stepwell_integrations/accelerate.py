"""Logging from Accelerate. Importing this enables `log_with="stepwell"`."""

import sys
from collections.abc import Mapping
from typing import Any

import stepwell
from stepwell_integrations.frameworks.callers import caller
from stepwell_integrations.frameworks.link import RunLink
from stepwell_integrations.frameworks.missing import needing

with needing("accelerate"):
    from accelerate.tracking import GeneralTracker, register_tracker_class

__all__ = ["StepwellTracker"]


class StepwellTracker(GeneralTracker):  # type: ignore[misc]
    """Stores what `accelerator.log` is given. The options are those of `stepwell.init`."""

    name = "stepwell"
    requires_logging_directory = False

    def __init__(self, project: str | None = None, name: str | None = None, **options: Any) -> None:
        super().__init__()
        self.link = RunLink(project, name, **options)
        self._is_fresh = self._is_retired = False

    @property
    def tracker(self) -> stepwell.Run:
        return self.link.open()

    def start(self) -> None:
        if frame := caller("init_trackers"):
            _retire_earlier(accelerator := frame.f_locals["self"])
            self.link.note_other_loggers(str(getattr(t, "name", t)) for t in accelerator.log_with)
        if not (self._is_retired or self._is_fresh):
            self._is_fresh = True
            self.link.begin_training()

    def store_init_configuration(self, values: object) -> None:
        self.link.configure(values)

    def log(self, values: Mapping[str, Any], step: int | None = None, **options: Any) -> None:
        self._is_fresh = False
        self.link.notice_restart(values, step)
        self.link.log(values, step, **options)

    def finish(self) -> None:
        self._is_fresh = False
        self.link.close(sys.exception())  # `end_training` is often in a `finally`


def _retire_earlier(accelerator: Any) -> None:
    """Drop the trackers of earlier `init_trackers` calls, which Accelerate would go on feeding."""
    count = len(accelerator.log_with)
    earlier, current = accelerator.trackers[:-count], accelerator.trackers[-count:]
    for tracker in earlier:
        if isinstance(tracker, StepwellTracker) and tracker not in current:
            tracker._is_retired = True
            tracker.link.close()
    accelerator.trackers = [t for t in earlier if not isinstance(t, StepwellTracker)] + current


register_tracker_class(StepwellTracker)
