"""The tokens of a server, and how its owner learns them."""

import os
import re
import sys
from pathlib import Path

import stepwell
from stepwell_integrations.protocol.tokens import Tokens, file_of, remember, tokens_for
from stepwell_integrations.server.app import Settings

_VARIABLES = ("STEPWELL_WRITE_TOKEN", "STEPWELL_READ_TOKEN")
_SOUND = r"[A-Za-z0-9._~-]{16,}"  # fits a link and a cookie as it is


def tokens_of(folder: Path) -> Tokens:
    given = Tokens(*(os.environ.get(name, "").strip() for name in _VARIABLES))
    for name, token in zip(_VARIABLES, given, strict=True):
        if token and not re.fullmatch(_SOUND, token):
            raise stepwell.UsageError(
                f"{name} needs 16 or more letters, digits or '._~-'. Unset it to have one made."
            )
    made = given if all(given) else tokens_for(_place(folder))
    tokens = Tokens(given.write or made.write, given.read or made.read)
    if tokens.write == tokens.read:
        raise stepwell.UsageError(
            "The two tokens are the same, so viewers could write. Change one."
        )
    return tokens


def announce(url: str, settings: Settings, tokens: Tokens) -> None:
    """Tokens are shown only to someone at a terminal, never in a service's or a Space's log."""
    stepwell.notify(f"Serving {settings.shown} at {url}, to those who have a token.")
    uses = ("Runs log to", "Viewers open")
    for use, field, name, token in zip(
        uses, ("write_token", "token"), _VARIABLES, tokens, strict=True
    ):
        if settings.lake and field == "write_token":
            continue
        if os.environ.get(name, "").strip():
            token = f"${name}"
        elif not sys.stderr.isatty():
            kind = "write" if field == "write_token" else "read"
            token = f"... with the {kind} token in {file_of(_place(settings.folder))}"
        stepwell.notify(f"{use} {url}?{field}={token}")


def personal_tokens(folder: Path) -> Tokens:
    """Get the tokens of a loopback server that cannot tell its owner. They open no team server."""
    return tokens_for(_personal_place(folder))


def announce_personal(url: str, view: str, settings: Settings, tokens: Tokens) -> None:
    """Print the owner's link, and leave the write token where the owner's clients look for it."""
    for address in {url, url.replace("127.0.0.1", "localhost")}:
        remember(address.rstrip("/"), tokens.write)
    if sys.stderr.isatty():
        link = f"{url}?token={tokens.write}{view}"
    else:
        file = file_of(_personal_place(settings.folder))
        link = f"{url}{view} and asks for the write token in {file}"
    stepwell.notify(f"The dashboard of {settings.shown} is at {link}")


def _personal_place(folder: Path) -> str:
    return f"{_place(folder)} on loopback"


def _place(folder: Path) -> str:
    return str(folder.resolve())
