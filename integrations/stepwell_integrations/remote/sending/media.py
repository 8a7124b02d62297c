"""Sends media and saved files."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.remote.sending.channel import Channel

_MOST_FILES = 200
_SLOWEST_DISK = 10 << 20  # bytes a second, at which the server may store what it has received

Named = tuple[str, Path]


class FileChannel(Channel):
    batch_bytes = 64 << 20

    def _upload(
        self, call: str, files: Sequence[Named], entries: list[dict[str, Any]], **more: Any
    ) -> None:
        paths = [path for _, path in files]
        seconds = _seconds_for(files)
        uploads = [
            {**entry, "project": self.outbox.project, "uploaded_file": uploaded}
            for entry, uploaded in zip(entries, self.client.upload(paths), strict=True)
        ]
        self.client.slow_call(call, seconds, {"uploads": uploads, "hf_token": None, **more})

    def _batches(self, files: Sequence[Named]) -> Iterator[list[Named]]:
        batch: list[Named] = []
        size = 0
        for name, path in files:
            size += (more := path.stat().st_size)
            if batch and (size > self.batch_bytes or len(batch) == _MOST_FILES):
                yield batch
                batch, size = [], more
            batch.append((name, path))
        if batch:
            yield batch

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            stepwell.notify(message)

    @cached_property
    def _said(self) -> set[str]:
        return set()


class MediaChannel(FileChannel):
    @cached_property
    def _sent(self) -> set[str]:
        """A table that grows names its earlier images again each time that it is logged."""
        return set()

    def _send_batch(self) -> bool:
        uploads = self.outbox.uploads("media", self._after.get("media", 0), _MOST_FILES)
        if uploads:
            self._deliver("media", [each.id for each in uploads], partial(self._send, uploads))
        return len(uploads) == _MOST_FILES

    def _send(self, uploads: Sequence[Any], part: slice) -> None:
        files = {each.name: each.file for each in uploads[part] if each.name not in self._sent}
        if any(map(_is_code, files)) and not self.client.is_stepwell:  # Trackio's may be public
            files = {name: path for name, path in files.items() if not _is_code(name)}
        if None in files.values():
            self._say_once(f"Some media of run {self.outbox.run_name!r} is gone, and is not sent.")
        for batch in self._batches([(name, path) for name, path in files.items() if path]):
            self.client.got_on(_seconds_for(batch))  # to hash them
            self._upload("bulk_upload_media", batch, [_media_entry(*each) for each in batch])
            self._sent.update(name for name, _ in batch if not name.startswith("files/"))


def _seconds_for(files: Sequence[Named]) -> float:
    return sum(path.stat().st_size for _, path in files) / _SLOWEST_DISK


def _is_code(name: str) -> bool:
    return name.startswith("_code/") and name.endswith(".zip")


def _media_entry(name: str, path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        entry = {"path": name, "digest": hashlib.file_digest(file, "sha256").hexdigest()}
    first, _, rest = name.rpartition("/")[0].partition("/")
    if first == "files":
        return {**entry, "run": None, "step": None, "relative_path": rest}
    return {**entry, "run": first, "step": rest or None, "relative_path": None}
