"""What `define_metric` declared: a key's goal, summary and x axis, and derived metrics."""

from collections.abc import Container, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from stepwell.kernel.errors import UsageError
from stepwell.kernel.state import sections
from stepwell.kernel.state.registry import NO_RUN
from stepwell.kernel.state.sections import DEFINITIONS
from stepwell.reading.expressions import Node, is_expression, parse, references
from stepwell.reading.globs import is_glob, matcher

if TYPE_CHECKING:
    from stepwell.reading.source import Reading

MAX_PARTS = 100  # how many derived metrics one may be made of

Goal = Literal["min", "max"]
Summary = Literal["last", "first", "min", "max", "mean", "best", "none"]


class Definition(NamedTuple):
    """What was declared for a key. None means that nothing was."""

    step_metric: str | None = None
    summary: Summary | None = None
    goal: Goal | None = None
    expr: str | None = None


class Formula(NamedTuple):
    """A derived metric, ready for `deriving.derive`. Its `repr` changes when its meaning does."""

    keys: tuple[str, ...]  # the logged keys that it needs
    parts: tuple[tuple[str, Node], ...]  # by name: the derived metrics that it needs, then itself


class Definitions:
    """Declarations by key or glob, as `StoredRun.definitions` has them. Give the oldest first."""

    def __init__(self, declarations: Iterable[Mapping[str, Mapping[str, Any]]] = ()) -> None:
        self._fields: dict[str, dict[str, Any]] = {}
        for declared in declarations:
            for name, fields in declared.items():
                given = {f: fields[f] for f in Definition._fields if _is_sound(fields, f)}
                self._fields[name] = self._fields.pop(name, {}) | given
        self._globs = sorted(filter(is_glob, self._fields), key=_literal_length)

    def __repr__(self) -> str:
        return f"Definitions([{self._fields!r}])"

    def __bool__(self) -> bool:
        return bool(self._fields)

    def of(self, key: str) -> Definition:
        """Merge, field by field, what applies to a key.

        Its own name wins, then the glob with the most literal characters, then the later one.
        """
        fields: dict[str, Any] = {}
        for name in (*(glob for glob in self._globs if matcher(glob)(key)), key):
            fields |= self._fields.get(name, {})
        return Definition(**fields)._replace(expr=self._expression(key))

    @property
    def derived(self) -> list[str]:
        """The names of the derived metrics."""
        return [name for name in self._fields if self._expression(name)]

    def formula(self, key: str, logged: Container[str] = ()) -> Formula | None:
        """Resolve a derived metric's name, or an expression. None for any other key.

        A key that the run has `logged` is never derived. Raises `UsageError` for an expression
        that is malformed or defined by itself.
        """
        if key in logged or not (self._expression(key) or is_expression(key)):
            return None
        keys: dict[str, None] = {}
        parts: dict[str, Node] = {}

        def add(name: str, text: str, path: tuple[str, ...]) -> None:
            if name in path:
                circle = " -> ".join(map(repr, [*path[path.index(name) :], name]))
                raise UsageError(f"A derived metric cannot depend on itself: {circle}.")
            if len(parts) + len(path) >= MAX_PARTS:
                raise UsageError(f"{key!r} is made of more than {MAX_PARTS} derived metrics.")
            for needed in references(tree := parse(text)):
                if needed in logged or not (inner := self._expression(needed)):
                    keys[needed] = None
                elif needed not in parts:
                    add(needed, inner, (*path, name))
            parts[name] = tree

        add(key, self._expression(key) or key, ())
        return Formula(tuple(keys), tuple(parts.items()))

    def _expression(self, name: str) -> str | None:
        return None if is_glob(name) else self._fields.get(name, {}).get("expr")


def project_definitions(reading: "Reading") -> Definitions:
    """Read what holds for the whole project: the latest declaration of each field."""
    stored = sections.in_order(*sections.load(reading.db, NO_RUN, DEFINITIONS))
    entries = ((*key.partition(":"), value) for key, value in stored.items())
    return Definitions({name: {field: value}} for field, _, name, value in entries)


def project_key(name: str, field: str) -> str:
    """Give a field its own key in the project's section, so that runs add to each other's."""
    return f"{field}:{name}"


def _is_sound(fields: object, field: str) -> bool:
    """Check a stored field, which an import or a newer version may have written."""
    value = fields.get(field) if isinstance(fields, Mapping) else None
    choices = {"goal": get_args(Goal), "summary": get_args(Summary)}
    return isinstance(value, str) and value in choices.get(field, [value])


def _literal_length(glob: str) -> int:
    return len(glob) - glob.count("*") - glob.count("?")
