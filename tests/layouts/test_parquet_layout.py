import os

import pyarrow.parquet as pq
import pytest

import stepwell

ENDINGS = """ _system _configs _traces _artifacts _artifact_versions _artifact_aliases
    _run_artifact_links _alerts _stepwell_runs _stepwell_attempts _stepwell_writers
    _stepwell_sections _stepwell_records""".split()  # noqa: SIM905


def column(file, name):
    return pq.read_table(file)[name].to_pylist()


def test_every_table_has_its_file(project):
    written = project.export("out")
    assert sorted(os.listdir("out")) == sorted(f"p{end}.parquet" for end in ["", *ENDINGS])
    assert all(pq.read_metadata(file).num_rows for file in written if "records" not in file.name)
    assert column("out/p_traces.parquet", "key") == ["chat"]
    assert sorted(column("out/p_artifact_aliases.parquet", "alias")) == ["best", "latest", "latest"]
    assert column("out/p_stepwell_attempts.parquet", "status") == ["finished"] * 3


def test_a_table_that_has_emptied_leaves_no_old_rows(project):
    project.export("out")
    project.delete_run("base")
    project.export("out")
    assert column("out/p_traces.parquet", "key") == column("out/p_alerts.parquet", "title") == []


@pytest.mark.parametrize("order", [("m", "m_system"), ("m_system", "m")])
def test_one_project_never_overwrites_anothers_files(order, tmp_path):
    for name in order:
        with stepwell.init(name, auto_log_cpu=False) as run:
            run.log({name: 1})
    stepwell.Project(order[0]).export("out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    with pytest.raises(stepwell.UsageError, match=f"export of project '{order[0]}'"):
        stepwell.Project(order[1]).export("out")
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before
    stepwell.Project(order[0]).export("out")


def test_a_choice_of_runs_narrows_every_table(project):
    project.export("out", runs=["tuned"])
    assert column("out/p.parquet", "run_name") == column("out/p_configs.parquet", "run_name")
    assert pq.read_schema("out/p.parquet").names[7:] == ["train/loss"]
    assert column("out/p_artifacts.parquet", "name") == ["model"]  # which it used
    assert column("out/p_run_artifact_links.parquet", "run_name") == ["tuned"]
    assert column("out/p_stepwell_attempts.parquet", "run_id") == [project.run("tuned").id]
    assert column("out/p_alerts.parquet", "id") == column("out/p_system.parquet", "id") == []


def test_a_choice_of_keys_keeps_the_rows_that_have_them(project):
    project.export("out", keys=["val", "epoch"])
    table = pq.read_table("out/p.parquet")
    assert table.column_names[7:] == ["epoch", "val"]
    assert table["val"].to_pylist() == [*[None] * 5, {"f1": 0.5}]
    assert column("out/p_traces.parquet", "key") == []
    with pytest.raises(stepwell.NotFoundError, match="Did you mean 'epoch'"):
        project.export("out", keys=["epoc"])


def test_traces_can_be_chosen_by_their_key(project):
    project.export("out", keys=["chat"])
    assert column("out/p_traces.parquet", "key") == ["chat"]
