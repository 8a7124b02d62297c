"""Files that an artifact points to and does not copy."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote, urlsplit

from stepwell.features.artifacts.blobs import hashed_copy
from stepwell.features.artifacts.folders import files_under
from stepwell.features.artifacts.manifests import SHA256, Entry
from stepwell.kernel.errors import StoreError, UsageError
from stepwell.kernel.notices import notify
from stepwell.kernel.records.secrets import holds_secret

_TIMEOUT = 10.0
_WEB = ("http", "https")


def entries_for(uri: str, name: str | None, checksum: bool) -> Iterator[Entry]:
    if holds_secret(uri):
        raise UsageError("This URI holds a credential, which would be stored. Give it without.")
    parts = urlsplit(uri)
    if len(parts.scheme) < 2 or re.search(r"[\s\0]", uri):
        raise UsageError(f"{uri!r} is not a URI such as s3://bucket/key or Path(...).as_uri().")
    if parts.scheme == "file" and os.path.isdir(folder := _local_path(uri)):
        prefix = f"{name.rstrip('/')}/" if name else ""
        for within, path in files_under(folder):
            yield _entry(prefix + within, Path(path).resolve().as_uri(), checksum)
    else:
        last = unquote(parts.path.rstrip("/").rpartition("/")[2])
        yield _entry(name or last or parts.netloc, uri, checksum)


def _entry(path: str, uri: str, checksum: bool) -> Entry:
    digest, size, scheme = None, 0, urlsplit(uri).scheme
    if scheme == "file":
        if not os.path.isfile(local := _local_path(uri)):
            raise UsageError(f"There is no file or folder at {uri}.")
        with open(local, "rb", buffering=0) as file:
            digest, size = hashed_copy(file, None) if checksum else (None, os.path.getsize(local))
    elif checksum and scheme in _WEB:
        digest, size = _probe(uri)
    if checksum and digest is None:
        notify(f"{uri} is recorded without a checksum, so a change to it makes no new version.")
    return {"path": path, "digest": digest or uri, "size": size, "ref": uri}


def _probe(uri: str) -> tuple[str | None, int]:
    try:
        with _request(uri, "HEAD") as response:
            return _etag(response), int(response.headers.get("Content-Length", 0))
    except (OSError, ValueError):
        return None, 0


@contextmanager
def opened(entry: Entry) -> Iterator[BinaryIO]:
    uri = entry["ref"]
    scheme = urlsplit(uri).scheme
    if scheme == "file" and os.path.isfile(_local_path(uri)):
        with open(_local_path(uri), "rb", buffering=0) as file:
            yield file
    elif scheme in _WEB:
        with _request(uri, "GET") as response:
            if entry["digest"] not in (uri, _etag(response)):
                raise StoreError(f"{uri} has changed since it was logged. Log it again.")
            yield response
            if response.length:
                raise StoreError(f"The download of {uri} was cut short. Try again.")
    else:
        raise StoreError(
            f"Cannot fetch {uri}: only existing local files and http(s) can be. "
            "Pass skip_references=True, and fetch it with its own client."
        )


def is_unchecked(entry: Entry) -> bool:
    """Whether following it would bring whatever is at its address, such as a private key."""
    scheme = urlsplit(entry["ref"]).scheme
    if scheme in _WEB:
        return not entry["digest"] or entry["digest"] == entry["ref"]
    return scheme == "file" and not known_sha256(entry)


def known_sha256(entry: Entry) -> str | None:
    """An ETag may look like a SHA-256 and be none."""
    is_hashed = entry["ref"].lower().startswith("file:") and SHA256.fullmatch(entry["digest"])
    return entry["digest"] if is_hashed else None


def _request(uri: str, method: str) -> Any:
    from urllib.request import Request, urlopen

    return urlopen(Request(uri, method=method), timeout=_TIMEOUT)


def _etag(response: Any) -> str | None:
    return str(response.headers.get("ETag", "")).removeprefix("W/").strip('"') or None


def _local_path(uri: str) -> str:
    from urllib.request import url2pathname

    parts = urlsplit(uri)
    if parts.netloc not in ("", "localhost"):
        raise UsageError(f"{uri} names a host. A local file is file:///absolute/path.")
    return url2pathname(parts.path)
