import shutil
from pathlib import Path

import pytest

import stepwell


def contents(project):
    runs = [(r.id, r.name, r.status, r.group, r.config, r.row_count) for r in project.runs()]
    alerts = [alert for _, alert in project.alerts()]
    return repr([runs, alerts, project.history().to_pydict(), project.traces()])


@pytest.mark.parametrize("kind", ["dataset", "space"])
def test_a_project_comes_back_whole(project, kind):
    stepwell.sync("p", **{f"{kind}_id": "me/runs"})
    for _ in range(2):
        stepwell.import_runs(f"hf://{kind}s/me/runs", "p", dir="elsewhere")
    copy = stepwell.Project("p", "elsewhere")
    assert contents(copy) == contents(project)
    for key in ("picture/file_path", "page/file_path"):
        path = Path("media", copy.run("base").summary[key])
        assert (copy.dir / path).read_bytes() == (project.dir / path).read_bytes()
    assert Path(copy.artifact("model:best").download("got"), "weights.txt").read_text() == "w1"


def test_a_second_machine_pulls_before_it_can_publish(project, folder):
    stepwell.sync("p", dataset_id="me/runs")
    shutil.rmtree(folder)
    with stepwell.init("p", "new") as run:
        run.log({"x": 1})
    with pytest.raises(stepwell.UsageError, match="3 run"):
        stepwell.sync("p", dataset_id="me/runs")
    stepwell.import_runs("hf://datasets/me/runs", "p")
    stepwell.sync("p", dataset_id="me/runs")
    stepwell.import_runs("hf://datasets/me/runs", "all")
    assert [r.name for r in stepwell.Project("all").runs()] == ["base", "tuned", "prepare", "new"]


@pytest.mark.parametrize(
    ("source", "words"), [("hf://me/runs", "hf://datasets/USER"), ("hf://datasets/me/x", "404")]
)
def test_a_wrong_name_is_explained(source, words):
    with pytest.raises(stepwell.StepwellError, match=words):
        stepwell.import_runs(source, "p")
