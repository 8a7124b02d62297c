"""What a run does with rich values and saved files."""

import json
import os
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, cast

import orjson

from stepwell.features.media.base import RichValue, Save
from stepwell.features.media.folder import media_folder, store_media
from stepwell.features.media.owners import note_owner
from stepwell.features.media.records import SAVED
from stepwell.features.media.rich_values import holds_rich_value
from stepwell.features.media.saving import (
    PathLike,
    absolute_pattern,
    file_state,
    make_copies,
    own_folder,
    restore_file,
    run_at,
    save_files,
    saved_files,
)
from stepwell.features.media.table import Table
from stepwell.kernel.errors import UsageError
from stepwell.kernel.journal.format import ROW
from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.encoding import Encoder, encode_quickly
from stepwell.kernel.records.model import Status
from stepwell.kernel.tracking.live_run import LiveRun

if TYPE_CHECKING:
    from stepwell.features.media.following import FollowedFiles


class MediaCalls(LiveRun):
    @property
    def dir(self) -> str:
        """A folder for this run's own files, as in W&B. They count as saved files."""
        return str(own_folder(self._location, self.id))

    def save(
        self, glob_str: PathLike, base_path: PathLike | None = None, policy: str = "now"
    ) -> list[str]:
        """Copy the matching files into `dir`, and return the copies.

        With the policy "end" they are copied again as the run ends, and with "live" also whenever
        they change.
        """
        if policy not in ("now", "live", "end"):
            raise UsageError(f"policy is 'now', 'live' or 'end', not {policy!r}.")
        if policy == "now" or self.status is not Status.RUNNING:
            return self._note_saved(save_files(self._location, glob_str, base_path, self.id))
        base = os.path.abspath(os.path.expanduser(base_path or "."))
        return self._followed.follow(absolute_pattern(glob_str), base, policy == "live")

    def restore(
        self,
        name: str,
        run_path: str | None = None,
        replace: bool = False,
        root: PathLike | None = None,
    ) -> TextIO:
        """Open a file that this run, or the run `project/id`, saved. It is copied into `root`."""
        location, run_id = self._location, self.id
        if run_path:
            location, run_id = run_at(run_path, self.data_dir, self.project)
        return restore_file(location, run_id, name, root or self.dir, replace)

    def _note_saved(self, copies: list[str]) -> list[str]:
        if self._attempt.destination:
            root = media_folder(self._location)
            names = [Path(copy).relative_to(root).as_posix() for copy in copies]
            self._noted.update((copy, file_state(copy)) for copy in copies)
            self._record(SAVED, json.dumps({"names": names}).encode())
        return copies

    @cached_property
    def _noted(self) -> dict[str, tuple[int, int] | None]:
        """How each saved file stood when it was handed to the server."""
        return {}

    def _send_own_folder(self) -> None:
        """Send what the program wrote into `dir` itself."""
        files = map(str, saved_files(self._location, self.id))
        if new := [file for file in files if self._noted.get(file) != file_state(file)]:
            self._note_saved(new)

    @cached_property
    def _followed(self) -> "FollowedFiles":
        from stepwell.features.media.following import FollowedFiles

        run, location = cast(MediaCalls, self._inner), self._location
        return FollowedFiles(
            location, self.id, lambda copies: run._note_saved(make_copies(location, copies))
        )

    def _before_end(self, timeout: float) -> None:
        if followed := vars(self).pop("_followed", None):
            followed.end()
        if self._remote and self._recorder and not self._recorder.is_guest:
            self._send_own_folder()
        super()._before_end(timeout)

    def _after_fork(self) -> None:
        vars(self).pop("_followed", None)  # the parent follows them
        super()._after_fork()

    def _store_summary(self, changed: Mapping[str, Any], removed: Collection[str]) -> bytes:
        """Rich values get a row too, at the latest step, since galleries and tables read rows."""
        payload = super()._store_summary(changed, removed)
        values = parse(payload) if b'"_type"' in payload else {}
        if rich := {key: value for key, value in values.items() if holds_rich_value(value)}:
            self._record(ROW, dump(rich).encode(), max(self._next_step - 1, 0))
        return payload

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
