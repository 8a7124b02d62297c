"""Opens the dashboard in Chromium: served live, from a static export, or from one file."""

from contextlib import ExitStack
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import stepwell
from tests.dashboard.browsers import chromium
from tests.dashboard.hosting import static_host
from tests.servers import serve

expect.set_options(timeout=15_000)


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(params=["live", "static"])
def mode(request):
    """Override it with `@pytest.mark.parametrize("mode", ["live"])`. "html" is a third."""
    return request.param


@pytest.fixture
def complaints():
    """Console errors and requests to other hosts. Any that a test leaves here fails it."""
    found = []
    yield found
    assert not found


@pytest.fixture
def visit(browser, mode, complaints, folder, tmp_path):
    """`visit("project", "runs", sort="-lr")` returns Playwright's page. Log before the first call.

    `page.server` is the live server, and `page.base` the address without its `#` part.
    """
    stack = ExitStack()
    context = browser.new_context(viewport={"width": 1440, "height": 900}, locale="en-US")
    context.set_default_timeout(15_000)
    places = {}

    def publish(project):
        if mode == "live":
            server = stack.enter_context(serve(folder))
            return server.url, server
        if mode == "html":
            stepwell.Project(project).export(tmp_path / "mailed.html", include="launch")
            return (tmp_path / "mailed.html").as_uri(), None
        stepwell.Project(project).export(tmp_path / "host/some/path", "static", include="launch")
        return stack.enter_context(static_host(tmp_path / "host")) + "some/path/", None

    def refuse(route):
        complaints.append(f"asked for {route.request.url}")
        route.abort()

    def is_foreign(url):
        return not url.startswith(("data:", "blob:", *(base for base, _ in places.values())))

    def open_page(project, name="charts", **settings):
        if project not in places:
            places[project] = publish(project)
        page = context.new_page()
        page.base, page.server = places[project]
        page.on("pageerror", lambda error: complaints.append(error.stack or error.message))
        page.on("console", lambda said: said.type == "error" and complaints.append(said.text))
        named = {"project": project} if project and mode == "live" else {}
        page.goto(f"{page.base}#/{name}?{urlencode(named | settings, doseq=True)}")
        return page

    context.route(is_foreign, refuse)
    with stack:
        yield open_page
        context.close()
