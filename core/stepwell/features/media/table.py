"""`stepwell.Table`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stepwell.features.media.base import RichValue, Save
from stepwell.kernel.records.encoding import MAX_VALUE_BYTES, UnstorableError

MAX_CELLS = MAX_VALUE_BYTES // 6  # `"a":1,` is the least that a cell takes

_NARROW = ("float16", "float32")
_PLAIN = frozenset({bool, float, int, str, type(None)})

Row = dict[str, Any]


class Table(RichValue):
    """Rows as lists or dicts, or a pandas, polars or Arrow table. Cells may hold media.

    With `log_mode="INCREMENTAL"`, each `log()` stores the rows added since the one before.
    `optional` and `allow_mixed_types` are W&B's, and change nothing here.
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
        self._is_incremental = str(log_mode).upper() == "INCREMENTAL"
        self._stored_counts: dict[object, int] = {}  # by run
        with self._keeping_faults():
            source = next((each for each in (dataframe, data, rows) if each is not None), None)
            if source is None and len(getattr(columns, "shape", ())) == 2:  # Table(frame)
                source, columns = columns, None
            self.columns = _names(() if columns is None else columns)
            self.data = self._rows(() if source is None else source)

    def add_data(self, *cells: Any) -> None:
        """Add a row, with a cell for each column."""
        self.data.append(self._row(cells))

    def add_column(self, name: str, data: Iterable[Any], optional: bool = False) -> None:
        """Add a column, with a cell for each row. The first column of a table makes its rows."""
        with self._keeping_faults():
            cells = _column(data)
            if not (self.columns or self.data):
                self.data = [{} for _ in cells]
            if len(cells) != len(self.data):
                raise UnstorableError(f"{name!r} has {len(cells)} cells for {len(self.data)} rows")
            self.columns = _names([*self.columns, name])
            for row, cell in zip(self.data, cells, strict=True):
                row[str(name)] = cell

    def get_column(self, name: str) -> list[Any]:
        return [row.get(name) for row in self.data]

    def _fields(self, save: Save) -> dict[str, Any]:
        if not self._is_incremental:
            return {"_value": self.data}
        start = self._stored_counts.get(save.store, 0)
        self._stored_counts[save.store] = stop = len(self.data)
        return {"_value": self.data[start:stop]}

    def _rows(self, source: Any) -> list[Row]:
        if math.prod(getattr(source, "shape", ())) > MAX_CELLS:
            raise UnstorableError(f"a table has at most {MAX_CELLS:,} cells (log an artifact)")
        if (columns := _columns_of(source)) is not None:
            self.columns = _names(name for name, _ in columns)
            source = zip(*(cells for _, cells in columns), strict=True)
            return [dict(zip(self.columns, row)) for row in source]  # noqa: B905 - a third faster
        return list(map(self._row, _listed(source)))

    def _row(self, cells: Any) -> Row:
        """A short row is filled with None. Cells beyond the columns are named by position."""
        if type(cells) not in (list, tuple):
            if isinstance(cells, Mapping):
                return dict(zip(cells, _plain(cells.values()), strict=True))
            if isinstance(cells, str | bytes) or not isinstance(cells, Iterable):
                cells = [cells]
            cells = list(_listed(cells))
        names = self.columns
        if len(cells) != len(names):
            names = [*names, *map(str, range(len(names), len(cells)))]
            cells = [*cells, *[None] * (len(names) - len(cells))]
        return dict(zip(names, _plain(cells)))  # noqa: B905


def _names(columns: Iterable[Any]) -> list[str]:
    names = list(map(str, columns))
    if len(set(names)) < len(names):
        raise UnstorableError("its columns have repeated names")
    return names


def _columns_of(frame: Any) -> list[tuple[Any, Sequence[Any]]] | None:
    """The name and cells of each column, if this is a data frame or a dict of columns."""
    if hasattr(frame, "to_pydict"):  # Arrow
        columns = (_arrow_cells(column) for column in frame.columns)
        return list(zip(frame.column_names, columns, strict=True))
    if hasattr(frame, "get_columns"):  # polars
        return [(series.name, _polars_cells(series)) for series in frame.get_columns()]
    if hasattr(frame, "reset_index"):  # pandas
        # The row numbers that filtering or sorting leave behind are not labels.
        has_labels = any(frame.index.names) or frame.index.dtype.kind not in "iu"
        frame = frame.reset_index() if has_labels else frame
        return [(name, _cells(series)) for name, series in frame.items()]
    if isinstance(frame, Mapping):
        return [(name, _column(cells)) for name, cells in frame.items()]
    return None


def _cells(series: Any) -> Sequence[Any]:
    """pandas marks a missing value of any type as NaN, NA or NaT. Only among floats is NaN kept."""
    dtype = str(series.dtype).lower()
    if not str(series.dtype).startswith("float") and series.hasnans:
        series = series.astype(object).where(series.notna(), None)
    return _shortest(series.tolist(), dtype) if dtype in _NARROW else list(series.tolist())


def _arrow_cells(column: Any) -> Sequence[Any]:
    dtype = {"float": "float32", "halffloat": "float16"}.get(str(column.type))
    return _shortest(column.to_pylist(), dtype) if dtype else list(column.to_pylist())


def _polars_cells(series: Any) -> Sequence[Any]:
    dtype = str(series.dtype).lower()
    return _shortest(series.to_list(), dtype) if dtype in _NARROW else list(series.to_list())


def _listed(cells: Any) -> Any:
    """Turn an array, or one of its numbers, into Python's values. Anything else stays."""
    if not hasattr(cells, "tolist"):
        return cells
    dtype = str(getattr(cells, "dtype", "")).removeprefix("torch.")
    return _shortest(cells.tolist(), dtype) if dtype in _NARROW else cells.tolist()


def _shortest(values: Any, dtype: str) -> Any:
    """Give narrow floats the digits that they are printed with: 0.12, not 0.11999999731779099."""
    import numpy as np

    wide = np.array(values, dtype).astype(str).astype(float)
    return np.where(np.equal(np.array(values, object), None), None, wide).tolist()  # type: ignore[call-overload]


def _plain(cells: Iterable[Any]) -> Iterable[Any]:
    if _PLAIN.issuperset(map(type, cells)):
        return cells
    return [_listed(cell) if getattr(cell, "shape", None) == () else cell for cell in cells]


def _column(cells: Iterable[Any]) -> list[Any]:
    return list(_plain(list(_listed(cells))))
