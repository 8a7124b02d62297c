"""The rules on attempts, forks and "last" as small tables, for SQL engines that hold the values."""

from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from stepwell.kernel.records.decoding import dump, leaves, spell_floats
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.attempts import Attempts
from stepwell.reading.columns import kinds
from stepwell.reading.forks import Layer, can_hide_rows, layers_of, started
from stepwell.reading.last_values import summary_stamp

_LOWEST, _HIGHEST = -(1 << 63), (1 << 63) - 1


class Share(NamedTuple):
    """What a run's curves take from one writer, of the run itself or of an ancestor.

    The writer "" stands for all that belong to no attempt. Their rows go by their times.
    """

    logged_by: str  # a run's id
    depth: int  # 0 for the run's own rows, -1 for its parent's, and so on
    writer: str
    since: int  # microseconds
    until: int
    attempt: int  # a number that is unique within the depth
    clock_shift: int
    hidden_from: int  # a step
    last_step: int  # values beyond it replace others, but are not shown
    replaced_by: list[int]  # attempts whose value at the same step replaces its own
    evaluated_by: list[int]  # the same, unless their only value of the key is at its last step


class Assigned(NamedTuple):
    """A value that was set on `run.summary`. It stands until a later one is logged."""

    key: str
    value: float | None
    json: str | None  # what a double cannot hold
    clock: int
    log_id: str


def shares_of(
    run: StoredRun,
    find: Callable[[str], StoredRun | None],
    writers_of: Callable[[str], Mapping[str, str]],
) -> list[Share]:
    """List what a run's curves are made of. Nothing, if they are its own rows as they stand.

    Both functions take a run's id. `writers_of` gives the id of each of its writers' attempts.
    """
    layers = layers_of(run, find)
    if len(layers) == 1 and not can_hide_rows(run) and not any(a.clock_shift for a in run.attempts):
        return []
    return [
        share
        for depth, layer in enumerate(layers, 1 - len(layers))
        for share in _shares(layer, depth, writers_of(layer.run.id))
    ]


def _shares(layer: Layer, depth: int, attempt_of: Mapping[str, str]) -> Iterator[Share]:
    attempts = Attempts([layer])
    last_step = _HIGHEST if layer.last_step is None else layer.last_step

    def share(writer: str, since: int, until: int, number: int) -> Share:
        shift, cut = int(attempts.shifts[number]) if writer else 0, int(attempts.cuts[number])
        facts = number, shift, cut, last_step, *attempts.successors(number)
        return Share(layer.run.id, depth, writer, since, until, *facts)

    for writer, attempt in ({a.id: a.id for a in layer.run.attempts} | dict(attempt_of)).items():
        if number := attempts.numbers.get((0, attempt)):
            yield share(writer, _LOWEST, _HIGHEST, number)
    starts = [_LOWEST, *accumulate(map(started, layer.run.attempts), max), _HIGHEST]
    for index, since in enumerate(starts[:-1]):
        yield share("", since, starts[index + 1], attempts.firsts[0] + index)


def assigned_values(run: StoredRun) -> Iterator[Assigned]:
    for key, value in dict(leaves(run.chosen_summary)).items():
        is_number = type(value) is float or (type(value) is int and value.bit_length() < 1024)
        is_exact = value is None or kinds.kind_of_all([value]) in (kinds.INT, kinds.FLOAT)
        number, text = float(value) if is_number else None, None if is_exact else json_text(value)
        yield Assigned(key, number, text, *summary_stamp(run, key) or (_HIGHEST, ""))


def json_text(value: Any) -> str:
    """Give strict JSON, in which a non-finite float is spelled as text."""
    return dump(spell_floats(value))
