"""Saved views, the bare address, and the overview of projects."""

import os
import re
from contextlib import suppress

import pytest
from playwright.sync_api import expect

import stepwell
from stepwell.cli.root import root
from stepwell.plugin_api.editing import Revision, revise_section
from stepwell_integrations.dashboard import overview
from tests.dashboard.charts import log_run
from tests.dashboard.tables import column
from tests.servers import serve

live = pytest.mark.parametrize("mode", ["live"])


def log_runs():
    for lr in (1, 2, 3):
        log_run(f"r{lr}", [{"loss": lr, "other": 0}], config={"lr": lr})


def store(project, **keys):
    seen = (opened := stepwell.Project(project)).section("views")
    revise_section(opened, "views", {k: Revision(seen.get(k), v) for k, v in keys.items()})


def dialog_of(page, button):
    page.get_by_title("Saved views").click()
    page.get_by_role("button", name=button).click()
    return page.get_by_role("dialog", name="Save view")


@live
def test_a_view_is_saved_for_others_and_no_change_of_theirs_is_lost(visit):
    log_runs()
    page = visit("p", "runs", filter="lr>1", metrics="loss")
    dialog = dialog_of(page, "Save as a new view")
    dialog.get_by_label("Name").fill("<b>High</b> rates")
    dialog.get_by_label("Note").fill("Only **these**")
    dialog.get_by_label("Open the project with").check()
    dialog.get_by_role("button", name="Save").click()
    expect(page.locator(".view-note strong")).to_have_text("these")
    expect(page.get_by_role("img", name="changed")).to_be_hidden()

    mate = visit("p", "")
    expect(column(mate, "Runs", 1)).to_have_text(["r2", "r3"])
    expect(mate.get_by_title("Saved views")).to_have_text("<b>High</b> rates")
    mate.get_by_label("Filter runs").fill("lr>2")
    expect(mate.get_by_role("img", name="changed")).to_be_visible()
    theirs = dialog_of(mate, "Save or edit")
    theirs.get_by_label("Note").fill("Only the last")
    theirs.get_by_role("button", name="Save").click()
    expect(page.locator(".view-note")).to_have_text("Only the last")

    def stored():
        return stepwell.Project("p").section("views")

    dialog_of(page, "Save or edit").get_by_role("button", name="Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Someone has changed this view")
    assert stored()["view:<b>High</b> rates"]["settings"]["filter"] == ["lr>2"]
    dialog.get_by_role("button", name="Replace").click()
    expect(dialog).to_be_hidden()
    assert stored()["view:<b>High</b> rates"]["settings"]["filter"] == ["lr>1"]

    dialog_of(page, "Save as a new view").get_by_label("Name").fill("<b>High</b> rates")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("already has this name")
    page.keyboard.press("Escape")
    dialog_of(page, "Save or edit").get_by_role("button", name="Delete").click()
    dialog.get_by_role("button", name="Delete for everyone").click()
    expect(mate.get_by_title("Saved views")).to_have_text("Views")
    assert stored() == {}


@pytest.fixture
def complaints():
    """A refused save is a 409, of which Chromium tells."""
    found = []
    yield found
    assert not [each for each in found if "409" not in each]


@pytest.mark.parametrize("mode", ["live", "html"])
def test_the_default_opens_first_and_then_the_place_last_seen(visit, mode):
    log_runs()
    views = {
        "view:low": {"page": "runs", "settings": {"filter": ["lr<3"], "project": ["q"]}},
        "view:odd": {"page": "//x?", "settings": 3, "note": {}},
        "view:odder": [],
    }
    store("p", **views, default="low")
    page = visit(None if mode == "live" else "p", "")
    expect(column(page, "Runs", 1)).to_have_text(["r1", "r2"])
    page.get_by_label("Filter runs").fill("lr=3")
    page.goto("about:blank")
    page.goto(page.base)
    expect(column(page, "Runs", 1)).to_have_text(["r3"])
    page.get_by_title("Saved views").click()
    expect(page.get_by_role("button", name="Save as a new")).to_have_count(int(mode == "live"))
    page.get_by_role("link", name="odd", exact=True).click()
    expect(page.get_by_text("3 of 3 shown")).to_be_visible()
    page.goto(f"{page.base}#/?project=p&saved=gone")
    expect(page.get_by_role("alert")).to_contain_text('no saved view "gone"')
    expect(page.get_by_text("3 of 3 shown")).to_be_visible()
    expect(column(visit("p", "runs"), "Runs", 1)).to_have_count(3)


def test_views_travel_with_an_import_and_to_a_server(folder, tmp_path):
    log_runs()
    store("p", **{"view:a": {"note": "kept"}, "default": "a"})
    stepwell.Project("p").export(tmp_path / "tables")
    for name, source in {"q": folder / "p.db", "r": tmp_path / "tables"}.items():
        root(["import", "--project", name, str(source)], standalone_mode=False)
        assert stepwell.Project(name).section("views") == stepwell.Project("p").section("views")
    with serve(tmp_path / "team") as server:
        for note in ("first", "later"):
            store("p", **{"view:b": {"note": note}})
            root(["sync", "--project", "p", "--server-url", server.url], standalone_mode=False)
    sent = stepwell.Project("p", tmp_path / "team").section("views")
    assert sent == stepwell.Project("p").section("views")


def test_a_plain_sync_takes_views_along_and_leaves_a_later_change(folder, tmp_path):
    with serve(tmp_path / "team") as server:
        for name in "ab":
            stepwell.init("p", name, server_url=server.url).finish()
        team = stepwell.Project("p", tmp_path / "team")
        store("p", mine=1, both="earlier", gone=1)
        store("p", gone=None)
        revise_section(team, "views", {"both": Revision(None, "later")})
        root(["sync"], standalone_mode=False)
        assert team.section("views") == {"mine": 1, "both": "later"}
        team.delete_run("b")  # the run with which views travel
        store("p", mine=2)
        root(["sync"], standalone_mode=False)
        assert team.section("views") == {"mine": 2, "both": "later"}


@live
def test_the_overview_follows_live_and_failed_runs(visit, folder):
    log_runs()
    with suppress(ValueError), stepwell.init("q", "broken"):
        raise ValueError
    store("q", **{"view:all": {"page": "runs"}, "default": "all"})
    (folder / "junk.db").write_bytes(b"not a database" * 100)
    with stepwell.init("q", "going") as run:
        run.log({"loss": 1})
        page = visit("p")
        page.get_by_role("link", name="Overview").click()
        rows = page.get_by_role("table", name="Projects").locator("tbody tr")
        expect(rows.filter(has_text="broken")).to_have_text(re.compile("q21 runninggoing1 failed"))
    expect(rows.filter(has_text="junk").locator(".not-finite")).to_be_visible()
    expect(page.get_by_role("status")).to_have_text("3 projects, 0 live runs")
    page.get_by_role("link", name="q", exact=True).click()
    expect(column(page, "Runs", 1)).to_have_count(2)
    page.go_back()
    page.get_by_role("link", name="1 failed").click()
    expect(column(page, "Runs", 1)).to_have_text(["broken"])
    page.goto("about:blank")
    stepwell.delete_project("q", force=True)
    (folder / "junk.db").unlink()
    page.goto(page.base)
    expect(page.get_by_label("Project")).to_have_value("p")


def test_the_overview_reads_only_what_changed_and_answers_before_it_has_all(folder, monkeypatch):
    for name in "abc":
        stepwell.init(name).finish()
    for path in (*folder.glob("*.db"), *folder.glob("journals/*")):
        os.utime(path, (1e9, 1e9))
    read, facts, listing = [], overview._facts, overview.Overview()
    monkeypatch.setattr(overview, "_facts", lambda *given: read.append(given[1]) or facts(*given))
    monkeypatch.setattr(overview, "_READING_SECONDS", -1)
    known = [sum(bool(each["facts"]) for each in listing.projects(folder)) for _ in range(5)]
    assert (known, read) == ([1, 2, 3, 3, 3], ["a", "b", "c"])
    stepwell.init("b").finish()
    first = listing.projects(folder)[0]
    assert (first["name"], first["facts"]["runs"], read[3:]) == ("b", 2, ["b"])
