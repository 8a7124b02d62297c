"""For editors, such as the dashboard: changes that several people may make at once.

Where an edit raises `ConflictError`, it has changed nothing.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from stepwell.api.answers import RunLike
from stepwell.api.project import Project
from stepwell.api.snapshot import ProjectSnapshot
from stepwell.features.artifacts import promoting
from stepwell.features.artifacts.promoting import user_name
from stepwell.features.housekeeping import bin, labels, project_sections
from stepwell.features.housekeeping.conflicts import ConflictError, Revision, refuse_conflicts
from stepwell.kernel.state import sections
from stepwell.kernel.state.registry import NO_RUN
from stepwell.kernel.state.runs import StoredRun

__all__ = [
    "ConflictError",
    "Revision",
    "bin_of",
    "bin_runs",
    "revise_alias",
    "revise_run",
    "revise_section",
    "section_of",
    "undelete_runs",
    "user_name",
]


def section_of(snapshot: ProjectSnapshot, name: str) -> dict[str, Any]:
    """Read a section of the project as it stood at the snapshot."""
    return sections.load(snapshot._db, NO_RUN, name)[0]


def revise_section(project: Project, name: str, revisions: Mapping[str, Revision]) -> None:
    """Set or remove keys of a section of the project."""
    project_sections.revise(project._location, name, revisions)


def revise_run(project: Project, run: RunLike, revisions: Mapping[str, Revision]) -> None:
    """Change a run's `name` or its `notes`."""
    labels.revise_run(project._source, run, revisions)


def revise_alias(project: Project, artifact: str, alias: str, to: Revision, by: str) -> None:
    """Move an alias from one version, such as `v3`, to another."""

    def confirm(current: str | None) -> None:
        refuse_conflicts({alias: current}, {alias: to})

    promoting.move_alias(project._location, f"{artifact}:{to.value}", alias, by, confirm)


def bin_runs(project: Project, runs: Iterable[RunLike]) -> None:
    """Delete runs in a way that can be undone until `gc`."""
    bin.put_in(project._source, runs)


def undelete_runs(project: Project, runs: Iterable[str] | None = None) -> list[StoredRun]:
    """Take runs out of the bin, by id or name, or with None all of them. Returns them."""
    return bin.take_out(project._source, runs)


def bin_of(project: Project | ProjectSnapshot) -> list[StoredRun]:
    """List the runs in the bin, oldest first. Each has an `id`, a `name` and `binned_at`."""
    if isinstance(project, ProjectSnapshot):
        return project._reading.binned
    with project._source.open() as reading:
        return reading.binned
