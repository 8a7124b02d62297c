"""Starts a run, resumes one or forks one."""

import errno
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from stepwell.kernel.errors import NotFoundError, StepwellError, UsageError
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.hooks.host import Plugin
from stepwell.kernel.notices import Warnings, notify
from stepwell.kernel.records.model import Attempt, timestamp
from stepwell.kernel.state import clock, sections
from stepwell.kernel.storage import database, mounts
from stepwell.kernel.storage.location import Location, user_folder
from stepwell.kernel.tracking import current, endings
from stepwell.kernel.tracking.live_run import LiveRun, Progress
from stepwell.kernel.tracking.names import is_generated_id, new_run_id, new_run_name, new_writer_id

if TYPE_CHECKING:
    from stepwell.kernel.tracking.resuming import EarlierRun

SomeRun = TypeVar("SomeRun", bound=LiveRun)

_warnings = Warnings()


class Request(NamedTuple):
    """What `init` was asked for, checked. None stands for what was not given."""

    location: Location
    id: str | None
    name: str | None
    config: Mapping[Any, Any]
    group: str | None
    tags: tuple[str, ...] | None
    notes: str | None
    resume: Literal["never", "allow", "must"]
    from_step: int | None
    keep_points: bool
    parent: str | None
    fork_step: int | None
    options: Mapping[str, Any]
    remote: Remote | None
    plugins: list[Plugin]
    is_quiet: bool = False


class _Found(NamedTuple):
    run: "EarlierRun | None" = None
    is_sure: bool = True  # False if the folder or the server could not be asked


def start_run(run_class: type[SomeRun], request: Request) -> SomeRun:
    """Start the run, and make it the current one."""
    database.refuse_newer_format(request.location)
    if request.remote and request.remote.destination == request.location.folder.resolve().as_uri():
        raise UsageError(f"{request.location.folder} is the data folder. A lake needs its own.")
    is_follower = _is_follower()
    if is_follower and request.id and request.resume == "never":  # its leader may have started it
        request = request._replace(resume="allow")
    found = _earlier_run(request)
    request = request._replace(location=_writable(request.location))
    attempt, progress = _resumed(request, found.run) if found.run else _fresh(request)
    attempt = attempt._replace(
        beside=attempt.beside if found.is_sure or attempt.beside else None,
        folder_lead=attempt.clock_shift - clock.folder_lag(request.location),
    )
    run = run_class(request.location, attempt, progress, request.options, request.remote)
    run._prepare(request.plugins, partial(_announce, run._inner, request))
    _set_up(run, request, found.run)
    if not is_follower:
        run._start()
    current.make_current(run)
    return run


def _is_follower() -> bool:
    """Whether this process runs `init` only because its script does. If it logs, it gets a run."""
    rank = os.environ.get("RANK") or "".join(map(os.environ.get, ("NODE_RANK", "LOCAL_RANK"), "00"))
    is_rank = "MASTER_ADDR" in os.environ and rank.strip("0").isdecimal()
    return is_rank or endings.is_reimporting()


def _attempt(request: Request, run_id: str, name: str) -> Attempt:
    return Attempt(
        *(new_writer_id(), run_id, name, timestamp(), request.group, request.tags or ()),
        from_step=request.from_step,
        destination=request.remote.destination if request.remote else None,
        resumed_from=(),
        beside=(),
        keeps_points=request.keep_points,
    )


def _fresh(request: Request) -> tuple[Attempt, Progress]:
    parent_id, shift = _parent(request)
    attempt = _attempt(request, request.id or new_run_id(), request.name or new_run_name())
    after_fork = 0 if request.fork_step is None else request.fork_step + 1
    return (
        attempt._replace(parent_id=parent_id, fork_step=request.fork_step, clock_shift=shift),
        Progress(after_fork if request.from_step is None else request.from_step),
    )


def _resumed(request: Request, earlier: "EarlierRun") -> tuple[Attempt, Progress]:
    attempt = _attempt(request, earlier.id, earlier.name)._replace(
        group=request.group or earlier.group,
        tags=tuple(earlier.tags),
        resumed_from=earlier.latest,
        beside=earlier.alive if earlier.latest is not None else None,
        clock_shift=earlier.clock.shift,
    )
    after_last = 0 if earlier.last_step is None else earlier.last_step + 1
    next_step = after_last if request.from_step is None else request.from_step
    return attempt, Progress(
        next_step, earlier.config, earlier.summary, earlier.notes, True, earlier.definitions
    )


def _set_up(run: LiveRun, request: Request, earlier: "EarlierRun | None") -> None:
    if earlier and earlier.alive:
        from stepwell.kernel.tracking.resuming import make_known

        make_known(request.location, earlier.alive)
    if earlier and request.remote:
        run._inherit_config(earlier.config)
    run.config.update(request.config)
    if earlier and request.tags is not None:
        run.tags = request.tags
    if earlier and request.group is not None:
        run._change(sections.LABELS, run._encoder.metrics({"group": request.group}).payload)
    if request.notes is not None:
        run.notes = request.notes
    if run.group is not None:  # where Trackio looks for it
        run._store_config({"_Group": run.group}, ())


def _announce(run: LiveRun, request: Request) -> None:
    if mounts.may_write_behind(request.location.file_system) and not request.remote:
        _warnings.once(
            run.data_dir,
            f"{run.data_dir} is on a FUSE mount. If that is a bucket, a crash can lose rows and "
            "two hosts can damage the project: use a disk, with lake= or server_url=.",
        )
    if not request.is_quiet:
        verb = "Resumed" if run.resumed else "Started"
        sent = f", to be sent to {request.remote.destination}" if request.remote else ""
        notify(f"{verb} run {run.name!r} of project {run.project!r} in {run.data_dir}{sent}")


def _earlier_run(request: Request) -> _Found:
    id, name, mode = request.id, request.name, request.resume
    if mode == "must" and not (id or name):
        raise UsageError("resume='must' needs the run's name= or id=.")
    if not (id or (name and mode != "never")):
        return _Found()
    remote = None if mode == "never" else request.remote
    found, fault = _look_up(request.location, remote, id, name)
    has_run = getattr(request.remote, "has_run", lambda project, id: False)
    if mode == "never" and (found.run or has_run(request.location.project, id)):
        raise UsageError(f"A run with the id {id!r} exists. Pass resume='allow' to continue it.")
    if not found.run and mode == "must":
        raise fault or NotFoundError(
            f"No run {id or name!r} to resume in project {request.location.project!r}. "
            "Pass resume='allow' to start it."
        )
    if not found.run and fault and mode == "allow":
        notify(
            "Cannot look for a run to resume, so steps count from the start, and no earlier "
            f"point is replaced. {fault}"
        )
    return found


def _look_up(
    location: Location, remote: Remote | None, id: str | None, name: str | None
) -> tuple[_Found, Exception | None]:
    from stepwell.kernel.tracking import resuming

    here = None
    try:
        here = resuming.find_run(location, id, name)
        answer = remote and remote.find_run(location.project, here.id if here else id, name)
    except (StepwellError, OSError) as error:
        return _Found(here, is_sure=False), error
    return _Found(resuming.furthest(here, answer or None)), None


def _parent(request: Request) -> tuple[str | None, int]:
    """The parent's id, and the shift with which a fork's clock continues the parent's."""
    if (wanted := request.parent) is None:
        return None, 0
    is_fork = request.fork_step is not None
    parent, fault = _find_parent(request, wanted)
    if parent and request.fork_step is None:
        return parent.id, 0
    if parent and request.fork_step is not None:
        if request.fork_step > (last := parent.last_step or 0):
            notify(f"Run {parent.name!r} ends at step {last}, before {request.fork_step}.")
        return parent.id, parent.clock.shift
    problem = f"No run {wanted!r} in project {request.location.project!r}"
    if is_fork and not (fault and is_generated_id(wanted)):
        raise fault or NotFoundError(f"{problem} to fork from.")
    if is_generated_id(wanted):  # it may be imported, or be on the server
        notify(f"{problem} could be found yet. It is kept as the parent. {fault or ''}".rstrip())
        return wanted, 0
    notify(f"{problem}, so this run has no parent. {fault or ''}".rstrip())
    return None, 0


def _find_parent(request: Request, wanted: str) -> "tuple[EarlierRun | None, Exception | None]":
    """By id and then by name: first here, so that a server that is down changes nothing."""
    fault = None
    for remote in (None, request.remote) if request.remote else (None,):
        for id, name in ((wanted, None), (None, wanted)):
            found, fault = _look_up(request.location, remote, id, name)
            if found.run and remote and request.fork_step is not None:
                notify(
                    f"Run {wanted!r} is only at {remote.destination}. Its points show only there."
                )
            if found.run:
                return found.run, None
            if fault:
                break
    return None, fault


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
