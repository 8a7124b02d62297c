"""The part of `Project` that reads the tables of one key as one table."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from stepwell.api.answers import Runs
from stepwell.reading.filters import page_of, parse_filter, parse_order
from stepwell.reading.source import Source

if TYPE_CHECKING:
    import pyarrow as pa

    from stepwell.features.media.logged_tables import LoggedTable, TablePage
    from stepwell.features.media.table_alignment import AlignedPage, SortSide


class LoggedTables:
    _source: Source

    def logged_table(
        self,
        key: str,
        run: Runs = None,
        *,
        where: str | None = None,
        search: str | None = None,
        sort: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> "pa.Table":
        """Read the rows of every `Table` under a key, after `run_id`, `run_name` and `step`.

        `where` is a filter such as `reward>0.9`, and `sort` a column, with `-` for highest first.
        """
        wanted, order, part = parse_filter(where, search), parse_order(sort), page_of(limit, offset)
        with self._logged(key, run) as table:
            rows = table.matching(wanted).nonzero()[0]
            return table.arrow(table.in_order(rows, order, part.stop)[part])

    def logged_page(
        self,
        key: str,
        run: Runs = None,
        *,
        where: str | None = None,
        search: str | None = None,
        sort: str | None = None,
        limit: int | None = 50,
        offset: int = 0,
    ) -> "TablePage":
        """Read some rows of `logged_table` as Python's values, and count all that match."""
        from stepwell.features.media.logged_tables import TablePage

        wanted, order, part = parse_filter(where, search), parse_order(sort), page_of(limit, offset)
        with self._logged(key, run) as table:
            rows = table.matching(wanted).nonzero()[0]
            values = table.values(table.in_order(rows, order, part.stop)[part])
            return TablePage(table.columns, values, len(rows), table.length)

    def aligned_page(
        self,
        key: str,
        by: str,
        run: Runs = None,
        *,
        steps: Iterable[int] = (),
        where: str | None = None,
        search: str | None = None,
        sort: str | None = None,
        side: "SortSide" = 0,
        limit: int | None = 50,
        offset: int = 0,
    ) -> "AlignedPage":
        """Set the rows of runs or steps side by side, for each value of the column `by`.

        `sort` goes by one `side`, or by the "change" from the first side to the last.
        """
        from stepwell.features.media.table_alignment import Alignment

        wanted, order, part = parse_filter(where, search), parse_order(sort), page_of(limit, offset)
        listed = list(steps) if isinstance(steps, Iterable) else [steps]
        with self._logged(key, run) as table:
            return Alignment(table, str(by), listed, wanted).page(order, side, part)

    @contextmanager
    def _logged(self, key: str, run: Runs) -> Iterator["LoggedTable"]:
        from stepwell.features.media.logged_tables import LoggedTable

        with (
            self._source.open() as reading,
            closing(LoggedTable(reading, reading.find_all(run), str(key))) as table,
        ):
            yield table
