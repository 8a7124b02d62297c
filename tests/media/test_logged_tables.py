import pytest

import stepwell


def log(run, step, rows, columns=("prompt", "reward")):
    run.log({"eval": {"answers": stepwell.Table(list(columns), rows)}}, step)


def test_tables_are_read_across_steps_attempts_and_forks():
    with stepwell.init("p", "a") as run:
        log(run, 0, [["hi", 1], ["bye", 0]])
        log(run, 1, [["replaced", 0]])
        run.log({"eval": {"answers": stepwell.Markdown("not a table")}}, 2)
    with stepwell.init("p", "a", resume="must", from_step=1) as run:
        log(run, 1, [["hi", 0.5]])
    with stepwell.init("p", "b", fork_from=("a", 0)) as run:
        log(run, 1, [["hi", 7]], ["prompt", "step"])
        log(run, 2, [])
    project = stepwell.Project("p")
    found = project.logged_table("eval/answers").drop_columns("run_id")
    assert list(zip(*found.to_pydict().values(), strict=True)) == [
        ("a", 0, "hi", 1, None),
        ("a", 0, "bye", 0, None),
        ("a", 1, "hi", 0.5, None),
        ("b", 0, "hi", 1, None),
        ("b", 0, "bye", 0, None),
        ("b", 1, "hi", None, 7),
    ]
    assert found.column_names[-1] == "table/step"
    assert project.logged_table("eval/answers", "a").num_rows == 3
    with pytest.raises(stepwell.NotFoundError, match="'eval/answers'"):
        project.logged_table("answers")
