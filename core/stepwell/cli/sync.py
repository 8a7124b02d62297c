"""`stepwell sync`."""

from typing import Any

import click

from stepwell.api import syncing
from stepwell.cli.options import folder_option
from stepwell.kernel.notices import printable


class _WithOptionsOfTargets(click.Command):
    """Loads plugins only when this command is used."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if __name__ not in ctx.meta:  # click asks several times, and tells options by identity
            targets = syncing.installed_targets()
            ctx.meta[__name__] = {o.name: o for target in targets for o in target.options}
        *own, help_option = super().get_params(ctx)
        return [*own, *ctx.meta[__name__].values(), help_option]


@click.command(cls=_WithOptionsOfTargets)
@folder_option
@click.option("--project", "-p", help="The project's name. [default: all with rows waiting]")
@click.pass_context
def sync(context: click.Context, /, project: str | None, **options: Any) -> None:
    """Send waiting rows to their server or lake, or publish a project."""
    given = {
        name: value
        for name, value in options.items()
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT
    }
    if (place := syncing.sync(project, **given)) is None:
        click.echo("Nothing is waiting to be sent.", err=True)
    else:
        click.echo(f"Sent to {printable(place)}")
