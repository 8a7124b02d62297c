import math
from datetime import datetime

import click
import polars
import pytest

import stepwell

NAN = math.nan


def log_run(name, rows, config=None, project="p", **options):
    with stepwell.init(project, name, config, auto_log_cpu=False, **options) as run:
        for row in rows:
            run.log(row)
    return run


def names(runs):
    return [run.name for run in runs]


@pytest.mark.parametrize(
    ("goal", "metrics"),
    [
        (
            "min",
            "fid_score dice_loss Loss/train val/loss_class_7 log_loss train_loss_epoch val-loss",
        ),
        ("min", "reward_model/loss losses/value_loss error_rate latency_p99 eval/wer nll"),
        ("max", "f1_score macro_f1 valAcc charts/episodic_return rollout/ep_rew_mean mAP50-95"),
        (None, "loss/iou neg_log_loss negLogLoss train/frac_reward_zero_std reward_std std_reward"),
        (None, "loss_scale loss_weight losses/explained_variance grad_acc acc_steps score gloss"),
        (None, "glossary_hit_rate 1-acc -loss exp({loss}) accuracy_drop rewards/rejected lr"),
    ],
)
def test_only_a_name_beyond_doubt_tells_a_goal(goal, metrics):
    assert [each for each in metrics.split() if stepwell.goal_of(each) != goal] == []


def test_an_unknown_goal_is_said_and_marks_nothing_as_best(command, capsys):
    log_run("good", [{"neg_log_loss": -0.1, "loss": 1}])
    log_run("bad", [{"neg_log_loss": -0.9, "loss": 2}])
    board = command("top -p p -m neg_log_loss --json")
    assert (board["goal"], [line["rank"] for line in board["runs"]]) == (None, [None, None])
    told = command("top -p p -m neg_log_loss --goal max --json")
    assert [(line["rank"], line["run"]) for line in told["runs"]] == [(1, "good"), (2, "bad")]
    assert command("top -p p -m loss --json")["goal_from"] == "name"
    assert [each.rank for each in stepwell.Project("p").top("neg_log_loss")] == [None, None]
    assert "not ranked" in capsys.readouterr().err
    for line in ("top --value best", "check --value best", "check --baseline good"):
        with pytest.raises((stepwell.UsageError, click.UsageError), match="--goal"):
            command(f"{line} -p p -m neg_log_loss")
    check = command("check -p p -m loss --baseline good --json")["checks"][-1]
    assert "lower is better, going by its name" in check["detail"]


def test_only_the_main_loss_or_the_ranked_metric_makes_a_run_diverge():
    healthy = [
        {"loss": 0.1, "val/loss_class_7": NAN},
        {"loss": 0.1, "val/dice_loss": NAN, "aux_loss": NAN},
        {"val/loss_class_7": NAN, "loss_scale": math.inf},
        {"glossary_hit_rate": NAN},
        {"policy_loss": 0.1, "value_loss": NAN},
    ]
    diverged = [
        {"nll": NAN},
        {"train/total_loss": math.inf, "aux_loss": 0.1},
        {"loss": 0.1, "val_loss": NAN},
        {"policy_loss": NAN, "value_loss": NAN},
        {"train/mse_loss": NAN, "val/loss": 0.1},
    ]
    for number, row in enumerate(healthy + diverged):
        log_run(str(number), [{"acc": number / 10, **row}])
    project = stepwell.Project("p")
    assert names(project.runs(status="diverged")) == list("56789")
    assert [each.runs[0].name for each in project.top("acc") if each.rank] == list("43210")
    [ranked] = project.top("glossary_hit_rate", "3", goal="max")
    assert (ranked.status, ranked.rank) == ("diverged", None)


def test_top_and_compare_give_one_value(command):
    log_run("other", [{"val/loss": 0.5}])
    with stepwell.init("p", "set", auto_log_cpu=False) as run:
        run.log({"val/loss": 1.0})
        run.summary["val"] = {"loss": 0.1}
    best = command("top -p p -m val/loss --json")["runs"][0]
    assert (best["run"], best["value"], best["step"]) == ("set", 0.1, None)
    assert command("compare set other -p p --json")["metrics"] == {"val/loss": [0.1, 0.5]}


def test_each_kind_of_value():
    log_run("r", [{"loss": value} for value in (3, 1, 8, 4)])
    kinds = ("last", "best", "min", "max", "mean", "first")
    found = [stepwell.Project("p").top("loss", value=kind)[0] for kind in kinds]
    assert [(s.value, s.step) for s in found] == [(4, 3), (1, 1), (1, 1), (8, 2), (4, None), (3, 0)]


def test_settings_match_however_they_are_spelled(command):
    layers = [{"a": 1, "b": 2}], [{"b": 2, "a": 1}]
    log_run("nested", [{"loss": 1}], {"model": {"width": 32}, "lr": "1e-4", "layers": layers[0]})
    log_run("dotted", [{"loss": 3}], {"model.width": 32, "lr": 0.0001, "layers": layers[1]})
    log_run("other", [{"loss": 9}], {"model": {"width": 64}, "lr": "3e-5", "v": "1.10"})
    project, both = stepwell.Project("p"), ["nested", "dotted"]
    for config in ({"model.width": 32}, {"model": {"width": 32}}, {"lr": 1e-4}, {"lr": "1e-04"}):
        assert names(project.runs(config=config)) == both
    for option in ("model.width=32", "lr=0.0001", "lr=1e-4", 'layers=[{"b":2,"a":1}]'):
        assert command(f"list runs -p p --json --config {option}")["runs"] == both
    assert project.runs(config={"v": "1.1"}) == project.runs(config={"v": 1.1}) == []
    assert {"lr", "layers"}.isdisjoint(command("compare nested dotted -p p --json")["config"])
    for key in ("layers", "lr", "model.width"):
        assert [each.value for each in project.top("loss", group_by=key)] == [2, 9]
    ordered = project.runs_table().sort_by("config/lr")
    assert ordered["config/lr"].to_pylist() == [3e-5, 1e-4, 1e-4]


def test_runs_table_keeps_values_exact():
    log_run("a", [{"val": {"loss": 1}, "n": 2**60 + 1}], {"id": "007", "on": True, "x": 2**60 + 1})
    run = log_run("b", [{}, {"val/loss": NAN}], {"id": "7", "x": 0.5, "l": [NAN]}, tags=["t"])
    project = stepwell.Project("p")
    table = polars.from_arrow(project.runs_table()).to_dict(as_series=False)
    assert table.pop("summary/val/loss") == pytest.approx([1, NAN], nan_ok=True)
    assert table.pop("created_at")[1] == datetime.fromisoformat(project.run("b").created_at)
    assert table.pop("last_step") == [each.last_step for each in project.runs()]
    assert table.pop("run_id")[1] == run.id
    assert table == {
        "project": ["p", "p"],
        "run_name": ["a", "b"],
        "status": ["finished", "finished"],
        "diverged": [False, True],
        "group": [None, None],
        "tags": [[], ["t"]],
        "config/id": ["007", "7"],
        "config/on": [True, None],
        "config/x": [str(2**60 + 1), "0.5"],
        "config/l": [None, '["NaN"]'],
        "summary/n": [2**60 + 1, None],
    }
    narrow = project.runs_table("a", keys="val/*").to_pandas()
    assert [name for name in narrow if "summary" in name] == ["summary/val/loss"]
    assert len(project.runs_table([])) == 0
    with pytest.raises(stepwell.NotFoundError, match="'val/loss'"):
        project.runs_table(keys=["val/los"])


def test_several_projects_at_once(command):
    log_run("r", [{"loss": 2}], {"lr": 1}, project="a")
    log_run("r", [{"loss": 1, "acc": 1}], {"lr": 2, "only": 1}, project="b")
    log_run("s", [{"loss": 3}], {"lr": 2}, project="b")
    board = command("top -p a -p b -p a -m loss --json")
    assert board["projects"] == ["a", "b"]
    assert [(r["project"], r["value"]) for r in board["runs"]] == [("b", 1), ("a", 2), ("b", 3)]
    assert command("top -p a -p b -m acc").splitlines()[1].startswith("1\tb\tr\t")
    groups = command("top -p a -p b -m loss --group-by project --value max --json")["groups"]
    assert [(g["config"]["project"], g["runs"]) for g in groups] == [("a", 1), ("b", 2)]
    listed = command("list runs -p a -p b --json")["details"]
    assert [(r["project"], r["name"]) for r in listed] == [("a", "r"), ("b", "r"), ("b", "s")]
    assert command("list runs -p a -p b --config only=1 --json")["runs"] == ["r"]
    assert command("list metrics -p a -p b") == "a\tloss\nb\tacc\nb\tloss\n"
    assert command("list metrics -p a -p b -r s") == "b\tloss\n"
    for kind in ("alerts", "artifacts", "traces", "reports", "system-metrics"):
        assert command(f"list {kind} -p a -p b --json")["projects"] == ["a", "b"]
    counts = command("query project -p a -p b --sql", "SELECT count(*) AS project FROM configs")
    assert counts == "project\tproject:1\na\t1\nb\t2\n"


@pytest.mark.parametrize(
    "line",
    [
        "get run -p a --project=b -r r",
        "top -p a -m loss -macc",
        "list runs -p a --group x --group y",
        "--dir x list projects --dir y",
        "compare x y -p a -p b",
        "status -p a -p b",
        "import x.csv -p a --name x --name y",
    ],
)
def test_no_repeated_option_is_dropped(command, line):
    with pytest.raises(click.UsageError, match="only once"):
        command(line)


def test_scalars_has_what_curves_show_and_all_scalars_the_rest():
    first = log_run("r", [{"a": step, "n": {"b": step}} for step in range(10)])
    log_run("r", [{"a": -6}], resume="must", id=first.id, from_step=6)
    with stepwell.init("p", resume="must", id=first.id, auto_log_cpu=False) as run:
        run.log({"n": {"b": -5}}, step=4)
    log_run("untouched", [{"a": 1}])
    project = stepwell.Project("p")

    def values(source, key):
        sql = f"SELECT value FROM {source} key = '{key}' AND run_name = 'r' ORDER BY step"
        return project.query(sql)["value"].to_pylist()

    assert values("scalars WHERE", "a") == [0, 1, 2, 3, 4, 5, -6]
    assert values("scalars WHERE", "n/b") == [0, 1, 2, 3, -5, 5]
    assert values("all_scalars WHERE hidden AND", "a") == [6, 7, 8, 9]
    assert values("all_scalars WHERE hidden AND", "n/b") == [4, 6, 7, 8, 9]
    assert project.query("SELECT count(*) AS n FROM all_scalars")["n"].to_pylist() == [23]
