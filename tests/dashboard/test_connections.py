import select
import socket

import plotly.graph_objects
import pytest
from playwright.sync_api import expect

import stepwell
from tests.dashboard.browsers import launch
from tests.dashboard.test_logged_content import everywhere
from tests.dashboard.test_media import inside


@pytest.fixture(scope="module")
def browser(browser):
    """Only the whole Chromium connects ahead of a request that it then refuses."""
    with launch(browser.browser_type, "chromium") as whole:
        yield whole


@everywhere
def test_logged_html_connects_to_no_host_until_the_viewer_asks(visit, complaints):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        leave = f"<script>location = '{url}'</script>"
        figure = plotly.graph_objects.Figure(plotly.graph_objects.Bar(y=[1]))
        figure.add_layout_image(source=url, sizex=1, sizey=1)
        pages = {
            "a": f'<p>Still</p><LINK rel=preconnect href="{url}"><link/rel=prefetch href={url}>'
            f'<meta http-equiv="refresh" content="0;url={url}"><iframe src="{url}"></iframe>'
            f'<object data="{url}"></object><embed src="{url}"><img src="{url}">{leave}'
            f'<iframe srcdoc="&lt;link rel=preconnect href={url}>"></iframe>',
            "b": figure,
            "c": figure.to_html(include_plotlyjs="cdn", post_script=f"location = '{url}'") + "Text",
        }
        with stepwell.init("p") as run:
            run.log({f"page {key}": stepwell.Html(markup) for key, markup in pages.items()})
        page = visit("p", "media")
        expect(inside(page, "page a").get_by_text("Still")).to_be_visible()
        expect(inside(page, "page b").locator(".bars .point")).to_have_count(1)
        expect(inside(page, "page c").get_by_text("Text")).to_be_visible()
        assert not select.select([listener], [], [], 0.3)[0]

        frame = page.get_by_role("region", name="page a").frame_locator("iframe")
        frame.get_by_role("button", name="Run scripts").click()
        assert select.select([listener], [], [], 10)[0]  # so the listener would have told
    page.context.close()
    complaints.clear()
