"""Works out summaries from curves, for many keys and runs at a time."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from stepwell.kernel.records.decoding import dump, spell_floats
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading import key_lists
from stepwell.reading.columns import cells
from stepwell.reading.columns.arrays import to_numpy
from stepwell.reading.columns.block import Rows
from stepwell.reading.columns.cells import Cells
from stepwell.reading.curves import python_values, typed_curve
from stepwell.reading.forks import Layer, apart
from stepwell.reading.key_lists import KeyList, all_addresses
from stepwell.reading.payloads import LEFT_OUT
from stepwell.reading.row_set import RowSet
from stepwell.reading.summaries import RECORD_FIELDS, LayerSummary, Records
from stepwell.reading.timeline import Shown, Timeline

if TYPE_CHECKING:
    from stepwell.reading.reader import Reader

_RECORD = np.dtype([(name, "<" + code) for name, code in RECORD_FIELDS.items()])
_LAST = ["last", "last_step", "last_is_int", "clock", "writer", "sequence"]


def summarise(
    reader: "Reader", layers: Sequence[Layer], after: int | None, earlier: Sequence[LayerSummary]
) -> Iterator[tuple[Layer, LayerSummary]]:
    """Summarise layers. If `earlier` covers the rows up to the id `after`, only later ones are
    read where that is enough."""
    known = {(e.run.id, e.name): summary for e, summary in zip(layers, earlier, strict=True)}
    again: list[Layer] = []
    for group in apart(layers):
        for places in reader.grouped([layer] for layer in group):
            batch = [group[place] for place in places]
            rows = RowSet(reader.table, [layer.run.id for layer in batch])
            timeline = Timeline(rows, batch)
            first_row = 0 if after is None else rows.first_row_after(after)
            rewritten = set() if after is None else timeline.rewritten(first_row)
            for index, found in enumerate(_summaries(rows, timeline, first_row)):
                layer = batch[index]
                if after is None:
                    yield layer, found
                elif index in rewritten or (before := known[layer.run.id, layer.name]).provisional:
                    again.append(layer)
                else:
                    yield layer, found._replace(records=_joined(before.records, found.records))
    if again:
        yield from summarise(reader, again, None, earlier[: len(again)])


def followed_by(earlier: LayerSummary, later: LayerSummary) -> LayerSummary:
    steps = (step for step in (earlier.last_step, later.last_step) if step is not None)
    records = _joined(earlier.records, later.records)
    return LayerSummary(earlier.rows + later.rows, max(steps, default=None), False, records)


def derived_records(reader: "Reader", runs: Sequence[StoredRun], key: str) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for curves in reader.batches(runs):
        if each := curves.derived(key):
            counts = np.array([len(curve.values) for curve in each.values()])
            rows = np.concatenate([curve.positions() for curve in each.values()])
            values = np.concatenate([to_numpy(curve.values) for curve in each.values()])
            every = Cells(counts, rows, values, np.full(len(rows), cells.FLOAT, np.uint8))
            records = _records(curves.rows, curves.clocks, every)
            found |= dict(zip(each, map(np.void.tobytes, records), strict=True))
    return found


def _summaries(rows: RowSet, timeline: Timeline, first_row: int) -> Iterator[LayerSummary]:
    """Yield each layer's summary. Its records cover the rows from `first_row` on."""
    keys, extents = rows.keys(first_row), timeline.extents()
    exact: list[dict[str, str]] = [{} for _ in extents]
    pieces = []
    for start, stored in rows.batches(keys.addresses, first_row):
        shown = timeline.shown(stored)
        shown = shown._replace(keys=shown.keys + start)
        records = _records(rows, timeline.clocks, shown.cells)
        for at, text in _exact(rows, keys, shown, records):
            exact[shown.layers[at]][keys.addresses[shown.keys[at]]] = text
        firsts = shown.cells.rows[shown.cells.bounds[:-1]]
        firsts = firsts if timeline.positions is None else timeline.positions[firsts]
        pieces.append((records.view(f"V{_RECORD.itemsize}"), shown.keys, firsts, shown.layers))
    records, codes, firsts, layers = map(np.concatenate, zip(*pieces, strict=True))
    order = np.lexsort((firsts, layers))
    records, codes, lists = records[order], codes[order], {}
    bounds = layers[order].searchsorted(np.arange(len(extents) + 1)).tolist()
    for index, (start, stop) in enumerate(pairwise(bounds)):
        if (name := codes[start:stop].tobytes()) not in lists:
            lists[name] = _chosen(keys, codes[start:stop])
        found = Records(lists[name], records[start:stop].tobytes(), exact[index])
        yield LayerSummary(*extents[index], index in timeline.provisional, found)


def _chosen(keys: KeyList, codes: Rows) -> KeyList:
    if not np.array_equal(codes, np.arange(len(keys))):
        keys = KeyList([keys.addresses[code] for code in codes.tolist()])
    return key_lists.restored(keys.stored)


def _records(rows: RowSet, clocks: Any, found: Cells) -> Any:
    """Make a record of each curve."""
    records, bounds = np.zeros(len(found.counts), _RECORD), found.bounds
    if not len(records):
        return records
    finite = np.isfinite(found.values)
    lows = highs = found.values
    if not finite.all():
        faults = ~finite & (found.tags != cells.OTHER)
        records["non_finite"] = np.add.reduceat(faults, bounds[:-1], dtype=np.int64)
        lows, highs = np.where(finite, lows, np.inf), np.where(finite, highs, -np.inf)
    for name, values, places in (
        ("last", found.values, bounds[1:] - 1),
        ("min", lows, _extremes(np.minimum, np.argmin, lows, found)),
        ("max", highs, _extremes(np.maximum, np.argmax, highs, found)),
    ):
        records[name], records[f"{name}_is_int"] = values[places], found.tags[places] == cells.INT
        records[f"{name}_step"] = rows.numbers("step", found.rows[places])
    last = found.rows[bounds[1:] - 1]
    writers = rows.spans.writers[rows.spans_of(last)]
    records["values"], records["clock"] = found.counts, clocks(last)
    records["writer"] = rows.writer_numbers[writers]
    records["sequence"] = np.where(writers > 0, rows.numbers("sequence", last), -1)
    return records


def _extremes(pick: np.ufunc, find: Any, values: Any, found: Cells) -> Rows:
    """Find the place of each curve's first lowest, or highest, value."""
    starts, counts = found.bounds[:-1], found.counts
    if counts.min() == counts.max():
        return starts + find(values.reshape(len(counts), -1), axis=1)  # type: ignore[no-any-return]
    places = np.flatnonzero(values == pick.reduceat(values, starts).repeat(counts))
    return places[places.searchsorted(starts)]


def _exact(rows: RowSet, keys: KeyList, shown: Shown, records: Any) -> Iterator[tuple[int, str]]:
    """Yield the curves whose records are not exact, each with its `last`, `min` and `max`."""
    found, bounds = shown.cells, shown.cells.bounds
    has_long = (found.group_tags() & cells.LONG) > 0
    for at in np.flatnonzero(has_long).tolist():
        own = found.at(np.arange(bounds[at], bounds[at + 1]), found.counts[at : at + 1])
        values = python_values(typed_curve(rows, keys.addresses[shown.keys[at]], own))
        finite = np.flatnonzero(np.isfinite(own.values)).tolist()
        low, high = (pick(finite, key=values.__getitem__) for pick in (min, max))
        records["min_step"][at], records["max_step"][at] = rows.numbers(
            "step", own.rows[[low, high]]
        )
        yield at, _spelled(values[-1], values[low], values[high])
    odd = np.flatnonzero((found.tags[bounds[1:] - 1] == cells.OTHER) & ~has_long)
    for same_key in np.split(odd, np.flatnonzero(np.diff(shown.keys[odd])) + 1) if len(odd) else ():
        key, last_rows = (
            keys.addresses[shown.keys[same_key[0]]],
            found.rows[bounds[same_key + 1] - 1],
        )
        each = Records(KeyList([key]), b"", {})
        lasts = python_values(rows.other_values(key, last_rows, whole=False))
        for at, row, last in zip(same_key.tolist(), last_rows, lasts, strict=True):
            stats = each._replace(packed=records[at].tobytes()).stats(key)
            assert stats
            if LEFT_OUT in (text := _spelled(last, stats.min, stats.max)):
                text = _spelled(
                    f"{LEFT_OUT}{rows.numbers('id', row[None])[0]}", stats.min, stats.max
                )
            yield at, text


def _spelled(last: Any, low: Any, high: Any) -> str:
    return dump([spell_floats(last), low, high])


def _joined(earlier: Records, later: Records) -> Records:
    """Combine the records of some values with those of the values that follow them."""
    if not len(later.keys) or not len(earlier.keys):
        return later if len(later.keys) else earlier
    keys, places = _places(earlier.keys, later.keys)
    old, new = np.frombuffer(earlier.packed, _RECORD), np.frombuffer(later.packed, _RECORD)
    packed = bytearray(earlier.packed) + bytes(_RECORD.itemsize * (len(keys) - len(old)))
    records = np.frombuffer(packed, _RECORD)
    records["min"][len(old) :], records["max"][len(old) :] = np.inf, -np.inf
    lower, higher = new["min"] < records["min"][places], new["max"] > records["max"][places]
    exact = dict(earlier.exact)
    for key in later.exact.keys() | filter(later.keys.__contains__, earlier.exact):
        was, now = earlier.stats(key), later.stats(key)
        assert now
        at, was = later.keys.places[key], was or now._replace(min=None, max=None)
        lower[at] = now.min is not None and (was.min is None or now.min < was.min)
        higher[at] = now.max is not None and (was.max is None or now.max > was.max)
        exact[key] = _spelled(
            now.last, (now if lower[at] else was).min, (now if higher[at] else was).max
        )
    for name in _LAST:
        records[name][places] = new[name]
    for name in ("values", "non_finite"):
        records[name][places] += new[name]
    for name, better in (("min", lower), ("max", higher)):
        for field in (name, f"{name}_step", f"{name}_is_int"):
            records[field][places[better]] = new[field][better]
    return Records(keys, bytes(packed), exact)


@lru_cache(8)
def _places(earlier: KeyList, later: KeyList) -> tuple[KeyList, Rows]:
    """Return the keys of both, and the places of the later ones among them."""
    keys = all_addresses(earlier, later)
    keys = earlier if len(keys) == len(earlier) else key_lists.restored(keys.stored)
    return keys, np.fromiter(map(keys.places.__getitem__, later), np.int64, len(later))
