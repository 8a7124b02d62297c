"""Turns the pieces that a run wrote to its streams into console records of whole lines."""

from collections import defaultdict

import stepwell
from stepwell.plugin_api.records import Screen
from stepwell_integrations.importers.clock import iso_times

_LONGEST = 64_000  # characters that are held back
_KEY_START, _KEY_END = "-----BEGIN ", "-----END "


class Output:
    """Credentials are taken out as the records are stored, so none may span two records."""

    def __init__(self, run: stepwell.IncomingRun) -> None:
        self._run = run
        self._screens: dict[str, Screen] = defaultdict(Screen)
        self._held: dict[str, str] = {}  # by stream: the lines of an unfinished private key
        self._records: list[tuple[str, int, float, dict[str, str]]] = []
        self._printed = 0

    def write(self, stream: str, piece: str, time: float, log_id: str) -> None:
        if not (lines := self._screens[stream].feed(piece)):
            return
        text = self._held.pop(stream, "") + lines
        if len(text) <= _LONGEST and text.rfind(_KEY_START) > text.rfind(_KEY_END):
            self._held[stream] = text
        else:
            self._add(text, time, log_id)

    def end(self, time: float, log_id: str) -> None:
        rests = (self._held.pop(name, "") + each.unfinished for name, each in self._screens.items())
        if rest := [text.removesuffix("\n") for text in rests if text.strip()]:
            self._add("\n".join(rest) + "\n", time, log_id)
        self._screens.clear()

    def flush(self) -> None:
        if self._records:
            log_ids, printed, times, payloads = zip(*self._records, strict=True)
            self._run.add_records("console", log_ids, printed, iso_times(times), payloads)
        self._records = []

    def _add(self, text: str, time: float, log_id: str) -> None:
        self._records.append((log_id, self._printed, time, {"text": text}))
        self._printed += len(text)
