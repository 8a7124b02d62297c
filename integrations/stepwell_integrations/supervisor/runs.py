"""Keeps track of a job's runs: gives them its output, and reports how their processes end.

Whatever may wait, such as the database or a webhook, runs on a thread of its own, since the job
would stop if its output were not read.
"""

import re
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import stepwell
from stepwell.plugin_api.watching import WatchedRun, keep_secret
from stepwell_integrations.supervisor import early_death
from stepwell_integrations.supervisor.causes import FATAL, find_cause, oom_kills
from stepwell_integrations.supervisor.stacks import without_own_threads

_EARLY = 1_000_000  # characters from before the first run
_RECENT = 200_000  # characters in which to look for a cause
_LAUNCHER_WAIT = 40.0  # seconds for a launcher to say why; torchrun gives its workers 30 to end
_STALL_LOOKS = 15.0
_STACKS_WAIT = 2.0  # seconds for the stacks of a fatal error, which come in small pieces


@dataclass(eq=False)
class Process:
    """A process of the job, with one of its runs."""

    run: WatchedRun
    pid: int
    oom_kills: int = field(default_factory=oom_kills)
    status: str = "running"
    died_at: float = 0.0


class _Tail:
    def __init__(self, size: int) -> None:
        self.pieces: deque[tuple[int, str]] = deque()
        self._room = size

    def add(self, stream: int, text: str) -> None:
        self.pieces.append((stream, text))
        self._room -= len(text)
        while self._room < 0:
            self._room += len(self.pieces.popleft()[1])

    def __str__(self) -> str:
        return "".join(text for _, text in sorted(self.pieces, key=lambda piece: piece[0]))


class Runs:
    def __init__(self, job_pid: int, stall: float | None) -> None:
        self._job_pid = job_pid
        self._stall = stall
        self._worker = ThreadPoolExecutor(1)
        self._living: list[Process] = []
        self._dead: list[Process] = []  # whose cause is not yet known
        self._last_ended: Process | None = None
        self._listeners: dict[object, WatchedRun] = {}  # by run, which ranks may share
        self._early, self._recent = _Tail(_EARLY), _Tail(_RECENT)
        self._next_look = 0.0
        self._has_had_trouble = False
        self._faults: set[str] = set()
        self._last_characters = ["\n", "\n"]  # of each stream
        self._stacks: dict[int, list[str]] = {}  # by stream, held back until they are whole
        self._stacks_due = 0.0
        self._has_had_run = False
        self._first_oom_kills = oom_kills()

    def write(self, stream: int, text: str) -> None:
        text = self._with_fatal_error_apart(stream, text)
        if stream in self._stacks:
            self._stacks[stream].append(text)
        elif FATAL in text:
            self._stacks[stream], self._stacks_due = [text], time.monotonic() + _STACKS_WAIT
        else:
            self._pass_on(stream, text)

    def _release_stacks(self) -> None:
        while self._stacks:
            stream, pieces = self._stacks.popitem()
            self._pass_on(stream, without_own_threads("".join(pieces)))

    def _pass_on(self, stream: int, text: str) -> None:
        self._recent.add(stream, text)
        if not self._listeners:
            self._early.add(stream, text)
        for run in self._listeners.values():
            self._try(partial(run.write, stream, text))

    def _with_fatal_error_apart(self, stream: int, text: str) -> str:
        """Start a line for it, since it follows a progress bar without one."""
        whole = self._last_characters[stream] + text
        self._last_characters[stream] = whole[-1]
        return re.sub(rf"(?<=[^\n]){FATAL}", f"\n{FATAL}", whole)[1:] if FATAL in text else text

    def keep_secrets(self, names_by_value: Mapping[str, str]) -> None:
        for value, name in names_by_value.items():
            keep_secret(name, value)

    def start(self, ticket: Mapping[str, Any], pid: int) -> Process:
        self._report_dead(None)
        self._retire()
        self._has_had_run = True
        self._living.append(process := Process(WatchedRun(ticket), pid))
        self._listeners.setdefault(process.run.key, process.run)
        early, self._early, self._recent = self._early, _Tail(_EARLY), _Tail(_RECENT)
        for piece in early.pieces:
            self._try(partial(process.run.write, *piece))
        return process

    def end(self, process: Process, status: str, answer: Callable[[], None]) -> None:
        """Note a run's end. The last to end stays, for the traceback that may follow."""
        self._release_stacks()
        self._living.remove(process)
        process.status, self._last_ended = status, process
        self._has_had_trouble = status != "finished"
        if status == "failed":  # its alert quotes the output
            self._later(partial(self._listeners[process.run.key].flush, 2.0))
            self._later(answer)
        else:
            answer()
        if self._living and not self._dead:
            self._retire()

    def lose(self, process: Process) -> None:
        self._living.remove(process)
        process.died_at = time.monotonic()
        self._dead.append(process)

    def tick(self) -> None:
        now = time.monotonic()
        if now > self._stacks_due:
            self._release_stacks()
        if self._dead and now - self._dead[0].died_at > _LAUNCHER_WAIT:
            self._report_dead(None)
        if now > self._next_look:
            self._next_look = float("inf")
            self._later(partial(self._look_for_stalls, [each.run for each in self._living]))

    def close(self, status: int) -> None:
        """Report on the job's end, and wait until that is stored and sent."""
        self._release_stacks()
        for process in [each for each in self._living if each.pid == self._job_pid]:
            self.lose(process)  # a child of its has kept the connection
        listeners = list(self._listeners.values())
        for run in listeners:  # first, so that an alert quotes the whole of an unfinished line
            self._later(run.close)
        self._report_dead(status)
        if status and self._last_ended and not self._has_had_trouble:
            self._later(partial(self._report_late, self._last_ended, status))
        for run in listeners:
            self._later(run.send)
        self._worker.shutdown()
        if not self._has_had_run and early_death.is_news(status):
            self._try(partial(self._report_early, status))

    def _retire(self) -> None:
        for key in self._listeners.keys() - {each.run.key for each in self._living}:
            run = self._listeners.pop(key)
            self._later(run.close)
            self._later(run.send)

    def _look_for_stalls(self, runs: list[WatchedRun]) -> None:
        for run in runs:
            self._try(partial(run.check_stall, self._stall), is_quiet=True)
        interval = min(_STALL_LOOKS, (self._stall or float("inf")) / 4)
        self._next_look = time.monotonic() + interval

    def _report_dead(self, status: int | None) -> None:
        self._release_stacks()
        dead, self._dead = self._dead, []
        for process in dead:
            self._has_had_trouble = True
            self._later(partial(self._listeners[process.run.key].flush, 5.0))
            self._later(partial(self._report, process, status, str(self._recent), oom_kills()))

    def _report(self, process: Process, status: int | None, output: str, kills: int) -> None:
        is_own = process.pid == self._job_pid
        process.run.report_death(*find_cause(status, is_own, output, kills > process.oom_kills))

    def _report_early(self, status: int) -> None:
        printed = str(self._recent)
        cause = find_cause(status, False, printed, oom_kills() > self._first_oom_kills)
        early_death.record(cause, self._early.pieces, printed)

    def _report_late(self, process: Process, status: int) -> None:
        is_own, was_oom_killed = process.pid == self._job_pid, oom_kills() > process.oom_kills
        cause = find_cause(status, is_own, str(self._recent), was_oom_killed)
        if not cause.is_stopped:
            process.run.report_late_failure(cause.text)

    def _later(self, task: Callable[[], None]) -> None:
        self._worker.submit(self._try, task)

    def _try(self, task: Callable[[], None], is_quiet: bool = False) -> None:
        try:
            task()
        except Exception as error:  # noqa: BLE001 - the job goes on
            fault = stepwell.describe_error(error)
            # A run is not in the database for its first moments.
            if fault not in self._faults and not (
                is_quiet and isinstance(error, stepwell.StepwellError)
            ):
                self._faults.add(fault)
                stepwell.notify(f"Could not record or send all about the job: {fault}")
