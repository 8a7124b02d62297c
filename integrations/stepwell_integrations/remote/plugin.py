"""Remote logging, `stepwell sync --server-url` and `stepwell status`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import stepwell

if TYPE_CHECKING:
    import click


@stepwell.hookimpl
def stepwell_remotes() -> Mapping[str, Callable[[str], stepwell.Remote]]:
    return {"server_url": _server, "space_id": _space}


def _server(url: str) -> stepwell.Remote:
    from stepwell_integrations.protocol import address
    from stepwell_integrations.remote import server

    return server.RemoteServer(address.of_server(url))


def _space(space_id: str) -> stepwell.Remote:
    from stepwell_integrations.protocol import address
    from stepwell_integrations.remote import server

    return server.RemoteServer(address.of_space(space_id))


@stepwell.hookimpl
def stepwell_sync_targets() -> list[stepwell.SyncTarget]:
    import click

    options = [
        click.Option(["--server-url"], metavar="URL", help="Send whole runs to this server."),
        click.Option(["--run", "-r"], multiple=True, help="For a server or a lake: only this run."),
    ]
    return [stepwell.SyncTarget(_sync, options, default=True)]


def _sync(project: stepwell.Project, **options: Any) -> str | None:
    from stepwell_integrations.remote.sync import sync

    return sync(project, **options)


@stepwell.hookimpl
def stepwell_commands() -> list[click.Command]:
    from stepwell_integrations.remote.status import status

    return [status]
