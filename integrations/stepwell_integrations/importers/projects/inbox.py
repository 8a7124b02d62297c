"""Trackio's inbox, which holds rows in place of the database on a network file system."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from stepwell_integrations.importers.projects.merging import Rows, inside

_KINDS = {"metrics": "metric", "configs": "metric", "system_metrics": "system_metric"}
_KINDS["alerts"] = "alert"


class Inbox:
    def __init__(self, folder: Path) -> None:
        fragments = inside(folder, "inbox").glob("*/*.jsonl")
        self._files = sorted(f for f in fragments if f.resolve().is_relative_to(folder.resolve()))

    def projects(self) -> set[str]:
        return {entry["project"] for entry in self._entries()}

    def records(self, project: str, table: str) -> Iterator[dict[str, Any]]:
        entries = (
            entry
            for entry in (self._entries() if table in _KINDS else ())
            if (entry["project"], entry.get("kind")) == (project, _KINDS[table])
        )
        if table != "configs":
            return entries
        latest = {entry["run_id"]: entry for entry in entries if entry.get("config")}
        return iter(latest.values())

    def rows(self, project: str, table: str) -> Iterator[Rows]:
        records = self.records(project, table)
        fields = ("run_id", "run_name", "step", "timestamp", "metrics", "log_id")
        while batch := list(islice(records, 8000)):
            yield Rows._make([record.get(field) for record in batch] for field in fields)

    def _entries(self) -> Iterator[dict[str, Any]]:
        for file in self._files:
            for line in file.read_bytes().splitlines():
                with suppress(ValueError, LookupError, TypeError):  # as Trackio does
                    entry = json.loads(line)
                    # The name that Trackio gives the project's files.
                    project = re.sub(r"[^\w-]", "", entry["project"]) or "default"
                    ids = {"run_id": entry.get("run_id") or entry["run"], "run_name": entry["run"]}
                    yield {**entry, **ids, "project": project}
