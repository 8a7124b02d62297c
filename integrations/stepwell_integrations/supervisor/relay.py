"""Carries a job's output to where it would have gone, also once this process is dead."""

import codecs
import os
import select
import subprocess
import termios
from contextlib import suppress

# It waits for the end of its input, which comes with our death, and then takes over.
_STANDBY = "trap '' HUP INT QUIT TERM USR1 USR2; read _; exec cat <&2 2>/dev/null"


class Relay:
    """For the job, a terminal if the true stream is one, and else a pipe."""

    def __init__(self, target: int) -> None:
        self.stream = target - 1
        self.is_open = True
        self._target = target
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._source, self.job_end = os.openpty() if os.isatty(target) else os.pipe()
        if os.isatty(target):
            modes = termios.tcgetattr(self.job_end)
            modes[1] &= ~termios.OPOST  # the true terminal does that
            termios.tcsetattr(self.job_end, termios.TCSANOW, modes)
            self.resize()
        self._standby = subprocess.Popen(
            ["/bin/sh", "-c", _STANDBY],
            stdin=subprocess.PIPE,
            stdout=target,
            stderr=self._source,
            start_new_session=True,
        )

    def fileno(self) -> int:
        return self._source

    def resize(self) -> None:
        with suppress(termios.error):  # it is a pipe
            termios.tcsetwinsize(self._source, termios.tcgetwinsize(self._target))

    def carry(self) -> str:
        """Pass on what is ready, and return it as text."""
        try:
            data = os.read(self._source, 1 << 16)
        except OSError:  # how a terminal says that it has ended
            data = b""
        try:
            self._write(data)
        except BrokenPipeError:  # as after `| head`, which the job must find out too
            self._close()
        except OSError:  # a full disk, or a terminal that has hung up
            pass
        if not data:
            self._close()
        return self._decode(data)

    def _write(self, data: bytes) -> None:
        while data:
            try:
                data = data[os.write(self._target, data) :]
            except BlockingIOError:
                select.select([], [self._target], [])

    def _close(self) -> None:
        self.is_open = False
        self._standby.kill()
        self._standby.wait()
        os.close(self._source)

    def hand_over(self) -> None:
        """Leave the rest to the standby, since a job's daemons may go on writing."""
        self.is_open = False
        if self._standby.stdin:
            self._standby.stdin.close()


def open_relays() -> list[Relay]:
    """Open one for both streams if they lead to one place, which keeps their order."""
    return [Relay(1)] if os.path.sameopenfile(1, 2) else [Relay(1), Relay(2)]
