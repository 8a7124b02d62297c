import hashlib
import json
import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import stepwell
from tests.programs import python, sql

DIGEST = hashlib.sha256(b"w1").hexdigest()
BLOB = f"artifacts/blobs/sha256/{DIGEST[:2]}/{DIGEST}"


def files(folder="site"):
    return {p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file()}


def test_the_layout_holds_tables_documents_media_and_blobs(project):
    project.export("site", "static", include="files")
    tables = "system_metrics configs traces alerts artifacts artifact_versions artifact_aliases"
    for table in [*tables.split(), "run_artifact_links"]:
        assert pq.read_metadata(f"site/aux/{table}.parquet").num_rows
    assert {"color_palette", "plot_order"} <= json.loads(
        Path("site/settings.json").read_text()
    ).keys()
    [picture] = pq.read_table("site/metrics.parquet")["picture"].drop_null().to_pylist()
    copy = Path("site/media", picture["file_path"].removeprefix("p/"))
    assert copy.read_bytes() == (project.dir / "media" / picture["file_path"]).read_bytes()
    saved = Path("site/media/files", project.run("base").id, "weights.txt")
    assert Path("site", BLOB).read_text() == saved.read_text() == "w1"
    Path("site", BLOB).write_text("edited")
    assert Path(project.artifact("model").download("got"), "weights.txt").read_text() == "w1"


def test_runs_are_listed_with_their_status():
    python("import os, stepwell; stepwell.init('p', 'killed').log({'x': 1}, 5); os._exit(0)")
    with pytest.raises(ZeroDivisionError), stepwell.init("p", "raised", tags=["t"]):
        1 / 0  # noqa: B018
    with stepwell.init("p", "live") as run:
        run.flush()
        stepwell.Project("p").export("site", "static")
    runs = json.loads(Path("site/runs.json").read_text())
    assert [(r["name"], r["status"], r["last_step"], r["log_count"], r["tags"]) for r in runs] == [
        ("killed", "crashed", 5, 1, []),
        ("raised", "failed", None, 0, ["t"]),
        ("live", "running", None, 0, []),
    ]
    attempts = pq.read_table("site/aux/stepwell_attempts.parquet")
    assert sorted(attempts["status"].to_pylist()) == ["crashed", "failed", "running"]


def test_a_later_export_copies_only_changes_and_withdraws_what_is_left_out(project):
    project.export("site", "static")
    Path("site/media/mine.txt").write_text("kept")
    inode = os.stat(f"site/{BLOB}").st_ino
    project.export("site", "static", runs=["tuned"])
    assert os.stat(f"site/{BLOB}").st_ino == inode
    assert {name for name in files() if name.startswith("media/")} == {"media/mine.txt"}
    assert not any(b"Plateau" in Path("site", name).read_bytes() for name in files())


def test_a_choice_of_keys_takes_only_their_media(project):
    project.export("site", "static", keys=["picture"])
    assert [Path(name).suffix for name in files() if name.startswith("media/")] == [".png"]


def test_a_folder_with_other_contents_is_refused(project, folder):
    stepwell.init("other").finish()
    stepwell.Project("other").export("theirs", "static")
    Path("settings.json").write_text("{}")
    refusals = {"theirs": "project 'other'", ".": "not from an export", folder: "data folder"}
    for place, words in refusals.items():
        with pytest.raises(stepwell.UsageError, match=words):
            project.export(place, "static")
    assert Path("settings.json").read_text() == "{}"


def test_a_row_cannot_bring_in_a_file_from_outside_the_project(project, folder, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("private")
    (folder / "media/p/link.txt").symlink_to(tmp_path / "notes.txt")
    for path in ("p/../../../notes.txt", f"p/{tmp_path}/notes.txt", "p/link.txt", "p/gone.png"):
        row = json.dumps({"photo": {"_type": "trackio.image", "file_path": path}})
        columns = "run_id, timestamp, run_name, step, metrics"
        sql(folder / "p.db", f"INSERT INTO metrics ({columns}) VALUES ('r', 't', 'r', 0, ?)", row)
    project.export("site", "static")
    assert not any(Path("site", name).read_bytes() == b"private" for name in files())
    assert "Left out 4 file(s)" in capsys.readouterr().err
