import pytest
from jupyter_client.manager import run_kernel
from playwright.sync_api import expect

import stepwell
from stepwell_integrations.protocol.tokens import Tokens
from tests.dashboard.charts import card, says
from tests.dashboard.hosting import static_host
from tests.servers import serve


def log_runs(count=3):
    for index in range(count):
        with stepwell.init("p", f"run-{index}", {"lr": 10.0**-index}) as run:
            run.log({"loss": index})


@pytest.mark.parametrize("mode", ["live", "static", "html"])
def test_the_sidebar_filters_and_hides_runs_and_the_address_keeps_that(visit):
    log_runs()
    page = visit("p")
    page.get_by_label("Filter runs").fill("lr<1")
    page.get_by_role("checkbox", name="run-1").uncheck()
    page.reload()
    expect(page.locator(".run-list label")).to_have_text(["run-2", "run-1"])
    expect(page.get_by_text("1 of 2 shown")).to_be_visible()


@pytest.mark.parametrize("mode", ["live"])
def test_the_keyboard_and_the_themes(visit):
    log_runs()
    page = visit("p")
    expect(page.locator(".run-list label")).to_have_count(3)
    page.keyboard.press("t")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator(".run-list label")).to_have_count(3)
    page.keyboard.press("f")
    expect(page.get_by_label("Filter runs")).to_be_focused()
    page.keyboard.type("loss>1")
    expect(page.locator(".run-list label")).to_have_text(["run-2"])
    page.keyboard.press("Escape")
    page.keyboard.press("2")
    expect(page.locator("nav a").nth(1)).to_have_attribute("aria-current", "page")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Switch the theme")


@pytest.mark.parametrize("mode", ["live"])
def test_a_narrow_window_needs_no_sideways_scrolling(visit):
    log_runs()
    page = visit("p")
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    expect(page.locator(".chart")).to_be_visible()
    for selector in ("html", "main"):
        assert page.locator(selector).evaluate("box => box.scrollWidth") <= 360
    expect(page.get_by_label("Filter runs")).to_be_hidden()
    page.get_by_role("button", name="Run list").click()
    expect(page.get_by_label("Filter runs")).to_be_visible()
    page.goto(page.url.replace("#/charts", "#/sql"))
    expect(page.get_by_role("link", name="SQL")).to_be_in_viewport()


@pytest.mark.parametrize("mode", ["live", "html"])
def test_names_stay_text_and_a_mistyped_address_still_opens(visit):
    markup = "</script><img src=x onerror=console.error(1)>"
    with stepwell.init("p", markup, {markup: 1}, group=markup) as run:
        for step in range(2):
            run.log({markup: step, "__proto__": step, "constructor": step})
    wrong = {"zoom": "a~b", "pin": ["{", "[1]"], "smooth": "x", "x": "?", "runs": "all"}
    page = visit("p", group="group", **wrong)
    expect(page.locator(".run-list label")).to_have_text([markup, markup])
    for key in ("__proto__", "constructor", markup):
        card(page, key).scroll_into_view_if_needed()
        says(page, key, "1 line; Step 0 to 1")
    page.goto(page.url.replace("#/charts", "#/nowhere"))
    expect(page.get_by_text("There is no such page")).to_be_visible()


def test_a_notebook_shows_the_dashboard_inline(browser, tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    log_runs()
    outputs = []
    with run_kernel() as kernel:
        cell = "import stepwell; server = stepwell.show('p', port=0)"
        kernel.execute_interactive(cell, output_hook=outputs.append, timeout=60)
        [shown] = [each["content"] for each in outputs if each["msg_type"] == "display_data"]
        (tmp_path / "index.html").write_text(shown["data"]["text/html"])
        with static_host(tmp_path) as notebook, browser.new_page() as page:
            page.goto(notebook)
            expect(page.frame_locator("iframe").get_by_text("3 of 3 shown")).to_be_visible()


def test_a_viewers_link_opens_a_server_with_tokens(browser, folder):
    log_runs()
    with serve(folder, tokens=Tokens("w" * 16, "r" * 16)) as server, browser.new_page() as page:
        page.goto(f"{server.url}?token={'r' * 16}#/charts?project=p&filter=run-1")
        expect(card(page, "loss").get_by_role("img")).to_have_accessible_name("run-1: 1")
        assert "token" not in page.url
