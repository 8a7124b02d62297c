"""Puts one process's output into a run's journal."""

import re

import orjson

from stepwell.features.console.records import LINES, RECORD_COST, UNFINISHED
from stepwell.features.console.screen import LONGEST, Screen
from stepwell.kernel.journal.live import ClosedJournalError
from stepwell.kernel.records.encoding import storable_text
from stepwell.kernel.records.secrets import REDACTED, may_hold_secret, redact_text
from stepwell.kernel.tracking.live_run import LiveRun

_LINES = LINES.encode()
_LONGEST_UNFINISHED = 8000
_KEY_LINES = r"(?:[ \t]*(?:[\w+/=]+|(?:Proc-Type|DEK-Info):.*)?\n)*"


class Transcript:
    """Takes the run's own lock, so that a signal handler that prints cannot deadlock."""

    def __init__(self, run: LiveRun) -> None:
        self.run = run
        self._screens = (Screen(), Screen())  # stdout and stderr
        self._shown = ["", ""]  # what each has recorded as unfinished
        self._printed = 0
        self._is_in_key = False
        self._is_closed = False

    def write(self, stream: int, text: str) -> None:
        screen = self._screens[stream]
        with self.run._lock:
            if self._is_closed:
                return
            if lines := screen.feed(text):
                if self._shown[other := 1 - stream]:
                    self._record_lines(self._screens[other].settle())
                    self.flush(other)
                self._record_lines(lines)
            if screen.is_redrawn or (lines and self._shown[stream]):
                self.flush(stream)

    def has_unfinished(self, stream: int) -> bool:
        return bool(self._screens[stream].unfinished)

    def flush(self, stream: int) -> None:
        """Record the unfinished line, without a last word that may be half of a credential."""
        screen = self._screens[stream]
        with self.run._lock:
            text = screen.unfinished
            if len(text) > _LONGEST_UNFINISHED or self._is_in_key:
                text = ""
            elif text and not screen.is_redrawn:
                text = text[: text.rfind(" ") + 1]
            if text != self._shown[stream] and not self._is_closed:
                self._record_unfinished(stream, text)

    def close(self) -> None:
        with self.run._lock:
            for stream, screen in enumerate(self._screens):
                if (text := screen.unfinished).strip() and not self._is_closed:
                    self._record_lines(f"{text}\n")
                if self._shown[stream]:
                    self._record_unfinished(stream, "")
            self._is_closed = True

    def _record_unfinished(self, stream: int, text: str) -> None:
        self._shown[stream] = text
        fields = {"stream": stream, "text": storable_text(redact_text(text))}
        self.run._record(UNFINISHED, orjson.dumps(fields), self._printed)

    def _record_lines(self, text: str) -> None:
        if self._is_in_key or "PRIVATE KEY" in text:
            text = self._without_key(text)
        if may_hold_secret(text):
            text = redact_text(text)
        for part in (text,) if 0 < len(text) <= LONGEST else _parts(text):
            try:
                payload = orjson.dumps({"text": part})
            except TypeError:
                payload = orjson.dumps({"text": storable_text(part)})
            printed = self._printed
            self._printed = printed + len(part) + RECORD_COST
            try:
                append = self.run._append  # as in `log`, for speed
                append(_LINES, printed, payload)
            except ClosedJournalError:
                self.run._record(LINES, payload, printed)

    def _without_key(self, text: str) -> str:
        """Leave out a private key, which may be printed a line at a time."""
        if self._is_in_key:
            text = re.sub(rf"\A{_KEY_LINES}", "", text)
            self._is_in_key = not text
            text = re.sub(r"\A\s*-----END .*\n", "", text)
        if begun := re.search(rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY-----\n{_KEY_LINES}\Z", text):
            self._is_in_key = True
            text = f"{text[: begun.start()]}{REDACTED}\n"
        return redact_text(text)


def _parts(text: str) -> list[str]:
    """Cut a long text at line breaks, or else anywhere."""
    parts = re.findall(rf"(?s).{{1,{LONGEST}}}(?<=\n)|.{{{LONGEST}}}", redact_text(text))
    return [part if part.endswith("\n") else f"{part}\n" for part in parts]
