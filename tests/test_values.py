import json
import math
from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

import stepwell
from stepwell.kernel.records.decoding import decode
from stepwell.kernel.records.encoding import Snapshot, encode_quickly
from tests.programs import python, sql, stored_rows
from tests.strategies import rows, same


class Colour(Enum):
    RED = "red"


@dataclass
class Box:
    side: float


class Hostile:
    @property
    def shape(self):
        raise KeyError("no")


def logged(folder, values):
    with stepwell.init("p") as run:
        run.log(values)
    [(_, row)] = stored_rows(folder / "p.db")
    return row


CASES = [
    (math.nan, "NaN"),
    (-math.inf, "-Infinity"),
    ({"deep": [math.inf, None]}, {"deep": ["Infinity", None]}),
    (np.float32(0.1), float(np.float32(0.1))),
    (np.float16("nan"), "NaN"),
    (np.float64(0.5), 0.5),
    (np.longdouble(2), 2.0),
    (np.uint64(2**64 - 1), 2**64 - 1),
    (np.bool_(True), True),
    (np.array([[1, 2], [3, 4]]).T, [[1, 3], [2, 4]]),
    (np.array([1.0, np.nan], ">f8"), [1.0, "NaN"]),
    (10**40, 10**40),
    (-(10**400), str(-(10**400))),
    ({}, {}),
    (OrderedDict(a=1), {"a": 1}),
    (namedtuple("Pair", "a b")(1, 2), [1, 2]),
    ({3, 1}, [1, 3]),
    (Colour.RED, "red"),
    (Box(math.nan), {"side": "NaN"}),
    (Path("a/b"), "a/b"),
    (date(2020, 1, 2), "2020-01-02"),
    (Decimal("0.5"), 0.5),
    (Fraction(1, 4), 0.25),
    ("tab\tnew\nnul\0 null \u2028", "tab\tnew\nnul\0 null \u2028"),
    ("lone \ud800", "lone \\ud800"),
]


def test_values_survive(folder):
    with stepwell.init("p") as run:
        for value, _ in CASES:
            run.log({"value": value})
    stored = [row["value"] for _, row in stored_rows(folder / "p.db")]
    assert json.dumps(stored) == json.dumps([expected for _, expected in CASES])


def test_odd_keys_survive(folder):
    row = {"step": 5, "timestamp": 6, "": 7, 1: "int", "1": "text", (2, 3): 8, None: 9, 'q"\n': 0}
    assert logged(folder, row) == {
        **{"step": 5, "timestamp": 6, "": 7, "1_": "int", "1": "text"},
        **{"(2, 3)": 8, "None": 9, 'q"\n': 0},
    }


def test_torch_values_survive(folder):
    python("""
        import torch, stepwell
        stepwell.init("p")
        weight = torch.tensor(1.5, requires_grad=True)
        stepwell.log({"grad": weight * 2, "bf16": torch.tensor(0.5, dtype=torch.bfloat16),
                      "one": torch.ones(1), "many": torch.arange(2)}, step=torch.tensor(4))
        stepwell.log({"nan": weight * torch.nan, "one": torch.ones(1)})
    """)
    assert stored_rows(folder / "p.db") == [
        (4, {"grad": 3.0, "bf16": 0.5, "one": 1.0, "many": [0, 1]}),
        (5, {"nan": "NaN", "one": 1.0}),
    ]


def test_a_row_of_tensors_on_a_device_costs_one_transfer(folder):
    source = """
        import torch, stepwell
        from torch import tensor

        class Device(torch.overrides.TorchFunctionMode):
            # A stand-in for a GPU: every tensor is on it until `cpu()` has copied it.
            def __torch_function__(self, function, types, arguments=(), options=None):
                is_away = bool(arguments) and not hasattr(arguments[0], "on_host")
                if function == torch.Tensor.is_cpu.__get__:
                    return not is_away
                if is_away and function.__name__ in ("cpu", "to", "item", "tolist", "numpy"):
                    self.transfers += 1
                result = function(*arguments, **options or {})
                if torch.is_tensor(result) and (function.__name__ == "cpu" or not is_away):
                    result.on_host = True
                return result

        norms = {f"n{i}": tensor(i / 4, requires_grad=True) * 2 for i in range(500)}
        mixed = {
            "flag": tensor(True), "byte": tensor([-3], dtype=torch.int8), "long": tensor(2**62 + 1),
            "bf16": tensor(0.5, dtype=torch.bfloat16), "f64": tensor(0.1, dtype=torch.float64),
            "deep": {"list": [tensor(1), (tensor(-torch.inf),)], "nan": tensor(torch.nan).half()},
            "grid": torch.arange(4).view(2, 2).T, "none": torch.zeros(0), "plain": 7,
        }
        odd = {"a": tensor(1), "b": tensor(2.5), "lost": torch.ones(1, device="meta")}
        stepwell.init("p")
        for row in (norms, mixed, {"loss": tensor(0.25)}):
            with Device() as device:
                device.transfers = 0
                stepwell.log(row)
            print(device.transfers)
        with device:
            stepwell.log(odd)
    """
    assert python(source).stdout.split() == ["1", "1", "1"]
    mixed = {
        **{"flag": True, "byte": -3, "long": 2**62 + 1, "bf16": 0.5, "f64": 0.1},
        "deep": {"list": [1, ["-Infinity"]], "nan": "NaN"},
        **{"grid": [[0, 2], [1, 3]], "none": [], "plain": 7},
    }
    expected = [{f"n{i}": i / 2 for i in range(500)}, mixed, {"loss": 0.25}, {"a": 1, "b": 2.5}]
    assert repr([row for _, row in stored_rows(folder / "p.db")]) == repr(expected)


def cycle():
    values = []
    values.append(values)
    return values


@pytest.mark.parametrize(
    "make", [object, Hostile, cycle, complex, lambda: np.zeros(10**7), lambda: "x" * (33 << 20)]
)
def test_a_value_that_cannot_be_stored_costs_only_itself(folder, capsys, make):
    with stepwell.init("p") as run:
        for _ in range(2):
            run.log({"a": 1, "bad": make(), "nested": {"b": 2}})
    assert [row for _, row in stored_rows(folder / "p.db")] == [{"a": 1, "nested": {"b": 2}}] * 2
    assert capsys.readouterr().err.count("Cannot store the value of 'bad'") == 1


def test_oversized_input_is_refused_quickly_under_a_memory_cap(folder):
    done = python("""
        import resource, time, numpy, stepwell
        run = stepwell.init("p")
        resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20,) * 2)
        deep = {}
        for _ in range(100_000):
            deep = {"d": deep}
        doubling = [0]
        for _ in range(40):
            doubling = [doubling, doubling]
        start = time.process_time()
        run.log({"ok": 1, "deep": deep, "wide": numpy.broadcast_to(0.0, 10**12)})
        run.log({"ok": 2, "range": range(10**12)})
        run.config.update(ok=3, doubling=doubling)
        assert time.process_time() - start < 30
    """)
    assert [row["ok"] for _, row in stored_rows(folder / "p.db")] == [1, 2]
    assert stepwell.Project("p").runs()[0].config == {"ok": 3}
    for key in ("'deep/d/d", "'wide'", "'range'", "'doubling'"):
        assert key in done.stderr


def test_the_first_non_finite_value_of_a_key_raises_one_alert(folder):
    with stepwell.init("p") as run:
        for loss in (1.0, math.nan, math.inf):
            run.log({"loss": loss})
        run.log({"grad": {"norm": math.inf}})
    alerts = sql(folder / "p.db", "SELECT title, step FROM alerts")
    assert alerts == [("loss is nan", 1), ("grad/norm is inf", 3)]


@given(rows)
def test_both_encoders_agree_and_decode_back(row):
    payload = Snapshot(row).payload
    assert encode_quickly(row) in (None, payload)
    assert same(decode(payload), row)
    json.loads(payload, parse_constant=pytest.fail)
