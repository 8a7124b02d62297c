import hashlib
import json
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stepwell
from stepwell import Artifact, NotFoundError, Project, UsageError
from stepwell.features.artifacts import blobs
from stepwell.kernel.storage.location import Location
from tests.artifacts.files import blob_names, log_text, read_tree, write_tree
from tests.programs import cli, python, sql, start, wait


@pytest.fixture
def run():
    return stepwell.init("p", name="maker")


def test_a_folder_comes_back_and_equal_files_share_a_blob(run, folder):
    files = {"a.txt": b"same", "deep/é/b.txt": b"same", "empty": b"", "big": os.urandom(9 << 20)}
    logged = run.log_artifact(write_tree("set", files), type="dataset")
    assert (logged.version, logged.aliases, logged.size) == ("v0", ("latest",), 8 + (9 << 20))
    assert blob_names(folder) == {hashlib.sha256(data).hexdigest() for data in files.values()}
    assert read_tree(stepwell.use_artifact("set", type="dataset").download()) == files
    assert os.listdir(folder / "artifacts/p/staging") == []


def test_identical_content_reuses_its_version_and_aliases_follow(run):
    versions = [log_text(run, text, aliases=[text]).version for text in ("a", "b", "a")]
    assert versions == ["v0", "v1", "v0"]
    log_text(run, "b", aliases=["best"])
    log_text(run, "a", aliases=["best"])
    found = {label: run.use_artifact(f"model:{label}").version for label in ("latest", "best", "b")}
    assert found == {"latest": "v0", "best": "v0", "b": "v1"}


def test_metadata_is_replaced_only_by_new_metadata(run):
    for metadata in ({"epoch": 1}, {"loss": float("inf"), "at": Path("x")}, None):
        artifact = Artifact("m", "model", metadata and "About", metadata)
        artifact.add_dir(write_tree("d", {"w": b"1"}), "weights")
        run.log_artifact(artifact)
    stored = Project("p").artifact("m:v0")
    assert (stored.metadata, stored.description) == ({"loss": float("inf"), "at": "x"}, "About")
    assert [entry["path"] for entry in stored.manifest] == ["weights/w"]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.booleans(), st.booleans()), max_size=6))
def test_any_sequence_of_versions_matches_a_simple_model(folder, calls):
    project = os.urandom(4).hex()
    numbers, aliases = {}, {}
    with stepwell.init(project) as run:
        for text, best, overwrite in calls:
            logged = log_text(run, text, aliases=["best"] * best, overwrite=overwrite)
            numbers.setdefault(text, max(numbers.values(), default=-1) + 1)
            if overwrite:
                numbers = {text: numbers[text]}
                aliases = {alias: held for alias, held in aliases.items() if held == text}
            aliases |= dict.fromkeys(["latest", *["best"] * best], text)
            assert logged.version == f"v{numbers[text]}"
    for alias, text in aliases.items():
        copy = Project(project).artifact(f"model:{alias}").download()
        assert read_tree(copy) == {"w.txt": text.encode()}
    assert len(blob_names(folder, project)) == len(numbers)


def test_overwriting_keeps_blobs_that_others_hold_or_are_about_to(run, folder):
    for text in ("shared", "claimed", "alone"):
        log_text(run, text)
    log_text(run, "shared", name="other")
    staging = blobs.Staging(Location(folder, "p"))
    with open(write_tree("d", {"f": b"claimed"}) / "f", "rb") as file:
        staging.add(file, lambda size: None)
    staging.publish()
    assert log_text(run, "new", overwrite=True).version == "v3"
    kept = {hashlib.sha256(data).hexdigest() for data in (b"shared", b"claimed", b"new")}
    assert blob_names(folder) == kept


def test_processes_logging_at_once_get_distinct_versions(folder):
    source = """
        import pathlib, sys, stepwell
        run = stepwell.init("p")
        for index in range(5):
            path = pathlib.Path(f"{sys.argv[1]}-{index}")
            path.write_text(path.name)
            print(run.log_artifact(path, "model").version)
    """
    outputs = [wait(each).stdout for each in [start(source, name) for name in "abc"]]
    assert sorted("".join(outputs).split()) == sorted(f"v{number}" for number in range(15))


def test_a_locked_database_delays_the_version_and_not_the_training(run, folder):
    run.flush()
    with closing(sqlite3.connect(folder / "p.db", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        began = time.monotonic()
        artifact = log_text(run, "a")
        assert time.monotonic() - began < 10
        with pytest.raises(stepwell.StoreError, match="safe in the journal"):
            artifact.wait(0.1)
    assert run.use_artifact("model").digest == artifact.digest


KILLED_WHILE_LOCKED = """
    import os, pathlib, sqlite3, stepwell
    run = stepwell.init("p", name="killed")
    run.flush()
    db = sqlite3.connect(run.data_dir / "p.db", isolation_level=None)
    db.execute("BEGIN IMMEDIATE")
    pathlib.Path("w.txt").write_text("old")
    run.log_artifact("w.txt", "model", "model", ["best"], overwrite=True)
    os.kill(os.getpid(), 9)
"""


def test_a_version_survives_a_kill_and_its_late_replay_undoes_nothing(run, folder):
    run.flush()
    python(KILLED_WHILE_LOCKED, status=-9)
    log_text(run, "new", aliases=["best"])
    project = Project("p")
    assert read_tree(project.artifact("model:v1").download()) == {"w.txt": b"old"}
    assert project.artifact("model:v0").aliases == ("best", "latest")


def test_a_full_disk_stores_nothing_and_training_goes_on(folder):
    done = python("""
        import pathlib, resource, stepwell
        pathlib.Path("big").write_bytes(bytes(40 << 20))
        run = stepwell.init("p")
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (30 << 20, limits[1]))
        artifact = run.log_artifact("big")
        run.log({"loss": 1})
        try:
            artifact.wait()
        except stepwell.StoreError:
            print(artifact.version, list((run.data_dir / "artifacts").glob("*/*/*")))
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        print(run.log_artifact(artifact).version)
    """)
    assert done.stdout == "None []\nv0\n"
    assert "'big' was NOT stored" in done.stderr
    assert sql(folder / "p.db", "SELECT level FROM alerts") == [("error",)]


def test_mistakes_are_refused_before_anything_is_stored(run, folder, monkeypatch):
    log_text(run, "a")
    before, tree = blob_names(folder), write_tree("d", {"x": b"x", "y": b"y"})
    clash = Artifact("m")
    clash.add_file(tree / "x", "a")
    clash.add_file(tree / "y", "a/b/c")
    monkeypatch.setattr("stepwell.features.artifacts.artifact.MAX_FILES", 3)
    for message, mistake in {
        "has the type 'model'": lambda: run.log_artifact(tree, "model", "dataset"),
        "not 'dataset'": lambda: run.use_artifact("model", "dataset"),
        "looks like a version": lambda: run.log_artifact(tree, aliases=["v1"]),
        "only ASCII": lambda: run.log_artifact(tree, "../up"),
        "no files": lambda: run.log_artifact(Artifact("m")),
        "no file or folder": lambda: run.log_artifact("absent"),
        "both a file and a folder": lambda: run.log_artifact(clash),
        "already has a file": lambda: clash.add_file(tree / "y", "a"),
        "cannot hold the path": lambda: clash.add_file(tree / "y", "../y"),
        "up to 3 files": lambda: clash.add_dir(tree),
        "not logged yet": clash.download,
    }.items():
        with pytest.raises(UsageError, match=message):
            mistake()
    for spec, hint in (("modle", "Did you mean 'model'"), ("model:v7", "'latest', 'v0'")):
        with pytest.raises(NotFoundError, match=hint):
            run.use_artifact(spec)
    assert blob_names(folder) == before


@pytest.fixture
def pipeline():
    for name, used, made in (
        ("prepare", None, "data"),
        ("train", "data", "model"),
        ("score", "model", "report"),
    ):
        with stepwell.init("p", name=name) as run:
            if used:
                run.use_artifact(used)
            log_text(run, made, name=made)
    return Project("p")


def steps(links):
    return [(link["run"], link["direction"], link["artifact"]) for link in links]


def test_lineage_goes_both_ways_and_through_cycles(pipeline):
    with stepwell.init("elsewhere", name="deploy") as run:
        run.use_artifact("p/model")
    with stepwell.init("p", name="train", resume="must") as run:
        run.use_artifact("model")
    lineage = pipeline.lineage("data")
    assert steps(lineage["upstream"]) == [("prepare", "output", "data:v0")]
    assert steps(lineage["downstream"]) == [
        ("train", "input", "data:v0"),
        ("train", "output", "model:v0"),
        *((name, "input", "model:v0") for name in ("score", "deploy", "train")),
        ("score", "output", "report:v0"),
    ]


def test_a_deleted_runs_versions_stay_without_its_name(pipeline, folder):
    pipeline.delete_run("train")
    assert read_tree(pipeline.artifact("model").download()) == {"w.txt": b"model"}
    assert pipeline.lineage("model")["upstream"] == []
    producers = sql(folder / "p.db", "SELECT producer_run_name FROM artifact_versions")
    assert producers == [("prepare",), (None,), ("score",)]


def test_the_commands(pipeline):
    assert "model\tmodel\t1\t0\t5" in cli("list", "artifacts", "-p", "p").stdout
    links = json.loads(cli("list", "artifacts", "-p", "p", "-r", "train", "--json").stdout)["links"]
    assert steps(links) == [("train", "input", "data:v0"), ("train", "output", "model:v0")]
    shown = cli("get", "artifact", "-p", "p", "--name", "model:v0", "--download", "out").stdout
    assert "w.txt\t5\t" in shown
    assert read_tree("out") == {"w.txt": b"model"}
    assert "upstream\t3\tprepare" in cli("get", "lineage", "-p", "p", "--name", "model").stdout
    failed = cli("get", "artifact", "-p", "p", "--name", "model", "--version", "x", status=1)
    assert failed.stderr.startswith("Error: No version 'x' in artifact 'model'.")


def test_an_alias_moves_and_a_discard_spares_what_is_wanted(run, folder):
    plain, aliased, used, shared, latest = (log_text(run, text) for text in "abcde")
    with stepwell.init("p") as other:
        other.use_artifact(used)
        log_text(other, "d")
        foreign = log_text(other, "f")
    log_text(run, "e")
    run.alias_artifact(plain, "kept")
    run.alias_artifact("model:v1", "kept")
    assert run.use_artifact("model:kept").digest == aliased.digest
    for version in (plain, aliased, used, shared, latest, foreign):
        run.discard_artifact(version)
    run.finish()
    assert [each["version"] for each in Project("p").artifacts()[0]["versions"]] == [1, 2, 3, 4, 5]
    assert len(blob_names(folder)) == 5


def test_a_folder_that_contains_the_store_is_logged_without_it(run):
    write_tree(".", {"notes": b"1"})
    for _ in range(2):
        assert [entry["path"] for entry in run.log_artifact(".", "all").manifest] == ["notes"]
