"""Reads a file that is one JSON object."""

import json
from pathlib import Path
from typing import Any

import stepwell

_MAX_BYTES = 512 << 20


def read_document(file: Path, listing: str, writer: str) -> dict[str, Any]:
    """`listing` is the key of the list of objects that `writer` puts in such a file."""
    if file.stat().st_size > _MAX_BYTES:
        raise stepwell.UsageError(f"{file} is larger than the {_MAX_BYTES >> 20} MB allowed.")
    try:
        document = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise stepwell.UsageError(f"{file} is not valid JSON: {error}.") from None
    items = document.get(listing) if isinstance(document, dict) else None
    if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        raise stepwell.UsageError(f"{file} has no list {listing!r}, as {writer} writes it.")
    return dict(document)
