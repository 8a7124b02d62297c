"""Parses arithmetic on metrics, such as `exp({train/loss})`. `deriving.py` works it out."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, NoReturn

from stepwell.kernel.errors import UsageError

MAX_LENGTH = 2000
MAX_NESTING = 32

AXES = ("step", "time")
# With how many arguments each takes. None stands for two or more.
FUNCTIONS = {
    **dict.fromkeys(("abs", "cumsum", "diff", "exp", "log", "log2", "log10", "sqrt"), 1),
    **dict.fromkeys(("max", "min")),
}

_REFERENCE = r"\{[^{}]+\}"
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_TOKEN = re.compile(rf"{_REFERENCE}|{_NUMBER}|\w+|\*\*|\S")


class Reference(NamedTuple):
    key: str


class Axis(NamedTuple):
    name: str


class Call(NamedTuple):
    """A function. Its name is `-` for a change of sign, and `**` for a power."""

    name: str
    arguments: tuple["Node", ...]


class Chain(NamedTuple):
    """Operations of equal precedence, from left to right. Flat, so a long sum is not deep."""

    first: "Node"
    rest: tuple[tuple[str, "Node"], ...]


Node = float | Reference | Axis | Call | Chain


def is_expression(text: str) -> bool:
    """Tell whether text that is no logged key should be read as an expression."""
    return re.search(_REFERENCE, text) is not None


@lru_cache(256)
def parse(text: str) -> Node:
    """Parse an expression, or raise a `UsageError` that says where it is wrong."""
    if len(text) > MAX_LENGTH:
        raise UsageError(f"An expression may have {MAX_LENGTH:,} characters, not {len(text):,}.")
    tree = _Parser(text).whole()
    if not references(tree):
        raise UsageError(f"The expression {text!r} names no metric. Write one as {{train/loss}}.")
    return tree


def references(node: Node) -> list[str]:
    """List the keys in braces, in order of first use."""
    return list(dict.fromkeys(each.key for each in _walk(node) if isinstance(each, Reference)))


def operands(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Chain):
        return node.first, *(operand for _, operand in node.rest)
    return node.arguments if isinstance(node, Call) else ()


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for operand in operands(node):
        yield from _walk(operand)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [(len(text), ""), *((m.start(), m[0]) for m in _TOKEN.finditer(text))]
        self._tokens.sort(reverse=True)
        self._depth = 0

    def whole(self) -> Node:
        tree = self._sum()
        if self._next:
            self._fail("an operator (+ - * / **)")
        return tree

    @property
    def _next(self) -> str:
        return self._tokens[-1][1]

    def _take(self, *tokens: str) -> str | None:
        return self._tokens.pop()[1] if self._next in tokens else None

    def _expect(self, token: str) -> None:
        if not self._take(token):
            self._fail(repr(token))

    def _sum(self) -> Node:
        first, rest = self._product(), []
        while operator := self._take("+", "-"):
            rest.append((operator, self._product()))
        return Chain(first, tuple(rest)) if rest else first

    def _product(self) -> Node:
        first, rest = self._factor(), []
        while operator := self._take("*", "/"):
            rest.append((operator, self._factor()))
        return Chain(first, tuple(rest)) if rest else first

    def _factor(self) -> Node:
        """Parse signs and powers, which bind as in Python. All nesting passes through here."""
        if self._depth > MAX_NESTING:
            raise UsageError(f"An expression may nest {MAX_NESTING} deep. Define it in parts.")
        self._depth += 1
        if sign := self._take("-", "+"):
            node = Call("-", (self._factor(),)) if sign == "-" else self._factor()
        else:
            node = self._atom()
            if self._take("**", "^"):
                node = Call("**", (node, self._factor()))
        self._depth -= 1
        return node

    def _atom(self) -> Node:
        token = self._next
        if self._take("("):
            inner = self._sum()
            self._expect(")")
            return inner
        if self._take(*FUNCTIONS):
            return self._call(token)
        if self._take(*AXES):
            return Axis(token)
        if not re.fullmatch(f"{_REFERENCE}|{_NUMBER}", token):
            self._fail(f"a number, a {{key}} or one of {', '.join([*AXES, *FUNCTIONS])}")
        self._take(token)
        return Reference(token[1:-1]) if token[0] == "{" else float(token)

    def _call(self, name: str) -> Node:
        self._expect("(")
        arguments = [self._sum()]
        if FUNCTIONS[name] is None:
            self._expect(",")
            arguments.append(self._sum())
            while self._take(","):
                arguments.append(self._sum())
        self._expect(")")
        return Call(name, tuple(arguments))

    def _fail(self, wanted: str) -> NoReturn:
        place, token = self._tokens[-1]
        found = f"has {token!r} at character {place + 1}" if token else "ends"
        raise UsageError(f"The expression {self._text!r} {found} where it needs {wanted}.")
