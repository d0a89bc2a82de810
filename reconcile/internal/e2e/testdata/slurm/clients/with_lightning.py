"""Trains on two nodes. In its first run it waits to be signalled, and Lightning then saves and requeues the job."""
import os
import pathlib
import time

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)

    def on_train_start(self):
        with open(f"rank-{self.global_rank}", "a") as record:
            print("node", self.trainer.node_rank, "of", self.trainer.world_size, "resumed" if self.global_step else "fresh", file=record)

    def training_step(self, batch):
        self.trainer.should_stop = "SLURM_RESTART_COUNT" in os.environ
        # Lightning's handler deadlocks unless all ranks run it between the same two steps.
        while self.global_step == 3 and not self.trainer.should_stop:
            pathlib.Path(f"training-{self.global_rank}").touch()
            time.sleep(0.05)
        return self.layer(batch).square().mean()


trainer = lightning.Trainer(accelerator="cpu", devices=1, num_nodes=2, strategy="ddp", max_epochs=-1, logger=False, enable_progress_bar=False)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(10_000, 1)))
