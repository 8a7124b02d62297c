"""Sends the runs that a fork inherits its curves from, if they were never sent themselves."""

from functools import cached_property

from stepwell_integrations.remote.sending.artifacts import ArtifactChannel
from stepwell_integrations.remote.sending.channel import Channel
from stepwell_integrations.remote.sending.media import MediaChannel
from stepwell_integrations.remote.sending.rows import RowChannel


class AncestorChannel(Channel):
    @cached_property
    def _channels(self) -> list[Channel]:
        return []

    def _send_batch(self) -> bool:
        for outbox in self.outbox.of_ancestors():
            kinds = (MediaChannel, RowChannel, ArtifactChannel)
            self._channels.extend(kind(outbox, self.client, self._on_refusal) for kind in kinds)
        if self._channels and not self._channels[0].step():
            del self._channels[0]
        return bool(self._channels)
