"""Delivers a live run's events to its plugins."""

from functools import partial
from typing import TYPE_CHECKING

from stepwell.kernel.hooks.host import Plugin
from stepwell.kernel.hooks.sampling import Sampler
from stepwell.kernel.hooks.threads import Lane, drain
from stepwell.kernel.journal.format import Batch, Header, Records
from stepwell.kernel.records.decoding import decode, parse
from stepwell.kernel.records.model import Alert, AlertLevel, Kind, Row

if TYPE_CHECKING:
    from stepwell.kernel.tracking.run import Run

_EVENTS = frozenset({"run_started", "batch_written", "alert_raised", "run_finished"})
# Rows per call, so that a backlog does not make one call so long that it looks like a hang.
_ROWS_PER_CALL = 1000


class Events:
    def __init__(self, run: "Run", plugins: list[Plugin], alerts_only: bool = False) -> None:
        self._run = run
        self._wanted = {"alert_raised"} if alerts_only else _EVENTS
        listeners = [plugin for plugin in plugins if plugin.hooks & self._wanted]
        if alerts_only:
            self._lanes, self._samplers = [Lane(plugin) for plugin in listeners], []
            self.start()
        else:
            self._lanes = [Lane(p, partial(p.call, "run_started", run=run)) for p in listeners]
            self._samplers = [Sampler(p, run) for p in plugins if "collectors" in p.hooks]

    def start(self) -> None:
        for lane in [*self._lanes, *(sampler.lane for sampler in self._samplers)]:
            lane.start()

    def committed(self, header: Header, batch: Batch) -> None:
        records = batch.records
        for lane in self._listening("batch_written"):
            for start in range(0, len(records.kinds), _ROWS_PER_CALL):
                part = Records._make(column[start : start + _ROWS_PER_CALL] for column in records)
                size = sum(map(len, part.payloads)) + 200 * len(part.kinds)
                lane.submit(partial(self._deliver_rows, lane.plugin, header, part), size)
        alerts = records.of_kind(Kind.ALERT)
        for timestamp, payload in zip(alerts.timestamps, alerts.payloads, strict=True):
            fields = parse(payload.encode())
            fields["webhook_url"] = self._run._webhooks.pop(fields.pop("webhook", None), None)
            alert = Alert(**{**fields, "level": AlertLevel(fields["level"])}, timestamp=timestamp)
            self._fire("alert_raised", len(payload) + 500, alert=alert)

    def _deliver_rows(self, plugin: Plugin, header: Header, records: Records) -> None:
        rows: dict[str, list[Row]] = {Kind.ROW: [], Kind.SYSTEM: []}
        for sequence, kind, step, timestamp, payload in zip(*records, strict=True):
            if kind in rows:
                number = int(step) if kind == Kind.ROW else None
                rows[kind].append(Row(number, timestamp, decode(payload), header.log_id(sequence)))
        if any(rows.values()):
            plugin.call(
                "batch_written", run=self._run, rows=rows[Kind.ROW], system_rows=rows[Kind.SYSTEM]
            )

    def settle(self, deadline: float) -> None:
        """Let plugins record their last samples and what they began at the start."""
        for sampler in self._samplers:
            sampler.stop()
        drain([sampler.lane for sampler in self._samplers], deadline)
        for lane in self._lanes:
            lane.wait(lane.started, deadline)

    def finish(self, deadline: float) -> None:
        self._fire("run_finished")
        drain(self._lanes, deadline)

    def _listening(self, hook: str) -> list[Lane]:
        return [lane for lane in self._lanes if hook in lane.plugin.hooks and hook in self._wanted]

    def _fire(self, hook: str, size: int = 0, **arguments: object) -> None:
        for lane in self._listening(hook):
            lane.submit(partial(lane.plugin.call, hook, run=self._run, **arguments), size)
