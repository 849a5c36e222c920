"""Errors about GPUs get their cause from the machine's facts."""

import pytest
from described import examine, findings, findings_of, traceback
from machines import CONTAINER, H100, amd, cuda_torch, device, files, mac, nvidia, pci, rocm_torch, stages, torch
from machines import variables

from collect_env import differences

ONE_GPU = [nvidia(H100), cuda_torch(sees=[device(*H100)])]
ARC = stages({"xpu.is_available()": True, "xpu.get_device_properties()": [device("Intel(R) Arc(TM) B580", "")]})
NOT_COMPILED = "AssertionError: Torch not compiled with CUDA enabled"


def out_of_memory(asked="2.00 GiB", own="100.00 MiB"):
    return (
        f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {asked}. GPU 0 has a total capacity of 23.9"
        f" GiB. Of the allocated memory {own} is allocated by PyTorch"
    )


@pytest.mark.parametrize(
    ("parts", "error", "finding", "words"),
    [
        (ONE_GPU, "RuntimeError: CUDA error: invalid device ordinal", "gpu-unavailable", "--nproc-per-node 1"),
        (
            ONE_GPU,
            "torch.distributed.DistBackendError: NCCL error, invalid usage (run with NCCL_DEBUG=WARN)\nLast error:\n"
            "Duplicate GPU detected : rank 1 and rank 0 both on CUDA device 1000",
            "gpu-unavailable",
            "its own GPU",
        ),
        (
            [*ONE_GPU, variables(NCCL_SOCKET_IFNAME="ib7"), files({"/sys/class/net/eth0/mtu": ""})],
            "torch.distributed.DistBackendError: NCCL error\nLast error:\nBootstrap : no socket interface found",
            "bad-variable",
            "unset it",
        ),
        ([*ONE_GPU, nvidia(H100, used=23000)], out_of_memory(), "gpu-unavailable", "see with nvidia-smi"),
        (
            [cuda_torch(), CONTAINER, pci("0x10de")],
            "RuntimeError: Found no NVIDIA driver on your system",
            "gpu-unavailable",
            "--gpus all",
        ),
        ([torch("2.13.0+xpu"), ARC], NOT_COMPILED, "gpu-unavailable", "which torch calls xpu"),
        (
            [mac("arm64", "Apple M2"), torch("2.14.1"), stages({"backends.mps.is_available()": True})],
            NOT_COMPILED,
            "gpu-unavailable",
            "calls mps",
        ),
        (
            [amd(110000), rocm_torch(sees=[device("RX 7900", "gfx1100")])],
            "ImportError: libcuda.so.1: cannot open shared object file",
            "gpu-unavailable",
            "the ROCm build of the package",
        ),
        (ONE_GPU, NOT_COMPILED, "wrong-python", "with this Python"),
    ],
)
def test_the_cause(parts, error, finding, words):
    (found,) = findings(*parts, explain=traceback(error, "torch")).values()
    assert (found.id, found.severity) == (finding, "error") and words in found.fix


@pytest.mark.parametrize(
    ("used", "error"),
    [
        (1, out_of_memory()),
        (900, out_of_memory()),
        (23000, out_of_memory(own="21.00 GiB")),
        (23000, out_of_memory("4096.00 GiB")),
    ],
)
def test_memory_that_the_program_itself_ran_out_of_is_no_finding(used, error):
    assert findings(*ONE_GPU, nvidia(H100, used=used), explain=traceback(error, "torch")) == {}


def test_memory_in_use_is_shown_and_is_no_difference():
    busy, idle = examine(nvidia(H100, H100, used=20480)), examine(nvidia(H100, H100))
    assert busy.gpu_details == "0-1: sm_90, 24 GiB; in use: 20 GiB on 0, 20 GiB on 1"
    assert differences([("busy", busy), ("idle", idle)]) == {}


def test_the_gpu_inside_a_ryzen_is_left_out_of_the_test():
    both = rocm_torch(sees=[device("RX 7900", "gfx1100"), device("Ryzen", "gfx1036")])
    env = examine(amd(110000, 100306), both, {"steps": {"matmul on cuda 1": RuntimeError("no")}}, test=True)
    assert findings_of(env) == {} and "matmul on cuda 0: ok" in env.tests and "; cuda 1: skipped" in env.tests


def test_a_laptops_radeon_fails_no_check_until_the_program_asks_for_it():
    severities = [
        findings(torch(), amd(110003), explain=error)["cpu-build-on-gpu"].severity for error in (None, NOT_COMPILED)
    ]
    assert severities == ["warning", "error"]
