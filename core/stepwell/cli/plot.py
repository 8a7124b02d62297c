"""`stepwell plot`."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stepwell.api.project import Project
from stepwell.cli import options
from stepwell.kernel.errors import UsageError, not_found
from stepwell.kernel.notices import notify, printable
from stepwell.reading.ranking import groups_of
from stepwell.reading.views import RunView, definitions_for

if TYPE_CHECKING:
    from stepwell.cli.figure import Line

_POINTS = 2000
_INCHES = click.FloatRange(1, 40)


@click.command()
@options.projects_option()
@click.option("--metric", "-m", required=True, help="The key, or expression, to draw.")
@click.option("--to", required=True, type=Path, metavar="FILE", help="An .svg, .pdf or .png file.")
@click.option("--run", "-r", "names", multiple=True, help="Only this run. May be repeated.")
@options.group_option
@click.option("--x", metavar="KEY", help="`step` or a metric. [default: as declared, or step]")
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
    metric: str,
    to: Path,
    names: Sequence[str],
    keys: list[str],
    x: str | None,
    smooth: float,
    **frame: Any,
) -> None:
    """Draw a metric as a figure for a paper."""
    if to.suffix.lower() not in (".svg", ".pdf", ".png"):
        raise UsageError(f"{to.name!r} must end in .svg, .pdf or .png.")
    if len(runs) > 1:
        raise UsageError("A figure draws on one project.")
    if not find_spec("matplotlib"):
        raise UsageError("Figures need matplotlib. Run `pip install matplotlib`.")
    from stepwell.cli import figure

    [(project, chosen)] = runs.items()
    if names:
        matching = {run.id for run in chosen}
        chosen = [run for name in names if (run := options.named_run(project, name)).id in matching]
    if not chosen:
        raise UsageError("There are no runs to draw.")
    declared = (each.of(metric).step_metric for each in definitions_for(chosen))
    x = x or next(declared, None) or "step"
    if not (lines := list(_lines(project, chosen, keys, metric, x, smooth, frame["log_x"]))):
        known = project.keys(chosen)
        if metric in known and (x == "step" or x in known):
            raise UsageError(f"No run has numbers for {metric!r} against {x!r}.")
        raise not_found("metric", x if metric in known else metric, known)
    _check_values(lines, metric, frame["log_y"])
    notes = ["Mean ± sample standard deviation over runs."] * any(
        len(each.curves) > 1 for each in lines
    )
    notes += [f"Exponential moving average, weight {smooth:g}."] * bool(smooth)
    to.parent.mkdir(parents=True, exist_ok=True)
    figure.save(lines, figure.Frame(x, metric, note=" ".join(notes), **frame), to)
    if lacking := len(chosen) - sum(len(each.curves) for each in lines):
        notify(f"Runs that lack {metric!r} or its x, and are not drawn: {lacking:,}.")
    click.echo(to)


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
    project: Project,
    runs: list[RunView],
    keys: list[str],
    metric: str,
    x: str,
    smooth: float,
    log: bool,
) -> Iterator["Line"]:
    from stepwell.cli.figure import Line
    from stepwell.reading.smoothing import smoothed

    groups = groups_of(runs, keys) if keys else [({}, [place]) for place in range(len(runs))]
    for shared, places in groups:
        members, curves = [runs[place] for place in places], []
        group = [(run.id, 0.0) for run in members]
        for index, found in project.aligned(
            [group], metric, x if x == "step" else (x,), _POINTS, log=log
        ):
            along, values = found.columns["x"], found.columns["value"]
            if smooth:
                steps = along[-1] - along[0] if x == "step" else members[index].last_step or 0
                values = smoothed(found.columns, found.total, steps + 1, smooth)
            curves.append((along, values))
        label = ", ".join(
            str(value) if key == "group" else f"{key}={value}" for key, value in shared.items()
        )
        if curves:
            yield Line(printable(f"{label} (n={len(curves)})" if keys else members[0].name), curves)
