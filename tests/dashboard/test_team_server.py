"""The dashboard as a viewer on another machine has it: by a name, over HTTP, with a token."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import stepwell
from tests.dashboard.test_media import inside
from tests.programs import eventually
from tests.remote.stores import TOKENS
from tests.servers import serve


@pytest.fixture
def page(browser):
    """Unlike `localhost`, the name `lab` is no secure context, so some browser APIs are absent."""
    kind = browser.browser_type
    program = shutil.which("chromium") or kind.executable_path
    with kind.launch(executable_path=program, args=["--host-rules=MAP lab 127.0.0.1"]) as other:
        yield other.new_page()


def test_a_viewer_signs_in_and_follows_a_run_from_elsewhere(page, tmp_path, complaints):
    page.on("pageerror", lambda error: complaints.append(error.message))
    with serve(tmp_path / "served", tokens=TOKENS) as server:
        base = f"http://lab:{server.port}/"
        with stepwell.init(
            "p", "far", server_url=f"{server.url}?write_token={TOKENS.write}"
        ) as run:
            run.log({"shot": stepwell.Image(np.zeros((4, 9)), "a shot")})
            run.log({"note": stepwell.Html("<p>Hello</p>")})
            eventually(lambda: stepwell.project_names(tmp_path / "served"))
            eventually(lambda: stepwell.Project("p", tmp_path / "served").history().num_rows == 2)
            assert page.goto(f"{base}#/media?project=p").status == 401
            page.get_by_label("Token").fill(TOKENS.read)
            page.on("response", lambda reply: reply.status < 400 or complaints.append(reply.url))
            page.get_by_role("button").click()
            expect(page.get_by_alt_text("a shot")).to_have_js_property("naturalWidth", 9)
            expect(inside(page, "note").get_by_text("Hello")).to_be_visible()
            assert (TOKENS.read in page.url, page.evaluate("isSecureContext")) == (False, False)
            run.alert("Too hot")
            page.goto(f"{base}#/alerts?project=p")
            expect(page.get_by_text("Too hot").first).to_be_visible()
