"""`stepwell import` of a lake gives the answers of the project that was sent there."""

import json
import math
import shutil
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner

import stepwell
from stepwell.cli.root import root
from stepwell_integrations.lake.store import Store
from tests.lake.histories import History, answers, assert_same
from tests.programs import sql
from tests.servers import call

QUIET = {"auto_log_cpu": False, "auto_log_gpu": False, "save_code": False}


@pytest.fixture
def fetched(monkeypatch):
    """The names of the row files, media and blobs that are read from any lake."""
    names = []

    def counted(read):
        def counting(store, name, *rest):
            names.extend([] if name.startswith(("_stepwell", "runs", "artifacts")) else [name])
            return read(store, name, *rest)

        return counting

    for method in ("get", "open", "download"):
        monkeypatch.setattr(Store, method, counted(getattr(Store, method)))
    return names


def log(name, rows, project="p", **options):
    with stepwell.init(project, name, **QUIET, **options) as run:
        for row in rows:
            run.log(row)
    return run.id


def command(*arguments):
    """Run a command in this process. Its errors are raised."""
    return CliRunner().invoke(root, arguments, catch_exceptions=False)


def export(place="lake", project="p"):
    stepwell.Project(project).export(place, "partitioned")


def old_lake():
    with tarfile.open(Path(__file__).parents[1] / "formats" / "lake1.tar.gz") as archive:
        archive.extractall(filter="data")
    return "lake"


def check_round_trip(seed, place, rounds=2):
    history = History(seed)
    for _ in range(rounds):
        history.go_on(4)
        export(place)
        stepwell.import_runs(place, "p", dir="copy")
    expected = answers(stepwell.Project("p"))
    assert_same(answers(stepwell.Project("p", "copy")), expected)
    stepwell.import_runs(place, "p", dir="at-once")
    assert_same(answers(stepwell.Project("p", "at-once")), expected)


def test_every_answer_is_the_originals():
    check_round_trip(1, "lake")


def test_so_is_every_answer_about_runs_that_were_logged_there(monkeypatch):
    monkeypatch.setenv("STEPWELL_LAKE", "lake")
    History(2).go_on(6)
    stepwell.sync("p")
    stepwell.import_runs("lake", "p", dir="copy")
    assert_same(answers(stepwell.Project("p", "copy")), answers(stepwell.Project("p")))


def test_only_what_is_new_is_fetched(fetched):
    first = log("first", [{"loss": 1.0, "page": stepwell.Html("<b>1</b>")}])
    export()
    assert stepwell.import_runs("lake", "p", dir="copy").added["metrics"] == 1
    assert [name for name in fetched if first in name]
    second = log("second", [{"loss": 2.0}, {"loss": 3.0}])
    export()
    fetched.clear()
    assert stepwell.import_runs("lake", "p", dir="copy").added["metrics"] == 2
    assert fetched
    assert all(second in name for name in fetched)
    fetched.clear()
    assert +stepwell.import_runs("lake", "p", dir="copy").added == {}
    assert fetched == []


def test_a_deleted_run_is_fetched_again_only_with_restore(fetched):
    log("a", [{"loss": 1.0}])
    export()
    stepwell.Project("p").delete_run("a")
    fetched.clear()
    assert "--restore" in stepwell.import_runs("lake", "p").notes[0]
    assert fetched == []
    assert stepwell.Project("p").runs() == []
    stepwell.import_runs("lake", "p", restore=True)
    assert stepwell.Project("p").run("a").summary == {"loss": 1.0}


def test_chosen_runs_bring_their_ancestors_and_nothing_else(fetched):
    log("root", [{"loss": 4.0}, {"loss": 3.0}])
    log("child", [{"loss": 2.0}], fork_from=("root", 0))
    other = log("other", [{"loss": 9.0}])
    log("sweep-1", [{"loss": 8.0}])
    export()
    command("import", "lake", "-p", "q", "--run", "child", "--run", "sweep-*")
    copy = stepwell.Project("q")
    assert [run.name for run in copy.runs()] == ["root", "child", "sweep-1"]
    assert copy.series("child", "loss")["value"].to_pylist() == [4.0, 2.0]
    stepwell.import_runs("lake", "p", dir="copy", run="child")
    assert fetched
    assert not [name for name in fetched if other in name]
    with pytest.raises(stepwell.NotFoundError, match="No run 'nope'"):
        command("import", "lake", "-p", "q", "--run", "nope")


def test_a_lake_of_several_projects_needs_a_choice():
    for project in ("a", "b"):
        log("r", [{"x": ord(project)}], project)
        export(project=project)
    with pytest.raises(stepwell.UsageError, match=r"--source-project .* a, b"):
        stepwell.import_runs("lake", "c")
    stepwell.import_runs("lake", "c", source_project="b")
    assert stepwell.Project("c").run("r").summary == {"x": 98}


def test_a_run_that_never_ended_there_has_crashed():
    with stepwell.init("p", "spot", **QUIET) as run:
        run.log({"loss": 1.0})
        run.flush()
        export()
        stepwell.import_runs("lake", "p", dir="copy")
    copy = stepwell.Project("p", "copy")
    assert (copy.run("spot").status, copy.run("spot").row_count) == ("crashed", 1)
    export()
    stepwell.import_runs("lake", "p", dir="copy")
    assert copy.run("spot").status == "finished"


def test_the_first_releases_lake_is_read():
    stepwell.import_runs(old_lake(), "p")
    project = stepwell.Project("p")
    base, tuned = project.runs()
    assert (base.id, base.name, base.group, base.tags) == ("007", "base", "g", ("a",))
    assert (base.status, tuned.status) == ("finished", "failed")
    assert base.config == {"lr": 0.1, "net": {"depth": 2}}
    losses = project.series(base, "loss")["value"].to_pylist()
    assert losses[:3] == [1, 1 / 2, 1 / 3]
    assert math.isnan(losses[3])
    expected = {"val/f1": 1, "note": "é", "ok": True, "big": 2**60 + 1, "sizes": [1, 2], "score": 7}
    assert {key: base.summary[key] for key in expected} == expected
    assert project.series(tuned, "loss")["value"].to_pylist() == [0.5, 0.3, 0.2]
    assert project.series(base, "fan", system=True)["value"].to_pylist() == [3]
    assert "Plateau" in [alert.title for _, alert in project.alerts(base)]
    assert project.traces(base)[0]["messages"] == [{"role": "user", "content": "Où?"}]
    assert (project.dir / "media" / base.summary["picture/file_path"]).read_bytes()[1:4] == b"PNG"
    assert (project.dir / "media/p/files/weights.txt").read_text() == "w1"
    assert Path(project.artifact("model:best").download("w"), "weights.txt").read_text() == "w1"
    links = [(each["run"], each["direction"]) for each in project.artifact_links()]
    assert links == [("base", "output"), ("tuned", "input")]
    assert +stepwell.import_runs("lake", "p").added == {}


@pytest.mark.parametrize("damage", ["cut", "garbled", "foreign"])
def test_a_damaged_file_is_named_and_costs_only_its_run(damage):
    import pyarrow as pa
    import pyarrow.parquet as pq

    bad = log("bad", [{"loss": step / 7} for step in range(500)])
    log("good", [{"loss": 1.0}])
    export()
    [file] = Path("lake/metrics").glob(f"*/*{bad[1:]}/*.parquet")
    sound = file.read_bytes()
    if damage == "foreign":
        pq.write_table(pa.table({"city": ["Oslo"]}), file)
    else:
        file.write_bytes(sound[:-9] if damage == "cut" else sound[:200] + bytes(400) + sound[600:])
    with pytest.raises(stepwell.StoreError, match=f"{file.name}.*'bad'"):
        stepwell.import_runs("lake", "p", dir="copy")
    assert [run.name for run in stepwell.Project("p", "copy").runs()] == ["good"]
    file.write_bytes(sound)
    assert stepwell.import_runs("lake", "p", dir="copy").added["metrics"] == 500


def test_a_state_that_makes_no_sense_is_an_error_of_the_lake():
    log("a", [{"loss": 1.0}])
    export()
    for file in Path("lake/_stepwell/state").rglob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"set", b"sat"))
    with pytest.raises(stepwell.StoreError, match="Cannot read lake: a file of its runs"):
        stepwell.import_runs("lake", "p", dir="copy")


def test_a_missing_file_is_reported():
    log("a", [{"loss": 1.0}, {"loss": 2.0}])
    export()
    shutil.rmtree("lake/metrics")
    [note] = stepwell.import_runs("lake", "p", dir="copy").notes
    assert "0 of the 2 rows" in note


def test_what_is_no_lake_is_refused():
    Path("empty").mkdir()
    with pytest.raises(stepwell.NotFoundError, match="no lake at empty"):
        stepwell.import_runs("empty", "p", format="lake")


def test_a_path_in_a_row_leads_nowhere(tmp_path, fetched):
    Path("secret.txt").write_text("secret")
    run_id = log("a", [{"loss": 1.0}])
    value = json.dumps({"x": {"_type": "trackio.image", "file_path": "p/../../../secret.txt"}})
    sql(stepwell.data_folder() / "p.db", "UPDATE metrics SET metrics = ?", value)
    export()
    receipt = stepwell.import_runs("lake", "p", dir="deep/copy")
    assert "lead out of the source" in receipt.notes[0]
    assert list(tmp_path.rglob("secret.txt")) == [tmp_path / "secret.txt"]
    assert not [name for name in fetched if run_id not in name]


def test_a_link_or_a_project_name_leads_nowhere(tmp_path):
    log("a", [{"page": stepwell.Html("<b>1</b>")}])
    export()
    [page] = Path("lake/media").rglob("*.html")
    (secret := tmp_path / "secret.txt").write_text("secret")
    page.unlink()
    page.symlink_to(secret)
    assert "not in the source" in stepwell.import_runs("lake", "p", dir="copy").notes[0]
    shutil.copytree("lake/_stepwell/state/p", "lake/_stepwell/state/..%2F..%2Fout")
    options = {"port": 0, "open_browser": False, "block_thread": False}
    with stepwell.show(lake="lake", dir="copy", **options) as server:
        assert call(server, "/data/catalog?project=../../out").status == 400
    assert not list(tmp_path.rglob("out*"))
    assert not list(Path("copy").rglob("*.html"))
