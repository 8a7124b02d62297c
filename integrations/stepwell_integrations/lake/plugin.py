"""`init(lake=...)`, and `stepwell sync` for what waits for a lake."""

from collections.abc import Callable, Mapping
from typing import Any

import stepwell


@stepwell.hookimpl
def stepwell_remotes() -> "Mapping[str, Callable[[str], stepwell.Remote]]":
    return {"lake": _lake}


def _lake(place: str) -> "stepwell.Remote":
    from stepwell_integrations.lake.remote import RemoteLake

    return RemoteLake(place)


@stepwell.hookimpl
def stepwell_sync_targets() -> "list[stepwell.SyncTarget]":
    import click

    options = [
        click.Option(
            ["--lake"], metavar="URL", help="Send what waits for this lake, with its keys."
        ),
        click.Option(["--run", "-r"], multiple=True, help="For a server or a lake: only this run."),
    ]
    return [stepwell.SyncTarget(_sync, options, default=True)]


def _sync(project: "stepwell.Project", **options: Any) -> str | None:
    from stepwell_integrations.lake.sync import sync

    return sync(project, **options)
