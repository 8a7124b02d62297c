"""What a chart says, against `Project` and against values worked out here."""

import math
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import stepwell
from tests.dashboard.charts import (
    card,
    go,
    log_run,
    plot,
    point_at,
    read_lines,
    saved_rows,
    says,
)

live_only = pytest.mark.parametrize("mode", ["live"])
STEPS = 6000  # several times what a chart draws


def log_a_family(generator):
    """Two groups of noisy runs with a spike each: one resumed, one forked and one diverged."""

    def rows(first):
        values = generator.lognormal(size=STEPS)
        values[generator.integers(first, STEPS)] = generator.uniform(500, 900)
        return {step: {"loss": values[step]} for step in range(first, STEPS)}

    first = log_run("a0", rows(0), group="a")
    log_run("a0", rows(4000), group="a", id=first, resume="must")
    log_run("a1", rows(2001), group="a", fork_from=(first, 2000))
    log_run("b0", rows(0), group="b")
    with stepwell.init("p", "b1", group="b", auto_log_cpu=False, auto_log_gpu=False) as run:
        run.define_metric("double", expr="2 * {loss}")
        for step, row in rows(0).items():
            run.log(row if step < 5500 else {"loss": math.nan}, step)


def readouts(page, title):
    """Each line of the readout at several places, with the step that it claims."""
    plot(page, title).focus()
    for key in ("Home", *["Shift+ArrowRight"] * 4, "End"):
        page.keyboard.press(key)
        yield from read_lines(page)


@pytest.mark.parametrize("mode", ["live", "static", "html"])
def test_readouts_and_bands_are_those_of_the_project(visit):
    log_a_family(np.random.default_rng(0))
    project = stepwell.Project("p")
    page = visit("p")
    says(page, "loss", "4 lines; Step 0 to 5,999;.*1 NaN mark; 1 resume; 1 fork")
    for key in ("loss", "double"):
        says(page, key, "4 lines")
        logged = {run.name: project.series(run, key)["value"].to_pylist() for run in project.runs()}
        lines = list(readouts(page, key))
        assert len(lines) == 24
        for line in lines:
            assert line.value == pytest.approx(logged[line.name][line.step], 1e-6, nan_ok=True)
    expect(point_at(page, "loss", 1 / 3)).to_contain_text("a1: forked after step 2,000")
    expect(point_at(page, "loss", 5500 / 5999)).to_contain_text("b1: NaN at step 5,500")

    spreads = {g: project.spread("loss", [f"{g}0", f"{g}1"]).to_pylist() for g in "ab"}
    highest = max(row["max"] for spread in spreads.values() for row in spread if row["max"] > 0)
    for zoom, steps in [("", "0 to 5,999"), ("4490~4510~step", "4,490 to 4,510")]:
        go(page, group="group", band="range", zoom=zoom)
        says(page, "loss", f"2 lines; Step {steps}")
        if not zoom:
            top = re.search(r"axis \S+ to ([\d.]+)", plot(page, "loss").get_attribute("aria-label"))
            assert float(top[1]) == pytest.approx(1.04 * highest, 1e-3)
        else:
            expect(point_at(page, "loss", 0.55)).to_contain_text("Step 4,501")
        lines = list(readouts(page, "loss"))
        assert len(lines) == 12
        for line in lines:
            row = spreads[line.name][line.step]
            assert line.value == pytest.approx(row["mean"], 1e-6, nan_ok=True)
            band = [row["min"], row["max"]] if row["min"] < row["max"] else []
            assert line.band == pytest.approx(band, 1e-2)


@live_only
def test_a_group_has_each_steps_own_mean(visit):
    for seed, every in enumerate([1, 10, 100]):
        rows = {step: {"loss": (seed + 1) * 10 / (step + 1)} for step in range(1001)}
        for step in range(0, 1001, every):
            rows[step]["same"] = 10 / (step + 1)
        rows[1000]["score"] = [1, 2, math.nan][seed]
        log_run(f"run-{seed}", rows, group="g")
    page = visit("p", group="group", band="range")
    says(page, "loss", "1 line")
    expect(point_at(page, "loss", 0.006, 0.12)).to_have_text("Step 6g1.43 to 4.292.857143")
    expect(point_at(page, "same", 0.1, 0.05)).to_have_text("Step 100g0.0990099")
    expect(point_at(page, "same", 0.05, 0.2)).to_contain_text("1 interpolated")
    expect(card(page, "score").get_by_role("img")).to_have_accessible_name("g: NaN")


@live_only
def test_a_zoom_reaches_the_logged_points_however_thin_the_outline(visit):
    """So many keys leave each 64 points, and so it takes several rounds of detail."""
    rows = [{"loss": 50 if step == 6234 else step % 7} for step in range(10_000)]
    log_run("a", [rows[0] | {f"loss{n}": 0 for n in range(400)}, *rows[1:]])
    page = visit("p", metrics="loss", view="lines", zoom="6230~6238~step")
    says(page, "loss", "Step 6,230 to 6,238")
    for at, step in enumerate(range(6230, 6239)):
        text = f"Step {step:,}loss{rows[step]['loss']}"
        expect(point_at(page, "loss", min(at / 8, 0.99))).to_have_text(text)


@live_only
def test_close_values_namesakes_and_summaries_are_told_apart(visit):
    ids = [log_run("twin", [{"acc": 0.5}, {"acc": last}]) for last in (0.999999992, 0.999999994)]
    with stepwell.init("p", "late") as run:
        run.summary["acc"] = 0.7654321
    page = visit("p")
    says(page, "acc", "3 lines")
    expect(point_at(page, "acc", 0.99).locator("p")).to_have_text(
        [f"twin {ids[1][-6:]}0.999999994", f"twin {ids[0][-6:]}0.999999992", "latesummary0.7654321"]
    )


@pytest.mark.parametrize("mode", ["static"])
def test_a_declared_x_axis_holds_until_another_is_chosen(visit):
    with stepwell.init("p", "a") as run:
        run.define_metric("val/*", step_metric="epoch")
        for epoch in range(3):
            run.log({"val/loss": 1 / (epoch + 1), "epoch": 10 * epoch}, 0)
            run.log_system({"queue": epoch})
    page = visit("p")
    says(page, "val/loss", "epoch 0 to 20")
    assert [row["epoch"] for row in saved_rows(page, "val/loss")] == ["0", "10", "20"]
    page.get_by_role("link", name="System").click()
    page.get_by_label("X", exact=True).select_option(label="Time of day")
    page.get_by_role("link", name="Charts").click()
    says(page, "val/loss", "epoch 0 to 20")
    page.get_by_label("X", exact=True).select_option(label="Step")
    says(page, "val/loss", "Step")


@live_only
def test_a_deletion_changes_no_colour(visit):
    for name in "abc":
        log_run(name, [{"loss": 1}, {"loss": 2}])

    def colour():
        page = visit("p", filter="name=c")
        says(page, "loss", "1 line")
        return point_at(page, "loss", 0.99).locator("path").get_attribute("stroke")

    before = colour()
    stepwell.Project("p").delete_run("a")
    assert colour() == before == "#10a37f"
