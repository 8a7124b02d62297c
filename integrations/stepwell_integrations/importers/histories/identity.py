"""Gives ids to runs and rows that have none, by their content.

A file that starts with all the rows of an imported run is that run, grown; one that is its start
is an earlier copy. Any other is another run, wherever it lies. Each log id ends in a checksum of
the run's rows so far, so one comparison tells. Within one import, different names are different
runs: two with the same seed can agree for as long as the shorter lasts.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import stepwell
from stepwell_integrations.importers.clock import iso_times


class Label(NamedTuple):
    """Tells the runs of one file apart. A file with one run leaves it empty."""

    name: str = ""
    id: str = ""


class Stretch(NamedTuple):
    """Some rows of one run, as columns. `payloads` are strict JSON objects of one line each."""

    label: Label
    steps: list[int]
    times: list[str | None]
    payloads: list[str]


class Origin(NamedTuple):
    file: Path
    name: str  # for a run without a label
    seed: object  # with the first row, what copies of this file have in common
    config: Mapping[str, Any]


# Its argument is whether to report what it skips and how far it is: a file may be read twice.
Reader = Callable[[bool], Iterable[Stretch]]


class Histories:
    """The runs of one import."""

    def __init__(self, intake: stepwell.Intake) -> None:
        self._intake = intake
        self._seeds: set[str] = set()
        self._names: dict[str, str] = {}  # by run id

    def add(self, origin: Origin, read: Reader) -> None:
        trails = cache(lambda: _trails(read(False)))
        runs: dict[Label, _Run] = {}
        (saved_at,) = iso_times([origin.file.stat().st_mtime])
        for stretch in filter(lambda each: each.payloads, read(True)):
            if (label := stretch.label) not in runs:
                runs[label] = self._begin(origin, stretch, trails)
            runs[label].add(stretch, saved_at)
        if not runs:
            raise stepwell.UsageError(f"{origin.file} has no rows with values.")
        for run in runs.values():
            run.incoming.close()

    def _begin(
        self, origin: Origin, first: Stretch, trails: "Callable[[], dict[Label, array[int]]]"
    ) -> "_Run":
        intake, label = self._intake, first.label
        seed = intake.stable_id(
            origin.seed, label, first.steps[0], first.times[0], first.payloads[0]
        )
        if seed in self._seeds:
            intake.flush()  # so that its namesake can be looked up
        self._seeds.add(seed)
        name, differs = label.name or label.id or origin.name, False
        for run_id in (intake.stable_id(seed, number) for number in count()):
            if self._names.get(run_id, name) == name:
                last = intake.highest_log_id(f"{run_id[:16]}-")
                if last is None or self._is_same_run(last, trails()[label]):
                    break
                differs = True
        self._names[run_id] = name
        if differs and last is None:
            intake.note(f"{name} starts like an imported run but then differs, so it is a new run.")
        return _Run(intake.run(run_id, name, config=origin.config))

    def _is_same_run(self, last_stored: str, trail: "array[int]") -> bool:
        prefix, number, _ = last_stored.split("-")
        shared = min(int(number), len(trail) - 1)
        (log_id,) = _log_ids(prefix, shared, [trail[shared]])
        return self._intake.highest_log_id(log_id) is not None


class _Run:
    def __init__(self, incoming: stepwell.IncomingRun) -> None:
        self.incoming = incoming
        self._rows = 0
        self._checksum = 0
        self._time: str | None = None

    def add(self, stretch: Stretch, saved_at: str) -> None:
        checksums = _checksums(stretch, self._checksum)
        log_ids = _log_ids(self.incoming.id[:16], self._rows, checksums)
        times = list(self._filled(stretch.times, saved_at))
        self.incoming.add_rows(stretch.steps, times, stretch.payloads, log_ids, trusted=True)
        self._rows, self._checksum = self._rows + len(checksums), checksums[-1]

    def _filled(self, times: list[Any], saved_at: str) -> Iterator[str]:
        """A row without a time takes its neighbour's, or else the file's."""
        latest = self._time or next(filter(None, times), saved_at)
        self._time = next(filter(None, reversed(times)), self._time)
        return (latest := time or latest for time in times)


def _checksums(stretch: Stretch, crc: int) -> list[int]:
    rows = zip(map(str.encode, stretch.payloads), stretch.steps, strict=True)
    return [crc := crc32(payload, crc + step) for payload, step in rows]


def _log_ids(prefix: str, first: int, checksums: list[int]) -> list[str]:
    return list(map(f"{prefix}-%010d-%08x".__mod__, enumerate(checksums, first)))


def _trails(stretches: Iterable[Stretch]) -> "dict[Label, array[int]]":
    trails: dict[Label, array[int]] = {}
    for stretch in stretches:
        trail = trails.setdefault(stretch.label, array("L"))
        trail.extend(_checksums(stretch, trail[-1] if trail else 0))
    return trails
