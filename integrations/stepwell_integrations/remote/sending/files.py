"""Sends media, saved files and artifacts."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.remote.client import literal
from stepwell_integrations.remote.errors import RefusedError
from stepwell_integrations.remote.sending.courier import Courier

_MOST_FILES = 200
_SLOWEST_DISK = 10 << 20  # bytes a second, at which the server may store what it has received

Fields = dict[str, Any]
Named = tuple[str, Path]


class _FileCourier(Courier):
    batch_bytes = 64 << 20

    def _upload(
        self, call: str, files: Sequence[Named], entries: list[Fields], **more: Any
    ) -> None:
        paths = [path for _, path in files]
        seconds = sum(path.stat().st_size for path in paths) / _SLOWEST_DISK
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


class MediaCourier(_FileCourier):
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
        if None in files.values():
            self._say_once(f"Some media of run {self.outbox.run_name!r} is gone, and is not sent.")
        for batch in self._batches([(name, path) for name, path in files.items() if path]):
            self._upload("bulk_upload_media", batch, [_media_entry(*each) for each in batch])
            self._sent.update(name for name, _ in batch if not name.startswith("files/"))


def _media_entry(name: str, path: Path) -> Fields:
    with path.open("rb") as file:
        entry = {"path": name, "digest": hashlib.file_digest(file, "sha256").hexdigest()}
    first, _, rest = name.rpartition("/")[0].partition("/")
    if first == "files":
        return {**entry, "run": None, "step": None, "relative_path": rest}
    return {**entry, "run": first, "step": rest or None, "relative_path": None}


class ArtifactCourier(_FileCourier):
    def _send_batch(self) -> bool:
        # Blobs are listed first: they wait for the versions that they were stored with.
        blobs = self.outbox.uploads("artifact_blob", self._after.get("artifact_blob", 0), 10_000)
        if entries := self.outbox.artifacts(self._after.get("artifacts", 0), 1):
            self._deliver("artifacts", [entries[0]["id"]], lambda part: self._send(entries[0]))
        elif blobs:
            digests = [each.name for each in blobs]
            ids = [each.id for each in blobs]
            self._deliver("artifact_blob", ids, lambda part: self._send_blobs(digests[part]))
        return bool(entries or blobs)

    def _send_blobs(self, digests: Sequence[str]) -> bool:
        """Those that the server lacks. False if some of these are no longer here."""
        project, wanted = self.outbox.project, list(dict.fromkeys(digests))
        found = self.client.call("check_artifact_blobs", project=project, digests=wanted)
        present = set(found["present"])
        lacking = [(each, self.outbox.blob(each)) for each in wanted if each not in present]
        for batch in self._batches([(digest, path) for digest, path in lacking if path]):
            entries = [{"digest": digest} for digest, _ in batch]
            self._upload("bulk_upload_artifact_blob", batch, entries, project=project)
        return all(path for _, path in lacking)

    def _send(self, entry: Fields) -> None:
        record, project = entry["record"], self.outbox.project
        is_output = record.get("direction") == "output"
        local_number = self.outbox.version_number(record) if is_output else None
        if is_output:
            if local_number is None:  # overwritten or discarded before its turn came
                return
            files = [each["digest"] for each in record["manifest"] if "ref" not in each]
            if not self._send_blobs(files):
                raise RefusedError(f"Some files of {record['name']!r} are missing from {project}.")
        if self.client.is_stepwell:
            fields = {name: entry[name] for name in ("record", "timestamp", "log_id")}
            stored = self.client.call("stepwell_artifact", **self._run, **fields)
        else:
            stored = self._send_to_trackio(record)
        name, place = record["name"], self.outbox.destination
        if is_output and stored and stored["version"] != local_number:
            stepwell.notify(f"{name}:v{local_number} is {name}:v{stored['version']} on {place}.")
        elif record.get("direction") == "input" and not stored:
            self._say_once(f"{place} lacks the version of {name!r} that was used: no lineage.")

    def _send_to_trackio(self, record: Fields) -> Any:
        run = {"run_name": self.outbox.run_name, "run_id": self.outbox.run_id, "hf_token": None}
        project = record.get("project") or self.outbox.project
        if record.get("direction") == "output":
            names = ("name", "type", "description", "metadata", "manifest", "aliases", "overwrite")
            fields = {name: record[name] for name in names}
            return self.client.call("artifact_log", project=project, **fields, **run)
        if record.get("direction") != "input":
            return self._say_once("A Trackio server cannot move an alias or discard a version.")
        name, digest = literal(record["name"]), literal(record["digest"])
        sql = f"""SELECT v.id FROM artifact_versions v JOIN artifacts a ON a.id = artifact_id
            WHERE name = {name} AND manifest_digest = {digest}"""
        if not self.client.call("get_artifacts", project=project):
            return None
        for row in (rows := self.client.call("query_project", project=project, query=sql)["rows"]):
            self.client.call("log_artifact_use", project=project, version_id=row["id"], **run)
        return rows
