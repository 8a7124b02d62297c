"""What a run printed, why it ended, and which code it ran."""

import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import stepwell
from tests.dashboard.test_logged_content import MARKUP

live = pytest.mark.parametrize("mode", ["live"])
SCRIPT = f"""import os, stepwell
stepwell.init("p", "NAME", {{"rate": RATE}})
for number in range(1500):
    print("line", number)
print("\\x1b[31mred\\x1b[0m\\x1b]0;title\\x07", {MARKUP!r})
"""


def train(name, rate, ending=""):
    Path("train.py").write_text(SCRIPT.replace("NAME", name).replace("RATE", rate) + ending)
    subprocess.run([sys.executable, "train.py"], capture_output=True, check=False)


@live
def test_output_is_searched_and_a_failure_and_its_code_are_explained(visit):
    train("good", "0.1")
    train("bad", "0.2", "raise ValueError('too hot')\n")
    train("good", "0.1")  # the newest, which is listed first, has the baseline's code
    page = visit("p", "run", run=stepwell.Project("p").run("bad").id)
    expect(page.locator(".traceback.failed")).to_contain_text("ValueError: too hot")
    expect(page.locator(".printed")).to_contain_text(f"red {MARKUP}")
    page.get_by_role("link", name="All output").click()
    page.get_by_label("Run", exact=True).select_option(stepwell.Project("p").run("good").id)
    expect(page.get_by_role("status")).to_contain_text("The last 1,000 of 1,5")
    page.get_by_role("button", name="Show earlier lines").click()
    log = page.get_by_role("log")
    expect(log).to_contain_text("line 0")
    assert log.text_content() + "\n" == stepwell.Project("p").console("good")
    expect(log.locator("*")).to_have_count(0)
    page.get_by_label("Search output").fill("LINE 14")
    expect(page.get_by_role("status")).to_have_text("111 lines")
    expect(log.locator("mark")).to_have_count(111)

    page.get_by_role("link", name="Compare").click()
    code = page.get_by_role("region", name="Code")
    expect(code.locator(".removed")).to_have_text(['-stepwell.init("p", "good", {"rate": 0.1})'])
    expect(code.locator(".added").last).to_have_text("+raise ValueError('too hot')")


@live
def test_a_live_runs_output_is_followed_and_a_stop_has_its_reason(visit):
    with stepwell.init("p", "a") as run:
        print("first")
        page = visit("p", "logs")
        expect(page.get_by_role("log")).to_contain_text("first")
        print("second")
        print("10%\r20%", end="", flush=True)
        expect(page.get_by_role("log")).to_contain_text("first second 20%")
        run.finish(stopped="pruned")
    page.goto(f"{page.base}#/run?project=p&run={run.id}")
    expect(page.locator("header .badge")).to_have_text("stopped")
    expect(page.locator(".traceback.stopped")).to_have_text("pruned")


@pytest.mark.parametrize("mode", ["static", "html"])
def test_an_export_has_neither_output_nor_code(visit):
    train("good", "0.1")
    train("bad", "0.2")
    page = visit("p", "logs")
    expect(page.get_by_text("Not in this export")).to_be_visible()
    page.get_by_role("link", name="Compare").click()
    expect(page.get_by_role("row", name="rate")).to_be_visible()
    expect(page.get_by_role("region", name="Code")).to_have_count(0)
    expect(page.get_by_role("link", name="Logs")).to_have_count(0)


@pytest.mark.parametrize("mode", ["html"])
def test_an_export_has_them_when_asked(visit, monkeypatch):
    train("good", "0.1")
    train("bad", "0.2")
    export, both = stepwell.Project.export, ["console", "code"]
    monkeypatch.setattr(stepwell.Project, "export", lambda *to, include: export(*to, include=both))
    page = visit("p", "compare", printed="LINE 14")
    expect(page.locator(".code .added")).to_have_text(['+stepwell.init("p", "bad", {"rate": 0.2})'])
    page.get_by_role("link", name="Logs").click()
    expect(page.get_by_role("status")).to_have_text("111 lines")
