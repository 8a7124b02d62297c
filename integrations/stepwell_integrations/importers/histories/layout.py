"""Works out what a CSV file's columns mean."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import stepwell
from stepwell_integrations.importers.histories import roles, times
from stepwell_integrations.importers.histories.cells import CellReader
from stepwell_integrations.importers.histories.identity import Label
from stepwell_integrations.importers.histories.sheet import Sheet

_CLASH_PREFIX = "__trackio_key__"  # in an export, before a key that is called like a column
_BOUNDS = ("__MIN", "__MAX")


class Layout(NamedTuple):
    """Columns are given by their place."""

    step: int | None
    time: int | None
    run_name: int | None
    run_id: int | None
    key: int | None  # names each row's metric, in a file with one value a row
    values: dict[Label, dict[str, int]]  # by key, for each run that has columns of its own


def layout_of(
    sheet: Sheet, cells: CellReader, step_column: str | None, has_time_format: bool
) -> Layout:
    places = _places(sheet.header)

    def sample(name: str) -> list[Any]:
        texts = (row[places[name]] for row in sheet.sample if places[name] < len(row))
        return [value for value in map(cells.value, texts) if value is not None]

    def take(name: str | None) -> int | None:
        return None if name is None else places.pop(name)

    by_run = _chart_columns(places)
    step_name = _step_name(
        sheet, [name for name in places if not by_run or places[name] == 0], step_column
    )
    if step_name is None:
        epochs = roles.named(places, roles.EPOCHS) or list(places)[: bool(by_run)]
        whole = (
            n for n in epochs if _is_mostly(sample(n), lambda v: roles.whole_number(v) is not None)
        )
        step_name = next(whole, None)
    step = None if step_name is None else places[step_name]
    if step_name and roles.folded(step_name) not in roles.EPOCHS:  # an epoch is a value as well
        take(step_name)
    dated = roles.named(places, roles.TIMES)
    time = take(
        next((n for n in dated if has_time_format or _is_mostly(sample(n), times.is_time)), None)
    )
    if by_run:
        axis = {name: place for name, place in places.items() if place == 0 and step is None}
        return Layout(step, time, None, None, None, {run: axis | by_run[run] for run in by_run})
    is_run_table = "Name" in places and {"State", "Runtime"} & places.keys()  # W&B's
    run_name = take("Name" if is_run_table else roles.first_named(places, roles.RUN_NAMES))
    run_id = take(roles.first_named(places, ("id",) if is_run_table else roles.RUN_IDS))
    if "log_id" in places:
        places = {name: place for name, place in places.items() if name not in roles.BOOKKEEPING}
    key = None
    if len(places) == 2 and roles.named(places, ("value",)):
        key = take(roles.first_named(places, ("key", "metric", "metricname", "tag", "name")))
    values = {name.removeprefix(_CLASH_PREFIX): place for name, place in places.items()}
    return Layout(step, time, run_name, run_id, key, {Label(): values})


def _is_mostly(values: Sequence[Any], test: Any) -> bool:
    """A footer or a repeated header may be among them."""
    numbers = [value for value in values if type(value) is not str or times.is_time(value)]
    return bool(numbers) and 2 * len(numbers) >= len(values) and all(map(test, numbers))


def _places(header: Sequence[str]) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, cell in enumerate(header):
        given = " ".join(cell.split())
        if place == 0 and given in ("", "Unnamed: 0"):  # pandas' index
            continue
        name = given or f"column {place + 1}"
        places[f"{name} (column {place + 1})" if name in places else name] = place
    return places


def _step_name(sheet: Sheet, names: list[str], wanted: str | None) -> str | None:
    if wanted is None:
        return roles.first_named(names, roles.STEPS)
    if found := wanted if wanted in names else roles.first_named(names, [roles.folded(wanted)]):
        return found
    listed = ", ".join(names[:20])
    raise stepwell.UsageError(f"{sheet.file} has no column {wanted!r}. It has: {listed}.")


def _chart_columns(places: dict[str, int]) -> dict[Label, dict[str, int]]:
    """A W&B chart has its axis, then `run - key` for each line, with its lowest and highest."""
    lines = [name for name, place in places.items() if place]
    if not (lines and all(" - " in name for name in lines)):
        return {}
    if not any(name.endswith(_BOUNDS) for name in lines):
        return {}
    by_run: dict[Label, dict[str, int]] = {}
    for name in lines:
        run, _, key = name.rpartition(" - ")
        if not (key == "_step" or (key.endswith(_BOUNDS) and name[:-5] in places)):
            by_run.setdefault(Label(run), {})[key] = places[name]
    return by_run
