"""`stepwell.init`: checks what it is given, for the kernel to start."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from stepwell.api import wandb_stubs
from stepwell.api.redirecting import installed_redirects
from stepwell.api.run import Run
from stepwell.kernel.errors import UsageError, not_found
from stepwell.kernel.hooks.host import Plugin, disabled_plugins, plugins_for_run
from stepwell.kernel.hooks.remotes import chosen_remote
from stepwell.kernel.notices import notify
from stepwell.kernel.records.configs import config_items
from stepwell.kernel.records.labels import checked_label, checked_tags
from stepwell.kernel.storage.location import Folder, Location, check_project_name, data_folder
from stepwell.kernel.tracking import current
from stepwell.kernel.tracking.starting import Request, start_run
from stepwell.kernel.tracking.values import whole_number

Resume = Literal["never", "allow", "must", "auto"] | bool | None
_RESUME_SPELLINGS: Mapping[Any, Literal["never", "allow", "must"]] = {
    **{None: "never", False: "never", "never": "never", "must": "must"},
    **{True: "allow", "auto": "allow", "allow": "allow"},
}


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
    notes: str | None = None,
    lake: Folder = None,
    fork_from: tuple[Any, int] | str | None = None,
    parent: str | None = None,
    keep_points: bool = False,
    plugins: Iterable[object] = (),
    reinit: bool | str | None = None,
    mode: str | None = None,
    **options: Any,
) -> Run:
    """Start a run, or continue one, and make it the run that `stepwell.log` writes to.

    `resume` is "never", "allow" or "must"; the run is found by `id`, or else is the latest called
    `name`. `from_step` hides what earlier attempts logged from that step on, and with
    `keep_points` this attempt replaces none of their points. `fork_from=(run, step)` inherits
    that run's curves up to the step; `parent` only names it. `reinit=True` first finishes the
    current run. With `server_url`, `space_id` or `lake` the run is stored here as ever, and also
    sent there, unless `mode` is "offline". With `mode="disabled"` nothing is kept.
    """
    if options.pop("tensorboard", None):  # W&B's older name
        options["sync_tensorboard"] = True
    project = os.environ.get("STEPWELL_PROJECT", "default") if project is None else project
    if mode not in (None, "online", "shared", "offline", "disabled"):
        raise UsageError(f"mode is 'online', 'offline' or 'disabled', not {mode!r}.")
    if resume not in _RESUME_SPELLINGS:
        raise UsageError(f"resume is 'never', 'allow' or 'must', not {resume!r}.")
    check_project_name(project, folder := data_folder(dir))
    parent, fork_step = (parent, None) if fork_from is None else _fork(fork_from)
    loaded = plugins_for_run(plugins)
    is_local = mode in ("offline", "disabled")
    request = Request(
        location=Location(folder, project),
        id=checked_label(id),
        name=checked_label(name),
        config=config_items(config),
        group=checked_label(group),
        tags=None if tags is None else checked_tags(tags),
        notes=notes,
        resume=_RESUME_SPELLINGS[resume],
        from_step=None if from_step is None else _step(from_step, "from_step"),
        keep_points=bool(keep_points),
        parent=checked_label(getattr(parent, "id", parent)),
        fork_step=fork_step,
        options=_plugin_options(options, loaded),
        remote=None
        if is_local
        else chosen_remote(server_url=server_url, space_id=space_id, lake=lake),
        plugins=loaded,
    )
    if reinit in (True, "finish_previous") and (previous := current.current_run()):
        previous.finish(exit_code=0)
    if mode == "disabled":
        return _start_disabled(request)
    run = start_run(Run, request)
    if request.options.get("sync_tensorboard"):
        installed_redirects()["tensorboard"](run)
    return run


def _start_disabled(request: Request) -> Run:
    from stepwell.kernel.tracking import disabled

    nowhere = Location(disabled.new_folder(), request.location.project)
    alone = request._replace(location=nowhere, resume="never", parent=None, fork_step=None)
    run = start_run(Run, alone._replace(plugins=[], is_quiet=True))
    run.disabled = True
    disabled.remove_at_exit(run._inner)
    return run


def _step(step: object, what: str) -> int:
    if isinstance(step, bool) or (number := whole_number(step)) is None:
        raise UsageError(f"{what} is a whole number, not {step!r}.")
    return number


def _fork(fork_from: object) -> tuple[Any, int]:
    if isinstance(fork_from, str):
        if found := re.fullmatch(r"(.+)\?_step=(-?\d+)", fork_from):
            return found[1], _step(int(found[2]), "A fork's step")
    elif isinstance(fork_from, Sequence) and len(fork_from) == 2 and fork_from[0]:
        return fork_from[0], _step(fork_from[1], "A fork's step")
    raise UsageError(f"fork_from is (run, step) or 'RUN_ID?_step=N', not {fork_from!r}.")


def _plugin_options(options: Mapping[str, Any], plugins: Sequence[Plugin]) -> dict[str, Any]:
    """Those of `init`'s further options that plugins have declared. A misspelt one is an error."""
    declared = [name for p in plugins if options for name in p.ask("init_options") or ()]
    for name in options.keys() - {*declared, *wandb_stubs.IGNORED_OPTIONS}:
        error = not_found("option", name, [*init.__annotations__, *declared], "init()")
        if not (disabled_plugins() or any(plugin.error for plugin in plugins)):
            raise UsageError(str(error))
        notify(f"Ignoring {name}=, which may be an option of a plugin that is not loaded.")
    given = {name: value for name, value in options.items() if value is not None}
    wandb_stubs.ignore_options([name for name in given if name not in declared])
    return {name: value for name, value in given.items() if name in declared}
