import hashlib
import os
import pty
from datetime import UTC, datetime, timedelta

import pytest

import stepwell
from stepwell import NotFoundError, Project, UsageError
from stepwell.features.housekeeping.runs import delete_runs
from tests.artifacts.files import blob_names, log_text, read_tree, write_tree
from tests.housekeeping.stores import contents, full_run, pages, pages_of, tables_with
from tests.programs import cli, python, sql


def test_a_run_goes_with_its_media_and_its_namesake_stays(folder):
    gone, kept = full_run("a"), full_run("a")
    logs = [f"console-1-{hashlib.sha256(r.id.encode()).hexdigest()}-0001.log" for r in (gone, kept)]
    write_tree(folder / "media/p/a", dict.fromkeys(logs, b""))
    write_tree(folder / "traces/p/a", {f"{r.id}-1-chat.jsonl": b"" for r in (gone, kept)})
    project, before = Project("p"), tables_with(folder / "p.db", "run_id", kept.id)
    assert project.history().num_rows == 12
    files = contents(folder)
    planned = project.delete_run(gone.id, dry_run=True)
    assert contents(folder) == files
    assert project.delete_run(gone.id) == planned
    described = ["the finished run 'a' with 6 rows and 1 trace", "6 media files"]
    assert [removal.what for removal in planned] == described
    assert not (folder / "cache/p").exists()
    assert tables_with(folder / "p.db", "run_id", gone.id) == {"stepwell_attempts"}
    assert tables_with(folder / "p.db", "run_id", kept.id) == before
    assert pages(folder) == pages_of("a")
    assert [path.name for path in folder.glob("media/p/a/*.log")] == logs[1:]
    assert os.listdir(folder / "traces/p/a") == [f"{kept.id}-1-chat.jsonl"]
    assert project.history().num_rows == 6


def test_a_file_that_another_run_names_or_that_lies_elsewhere_stays(folder):
    full_run("a")
    outside = write_tree("outside", {"x/1/f.txt": b"1"}).absolute()
    (folder / "media/p/x").symlink_to(outside / "x")
    shared = Project("p").run("a").config["cover"]
    with stepwell.init("p", "a", resume="must") as run:
        for path in ("p/x/1/f.txt", "p/../../../outside/x/1/f.txt", str(outside / "x/1/f.txt")):
            run.log({"odd": {**shared, "file_path": path}})
    stepwell.init("p", "b", {"borrowed": shared}).finish()
    Project("p").delete_run("a")
    Project("p").gc(older_than=0)
    assert pages(folder) == ["a cover"]
    Project("p").delete()
    assert read_tree(outside) == {"x/1/f.txt": b"1"}


def test_versions_go_with_the_blobs_that_only_they_hold(folder):
    with stepwell.init("p") as run:
        for text in ("a", "shared", "c"):
            log_text(run, text, aliases=[text])
        log_text(run, "shared", name="other")
    project = Project("p")
    removals = project.delete_artifact(["model:latest", "model:v1"])
    described = ["the version model:v2 (c, latest)", "the version model:v1 (shared)"]
    assert list(map(str, removals)) == [*described, "1 artifact file (1 byte)"]
    assert project.artifact("model").aliases == ("a", "latest")
    assert read_tree(project.artifact("other").download()) == {"w.txt": b"shared"}
    assert len(blob_names(folder)) == 2
    with pytest.raises(UsageError, match="Say which version"):
        project.delete_artifact("model")
    cli("delete", "-p", "p", "--artifact", "model:*", "--yes")
    assert [artifact["name"] for artifact in project.artifacts()] == ["other"]
    assert sql(folder / "p.db", "PRAGMA foreign_key_check") == []
    # Whoever pinned `model:v2` must not get other content.
    assert log_text(stepwell.init("p"), "d").version == "v3"


def test_nothing_that_a_live_run_has_can_be_deleted(folder):
    full_run("done")
    run = stepwell.init("p", "live")
    run.use_artifact("model")
    run.flush()
    project = Project("p")
    for deletion in (
        lambda: project.delete_run(["done", "live"]),
        lambda: project.delete_artifact("model:v0"),
        project.delete,
    ):
        with pytest.raises(UsageError, match="'live' is still running"):
            deletion()
    run.finish()
    assert len(project.runs()) == 2
    assert "used by 1 run" in project.delete_artifact("model:v0")[0].what


def test_a_run_that_resumes_while_the_user_is_asked_is_not_deleted():
    full_run("a")

    def resume(removals):
        return stepwell.init("p", "a", resume="must").flush()

    with pytest.raises(UsageError, match="still running"):
        delete_runs(Project("p")._source, ["a"], resume)
    assert Project("p").run("a").row_count == 6


@pytest.mark.parametrize("damaged", [False, True])
def test_a_project_goes_whole_and_alone(folder, damaged):
    full_run("b", "p.db")
    others = contents(folder)
    full_run("a")
    Project("p").history()
    python("import os, stepwell; stepwell.init('p').log({'x': 1}); os._exit(0)")
    if damaged:
        for suffix in ("", "-wal"):
            (folder / f"p.db{suffix}").write_bytes(b"damaged" * 999)
    assert stepwell.delete_project("p", force=True)
    assert contents(folder) == others
    with pytest.raises(NotFoundError):
        Project("p")
    stepwell.init("p").finish()
    assert (len(Project("p").runs()), Project("p").artifacts()) == (1, [])


def answering(reply, *arguments, status):
    ours, theirs = pty.openpty()
    with open(ours, "wb", buffering=0) as keyboard, open(theirs) as terminal:
        keyboard.write(reply + b"\n")
        return cli("delete", "-p", "p", *arguments, status=status, stdin=terminal).stderr


def test_the_command_says_what_will_go_and_asks(folder):
    full_run("a")
    assert "Pass --yes" in cli("delete", "-p", "p", "--all", status=1).stderr
    assert "--all for the whole project" in cli("delete", "-p", "p", "--yes", status=1).stderr
    assert "No run ''" in cli("delete", "-p", "p", "-r", "", "--yes", status=1).stderr
    assert "would delete the project" in cli("delete", "-p", "p", "--dry-run", "-y").stderr
    asked = answering(b"", "-r", "a", status=130)
    assert "run 'a' with 6 rows" in asked
    assert "4 media files" in asked
    assert pages(folder) == pages_of("a")
    assert "Deleted the project 'p' with 1 run" in answering(b"y", status=0)
    assert [name for _, _, names in os.walk(folder) for name in names] == []


def test_a_filter_deletes_no_run_that_trackio_has_just_logged_to(folder):
    write_tree(".", {"imported.csv": b"step,loss\n0,1\n"})
    stepwell.import_runs("imported.csv", "p")
    for name, age in (("live", 5), ("over", 200)):
        time = (datetime.now(UTC) - timedelta(seconds=age)).isoformat()
        insert = "INSERT INTO metrics (run_id, run_name, timestamp, step, metrics) VALUES "
        sql(folder / "p.db", insert + "(?, ?, ?, 0, '{}')", name, name, time)
    command = ("delete", "-p", "p", "--status", "finished", "--yes")
    assert "'live' may still be running" in cli(*command, status=1).stderr
    assert len(Project("p").runs()) == 3
    Project("p").delete_run("live")
    cli(*command)
    assert Project("p").runs() == []
