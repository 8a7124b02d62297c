"""Draws a paper's figure with matplotlib."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from stepwell.kernel.errors import UsageError
from stepwell.kernel.notices import notify
from stepwell.reading.alignment import spread_of

# Okabe and Ito's colours, which stay apart in the common kinds of colour blindness.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_DASHES = ["-", "--", ":", "-."]
_STYLES = list(product(_DASHES, _COLOURS))
MOST_LINES = len(_STYLES)
# Venues refuse Type 3 fonts. Without dates and random ids, a figure changes only with its data.
_SETTINGS: Any = {
    "font.size": 9,
    "pdf.fonttype": 42,
    "svg.hashsalt": "stepwell",
    "text.usetex": False,
    "date.converter": "concise",
    "date.epoch": "1970-01-01T00:00:00",
}
_LEGEND_ROW, _LEGEND_MARGIN, _WIDEST_LEGEND = 0.18, 0.4, 40  # inches
_LARGEST = 1e100  # on an axis. Near the largest double, matplotlib draws nothing
_MARGIN, _FAR_OUTSIDE = 0.05, 1000  # in heights of the frame
_DAY = 86400  # matplotlib's dates are in days
_NO_DATE: dict[str, Any] = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}


class Line(NamedTuple):
    label: str
    curves: list[tuple[Any, Any]]  # the x and values of each run, read at the same places
    metric: int = 0
    group: int | None = None  # with `metric`, the places of what it shows


class Frame(NamedTuple):
    x_label: str
    y_label: str
    title: str | None
    log_x: bool
    log_y: bool
    size: tuple[float, float]
    note: str  # how the lines were made
    band: str = "std"
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    is_dated: bool = False  # whether x is in seconds since 1970


def save(lines: Sequence[Line], frame: Frame, to: Path) -> None:
    with rc_context(_SETTINGS):
        draw(lines, frame).savefig(to, dpi=300, metadata=_NO_DATE.get(to.suffix.lower()))


def check_count(lines: Sequence[Line]) -> None:
    if len(lines) > MOST_LINES:
        raise UsageError(
            f"More than {MOST_LINES} lines cannot be told apart. Filter them, or use --group-by."
        )


def draw(lines: Sequence[Line], frame: Frame) -> Figure:
    check_count(lines)
    figure = Figure(frame.size, layout="constrained")
    axes, handles = figure.subplots(), []
    unit = _DAY if frame.is_dated else 1
    with np.errstate(all="ignore"):
        shapes = [_shape(line, frame.band) for line in lines]
        limits = frame.y_range or _fitted([heights for _, heights in shapes], frame.log_y)
        drawable = _widened(limits, _FAR_OUTSIDE, frame.log_y) if limits else (-np.inf, np.inf)
    if frame.log_y:
        axes.set_yscale("log")
    if limits:
        axes.set_ylim(limits)
    for (x, heights), (dashes, colour) in zip(shapes, _styles(lines), strict=False):
        mean, *band = np.where(np.isinf(heights), heights, heights.clip(*drawable))
        x, marker = x / unit, "o" if len(x) == 1 else None
        handles += axes.plot(x, mean, color=colour, linestyle=dashes, linewidth=1.2, marker=marker)
        if band:
            axes.fill_between(x, band[0], band[1], color=colour, alpha=0.2, lw=0)
    if frame.is_dated:
        axes.xaxis_date("UTC")
    elif frame.log_x:
        axes.set_xscale("log", nonpositive="mask")
    if frame.x_range:
        axes.set_xlim(frame.x_range[0] / unit, frame.x_range[1] / unit)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.5)
    ends = (", diverged" * _blows_up(heights) for _, heights in shapes)
    _add_legend(figure, handles, [line.label + end for line, end in zip(lines, ends, strict=True)])
    axes.set_xlabel(frame.x_label, parse_math=False)
    axes.set_ylabel(frame.y_label, parse_math=False)
    axes.set_title(frame.title or "", parse_math=False)
    if frame.note:
        figure.supxlabel(frame.note, fontsize=7, color="0.3")
    return figure


def _styles(lines: Sequence[Line]) -> list[tuple[str, str]]:
    """With several metrics, a group keeps its colour and a metric its dashes, if they suffice."""
    groups = list(dict.fromkeys(line.group for line in lines))
    if not (1 < len(groups) <= len(_COLOURS) and lines[-1].metric < len(_DASHES)):
        return _STYLES
    return [(_DASHES[line.metric], _COLOURS[groups.index(line.group)]) for line in lines]


def _shape(line: Line, band: str) -> tuple[Any, Any]:
    """Give x, and as rows the mean and, for several runs, the two edges of its band."""
    x, mean, deviation, *ends, _ = spread_of(line.curves)
    edges = ends if band == "range" else (mean - deviation, mean + deviation)
    return x, np.array([mean, *edges] if len(line.curves) > 1 else [mean], float)


def _blows_up(heights: Any) -> bool:
    return not np.isfinite(heights[0, -1:]).all()


def _fitted(heights: list[Any], log: bool) -> tuple[float, float] | None:
    """Fit y so that a line that blows up does not flatten the others. None if none does."""
    counted = [each for each in heights if not _blows_up(each)] or heights
    leaves_out = len(counted) < len(heights)
    values = np.concatenate([each.ravel() for each in counted])
    values = values[np.isfinite(values) & (values > (0 if log else -np.inf))]
    if not len(values) or not (leaves_out or np.abs(values).max() > _LARGEST):
        return None
    low, high = np.clip([values.min(), values.max()], 1 / _LARGEST if log else -_LARGEST, _LARGEST)
    if low == high:
        low, high = (low / 2, low * 2) if log else (low - abs(low) - 1, low + abs(low) + 1)
    notify("The y axis leaves out where runs blew up. See --y-range.")
    return _widened((low, high), _MARGIN, log)


def _widened(limits: tuple[float, float], share: float, log: bool) -> tuple[float, float]:
    low, high = np.log10(limits) if log else limits
    ends = np.array([low, high]) + np.array([-share, share]) * (high - low)
    low, high = 10 ** ends.clip(-300, 300) if log else ends
    return low, high


def _add_legend(figure: Figure, handles: list[Any], labels: list[str]) -> None:
    """Fit it into the height with columns, and widen the figure if it would crowd the axes out."""
    width, height = figure.get_size_inches()
    columns = math.ceil(len(labels) / ((height - _LEGEND_MARGIN) // _LEGEND_ROW))
    # Names are set afterwards, or one that starts with "_" would be left out.
    blanks = ["?"] * len(labels)
    legend = figure.legend(
        handles, blanks, loc="outside right upper", ncols=columns, frameon=False, fontsize=8
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    if (taken := legend.get_window_extent().width / figure.dpi) > width / 2:
        if taken > _WIDEST_LEGEND:
            raise UsageError("The names are too long for a legend. Use --group-by with fewer keys.")
        figure.set_figwidth(width / 2 + taken)
        notify(f"The figure is {figure.get_figwidth():.1f} inches wide, to fit its legend.")
