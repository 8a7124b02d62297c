"""Decodes the values in W&B's records: rows, changes to nested keys, and system metrics."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from stepwell_integrations.importers.wandb.messages import ItemisedRecord

_MAX_DEPTH = 60
_LONG_INTEGER = re.compile(r",-?\d{19}")  # orjson would round it

# A system metric's name in W&B, its name here, and how many of its units make one of ours.
_SYSTEM_METRICS = [
    (r"memory(_percent)?", "memory/percent", 1),
    (r"proc\.memory\.availableMB", "memory/available", 1024),
    (r"proc\.memory\.rssMB", "process/memory", 1024),
    (r"proc\.cpu\.threads", "process/threads", 1),
    (r"cpu", "process/cpu_share", 1),
    (r"cpu\.(\d+)\.cpu_percent", r"cpu/\1/utilization", 1),
    (r"gpu\.(\d+)\.gpu", r"gpu/\1/utilization", 1),
    (r"gpu\.(\d+)\.memory", r"gpu/\1/memory_utilization", 1),
    (r"gpu\.(\d+)\.memoryAllocated", r"gpu/\1/memory_usage", 100),
    (r"gpu\.(\d+)\.memoryAllocatedBytes", r"gpu/\1/allocated_memory", 1 << 30),
    (r"gpu\.(\d+)\.temp", r"gpu/\1/temp", 1),
    (r"gpu\.(\d+)\.powerWatts", r"gpu/\1/power", 1),
    (r"gpu\.(\d+)\.powerPercent", r"gpu/\1/power_percent", 1),
]


def flat_row(columns: Any) -> dict[str, Any] | None:
    """Decode a row in one call, if it holds only what strict JSON has, and nothing nested."""
    keys, texts = columns.paths[:] or columns.keys[:], columns.json[:]
    listed = ",".join(["0", *texts])
    if len(keys) == len(texts) and not ("[" in listed or "{" in listed):
        with suppress(ValueError):
            if not _LONG_INTEGER.search(listed):
                return dict(zip(keys, orjson.loads(f"[{listed}]")[1:], strict=True))
    return None


def any_row(record: bytes) -> dict[str, Any]:
    """Decode a row item by item. The client writes them in no fixed order."""
    found, row = ItemisedRecord.FromString(record).row, {}
    if found.HasField("step"):
        row["_step"] = found.step.number
    for cell in sorted(found.items, key=path_of):
        typed = [*cell.boolean, *cell.integer, *cell.number, *cell.text]
        value = typed[0] if typed else json.loads(cell.json or cell.other or "null")
        put(row, path_of(cell), value)
    return row


def path_of(item: Any) -> list[str]:
    if len(item.path) > _MAX_DEPTH:
        raise ValueError("a key is nested too deeply")
    return item.path[:] or [item.key]


def check_depth(path: Sequence[str], value: Any) -> None:
    level = [value]
    for _ in range(_MAX_DEPTH + 1 - len(path)):
        inside = (
            each.values() if type(each) is dict else each
            for each in level
            if type(each) in (dict, list)
        )
        if not (level := [item for items in inside for item in items]):
            return
    raise ValueError("a value is nested too deeply")


def put(values: dict[str, Any], path: Sequence[str], value: Any) -> None:
    for key in path[:-1]:
        if type(values.get(key)) is not dict:
            values[key] = {}
        values = values[key]
    values[path[-1]] = value


def remove(values: Any, path: Sequence[str]) -> None:
    for key in path[:-1]:
        if type(values := values.get(key)) is not dict:
            return
    values.pop(path[-1], None)


def system_row(items: Iterable[Any]) -> dict[str, Any]:
    """Decode a sample. What Stepwell also measures gets its name and unit."""
    row = {}
    for item in items:
        (name, units), value = _system_name(item.key), json.loads(item.json)
        row[name] = value if units == 1 else value / units
    return row


@lru_cache(4096)
def _system_name(key: str) -> tuple[str, int]:
    for pattern, name, units in _SYSTEM_METRICS:
        if found := re.fullmatch(pattern, key):
            return found.expand(name), units
    return key, 1
