"""Trackio's ways to read and import runs, over Stepwell's own."""

import os
from typing import Any, Self

from stepwell.api.importing import import_runs
from stepwell.api.project import Project
from stepwell.kernel.notices import notify
from stepwell.kernel.records.model import parse_time
from stepwell.kernel.storage.location import Folder
from stepwell.reading.views import RunView


class ApiRun:
    """A `RunView` that can also be renamed and deleted."""

    def __init__(self, project: Project, view: RunView) -> None:
        self._project, self._view = project, view

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._view, "status" if name == "state" else name)

    def alerts(self, level: str | None = None, since: str | None = None) -> list[dict[str, Any]]:
        return _alerts(self._project, self._view, level, since)

    def rename(self, new_name: str) -> Self:
        self._project.rename_run(self._view, new_name)
        self._view = self._project.run(self._view.id)
        return self

    def delete(self) -> bool:
        return bool(self._project.delete_run(self._view))

    def __repr__(self) -> str:
        return f"<Run {self._view.name} in project {self._view.project}>"


class Api:
    """Reads runs as Trackio's class does. A project may be spelled `entity/project`, as in W&B."""

    def __init__(self, dir: Folder = None) -> None:
        self._dir = dir

    def runs(self, project: str) -> list[ApiRun]:
        opened = self._open(project)
        return [ApiRun(opened, view) for view in opened.runs()]

    def run(self, path: str) -> ApiRun:
        """Find the run `project/id`."""
        project, _, run = path.rpartition("/")
        return ApiRun(opened := self._open(project), opened.run(run))

    def alerts(
        self,
        project: str,
        run: str | None = None,
        level: str | None = None,
        since: str | None = None,
    ) -> list[dict[str, Any]]:
        """List alerts, newest first. `since` is an ISO 8601 time."""
        return _alerts(self._open(project), run, level, since)

    def _open(self, path: str) -> Project:
        return Project(path.rpartition("/")[2], self._dir)


def _alerts(
    project: Project, run: RunView | str | None, level: str | None, since: str | None
) -> list[dict[str, Any]]:
    fields = ("timestamp", "title", "text", "level", "step")
    return [
        {"run": view.name, **{name: getattr(alert, name) for name in fields}}
        for view, alert in reversed(project.alerts(run))
        if level in (None, alert.level)
        and (not since or parse_time(alert.timestamp) > parse_time(since))
    ]


def import_csv(
    csv_path: str | os.PathLike[str], project: str, name: str | None = None, **options: Any
) -> None:
    """Import a CSV file, as `import_runs` does."""
    _import(csv_path, project, "csv", name, options)


def import_tf_events(
    log_dir: str | os.PathLike[str], project: str, name: str | None = None, **options: Any
) -> None:
    """Import a folder of TensorBoard's event files, as `import_runs` does."""
    _import(log_dir, project, "tensorboard", name, options)


def _import(
    source: str | os.PathLike[str],
    project: str,
    format: str,
    name: str | None,
    options: dict[str, Any],
) -> None:
    hub = [options.pop(key, None) for key in ("space_id", "dataset_id", "private", "force")]
    import_runs(source, project, format=format, name=name, **options)
    if any(hub[:2]):
        notify(f"The runs are stored here. To publish them, call stepwell.sync({project!r}, ...).")
