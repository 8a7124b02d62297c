import pytest

import stepwell
from stepwell.plugin_api import editing
from tests.housekeeping.stores import contents, full_run, pages, pages_of, tables_with
from tests.programs import cli, eventually
from tests.servers import call, serve


@pytest.fixture
def project():
    for name in ("kept", "doomed"):
        full_run(name, id=f"{name}-id")
    project = stepwell.Project("p")
    editing.bin_runs(project, ["doomed"])
    return project


def names(project):
    return [run.name for run in project.runs()]


def test_a_run_in_the_bin_is_in_no_answer_and_comes_back_whole(project):
    def seen():
        return [
            set(names(project)),
            {standing.runs[0].name for standing in project.top("loss")},
            set(project.history()["run_name"].to_pylist()),
            {run.name for run, _ in project.alerts()},
            {trace["run"] for trace in project.traces()},
            set(project.query("SELECT run_name FROM scalars")["run_name"].to_pylist()),
        ]

    assert seen() == [{"kept"}] * 6
    for wanted in ("doomed", "doomed-id"):
        with pytest.raises(stepwell.NotFoundError, match="is in the bin"):
            project.run(wanted)
    assert "doomed-id" in cli("undelete", "-p", "p").stdout
    cli("undelete", "-p", "p", "--run", "doomed")
    assert seen() == [{"kept", "doomed"}] * 6
    assert not [each for each in project.gc() if each.kind == "run"]


def test_gc_removes_it_for_good(project, folder):
    for dry_run, left in ((True, ["doomed", "kept"]), (False, ["kept"])):
        [removal] = [each for each in project.gc(dry_run) if each.kind == "run"]
        assert "'doomed'" in removal.what
        assert pages(folder) == [page for name in left for page in pages_of(name)]
    assert tables_with(folder / "p.db", "run_id", "doomed-id") == {"stepwell_attempts"}
    with pytest.raises(stepwell.NotFoundError):
        editing.undelete_runs(project, ["doomed-id"])


def test_gc_counts_a_binned_runs_rows_once(folder):
    with stepwell.init("big", id="r") as run:
        for _ in range(100):
            run.log({"text": "é" * 5000})
    editing.bin_runs(project := stepwell.Project("big"), ["r"])
    [foreseen] = [each for each in project.gc(dry_run=True) if each.kind == "run"]
    before = sum(file.stat().st_size for file in folder.glob("big.db*"))
    freed = [each for each in project.gc() if each.kind in ("run", "database")]
    assert 1_000_000 < foreseen.size == freed[0].size < 1_050_000
    shrunk = before - sum(file.stat().st_size for file in folder.glob("big.db*"))
    assert sum(each.size for each in freed) == pytest.approx(shrunk, rel=0.2)


@pytest.mark.parametrize("format", ["parquet", "static"])
def test_an_export_leaves_it_out(project, tmp_path, format):
    project.export(tmp_path / "out", format)
    stepwell.import_runs(tmp_path / "out", "copy")
    copy = stepwell.Project("copy")
    assert (
        copy.query("SELECT run_name FROM configs UNION SELECT run_name FROM metrics").num_rows == 1
    )
    assert not [path for path, held in contents(tmp_path / "out").items() if b"doomed page" in held]


def test_a_live_run_is_refused_and_a_resumed_one_leaves_the_bin(project):
    with stepwell.init("p", "doomed", resume="allow") as namesake:
        assert namesake.id != "doomed-id"
    with stepwell.init("p", id="doomed-id", resume="must") as run:
        run.log({"loss": 9})
        project.gc()
        eventually(lambda: names(project).count("doomed") == 2)
        with pytest.raises(stepwell.UsageError, match="still running"):
            editing.bin_runs(project, ["doomed-id"])
    project.gc()
    assert project.series("doomed-id", "loss")["value"].to_pylist() == [0, 1, 2, 9]


def test_a_run_that_trackios_client_goes_on_logging_leaves_the_bin(folder):
    with serve(folder) as server:
        row = {"project": "p", "run": "a", "metrics": {"loss": 1}, "step": None}
        call(server, "/api/log", row)
        editing.bin_runs(project := stepwell.Project("p"), ["a"])
        assert names(project) == []
        call(server, "/api/log", row)
    project.gc()
    assert project.run("a").row_count == 2


def test_a_fork_keeps_what_it_inherits(project, tmp_path):
    with stepwell.init("p", "fork", fork_from=("kept-id", 1)) as fork:
        fork.log({"loss": 7})
    editing.bin_runs(project, ["kept"])
    project.export(tmp_path / "out")
    stepwell.import_runs(tmp_path / "out", "copy")
    for each in (project, stepwell.Project("copy")):
        for _ in range(2):
            assert names(each) == ["fork"]
            assert each.series("fork", "loss")["value"].to_pylist() == [0, 1, 7]
            each.gc()


def test_edits_follow_a_run_to_its_server(tmp_path):
    with serve(tmp_path / "served") as server:
        stepwell.init("p", "a", server_url=server.url).finish()
        here, there = stepwell.Project("p"), stepwell.Project("p", tmp_path / "served")
        editing.revise_run(here, "a", {"notes": editing.Revision(None, "# Why")})
        editing.bin_runs(here, ["a"])
        stepwell.sync("p")
        assert names(there) == []
        editing.undelete_runs(here)
        stepwell.sync("p")
        assert there.run("a").notes == "# Why"
