"""A live Space, as the Hub shows it: in another site's frame, which may not navigate the top."""

from playwright.sync_api import expect

import stepwell
from tests.remote.stores import TOKENS
from tests.servers import serve

SANDBOX = "allow-forms allow-same-origin allow-scripts allow-popups"


def test_a_viewer_signs_in_inside_the_frame(browser, folder):
    with stepwell.init("p", "framed-run") as run:
        run.log({"loss": 1})
    with serve(folder, tokens=TOKENS) as server, browser.new_page() as page:
        source = f"{server.url}#/runs?project=p"
        page.set_content(f'<iframe sandbox="{SANDBOX}" width=1200 height=700 src="{source}">')
        inside = page.frame_locator("iframe")
        inside.get_by_label("Token").fill("wrong")
        inside.get_by_role("button").click()
        expect(inside.get_by_text("not this server's")).to_be_visible()
        inside.get_by_label("Token").fill(TOKENS.write)
        inside.get_by_role("button").click()
        expect(inside.get_by_text("framed-run").first).to_be_visible()
        assert TOKENS.write not in page.frames[1].url
        assert "#/runs" in page.frames[1].url
