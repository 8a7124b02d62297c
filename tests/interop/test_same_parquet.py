"""Our exports beside Trackio's."""

import json
import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import stepwell

# These differ between any two runs of a script.
IDS_AND_TIMES = {"timestamp", "created_at", "run_id", "producer_run_id", "log_id"}
RANDOM = r"[0-9a-f-]{29,}"


def tables(folder):
    files = Path(folder).rglob("*.parquet")
    return {file.relative_to(folder).as_posix(): pq.read_table(file) for file in files}


def columns(table, without=()):
    """As text, in which NaN equals NaN."""
    return {k: repr(v) for k, v in table.to_pydict().items() if k not in without}


@pytest.mark.usefixtures("trackio_folder")
@pytest.mark.parametrize("format", ["parquet", "static"])
def test_one_database_gives_the_same_files_columns_and_values(by_trackio, format):
    stepwell.Project("p").export("out", format, include="launch")
    theirs, ours = tables(by_trackio.parent / format), tables("out")
    assert len(theirs) == 8
    for name, table in theirs.items():
        assert columns(ours[name]) == columns(table), name
        if layout := (table.schema.metadata or {}).get(b"trackio"):
            assert json.loads(ours[name].schema.metadata[b"trackio"]) == json.loads(layout)


@pytest.mark.usefixtures("trackio_folder")
def test_the_static_documents_have_trackios_fields(by_trackio):
    stepwell.Project("p").export("out", "static")

    def both(name):
        return (
            json.loads(Path(f, name).read_text()) for f in (by_trackio.parent / "static", "out")
        )

    theirs, ours = both("runs.json")
    for their_run, our_run in zip(theirs, ours[:2], strict=True):  # Trackio omits a run with no row
        assert their_run.keys() <= our_run.keys()
        assert all(our_run[key] == their_run[key] for key in their_run.keys() - {"created_at"})
    theirs, ours = both("settings.json")
    assert theirs.keys() == ours.keys()


@pytest.mark.usefixtures("stepwell_folder")
def test_one_script_gives_the_same_columns_and_values(by_trackio):
    stepwell.Project("p").export("out")
    ours = tables("out")
    for name, table in tables(by_trackio.parent / "parquet").items():
        own_notes = {each for each in table.column_names if each[0] == "_" and "configs" in name}
        varying = IDS_AND_TIMES | own_notes | {"run_project"}
        assert set(ours[name].column_names) - own_notes == set(table.column_names) - own_notes
        # Trackio stores no config for a run that logs no row.
        expected, found = (columns(t[: len(table)], varying) for t in (table, ours[name]))
        assert len(ours[name]) == len(table) + ("configs" in name)
        for column, values in expected.items():
            assert re.sub(RANDOM, "", found[column]) == re.sub(RANDOM, "", values), (name, column)
