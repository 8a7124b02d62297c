import numpy as np
import pytest
from playwright.sync_api import expect

import stepwell
from tests.dashboard.charts import card, inked, log_run, point_at, press, says

live_only = pytest.mark.parametrize("mode", ["live"])


def test_a_pattern_fills_one_chart_or_a_heat_map_sorted_by_anomalies(visit):
    values = np.random.default_rng(0).normal(1, 0.01, (100, 600))
    values[70:, 17] *= 20
    values[40:, 433] *= 20
    log_run("a", [{f"grad/layer{n}": v for n, v in enumerate(row)} for row in values.tolist()])
    found = stepwell.Project("p").anomalies("a", ["grad/*"])
    assert [each.key for each in found] == ["grad/layer433", "grad/layer17"]
    page = visit("p", metrics=r"layer1\d$")
    page.get_by_label("Show", exact=True).select_option(label="One chart")
    says(page, r"layer1\d$", "10 lines")
    page.get_by_label("Search metrics").fill("grad/*")
    page.get_by_label("Show", exact=True).select_option(label="Heat map")
    says(page, "grad/*", "2 of 600 keys .* First: grad/layer433, shift at step 40")
    x, y = np.array(inked(page, "grad/*", (229, 72, 50))).T
    assert (x.min() > 0.4, y.min() > 0.85, np.ptp(y) > 0.07) == (True, True, True)
    expect(point_at(page, "grad/*", 50 / 99, 0.9995)).to_have_text(
        f"Step 50grad/layer433 {values[50, 433]:.7g}shift at step 40"
    )
    expect(point_at(page, "grad/*", 80 / 99, 0.925)).to_contain_text("grad/layer17 ")
    press(page, "grad/*", "Pin to the top")
    page.get_by_label("Search metrics").fill("")
    expect(page.locator(".charts > h2")).to_have_text(["Pinned 1", "grad 600"])
    says(page, "grad/*", "2 of 600 keys")


def test_a_search_may_be_an_expression(visit, mode, complaints):
    log_run("a", [{"a": step, "b": 4} for step in range(5)])
    page = visit("p", metrics="{a} * {b}")
    if mode != "live":
        expect(card(page, "{a} * {b}")).to_contain_text("define_metric")
        return
    says(page, "{a} * {b}", "1 line")
    expect(point_at(page, "{a} * {b}", 0.75)).to_have_text("Step 3a12")
    page.get_by_role("button", name="New chart").click()
    page.get_by_role("button", name="Metrics", exact=True).click()
    page.locator(".options").get_by_text("a", exact=True).click(position={"x": 60, "y": 10})
    page.get_by_label("Find").fill("-{b}")
    page.locator(".options").get_by_text("-{b}").click(position={"x": 60, "y": 10})
    says(page, "a, -{b}", "2 lines.*axis -4.32 to 4.32")
    page.get_by_label("Search metrics").fill("{a} +")
    expect(card(page, "{a} +").get_by_role("alert")).to_be_visible()
    complaints[:] = [each for each in complaints if "400" not in each]


@live_only
def test_losses_and_declared_metrics_come_first_and_constants_are_folded(visit):
    varied = [*(f"aux/m{n}" for n in range(30)), "zeta/bleu", "train/loss", "rollout/ep_rew_mean"]
    with stepwell.init("p", "a", auto_log_cpu=False) as run:
        run.define_metric("zeta/bleu", goal="max")
        for step in range(3):
            run.log(dict.fromkeys(varied, step) | {"world_size": 8})
    page = visit("p", large="aux/m29")
    expect(page.get_by_role("dialog").get_by_role("application")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".charts > h2")).to_have_text(["Overview 3", "aux 30", "Constant 1"])
    expect(page.locator(".charts").first.locator("h3")).to_have_text(
        ["train/loss", "rollout/ep_rew_mean", "zeta/bleu"]
    )
    expect(card(page, "world_size")).not_to_be_attached()
    page.get_by_role("button", name="Constant").click()
    expect(card(page, "world_size")).to_be_attached()


@live_only
def test_many_cores_are_told_apart_one_run_at_a_time(visit):
    for name in "ab":
        with stepwell.init("p", name, auto_log_cpu=False, auto_log_gpu=False) as run:
            for _ in range(2):
                run.log_system({f"cpu/{core}/utilization": core for core in range(64)})
    page = visit("p", "system")
    says(page, "cpu/*/utilization", "64 lines")
    chart = card(page, "cpu/*/utilization")
    expect(chart.get_by_label("Run").locator("option")).to_have_text(["b", "a"])
    swatches = chart.locator(".keys > span path")
    assert len(set(swatches.evaluate_all("all => all.map(p => p.getAttribute('stroke'))"))) == 64


@live_only
def test_a_search_that_finds_nothing_offers_the_nearest_key(visit):
    log_run("a", [{"train/loss": 2}, {"train/loss": 1}])
    page = visit("p", metrics="trian/loss")
    page.get_by_role("button", name="Did you mean train/loss?").click()
    says(page, "train/loss", "1 line")
