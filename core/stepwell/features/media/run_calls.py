"""What a run does with rich values and saved files."""

import json
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import orjson

from stepwell.features.media.base import RichValue, Save
from stepwell.features.media.folder import media_folder, store_media
from stepwell.features.media.owners import note_owner
from stepwell.features.media.records import SAVED
from stepwell.features.media.saving import PathLike, own_folder, save_files
from stepwell.features.media.table import Table
from stepwell.kernel.records.encoding import Encoder, encode_quickly
from stepwell.kernel.tracking.live_run import LiveRun


class MediaCalls(LiveRun):
    @property
    def dir(self) -> str:
        """A folder for this run's own files, as in W&B. They count as saved files."""
        return str(own_folder(self._location, self.id))

    def save(
        self, glob_str: PathLike, base_path: PathLike | None = None, policy: str = "now"
    ) -> list[str]:
        """Copy the matching files, as they are now, into `dir`. Returns the copies."""
        copies = save_files(self._location, glob_str, base_path, self.id)
        if self._attempt.destination:
            root = media_folder(self._location)
            names = [Path(copy).relative_to(root).as_posix() for copy in copies]
            self._record(SAVED, json.dumps({"names": names}).encode())
        return copies

    def _rich_encoder(self, cls: type, step: int, is_metric: bool) -> Encoder | None:
        if RichValue not in cls.__mro__:
            return None
        return partial(_stored_quickly if is_metric else _stored, Save(self._store_media, step))

    @cached_property
    def _store_media(self) -> Callable[[int, bytes | Path, str], str]:
        """Store under the run's first name, by which `gc` knows the folder of a live run."""
        note_owner(self._location, self._attempt.id)
        return partial(store_media, self._location, self._attempt.run_name)


def _stored(save: Save, value: RichValue) -> dict[str, Any]:
    return value.stored(save)


def _stored_quickly(save: Save, value: RichValue) -> dict[str, Any]:
    """Store a value, sparing a table's ordinary rows the walk over each cell."""
    fields = value.stored(save)
    if isinstance(value, Table):
        fields["_value"] = [
            orjson.Fragment(payload) if (payload := encode_quickly(row)) else row
            for row in fields["_value"]
        ]
    return fields
