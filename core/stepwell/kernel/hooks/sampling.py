"""Calls a plugin's collectors when they are due."""

import time
from typing import TYPE_CHECKING

from stepwell.kernel.hooks.hookspecs import Collector
from stepwell.kernel.hooks.host import Plugin, describe_error
from stepwell.kernel.hooks.threads import PluginThread

if TYPE_CHECKING:
    from stepwell.kernel.tracking.live_run import LiveRun

_FIRST_SAMPLE = 1.0  # long enough for a rate to mean something
_SHORTEST_INTERVAL = 0.01
_LONGEST_INTERVAL = 1e6


class Sampler:
    def __init__(self, plugin: Plugin, run: "LiveRun") -> None:
        self._plugin = plugin
        self._run = run
        self._collectors: list[Collector] = []
        self._due: list[float] = []
        self._unsampled: set[int] = set()
        self.thread = PluginThread(plugin, self._start, self._sample_due)

    def stop(self) -> None:
        self.thread.submit(self._stop)

    def _start(self) -> None:
        self._collectors = [
            Collector(each.sample, min(_LONGEST_INTERVAL, max(_SHORTEST_INTERVAL, each.interval)))
            for each in self._plugin.call("collectors", run=self._run) or ()
        ]
        now = time.monotonic()
        self._due = [now + min(each.interval, _FIRST_SAMPLE) for each in self._collectors]
        self._unsampled = set(range(len(self._due)))

    def _stop(self) -> None:
        self._due = []
        for index in sorted(self._unsampled):  # a short run still gets a sample
            self._sample(index)

    def _sample_due(self) -> float | None:
        for index, due in enumerate(self._due):
            if due <= time.monotonic():
                self._sample(index)
                self._due[index] = time.monotonic() + self._collectors[index].interval
        return max(min(self._due) - time.monotonic(), 0) if self._due else None

    def _sample(self, index: int) -> None:
        self._unsampled.discard(index)
        try:
            if metrics := self._collectors[index].sample():
                self._run.log_system(metrics)
        except (Exception, SystemExit) as error:  # noqa: BLE001
            self._plugin.report(f"raised {describe_error(error)} in a collector")
