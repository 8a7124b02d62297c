"""The options that commands share."""

import os
from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from typing import Any

import click

from stepwell.notices import notify
from stepwell.project import Project, RunView

Command = Callable[..., Any]


def _use_folder(context: click.Context, option: click.Parameter, folder: str | None) -> None:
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


def project_option(command: Command) -> Command:
    """Adds `--dir` and `--project`, and passes the project on, opened."""

    @folder_option
    @click.option("--project", "-p", required=True, help="The project's name.")
    @wraps(command)
    def with_project(project: str, **options: Any) -> Any:
        return command(project=Project(project), **options)

    return with_project


def run_option(required: bool = True) -> Callable[[Command], Command]:
    """Adds `--run`, and passes on the run that it names. Goes below `project_option`."""

    def decorate(command: Command) -> Command:
        @click.option("--run", "-r", required=required, help="The run's name or id.")
        @wraps(command)
        def with_run(project: Project, run: str | None, **options: Any) -> Any:
            found = None if run is None else _named_run(project, run)
            return command(project=project, run=found, **options)

        return with_run

    return decorate


def _named_run(project: Project, name: str) -> RunView:
    found = project.run(name)
    if found.id != name and (count := sum(run.name == name for run in project.runs())) > 1:
        notify(f"{count} runs are called {name!r}. This is the latest, with the id {found.id}.")
    return found


def parse_time(text: str) -> datetime:
    """An ISO date or time. One without a zone is UTC, like every stored time."""
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)
