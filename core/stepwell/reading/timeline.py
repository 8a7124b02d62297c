"""Puts runs' values in the order logged, whatever the order in which they were stored.

One writer's rows go by their sequence. Writers are merged by the run's clock.
"""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepwell.reading.attempts import Attempts
from stepwell.reading.columns.block import Rows
from stepwell.reading.columns.cells import Cells, ranges
from stepwell.reading.forks import Layer, can_hide_rows
from stepwell.reading.row_set import RowSet


class Shown(NamedTuple):
    """Curves: a group of `cells` for each key and layer that has a value, in the order logged."""

    cells: Cells
    keys: Rows
    layers: Rows


class Timeline:
    """Applies the rules on order and attempts to layers of different runs, all at once."""

    def __init__(self, rows: RowSet, layers: Sequence[Layer]) -> None:
        self._rows = rows
        self._layers = layers
        self._attempts = Attempts(layers)
        self._hides = rows.has_steps and self._attempts.any_resumed
        self._limited = any(layer.last_step is not None for layer in layers)
        owners = np.full(len(rows.run_codes) + 1, -1, np.int32)
        owners[[rows.run_codes[layer.run.id] for layer in layers]] = np.arange(len(layers))
        self._span_owners = owners[rows.spans.runs]
        # The layers in which a value stays only while a later attempt has none at another step.
        self.provisional: set[int] = set()

    def shown(self, found: Cells) -> Shown:
        """Turn the values of some keys into curves."""
        count = len(self._layers)
        found, ids = self._sorted(found)
        if len(replaced := self._replaced(found, ids % count)):
            kept = np.ones(len(found.rows), np.bool_)
            kept[replaced] = False
            found = found.where(kept)
        if self._limited:
            found = found.where(self._within_limit[found.rows])
        keys, layers = np.divmod(ids[filled := found.counts > 0], count)
        return Shown(found._replace(counts=found.counts[filled]), keys, layers)

    def _sorted(self, found: Cells) -> tuple[Cells, Rows]:
        """Group the visible values by key and layer. Returns a number for each group, made of
        those two."""
        if self._hides or len(self._layers) < len(self._rows.run_codes):
            found = found.where(self._visible[found.rows])
        if len(self._layers) == 1 and self.positions is None:
            ids = np.flatnonzero(found.counts)
            return found._replace(counts=found.counts[ids]), ids
        ids = self._owners[found.rows].astype(np.int64)
        if len(found.counts) > 1:
            ids += (np.arange(len(found.counts)) * len(self._layers)).repeat(found.counts)
        ranks = (
            ids if self.positions is None else ids * self._rows.length + self.positions[found.rows]
        )
        if (ranks[1:] < ranks[:-1]).any():
            order = ranks.argsort(kind="stable")
            found, ids = found.at(order, found.counts), ids[order]
        starts = np.flatnonzero(np.append(len(ids) > 0, ids[1:] != ids[:-1]))
        return found._replace(counts=np.diff(starts, append=len(ids))), ids[starts]

    def _replaced(self, found: Cells, layers: Rows) -> Rows:
        if self._contested is None or not len(
            places := np.flatnonzero(self._contested[found.rows])
        ):
            return np.zeros(0, np.int64)
        curves = np.arange(len(found.counts)).repeat(found.counts)
        numbers, steps = self.attempts[found.rows].astype(np.int64), self._steps[found.rows]
        replaced, spared = self._attempts.replaced(curves, numbers, steps, places)
        self.provisional.update(layers[curves[spared]].tolist())
        return replaced

    @property
    def may_replace(self) -> bool:
        return self._contested is not None

    def replaced(self, found: Cells) -> tuple[Rows, Rows]:
        """List the key and the row of each value that a later attempt replaces."""
        found, ids = self._sorted(found)
        keys, layers = np.divmod(ids, len(self._layers))
        places = self._replaced(found, layers)
        return keys.repeat(found.counts)[places], found.rows[places]

    def hidden_rows(self) -> Rows:
        """List the rows that `from_step` hides whole."""
        return np.flatnonzero((self._owners >= 0) & ~self._visible)

    def extents(self) -> list[tuple[int, int | None]]:
        """Count each layer's rows, and find the highest step that it shows."""
        count, spans = len(self._layers), self._rows.spans
        rows, highest = np.zeros(count + 1, np.int64), np.full(count + 1, -(1 << 63))
        np.add.at(rows, self._span_owners, spans.sizes)
        owners, steps = self._span_owners, spans.highest_steps
        if self._hides or self._limited:
            shown = self._visible & self._within_limit if self._limited else self._visible
            steps = np.where(shown, self._steps, -(1 << 63))
            steps = np.maximum.reduceat(steps, self._rows.span_starts)
        np.maximum.at(highest, owners, steps)
        last_steps = [None if step == -(1 << 63) else step for step in highest.tolist()]
        return list(zip(rows.tolist(), last_steps, strict=True))[:count]

    def rewritten(self, first_row: int) -> set[int]:
        """Find the layers in which the rows from `first_row` on do more than lengthen curves."""
        if self.positions is None and not self._hides:
            return set()
        owners, count = self._owners, len(self._layers)
        found: set[int] = set()
        if self.positions is not None:
            before, after = np.full(count + 1, -1), np.full(count + 1, self._rows.length)
            np.maximum.at(before, owners[:first_row], self.positions[:first_row])
            np.minimum.at(after, owners[first_row:], self.positions[first_row:])
            found.update(np.flatnonzero(after < before).tolist())
        if self._hides:
            visible = self._visible[first_row:]
            numbers = np.unique(self.attempts[first_row:][visible]).tolist()
            found.update(self._attempts.owners[[*filter(self._attempts.is_replaceable, numbers)]])
            if self._contested is not None:
                found.update(owners[first_row:][visible & self._contested[first_row:]].tolist())
        return found & set(range(count))

    def clocks(self, rows: Rows) -> Rows:
        """Read the run's clock in these rows, in microseconds."""
        return self._rows.numbers("time", rows) + self._span_shifts[self._rows.spans_of(rows)]

    @cached_property
    def attempts(self) -> NDArray[np.int32]:
        """The number of each row's attempt."""
        rows, spans = self._rows, self._rows.spans
        numbers = np.maximum(self._span_attempts, 0).repeat(spans.sizes)
        for span in np.flatnonzero(self._span_attempts < 0).tolist():
            part = slice(start := rows.span_starts[span], start + spans.sizes[span])
            numbers[part] = self._attempts.at_times(
                self._span_owners[span], rows.numbers("time")[part]
            )
        return numbers

    @cached_property
    def _span_attempts(self) -> NDArray[np.int32]:
        """The number of each span's attempt, or -1 if its rows must go by their times."""
        layers, writers = self._layers, self._rows.writers
        resumed = [bool(layer.left_out) or can_hide_rows(layer.run) for layer in layers]
        if not any(resumed) and not self._attempts.shifts.any():
            return np.array([*self._attempts.firsts, 0], np.int32)[self._span_owners]
        query = """SELECT writer_id, attempt_id FROM stepwell_writers
            WHERE writer_id IN (SELECT value FROM json_each(?))"""
        attempt_of = dict(self._rows.table.db.execute(query, [json.dumps(writers)]))
        streams, places = np.unique(self._streams, return_inverse=True)

        def number(owner: int, code: int) -> int:
            unknown = 0 if owner < 0 else -1 if resumed[owner] else self._attempts.firsts[owner]
            attempt = attempt_of.get(writers[code], writers[code])
            return self._attempts.numbers.get((owner, attempt), unknown)

        found = [number(*divmod(stream, len(writers))) for stream in streams.tolist()]
        return np.array(found, np.int32)[places]

    @cached_property
    def _streams(self) -> Any:
        """For each span, a number for its layer and writer."""
        return self._span_owners.astype(int) * len(self._rows.writers) + self._rows.spans.writers

    @cached_property
    def _span_shifts(self) -> Rows:
        if not self._attempts.shifts.any():
            return np.zeros(len(self._span_owners), np.int64)
        return self._attempts.shifts[np.maximum(self._span_attempts, 0)]

    @cached_property
    def _owners(self) -> NDArray[np.int32]:
        return self._span_owners.repeat(self._rows.spans.sizes)

    @cached_property
    def _steps(self) -> Rows:
        return self._rows.numbers("step")

    @cached_property
    def _visible(self) -> NDArray[np.bool_]:
        if not self._hides or (self._attempts.cuts[1:] == (1 << 63) - 1).all():
            return self._owners >= 0
        return self._steps < self._attempts.cuts[self.attempts]

    @cached_property
    def _within_limit(self) -> NDArray[np.bool_]:
        limits = [
            (1 << 63) - 1 if each.last_step is None else each.last_step for each in self._layers
        ]
        return self._steps <= np.array(limits)[self._span_owners].repeat(self._rows.spans.sizes)

    @cached_property
    def _contested(self) -> NDArray[np.bool_] | None:
        if not self._hides or not self._rows.length:
            return None
        contested = self._attempts.contested(self.attempts, self._steps)
        return contested if contested.any() else None

    @cached_property
    def positions(self) -> Rows | None:
        """Numbers that sort each layer's rows into the order logged. None if they are in it."""
        if not len(unordered := self._unordered_spans()):
            return None
        rows, spans = self._rows, self._rows.spans
        # By name, so that a tie between writers does not depend on whose rows came first.
        names = np.argsort(np.argsort(rows.writers))[spans.writers[unordered]]
        streams = self._span_owners[unordered].astype(int) * len(rows.writers) + names
        order = np.lexsort((spans.first_sequences[unordered], streams))
        chosen, streams = unordered[order], streams[order].repeat(spans.sizes[unordered[order]])
        places = ranges(rows.span_starts[chosen], spans.sizes[chosen])
        sequences = rows.numbers("sequence", places)
        same_stream = streams[1:] == streams[:-1]
        if (same_stream & (sequences[1:] < sequences[:-1])).any():
            places = places[np.lexsort((sequences, streams))]
        clocks = rows.numbers("time", places) + self._span_shifts[chosen].repeat(
            spans.sizes[chosen]
        )
        _keep_rising(clocks, streams, same_stream & (streams[1:] % len(rows.writers) > 0))
        positions = np.arange(rows.length)
        positions[places[clocks.argsort(kind="stable")]] = np.arange(len(places))
        return positions

    def _unordered_spans(self) -> Rows:
        """List the spans of the layers whose rows are not stored in order."""
        spans, owners = self._rows.spans, self._span_owners
        earlier, later = _neighbours(owners)
        gaps = spans.first_times[later] - spans.last_times[earlier]
        gaps += self._span_shifts[later] - self._span_shifts[earlier]
        bad = later[(gaps < 0) | ((gaps == 0) & (spans.writers[later] != spans.writers[earlier]))]
        earlier, later = _neighbours(self._streams)
        bad = np.append(bad, later[spans.first_sequences[later] <= spans.last_sequences[earlier]])
        return np.flatnonzero(np.isin(owners, owners[bad]) & (owners >= 0)) if len(bad) else bad


def _neighbours(groups: Any) -> tuple[Rows, Rows]:
    """Pair each place with the next one of its group."""
    order = groups.argsort(kind="stable")
    same = groups[order[1:]] == groups[order[:-1]]
    return order[:-1][same], order[1:][same]


def _keep_rising(clocks: Rows, streams: Rows, follows: NDArray[np.bool_]) -> None:
    """Where a writer's clock was set back, hold it, so that its rows keep their sequence."""
    for stream in np.unique(streams[1:][follows & (clocks[1:] < clocks[:-1])]):
        part = slice(*streams.searchsorted((stream, stream + 1)))
        np.maximum.accumulate(clocks[part], out=clocks[part])
