"""Figures and tables for papers."""

import math
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import stepwell
from stepwell.cli import figure
from tests.programs import cli

NAME = "_a|b & $x^2$"


@pytest.fixture
def losses():
    found = np.random.default_rng(0).uniform(1, 2, (2, 3, 50))
    for arm, seeds in zip((NAME, "plain"), found, strict=True):
        for seed, values in enumerate(seeds):
            with stepwell.init("p", f"{arm}{seed}", config={"arm": arm}) as run:
                for step, value in enumerate(values.tolist()):
                    run.log({"loss": value, "tokens": 10 * step})
    return found


@pytest.fixture
def drawn(monkeypatch):
    figures, draw = [], figure.draw
    monkeypatch.setattr(figure, "draw", lambda *given: figures.append(draw(*given)) or figures[-1])
    return figures


def test_a_band_is_the_deviation_of_smoothed_seeds(losses, command, drawn):
    command("plot -p p -m loss --group-by arm --smooth 0.8 --x tokens --log-y --to f.pdf")
    [axes] = drawn[0].axes
    for line, band, seeds in zip(axes.lines, axes.collections, losses, strict=True):
        smooth = pd.DataFrame(seeds.T).ewm(alpha=0.2).mean()
        assert line.get_xdata().tolist() == list(range(0, 500, 10))
        assert line.get_ydata() == pytest.approx(smooth.mean(axis=1))
        top = band.get_paths()[0].vertices[:, 1].max()
        assert top == pytest.approx((smooth.mean(axis=1) + smooth.std(axis=1)).max())
    assert [t.get_text() for t in drawn[0].legends[0].texts] == [
        f"arm={NAME} (n=3)",
        "arm=plain (n=3)",
    ]
    assert "moving average, weight 0.8" in drawn[0].get_supxlabel()
    assert axes.get_yscale() == "log"


@pytest.mark.parametrize(
    ("name", "start"), [("f.svg", b"<?xml"), ("f.PDF", b"%PDF"), ("f.png", b"\x89PNG")]
)
def test_the_same_data_give_the_same_file(losses, command, tmp_path, name, start):
    for folder in "ab":
        command("plot -p p -m loss -r plain0 --to", str(tmp_path / folder / name), "-r", f"{NAME}1")
    assert (tmp_path / "a" / name).read_bytes().startswith(start)
    assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_a_long_curve_keeps_its_spike_and_its_gap(command, drawn):
    with stepwell.init("p") as run:
        for step in range(20_000):
            run.log({"loss": {7_777: 9.0, 15_001: math.nan}.get(step, 1.0)})
    command("plot -p p -m loss --to f.png")
    x, y = drawn[0].axes[0].lines[0].get_data()
    assert (x[y == 9].tolist(), x[np.isnan(y)].tolist(), len(x) < 3000) == ([7_777], [15_001], True)


@pytest.mark.parametrize(
    "wrong", ["-m lost --to f.svg", "-m loss --x nope --to f.svg", "-m loss --to f.gif"]
)
def test_a_figure_of_nothing_is_refused(losses, command, wrong):
    with pytest.raises(stepwell.StepwellError, match=r"lost|nope|gif"):
        command(f"plot -p p {wrong}")


def test_tables_escape_names_and_embolden_the_best(command):
    for arm, values in {NAME: [1.0, 1.2], "[b]": [2.0, 2.5], "c": [math.nan]}.items():
        for value in values:
            with stepwell.init("p", config={"arm": arm}) as run:
                run.log({"val_loss": value})
    assert command("top -p p -m val_loss --group-by arm --format markdown").splitlines() == [
        r"| arm | val\_loss | runs |",
        "| :-- | --: | --: |",
        r"| \_a\|b \& \$x^2\$ | **1.10 ± 0.14** | 2 |",
        r"| \[b\] | 2.25 ± 0.35 | 2 |",
        "| c | diverged | 1 |",
    ]
    assert command("top -p p -m val_loss --group-by arm --format latex").splitlines()[4:6] == [
        r"\_a\textbar{}b \& \$x\textasciicircum{}2\$ & $\mathbf{1.10 \pm 0.14}$ & 2 \\",
        r"{[}b{]} & $2.25 \pm 0.35$ & 2 \\",
    ]


@pytest.mark.parametrize(
    ("arms", "cells"),
    [
        (
            [[1e-7, 1.2e-7], [2e-7, 2.5e-7]],
            [r"(1.10 \pm 0.14) \times 10^{-7}", r"(2.25 \pm 0.35) \times 10^{-7}"],
        ),
        ([[2.5e18], [31e18]], [r"2.500 \times 10^{18}", r"31.000 \times 10^{18}"]),
        ([[0.5], [0.75], [4e30]], ["0.5000", "0.7500", r"4.00 \times 10^{30}"]),
        (
            [[3e-300], [0.0, 0.0], [0.5], [2.0]],
            [r"0.0000 \pm 0.0000", r"3.00 \times 10^{-300}", "0.5000", "2.0000"],
        ),
    ],
)
def test_very_small_and_large_numbers_get_an_exponent(command, arms, cells):
    for arm, values in enumerate(arms):
        for value in values:
            with stepwell.init("p", config={"arm": arm}) as run:
                run.log({"loss": value})
    lines = command("top -p p -m loss --group-by arm --format latex").splitlines()[4:-2]
    first, *rest = cells
    assert [line.split(" & ")[1] for line in lines] == [
        rf"$\mathbf{{{first}}}$",
        *(f"${c}$" for c in rest),
    ]
    if "{-7}" in first:
        assert "**(1.10 ± 0.14) \N{MULTIPLICATION SIGN} 10⁻⁷**" in command(
            "top -p p -m loss --group-by arm --format markdown"
        )


def test_a_table_marks_unfinished_runs_and_names_projects(command):
    for project, loss, error in (("p", 1.0, ValueError), ("p", 2.0, None), ("q", 3.0, None)):
        with suppress(ValueError), stepwell.init(project, f"r{loss:g}", config={"a": 1}) as run:
            run.log({"loss": loss})
            if error:
                raise error
    assert command("top -p p -p q -m loss --format markdown").splitlines() == [
        *("| project | run | loss |", "| :-- | :-- | --: |", "| p | r1 (failed) | **1.000** |"),
        *("| p | r2 | 2.000 |", "| q | r3 | 3.000 |"),
    ]
    assert "& 2 (1 failed) " in command("top -p p -m loss --group-by a --format latex")


@pytest.mark.parametrize(("count", "label"), [(28, "run"), (2, "a long name, " * 8)])
def test_the_legend_is_whole_and_leaves_room_for_the_axes(count, label):
    lines = [figure.Line(label, [(np.arange(3.0), np.ones(3))])] * count
    drawn = figure.draw(lines, figure.Frame("x", "y", None, False, False, (5.5, 3), ""))
    drawn.draw_without_rendering()
    assert all(drawn.bbox.contains(*at) for at in drawn.legends[0].get_window_extent().corners())
    assert drawn.axes[0].bbox.width > 1.8 * drawn.dpi


def test_an_empty_figure_is_refused_with_its_cause(command):
    with stepwell.init("p") as run:
        run.log({"text": "a", "gap": math.nan, "reward": -1})
    causes = {"text": "numbers", "gap": "finite", "reward --log-y": "above 0"}
    for wrong, cause in (causes | {"reward --status failed": "no runs"}).items():
        with pytest.raises(stepwell.UsageError, match=cause):
            command(f"plot -p p --to f.svg -m {wrong}")


def test_a_grouped_table_leaves_out_jobs_with_neither_the_metric_nor_the_setting():
    for config, row in [({"lr": 1}, {"loss": 0.5}), ({"lr": 2}, {"other": 1}), ({}, {"other": 1})]:
        with stepwell.init("jobs", config=config) as run:
            run.log(row)
    table = cli(
        "top", "-p", "jobs", "-m", "loss", "--group-by", "lr", "--format", "markdown"
    ).stdout
    assert [line.split(" | ")[0] for line in table.splitlines()[2:]] == ["| 1", "| 2"]


def log_rates(curves):
    for rate, values in curves.items():
        with stepwell.init("p", f"r{rate}", config={"lr": rate}) as run:
            for value in values:
                run.log({"loss": value, "twice": 2 * value})


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("scale", ["", "--log-y"])
def test_a_run_that_blows_up_flattens_no_other(command, drawn, scale):
    log_rates({10: [4.0, 1e150, 1e305, math.inf], 0.5: [3.0, 2.0, 1.0], 2: [3.0, 2.5, 2.0]})
    for options in ("", "-r r10", "--y-range 2 3"):
        command(f"plot -p p -m loss --group-by lr {scale} {options} --to f.png")
    together, alone, chosen = (each.axes[0].get_ylim() for each in drawn)
    assert 0.8 < together[0] < 1
    assert 3 < together[1] < 3.2
    assert drawn[0].legends[0].texts[2].get_text() == "lr=10 (n=1), diverged"
    assert alone[0] < 4
    assert 1e100 < alone[1] < 1e106
    assert chosen == (2, 3)
    assert drawn[0].axes[0].lines[0].get_ydata().tolist() == [3, 2, 1]


def test_groups_are_in_order_and_keep_their_colour_across_metrics(command, drawn):
    log_rates({10: [1.0, 2.0], 0.5: [3.0, 2.0], 2: [3.0, 2.5]})
    command("plot -p p -m loss -m twice --group-by lr --to f.png")
    labels = [text.get_text() for text in drawn[0].legends[0].texts]
    assert labels == [f"{m}, lr={lr} (n=1)" for m in ("loss", "twice") for lr in (0.5, 2, 10)]
    lines = drawn[0].axes[0].lines
    colours = [line.get_color() for line in lines]
    assert colours[:3] == colours[3:]
    assert len(set(colours)) == 3
    assert [line.get_linestyle() for line in lines] == ["-"] * 3 + ["--"] * 3
