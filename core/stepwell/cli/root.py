"""The top-level command, which gathers the others and reports errors."""

import sys
from typing import NoReturn

import click

import stepwell
from stepwell.cli import (
    anomalies,
    artifacts,
    check,
    code,
    doctor,
    export,
    get,
    housekeeping,
    importance,
    listing,
    logs,
    plot,
    query,
    ranking,
    reports,
    traces,
    watch,
)
from stepwell.cli.archive import archive
from stepwell.cli.importing import import_command
from stepwell.cli.options import SPACE, chosen_server, folder_option, space_option
from stepwell.cli.output import allow_any_text
from stepwell.cli.plugin_commands import GroupWithPlugins
from stepwell.cli.repeated_options import refuse_repeats
from stepwell.cli.sync import sync
from stepwell.kernel.errors import StepwellError
from stepwell.kernel.notices import printable
from stepwell.kernel.storage.location import data_folder, project_names

listing.group.add_command(artifacts.list_artifacts)
listing.group.add_command(traces.list_traces)
listing.group.add_command(reports.list_reports)
get.group.add_command(reports.get_report)
get.group.add_command(artifacts.get_artifact)
get.group.add_command(artifacts.get_lineage)
get.group.add_command(traces.get_trace)


class _Root(GroupWithPlugins):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            refuse_repeats(self, args)
        return super().parse_args(ctx, args)


@click.group(
    "stepwell",
    cls=_Root,
    commands=[
        *(listing.group, get.group, query.group, logs.logs, watch.watch, code.diff, code.restore),
        *(ranking.top, ranking.compare, check.check, anomalies.anomalies, importance.importance),
        *(plot.plot, export.export, import_command, sync, archive, artifacts.alias),
        *(doctor.doctor, *housekeeping.COMMANDS),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(stepwell.__version__, message="stepwell %(version)s")
@folder_option
@space_option
@click.pass_context
def root(context: click.Context) -> None:
    """Look at, query and export the runs that Stepwell has tracked."""
    is_local = context.invoked_subcommand not in ("query", "list", "get", "logs", "alias")
    if is_local and chosen_server():
        raise click.UsageError("--space works only with query, list, get, logs and alias.")


def main() -> NoReturn:
    allow_any_text()
    try:
        sys.exit(root.main(prog_name="stepwell", standalone_mode=False))
    except click.UsageError as error:
        if type(error).__name__ == "NoArgsIsHelpError":  # before click 8.2, help is no error
            click.echo(error.format_message())
            sys.exit(0)
        path = error.ctx.command_path if error.ctx else "stepwell"
        hint = _projects_to_choose(error) or _commands_to_choose(error)
        _fail(f"{error.format_message()}{hint} See `{path} --help`.", 2)
    except (click.ClickException, StepwellError, OSError) as error:
        _fail(str(error), 1)
    except ImportError as error:
        if "pyarrow requires NumPy" not in str(error):
            raise
        _fail("This pyarrow cannot use your NumPy. Run `pip install 'pyarrow<26'`.", 1)
    except click.Abort:
        _fail("Stopped.", 130)


def _projects_to_choose(error: click.UsageError) -> str:
    missing = error.param if isinstance(error, click.MissingParameter) else None
    if not missing or missing.name != "project" or (error.ctx and SPACE in error.ctx.meta):
        return ""
    names = project_names(data_folder())
    more = " and more" if len(names) > 8 else ""
    return f" The data folder has {', '.join(map(repr, names[:8]))}{more}." if names else ""


def _commands_to_choose(error: click.UsageError) -> str:
    """Name the word that `stepwell query --project p` lacks."""
    context = error.ctx
    if not (isinstance(error, click.NoSuchOption) and context and context.parent):
        return ""
    if not isinstance(context.command, click.Group):
        return ""
    return f" First choose one of {', '.join(context.command.list_commands(context))}."


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(status)
