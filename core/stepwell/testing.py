"""For testing plugins against a real run."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from stepwell.api.run import Run
from stepwell.api.starting import init
from stepwell.kernel.hooks.hookspecs import hookimpl
from stepwell.kernel.records.model import Alert, Row

__all__ = ["RecordingPlugin", "plugin_run"]


class RecordingPlugin:
    """Keeps every event that it is sent. Read it once the run has finished."""

    def __init__(self) -> None:
        self.events: list[str] = []
        self.rows: list[Row] = []
        self.system_rows: list[Row] = []
        self.alerts: list[Alert] = []

    @hookimpl
    def stepwell_run_started(self) -> None:
        self.events.append("run_started")

    @hookimpl
    def stepwell_batch_written(self, rows: Sequence[Row], system_rows: Sequence[Row]) -> None:
        self.events.append("batch_written")
        self.rows += rows
        self.system_rows += system_rows

    @hookimpl
    def stepwell_alert_raised(self, alert: Alert) -> None:
        self.events.append("alert_raised")
        self.alerts.append(alert)

    @hookimpl
    def stepwell_run_finished(self) -> None:
        self.events.append("run_finished")


@contextmanager
def plugin_run(*plugins: object, **options: Any) -> Iterator[Run]:
    """A real run with these plugins, in a temporary folder. `options` go to `init`.

    On leaving, every event has been delivered. A fault of one of the plugins, which a real run
    only warns of, raises `AssertionError`.
    """
    with tempfile.TemporaryDirectory(prefix="stepwell-") as folder:
        with init(**{"project": "test", "dir": folder, **options}, plugins=plugins) as run:
            yield run
        for plugin in (run._plugins or [])[-len(plugins) :] if plugins else []:
            if plugin.error:
                raise AssertionError(f"The plugin {plugin.name!r} {plugin.error}.")
