import hashlib
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import stepwell
from stepwell import Project
from stepwell.features.artifacts import blobs
from tests.artifacts.files import blob_names, log_text, read_tree, write_tree
from tests.housekeeping.stores import contents, full_run, page, pages, pages_of
from tests.programs import cli, python, sql, start, stored_rows, wait

STRAY = hashlib.sha256(b"stray").hexdigest()


@pytest.fixture(params=["local", "network"])
def either_kind_of_folder(request, folder):
    if request.param == "network":
        write_tree(folder, {".stepwell-network": b""})


def database_size(folder):
    return sum(path.stat().st_size for path in folder.glob("p.db*"))


@pytest.mark.usefixtures("either_kind_of_folder")
def test_everything_unused_goes_and_nothing_else(folder):
    full_run("big", rows=8000)
    full_run("kept").save(write_tree("d", {"1/saved.txt": b"1"}))
    stepwell.finish()
    project = Project("p")
    project.delete_run("big")
    rows = project.history()
    unused = {
        "media/p/gone/3/x.png": b"12",
        "media/p/.0123.partial": b"123",
        f"artifacts/p/blobs/sha256/{STRAY[:2]}/{STRAY}": b"stray",
        "artifacts/p/blobs/sha256/.partial.abc": b"1",
    }
    wanted = {"media/p/kept/console-1.log": b"", "artifacts/p/model-v0/w.txt": b""}
    write_tree(folder, unused | wanted)
    (folder / "p.db").chmod(0o664)
    before, size = contents(folder), database_size(folder)

    planned = project.gc(dry_run=True, older_than=0)
    assert contents(folder) == before
    removed = project.gc(older_than=0)

    assert removed[:-1] == planned[:-1]
    assert [(each.kind, each.size) for each in removed[:3]] == [
        ("media", 2),
        ("leftovers", 3),
        ("blobs", 6),
    ]
    assert [each.kind for each in removed[3:]] == ["cache", "database"]
    assert min(planned[-1].size, removed[-1].size, size - database_size(folder)) > 3_000_000
    gone = {path for path in before.keys() - contents(folder).keys() if "cache" not in path.parts}
    assert gone == {folder / name for name in unused}
    assert sorted(os.listdir(folder / "media/p")) == ["files", "kept"]
    assert (folder / "p.db").stat().st_mode & 0o777 == 0o664
    assert project.gc(older_than=0) == []
    assert project.history() == rows
    assert [trace["run"] for trace in project.traces(search="by ")] == ["kept"]
    assert b"by big" not in (folder / "p.db").read_bytes()
    assert len(stored_rows(folder / "p.db")) == 6


def test_a_file_that_only_a_summary_names_stays(folder):
    with stepwell.init("p") as run:
        run.summary["best"] = page("summary")
    sql(folder / "p.db", "DELETE FROM metrics")
    Project("p").gc(older_than=0)
    assert pages(folder) == ["summary"]


def test_recent_files_and_those_waiting_to_be_sent_stay(folder, capsys):
    full_run("a")
    files = [f"{folder}/media/p/b/1/x.png", f"{folder}/artifacts/p/blobs/sha256/ab/{STRAY}"]
    for file in files:
        write_tree(folder, {file: b"stray"})
        os.utime(file, (0, 0))  # as a copy that keeps times leaves it
    assert Project("p").gc() == []
    assert "--older-than 0" in capsys.readouterr().err
    for file in files:
        insert = "INSERT INTO pending_uploads (space_id, file_path, created_at) VALUES ('s', ?, '')"
        sql(folder / "p.db", insert, file)
    assert Project("p").gc(older_than=0) == []


def test_an_import_renews_the_old_files_that_it_relies_on(folder):
    full_run("a")
    blob = folder / f"artifacts/p/blobs/sha256/{STRAY[:2]}/{STRAY}"
    write_tree(folder, {blob: b"stray", "media/p/b/1/x.png": b"1"})
    files = [blob, folder / "media/p/b/1/x.png"]
    for file in files:
        os.utime(file, (0, 0))
    with stepwell.Intake("p") as intake:
        assert intake.has_blob(STRAY)
        intake.add_media("b/1/x.png", b"1")
    assert all(file.stat().st_mtime > 0 for file in files)


def test_files_named_only_in_a_live_journal_stay(folder):
    run = stepwell.init("p", "live")
    run.flush()
    with closing(sqlite3.connect(folder / "p.db", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        run.log({"page": page("waiting")})
        log_text(run, "waiting")
        assert Project("p").artifacts() == []
        assert Project("p").gc(older_than=0) == []
    assert pages(folder) == ["waiting"]
    assert read_tree(run.use_artifact("model").download()) == {"w.txt": b"waiting"}


def test_after_a_kill_the_logged_version_stays_and_the_half_copy_goes(folder):
    source = """
        import os, pathlib, sqlite3, stepwell
        from stepwell.features.artifacts import blobs
        run = stepwell.init("p")
        run.flush()
        db = sqlite3.connect(run.data_dir / "p.db", isolation_level=None)
        db.execute("BEGIN IMMEDIATE")
        pathlib.Path("w.txt").write_text("logged")
        run.log_artifact("w.txt", "model")
        blobs.Staging.publish = lambda self: os.kill(os.getpid(), 9)
        pathlib.Path("w.txt").write_text("x" * 5000)
        run.log_artifact("w.txt", "model")
    """
    python(source, status=-9)
    assert Project("p").gc()[0].size > 5000
    assert os.listdir(folder / "artifacts/p/staging") == []
    assert read_tree(Project("p").artifact("model").download()) == {"w.txt": b"logged"}


def test_interrupted_removals_are_finished_or_undone(folder):
    full_run("a")
    (blob,) = folder.glob("artifacts/p/blobs/*/*/*")
    blob.rename(f"{blob}{blobs.SET_ASIDE}1")
    write_tree(folder, {"media/.deleted-1/r/1/x.png": b"123", "damaged.db": b"damaged" * 999})
    done = cli("gc", "--older-than", "0", "--json", status=1)
    assert "'damaged' is not fully tidied" in done.stderr
    assert json.loads(done.stdout)["size"] == 3
    assert os.listdir(folder / "media") == ["p"]
    assert blob_names(folder) == {blob.name}


def test_the_command_has_a_dry_run(folder):
    full_run("a")
    write_tree(folder, {"cache/p/x": bytes(2000)})
    done = cli("gc", "-p", "p", "--dry-run")
    assert "p\t1 cache file\t2.0 kB" in done.stdout
    assert "would free 2.0 kB" in done.stderr
    assert "Freed 2.0 kB" in cli("gc").stderr
    assert pages(folder) == pages_of("a")


TRAINER = """
    import itertools, pathlib, sys, stepwell
    name = sys.argv[1]
    run = stepwell.init("p", name)
    for index in itertools.count():
        run.log({"i": index, "page": stepwell.Html(f"{name} {index}", False, True)})
        if index % 10 == 0:
            # Content that keeps coming back, so that its blob is often just being removed.
            pathlib.Path(name).write_text(content := str(index % 30))
            copy = run.log_artifact(name, overwrite=True).download(f"{name}-out")
            assert pathlib.Path(copy, name).read_text() == content
        if index == 0:
            print(flush=True)
        if pathlib.Path("stop").exists():
            break
    run.finish()
    print(index + 1)
"""


@pytest.mark.usefixtures("either_kind_of_folder")
def test_gc_and_deleting_beside_running_jobs_lose_nothing(folder):
    trainers = {name: start(TRAINER, name) for name in "ab"}
    try:
        for process in trainers.values():
            assert process.stdout.readline()
        project = Project("p")
        for _ in range(4):
            with stepwell.init("p", "a") as doomed:  # it shares a folder with a live run
                doomed.log({"text": "x" * 400_000, "page": page("doomed")})
            project.delete_run(doomed.id)
            assert "database" in [removal.kind for removal in project.gc(older_than=0)]
            for _ in range(5):
                project.gc(older_than=0)
    finally:
        Path("stop").touch()
        counts = {name: int(wait(process).stdout) for name, process in trainers.items()}
    rows = [values for _, values in stored_rows(folder / "p.db")]
    shown = sorted((folder / "media" / row["page"]["file_path"]).read_text() for row in rows)
    assert shown == pages(folder) == sorted(f"{n} {i}" for n in "ab" for i in range(counts[n]))
    for name in "ab":
        assert project.artifact(name).download(f"{name}-last")


@pytest.mark.parametrize("then", ["nothing", "new run", "new run, no owners", "backup"])
def test_gc_refuses_a_database_that_the_files_do_not_belong_to(folder, tmp_path, then):
    stepwell.init("p", "early").finish()
    sql(folder / "p.db", "VACUUM INTO ?", str(tmp_path / "backup.db"))
    full_run("a")
    for file in folder.glob("p.db*"):
        file.rename(tmp_path / file.name)
    if then == "new run, no owners":  # as earlier versions left their files
        shutil.rmtree(folder / "artifacts/p/owners")
    if then == "backup":
        shutil.copy(tmp_path / "backup.db", folder / "p.db")
    elif then != "nothing":
        full_run("b")
    files = read_tree(folder / "media"), read_tree(folder / "artifacts")
    for dry_run in (True, False):
        with pytest.raises(stepwell.StepwellError, match=r"gc cannot tell|No project"):
            Project("p").gc(dry_run=dry_run, older_than=0)
    assert (read_tree(folder / "media"), read_tree(folder / "artifacts")) == files
