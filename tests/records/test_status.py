"""A run's status is true, however its processes end."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import stepwell
from tests.programs import cli, python, skewed, start, wait

START = "import stepwell\nrun = stepwell.init('p', 'r')\nrun.log({'loss': 1})\n"


def stored(name="r"):
    return stepwell.Project("p").run(name)


def statuses():
    return [run.status for run in stepwell.Project("p").runs()]


def values(key="loss"):
    return stepwell.Project("p").series("r", key)["value"].to_pylist()


@pytest.mark.parametrize(
    ("source", "code", "status"),
    [
        (START + "def main(): return 1\nraise SystemExit(main())", 1, "failed"),
        (START + "def main(): return 0\nraise SystemExit(main())", 0, "finished"),
        (START + "raise SystemExit", 0, "finished"),
        (START + "raise SystemExit('no data')", 1, "failed"),
        ("from sys import exit\n" + START + "exit(3)", 3, "failed"),
        ("from sys import exit as die\n" + START + "die(3)", 3, "failed"),
        (START + "quit(2)", 2, "failed"),
        (
            START + "try: raise SystemExit(1)\nexcept SystemExit as e: assert e.code == 1",
            0,
            "finished",
        ),
        (START + "try: raise ValueError\nfinally: run.finish()", 1, "failed"),
        (START + "try: raise ValueError\nexcept ValueError:\n run.finish()\n raise", 1, "failed"),
        (START + "try: raise ValueError\nexcept ValueError: run.finish()", 0, "finished"),
        (START + "try: raise ValueError\nexcept ValueError:\n run.finish()\n exit(1)", 1, "failed"),
        (START + "try: exit(0)\nfinally: stepwell.finish()", 0, "finished"),
        (START + "run.finish()\nexit(1)", 1, "finished"),
    ],
)
def test_every_way_of_exiting(source, code, status):
    python(source, status=code)
    assert stored().status == status


def test_check_fails_on_a_script_that_returned_an_error():
    python(START + "raise SystemExit(1)", status=1)
    cli("check", "-p", "p", "-m", "loss", status=1)


def test_a_run_that_is_stopped_has_a_reason_and_no_alert():
    stepwell.init("p", "r").finish(stopped="pruned")
    assert (stored().status, stored().error) == ("stopped", "pruned")
    assert stepwell.Project("p").runs(status="stopped") != []
    assert stepwell.Project("p").alerts() == []


def test_an_evaluation_beside_a_live_trainer():
    trainer = stepwell.init("p", "r", {"lr": 1})
    trainer.log({"loss": 1.0}, 0)
    python(
        skewed(120)
        + """
import stepwell
with stepwell.init("p", "r", {"lr": 2}, resume="must") as run:
    run.log({"loss": 5.0}, 0)
    run.summary["best"] = 1
"""
    )
    assert stored().status == "running"
    time.sleep(0.02)
    trainer.config["lr"], trainer.summary["best"] = 3, 4
    trainer.finish(error=ValueError("boom"))
    assert (stored().status, stored().config, stored().summary["best"]) == ("failed", {"lr": 3}, 4)
    assert "boom" in stored().error
    assert values() == [1, 5]


def test_a_process_that_failed_beside_the_trainer_fails_the_run_until_a_resume():
    with stepwell.init("p", "r"):
        python("import stepwell; stepwell.init('p', 'r', resume='must'); 1 / 0", status=1)
    assert stored().status == "failed"
    stepwell.init("p", "r", resume="must").finish()
    assert stored().status == "finished"


def test_a_trainer_is_revived_beside_a_live_evaluation():
    trainer = start(START + "print(flush=True); input()")
    trainer.stdout.readline()
    with stepwell.init("p", "r", resume="must"):
        trainer.kill()
        wait(trainer, None)
        python("import stepwell; stepwell.init('p', 'r', resume='must').log({'loss': 2}, 0)")
    assert (stored().status, values()) == ("finished", [2])


@pytest.mark.parametrize("skews", [(0, -120), (120, 0), (86400, -86400)])
def test_a_resume_on_a_machine_whose_clock_is_behind(skews):
    attempt = """
import stepwell, sys
run = stepwell.init("p", "r", {"n": sys.argv[1]}, resume="allow")
for step in range(2):
    run.log({"loss": int(sys.argv[1])}, step)
sys.exit(sys.argv[1] == "1")
"""
    python(skewed(skews[0]) + attempt, 1, status=1)
    python(skewed(skews[1]) + attempt, 2)
    assert (stored().status, stored().config, values()) == ("finished", {"n": "2"}, [2, 2])


@pytest.mark.parametrize(
    ("shift", "last_sign", "ended", "status"),
    [
        (3600, "13:00:02", False, "finished"),  # its last heartbeat was that long on its way
        (3600, "13:00:09", False, "crashed"),
        (3600, "13:00:02", True, "failed"),
        (0, "12:00:02", False, "crashed"),
    ],
)
def test_whether_a_late_sign_of_life_was_beside_the_resume(shift, last_sign, ended, status):
    with stepwell.Intake("p") as intake, intake.run("id", "r") as run:
        last = f"2026-01-01T{last_sign}+00:00"
        times = ("2026-01-01T11:00:00+00:00", last, last if ended else None)
        run.add_attempt("a", "failed" if ended else "crashed", *times)
        seen = {"resumed_from": ["a"], "beside": [], "clock_shift": shift * 10**6}
        run.add_attempt("b", "finished", "2026-01-01T12:00:00+00:00", **seen)
    assert stored().status == status


@pytest.mark.parametrize("keeping", ["run = ", "kept += [None]; kept[-1] = "])
def test_of_trials_that_never_finish_only_the_last_fails(keeping):
    source = f"""
        import stepwell, threading
        kept = []
        for trial in range(20):
            {keeping}stepwell.init("p")
            stepwell.log({{"loss": trial}})
        print(threading.active_count())
        1 / 0
    """
    threads = int(python(source, status=1).stdout)
    assert statuses() == ["finished"] * 19 + ["failed"]
    assert threads < 25 or "kept" in keeping


def test_runs_that_are_in_use_together_fail_together():
    source = """
        import stepwell
        runs = [stepwell.init("p") for _ in range(4)]
        for run in runs:
            run.log({"loss": 1})
            assert run.status == "running"
        1 / 0
    """
    assert "ZeroDivisionError" in python(source, status=1).stderr
    assert statuses() == ["failed"] * 4


def test_an_outer_run_is_current_again_after_inner_ones():
    outer = stepwell.init("p", "r").id
    for _ in range(3):
        with stepwell.init("p"):
            stepwell.log({"loss": 0})
    stepwell.log({"loss": 1})
    assert stepwell.run.id == outer
    stepwell.finish()
    assert values() == [1]


def test_a_thread_whose_run_has_ended_does_not_log_to_anothers():
    def late():
        stepwell.init("p", "own").finish()
        stepwell.finish()
        stepwell.log({"loss": 99})

    with stepwell.init("p", "r"), ThreadPoolExecutor() as pool:
        with pytest.raises(stepwell.UsageError, match="'own' has ended"):
            pool.submit(late).result()
        helper = threading.Thread(target=stepwell.log, args=[{"loss": 1}])
        helper.start()
        helper.join()
    assert values() == [1]


@pytest.mark.parametrize(("work", "rows"), [("pass", [1]), ("stepwell.log({'x': 1})", [1, 1, 1])])
def test_spawned_workers_get_a_run_only_if_they_log(work, rows):
    python(f"""
        import multiprocessing, stepwell
        stepwell.init("p", config={{"lr": 1}})
        def work():
            {work}
        if __name__ == "__main__":
            stepwell.log({{"x": 0}})
            workers = [multiprocessing.get_context("spawn").Process(target=work) for _ in "ab"]
            for each in workers: each.start()
            for each in workers: each.join()
    """)
    found = [(run.row_count, run.status, run.config) for run in stepwell.Project("p").runs()]
    assert found == [(count, "finished", {"lr": 1}) for count in rows]


def test_pool_workers_and_independent_tasks_keep_their_empty_runs(monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "3")
    python("""
        import multiprocessing, stepwell
        def trial(number):
            stepwell.init("p", config={"n": number}).finish()
        if __name__ == "__main__":
            trial(0)
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                pool.map(trial, [1, 2])
    """)
    assert sorted(run.config["n"] for run in stepwell.Project("p").runs()) == [0, 1, 2]
