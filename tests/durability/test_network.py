"""Each "host" is a FUSE mount of one folder. As on a cluster, none sees the others' locks."""

import os
import signal
import time
from collections import namedtuple
from pathlib import Path

import pytest

import stepwell
from stepwell.kernel.storage import lease, mounts
from tests.durability.interruptions import signalled_at
from tests.programs import cli, eventually, python, skewed, sql, start, stored_rows, wait

SHORT_LEASE = "from stepwell.kernel.storage import lease; lease.LEASE_SECONDS = 3.0\n"


@pytest.fixture
def hosts(folder, tmp_path, mount):
    folder.mkdir()
    uncached = "attr_timeout=0,entry_timeout=0,negative_timeout=0"
    return [mount("bindfs", "-o", uncached, folder, at=tmp_path / f"host {n}") for n in range(3)]


@pytest.mark.parametrize(
    ("kind", "options", "is_network"),
    [
        *((kind, "rw", True) for kind in ("nfs", "nfs4", "lustre", "gpfs", "wekafs", "ceph")),
        *((kind, "rw", True) for kind in ("cifs", "smb3", "smbfs", "fuse.sshfs", "beegfs")),
        ("NTFS", "rw,remote", True),
        *((kind, "rw,fixed", False) for kind in ("ext4", "xfs", "apfs", "NTFS", "zfs")),
    ],
)
def test_the_mount_table_decides(monkeypatch, tmp_path, kind, options, is_network):
    entry = namedtuple("Mount", "mountpoint fstype opts")
    home = tmp_path / "home"
    table = [
        entry("/", "ext4", ""),
        entry(str(home), "autofs", ""),
        entry(str(home), kind, options),
    ]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: table)
    (tmp_path / "link").symlink_to(home)
    assert mounts.is_network(mounts.file_system_of(tmp_path / "link" / "runs")) == is_network
    assert mounts.file_system_of(tmp_path / "homework") == "ext4"


def test_trainers_on_many_hosts_share_a_project(folder, hosts):
    script = """
        import sys, stepwell
        run = stepwell.init("p", dir=sys.argv[1])
        for index in range(300):
            run.log({"i": index})
            if index % 30 == 0:
                assert run.flush(100)
                assert str(run.data_dir) not in open("/proc/self/maps").read()
        run.alert("done")
    """
    for process in [start(script, host) for host in hosts * 2]:
        assert "journal" not in wait(process).stderr
    project = stepwell.Project("p", hosts[0])
    assert [(run.status, run.summary) for run in project.runs()] == [("finished", {"i": 299})] * 6
    assert len(project.alerts()) == 6
    assert project.export("out")
    assert len(stored_rows(folder / "p.db")) == 1800
    assert sql(folder / "p.db", "PRAGMA journal_mode") == [("delete",)]
    assert "network" in cli("doctor", "--dir", hosts[1]).stdout
    assert "network" in cli("doctor").stdout  # the file server follows the same rules


def test_a_reader_on_another_host_sees_live_data_and_leaves_the_journal(folder, hosts):
    run = stepwell.init("p", "r", dir=hosts[0])
    run.log({"x": 1})
    project = stepwell.Project("p", hosts[1])
    eventually(lambda: project.query("SELECT * FROM metrics").num_rows)
    assert project.run("r").status == "running"
    run.log({"x": 2})
    run.finish()
    assert project.series("r", "x")["value"].to_pylist() == [1, 2]


def test_a_project_that_arrives_in_wal_mode_is_read_and_converted(folder, hosts, tmp_path):
    with stepwell.init("p", dir="laptop") as run:
        run.log({"x": 1})
    (folder / "p.db").write_bytes(Path("laptop/p.db").read_bytes())
    assert stepwell.Project("p", hosts[0]).query("SELECT * FROM metrics").num_rows == 1
    with stepwell.init("p", dir=hosts[0]) as run:
        run.log({"x": 2})
    assert not list(folder.glob("*-shm"))
    assert sql(folder / "p.db", "PRAGMA journal_mode") == [("delete",)]


def fall_silent(folder):
    for owner in folder.rglob("*.owner"):
        os.utime(owner, (time.time() - 600,) * 2)


def test_a_silent_hosts_rows_are_stored_and_it_may_wake_up(folder, hosts):
    process = start(
        """
        import os, signal, sys, stepwell
        run = stepwell.init("p", "r", dir=sys.argv[1])
        run.log({"x": 1})
        os.kill(os.getpid(), signal.SIGSTOP)
        run.log({"x": 2})
        """,
        hosts[0],
    )
    os.waitpid(process.pid, os.WUNTRACED)
    fall_silent(folder)
    seen = stepwell.Project("p", hosts[1]).run("r")
    assert (seen.status, seen.summary) == ("crashed", {"x": 1})
    assert list(folder.rglob("*.journal"))
    process.send_signal(signal.SIGCONT)
    wait(process)
    assert stored_rows(folder / "p.db") == [(0, {"x": 1}), (1, {"x": 2})]
    assert stepwell.Project("p", hosts[1]).run("r").status == "finished"


def test_a_job_requeued_on_another_host_continues_its_run(folder, hosts):
    script = """
        import os, sys, stepwell
        run = stepwell.init("p", "r", {"try": sys.argv[2]}, resume="allow", dir=sys.argv[1])
        run.log({"x": 1})
        if sys.argv[2] == "first":
            os._exit(0)
    """
    python(script, hosts[0], "first")
    python(script, hosts[1], "second")
    fall_silent(folder)
    [run] = stepwell.Project("p", hosts[2]).runs()
    assert (run.status, run.config) == ("finished", {"try": "second"})
    assert sorted(step for step, _ in stored_rows(folder / "p.db")) == [0, 1]


@pytest.mark.parametrize(
    ("fate", "statement"),
    [
        (signal.SIGKILL, "COMMIT"),
        (signal.SIGCONT, "REPLACE INTO stepwell_writers"),
        (signal.SIGCONT, "COMMIT"),
    ],
    ids=["dies", "wakes in a transaction", "wakes in a commit"],
)
def test_a_host_that_stops_holding_the_lock_blocks_nobody_for_long(folder, hosts, fate, statement):
    stepwell.init("p", dir=hosts[2]).finish()
    script = "import sys, stepwell; stepwell.init('p', dir=sys.argv[1]).log({'host': 0})"
    stuck = start(SHORT_LEASE + signalled_at(statement, 1, "SIGSTOP") + script, hosts[0])
    os.waitpid(stuck.pid, os.WUNTRACED)
    assert (folder / "p.lease").exists()
    other = "import sys, stepwell; stepwell.init('p', dir=sys.argv[1]).log({'host': 1})"
    python(SHORT_LEASE + other, hosts[1])
    assert stored_rows(folder / "p.db") == [(0, {"host": 1})]
    stuck.send_signal(fate)
    wait(stuck, None)
    stepwell.Project("p", hosts[0])
    assert stored_rows(folder / "p.db") == [(0, {"host": 1}), (0, {"host": 0})]


def test_a_file_system_without_any_locks(folder, hosts):
    python(
        """
        import errno, fcntl, sys
        def unsupported(*arguments):
            raise OSError(errno.ENOSYS, "Function not implemented")
        fcntl.flock = fcntl.lockf = unsupported
        import stepwell
        run = stepwell.init("p", "r", dir=sys.argv[1])
        run.log({"x": 1})
        assert run.flush()
        assert stepwell.Project("p", sys.argv[1]).run("r").status == "running"
        """,
        hosts[0],
    )
    assert stored_rows(folder / "p.db") == [(0, {"x": 1})]


@pytest.mark.parametrize(("skew", "silent", "status"), [(120, 0, "running"), (-900, 1, "crashed")])
def test_silence_is_timed_by_the_file_servers_clock(folder, hosts, skew, silent, status):
    with stepwell.init("p", "r", dir=hosts[0]) as run:
        assert run.flush()
        look = f"import stepwell; project = stepwell.Project('p', {str(hosts[1])!r})\n"
        hush = "import glob, os; [owner] = glob.glob('data/journals/p/*.owner')\n"
        hush += f"os.utime(owner, ({time.time() - 600},) * 2)\n"
        ask = "print(project.run('r').status)"
        assert python(skewed(skew) + look + hush * silent + ask).stdout.strip() == status


def test_a_claim_that_was_open_as_its_holder_left_blocks_nobody(hosts):
    place = hosts[0] / "p.lease"
    with lease.hold_lease(place, 1, to_write=True):
        [claim] = place.iterdir()
        onlooker = claim.open()
    assert [file.name[:12] for file in place.iterdir()] == [".fuse_hidden"]
    onlooker.close()
    with lease.hold_lease(place, lease.LEASE_SECONDS / 3, to_write=True):
        assert not lease.eviction_mark(place).exists()
