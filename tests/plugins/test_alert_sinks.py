import json
import pickle
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import stepwell
from stepwell_integrations.alerts.payloads import payload_for
from tests import programs

SECRET = "s3cr3tpath"
PINGS = "<!channel> <@U123> @everyone"


@pytest.fixture
def hook(monkeypatch):
    """A local webhook. It answers with `statuses` in turn, then 200; None drops the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            time.sleep(server.delay)
            if status := server.statuses.pop(0) if server.statuses else 200:
                self.send_response(status)
                self.send_header("Location", server.url)
                self.end_headers()

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/{SECRET}"
        server.posts, server.statuses, server.delay = [], [], 0
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_one_alert_can_have_its_own_webhook(hook, folder):
    with stepwell.init("p") as run:
        stepwell.alert("Posted", webhook_url=hook.url)
        run.alert("Only stored")
        run.flush()
        stored = b"".join(path.read_bytes() for path in folder.rglob("*.journal"))
    assert [post["title"] for post in hook.posts] == ["Posted"]
    assert b"Posted" in stored
    assert (
        SECRET.encode() not in stored + (folder / "p.db").read_bytes() + repr(hook.posts).encode()
    )


def test_an_alert_is_printed_as_plain_text(capsys):
    with stepwell.init("p", "a") as run:
        run.alert("Loss \x1b[2J", "rose\nagain", "error", step=4)
    assert "[ERROR] Loss \\x1b[2J: rose again (run 'a', step 4)\n" in capsys.readouterr().err


def test_the_first_nan_reaches_the_webhook_by_itself(hook):
    with stepwell.init("p", "a", webhook_url=hook.url) as run:
        for value in (1.0, float("nan"), float("nan")):
            run.log({"loss": value})
    [post] = hook.posts
    expected = {"level": "warn", "title": "loss is nan", "project": "p", "run": "a", "step": 1}
    assert {key: post[key] for key in expected} == expected


@pytest.mark.parametrize("source", ["option", "STEPWELL", "TRACKIO"])
def test_the_minimum_level(hook, monkeypatch, source):
    options = {"webhook_url": hook.url, "webhook_min_level": stepwell.AlertLevel.WARN}
    if source != "option":
        for name in list(options):
            monkeypatch.setenv(f"{source}_{name.upper()}", options.pop(name))
    with stepwell.init("p", **options) as run:
        for level in ("info", "warn", "error"):
            run.alert(level, level=level)
    assert [post["title"] for post in hook.posts] == ["warn", "error"]


def test_an_unknown_minimum_level_loses_no_alert(hook, capsys):
    with stepwell.init("p", webhook_url=hook.url, webhook_min_level="loud") as run:
        run.alert("look", level="info")
    assert (len(hook.posts), capsys.readouterr().err.count("webhook_min_level is")) == (1, 1)


def test_a_slow_webhook_does_not_hold_up_training(hook):
    hook.delay = 1.5
    with stepwell.init("p", webhook_url=hook.url) as run:
        start = time.monotonic()
        run.alert("look")
        run.flush()
        run.log({"x": 1})
        run.flush()
        assert time.monotonic() - start < hook.delay
    assert len(hook.posts) == 1


@pytest.mark.parametrize(
    ("statuses", "posts", "warns"),
    [([429, 503], 3, False), ([500] * 9, 3, True), ([None] * 9, 3, True), ([404], 1, True),
     ([302], 1, True)],
)  # fmt: skip
def test_retries_are_bounded_and_the_address_stays_secret(
    hook, statuses, posts, warns, folder, capsys
):
    hook.statuses = list(statuses)
    with stepwell.init("p", webhook_url=hook.url) as run:
        run.alert("look")
    printed = capsys.readouterr().err
    assert (len(hook.posts), "did not get an alert" in printed) == (posts, warns)
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert SECRET.encode() not in b"".join([*files, printed.encode(), pickle.dumps(run)])


@pytest.mark.parametrize("spoil", ["{}/a b", "x{}", "http://[s3cr3tpath"])
def test_a_bad_address_is_not_printed(hook, spoil, capsys):
    with stepwell.init("p", webhook_url=spoil.format(hook.url)) as run:
        run.alert("look")
    printed = capsys.readouterr().err
    assert ("not a valid" in printed, SECRET in printed, hook.posts) == (True, False, [])


def test_an_alert_at_exit_is_posted_and_logging_does_not_show_the_address(hook):
    source = """
        import logging, sys, stepwell
        logging.basicConfig(level=logging.INFO)
        run = stepwell.init("p", webhook_url=sys.stdin.readline())
        run.flush()
        assert "httpx" not in sys.modules
        run.alert("look")
    """
    process = programs.start(source)
    printed = process.communicate(hook.url)[1]
    assert (process.returncode, len(hook.posts), SECRET in printed) == (0, 1, False), printed


def test_a_child_forked_during_the_first_post_can_post_too(hook):
    source = """
        import os, signal, sys, time, stepwell
        run = stepwell.init("p", webhook_url=sys.argv[1])
        run.alert("parent")
        run.flush()
        while "httpx" not in sys.modules:
            time.sleep(0.001)
        if os.fork() == 0:
            signal.alarm(20)
            with stepwell.init("p", webhook_url=sys.argv[1]) as own:
                own.alert("child")
            os._exit(0)
        os.wait()
    """
    printed = programs.python(source, hook.url).stderr
    assert sorted(post["title"] for post in hook.posts) == ["child", "parent"], printed


def payload(url):
    """Built, never sent."""
    with stepwell.init("p", PINGS) as run:
        return payload_for(
            url, run, stepwell.Alert(PINGS * 99, PINGS * 999, stepwell.AlertLevel.ERROR, 3, "")
        )


def test_text_cannot_ping_on_slack():
    message = payload("https://hooks.slack.com/services/x")
    title, text, place = message["blocks"]
    texts = [title["text"], text["text"], *place["elements"]]
    assert "<" not in json.dumps(message)
    assert ({each["type"] for each in texts}, message["parse"]) == ({"plain_text"}, "none")
    assert [len(each["text"]) for each in texts[:2]] == [150, 3000]


def test_text_cannot_ping_on_discord():
    message = payload("https://discord.com/api/webhooks/1/x")
    [embed] = message["embeds"]
    assert message["allowed_mentions"] == {"parse": []}
    assert (len(embed["title"]), len(embed["description"])) == (256, 4096)
