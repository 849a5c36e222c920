"""Other Pythons, other installers, PaddlePaddle, and the script as an installed package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sandbox import SCRIPT, Sandbox, line_of, nvidia_smi_script

from collect_env import DROPPED_BY_PYTHON
from real.environments import ON_ANY_MACHINE, UV, base, cached, call, examine

pytestmark = pytest.mark.real


def pyenv_python(version, require):
    root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    return require(sorted(root.glob(f"versions/{version}.*/bin/python")), f"Python {version} from pyenv")[-1]


@pytest.mark.parametrize("since", DROPPED_BY_PYTHON, ids=str)
def test_the_names_that_python_dropped(since, require):
    names = DROPPED_BY_PYTHON[since].split()
    code = """
import pydoc, sys
print(*[name for name in sys.argv[1:] if pydoc.locate(name)])
"""
    before, after = (pyenv_python(f"3.{minor}", require) for minor in (since[1] - 1, since[1]))
    assert call(before, "-S", "-W", "ignore", "-c", code, *names).split() == names
    assert call(after, "-S", "-W", "ignore", "-c", code, *names).split() == []


@pytest.mark.parametrize("version", [f"3.{minor}" for minor in range(6, 14)])
def test_every_python(version, tmp_path, require):
    python = pyenv_python(version, require)
    assert examine([python])[0]["python_version"].startswith(f"{version}.")
    box = Sandbox(tmp_path)
    box.python = box.tool("python", f'exec "{python}" -S "$@"')
    box.tool("nvidia-smi", nvidia_smi_script(count=2))
    box.variables.update(LC_ALL="C", TORCH_HOME="/模")
    box.torch("cuda.init = os.abort")
    report = box.report("--verbose", script="-", feed=SCRIPT.read_bytes())
    assert line_of(report, "PyTorch import").startswith("ok, but torch.cuda.init() failed")
    assert line_of(report, "GPU details") == "0-1: sm_90, 80 GiB"
    explained = box.report("--explain", "-", "--test", feed=b"OMP: Error #15\n")
    assert "[error] library-conflict" in explained and "training: failed" in explained
    ran = box.run("--run", box.python, "-c", "import ctypes; ctypes.CDLL('libGL.so.77')")
    assert ran.returncode == 1 and "[error] library-missing" in ran.stderr
    assert "SIGABRT" in line_of(report, "[error] gpu-unavailable")
    for name, flags in (("a.json", ["--json"]), ("b.md", ["--markdown"])):
        box.report("--output", name, *flags)
        assert "[error] gpu-unavailable" in box.report("--from", name)
    assert box.report("--diff", "a.json", "b.md") == "No differences.\n"


def test_conda_forge_and_its_fix(require, tmp_path):
    mamba = require(shutil.which("micromamba"), "micromamba")
    prefix = tmp_path / "env"
    call(mamba, "create", "-y", "-p", prefix, "-c", "conda-forge", "python=3.11", "pytorch-cpu=2.13.0")
    env, findings = examine([prefix / "bin/python"], *ON_ANY_MACHINE)
    assert (env["torch_import"], env["torch_install"], findings) == ("ok", "one copy, by conda; requirements met", {})
    assert f"\npytorch {env['torch_version']} cpu_" in env["conda_packages"]
    call(mamba, "install", "-y", "-p", prefix, "-c", "conda-forge", "--no-deps", "mkl=2024.2")
    _, findings = examine([prefix / "bin/python"], *ON_ANY_MACHINE)
    assert list(findings) == ["dependency-mismatch", "torch-import-failed"]
    call("bash", "-c", findings["dependency-mismatch"]["command"])
    call(prefix / "bin/python", "-c", "import torch")
    shutil.rmtree(prefix)


@pytest.mark.exhaustive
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


def test_the_fix_in_a_uv_project_outlasts_uv_run(install):
    it = install("old")
    wheels = cached(
        "old-wheels", lambda to: call(base("empty") / "bin/pip", "download", "--no-deps", "-d", to, "numpy==2.1.3")
    )
    # uv leaves alone what the lock does not name, so the copy's torch spares a download.
    it.prefix.rename(it.work / ".venv")
    project = '[project]\nname = "p"\nversion = "0"\nrequires-python = "==3.11.*"\ndependencies = ["numpy"]\n'
    (it.work / "pyproject.toml").write_text(project)
    it.variables["PATH"] = f"{it.work}/.venv/bin:{UV.parent}:{os.environ['PATH']}"
    it.shell(f"uv lock --no-index --find-links {wheels} && uv sync --inexact --frozen")
    command = it.report(*ON_ANY_MACHINE)[1]["numpy-abi"]["command"]
    assert command == 'uv add "numpy<2"'
    it.shell(f"{command} && uv run python -c 'import torch; torch.ones(1).numpy()'")


def test_a_real_notebook_kernel_lives_on(install):
    it = install("cpu")
    it.pip("install", "--no-compile", "ipykernel", "nbclient")
    state = "(sys.path[:], signal.getsignal(signal.SIGTERM), resource.getrlimit(resource.RLIMIT_CORE), run, list, time)"
    names = "{name for name in dir() if name[0] != '_'}"
    cells = [
        f"import resource, signal, sys\nrun, list, time, names = 1, 2, 3, 4\nbefore = {state}\nnames = {names}",
        f"%run {SCRIPT}",
        SCRIPT.read_text(),
        f"assert before == {state} and names == {names}\nprint('alive')",
    ]
    (it.work / "cells.json").write_text(json.dumps(cells))
    result = it.program(
        "import json, nbclient, nbformat.v4 as v4\n"
        "notebook = v4.new_notebook(cells=list(map(v4.new_code_cell, json.load(open('cells.json')))))\n"
        "nbclient.execute(notebook)\n"
        "print(json.dumps([''.join(output.text for output in cell.outputs) for cell in notebook.cells]))\n"
        "del notebook.cells[1]; json.dump(notebook, open('saved.ipynb', 'w'), indent=1)"
    )
    assert result.returncode == 0, result.stderr
    _, by_run, pasted, last = json.loads(result.stdout)
    assert (line_of(by_run, "PyTorch import"), line_of(pasted, "PyTorch import"), last) == ("ok", "ok", "alive\n")
    assert it.report("--from", "saved.ipynb")[0]["torch_version"] == "2.13.0+cpu"


def test_debians_torch(require):
    require(list(Path("/usr/lib/python3/dist-packages").glob("torch-1.13*")), "Debian 12's python3-torch")
    env, findings = examine(["/usr/bin/python3"], *ON_ANY_MACHINE)
    assert (env["torch_version"], env["torch_import"], env["installer"], findings) == ("1.13.0a0", "ok", "system", {})
    assert env["torch_cpu_libraries"].startswith("MKL none, oneDNN 2.")


@pytest.mark.exhaustive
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
