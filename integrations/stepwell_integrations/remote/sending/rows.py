"""Sends a run's records: its rows, alerts, state and whatever its features add."""

import time
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import groupby
from operator import attrgetter

from stepwell.plugin_api.records import Records
from stepwell_integrations.protocol.calls import RecordColumns
from stepwell_integrations.remote.errors import RefusedError
from stepwell_integrations.remote.sending.channel import Channel
from stepwell_integrations.remote.sending.trackio import TrackioRun

HEARTBEAT_INTERVAL = 15.0
_MOST_ROWS = 24_000
_FLOOD_ROWS = 4000


class RowChannel(Channel):
    batch_bytes = 8 << 20
    _most_rows = _MOST_ROWS
    _beat_at = float("inf")  # a run's first record is a sign of life

    def _send_batch(self) -> bool:
        parts, is_last = self.outbox.batch(self._after, self._most_rows, self.batch_bytes)
        if parts:  # so that the next look at a backlog of wide rows reads no more than fits
            width = max(sum(map(len, p.records.payloads)) / len(p.places) for p in parts)
            self._most_rows = min(int(0.95 * self.batch_bytes / width) + 1, _MOST_ROWS)
        for queue, stretch in groupby(parts, key=attrgetter("queue")):
            together = list(stretch)
            places = [place for part in together for place in part.places]
            self._deliver(queue, places, partial(self._send, [part.records for part in together]))
        self._beat()
        # More of a flood has been committed meanwhile.
        return not is_last or any(len(part.places) >= _FLOOD_ROWS for part in parts)

    def _beat(self) -> None:
        self._beat_at = min(self._beat_at, now := time.monotonic())
        if now - self._beat_at >= HEARTBEAT_INTERVAL:
            beats = self.outbox.heartbeats()
            if beats and self.client.is_stepwell and not self._shares_folder():
                try:
                    self._send(beats, slice(0, len(beats)))
                except RefusedError:
                    self._check_access()
            self._beat_at = now

    def _send(self, stream: Sequence[Records], part: slice) -> None:
        """Send the records at these places, counted through all of `stream`."""
        chosen, start = [], 0
        for records in stream:
            inside = slice(max(part.start - start, 0), max(part.stop - start, 0))
            start += len(records.ids)
            if (own := records.part(inside)).ids:
                chosen.append(own)
        if self.client.is_stepwell:
            self.client.call("stepwell_apply", **self._run, records=list(map(_columns, chosen)))
        else:
            self._trackio.send(chosen)

    @cached_property
    def _trackio(self) -> TrackioRun:
        return TrackioRun(self.outbox, self.client, self._run)


def _columns(records: Records) -> RecordColumns:
    kind, ids, steps, timestamps, payloads, _ = records
    return RecordColumns(kind=kind, ids=ids, steps=steps, timestamps=timestamps, payloads=payloads)
