"""A lake's address, which may carry credentials. This module loads nothing heavy."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode

import stepwell

SCHEMES = ("s3", "file", "gs", "gcs", "abfs", "abfss", "hdfs")  # which Arrow knows
_PLAIN_OPTIONS = ("region", "scheme", "endpoint_override")


class Url(NamedTuple):
    scheme: str
    credentials: str
    path: str
    options: str


def split(url: str) -> Url:
    """Take a URL apart. A secret key may hold a slash that nobody has escaped."""
    scheme, _, rest = url.partition("://")
    rest, _, options = rest.partition("?")
    credentials, _, path = rest.rpartition("@")
    if ":" not in credentials.partition("/")[0] and "/" in credentials:  # the @ is the path's
        credentials, path = "", rest
    return Url(scheme, credentials, path.rstrip("/"), options)


def shown(place: str) -> str:
    """Leave out the keys and options that a URL may carry."""
    return f"{(url := split(place)).scheme}://{url.path}" if "://" in place else place


def destination(place: str) -> str:
    """Spell a place so that a later process finds it from any folder, with no credentials."""
    if "://" not in place:
        return Path(place).expanduser().resolve().as_uri()
    pairs = [pair for pair in parse_qsl(split(place).options) if pair[0] in _PLAIN_OPTIONS]
    options = urlencode(sorted(pair for pair in pairs if "@" not in pair[1]), safe=":/")
    return shown(place) + f"?{options}" * bool(options)


def with_credentials(place: str) -> str:
    """Give a stored address its keys, if the variable names the same lake with them."""
    variable = os.environ.get("STEPWELL_LAKE", "")
    return variable if "://" in variable and destination(variable) == place else place


def checked(place: str) -> str:
    if "://" in place and (url := split(place)).scheme not in SCHEMES:
        hint = " For a server, pass server_url=." * url.scheme.startswith("http")
        raise stepwell.UsageError(
            f"A lake is a folder or s3://BUCKET/PREFIX, not {shown(place)}.{hint}"
        )
    refuse_broken_url(place)
    if "://" in place and not split(place).path:
        raise stepwell.UsageError(f"{shown(place)} names no bucket or folder.")
    return place


def refuse_broken_url(place: str) -> None:
    scheme, colon, rest = place.partition(":")
    if colon and scheme.lower() in SCHEMES and not rest.startswith("//"):
        raise stepwell.UsageError(  # or a spot node would keep its lake on its own disk
            f"A lake's URL starts with {scheme}://. Pass it as text: a Path drops a slash."
        )


def refuse_data_folder(place: str, folder: Path) -> None:
    if destination(place) == destination(str(folder)):
        raise stepwell.UsageError(f"{place} is the data folder. A lake needs a folder of its own.")


def without_secrets(text: str, place: str) -> str:
    text = text.replace(place, shown(place))
    for secret in split(place).credentials.split(":") if "://" in place else ():
        if len(secret) > 3:
            text = text.replace(secret, "...").replace(unquote(secret), "...")
    return text
