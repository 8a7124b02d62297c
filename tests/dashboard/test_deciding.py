"""Intervals, the test of the leader, which settings matter, and the command for a figure."""

import itertools
import os
import re
import subprocess
import sys
import time

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy import stats

import stepwell
from stepwell.cli import figure
from stepwell.cli.root import root
from tests.dashboard.charts import card, go, log_run, press
from tests.dashboard.tables import column

LOSSES = {0.1: [1.0, 1.2, 1.1], 0.2: [1.15, 1.3, 1.05], 0.3: [2.0, 2.1, 2.3], 0.4: [3.0, 3.2, 3.1]}


def test_the_page_shows_intervals_doubt_and_the_settings_that_matter(visit, mode):
    for (lr, losses), seed in itertools.product(LOSSES.items(), range(3)):
        config = {"opt": {"lr": lr}, "seed": seed}
        log_run(f"{lr}-{seed}", [{"val/loss": losses[seed], "size": seed}], config=config)
    log_run("out", [{"val/loss": 0.0}], config={"opt": {"lr": 0.1}}, tags=["hidden"])
    page = visit("p", "runs", group="config:opt/lr", metrics=["val/loss", "size"])
    intervals, verdict = column(page, "Groups", 3).locator(".interval"), page.locator(".verdict")
    expect(intervals).to_have_count(4)
    for text, losses in zip(intervals.all_text_contents(), LOSSES.values(), strict=True):
        expected = stats.t.interval(0.95, 2, np.mean(losses), stats.sem(losses))
        shown = [float(end) for end in text.removeprefix("95%: ").split(" to ")]
        assert shown == pytest.approx(expected, rel=1e-3)
    assert stats.ttest_ind(LOSSES[0.1], LOSSES[0.2], equal_var=False).pvalue > 0.05
    expect(verdict).to_contain_text(
        re.compile("0.1 leads and opt/lr = 0.2 is next.*cannot be told")
    )
    page.get_by_label("Filter runs").fill("opt/lr!=0.2")
    assert stats.ttest_ind(LOSSES[0.1], LOSSES[0.3], equal_var=False).pvalue < 0.05
    expect(verdict).to_contain_text("can be told" if mode == "live" else "holds no test")
    expect(intervals).to_have_count(3)
    page.get_by_label("Filter runs").fill("seed<2")
    expect(intervals).to_have_count(4 if mode == "live" else 0)
    page.get_by_label("Filter runs").fill("")
    page.get_by_role("button", name="size").click()
    expect(verdict).to_contain_text("that takes a goal for size")

    page.get_by_role("link", name="Sweep").click()
    runs = [run for run in stepwell.Project("p").runs() if not run.tags]
    effects = stepwell.Project("p").importance("val/loss", runs)
    expect(column(page, "Effects of settings", 1)).to_have_text(["opt/lr", "seed"])
    expect(column(page, "Effects of settings", 2)).to_have_text([f"{e.share:.0%}" for e in effects])
    expect(column(page, "Effects of settings", 4)).to_have_text(["yes", "no"])
    expect(column(page, "Effects of settings", 5).first).to_have_text("0.1")
    page.get_by_label("Filter runs").fill("opt/lr<0.25")
    said = "None stands out from chance" if mode == "live" else "over all runs"
    expect(page.get_by_text(said)).to_be_visible()


def command_of(page, title):
    press(page, title, "Command for a paper")
    dialog = page.get_by_role("dialog", name="Draw this for a paper")
    text = dialog.locator("pre").text_content()
    dialog.get_by_role("button", name="Close").click()
    return text


def run_here(line):
    """Runs it in this process, with the words that a real shell reads."""
    printed = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {line}"], text=True)
    root(printed.split("\0")[1:-1], standalone_mode=False)


@pytest.mark.parametrize("mode", ["live"])
def test_a_chart_gives_the_command_that_draws_it(visit, monkeypatch):
    key, names = "it's $(loss)", ["a; touch hacked", "-x `y`", "twin", "twin", "left out"]
    for index, name in enumerate(names):
        rows = [{key: index + 1.0 + step, "b": 2.0, "tokens": 10 * step + 10} for step in range(9)]
        log_run(name, rows, config={"the arm": index // 2, "kept": index < 4})
    settings = {"filter": "kept=true", "group": "config:the arm", "x": "metric:tokens"}
    page = visit("p", logx=1, logy=1, smooth=0.5, band="range", **settings)
    line = command_of(page, key)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    subprocess.run(line, shell=True, check=True, env={**os.environ, "PATH": path})
    assert [name for name in os.listdir() if name.endswith(("pdf", "hacked"))] == ["it-s-loss.pdf"]

    drawn, draw = [], figure.draw
    monkeypatch.setattr(figure, "draw", lambda *given: drawn.append(draw(*given)) or drawn[-1])
    run_here(line)
    [axes] = drawn[0].axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    for first, each, band in zip((1.5, 3.5), axes.lines, axes.collections, strict=True):
        assert each.get_xdata().tolist() == list(range(10, 100, 10))
        assert each.get_ydata()[:2] == pytest.approx([first, first + 2 / 3])
        assert band.get_paths()[0].vertices[:, 1].min() == first - 0.5

    go(page, group="", x="step", zoom="2~5~step", logx="", smooth="", pin='["b","tokens"]')
    run_here(command_of(page, "b, tokens"))
    labels = [text.get_text() for text in drawn[1].legends[0].texts]
    assert labels == [f"{metric}, {name}" for metric in ("b", "tokens") for name in names[:4]]
    assert drawn[1].axes[0].get_xlim() == (2, 5)

    for axis in ("elapsed", "clock"):
        go(page, x=axis, filter="", pin="")
        expect(card(page, "b, tokens")).to_be_hidden()
        line = command_of(page, "b")
        assert "--run" not in line
        run_here(line)
    elapsed, days = (each.axes[0].lines[0].get_xdata() for each in drawn[2:])
    assert 0 < elapsed[0] < 60
    assert 0 < time.time() - days[0] * 86400 < 600
