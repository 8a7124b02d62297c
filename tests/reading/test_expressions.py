import math
import random

import numpy as np
import pytest

from stepwell import UsageError
from stepwell.reading.definitions import Definition, Definitions
from stepwell.reading.deriving import Points, derive
from stepwell.reading.globs import expand


def worked_out(text, rows, defined=None):
    """Evaluates on rows of `(step, values)`, logged half a second apart."""
    curves = {}
    for key in {key for _, values in rows for key in values}:
        own = [(i, step, i / 2, row[key]) for i, (step, row) in enumerate(rows) if key in row]
        curves[key] = Points(*map(np.array, zip(*own, strict=True)))
    definitions = Definitions([{name: {"expr": e} for name, e in (defined or {}).items()}])
    found = derive(definitions.formula(text, curves), curves)
    return list(zip(found.steps.tolist(), found.values.tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + {a} * {b/c d} - 4 / {a}", 5),
        ("{a} - 1 - 1", 0),
        ("{a} / 2 / 2", 0.5),
        ("-{a} ** 2", -4),
        ("{a} ** 3 ^ 2", 512),
        ("{a} ** -1", 0.5),
        ("({a} + 1) * +.5e1", 15),
        ("exp(log({a})) + log2(8) + log10(1e2) + sqrt(abs(-9))", 10),
        ("max({a}, 1, {b/c d}) - min({a}, step)", 1),
        ("{a} / 0", math.inf),
        ("9 ** 9 ** 9 ** {a}", math.inf),
        ("log(-{a})", math.nan),
        ("max(1, sqrt(-{a}))", math.nan),
        ("+".join(["{a}"] * 500), 1000),
        ("abs(" * 32 + "{a}" + ")" * 32, 2),
    ],
)
def test_arithmetic(text, value):
    assert worked_out(text, [(7, {"a": 2, "b/c d": 3})]) == [(7, pytest.approx(value, nan_ok=True))]


def test_rates_and_totals():
    rows = [(0, {"n": 10}), (2, {"n": 30}), (4, {"n": 90, "v": 2}), (6, {"n": 100, "v": 5})]
    assert worked_out("diff({n}) / diff(time)", rows) == [(2, 40), (4, 120), (6, 20)]
    assert worked_out("diff(diff({n})) + step", rows) == [(4, 44), (6, -44)]
    assert worked_out("cumsum({n}) / {v}", rows) == [(4, 65), (6, 46)]
    assert worked_out("{d} * {v}", rows, {"d": "diff({n})"}) == [(4, 120), (6, 50)]
    assert worked_out("diff(diff(diff({v})))", rows) == worked_out("{n} + {none}", rows) == []
    assert worked_out("{n} + {d}", rows, {"d": "diff(diff({v}))"}) == []


def test_inputs_meet_in_a_row_or_else_at_a_step():
    draw = random.Random(0)
    for _ in range(200):
        steps = sorted(draw.choices(range(6), k=12))
        rows = [(s, {k: draw.random() for k in "ab" if draw.random() < 0.6}) for s in steps]
        expected = []
        for step in sorted(set(steps)):
            here = [row for at, row in rows if at == step]
            merged = {key: value for row in here for key, value in row.items()}
            whole = [row for row in here if len(row) == 2] or [merged] * (len(merged) == 2)
            expected += [(step, row["a"] - row["b"]) for row in whole]
        assert worked_out("{a} - {b}", rows) == worked_out("-{b} + {a}", rows) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{a} +", "ends where it needs a number"),
        ("{a} {b}", "'{b}' at character 5 where it needs an operator"),
        ("open({a})", "'open' at character 1"),
        ("{a}.real", "needs an operator"),
        ("exp({a}, 2)", r"needs '\)'"),
        ("min({a})", "needs ','"),
        ("(" * 33 + "{a}" + ")" * 33, "32 deep"),
        ("-" * 1900 + "{a}", "32 deep"),
        ("{a}" + "+1" * 1000, "2,000 characters"),
        ("constant", "names no metric"),
        ("{x} + 1", "'x' -> 'y' -> 'x'"),
        ("d150", "more than 100"),
    ],
)
def test_refusals(text, message):
    defined = {"x": "{y}", "y": "{x}", "constant": "step * 2"}
    defined |= {f"d{n + 1}": f"{{d{n}}} + {{d{n}}}" for n in range(150)}
    with pytest.raises(UsageError, match=message):
        worked_out(text, [(0, {"a": 1})], defined)


def test_derived_metrics_build_on_each_other_and_yield_to_logged_keys():
    defined = {f"d{n + 1}": f"{{d{n}}} + {{d{n}}}" for n in range(60)}
    assert worked_out("d60", [(0, {"d0": 1})], defined) == [(0, 2**60)]
    assert worked_out("d60", [(0, {"d0": 1, "d58": 5})], defined) == [(0, 20)]
    assert Definitions().formula("f{1}", {"f{1}"}) is Definitions().formula("loss") is None


def test_the_more_specific_and_then_the_later_declaration_wins():
    older = {"val/acc": {"goal": "max"}, "val/*": {"goal": "min", "step_metric": "epoch"}}
    newer = {"*": {"step_metric": "tokens", "summary": "mean"}, "*/err": {"step_metric": "n"}}
    definitions = Definitions([older, newer, {"val/acc": {"summary": "best", "goal": None}}])
    assert definitions.of("val/acc") == Definition("epoch", "best", "max")
    assert definitions.of("val/err") == Definition("n", "mean", "min")
    assert definitions.of("lr") == Definition("tokens", "mean")


def test_globs():
    known = ["a/1/n", "a/2/n", "a/10/n", "t[1]/mean", "t1/mean", "why?", "whys"]
    assert expand(["a/?/n", "a/*", "t[1]/*"], known) == known[:4]
    assert expand(["why?", "b*", "{whys}*2"], known) == ["why?", "b*", "{whys}*2"]
