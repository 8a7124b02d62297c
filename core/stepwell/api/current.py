"""The module-level functions, which act on the current run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TextIO

from stepwell.api.run import Run
from stepwell.features.media.saving import PathLike, restore_file, run_at, save_files
from stepwell.kernel.errors import UsageError
from stepwell.kernel.hooks.host import installed_plugins
from stepwell.kernel.records.model import Status
from stepwell.kernel.storage.location import Location, check_project_name, data_folder
from stepwell.kernel.tracking import current

if TYPE_CHECKING:
    from stepwell.features.artifacts.artifact import Artifact, FilePath

current_run: Callable[[], Run | None] = current.current_run
required_run: Callable[[], Run] = current.required_run
_own = current.own
_RUNNING = Status.RUNNING


def log(
    metrics: Mapping[Any, Any] | None = None,
    step: Any = None,
    commit: bool | None = None,
    sync: object = None,
    data: Mapping[Any, Any] | None = None,
) -> None:
    """`Run.log` on the current run."""
    started = _own.get()
    log_row = started.log if started and started.run.status is _RUNNING else required_run().log
    log_row(metrics, step, commit, sync, data)


def log_system(metrics: Mapping[Any, Any]) -> None:
    """`Run.log_system` on the current run."""
    required_run().log_system(metrics)


def alert(title: str, text: str | None = None, level: str = "warn", **options: Any) -> None:
    """`Run.alert` on the current run."""
    required_run().alert(title, text, level, **options)


def log_artifact(artifact_or_path: Artifact | FilePath, *more: Any, **options: Any) -> Artifact:
    """`Run.log_artifact` on the current run."""
    return required_run().log_artifact(artifact_or_path, *more, **options)


def use_artifact(artifact_or_name: Artifact | str, type: str | None = None) -> Artifact:
    """`Run.use_artifact` on the current run."""
    return required_run().use_artifact(artifact_or_name, type)


def save(
    glob_str: PathLike,
    base_path: PathLike | None = None,
    policy: str = "now",
    project: str | None = None,
) -> list[str]:
    """`Run.save` on the current run. With `project`, no run is needed."""
    run = current_run() if project else required_run()
    if run and project in (None, run.project):
        return run.save(glob_str, base_path, policy)
    check_project_name(project, folder := run.data_dir if run else data_folder())
    return save_files(Location(folder, str(project)), glob_str, base_path)


def restore(
    name: str, run_path: str | None = None, replace: bool = False, root: PathLike | None = None
) -> TextIO:
    """`Run.restore` on the current run. With `run_path`, no run is needed."""
    if run_path and current_run() is None:
        location, run_id = run_at(run_path, data_folder(), None)
        return restore_file(location, run_id, name, root or ".", replace)
    return required_run().restore(name, run_path, replace, root)


def finish(exit_code: int | None = None, quiet: bool | None = None, **options: Any) -> None:
    """`Run.finish` on the current run, if there is one."""
    if run := current_run():
        run.finish(exit_code, quiet, **options)


def attach(target: object, run: Run | None = None) -> object:
    """Make a framework's trainer log to `run`, by default the current one."""
    run = run or current_run()
    for plugin in (run and run._plugins) or installed_plugins():
        if (installed := plugin.call("attach", target=target, run=run)) is not None:
            return installed
    raise UsageError(
        f"No plugin can attach to a {type(target).__name__}. Pass a Lightning or Transformers "
        "Trainer, or see `stepwell list plugins`."
    )
