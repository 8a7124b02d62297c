"""`stepwell show` and `stepwell.show()`."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import stepwell

if TYPE_CHECKING:
    import click

    from stepwell_integrations.server.serving import Server


@stepwell.hookimpl
def stepwell_viewers() -> Mapping[str, Any]:
    return {"dashboard": show}


@stepwell.hookimpl
def stepwell_commands() -> list[click.Command]:
    import click

    @click.command("show")
    @click.option("--project", "-p", help="The project to open first.")
    @click.option("--dir", metavar="FOLDER", help="The data folder.")
    @click.option("--lake", metavar="PLACE", help="Show this lake: a folder or an s3:// URL.")
    @click.option("--host", default="127.0.0.1", show_default=True, help="Where to listen.")
    @click.option("--port", type=click.IntRange(0, 65535), help="[default: 7860, or a free one]")
    @click.option("--no-browser", is_flag=True, help="Only print the address.")
    @click.option("--require-tokens", is_flag=True, help="For other users, or behind a proxy.")
    def show_command(no_browser: bool, **options: Any) -> None:
        """Serve the dashboard, and take runs from other machines, until Ctrl-C."""
        show(open_browser=not no_browser, block_thread=True, **options)

    return [show_command]


def show(
    project: str | None = None,
    *,
    dir: str | os.PathLike[str] | None = None,
    lake: str | os.PathLike[str] | None = None,
    host: str = "127.0.0.1",
    port: int | None = None,
    open_browser: bool = True,
    block_thread: bool | None = None,
    require_tokens: bool = False,
) -> Server:
    from urllib.parse import urlencode

    from stepwell_integrations.server import owners, team
    from stepwell_integrations.server.app import Settings
    from stepwell_integrations.server.guard import is_loopback
    from stepwell_integrations.server.serving import Server

    settings = partial(Settings, folder := stepwell.data_folder(dir), host)
    if lake is not None:
        from stepwell_integrations.lake.reading.projects import CachedLake

        (cached := CachedLake(os.fspath(lake), folder)).warm(project)
        settings = partial(Settings, folder := cached.folder, host, lake=cached)
    elif project is not None:
        stepwell.Project(project, dir)  # a misspelt name is refused here, with the near matches
    view = f"#/?{urlencode({'project': project})}" if project else ""
    if require_tokens or not is_loopback(host):
        tokens = team.tokens_of(folder)
        server = Server(settings(tokens), port)
        team.announce(server.url, server.settings, tokens)
    else:
        personal = None if owners.are_known() else team.personal_tokens(folder)
        server = Server(settings(personal), port)
        _present(server, view, open_browser)
    # A script would otherwise end at once, and the server with it.
    if block_thread or (block_thread is None and not _in_notebook() and not hasattr(sys, "ps1")):
        server.wait()
    return server


def _present(server: Server, view: str, open_browser: bool) -> None:
    """Take the owner to the dashboard, with a token if the server needs one."""
    from stepwell_integrations.server import team

    settings, tokens = server.settings, server.settings.tokens
    if tokens:
        team.announce_personal(server.url, view, settings, tokens)
    elif not _in_notebook():
        stepwell.notify(f"The dashboard of {settings.shown} is at {server.url}{view}")
    if _in_notebook():
        _display(server.url + (f"token/{tokens.read}/" if tokens else "") + view)
    elif open_browser:
        _open(server.url + (f"?token={tokens.write}" if tokens else "") + view)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _display(address: str) -> None:
    from importlib import import_module

    display = import_module("IPython.display")
    display.display(display.IFrame(address, width="100%", height=800))


def _open(address: str) -> None:
    import webbrowser

    # Without a screen, `webbrowser` would take over the terminal with a text browser.
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "WSL_DISTRO_NAME")
    if sys.platform != "linux" or any(map(os.environ.get, screens)):
        webbrowser.open(address)
