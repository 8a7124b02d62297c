"""Tells a page what has changed in a project's catalog since it last asked."""

import gzip
import math
import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import stepwell
from stepwell_integrations.dashboard import documents, run_facts
from stepwell_integrations.dashboard.key_catalog import KeyCatalog

# A crash changes no file, and a coarse clock can hide a write. So unchanged files are trusted only
# this long, until a second reading has found that nothing runs.
_TRUSTED_SECONDS = 5.0
_LARGE = 20_000  # entries, of which a run has three
_RECENT_SECONDS = 60.0
_FEW_RUNS = 100  # of an edit, that are quicker to read singly


class _Opening(NamedTuple):
    """The whole catalog, as a new page is sent it."""

    gzipped: bytes
    edition: int
    files: object
    made_at: float


class _Listing(NamedTuple):
    """The runs and their summaries, as the catalog was last made from them."""

    snapshot: stepwell.ProjectSnapshot  # closed
    summaries: dict[str, Any]
    files: object


class _Edit(NamedTuple):
    runs: list[str] | None  # those that it touched, if that is known
    before: object  # the files
    after: object


class _Section:
    """Remembers in which edition each entry last changed. A removed entry stays, as None."""

    def __init__(self) -> None:
        self.edition = 0
        self.latest: dict[str, Any] = {}
        self._entries: dict[str, tuple[int, Any]] = {}

    def update(self, entries: dict[str, Any], edition: int) -> None:
        if entries is not self.latest:
            self._note(dict.fromkeys(self.latest) | entries, edition)
            self.latest = entries

    def amend(self, entries: dict[str, Any], edition: int) -> None:
        """Change only these entries."""
        self._note(entries, edition)
        self.latest = self.latest | entries

    def _note(self, entries: dict[str, Any], edition: int) -> None:
        for key, entry in entries.items():
            # As text, because NaN differs from itself and True does not differ from 1.
            if key not in self._entries or repr(self._entries[key][1]) != repr(entry):
                self._entries[key], self.edition = (edition, entry), edition

    def since(self, known: int) -> dict[str, Any]:
        entries = self._entries.items() if self.edition > known else ()
        return {key: entry for key, (changed, entry) in entries if changed > known}


class Feed:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._name = os.urandom(4).hex()  # a restarted server must not trust an old cursor
        self._edition = 0
        self._keys = KeyCatalog()
        self._sections: dict[str, _Section] = defaultdict(_Section)
        self._files: object = None
        self._last_edit = object()
        self._edits: deque[_Edit] = deque(maxlen=_FEW_RUNS)  # since the last poll
        self._trusted_until = 0.0
        self._is_large = False
        self._opening: _Opening | None = None
        self._listing: _Listing | None = None

    def opening(self, project: stepwell.Project) -> bytes:
        """Give the whole catalog as gzipped JSON.

        Of a large project it may be a recent edition. The page's next poll brings it up to date.
        """
        held = self._opening
        if held and self._is_large:
            is_recent = time.monotonic() < held.made_at + _RECENT_SECONDS
            if is_recent or held.files == self._state_of(project):
                return held.gzipped
        with self._lock:
            self._refresh(project)
            if held and held.edition == self._edition:
                gzipped = held.gzipped
            else:
                gzipped = gzip.compress(documents.encode(self._changes(-1)), 5)
            self._opening = _Opening(gzipped, self._edition, self._files, time.monotonic())
        return gzipped

    def since(self, project: stepwell.Project, cursor: str) -> dict[str, Any] | None:
        """None if nothing has changed."""
        name, _, edition = cursor.partition("-")
        known = int(edition) if name == self._name and edition.isdecimal() else -1
        with self._lock:
            if not self._amend(project) or known < 0:
                self._refresh(project)
            return None if known == self._edition else self._changes(known)

    def results(
        self, project: stepwell.Project, runs: list[str], keys: list[str] | None, many: bool = False
    ) -> dict[str, Any]:
        """Give the runs' results. While the project is unchanged, no run is summarised again.

        Of `many` runs, one that has just been deleted is left out and fails no other.
        """
        held = self._listing
        if (
            held
            and held.files == self._state_of(project)
            and all(run in held.summaries for run in runs)
        ):
            summaries = {run: held.summaries[run] for run in runs}
            return run_facts.results(held.snapshot, keys, summaries)
        with project.snapshot(None if many else runs) as snapshot:
            return run_facts.results(snapshot, keys)

    @contextmanager
    def editing(self, project: stepwell.Project, runs: list[str] | None) -> Iterator[None]:
        """See to it that whoever edits the project is not then sent what it held before.

        `runs` are those whose labels or place in the bin change, if nothing else does but views.
        """
        before = self._state_of(project)
        try:
            yield
        finally:  # without the lock, which a reading holds
            self._last_edit, self._opening = object(), None
            self._edits.append(_Edit(runs, before, self._state_of(project)))

    def _amend(self, project: stepwell.Project) -> bool:
        """Put small edits into a large catalog without reading every run. False if none was."""
        edits = [self._edits.popleft() for _ in range(len(self._edits))]
        ids = {run for edit in edits for run in edit.runs or ()}
        is_small = len(ids) <= _FEW_RUNS and all(edit.runs is not None for edit in edits)
        if not (edits and is_small and self._is_large):
            return False
        listed = self._sections["runs"].latest
        if not all(listed.get(run) for run in ids):
            return False
        edition = self._edition + 1
        gone = dict.fromkeys(ids & {run["id"] for run in documents.bin_of(project)})
        try:
            runs = {i: run_facts.relabelled(listed[i], project.run(i)) for i in ids - gone.keys()}
        except stepwell.NotFoundError:
            return False
        counts = {"binChecksum": documents.bin_checksum(project)}
        amended: dict[str, dict[str, Any]] = {"runs": runs | gone, "counts": counts}
        amended |= {"progress": gone, "numbers": gone}
        for name, entries in amended.items():
            self._sections[name].amend(entries, edition)
        for name in documents.SECTIONS:
            self._sections[name].update(project.section(name), edition)
        self._edition = max(section.edition for section in self._sections.values())
        for edit in edits:
            if edit.before == self._files:  # a write during the edit waits for the next reading
                self._files = edit.after
        self._trusted_until = min(self._trusted_until, time.monotonic() + _TRUSTED_SECONDS)
        return True

    def _state_of(self, project: stepwell.Project) -> object:
        files = (f"{project.dir}/{project.name}{end}" for end in (".db", ".db-wal"))
        return [self._last_edit, *map(_written, files)]

    def _changes(self, known: int) -> dict[str, Any]:
        each = ((name, section.since(known)) for name, section in self._sections.items())
        changes = {name: entries for name, entries in each if entries}
        return {"cursor": f"{self._name}-{self._edition}", "whole": known < 0, **changes}

    def _refresh(self, project: stepwell.Project) -> None:
        files = self._state_of(project)
        if files == self._files and time.monotonic() < self._trusted_until:
            return
        with project.snapshot() as snapshot:
            summaries = snapshot.summaries()
            catalog = documents.catalog(snapshot, summaries, self._keys)
            for name, entries in catalog.items():
                self._sections[name].update(entries, self._edition + 1)
            is_settled = files == self._files and all(r.status != "running" for r in snapshot.runs)
        self._listing = _Listing(snapshot, summaries, files)  # other threads use it, so once closed
        self._edition = max(section.edition for section in self._sections.values())
        self._files, self._is_large = files, sum(map(len, catalog.values())) >= _LARGE
        self._trusted_until = math.inf if is_settled else time.monotonic() + _TRUSTED_SECONDS


def _written(path: str) -> tuple[int, int] | None:
    """Merely opening a database makes an empty log."""
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return (facts.st_size, facts.st_mtime_ns) if facts.st_size else None
