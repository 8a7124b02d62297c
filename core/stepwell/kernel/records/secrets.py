"""Recognises credentials by name, by shape and by value, so that they are never stored.

Patterns compile on use, and search a text only if it has one of their words, since all of a
program's output passes through here. Each takes time in proportion to the text.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from stepwell.kernel.notices import Warnings

REDACTED = "<redacted>"

# Names, as lower-case words joined by `_`.
_WORD = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+"
_STEMS = r"key|token|secret|pass|pwd|auth|sig|cookie|credential|bearer|webhook|connection"
_PASSWORD = r"(password|passwd|passphrase|(^|_)pwd|(db|smtp|user|proxy)_pass)s?$"
_SECRET = (
    r"(secret|credential|authorization|cookie|bearer|webhook(_url)?|connection_string|(^|_)auth"
    r"|(api|access|secret|private|account|license|encryption|signing|ssh|subscription|auth"
    r"|wandb|openai|open_ai|anthropic|aws|hf|mistral|groq|cohere|gemini|azure)_?key(_id)?"
    r"|(^|_)(hub|hf|face|api|access|auth|refresh|session|write|read|bot|github|gh|gitlab"
    r"|slack|wandb|oauth|bearer|secret|private|tracking|security|sas)_?token)s?$|^token$"
)
_DOUBTFUL = r"(^|_)(key|token|sig|signature|pass)$"
_HARMLESS = (
    r"(^|_)((bos|eos|pad|unk|sep|cls|mask|eot|eod|eoi|boi|start|end|stop|special|image|video"
    r"|audio|prefix|suffix|sentinel|placeholder|instance|class|blank|delimiter|padding)_token"
    r"|(cache|sort|group|partition|primary|object|metric|label|run|data|dataset|model|split|hash"
    r"|public|idempotency)_key|(data|dataset|model|config)_signature)$"
)

# Values.
_NO_SECRET = rf"|None|True|False|null|true|false|{REDACTED}"
_NUMBER = r"[-+]?(\d{1,5}|\d*\.\d+)(e[-+]?\d+)?"
_OPAQUE = r"(?!.*\.[a-z]{2,8}$)[\w.+/=:~%-]{8,}"  # but no file's name
_RANDOM = (
    r"(?<![A-Za-z\d])(?:(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z\d]{16}"
    r"|(?=[A-Za-z\d]{8})\d*+(?:[A-Za-z]++\d++){2}[A-Za-z]"  # letters and digits take turns
    r"|(?=[A-Za-z]{20})(?:[a-z]*+[A-Z]){8}|[a-z]{24})"
    r"|(?i:[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})"
)

# Texts. A shape is listed under a word that it always has, and its group is the credential.
_SHAPES = {
    "hf_": r"(hf_(?<!\w...)[A-Za-z0-9]{30,})",
    "sk-": r"(sk-(?<![\w-]...)[\w-]{32,})",
    "k_": r"\b((?:gsk|[sr]k_live)_[A-Za-z0-9]{24,})",
    **{f"gh{kind}_": rf"(gh{kind}_\w{{30,}})" for kind in "pousr"},
    "github_pat_": r"(github_pat_\w{30,})",
    "glpat-": r"(glpat-[\w-]{20,})",
    "wandb_v1_": r"(wandb_v1_\w{30,})",
    **{start: rf"\b({start}[A-Z0-9]{{16}})\b" for start in ("AKIA", "ASIA")},
    "xox": r"(xox[abprs]-[\w-]{10,})",
    "AIza": r"(AIza[\w-]{35})",
    "eyJ": r"(eyJ(?<![\w-]...)[\w-]{8,}+\.eyJ[\w-]++\.[\w-]+)",
    "Bearer ": r"Bearer ([\w.+/=~-]{16,})",
    "Basic ": r"""(?i:authorization)["'], b?["']Basic ([\w+/=]+)""",
    "hooks.slack.com/": r"hooks\.slack\.com/([\w/-]+)",
    "/api/webhooks/": r"/api/webhooks/([\w/-]+)",
    "PRIVATE KEY": r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\w\s+/=\\:,]|-(?!-))*+"
    r"(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?)",
}
_LOGIN = (  # not a port, and not an image's tag
    r"""://([^\s/:@"']{0,256}+)"""
    r"""(?::(?!\d+[/?#]|/)([^\s/"']{1,2048}|[\w+/=]{1,256}|))?@(?!sha256:)"""
)
# The end of a name, then `=`, `:` or the space after an option. Python may have a type between.
_TYPED = r": (?:str|str \| none|optional\[str\]) ?= ?"
_ASSIGNMENT = rf"""((?:{_STEMS})[\w.-]{{0,16}}+)(?:\\?["']\]?)?({_TYPED}| ?= ?|: ?| (?!--))"""
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_VALUE = (
    r"""b?"((?:[^"\\\n]|\\.)*+)|b?'((?:[^'\\\n]|\\.)*+)|(\([^()\n]{0,512}\))"""
    r"""|((?:[^\s&,;)}"'#\\]++|\\["']?|[#"'](?=[^\s,;)}\]]))+)"""
)
_HEADER_VALUE = r"""([^\s"'](?:[^\r\n"'=]|="[^"\r\n]*"|=)*+)"""
_TELLTALES = tuple(dict.fromkeys(["@", *_STEMS.split("|"), *map(str.lower, _SHAPES)]))
_LONGEST_NAME = 80
_JUDGED = 256  # characters of a value

IsValue = Callable[[int, int], bool]

_announced = Warnings()
_variables: tuple[dict[Any, Any], dict[str, str]] = ({}, {})
_settings: dict[str, str] = {}


class _Found(NamedTuple):
    start: int
    end: int
    what: str


@cache
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII)


def is_secret(name: str, value: Any) -> bool:
    """Judge a value by its name. Under a name such as `target_token`, it must also look random."""
    kind = _kind_of(name[-_LONGEST_NAME:])
    if kind is None or value is None or isinstance(value, bool | float):
        return False
    if not isinstance(value, str):
        return kind == "password" or (kind == "secret" and not isinstance(value, int))
    if _pattern(_NO_SECRET).fullmatch(value):
        return False
    if kind == "doubtful":
        return _looks_random(value)
    return kind == "password" or not _pattern(_NUMBER).fullmatch(value)


@lru_cache(4096)
def _kind_of(name: str) -> Literal["password", "secret", "doubtful"] | None:
    if not _pattern(_STEMS).search(name.lower()):
        return None
    words = "_".join(_pattern(_WORD).findall(name)).lower()
    if _pattern(_PASSWORD).search(words):
        return "password"
    if _pattern(_SECRET).search(words):
        return "secret"
    is_doubtful = _pattern(_DOUBTFUL).search(words) and not _pattern(_HARMLESS).search(words)
    return "doubtful" if is_doubtful else None


def _looks_random(value: str) -> bool:
    start = value[:_JUDGED]
    return bool(
        _pattern(_OPAQUE).fullmatch(start)
        and not _pattern(_NUMBER).fullmatch(start)
        and _pattern(_RANDOM).search(start)
    )


def announce(what: str) -> None:
    """Tell the user of a redaction, the first time in this process."""
    _announced.once(what, f"{REDACTED} replaces what looks like a credential: {what}.")


def may_hold_secret(text: str) -> bool:
    """Tell most ordinary lines in a fraction of the time that `holds_secret` takes."""
    lowered = text.lower()
    for word in _TELLTALES:
        if word in lowered:
            return True
    return any(map(text.__contains__, secret_variables()))


def holds_secret(text: str) -> bool:
    return any(_find(text))


def redact_text(text: str, place: str | None = None, is_value: IsValue | None = None) -> str:
    """Replace the credentials in `text`, and announce them by `place` or else by their kind.

    `is_value` is asked of each span that only its name makes a credential.
    """
    kept, position = [], 0
    for start, end, what in sorted(_find(text, is_value)):
        if start >= position:
            kept += [text[position:start], REDACTED]
            announce(place or what)
        position = max(position, end)
    return "".join(kept) + text[position:]


def redact_arguments(arguments: Sequence[Any]) -> list[Any]:
    """Replace the values of a command line's secret options."""
    kept = list(arguments)
    for index, name, value in _secret_arguments(arguments):
        kept[index] = kept[index].removesuffix(value) + REDACTED
        announce(f"the value of {name}")
    return kept


def _secret_arguments(arguments: Sequence[Any]) -> Iterator[tuple[int, str, str]]:
    """Give the place, the name and the value of each."""
    for index, (option, value) in enumerate(pairwise([None, *arguments])):
        if not isinstance(value, str):
            continue
        name, equals, assigned = value.partition("=")
        if equals and _pattern(r"[\w.+-]+").fullmatch(name) and is_secret(name, assigned):
            yield index, name, assigned
        elif (
            isinstance(option, str)
            and _pattern(r"-[\w.-]+|(?i:(proxy-)?authorization)").fullmatch(option)
            and not value.startswith("--")
            and is_secret(option, value)
        ):
            yield index, option, value


def _find(text: str, is_value: IsValue | None = None) -> Iterator[_Found]:
    for value, name in secret_variables().items():
        if value in text:
            for match in re.finditer(re.escape(value), text):
                yield _Found(*match.span(), f"the value of {name}")
    for literal, shape in _SHAPES.items():
        if literal in text:
            for match in _pattern(shape).finditer(text):
                yield _Found(*match.span(1), "a token or key of a well-known shape")
    if "@" in text:
        yield from _logins(text)
    if "=" in text or ":" in text or "--" in text:
        yield from _assignments(text, is_value)


def _logins(text: str) -> Iterator[_Found]:
    """Find passwords in URLs. What stands before one is a user or a container, or on the web
    perhaps a token."""
    for match in _pattern(_LOGIN).finditer(text):
        if text.endswith(("http", "https"), 0, match.start()) and _looks_random(match[1]):
            yield _Found(*match.span(1), "the login in a URL")
        if match[2] and match[2] != REDACTED:
            yield _Found(*match.span(2), "the login in a URL")


def _assignments(text: str, is_value: IsValue | None) -> Iterator[_Found]:
    """Find `api_key=...`, `--password ...`, `"secret": ...`, `?sig=...` and headers."""
    lowered = text.encode("ascii", "replace").decode().lower()  # which keeps every position
    position = 0
    for match in _pattern(_ASSIGNMENT).finditer(lowered):
        found = _assigned(text, match) if match.start() >= position else None
        if found and (is_value is None or is_value(found.start, found.end)):
            position = found.end
            yield found


def _assigned(text: str, match: re.Match[str]) -> _Found | None:
    before = text[max(match.end(1) - _LONGEST_NAME, 0) : match.end(1)]
    lead = before.rstrip(_NAME_CHARACTERS)
    name, separator = before[len(lead) :], match[2]
    if _kind_of(name) is None or (separator == " " and not name.startswith("--")):
        return None
    lowered = name.lower()
    is_signature = lead.endswith(("?", "&", "&amp;")) and lowered.endswith(("sig", "signature"))
    is_header = separator.startswith(":") and lowered.endswith(("authorization", "cookie"))
    pattern = _pattern(_VALUE)
    if is_header and not text.startswith(("'", '"', "b'", 'b"'), match.end()):
        pattern = _pattern(_HEADER_VALUE)
    value = pattern.match(text, match.end(), match.end() + _JUDGED)
    if not value or not is_secret(
        "password" if is_signature else name, value[value.lastindex or 0]
    ):
        return None
    whole = pattern.match(text, match.end()) or value
    return _Found(*whole.span(whole.lastindex or 0), f"the value of {name}")


def secret_variables() -> dict[str, str]:
    """Map the values of secret-named variables, and options of this process, to their names."""
    global _variables
    # Comparing what lies under `os.environ` is a hundred times quicker than reading it.
    now = getattr(os.environ, "_data", os.environ)
    if now != _variables[0]:
        raw, variables = dict(now), os.environ.copy()
        named = [*((n, v) for _, n, v in _secret_arguments(sys.orig_argv)), *variables.items()]
        _variables = raw, _settings | _telling(named)
    return _variables[1]


def remember(settings: Iterable[tuple[str, str]]) -> None:
    """Look for the values of a run's secret settings too, from now on."""
    global _variables
    if found := _telling(settings):
        _settings.update(found)
        _variables = _variables[0], _variables[1] | found


def _telling(named: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {value.strip(): name for name, value in named if _is_telling(name, value.strip())}


def _is_telling(name: str, value: str) -> bool:
    """A path or a short word also stands in ordinary settings, which must stay as they are."""
    is_word = len(value) < 8 or (len(value) < 16 and value.isalpha() and value.islower())
    if is_word or name == "PWD" or not is_secret(name, value):
        return False
    return not os.path.exists(value)
