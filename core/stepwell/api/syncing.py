"""`stepwell.sync`: hands a project to the sync targets that its options choose."""

from collections.abc import Mapping, Sequence
from typing import Any

from stepwell.api.project import Project
from stepwell.kernel.errors import StepwellError, UsageError, not_found
from stepwell.kernel.hooks.hookspecs import SyncTarget
from stepwell.kernel.hooks.host import installed_plugins
from stepwell.kernel.notices import notify
from stepwell.kernel.storage.location import Folder, data_folder, project_names

_TRACKIO_OPTIONS = ("frontend_dir", "run_in_background")


def sync(project: str | None = None, *, dir: Folder = None, **options: Any) -> str | None:
    """Send a project to the place that `space_id`, `dataset_id` or `server_url` names.

    With none of them, send what is waiting for a server: of every project, unless one is given.
    Returns where it went, or None if nothing was waiting.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if ignored := [name for name in _TRACKIO_OPTIONS if given.pop(name, None)]:
        notify(f"Ignoring {', '.join(ignored)}: Stepwell's sync has no use for it.")
    targets = _chosen(installed_targets(), given)
    if project is not None:
        return _send(Project(project, dir), targets, given)
    if named := [target.options[0] for target in targets if target.options[0].name in given]:
        raise UsageError(f"{named[0].opts[0]} needs a project. Add --project.")
    place, faults = None, []
    for name in project_names(data_folder(dir)):  # one server that is down must not stop the rest
        try:
            place = _send(Project(name, dir), targets, given) or place
        except StepwellError as error:
            faults.append(f"Project {name!r}: {error}")
    if faults:
        raise StepwellError(" ".join(faults))
    return place


def _send(project: Project, targets: Sequence[SyncTarget], given: Mapping[str, Any]) -> str | None:
    places = [
        target.send(project, **{str(o.name): given.get(str(o.name)) for o in target.options})
        for target in targets
    ]
    return next(filter(None, places), None)


def installed_targets() -> list[SyncTarget]:
    found = []
    for plugin in installed_plugins():
        targets = plugin.ask("sync_targets") or []
        if isinstance(targets, list) and all(isinstance(each, SyncTarget) for each in targets):
            found += targets
        else:
            plugin.report("returned something other than a list of SyncTarget")
    return found


def _chosen(targets: Sequence[SyncTarget], given: Mapping[str, Any]) -> list[SyncTarget]:
    chosen = [target for target in targets if target.options[0].name in given]
    chosen = chosen or [target for target in targets if target.default]
    for name in given.keys() - {option.name for target in chosen for option in target.options}:
        owners = [t.options[0].opts[0] for t in targets if name in (o.name for o in t.options)]
        if not owners:
            known = (str(option.name) for target in targets for option in target.options)
            raise UsageError(str(not_found("option", name, known, "sync()")))
        raise UsageError(f"The option {name!r} applies only with {' or '.join(owners)}.")
    if not chosen:
        places = ", ".join(target.options[0].opts[0] for target in targets)
        raise UsageError(f"Say where to send it: {places or 'no plugin offers a place'}.")
    return chosen
