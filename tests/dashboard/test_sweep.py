import itertools
import math

import pytest
from playwright.sync_api import expect

import stepwell
from tests.dashboard.tables import column


def centres(page):
    dots = page.locator(".dots circle")
    return sorted(
        dots.evaluate_all("all => all.map(c => [c.cx.baseVal.value, c.cy.baseVal.value])")
    )


def test_a_sweep_is_drawn_to_scale_and_narrowed_by_dragging(visit):
    for index in range(10):
        config = {"lr": 10.0**-index, "opt": ["adam", "sgd"][index % 2], "epochs": 1}
        with stepwell.init("p", f"r{index}", config) as run:
            run.log({"val/loss": index + 1.0 if index else math.nan, "speed": index**2})
    page = visit("p", "sweep")
    expect(page.locator(".lines path")).to_have_count(10)
    expect(page.locator(".axis .kind")).to_have_text(["config, log", "config", "last"])
    expect(page.locator(".axis").last).to_contain_text("NaN")
    *finite, diverged = centres(page)
    gaps = [(b[0] - a[0], b[1] - a[1]) for a, b in itertools.pairwise(finite)]
    assert min(gaps[0]) > 0  # a higher rate is further right, and its loss is lower
    assert gaps == [pytest.approx(gaps[0], abs=0.01)] * 8
    assert diverged[1] > finite[-1][1]

    box = page.locator("[data-axis='config:opt']").bounding_box()
    page.mouse.move(box["x"] + 14, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + 14, box["y"] + box["height"] / 3)
    page.mouse.up()
    page.reload()
    expect(column(page, "Runs of the sweep", 1)).to_have_text(["r1", "r3", "r5", "r7", "r9"])
    expect(page.locator(".lines .left-out")).to_have_count(5)
    page.get_by_role("link", name="r3").focus()
    expect(page.locator(".pointed-run")).to_have_text("r3val/loss 4opt sgdlr 0.001")

    page.get_by_label("X", exact=True).select_option(label="speed")
    expect(page.get_by_role("img", name="val/loss against speed")).to_contain_text("80")
    page.get_by_role("button", name="Chart these").click()
    expect(page.get_by_text("5 of 10 shown")).to_be_visible()


@pytest.mark.parametrize("mode", ["live"])
def test_odd_values_still_get_a_place(visit):
    settings = [None, True, "x", [1, 2], 1e308, -1e308, 5e-324, math.inf]
    losses = [1e308, -1e308, 0.0, 5e-324, math.inf, 1.0, 1.0, 1.0]
    for index, (setting, loss) in enumerate(zip(settings, losses, strict=True)):
        config = {"odd": setting, **({"rare": 1} if index == 0 else {})}
        with stepwell.init("p", config=config) as run:
            run.log({"loss": loss, "tiny": index * 5e-324, "flat": 1.0})
    page = visit("p", "sweep")
    for metric in ("loss", "tiny", "flat"):
        page.get_by_label("Metric").select_option(metric)
        expect(page.get_by_role("heading", name=f"8 runs with {metric}")).to_be_visible()
        assert all(x > 0 and y > 0 for x, y in centres(page))


@pytest.mark.parametrize("mode", ["live"])
def test_a_range_holds_when_the_filter_takes_its_ends_away(visit):
    for depth in range(1, 6):
        with stepwell.init("p", f"r{depth}", {"depth": depth}) as run:
            run.log({"loss": depth})
    page = visit("p", "sweep", range='["config:depth",[2],[4]]')
    names = column(page, "Runs of the sweep", 1)
    expect(names).to_have_text(["r2", "r3", "r4"])
    page.get_by_label("Filter runs").fill("depth=5")
    expect(page.get_by_role("heading", name="0 runs in the ranges")).to_be_visible()
    page.get_by_label("Filter runs").fill("depth!=4")
    expect(names).to_have_text(["r2", "r3"])
    page.get_by_role("button", name="Chart these").click()
    expect(page.get_by_text("2 of 4 shown")).to_be_visible()
