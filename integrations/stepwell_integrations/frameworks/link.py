"""Decides which run an adapter logs to, and when that run starts and ends."""

import copy
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from multiprocessing.context import get_spawning_popen
from pathlib import Path
from traceback import format_exception
from typing import Any, NotRequired, TypedDict
from weakref import WeakSet

import stepwell
from stepwell import Run, RunView, Status
from stepwell.plugin_api.watching import ticket_of
from stepwell_integrations.frameworks.restarts import Restarts
from stepwell_integrations.lake.address import destination
from stepwell_integrations.redirects.imports import package_of_run

_RUNNING = Status.RUNNING
_adapters_runs: WeakSet[Run] = WeakSet()
_trainings: dict[str, int] = {}  # how many each of the user's own runs holds, by its id


class Bookmark(TypedDict):
    """A run's place, kept in a checkpoint."""

    run_id: str
    next_step: int | None  # nothing logged so far is at or beyond it
    step: NotRequired[int]  # of the training; earlier versions' checkpoints lack it


class RunLink:
    """An adapter's run: the one that the user has open, or else its own.

    Its own run starts as late as possible, since a checkpoint may yet name the run to continue.
    It ends with each stage of the work, and the next stage resumes it.
    """

    def __init__(
        self,
        project: str | None = None,
        name: str | None = None,
        id: str | None = None,
        config: object = None,
        run: Run | None = None,
        **options: Any,
    ) -> None:
        self.project = project or os.environ.get("STEPWELL_PROJECT", "default")
        self.name = name
        self.options = options
        self.may_borrow = True
        self.has_trained = False
        self.inherited = False  # the run holds rows that did not pass through this link
        self._asked = {"project": project, "name": name, "id": id}
        self._first_id = self._id = id or stepwell.new_run_id()
        self._adapter_id = stepwell.new_run_id()  # shared with its copies in workers
        self._config = config
        self._pending_config: list[object] = []
        self._from_step: int | None = None
        self._keeps_points = False
        self._restarts = Restarts()
        self._other_loggers = ""
        self._has_stood_down = False
        self._failure: str | None = None
        self._offered = run
        self._run: Run | None = None

    @property
    def id(self) -> str:
        """The run's id, known without starting it."""
        run = self._run if self.is_open else self._users_run()
        return run.id if run else self._id_by_name() or self._id

    @property
    def is_open(self) -> bool:
        return self._run is not None and self._run.status is _RUNNING

    def was_failure_told(self) -> bool:
        """Tell whether a worker has failed the run, and lived long enough to raise its alert."""
        stored = None if self.is_open else self._stored(self._current_id())
        if stored is None or stored.status is not Status.FAILED:
            return False
        ended_at = stored.attempts[-1].finished_at or ""
        alerts = self._project().alerts(stored)
        return any(each.level == "error" and each.timestamp >= ended_at for _, each in alerts)

    def open(self) -> Run:
        """Return the run, starting or resuming it if need be."""
        run = self._run
        if run is not None and run.status is _RUNNING:
            return run
        previous, run = run, self._users_run() or self._start()
        self._run, self._id, self.project = run, run.id, run.project
        self.options["dir"] = run.data_dir
        if previous is None or previous.id != run.id:
            self.inherited = run.resumed
            if self._config is not None:
                run.config.update(self._config)
        while self._pending_config:
            run.config.update(self._pending_config.pop(0))
        return run

    def configure(self, settings: object) -> None:
        """Add to the config, without starting the run."""
        if self.is_open:
            self.open().config.update(settings)
        else:
            self._pending_config.append(copy.copy(settings))

    def begin_training(self, from_start: bool = True) -> None:
        """Open the run for a training. One that starts afresh never shares another's curves."""
        self._restarts, self._failure = Restarts(), None
        if self._keeps_points and self.is_open:
            self.close()
        self._keeps_points = False
        is_users = self._run not in _adapters_runs if self.is_open else self._users_run()
        if from_start and not is_users and (self.has_trained or self._latest_with("trained_by")):
            self.renew()
        run, self.has_trained = self.open(), True
        if not is_users:
            run.record_provenance({"trained_by": self._adapter_id})
        elif not self._recall_trainings(run) or from_start:
            _trainings[run.id] = count = _trainings.get(run.id, 0) + 1
            run.record_provenance({"trainings": count})
            if count > 1:
                stepwell.notify(f"Run {run.name!r} has trained before. Keys now begin fit{count}/.")

    def begin_evaluation(self) -> None:
        """Let what is logged next stand beside the run's earlier points, and replace none."""
        self._restarts, self._keeps_points = Restarts(), True
        if run := self._users_run():
            self._recall_trainings(run)

    def note_other_loggers(self, names: Iterable[str]) -> None:
        """Leave the rows to any of these that is redirected to the same run."""
        self._other_loggers = " ".join(names).lower()

    def notice_restart(self, metrics: Mapping[str, Any], step: Any) -> None:
        """Begin another training if this row's step shows that the loop has started again."""
        if self._restarts.is_restart(metrics, step):
            stepwell.notify(f"The step is back at {step}, which is taken for a new training.")
            self.has_trained = True
            _trainings.setdefault(self.id, 1)
            self.begin_training()
            self._restarts.is_restart(metrics, step)

    def log(self, metrics: Mapping[str, Any], step: Any = None, **options: Any) -> None:
        """Log a row to the run."""
        run = self.open()
        if self._other_loggers and self._is_fed_by_another(run):
            return
        if (count := _trainings.get(run.id, 1)) > 1:
            metrics = {f"fit{count}/{key}": value for key, value in metrics.items()}
        run.log(metrics, step, **options)

    def close(self, error: BaseException | str | None = None, stopped: str | None = None) -> None:
        """End the run as `Run.finish` does, unless it is the user's."""
        run = self.open() if self._pending_config else self._run
        if run is not None and run in _adapters_runs:
            run.finish(error=error or self._failure, stopped=stopped)
            self._keeps_points = True

    def fail(self, error: BaseException | str) -> None:
        """Close a run whose training has died. An evaluation after that does not mend it."""
        self.close(error)
        if self._run is not None and self._run.status is Status.FAILED:
            self._failure = error if isinstance(error, str) else "".join(format_exception(error))

    def renew(self) -> None:
        """Move on to a new run."""
        self._switch(stepwell.new_run_id())
        self._asked["id"] = None
        self.has_trained = False
        for option in ("parent", "fork_from", "resume"):
            self.options.pop(option, None)

    def bookmark(self, step: int) -> Bookmark:
        """Make what a checkpoint holds. `step` is the last that its training has done."""
        next_step = max(self._run.step, step + 1) if self._run else None
        return {"run_id": self.id, "next_step": next_step, "step": step}

    def continue_from(self, bookmark: Bookmark) -> None:
        """Continue a checkpoint's run, or fork it if it is live or has another name."""
        if self._users_run() or (self.is_open and self._run not in _adapters_runs):
            return
        run_id = bookmark["run_id"]
        if self.is_open:
            self.close()
        self._keeps_points = False
        stored, next_step = self._stored(run_id), bookmark["next_step"]
        if stored is None and run_id == self._id:  # a tuner's checkpoint, from before any row
            return
        if (
            stored is not None
            and stored.status is not _RUNNING
            and self.name in (None, stored.name)
            and self._asked["id"] in (None, run_id)
        ):
            self._switch(run_id)
            self.options.pop("resume", None)
            if next_step is not None:
                self._from_step = max(next_step, bookmark.get("step", -1) + 1)
            return
        if self.has_trained or run_id == self._id:
            self.renew()
        if stored is None or next_step is None:
            self.options["parent"] = run_id
        else:
            self.options["fork_from"] = (run_id, bookmark.get("step", next_step - 1))

    def descend_from(self, bookmark: Bookmark) -> None:
        """Make a checkpoint's run the parent of a run that has yet to start."""
        if self._run is None and bookmark["run_id"] != self._current_id():
            self.options.setdefault("parent", bookmark["run_id"])

    def __getstate__(self) -> dict[str, Any]:
        # A run that is open travels as a guest. Only a worker process gets the credentials:
        # any other pickle may end up in a file.
        state = {**vars(self), "_offered": self._users_run(), "options": dict(self.options)}
        if not self.is_open:
            state["_run"] = None
        if get_spawning_popen() is None:
            state["options"].pop("webhook_url", None)
            for name in ("server_url", "space_id"):
                if address := state["options"].get(name):
                    state["options"][name] = re.sub(r"\?.*|(?<=://)[^/]*@", "", address)
            if "://" in str(lake := state["options"].get("lake")):
                state["options"]["lake"] = destination(lake)
        return state

    def _is_fed_by_another(self, run: Run) -> bool:
        sources = package_of_run.get(run.id), run.options.get("sync_tensorboard") and "tensorboard"
        other = next((name for name in sources if name and name in self._other_loggers), None)
        if other and not self._has_stood_down:
            self._has_stood_down = True
            stepwell.notify(f"The {other} logger writes to {run.name!r}, so the adapter does not.")
        return bool(other)

    def _recall_trainings(self, run: Run) -> int:
        """Count the trainings in the user's run, with those of workers that have since ended."""
        query = f"""SELECT json_extract(provenance, '$.trainings') FROM stepwell_attempts
            WHERE attempt_id = '{ticket_of(run)["attempt"]["id"]}'"""
        stored = _first_value(run.project, run.data_dir, query)
        if count := max(_trainings.get(run.id, 0), stored or 0):
            _trainings[run.id] = count
        return count

    def _switch(self, run_id: str) -> None:
        if self.is_open:
            self.close()
        if run_id != self._id:
            self._id, self._run, self._from_step = run_id, None, None

    def _users_run(self) -> Run | None:
        offered = self._offered
        run = offered if offered is not None and offered.status is _RUNNING else stepwell.run
        if run is None or run in _adapters_runs or not self.may_borrow:
            return None
        folder = Path(self.options.get("dir") or run.data_dir).expanduser().absolute()
        fits = all(asked in (None, getattr(run, field)) for field, asked in self._asked.items())
        return run if fits and folder == run.data_dir else None

    def _start(self) -> Run:
        own = {"id": self._current_id(), "resume": "allow", "keep_points": self._keeps_points}
        options: dict[str, Any] = own | self.options
        if self._resumes_by_name():
            options["id"] = None
        if self._from_step is not None:
            options["from_step"] = self._from_step
        if self._failure:  # which has been told
            options["alert_on_trouble"] = False
        run = stepwell.init(self.project, self.name, **options)
        _adapters_runs.add(run)
        self._from_step = None
        for option in ("from_step", "fork_from", "resume"):  # these are about the first attempt
            self.options.pop(option, None)
        if run.id != self._first_id:
            run.record_provenance({"adapter_id": self._adapter_id})
        return run

    def _resumes_by_name(self) -> bool:
        resumes = self.options.get("resume") in ("allow", "must", "auto", True)
        return bool(resumes and self.name and self._id == self._first_id and not self._asked["id"])

    def _id_by_name(self) -> str | None:
        """Find the run that will be resumed, since its id names the folder of its checkpoints."""
        with suppress(stepwell.StepwellError, OSError):
            runs = self._project().runs() if self._resumes_by_name() else []
            return next((run.id for run in reversed(runs) if run.name == self.name), None)
        return None

    def _current_id(self) -> str:
        """Find the run to log to. A worker may have moved on, and only the store can tell."""
        if self._run is None and self._id == self._first_id:
            self._id = self._latest_with("adapter_id") or self._id
        return self._id

    def _latest_with(self, mark: str) -> str | None:
        """Find the last run whose provenance this link, or a worker's copy, has marked so."""
        query = f"""SELECT run_id FROM stepwell_attempts
            WHERE json_extract(provenance, '$.{mark}') = '{self._adapter_id}'
            ORDER BY started_at DESC LIMIT 1"""
        run_id: str | None = _first_value(self.project, self.options.get("dir"), query)
        return run_id

    def _stored(self, run_id: str) -> RunView | None:
        with suppress(stepwell.StepwellError, OSError):
            return self._project().run(run_id)
        return None

    def _project(self) -> stepwell.Project:
        return stepwell.Project(self.project, self.options.get("dir"))


def _first_value(project: str, folder: Any, query: str) -> Any:
    with (
        suppress(stepwell.StepwellError, OSError),
        stepwell.Project(project, folder).query_rows(query) as (_, rows),
    ):
        return next((value for (value,) in rows), None)
    return None
