"""`stepwell mcp`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import stepwell

if TYPE_CHECKING:
    import click


@stepwell.hookimpl
def stepwell_commands() -> list[click.Command]:
    import click

    @click.command()
    @click.option("--dir", "folder", metavar="FOLDER", help="The data folder.")
    def mcp(folder: str | None) -> None:
        """Let an agent read your runs, over MCP on stdin and stdout."""
        try:
            from stepwell_integrations.agents.server import server_for
        except ImportError as error:
            raise stepwell.UsageError(
                f"This needs the MCP SDK. Run `pip install 'mcp>=2'`. ({error})"
            ) from None
        server_for(stepwell.data_folder(folder)).run()

    return [mcp]
