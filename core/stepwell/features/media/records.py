"""Sees that the files which records name are on disk before them, and follow them to a server."""

import json
from collections.abc import Iterable
from pathlib import Path

from stepwell.features.media import folder
from stepwell.features.media.folder import SAVED_FILES, media_folder, media_values
from stepwell.kernel.records.model import timestamp
from stepwell.kernel.records.stream import Records
from stepwell.kernel.state.registry import Feature, Kind, Target
from stepwell.kernel.storage.location import Location
from stepwell.kernel.storage.schema import JSON_COLUMNS, columns_of

SAVED = "saved_files"  # the kind of record that `save()` makes
UPLOAD = "media"  # the kind of row in `pending_uploads`
FILE_FIELD = '"file_path"'


def queue_uploads(
    target: Target, kind: str, files: list[tuple[str, str | None, str | None]]
) -> None:
    """Make files wait for the run's server. Each is a path, a name below `media/P` and a digest."""
    target.db.execute(
        """INSERT INTO pending_uploads
            (space_id, run_id, run_name, created_at, kind, file_path, relative_path, digest)
        SELECT ?, ?, ?, ?, ?, json_extract(value, '$[0]'), json_extract(value, '$[1]'),
            json_extract(value, '$[2]') FROM json_each(?)""",
        [target.destination, target.run_id, target.run_name, timestamp(), kind, json.dumps(files)],
    )


def queue_saved_files(target: Target) -> None:
    root = media_folder(target.location)
    files = (path for path in (root / SAVED_FILES).rglob("*") if path.is_file())
    _queue(target, (path.relative_to(root).as_posix() for path in files))


def waiting_file(location: Location, path: str) -> tuple[str, Path | None]:
    """The name of an upload and its file. The data folder may have moved since it was queued."""
    root, path = media_folder(location), path.replace("\\", "/")
    inside = f"{root.as_posix()}/"
    name = path.partition(inside if path.startswith(inside) else f"/media/{location.project}/")[2]
    return name, folder.file_within(root, name)


def _queue(target: Target, names: Iterable[str]) -> None:
    root = media_folder(target.location)
    queue_uploads(target, UPLOAD, [(f"{root}/{name}", name, None) for name in dict.fromkeys(names)])


def _queue_named_in(target: Target, payloads: Iterable[str]) -> None:
    values = (json.loads(payload) for payload in payloads if FILE_FIELD in payload)
    paths = (each["file_path"] for value in values for each in media_values(value))
    _queue(target, (path.replace("\\", "/").partition("/")[2] for path in paths))


def _before_store(target: Target, records: Records) -> Records:
    if target.destination and records.mention(FILE_FIELD):
        _queue_named_in(target, records.payloads)
    return records


def _store_saved(target: Target, records: Records) -> None:
    for payload in records.payloads if target.destination else ():
        _queue(target, json.loads(payload)["names"])


def _resend(target: Target) -> None:
    for table, columns in JSON_COLUMNS.items():
        present = columns_of(target.db, table)
        own = "run_id = :id" + " AND run_name = :name" * ("run_name" in present)
        for column in columns if "run_id" in present else ():
            query = f"""SELECT CAST({column} AS TEXT) AS text FROM {table}
                WHERE {own} AND instr(text, :field)"""
            keys = {"id": target.run_id, "name": target.run_name, "field": FILE_FIELD}
            _queue_named_in(target, [text for (text,) in target.db.execute(query, keys)])


FEATURE = Feature(
    [Kind(SAVED, store=_store_saved, queued=False)],
    before_store=_before_store,
    before_commit=folder.sync_new_media,
    on_resend=_resend,
)
