"""The fixes for PowerShell, run in a real one. It is PowerShell 7 on Linux, so the paths are Linux's."""

import os
import shutil

import pytest
from described import findings_of
from sandbox import Sandbox

from collect_env import parse_report
from real.environments import cached, call

pytestmark = pytest.mark.real


def commands_for_powershell(box):
    env = parse_report(box.report("--json"))._replace(shell="powershell")
    return {name: finding.command for name, finding in findings_of(env).items()}


@pytest.fixture
def powershell(require):
    mamba = require(shutil.which("micromamba"), "micromamba")
    prefix = cached("powershell", lambda to: call(mamba, "create", "-y", "-p", to, "-c", "conda-forge", "powershell"))

    def run(box, script):
        variables = dict(
            box.variables, PATH=os.defpath, DOTNET_ROOT=f"{prefix}/lib/dotnet", POWERSHELL_UPDATECHECK="Off"
        )
        variables.update(POWERSHELL_TELEMETRY_OPTOUT="1", PATH=f"{prefix}/lib/dotnet:{prefix}/bin:{os.defpath}")
        return call(prefix / "bin/pwsh", "-NoProfile", "-File", box.write("fix.ps1", script), env=variables)

    return run


def test_files_and_variables(powershell, tmp_path):
    box = Sandbox(tmp_path / "my work")
    box.torch()
    box.write("work/torch.py", "")
    for version in ("1.0", "2.14.1"):
        box.write(f"site/torch-{version}.dist-info/METADATA", f"Name: torch\nVersion: {version}\n")
    box.variables.update(HOME=str(tmp_path), CUDA_HOME=f":{box.work}", ROCM_HOME="/gone")
    commands = commands_for_powershell(box)
    assert list(commands) == ["torch-shadowed", "duplicate-install", "bad-variable"]
    shown = powershell(box, "\n".join([*commands.values(), '"$env:CUDA_HOME;$env:ROCM_HOME"']))
    assert shown == f"{box.work};\n"
    assert list(commands_for_powershell(box)) == ["bad-variable"]


def test_a_step_follows_only_one_that_succeeded(powershell, tmp_path):
    box = Sandbox(tmp_path / "my work")
    env = parse_report(box.report("--json"))
    for code, expected in ((0, "-m ensurepip\n-m pip install torch\n"), (1, "-m ensurepip\n")):
        python = box.tool("python3", f'echo "$@"; exit {code}')
        command = findings_of(env._replace(shell="powershell", python_command=str(python)))["torch-missing"].command
        assert powershell(box, command + "\nexit 0") == expected
