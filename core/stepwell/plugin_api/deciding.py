"""For plugins that compare runs: the rules behind `top` and `importance`, a step at a time."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from stepwell.api.snapshot import ProjectSnapshot
from stepwell.reading.causes import cause_of
from stepwell.reading.ranking import (
    Measure,
    Standing,
    Which,
    counted_value,
    declared_measure,
    doubt_on_leader,
    doubt_on_runs,
    ended_non_finite,
    groups_of,
    measure_of,
    ranked,
    standing_of,
    together,
)
from stepwell.reading.summaries import RunSummary
from stepwell.reading.views import RunView, views_of

if TYPE_CHECKING:
    from stepwell.reading.importance import Effect

__all__ = [
    "Measure",
    "Standing",
    "Which",
    "cause_of",
    "counted_value",
    "declared_measure",
    "doubt_on_leader",
    "doubt_on_runs",
    "effects_on",
    "ended_non_finite",
    "groups_of",
    "measure_of",
    "ranked",
    "runs_in",
    "standing_of",
    "together",
]


def effects_on(runs: Sequence[RunView], measure: Measure) -> list["Effect"]:
    """Judge each setting that varies, as `Project.importance` does."""
    from stepwell.reading import importance  # which loads numpy

    return importance.effects_on(runs, measure)


def runs_in(snapshot: ProjectSnapshot, summaries: Mapping[str, RunSummary]) -> list[RunView]:
    """Give the runs that have these summaries, as the snapshot, open or not, saw them."""
    runs = views_of(snapshot._reading.source, [run for run in snapshot.runs if run.id in summaries])
    if runs:
        runs[0]._listing.summaries = dict(summaries)
        runs[0]._listing.definitions = snapshot.definitions
    return runs
