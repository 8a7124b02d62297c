"""Gives ids to runs and rows that have none, by their content.

A file that starts with all the rows of an imported run is that run, grown; one that is its start
is an earlier copy. Any other is another run, wherever it lies. Each log id ends in a checksum of
the run's rows so far, so one comparison tells. Within one import, different names are different
runs: two with the same seed can agree for as long as the shorter lasts.
"""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import stepwell
from stepwell_integrations.importers.clock import iso_times

_FORK = re.compile(r"(.+)\?_step=(-?\d{1,18})")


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
    ending: tuple[str, str | None] | None = None  # the run's status and its reason, if given
    fork_from: object = None  # "RUN_ID?_step=N", by the ids in the file


class Origin(NamedTuple):
    file: Path
    name: str  # for a run without a label
    seed: object  # with the first row, what copies of this file have in common
    config: Mapping[str, Any]


# Its argument is whether to report what it skips and how far it is: a file may be read twice.
Reader = Callable[[bool], Iterable[Stretch]]


class Series(NamedTuple):
    """One key of a run whose keys each have a file."""

    file: Path
    key: str
    read: Reader
    trail: "array[int]"

    @classmethod
    def of(cls, file: Path, key: str, read: Reader) -> "Series":
        trail = _trails(each._replace(label=Label()) for each in read(False)).get(Label())
        if not trail:
            raise stepwell.UsageError(f"{file} has no rows with values.")
        return cls(file, key, read, trail)


class Histories:
    """The runs of one import."""

    def __init__(self, intake: stepwell.Intake) -> None:
        self._intake = intake
        self._seeds: set[str] = set()
        self._names: dict[str, str] = {}  # by run id

    def add(self, origin: Origin, read: Reader) -> None:
        trails = cache(lambda: _trails(read(False)))
        runs: dict[Label, _Run] = {}
        forks: dict[Label, tuple[str, int]] = {}
        (saved_at,) = iso_times([origin.file.stat().st_mtime])
        for stretch in filter(lambda each: each.payloads, read(True)):
            if (label := stretch.label) not in runs:
                runs[label] = self._begin(origin, stretch, trails)
            runs[label].add(stretch, saved_at)
            if fork := _FORK.fullmatch(str(stretch.fork_from)):
                forks[label] = fork[1], int(fork[2])
        if not runs:
            raise stepwell.UsageError(f"{origin.file} has no rows with values.")
        new_ids = {label.id: run.incoming.id for label, run in runs.items()}
        for label, (parent, step) in forks.items():
            link = {"parent_id": new_ids.get(parent, parent), "fork_step": step}
            runs[label].incoming.add_section("labels", link, "{}")
        for run in runs.values():
            run.incoming.close()

    def add_series(self, name: str, seed: object, keys: list[Series]) -> None:
        """Add to the first run of this seed that agrees on every key that it has."""

        def prefix(run_id: str, series: Series) -> str:
            return self._intake.stable_id(run_id, series.key, series.file.suffix)[:16]

        def agrees(run_id: str) -> bool | None:
            found = {self._agrees(prefix(run_id, each), each.trail.__copy__) for each in keys}
            return None if found == {None} else False not in found

        with self._intake.run(
            self._choose(name, self._intake.stable_id(seed), agrees), name
        ) as run:
            for series in keys:
                rows = _Run(run, prefix(run.id, series))
                (saved_at,) = iso_times([series.file.stat().st_mtime])
                for stretch in filter(lambda each: each.payloads, series.read(True)):
                    rows.add(stretch, saved_at)

    def _begin(
        self, origin: Origin, first: Stretch, trails: "Callable[[], dict[Label, array[int]]]"
    ) -> "_Run":
        intake, label = self._intake, first.label
        seed = intake.stable_id(
            origin.seed, label, first.steps[0], first.times[0], first.payloads[0]
        )
        name = label.name or label.id or origin.name
        run_id = self._choose(name, seed, lambda id: self._agrees(id[:16], lambda: trails()[label]))
        return _Run(intake.run(run_id, name, config=origin.config), run_id[:16])

    def _choose(self, name: str, seed: str, agrees: Callable[[str], bool | None]) -> str:
        """Find the first run of this seed that the rows agree with, or that has none (None)."""
        if seed in self._seeds:
            self._intake.flush()  # so that its namesake can be looked up
        self._seeds.add(seed)
        differs = False
        for run_id in (self._intake.stable_id(seed, number) for number in count()):
            if self._names.get(run_id, name) == name:
                if (agreement := agrees(run_id)) is not False:
                    break
                differs = True
        self._names[run_id] = name
        if differs and agreement is None:
            self._intake.note(f"{name} is like an imported run but differs, so it is a new run.")
        return run_id

    def _agrees(self, prefix: str, get_trail: "Callable[[], array[int]]") -> bool | None:
        if (last_stored := self._intake.highest_log_id(f"{prefix}-")) is None:
            return None
        trail = get_trail()
        _, number, _ = last_stored.split("-")
        shared = min(int(number), len(trail) - 1)
        (log_id,) = _log_ids(prefix, shared, [trail[shared]])
        return self._intake.highest_log_id(log_id) is not None


class _Run:
    def __init__(self, incoming: stepwell.IncomingRun, prefix: str) -> None:
        self.incoming = incoming
        self._prefix = prefix  # of its log ids
        self._rows = 0
        self._checksum = 0
        self._time: str | None = None

    def add(self, stretch: Stretch, saved_at: str) -> None:
        checksums = _checksums(stretch, self._checksum)
        log_ids = _log_ids(self._prefix, self._rows, checksums)
        times = list(self._filled(stretch.times, saved_at))
        self.incoming.add_rows(stretch.steps, times, stretch.payloads, log_ids, trusted=True)
        self._rows, self._checksum = self._rows + len(checksums), checksums[-1]
        if stretch.ending:
            status, reason = stretch.ending
            end = None if status in ("running", "crashed") else times[-1]
            self.incoming.add_attempt(self._prefix, status, times[0], None, end, error=reason)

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
