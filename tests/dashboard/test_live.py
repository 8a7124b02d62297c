import re

import pytest
from playwright.sync_api import expect

import stepwell
from stepwell_integrations.server.app import Settings
from stepwell_integrations.server.serving import Server
from tests import programs
from tests.dashboard.charts import saved_rows, says


@pytest.fixture
def mode():
    return "live"


def log(run, steps, value=1.0):
    for step in steps:
        run.log({"loss": value}, step)
    run.flush()


def replies(page):
    """Fills with the route and the size of each answer from now on."""
    found = []
    page.on(
        "requestfinished",
        lambda request: found.append((request.url, request.sizes()["responseBodySize"])),
    )
    return found


def test_only_new_values_are_sent(visit):
    with stepwell.init("p", "a", auto_log_cpu=False) as run:
        log(run, range(5000))
        page = visit("p")
        says(page, "loss", "Step 0 to 4,999")
        expect(page.get_by_text("1 running")).to_be_visible()
        sent = replies(page)
        log(run, range(5000, 5010))
        says(page, "loss", "Step 0 to 5,009")
        with page.expect_response(lambda reply: reply.status == 204):
            pass
    assert [size for url, size in sent if "curves" in url] == [pytest.approx(11 * 16, abs=64)]
    assert sum(size for _, size in sent) < 1500


def test_the_view_stays_put_when_a_run_arrives(visit):
    for name in ("a", "b"):
        with stepwell.init("p", name) as run:
            log(run, range(100))
    page = visit("p", zoom="10~20~step")
    page.get_by_role("checkbox", name="a", exact=True).uncheck()
    says(page, "loss", "1 line;")
    colour = page.get_by_role("checkbox", name="b").get_attribute("style")
    with stepwell.init("p", "c") as run:
        log(run, range(200))
    says(page, "loss", "2 lines; Step 10 to 20")
    expect(page.get_by_role("checkbox", name="a", exact=True)).not_to_be_checked()
    expect(page.get_by_role("checkbox", name="b")).to_have_attribute("style", colour)
    stepwell.Project("p").delete_run("b")
    expect(page.locator(".run-list label")).to_have_text(["c", "a"])


def test_a_deleted_run_changes_no_groups_colour_even_after_a_reload(visit):
    for name in "abc":
        with stepwell.init("p", name, group=f"of {name}") as run:
            log(run, range(2))
    page = visit("p", group="group")
    box = page.get_by_role("checkbox", name="c", exact=True)
    colour = box.get_attribute("style")
    stepwell.Project("p").delete_run("a")
    page.reload()
    says(page, "loss", "2 lines")
    expect(box).to_have_attribute("style", colour)


def test_a_resume_replaces_the_abandoned_tail(visit):
    with stepwell.init("p", "a") as run:
        log(run, range(100), 50.0)
    page = visit("p")
    says(page, "loss", "Step 0 to 99")
    with stepwell.init("p", id=run.id, resume="must", from_step=30) as run:
        log(run, range(30, 40), 0.0)
    says(page, "loss", "Step 0 to 39; axis -2 to 52; 1 resume")
    assert len(saved_rows(page, "loss")) == 40


def test_a_killed_run_is_shown_as_crashed(visit):
    source = """
        import stepwell
        stepwell.init("p", "a").log({"loss": 1})
        stepwell.run.flush()
        print(flush=True)
        input()
    """
    with programs.start(source) as process:
        process.stdout.readline()
        page = visit("p")
        expect(page.locator(".run-list .state")).to_have_text("running")
        process.kill()
    expect(page.locator(".run-list .state")).to_have_text("crashed")


def test_an_empty_folder_fills_by_itself(visit):
    page = visit("")
    expect(page.get_by_text("No projects yet")).to_be_visible()
    with stepwell.init("first", "a") as run:
        expect(page.get_by_text("No metrics yet")).to_be_visible()
        log(run, range(3))
    says(page, "loss", "Step 0 to 2")


def test_a_stopped_server_is_reported_and_its_return_noticed(visit, complaints, folder):
    with stepwell.init("p", "a") as run:
        log(run, range(3))
        page = visit("p")
        says(page, "loss", "Step 0 to 2")
        page.server.close()
        expect(page.get_by_role("alert")).to_contain_text("Is stepwell show still running?")
        log(run, range(3, 6))
        with Server(Settings(folder), page.server.port):
            says(page, "loss", "Step 0 to 5")
            expect(page.get_by_role("alert")).to_have_count(0)
            page.goto(page.base + "#/charts?project=q")
            expect(page.get_by_role("alert")).to_contain_text("no project 'q'", ignore_case=True)
            page.get_by_label("Project").select_option("p")
            says(page, "loss", "Step 0 to 5")
            page.close()
    complaints[:] = [each for each in complaints if not re.match("Failed to load resource", each)]
