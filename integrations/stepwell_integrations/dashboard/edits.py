"""What the page can change. Each edit takes the project, and then its own arguments by name."""

from collections.abc import Callable, Sequence
from typing import Any

import stepwell
from stepwell.plugin_api import editing
from stepwell_integrations.dashboard.documents import SECTIONS

Revisions = dict[str, dict[str, Any]]  # by key: what was `seen`, and the new `value`


def _section(project: stepwell.Project, section: str, keys: Revisions) -> None:
    if section not in SECTIONS:
        raise stepwell.NotFoundError(f"The dashboard edits no section {section!r}.")
    editing.revise_section(project, section, _revisions(keys))


def _labels(project: stepwell.Project, run: str, keys: Revisions) -> None:
    editing.revise_run(project, _text(run), _revisions(keys))


def _tags(
    project: stepwell.Project, runs: list[str], add: Sequence[str] = (), remove: Sequence[str] = ()
) -> None:
    project.tag_run(_texts(runs), _texts(add), _texts(remove))


def _delete(project: stepwell.Project, runs: list[str]) -> None:
    editing.bin_runs(project, _texts(runs))


def _undelete(project: stepwell.Project, runs: list[str]) -> None:
    editing.undelete_runs(project, _texts(runs))


def _alias(
    project: stepwell.Project, artifact: str, alias: str, seen: str | None, version: str, by: str
) -> None:
    if not _text(by).strip():  # or the move would pass for one by the server's owner
        raise stepwell.UsageError("Give your name. It is kept with the move.")
    editing.revise_alias(project, artifact, alias, editing.Revision(seen, version), by.strip())


def _revisions(keys: Revisions) -> dict[str, editing.Revision]:
    return {key: editing.Revision(**each) for key, each in keys.items()}


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise stepwell.UsageError(f"Expected text, not {value!r:.60}.")
    return value


def _texts(values: object) -> list[str]:
    if not isinstance(values, list | tuple):
        raise stepwell.UsageError(f"Expected a list, not {values!r:.60}.")
    return list(map(_text, values))


def touched_runs(name: str, args: dict[str, Any]) -> list[str] | None:
    """List the runs that an edit relabels or deletes. None if it may do more, views aside."""
    if name in ("tags", "delete"):
        return _texts(args.get("runs"))
    return {"labels": [str(args.get("run"))], "section": []}.get(name)


EDITS: dict[str, Callable[..., Any]] = {
    "section": _section,
    "labels": _labels,
    "tags": _tags,
    "delete": _delete,
    "undelete": _undelete,
    "alias": _alias,
}
