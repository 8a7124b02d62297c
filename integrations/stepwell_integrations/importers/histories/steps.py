"""Chooses the column that holds the step, and gives each row its step. For CSV and JSON alike."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import stepwell
from stepwell_integrations.importers.histories import roles
from stepwell_integrations.importers.histories.identity import Label
from stepwell_integrations.importers.histories.tools import Tool
from stepwell_integrations.importers.skipping import Skipped

_EVALUATED = re.compile(rf"({'|'.join(roles.EVALUATIONS)})[\W_]", re.IGNORECASE)


class Axis(NamedTuple):
    """Where the steps come from, by the names of columns."""

    step: str | None = None  # without one, rows are counted
    is_a_value: bool = False  # as an epoch is, as well as being the step
    restarts_with: str | None = None
    phase: str | None = None

    def keys_in(self, phase: str, keys: Collection[str], skipped: Skipped) -> list[str]:
        """Name the keys of an evaluation, whose `loss` is another loss. `val_loss` says so."""
        if not self.restarts_with:
            choice = f"rows whose {self.phase!r} is {phase!r} get keys that start with {phase}/"
            skipped.explain(choice, "phase")
        kept = (self.phase, self.step, *roles.named(keys, roles.EPOCHS))
        return [
            key if key in kept or _EVALUATED.match(key) or new in keys else new
            for key in keys
            for new in [f"{phase}/{key}"]
        ]


def axis_of(
    file: Path,
    columns: Sequence[str],
    tool: Tool,
    wanted: str | None,
    holds_steps: Callable[[str], bool],
    skipped: Skipped,
) -> Axis:
    """Take the column that is `wanted`, or the tool's, or one that is named like a step."""

    def find(name: str | None) -> str | None:
        return None if name is None else roles.first_named(columns, [name])

    phase = None if tool.step else find(tool.phase)
    if wanted is not None:
        if not (step := wanted if wanted in columns else find(roles.folded(wanted))):
            listed = ", ".join(columns[:20])
            raise stepwell.UsageError(f"{file} has no column {wanted!r}. It has: {listed}.")
        return Axis(step, roles.folded(step) in roles.EPOCHS, phase=phase)
    if tool.step:
        is_a_value = tool.step not in roles.STEPS
        return Axis(find(tool.step), is_a_value, find(tool.restarts_with), find(tool.phase))
    if step := roles.first_named(columns, roles.STEPS):
        return Axis(step, phase=phase)
    for name in roles.named(columns, roles.EPOCHS):
        if holds_steps(name):
            return Axis(name, True, phase=phase)
        skipped.explain(f"{name!r} is not the step, since it has more than whole numbers")
    return Axis()


@dataclass
class _Position:
    step: int
    given: int = 0  # as the file has it
    epoch: float | None = None


class Steps:
    """Remembers where each run of a file has got to."""

    def __init__(self, axis: Axis, skipped: Skipped) -> None:
        self._axis = axis
        self._skipped = skipped
        self._runs: dict[Label, _Position] = {}

    def of(self, label: Label, given: list[Any], epochs: Sequence[Any] = ()) -> list[int]:
        """Give the steps of a run's next rows. A gap in `given` means the same step again."""
        at = self._runs.setdefault(label, _Position(0 if self._axis.step else -1))
        if self._axis.step is None:
            steps = list(range(at.step + 1, at.step + 1 + len(given)))
            if steps and steps[-1]:
                self._skipped.explain(
                    "rows were counted from 0, since no column is known to hold the step. "
                    "To name one, use --step-column"
                )
        elif self._axis.restarts_with:
            steps = [self._counted_on(at, *row) for row in zip(given, epochs, strict=True)]
        elif None in given:
            last = at.step
            steps = [last := last if step is None else step for step in given]
        else:
            steps = given
        if steps:
            at.step = steps[-1]
        return steps

    def _counted_on(self, at: _Position, given: int | None, epoch: Any) -> int:
        if given is None:
            return at.step
        if type(epoch) in (int, float):
            if at.epoch is not None and epoch > at.epoch and given <= at.given:
                self._skipped.explain(
                    f"{self._axis.step!r} starts again with each {self._axis.restarts_with!r}, "
                    "so the steps count on from the one before"
                )
                at.given = -(given == 0)
            at.epoch = epoch
        at.step = max(-1 << 62, min(at.step + given - at.given, 1 << 62))
        at.given = given
        return at.step
