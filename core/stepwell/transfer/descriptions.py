"""Turns what an outside source says of a run, but its rows, into records."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from stepwell.kernel.records.model import microseconds
from stepwell.kernel.records.stream import ATTEMPT, CHANGE, AttemptNews, Change, Records
from stepwell.kernel.state import sections
from stepwell.kernel.state.sections import CONFIG, FILLS_GAPS, LABELS, SUMMARY, Stamps, Values


@dataclass
class Description:
    """A run as an outside source gives it. Few sources know when each value was set."""

    values: dict[str, Values] = field(default_factory=dict)  # by section
    stamps: dict[str, Stamps] = field(default_factory=dict)
    attempts: list[AttemptNews] = field(default_factory=list)
    latest_row: str | None = None  # its time
    replace: bool = False  # what it gives replaces what is stored

    def records(self) -> Iterator[Records]:
        for news in self.attempts:
            yield Records.one(ATTEMPT, news)
        for section in dict.fromkeys([*self.values, *self.stamps]):
            values, stamps = self.values.get(section, {}), self.stamps.get(section, {})
            yield from sections.as_records(section, values, stamps)
            if rest := {key: value for key, value in values.items() if key not in stamps}:
                change = Change(section=section, set=rest, clock=self._clock(section))
                yield Records.one(CHANGE, {**change, "whole": self.replace and section != LABELS})

    def _clock(self, section: str) -> int | None:
        """A config or summary is as new as the run's last sign of life. The rest fills gaps."""
        clocks = [
            microseconds(a["heartbeat_at"]) + (a.get("clock_shift") or 0) for a in self.attempts
        ]
        if section == SUMMARY and self.latest_row:
            clocks.append(microseconds(self.latest_row))
        if self.replace:
            return None
        if section == SUMMARY:  # which follows the last row
            return max(clocks, default=FILLS_GAPS) + 1
        return max(clocks, default=FILLS_GAPS) if section == CONFIG else FILLS_GAPS
