"""Sends a live run to a server: rows, media and artifacts each over a connection of their own."""

from __future__ import annotations

import threading
from contextlib import suppress
from typing import TYPE_CHECKING

import stepwell
from stepwell import Outbox
from stepwell_integrations.protocol.address import Address
from stepwell_integrations.remote.background import Background
from stepwell_integrations.remote.errors import BarredError
from stepwell_integrations.remote.import_lock import import_lock

if TYPE_CHECKING:
    from stepwell_integrations.remote.sending.channel import Channel

_FIRST_LOOK = 0.25  # nothing is committed sooner
_JOBS = ("rows", "media", "artifacts", "ancestors", "resends")


class Sender(Background):
    def __init__(self, outbox: Outbox, address: Address) -> None:
        self._address = address
        self._was_found = threading.Event()
        self._unrefused = threading.Lock()
        self._channels: dict[str, Channel] = {}
        jobs = [job for job in _JOBS if job != "ancestors" or outbox.is_fork]
        super().__init__(outbox, jobs, _FIRST_LOOK)

    def moved_at(self) -> float:
        return max((each.client.busy_until for each in [*self._channels.values()]), default=0)

    def _step(self, job: str, is_last: bool) -> float | None:
        if job not in self._channels:
            self._channels[job] = self._connect(job)
        if is_last and job == "resends":  # the last reply may tell of a restart
            for thread in filter(threading.Thread.is_alive, self._threads[:-1]):
                thread.join()
        try:
            return None if self._channels[job].step() else self._outbox.poll_interval
        except BarredError as error:
            self._stopped.set()
            self._refused(str(error))
            return None

    def _work(self, job: str) -> None:
        super()._work(job)
        if channel := self._channels.get(job):
            channel.client.close()

    def _connect(self, job: str) -> Channel:
        """Make a channel, on its own thread: the HTTP client would add half again to `init()`."""
        with import_lock:
            import encodings.idna  # noqa: F401 - which the first request would import

            import httpcore  # noqa: F401 - likewise

            from stepwell_integrations.remote.client import Client
            from stepwell_integrations.remote.sending.ancestors import AncestorChannel
            from stepwell_integrations.remote.sending.artifacts import ArtifactChannel
            from stepwell_integrations.remote.sending.media import MediaChannel
            from stepwell_integrations.remote.sending.resends import ResendChannel
            from stepwell_integrations.remote.sending.rows import RowChannel

        kinds: list[type[Channel]] = [RowChannel, MediaChannel, ArtifactChannel]
        kinds += [AncestorChannel, ResendChannel]
        client = Client(self._address, was_found=self._was_found)
        return kinds[_JOBS.index(job)](self._outbox, client, self._refused)

    def _refused(self, refusal: str) -> None:
        if self._unrefused.acquire(blocking=False):
            stepwell.notify(f"{refusal} What it refuses stays on this machine.")
            with suppress(stepwell.StoreError, OSError):
                self._outbox.note_refusal(refusal)
