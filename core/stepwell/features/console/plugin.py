"""The plugin that captures what Python writes to stdout and stderr.

The streams stay the same objects and only their `write` and `flush` are wrapped, so they behave as
before, and logging handlers that were made before `init` are heard too.
"""

import os
import sys
import threading
from contextlib import suppress
from typing import Any

from stepwell.features.console.transcript import Transcript
from stepwell.kernel.hooks.hookspecs import hookimpl
from stepwell.kernel.notices import Warnings
from stepwell.kernel.tracking import current
from stepwell.kernel.tracking.live_run import LiveRun

WATCHED = "STEPWELL_WATCHED_OUTPUT"  # the pid of a `stepwell run`, and the files that it reads


class _Thread(threading.local):
    wrapper: "_Tap | None" = None  # whose stream is now passing text on, perhaps to a tapped one


_thread = _Thread()
_transcripts: list[Transcript] = []
_taps: "list[_Tap]" = []
_warnings = Warnings()


@hookimpl
def stepwell_init_options() -> list[str]:
    return ["capture_console"]


@hookimpl
def stepwell_run_opening(run: LiveRun) -> None:
    if not run.options.get("capture_console", True):
        return
    _transcripts.append(Transcript(run))
    # The first streams too, which come back when a `redirect_stdout` around `init` ends.
    firsts, present = (sys.__stdout__, sys.__stderr__), (sys.stdout, sys.stderr)
    if not all(map(_is_watched, (*firsts, *present))):
        for index, stream in enumerate((*firsts, *present)):
            if not any(tap.stream is stream for tap in _taps):
                with suppress(AttributeError, TypeError):  # it is None, or takes no attributes
                    _taps.append(_Tap(stream, index % 2, is_wrapper=stream not in firsts))
    if (ipython := sys.modules.get("IPython")) and (shell := ipython.get_ipython()):
        shell.events.register("pre_run_cell", _before_cell)


def _before_cell(cell: object = None) -> None:
    """Tap again. IPython wraps `write` for each cell, and then puts back what it had found."""
    for tap in _taps:
        tap.reattach()


@hookimpl
def stepwell_run_ending(run: LiveRun) -> None:
    for transcript in [each for each in _transcripts if each.run == run]:
        _transcripts.remove(transcript)
        transcript.close()
    if not _transcripts:
        _taps[:] = [tap for tap in _taps if not tap.remove()]


def file_identity(descriptor: int) -> str:
    status = os.fstat(descriptor)
    return f"{status.st_dev}:{status.st_ino}"


def _is_watched(stream: Any) -> bool:
    """Tell whether a living `stepwell run` records this stream already."""
    pid, *files = os.environ.get(WATCHED, "").split() or [""]
    with suppress(AttributeError, OSError, TypeError, ValueError):
        if file_identity(stream.fileno()) in files:
            os.kill(int(pid), 0)
            return True
    return False


def _transcript() -> Transcript:
    """Choose that of the thread's own run, or else the latest."""
    run = current.current_run()
    return next((each for each in _transcripts if each.run == run), _transcripts[-1])


class _Tap:
    def __init__(self, stream: Any, number: int, is_wrapper: bool) -> None:
        self.stream = stream
        self._before = {name: vars(stream).get(name) for name in ("write", "flush")}
        self._true_write, true_flush = stream.write, stream.flush
        self._was_called = False
        self._is_watched = _is_watched(stream)

        def write(text: Any) -> Any:
            self._was_called = True
            result = self._pass_on(self._true_write, text) if is_wrapper else self._true_write(text)
            if self._is_watched or _thread.wrapper:
                if _thread.wrapper and self._is_watched:  # so is a tee that leads here
                    _thread.wrapper._is_watched = True
                return result
            try:
                # Stepwell's own notices come from threads that must not wait for the run's lock.
                if _transcripts and not (number and text.startswith("stepwell: ")):
                    chosen = _transcripts[0] if len(_transcripts) == 1 else _transcript()
                    chosen.write(number, text)
            except Exception as error:  # noqa: BLE001 - a `print` must work as before
                _report(error)
            return result

        def flush() -> Any:
            result = self._pass_on(true_flush) if is_wrapper else true_flush()
            try:
                for transcript in _transcripts:
                    if transcript.has_unfinished(number):
                        transcript.flush(number)
            except Exception as error:  # noqa: BLE001
                _report(error)
            return result

        self._own = {"write": write, "flush": flush}
        vars(stream).update(self._own)

    def _pass_on(self, method: Any, *arguments: Any) -> Any:
        """Call a method of a stream that may write to another, which must not record it again."""
        outer = _thread.wrapper
        try:
            _thread.wrapper = outer or self
            return method(*arguments)
        finally:
            _thread.wrapper = outer

    def reattach(self) -> None:
        """Wrap `write` anew, if a call of it no longer comes here."""
        self._was_called = False
        self.stream.write("")
        if not self._was_called:
            self._true_write = self._before["write"] = self.stream.write
            self.stream.write = self._own["write"]

    def remove(self) -> bool:
        """Put the stream back as it was, unless another library has wrapped it since."""
        attributes = vars(self.stream)
        if any(attributes.get(name) is not own for name, own in self._own.items()):
            return False
        for name, before in self._before.items():
            del attributes[name]
            attributes.update({name: before} if before else {})
        return True


def _report(error: Exception) -> None:
    _warnings.once("capture", f"Some output was not captured ({type(error).__name__}).")


def _in_child() -> None:
    _transcripts[:] = [Transcript(each.run) for each in _transcripts]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
