"""Several users, and jobs that are suspended, in one data folder."""

import os
import signal
import tempfile
import time
from pathlib import Path

import pytest

import stepwell
from tests.durability.interruptions import signalled_at
from tests.programs import cli, eventually, python, start, wait

AS_USER = """
    import os, sys, stepwell
    def work(folder):
        run = stepwell.init("p", "r", dir=folder)
        run.log({"loss": 1, "page": stepwell.Html("<b>")})
        with open(path := run.dir + "/model", "w") as file:
            file.write(run.id)
        run.log_artifact(path).wait()
    work("imports")  # other users may not be able to read the interpreter's own files
    stepwell.finish()
    os.setgroups([4000]); os.setgid(int(sys.argv[2])); os.setuid(int(sys.argv[2]))
    os.umask(int(sys.argv[3], 8))
    work(sys.argv[1])
    if sys.argv[4:]:
        stepwell.log({"loss": 2})
        os._exit(0)
"""


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs to become other users")
@pytest.mark.parametrize("umask", ["002", "077"])
def test_users_share_a_groups_folder(umask):
    with tempfile.TemporaryDirectory() as name:
        os.chown(name, 0, 4000)
        Path(name).chmod(0o2770)
        for user, *killed in ([4001], [4002, "killed"], [4001]):
            python(AS_USER, name, user, umask, *killed)
        assert list(Path(name, "journals/p").iterdir()) == []
        project = stepwell.Project("p", name)
        found = [(run.status, run.row_count) for run in project.runs()]
        assert found == [("finished", 1), ("crashed", 2), ("finished", 1)]
        assert project.artifact("model").version == "v2"


def test_a_job_that_is_suspended_in_its_commit_holds_up_no_other():
    stepwell.init("p", "first").log({"loss": 3})
    stepwell.finish()
    job = start(
        signalled_at("COMMIT", 1, "SIGSTOP") + "import stepwell; stepwell.init('p').log({})"
    )
    try:
        eventually(lambda: Path(f"/proc/{job.pid}/stat").read_text().split()[2] == "T")
        began = time.monotonic()
        stepwell.init("p", "second").log({"loss": 1})
        stepwell.finish()
        shown = cli("top", "-p", "p", "-m", "loss")
        assert time.monotonic() - began < 12  # it would be 50 if they waited for the lock
        assert "are not shown" in shown.stderr
    finally:
        job.send_signal(signal.SIGCONT)
    wait(job)
    assert stepwell.Project("p").top("loss")[0].runs[0].name == "second"
