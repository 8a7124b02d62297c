"""Ranks runs, or groups of seeds, by a metric."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from stepwell.kernel.errors import UsageError, not_found
from stepwell.kernel.records.model import Status
from stepwell.reading.summaries import is_non_finite
from stepwell.reading.views import DIVERGED, RunView

Goal = Literal["min", "max"]
Which = Literal["last", "best"]

_WORDS: dict[Goal, str] = {
    "min": r"\w*loss|err(or)?|perplexity|ppl|nll|r?mse|mae|wer|cer|fid|bp[bc]|latency|regret",
    "max": r"acc(uracy)?|f1|au(c|roc|prc)|precision|recall|reward|return|score|bleu|rouge.*|m?iou"
    r"|m?ap|dice|r2|psnr|ssim|throughput|success",
}


class Standing(NamedTuple):
    """A line of a leaderboard: one run, or a group of runs."""

    runs: list[RunView]
    value: float | None  # a group's mean; NaN if a run diverged, None if none has the metric
    std: float | None  # the sample standard deviation, if there are two values or more
    step: int | None  # at which a single run had the value
    counted: int  # how many runs have the metric
    diverged: int  # how many runs diverged
    group: dict[str, Any]

    @property
    def status(self) -> str:
        if self.diverged:
            return DIVERGED
        return next((r.status for r in self.runs if r.status != Status.FINISHED), Status.FINISHED)


def goal_of(metric: str) -> Goal | None:
    """What the name suggests. The last telling word decides, as in `reward_model/loss`."""
    for word in reversed(re.findall(r"[a-z]+(?:(?<=\b[fr])\d|(?<=_[fr])\d)?", metric.lower())):
        for goal, pattern in _WORDS.items():
            if re.fullmatch(pattern, word):
                return goal
    return None


def standing_of(run: RunView, metric: str, goal: Goal, which: Which) -> Standing:
    value, stats = run.last(metric), run.stats(metric)
    if run.diverged or is_non_finite(value):
        return Standing([run], math.nan, None, stats and stats.last_step, 1, 1, {})
    step = stats.last_step if stats and stats.last == value else None
    if which == "best" and stats and stats.min is not None:
        value, step = (stats.min, stats.min_step) if goal == "min" else (stats.max, stats.max_step)
    if type(value) not in (int, float):
        return Standing([run], None, None, None, 0, 0, {})
    return Standing([run], value, None, step, 1, 0, {})


def leaderboard(
    runs: Sequence[RunView], metric: str, goal: Goal | None, which: Which, group_by: Sequence[str]
) -> list[Standing]:
    """Best first, then those that diverged, then those without the metric."""
    if goal not in (None, "min", "max") or which not in ("last", "best"):
        raise UsageError("The goal is 'min' or 'max', and the value is 'last' or 'best'.")
    goal = goal or goal_of(metric) or "min"
    standings = [standing_of(run, metric, goal, which) for run in runs]
    if runs and all(run.last(metric) is None for run in runs):
        raise not_found("metric", metric, (key for run in runs for key in run.summary))
    if group_by:
        standings = _grouped(standings, group_by)

    def place(standing: Standing) -> tuple[int, float]:
        if standing.value is None or standing.diverged:
            return (1 if standing.diverged else 2), 0
        return 0, standing.value if goal == "min" else -standing.value

    return sorted(standings, key=place)


def _grouped(standings: list[Standing], keys: Sequence[str]) -> list[Standing]:
    settings = [{"group": each.runs[0].group, **each.runs[0].settings} for each in standings]
    known = dict.fromkeys(key for each in settings for key in each)
    if standings and (unknown := [key for key in keys if key not in known]):
        raise not_found("config key", unknown[0], known)
    groups: dict[tuple[Any, ...], list[Standing]] = {}
    for standing, own in zip(standings, settings, strict=True):
        group = {key: own.get(key) for key in keys}
        name = tuple(map(_comparable, group.values()))
        groups.setdefault(name, []).append(standing._replace(group=group))
    return [_together(members) for members in groups.values()]


def _together(members: list[Standing]) -> Standing:
    """Leaving a diverged seed out would flatter the mean, so it makes the mean NaN."""
    values = [member.value for member in members if member.value is not None]
    mean = sum(values) / len(values) if values else None
    std = None
    if mean is not None and len(values) > 1:
        std = math.hypot(*(value - mean for value in values)) / math.sqrt(len(values) - 1)
    runs = [member.runs[0] for member in members]
    diverged = sum(member.diverged for member in members)
    return Standing(runs, mean, std, None, len(values), diverged, members[0].group)


def differing_settings(runs: Iterable[RunView]) -> list[str]:
    """The config keys whose values are not the same in all of these runs."""
    settings = [run.settings for run in runs]
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if len({_comparable(each.get(key)) for each in settings}) > 1]


def _comparable(value: Any) -> Any:
    return repr(value) if isinstance(value, list | dict) or is_non_finite(value) else value
