"""Stores a tree of source files as one zip file, named after its content, for runs to share."""

import hashlib
import io
import os
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from stepwell.features.code.records import FOLDER, REDACTED_MARK
from stepwell.features.code.redaction import redact_source
from stepwell.features.media.folder import media_folder, store_file
from stepwell.features.media.incoming import is_kept
from stepwell.kernel.records.secrets import secret_variables
from stepwell.kernel.storage.location import Location, make_folder


class SourceFile(NamedTuple):
    content: bytes
    is_executable: bool


def store_archive(location: Location, files: Mapping[str, SourceFile]) -> str:
    """Store the tree unless it is there, and return its path below the project's media.

    Redacting takes far longer than hashing, so the cache notes what each tree became. The hash of
    the unredacted tree stays in there, since guesses at a password could be checked against it.
    """
    note = location.cache / "code" / _digest(files)
    with suppress(OSError, ValueError):
        digest = note.read_text()
        if re.fullmatch("[0-9a-f]{64}", digest) and is_kept(media_folder(location) / _name(digest)):
            return _name(digest)
    content = _zipped(files)
    name = _name(digest := hashlib.sha256(content).hexdigest())
    if not is_kept(media_folder(location) / name):
        store_file(location, content, name)
    with suppress(OSError):
        make_folder(note.parent)
        note.write_text(digest)
    return name


def _name(digest: str) -> str:
    return f"{FOLDER}/{digest}.zip"


def _digest(files: Mapping[str, SourceFile]) -> str:
    ordered = sorted(files.items())
    listing = [(path, len(file.content), file.is_executable) for path, file in ordered]
    whole = b"".join(file.content for _, file in ordered)
    known = sorted(n for value, n in secret_variables().items() if os.fsencode(value) in whole)
    return hashlib.sha256(ascii([listing, known]).encode() + whole).hexdigest()


def _zipped(files: Mapping[str, SourceFile]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, file in sorted(files.items()):
            text = redact_source(path, file.content.decode(errors="surrogateescape"))
            content = text.encode(errors="surrogateescape")
            member = zipfile.ZipInfo(path)
            member.external_attr = (0o100755 if file.is_executable else 0o100644) << 16
            member.comment = b"" if content == file.content else REDACTED_MARK
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()
