"""What runs both in Python and in the browser passes one table of cases."""

import json

import numpy as np
import pytest

import hatch_build
import stepwell
from stepwell.reading import alignment, downsampling
from stepwell.reading.chart_data import held_places
from stepwell.reading.smoothing import smoothed
from stepwell_integrations.dashboard.documents import encode
from tests.dashboard.charts import log_run

CASES = json.loads((hatch_build.WEB / "tests/cases.json").read_text())


def doubles(numbers):
    return np.array([float(each) for each in numbers])


def test_thinning():
    for case in CASES["outline"]:
        places = downsampling.outline(doubles(case["values"]), case["budget"])
        assert places.tolist() == case["places"]
    for case in CASES["evenly"]:
        assert downsampling.evenly(case["length"], case["most"]).tolist() == case["places"]


def test_a_metric_on_the_x_axis():
    for case in CASES["held"]:
        columns = map(np.array, (*case["axis"], *case["points"]))
        assert held_places(*columns).tolist() == case["places"]


@pytest.mark.parametrize("case", CASES["groups"], ids=lambda case: case["name"])
def test_group_means(case):
    ids = []
    for steps, values in case["runs"]:
        rows = ((step, {"y": float(value)}) for step, value in zip(steps, values, strict=True))
        ids.append(log_run("a", list(rows), with_steps=True))
    project = stepwell.Project("p")
    members = project.aligned([[(each, 0) for each in ids]], "y", max_points=case["budget"])
    read = [dict(zip(m.columns["x"], m.columns["value"], strict=True)) for _, m in members]
    assert sorted({x for member in read for x in member}) == case["x"]
    spread = {row["step"]: row for row in project.spread("y").to_pylist()}
    for at, x in enumerate(case["x"]):
        values = np.array([member[x] for member in read if x in member])
        mean = values.mean() if np.isfinite(values).all() else np.nan
        assert mean == pytest.approx(float(case["mean"][at]), nan_ok=True)
        for name in ("mean", "min", "max", "std") if spread[x]["runs"] > 1 else ():
            assert spread[x][name] == pytest.approx(float(case[name][at]), nan_ok=True)


def smoothed_case(case):
    columns = {name: doubles(case.get(name, case["value"])) for name in ("place", "value", "mean")}
    steps = case["step"][-1] - case["step"][0] + 1 if case["step"] else 0
    return smoothed(columns, case["total"], steps, case["weight"])


@pytest.mark.parametrize("case", CASES["smoothed"], ids=lambda case: case["name"])
def test_smoothing(case):
    assert smoothed_case(case) == pytest.approx(doubles(case["smoothed"]), nan_ok=True)


def random_cases(generator):
    def values(count):
        drawn = generator.normal(size=count).round(1)  # so that some are equal
        drawn[generator.random(count) < generator.choice([0, 0.01])] = np.nan
        return drawn

    outlines, groups, smooth = [], [], []
    for _ in range(30):
        budget, log = int(generator.integers(5, 60)), bool(generator.integers(2))
        curve = values(generator.integers(1, 900))
        places = downsampling.outline(curve, budget).tolist()
        outlines.append({"values": curve.tolist(), "budget": budget, "places": places})
        case = {"place": places, "step": [3 * at for at in places], "value": curve[places].tolist()}
        case |= {"total": len(curve), "weight": generator.uniform(0, 0.99)}
        smooth.append(case | {"smoothed": smoothed_case(case).tolist()})
        sizes = generator.choice([1, 8, 600], 3)
        runs = [(generator.integers(-1, 5, n).cumsum() + 0.0, values(n)) for n in sizes]
        zoom = sorted(generator.uniform(0, 900, 2).tolist()) if generator.integers(2) else None
        members = [alignment.Member.of(*run) for run in runs]
        grid = alignment.grid_of(members, budget, zoom, log)
        read = [alignment.sampled(member, grid) for member in members]
        groups.append(
            {
                "runs": [[column.tolist() for column in run] for run in runs],
                "members": [{name: c.tolist() for name, c in each.items()} for each in read],
                **{"budget": budget, "zoom": zoom, "log": log},
            }
        )
    return {"outline": outlines, "aligned": groups, "smoothed": smooth}


def test_typescript_passes_the_table_and_agrees_on_random_cases(tmp_path, monkeypatch):
    (tmp_path / "more.json").write_bytes(encode(random_cases(np.random.default_rng(0))))
    monkeypatch.setenv("MORE_CASES", str(tmp_path / "more.json"))
    hatch_build.unit_tests()
