import pytest
import torch
from accelerate import Accelerator

import stepwell
from stepwell_integrations.accelerate import StepwellTracker
from tests.frameworks.stored import only_run, points, runs


def test_by_name():
    accelerator = Accelerator(cpu=True, log_with="stepwell")
    accelerator.init_trackers("p", {"lr": 0.5}, init_kwargs={"stepwell": {"name": "a"}})
    accelerator.log({"loss": torch.tensor(2.0)}, step=5)
    accelerator.log({"loss": 1.0})
    assert accelerator.get_tracker("stepwell", unwrap=True) is stepwell.run
    accelerator.end_training()
    run = only_run()
    assert (run.name, run.status, run.config) == ("a", "finished", {"lr": 0.5})
    assert points(run, "loss") == [(5, 2.0), (6, 1.0)]


def test_an_instance_starts_late_and_records_a_failure(folder):
    accelerator = Accelerator(cpu=True, log_with=StepwellTracker("p"))
    assert not folder.exists()
    accelerator.init_trackers("unused")

    def train():
        try:
            raise ValueError("diverged")
        finally:
            accelerator.end_training()

    with pytest.raises(ValueError, match="diverged"):
        train()
    assert (only_run().status, "diverged" in only_run().error) == ("failed", True)


def test_the_users_run_is_left_open():
    run = stepwell.init("p")
    accelerator = Accelerator(cpu=True, log_with="stepwell")
    accelerator.init_trackers("p")
    accelerator.log({"loss": 1.0})
    accelerator.end_training()
    assert run.flush()
    assert (only_run().status, only_run().summary) == ("running", {"loss": 1.0})


@pytest.mark.parametrize("by_name", [True, False])
@pytest.mark.parametrize("ends", [True, False])
def test_folds_with_one_accelerator_get_a_run_each(by_name, ends):
    accelerator = Accelerator(cpu=True, log_with="stepwell" if by_name else StepwellTracker("p"))
    for fold in range(3):
        accelerator.init_trackers("p", {"fold": fold})
        for step in range(2):
            accelerator.log({"loss": fold}, step=step)
        if ends or fold == 2:
            accelerator.end_training()
    found = [(run.status, run.config["fold"], points(run, "loss")) for run in runs()]
    assert found == [("finished", fold, [(0, fold), (1, fold)]) for fold in range(3)]
