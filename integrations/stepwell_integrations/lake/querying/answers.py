"""Puts a question to an engine, and gives its answer a form that is the same for both."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

import stepwell
from stepwell.plugin_api.querying import Rows, distinct
from stepwell_integrations.lake.layout import despite_merges
from stepwell_integrations.lake.querying.tables import Batches, Tables, tables_for
from stepwell_integrations.lake.store import Store

Result = TypeVar("Result")

_TRIES = 4
# Spark gets the rows of running runs decoded, which takes ten times their stored bytes.
_LIVE_BYTES = {"duckdb": 1 << 30, "spark": 16 << 20}
_PACKAGES = {"duckdb": "'duckdb>=2'", "spark": "'pyspark>=4'"}


class Question(NamedTuple):
    place: str
    sql: str
    engine: str
    master: str | None
    projects: list[str] | None

    def table(self) -> pa.Table:
        table = self._patiently(pa.Table.from_batches)
        return pa.table([*map(_plain_column, table.columns)], distinct(table.column_names))

    def rows(self) -> Rows:
        """Yield the column names, and then the rows as they come."""
        first, rest = self._patiently(lambda batches: (next(batches), batches))
        yield distinct(first.schema.names)
        with closing(rest):
            for batch in chain([first], rest):
                yield from zip(*map(_printable_column, batch.columns), strict=True)

    def _patiently(self, take: Callable[[Batches], Result]) -> Result:
        """Start again if a writer has merged a file away since it was listed."""
        answer, store = self._engine(), Store(self.place)

        def ask() -> Result:
            with store.explained("read"):
                tables = tables_for(store, self.sql, self.projects, _LIVE_BYTES[self.engine])
            return take(answer(store, tables, self.sql))

        try:
            return despite_merges(ask, _TRIES)
        except FileNotFoundError as error:
            raise stepwell.StoreError(
                f"A file of {store.shown} was gone when read, {_TRIES} times: {error}"
            ) from None

    def _engine(self) -> Callable[[Store, Tables, str], Batches]:
        if self.engine not in _PACKAGES:
            raise stepwell.UsageError(f"The engine is 'duckdb' or 'spark', not {self.engine!r}.")
        if self.master and self.engine != "spark":
            raise stepwell.UsageError("A master is for Spark. Choose that engine too.")
        try:
            if self.engine == "spark":
                from stepwell_integrations.lake.querying import on_spark

                return partial(on_spark.answer, master=self.master)
            from stepwell_integrations.lake.querying import on_duckdb
        except ImportError as error:
            package = _PACKAGES[self.engine]
            raise stepwell.UsageError(
                f"This needs {self.engine}. Run `pip install {package}`. ({error})"
            ) from None
        return on_duckdb.answer


def _plain_column(column: Any) -> Any:
    """Undo what only one engine does: DuckDB's sums are decimals, and each has its name for UTC."""
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz:
        return column.cast(pa.timestamp(kind.unit, "UTC"))
    if pa.types.is_decimal(kind) and kind.scale:
        return column.cast(pa.string()).cast(pa.float64())  # a direct cast does not round well
    if pa.types.is_decimal(kind) or pa.types.is_integer(kind):
        try:
            return column.cast(pa.int64())
        except pa.ArrowInvalid:  # it is too large, and stays exact
            return column
    return column


def _printable_column(column: pa.Array) -> Iterator[Any] | list[Any]:
    values: list[Any] = (column := _plain_column(column)).to_pylist()
    is_plain = column.type in (pa.int64(), pa.float64(), pa.string())
    return values if is_plain else map(_printable, values)


def _printable(value: Any) -> Any:
    """Give a value that JSON has, with times as they are stored in a project."""
    match value:
        case None | int() | float() | str():
            return value
        case datetime():
            return value.isoformat(timespec="microseconds")
        case date():
            return value.isoformat()
        case Decimal():
            return int(value) if value.as_tuple().exponent == 0 else float(value)
        case bytes():
            return value.hex()
        case dict():
            return {key: _printable(each) for key, each in value.items()}
        case list() | tuple():
            return [*map(_printable, value)]
    return str(value)
