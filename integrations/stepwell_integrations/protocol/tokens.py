"""Tokens, kept in the user's configuration folder: never beside data, which gets shared."""

import hashlib
import json
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

import stepwell


class Tokens(NamedTuple):
    write: str = ""
    read: str = ""

    def __repr__(self) -> str:
        return "Tokens(...)"


def from_environment() -> Tokens:
    write = os.environ.get("STEPWELL_WRITE_TOKEN") or os.environ.get("TRACKIO_WRITE_TOKEN", "")
    return Tokens(write.strip(), os.environ.get("STEPWELL_READ_TOKEN", "").strip())


def file_of(place: str) -> Path:
    """`place` is a server's address, a Space's id, or the data folder that a server serves."""
    name = hashlib.sha256(os.fsencode(place)).hexdigest()[:24]
    return platformdirs.user_config_path("stepwell", appauthor=False) / "tokens" / f"{name}.json"


def stored(place: str) -> Tokens:
    path = file_of(place)
    try:
        fields = json.loads(path.read_bytes())
        return Tokens(str(fields["write"]), str(fields["read"]))
    except OSError:
        return Tokens()
    except (ValueError, LookupError, TypeError):
        raise stepwell.UsageError(f"{path} is damaged. Delete it to get new tokens.") from None


def tokens_for(place: str) -> Tokens:
    """The tokens of a server of ours: generated the first time, and the same ever after."""
    if not all(found := stored(place)):
        # In hex, since a token that starts with a hyphen would pass for an option.
        made = Tokens(found.write or secrets.token_hex(24), secrets.token_hex(24))
        _store(place, made, replace=any(found))
        found = stored(place)
    if not all(found):
        raise stepwell.UsageError(f"Cannot read {file_of(place)}. Fix its owner, or delete it.")
    if os.name == "posix" and file_of(place).stat().st_mode & 0o077:
        file_of(place).chmod(0o600)
    return found


def remember(place: str, write_token: str) -> None:
    """So that `stepwell sync` can finish what a run began."""
    with suppress(OSError, stepwell.UsageError):
        if (found := stored(place)).write != write_token:
            _store(place, found._replace(write=write_token), replace=True)


def _store(place: str, tokens: Tokens, replace: bool) -> None:
    path = file_of(place)
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)  # which only its owner can read
    try:
        with open(descriptor, "w") as file:
            json.dump({"for": place, **tokens._asdict()}, file, indent=2)
            file.flush()
            os.fsync(descriptor)
        with suppress(FileExistsError):  # of two servers that start together, the first wins
            (os.replace if replace else os.link)(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
