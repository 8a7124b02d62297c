"""`stepwell.Table`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stepwell.features.media.base import RichValue, Save
from stepwell.kernel.records.encoding import MAX_VALUE_BYTES, UnstorableError

MAX_CELLS = MAX_VALUE_BYTES // 6  # `"a":1,` is the least that a cell takes

Row = dict[str, Any]


class Table(RichValue):
    """Rows as lists or dicts, or a pandas, polars or Arrow table. Cells may hold media.

    The last three options are W&B's, and change nothing here.
    """

    TYPE = "trackio.table"

    def __init__(
        self,
        columns: Any = None,
        data: Any = None,
        dataframe: Any = None,
        rows: Any = None,
        optional: object = True,
        allow_mixed_types: bool = False,
        log_mode: str | None = None,
    ) -> None:
        self.columns: list[str] = []
        self.data: list[Row] = []
        with self._keeping_faults():
            source = next((each for each in (dataframe, data, rows) if each is not None), None)
            if source is None and len(getattr(columns, "shape", ())) == 2:  # Table(frame)
                source, columns = columns, None
            self.columns = _names(() if columns is None else columns)
            self.data = self._rows(() if source is None else source)

    def add_data(self, *cells: Any) -> None:
        """Add a row, with a cell for each column."""
        self.data.append(self._row(cells))

    def _fields(self, save: Save) -> dict[str, Any]:
        return {"_value": self.data}

    def _rows(self, source: Any) -> list[Row]:
        if math.prod(getattr(source, "shape", ())) > MAX_CELLS:
            raise UnstorableError(f"a table has at most {MAX_CELLS:,} cells (log an artifact)")
        if (columns := _columns_of(source)) is not None:
            self.columns = _names(name for name, _ in columns)
            source = zip(*(cells for _, cells in columns), strict=True)
            return [dict(zip(self.columns, row)) for row in source]  # noqa: B905 - a third faster
        return list(map(self._row, source.tolist() if hasattr(source, "tolist") else source))

    def _row(self, cells: Any) -> Row:
        """A short row is filled with None. Cells beyond the columns are named by position."""
        if type(cells) not in (list, tuple):
            if isinstance(cells, Mapping):
                return dict(cells)
            if isinstance(cells, str | bytes) or not isinstance(cells, Iterable):
                cells = [cells]
            cells = list(cells)
        names = self.columns
        if len(cells) != len(names):
            names = [*names, *map(str, range(len(names), len(cells)))]
            cells = [*cells, *[None] * (len(names) - len(cells))]
        return dict(zip(names, cells))  # noqa: B905


def _names(columns: Iterable[Any]) -> list[str]:
    names = list(map(str, columns))
    if len(set(names)) < len(names):
        raise UnstorableError("its columns have repeated names")
    return names


def _columns_of(frame: Any) -> list[tuple[Any, Sequence[Any]]] | None:
    """The name and cells of each column, if this is a data frame or a dict of columns."""
    if hasattr(frame, "to_pydict"):  # Arrow
        columns = (column.to_pylist() for column in frame.columns)
        return list(zip(frame.column_names, columns, strict=True))
    if hasattr(frame, "get_columns"):  # polars
        return [(series.name, series.to_list()) for series in frame.get_columns()]
    if hasattr(frame, "reset_index"):  # pandas
        # The row numbers that filtering or sorting leave behind are not labels.
        has_labels = any(frame.index.names) or frame.index.dtype.kind not in "iu"
        frame = frame.reset_index() if has_labels else frame
        return [(name, _cells(series)) for name, series in frame.items()]
    return list(frame.items()) if isinstance(frame, Mapping) else None


def _cells(series: Any) -> Sequence[Any]:
    """pandas marks a missing value of any type as NaN, NA or NaT. Only among floats is NaN kept."""
    if not str(series.dtype).startswith("float") and series.hasnans:
        series = series.astype(object).where(series.notna(), None)
    return list(series.tolist())
