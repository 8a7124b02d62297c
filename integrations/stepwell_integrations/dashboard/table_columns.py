"""The order of a logged table's columns, which JavaScript loses if some are named by numbers."""

from collections.abc import Iterator
from typing import Any

import stepwell
from stepwell_integrations.dashboard import completions
from stepwell_integrations.dashboard.question import Question

_TABLE = stepwell.Table.TYPE


def reordered(project: stepwell.Project, run: str, key: str, step: int) -> list[list[str]]:
    """List the columns of each such table that the run logged under this key, at this step."""
    points = project.points(run, [key], (step, step))
    values = (
        {"_type": _TABLE, "_value": point["value"]} if name == f"{key}/_value" else point["value"]
        for name, found in points.items()
        for point in found
    )
    return [names for value in values for _, names in _tables(value, key)]


def places(snapshot: stepwell.ProjectSnapshot) -> Iterator[dict[str, Any]]:
    """Yield the arguments for which `reordered` has something to tell."""
    for row in snapshot.rows("metrics", containing=_TABLE):
        keys = {key for name, value in row["metrics"].items() for key, _ in _tables(value, name)}
        for run in _with_forks(snapshot, row["run_id"], row["step"]) if keys else ():
            yield from ({"run": run, "key": key, "step": row["step"]} for key in sorted(keys))


def _with_forks(snapshot: stepwell.ProjectSnapshot, run_id: str, step: int) -> list[str]:
    heirs = [run_id]
    for run in snapshot.runs:  # oldest first
        if run.fork_step is not None and step <= run.fork_step and run.parent_id in heirs:
            heirs.append(run.id)
    return heirs


def _tables(value: Any, key: str) -> Iterator[tuple[str, list[str]]]:
    if type(value) is list:
        for item in value:
            yield from _tables(item, key)
    elif type(value) is dict and value.get("_type") != _TABLE:
        for name, item in value.items():
            yield from _tables(item, f"{key}/{name}")
    elif type(value) is dict and type(rows := value.get("_value")) is list:
        names = dict.fromkeys(name for row in rows if type(row) is dict for name in row)
        if any(map(str.isdecimal, names)):
            yield key, list(names)


QUESTIONS = {"columns": Question(reordered, places, takes_project=True), **completions.QUESTIONS}
