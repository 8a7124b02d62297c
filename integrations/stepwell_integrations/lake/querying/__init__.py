"""Read-only SQL over every project of a lake."""

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


def query(
    place: str | PathLike[str],
    sql: str,
    engine: str = "duckdb",
    master: str | None = None,
    projects: Iterable[str] | None = None,
) -> "pa.Table":
    """Run one SELECT on a lake, in a folder or a bucket, with "duckdb" or "spark".

    Spark runs on `master`, or else in this process's session, or else on this machine.
    """
    from stepwell_integrations.lake.querying.answers import Question

    chosen = [projects] if isinstance(projects, str) else projects
    return Question(str(place), sql, engine, master, None if chosen is None else [*chosen]).table()
