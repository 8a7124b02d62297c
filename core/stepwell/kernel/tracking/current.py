"""The current run, and the module-level functions that use it."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from stepwell.features.artifacts.artifact import Artifact, FilePath
from stepwell.features.media.saving import PathLike, save_files
from stepwell.kernel.errors import UsageError
from stepwell.kernel.hooks.host import installed_plugins
from stepwell.kernel.records.model import Status
from stepwell.kernel.storage.location import Location, check_project_name, data_folder
from stepwell.kernel.tracking.run import Run

# A thread that starts a run keeps to it. Other threads use the latest that is still open.
_own: ContextVar[Run | None] = ContextVar("stepwell_run", default=None)
_started: list[Run] = []
_RUNNING = Status.RUNNING


def make_current(run: Run) -> None:
    _own.set(run)
    _started.append(run)
    for ended in [each for each in _started if each.status is not _RUNNING]:
        if ended in _started:
            _started.remove(ended)


def current_run() -> Run | None:
    run = _own.get()
    if run is not None and run.status is _RUNNING:
        return run
    return next((run for run in _started[::-1] if run.status is _RUNNING), None)


def required_run() -> Run:
    run = current_run()
    if run is None and _started:  # as after a Trainer has finished the run that it started
        raise UsageError(
            f"No run is open: {_started[-1].name!r} has ended. To log after training, call "
            "stepwell.init() before it, or continue that run with "
            f"stepwell.init({_started[-1].project!r}, id={_started[-1].id!r}, resume='must')."
        )
    if run is None:
        raise UsageError("No run is open. Call stepwell.init(project=...) first.")
    return run


def log(metrics: Mapping[Any, Any], step: Any = None, commit: bool | None = None) -> None:
    """`Run.log` on the current run."""
    run = _own.get()
    if run is None or run.status is not _RUNNING:
        run = required_run()
    run.log(metrics, step, commit)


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
        return run.save(glob_str, base_path)
    check_project_name(project, folder := run.data_dir if run else data_folder())
    return save_files(Location(folder, str(project)), glob_str, base_path)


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
