"""Files in and out. An upload waits under a random name until a call says what it is."""

import hashlib
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import anyio
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response

import stepwell
from stepwell import Intake, UsageError
from stepwell.plugin_api.remotes.files import blob_file, file_within
from stepwell_integrations.protocol.address import trackio_name
from stepwell_integrations.server.access import require_writer
from stepwell_integrations.server.calls.bodies import too_large

UPLOAD_BYTES = 1 << 40
MAX_FILES = 1000
_KEPT_FREE = 64 << 20  # for rows
_WAITING = ".uploads"
_ABANDONED_AFTER = 24 * 3600
_PIECE = 1 << 20
# Whatever was uploaded, a browser only saves it.
_DOWNLOAD = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}


class _Parts:
    """Writes each part of a multipart body to a file of its own, as it arrives."""

    def __init__(self, folder: Path, boundary: bytes) -> None:
        self.paths: list[Path] = []
        self.is_whole = False
        self._folder = folder
        self._file: BinaryIO | None = None
        self.parser = MultipartParser(
            boundary,
            {"on_part_begin": self._begin, "on_part_data": self._write, "on_end": self._end},
        )

    def _begin(self) -> None:
        self._close()
        if len(self.paths) == MAX_FILES:
            raise HTTPException(413, f"An upload holds up to {MAX_FILES:,} files.")
        self.paths.append(self._folder / secrets.token_hex(16))
        self._file = self.paths[-1].open("xb")

    def _write(self, data: bytes, start: int, end: int) -> None:
        assert self._file
        self._file.write(memoryview(data)[start:end])

    def _end(self) -> None:
        self._close()
        self.is_whole = True

    def discard(self) -> None:
        with suppress(OSError):
            self._close()
        for path in self.paths:
            path.unlink(missing_ok=True)

    def _close(self) -> None:
        if self._file:
            self._file.close()


async def upload(request: Request) -> Response:
    require_writer(request)
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind != b"multipart/form-data" or not options.get(b"boundary"):
        raise HTTPException(415, "An upload is multipart/form-data.")
    folder = request.app.state.settings.folder / _WAITING
    size = int(request.headers.get("content-length", 0))
    await anyio.to_thread.run_sync(_make_room, folder, size)
    with ExitStack() as undo:
        try:
            parts = _Parts(folder, options[b"boundary"])
            undo.callback(parts.discard)
            await _receive(request, parts)
        except FormParserError as error:
            raise UsageError(f"The upload is not valid multipart: {error}.") from None
        if not parts.is_whole:
            raise UsageError("The upload ends before its last file does. Send it again.")
        undo.pop_all()
    return JSONResponse({"paths": [path.name for path in parts.paths]})


async def _receive(request: Request, parts: _Parts) -> None:
    piece, size = bytearray(), 0
    async for chunk in request.stream():  # the last is empty
        piece += chunk
        if (size := size + len(chunk)) > UPLOAD_BYTES:
            raise too_large(UPLOAD_BYTES)
        if len(piece) >= _PIECE or not chunk:
            await anyio.to_thread.run_sync(parts.parser.write, bytes(piece))
            piece.clear()


def _make_room(folder: Path, size: int) -> None:
    if size > UPLOAD_BYTES:
        raise too_large(UPLOAD_BYTES)
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER:
                path.unlink()
    # It is copied into place. A mounted bucket may report no size at all.
    if (disk := shutil.disk_usage(folder)).total and 2 * size + _KEPT_FREE > disk.free:
        raise HTTPException(507, "The server's disk has no room for this upload.")


@contextmanager
def _claimed(folder: Path, uploads: list[dict[str, Any]]) -> Iterator[list[Path]]:
    names = [str(each["uploaded_file"]["path"]) for each in uploads]
    paths = [folder / _WAITING / name for name in names if re.fullmatch(r"[0-9a-f]{32}", name)]
    try:
        if len(paths) < len(names) or not all(map(Path.is_file, paths)):
            raise UsageError("This server has no such upload. Send it to /api/upload first.")
        yield paths
    finally:
        for path in paths:
            path.unlink(missing_ok=True)


def bulk_upload_media(folder: Path, uploads: list[dict[str, Any]]) -> None:
    with _claimed(folder, uploads) as paths:
        for entry, path in zip(uploads, paths, strict=True):
            name = _media_name(entry)
            if "digest" in entry:
                with path.open("rb") as file:
                    if hashlib.file_digest(file, "sha256").hexdigest() != entry["digest"]:
                        raise UsageError(f"The upload of {name!r} does not match its digest.")
            with Intake(entry["project"], folder) as intake:
                intake.add_media(name, path, replace=True)


def _media_name(entry: dict[str, Any]) -> str:
    if "path" in entry:
        return str(entry["path"])
    file = entry["uploaded_file"]["orig_name"].replace("\\", "/").rpartition("/")[2]
    if entry.get("run"):
        return "/".join(
            str(each) for each in (entry["run"], entry.get("step"), file) if each is not None
        )
    # Trackio's `save` gives the folder when a run is open, and the whole path otherwise.
    within = (entry.get("relative_path") or "").replace("\\", "/").split("/")
    within = within[:-1] if within[-1] == file else within
    return "/".join(["files", *(part for part in within if part not in ("", ".")), file])


def check_artifact_blobs(folder: Path, project: str, digests: list[str]) -> dict[str, Any]:
    with Intake(project, folder) as intake:
        return {"present": list(filter(intake.has_blob, digests))}


def bulk_upload_artifact_blob(folder: Path, project: str, uploads: list[dict[str, Any]]) -> None:
    with _claimed(folder, uploads) as paths, Intake(project, folder) as intake:
        intake.add_blobs({each["digest"]: path for each, path in zip(uploads, paths, strict=True)})


def media_file(request: Request) -> Response:
    root = request.app.state.settings.folder / "media"
    name = request.query_params.get("path", "").removeprefix(f"{root}/")  # Trackio's are absolute
    if path := file_within(root, name):
        return FileResponse(path, headers=_DOWNLOAD, filename=path.name)
    raise HTTPException(404, "No such file.")


def blob(request: Request) -> Response:
    folder, asked = request.app.state.settings.folder, request.path_params
    if re.fullmatch(r"[0-9a-f]{64}", digest := asked["digest"]):
        for project in stepwell.project_names(folder):
            is_meant = asked["project"] in (project, trackio_name(project))
            if is_meant and (path := blob_file(folder, project, digest)):
                return _BlobResponse(path, headers=_DOWNLOAD, filename=digest)
    raise HTTPException(404, f"The server has no file with the digest {digest[:64]}.")


class _BlobResponse(FileResponse):
    chunk_size = _PIECE


CALLS = (bulk_upload_media, check_artifact_blobs, bulk_upload_artifact_blob)
