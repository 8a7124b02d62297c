"""Many curves in one request, for a viewer that asks again and again."""

import zlib
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from stepwell.errors import UsageError
from stepwell.reading.cache.table import CachedTable
from stepwell.reading.runs import StoredRun
from stepwell.reading.summaries import version_of

if TYPE_CHECKING:
    import pyarrow as pa

Steps = tuple[float | None, float | None]  # the first and the last, either of which may be open

_FEWEST_POINTS = 5  # one bucket


class RunCurves(NamedTuple):
    version: str  # of this run's answer to this question
    series: dict[str, "pa.Table"]  # by key, for the keys that the run has


def changed_curves(
    table: CachedTable,
    runs: Sequence[StoredRun],
    keys: Sequence[str] | None,
    max_points: int | None,
    steps: Steps | None,
    known: Collection[str],
) -> dict[str, RunCurves]:
    if max_points is not None and (type(max_points) is not int or max_points < _FEWEST_POINTS):
        raise UsageError(f"max_points is a whole number from {_FEWEST_POINTS}, not {max_points!r}.")
    found = {}
    for run in runs:
        question = zlib.crc32(ascii([run.id, table.name, keys, max_points, steps]).encode())
        if (version := f"{version_of(table, run)}-{question:08x}") not in known:
            found[run.id] = RunCurves(version, {})
    if found:
        from stepwell.reading import tables
        from stepwell.reading.curves import Curves

        curves = Curves(table, [run for run in runs if run.id in found])
        for key in curves.keys if keys is None else keys:
            for run_id, curve in curves.of(key).items():
                found[run_id].series[key] = tables.series(curves, curve, max_points, steps)
    return found
