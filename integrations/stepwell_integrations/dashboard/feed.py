"""Tells a page what has changed in a project's catalog since it last asked."""

import os
import threading
import time
from collections import defaultdict
from typing import Any

import stepwell
from stepwell_integrations.dashboard import documents
from stepwell_integrations.dashboard.key_catalog import KeyCatalog

# A crash changes no file, and a coarse clock can hide a write, so the files are not trusted long.
_TRUSTED_SECONDS = 5.0


class _Section:
    """Remembers in which edition each entry last changed. A removed entry stays, as None."""

    def __init__(self) -> None:
        self.edition = 0
        self._latest: documents.Fields = {}
        self._entries: dict[str, tuple[int, Any]] = {}

    def update(self, entries: documents.Fields, edition: int) -> None:
        if entries is self._latest:
            return
        for key, entry in (dict.fromkeys(self._latest) | entries).items():
            # As text, because NaN differs from itself and True does not differ from 1.
            if key not in self._entries or repr(self._entries[key][1]) != repr(entry):
                self._entries[key], self.edition = (edition, entry), edition
        self._latest = entries

    def since(self, known: int) -> documents.Fields:
        entries = self._entries.items() if self.edition > known else ()
        return {key: entry for key, (changed, entry) in entries if changed > known}


class Feed:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._name = os.urandom(4).hex()  # a restarted server must not trust an old cursor
        self._edition = 0
        self._keys = KeyCatalog(derived=True)
        self._sections: dict[str, _Section] = defaultdict(_Section)
        self._files: object = None
        self._read_at = 0.0

    def since(self, project: stepwell.Project, cursor: str) -> dict[str, Any] | None:
        """None if nothing has changed."""
        name, _, edition = cursor.partition("-")
        known = int(edition) if name == self._name and edition.isdecimal() else -1
        with self._lock:
            self._refresh(project)
            if known == self._edition:
                return None
            each = ((name, section.since(known)) for name, section in self._sections.items())
            changes = {name: entries for name, entries in each if entries}
            return {"cursor": f"{self._name}-{self._edition}", "whole": known < 0, **changes}

    def _refresh(self, project: stepwell.Project) -> None:
        files = [_written(f"{project.dir}/{project.name}{end}") for end in (".db", ".db-wal")]
        if files == self._files and time.monotonic() < self._read_at + _TRUSTED_SECONDS:
            return
        with project.snapshot() as snapshot:
            for name, entries in documents.catalog(snapshot, self._keys).items():
                self._sections[name].update(entries, self._edition + 1)
        self._edition = max(section.edition for section in self._sections.values())
        self._files, self._read_at = files, time.monotonic()


def _written(path: str) -> tuple[int, int] | None:
    """Merely opening a database makes an empty log."""
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return (facts.st_size, facts.st_mtime_ns) if facts.st_size else None
