import pytest
import torch
from accelerate import Accelerator

import stepwell
from stepwell_integrations.accelerate import StepwellTracker
from tests.frameworks.stored import only_run, points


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
