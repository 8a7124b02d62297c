"""Redacts a source file. In a program, `api_key=args.api_key` is no credential, and must stay."""

import re
from bisect import bisect_right
from functools import cache

from stepwell.kernel.records.secrets import redact_text

_HASH_COMMENTS = (".py", ".pyi", ".pyx", ".r", ".jl", ".rb")
_SLASH_COMMENTS = (
    ".c",
    ".cc",
    ".cpp",
    ".cu",
    ".cuh",
    ".h",
    ".hpp",
    ".go",
    ".java",
    ".js",
    ".jsx",
    ".mjs",
    ".ts",
    ".tsx",
    ".rs",
    ".scala",
    ".kt",
    ".swift",
)
_STRING = (
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+(?:""")?|"(?:[^"\\\n]++|\\.)*+"?'''
    r"""|'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?|'(?:[^'\\\n]++|\\.)*+'?"""
)
_PLACEHOLDER = r"=\Z|\$[{(]|\$(?:[a-z_]+|[A-Z\d_]+)(?![A-Za-z\d])|\{[\w.{\[]|%[s(]|<[\w -]+>"


def redact_source(path: str, text: str) -> str:
    is_python = path.lower().endswith(_HASH_COMMENTS)
    is_program = is_python or path.lower().endswith(_SLASH_COMMENTS)

    @cache
    def edges() -> list[int]:
        """Find where strings and comments start and end."""
        comment = r"#[^\n]*" if is_python else r"//[^\n]*|`[^`]*+`?"
        return [at for each in re.finditer(f"(?s){comment}|{_STRING}", text) for at in each.span()]

    def is_value(start: int, end: int) -> bool:
        if re.match(_PLACEHOLDER, text[start:end]):
            return False
        if not is_program:
            return True
        place = bisect_right(edges(), start)
        is_prose = text.endswith(": ", 0, start) and text[start:end].rstrip(".").isalpha()
        # A value that runs past the string's end is code after a string such as "token=".
        return (
            place % 2 == 1 and edges()[place - 1] < start and end <= edges()[place] and not is_prose
        )

    return redact_text(text, "a value in the saved copy of the code", is_value)
