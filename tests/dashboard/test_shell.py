import pytest
from playwright.sync_api import expect

import stepwell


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
