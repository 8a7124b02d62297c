"""Works out a derived metric from the curves of one run."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepwell.reading.definitions import Formula
from stepwell.reading.expressions import Axis, Call, Chain, Node, Reference, operands, references

_UNARY: dict[str, np.ufunc] = {
    "-": np.negative,
    **{name: getattr(np, name) for name in ("abs", "exp", "log", "log2", "log10", "sqrt")},
}
_BINARY: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "min": np.minimum,
    "max": np.maximum,
}


class Points(NamedTuple):
    """The numbers of one key in one run, in the order of its curve."""

    rows: NDArray[np.int64]  # equal, across keys, for what one `log()` call held
    steps: NDArray[np.int64]
    seconds: NDArray[np.float64]  # since the run began
    values: NDArray[Any]

    def at(self, places: NDArray[np.intp] | slice) -> "Points":
        return Points._make(column[places] for column in self)


def derive(formula: Formula, curves: Mapping[str, Points]) -> Points:
    """Evaluate a formula on the whole curves of `formula.keys`. A missing one leaves no points.

    The result has the rows, steps and times of some points of `formula.keys[0]`, and doubles.
    """
    if any(key not in curves for key in formula.keys):
        return Points(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0))
    known = dict(curves)
    with np.errstate(all="ignore"):
        for name, tree in formula.parts:
            known[name] = _curve(tree, known)
    return known[formula.parts[-1][0]]


def _curve(node: Node, known: Mapping[str, Points]) -> Points:
    """Evaluate an expression at the points that all of its inputs share."""
    inputs = {id(each): _input(each, known) for each in _inputs(node)}
    curves = list(inputs.values())
    places = _align(curves)
    shared = curves[0].at(places[0])
    aligned = {
        name: curve.values[chosen].astype(float, copy=False)
        for name, curve, chosen in zip(inputs, curves, places, strict=True)
    }
    values = _evaluate(node, shared, aligned)
    return shared.at(slice(len(shared.steps) - len(values), None))._replace(values=values)


def _inputs(node: Node) -> Iterator[Reference | Call]:
    """Find keys, and running totals: these must count the points that other inputs lack."""
    if isinstance(node, Reference) or (
        isinstance(node, Call) and node.name == "cumsum" and references(node)
    ):
        yield node
    else:
        for operand in operands(node):
            yield from _inputs(operand)


def _input(node: Reference | Call, known: Mapping[str, Points]) -> Points:
    if isinstance(node, Reference):
        return known[node.key]
    inner = _curve(node.arguments[0], known)
    return inner._replace(values=np.cumsum(inner.values))


def _align(curves: Sequence[Points]) -> Sequence[NDArray[np.intp] | slice]:
    """Give each curve's places at the shared points.

    A row that has every input is a point. So is a step that has every input but no such row,
    with the last value of each.
    """
    first = curves[0]
    if all(np.array_equal(curve.rows, first.rows) for curve in curves[1:]):
        return [slice(None)] * len(curves)
    by_row = np.array([_last_places(curve.rows, first.rows) for curve in curves])
    by_step = np.array([_last_places(curve.steps, first.steps) for curve in curves])
    whole_row = (by_row >= 0).all(axis=0)
    whole_step = (by_step >= 0).all(axis=0) & (by_step[0] == np.arange(len(first.steps)))
    whole_step &= ~np.isin(first.steps, first.steps[whole_row])
    return list(np.where(whole_row, by_row, by_step)[:, whole_row | whole_step])


def _last_places(among: NDArray[np.int64], wanted: NDArray[np.int64]) -> NDArray[np.intp]:
    """Find where each wanted number last occurs, or -1."""
    if not len(among):
        return np.full(len(wanted), -1)
    order = np.argsort(among, kind="stable")
    places = order[np.searchsorted(among[order], wanted, side="right") - 1]
    return np.where(among[places] == wanted, places, -1)


def _evaluate(node: Node, at: Points, inputs: Mapping[int, NDArray[Any]]) -> NDArray[Any]:
    """Give the values at the last of the points: `diff` has none at the first."""
    if id(node) in inputs:
        return inputs[id(node)]
    if isinstance(node, float):
        return np.broadcast_to(node, len(at.steps))
    if isinstance(node, Axis):
        return at.steps.astype(float) if node.name == "step" else at.seconds
    values = (_evaluate(operand, at, inputs) for operand in operands(node))
    result = next(values)
    if isinstance(node, Chain):
        for (operator, _), operand in zip(node.rest, values, strict=True):
            result = _combine(operator, result, operand)
        return result
    assert isinstance(node, Call)
    if node.name in ("diff", "cumsum"):
        return np.diff(result) if node.name == "diff" else np.cumsum(result)
    if len(node.arguments) == 1:
        return np.asarray(_UNARY[node.name](result))
    return reduce(lambda left, right: _combine(node.name, left, right), values, result)


def _combine(operator: str, left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    shared = min(len(left), len(right))
    return np.asarray(_BINARY[operator](left[len(left) - shared :], right[len(right) - shared :]))
