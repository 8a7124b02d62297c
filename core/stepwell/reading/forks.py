"""The rule on forks: which rows of its ancestors a run inherits."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from stepwell.kernel.state.runs import StoredRun
from stepwell.kernel.state.succession import StoredAttempt

ORIGIN = "origin"  # the section in which a fork keeps when its deleted ancestors began


class Layer(NamedTuple):
    """The rows of one run that a curve is made of: its own, or those that a fork inherits."""

    run: StoredRun
    left_out: tuple[str, ...] = ()  # the attempts that started after the fork
    last_step: int | None = None

    @property
    def name(self) -> str:
        """Tells it from the run's other layers."""
        return "" if self.last_step is None else " ".join([str(self.last_step), *self.left_out])


def layers_of(run: StoredRun, find: Callable[[str], StoredRun | None]) -> list[Layer]:
    """List what a run inherits, oldest first, and then its own rows. `find` takes a run's id."""
    layers, seen = [Layer(run)], {run.id}
    while (step := run.inherited_step(layers[-1].left_out)) is not None and run.parent_id:
        if run.parent_id in seen or (parent := find(run.parent_id)) is None:
            break
        began = started(run.attempts[0]) if run.attempts else None
        later = tuple(a.id for a in parent.attempts if began is not None and started(a) > began)
        limit = layers[-1].last_step
        layers.append(Layer(parent, later, step if limit is None else min(limit, step)))
        seen.add(parent.id)
        run = parent
    return layers[::-1]


def apart(layers: Iterable[Layer]) -> list[list[Layer]]:
    """Group layers so that no group has two of one run. The first group has every run."""
    groups: list[list[Layer]] = []
    counts: dict[str, int] = {}
    for layer in layers:
        counts[layer.run.id] = count = counts.get(layer.run.id, 0) + 1
        groups += [[]] * (count > len(groups))
        groups[count - 1].append(layer)
    return groups


def started(attempt: StoredAttempt) -> int:
    """Return when an attempt began, by its run's clock."""
    return attempt.clock(attempt.started_at)


def can_hide_rows(run: StoredRun) -> bool:
    """Tell whether the rule on attempts has anything to decide."""
    return len(run.attempts) > 1 or any(attempt.from_step is not None for attempt in run.attempts)
