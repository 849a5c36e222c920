"""Real torch over a stand-in for the GPU. No kernel runs, so this says nothing of real hardware."""

import re
import shutil
from pathlib import Path

import pytest
from sandbox import SCRIPT, nvidia_smi_script

from real.environments import base, call

pytestmark = pytest.mark.real
# With these unusable, the real runtime leaves the driver alone.
UNUSABLE = ("cuInit", "cuDriverGetVersion", "cuGetProcAddress", "cuGetExportTable")
ON_THE_CPU = f"""
import sys
sys.path.append({str(SCRIPT.parent)!r})
import collect_env as c
host = c.Host(300)
host.options = c.Options(test=True)
for step in c.steps_for(["cpu", "cpu"]):
    if step.name not in c.CPU_STEPS and "compile" not in step.name:
        print(c.run_step(host, step).text)
host.close()
"""


@pytest.fixture
def machine(install, require):
    """torch 2.14 among `listed` GPUs."""
    include = Path(require(shutil.which("nvcc"), "the CUDA toolkit")).resolve().parents[1] / "include"
    include = include if (include / "cuda.h").exists() else Path("/usr/local/cuda/include")
    it = install("cuda")
    calls = sorted(set(re.findall(r"CUDAAPI (cu\w+)", (include / "cuda.h").read_text())))
    (it.folder / "driver.c").write_text(
        "".join(f"int {one}() {{ return {34 * one.startswith(UNUSABLE)}; }}\n" for one in calls)
    )
    for source, name in (
        (it.folder / "driver.c", "libcuda.so.1"),
        (Path(__file__).with_name("stand_in.c"), "libnvidia-ml.so.1"),
    ):
        call("gcc", "-shared", "-fPIC", f"-I{include}", f"-Wl,-soname,{name}", source, "-o", it.folder / name)
    load = (
        f"import ctypes; ctypes.CDLL('{it.folder}/libcuda.so.1'); ctypes.CDLL('{it.folder}/libnvidia-ml.so.1', 0x100)\n"
    )
    (it.site / "stand_in.pth").write_text(load)

    def with_gpus(listed, usable=None, **variables):
        (it.prefix / "bin/nvidia-smi").write_text(f"#!/bin/sh\n{nvidia_smi_script(listed)}\n")
        (it.prefix / "bin/nvidia-smi").chmod(0o755)
        it.variables.update(STAND_IN_LISTED=str(listed), STAND_IN_USABLE=str(usable or listed), **variables)
        it.variables.update(STAND_IN_LOG=str(it.folder / "contexts"))
        return it

    return with_gpus


def test_a_plain_run_makes_no_context(machine):
    it = machine(2)
    env, findings = it.report("--gpus", "2", "--ignore", "shm-too-small")
    assert (env["gpu_status"], env["gpu_details"], findings) == ("ok, torch sees 2", "0-1: sm_90, 80 GiB", {})
    assert not (it.folder / "contexts").exists()
    it.program("import torch; torch.ones(1, device='cuda')")
    assert (it.folder / "contexts").exists()


@pytest.mark.exhaustive
def test_a_mig_host_is_healthy(machine):
    env, findings = machine(8, usable=1).report("--ignore", "shm-too-small")
    assert (env["gpu_status"], findings) == ("ok, torch sees 1", {})


@pytest.mark.exhaustive
def test_each_code_of_the_driver_has_its_own_cause_and_fix(machine):
    found = [machine(1, STAND_IN_ERROR=code).report()[1] for code in ("3", "34", "304", "802", "803", "804", "999")]
    assert [list(findings) for findings in found] == [["gpu-unavailable"]] * 7
    assert len({findings["gpu-unavailable"]["fix"] for findings in found}) == 7
    assert len({findings["gpu-unavailable"]["message"].partition(", so ")[0] for findings in found}) == 7


def test_the_check_by_nvml_does_not_hide_an_old_driver(machine):
    assert list(machine(1, STAND_IN_ERROR="35", PYTORCH_NVML_BASED_CUDA_CHECK="1").report()[1]) == ["driver-too-old"]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("variables", "outcome", "expected"),
    [
        ({}, "failed in", ["gpu-unavailable"]),
        ({"STAND_IN_FULL": "1"}, "skipped (the GPU is full)", ["check-incomplete"]),
    ],
)
def test_how_the_steps_on_a_gpu_fail(machine, variables, outcome, expected):
    env, findings = machine(1, **variables).report("--test", "--ignore", "shm-too-small")
    assert (env["tests"].count(f" on cuda 0: {outcome}"), env["tests"].count(": ok in ")) == (4, 4)
    assert list(findings) == expected


@pytest.mark.exhaustive
def test_the_steps_for_a_gpu_work_on_the_cpu():
    outcomes = dict(re.findall(r"(.+): (ok|failed|skipped)", call(base("cuda") / "bin/python", "-B", "-c", ON_THE_CPU)))
    assert outcomes == {
        **dict.fromkeys(["matmul on cpu", "convolution on cpu", "attention on cpu", "copy between GPUs"], "ok"),
        "all-reduce": "skipped",
    }
