import errno
import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import stepwell
from stepwell.kernel.journal import live
from tests.programs import cli, eventually, python, sql, stored_rows

PAD = "x" * 1000


@pytest.fixture
def fill_disk(folder, mount):
    """Puts the data folder on a small disk. The result fills it, and returns the filler."""
    mount("mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", at=folder)

    def fill():
        with open(folder / "filler", "wb", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(1 << 16))
        return folder / "filler"

    return fill


def log(run, indices):
    for index in indices:
        run.log({"i": index, "pad": PAD})


def indices(folder):
    return [row["i"] for _, row in stored_rows(folder / "p.db")]


def warnings(text):
    return [line for line in text.splitlines() if "Started run" not in line]


@pytest.mark.parametrize("mapped", [True, False], ids=["mapped", "written"])
@pytest.mark.parametrize("rows_before", [0, 100], ids=["from the start", "midway"])
def test_a_disk_that_is_full_and_then_freed(
    folder, fill_disk, capsys, monkeypatch, mapped, rows_before
):
    monkeypatch.setattr("stepwell.kernel.storage.mounts.is_mappable", lambda _: mapped)
    filler = None if rows_before else fill_disk()
    run = stepwell.init("p", "r")
    log(run, range(rows_before))
    run.flush()
    filler = filler or fill_disk()
    log(run, range(rows_before, 2000))
    run.config.lr = 1
    assert not run.flush()
    if rows_before:
        assert stepwell.Project("p").run("r").row_count >= rows_before
    filler.unlink()
    log(run, range(2000, 3000))
    run.finish()
    assert indices(folder) == list(range(3000))
    stored = stepwell.Project("p").run("r")
    assert (stored.status, stored.config) == ("finished", {"lr": 1})
    [warning] = warnings(capsys.readouterr().err)
    assert "full" in warning or os.strerror(errno.ENOSPC) in warning


def test_rows_that_never_find_room_are_saved_elsewhere(folder, fill_disk, capsys):
    run = stepwell.init("p", "r")
    log(run, range(10))
    run.flush()
    filler = fill_disk()
    log(run, range(10, 1000))
    run.finish()
    rescued = Path(re.search(r"saved in (\S+)\. ", capsys.readouterr().err)[1])
    assert "Free some space" in cli("doctor", status=1).stdout
    filler.unlink()
    stepwell.Project("p")  # stores the part that did fit, before the rest is brought back
    shutil.copytree(rescued, folder / "journals" / "p", dirs_exist_ok=True)
    shutil.rmtree(rescued)
    assert stepwell.Project("p").run("r").status == "finished"
    assert indices(folder) == list(range(1000))


def test_loss_past_the_memory_cap_is_counted(folder, fill_disk, capsys, monkeypatch):
    monkeypatch.setattr(live, "MEMORY_CAP", 200_000)
    run = stepwell.init("p", auto_log_cpu=False)
    eventually(lambda: run.flush() and stepwell.Project("p").runs()[0].provenance)
    filler = fill_disk()
    log(run, range(1000))
    filler.unlink()
    run.finish()
    lost = int(re.search(r"(\d+) records were LOST", capsys.readouterr().err)[1])
    assert 0 < lost < 1000
    assert indices(folder) == list(range(1000 - lost))


def test_a_read_only_project_can_be_read_and_training_goes_elsewhere(folder, tmp_path, mount):
    with stepwell.init("p", "r") as run:
        log(run, range(3))
    frozen = mount("mount", "--bind", "-o", "ro", folder, at=tmp_path / "frozen")
    project = stepwell.Project("p", frozen)
    assert project.history("r")["i"].to_pylist() == [0, 1, 2]
    assert project.query("SELECT * FROM metrics").num_rows == 3
    assert project.export("out")
    done = python("import sys, stepwell; stepwell.init('p', dir=sys.argv[1]).log({'i': 9})", frozen)
    [warning] = warnings(done.stderr)
    elsewhere = tmp_path / "user-data" / "stepwell"
    assert warning.endswith(f"This run is stored in {elsewhere}.")
    assert indices(elsewhere) == [9]


def test_a_reader_without_write_access_follows_a_live_run(folder, tmp_path, mount):
    run = stepwell.init("p", "r")
    frozen = mount("mount", "--bind", "-o", "ro", folder, at=tmp_path / "frozen")
    for count in range(1, 20):
        log(run, [count])
        run.flush()
        seen = stepwell.Project("p", frozen).run("r")
        assert (seen.status, seen.row_count) == ("running", count)


def not_a_database(path):
    path.write_bytes(b"results of a year's work" * 1000)


def torn_pages(path):
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(16384)
        file.write(b"\xff" * (size - 16384))


@pytest.mark.parametrize("damage", [not_a_database, torn_pages])
def test_a_damaged_database_is_left_alone_and_rows_wait(folder, damage):
    stepwell.init("p").finish()
    damage(folder / "p.db")
    before = (folder / "p.db").read_bytes()
    done = python("""
        import stepwell
        run = stepwell.init("p", "r")
        for index in range(50):
            run.log({"i": index})
            run.flush()
    """)
    cause, left = warnings(done.stderr)
    assert "stepwell doctor" in cause
    assert "still in the journal" in left
    report = json.loads(cli("doctor", "--project", "p", "--json", status=1).stdout)
    findings = {each["check"]: each for each in report["findings"]}
    assert findings["database"]["found"].startswith("damaged")
    assert "1 waiting" in findings["journals"]["found"]
    assert (folder / "p.db").read_bytes() == before
    for file in folder.glob("p.db*"):  # as the advice says
        file.rename(folder / f"aside-{file.name}.old")
    assert "Nothing is wrong" in cli("doctor").stderr
    assert indices(folder) == list(range(50))


def test_a_folder_that_is_removed_under_a_run_comes_back(folder):
    with stepwell.init("p", "r") as run:
        log(run, [0])
        run.flush()
        shutil.rmtree(folder)
        log(run, [1])
        run.flush()
        log(run, [2])
    assert indices(folder) == [0, 1, 2]
    assert sql(folder / "p.db", "SELECT status FROM stepwell_attempts") == [("finished",)]


@pytest.mark.parametrize("what", ["run", "version"])
def test_a_full_disk_gives_up_its_cache_for_a_deletion(fill_disk, what):
    with stepwell.init("p", "long") as run:
        for index in range(10_000):
            run.log({"i": index, "x": index / 7})
    with stepwell.init("p", "short") as run:
        Path("model.bin").write_bytes(b"weights")
        run.log_artifact("model.bin", "model")
    project = stepwell.Project("p")
    assert cli("top", "-p", "p", "-m", "x").stdout
    fill_disk()
    cli(
        "delete",
        "-p",
        "p",
        "-y",
        *(["-r", "short"] if what == "run" else ["--artifact", "model:*"]),
    )
    assert (len(project.runs()), len(project.artifacts())) == ((1, 1) if what == "run" else (2, 0))


@pytest.mark.parametrize(("file_system", "count"), [("fuse.s3fs", 1), ("nfs4", 0)])
def test_logging_to_a_mounted_bucket_is_warned_of_once(monkeypatch, capsys, file_system, count):
    monkeypatch.setattr("stepwell.kernel.storage.mounts.file_system_of", lambda _: file_system)
    for _ in range(2):
        stepwell.init("p").finish()
    assert capsys.readouterr().err.count("If that is a bucket") == count
