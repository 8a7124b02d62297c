"""Sends what a run did with artifacts, in order, each version after its files."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import stepwell
from stepwell.plugin_api.remotes import ArtifactEntry
from stepwell_integrations.remote.client import literal
from stepwell_integrations.remote.errors import RefusedError
from stepwell_integrations.remote.sending.media import FileChannel


class ArtifactChannel(FileChannel):
    @cached_property
    def _spared(self) -> list[ArtifactEntry]:
        """Discards of versions that the server has kept."""
        return []

    def _send_batch(self) -> bool:
        # Blobs are listed first: they wait for the versions that they were stored with.
        blobs = self.outbox.uploads("artifact_blob", self._after.get("artifact_blob", 0), 10_000)
        if entries := self.outbox.artifacts(self._after.get("artifacts", 0), 1):
            self._deliver("artifacts", [entries[0].id], lambda part: self._send(entries[0]))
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

    def _send(self, entry: ArtifactEntry) -> None:
        record, project = entry.record, self.outbox.project
        is_output = record.get("direction") == "output"
        local_number = self.outbox.version_number(record) if is_output else None
        if is_output:
            if local_number is None:  # overwritten or discarded before its turn came
                return
            files = [each["digest"] for each in record["manifest"] if "ref" not in each]
            if not self._send_blobs(files):
                raise RefusedError(f"Some files of {record['name']!r} are missing from {project}.")
        if self.client.is_stepwell:
            # With its number, or else each version that is skipped would shift the later ones.
            stored = self._apply(entry._replace(record={**record, "number": local_number}))
            if record.get("change") != "discard":
                self._discard_again(entry)
            elif stored:
                self._spared.append(entry)
        else:
            stored = self._send_to_trackio(record)
        name, place = record["name"], self.outbox.destination
        if is_output and stored and stored["version"] != local_number:
            stepwell.notify(f"{name}:v{local_number} is {name}:v{stored['version']} on {place}.")
        elif record.get("direction") == "input" and not stored:
            self._say_once(f"{place} lacks the version of {name!r} that was used: no lineage.")

    def _apply(self, entry: ArtifactEntry) -> Any:
        """Returns the version that the record names, if the server then has it."""
        fields = {name: getattr(entry, name) for name in ("record", "timestamp", "log_id")}
        return self.client.call("stepwell_artifact", **self._run, **fields)

    def _discard_again(self, after: ArtifactEntry) -> None:
        """A version whose successor was never sent keeps its aliases there, until they move on."""
        for entry in list(self._spared):
            again = entry._replace(log_id=f"{entry.log_id}:{after.log_id}")
            if entry.record["name"] == after.record["name"] and (
                self.outbox.version_number(entry.record) is not None or not self._apply(again)
            ):
                self._spared.remove(entry)

    def _send_to_trackio(self, record: dict[str, Any]) -> Any:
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
