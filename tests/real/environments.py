"""Real Python environments, built on first use and cached outside the checkout.

All of them take over 20 GB in ~/.cache/collect-env-tests, or in COLLECT_ENV_TEST_CACHE. The tests share that cache, so
run them without -n. PyPI lacks torch==2.13.0+cpu: set PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu.
A test that lacks a tool or a GPU skips, and says so.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sandbox import SCRIPT

CACHE = Path(os.environ.get("COLLECT_ENV_TEST_CACHE") or Path.home() / ".cache" / "collect-env-tests")
PYTHON_FOLDER = "python{}.{}".format(*sys.version_info)
BUILT_ON_TORCH = "accelerate peft bitsandbytes datasets lightning timm diffusers sentence-transformers"
REQUIREMENTS = {
    "empty": [],
    "cpu": ["torch==2.13.0+cpu", "numpy", "pillow"],
    "cuda": ["torch==2.14.1", "torchvision==0.29.1"],
    "old": ["torch==2.2.2", "numpy<2"],
    "new": ["torch==2.16.0", "torchvision==0.29.2", "torchaudio==2.11.1"],
    "stack": ["torch==2.14.1", "torchvision==0.29.1", "transformers==5.27.1", *BUILT_ON_TORCH.split()],
}
UV = Path(sys.executable).with_name("uv")
# These say something of the machine that runs the tests, not of the install.
ON_ANY_MACHINE = ["--ignore", "toolkit-mismatch", "--ignore", "cpu-build-on-gpu"]


def cases(names, *in_ci):
    """Parameters for a test, of which CI runs only those named."""
    assert set(in_ci) <= set(names)
    return [pytest.param(name, marks=() if name in in_ci else pytest.mark.exhaustive) for name in names]


def call(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command} failed:\n{result.stdout[-3000:]}\n{result.stderr[-3000:]}"
    return result.stdout


def cached(name, build):
    """The folder that `build` filled, now or in an earlier run."""
    folder, mark = CACHE / name, CACHE / f"{name}.done"
    if not mark.exists():
        shutil.rmtree(folder, ignore_errors=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        build(folder)
        mark.touch()
    return folder


def site_packages(prefix):
    return prefix / "lib" / PYTHON_FOLDER / "site-packages"


def base(name):
    """A virtual environment that no test may change."""

    def build(folder):
        call(sys.executable, "-m", "venv", folder)
        if name == "stack":  # the same torch, so its files are shared
            call("cp", "-alf", f"{site_packages(base('cuda'))}/.", site_packages(folder))
        if name == "new":  # pip may be held to an older torch
            call(UV, "pip", "install", "--no-cache", "--compile-bytecode", "--python", folder, *REQUIREMENTS[name])
        elif REQUIREMENTS[name]:
            call(folder / "bin/python", "-m", "pip", "install", *REQUIREMENTS[name])

    return cached(f"{name}-{PYTHON_FOLDER}", build)


def unpacked(requirement):
    """One wheel's files, in a folder of their own."""

    def build(folder):
        call(base("empty") / "bin/python", "-m", "pip", "install", "--no-deps", "--target", folder, requirement)

    return cached(f"{requirement}-{PYTHON_FOLDER}", build)


def upstream_script(name="cuda"):
    """The standalone script of that base's torch, away from the modules beside it."""

    def build(folder):
        folder.mkdir()
        shutil.copy(site_packages(base(name)) / "torch/utils/collect_env.py", folder / "upstream.py")

    return cached(f"upstream-{name}", build) / "upstream.py"


class Install:
    """A copy of a base, made of hard links: delete or replace its files, but never edit one in place."""

    def __init__(self, name, folder):
        self.folder, self.prefix, self.work = folder, folder / "venv", folder / "work"
        self.python, self.site = self.prefix / "bin/python", site_packages(self.prefix)
        call(sys.executable, "-m", "venv", "--without-pip", self.prefix)
        call("cp", "-al", f"{site_packages(base(name))}/.", self.site)
        self.work.mkdir()
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith(("LD_", "PYTHON"))}
        self.variables["PATH"] = f"{self.prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"

    def pip(self, *arguments):
        return call(self.python, "-m", "pip", *arguments)

    def remove(self, *patterns):
        for pattern in patterns:
            paths = list(self.site.glob(pattern))
            assert paths, f"nothing matches {pattern}"
            call("rm", "-r", *paths)

    def shell(self, line):
        return call("bash", "-ec", line, env=self.variables, cwd=self.work)

    def paste(self, command):
        """One shell runs a fix and says what the variables are then, as a user's would."""
        after = self.shell(f"{{ {command}; }} >&2; env -0")
        self.variables = dict(pair.split("=", 1) for pair in after.split("\0") if pair)

    def program(self, code):
        """The user's, run by whatever `python` is on their PATH."""
        return subprocess.run(["python", "-c", code], env=self.variables, cwd=self.work, capture_output=True, text=True)

    def report(self, *flags):
        return examine(["python"], *flags, env=self.variables, cwd=self.work)

    def run(self, *command):
        return examine_run(["python"], *command, env=self.variables, cwd=self.work)


def examine(python, *flags, **options):
    """The JSON report of a run that must go well, with its findings by id."""
    command = [str(word) for word in (*python, SCRIPT, "--json", *flags)]
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=300, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return parsed(result.stdout)


def examine_run(python, *command, **options):
    """The same for --run, after its exit status."""
    words = [str(word) for word in (*python, SCRIPT, "--json", *ON_ANY_MACHINE, "--run", *command)]
    result = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=300, **options)
    return (result.returncode, *parsed(result.stdout))


def parsed(output):
    assert "internal error" not in output
    report = json.loads(output)
    return report["env"], {finding["id"]: finding for finding in report["findings"]}
