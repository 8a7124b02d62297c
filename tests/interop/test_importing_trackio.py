import pytest

import stepwell
from tests import strategies
from tests.importers.stored import TRACKIO_PARTS, contents, files, imported, names, rows
from tests.interop import peer


@pytest.mark.parametrize("source", ["data", "parquet", "static"])
def test_what_trackio_wrote_or_exported_arrives(by_trackio, folder, source):
    imported(by_trackio.parent / source)
    parts = [part for part in TRACKIO_PARTS if source == "data" or part != "alerts"]
    assert strategies.same(contents(folder, parts=parts), contents(by_trackio, parts=parts))
    assert names() == ["base", "prepare", "tuned"]
    assert stepwell.Project("p").run("base").group == "g"
    if source == "data":
        assert files(folder, "media/p/files") == files(by_trackio, "media/p/files") != {}
        assert stepwell.Project("p").artifact("model:best").download()


def test_the_documented_schema_is_imported(documented_folder):
    stepwell.import_runs(documented_folder, "p", dir="laptop")
    ours, theirs = (stepwell.Project("p", place) for place in ("laptop", documented_folder))
    assert ours.history().to_pylist()[0] == theirs.history().to_pylist()[0]
    assert [(run.id, run.row_count) for run in ours.runs()] == [
        (run.id, run.row_count) for run in theirs.runs()
    ]


def test_rows_in_the_inbox_arrive(tmp_path, monkeypatch):
    source = """
        import os
        os.environ["TRACKIO_STORAGE_MODE"] = "jsonl"
        trackio.init("my project", name="nfs", config={"lr": 1}, auto_log_cpu=False)
        trackio.log({"x": 1})
        trackio.log({"x": 2})
        trackio.alert("Hot")
        trackio.fragments.import_inbox_dir = lambda *args: 0
        trackio.finish()
    """
    peer.trackio(tmp_path / "cluster", source)
    assert list(tmp_path.glob("cluster/inbox/*/*.jsonl"))
    imported("cluster")
    assert rows("nfs") == [(0, {"x": 1}), (1, {"x": 2})]
    assert stepwell.Project("p").run("nfs").config == {"lr": 1}
    assert len(stepwell.Project("p").alerts()) == 1
