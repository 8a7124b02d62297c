from pathlib import Path

from tests.frameworks.stored import only_run, runs
from tests.programs import python

CONFIG = """
lr: 0.1
twice: ${lr}
api_key: null
hydra:
  job:
    name: train
    chdir: true
  callbacks:
    stepwell:
      _target_: stepwell_integrations.hydra.StepwellCallback
      project: p
      tags: [sweep]
"""
SCRIPT = """
    import hydra, stepwell

    @hydra.main(".", "config", version_base=None)
    def main(config):
        stepwell.log({"loss": 1 / config.lr})

    main()
"""


def test_a_multirun_is_a_group_of_jobs_named_by_their_overrides():
    Path("config.yaml").write_text(CONFIG)
    python(SCRIPT, "--multirun", "lr=0.5,0,2", "api_key=abcd1234efgh5678", status=1)
    assert [(run.name, run.status, run.config["twice"], run.summary) for run in runs()] == [
        ("lr=0.5", "finished", 0.5, {"loss": 2}),
        ("lr=0", "failed", 0, {}),
        ("lr=2", "finished", 2, {"loss": 0.5}),
    ]
    [group] = {run.group for run in runs()}
    assert Path(group, "multirun.yaml").is_file()
    assert "ZeroDivisionError" in runs()[1].error


def test_a_single_job_has_no_group():
    Path("config.yaml").write_text(CONFIG)
    python(SCRIPT)
    run = only_run()
    assert (run.name, run.group, run.tags) == ("train", None, ("sweep",))
    assert run.config == {"lr": 0.1, "twice": 0.1, "api_key": None}
