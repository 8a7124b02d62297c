"""CSV files. A cell's text goes into its row's JSON without passing through Python."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import stepwell
from stepwell_integrations.importers import clock
from stepwell_integrations.importers.histories import opening, roles, times, tools
from stepwell_integrations.importers.histories.cells import CellReader, decimal_marks
from stepwell_integrations.importers.histories.identity import Label, Stretch
from stepwell_integrations.importers.histories.layout import Columns
from stepwell_integrations.importers.histories.sheet import Sheet, open_sheet
from stepwell_integrations.importers.histories.steps import Steps
from stepwell_integrations.importers.skipping import Skipped


class Options(NamedTuple):
    step_column: str | None = None
    time_format: str | None = None
    encoding: str | None = None
    decimal: str | None = None


def read(source: Path, intake: stepwell.Intake, name: str | None = None, **given: str) -> None:
    options = Options(**given)
    if options.decimal not in (None, ".", ","):
        raise stepwell.UsageError(f"The decimal mark is ',' or '.', not {options.decimal!r}.")

    def stretches(file: Path, reports: bool) -> Iterator[Stretch]:
        sheet, skipped = open_sheet(file, options.encoding), Skipped()
        table = _Table(sheet, options, skipped)
        if source.is_dir() and not table.has_an_order:
            raise stepwell.UsageError(f"{file} has no step or time. Name the file to import it.")
        for batch, share in sheet.batches(skipped):
            yield from table.stretches(batch)
            intake.progress(file.name, share)
        if reports:
            skipped.report(intake, file)

    opening.add_each("csv", source, intake, name, lambda file: partial(stretches, file))


def _marks(sheet: Sheet, given: str | None) -> str:
    """The decimal marks to allow for, the likelier first."""
    if given:
        return given
    proven = decimal_marks(cell for row in sheet.sample for cell in row)
    if len(proven) == 1:
        return proven.pop()
    return "." if sheet.separator == "," else ",." if sheet.separator == ";" else ".,"


class _Table:
    def __init__(self, sheet: Sheet, options: Options, skipped: Skipped) -> None:
        self._sheet = sheet
        self._options = options
        self._skipped = skipped
        self._cells = CellReader(sheet.file, _marks(sheet, options.decimal))
        columns = Columns(sheet, self._cells, skipped)
        self.layout = layout = columns.layout(options.step_column, bool(options.time_format))
        self.has_an_order = (layout.axis.step, layout.time, layout.status) != (None,) * 3
        for row in sheet.titles:
            skipped.add("row(s) above the header", repr(next(filter(str.strip, row))))
        place = layout.time
        samples = [] if place is None else [row[place] for row in sheet.sample if place < len(row)]
        self._times = times.TimeReader(sheet.file, samples, options.time_format)
        self._counter = Steps(layout.axis, skipped)
        self._namesakes: Counter[Label] = Counter()

    def stretches(self, batch: pa.RecordBatch) -> Iterator[Stretch]:
        batch, axis = self._without_headers(batch), self.layout.axis
        steps = pa.nulls(len(batch), pa.int64())
        if axis.step is not None:
            steps, is_row = self._steps(self._column(batch, axis.step))
            if is_row is not None:
                batch, steps = batch.filter(is_row), steps.filter(is_row)
        stamps = self._stamps(batch)
        for own_label, keys in self.layout.values.items():
            payloads = self._payloads(batch, keys)
            for phase in self.layout.tool.pauses if axis.phase else ():
                is_pause = pc.equal(self._column(batch, axis.phase), phase).fill_null(False)
                if is_pause.true_count:
                    names = axis.keys_in(phase, keys, self._skipped)
                    renamed = dict(zip(names, keys.values(), strict=True))
                    payloads = pc.if_else(is_pause, self._payloads(batch, renamed), payloads)
                    steps = pc.if_else(is_pause, None, steps) if self.layout.tool.step else steps
            for label, rows in self._by_run(batch, pc.indices_nonzero(payloads.is_valid())):
                label = own_label if own_label.name else label
                epochs = self._values(batch, self.layout.places.get(axis.restarts_with or ""), rows)
                states = self._values(batch, self.layout.status, rows)
                yield Stretch(
                    label,
                    self._counter.of(label, steps.take(rows).to_pylist(), epochs),
                    [None] * len(rows) if stamps is None else stamps.take(rows).to_pylist(),
                    payloads.take(rows).to_pylist(),
                    self._ending(label, states[-1]) if states else None,
                    next(iter(self._values(batch, self.layout.fork_from, rows[:1])), None),
                )

    def _ending(self, label: Label, state: object) -> tuple[str, str | None] | None:
        if not (ending := tools.ENDINGS.get(roles.folded(str(state)))):
            choice = f"rows without a known state, such as {label.name!r}, are finished runs"
            self._skipped.explain(choice, "state")
        return ending

    def _column(self, batch: pa.RecordBatch, name: Any) -> pa.Array:
        return batch[self.layout.places[name]]

    def _values(self, batch: pa.RecordBatch, place: int | None, rows: pa.Array) -> list[Any]:
        cells = [] if place is None else batch[place].take(rows).to_pylist()
        return [cell and self._cells.value(cell) for cell in cells]

    def _without_headers(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Files that were joined, or appended to, repeat it."""
        named = [(place, name) for place, name in enumerate(self._sheet.header) if name][:3]
        same = reduce(pc.and_, (pc.equal(batch[place], name) for place, name in named))
        if not same.true_count:
            return batch
        self._skipped.add("repeated header(s)", f"{named[0][1]!r}...", same.true_count)
        return batch.filter(pc.invert(same.fill_null(False)))

    def _steps(self, cells: pa.Array) -> tuple[pa.Array, pa.Array | None]:
        """Also which rows are data, unless all are. One with text for a step, say Total, is not."""
        if pc.all(pc.ascii_is_decimal(cells)).as_py() is not False:
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.int64()), None
        values = [cell and self._cells.value(cell) for cell in cells.to_pylist()]
        steps = list(map(roles.whole_number, values))
        for value, step in zip(values, steps, strict=True):
            if isinstance(value, str):
                self._skipped.add("row(s) whose step is not a number", repr(value))
            elif step is None and value is not None:
                raise stepwell.UsageError(
                    f"{self._sheet.file} has the step {value!r}, which is not a whole number. "
                    "Choose another column with --step-column."
                )
        is_row = [not isinstance(value, str) for value in values]
        return pa.array(steps, pa.int64()), pa.array(is_row, pa.bool_())

    def _stamps(self, batch: pa.RecordBatch) -> pa.Array | None:
        if self.layout.time is None:
            return None
        cells = batch[self.layout.time].dictionary_encode()
        stamps = None if self._options.time_format else self._usual_times(cells.dictionary)
        if stamps is None:
            texts = cells.dictionary.to_pylist()
            values = texts if self._options.time_format else map(self._cells.value, texts)
            stamps = [None if value is None else self._times.read(value) for value in values]
        return pa.array(stamps, pa.string()).take(cells.indices)

    def _usual_times(self, cells: pa.Array) -> list[Any] | None:
        for kind in (pa.timestamp("us", "UTC"), pa.timestamp("us")):
            with suppress(pa.ArrowInvalid):
                return clock.iso_from_micros(cells.cast(kind).view(pa.int64()).to_numpy())
        with suppress(pa.ArrowInvalid):
            numbers = self._cells.as_json(cells).cast(pa.float64()).to_numpy()
            if times.is_time(float(numbers.min())) and times.is_time(float(numbers.max())):
                return clock.iso_times(numbers / times.units_per_second(numbers.max()))
        return None

    def _payloads(self, batch: pa.RecordBatch, keys: dict[str, int]) -> pa.Array:
        """Null for a row without values."""
        filled = {key: at for key, at in keys.items() if batch[at].null_count < len(batch)}
        if not filled:
            return pa.nulls(len(batch), pa.string())
        # All at once, since Arrow compiles a pattern for each call.
        cells = self._cells.as_json(pa.concat_arrays([batch[place] for place in filled.values()]))
        parts: list[Any] = []
        for index, (key, place) in enumerate(filled.items()):
            values = cells.slice(index * len(batch), len(batch))
            is_named_by_row = place == self.layout.value
            name = self._members(batch) if is_named_by_row else self._member(key)
            if values.null_count or is_named_by_row:
                parts.append(pc.binary_join_element_wise(name, values, ""))
            else:
                parts += [name, values]
        joined = pc.binary_join_element_wise(*parts, "}", "", null_handling="replace")
        return pc.if_else(pc.equal(joined, "}"), None, pc.binary_replace_slice(joined, 0, 1, "{"))

    def _member(self, key: str) -> str:
        return f",{json.dumps(key, ensure_ascii=False)}:"

    def _members(self, batch: pa.RecordBatch) -> pa.Array:
        keys = batch[self.layout.key].fill_null("value").dictionary_encode()
        members = [self._member(key.strip()) for key in keys.dictionary.to_pylist()]
        return pa.array(members, pa.string()).take(keys.indices)

    def _by_run(self, batch: pa.RecordBatch, rows: pa.Array) -> Iterator[tuple[Label, pa.Array]]:
        places = (self.layout.run_name, self.layout.run_id)
        if places == (None, None) or not len(rows):
            yield Label(), rows
            return
        parts = ["" if place is None else batch[place].take(rows).fill_null("") for place in places]
        labels = pc.binary_join_element_wise(*parts, "\0").dictionary_encode()
        codes = labels.indices.to_numpy()
        groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        for label, group in zip(labels.dictionary.to_pylist(), groups, strict=True):
            found = Label(*map(str.strip, label.rsplit("\0", 1)))
            yield from self._namesakes_apart(found, rows.take(group))

    def _namesakes_apart(self, label: Label, rows: pa.Array) -> Iterator[tuple[Label, pa.Array]]:
        """In a table of runs, two rows of one name are two runs, unless they could be steps."""
        tool, axis = self.layout.tool, self.layout.axis
        if not (tool.run and (axis.step in (None, "_step") or (tool.has and axis.is_a_value))):
            yield label, rows
            return
        for place in range(len(rows)):
            earlier = self._namesakes[label]
            self._namesakes[label] += 1
            yield (
                label._replace(id=f"{label.id}#{earlier}") if earlier else label,
                rows[place : place + 1],
            )
