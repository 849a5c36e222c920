"""Checkouts of projects that ran in their day, and fail today."""

import os
from pathlib import Path

from real.environments import UV, call

LATE_SCHEDULER = """
import torch, pytorch_lightning as pl
class Model(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Linear(1, 1)
    def training_step(self, batch, index):
        return self.net(batch).sum()
    def configure_optimizers(self):
        sgd = torch.optim.SGD(self.parameters(), 0.1)
        return [sgd], [torch.optim.lr_scheduler.StepLR(sgd, 1)]
pl.Trainer(max_epochs=1, logger=False).fit(Model(), torch.utils.data.DataLoader(torch.ones(1, 1)))
"""
# The day of its last commit, its requirements, what its user installed instead, and its program.
PROJECTS = {
    "pins without wheels": ("2022-11-20", "numpy==1.23.4\n", "", "import numpy; numpy.float(1); numpy.Inf"),
    "nothing is missing": (
        "2022-01-10",
        "pytorch-lightning==1.5.8\ntorch\n",
        "pytorch-lightning==1.5.8 setuptools<82",
        LATE_SCHEDULER,
    ),
    "an abandoned package": ("2021-02-01", "", "torchtext==0.18.0", "import torch; from torchtext.data import Field"),
}


def check_out(it, name):
    day, requirements, installed, program = PROJECTS[name]
    if installed:
        call(UV, "pip", "install", "--python", it.python, *installed.split())
    (it.work / "requirements.txt").write_text(requirements)
    (it.work / "main.py").write_text(program)
    commit = "git -c user.name=a -c user.email=a@example.org commit -m a"
    it.shell(f"git init; git add .; GIT_COMMITTER_DATE={day}T12:00Z {commit}")
    pythons = map(str, Path.home().glob(".pyenv/versions/3.*/bin"))  # for a uv that cannot download any
    folders = [str(it.python.parent), *pythons, os.environ["PATH"], str(UV.parent)]
    it.variables.update(PATH=os.pathsep.join(folders), UV_CACHE_DIR=str(it.folder / "cache"))
