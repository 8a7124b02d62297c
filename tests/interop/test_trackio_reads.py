"""Trackio, pointed at what Stepwell wrote."""

import json

import PIL.Image
import pytest

import stepwell
from tests.interop import peer
from tests.interop.logging_script import MESSAGES, PIXELS
from tests.programs import sql

READ = """
    base = "--project p --run base"
    rows = storage.get_logs("p", "base")
    result = {
        "runs": ask("list runs --project p")["runs"],
        "loss": ask(f"get metric {base} --metric train/loss")["values"],
        "config": ask(f"get run {base}")["config"],
        "system": ask(f"get system-metric {base}")["system_metrics"],
        "alerts": ask(f"list alerts {base}")["alerts"],
        "reports": ask(f"list reports {base}")["reports"],
        "traces": ask(f"list traces {base}")["traces"],
        "pictures": [row["picture"] for row in rows if "picture" in row],
        "links": storage.get_run_artifacts("p", "base", None),
    }
    trackio.init("p", name="reader", auto_log_cpu=False)
    model = trackio.use_artifact("model:best")
    result["model"] = [model.version, Path(model.download("got"), "weights.txt").read_text()]
    trackio.log({"seen": 1})
    trackio.finish()
"""


def pixels(folder, picture):
    with PIL.Image.open(folder / "media" / picture["file_path"]) as image:
        return image.tobytes()


def test_trackio_reads_a_project_that_stepwell_created(stepwell_folder):
    read = peer.trackio(stepwell_folder, READ)
    assert read["runs"] == ["base", "tuned", "prepare"]
    assert [each["value"] for each in read["loss"]] == [*(1 / n for n in range(1, 6)), "NaN"]
    assert read["config"] == {
        "lr": 0.1,
        "layers": [8, 4],
        "optimizer": {"name": "sgd"},
        "_Group": "g",
    }
    assert read["system"][0]["fan"] == 3
    assert {"title": "Plateau", "level": "info", "step": 7}.items() <= read["alerts"][0].items()
    assert read["reports"][0]["content"] == "# Title"
    assert read["traces"][0]["messages"] == MESSAGES
    assert pixels(stepwell_folder, read["pictures"][0]) == PIXELS.tobytes()
    assert [link["name"] for link in read["links"]["output"]] == ["model"]
    assert read["model"] == ["v0", "w1"]
    assert stepwell.Project("p").run("reader").summary == {"seen": 1}


def test_stepwell_resumes_and_adds_runs_and_trackio_reads_them(foreign_folder, tmp_path):
    (tmp_path / "weights.txt").write_text("w2")
    with stepwell.init("p", "base", {"epochs": 9}, resume="must", auto_log_cpu=False) as run:
        assert run.config["lr"] == 0.1
        run.log({"train/loss": 0.125, "picture": stepwell.Image(PIXELS[::-1])})
        run.log({"chat": stepwell.Trace(MESSAGES[:1])})
        run.alert("Resumed")
        run.log_artifact("weights.txt", name="model", type="model", aliases=["best"])
    with stepwell.init("p", "added", auto_log_cpu=False) as run:
        assert run.use_artifact("data:latest").version == "v0"
        run.log({"train/loss": 2.0})
    read = peer.trackio(foreign_folder, READ)
    assert read["runs"] == ["base", "tuned", "prepare", "added"]
    assert [each["step"] for each in read["loss"]] == [*range(6), 8]
    assert {"lr": 0.1, "epochs": 9, "_Group": "g"}.items() <= read["config"].items()
    assert "_Created" in read["config"]
    assert {alert["title"] for alert in read["alerts"]} == {"Plateau", "Resumed"}
    assert MESSAGES[:1] in [trace["messages"] for trace in read["traces"]]
    assert pixels(foreign_folder, read["pictures"][1]) == PIXELS[::-1].tobytes()
    assert read["model"] == ["v1", "w2"]
    assert sql(foreign_folder / "p.db", "PRAGMA integrity_check") == [("ok",)]


def test_the_two_take_turns_on_one_run(folder):
    turn = """
        trackio.init("p", name="r", resume="allow", auto_log_cpu=False)
        trackio.log({"by": 1})
        trackio.finish()
    """
    for _ in range(2):
        with stepwell.init("p", "r", resume="allow", auto_log_cpu=False) as run:
            run.log({"by": 0})
            run.flush()
            peer.trackio(folder, turn.replace('"r"', '"beside"'))  # while our run is open
        peer.trackio(folder, turn)
    series = stepwell.Project("p").series("r", "by").to_pydict()
    assert (series["step"], series["value"]) == ([0, 1, 2, 3], [0, 1, 0, 1])
    assert stepwell.Project("p").run("beside").row_count == 2


def test_stepwell_follows_trackios_renaming_and_deleting(stepwell_folder):
    project = stepwell.Project("p")
    assert set(project.history()["run_name"].to_pylist()) == {"base", "tuned"}  # now cached
    change = f"""
        storage.rename_run("p", "base", "new")
        storage.delete_run("p", "tuned", "{project.run("tuned").id}")
    """
    peer.trackio(stepwell_folder, change)
    assert [run.name for run in project.runs()] == ["new", "prepare"]
    assert set(project.history()["run_name"].to_pylist()) == {"new"}
    project.export("site", "static")
    copies = json.loads((stepwell_folder.parent / "site" / "stepwell.json").read_text())["copies"]
    endings = sorted(name.partition(".")[2] for name in copies if name.startswith("media/new/6/"))
    assert endings == ["html", "html.txt", "png"]


@pytest.mark.usefixtures("stepwell_folder")
def test_trackio_restores_a_project_from_our_parquet_files(tmp_path):
    stepwell.Project("p").export(tmp_path / "restored")
    for pattern in ("p_alerts.*", "p_stepwell_*"):  # it would take these for projects
        for file in (tmp_path / "restored").glob(pattern):
            file.unlink()
    read = peer.trackio(
        tmp_path / "restored",
        """
        storage.import_from_parquet()
        result = [ask("get run --project p --run base"), ask("list artifacts --project p")]
        """,
    )
    assert (read[0]["num_logs"], read[0]["config"]["lr"]) == (9, 0.1)
    assert {each["name"] for each in read[1]["artifacts"]} == {"model", "data"}
