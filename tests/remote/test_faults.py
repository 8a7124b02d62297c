import random
import time
from itertools import cycle
from pathlib import Path

import pytest

import stepwell
from stepwell_integrations.remote import client
from stepwell_integrations.server.calls import bodies
from tests.interop.logging_script import PIXELS, log_project
from tests.programs import eventually
from tests.remote.proxy import Proxy
from tests.remote.stores import TOKENS, contents, pending, steps
from tests.servers import serve


def every_other_time(fault):
    """Each kind of call fails the first time, and now and then after that."""
    plans = {}

    def choose(request):
        plan = plans.setdefault(request.path, cycle([fault, None, None, None]))
        return next(plan) if request.method == "POST" else None

    return choose


@pytest.mark.parametrize("fault", ["drop", "lose", "cut", "page", 429, 500, 502, 503])
def test_nothing_is_lost_or_doubled(fault, url, proxy, folder, served):
    proxy.fault = every_other_time(fault)
    log_project(stepwell, "p")
    assert pending() == []
    assert contents(served) == contents(folder)


def test_nothing_is_lost_or_doubled_by_faults_at_random(url, proxy, folder, served):
    generator = random.Random(8)
    faults = ["drop", "lose", "cut", 429, 500, 504, *[None] * 14]
    proxy.fault = lambda request: generator.choice(faults)
    with stepwell.init("p") as run:
        for step in range(3000):
            run.log({"loss": step, **({} if step % 500 else {"shot": stepwell.Image(PIXELS)})})
            if step % 300 == 0:
                run.config["step"] = step
                run.flush()
    assert steps(served) == list(range(3000))
    assert contents(served) == contents(folder)


def test_requests_that_turn_up_late_change_nothing(url, proxy, folder, served):
    with stepwell.init("p", config={"early": 1}) as run:
        eventually(lambda: proxy.calls("stepwell_apply"))
        del run.config["early"]
        for text in ("one", "two"):
            Path("model.bin").write_text(text)
            run.log_artifact("model.bin", aliases=["best"])
            run.log({"loss": 1})
    for request in reversed(proxy.calls("stepwell_apply") + proxy.calls("stepwell_artifact")):
        assert proxy.forward(request)[0] == 200
    assert contents(served) == contents(folder)
    assert stepwell.Project("p", served).runs()[0].status == "finished"


def test_a_server_restart_loses_nothing(served, folder):
    with serve(served, tokens=TOKENS) as first, Proxy(first.port) as proxy:
        run = stepwell.init("p", server_url=f"{proxy.url}?write_token={TOKENS.write}")
        run.log({"loss": 0})
        eventually(lambda: steps(served))
        proxy.fault = lambda request: 404  # as some proxies say of a server that is down
        first.close()
        before = len(proxy.seen)
        run.log({"shot": stepwell.Image(PIXELS)})
        eventually(lambda: len(proxy.seen) > before + 10)
        with serve(served, tokens=TOKENS) as second:
            proxy.target, proxy.fault = second.port, lambda request: None
            run.log({"loss": 2})
            run.finish()
    assert steps(served) == [0, 1, 2]
    assert contents(served) == contents(folder)


def test_a_request_that_is_never_answered_is_sent_again(url, proxy, served, monkeypatch):
    monkeypatch.setattr(client, "REPLY_TIMEOUT", 1.0)
    plan = iter(["hang"])
    proxy.fault = lambda request: next(plan, None) if request.method == "POST" else None
    with stepwell.init("p") as run:
        run.log({"loss": 1})
    assert steps(served) == [0]


def test_a_server_that_never_answers_holds_up_nothing(url, proxy, folder, served, capsys):
    proxy.fault = lambda request: "hang"
    start = time.monotonic()
    run = stepwell.init("p")
    run.log({"loss": 1})
    assert run.flush()
    eventually(lambda: proxy.seen)
    run.finish(timeout=2)
    assert time.monotonic() - start < client.REPLY_TIMEOUT / 2
    assert "has yet to send" in capsys.readouterr().err
    proxy.fault = lambda request: None
    stepwell.sync()
    assert contents(served) == contents(folder)


def test_retry_after_is_obeyed(url, proxy, served):
    times = []

    def limit(request):
        times.append(time.monotonic())
        return 429 if len(times) == 1 else None

    proxy.fault, proxy.retry_after = limit, 1
    with stepwell.init("p") as run:
        run.log({"loss": 1})
    assert times[1] - times[0] >= 1
    assert steps(served) == [0]


@pytest.mark.parametrize(
    ("token", "fault", "words"),
    [
        ("wrong", None, "needs a valid token"),
        (TOKENS.read, None, "cannot write"),
        (TOKENS.write, 302, "redirects to /elsewhere"),
        (TOKENS.write, 404, "is not a Stepwell or Trackio server"),
    ],
)
def test_a_permanent_refusal_is_reported_once(token, fault, words, url, proxy, served, capsys):
    proxy.fault = lambda request: fault
    with stepwell.init("p", server_url=f"{url}?write_token={token}") as run:
        for _ in range(4):
            run.log({"loss": 1})
            run.flush()
            time.sleep(0.06)
    assert capsys.readouterr().err.count(words) == 1
    assert len(proxy.seen) <= 2
    assert words in pending()[0]["refusal"]
    proxy.fault = lambda request: None
    stepwell.sync()  # with the right token, from the environment
    assert steps(served) == [0, 1, 2, 3]


def test_a_row_that_is_refused_holds_up_no_other(url, served, monkeypatch, capsys):
    with monkeypatch.context() as small:
        small.setattr(bodies, "WRITE_BYTES", 50_000)
        with stepwell.init("p") as run:
            for step in range(2000):
                run.log({"text": "x" * (100_000 if step in (700, 701) else 1)})
        with pytest.raises(stepwell.StepwellError, match="refused a part"):
            stepwell.sync()
    assert capsys.readouterr().err.count("refused a part") == 1
    assert steps(served) == [step for step in range(2000) if step not in (700, 701)]
    assert stepwell.Project("p", served).runs()[0].status == "finished"
    assert pending()[0]["rows"] == 2
    stepwell.sync()
    assert sorted(steps(served)) == list(range(2000))


def test_a_project_name_that_the_server_refuses_stops_the_sending(url, proxy, served, capsys):
    stepwell.init("P", dir=served, server_url="").finish()
    with stepwell.init("p") as run:
        for _ in range(100):
            run.log({"loss": 1})
    assert capsys.readouterr().err.count("only in case") == 1
    assert len(proxy.calls("stepwell_apply")) <= 2


def test_an_upload_that_is_damaged_on_its_way_is_sent_again(url, proxy, folder, served):
    Path("model.bin").write_bytes(bytes(1000))
    with stepwell.init("p") as run:
        for send in (run.log_artifact, run.save):
            plan, before = iter(["garble"]), len(proxy.calls("upload"))
            proxy.fault = lambda each, plan=plan: (
                next(plan, None) if each.path == "/api/upload" else None
            )
            send("model.bin")
            eventually(lambda before=before: len(proxy.calls("upload")) == before + 2)
    assert contents(served) == contents(folder)
    assert list((served / ".uploads").iterdir()) == []


def test_the_sender_leaves_the_scripts_random_numbers_alone(url, proxy):
    proxy.fault = every_other_time(503)
    state = random.getstate()
    stepwell.init("p").finish()
    assert random.getstate() == state
