"""A model that records what Lightning gives it, and a quiet Trainer."""

import logging

import lightning
import torch

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)


class Recorder(lightning.LightningModule):
    """Keeps each step's ids, by the trainer's epoch."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.trained, self.validated = {}, {}

    def training_step(self, batch, _):
        self.trained.setdefault(self.current_epoch, []).append(batch.ids.tolist())
        return self.weight.sum()

    def validation_step(self, batch, _):
        if not self.trainer.sanity_checking:
            self.validated.setdefault(self.current_epoch, []).append(batch.ids.tolist())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


def trainer(**options):
    quiet = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    return lightning.Trainer(accelerator="cpu", **dict.fromkeys(quiet, False) | options)
