"""What can be asked about a project. Every answer is made of JSON's types."""

from collections.abc import Callable
from typing import Any

from stepwell import Project, RunView

Fields = dict[str, Any]

_LISTED = """id name status config settings group tags notes parent_id fork_step created_at
    attempts error"""


def _listed(run: RunView) -> Fields:
    return {name: getattr(run, name) for name in _LISTED.split()}


def _runs(project: Project, status: Any = None, group: Any = None, tag: Any = None) -> list[Fields]:
    return list(map(_listed, project.runs(status, group, tag)))


def _run(project: Project, run: str) -> Fields:
    return _listed(project.run(run))


def _extents(project: Project, run: str | None = None) -> Fields:
    runs = project.runs() if run is None else [project.run(run)]
    return {each.id: (each.row_count, each.last_step) for each in runs}


def _values(project: Project, run: str) -> Fields:
    found = project.run(run)
    return {name: getattr(found, name) for name in ("summary", "diverged", "provenance")}


def _alerts(project: Project, run: str | None) -> list[Any]:
    return [(source.id, alert) for source, alert in project.alerts(run)]


def _artifact(project: Project, spec: str) -> Fields:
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
