"""What can be asked about a project. Every answer is made of JSON's types."""

from collections.abc import Callable
from typing import Any

from stepwell import Project, RunView

_LISTED = """id name status config settings group tags notes parent_id fork_step created_at
    attempts error"""


def _listed(run: RunView) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _LISTED.split()}


def _runs(
    project: Project, status: Any = None, group: Any = None, tag: Any = None
) -> list[dict[str, Any]]:
    return list(map(_listed, project.runs(status, group, tag)))


def _run(project: Project, run: str) -> dict[str, Any]:
    return _listed(project.run(run))


def _extents(project: Project, run: str | None = None) -> dict[str, Any]:
    runs = project.runs() if run is None else [project.run(run)]
    return {each.id: (each.row_count, each.last_step) for each in runs}


def _values(project: Project, run: str) -> dict[str, Any]:
    found = project.run(run)
    return {name: getattr(found, name) for name in ("summary", "diverged", "provenance")}


def _alerts(project: Project, run: str | None) -> list[Any]:
    return [(source.id, alert) for source, alert in project.alerts(run)]


def _artifact(project: Project, spec: str) -> dict[str, Any]:
    return project.artifact(spec).facts


QUESTIONS: dict[str, Callable[..., Any]] = {
    "runs": _runs,
    "run": _run,
    "extents": _extents,
    "values": _values,
    "alerts": _alerts,
    "artifact": _artifact,
    **{
        name: getattr(Project, name)
        for name in (
            *("keys", "points", "reports", "traces", "trace"),
            *("artifacts", "artifact_links", "lineage", "alias_moves"),
            *("console_page", "diff", "last_row_times"),
        )
    },
}
