"""Recognises credentials, so that they are never stored."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

REDACTED = "<redacted>"

_WORD = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+"
_PASSWORD = r"(password|passwd|passphrase|(^|_)pwd|(db|smtp|user|proxy)_pass)s?$"
_SECRET = (
    r"(secret|credential|authorization|cookie|bearer|webhook(_url)?|connection_string|(^|_)auth"
    r"|(api|access|secret|private|account|license|encryption|signing|ssh|subscription|auth"
    r"|wandb|openai|anthropic|aws|hf)_?key(_id)?"
    r"|(^|(^|_)(hub|hf|face|api|access|auth|refresh|session|write|read|bot|github|gh|gitlab"
    r"|slack|wandb|oauth|bearer|secret|private|tracking)_?)token)s?$"
)
_VOCABULARY = (
    r"(^|_)(bos|eos|pad|unk|sep|cls|mask|eot|eod|eoi|boi|start|end|stop|special|image|video"
    r"|audio|prefix|suffix|sentinel|placeholder|instance|class|blank|delimiter|padding)_token$"
)
_OPAQUE = r"[\w.+/=:-]{8,}"
_KNOWN_SHAPES = (
    r"\b(hf_[A-Za-z0-9]{30,}|sk-[\w-]{32,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}"
    r"|(AKIA|ASIA)[A-Z0-9]{16}\b|xox[abprs]-[\w-]{10,}|AIza[\w-]{35})"
    r"|(?<=Bearer )[\w.+/=-]{16,}"
    r"|(?<=hooks\.slack\.com/)[\w/-]+|(?<=/api/webhooks/)[\w/-]+"
    r"|(?<=://)[^\s/@]{1,512}(?=@)"
)
# A name, then `=`, `: ` or the space after an option. The value is only looked at, so that an
# assignment inside it is found too.
_ASSIGNMENT = (
    r"""(?<![\w.-])(?:(--[\w.-]{1,80})[ =]|([\w.-]{1,80})["']?(?:=|: ?| = ))"""
    r"""(?=("[^"]{0,4096}"|'[^']{0,4096}'|[^\s&,;)}]{1,4096}))"""
)


@cache
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source)  # on use: a run without a config should not pay for these


def is_secret(name: str, value: Any) -> bool:
    """Whether `value` is a credential, judged by its name. `eos_token`, `max_tokens` are not."""
    if value is None or isinstance(value, bool | float):
        return False
    words = "_".join(_pattern(_WORD).findall(name[-200:])).lower()
    if _pattern(_PASSWORD).search(words):
        return True
    if isinstance(value, int) or words == "tokens":
        return False
    if _pattern(_SECRET).search(words):
        return True
    return (
        words.endswith("_token")
        and isinstance(value, str)
        and not _pattern(_VOCABULARY).search(words)
        and _pattern(_OPAQUE).fullmatch(value) is not None
    )


def redact_text(text: str) -> str:
    """`text` without `api_key=...`, `--password ...`, URL passwords or well-known token shapes."""
    text = _pattern(_KNOWN_SHAPES).sub(REDACTED, text)
    kept, position = [], 0
    for match in _pattern(_ASSIGNMENT).finditer(text):
        value = match[3].strip("\"'")
        if (
            match.start(3) >= position
            and value not in ("None", "True", "False", "null", "true", "false")
            and is_secret(match[1] or match[2], value)
        ):
            kept += [text[position : match.start(3)], REDACTED]
            position = match.end(3)
    return "".join(kept) + text[position:]


def redact_arguments(arguments: Sequence[Any]) -> list[Any]:
    """A command line without the values of its secret options."""
    kept = list(arguments)
    for index, (option, value) in enumerate(pairwise([None, *arguments])):
        if not isinstance(value, str):
            continue
        name, equals, assigned = value.partition("=")
        if equals and " " not in name and is_secret(name, assigned):
            kept[index] = f"{name}={REDACTED}"
        elif (
            isinstance(option, str)
            and option.startswith("-")
            and "=" not in option
            and not value.startswith("--")
            and is_secret(option, value)
        ):
            kept[index] = REDACTED
    return kept
