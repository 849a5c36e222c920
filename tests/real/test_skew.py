"""Real old projects and real failed installs: following the printed commands makes them work."""

import json
import os
import subprocess

import pytest
from sandbox import SCRIPT

from real.environments import ON_ANY_MACHINE, UV, call, cases

pytestmark = pytest.mark.real
# What is installed, the project's pins, and its program.
PROJECTS = {
    "a keyword": ("openai==1.40.0 httpx==0.29.0", "openai==1.40.0", "import openai; openai.OpenAI(api_key='none')"),
    "a module's attribute": (
        "gym==0.26.2 numpy==2.4.6",
        "gym==0.26.2",
        "import gym; game = gym.make('CartPole-v1'); game.reset(); game.step(0)",
    ),
    "a name, with indirect parties": (
        "trl==0.7.4 transformers==5.27.1 datasets==5.2.0 huggingface-hub==2.8.0 kernels==0.19.3",
        "trl==0.7.4",
        "from trl import SFTTrainer",
    ),
    "a party of which no release fits": (
        "diffusers==0.25.0 transformers==5.27.1 huggingface-hub==2.8.0 kernels==0.19.3",
        "diffusers==0.25.0",
        "from diffusers import DDPMScheduler",
    ),
    "a pinned owner": ("peft==0.22.0 transformers==4.37.2", "transformers==4.37.2", "from peft import LoraConfig"),
    "a saved config": (
        "transformers==4.40.2 six==1.17.0",
        "six==1.17.0",
        "import transformers; transformers.LlamaConfig(rope_scaling=dict(factor=8.0, low_freq_factor=1.0,"
        " high_freq_factor=4.0, original_max_position_embeddings=1024, rope_type='llama3'))",
    ),
}
# What fails to install, the flags, and the module that must import after the fix.
INSTALLS = {
    "no wheel": ("pyyaml==5.4.1", ["--online"], "yaml"),
    "no wheel, and Rust": ("tokenizers==0.10.3", ["--online"], "tokenizers"),
    "build isolation": ("torch-scatter==2.1.2", [], "torch_scatter"),
}


def use(it, installer):
    if installer == "uv":
        (record,) = it.site.glob("torch-*.dist-info/INSTALLER")
        record.unlink()
        record.write_text("uv")
        it.variables["PATH"] += f"{os.pathsep}{UV.parent}"


def errors_of(it, flags, *command):
    words = ["python", str(SCRIPT), "--json", *ON_ANY_MACHINE, *flags, "--run", *map(str, command)]
    result = subprocess.run(words, env=it.variables, cwd=it.work, capture_output=True, text=True, timeout=900)
    assert result.returncode and "internal error" not in result.stdout
    return [one for one in json.loads(result.stdout)["findings"] if one["severity"] == "error"]


def by_each(table):
    return [f"{case}, by {installer}" for case in table for installer in ("pip", "uv")]


@pytest.mark.parametrize("pair", cases(by_each(PROJECTS), "a keyword, by pip", "a module's attribute, by uv"))
def test_online_cures_an_old_project(install, pair):
    case, installer = pair.split(", by ")
    packages, pins, program = PROJECTS[case]
    it = install("cpu")
    call(UV, "pip", "install", "--python", it.python, *packages.split())
    (it.work / "requirements.txt").write_text(pins)
    use(it, installer)
    (finding,) = errors_of(it, ["--online"], "python", "-c", program)
    it.paste(finding["command"])
    assert it.program(program).returncode == 0
    assert "No broken" in it.pip("check") and {pins, "torch==2.13.0+cpu"} <= set(it.pip("freeze").split())


@pytest.mark.parametrize("pair", cases(by_each(INSTALLS), "no wheel, by pip"))
def test_a_failed_install_gets_a_fix_that_works(install, pair):
    case, installer = pair.split(", by ")
    requirement, flags, module = INSTALLS[case]
    it = install("cpu")
    use(it, installer)
    start = (
        ["python", "-m", "pip", "install", "--use-pep517"]
        if installer == "pip"
        else ["uv", "pip", "install", "--python", it.python]
    )
    (finding,) = errors_of(it, flags, *start, requirement)
    assert requirement.replace("==", " ") in finding["message"]
    it.paste(finding["command"])
    assert it.program(f"import {module}").returncode == 0
    assert "No broken" in it.pip("check")
