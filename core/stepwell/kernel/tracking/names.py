"""Ids and names, drawn from the system so that the user's random state is left alone."""

import os

_ADJECTIVES = """amber bold brisk calm clear cool crisp deep eager early fair fleet gentle glad
golden hardy keen kind lively lucid mellow misty nimble noble quiet rapid silver steady sunny
swift vivid warm"""
_NOUNS = """aquifer arch basin bay brook canal cascade cistern cove creek delta eddy fjord ford
fountain geyser harbor inlet lagoon lake marsh oasis pond pool reef ripple river spring stream
terrace tide well"""


def new_run_id() -> str:
    """A fresh id for `init(id=...)`, for code that must know it before the run starts."""
    return os.urandom(16).hex()


def is_generated_id(text: str) -> bool:
    return len(text) == 32 and not text.strip("0123456789abcdef")


def new_writer_id() -> str:
    return os.urandom(8).hex()


def new_run_name() -> str:
    first, second, *digits = os.urandom(4)
    adjectives, nouns = _ADJECTIVES.split(), _NOUNS.split()
    number = int.from_bytes(digits) % 10_000
    return f"{adjectives[first % len(adjectives)]}-{nouns[second % len(nouns)]}-{number}"
