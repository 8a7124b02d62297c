"""What `stepwell run` keeps of a job that dies before `init`, or of a fatal error."""

import stepwell
from tests.failures.test_trouble import RUN, posts  # noqa: F401
from tests.programs import python


def test_a_job_that_dies_before_init_leaves_a_failed_run(posts, monkeypatch):  # noqa: F811
    monkeypatch.setenv("STEPWELL_PROJECT", "p")
    python("print('fine')", prefix=RUN)
    python("raise KeyboardInterrupt", prefix=RUN, status=-2)
    python("print('loading'); import absent", prefix=RUN, status=1)
    python("import os; os.kill(os.getpid(), 9)", prefix=RUN, status=-9)
    project = stepwell.Project("p")
    assert [run.status for run in project.runs()] == ["failed"] * 2
    assert project.console(project.runs()[0]).startswith("loading\n")
    assert [post["text"].splitlines()[0] for post in posts] == [
        "ModuleNotFoundError: No module named 'absent'",
        "Killed by SIGKILL",
    ]


def test_the_stacks_after_a_segfault_are_the_programs_own():
    source = """
        import ctypes, threading, stepwell

        def loader():
            stepwell.log({"x": 1})
            started.set()
            threading.Event().wait()

        stepwell.init("p", "r")
        started = threading.Event()
        threading.Thread(target=loader).start()
        started.wait()
        ctypes.string_at(0)
    """
    printed = python(source, prefix=RUN, status=-11).stderr
    stored = stepwell.Project("p").console("r")
    assert printed.count("\nThread 0x") > stored.count("\nThread 0x") == 1
    assert ("in loader" in stored, "in string_at" in stored) == (True, True)
