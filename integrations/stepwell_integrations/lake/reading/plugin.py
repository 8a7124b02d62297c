"""Registers the importer of lakes. Every run imports this module, so the rest is loaded on use."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import stepwell
from stepwell_integrations.lake.address import SCHEMES

_OPTIONS = {
    "source_project": "Which project, of a folder or lake that holds several.",
    "run": "Of a lake: only the runs with this id, name or pattern of names. May be repeated.",
}


@stepwell.hookimpl
def stepwell_importers() -> Mapping[str, stepwell.Importer]:
    description = "a lake, in a folder or at an s3:// URL"
    return {"lake": stepwell.Importer(description, _is_lake, _read, _OPTIONS)}


def _is_lake(place: str) -> bool:
    scheme, is_url, _ = place.partition("://")
    return scheme in SCHEMES if is_url else os.path.isdir(os.path.join(place, "_stepwell"))


def _read(place: str, intake: stepwell.Intake, **options: Any) -> None:
    from stepwell_integrations.lake.reading.importing import read

    read(place, intake, **options)
