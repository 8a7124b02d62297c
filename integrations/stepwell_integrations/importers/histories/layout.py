"""Works out what a CSV file's columns mean."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from stepwell_integrations.exporters.tables import FORK_FROM
from stepwell_integrations.importers.histories import roles, times, tools
from stepwell_integrations.importers.histories.cells import CellReader
from stepwell_integrations.importers.histories.identity import Label
from stepwell_integrations.importers.histories.sheet import Sheet
from stepwell_integrations.importers.histories.steps import Axis, axis_of
from stepwell_integrations.importers.skipping import Skipped

_CLASH_PREFIX = "__trackio_key__"  # in an export, before a key that is called like a column
_BOUNDS = ("__MIN", "__MAX")
_KEYS = ("key", "metric", "metricname", "tag")

Places = dict[str, int]  # of columns, by their names


class Layout(NamedTuple):
    """Columns are given by their place."""

    tool: tools.Tool
    axis: Axis
    places: Places  # of all
    time: int | None
    values: dict[Label, Places]  # by key, for each run that has columns of its own
    run_name: int | None = None
    run_id: int | None = None
    status: int | None = None
    key: int | None = None  # names each row's metric, in a file with one value a row
    value: int | None = None  # and holds it
    fork_from: int | None = None


class Columns:
    """Hands out a sheet's columns to their roles. Those that are left hold values."""

    def __init__(self, sheet: Sheet, cells: CellReader, skipped: Skipped) -> None:
        self._sheet = sheet
        self._cells = cells
        self._skipped = skipped
        self._all = _places(sheet.header, skipped)
        self._left = dict(self._all)

    def layout(self, step_column: str | None, has_time_format: bool) -> Layout:
        lines = _chart_lines(self._all)
        names = [name for name in self._all if not (lines and " - " in name)]
        tool = tools.tool_of(names)
        axis = axis_of(self._sheet.file, names, tool, step_column, self._holds_steps, self._skipped)
        if lines and axis.step is None and names and self._holds_steps(names[0]):
            axis = Axis(names[0])
        if not axis.is_a_value:
            self._take(axis.step)
        layout = Layout(tool, axis, self._all, self._take_time(has_time_format), {})
        return self._of_chart(layout, names, lines) if lines else self._of_table(layout)

    def _of_chart(self, layout: Layout, others: list[str], lines: dict[Label, Places]) -> Layout:
        left = [name for name in others if name in self._left and name != layout.axis.step]
        axis = {} if layout.axis.step or not left else {left[0]: self._left[left.pop(0)]}
        for name in left:
            self._skipped.add("column(s) that are no line of the chart", repr(name))
        return layout._replace(values={run: axis | keys for run, keys in lines.items()})

    def _of_table(self, layout: Layout) -> Layout:
        tool, left = layout.tool, self._left
        if tool.run and not tool.has:
            self._skipped.explain(f"each {tool.first!r} is a run, as in {tool.name}")
        run_name = self._take_first([tool.run] if tool.run else roles.RUN_NAMES)
        run_id = self._take_first([tool.run_id] if tool.run_id else roles.RUN_IDS)
        status = left.get(roles.first_named(left, [tool.status or ""]) or "") if tool.run else None
        fork_from = left.pop(FORK_FROM, None)
        for name in roles.BOOKKEEPING if "log_id" in left else ():
            left.pop(name, None)
        key = value = None
        if column := roles.first_named(left, ["value"]):
            key, value = self._take_key(column), left[column]
        values = {name.removeprefix(_CLASH_PREFIX): place for name, place in left.items()}
        if part := tools.part_of(self._sheet.file):
            own = roles.first_named(values, [roles.folded(part.column)])
            values = {part.key if name == own else name: place for name, place in values.items()}
        roles_left = (run_name, run_id, status, key, None if key is None else value, fork_from)
        return Layout._make([*layout[:4], {Label(): values}, *roles_left])

    def _take_key(self, value: str) -> int | None:
        """Take the column that names what `value` holds. With others beside, say how it is read."""
        if not (key := roles.first_named(self._left, (*_KEYS, "name"))):
            return None
        if others := [name for name in self._left if name not in (key, value)]:
            if roles.folded(key) not in _KEYS or "log_id" in self._all:
                self._skipped.explain(f"{key!r} names no keys, since {others[0]!r} is there too")
                return None
            self._skipped.explain(f"{key!r} names each {value!r}, and {others[0]!r} is a key too")
        return self._take(key)

    def _take_time(self, has_time_format: bool) -> int | None:
        dated = roles.named(self._left, roles.TIMES)
        for name in dated:
            if has_time_format or _is_mostly(self._sample(name), times.is_time):
                return self._take(name)
        for name in dated:
            if roles.folded(name) in roles.DATES or any(map(times.is_time, self._sample(name))):
                self._skipped.add(times.NOT_DATES, f"{name!r}, kept as a value")
        return None

    def _holds_steps(self, name: str) -> bool:
        return _is_mostly(self._sample(name), lambda value: roles.whole_number(value) is not None)

    def _sample(self, name: str) -> list[Any]:
        texts = (row[self._all[name]] for row in self._sheet.sample if self._all[name] < len(row))
        return [value for value in map(self._cells.value, texts) if value is not None]

    def _take_first(self, wanted: Sequence[str]) -> int | None:
        return self._take(roles.first_named(self._left, wanted))

    def _take(self, name: str | None) -> int | None:
        return None if name is None else self._left.pop(name)


def _is_mostly(values: Sequence[Any], test: Any) -> bool:
    """A footer or a repeated header may be among them."""
    numbers = [value for value in values if type(value) is not str or times.is_time(value)]
    return bool(numbers) and 2 * len(numbers) >= len(values) and all(map(test, numbers))


def _places(header: Sequence[str], skipped: Skipped) -> Places:
    places: Places = {}
    for place, cell in enumerate(header):
        given = " ".join(cell.split())
        if place == 0 and given in ("", "Unnamed: 0"):
            skipped.explain("the first column has no name, so it is left out, as an index")
            continue
        if (name := given or f"column {place + 1}") in places:
            name = f"{name} (column {place + 1})"
            skipped.explain(f"a name is used twice, so one column is called {name!r}", "twice")
        places[name] = place
    return places


def _chart_lines(places: Places) -> dict[Label, Places]:
    """A W&B chart has its axis, then `run - key` for each line, with its lowest and highest."""
    lines = [name for name in places if " - " in name]
    by_run: dict[Label, Places] = {}
    for name in lines if any(name.endswith(_BOUNDS) for name in lines) else ():
        run, _, key = name.rpartition(" - ")
        if not (key == "_step" or (key.endswith(_BOUNDS) and name[:-5] in places)):
            by_run.setdefault(Label(run), {})[key] = places[name]
    return by_run
