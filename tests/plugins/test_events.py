"""What plugins are sent, and that a bad one harms nothing else."""

import threading
import time

import pytest

import stepwell
from stepwell.kernel.hooks import host, threads
from stepwell.testing import RecordingPlugin, plugin_run
from tests import programs


@pytest.fixture
def stuck(monkeypatch):
    """A call that hangs until the test is over."""
    for module in (host, threads):
        monkeypatch.setattr(module, "PATIENCE", 1.0)
    release = threading.Event()
    yield release.wait
    release.set()


def plugin(**hooks):
    """A plugin called Bad, with these functions as hooks that take no arguments."""

    def method(function):
        return stepwell.hookimpl(lambda self: function())

    return type("Bad", (), {f"stepwell_{name}": method(each) for name, each in hooks.items()})


def warnings_about(name, capsys):
    return [line for line in capsys.readouterr().err.splitlines() if repr(name) in line]


def test_every_row_comes_once_in_order_after_its_commit(folder):
    class Checker:
        late = 0

        @stepwell.hookimpl
        def stepwell_batch_written(self, rows):
            for row in rows[-1:]:
                query = "SELECT count(*) FROM metrics WHERE step = ?"
                self.late += programs.sql(folder / "p.db", query, row.step) != [(1,)]

    seen, checker = RecordingPlugin(), Checker()
    with stepwell.init("p", plugins=[seen, checker]) as run:
        for step in range(20_000):
            run.log({"x": step})
        run.log({"x": float("inf")})
    assert [row.step for row in seen.rows] == list(range(20_001))
    assert [row.metrics["x"] for row in seen.rows] == [*range(20_000), float("inf")]
    stored = programs.sql(folder / "p.db", "SELECT log_id FROM metrics ORDER BY id")
    assert [(row.log_id,) for row in seen.rows] == stored
    assert (seen.events[0], seen.events[-1], checker.late) == ("run_started", "run_finished", 0)
    assert [alert.title for alert in seen.alerts] == ["x is inf"]


def test_one_plugin_cannot_change_the_rows_of_another():
    class Vandal:
        @stepwell.hookimpl
        def stepwell_batch_written(self, rows):
            for row in rows:
                row.metrics.clear()

    seen = RecordingPlugin()
    with plugin_run(Vandal, seen) as run:
        run.log({"x": 1})
    assert [row.metrics for row in seen.rows] == [{"x": 1}]


def test_a_replay_fires_no_events():
    programs.python("import os, stepwell; stepwell.init('p', id='a').log({'x': 0}); os._exit(0)")
    seen = RecordingPlugin()
    with stepwell.init("p", id="a", resume="must", plugins=[seen]) as run:
        run.log({"x": 1})
    assert [row.metrics for row in seen.rows] == [{"x": 1}]
    assert stepwell.Project("p").run("a").row_count == 2


def test_the_last_rows_reach_a_plugin_when_the_script_dies():
    script = """
        import stepwell

        class Printer:
            @stepwell.hookimpl
            def stepwell_batch_written(self, rows):
                print(*[row.step for row in rows], end=" ")

            @stepwell.hookimpl
            def stepwell_run_finished(self, run):
                print(run.status)

        stepwell.init("p", plugins=[Printer])
        stepwell.log({"x": 1}, step=7)
        raise ValueError
    """
    assert programs.python(script, status=1).stdout.split() == ["7", "failed"]


HOOKS = ["run_started", "batch_written", "alert_raised", "run_finished", "collectors", "encoders"]


@pytest.mark.parametrize("hook", [*HOOKS, "sample"])
@pytest.mark.parametrize("fault", ["raises", "exits", "hangs"])
def test_a_bad_plugin_is_named_once_and_harms_nothing(hook, fault, stuck, capsys, folder):
    def misbehave():
        if fault == "hangs":
            return stuck()
        raise (ValueError if fault == "raises" else SystemExit)("password=hunter2")

    sampling = {"collectors": lambda: [stepwell.Collector(misbehave, 0.01)]}
    bad, seen = plugin(**sampling if hook == "sample" else {hook: misbehave}), RecordingPlugin()
    with stepwell.init("p", plugins=[bad, seen]) as run:
        for step in range(3):
            run.log({"x": step, "range": range(1)})
            run.alert("look")
            assert run.flush(5)
    [warning] = warnings_about("Bad", capsys)
    assert "hunter2" not in warning
    assert len(programs.stored_rows(folder / "p.db")) == len(seen.rows) == len(seen.alerts) == 3
    assert (seen.events[-1], bool(seen.system_rows)) == ("run_finished", True)
    assert stepwell.Project("p").runs()[0].status == "finished"


def test_a_plugin_that_raised_still_gets_later_events():
    calls = []
    with stepwell.init("p", plugins=[plugin(alert_raised=lambda: calls.append(1) or 1 / 0)]) as run:
        run.alert("one")
        run.alert("two")
    assert calls == [1, 1]


def test_a_hung_collector_does_not_cost_a_slow_sink_its_alerts(stuck):
    sent = []
    slow = plugin(alert_raised=lambda: sent.append(time.sleep(0.3)))
    run = stepwell.init("p", plugins=[plugin(collectors=stuck), slow])
    for _ in range(4):
        run.alert("look")
    run.flush()
    run.finish(timeout=4)
    assert len(sent) == 4


def test_a_plugin_that_falls_behind_is_cut_off(stuck, monkeypatch, capsys):
    with stepwell.init("p", plugins=[plugin(batch_written=stuck)]) as run:
        monkeypatch.setattr(threads, "MAX_BACKLOG", 10_000)
        for _ in range(3):
            run.log({"text": "x" * 20_000})
            run.flush()
        assert "behind" in programs.eventually(lambda: warnings_about("Bad", capsys))[0]
    assert stepwell.Project("p").runs()[0].row_count == 3


def test_finish_keeps_to_its_timeout_with_a_slow_plugin(capsys):
    run = stepwell.init("p", plugins=[plugin(alert_raised=lambda: time.sleep(0.2))])
    for _ in range(100):
        run.alert("look")
    start = time.monotonic()
    run.finish(timeout=2)
    assert time.monotonic() - start < 4
    assert "had not caught up" in warnings_about("Bad", capsys)[0]


def test_a_plugin_can_end_the_run(capsys):
    done = threading.Event()
    stopper = plugin(alert_raised=lambda: stepwell.finish(), run_finished=done.set)
    stepwell.init("p", plugins=[stopper]).alert("stop")
    assert done.wait(4)
    assert not warnings_about("Bad", capsys)


def test_a_fork_waits_for_a_plugin_that_is_importing(tmp_path):
    (tmp_path / "slow_module.py").write_text("import time; time.sleep(0.3); READY = True")
    script = """
        import os, signal, stepwell, time

        class Importer:
            @stepwell.hookimpl
            def stepwell_run_started(self):
                import slow_module

        stepwell.init("p", plugins=[Importer])
        time.sleep(0.1)
        if os.fork() == 0:
            signal.alarm(5)
            from slow_module import READY
            os._exit(0)
        print(os.wait()[1])
    """
    assert programs.python(script).stdout == "0\n"


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (plugin(run_finished=lambda: 1 / 0), "ZeroDivisionError"),
        (plugin(run_ended=print), "unknown hook"),
        (plugin(collectors=lambda: [5]), "AttributeError"),
        (plugin(), "no function marked"),
    ],
)
def test_the_testing_helper_turns_a_fault_into_a_failure(bad, words, folder):
    with pytest.raises(AssertionError, match=words), plugin_run(bad):
        pass
    assert not folder.exists()
