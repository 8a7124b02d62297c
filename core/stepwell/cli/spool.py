"""Keeps a slow reader of stdout, such as a pager, from holding up the command that prints."""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import IO, Any

from stepwell.kernel.errors import StepwellError

MAX_WAITING_BYTES = 1 << 30
PATIENCE_SECONDS = 30.0  # for a reader to take something from a full spool
_IN_MEMORY = 8 << 20
_PIECE = 1 << 16


@contextmanager
def spooled_stdout() -> Iterator[None]:
    """Let the body print at its own pace, and wait for the reader only after it has ended."""
    if sys.stdout.isatty():
        yield
        return
    import tempfile

    sys.stdout.flush()
    # Unbuffered: Python cannot exit while a blocked thread holds the lock of stdout's buffer.
    target = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
        spool = _Spool(file, target)
        buffer = io.BufferedWriter(spool, _PIECE)
        text = io.TextIOWrapper(buffer, sys.stdout.encoding, sys.stdout.errors)
        try:
            with redirect_stdout(text):
                yield
            text.flush()
            spool.drain()
        finally:
            spool.close()


class _Spool(io.RawIOBase):
    """A ring of bytes in a file, which a thread passes on."""

    def __init__(self, file: IO[bytes], target: IO[bytes]) -> None:
        self._file, self._target = file, target
        self._written = self._sent = 0
        self._error: OSError | None = None
        self._changed = threading.Condition()
        threading.Thread(target=self._send, name="stepwell-stdout", daemon=True).start()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        with self._changed:
            if not self._changed.wait_for(lambda: self._error or self._room, PATIENCE_SECONDS):
                raise StepwellError(
                    f"{MAX_WAITING_BYTES >> 20:,} MB of output are waiting to be read. "
                    "Ask for less, or send it to a file."
                )
            if self._error:
                raise self._error
            if self._sent == self._written:  # start over, so that the file stays small
                self._sent = self._written = 0
            start = self._file.seek(self._written % MAX_WAITING_BYTES)
            count = self._file.write(data[: min(self._room, MAX_WAITING_BYTES - start)])
            self._written += count
            self._changed.notify_all()
            return count

    def drain(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._error or self._sent == self._written)
        if self._error:
            raise self._error

    def close(self) -> None:
        with self._changed:
            super().close()
            self._changed.notify_all()

    @property
    def _room(self) -> int:
        return MAX_WAITING_BYTES - (self._written - self._sent)

    def _send(self) -> None:
        count = 0
        try:
            while piece := self._next_piece(count):
                count = self._target.write(piece) or 0
        except OSError as error:
            with self._changed:
                self._error = error
                self._changed.notify_all()

    def _next_piece(self, just_sent: int) -> bytes:
        with self._changed:
            self._sent += just_sent
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.closed or self._sent < self._written)
            if self.closed:
                return b""
            self._file.seek(self._sent % MAX_WAITING_BYTES)
            return self._file.read(min(self._written - self._sent, 16 * _PIECE))
