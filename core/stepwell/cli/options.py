"""The options that commands share."""

import json
import os
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import wraps
from typing import Any

import click

from stepwell.api.project import Project
from stepwell.kernel.errors import not_found
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.hooks.remotes import remote_at
from stepwell.kernel.notices import notify
from stepwell.reading.views import STATUSES, RunView

Command = Callable[..., Any]

SPACE = "stepwell.space"


def _use_folder(context: click.Context, option: click.Parameter, folder: str | None) -> None:
    if folder and os.path.isfile(os.path.expanduser(folder)):
        raise click.BadParameter(f"{folder} is a file. Give the folder that holds the .db files.")
    if folder:  # through the environment, so that plugins' commands follow it too
        os.environ["STEPWELL_DIR"] = folder


folder_option = click.option(
    "--dir",
    metavar="FOLDER",
    expose_value=False,
    callback=_use_folder,
    help="The data folder. [default: STEPWELL_DIR, TRACKIO_DIR or the user's data folder]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print strict JSON.")
_project_name_option = click.option("--project", "-p", required=True, help="The project's name.")


def project_option(command: Command) -> Command:
    """Adds `--dir` and `--project`, and passes the project on, opened."""

    @folder_option
    @_project_name_option
    @wraps(command)
    def with_project(project: str, **options: Any) -> Any:
        return command(project=Project(project), **options)

    return with_project


def _use_space(context: click.Context, option: click.Parameter, space: str | None) -> None:
    if space is not None:  # in `meta`, since Trackio also takes it before the command
        context.meta[SPACE] = space


space_option = click.option(
    "--space",
    metavar="ID_OR_URL",
    expose_value=False,
    callback=_use_space,
    help="With query, list and get: read from this Space or server.",
)


def chosen_server() -> Remote | None:
    space = click.get_current_context().meta.get(SPACE)
    return None if space is None else remote_at(space)


def any_project_option(command: Command) -> Command:
    """As `project_option`, with `--space` too."""

    @folder_option
    @space_option
    @_project_name_option
    @wraps(command)
    def with_project(project: str, **options: Any) -> Any:
        server = chosen_server()
        with server.open_project(project) if server else nullcontext(Project(project)) as opened:
            return command(project=opened, **options)

    return with_project


def run_option(required: bool = True) -> Callable[[Command], Command]:
    """Adds `--run`, and passes on the run that it names. Goes below `project_option`."""

    def decorate(command: Command) -> Command:
        @click.option("--run", "-r", required=required, help="The run's name or id.")
        @wraps(command)
        def with_run(project: Project, run: str | None, **options: Any) -> Any:
            found = None if run is None else named_run(project, run)
            return command(project=project, run=found, **options)

        return with_run

    return decorate


def named_run(project: Project, name: str) -> RunView:
    twins = [run.id for run in project.runs() if run.name == name or run.id == name]
    found = project.run(twins[0] if len(twins) == 1 else name)
    if found.id != name and len(twins) > 1:
        notify(
            f"{len(twins)} runs are called {name!r}. This is the latest, with the id {found.id}."
        )
    return found


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} is not KEY=VALUE.")
    return key, value


def _is_spelled(value: Any, text: str) -> bool:
    """`1e-3` is 0.001, and `true` and `True` are both true."""
    if type(value) is str:
        return value == text
    with suppress(ValueError):
        return bool(value == (float(text) if type(value) is float else json.loads(text)))
    return str(value).lower() == text.lower()


def filter_options(command: Command) -> Command:
    """Adds the options that choose runs, and passes the runs on. Goes below `project_option`."""
    statuses = click.Choice(STATUSES, case_sensitive=False)

    @click.option("--status", type=statuses, multiple=True, help="Only runs with this status.")
    @click.option("--group", help="Only runs of this group.")
    @click.option("--tag", multiple=True, help="Only runs with this tag.")
    @click.option(
        "--config", type=_setting, multiple=True, metavar="KEY=VALUE", help="Only runs set so."
    )
    @wraps(command)
    def with_runs(
        project: Project, status: Any, group: str | None, tag: Any, config: Any, **options: Any
    ) -> Any:
        runs = [
            run
            for run in project.runs(status or None, group, tag)
            if all(key in run.settings and _is_spelled(run.settings[key], v) for key, v in config)
        ]
        if not runs and (stored := project.runs()):
            known = dict.fromkeys(key for run in stored for key in run.settings)
            for key, _ in config:
                if key not in known:
                    raise not_found("config key", key, known)
            notify(f"The filters match none of the {len(stored):,} runs.")
        return command(project=project, runs=runs, **options)

    return with_runs


goal_option = click.option(
    "--goal",
    type=click.Choice(["min", "max"]),
    help="Whether lower or higher is better. [default: what the metric's name suggests]",
)
value_option = click.option(
    "--value",
    type=click.Choice(["last", "best"]),
    default="last",
    show_default=True,
    help="Which of a run's values counts.",
)
