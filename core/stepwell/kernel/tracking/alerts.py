"""What a live run remembers of its alerts, and how one is recorded."""

import time
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import orjson

from stepwell.kernel.records.labels import bounded
from stepwell.kernel.records.model import AlertLevel
from stepwell.kernel.records.secrets import redact_text
from stepwell.kernel.tracking.names import new_writer_id


def level_named(level: object) -> AlertLevel | None:
    name = str(getattr(level, "value", level)).lower().replace("warning", "warn")
    return AlertLevel(name) if name in list(AlertLevel) else None


class Alerts:
    def __init__(self) -> None:
        self.webhooks: dict[str, str] = {}  # by ticket, of alerts on their way to the sinks
        self._times: dict[str, float] = {}
        self._non_finite_keys: set[str] = set()

    def payload(
        self, title: Any, text: Any, level: AlertLevel, step: int | None, webhook_url: str | None
    ) -> bytes:
        text = None if text is None else bounded(redact_text(str(text)))
        title = bounded(redact_text(str(title)))
        fields = {"title": title, "text": text, "level": level, "step": step}
        if webhook_url:  # a credential, so the journal gets only a ticket for it
            fields["webhook"] = ticket = new_writer_id()
            self.webhooks[ticket] = str(webhook_url).strip()
        return orjson.dumps(fields)

    def is_too_soon(self, title: str, wait: float | timedelta) -> bool:
        now = time.monotonic()
        seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
        if title in self._times and now - self._times[title] < seconds:
            return True
        self._times[title] = now
        return False

    def on_first(self, non_finite: Mapping[str, float]) -> tuple[str, str] | None:
        """Give a title and a text, if any of these keys was always finite before."""
        if not (keys := [key for key in non_finite if key not in self._non_finite_keys]):
            return None
        self._non_finite_keys.update(keys)
        others = f" Also: {', '.join(keys[1:])}." if keys[1:] else ""
        text = f"This is its first value that is not finite.{others}"
        return f"{keys[0]} is {non_finite[keys[0]]}", text
