"""Sees to it that a fork's server has what the fork inherits."""

import json
from functools import cached_property

from stepwell import Outbox
from stepwell_integrations.remote.backlog import describe
from stepwell_integrations.remote.client import Client
from stepwell_integrations.remote.sending.artifacts import ArtifactChannel
from stepwell_integrations.remote.sending.channel import Channel
from stepwell_integrations.remote.sending.media import MediaChannel
from stepwell_integrations.remote.sending.rows import RowChannel


class QueueOfChannels(Channel):
    """Sends further outboxes over its connection, one after another."""

    @cached_property
    def _channels(self) -> list[Channel]:
        return []

    def _add(self, outbox: Outbox, with_artifacts: bool = True) -> None:
        kinds: list[type[Channel]] = [MediaChannel, RowChannel, *[ArtifactChannel] * with_artifacts]
        self._channels.extend(kind(outbox, self.client, self._on_refusal) for kind in kinds)

    def _step_first(self) -> None:
        if self._channels and not self._channels[0].step():
            del self._channels[0]


class AncestorChannel(QueueOfChannels):
    _is_checked = False

    def _send_batch(self) -> bool:
        for outbox in self.outbox.of_ancestors():
            self._add(outbox)
        self._step_first()
        if not (self._channels or self._is_checked) and self.outbox.ancestors():
            if replace_lost_ancestors(self.outbox, self.client):
                self._add(self.outbox, with_artifacts=False)  # its own may have ended
            self._is_checked = True
        return bool(self._channels)


def replace_lost_ancestors(outbox: Outbox, client: Client) -> bool:
    """If an ancestor was deleted on the server, make the fork's inherited points wait for it."""
    for each in outbox.ancestors():
        if client.is_stepwell and not describe(each):
            found = client.call(
                "stepwell_find_run", project=each.project, id=each.run_id, name=None
            )
            if json.loads(found) is None:
                outbox.copy_inherited()
                return True
    return False
