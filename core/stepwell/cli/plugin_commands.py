"""The commands that plugins add."""

import click

from stepwell.kernel.hooks.host import installed_plugins


class GroupWithPlugins(click.Group):
    """Loads plugins only for help, or for a command that is not the core's.

    A plugin adds to a group below the top by giving a group of the same name.
    """

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._add_plugin_commands()
        return super().list_commands(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            self._add_plugin_commands()
        return super().get_command(ctx, cmd_name)

    def _add_plugin_commands(self) -> None:
        for plugin in installed_plugins():
            try:
                for command in self._own(list(plugin.ask("commands") or ())):
                    self.commands.setdefault(str(command.name), command)
            except (TypeError, AttributeError):
                plugin.report("returned something other than a list of click commands")

    def _own(self, given: list[click.Command]) -> list[click.Command]:
        if self.name == "stepwell":
            return given
        groups = (g for g in given if isinstance(g, click.Group) and g.name == self.name)
        return [command for group in groups for command in group.commands.values()]
