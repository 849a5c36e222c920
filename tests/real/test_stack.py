"""One real install for each mechanism: the user's program fails, the cause is named, and the printed fix mends it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from real.environments import ON_ANY_MACHINE, base, call, cases, site_packages

pytestmark = pytest.mark.real
ADAM = "import torch; torch.optim.Adam(torch.nn.Linear(1, 1).parameters())"
BESIDE = {"torch-import-failed", "torch-missing"}
SETUP = """
import os, subprocess, torch
from setuptools import setup
home, abi = os.path.dirname(torch.__file__), int(torch._C._GLIBCXX_USE_CXX11_ABI)
flags = f"-std=c++20 -w -shared -fPIC -D_GLIBCXX_USE_CXX11_ABI={abi} -I{home}/include"
if not os.path.exists(f"built-{torch.__version__}"):
    subprocess.check_call(f"g++ {flags} ops.cpp -L{home}/lib -ltorch_cpu -lc10 -o fastops/ops.so", shell=True)
    open(f"built-{torch.__version__}", "w").close()
setup(name="fastops", version="0.1", packages=["fastops"], package_data={"fastops": ["*.so"]})
"""


def write(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def installed(*requirements):
    return lambda it: it.pip("install", "--no-compile", "--no-deps", *requirements)


def old_tokenizers(it):
    it.pip("install", "--no-compile", "transformers==5.27.1")
    installed("tokenizers==0.19.1")(it)


def stale_extension(it):
    """Built from a folder against torch 2.2, and then left beside another."""
    source = it.folder / "source"
    operator = '#include <torch/library.h>\nTORCH_LIBRARY(fastops, m) { m.def("twice(Tensor x) -> Tensor"); }\n'
    module = "import torch; torch.ops.load_library(__path__[0] + '/ops.so')"
    write(source, {"setup.py": SETUP, "ops.cpp": operator, "fastops/__init__.py": module})
    it.pip("install", "wheel")
    old_torch = f"PYTHONPATH={it.folder}/old"
    (it.folder / "old").mkdir()
    for name in ("torch", "torchgen", "nvidia"):
        (it.folder / "old" / name).symlink_to(site_packages(base("old")) / name)
    it.shell(f"{old_torch} python -m pip install --no-deps --no-build-isolation {source}")


def library_off_the_path(it):
    def record(name, *files):
        rows = "".join(f"{file},,\n" for file in files)
        return {f"{name}-1.dist-info/METADATA": f"Name: {name}\nVersion: 1\n", f"{name}-1.dist-info/RECORD": rows}

    write(it.site, {**record("speech", "speech/__init__.py", "speech/core.so"), **record("fast", "fast/libfast.so.2")})
    module = "import ctypes; ctypes.CDLL(__path__[0] + '/core.so')"
    write(
        it.site,
        {
            "speech/__init__.py": module,
            "fast/f.c": "int f() { return 1; }",
            "speech/g.c": "int f(); int g() { return f(); }",
        },
    )
    call("gcc", "-shared", "-fPIC", "-Wl,-soname,libfast.so.2", "fast/f.c", "-o", "fast/libfast.so.2", cwd=it.site)
    call("gcc", "-shared", "-fPIC", "speech/g.c", "fast/libfast.so.2", "-o", "speech/core.so", cwd=it.site)


def moved(it):
    it.prefix.rename(it.work / "moved")
    it.variables["PATH"] = f"{sys.base_prefix}/bin:{it.variables['PATH']}"
    it.paste(". moved/bin/activate")


def setting(**variables):
    return lambda it: it.variables.update(variables)


# The base, what breaks it, the user's program, the cause, and what shows it: a plain run, --test or only --explain.
CASES = {
    "an old sympy": ("cpu", installed("sympy==1.9"), ADAM, "dependency-mismatch", "plain"),
    "an old tokenizers": ("cpu", old_tokenizers, "import transformers", "dependency-mismatch", "plain"),
    "a stale extension": ("cpu", stale_extension, "import fastops", "extension-mismatch", "plain"),
    "a library off the path": ("cpu", library_off_the_path, "import speech", "library-missing", "explain"),
    "a moved environment": ("cpu", moved, "import torch", "wrong-python", "plain"),
    "random.py": ("cpu", lambda it: write(it.work, {"random.py": ""}), "import torch", "module-shadowed", "plain"),
    "TORCH_LOGS": ("cpu", setting(TORCH_LOGS="1"), "import torch", "bad-variable", "plain"),
    "NumPy's libraries": ("cpu", lambda it: it.remove("numpy.libs"), "import torch, numpy", "install-damaged", "plain"),
    "a module gone": ("cpu", lambda it: it.remove("sympy/core/add.py"), ADAM, "install-damaged", "test"),
    "a cache": ("cpu", setting(TORCHINDUCTOR_CACHE_DIR="/proc/none"), ADAM, "bad-variable", "test"),
    "an old bitsandbytes": (
        "cuda",
        installed("packaging", "bitsandbytes==0.43.1"),
        "import bitsandbytes",
        "dependency-mismatch",
        "test",
    ),
    "OpenCV for NumPy 1": ("cpu", installed("opencv-python-headless==4.8.1.78"), "import cv2", "numpy-abi", "explain"),
}


@pytest.mark.parametrize(
    "case",
    cases(
        CASES,
        "a stale extension",
        "a library off the path",
        "a moved environment",
        "random.py",
    ),
)
def test_the_printed_fix_makes_the_program_work(install, case):
    name, damage, program, cause, shown_by = CASES[case]
    it = install(name)
    damage(it)
    failed = it.program(program)
    assert failed.returncode
    (it.folder / "log").write_text(failed.stderr)
    explain = ["--explain", it.folder / "log"]
    for flags in {"plain": [explain, []], "test": [explain, ["--test"]], "explain": [explain]}[shown_by]:
        env, findings = it.report(*ON_ANY_MACHINE, *flags)
        assert set(findings) - BESIDE == {cause}
    it.paste(findings[cause]["command"])
    assert it.program(program).returncode == 0
    after, findings = it.report(*ON_ANY_MACHINE)
    assert findings == {} and env["torch_version"] in (after["torch_version"], "N/A")


def test_a_healthy_install_passes_its_test_and_keeps_no_file(install):
    it = install("cpu")
    it.variables.update(TMPDIR=str(it.work), HOME=str(it.work))  # a long path, which a socket's must not grow from
    before = set(Path("/tmp").glob("collect_env.*"))
    env, findings = it.report("--test", "--check", *ON_ANY_MACHINE)
    assert (env["tests"].count(": ok in "), findings) == (3, {})
    assert (list(it.work.iterdir()), set(Path("/tmp").glob("collect_env.*"))) == ([], before)


@pytest.mark.exhaustive
def test_no_compiler(install):
    it = install("cpu")
    it.variables["PATH"] = str(it.prefix / "bin")
    assert (it.report(*ON_ANY_MACHINE)[1], list(it.report("--test", *ON_ANY_MACHINE)[1])) == ({}, ["toolchain-missing"])


@pytest.mark.exhaustive
def test_dockers_shared_memory(install, require):
    require(shutil.which("unshare") and not subprocess.run(["unshare", "-m", "true"]).returncode, "the right to mount")
    it = install("cpu")
    mount = "unshare -m sh -c 'mount -t tmpfs -o size=64m tmpfs /dev/shm && exec \"$@\"' -"
    write(it.folder, {"python": f'#!/bin/sh\nexec {mount} {it.python} "$@"\n'})
    (it.folder / "python").chmod(0o755)
    it.variables["PATH"] = f"{it.folder}:{it.variables['PATH']}"
    assert list(it.report("--test", *ON_ANY_MACHINE)[1]) == ["shm-too-small"]
