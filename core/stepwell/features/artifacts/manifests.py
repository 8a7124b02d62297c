"""What an artifact version holds, and the rules for its names and paths."""

import re
from collections.abc import Collection, Iterable
from typing import NotRequired, TypedDict

import orjson

from stepwell.kernel.errors import UsageError

MAX_FILES = 300_000
LATEST = "latest"
SHA256 = re.compile(r"[0-9a-f]{64}")
VERSION = re.compile(r"v([0-9]+)")
NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9._-]+")
_NOT_IN_PATHS = re.compile(r"^[A-Za-z]:|(^|/)\.{0,2}(/|\Z)|[\\\0\ud800-\udfff]")


class Entry(TypedDict):
    path: str
    digest: str
    size: int
    ref: NotRequired[str]  # a reference has no blob, and its digest may be an ETag or its URI


def manifest_digest(manifest: Iterable[Entry]) -> str:
    import hashlib

    entries = sorted(manifest, key=lambda entry: entry["path"])
    return hashlib.sha256(orjson.dumps(entries, option=orjson.OPT_SORT_KEYS)).hexdigest()


def blob_digests(manifest: Iterable[Entry]) -> set[str]:
    return {entry["digest"] for entry in manifest if "ref" not in entry}


def check_name(name: object, what: str = "An artifact's name") -> str:
    if not isinstance(name, str) or not name or NOT_IN_NAMES.search(name):
        raise UsageError(f"{what} has only ASCII letters, digits, '.', '_' and '-', not {name!r}.")
    return name


def check_alias(alias: object) -> str:
    name = check_name(alias, "An alias")
    if VERSION.fullmatch(name):
        raise UsageError(f"The alias {name!r} looks like a version number. Choose another.")
    return name


def check_path(path: str) -> str:
    if _NOT_IN_PATHS.search(path):
        raise UsageError(
            f"An artifact cannot hold the path {path!r}. A path is relative, valid Unicode and "
            "separated by '/', with no drive or backslash and no empty, '.' or '..' part."
        )
    return path


def check_paths_fit_together(paths: Collection[str]) -> None:
    for folder in {path.rpartition("/")[0] for path in paths}:
        while folder:
            if folder in paths:
                raise UsageError(f"{folder!r} would be both a file and a folder. Rename one.")
            folder = folder.rpartition("/")[0]
