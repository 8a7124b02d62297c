"""Many curves in one request, for a viewer that asks again and again."""

import zlib
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from stepwell.kernel.errors import UsageError
from stepwell.kernel.state.runs import StoredRun
from stepwell.reading.reader import Reader

if TYPE_CHECKING:
    import pyarrow as pa

Steps = tuple[float | None, float | None]  # the first and the last, either of which may be open

Series = dict[str, "pa.Table"]  # by key

_FEWEST_POINTS = 5  # one bucket
_RECENT_BYTES = 32 << 20
_TABLE_BYTES = 2000  # beside its values


class RunCurves(NamedTuple):
    version: str  # of this run's answer to this question
    series: Series  # for the keys that the run has


class _Recent:
    """Downsampled answers. When it is full it starts afresh, which needs no lock."""

    def __init__(self) -> None:
        self._answers: dict[object, Series] = {}
        self._size = 0

    def get(self, question: object) -> Series | None:
        return self._answers.get(question)

    def put(self, question: object, series: Series) -> None:
        size = sum(table.get_total_buffer_size() + _TABLE_BYTES for table in series.values())
        self._size += size + _TABLE_BYTES
        if self._size > _RECENT_BYTES:
            self._answers, self._size = {}, 0
        else:
            self._answers[question] = series


_recent = _Recent()


def check_max_points(max_points: int | None) -> None:
    if max_points is not None and (type(max_points) is not int or max_points < _FEWEST_POINTS):
        raise UsageError(f"max_points is a whole number from {_FEWEST_POINTS}, not {max_points!r}.")


def changed_curves(
    reader: Reader,
    runs: Sequence[StoredRun],
    keys: Sequence[str] | None,
    max_points: int | None,
    steps: Steps | None,
    known: Collection[str],
) -> dict[str, RunCurves]:
    check_max_points(max_points)
    table, versions = reader.table, {}
    for run in runs:
        question = zlib.crc32(
            ascii([run.id, table.name, reader.meaning, keys, max_points, steps]).encode()
        )
        if (version := f"{reader.version(run)}-{question:08x}") not in known:
            versions[run.id] = version
    found = {run_id: _recent.get((table.folder, run_id, v)) for run_id, v in versions.items()}
    missing = [run for run in runs if run.id in found and found[run.id] is None]
    for run_id, series in _read(reader, missing, keys, max_points, steps).items():
        found[run_id] = series
        if max_points is not None:
            _recent.put((table.folder, run_id, versions[run_id]), series)
    return {run_id: RunCurves(versions[run_id], dict(each or {})) for run_id, each in found.items()}


def _read(
    reader: Reader,
    runs: Sequence[StoredRun],
    keys: Sequence[str] | None,
    max_points: int | None,
    steps: Steps | None,
) -> dict[str, Series]:
    found: dict[str, Series] = {run.id: {} for run in runs}
    for curves in reader.batches(runs):
        from stepwell.reading import tables

        chosen = curves.keys.addresses if keys is None else curves.expanded(keys)
        for key, by_run in curves.each(chosen):
            for run_id, curve in by_run.items():
                found[run_id][key] = tables.series(curves, curve, max_points, steps)
    return found
