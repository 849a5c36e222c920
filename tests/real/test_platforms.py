"""Other Pythons, other installers, PaddlePaddle, and the script as an installed package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sandbox import SCRIPT, Sandbox, line_of, nvidia_smi_script

from real.environments import base, cached, call, examine

pytestmark = pytest.mark.real
UV = Path(sys.executable).with_name("uv")
ON_ANY_MACHINE = ["--ignore", "cpu-build-on-gpu"]


@pytest.mark.parametrize("version", [f"3.{minor}" for minor in range(6, 14)])
def test_every_python(version, tmp_path, require):
    root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    python = require(sorted(root.glob(f"versions/{version}.*/bin/python")), f"Python {version} from pyenv")[-1]
    assert examine([python])[0]["python_version"].startswith(f"{version}.")
    box = Sandbox(tmp_path)
    box.python = box.tool("python", f'exec "{python}" -S "$@"')
    box.tool("nvidia-smi", nvidia_smi_script(count=2))
    box.variables.update(LC_ALL="C", TORCH_HOME="/模")
    box.torch("cuda.init = os.abort")
    report = box.report("--verbose", script="-", feed=SCRIPT.read_bytes())
    assert (line_of(report, "PyTorch import"), line_of(report, "GPU details")) == ("ok", "0-1: sm_90, 80 GiB")
    assert "SIGABRT" in line_of(report, "[error] gpu-unavailable")
    for name, flags in (("a.json", ["--json"]), ("b.md", ["--markdown"])):
        box.report("--output", name, *flags)
        assert "[error] gpu-unavailable" in box.report("--from", name)
    assert box.report("--diff", "a.json", "b.md") == "No differences.\n"


def test_conda_forge(require):
    mamba = require(shutil.which("micromamba"), "micromamba")
    prefix = cached(
        "conda",
        lambda folder: call(mamba, "create", "-y", "-p", folder, "-c", "conda-forge", "python=3.11", "pytorch-cpu"),
    )
    env, findings = examine([prefix / "bin/python"], *ON_ANY_MACHINE)
    assert (env["torch_import"], env["torch_install"], findings) == ("ok", "one copy, by conda", {})
    assert f"\npytorch {env['torch_version']} cpu_" in env["conda_packages"]


def test_uv_and_its_fix(require, tmp_path):
    call(require(UV.exists() and UV, "uv"), "venv", "--python", sys.executable, tmp_path / "env")
    python = tmp_path / "env/bin/python"
    wheels = cached("cpu-wheel", lambda to: call(base("empty") / "bin/pip", "download", "-d", to, "torch==2.13.0+cpu"))
    call(UV, "pip", "install", "--python", python, "--no-index", "--find-links", wheels, "torch")
    env, findings = examine([python], *ON_ANY_MACHINE)
    assert (env["torch_install"], findings) == ("one copy, by uv; requirements met, files intact", {})
    call(UV, "pip", "uninstall", "--python", python, "typing-extensions")
    command = examine([python])[1]["torch-import-failed"]["command"]
    assert command.startswith("uv pip install --python ")
    call("bash", "-c", command, env=dict(os.environ, PATH=f"{UV.parent}:{os.environ['PATH']}"))
    assert examine([python], *ON_ANY_MACHINE)[1] == {}


def test_debians_torch(require):
    require(list(Path("/usr/lib/python3/dist-packages").glob("torch-1.13*")), "Debian 12's python3-torch")
    env, findings = examine(["/usr/bin/python3"], *ON_ANY_MACHINE)
    assert (env["torch_version"], env["torch_import"], env["installer"], findings) == ("1.13.0a0", "ok", "system", {})
    assert env["torch_cpu_libraries"].startswith("MKL none, oneDNN 2.")


def test_paddle(install):
    it = install("cpu")
    it.pip("install", "--no-compile", "paddlepaddle==3.3.1")
    assert it.report()[0]["paddle"] == "3.3.1, CPU"
    env, findings = it.report("--package", "paddle", *ON_ANY_MACHINE)
    assert (env["paddle"], env["extension_records"][0]["status"], findings) == ("3.3.1, CPU", "loads", {})


def test_two_ranks_of_torchrun_write_one_file(tmp_path):
    torchrun = [base("cpu") / "bin/torchrun", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
    call(*torchrun, SCRIPT, "--json", "--output", "reports/{host}.json", cwd=tmp_path)
    (saved,) = (tmp_path / "reports").iterdir()
    assert json.loads(saved.read_text())["env"]["torch_version"] == "2.13.0+cpu"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_from_any_folder(source, install, tmp_path):
    it, project = install("empty"), tmp_path / "project"
    project.mkdir()
    for name in ("collect_env.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(SCRIPT.with_name(name), project)
    if source == "wheel":
        it.pip("wheel", "--wheel-dir", tmp_path, project)
        it.pip("install", "--no-index", *tmp_path.glob("*.whl"))
    else:
        commit = "git init && git add . && git -c user.name=test -c user.email=test@example.org commit -m test"
        subprocess.run(commit, shell=True, cwd=project, check=True, capture_output=True)
        it.pip("install", f"git+file://{project}")
    (it.work / "json.py").write_text("raise SystemExit(9)")
    assert it.shell("collect-env") == it.shell("python -m collect_env") == it.shell(f"python {SCRIPT}")
