"""Reads a run's state back as the records that would make it again."""

import sqlite3
from collections.abc import Iterator

from stepwell.kernel.records.stream import ATTEMPT, Records
from stepwell.kernel.state import attempts, sections
from stepwell.kernel.state.registry import NO_RUN


def stored_state(db: sqlite3.Connection, run_id: str) -> Iterator[Records]:
    """A stored run's attempts and sections, and the project's own sections."""
    for news in attempts.news_of(db, run_id):
        yield Records.one(ATTEMPT, news)
    for owner in (run_id, NO_RUN):
        for name in sections.names(db, owner):
            yield from sections.as_records(name, *sections.load(db, owner, name), owner == NO_RUN)
