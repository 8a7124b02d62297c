import pytest

import stepwell


@pytest.mark.parametrize(
    "ask",
    [
        lambda project: project.series("r", None),
        lambda project: project.series("r", 5),
        lambda project: project.series("r", "loss", steps=5),
        lambda project: project.points("r", steps=("a", 1)),
        lambda project: project.history(keys=[1]),
        lambda project: project.runs(config="lr"),
        lambda project: project.anomalies("r", threshold="x"),
        lambda project: project.anomalies("r", from_step="x"),
    ],
)
def test_an_argument_of_the_wrong_type_is_a_usage_error(ask):
    with stepwell.init("p", "r") as run:
        run.log({"loss": 1})
    with pytest.raises(stepwell.UsageError):
        ask(stepwell.Project("p"))


def test_a_setting_is_one_column_however_it_is_spelled(command):
    for name, config in (("a", {"model.width": 8, "lr": 1}), ("b", {"model": {"width": 8}})):
        stepwell.init("p", name, config=config).finish()
    table = stepwell.Project("p").runs_table()
    assert table.select([9, 10]).to_pydict() == {
        "config/model.width": [8, 8],
        "config/lr": [1, None],
    }
    assert command("compare a b -p p --json")["config"] == {"lr": [1, None]}
