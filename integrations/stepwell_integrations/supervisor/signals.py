"""Passes signals on to the job, once each, and dies as the job did.

A terminal and most schedulers signal the whole process group, and the job must not get such a
signal twice. A small shell in the group, which says what reaches it, tells the two cases apart.
"""

import os
import resource
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import NoReturn

_NAMES = ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "XCPU")
_WITNESS = (
    "".join(f"trap 's=1; echo {name}' {name}; " for name in _NAMES)
    + 'echo; while s=; read _ || [ -n "$s" ]; do :; done'
)
_WAIT = 0.2  # seconds, for the witness to speak


class Forwarder:
    def __init__(self) -> None:
        self.job: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []
        self._heard: dict[str, float] = {}
        self._witness = subprocess.Popen(
            ["/bin/sh", "-c", _WITNESS],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._listen(5.0)  # until its traps are set
        for number in (signal.Signals[f"SIG{name}"] for name in _NAMES):
            if signal.getsignal(number) is not signal.SIG_IGN:  # the job inherits nohup's
                signal.signal(number, self._on_signal)

    def forward_to(self, job: "subprocess.Popen[bytes]") -> None:
        self.job = job
        for number in self._early:
            job.send_signal(number)

    def _on_signal(self, number: int, frame: object) -> None:
        if self.job is None:
            self._early.append(number)
        elif not self._reached_the_group(signal.Signals(number).name.removeprefix("SIG")):
            self.job.send_signal(number)

    def _reached_the_group(self, name: str) -> bool:
        start = time.monotonic()
        while self._heard.get(name, 0) < start - _WAIT:
            if not self._listen(start + _WAIT - time.monotonic()):
                return False
        del self._heard[name]
        return True

    def _listen(self, seconds: float) -> bool:
        assert self._witness.stdout
        if not select.select([self._witness.stdout], [], [], max(seconds, 0))[0]:
            return False
        said = os.read(self._witness.stdout.fileno(), 4096)
        self._heard |= dict.fromkeys(said.decode().split(), time.monotonic())
        return bool(said)


def exit_as(status: int) -> NoReturn:
    """Exit with the job's status, or die of its signal."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the job's core is the one to keep
        with suppress(OSError):  # SIGKILL has no handler
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status if status >= 0 else 128 - status)
