"""Windows's Python and the Windows wheel of torch, under Wine."""

import os
import shutil
import subprocess

import pytest
from sandbox import wait_until

from real.environments import base, cached, call, examine

pytestmark = pytest.mark.real
# pip would apply this machine's markers, so the dependencies are named.
# NumPy 2 needs more of the C runtime than Wine 8 has.
WHEELS = "torch==2.13.0 filelock typing-extensions sympy networkx jinja2 markupsafe fsspec mpmath<1.4"


@pytest.fixture
def windows(require):
    wine, mamba = require(shutil.which("wine"), "Wine"), require(shutil.which("micromamba"), "micromamba")

    def variables(folder):
        return dict(os.environ, WINEPREFIX=str(folder / "wine"), WINEDEBUG="-all")

    def build(folder):
        call(mamba, "create", "-y", "-p", folder / "python", "--platform", "win-64", "-c", "conda-forge", "python=3.11")
        target = [
            "--platform",
            "win_amd64",
            "--python-version",
            "3.11",
            "--target",
            folder / "python/Lib/site-packages",
        ]
        call(base("empty") / "bin/pip", "install", "--no-deps", "--only-binary", ":all:", *target, *WHEELS.split())
        call(wine, "winecfg", "-v", "win10", env=variables(folder), stdin=subprocess.DEVNULL)

    folder = cached("windows", build)
    python = [wine, folder / "python/python.exe"]
    return lambda *flags, cwd=None, **extra: examine(python, *flags, env=dict(variables(folder), **extra), cwd=cwd)


def test_a_healthy_report(windows, tmp_path):
    (tmp_path / "gcc.bat").write_text("echo gcc (planted) 1.0")
    env, findings = windows(cwd=tmp_path, KMP_AFFINITY="disabled", WINEPATH=".")
    assert env["os"].startswith("Microsoft Windows 10")
    assert "Could not collect" not in env["cpu_info"]
    assert env["torch_build"].startswith("Release, MSVC 19.")
    assert (env["pip_packages"], env["missing"]["gcc_version"], findings) == ("torch==2.13.0", "gcc not found", {})


def test_the_import_that_aborts(windows):
    env, findings = windows()
    assert "OMP: Error #179" in findings["torch-import-failed"]["message"]
    assert env["torch_version"] == "2.13.0+cpu"


def stand_in(folder, code):
    (folder / "torch").mkdir()
    (folder / "torch/__init__.py").write_text(code)
    return "Z:" + str(folder).replace("/", "\\")


def test_a_crash_is_named_by_its_status(windows, tmp_path):
    code = "import ctypes; ctypes.windll.kernel32.TerminateProcess(ctypes.c_void_p(-1), 0xC0000005)"
    assert "status 0xC0000005" in windows(PYTHONPATH=stand_in(tmp_path, code))[0]["torch_import"]


def test_a_hung_child_is_killed(windows, tmp_path):
    env, _ = windows("--timeout", "5", PYTHONPATH=stand_in(tmp_path, "import time; time.sleep(600)"))
    assert env["torch_import"].startswith("failed: the process timed out after 5 s")
    wait_until(lambda: "marshal.load" not in call("ps", "-eww", "-o", "args"))
