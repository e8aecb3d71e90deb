"""Usage: train_lightning.py default|tqdm. Fits a line with that progress bar. CSVLogger writes csv/metrics.csv."""

import sys

import lightning
import torch
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from torch.utils.data import DataLoader, TensorDataset


class Regression(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        loss = torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])
        self.log("train_loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        self.log("val_loss", torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1]), prog_bar=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.03)


def batches(count: int) -> DataLoader:
    inputs = torch.randn(16 * count, 4)
    return DataLoader(TensorDataset(inputs, inputs.sum(1, keepdim=True)), batch_size=16)


lightning.seed_everything(0)
loggers = [CSVLogger("csv", name="", version="")]
if sys.argv[1] == "tqdm":
    trainer = lightning.Trainer(max_epochs=3, log_every_n_steps=1, logger=loggers, callbacks=[TQDMProgressBar()])
else:
    trainer = lightning.Trainer(max_epochs=3, log_every_n_steps=1, logger=[TensorBoardLogger("."), *loggers])
trainer.fit(Regression(), batches(8), batches(2))
