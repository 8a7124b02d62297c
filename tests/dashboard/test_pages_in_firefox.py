"""The main pages in Firefox."""

import select
import socket
from pathlib import Path

import numpy as np

import hatch_build
import stepwell
from tests.dashboard.marionette import firefox
from tests.remote.stores import TOKENS
from tests.servers import serve


def log_project(other_host):
    Path("weights").write_text("weights")
    for depth in (2, 1, 3):
        with stepwell.init("p", f"depth {depth}", {"depth": depth}) as run:
            run.log({"loss": depth / 4, "shot": stepwell.Image(np.zeros((4, 9)))})
            run.log({"errors": stepwell.Table(["name", "1", "0"], [["cat", 1, 0]])})
            run.log({"chat": stepwell.Trace([{"role": "user", "content": "Hello"}])})
            run.log_artifact("weights", "model", "model")
    with stepwell.init("p", id=run.id, resume="must") as run:
        run.log({"page": stepwell.Html(f"<link rel=preconnect href={other_host}><h1>Still")})


def read_pages(browser, is_live):
    def turn_to(name):
        browser.click(f"header nav a[href^='#/{name}?']")

    turn_to("runs")
    browser.expect("tbody .run-link", ["depth 1", "depth 2", "depth 3"])
    browser.click("tbody .run-link")
    browser.expect("[aria-label=Metrics] td", ["loss", "0.25", "0.25", "0.25"])
    turn_to("compare")
    browser.expect("[aria-label='Last values'] .text", ["0.5", "0.25", "0.75"])
    turn_to("sweep")
    browser.expect(".dots circle", [""] * 3)
    turn_to("media")
    browser.expect("main img.tiny", [""] * 3)  # which they are called once loaded
    for _ in range(2):
        browser.call("SwitchToFrame", element=browser.find("iframe"))
    browser.expect("h1", ["Still"])
    browser.call("SwitchToFrame", id=None)
    turn_to("tables")
    names = ["name", "1", "0"]
    browser.expect("th", ["run", "step", *names] if is_live else names * 3)
    turn_to("traces")
    browser.expect(".trace b", ["Hello"] * 3)
    turn_to("artifacts")
    browser.expect(".lineage [aria-current=true]", ["model:v0"])


def test_the_pages_read_the_same_live_and_from_one_file(folder, tmp_path):
    with (
        firefox(tmp_path / "profile") as browser,
        socket.create_server(("127.0.0.1", 0)) as listener,
        serve(folder, tokens=TOKENS) as server,
    ):
        hatch_build.refresh()
        log_project(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        stepwell.Project("p").export(tmp_path / "mailed.html")
        browser.call("Navigate", url=server.url)
        browser.call("ElementSendKeys", id=browser.find("input"), text=TOKENS.read)
        browser.click("button")
        read_pages(browser, is_live=True)
        browser.call("Navigate", url=(tmp_path / "mailed.html").as_uri())
        read_pages(browser, is_live=False)
        assert not select.select([listener], [], [], 0)[0]
