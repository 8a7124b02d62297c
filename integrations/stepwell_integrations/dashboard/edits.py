"""What the page can change. Each edit takes the project, and then its own arguments by name."""

from collections.abc import Callable
from typing import Any

import stepwell
from stepwell import editing
from stepwell_integrations.dashboard.documents import SECTIONS


def _section(project: stepwell.Project, section: str, keys: dict[str, dict[str, Any]]) -> None:
    if section not in SECTIONS:
        raise stepwell.NotFoundError(f"The dashboard edits no section {section!r}.")
    editing.revise_section(project, section, _revisions(keys))


def _revisions(keys: dict[str, dict[str, Any]]) -> dict[str, editing.Revision]:
    return {key: editing.Revision(**each) for key, each in keys.items()}


EDITS: dict[str, Callable[..., Any]] = {"section": _section}
