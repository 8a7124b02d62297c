"""Tells a page what has changed in a project's catalog since it last asked."""

import os
import threading
import time
from typing import Any

import stepwell
from stepwell_integrations.dashboard import documents

# A crash changes no file, and a coarse clock can hide a write, so the files are not trusted long.
_TRUSTED_SECONDS = 5.0


class Feed:
    """Remembers in which edition each entry last changed. A removed entry stays, as None."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._name = os.urandom(4).hex()  # a restarted server must not trust an old cursor
        self._edition = 0
        self._entries: dict[tuple[str, str], tuple[int, Any]] = {}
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
            changes: dict[str, documents.Fields] = {}
            for (section, key), (changed, entry) in self._entries.items():
                if changed > known:
                    changes.setdefault(section, {})[key] = entry
            return {"cursor": f"{self._name}-{self._edition}", "whole": known < 0, **changes}

    def _refresh(self, project: stepwell.Project) -> None:
        files = [_written(f"{project.dir}/{project.name}{end}") for end in (".db", ".db-wal")]
        if files == self._files and time.monotonic() < self._read_at + _TRUSTED_SECONDS:
            return
        with project.snapshot() as snapshot:
            sections = documents.catalog(snapshot).items()
        current = dict.fromkeys(self._entries) | {
            (section, key): entry for section, entries in sections for key, entry in entries.items()
        }
        changed = {
            key: (self._edition + 1, entry)
            for key, entry in current.items()
            # As text, because NaN differs from itself and True does not differ from 1.
            if key not in self._entries or repr(self._entries[key][1]) != repr(entry)
        }
        self._entries |= changed
        self._edition += bool(changed)
        self._files, self._read_at = files, time.monotonic()


def _written(path: str) -> tuple[int, int] | None:
    """Merely opening a database makes an empty log."""
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return (facts.st_size, facts.st_mtime_ns) if facts.st_size else None
