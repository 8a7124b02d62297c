"""Reads a column of times: numbers since 1970, ISO 8601, or dates as spreadsheets write them."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import stepwell

NOT_DATES = "column(s) of times that are not dates"

_EARLIEST = 1e8  # a smaller number is a duration: as a time, it would be before 1973
_LOOKS_LIKE_A_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d{8}T|[A-Za-z]{3}.*\d{4}|\d-[A-Za-z]{3}-\d")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([-/.])(\d\d?)\2\d{2}")


def is_time(value: object) -> bool:
    if isinstance(value, str):
        return len(value) < 100 and bool(_LOOKS_LIKE_A_DATE.search(value))
    return isinstance(value, int | float) and _EARLIEST <= value < 1e19


def units_per_second(number: float) -> int:
    """Seconds, milliseconds, microseconds or nanoseconds, whichever ends before the year 5000."""
    return next((unit for unit in (1, 10**3, 10**6) if number < 1e11 * unit), 10**9)


class TimeReader:
    """A time without a zone is UTC."""

    def __init__(self, file: Path, samples: Iterable[object], format: str | None) -> None:
        """Dates such as 01/02/2024 are read in the order that some other sample proves."""
        self._file = file
        self._format = format
        dates = filter(None, (_DAY_AND_MONTH.search(s) for s in samples if isinstance(s, str)))
        pairs = {(int(date[1]), int(date[3])) for date in dates}
        proofs = {first > 12 for first, second in pairs if max(first, second) > 12}
        self._day_first = proofs.pop() if len(proofs) == 1 else None

    def read(self, value: object) -> str:
        try:
            time = self._parsed(value)
            time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        except stepwell.UsageError:
            raise
        except (ValueError, OverflowError, OSError, Warning):
            raise self._refusal(f"has the time {value!r:.60}, which cannot be read") from None
        return time.isoformat(timespec="microseconds")

    def _parsed(self, value: object) -> datetime:
        if self._format:
            return datetime.strptime(str(value).strip(), self._format)
        if not is_time(value):
            raise ValueError
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value / units_per_second(value), UTC)
        text = str(value).strip()
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        from dateutil import parser

        with warnings.catch_warnings(action="error"):  # of a zone that it does not know
            return parser.parse(text, dayfirst=self._is_day_first(text))

    def _is_day_first(self, text: str) -> bool:
        if not (date := _DAY_AND_MONTH.search(text)):
            return False
        if date[2] == "." or int(date[1]) == int(date[3]):
            return True
        if self._day_first is None:
            raise self._refusal(
                f"has the date {text!r}, which could have the day or the month first"
            )
        return self._day_first

    def _refusal(self, fault: str) -> stepwell.UsageError:
        return stepwell.UsageError(
            f"{self._file} {fault}. Give its form, as in --time-format '%d/%m/%Y %H:%M'."
        )
