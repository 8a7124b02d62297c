"""Delivers a live run's events to its plugins."""

from functools import partial
from typing import TYPE_CHECKING

from stepwell.kernel.hooks.host import Plugin
from stepwell.kernel.hooks.sampling import Sampler
from stepwell.kernel.hooks.threads import PluginThread, drain
from stepwell.kernel.journal.format import Batch, Header, Lines
from stepwell.kernel.records.decoding import decode, parse
from stepwell.kernel.records.model import Alert, AlertLevel, Row
from stepwell.kernel.records.stream import ALERTS, METRICS, SYSTEM_METRICS

if TYPE_CHECKING:
    from stepwell.kernel.tracking.live_run import LiveRun

_EVENTS = frozenset({"run_started", "batch_written", "alert_raised", "run_finished"})
# Rows per call, so that a backlog does not make one call so long that it looks like a hang.
_ROWS_PER_CALL = 1000


class Events:
    def __init__(self, run: "LiveRun", plugins: list[Plugin], alerts_only: bool = False) -> None:
        self._run = run
        self._wanted = {"alert_raised"} if alerts_only else _EVENTS
        listeners = [plugin for plugin in plugins if plugin.hooks & self._wanted]
        if alerts_only:
            self._threads, self._samplers = [PluginThread(plugin) for plugin in listeners], []
            self.start()
        else:
            self._threads = [
                PluginThread(p, partial(p.call, "run_started", run=run)) for p in listeners
            ]
            self._samplers = [Sampler(p, run) for p in plugins if "collectors" in p.hooks]

    def start(self) -> None:
        for thread in [*self._threads, *(sampler.thread for sampler in self._samplers)]:
            thread.start()

    def committed(self, header: Header, batch: Batch) -> None:
        lines = batch.lines
        for thread in self._listening("batch_written"):
            for start in range(0, len(lines.kinds), _ROWS_PER_CALL):
                part = Lines._make(column[start : start + _ROWS_PER_CALL] for column in lines)
                size = sum(map(len, part.payloads)) + 200 * len(part.kinds)
                thread.submit(partial(self._deliver_rows, thread.plugin, header, part), size)
        alerts = lines.of_kind(ALERTS)
        for timestamp, payload in zip(alerts.timestamps, alerts.payloads, strict=True):
            fields = parse(payload)
            fields["webhook_url"] = self._run._alerts.webhooks.pop(
                fields.pop("webhook", None), None
            )
            alert = Alert(**{**fields, "level": AlertLevel(fields["level"])}, timestamp=timestamp)
            self._fire("alert_raised", len(payload) + 500, alert=alert)

    def _deliver_rows(self, plugin: Plugin, header: Header, lines: Lines) -> None:
        rows: dict[str, list[Row]] = {METRICS: [], SYSTEM_METRICS: []}
        for records in (each for each in lines.by_kind(header.writer_id) if each.kind in rows):
            for log_id, step, time, payload in zip(
                records.log_ids, *records.columns[1:], strict=True
            ):
                number = int(step) if records.kind == METRICS else None
                rows[records.kind].append(Row(number, time, decode(payload), log_id))
        if any(rows.values()):
            plugin.call(
                "batch_written", run=self._run, rows=rows[METRICS], system_rows=rows[SYSTEM_METRICS]
            )

    def settle(self, deadline: float) -> None:
        """Let plugins record their last samples and what they began at the start."""
        for sampler in self._samplers:
            sampler.stop()
        drain([sampler.thread for sampler in self._samplers], deadline)
        for thread in self._threads:
            thread.wait(thread.started, deadline)

    def finish(self, deadline: float) -> None:
        self._fire("run_finished")
        drain(self._threads, deadline)

    def _listening(self, hook: str) -> list[PluginThread]:
        return [
            thread
            for thread in self._threads
            if hook in thread.plugin.hooks and hook in self._wanted
        ]

    def _fire(self, hook: str, size: int = 0, **arguments: object) -> None:
        for thread in self._listening(hook):
            thread.submit(partial(thread.plugin.call, hook, run=self._run, **arguments), size)
