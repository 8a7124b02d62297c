"""Ranks runs, or groups of seeds, by a metric."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, Literal, NamedTuple, get_args

from stepwell.kernel.errors import NotFoundError, UsageError, not_found
from stepwell.kernel.records.model import Status
from stepwell.reading.confidence import Sample, are_apart
from stepwell.reading.definitions import Goal
from stepwell.reading.divergence import DIVERGED, is_non_finite
from stepwell.reading.goals import Direction, direction_of, unknown_goal
from stepwell.reading.settings import MISSING, Settings, comparable, setting
from stepwell.reading.summaries import MetricStats
from stepwell.reading.views import RunView, Value, definitions_for, value_of

Which = Literal["last", "best", "min", "max", "mean", "first"]

_EARLY_ENDS = (Status.STOPPED, Status.FAILED, Status.CRASHED)


class Measure(NamedTuple):
    """What runs are compared by."""

    metric: str
    direction: Direction
    which: Which
    declared: bool  # whether `which` comes from `define_metric`

    @property
    def kind(self) -> Which:
        """`which`, with "best" settled."""
        return (self.direction.goal or "last") if self.which == "best" else self.which

    def __str__(self) -> str:
        declared = ", as declared" if self.declared else ""
        return f"Each run's {self.which} {self.metric!r}{declared}: {self.direction}."


class Standing(NamedTuple):
    """A line of a leaderboard: one run, or a group of runs."""

    runs: list[RunView]
    value: float | None  # a group's mean; NaN if a run diverged, None if none has the metric
    std: float | None  # the sample standard deviation, if there are two values or more
    step: int | None  # at which a single run had the value
    counted: int  # how many runs have the metric
    diverged: int  # how many runs diverged
    group: dict[str, Any]
    rank: int | None = None  # from 1; None without a value, or if the goal is unknown

    @property
    def status(self) -> str:
        if self.diverged:
            return DIVERGED
        return next((r.status for r in self.runs if r.status != Status.FINISHED), Status.FINISHED)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% confidence interval of a group's mean, if it has two finite values or more."""
        return sample.interval if (sample := self._sample) else None

    def differs_from(self, other: "Standing") -> bool:
        """Whether Welch's test tells two groups apart at 95%. One run alone shows nothing."""
        a, b = self._sample, other._sample
        return bool(a and b and are_apart(a, b))

    @property
    def _sample(self) -> Sample | None:
        if self.value is None or self.std is None or not math.isfinite(self.value + self.std):
            return None
        return Sample(self.value, self.std, self.counted)


def measure_of(
    runs: Sequence[RunView], metric: str, goal: Goal | None, which: Which | None
) -> Measure:
    """Settle the goal, and which value counts: as asked, else as declared, else the last."""
    if which not in (None, *get_args(Which)):
        raise not_found("kind of value", str(which), get_args(Which))
    projects = definitions_for(runs)
    direction = direction_of(metric, projects, goal)
    summaries = {kind for each in projects if (kind := each.of(metric).summary) and kind != "none"}
    if which is None and len(summaries) > 1:
        raise UsageError(f"These projects declare other summaries for {metric!r}. Pass --value.")
    declared = which is None and bool(summaries)
    which = which or next(iter(summaries), "last")
    if which == "best" and direction.goal is None:
        raise UsageError(unknown_goal(metric))
    return Measure(metric, direction, which, declared)


def declared_measure(runs: Sequence[RunView], metric: str) -> Measure | None:
    """Give the measure that `define_metric` chose in place of the last value, if it did."""
    projects = definitions_for(runs)
    kinds = {each.of(metric).summary for each in projects} - {None, "none", "last"}
    if not kinds or ("best" in kinds and direction_of(metric, projects).goal is None):
        return None
    return measure_of(runs, metric, None, None)


def counted_value(run: RunView, measure: Measure) -> Value:
    """Give the value of a run that a measure looks at, even if the run diverged."""
    return value_of(run, measure.metric, measure.kind, measure.declared)


def ended_non_finite(stats: MetricStats | None) -> bool:
    """Whether a metric's end puts a run out of the ranking, whichever of its values counts."""
    return is_non_finite(stats and stats.last)


def standing_of(run: RunView, measure: Measure) -> Standing:
    (value, step), stats = counted_value(run, measure), run.stats(measure.metric)
    if run.diverged or is_non_finite(value) or ended_non_finite(stats):
        return Standing([run], math.nan, None, stats and stats.last_step, 1, 1, {})
    if type(value) not in (int, float):
        return Standing([run], None, None, None, 0, 0, {})
    return Standing([run], value, None, step, 1, 0, {})


def leaderboard(
    runs: Sequence[RunView], measure: Measure, group_by: Sequence[str]
) -> list[Standing]:
    """Rank runs, or the groups of them that share these settings."""
    metric = measure.metric
    if runs and all(run.last(metric) is None for run in runs):
        raise missing_metric(runs, metric)
    standings = [standing_of(run, measure) for run in runs]
    if group_by:
        groups = groups_of(runs, group_by)
        standings = [together([standings[n] for n in places], shared) for shared, places in groups]
    return ranked(standings, measure.direction.goal)


def ranked(standings: Sequence[Standing], goal: Goal | None) -> list[Standing]:
    """Put the best first, then those that diverged, then those without the metric.

    If the goal is unknown the lowest comes first, and none gets a rank.
    """

    def place(standing: Standing) -> tuple[int, float]:
        if standing.value is None or standing.diverged:
            return (1 if standing.diverged else 2), 0
        return 0, -standing.value if goal == "max" else standing.value

    return [
        Standing(*standing[:7], rank) if goal and not place(standing)[0] else standing
        for rank, standing in enumerate(sorted(standings, key=place), 1)
    ]


def missing_metric(runs: Sequence[RunView], metric: str) -> NotFoundError:
    """Make the error for a metric that no run has, which for a derived one names its input."""
    known = dict.fromkeys(key for run in runs for key in run.summary)
    formulas = filter(None, (each.formula(metric, known) for each in definitions_for(runs)))
    absent = (key for formula in formulas for key in formula.keys if key not in known)
    return not_found("metric", next(absent, metric), known)


def doubt_on_runs(standings: Sequence[Standing]) -> str | None:
    """Say which runs of a leaderboard count with only a part of their training."""
    return " ".join(filter(None, [_early_leader(standings), _partial_runs(standings)])) or None


def _partial_runs(standings: Sequence[Standing]) -> str | None:
    if not (names := [run.name for each in standings for run in each.runs if run.is_partial]):
        return None
    others = f" and {len(names) - 1:,} more" * (len(names) > 1)
    return (
        f"The rows of earlier attempts are not here for {names[0]!r}{others}. "
        "They are on the server or in the lake, so rank there, or import them."
    )


def _early_leader(standings: Sequence[Standing]) -> str | None:
    """Say so if a run that ended early leads, alone or in its group."""
    if len(standings) < 2 or (leader := standings[0]).rank is None:
        return None
    if not (early := [run for run in leader.runs if run.status in _EARLY_ENDS]):
        return None
    who = "The leader" if len(leader.runs) == 1 else "In the leading group,"
    others = f", as did {len(early) - 1:,} more" * (len(early) > 1)
    return (
        f"{who} {early[0].name!r} ended early ({early[0].status}){others}, so it counts with what "
        "it had reached. The status 'finished' leaves such runs out."
    )


def doubt_on_leader(standings: Sequence[Standing]) -> str | None:
    """Say why the first group of a leaderboard may not be the best, if it may not."""
    return " ".join(filter(None, [doubt_on_runs(standings), _close_rival(standings)])) or None


def _close_rival(standings: Sequence[Standing]) -> str | None:
    if len(standings) < 2 or standings[1].rank is None or standings[0].differs_from(standings[1]):
        return None
    has_seeds = min(standings[0].counted, standings[1].counted) > 1
    reason = "Welch's test, 95%" if has_seeds else "each needs two runs or more"
    return f"The leader cannot be told from the next group ({reason})."


def groups_of(runs: Sequence[RunView], keys: Sequence[str]) -> list[tuple[Settings, list[int]]]:
    """List the settings that runs share, each with the places of those runs."""
    settings = [{"group": run.group, "project": run.project, **run.settings} for run in runs]
    for key in keys:
        if settings and all(setting(own, key) is MISSING for own in settings):
            raise not_found("config key", key, (name for own in settings for name in own))
    groups: dict[Hashable, tuple[Settings, list[int]]] = {}
    for place, own in enumerate(settings):
        shared = {key: setting(own, key, None) for key in keys}
        groups.setdefault(comparable(shared), (shared, []))[1].append(place)
    return list(groups.values())


def together(members: list[Standing], shared: Settings) -> Standing:
    """Average seeds. Leaving a diverged one out would flatter the mean, so it makes it NaN."""
    values = [member.value for member in members if member.value is not None]
    mean = sum(values) / len(values) if values else None
    std = None
    if mean is not None and len(values) > 1:
        std = math.hypot(*(value - mean for value in values)) / math.sqrt(len(values) - 1)
    runs = [member.runs[0] for member in members]
    diverged = sum(member.diverged for member in members)
    return Standing(runs, mean, std, None, len(values), diverged, dict(shared))
