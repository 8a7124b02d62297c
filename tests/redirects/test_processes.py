"""How a redirect reaches a process and those below it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import stepwell
from stepwell_integrations.redirects import environment
from tests.frameworks.stored import only_run, points, runs
from tests.programs import cli, python
from tests.redirects.redirected import redirected


def test_an_unknown_name_is_refused():
    with pytest.raises(stepwell.UsageError, match=r"'wanb'.*wandb, trackio, tensorboard"):
        environment(["wandb", "wanb"])
    with pytest.raises(stepwell.UsageError, match="wandb"):
        stepwell.redirect("wanb")
    assert environment([]) == {}


def test_children_of_every_kind_are_redirected_and_the_users_sitecustomize_runs(monkeypatch):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("MARK = 7")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))
    python("""
        import multiprocessing, subprocess, sys
        import stepwell

        CODE = "import sitecustomize, wandb; wandb.init(project='p', name=%r)"
        CODE += "; wandb.log({'x': sitecustomize.MARK})"
        if __name__ == "__main__":
            stepwell.redirect("wandb")
            exec(CODE % "parent")
            subprocess.run(["sh", "-c", '"$0" -c "$1"', sys.executable, CODE % "shell"], check=True)
            for method in ("spawn", "fork"):
                context = multiprocessing.get_context(method)
                child = context.Process(target=exec, args=[CODE % method])
                child.start()
                child.join()
    """)
    found = {run.name: (run.status, run.summary) for run in runs()}
    assert found == dict.fromkeys(("parent", "shell", "spawn", "fork"), ("finished", {"x": 7}))


def test_the_one_command():
    Path("train.py").write_text("import wandb; wandb.init(project='p'); wandb.log({'x': 1})")
    cli("run", "--redirect", "wandb,tensorboard", "--", sys.executable, "train.py")
    assert (only_run().status, only_run().summary) == ("finished", {"x": 1})
    assert "'wanb'" in cli("run", "--redirect", "wanb", "--", "true", status=None).stderr


def test_a_process_that_imports_no_tracker_does_not_load_stepwell():
    redirected("import sys; assert 'stepwell' not in sys.modules", "wandb", "tensorboard")


def test_a_python_without_stepwell_says_so_and_keeps_the_real_client_offline():
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    Path("wandb.py").write_text(
        "from os import getenv\n"
        "print(*map(getenv, ['WANDB_MODE', 'WANDB_BASE_URL', 'RAY_RUNTIME_ENV_HOOK']))"
    )
    done = subprocess.run(
        ["bare/bin/python", "-c", "import wandb"],
        env={**os.environ, **environment(["wandb"])},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "dryrun http://127.0.0.1:0 None\n")
    assert "wandb is not redirected" in done.stderr


def test_names_that_were_imported_before_the_redirect_follow_it():
    Path("wandb.py").write_text("run = None\ndef init(**options): 1 / 0\ndef log(row): 1 / 0")
    python("""
        import wandb as renamed
        from wandb import init
        import stepwell

        held = [renamed]
        stepwell.redirect("wandb")
        init(project="p")
        renamed.log({"x": 1})
        held[0].log({"x": 2})
    """)
    assert points(only_run(), "x") == [(0, 1), (1, 2)]
