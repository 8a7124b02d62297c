"""The options that commands share."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import wraps
from typing import Any, NamedTuple, get_args

import click

from stepwell.api.project import Project
from stepwell.kernel.errors import NotFoundError, not_found
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.hooks.remotes import remote_at
from stepwell.kernel.notices import notify
from stepwell.reading.ranking import Which
from stepwell.reading.settings import MISSING, comparable, setting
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


def project_option(command: Command) -> Command:
    """Adds `--dir` and `--project`, and passes the project on, opened."""

    @folder_option
    @click.option("--project", "-p", required=True, help="The project's name.")
    @wraps(command)
    def with_project(project: str, **options: Any) -> Any:
        with ExitStack() as stack:
            return command(project=_open(project, stack), **options)

    return with_project


def _use_space(context: click.Context, option: click.Parameter, space: str | None) -> None:
    if space is not None:  # in `meta`, since Trackio also takes it before the command
        context.meta[SPACE] = space


space_option = click.option(
    "--space",
    metavar="ID_OR_URL",
    expose_value=False,
    callback=_use_space,
    help="With query, list, get, logs and alias: use this Space or server.",
)


def chosen_server() -> Remote | None:
    space = click.get_current_context().meta.get(SPACE)
    return None if space is None else remote_at(space)


def any_project_option(command: Command) -> Command:
    """As `project_option`, with `--space` too."""
    return space_option(project_option(command))


def projects_option(remote: bool = False) -> Callable[[Command], Command]:
    """Adds a `--project` that may be repeated, and passes the projects on, opened."""

    def decorate(command: Command) -> Command:
        @click.option(
            "--project", "-p", required=True, multiple=True, help="A project. May be repeated."
        )
        @wraps(command)
        def with_projects(project: tuple[str, ...], **options: Any) -> Any:
            with ExitStack() as stack:
                projects = [_open(name, stack) for name in dict.fromkeys(project)]
                return command(projects=projects, **options)

        return folder_option(space_option(with_projects) if remote else with_projects)

    return decorate


def _open(name: str, stack: ExitStack) -> Any:
    server = chosen_server()
    return stack.enter_context(server.open_project(name)) if server else Project(name)


def named(projects: Sequence[Project]) -> dict[str, Any]:
    """Give the field by which JSON says which project, or projects, it is about."""
    names = [project.name for project in projects]
    return {"project": names[0]} if len(names) == 1 else {"projects": names}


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


def latest_run(project: Project) -> RunView:
    if not (runs := project.runs()):
        raise NotFoundError(f"The project {project.name!r} has no runs.")
    return project.run(max(runs, key=last_started))


def last_started(run: RunView) -> str:
    return run.attempts[-1].started_at if run.attempts else run.created_at


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} is not KEY=VALUE.")
    return key, value


def _is_spelled(value: Any, text: str) -> bool:
    """`1e-3` is 0.001, and `true` and `True` are both true."""
    if type(value) is str:
        return comparable(value) == comparable(text)
    with suppress(ValueError):
        parsed = float(text) if type(value) is float else json.loads(text)
        return comparable(value) == comparable(parsed)
    return value is not MISSING and str(value).lower() == text.lower()


class Filters(NamedTuple):
    status: Sequence[str]
    group: str | None
    tag: Sequence[str]
    config: Sequence[tuple[str, str]]

    @property
    def are_given(self) -> bool:
        """An empty value counts: it may be a variable that was not set."""
        return any(each not in (None, ()) for each in self)

    def runs_of(self, projects: Sequence[Project]) -> dict[Project, list[RunView]]:
        status, group, tag, config = self

        def is_set_so(run: RunView) -> bool:
            met = {key for key, text in config if _is_spelled(setting(run.settings, key), text)}
            return met.issuperset(key for key, _ in config)

        runs = {p: list(filter(is_set_so, p.runs(status or None, group, tag))) for p in projects}
        if not any(runs.values()) and (stored := [run for p in projects for run in p.runs()]):
            known = dict.fromkeys(key for run in stored for key in run.settings)
            for key, _ in config:
                if setting(known, key) is MISSING:
                    raise not_found("config key", key, known)
            notify(f"The filters match none of the {len(stored):,} runs.")
        return runs


def filters_option(command: Command) -> Command:
    """Adds the filters of `list runs`, and passes them on as `filters`."""
    statuses = click.Choice(STATUSES, case_sensitive=False)

    @click.option("--status", type=statuses, multiple=True, help="Only runs with this status.")
    @click.option("--group", help="Only runs of this group.")
    @click.option("--tag", multiple=True, help="Only runs with this tag.")
    @click.option(
        "--config",
        type=_setting,
        multiple=True,
        metavar="KEY=VALUE",
        help="Only runs set so. Repeat a key for any of its values.",
    )
    @wraps(command)
    def with_filters(status: Any, group: Any, tag: Any, config: Any, **options: Any) -> Any:
        return command(filters=Filters(status, group, tag, config), **options)

    return with_filters


def filter_options(command: Command) -> Command:
    """Adds filters, and passes on each project's matching runs. Goes below `projects_option`."""

    @filters_option
    @wraps(command)
    def with_runs(projects: list[Project], filters: Filters, **options: Any) -> Any:
        return command(runs=filters.runs_of(projects), **options)

    return with_runs


def _split_keys(context: click.Context, option: click.Parameter, given: Sequence[str]) -> list[str]:
    return [key.strip() for each in given for key in each.split(",")]


group_option = click.option(
    "--group-by",
    "keys",
    multiple=True,
    metavar="KEYS",
    callback=_split_keys,
    help="Average the runs that share these config keys, such as lr,depth, `group` or `project`.",
)
goal_option = click.option(
    "--goal",
    type=click.Choice(["min", "max"]),
    help="Whether lower or higher is better. [default: as declared, or as the name tells]",
)
value_option = click.option(
    "--value",
    type=click.Choice(get_args(Which)),
    help="Which of a run's values counts. [default: its declared summary, or last]",
)
