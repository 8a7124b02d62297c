"""Line charts in Braille characters, each of which is two dots wide and four high."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
_BLANK = 0x2800
_LABEL_WIDTH = 10

Line = list[tuple[str, str]]  # pieces of text, each with a style


def chart(
    title: str, curves: Sequence[tuple[pa.Table | None, str]], columns: int, rows: int
) -> Iterator[Line]:
    """Each curve is a series with its colour. A value that is not finite is a cross at the top."""
    drawn = [
        (np.array(table["step"].to_pylist(), float), np.array(table["value"].to_pylist(), float), c)
        for table, c in curves
        if table and table["value"].type in (pa.float64(), pa.int64())
    ]
    yield [(title, "bold"), *((f"  {values[-1]:.5g}", colour) for _, values, colour in drawn)]
    if not drawn:
        yield [("  no numbers yet", "dim")]
        return
    first, last = _range(np.concatenate([steps for steps, _, _ in drawn]))
    low, high = _range(np.concatenate([values for _, values, _ in drawn]))
    canvas = _Canvas(max(columns - _LABEL_WIDTH - 2, 10), rows - 2)
    for steps, values, colour in drawn:
        canvas.plot(_shares(steps, first, last), _shares(values, low, high), colour)
    labels = {0: f"{high:.4g}", rows - 3: f"{low:.4g}"}
    for row, line in enumerate(canvas.lines()):
        yield [(f"{labels.get(row, ''):>{_LABEL_WIDTH}} │", "dim"), *line]
    start, end = f"{first:,.0f}", f"{last:,.0f}"
    yield [(" " * (_LABEL_WIDTH + 2) + start + end.rjust(canvas.width - len(start)), "dim")]


def _range(values: Any) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)


def _shares(values: Any, low: float, high: float) -> Any:
    return (values / 2 - low / 2) / (high / 2 - low / 2 or 1)  # halved, so as not to overflow


class _Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.width, self._height = width, height
        self._dots = np.zeros((height, width), int)
        self._colours = np.full((height, width), "", object)
        self._crosses: dict[int, str] = {}

    def plot(self, across: Any, up: Any, colour: str) -> None:
        finite = np.isfinite(up)
        x = across * (2 * self.width - 1)
        self._crosses |= dict.fromkeys((x[~finite].round() // 2).astype(int).tolist(), colour)
        x, y = x[finite], (1 - up[finite]) * (4 * self._height - 1)
        if not len(x):
            return
        # Dots at every unit of length along the line, and at its corners.
        along = np.concatenate([[0], np.hypot(np.diff(x), np.diff(y)).cumsum()])
        places = np.concatenate([np.arange(along[-1]), along])
        x, y = (np.interp(places, along, each).round().astype(int) for each in (x, y))
        np.bitwise_or.at(self._dots, (y // 4, x // 2), _DOTS[y % 4, x % 2])
        self._colours[y // 4, x // 2] = colour

    def lines(self) -> list[Line]:
        lines = [
            [(chr(_BLANK + cell) if cell else " ", c) for cell, c in zip(*row, strict=True)]
            for row in zip(self._dots.tolist(), self._colours.tolist(), strict=True)
        ]
        for column, colour in self._crosses.items():
            lines[0][column] = ("×", f"bold {colour}")
        return lines
