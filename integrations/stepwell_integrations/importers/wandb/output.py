"""Turns the pieces that a run wrote to its streams into console records of whole lines."""

import re

import stepwell
from stepwell_integrations.importers.clock import iso_times

_LONGEST = 64_000  # characters that are held back
_DRAWN_OVER = re.compile(r"^[^\n]*\r(?=[^\r\n])", re.MULTILINE)  # by a progress bar
_KEY_START, _KEY_END = "-----BEGIN ", "-----END "


class Output:
    """Credentials are taken out as the records are stored, so none may span two records."""

    def __init__(self, run: stepwell.IncomingRun) -> None:
        self._run = run
        self._held: dict[str, str] = {}  # by stream: an unfinished line or private key
        self._records: list[tuple[str, int, float, dict[str, str]]] = []
        self._printed = 0

    def write(self, stream: str, piece: str, time: float, log_id: str) -> None:
        text = self._held.get(stream, "") + piece
        if "\r" in text:
            text = _DRAWN_OVER.sub("", text)
        end = text.rfind("\n") + 1
        if len(text) > _LONGEST:
            end = end or text.rfind(" ") + 1 or len(text)
        elif end and text.rfind(_KEY_START, 0, end) > text.rfind(_KEY_END, 0, end):
            end = 0
        self._held[stream] = text[end:]
        if end:
            self._add(text[:end], time, log_id)

    def end(self, time: float, log_id: str) -> None:
        if rest := [text for text in self._held.values() if text.strip()]:
            self._add("\n".join(rest), time, log_id)
        self._held = {}

    def flush(self) -> None:
        if self._records:
            log_ids, printed, times, payloads = zip(*self._records, strict=True)
            self._run.add_records("console", log_ids, printed, iso_times(times), payloads)
        self._records = []

    def _add(self, lines: str, time: float, log_id: str) -> None:
        text = lines.replace("\r", "").removesuffix("\n") + "\n"
        self._records.append((log_id, self._printed, time, {"text": text}))
        self._printed += len(text)
