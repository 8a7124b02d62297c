"""How known tools lay out their logs. To support another, add it to one of the lists.

Columns are spelled as `roles.folded` spells them: in lower case, with only letters and digits.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from stepwell_integrations.importers.histories import roles


class Tool(NamedTuple):
    """A tool that is known by its columns."""

    name: str
    has: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()
    first: str | None = None  # its first column, exactly as it is spelled
    step: str | None = None
    restarts_with: str | None = None  # the step may start again whenever this column goes up
    # A column that names each row's phase, and the phases that prefix their keys. With a `step` of
    # the tool's own, those also take no steps.
    phase: str | None = None
    pauses: tuple[str, ...] = ()
    run: str | None = None  # set for a table with a row for each run
    run_id: str | None = None
    status: str | None = None


class Splitter(NamedTuple):
    """A tool that writes a file for each key, and is known by that file's path."""

    name: str
    path: str  # a pattern with the groups `folder`, `key` and perhaps `run`
    column: str | None = None  # of the values, unless it is called like the file


class Part(NamedTuple):
    """A file that holds one key of a run."""

    tool: str
    place: Path  # stands for the run, whose name it gives
    column: str
    key: str


_OPENMMLAB = Tool(
    "OpenMMLab",
    has=("epoch", "iter"),
    lacks=("step", "globalstep"),
    step="iter",
    restarts_with="epoch",
    phase="mode",
    pauses=("val", "test"),
)
_RUN_TABLE = Tool("W&B's table of runs", first="Name", run="name", run_id="id", status="state")

# The first that fits is taken.
TOOLS = (
    _RUN_TABLE._replace(has=("state",)),
    _RUN_TABLE._replace(has=("runtime",)),
    _RUN_TABLE._replace(has=("name", "state", "runtime"), first=None),
    _RUN_TABLE._replace(has=("name", "state"), lacks=("step",), first=None),
    _RUN_TABLE._replace(lacks=("value",)),
    Tool("Stable-Baselines3", has=("timetotaltimesteps",), step="timetotaltimesteps"),
    Tool("Ray Tune", has=("trainingiteration", "timetotals"), step="trainingiteration"),
    Tool("Spinning Up", has=("totalenvinteracts",), step="totalenvinteracts"),
    _OPENMMLAB,
    _OPENMMLAB._replace(has=("epoch", "iteration"), step="iteration"),
    *(
        Tool("a log of phases", (name,), ("logid", "value"), phase=name, pauses=roles.EVALUATIONS)
        for name in roles.PHASES
    ),
)
SPLITTERS = (
    Splitter("TensorBoard", r"(?P<folder>.*)/run[-_](?P<run>[^/]*?)-tag-(?P<key>[^/]+)", "Value"),
    Splitter("DVCLive", r"(?P<folder>.*)/plots/metrics/(?P<key>.+)"),
)
# A state in a table of runs, as a status and its reason.
ENDINGS = {
    "finished": ("finished", None),
    "failed": ("failed", None),
    "crashed": ("crashed", None),
    "running": ("running", None),
    "killed": ("stopped", "killed"),
    "preempted": ("stopped", "pre-empted"),
    "preempting": ("stopped", "pre-empted"),
}
_NO_TOOL = Tool("")


def tool_of(columns: Iterable[str]) -> Tool:
    """Find the tool that writes these columns, or else one that prescribes nothing."""
    names = list(columns)
    present = set(map(roles.folded, names))
    fitting = (
        tool
        for tool in TOOLS
        if present.issuperset(tool.has) and present.isdisjoint(tool.lacks)
        if tool.first is None or names[:1] == [tool.first]
    )
    return next(fitting, _NO_TOOL)


def part_of(file: Path) -> Part | None:
    path = Path(os.path.abspath(file)).with_suffix("").as_posix()
    for tool in SPLITTERS:
        if found := re.fullmatch(tool.path, path):
            place = Path(found["folder"], found.groupdict().get("run", "").strip("."))
            return Part(tool.name, place, tool.column or file.stem, found["key"])
    return None
