"""What scripts written for W&B do to a run besides logging."""

import os
from datetime import timedelta
from pathlib import Path

import pytest

import stepwell
from tests.programs import python, sql


def test_each_run_has_a_folder_of_its_own(folder):
    places = []
    for name in ("a", "b"):
        with stepwell.init("p", id=f"../{name}") as run:
            Path(file := run.dir + "/model.pt").write_text(name)
            assert run.save(file) == run.save(os.path.join(run.dir, "*.pt")) == [file]
            places.append(Path(file))
    stepwell.Project("p").gc(older_than=0)
    assert sorted((folder / "media/p/files").rglob("*.pt")) == places
    assert [place.read_text() for place in places] == ["a", "b"]


def test_an_assigned_name_tags_and_summary_survive_a_kill(folder):
    script = """
        import os, stepwell as wandb
        wandb.init(project="p", tags=["a", "b"])
        wandb.log({"x": 1}); wandb.run.flush(); wandb.log({"x": 2})
        wandb.run.name = "better"
        wandb.run.tags += ("c",)
        wandb.run.tags = [tag for tag in wandb.run.tags if tag != "a"]
        wandb.run.summary.best = wandb.run.summary.x
        wandb.log({"x": 3})
        os.kill(os.getpid(), 9)
    """
    python(script, status=-9)
    run = stepwell.Project("p").run("better")
    assert (run.tags, run.summary) == (("b", "c"), {"x": 3, "best": 2})
    assert sql(folder / "p.db", "SELECT run_name FROM metrics") == [("better",)] * 3


def test_a_disabled_run_keeps_and_sends_nothing(folder, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("STEPWELL_SERVER_URL", "would be refused as an address")
    done = python("""
        import stepwell as wandb
        wandb.init(project="p", mode="disabled", id="a", resume="must", config={"lr": 1})
        wandb.log({"x": wandb.config.lr, "page": wandb.Html("<p>")})
        wandb.alert("Unheard")
    """)
    assert (done.stderr, folder.exists(), os.listdir(scratch)) == ("", False, [])
    stepwell.init("p", mode="offline").finish()
    assert len(stepwell.Project("p").runs()) == 1
    with pytest.raises(stepwell.UsageError, match="not 'disable'"):
        stepwell.init("p", mode="disable")


def test_wait_duration_thins_alerts_of_one_title():
    with stepwell.init("p"):
        for title, wait in [("a", 300), ("a", timedelta(minutes=5)), ("b", 300), ("a", 1e-9)]:
            stepwell.alert(title, wait_duration=wait)
    assert [alert.title for _, alert in stepwell.Project("p").alerts()] == ["a", "b", "a"]


def test_calls_without_a_meaning_here_pass_or_say_what_to_use():
    settings = stepwell.Settings(start_method="fork")
    with stepwell.init("p", name="a", id=stepwell.util.generate_id(), settings=settings) as run:
        run.log_code(".")
        stepwell.unwatch()
    with pytest.raises(AttributeError, match=r"stepwell\.Project"):
        stepwell.Api()
    with pytest.raises(stepwell.UsageError, match=f"'a' has ended.*id='{run.id}'"):
        stepwell.log({"x": 1})
