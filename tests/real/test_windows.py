"""Windows's Python and the Windows wheel of torch, under Wine."""

import os
import shutil
import subprocess

import pytest
from sandbox import wait_until

from real.environments import CACHE, base, cached, call, examine, examine_run

pytestmark = pytest.mark.real
# pip would apply this machine's markers, so the dependencies are named.
# NumPy 2 needs more of the C runtime than Wine 8 has.
WHEELS = "torch==2.13.0 filelock typing-extensions sympy networkx jinja2 markupsafe fsspec mpmath<1.4"
CRASH = "import ctypes; ctypes.windll.kernel32.TerminateProcess(ctypes.c_void_p(-1), 0xC0000005)"


def wheels_for_windows(folder, wheels):
    target = ["--platform", "win_amd64", "--python-version", "3.11", "--target", folder]
    call(base("empty") / "bin/pip", "install", "--no-deps", "--only-binary", ":all:", *target, *wheels.split())


def wine_variables(**extra):
    return dict(os.environ, WINEPREFIX=str(CACHE / "windows/wine"), WINEDEBUG="-all", **extra)


def on_drive_z(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture
def windows(require):
    wine, mamba = require(shutil.which("wine"), "Wine"), require(shutil.which("micromamba"), "micromamba")

    def build(folder):
        call(mamba, "create", "-y", "-p", folder / "python", "--platform", "win-64", "-c", "conda-forge", "python=3.11")
        wheels_for_windows(folder / "python/Lib/site-packages", WHEELS)
        call(wine, "winecfg", "-v", "win10", env=wine_variables(), stdin=subprocess.DEVNULL)

    python = [wine, cached("windows", build) / "python/python.exe"]
    return lambda *flags, cwd=None, **extra: examine(python, *flags, env=wine_variables(**extra), cwd=cwd)


def test_a_healthy_report(windows, tmp_path):
    (tmp_path / "gcc.bat").write_text("echo gcc (planted) 1.0")
    env, findings = windows(cwd=tmp_path, KMP_AFFINITY="disabled", WINEPATH=".")
    assert env["os"].startswith("Microsoft Windows 10")
    assert "Could not collect" not in env["cpu_info"]
    assert env["torch_build"].startswith("Release, MSVC 19.")
    assert (env["pip_packages"], env["missing"]["gcc_version"], findings) == ("torch==2.13.0", "gcc not found", {})


@pytest.mark.exhaustive
def test_the_import_that_aborts(windows):
    env, findings = windows()
    assert "OMP: Error #179" in findings["torch-import-failed"]["message"]
    assert env["torch_version"] == "2.13.0+cpu"


def stand_in(folder, code):
    (folder / "torch").mkdir()
    (folder / "torch/__init__.py").write_text(code)
    return on_drive_z(folder)


def test_a_crash_is_named_by_its_status(windows, tmp_path):
    assert "status 0xC0000005" in windows(PYTHONPATH=stand_in(tmp_path, CRASH))[0]["torch_import"]


def test_a_hung_child_is_killed(windows, tmp_path):
    env, _ = windows("--timeout", "5", PYTHONPATH=stand_in(tmp_path, "import time; time.sleep(600)"))
    assert env["torch_import"].startswith("failed: the process timed out after 5 s")
    wait_until(lambda: "marshal.load" not in call("ps", "-eww", "-o", "args"))


@pytest.mark.exhaustive
def test_the_dll_that_torch_2_4_0_lacks(windows):
    folder = cached("windows-2.4.0", lambda to: wheels_for_windows(to, "torch==2.4.0"))
    finding = windows(PYTHONPATH=on_drive_z(folder))[1]["library-missing"]
    assert finding["message"] == "libomp140.x86_64.dll cannot be found, and fbgemm.dll of torch needs it."
    assert finding["command"].endswith(" pip install torch==2.4.1 }")  # after ensurepip, in PowerShell


@pytest.mark.parametrize(
    ("code", "fails", "told"),
    [
        pytest.param("pass", False, "exited with code 0", marks=pytest.mark.exhaustive),
        ("raise OSError('OMP: Error #15: Initializing libiomp5md.dll')", True, "library-conflict"),
        pytest.param(CRASH, True, "0xC0000005", marks=pytest.mark.exhaustive),
    ],
)
def test_run_of_a_batch_file(windows, tmp_path, code, fails, told):
    python = CACHE / "windows/python/python.exe"
    (tmp_path / "main.py").write_text(code)
    (tmp_path / "my app.bat").write_text(f"@echo %1>> runs.txt\r\n@{on_drive_z(python)} main.py\r\n")
    variables = wine_variables(KMP_AFFINITY="disabled")
    status, env, findings = examine_run(["wine", python], "my app.bat", "once", env=variables, cwd=tmp_path)
    assert (bool(status), (tmp_path / "runs.txt").read_text().split()) == (fails, ["once"])
    assert told in f"{env['program']} {list(findings)}" and (fails or not findings)


@pytest.mark.exhaustive
def test_no_dialog_can_open_in_the_child(windows, tmp_path):
    code = "import ctypes; raise OSError(hex(ctypes.windll.kernel32.GetErrorMode()))"
    assert windows(PYTHONPATH=stand_in(tmp_path, code))[0]["torch_import"] == "failed: OSError: 0x8003"


@pytest.mark.exhaustive
def test_a_radeon_that_is_plugged_in_and_one_that_was_taken_out(windows, tmp_path):
    """In one process, since Wine forgets its display adapters whenever it is idle."""
    key = r"HKLM\SYSTEM\CurrentControlSet\Enum\PCI\VEN_1002&DEV_744C"
    displays = "{4d36e968-e325-11ce-bfc1-08002be10318}"
    taken_out = rf"HKLM\SYSTEM\CurrentControlSet\Control\Class\{displays}\0007"
    lines = [
        rf'reg add "{key}\0" /v DeviceDesc /d "AMD Radeon RX 7900 XTX" /f > nul',
        rf'reg add "{key}\0" /v ClassGUID /d "{displays}" /f > nul',
        f'reg add "{taken_out}" /v DriverDesc /d "AMD Radeon RX 9070 XT" /f > nul',
        on_drive_z(CACHE / "windows/python/python.exe") + " %*",
        f'reg delete "{key}" /f > nul',
        f'reg delete "{taken_out}" /f > nul',
    ]
    (tmp_path / "run.bat").write_text("".join(f"@{line}\r\n" for line in lines))
    env, findings = examine(["wine", "cmd", "/c", "run.bat"], env=wine_variables(KMP_AFFINITY="disabled"), cwd=tmp_path)
    assert (env["gpu_details"], list(findings)) == ("0: gfx1100", ["cpu-build-on-gpu"])


def test_the_fixes_for_cmd_work_there(windows, tmp_path):
    work = tmp_path / "my work"
    for version in ("1.0", "2.0"):
        (work / f"site/torch-{version}.dist-info").mkdir(parents=True)
        (work / f"site/torch-{version}.dist-info/METADATA").write_text(f"Name: torch\nVersion: {version}\n")
    (work / "torch.py").touch()
    site = stand_in(work / "site", "__version__ = '2.0'")
    (work / "site/torch/version.py").write_text("__version__ = '2.0'")
    variables = {"PROMPT": "$P$G", "PYTHONPATH": site, "CUDA_HOME": f";{on_drive_z(work)}", "ROCM_HOME": r"C:\gone"}
    # With -S there is no second torch, so the stale record is all that is duplicate.
    python = ["wine", CACHE / "windows/python/python.exe", "-S"]
    _, findings = examine(python, env=wine_variables(**variables), cwd=work)
    commands = [findings[name]["command"] for name in ("torch-shadowed", "bad-variable", "duplicate-install")]
    (work / "fix.bat").write_text("\r\n".join([*commands, "set > after.txt"]))
    call("wine", "cmd", "/c", "fix.bat", env=wine_variables(**variables), cwd=work, stdin=subprocess.DEVNULL)
    after = (work / "after.txt").read_text().splitlines()
    assert [line for line in after if line.startswith(("CUDA_HOME", "ROCM_HOME"))] == [f"CUDA_HOME={on_drive_z(work)}"]
    assert (work / "my_torch.py").exists() and not (work / "site/torch-1.0.dist-info").exists()
