"""What Python concludes for the page: how sure groups' means are, and which settings matter."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import stepwell
from stepwell.plugin_api import deciding
from stepwell_integrations.dashboard.question import Question

_GROUP, _CONFIG = "group", "config:"  # as the address names a grouping
_HIDDEN = "hidden"  # a tag
# An export judges a metric ahead of time for each of its few kinds of value.
_MOST_METRICS = 8
_JUDGED_VALUES = 8000  # runs times metrics times kinds
_MOST_GROUPINGS = 12

Runs = Sequence[stepwell.RunView]
Asked = list[tuple[str, str]]  # a metric, and "last", "min", "max" or "declared"


def confidence(
    snapshot: stepwell.ProjectSnapshot,
    by: str | None = None,
    measures: Asked | None = None,
    runs: list[str] | None = None,
) -> dict[str, Any]:
    """Give, by grouping, what `Judged` in Confidence.tsx describes. Without `by`, foresee."""
    chosen = _chosen(snapshot, runs)
    ways = dict(_groupings(chosen)) if by is None else {by: _groups(chosen, by)}
    found: dict[str, Any] = {
        way: {"groups": [[chosen[at].id for at in group] for group in groups], "verdicts": []}
        for way, groups in ways.items()
    }
    for metric, which in (measures or _foreseen(snapshot, chosen)) if ways else ():
        measure = _measure(chosen, metric, which)
        standings = [deciding.standing_of(run, measure) for run in chosen]
        for way, groups in ways.items():
            means = [deciding.together([standings[at] for at in group], {}) for group in groups]
            found[way]["verdicts"].append([metric, which, _verdict(means, measure)])
    return found


def _verdict(means: list[deciding.Standing], measure: deciding.Measure) -> dict[str, Any]:
    board = deciding.ranked(means, measure.direction.goal)
    return {
        "intervals": [each.interval for each in means],
        "leaders": [each.runs[0].id for each in board[:2] if each.rank],
        "doubt": deciding.doubt_on_leader(board),
    }


def importance(
    snapshot: stepwell.ProjectSnapshot, measures: Asked | None = None, runs: list[str] | None = None
) -> list[Any]:
    """List each metric and kind of value with its settings' effects. Without any, foresee."""
    chosen = _chosen(snapshot, runs)
    return [
        [metric, which, [each._asdict() for each in effects]]
        for metric, which in measures or _foreseen(snapshot, chosen)
        for effects in [deciding.effects_on(chosen, _measure(chosen, metric, which))]
    ]


def _chosen(snapshot: stepwell.ProjectSnapshot, ids: list[str] | None) -> Runs:
    """None stands for the runs that are not hidden. One that has just been deleted is left out."""
    if ids is None:
        ids = [run.id for run in snapshot.runs if _HIDDEN not in run.tags]
    summaries = snapshot.summaries()
    return deciding.runs_in(snapshot, {each: summaries[each] for each in ids if each in summaries})


def _measure(runs: Runs, metric: str, which: Any) -> deciding.Measure:
    declared = deciding.declared_measure(runs[:1], metric) if which == "declared" else None
    return declared or deciding.measure_of(
        runs[:1], metric, None, "last" if which == "declared" else which
    )


def _groups(runs: Runs, by: str) -> list[list[int]]:
    """List the places of each group's runs."""
    if by == _GROUP:  # to `groups_of`, a config key of this name would come first
        groups: dict[str | None, list[int]] = {}
        for at, run in enumerate(runs):
            groups.setdefault(run.group, []).append(at)
        return list(groups.values())
    try:
        return [places for _, places in deciding.groups_of(runs, [by.removeprefix(_CONFIG)])]
    except stepwell.NotFoundError:  # the filter kept only runs without the key
        return [list(range(len(runs)))]


def _groupings(runs: Runs) -> Iterator[tuple[str, list[list[int]]]]:
    """Choose the groupings that an export judges: those with seeds, the fewest groups first."""
    spellings = defaultdict(list, {_GROUP: [repr(run.group) for run in runs]})
    for run in runs:
        for key, value in run.settings.items():
            spellings[_CONFIG + key].append(repr(value))
    sizes = {way: len(set(own)) + (len(own) < len(runs)) for way, own in spellings.items()}
    varied = [way for way, size in sizes.items() if 1 < size < len(runs)]
    varied.sort(key=lambda way: (way != _GROUP, sizes[way]))
    return ((way, _groups(runs, way)) for way in varied[:_MOST_GROUPINGS])


def _foreseen(snapshot: stepwell.ProjectSnapshot, runs: Runs) -> Asked:
    """Choose the metrics that an export judges: those with a goal first, validation ones ahead."""
    if len({repr((run.group, run.config)) for run in runs}) < 2:
        return []
    keys = dict.fromkeys(key for run in (*runs[:20], *runs[-20:]) for key in run.summary)
    goals = {key: snapshot.goal(key) for key in keys}
    likely = sorted(keys, key=lambda key: (not goals[key], "val" not in key.lower(), key))
    numbers = (key for key in likely if any(type(r.last(key)) in (int, float) for r in runs))
    measures = [
        (key, which)
        for key in islice(numbers, _MOST_METRICS)
        for which in (deciding.declared_measure(runs[:1], key) and "declared", "last", goals[key])
        if which
    ]
    return measures[: max(_JUDGED_VALUES // len(runs), 1)]


QUESTIONS = {
    "confidence": Question(confidence, lambda snapshot: [{}]),
    "importance": Question(importance, lambda snapshot: [{}]),
}
