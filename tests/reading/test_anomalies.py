import math

import numpy as np
import pytest

import stepwell
from stepwell.reading.anomalies import Curve, first_anomalies


def healthy(length):
    t = np.arange(length)
    warm_up, cosine = np.minimum(1, (t + 1) / (length / 10)), (1 + np.cos(np.pi * t / length)) / 2
    return {
        "flat": np.ones(length),
        "cosine": warm_up * (0.1 + 0.9 * cosine),
        "cosine to zero": warm_up * cosine,
        "plateau, then to zero": warm_up * np.minimum(1, (length - t) / (length / 5)),
        "power law": 1 / (1 + t),
        "settles at once": 1 + 50 * np.exp(-t / 3),
        "saturates": 1.05 - np.exp(-3 * t / length),
        "counts": t * 4096.0,
        "around zero": np.zeros(length),
    }


@pytest.mark.parametrize(("length", "copies"), [(15, 5), (60, 50), (500, 100), (20_000, 2)])
def test_healthy_curves_raise_nothing(length, copies):
    draw, steps, curves = np.random.default_rng(length), np.arange(length), []
    for name, shape in healthy(length).items():
        for noise in draw.normal(size=(copies, length)):
            noisy = (shape, shape * (1 + noise / 10), shape * np.exp(noise / 3), shape + noise / 30)
            curves += [Curve(f"{name} {kind}", steps, each) for kind, each in enumerate(noisy)]
    curves.append(Curve("rare events", steps, (steps % 11 == 3) * 1.0))
    assert first_anomalies(curves, 8) == []


@pytest.mark.parametrize("shape", ["flat", "cosine"])
@pytest.mark.parametrize("length", [500, 5000])
def test_planted_faults_are_found_where_they_begin(shape, length):
    draw, t, start = np.random.default_rng(0), np.arange(length), length * 3 // 5 + 3
    since = np.maximum(t - start, 0) / length
    faults = {  # each with its kind, and by what share of the run its step may be off
        "spike": (np.where(t == start, 5, 1), "spike", 0),
        "shift": (np.where(t >= start, 4, 1), "shift", 0),
        "collapse": (np.where(t >= start, 0, 1), "shift", 0),
        "overflow": (np.where(t == start, math.inf, 1), "non-finite", 0),
        "ramp": (1 + 30 * since, "drift", 0.02),
        "growth, then NaN": (np.where(since > 0.3, math.nan, np.exp(12 * since)), "drift", 0.02),
        "vanishing": (np.exp(-30 * since), "drift", 0.02),
    }
    for name, (factor, kind, slack) in faults.items():
        values = healthy(length)[shape] * factor * (1 + draw.normal(size=(20, length)) / 20)
        found = first_anomalies([Curve(name, t, each) for each in values], 8)
        assert [each.kind for each in found] == [kind] * 20, name
        assert max(abs(each.step - start) for each in found) <= slack * length, name


def test_what_broke_first_among_many_keys(command):
    values = healthy(200)["cosine"] * (1 + np.random.default_rng(1).normal(size=(400, 200)) / 20)
    values[:, 150:] *= 10
    values[377, 90] = 50.0
    values[12, 120:] = math.nan
    with stepwell.init("p", "r", auto_log_cpu=False) as run:
        for index, column in enumerate(values.T.tolist()):
            row = {f"grad/{layer}/norm": value for layer, value in enumerate(column)}
            run.log({**row, "calm": 1, "note": "text"}, step=index * 10)
    first, second, *rest = command("anomalies -p p -r r -m grad/*/norm --json")["anomalies"]
    assert first.pop("score") > 30
    expected = {"key": "grad/377/norm", "step": 900, "kind": "spike", "value": 50.0}
    assert first == {**expected, "baseline": np.median(values[377, 85:90])}
    assert (second["key"], second["step"], second["value"]) == ("grad/12/norm", 1200, "NaN")
    assert [(each["step"], each["kind"]) for each in rest] == [(1500, "shift")] * 398
    assert len(command("anomalies -p p").splitlines()) == 21
    project = stepwell.Project("p")
    assert [each.step for each in project.anomalies("r", "grad/377/*", from_step=1000)] == [1500]
    assert project.anomalies("r", ["calm", "note", "grad/1/norm"], threshold=1e6) == []
    with pytest.raises(stepwell.NotFoundError, match="grads/"):
        project.anomalies("r", "grads/*")
    with pytest.raises(stepwell.UsageError, match="above zero"):
        project.anomalies("r", threshold=math.nan)
    with pytest.raises(stepwell.UsageError, match="ends at step 1990"):
        project.anomalies("r", from_step=2000)


@pytest.mark.parametrize("start", [60, 100, 150])
def test_a_blow_up_that_fills_most_of_the_run_is_found(start):
    t, noise = np.arange(600), np.random.default_rng(0).normal(size=(20, 600)) / 20
    since = np.maximum(t - start, 0)
    for shape in (np.exp(since / 20), np.exp(since / 40), 1 + since / 20):
        found = first_anomalies([Curve("k", t, each) for each in shape * (1 + noise)], 8)
        assert len(found) == 20
        assert max(abs(each.step - start) for each in found) <= 6


def test_an_epoch_is_no_anomaly_but_a_first_skipped_batch_is():
    t = np.arange(600)
    curves = [
        Curve("epoch", t, t // 100),
        Curve("skipped", t, (t >= 100) * 1 + (t >= 130) + (t >= 140) + (t >= 500)),
    ]
    [found] = first_anomalies(curves, 8)
    assert (found.key, found.step) == ("skipped", 100)
    assert first_anomalies([Curve("k", t, np.minimum(t // 100, 3) ** 2 + 1)], 8)[0].score is None


@pytest.mark.parametrize(("length", "rate"), [(30, 99), (100, 2), (1000, 1.05), (20_000, 1.001)])
def test_a_curve_that_explodes_from_the_start_is_found_as_it_doubles(length, rate):
    steps = np.arange(length)
    noise = np.exp(np.random.default_rng(0).normal(size=length) / 50)
    curves = [Curve("up", steps, float(rate) ** steps * noise), Curve("cube", steps, steps**3.0)]
    found = first_anomalies(curves, 8)
    assert (found[0].key, found[0].kind) == ("up", "drift")
    assert found[0].step == pytest.approx(math.log(2, rate), rel=0.1, abs=4)
    assert all(each.score is not None for each in found[1:])
