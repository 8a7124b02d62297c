"""Where a server is, apart from the credentials that its address may carry."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import stepwell

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_SPACE_PAGE = "https://huggingface.co/spaces/"


class Address(NamedTuple):
    name: str  # a URL or a Space's id, safe to store and to print
    token: str = ""
    login: tuple[str, str] | None = None  # for a proxy in front of the server

    @property
    def is_space_id(self) -> bool:
        return "://" not in self.name

    @property
    def is_on_hub(self) -> bool:
        """Whether the Hub's token may go there."""
        url = urlsplit(self.name)
        hosted = url.scheme == "https" and (url.hostname or "").endswith(".hf.space")
        return self.is_space_id or hosted

    def __repr__(self) -> str:
        return f"<Address {self.name}>"


def of_server(text: str) -> Address:
    """No message repeats `text`, which may hold a token."""
    text = text.strip()
    if text.startswith(_SPACE_PAGE):
        return of_space(text.removeprefix(_SPACE_PAGE))
    try:
        url = urlsplit(text)
        is_sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or re.search(r"[\s\x00-\x1f]", text):
        raise stepwell.UsageError("A server's address is a URL such as http://host:7860.")
    host = url.netloc.rpartition("@")[2].lower()
    login = (unquote(url.username), unquote(url.password or "")) if url.username else None
    return Address(f"{url.scheme}://{host}{url.path.rstrip('/')}", _token_in(url.query), login)


def of_space(text: str) -> Address:
    if "://" in text:
        return of_server(text)
    name, _, query = text.strip().partition("?")
    if not HUB_ID.fullmatch(name := name.rstrip("/")):
        raise stepwell.UsageError(
            "A Space's id is user/name, and a server's address starts with http:// or https://."
        )
    return Address(name, _token_in(query))


def trackio_name(project: str) -> str:
    """What is left of a project's name in Trackio's file names and download addresses."""
    return "".join(each for each in project if each.isalnum() or each in "-_") or "default"


def _token_in(query: str) -> str:
    fields = parse_qs(query)
    return (fields.get("write_token") or fields.get("token") or [""])[0]
