"""`stepwell archive` frees only what the lake gives back, and an import undoes it."""

import json
import random
import shlex
from pathlib import Path

import pytest

import stepwell
from stepwell.api.archiving import archive
from stepwell.transfer.archiving import freeing
from tests.importers.stored import files
from tests.lake.histories import History, answers, assert_same
from tests.lake.test_importing import QUIET, command, export, log
from tests.programs import python, sql


def names():
    return [run.name for run in stepwell.Project("p").runs()]


def losses(run):
    return stepwell.Project("p").series(run, "loss")["value"].to_pylist()


def store(name, content, artifact="model", **options):
    Path("weights.bin").write_text(content)
    with stepwell.init("p", name, **QUIET) as run:
        run.log({"loss": 1.0, "page": stepwell.Html(f"<b>{content}</b>")})
        run.log_artifact("weights.bin", name=artifact, type="model", **options)


def blobs(folder):
    return sorted(files(folder, "artifacts/p/blobs").values())


def check_archive_and_import(seed, place):
    (history := History(seed)).go_on(7)
    project = stepwell.Project("p")
    expected = answers(project)
    done = archive(project, place, history.ids[1:])
    assert done.runs
    assert not done.faults
    staying = {run.id for run in project.runs()}
    assert_same(answers(project, staying), {k: v for k, v in expected.items() if k[0] in staying})
    assert not archive(project, place).faults
    assert project.runs() == []
    assert not files(project.dir, "media")
    assert stepwell.import_runs(place, "p").notes == []
    assert_same(answers(project), expected)


def test_an_import_brings_back_every_answer():
    check_archive_and_import(3, "lake")


def test_the_file_shrinks_and_a_value_takes_under_12_bytes(folder):
    draw = random.Random(0).random
    log("kept", [{"loss": 1.0}], tags=["keep"], group="best")
    before = (folder / "p.db").stat().st_size
    log("long", [{f"metric/{key}": draw() for key in range(5)} for _ in range(10_000)])
    assert (folder / "p.db").stat().st_size > before + 60 * 50_000
    options = ("archive", "-p", "p", "--to", "lake", "--run", "long")
    assert "would archive 1 run with 10,000 rows" in command(*options, "--dry-run").stderr
    assert names() == ["kept", "long"]
    assert not Path("lake").exists()
    report = json.loads(command(*options, "--json").stdout)
    assert ([run["name"] for run in report["runs"]], report["rows"]) == (["long"], 10_000)
    assert (folder / "p.db").stat().st_size <= before
    assert sum(map(len, files("lake").values())) < 12 * 50_000
    assert "Archived 1 run" in command(*options[:-2], "--group", "best").stderr
    assert names() == []


def test_the_command_that_archive_prints_brings_the_runs_back():
    log("a", [{"loss": 1.0}])
    stepwell.init("other", "b").finish()
    command("archive", "-p", "other", "--to", "cold runs")
    said = command("archive", "-p", "p", "--to", "cold runs").stderr
    assert names() == []
    command(*shlex.split(said.partition("back: stepwell ")[2]))
    assert names() == ["a"]


def test_only_files_that_nothing_else_uses_go(folder):
    store("old", "zero")
    store("used", "one")
    store("aliased", "two", aliases=["production"])
    store("newest", "three")
    store("alone", "four", artifact="other")
    with stepwell.init("p", "user", **QUIET) as run:
        run.use_artifact("model:v1")
    project = stepwell.Project("p")
    archive(project, "lake", ["old", "used", "aliased", "newest", "alone"])
    assert blobs(folder) == [b"one", b"three", b"two"]
    assert not files(folder, "media")
    assert {each.kind for each in project.gc(older_than=0)} <= {"cache", "database"}
    store("later", "five")
    stepwell.import_runs("lake", "p", run="old")
    assert Path(project.artifact("model:v0").download("w"), "weights.bin").read_text() == "zero"
    assert project.artifact("model:latest").version == "v4"


def test_live_runs_and_ancestors_of_forks_stay():
    log("root", [{"loss": 4.0}])
    log("child", [{"loss": 3.0}], fork_from=("root", 0))
    log("done", [{"loss": 1.0}])
    with stepwell.init("p", "live", fork_from=("child", 1), **QUIET) as run:
        run.log({"loss": 2.0})
        run.flush()
        done = archive(stepwell.Project("p"), "lake")
    assert [run.name for run in done.runs] == ["done"]
    assert losses("live") == [4.0, 3.0, 2.0]


@pytest.mark.parametrize("change", ["resume", "fork", "tag"])
def test_a_run_that_is_used_meanwhile_stays(monkeypatch, change):
    run_id, free = log("a", [{"loss": 2.0}]), freeing.free
    changes = {
        "resume": lambda: log(None, [{"loss": 1.0}], id=run_id, resume="must"),
        "fork": lambda: log("b", [{"loss": 1.0}], fork_from=("a", 0)),
        "tag": lambda: stepwell.Project("p").tag_run("a", add=["new"]),
    }
    monkeypatch.setattr(freeing, "free", lambda *given: (changes[change](), free(*given))[1])
    done = archive(stepwell.Project("p"), "lake")
    assert done.runs == []
    assert [run.name for run, _ in done.kept] == ["a"]
    assert losses(names()[-1]) == ([2.0] if change == "tag" else [2.0, 1.0])


@pytest.mark.parametrize("place", ["metrics/*/*/*.parquet", "media/p/bad/*/*", "blobs/p/*"])
def test_a_corrupt_object_is_replaced_or_its_run_stays(folder, monkeypatch, place):
    store("bad", "zero")
    export()
    [file] = Path("lake").glob(place)
    file.write_bytes(file.read_bytes()[::-1])
    log("good", [{"loss": 1.0}])
    project = stepwell.Project("p")
    before = answers(project)
    with monkeypatch.context() as patched:
        patched.setattr("stepwell.api.archiving._repair", lambda *given: None)
        done = archive(project, "lake", ["bad"])
    assert [run.name for run, _ in done.faults] == ["bad"]
    assert done.removals == []
    assert_same(answers(project), before)
    assert not archive(project, "lake").faults
    assert names() == []
    stepwell.import_runs("lake", "p")
    assert_same(answers(project), before)


def test_a_row_that_differs_from_the_lakes_stays(folder):
    log("a", [{"loss": -1}])
    export()
    sql(folder / "p.db", """UPDATE metrics SET metrics = '{"loss":-2}'""")
    done = archive(stepwell.Project("p"), "lake")
    if done.runs:
        stepwell.import_runs("lake", "p")
    assert losses("a") == [-2]


_KILLED = """
    import os, sys, stepwell
    from importlib import import_module
    from stepwell.api.archiving import archive

    module, name = sys.argv[1].split(":")
    setattr(import_module(module), name, lambda *given, **more: os._exit(9))
    archive(stepwell.Project("p"), "lake")
"""


def test_a_kill_at_any_stage_loses_nothing():
    store("a", "zero")
    expected = answers(stepwell.Project("p"))
    for stage in (
        "stepwell.transfer.archiving.comparing:first_difference",
        "stepwell.transfer.archiving.marks:mark_run",  # inside the transaction
        "stepwell.features.artifacts.blobs:remove_unused",
    ):
        python(_KILLED, stage, status=9)
        if not names():
            stepwell.import_runs("lake", "p")
        assert_same(answers(stepwell.Project("p")), expected)


def test_a_run_that_was_logged_to_the_lake_can_be_archived_and_resumed():
    run_id = log("a", [{"loss": 2.0}], lake="lake")
    assert len(archive(stepwell.Project("p"), "lake").runs) == 1
    log(None, [{"loss": 1.0}], id=run_id, resume="must", lake="lake")
    stepwell.import_runs("lake", "p")
    assert losses("a") == [2.0, 1.0]


def test_a_run_that_is_deleted_after_its_return_stays_deleted():
    log("a", [{"loss": 1.0}])
    archive(stepwell.Project("p"), "lake")
    stepwell.import_runs("lake", "p")
    stepwell.Project("p").delete_run("a")
    stepwell.import_runs("lake", "p")
    assert names() == []


def test_the_projects_own_folders_are_no_place_for_a_lake(folder):
    log("a", [{"loss": 1.0}])
    with pytest.raises(stepwell.UsageError, match="own files"):
        archive(stepwell.Project("p"), str(folder / "cache" / "p" / "lake"))
