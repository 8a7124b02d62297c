import pytest

import stepwell
from stepwell import Project, UsageError
from tests.housekeeping.stores import full_run, tables_with
from tests.programs import cli, sql


def test_a_renamed_run_keeps_its_rows_media_and_lineage(folder):
    full_run("old")
    full_run("other")
    project, tables = Project("p"), tables_with(folder / "p.db", "run_name", "old")
    assert project.series("old", "loss").num_rows == 3
    cli("rename", "-p", "p", "-r", "old", "--to", "new/é")
    assert tables_with(folder / "p.db", "run_name", "new/é") == tables
    assert tables_with(folder / "p.db", "run_name", "old") == set()
    assert set(project.history("new/é")["run_name"].to_pylist()) == {"new/é"}
    assert project.lineage("model:v0")["upstream"][0]["run"] == "new/é"
    assert project.artifacts()[0]["versions"][0]["producer_run_name"] == "new/é"
    project.gc(older_than=0)
    assert (folder / "media" / project.run("new/é").summary["page/file_path"]).is_file()
    assert stepwell.init("p", "new/é", resume="must").step == 5


def test_a_live_run_can_be_renamed_and_tagged():
    with stepwell.init("p", "old", tags=["a"]) as run:
        run.log({"x": 1})
        run.flush()
        Project("p").rename_run(run, "new")
        Project("p").tag_run(run, "b")
        run.log({"x": 2})
    [stored] = Project("p").runs()
    assert (stored.name, stored.row_count, stored.tags) == ("new", 2, ("a", "b"))


def test_tags_are_added_once_removed_and_kept_on_resuming():
    for name in "ab":
        stepwell.init("p", name, tags=["x"]).finish()
    shown = cli("tag", "-p", "p", "-r", "a", "-r", "b", "--add", "y", "--add", "x").stdout
    assert 'b\t["x", "y"]' in shown
    Project("p").tag_run("a", remove=["x", "absent"])
    stepwell.init("p", "a", resume="must").finish()
    assert [run.tags for run in Project("p").runs()] == [("y",), ("x", "y")]


def test_a_run_with_rows_alone_as_trackio_leaves_it_can_be_tagged_and_renamed(folder):
    stepwell.init("p").finish()
    insert = "INSERT INTO metrics (run_id, timestamp, run_name, step, metrics) VALUES (?,?,?,?,?)"
    sql(folder / "p.db", insert, "id", "2020-01-01T00:00:00+00:00", "bare", 0, b'{"x":1}')
    Project("p").rename_run("bare", "named")
    Project("p").tag_run("named", "kept")
    assert [(run.name, run.row_count) for run in Project("p").runs(tag="kept")] == [("named", 1)]


def test_mistakes_change_nothing():
    runs = [stepwell.init("p", name) for name in ("twin", "twin", "single")]
    for run in runs:
        run.finish()
    project = Project("p")
    for message, mistake in [
        (runs[0].id, lambda: project.rename_run("twin", "x")),
        ("2 runs are called", lambda: project.tag_run(["single", "twin"], "x")),
        ("2 runs are called", lambda: project.delete_run(["single", "twin"])),
        ("Another run is called", lambda: project.rename_run("single", "twin")),
        ("cannot be empty", lambda: project.rename_run("single", " ")),
        ("up to 1000", lambda: project.tag_run("single", "x" * 1001)),
    ]:
        with pytest.raises(UsageError, match=message):
            mistake()
    assert [(run.name, run.tags) for run in project.runs()] == [(run.name, ()) for run in runs]
