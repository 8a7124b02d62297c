import math
import random
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import stepwell
from tests.dashboard.charts import (
    card,
    drag,
    inked,
    limits,
    log_run,
    plot,
    point_at,
    press,
    saved,
    saved_rows,
    says,
)

BLUE = (0x3B, 0x82, 0xF6)  # the first run's colour
live_only = pytest.mark.parametrize("mode", ["live"])


@live_only
def test_charts_are_laid_out_by_prefix_and_searched(visit):
    keys = ["zeta/a", "val/loss", "train/loss", "train/lr", "epoch"]
    log_run("a", [dict.fromkeys(keys, step) for step in range(3)])
    log_run("b", [{"only/b": 1}])
    page = visit("p")
    expect(card(page, "only/b")).to_be_attached()
    page.get_by_role("checkbox", name="b", exact=True).uncheck()
    expect(page.locator(".charts > h2")).to_have_text(["Metrics 1", "train 2", "val 1", "zeta 1"])
    page.keyboard.press("/")
    page.keyboard.type("LOSS")
    expect(page.locator(".chart h3")).to_have_text(["train/loss", "val/loss"])
    page.keyboard.type("x")
    expect(page.get_by_text("No metric matches")).to_be_visible()
    page.get_by_role("button", name="None").click()
    expect(page.get_by_text("No runs are shown")).to_be_visible()


@pytest.mark.parametrize("mode", ["live", "static", "html"])
def test_a_spike_survives_thinning_and_a_zoom_brings_every_point(visit):
    values = [step % 7 for step in range(20_000)]
    values[12_345] = 100
    log_run("a", [{"loss": value, "other": 1} for value in values])
    page = visit("p")
    says(page, "loss", "Step 0 to 19,999")
    high = [x for x, y in inked(page, "loss", BLUE) if y > 0.8]
    assert high
    assert max(high) - min(high) < 0.02
    expect(point_at(page, "loss", 12_345 / 19_999, 0.95)).to_have_text("Step 12,345a100")

    drag(page, "loss", 0.25, 0.265)
    says(page, "other", r"Step [45]\S+ to 5")
    page.reload()
    says(page, "loss", r"axis -0.24 to 6.24")
    (low, high), _ = limits(page, "loss")
    plot(page, "loss").focus()
    for turn in range(4):  # thinned, the curve has one point in 20
        page.keyboard.press("ArrowRight")
        middle = round(low + (0.5 + 0.02 * turn) * (high - low))
        near = (f"Step {step:,}a{step % 7}" for step in range(middle - 1, middle + 2))
        expect(page.locator(".readout")).to_have_text(re.compile("|".join(near)))
    page.keyboard.press("0")
    says(page, "other", "Step 0 to 19,999")
    assert [float(row["value"]) for row in saved_rows(page, "loss")] == values


def test_nans_alerts_and_resumes_are_marked(visit):
    run_id = log_run("a", [{"loss": step} for step in range(60)])
    with stepwell.init("p", id=run_id, resume="must", from_step=40) as run:
        for step in range(40, 101):
            run.log({"loss": math.inf if step == 80 else step}, step)
            if step == 60:
                run.alert("<b>Slow</b>")
    page = visit("p")
    says(page, "loss", r"1 NaN mark; 1 resume; \d alerts?")
    expect(point_at(page, "loss", 0.4)).to_contain_text("a: resumed")
    expect(point_at(page, "loss", 0.6)).to_contain_text("a: <b>Slow</b>")
    expect(point_at(page, "loss", 0.8)).to_contain_text("a: Infinity")


def test_curves_of_resumed_runs_are_those_of_the_core(visit):
    generator = random.Random(0)
    for index in range(4):
        options = {}
        for _ in range(3):
            first = generator.randrange(20)
            steps = [first + step for step in range(15) if generator.random() < 0.8]
            rows = {step: {"a": {"b": generator.choice([generator.random(), 3])}} for step in steps}
            run_id = log_run(f"run-{index}", rows, **options)
            options = {"id": run_id, "resume": "must", "from_step": generator.choice([None, 12])}
    project = stepwell.Project("p")
    expected = [
        (run.name, point["step"], point["value"])
        for run in reversed(project.runs())
        for point in project.series(run, "a/b").to_pylist()
    ]
    rows = saved_rows(visit("p"), "a/b")
    assert [(row["run"], int(row["step"]), float(row["value"])) for row in rows] == expected


def test_x_is_a_metric_or_time(visit):
    with stepwell.init("p", "a") as run:
        for step in range(6):
            if step % 2 == 0:
                run.log({"tokens": 500 * step}, step)
            run.log({"loss": 10 - step}, step)
    page = visit("p")
    page.get_by_label("X", exact=True).select_option(label="tokens")
    says(page, "loss", "tokens 0 to 2,000")
    tokens = [row["tokens"] for row in saved_rows(page, "loss")]
    assert tokens == ["0", "0", "1000", "1000", "2000", "2000"]
    page.get_by_label("X", exact=True).select_option(label="Time of day")
    says(page, "loss", "Time of day")
    times = stepwell.Project("p").series("a", "loss")["timestamp"].to_pylist()
    found = [float(row["unix_time"]) for row in saved_rows(page, "loss")]
    assert found == pytest.approx([time.timestamp() for time in times], abs=1e-5, rel=0)


@live_only
def test_log_axes_are_true_at_any_size(visit):
    rows = [{"loss": 10.0 ** (step - 100), "power": step**2, "flat": 1e300} for step in range(201)]
    log_run("a", rows)
    page = visit("p", logy=1)
    says(page, "loss", "log axis 1e-108 to 1e108")
    expect(card(page, "power")).to_contain_text("Values ≤ 0")

    def is_straight(title):
        x, y = np.array(inked(page, title, BLUE)).T
        return np.corrcoef(x, y)[0, 1] > 0.999

    assert is_straight("loss")
    assert not is_straight("power")
    page.get_by_role("button", name="Log x").click()
    says(page, "power", "Step 1 to 200")
    assert is_straight("power")
    press(page, "flat", "Log axis")
    says(page, "flat", "; axis 8.92e299|; axis 9e299")
    says(page, "loss", "log axis")


@live_only
def test_a_log_x_axis_has_the_detail_of_the_first_steps(visit):
    log_run("a", {step: {"loss": step} for step in range(1, 10_001)})
    page = visit("p", logx=1)
    says(page, "loss", "Step 1 to 10,000")
    expect(point_at(page, "loss", math.log10(5) / 4)).to_have_text("Step 5a5")


@live_only
def test_smoothing_lies_over_the_raw_line_and_outliers_can_be_clipped(visit):
    values = [step % 2 for step in range(101)]
    values[10] = 1000
    log_run("a", [{"loss": value} for value in values])
    page = visit("p", trim=1)
    says(page, "loss", "axis -0.15 to 1.15")
    page.get_by_role("button", name="Clip outliers").click()
    page.get_by_label("Smoothing").fill("0.9")
    says(page, "loss", "axis -40 to 1,040")
    expected = np.average(values[:21], weights=0.9 ** np.arange(20, -1, -1))
    expect(point_at(page, "loss", 0.2)).to_have_text(f"Step 20araw 0{expected:.7g}")


@live_only
def test_clipping_leaves_out_a_run_that_blows_up(visit):
    log_run("a", [{"loss": step % 2} for step in range(101)])
    log_run("b", [*({"loss": 10.0**step} for step in range(100)), {"loss": math.inf}])
    says(visit("p", trim=1), "loss", "axis -0.15 to 1.15")


@live_only
def test_groups_show_their_mean_and_spread(visit):
    for seed, (lr, every) in enumerate([(0.1, 1), (0.1, 2), (0.1, 20), (0.5, 1)]):
        rows = {step: {"loss": step + 10 * seed**2} for step in range(0, 21, every)}
        log_run(f"run-{seed}", rows | {21: {"score": seed}}, config={"lr": lr})
    page = visit("p")
    page.get_by_label("Group by").select_option(label="lr")
    says(page, "loss", "2 lines")
    values = [5, 15, 45]  # two of them between logged steps
    mean, std = np.mean(values), np.std(values, ddof=1)
    readout = point_at(page, "loss", 0.25)
    band = f"{mean - std:.3g} to {mean + std:.3g}"
    expect(readout).to_contain_text(f"lr = 0.12 interpolated, {band}{mean:.7g}")
    page.get_by_label("Band").select_option(label="Min to max")
    expect(point_at(page, "loss", 0.25)).to_contain_text("5 to 45")
    expect(card(page, "score").get_by_role("img")).to_have_accessible_name(
        "lr = 0.5: 3; lr = 0.1: 1"
    )


@live_only
def test_the_hover_lists_the_runs_near_the_pointer(visit):
    for index in range(30):
        log_run(f"run-{index}", [{"loss": index}] * 2)
    page = visit("p")
    says(page, "loss", "30 lines")
    readout = point_at(page, "loss", 1, 0.52)
    expect(readout.locator(".nearest")).to_have_text("run-1515")
    expect(readout).to_contain_text(re.compile("9 higherrun-20.*run-101010 lower"))


@live_only
def test_several_metrics_share_a_chart_that_can_be_enlarged_and_saved(visit):
    log_run("=1+1", [{"a": step, "b": -step} for step in range(5)])
    page = visit("p")
    page.get_by_role("button", name="New chart").click()
    page.get_by_role("button", name="Metrics", exact=True).click()
    page.get_by_role("checkbox", name="a", exact=True).check()
    page.get_by_role("checkbox", name="b", exact=True).check()
    page.reload()
    says(page, "a, b", "2 lines")
    rows = saved_rows(page, "a, b")
    assert [row["metric"] for row in rows] == ["a"] * 5 + ["b"] * 5
    assert rows[0]["run"] == "'=1+1"
    picture = Image.open(saved(page, "a, b", "Save as image")).convert("RGB")
    assert BLUE in {colour for _, colour in picture.getcolors(1 << 20)}
    press(page, "a, b", "Enlarge")
    expect(page.get_by_role("dialog").get_by_role("application")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("large"))


def test_single_values_are_bars(visit):
    log_run("logged", [{"test/loss": 0.5}])
    log_run("diverged", [{"test/loss": math.nan}])
    with stepwell.init("p", "summarised") as run:
        run.summary["test/loss"] = 0.25
    page = visit("p")
    bars = card(page, "test/loss").get_by_role("img")
    expect(bars).to_have_accessible_name("summarised: 0.25; logged: 0.5; diverged: NaN")
    assert [row["value"] for row in saved_rows(page, "test/loss")] == ["NaN", "0.5", "0.25"]
    picture = Image.open(saved(page, "test/loss", "Save as image")).convert("RGB")
    assert BLUE in {colour for _, colour in picture.getcolors(1 << 20)}


def test_histograms_are_drawn_over_their_steps(visit):
    edges = [[step, step + 1, step + 2] for step in range(400)]
    log_run("a", [{"w": stepwell.Histogram(np_histogram=([3, 4], each))} for each in edges])
    log_run("without", [{"loss": 1}])
    page = visit("p")
    says(page, "w", "160 histograms")
    x, y = np.array(inked(page, "w", BLUE)).T
    assert np.corrcoef(x, y)[0, 1] > 0.99
    assert len(saved_rows(page, "w")) == 800
    page.goto(page.url + "&zoom=100~110~step")
    says(page, "w", "11 histograms")
    expect(point_at(page, "w", 0.5, 0.54)).to_have_text("Step 105105 to 107 7106 to 107 4")


def test_system_metrics_of_several_gpus_share_a_chart(visit):
    with stepwell.init("p", "a", auto_log_cpu=False, auto_log_gpu=False) as run:
        for sample in range(5):
            run.log_system({"gpu/0/power": 100 + sample, "gpu/1/power": 200, "queue": sample})
    page = visit("p", "system")
    says(page, "gpu/*/power", "2 lines; Time since start .*; axis 96 to 204")
    expect(page.locator(".chart h3")).to_have_text(["gpu/*/power W", "queue"])
