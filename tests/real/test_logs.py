"""--run on real programs: health and their own bugs give no finding, and one fault gives the same in any dress."""

import pytest
from sandbox import SCRIPT

from real.environments import UV, call, cases

pytestmark = pytest.mark.real
FAULTS = {
    "none": "pass",
    "a bug": "torch.ones(2, 3) @ torch.ones(4, 5)",
    "a library": "ctypes.CDLL('libGL.so.77')",
}
RANKS = """
torch.distributed.init_process_group("gloo")
for step in range(4):
    if (torch.distributed.get_rank(), step) == (1, 2):
        fault()
    torch.distributed.all_reduce(torch.ones(1))
torch.distributed.destroy_process_group()
"""
LOADER = """
list(torch.utils.data.DataLoader([1, 2], collate_fn=lambda batch: fault(), num_workers=1))
"""
LIGHTNING = """
import lightning
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)
    def training_step(self, batch, index):
        fault()
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)
lightning.Trainer(max_epochs=2, logger=False).fit(Model(), torch.utils.data.DataLoader(torch.ones(16, 2), 2))
"""
TRANSFORMERS = """
import transformers
model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=1, n_head=1, n_embd=8))
model.register_forward_hook(lambda *_: fault())
model.generate(torch.ones(1, 2, dtype=torch.long), max_new_tokens=2)
"""
TORCHRUN = "python -m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1"
# What it needs beside torch, what starts it, and the program.
PROGRAMS = {
    "torchrun": ("", TORCHRUN, RANKS),
    "a DataLoader": ("", "python", LOADER),
    "lightning": ("lightning", "python", LIGHTNING),
    "transformers": ("transformers", "python", TRANSFORMERS),
    "pytest": ("pytest", "python -m pytest", "def test_it():\n    fault()"),
    "rich": ("rich", "python", "import rich.traceback\nrich.traceback.install()\nfault()"),
}


def run_with(it, fault, starter, program):
    (it.work / "train.py").write_text(f"import ctypes, os, torch\ndef fault():\n    {fault}\n{program}")
    return it.run(*starter.split(), "train.py")


@pytest.mark.parametrize("case", cases(PROGRAMS, "a DataLoader"))
def test_only_the_environments_fault_is_a_finding(install, case):
    needs, starter, program = PROGRAMS[case]
    it = install("cpu")
    if needs:
        call(UV, "pip", "install", "--python", it.python, needs)
    runs = {name: run_with(it, fault, starter, program) for name, fault in FAULTS.items()}
    outcomes = {name: (status, list(findings)) for name, (status, _, findings) in runs.items()}
    assert outcomes == {"none": (0, []), "a bug": (1, []), "a library": (1, ["library-missing"])}
    assert "shapes cannot be multiplied" in runs["a bug"][1]["given_errors"][0]["text"]


def test_torchrun_itself_and_a_rank_that_crashes(install):
    it = install("cpu")
    launcher = it.prefix / "bin/torchrun"
    launcher.write_text(f"#!{it.python}\nfrom torch.distributed.run import main\nmain()\n")
    launcher.chmod(0o755)
    status, env, findings = run_with(it, "ctypes.string_at(0)", f"torchrun {TORCHRUN.split(None, 3)[3]}", RANKS)
    assert (status, findings) == (1, {})
    (error,) = env["given_errors"]
    assert "Segmentation fault" in error["text"] and "train.py" in error["trace"]


@pytest.mark.parametrize("flags", [[], ["--no-import"]])
def test_under_the_real_torchrun(install, flags):
    it = install("cpu")
    (it.work / "train.py").write_text("import os; open('ran' + os.environ['RANK'], 'w')")
    it.shell(f"{TORCHRUN} {SCRIPT} {' '.join(flags)} -- python train.py")
    assert sorted(path.name for path in it.work.glob("ran*")) == ["ran0", "ran1"]
