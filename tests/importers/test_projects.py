import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stepwell
from stepwell import Project, UsageError, import_runs
from tests import strategies
from tests.importers.stored import contents, files, imported, names, rows
from tests.interop.logging_script import PIXELS, log_project
from tests.programs import python, sql

FILES = ("media", "artifacts/p/blobs")


def start(folder, name, **options):
    return stepwell.init("p", name, dir=folder, auto_log_cpu=False, **options)


def log_model(run, content, *aliases):
    Path("w.txt").write_text(content)
    run.log_artifact("w.txt", name="model", type="model", aliases=aliases)


def model(spec):
    return Path(Project("p").artifact(f"model:{spec}").download(), "w.txt").read_text()


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("STEPWELL_DIR", str(tmp_path / "cluster"))
        log_project(stepwell, "p")
    return tmp_path / "cluster"


@pytest.mark.parametrize("source", ["cluster", "cluster/p.db"])
def test_a_folder_or_its_database_arrives_whole_and_is_left_alone(cluster, folder, source):
    before = files(cluster)
    assert imported(source).notes == []
    after = files(cluster)
    assert {name: after[name] for name in before} == before
    assert strategies.same(contents(folder), contents(cluster))
    assert files(folder, *FILES) == files(cluster, *FILES) != {}
    assert len(Project("p").traces(search="paris")) == 1


def test_media_follow_into_a_project_of_another_name(cluster, folder):
    import_runs(cluster, "laptop")
    (path,) = Project("laptop").series("base", "picture/file_path")["value"].to_pylist()
    assert path.startswith("laptop/base/")
    assert (folder / "media" / path).read_bytes().startswith(b"\x89PNG")


def test_a_run_that_has_grown_gains_only_its_new_rows_and_keeps_local_changes(folder):
    with start("cluster", "a", id="a", tags=["there"]) as run:
        run.log({"x": 0})
        run.summary["best"] = 1
        run.flush()
        imported("cluster")
        assert Project("p").run("a").status == "crashed"
        Project("p").rename_run("a", "mine")
        Project("p").tag_run("a", ["here"])
        run.log({"x": 1})
        run.summary["best"] = 2
    with start("cluster", "a", id="a", resume="must", from_step=1) as run:
        run.log({"x": 10}, 1)
    assert imported("cluster").added["metrics"] == 2
    (run,) = Project("p").runs()
    assert (run.name, run.status, run.summary["best"]) == ("mine", "finished", 2)
    assert "here" in run.tags
    assert Project("p").series(run, "x")["value"].to_pylist() == [0, 10]


def test_rows_without_ids_merge_too_even_into_a_copy_of_the_file(folder):
    def grow(count):
        with start("cluster", "a", id="a", resume="allow") as run:
            for _ in range(count):
                run.log({"x": 1}, 0)
        sql("cluster/p.db", "UPDATE metrics SET log_id = NULL, timestamp = '2024-01-01T00:00:00'")

    grow(2)
    shutil.copytree("cluster", folder)
    grow(3)
    assert imported("cluster").added["metrics"] == 3
    assert rows() == [(0, {"x": 1})] * 5


def test_rows_that_are_only_in_a_journal_arrive(folder):
    source = """
        import fcntl, os, stepwell
        os.mkdir("cluster")
        fcntl.flock(os.open("cluster/p.lock", os.O_CREAT), fcntl.LOCK_EX)
        run = stepwell.init("p", "killed", {"lr": 1}, dir="cluster")
        for step in range(3):
            run.log({"x": step})
        os._exit(0)
    """
    python(source)
    before = files("cluster")
    assert "p.db" not in before
    imported("cluster")
    assert rows() == [(step, {"x": step}) for step in range(3)]
    assert [(run.status, run.config) for run in Project("p").runs()] == [("crashed", {"lr": 1})]
    assert files("cluster") == before
    assert not list(folder.glob(".import*"))


def test_artifact_versions_are_renumbered_and_aliases_stay_consistent(folder):
    with start(folder, "laptop") as local:
        log_model(local, "local", "best")
    with start("cluster", "maker") as run:
        log_model(run, "first", "best", "stable")
        log_model(run, "local")
    notes = imported("cluster").notes
    assert notes[0] == "model:v0 is model:v1 here."
    assert "model:best stays" in notes[1]
    assert [model(spec) for spec in ("v0", "v1", "best", "stable")] == ["local", "first"] * 2
    with start("cluster", "later") as run:
        run.use_artifact("model:v0")
        log_model(run, "second", "stable")
    imported("cluster")
    assert [model(spec) for spec in ("v2", "stable", "latest")] == ["second"] * 3
    uses = [link for link in contents(folder)["links"] if link["direction"] == "input"]
    assert [link["version"] for link in uses] == [1]


def test_a_saved_file_here_is_not_overwritten(folder):
    for place in (folder, "cluster"):
        with start(place, "a") as run:
            Path(run.dir, "../notes.txt").write_text(str(place))
    assert "notes.txt" in imported("cluster").notes[0]
    assert (folder / "media/p/files/notes.txt").read_text() == str(folder)


def test_a_folder_with_several_projects_needs_a_choice(cluster, folder):
    stepwell.init("other", "x", dir=cluster).finish()
    with pytest.raises(UsageError, match=r"--source-project.*other, p"):
        import_runs(cluster, "new")
    assert len(import_runs(cluster, "new", source_project="other").runs) == 1
    with pytest.raises(UsageError, match="itself"):
        import_runs(folder, "new")


def test_damaged_rows_are_skipped_and_reported(cluster):
    sql(cluster / "p.db", "UPDATE metrics SET metrics = x'ff7b' WHERE id = 2")
    sql(cluster / "p.db", "UPDATE metrics SET metrics = '{\"x\": NaN}' WHERE id = 3")
    (note,) = imported(cluster).notes
    assert note.startswith("Skipped 1 damaged row(s) of metrics")
    assert len(rows()) == sql(cluster / "p.db", "SELECT count(*) FROM metrics")[0][0] - 1
    sql(cluster / "p.db", "UPDATE artifact_versions SET manifest = '[{'")
    assert "artifact(s)" in import_runs(cluster, "r").notes[-1]
    (cluster / "p.db").write_bytes((cluster / "p.db").read_bytes()[:20_000])
    with pytest.raises(stepwell.StoreError, match="malformed"):
        import_runs(cluster, "q")


@pytest.mark.parametrize("layout", ["folder", "static"])
def test_paths_in_a_source_reach_nothing_outside_it(cluster, folder, tmp_path, layout):
    (tmp_path / "secret").write_text("secret")
    paths = ["p/../../../secret", str(tmp_path / "secret"), "p/..\\..\\..\\secret", "p/files/link"]
    image = {str(n): {"_type": "trackio.image", "file_path": p} for n, p in enumerate(paths)}
    sql(cluster / "p.db", "UPDATE metrics SET metrics = ? WHERE id = 1", json.dumps(image))
    sql(cluster / "p.db", "UPDATE artifacts SET name = '../data' WHERE name = 'data'")
    source, media = cluster, cluster / "media/p"
    if layout == "static":
        Project("p", cluster).export("site", "static", include="files")
        source, media = tmp_path / "site", tmp_path / "site/media"
    (media / "files/link").symlink_to(tmp_path / "secret")
    (media / "files/up").symlink_to(tmp_path)
    (blob,) = (path for path in source.glob("artifacts/**/sha256/*/*"))
    blob.rename(tmp_path / "blob")
    blob.symlink_to(tmp_path / "blob")
    outside = set(os.listdir(tmp_path))
    notes = " ".join(imported(source).notes)
    assert "lead out of the source" in notes
    assert "Skipped model:v0" in notes
    assert Project("p").artifacts() == []
    assert b"secret" not in files(folder, *FILES).values()
    assert set(os.listdir(tmp_path)) == outside | {"data"}


def test_a_static_export_comes_back_with_its_files(cluster, folder):
    Project("p", cluster).export("site", "static", include="files,launch")
    assert imported("site").notes == []
    assert strategies.same(contents(folder), contents(cluster))
    assert files(folder, *FILES) == files(cluster, *FILES)


def test_a_parquet_export_says_that_it_lacks_files(cluster):
    Project("p", cluster).export("out")
    assert len(imported("out/p.parquet").notes) == 2
    assert names() == ["base", "prepare", "tuned"]
    assert imported(cluster).added["files"] == 4
    assert Path(Project("p").artifact("model:best").download(), "weights.txt").read_text() == "w1"


def test_a_parquet_file_of_something_else_is_refused():
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({"a": [1]}), "table.parquet")
    Path("cut.parquet").write_bytes(b"PAR1")
    for name in ("table.parquet", "cut.parquet"):
        with pytest.raises(UsageError, match="not a sound export"):
            import_runs(name, "p")


calls = st.one_of(
    st.tuples(st.just("log"), strategies.rows, st.none() | st.integers(0, 3)),
    st.tuples(st.just("log_system"), strategies.rows),
    st.tuples(st.just("alert"), strategies.keys, st.none() | strategies.keys),
    st.tuples(st.just("summary"), strategies.rows),
    st.tuples(st.sampled_from(["image", "trace", "artifact"]), st.sampled_from("xyz")),
)
attempts = st.tuples(st.sampled_from("ab"), strategies.rows, st.lists(calls, max_size=6))


def perform(run, kind, *arguments):
    if kind == "summary":
        run.summary.update(*arguments)
    elif kind == "image":
        run.log({arguments[0]: stepwell.Image(PIXELS)})
    elif kind == "trace":
        run.log({arguments[0]: stepwell.Trace([{"content": arguments[0]}])})
    elif kind == "artifact":
        log_model(run, arguments[0], arguments[0])
    else:
        getattr(run, kind)(*arguments)


@settings(max_examples=40)
@given(st.lists(attempts, min_size=1, max_size=3), st.sampled_from(["parquet", "static"]))
def test_export_then_import_gives_the_same_project(attempts, layout):
    first, export, second = (Path(tempfile.mkdtemp(dir=".")) for _ in range(3))
    for run_id, config, made in attempts:
        with start(first, "name", id=run_id, resume="allow", tags=[run_id], config=config) as run:
            for call in made:
                perform(run, *call)
    Project("p", first).export(export, layout, include="files,launch")
    import_runs(export, "p", dir=second)
    assert strategies.same(contents(second), contents(first))
    if layout == "static":
        assert files(second, *FILES) == files(first, *FILES)
    assert +import_runs(export, "p", dir=first).added == {}
