"""What a run logged never acts as the dashboard, and its files are all that is served."""

import re
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode, urljoin

import pytest
from playwright.sync_api import expect

import stepwell
from tests.servers import call, serve

MARKUP = "<img src=x onerror=\"window.ran=1\"><script>window.ran=1</script><b id='made'>"
PAGES = ["runs", "compare", "sweep", "media", "tables", "reports", "traces", "artifacts", "alerts"]
everywhere = pytest.mark.parametrize("mode", ["live", "static", "html"])


@pytest.fixture
def other_host():
    """The address of a listener of ours, of which nothing may be asked.

    Once scripts run, Chromium connects ahead of a navigation that it refuses, but sends nothing.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        listener.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                with listener.accept()[0] as connection, suppress(BlockingIOError):
                    connection.setblocking(False)
                    assert connection.recv(100) == b""


def turn_to(page, name):
    page.goto(re.sub(r"#/\w+", f"#/{name}", page.url))
    expect(page).to_have_title(re.compile(f"^{name} ", re.IGNORECASE))


@everywhere
def test_every_page_shows_text_as_text_and_fits_a_narrow_window(visit, other_host):
    Path("file").write_text("")
    report = f"{MARKUP}\n\n[link](javascript:window.ran=1) ![picture]({other_host})"
    for number in range(2):
        config = {MARKUP: f"{MARKUP}{number}", "__proto__": number, "constructor": {"a": number}}
        with stepwell.init("p", MARKUP, config, MARKUP, [MARKUP], notes=MARKUP) as run:
            said = [{"role": "user", "content": MARKUP, MARKUP: MARKUP}]
            run.log({MARKUP: number, "said": MARKUP, "report": stepwell.Markdown(report)})
            run.log({"table": stepwell.Table([MARKUP, "toString"], [[MARKUP]])})
            run.log({"chat": stepwell.Trace(said, {MARKUP: MARKUP}, [{"name": MARKUP}])})
            run.alert(MARKUP, MARKUP)
            artifact = stepwell.Artifact("a", MARKUP, MARKUP, {MARKUP: MARKUP})
            artifact.add_file("file")
            run.log_artifact(artifact)
    page = visit("p", "run", run=run.id, trace=stepwell.Project("p").traces()[0]["id"])
    page.set_viewport_size({"width": 380, "height": 700})
    for name in ["run", *PAGES]:
        turn_to(page, name)
        expect(page.locator("main .card", has_text="window.ran=1").first).to_be_visible()
        expect(page.locator("main :is(#made, script, img, [href^=javascript])")).to_have_count(0)
        spare = page.locator("main").evaluate("main => main.clientWidth - main.scrollWidth")
        assert spare == 0, name
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("mode", ["live", "html"])
def test_every_page_says_what_to_log_when_there_is_nothing(visit):
    stepwell.init("p").finish()
    page = visit("p")
    for name in PAGES[1:]:
        turn_to(page, name)
        expect(page.locator(".empty").locator("p, pre").first).to_be_visible()


def log_active_files(other_host):
    script = f"""
        const tried = (act) => {{ try {{ act(); return "done" }} catch {{ return "refused" }} }};
        const results = [() => localStorage.setItem("ran", 1), () => top.document.title].map(tried);
        fetch("{other_host}").catch(() => {{}});
        document.querySelector("#result").textContent = `${{self.origin}} ${{results}}`;"""
    outward = f'<img src="{other_host}"><link rel="stylesheet" href="{other_host}">'
    Path("drawing.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><text id="result"/>'
        f'<image href="{other_host}"/><script><![CDATA[{script}]]></script></svg>'
    )
    pages = {
        "page": f'<p id="result"></p>{outward}<script>{script}</script>',
        "leaver": f'<script src="{other_host}"></script><script>location = "{other_host}"</script>',
    }
    with stepwell.init("p", "a") as run:
        run.log({key: stepwell.Html(markup) for key, markup in pages.items()})
        run.log({"drawing": stepwell.Image("drawing.svg")})


@everywhere
def test_logged_html_and_svg_reach_neither_our_origin_nor_a_host(
    visit, mode, other_host, complaints
):
    log_active_files(other_host)
    page = visit("p", "media")
    frame, leaver = (
        page.get_by_role("region", name=k).locator("iframe") for k in ("page", "leaver")
    )
    for each in (frame, leaver):
        each.content_frame.get_by_role("button", name="Run scripts").click()
    result = frame.content_frame.frame_locator("iframe").locator("#result")
    expect(result).to_have_text("null refused,refused")
    expect(leaver.content_frame.get_by_text("needs a script from another host")).to_be_visible()
    expect(page.locator("main img")).to_have_js_property("complete", True)
    expect(page.get_by_label("Enlarge", exact=True)).to_have_count(3)

    sources = [frame.get_attribute("src"), page.locator("main img").get_attribute("src")]
    tab = page.context.new_page() if mode != "html" else None
    for source in sources:
        if mode == "html":  # only the page that made a blob's address can open it
            with page.expect_popup() as popup:
                page.evaluate("address => { open(address) }", source)
            tab = popup.value
        else:
            tab.goto(urljoin(page.base, source))
        if source == sources[0]:
            tab.get_by_role("button", name="Run scripts").click()
            opened = tab.frame_locator("iframe").locator("#result")
            expect(opened).to_have_text("null refused,refused")
        else:
            expect(tab.locator("svg > *")).to_have_count(1)
    assert page.evaluate("localStorage.ran") is None
    assert all(re.search("Content Security Policy|csp|sandboxed", each) for each in complaints)
    complaints.clear()


@pytest.mark.parametrize("mode", ["static"])
def test_a_host_that_guesses_types_from_content_finds_no_page_among_the_files(visit, tmp_path):
    Path("report").write_text(markup := f" \n<html>{MARKUP}")
    with stepwell.init("p") as run:
        run.log_artifact("report", "report", "result")
        run.log({"disguised": stepwell.Image("report")})
    page = visit("p", "artifacts")
    with page.expect_download() as download:
        page.get_by_label("Download report").click()
    assert download.value.path().read_text() == markup
    site = tmp_path / "host/some/path"
    copies = [f for f in site.rglob("*") if f.is_file() and f.read_bytes() == markup.encode()]
    assert [file.suffix for file in copies] == [".txt", ".txt"]

    stepwell.import_runs(site, "copy")
    copy = stepwell.Project("copy")
    assert Path(copy.artifact("report").download(), "report").read_text() == markup
    assert (copy.dir / "media" / copy.runs()[0].summary["disguised/file_path"]).is_file()


def test_file_routes_stay_inside_the_project(folder):
    log_active_files("about:blank")
    stepwell.init("other").finish()
    secret = folder / "media/other/secret.png"
    secret.parent.mkdir()
    secret.write_text("secret")
    (folder / "media/p/link.png").symlink_to(secret)
    (folder / "media/p/folder").symlink_to(secret.parent)
    names = ["../other/secret.png", str(secret), "link.png", "folder/secret.png", "../../p.db", "a"]
    with serve(folder) as server:

        def get(route, **arguments):
            return call(server, f"/data/{route}?{urlencode({'project': 'p', **arguments})}")

        for name in [*names, "", "a\0", "x" * 5000]:
            assert get("media", name=name).status == 404, name
            assert get("blob", digest=f"../../../media/p/{name}", name="x").status == 404, name
        assert get("media", project="../media", name="other/secret.png").status == 404
        [drawing] = (folder / "media/p").rglob("*.svg")
        original = get("media", name=drawing.relative_to(folder / "media/p"), download=1)
        assert original.body == drawing.read_bytes()
        assert original.headers["Content-Disposition"].startswith("attachment")
        assert original.headers["Content-Type"] == "application/octet-stream"
