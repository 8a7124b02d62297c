"""What the senders of rows, files and artifacts share."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from stepwell import Outbox
from stepwell_integrations.remote.client import Client
from stepwell_integrations.remote.errors import BarredError, RefusedError
from stepwell_integrations.remote.sending.receipts import Receipts
from stepwell_integrations.remote.sending.unsettled import Unsettled

_MOST_REFUSALS = 100
_SMALLEST_BATCH = 64 << 10
_TOO_LARGE = 413


class Channel(ABC):
    """Carries some of an outbox's queues, in order, over a connection of its own."""

    batch_bytes: int

    def __init__(self, outbox: Outbox, client: Client, on_refusal: Callable[[str], None]) -> None:
        self.outbox = outbox
        self.client = client
        self._on_refusal = on_refusal
        self._after: dict[str, int] = {}  # by queue, the last id that has arrived or was refused
        self._receipts = Receipts(outbox)
        self._unsettled = Unsettled(outbox.dir, outbox.project, outbox.destination)
        self._refusals = 0
        self._may_share_folder = True
        self._run = {"project": outbox.project, "run": outbox.run_name, "run_id": outbox.run_id}

    def step(self) -> bool:
        """Send one batch. True if more may be waiting."""
        has_more = False
        try:
            has_more = self._send_batch()
        finally:
            self._receipts.clear(wait=not has_more)
        return has_more

    @abstractmethod
    def _send_batch(self) -> bool: ...

    def _deliver(self, queue: str, ids: Sequence[int], send: Callable[[slice], Any]) -> None:
        """Send the items that have these ids. A part that is refused is halved until the item at
        fault is alone. That one stays in the outbox, and holds up no other."""
        parts, tried_alone = [slice(0, len(ids))], None
        is_there = self._shares_folder()
        while parts:
            part = parts.pop()
            try:
                if not is_there:
                    self.client.lives.clear()
                    send(part)
                    self._unsettled.note(self.outbox.run_id, self.client.lives)
            except RefusedError as error:
                self._check_access()
                if error.status == _TOO_LARGE:
                    self.batch_bytes = max(self.batch_bytes // 2, _SMALLEST_BATCH)
                if (middle := (part.start + part.stop) // 2) > part.start:
                    parts += [slice(middle, part.stop), slice(part.start, middle)]
                    continue
                if tried_alone != middle:  # a restart between two calls looks like a refusal
                    parts.append(part)
                    tried_alone = middle
                    continue
                self._refuse(error)
            else:
                self._receipts.add(queue, ids[part.start], ids[part.stop - 1])
            self._after[queue] = ids[part.stop - 1]

    def _shares_folder(self) -> bool:
        """Whether the server serves the run's own data folder, as on one machine or a shared disk.

        It then has everything, and a copy that arrived late would overwrite something newer.
        """
        if self._may_share_folder and self.client.is_stepwell:
            with tempfile.NamedTemporaryFile(dir=self.outbox.dir, prefix=".probe-") as probe:
                name = os.path.basename(probe.name)
                self._may_share_folder = self.client.call("stepwell_sees", name=name) is True
            return self._may_share_folder
        return False

    def _check_access(self) -> None:
        """Trackio refuses a wrong token as it refuses a bad row. An empty call tells them apart."""
        try:
            if self.client.is_stepwell:
                self.client.call("stepwell_apply", **self._run)
            else:
                self.client.call("bulk_log", logs=[], hf_token=None)
        except RefusedError as error:
            raise BarredError(f"{self.outbox.destination} refused the run: {error}") from None

    def _refuse(self, error: RefusedError) -> None:
        self._refusals += 1
        message = f"{self.outbox.destination} refused a part of the run: {error}"
        if self._refusals >= _MOST_REFUSALS:
            raise BarredError(message)
        self._on_refusal(message)
