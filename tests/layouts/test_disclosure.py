"""What an export gives away, and what it brings back."""

import json
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import stepwell
from tests.programs import python, sql

JOB = """
    import platform, stepwell
    platform.node = lambda: "node-17"
    with stepwell.init("p", "r", {"lr": 1}) as run:
        run.log({"loss": 1})
        run.alert("Slow node-17", r"See C:\\Users\\ada\\logs, /home/ada or /scratch/ada/out.txt")
        model = stepwell.Artifact("m", "model", metadata={"checkpoint": "/scratch/ada/last.ckpt"})
        model.add_file(__file__, "model.ckpt")
        run.log_artifact(model)
        open("/nfs/ada lab/data.csv")
"""


def tables(folder):
    return str([pq.read_table(file).to_pylist() for file in Path(folder).rglob("*.parquet")])


def test_hosts_and_folders_are_published_only_if_asked(folder, tmp_path):
    python(JOB, "--note=launched-so", status=1)
    config = json.dumps({"lr": 1, "_Username": "ada", "_Command": "launched-so"})
    sql(folder / "p.db", "UPDATE configs SET config = ?", config)  # as Trackio writes it
    project = stepwell.Project("p")
    launch = project.run("r").provenance
    project.export("whole", "static", include="launch")
    project.export("site", "static")
    for private in ("node-17", "ada", tmp_path.name, "launched-so"):
        assert private in tables("whole")
        assert f"'{private}" not in (shown := tables("site"))
        assert f"/{private}" not in shown
    assert "launched-so" not in shown
    assert '{"checkpoint":".../last.ckpt"}' in shown
    assert r"'Slow <host>', 'text': 'See ...\\logs, ... or .../out.txt'" in shown
    assert "No such file or directory: \\'.../data.csv\\'" in shown
    with project.snapshot() as snapshot:  # from which the page's answers come
        assert snapshot.published().runs[0].error.endswith("'.../data.csv'\n")
    stepwell.import_runs("site", "copy")
    copy = stepwell.Project("copy").run("r")
    assert (copy.config, copy.provenance["python"]) == ({"lr": 1}, launch["python"])
    stepwell.import_runs("site", "p")
    assert project.run("r").provenance == launch
    assert "/nfs/ada lab/" in project.run("r").error


def test_saved_files_are_published_only_if_asked(capsys):
    for name in "ab":
        with stepwell.init("p", id=name) as run:
            Path(run.dir, "settings.yaml").write_text(name)

    def published(**options):
        stepwell.Project("p").export("site", "static", **options)
        return sorted(file.read_text() for file in Path("site").rglob("settings.yaml"))

    assert published(include="files") == ["a", "b"]
    assert published(include="files", runs="b") == ["b"]
    assert published() == []
    assert "Left out 2 saved file(s)" in capsys.readouterr().err


@pytest.mark.parametrize("source", ["node", "lake"])
def test_an_imported_saved_file_follows_its_source_until_it_is_written_here(folder, source):
    copy = folder / "media/p/files/r/model.pt"

    def after_saving(content):
        time.sleep(0.02)  # files' times are coarse
        Path(run.dir, "model.pt").write_text(content)
        run.flush()
        stepwell.Project("p", "node").export("lake", "partitioned")
        notes = stepwell.import_runs(source, "p").notes
        return copy.read_text(), any("differ" in note for note in notes)

    with stepwell.init("p", id="r", dir="node") as run:
        assert after_saving("epoch 1") == ("epoch 1", False)
        assert after_saving("epoch 2") == ("epoch 2", False)
        copy.write_text("my edit")
        assert after_saving("epoch 3") == ("my edit", True)


@pytest.mark.parametrize("to", ["all.csv", "all.jsonl", "csv", "jsonl"])
def test_forks_survive_a_text_export(to):
    parent = None
    for name, first in (("root", 0), ("child", 2), ("grandchild", 4)):
        with stepwell.init("p", name, fork_from=parent and (parent, first - 1)) as run:
            for step in range(first, first + 4):
                run.log({"by": first * 10 + step})
        parent = run.id
    stepwell.Project("p").export(to, to.rpartition(".")[2])
    for _ in range(2):
        stepwell.import_runs(to, "copy")
    copy = stepwell.Project("copy")
    assert [run.name for run in copy.runs()] == ["root", "child", "grandchild"]
    [(key, points)] = copy.points("grandchild").items()
    assert (key, [each["value"] for each in points]) == ("by", [0, 1, 22, 23, 44, 45, 46, 47])
