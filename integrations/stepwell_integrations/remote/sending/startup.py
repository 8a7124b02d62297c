"""Makes a live run's channels, on their own threads: importing the HTTP client in `init()` would
add half again to it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from stepwell import Outbox
from stepwell_integrations.protocol.address import Address
from stepwell_integrations.remote.import_lock import import_lock

if TYPE_CHECKING:
    from stepwell_integrations.remote.sending.channel import Channel

NAMES = ("rows", "media", "artifacts", "ancestors", "resends")


def channel(
    name: str,
    outbox: Outbox,
    address: Address,
    was_found: threading.Event,
    on_refusal: Callable[[str], None],
) -> Channel:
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
    return kinds[NAMES.index(name)](outbox, Client(address, was_found=was_found), on_refusal)
