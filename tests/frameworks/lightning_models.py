"""A tiny model for each Lightning package. Its `mark` is logged, to tell attempts apart."""

import lightning.pytorch
import pytorch_lightning
import torch
from torch.utils.data import DataLoader

QUIET = {
    "accelerator": "cpu",
    "log_every_n_steps": 1,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


def batches(count):
    return DataLoader(torch.ones(4 * count, 2), batch_size=4)


class Steps:
    def prepare(self, lr, mark, fail_at, validation_batches):
        self.layer = torch.nn.Linear(2, 1)
        self.lr, self.mark, self.fail_at = lr, float(mark), fail_at
        self.validation_batches = validation_batches

    def training_step(self, batch, batch_idx):
        if self.global_step == self.fail_at:
            raise RuntimeError("diverged with api_key=abcd1234efgh")
        self.log("mark", self.mark, on_step=True, on_epoch=True)
        return self.layer(batch).square().mean()

    def validation_step(self, batch, batch_idx):
        self.log("val", self.mark, on_step=True, on_epoch=True)

    def test_step(self, batch, batch_idx):
        self.log("test", self.mark, on_step=True, on_epoch=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.lr)

    def train_dataloader(self):
        return batches(2)

    def val_dataloader(self):
        return batches(self.validation_batches)

    def test_dataloader(self):
        return batches(2)


class Model(Steps, lightning.pytorch.LightningModule):
    def __init__(self, lr: float = 0.1, mark=1, fail_at=-1, validation_batches=2):
        super().__init__()
        self.save_hyperparameters()
        self.prepare(lr, mark, fail_at, validation_batches)


class StandaloneModel(Steps, pytorch_lightning.LightningModule):
    def __init__(self, lr: float = 0.1, mark=1, fail_at=-1, validation_batches=2):
        super().__init__()
        self.save_hyperparameters()
        self.prepare(lr, mark, fail_at, validation_batches)
