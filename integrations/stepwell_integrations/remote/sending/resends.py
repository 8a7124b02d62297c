"""Sends a project's runs again, after a restart of a server that may have lost them."""

import time
from functools import cached_property

from stepwell_integrations.remote.sending.artifacts import ArtifactChannel
from stepwell_integrations.remote.sending.channel import Channel
from stepwell_integrations.remote.sending.media import MediaChannel
from stepwell_integrations.remote.sending.rows import RowChannel

_REVIEW_INTERVAL = 15.0


class ResendChannel(Channel):
    _reviewed_at = -_REVIEW_INTERVAL

    @cached_property
    def _channels(self) -> list[Channel]:
        return []

    def _send_batch(self) -> bool:
        is_due = time.monotonic() - self._reviewed_at > _REVIEW_INTERVAL
        if is_due or len(self._unsettled.lives()) > 1:
            for outbox in self._unsettled.review(self.client):
                for kind in (MediaChannel, RowChannel, ArtifactChannel):
                    self._channels.append(kind(outbox, self.client, self._on_refusal))
            self._reviewed_at = time.monotonic()
        if self._channels and not self._channels[0].step():
            del self._channels[0]
        return bool(self._channels)
