"""W&B's own calls, made by an unedited script."""

from pathlib import Path

import stepwell
from stepwell_integrations.redirects.wandb.api import Api
from tests.frameworks.stored import only_run, points, runs
from tests.redirects.redirected import redirected
from tests.servers import serve


def test_the_variables_are_followed_and_arguments_come_first():
    variables = {"PROJECT": "p", "NAME": "n", "RUN_ID": "abc", "RUN_GROUP": "g", "TAGS": "a,b"}
    variables = {f"WANDB_{name}": value for name, value in variables.items()}
    script = """
        import wandb
        assert wandb.login(key="none")
        wandb.init(entity="team", dir="scratch", config={"lr": 0.1}, notes=%r)
        wandb.log({"x": wandb.run.step})
    """
    done = redirected(script % None, **variables, WANDB_NOTES="first")
    assert len(done.stderr.splitlines()) == 1
    assert only_run().notes == "first"
    redirected(script % "given", **variables, WANDB_NOTES="second", WANDB_RESUME="must")
    redirected(script % None, **variables, WANDB_MODE="disabled")
    run = only_run()
    assert (run.id, run.name, run.group, run.tags) == ("abc", "n", "g", ("a", "b"))
    assert (run.notes, run.config, points(run, "x")) == ("given", {"lr": 0.1}, [(0, 0), (1, 1)])


def test_runs_and_steps_follow_wandbs_rules():
    redirected("""
        import threading, wandb
        for _ in range(2):  # resuming goes by id, never by name
            run = wandb.init(project="p", name="same", resume="allow", reinit=True)
        assert wandb.init(project="other") is run
        wandb.log({"a": 1}, step=5)
        wandb.log(data={"b": 2})
        thread = threading.Thread(target=wandb.log, args=[{"c": 3}])
        thread.start(); thread.join()
        wandb.finish()
        assert wandb.run is None
        with wandb.init(project="p", id="moved", resume="must"):
            raise SystemExit(3)
    """, status=3)  # fmt: skip
    first, second, third = runs()
    assert [points(second, key) for key in "abc"] == [[(5, 1)], [(5, 2)], [(6, 3)]]
    assert (first.name, first.status, third.id, third.status) == (
        "same",
        "finished",
        "moved",
        "failed",
    )


def test_what_is_not_supported_warns_once_and_training_goes_on():
    done = redirected("""
        import numpy, wandb, wandb.sdk.lib.anything
        from wandb.errors import CommError
        from wandb.sdk.wandb_run import Run

        def hinted(run: wandb.sdk.wandb_run.Run | None, graph: wandb.Graph | None): ...

        wandb.log({"early": 1})
        run = wandb.init(project="p", monitor_gym=True, brand_new=1)
        assert isinstance(run, Run)
        for step in range(3):
            wandb.watch(object(), log="all")
            run.link_artifact("a", "b").wait()
            run.log_artifact("missing.pt")
            table = wandb.Table(["x", "y"], [[1, 2]], novelty=True)
            assert list(table.iterrows()) == [(0, [1, 2])] and wandb.config._items == {}
            table.add_computed_columns(len)
            wandb.log({
                "loss": step,
                "molecule": wandb.Molecule.from_smiles("C"),
                "curve": wandb.plot.line(table, "x", "y"),
                "picture": wandb.Image(numpy.eye(2), "L", "seen"),
                "sound": wandb.Audio(numpy.zeros(9), 8000, "heard"),
            })
    """)
    lines = done.stderr.splitlines()
    assert len(lines) == len(set(lines))
    named = "log() monitor_gym brand_new watch link_artifact missing.pt novelty computed smiles"
    assert [word for word in named.split() if word not in done.stderr] == []
    run = only_run()
    assert (run.status, points(run, "loss")) == ("finished", [(0, 0), (1, 1), (2, 2)])
    assert run.summary["curve/_value"] == [{"x": 1, "y": 2}]
    assert run.summary["picture/caption"] == "seen"
    assert run.summary["sound/caption"] == "heard"


def test_files_go_out_and_come_back(folder):
    redirected("""
        from pathlib import Path
        import wandb

        with wandb.init(project="p", id="one") as run:
            Path("train.log").write_text("early")
            wandb.save("train.log")
            Path("train.log").write_text("final")
            artifact = wandb.Artifact("model-out/a b", "model", incremental=False)
            artifact.add_file("train.log", policy="immutable")
            run.log_artifact(artifact, aliases=["best"]).wait()
            run.log_model("train.log", "weights")
        with wandb.init(project="q") as run:
            assert wandb.restore("train.log", "team/p/one").read() == "final"
            assert Path(run.use_model("team/p/weights:latest")).read_text() == "final"
        api = wandb.Api()
        best = api.artifact("team/p/model-out-a-b:best")
        assert Path(best.get_entry("train.log").download()).read_text() == "final"
        best.download(root="got", allow_missing_references=False)
        assert [run.state for run in api.runs("team/p")] == ["finished"]
    """)
    assert Path("got/train.log").read_text() == "final"
    assert [each["name"] for each in stepwell.Project("p").artifacts()] == [
        "model-out-a-b",
        "weights",
    ]


def test_trackio_is_redirected_and_publishes_nothing():
    done = redirected("""
        import trackio
        from trackio import context_vars

        for name in "ab":
            run = trackio.init("p", name, space_id="someone/space", config={"lr": 1})
            trackio.config.update({"n": name}, allow_val_change=True)
            trackio.log({"x": 1}, step=4)
            run.log({"x": 2})
        assert context_vars.current_run.get() is run and context_vars.current_space_id.get() is None
        assert trackio.sync(project="p", sdk="static") is None
    """, "trackio")  # fmt: skip
    assert done.stderr.count("space_id") == 1
    assert [(run.config, run.status, points(run, "x")) for run in runs()] == [
        ({"lr": 1, "n": name}, "finished", [(4, 1), (5, 2)]) for name in "ab"
    ]


def test_a_confusion_matrix_is_stored_as_its_counts():
    redirected("""
        import numpy, wandb
        wandb.init(project="p")
        probs = numpy.array([[0.9, 0.1], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
        chart = wandb.plot.confusion_matrix(probs, [0, 0, 1, 1], class_names="ab", title="t")
        wandb.log({"matrix": chart})
    """)
    assert [tuple(row.values()) for row in only_run().summary["matrix/_value"]] == [
        *(("a", "a", 1), ("a", "b", 1), ("b", "a", 0), ("b", "b", 2))
    ]


def test_the_config_has_its_defaults_file_and_its_copies_have_attributes():
    Path("config-defaults.yaml").write_text(
        "wandb_version: 1\nlr: {desc: rate, value: 0.5}\nsizes: {value: [1]}\nseed: {value: 1}"
    )
    redirected("""
        import copy, wandb
        wandb.init(project="p", config={"seed": 2})
        deep, shallow = copy.deepcopy(wandb.config), copy.copy(wandb.config)
        deep.sizes.append(2)
        shallow.lr = 9
        assert (deep.lr, deep.sizes, shallow.lr, shallow.seed) == (0.5, [1, 2], 9, 2)
    """)
    assert only_run().config == {"lr": 0.5, "sizes": [1], "seed": 2}


def test_the_api_gives_a_row_for_each_step():
    with stepwell.init("p", id="one") as run:
        for step in range(600):
            run.log({"loss": step / 2}, step)
        run.log({"step": 1}, 3)
    [listed], run = Api().runs("team/p"), Api().run("team/p/one")
    history = listed.history()
    assert history["loss"].tolist() == [step / 2 for step in range(600)]
    assert history["_step"].tolist() == list(range(600))
    assert history["_runtime"].between(0, 60).all()
    assert run.history(keys=["step"], pandas=False) == [{"_step": 3, "step": 1}]
    assert list(run.scan_history(["loss"], min_step=2, max_step=4)) == [{"loss": 1}, {"loss": 1.5}]


PROMOTE = """
    from pathlib import Path
    import wandb

    with wandb.init(project="p") as run:
        for text in "abc":
            Path("w").write_text(text)
            model = wandb.Artifact("model", "model")
            model.add_file("w")
            if text == "c":
                model.save()
            else:
                run.log_artifact(model, aliases=["production"]).wait()
        model.aliases += ["newest"]
        model.save()
    with wandb.init(project="p") as run:
        first = wandb.Api().artifact("team/p/model:v0")
        first.aliases.append("production")
        first.save()
"""


def test_saving_an_artifact_moves_the_aliases_that_were_added():
    done = redirected(PROMOTE)
    assert [line for line in done.stderr.splitlines() if "Started" not in line] == []
    project = stepwell.Project("p")
    found = [project.artifact(f"model:{alias}").version for alias in ("production", "newest")]
    assert found == ["v0", "v2"]


def test_saving_an_artifact_of_a_server_moves_the_alias_there(tmp_path):
    Path("w").write_text("first")
    with stepwell.init("p", dir=tmp_path / "team") as run:
        run.log_artifact("w", "model")
    script = """
        import wandb
        model = wandb.init(project="p").use_artifact("model:v0")
        model.aliases.append("production")
        model.metadata["approved"] = True
        model.save()
    """
    with serve(tmp_path / "team") as server:
        done = redirected(script, STEPWELL_SERVER_URL=server.url)
    assert stepwell.Project("p", tmp_path / "team").artifact("model:production").version == "v0"
    assert "leaves a version's metadata" in done.stderr
