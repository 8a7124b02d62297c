"""What scripts written for W&B do to a run besides logging."""

import os
import struct
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pyarrow as pa
import pytest

import stepwell
from tests.programs import eventually, python, sql


def test_each_run_has_a_folder_of_its_own(folder):
    places = []
    for name in ("a", "b"):
        with stepwell.init("p", id=f"../{name}") as run:
            Path(file := run.dir + "/model.pt").write_text(name)
            assert run.save(file) == run.save(os.path.join(run.dir, "*.pt")) == [file]
            places.append(Path(file))
    stepwell.Project("p").gc(older_than=0)
    assert sorted((folder / "media/p/files").rglob("*.pt")) == places
    assert [place.read_text() for place in places] == ["a", "b"]


def test_an_assigned_name_tags_and_summary_survive_a_kill(folder):
    script = """
        import os, stepwell as wandb
        wandb.init(project="p", tags=["a", "b"])
        wandb.log({"x": 1}); wandb.run.flush(); wandb.log({"x": 2})
        wandb.run.name = "better"
        wandb.run.tags += ("c",)
        wandb.run.tags = [tag for tag in wandb.run.tags if tag != "a"]
        wandb.run.summary.best = wandb.run.summary.x
        wandb.log({"x": 3})
        os.kill(os.getpid(), 9)
    """
    python(script, status=-9)
    run = stepwell.Project("p").run("better")
    assert (run.tags, run.summary) == (("b", "c"), {"x": 3, "best": 2})
    assert sql(folder / "p.db", "SELECT run_name FROM metrics") == [("better",)] * 3


def test_a_disabled_run_keeps_and_sends_nothing(folder, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("STEPWELL_SERVER_URL", "would be refused as an address")
    done = python("""
        import stepwell as wandb
        wandb.init(project="p", mode="disabled", id="a", resume="must", config={"lr": 1})
        wandb.log({"x": wandb.config.lr, "page": wandb.Html("<p>")})
        wandb.alert("Unheard")
    """)
    assert (done.stderr, folder.exists(), os.listdir(scratch)) == ("", False, [])
    stepwell.init("p", mode="offline").finish()
    assert len(stepwell.Project("p").runs()) == 1
    with pytest.raises(stepwell.UsageError, match="not 'disable'"):
        stepwell.init("p", mode="disable")


def test_wait_duration_thins_alerts_of_one_title():
    with stepwell.init("p"):
        for title, wait in [("a", 300), ("a", timedelta(minutes=5)), ("b", 300), ("a", 1e-9)]:
            stepwell.alert(title, wait_duration=wait)
    assert [alert.title for _, alert in stepwell.Project("p").alerts()] == ["a", "b", "a"]


def test_calls_without_a_meaning_here_pass_or_say_what_to_use():
    settings = stepwell.Settings(start_method="fork")
    with stepwell.init("p", name="a", id=stepwell.util.generate_id(), settings=settings) as run:
        run.log_code(".")
        stepwell.unwatch()
    with pytest.raises(AttributeError, match="same group"):
        stepwell.sweep({})
    with pytest.raises(stepwell.UsageError, match=f"'a' has ended.*id='{run.id}'"):
        stepwell.log({"x": 1})


def test_an_assigned_config_hides_no_later_runs():
    python("""
        import stepwell as wandb
        wandb.config = {"lr": 0.001}
        assert wandb.config["lr"] == 0.001
        wandb.init(project="p", config={"lr": 0.5})
        assert wandb.config["lr"] == 0.5
        wandb.config = {"epochs": 3}
        wandb.config.setdefaults({"lr": 9, "seed": 1})
    """)
    assert stepwell.Project("p").runs()[0].config == {"lr": 0.5, "epochs": 3, "seed": 1}


@pytest.mark.parametrize(("policy", "kept"), [("now", "early"), ("end", "last"), ("live", "last")])
def test_the_policy_says_when_a_file_is_saved(folder, policy, kept):
    python(f"""
        import os, pathlib, stepwell as wandb
        wandb.init(project="p", id="a")
        pathlib.Path("train.log").write_text("early")
        wandb.save("*.log", policy={policy!r})
        pathlib.Path("train.log").write_text("last")
        pathlib.Path("later.log").write_text("new")
        os.chdir("data")
        1 / 0
    """, status=1)  # fmt: skip
    with stepwell.restore("train.log", "team/p/a", root="back") as file:
        assert file.read() == kept
    assert (folder / "media/p/files/a/later.log").exists() == (policy != "now")
    for name in ("absent", "../../../../p.db"):
        with pytest.raises(stepwell.NotFoundError):
            stepwell.restore(name, "p/a")


def test_a_live_file_is_saved_while_the_run_goes_on(monkeypatch):
    monkeypatch.setattr("stepwell.features.media.following.LIVE_SECONDS", 0.01)
    with stepwell.init("p") as run:
        Path("a.log").write_text("early")
        [copy] = run.save("a.log", policy="live")
        Path("a.log").write_text("changed")
        eventually(lambda: Path(copy).read_text() == "changed")


@pytest.mark.parametrize(
    ("pixels", "options", "shades"),
    [
        ([[0.4, 0.6, 1.0000001]], {}, [102, 153, 255]),
        ([[-1e-7, 0.4, 0.6]], {}, [0, 102, 153]),
        ([[-1.0, 0.2, 1.0]], {}, [0, 153, 255]),
        ([[-5.0, 100.0, 300.0]], {"normalize": False}, [0, 100, 255]),
    ],
)
def test_shades(folder, pixels, options, shades):
    with stepwell.init("p") as run:
        run.log({"picture": stepwell.Image(np.array(pixels), **options)})
        path = folder / "media" / run.summary["picture/file_path"]
    assert np.array(PIL.Image.open(path)).tolist() == [shades]


def test_a_table_keeps_the_digits_of_narrow_floats():
    column = np.array([0.12, 3e-9], "float32")
    added = stepwell.Table()
    added.add_column("x", column)
    tables = [
        added,
        stepwell.Table(["x"], column[:, None]),
        stepwell.Table(["x"], [[cell] for cell in column]),
        stepwell.Table(data=[{"x": cell} for cell in column]),
        *(
            stepwell.Table(data=kind({"x": column}))
            for kind in (dict, pd.DataFrame, pl.DataFrame, pa.table)
        ),
    ]
    with stepwell.init("p") as run:
        for table in tables:
            run.log({"table": table})
            assert run.summary["table/_value"] == [{"x": 0.12}, {"x": 3e-9}]
    gaps = stepwell.Table(data=pa.table({"x": pa.array([0.12, None], "float32")}))
    assert gaps.get_column("x") == [0.12, None]


def test_wandbs_spellings():
    with stepwell.init("p", id="a") as run:
        stepwell.log(data={"x": 1}, sync=False)
        run.log(data={"x": 2}, sync=True)
        artifact = stepwell.Artifact("notes")
        with artifact.new_file("in/a.txt") as file:
            file.write("é")
        stepwell.log_artifact(artifact, tags=["draft"])
    assert (run.sweep_id, run.path, run.disabled) == (None, "p/a", False)
    project = stepwell.Project("p")
    assert project.series("a", "x")["value"].to_pylist() == [1, 2]
    stored = project.artifact("notes")
    assert stored.metadata == {"tags": ["draft"]}
    assert Path(stored.download(), "in/a.txt").read_bytes() == "é".encode()
    with stepwell.init("p", mode="disabled") as run:
        assert run.disabled


def test_trackios_api_and_importers():
    Path("old.csv").write_text("step,loss\n3,0.5\n")
    stepwell.import_csv("old.csv", "p", name="old", force=True)
    with stepwell.init("p", name="new", config={"lr": 1}) as run:
        run.alert("first", level="info")
        run.alert("second", level="error")
    api = stepwell.Api()
    runs = {run.name: run for run in api.runs("p")}
    assert (runs["old"].summary, runs["new"].config) == ({"loss": 0.5}, {"lr": 1})
    second, first = api.alerts("p")
    assert (first["title"], first["run"], second["level"]) == ("first", "new", "error")
    assert runs["new"].alerts(level="info") == [first]
    assert api.alerts("p", since=first["timestamp"]) == [second]
    assert runs["new"].rename("kept").name == "kept"
    assert runs["old"].delete()
    assert [run.name for run in api.runs("p")] == ["kept"]


def test_points_are_stored_as_a_ply_file(folder):
    with stepwell.init("p") as run:
        run.log({"cloud": stepwell.Object3D(np.array([[1, 2, 3, 10, 20, 30]]), caption="one")})
        path = folder / "media" / run.summary["cloud/file_path"]
        assert (run.summary["cloud/format"], run.summary["cloud/kind"]) == ("ply", "point_cloud")
        Path("cube.obj").write_text("v 0 0 0")
        run.log({"cube": stepwell.Object3D("cube.obj"), "bad": stepwell.Object3D(np.ones(3))})
        assert (run.summary["cube/kind"], "bad/kind" in run.summary) == ("mesh", False)
    header, points = path.read_bytes().split(b"end_header\n")
    assert b"element vertex 1\n" in header
    assert struct.unpack("<3f4B", points) == (1, 2, 3, 10, 20, 30, 0)
