"""Real stacks whose packages do not fit: two printed commands at most make the program work, and break nothing."""

import os
import subprocess

import pytest

from real.environments import UV, call, cases

pytestmark = pytest.mark.real
# The base, what is installed over it in turn, and the user's program.
TANGLES = {
    "NumPy 2 and pandas": (
        "old",
        ["numpy==2.4.6 pandas==3.1.2"],
        "import pandas, torch; torch.from_numpy(pandas.Series([1.0]).to_numpy().copy())",
    ),
    "pandas under NumPy 1": ("cpu", ["pandas==3.1.2", "--no-deps numpy==1.26.4"], "import pandas"),
    "two packages at odds": (
        "cpu",
        ["sentence-transformers==6.3.0 datasets==5.2.0 peft==0.22.0", "flair==0.15.1"],
        "from sentence_transformers import SentenceTransformer; import flair",
    ),
    "an old diffusers": (
        "cpu",
        ["transformers==4.30.2 diffusers==0.18.2 accelerate==0.20.3 setuptools<81"],
        "import diffusers; from diffusers import DDPMScheduler; assert diffusers.__version__ == '0.18.2'",
    ),
    "an old datasets": ("cpu", ["datasets==2.13.1"], "import datasets; assert datasets.__version__ == '2.13.1'"),
    "pkg_resources is gone": ("cpu", ["setuptools==84.2.1 pytorch-lightning==1.9.5"], "import pytorch_lightning"),
    "torch is too old": ("old", ["--no-deps packaging safetensors==0.6.1"], "import safetensors.torch"),
    "a drift from requirements.txt": ("cpu", ["einops==0.4.1"], "from einops import pack"),
}


def complaints(it):
    return set(subprocess.run([it.python, "-m", "pip", "check"], capture_output=True, text=True).stdout.splitlines())


BY_EACH = [f"{case}, by {installer}" for case in TANGLES for installer in ("pip", "uv")]


@pytest.mark.parametrize("pair", cases(BY_EACH, "NumPy 2 and pandas, by pip", "pkg_resources is gone, by uv"))
def test_the_printed_commands_cure(install, pair):
    case, installer = pair.split(", by ")
    name, steps, program = TANGLES[case]
    it = install(name)
    for step in steps:
        call(UV, "pip", "install", "--python", it.python, *step.split())
    if "requirements.txt" in case:
        (it.work / "requirements.txt").write_bytes(b"# models\r\ntorch>=2\r\neinops>=0.6.1  # for pack\r\n")
    if installer == "uv":
        (record,) = it.site.glob("torch-*.dist-info/INSTALLER")
        record.unlink()
        record.write_text("uv")
        it.variables["PATH"] += f"{os.pathsep}{UV.parent}"
    before = complaints(it)
    status, _, findings = it.run("python", "-c", program)
    assert status
    for _ in range(2):
        if status:
            command = next(one["command"] for one in findings.values() if one["severity"] == "error")
            assert command.startswith("uv pip " if installer == "uv" else "python -m pip ")
            it.paste(command)
            status, _, findings = it.run("python", "-c", program)
    assert status == 0
    assert complaints(it) - before <= {"No broken requirements found."}
