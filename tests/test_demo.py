import os
import subprocess
import sys

import numpy as np
import PIL.Image
import pyarrow.parquet as pq

import stepwell


def shell(command):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return subprocess.check_output(command, shell=True, env={**os.environ, "PATH": path}, text=True)


def test_the_demo_trains_exports_and_suggests_commands_that_work():
    output = shell("stepwell demo --dir 'my runs' --to 'my tables'")
    project = stepwell.Project("demo", "my runs")
    best = project.top("val/accuracy", project.runs(tag="sweep"))[0].runs[0]
    assert output.splitlines()[2].startswith(f"{best.name}\t")
    assert project.run("test-best").summary["test/accuracy"] > 0.9
    assert project.artifact("model:best").metadata["accuracy"] == best.summary["val/accuracy"]
    assert best.name in project.reports()[0]["content"]
    picture = PIL.Image.open(project.dir / "media" / best.summary["decision regions/file_path"])
    assert len(np.unique(np.asarray(picture).reshape(-1, 3), axis=0)) > 100

    [diverged] = project.runs(status="diverged")
    assert diverged.config["precision"] == "float16"
    [resumed] = [run for run in project.runs() if len(run.attempts) > 1]
    assert "PreemptedError" in resumed.attempts[0].error
    assert project.series(resumed, "train/loss")["step"].to_pylist() == list(range(1001))
    [failed] = project.runs(status="failed")
    assert "could not broadcast" in failed.error
    assert (project.run("anneal").parent_id, project.run("anneal").fork_step) == (best.id, 600)
    assert [each.setting for each in project.importance("val/accuracy") if each.matters] == ["lr"]
    answers = project.logged_table("completions", best).to_pandas().groupby("step")
    assert answers["prompt"].apply(tuple).nunique() == 1
    assert answers["reward"].mean()[0] < 0.6 < answers["reward"].mean()[1000]
    assert {trace["metadata"]["model"] for trace in project.traces()} == {best.name}
    assert [move["alias"] for move in project.alias_moves("model")].count("best") == 2
    views = project.section("views")
    assert "leads the sweep" in views[f"view:{views['default']}"]["note"]
    rows = pq.read_table("my tables/demo.parquet").num_rows
    assert rows == sum(run.row_count for run in project.runs())

    *commands, last = [line for line in output.partition("Try")[2].splitlines() if line[:1] == " "][
        1:
    ]
    assert last == "  stepwell show --project demo --dir 'my runs'"
    assert len(commands) >= 3
    assert all(map(shell, commands))
