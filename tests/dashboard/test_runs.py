"""The leaderboard, the comparison and a run's page."""

import math
import random
import re
import sqlite3
from contextlib import closing, suppress

import pytest
from playwright.sync_api import expect

import stepwell
from tests.dashboard.tables import column

MISSING = "\N{EN DASH}"


def log_runs():
    losses = {"slow": [0.9, 0.5], "good": [0.8, 0.2], "overfit": [0.1, 0.3], "hot": [0.4, math.nan]}
    for index, (name, values) in enumerate(losses.items()):
        config = {"optimizer": {"lr": 10.0**-index}, "epochs": 2, "code": 1 if index else "01"}
        with stepwell.init("p", name, config, tags=[f"t{index % 2}"]) as run:
            for value in values:
                run.log({"val/loss": value})
    stepwell.init("p", "prepare").finish()


def test_the_leaderboard_ranks_sorts_and_filters(visit):
    log_runs()
    page = visit("p", "runs")
    names = column(page, "Runs", 1)
    expect(names).to_have_text(["good", "overfit", "slow", "hot", "prepare"])
    expect(column(page, "Runs", 2).nth(3)).to_have_text("diverged")
    expect(column(page, "Runs", 3)).to_have_text(["0.2", "0.3", "0.5", "NaN", MISSING])
    expect(page.locator(".best")).to_have_text(["0.2"])
    settings = page.get_by_role("columnheader").filter(has_text="config")
    expect(settings).to_have_text(["config optimizer/lr", "config code"])

    page.get_by_role("button", name="val/loss").press("Enter")
    expect(names).to_have_text(["slow", "overfit", "good", "hot", "prepare"])
    page.get_by_label("Value").select_option("best")
    page.reload()
    expect(column(page, "Runs", 3)).to_have_text(["0.5", "0.2", "0.1", "0.4", MISSING])

    search = page.get_by_label("Filter runs")
    search.fill("optimizer/lr<1 val/loss<0.25")
    expect(names).to_have_text(["good"])
    search.fill("status=diverged")
    expect(names).to_have_text(["hot"])
    search.fill("nothing")
    page.get_by_role("button", name="Clear the filter").click()

    page.get_by_role("button", name="Config", exact=True).click()
    for name in ("code", "optimizer/lr"):
        page.get_by_role("checkbox", name=name).uncheck()
    expect(settings).to_have_count(0)
    page.get_by_role("checkbox", name="epochs").check()
    expect(settings).to_have_text(["config epochs"])


@pytest.mark.parametrize("mode", ["live"])
def test_the_leaderboard_follows_a_live_run(visit):
    log_runs()
    page = visit("p", "runs")
    expect(column(page, "Runs", 1).first).to_have_text("good")
    with stepwell.init("p", "new") as run:
        run.log({"val/loss": 0.01})
        expect(page.get_by_role("row").nth(1)).to_contain_text(
            re.compile(r"newrunninglogged \d+s ago0.01")
        )
        run.log({"val/loss": 0.7})
        expect(column(page, "Runs", 1).nth(3)).to_have_text("new")


def test_ticked_runs_are_compared(visit):
    log_runs()
    page = visit("p", "runs")
    page.get_by_role("button", name="Untick all").click()
    for name in ("slow", "good"):
        page.get_by_label(f"Show {name}").check()
    page.get_by_role("link", name="Compare 2").click()
    config = page.get_by_role("rowgroup", name="Config")
    expect(config.locator("td")).to_have_text(["2 of 3 differ", "01", "1", "1", "0.1"])
    expect(config.locator(".changed")).to_have_text(["1", "0.1"])
    expect(page.get_by_role("row", name="val/loss").locator("td")).to_have_text(["0.5", "0.2"])
    expect(page.get_by_role("rowgroup", name="Packages")).to_contain_text("Identical")
    page.get_by_label("Baseline").select_option(label="good")
    expect(config.locator(".changed")).to_have_text(["01", "1"])
    page.get_by_role("checkbox", name="prepare").check()
    expect(config.locator("td")).to_have_count(7)  # a run without a config adds no row
    page.get_by_role("checkbox", name="prepare").uncheck()
    page.get_by_role("button", name="Include identical").click()
    expect(config.get_by_role("row", name="epochs")).to_be_visible()
    page.get_by_role("checkbox", name="good").uncheck()
    expect(page.get_by_text("Show two runs or more")).to_be_visible()


def test_a_runs_page_has_its_config_provenance_and_tracebacks(visit):
    with suppress(MemoryError), stepwell.init("p", "a", {"model": {"depth": 12}}) as run:
        run.log({"loss": 3.0})
        raise MemoryError("the first fault\nwith advice below")
    with suppress(KeyError), stepwell.init("p", id=run.id, resume="must") as run:
        run.log({"loss": 1.0})
        run.log({"loss": 2.0})
        run.summary["verdict"] = "promising"
        run.record_provenance({"job": "slurm 17"})
        raise KeyError("the second fault")
    page = visit("p", "runs")
    page.get_by_role("link", name="a", exact=True).click()
    expect(page.locator(".traceback").first).to_contain_text('raise KeyError("the second fault")')
    expect(page.locator(".attempts summary")).to_have_text(
        ["MemoryError: the first fault", "KeyError: 'the second fault'"]
    )
    expect(page.get_by_role("row", name="loss").locator("td")).to_have_text(["loss", "2", "1", "3"])
    for fact in ("model/depth12", "verdictpromising", "jobslurm 17", "python3."):
        expect(page.locator(".facts > div", has_text=fact).first).to_be_visible()
    page.goto(page.url.replace(run.id, "gone"))
    expect(page.get_by_text("There is no such run")).to_be_visible()


@pytest.mark.parametrize("mode", ["live"])
def test_runs_ticked_under_different_filters_are_compared_to_the_digit(visit):
    for name, score in (("left", 0.99992), ("right", 0.99994), ("left", 0.1234567891)):
        with stepwell.init("p", name, {"learning_rate": score}) as run:
            run.summary["score"] = score
    first = stepwell.Project("p").runs()[0]
    page = visit("p", "runs", keys="nothing")
    expect(column(page, "Runs", 3)).to_have_text(["0.12346", "0.99994", "0.99992"])
    page.get_by_role("button", name="Untick all").click()
    search = page.get_by_label("Filter runs")
    search.fill("lr>0.9")
    page.get_by_role("button", name="Did you mean learning_rate?").click()
    expect(search).to_have_value("learning_rate>0.9")
    for words, name in (("left", f"left {first.id[-6:]}"), ("right", "right")):
        search.fill(words)
        page.get_by_label(f"Show {name}").click()
    page.get_by_role("link", name="Compare 2").click()
    expect(page.get_by_role("row", name="score").locator("td")).to_have_text(["0.99992", "0.99994"])
    page.get_by_label("Search keys").fill("learning")
    expect(page.get_by_role("rowgroup", name="Config")).to_contain_text("1 of 1 differ")


def test_a_runs_page_has_its_notes_family_and_time_spent_running(visit, folder):
    with stepwell.init("p", "trunk", notes="A first try") as trunk:
        for step in range(5):
            trunk.log({"loss": step})
    stepwell.init("p", id=trunk.id, resume="must").finish()
    stepwell.init("p", "branch", fork_from=(trunk.id, 3)).finish()
    with closing(sqlite3.connect(folder / "p.db")) as db, db:
        db.execute("UPDATE configs SET created_at = '2020-01-01T00:00:00+00:00' WHERE id = 1")
        for attempt, day in zip(stepwell.Project("p").run("trunk").attempts, "19", strict=True):
            times = [f"2020-01-0{day}T00:0{minute}:00+00:00" for minute in (0, 2)]
            db.execute(
                "UPDATE stepwell_attempts SET started_at = ?, finished_at = ? WHERE attempt_id = ?",
                [*times, attempt.id],
            )
    page = visit("p", "run", run=trunk.id)
    expect(page.locator(".figures > div", has_text="Duration")).to_have_text("Duration4m")
    expect(page.get_by_text("A first try")).to_be_visible()
    expect(page.locator(".attempts code")).to_have_count(2)
    page.locator(".facts > div", has_text="Fork at step 3").get_by_role("link").click()
    expect(page.locator(".facts > div", has_text="Parent")).to_have_text(
        "Parent, left at step 3trunk"
    )


@pytest.mark.parametrize("mode", ["live"])
def test_long_names_keep_the_parts_in_which_they_differ(visit):
    start = "resnet50-imagenet-baseline-with-cosine-schedule-and-label-smoothing-"
    for end in ("lr1-seed1", "lr2-seed1", "lr2-seed2"):
        stepwell.init("p", start + end).finish()
    page = visit("p", "compare")
    ends = page.locator(".run-name > :not(.shared)")
    expect(page.locator(".run-name > .shared")).to_have_text([start] * 6)
    assert ends.evaluate_all("all => all.every(end => end.scrollWidth <= end.clientWidth)")


@pytest.mark.parametrize("mode", ["live"])
def test_many_runs_are_ranked_by_each_kind_of_value(visit):
    rng = random.Random(0)
    with stepwell.Intake("p") as intake:
        for number in range(1100):
            with intake.run(f"id{number}", f"r{number}") as run:
                last = math.nan if number % 9 == 0 else rng.random()
                rows = [{"val/acc": rng.random(), "speed": number}, {"val/acc": last}]
                run.add_rows([0, 1], [1.7e9] * 2, rows)
    page = visit("p", "runs")
    for which in ("last", "best"):
        page.get_by_label("Value").select_option(which)
        names = [each.runs[0].name for each in stepwell.Project("p").top("val/acc", value=which)]
        expect(column(page, "Runs", 1)).to_have_text(names[:50])
        speeds = [f"{int(name[1:]):,}" for name in names[:50]]
        expect(column(page, "Runs", 4)).to_have_text(speeds)
    page.get_by_label("Filter runs").fill("speed<3")
    expect(column(page, "Runs", 1)).to_have_count(3)


@pytest.mark.parametrize("mode", ["live"])
def test_metrics_that_judge_a_run_are_not_buried_under_those_of_layers(visit):
    layers = [f"grad/layer{n}.attn.value" for n in range(20)]
    for name in (1, 2):
        with stepwell.init("p", str(name)) as run:
            run.define_metric("zeta", goal="max")
            run.log(dict.fromkeys([*layers, "grad_accum", "train/loss", "zeta"], name))
    page = visit("p", "runs")
    expect(page.locator("thead th").nth(2)).to_contain_text("train/loss")
    expect(page.locator("thead th").nth(3)).to_contain_text("zeta")
    page.get_by_role("link", name="Compare", exact=True).click()
    keys = page.get_by_label("Last values").locator("th[scope=row]")
    expect(keys.nth(0)).to_have_text("train/loss")
    expect(keys.nth(1)).to_have_text("zeta")
    page.get_by_role("table").get_by_role("link", name="1").click()
    expect(column(page, "Metrics", 1).first).to_have_text("train/loss")


def test_a_forks_page_counts_the_rows_that_it_logged(visit):
    with stepwell.init("p", "parent") as run:
        for step in range(20):
            run.log({"loss": step})
    with stepwell.init("p", "fork", fork_from=("parent", 4)) as run:
        for step in range(3):
            run.log({"loss": step})
    page = visit("p", "run", run=run.id)
    expect(page.locator(".figures > div", has_text="Rows")).to_have_text("Rows3")


@pytest.mark.parametrize("mode", ["live"])
def test_on_a_phone_a_long_name_leaves_room_for_the_first_metric(visit):
    with stepwell.init("p", "long-name-" * 8) as run:
        run.log({"val/loss": 0.1234})
    page = visit("p", "runs")
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.get_by_text("0.1234")).to_be_in_viewport(ratio=1)
