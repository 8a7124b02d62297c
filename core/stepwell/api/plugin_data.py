"""The part of `Project` that reads what plugins have stored with `record` and `update_section`."""

from typing import Any, NamedTuple

from stepwell.kernel.records.decoding import decode, restore_floats
from stepwell.kernel.state import sections
from stepwell.kernel.state.registry import NO_RUN
from stepwell.reading.source import Source


class StoredRecord(NamedTuple):
    place: int  # in this database. Pass it as `after` to read on from there
    step: int  # the run's next step at the time
    timestamp: str
    fields: dict[str, Any]


class PluginData:
    _source: Source

    def records(self, kind: str, run: Any, after: int = 0) -> list[StoredRecord]:
        """Read a run's records of one kind, in the order in which they were made."""
        query = """SELECT r.id, step, timestamp, payload, attempt_id FROM stepwell_records r
            LEFT JOIN stepwell_writers ON writer_id = substr(log_id, 1, 16)
            WHERE run_id = ? AND kind = ? AND r.id > ? ORDER BY timestamp, log_id"""
        with self._source.open() as reading:
            found = reading.find(run)
            rows = reading.db.execute(query, [found.id, kind, after]).fetchall()
        order = {attempt.id: place for place, attempt in enumerate(found.attempts)}
        rows.sort(key=lambda row: order.get(row[-1], -1))
        return [StoredRecord(row[0], row[1], row[2], decode(row[3])) for row in rows]

    def section(self, name: str, run: Any = None) -> dict[str, Any]:
        """Read a section of a run's state, or without a run the project's own."""
        with self._source.open() as reading:
            owner = NO_RUN if run is None else reading.find(run).id
            return dict(restore_floats(sections.load(reading.db, owner, name)[0]))
