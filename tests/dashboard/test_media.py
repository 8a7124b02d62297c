"""The media, tables and reports pages."""

from pathlib import Path

import matplotlib.figure
import numpy as np
import plotly.graph_objects
import pytest
from playwright.sync_api import expect

import stepwell
from stepwell_integrations.dashboard import plotly as plotly_script
from tests.dashboard.tables import column

everywhere = pytest.mark.parametrize("mode", ["live", "static", "html"])


def picture(width, caption=None):
    return stepwell.Image(np.zeros((4, width)), caption)


def inside(page, key):
    return page.get_by_role("region", name=key).frame_locator("iframe").frame_locator("iframe")


@everywhere
def test_the_slider_shows_each_runs_latest_picture_up_to_a_step(visit):
    for name, steps in (("often", (0, 10, 20)), ("late #1?", (15,))):
        with stepwell.init("p", name) as run:
            for step in steps:
                run.log({"eval": {"sample": picture(step + 5, f"{name} {step}")}}, step)
    page = visit("p", "media")
    captions, slider = page.locator("figcaption"), page.get_by_role("slider")
    expect(page.locator(".card > header")).to_have_text(["late #1?step 15", "oftenstep 20"])
    expect(captions).to_have_text(["late #1? 15", "often 20"])
    expect(page.get_by_alt_text("late #1? 15")).to_have_js_property("naturalWidth", 20)
    slider.press("ArrowLeft")
    expect(captions).to_have_text(["late #1? 15", "often 10"])
    slider.press("ArrowLeft")
    page.reload()
    expect(page.get_by_text("Nothing logged by step 10")).to_be_visible()
    page.get_by_label("Enlarge", exact=True).press("Enter")
    expect(page.locator(".lightbox img")).to_have_js_property("naturalWidth", 15)
    page.keyboard.press("Escape")
    expect(page.get_by_label("Enlarge", exact=True)).to_be_focused()
    with page.expect_download() as download:
        page.get_by_label("Download").click()
    [stored] = Path("data/media/p/often/10").iterdir()
    assert download.value.path().read_bytes() == stored.read_bytes()


@everywhere
def test_sound_video_and_figures_play_and_draw_without_the_network(visit):
    figure = matplotlib.figure.Figure()
    figure.subplots().plot([1, 2], gid="my-line")
    bars = plotly.graph_objects.Figure(plotly.graph_objects.Bar(y=[1, 2, 3]))
    with stepwell.init("p") as run:
        run.log({"bars": bars, "line": figure})
        run.log({"sound": stepwell.Audio(np.zeros(4000), sample_rate=8000)})
        run.log({"video": stepwell.Video(np.zeros((4, 3, 16, 32)), format="webm")})
    page = visit("p", "media")
    expect(inside(page, "bars").locator(".bars .point")).to_have_count(3)
    expect(inside(page, "line").locator("#my-line")).to_be_visible()
    expect(page.locator("audio")).to_have_js_property("duration", 0.5)
    expect(page.locator("video")).to_have_js_property("videoWidth", 32)


def test_a_missing_plotly_or_file_is_explained(visit, monkeypatch, complaints):
    monkeypatch.setattr(plotly_script, "installed_script", lambda: None)
    with stepwell.init("p", "a") as run:
        run.log({"bars": plotly.graph_objects.Figure(), "lost": picture(3)})
    next(Path("data/media").rglob("*.png")).unlink()
    page = visit("p", "media")
    expect(page.frame_locator("iframe").get_by_text("pip install plotly")).to_be_visible()
    page.get_by_label("Search media").fill("lost")
    expect(page.get_by_text("This file is missing")).to_be_visible()
    assert all("Failed to load resource" in complaint for complaint in complaints)
    complaints.clear()


@pytest.mark.parametrize("mode", ["live"])
def test_a_live_run_is_followed_and_asked_only_when_it_has_new_media(visit):
    with stepwell.init("p") as run:
        run.log({"sample": [picture(3, "a"), picture(3, "b")], "said": "hello"})
        run.flush()
        page = visit("p", "media")
        expect(page.locator("figcaption")).to_have_text(["a", "b"])
        expect(page.get_by_text("hello")).to_be_visible()
        asked = []
        page.on("request", lambda r: "/logged" in r.url and asked.append(r.post_data_json["key"]))
        run.log({"sample": [picture(3, "c")], "loss": 1.0})
        expect(page.locator("figcaption")).to_have_text(["c"])
        assert asked == ["sample"]


@everywhere
def test_tables_and_reports_step_sort_and_filter(visit):
    with stepwell.init("p") as run:
        run.log({"errors": stepwell.Table(["text"], [["early"]])})
        run.log({"notes": stepwell.Markdown("# First")})
        rows = [
            [f"row {n}", n / 4 if n else None, picture(7) if n == 1 else None] for n in range(60)
        ]
        run.log({"errors": stepwell.Table(["text", "score", "input"], rows)})
        run.log({"notes": stepwell.Markdown("# Second\n- **a** &amp; b\n\n|x|\n|-|\n|`1`|")})
    page = visit("p", "tables", stepwise=1)
    texts = column(page, "Logged table", 1)
    expect(page.locator("td img")).to_have_js_property("naturalWidth", 7)
    page.get_by_role("button", name="score").click()
    page.get_by_role("button", name="Show more (10 left)").click()
    expect(texts).to_have_text([f"row {n}" for n in [*range(1, 60), 0]])
    page.get_by_label("Filter rows").fill("ROW 59")
    expect(column(page, "Logged table", 2)).to_have_text(["14.75"])
    page.get_by_label("Filter rows").fill("")
    page.get_by_role("slider").press("Home")
    expect(texts).to_have_text(["early"])

    page.get_by_role("link", name="Reports").click()
    expect(page.locator(".prose :is(h1, li, td code)")).to_have_text(["Second", "a & b", "1"])
    page.get_by_role("slider").press("Home")
    expect(page.locator(".prose")).to_have_text("First")
    page.get_by_role("button", name="None").click()
    page.get_by_role("button", name="Show all runs").click()
    expect(page.locator(".prose")).to_have_text("First")


@pytest.mark.parametrize("mode", ["live"])
def test_markdown_past_the_limits_is_shown_as_text(visit):
    texts = {"deep": ">" * 20_000, "long": "a " * 300_000, "slow": "_a*" * 160_000}
    with stepwell.init("p") as run:
        run.log({key: stepwell.Markdown(text) for key, text in texts.items()})
    expect(visit("p", "reports").get_by_text("too intricate to format")).to_have_count(3)
