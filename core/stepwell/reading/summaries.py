"""Each run's metrics in brief. Once cached, they are read without importing numpy or Arrow."""

import math
import re
import struct
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import nullcontext
from copy import copy
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.decoding import decode, dump, restore_floats
from stepwell.kernel.state.runs import StoredRun
from stepwell.kernel.storage import database
from stepwell.reading import absent, key_lists
from stepwell.reading.cache.notes import Note, Notes
from stepwell.reading.definitions import Definitions
from stepwell.reading.divergence import has_diverged
from stepwell.reading.expressions import is_expression
from stepwell.reading.forks import Layer
from stepwell.reading.gc_pause import gc_paused
from stepwell.reading.key_lists import KeyList
from stepwell.reading.payloads import LEFT_OUT, logged_in

if TYPE_CHECKING:
    from stepwell.reading.reader import Reader

Stamp = tuple[int, str]  # when something was done: the run's clock in microseconds, and a log id

# One key of one run, with `struct`'s code for each field. It starts as `MetricStats` does.
RECORD_FIELDS = {
    **{"last": "d", "last_step": "q", "values": "q", "min": "d", "min_step": "q", "max": "d"},
    **{"max_step": "q", "non_finite": "q", "clock": "q", "writer": "Q", "sequence": "q"},
    **{"last_is_int": "?", "min_is_int": "?", "max_is_int": "?"},
}
_RECORD = struct.Struct("<" + "".join(RECORD_FIELDS.values()))
_IN_ROW = re.compile(rf'\["{LEFT_OUT}(\d{{1,18}})"')


class MetricStats(NamedTuple):
    """One key of one run. `min` and `max` are of its finite numbers, and None if it has none."""

    last: Any
    last_step: int
    values: int  # how many there are
    min: float | None
    min_step: int | None
    max: float | None
    max_step: int | None
    non_finite: int


class Records(NamedTuple):
    """The stats of some keys, packed, so that reading one of thousands stays cheap."""

    keys: KeyList
    packed: bytes
    exact: dict[str, str]  # as JSON, `last`, `min` and `max` of the keys that doubles cannot hold

    def stats(self, key: str) -> MetricStats | None:
        if (fields := self._unpacked(key)) is None:
            return None
        last, last_step, count, low, low_step, high, high_step, faults = fields[:8]
        if key in self.exact:
            last, low, high = decode(self.exact[key])
        else:
            last = int(last) if fields[11] else last
            low = None if math.isinf(low) else int(low) if fields[12] else low
            high = None if math.isinf(high) else int(high) if fields[13] else high
        if low is None:
            low_step = high_step = None
        return MetricStats(last, last_step, count, low, low_step, high, high_step, faults)

    def row_of(self, key: str) -> int | None:
        """Give the id of the row with a key's last value, if that is a table. Those stay there."""
        found = _IN_ROW.match(self.exact.get(key, ""))
        return int(found[1]) if found else None

    def stamp(self, key: str) -> Stamp | None:
        if (fields := self._unpacked(key)) is None:
            return None
        clock, writer, sequence = fields[8:11]
        return clock, "" if sequence < 0 else f"{writer:016x}-{sequence:012d}"

    @property
    def is_whole(self) -> bool:
        return len(self.packed) == len(self.keys) * _RECORD.size

    def _unpacked(self, key: str) -> tuple[Any, ...] | None:
        place = self.keys.places.get(key)
        return None if place is None else _RECORD.unpack_from(self.packed, place * _RECORD.size)


NO_RECORDS = Records(KeyList([]), b"", {})


class LayerSummary(NamedTuple):
    rows: int
    last_step: int | None
    provisional: bool  # whether a later row could replace a value at another step
    records: Records


class RunSummary:
    """A run's curves in brief, with what it inherits."""

    def __init__(self, run_id: str, rows: int, whole: LayerSummary, derived: "_Derived") -> None:
        self.rows = rows  # those that it logged itself, hidden or not
        self.inherited_rows = whole.rows - rows
        self.last_step = whole.last_step
        self.keys = whole.records.keys  # the logged ones, in order of first use
        self._run_id = run_id
        self._records = whole.records
        self._derived = derived

    def stats(self, key: str, whole: bool = True) -> MetricStats | None:
        """Return the stats of a key, a derived metric or an expression. None without a value.

        Unless `whole`, a last value that is a logged table is not read, and a text stands for it.
        """
        stats = self._records.stats(key)
        if whole and stats and type(stats.last) is str and (row_id := self._records.row_of(key)):
            return stats._replace(last=restore_floats(self._derived.logged_in(row_id).get(key)))
        return stats or self._derived.records(key, self._run_id).stats(key)

    def stamp(self, key: str) -> Stamp | None:
        """Return when the key's last value was logged."""
        return self._records.stamp(key) or self._derived.records(key, self._run_id).stamp(key)

    @property
    def derived_keys(self) -> list[str]:
        """The declared derived metrics for which the run has logged every input."""
        return self._derived.keys_among(self.keys)

    def only(self, keys: Iterable[str]) -> "RunSummary":
        """Return a summary that lists these keys instead."""
        narrowed = copy(self)
        narrowed.keys = KeyList([key for key in keys if self.stats(key, whole=False)])
        return narrowed

    @property
    def odd_keys(self) -> Iterable[str]:
        """The keys whose last value is not a plain number, and perhaps a few more."""
        return self._records.exact

    @property
    def diverged(self) -> bool:
        """Whether its main loss ended on NaN or an infinity."""
        losses = _losses(self._records.keys)
        return bool(losses) and has_diverged(
            losses, lambda key: (stats := self.stats(key, whole=False)) and stats.last
        )


@lru_cache(32)
def _losses(keys: KeyList) -> list[str]:
    """Narrow thousands of keys down, once, to those that the rule on divergence may count."""
    return [key for key in keys if "loss" in (lower := key.lower()) or "nll" in lower]


class _Derived:
    """Works out a derived metric for all the runs of a listing, when the first is asked."""

    def __init__(self, reader: "Reader", runs: Sequence[StoredRun]) -> None:
        self._source = reader.reading.source
        self._definitions = reader.definitions
        self._names = self._definitions.derived
        self._among: dict[KeyList, list[str]] = {}
        self._absent = reader.absent
        self._runs = [run for run in runs if run.id not in self._absent]
        self._reader = reader
        self._found: dict[str, dict[str, Records]] = {}

    def keys_among(self, logged: KeyList) -> list[str]:
        if logged not in self._among:
            self._among[logged] = [
                n for n in self._names if _has_inputs(self._definitions, n, logged)
            ]
        return self._among[logged]

    def logged_in(self, row_id: int) -> dict[str, Any]:
        reading, table = self._reader.reading, self._reader.table.name
        with (
            nullcontext(reading.db) if reading.is_open else database.reading(reading.location) as db
        ):
            return logged_in(db, table, row_id)

    def records(self, key: str, run_id: str) -> Records:
        if key not in self._names and not is_expression(key):
            return NO_RECORDS
        if run_id in self._absent:
            raise absent.RowsAbsentError([run_id])
        if key not in self._found and self._reader.reading.is_open:
            self._found[key] = _derived_records(self._reader, self._runs, key)
        elif key not in self._found:
            with self._source.open() as reading:
                reader = reading.metrics(system=not self._reader.has_steps)
                self._found[key] = _derived_records(reader, self._runs, key)
        return self._found[key].get(run_id, NO_RECORDS)


def _has_inputs(definitions: Definitions, name: str, logged: Container[str]) -> bool:
    """Tell whether a declared derived metric can be worked out from the logged keys."""
    try:
        formula = definitions.formula(name, logged)
    except UsageError:  # it is reported to whoever asks for that metric, and stops no listing
        return False
    return formula is not None and all(key in logged for key in formula.keys)


def _derived_records(reader: "Reader", runs: Sequence[StoredRun], key: str) -> dict[str, Records]:
    def work_out(stale: Sequence[StoredRun]) -> dict[str, Note]:
        from stepwell.reading.summarising import derived_records

        return {i: (None, [packed]) for i, packed in derived_records(reader, stale, key).items()}

    if not reader.may_derive(key):
        return {}
    keys = KeyList([key])
    found = noted(reader, "derived", runs, key, work_out).items()
    return {run_id: Records(keys, pieces[0], {}) for run_id, (_, pieces) in found if pieces}


def noted(
    reader: "Reader",
    topic: str,
    runs: Sequence[StoredRun],
    key: str,
    work_out: Callable[[Sequence[StoredRun]], dict[str, Note]],
) -> dict[str, Note]:
    """Return a result about one key of each run: from the cache, or worked out and kept there."""
    notes, meaning = Notes(reader.table, topic), reader.meaning
    versions = {run.id: f"{reader.version(run)}-{meaning}" for run in runs}
    found: dict[str, Note] = {}
    for run in runs:
        if (note := notes.get(run.id, key)) and note[0][0] == versions[run.id]:
            found[run.id] = note[0][1], note[1]
    if stale := [r for r in runs if r.id not in found and reader.has_rows(r)]:
        fresh = work_out(stale)
        for run in stale:
            value, pieces = found[run.id] = fresh.get(run.id, (None, []))
            notes.put(run.id, key, ([versions[run.id], value], pieces))
        notes.save()
    return found


@gc_paused()
def summaries_of(reader: "Reader", runs: Sequence[StoredRun]) -> dict[str, RunSummary]:
    """Summarise runs, by id. Only rows that are new since the last time are read."""
    rows, wholes = _wholes(reader, runs)
    derived = _Derived(reader, runs)
    return {run.id: RunSummary(run.id, rows[run.id], wholes[run.id], derived) for run in runs}


def packed_summaries(reader: "Reader", runs: Sequence[StoredRun]) -> dict[str, Any]:
    """Summarise runs for a folder that will not have their rows."""
    lines = {layer.run.id: layer.run for run in runs for layer in reader.layers(run)}
    rows, wholes = _wholes(reader, list(lines.values()))
    return {r.id: absent.packed(reader, r, _with_tables(reader, wholes[r.id]), rows) for r in runs}


def _with_tables(reader: "Reader", summary: LayerSummary) -> LayerSummary:
    exact = dict(summary.records.exact)
    for key, text in exact.items():
        if row_id := summary.records.row_of(key):
            last = logged_in(reader.reading.db, reader.table.name, row_id)[key]
            exact[key] = dump([last, *decode(text)[1:]])
    return summary._replace(records=summary.records._replace(exact=exact))


def _wholes(
    reader: "Reader", runs: Sequence[StoredRun]
) -> tuple[dict[str, int], dict[str, LayerSummary]]:
    """Give, by id, the number of each run's own rows, and its summary with what it inherits."""
    if not (elsewhere := [run for run in runs if run.id in reader.absent]):
        return _summarised_here(reader, runs)
    lines = {layer.run.id: layer.run for run in runs for layer in reader.layers(run)}
    rows, wholes = _summarised_here(
        reader, [r for r in lines.values() if r.id not in reader.absent]
    )
    for run_id, sent in absent.sent_summaries(reader, elsewhere, rows).items():
        rows[run_id], wholes[run_id] = sent
    return rows, wholes


def _summarised_here(
    reader: "Reader", runs: Sequence[StoredRun]
) -> tuple[dict[str, int], dict[str, LayerSummary]]:
    reader.require_rows(runs)
    layers = {run.id: reader.layers(run) for run in runs}
    parts = _layer_summaries(reader, {_id(e): e for each in layers.values() for e in each})
    joined: dict[tuple[str, str], LayerSummary] = {}  # a layer, after all that it inherits
    wholes = {}
    for run_id, each in layers.items():
        whole = parts[_id(each[0])]
        for layer in each[1:]:
            from stepwell.reading.summarising import followed_by

            if _id(layer) not in joined:
                joined[_id(layer)] = followed_by(whole, parts[_id(layer)])
            whole = joined[_id(layer)]
        wholes[run_id] = whole
    return {run_id: parts[run_id, ""].rows for run_id in layers}, wholes


def _id(layer: Layer) -> tuple[str, str]:
    return layer.run.id, layer.name


def _layer_summaries(
    reader: "Reader", layers: dict[tuple[str, str], Layer]
) -> dict[tuple[str, str], LayerSummary]:
    table, notes = reader.table, Notes(reader.table, "summaries")
    found = dict.fromkeys(layers, LayerSummary(0, None, False, NO_RECORDS))
    # Layers to summarise, by the last row that their summary already covers.
    stale: dict[int | None, list[Layer]] = {}
    versions = {name: reader.versions(e) for name, e in layers.items() if reader.entries(e.run)}
    lists: dict[bytes, KeyList] = {}
    for name, (version, rules) in versions.items():
        if (note := notes.get(*name)) is None:
            stale.setdefault(None, []).append(layers[name])
            continue
        (noted_version, noted_rules, mark, exact, *facts), (keys, packed) = note
        if keys not in lists:
            lists[keys] = key_lists.restored(keys)
        found[name] = LayerSummary._make([*facts, Records(lists[keys], packed, exact)])
        if noted_version != version:
            only_grew = noted_rules == rules and table.continues(mark)
            stale.setdefault(mark[0] if only_grew else None, []).append(layers[name])
    for after, group in stale.items():
        from stepwell.reading.summarising import summarise

        earlier = [found[_id(layer)] for layer in group]
        for layer, summary in summarise(reader, group, after, earlier):
            found[name := _id(layer)] = summary
            *facts, (listed, packed, exact) = summary
            notes.put(
                *name, ([*versions[name], table.mark, exact, *facts], [listed.stored, packed])
            )
    notes.save()
    return found
