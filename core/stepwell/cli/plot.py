"""`stepwell plot`."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from stepwell.api.project import Project
from stepwell.cli import options
from stepwell.kernel.errors import UsageError, not_found
from stepwell.kernel.notices import notify, printable
from stepwell.kernel.records.model import parse_time
from stepwell.reading.ranking import groups_of
from stepwell.reading.views import RunView, definitions_for

if TYPE_CHECKING:
    from stepwell.cli.figure import Line
    from stepwell.reading.chart_data import XAxis

_POINTS = 2000
_TIMES = {"_runtime": "seconds since the run started", "_timestamp": "time (UTC)"}
_BANDS = {
    "std": "Mean ± sample standard deviation over runs.",
    "range": "Mean, and lowest to highest, over runs.",
}
_INCHES = click.FloatRange(1, 40)


class _Reading(NamedTuple):
    """How each curve is read."""

    x: str
    system: bool
    smooth: float
    log: bool
    window: tuple[float, float] | None

    @property
    def axis(self) -> "XAxis":
        return "time" if self.x in _TIMES else "step" if self.x == "step" else (self.x,)

    def origin(self, run: RunView) -> float:
        return parse_time(run.created_at).timestamp() if self.x == "_runtime" else 0.0


@click.command()
@options.projects_option()
@click.option(
    "--metric",
    "-m",
    "metrics",
    required=True,
    multiple=True,
    help="The key, or expression, to draw. May be repeated.",
)
@click.option("--to", required=True, type=Path, metavar="FILE", help="An .svg, .pdf or .png file.")
@click.option("--run", "-r", "names", multiple=True, help="Only this run. May be repeated.")
@options.group_option
@click.option(
    "--band",
    type=click.Choice(list(_BANDS)),
    default="std",
    help="Around a group's mean: one deviation, or lowest to highest. [default: std]",
)
@click.option("--system", is_flag=True, help="The keys are system metrics.")
@click.option(
    "--x",
    metavar="KEY",
    help="`step`, `_runtime`, `_timestamp` or a metric. [default: as declared, or step]",
)
@click.option("--x-range", type=(float, float), metavar="LOW HIGH", help="Only this part of x.")
@click.option("--y-range", type=(float, float), metavar="LOW HIGH", help="Only this part of y.")
@click.option(
    "--smooth",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.0,
    help="The weight of a moving average, as in the dashboard.",
)
@click.option("--log-x", is_flag=True, help="A logarithmic x axis.")
@click.option("--log-y", is_flag=True, help="A logarithmic y axis.")
@click.option("--title", help="A title above the figure.")
@click.option(
    "--size",
    type=(_INCHES, _INCHES),
    default=(5.5, 3.0),
    metavar="W H",
    help="In inches. [default: 5.5 3]",
)
@options.filter_options
def plot(
    runs: dict[Project, list[RunView]],
    metrics: Sequence[str],
    to: Path,
    names: Sequence[str],
    keys: list[str],
    system: bool,
    x: str | None,
    smooth: float,
    **frame: Any,
) -> None:
    """Draw a metric as a figure for a paper."""
    _check_request(to, len(runs), frame)
    from stepwell.cli import figure

    [(project, chosen)] = runs.items()
    if not (chosen := _named(project, chosen, names) if names else chosen):
        raise UsageError("There are no runs to draw.")
    x = x or ("_runtime" if system else _declared_axis(chosen, metrics))
    reading = _Reading(x, system, smooth, frame["log_x"], frame["x_range"])
    lines: list[Line] = []
    lacking = {}
    for place, metric in enumerate(metrics := list(dict.fromkeys(metrics))):
        found = list(islice(_lines(project, chosen, keys, metric, reading), figure.MOST_LINES + 1))
        if not found:
            raise _nothing_to_draw(metric, x, project.keys(chosen, system))
        prefix = f"{printable(metric)}, " * (len(metrics) > 1)
        lines += [each._replace(label=prefix + each.label, metric=place) for each in found]
        figure.check_count(lines)
        _check_values(found, metric, frame["log_y"])
        lacking[metric] = len(chosen) - sum(len(each.curves) for each in found)
    notes = [_BANDS[frame["band"]]] * any(len(each.curves) > 1 for each in lines)
    notes += [f"Exponential moving average, weight {smooth:g}."] * bool(smooth)
    labels = _TIMES.get(x, x), metrics[0] if len(metrics) == 1 else ""
    to.parent.mkdir(parents=True, exist_ok=True)
    is_dated = x == "_timestamp"
    figure.save(lines, figure.Frame(*labels, note=" ".join(notes), is_dated=is_dated, **frame), to)
    for metric, count in lacking.items():
        if count:
            notify(f"Runs that lack {metric!r} or its x, and are not drawn: {count:,}.")
    click.echo(to)


def _check_request(to: Path, projects: int, frame: dict[str, Any]) -> None:
    if to.suffix.lower() not in (".svg", ".pdf", ".png"):
        raise UsageError(f"{to.name!r} must end in .svg, .pdf or .png.")
    if projects > 1:
        raise UsageError("A figure draws on one project.")
    for axis in "xy":
        window, floor = frame[f"{axis}_range"], 0 if frame[f"log_{axis}"] else -math.inf
        if window and not floor < window[0] < window[1] < math.inf:
            raise UsageError(
                f"--{axis}-range takes a number and a higher one, above 0 with --log-{axis}."
            )
    if not find_spec("matplotlib"):
        raise UsageError("Figures need matplotlib. Run `pip install matplotlib`.")


def _named(project: Project, matching: list[RunView], names: Sequence[str]) -> list[RunView]:
    """Find those of the named runs that match the filters. Thousands take one listing."""
    every, kept = project.runs(), {run.id for run in matching}
    counts = Counter(run.name for run in every)
    known = {run.name: run for run in every if counts[run.name] == 1} | {r.id: r for r in every}
    found = (known.get(name) or options.named_run(project, name) for name in names)
    return list({run.id: run for run in found if run.id in kept}.values())


def _declared_axis(runs: list[RunView], metrics: Sequence[str]) -> str:
    axes = {each.of(metric).step_metric for each in definitions_for(runs) for metric in metrics}
    return (axes.pop() if len(axes) == 1 else None) or "step"


def _nothing_to_draw(metric: str, x: str, known: list[str]) -> Exception:
    if metric in known and (x in ("step", *_TIMES) or x in known):
        return UsageError(f"No run has numbers for {metric!r} against {x!r}.")
    return not_found("metric", x if metric in known else metric, known)


def _check_values(lines: list["Line"], metric: str, log: bool) -> None:
    import numpy as np

    values = np.concatenate([values for line in lines for _, values in line.curves])
    if not len(values := values[np.isfinite(values)]):
        raise UsageError(f"{metric!r} has no finite value to draw.")
    if log and values.max() <= 0:
        raise UsageError(f"{metric!r} has no value above 0. Leave out --log-y.")
    if log and values.min() <= 0:
        notify(f"{metric!r} has values of 0 or less, which lie below a logarithmic axis.")


def _lines(
    project: Project, runs: list[RunView], keys: list[str], metric: str, reading: _Reading
) -> Iterator["Line"]:
    from stepwell.cli.figure import Line

    groups = groups_of(runs, keys) if keys else [({}, [place]) for place in range(len(runs))]
    groups.sort(key=lambda group: list(map(_legend_place, group[0].values())))
    members = [[runs[place] for place in places] for _, places in groups]
    for number, curves in _curves(project, members, metric, reading):
        shared = groups[number][0].items()
        label = ", ".join(str(value) if k == "group" else f"{k}={value}" for k, value in shared)
        label = f"{label} (n={len(curves)})" if keys else members[number][0].name
        yield Line(printable(label), curves, group=number)


def _legend_place(value: Any) -> tuple[bool, float, str]:
    return (False, value, "") if type(value) in (int, float) else (True, 0, str(value))


def _curves(
    project: Project, groups: list[list[RunView]], metric: str, reading: _Reading
) -> Iterator[tuple[int, list[tuple[Any, Any]]]]:
    """Yield the number of each group that has the metric, with the x and values of its runs."""
    from stepwell.reading.alignment import Member
    from stepwell.reading.smoothing import smoothed

    runs = [run for group in groups for run in group]
    numbers = [number for number, group in enumerate(groups) for _ in group]
    spans = _step_spans(project, runs, metric, reading)
    asked = [[(run.id, reading.origin(run)) for run in group] for group in groups]
    read = project.aligned(
        asked, metric, reading.axis, _POINTS, reading.system, reading.window, reading.log
    )
    for number, own in groupby(read, lambda each: numbers[each[0]]):
        curves = []
        for index, found in own:
            x, values = found.columns["x"], found.columns["value"]
            if reading.smooth:
                steps = x[-1] - x[0] + 1 if reading.x == "step" else spans.get(index, 0)
                values = smoothed(found.columns, found.total, steps, reading.smooth)
            curves.append(Member(x, values).within(*reading.window or (-math.inf, math.inf)))
        yield number, [(x, values) for x, values in curves]


def _step_spans(
    project: Project, runs: list[RunView], metric: str, reading: _Reading
) -> dict[int, float]:
    """Count the steps that each run's curve covers, if smoothing needs them and x does not tell."""
    if not reading.smooth or reading.system or reading.x == "step":
        return {}
    curves = project.stretches([(run.id, metric, 0, None) for run in runs], "step", _POINTS)
    return {index: each.columns["x"][-1] - each.columns["x"][0] + 1 for index, each in curves}
