"""Finds where a run stands in a lake, so that another machine can continue or fork it."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from stepwell.plugin_api.remotes import MergedState
from stepwell.plugin_api.remotes.columns import to_numpy
from stepwell_integrations.importers.clock import iso_from_micros
from stepwell_integrations.lake import catalog, encoding, layout, states
from stepwell_integrations.lake.layout import DataFile
from stepwell_integrations.lake.store import Store

Row = tuple[str, int, str]  # its log id, step and time


def find_run(store: Store, project: str, id: str | None, name: str | None) -> dict[str, Any] | None:
    """Answer `Remote.find_run`, for the run with this id, or else the latest of this name."""
    if id is None:
        named = [each.run for each in catalog.runs(store, project) if each.run.name == name]
        id = next((run.id for run in reversed(named) if not run.binned_at), None)
    if not (found := id and catalog.found_for(store, project, id)):
        return None
    for entry, state in found.items():
        # An old export's only attempt is made up, for its status.
        if entry.name.endswith(".parquet") and len(states.attempts_in(state.records)) < 2:
            found[entry] = state._replace(records=[r for r in state.records if r.kind != "attempt"])
    with MergedState(project) as merged:
        states.merge_into(merged, found)
        run = merged.runs()[str(id)]
        cuts = set(merged.hidden_from(run).values())

        def read() -> list[Row]:
            files = layout.data_files(store, "metrics", project, run.id)
            return [row for file in files for row in _last_rows(store, file, cuts)]

        return merged.find_run(run, layout.despite_merges(read))


def _last_rows(store: Store, file: DataFile, cuts: Collection[int]) -> Iterator[Row]:
    """Give a file's row of the highest step, and of the highest below each `from_step`."""
    if file.rows is not None and file.stream != layout.OTHER and all(file.step < c for c in cuts):
        yield f"{file.stream}-{file.last:012d}", file.step, ""
        return
    if file.rows is not None and not cuts:
        yield file.name, file.step, ""
        return
    piece = encoding.piece_in(file, store.get(file.name))
    steps, times = (to_numpy(piece.column(name)) for name in ("step", "time"))
    for below in (np.arange(len(steps)), *(np.flatnonzero(steps < cut) for cut in cuts)):
        if len(below):
            at = int(below[steps[below].argmax()])
            [time] = iso_from_micros(times[[at]])
            yield piece.rows["id"][at].as_py(), int(steps[at]), time
