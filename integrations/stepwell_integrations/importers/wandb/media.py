"""Turns W&B's media, tables and histograms into Stepwell's, from the files beside a run's log."""

import json
import os
import re
from itertools import zip_longest
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.importers.skipping import Skipped

_FILES = {
    "image-file": stepwell.Image.TYPE,
    "audio-file": stepwell.Audio.TYPE,
    "video-file": stepwell.Video.TYPE,
    "html-file": stepwell.Html.TYPE,
}
_LISTS = ("audio", "videos", "html")  # a list is under the key that its type names
_TABLES = ("table-file", "incremental-table-file")
_MAX_TABLE_BYTES = 32 << 20
_CLIENTS_FILES = (
    r"(media|code)/.*|config\.yaml|output\.log|requirements\.txt|conda-environment\.yaml"
    r"|wandb-[a-z]+\.jsonl?|(upstream_)?diff(_\w+)?\.patch"
)
_ABSENT = "value(s) whose file is not in the run's folder"
_LEFT_OUT: Any = object()


class Media:
    def __init__(self, log: Path, intake: stepwell.Intake, run_id: str, skipped: Skipped) -> None:
        self._folder = Path(os.path.realpath(log.parent), "files")
        self._intake = intake
        self._run_id = run_id
        self._skipped = skipped
        self._room = 0  # for the tables of one row, in bytes

    def converted(self, values: dict[str, Any], step: int) -> dict[str, Any]:
        """Convert the rich values at any depth, and leave out those that cannot be had."""
        self._room = _MAX_TABLE_BYTES
        return self._members(values, step)

    def add_saved_files(self, replace: bool) -> None:
        """Go by the folder: a file that the program wrote into `run.dir` has no record."""
        for folder, _, names in os.walk(self._folder):
            within = Path(folder).relative_to(self._folder)
            for name in sorted(names):
                if re.fullmatch(_CLIENTS_FILES, path := (within / name).as_posix()):
                    continue
                if file := self._file(path, "saved file(s) that are only links"):
                    try:
                        self._intake.add_media(f"files/{self._run_id}/{path}", file, replace)
                    except stepwell.UsageError:
                        self._skipped.add("saved file(s) whose names cannot be stored", repr(path))

    def _members(self, values: dict[str, Any], step: int) -> dict[str, Any]:
        pairs = ((key, self._value(value, step)) for key, value in values.items())
        return {key: value for key, value in pairs if value is not _LEFT_OUT}

    def _value(self, value: Any, step: int) -> Any:
        if type(value) is list:
            items = (self._value(item, step) for item in value)
            return [None if item is _LEFT_OUT else item for item in items]
        if type(value) is not dict:
            return value
        match value:
            case {"_type": "histogram", "bins": list(bins), "values": list(counts)}:
                return {"_type": stepwell.Histogram.TYPE, "bins": bins, "values": counts}
            case {"_type": "images/separated", "filenames": list(names)}:
                pairs = zip_longest(names, (value.get("captions") or [])[: len(names)])
                images = [{"_type": "image-file", "path": n, "caption": c} for n, c in pairs]
                return self._value(images, step)
            case {"_type": str(kind)} if kind in _LISTS and type(value.get(kind)) is list:
                return self._value(value[kind], step)
            case {"_type": str(kind), "path": str(name)} if kind in _FILES:
                return self._stored(_FILES[kind], name, value, step)
            case {"_type": str(kind), "path": str(name)} if kind in _TABLES:
                return self._table(name)
            case {"_type": str(kind), "sha256": _} | {"_type": str(kind), "filenames": _}:
                self._skipped.add("value(s) of kinds that Stepwell lacks", kind)
                return _LEFT_OUT
        return self._members(value, step)

    def _stored(self, kind: str, name: str, value: dict[str, Any], step: int) -> Any:
        if (file := self._file(name)) is None:
            return _LEFT_OUT
        if value.keys() & {"masks", "boxes"}:
            self._skipped.add("set(s) of masks or boxes", f"those of {name}")
        ending = file.suffix if file.suffix[1:].isalnum() else ""
        stored = f"{self._intake.stable_id(self._run_id, name, value.get('sha256'))}{ending}"
        folder = self._intake.stable_id(self._run_id)[:16]  # a run's name can change as it goes
        path = self._intake.add_media(f"{folder}/{step}/{stored}", file)
        return {"_type": kind, "file_path": path, "caption": value.get("caption")}

    def _table(self, name: str) -> Any:
        if (file := self._file(name)) is None:
            return _LEFT_OUT
        try:
            self._take_room(file.stat().st_size)
            table = json.loads(file.read_bytes())
            columns, data = list(map(str, table["columns"])), table["data"]
            self._take_room(len(data) * sum(len(name) + 8 for name in columns))  # for the names
            rows = [dict(zip(columns, row, strict=True)) for row in data]
        except (ValueError, TypeError, KeyError, RecursionError):
            self._skipped.add("table(s) that are damaged or too large", name)
            return _LEFT_OUT
        return {"_type": stepwell.Table.TYPE, "_value": rows}

    def _take_room(self, size: int) -> None:
        if size > self._room:
            raise ValueError
        self._room -= size

    def _file(self, name: str, otherwise: str = _ABSENT) -> Path | None:
        """Find a file, unless its path or a link leads out of the run's folder."""
        given = self._folder / name.replace("\\", "/")
        if os.path.isfile(given) and os.access(given, os.R_OK):
            file = Path(os.path.realpath(given))
            if file.is_relative_to(self._folder):
                return file
        self._skipped.add(otherwise, repr(name))
        return None
