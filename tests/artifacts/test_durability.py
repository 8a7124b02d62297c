"""What a version holds when files change, or the power goes, before it is committed."""

import os
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

import stepwell
from tests.artifacts.files import blob_names, log_text, read_tree, write_tree
from tests.programs import python


@pytest.mark.parametrize("run_starts_first", [True, False])
def test_files_are_taken_as_they_are_added(run_starts_first, folder):
    run = stepwell.init("p") if run_starts_first else None
    artifact = stepwell.Artifact("model")
    for name in ("first", "second"):
        write_tree("source", {"model.pt": name.encode()})
        artifact.add_file("source/model.pt", name=name)
        artifact.add_dir("source", name=f"all-{name}")
    os.remove("source/model.pt")
    with run or stepwell.init("p") as run:
        assert read_tree(run.log_artifact(artifact).download()) == {
            **dict.fromkeys(["first", "all-first/model.pt"], b"first"),
            **dict.fromkeys(["second", "all-second/model.pt"], b"second"),
        }
    assert list(folder.glob("artifacts/*/staging/*")) == []


def test_an_artifact_that_is_never_logged_leaves_nothing(folder):
    artifact = stepwell.Artifact("model")
    artifact.add_dir(write_tree("source", {"w": b"1"}))
    assert read_tree(folder)
    del artifact
    assert read_tree(folder) == {}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_blobs_and_folders_are_synced_before_the_commit_on_another_thread(folder, monkeypatch):
    synced, fsync = {}, os.fsync

    def watched(descriptor):
        with closing(sqlite3.connect(folder / "p.db")) as db:
            (versions,) = db.execute("SELECT count(*) FROM artifact_versions").fetchone()
        is_trainer = threading.current_thread() is threading.main_thread()
        synced.setdefault(Path(os.readlink(f"/proc/self/fd/{descriptor}")), (versions, is_trainer))
        fsync(descriptor)

    with stepwell.init("p") as run, monkeypatch.context() as patch:
        run.flush()
        patch.setattr(os, "fsync", watched)
        log_text(run, "weights").wait()
    [blob] = folder.glob("artifacts/p/blobs/sha256/*/*")
    assert [synced.get(path) for path in (blob, *blob.parents[:6])] == [(0, False)] * 7


@pytest.mark.parametrize("loses_bytes", [True, False])
def test_a_version_left_in_a_journal_is_committed_only_if_it_is_whole(loses_bytes, folder, capsys):
    with stepwell.init("p") as run:
        log_text(run, "old")
    old = blob_names(folder)
    Path("source/w.txt").write_text("new")
    python(f"""
        import os, sqlite3, stepwell
        run = stepwell.init("p")
        run.flush()
        db = sqlite3.connect({str(folder / "p.db")!r}, isolation_level=None)
        db.execute("BEGIN IMMEDIATE")
        run.log_artifact("source", "model", "model", overwrite=True)
        os._exit(0)
    """)
    [new] = blob_names(folder) - old
    if loses_bytes:
        next(folder.rglob(new)).write_bytes(b"\0\0\0")
    files = read_tree(stepwell.Project("p").artifact("model").download())
    assert files == {"w.txt": b"old" if loses_bytes else b"new"}
    assert ("never reached the disk" in capsys.readouterr().err) == loses_bytes
