"""`stepwell.init`."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from stepwell.api import wandb_stubs
from stepwell.kernel.errors import NotFoundError, StoreError, UsageError
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.hooks.host import plugins_for_run
from stepwell.kernel.hooks.remotes import chosen_remote
from stepwell.kernel.notices import notify
from stepwell.kernel.records.configs import config_items
from stepwell.kernel.records.labels import checked_label, checked_tags
from stepwell.kernel.records.model import Attempt, timestamp
from stepwell.kernel.storage.location import (
    Folder,
    Location,
    check_project_name,
    data_folder,
    user_folder,
)
from stepwell.kernel.tracking import current, resuming
from stepwell.kernel.tracking.names import new_run_id, new_run_name, new_writer_id
from stepwell.kernel.tracking.run import Progress, Run
from stepwell.kernel.tracking.values import whole_number

Resume = Literal["never", "allow", "must", "auto"] | bool | None
_RESUME_SPELLINGS = {None: "never", False: "never", True: "allow", "auto": "allow"}


def init(
    project: str | None = None,
    name: str | None = None,
    config: object = None,
    group: str | None = None,
    tags: Iterable[str] | None = None,
    id: str | None = None,
    resume: Resume = "never",
    from_step: int | None = None,
    dir: Folder = None,
    server_url: str | None = None,
    space_id: str | None = None,
    *,
    parent: str | None = None,
    plugins: Iterable[object] = (),
    reinit: bool | str | None = None,
    mode: str | None = None,
    **options: Any,
) -> Run:
    """Start a run, or continue one, and make it the run that `stepwell.log` writes to.

    `resume` is "never", "allow" or "must"; the run is found by `id`, or else is the latest called
    `name`. `from_step` hides what earlier attempts logged from that step on. `parent` is the id of
    the run that this one branches from. `reinit=True` first finishes the current run. With
    `server_url` or `space_id` the run is stored here as ever, and also sent there, unless `mode` is
    "offline". With `mode="disabled"` nothing is kept.
    """
    project = os.environ.get("STEPWELL_PROJECT", "default") if project is None else project
    name, id, group, parent = map(checked_label, (name, id, group, parent))
    tags = None if tags is None else checked_tags(tags)
    settings = config_items(config)
    options = wandb_stubs.plugin_options(options)
    if mode not in (None, "online", "shared", "offline", "disabled"):
        raise UsageError(f"mode is 'online', 'offline' or 'disabled', not {mode!r}.")
    resuming_rule = _RESUME_SPELLINGS.get(resume, resume)
    if resuming_rule not in ("never", "allow", "must"):
        raise UsageError(f"resume is 'never', 'allow' or 'must', not {resume!r}.")
    first_step = None if from_step is None else whole_number(from_step)
    if first_step is None and from_step is not None:
        raise UsageError(f"from_step is a whole number, not {from_step!r}.")
    folder = data_folder(dir)
    check_project_name(project, folder)
    is_local = mode in ("offline", "disabled")
    remote = None if is_local else chosen_remote(server_url=server_url, space_id=space_id)
    if reinit in (True, "finish_previous"):
        current.finish()

    if mode == "disabled":
        from stepwell.kernel.tracking import disabled

        folder, resuming_rule = disabled.new_folder(), "never"
    location = Location(folder, project)
    resuming.refuse_newer_format(location)
    earlier = _earlier_run(location, remote, id, name, resuming_rule)
    progress = Progress(first_step or 0)
    if earlier:
        id, name = earlier.id, earlier.name
        group = earlier.group if group is None else group
        tags = earlier.tags if tags is None else tags
        after_last = 0 if earlier.last_step is None else earlier.last_step + 1
        next_step = after_last if first_step is None else first_step
        progress = Progress(next_step, earlier.config, earlier.summary, resumed=True)
    attempt = Attempt(
        new_writer_id(),
        id or new_run_id(),
        name or new_run_name(),
        timestamp(),
        group,
        tags or (),
        parent,
        first_step,
        remote.destination if remote else None,
    )
    run = Run(_writable(location), attempt, progress, options, remote)
    run._start([] if mode == "disabled" else plugins_for_run(plugins), settings)
    current.make_current(run)
    if mode == "disabled":
        disabled.remove_at_exit(run)
        return run
    verb = "Resumed" if earlier else "Started"
    sent = f", to be sent to {remote.destination}" if remote else ""
    notify(f"{verb} run {run.name!r} of project {project!r} in {run.data_dir}{sent}")
    return run


def _earlier_run(
    location: Location, remote: Remote | None, id: str | None, name: str | None, mode: object
) -> resuming.EarlierRun | None:
    if mode == "must" and not (id or name):
        raise UsageError("resume='must' needs the run's name= or id=.")
    if not (id or (name and mode != "never")):
        return None
    try:
        earlier = resuming.find_run(location, id, name)
    except (StoreError, OSError) as error:
        if mode == "must":
            raise
        if mode == "allow":
            notify(f"Cannot look for a run to resume, so steps count from the start. {error}")
        return None
    if earlier and mode == "never":
        raise UsageError(f"A run with the id {id!r} exists. Pass resume='allow' to continue it.")
    if remote and mode != "never":
        earlier = resuming.furthest(earlier, remote, location.project, id, name, mode == "must")
    if not earlier and mode == "must":
        raise NotFoundError(
            f"No run {id or name!r} to resume in project {location.project!r}. "
            "Pass resume='allow' to start it."
        )
    return earlier


def _writable(location: Location) -> Location:
    """`location`, or if nothing can be written there, the next best place."""
    fault = _write_fault(location)
    if fault is None:
        return location
    other = Location(user_folder(), location.project)
    if _write_fault(other):
        import tempfile

        other = Location(Path(tempfile.mkdtemp(prefix="stepwell-")), location.project)
    notify(f"Cannot write to {location.folder}: {fault}. This run is stored in {other.folder}.")
    return other


def _write_fault(location: Location) -> str | None:
    try:
        location.create_folders()
    except OSError as error:
        # A full disk may be freed soon, and until then rows wait in memory.
        return None if error.errno in (errno.ENOSPC, errno.EDQUOT) else error.strerror
    return None if os.access(location.journals, os.W_OK) else "it is read-only"
