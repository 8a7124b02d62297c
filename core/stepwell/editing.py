"""For editors, such as the dashboard: changes that several people may make at once."""

from collections.abc import Mapping
from typing import Any

from stepwell.api.project import Project
from stepwell.api.snapshot import ProjectSnapshot
from stepwell.features.housekeeping import project_sections
from stepwell.features.housekeeping.conflicts import ConflictError, Revision
from stepwell.kernel.state import sections
from stepwell.kernel.state.registry import NO_RUN

__all__ = ["ConflictError", "Revision", "revise_section", "section_of"]


def section_of(snapshot: ProjectSnapshot, name: str) -> dict[str, Any]:
    """Read a section of the project as it stood at the snapshot."""
    return sections.load(snapshot._db, NO_RUN, name)[0]


def revise_section(project: Project, name: str, revisions: Mapping[str, Revision]) -> None:
    """Set or remove keys of a section of the project. On a `ConflictError`, none changes."""
    project_sections.revise(project._location, name, revisions)
