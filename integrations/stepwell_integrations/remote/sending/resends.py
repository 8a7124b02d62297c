"""Sends a project's runs again, after a restart of a server that may have lost them."""

import time

from stepwell_integrations.remote.sending.ancestors import QueueOfChannels

_REVIEW_INTERVAL = 15.0


class ResendChannel(QueueOfChannels):
    _reviewed_at = -_REVIEW_INTERVAL

    def _send_batch(self) -> bool:
        is_due = time.monotonic() - self._reviewed_at > _REVIEW_INTERVAL
        if is_due or len(self._unsettled.lives()) > 1:
            for outbox in self._unsettled.review(self.client):
                self._add(outbox)
            self._reviewed_at = time.monotonic()
        self._step_first()
        return bool(self._channels)
