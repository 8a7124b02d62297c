"""Brings a project's part of the dataset up to date. Nothing is ever deleted from it."""

import tempfile
from pathlib import Path

import stepwell
from stepwell_integrations.exporters.partitioned import facts, parts
from stepwell_integrations.exporters.partitioned.bucket import Bucket, Stamp, opened, shown


def export(snapshot: "stepwell.ProjectSnapshot", to: str) -> list[str]:
    if snapshot.keys is not None:  # it would replace whole files with narrower ones
        raise stepwell.UsageError("A partitioned export holds every key. Choose only runs.")
    if "://" not in to and Path(to).expanduser().resolve() == snapshot.dir.resolve():
        raise stepwell.UsageError(f"{to} is the data folder. Export to another folder.")
    with (
        tempfile.TemporaryDirectory(prefix="stepwell-export-") as scratch,
        opened(to, snapshot.name, Path(scratch)) as bucket,
    ):
        tables = [*parts.COLUMNS, *facts.SCHEMAS]
        bucket.survey(parts.folder_of(table, snapshot.name) for table in tables)
        _send_files(snapshot, bucket)
        for table in parts.COLUMNS:
            parts.send_table(snapshot, table, bucket, Path(scratch))
        bucket.wait()  # a run shows as finished only once all its rows are there
        facts.send(snapshot, bucket, Path(scratch))
    if not bucket.written:
        stepwell.notify(f"{shown(to)} is up to date.")
    return [f"{shown(to)}/{name}" for name in sorted(bucket.written)]


def _send_files(snapshot: "stepwell.ProjectSnapshot", bucket: Bucket) -> None:
    media, blobs = f"media/{snapshot.name}", f"blobs/{snapshot.name}"
    bucket.survey([media, blobs])
    files = {f"{media}/{name}": path for name, path in snapshot.media_files().items()}
    files |= {f"{blobs}/{digest}": path for digest, path in snapshot.artifact_blobs().items()}
    for index, (name, path) in enumerate(files.items()):
        if name.startswith(f"{media}/files/"):  # save() can replace these
            if bucket.lacks(name, stamp := Stamp(0, str(path.stat().st_mtime_ns))):
                bucket.put(name, path, stamp, keep=True)
        elif bucket.lacks_copy(name, path):
            bucket.put(name, path, keep=True)
        snapshot.on_progress("files", index / len(files))
    bucket.wait()  # before the rows that refer to them
