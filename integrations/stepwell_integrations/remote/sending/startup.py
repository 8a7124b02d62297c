"""Makes a live run's channels, on their own threads: importing the HTTP client in `init()` would
add half again to it."""

from __future__ import annotations

import logging  # noqa: F401 - so that a fork takes our lock before logging's, which imports need
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from stepwell import Outbox
from stepwell_integrations.protocol.address import Address

if TYPE_CHECKING:
    from stepwell_integrations.remote.sending.channel import Channel

NAMES = ("rows", "media", "artifacts")

# A child that was forked during an import would have that module half made, and locked for ever.
_importing = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_importing.acquire,
        after_in_parent=_importing.release,
        after_in_child=_importing.release,
    )


def channel(
    lane: str,
    outbox: Outbox,
    address: Address,
    was_found: threading.Event,
    on_refusal: Callable[[str], None],
) -> Channel:
    with _importing:
        import httpcore2  # noqa: F401 - which the first request would import

        from stepwell_integrations.remote.client import Client
        from stepwell_integrations.remote.sending.artifacts import ArtifactChannel
        from stepwell_integrations.remote.sending.media import MediaChannel
        from stepwell_integrations.remote.sending.rows import RowChannel

    kinds: list[type[Channel]] = [RowChannel, MediaChannel, ArtifactChannel]
    return kinds[NAMES.index(lane)](outbox, Client(address, was_found=was_found), on_refusal)
