"""Parses what chooses rows of logged tables, and traces: `reward>0.9 label=cat "some words"`."""

import re
from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.encoding import storable_text

MAX_LENGTH = 10_000
MAX_TERMS = 32
ORDERING = ("<", "<=", ">", ">=")

_QUOTED = "|".join(rf"{mark}(?:[^{mark}\\]|\\.)*+{mark}" for mark in "\"'")
_WORD = rf'{_QUOTED}|[^\s"<>=!~]++'
_OPERAND = rf'{_QUOTED}|[^\s"<>=]++'
_TERM = re.compile(rf"(?s)({_WORD})(?:\s*+(<=|>=|!=|!~|==|[=<>~])\s*+({_OPERAND}))?(?:\s+|$)")
_INTEGER = re.compile(r"[-+]?[0-9]{1,1000}")
_FRACTION = re.compile(r"(?ai)[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|inf(?:inity)?|nan)")
_JOINING = ("and", "&", "&&")
_UNKNOWN = ("or", "|", "||", "not")


class Condition(NamedTuple):
    column: str
    operator: str  # one of ORDERING, "=" or "~"
    operand: str
    is_quoted: bool = False  # which makes the operand text, whatever it looks like
    is_negated: bool = False

    @property
    def number(self) -> int | float | None:
        if self.is_quoted or not _FRACTION.fullmatch(self.operand):
            return None
        return int(self.operand) if _INTEGER.fullmatch(self.operand) else float(self.operand)


class Filter(NamedTuple):
    """A row must meet every condition, and have each of the texts somewhere."""

    conditions: list[Condition]
    texts: list[str]


class Order(NamedTuple):
    column: str
    descending: bool


def parse_filter(where: str | None, search: str | None = None) -> Filter:
    """Read a filter. Its bare words are searched for, and so is `search` as a whole."""
    found = Filter([], [text] if (text := _checked("search", search)) else [])
    where, at = _checked("filter", where), 0
    while at < len(where):
        if not (term := _TERM.match(where, at)):
            raise UsageError(
                f"The filter cannot be read from {where[at:]!r:.60} on. Write `reward>0.9`, "
                '`label=cat` or `answer~"some text"`, with quotes around spaces and signs.'
            )
        at, (name, operator, operand) = term.end(), term.groups()
        if operator:
            found.conditions.append(_condition(name, operator, operand))
        elif name.lower() in _UNKNOWN:
            raise UsageError(f"A filter has no `{name}`: all its terms hold. Quote it to find it.")
        elif name.lower() not in _JOINING and _bare(name):
            found.texts.append(_bare(name))
    if len(found.conditions) + len(found.texts) > MAX_TERMS:
        raise UsageError(f"A filter has at most {MAX_TERMS} terms.")
    return found


def parse_order(sort: str | None) -> Order | None:
    """Read `reward` or `+reward` as lowest first, and `-reward` as highest first."""
    if not isinstance(sort, str | None):
        raise UsageError(f"sort is a column's name, such as '-reward', not {sort!r:.60}.")
    return Order(sort[sort[0] in "+-" :], sort[0] == "-") if sort else None


def columns_named(conditions: Iterable[Condition], order: Order | None) -> list[str]:
    first = [order.column] if order else []
    return list(dict.fromkeys([*first, *(each.column for each in conditions)]))


def page_of(limit: int | None, offset: int) -> slice:
    if not (isinstance(limit, Integral | None) and isinstance(offset, Integral)):
        raise UsageError("A limit or an offset is a whole number.")
    if min(limit or 0, offset) < 0:
        raise UsageError("A limit or an offset cannot be negative.")
    return slice(offset, None if limit is None else offset + limit)


def _condition(name: str, operator: str, operand: str) -> Condition:
    plain = operator if operator in ORDERING else operator[-1]
    found = Condition(_bare(name), plain, _bare(operand), _is_quoted(operand), operator[0] == "!")
    if plain in ORDERING and found.number is None and not found.is_quoted:
        raise UsageError(f"`{operator}` needs a number, or text in quotes, not {operand!r:.60}.")
    return found


def _bare(word: str) -> str:
    return re.sub(rf"\\([{word[0]}\\])", r"\1", word[1:-1]) if _is_quoted(word) else word


def _is_quoted(word: str) -> bool:
    return bool(re.fullmatch(_QUOTED, word, re.DOTALL))


def _checked(label: str, text: str | None) -> str:
    if not isinstance(text, str | None):
        raise UsageError(f"A {label} is text, not {text!r:.60}.")
    if len(text := text or "") > MAX_LENGTH:
        raise UsageError(f"A {label} has at most {MAX_LENGTH:,} characters.")
    return storable_text(text).strip()
