"""gpu-unavailable: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import examine, findings, findings_of, traceback
from machines import (
    CONTAINER,
    H100,
    HEALTHY,
    WINDOWS,
    amd,
    cuda_torch,
    device,
    files,
    mac,
    nvidia,
    pci,
    rocm_torch,
    stages,
    torch,
    variables,
)
from stacks import ARC, NOT_COMPILED, WSL

from collect_env import Result, differences

ID = "gpu-unavailable"


def refused(words):
    return [cuda_torch(), nvidia(H100), stages({"cuda.init()": RuntimeError(words)})]


def no_mps(reason):
    return stages({"mps": RuntimeError(reason)})


NO_XPU = {"warnings": {"xpu.is_available()": ["XPU device count is zero! (Triggered internally at x.cpp:1.)"]}}
ROCMINFO_FAILS = {"tools": {"rocminfo": Result(1, "hsa_init Failed, out of resources", "", "exited with code 1", True)}}
ONE_GPU = [nvidia(H100), cuda_torch(sees=[device(*H100)])]
ARC_WORKS = stages({"xpu.is_available()": True, "xpu.get_device_properties()": [device("Intel(R) Arc(TM) B580", "")]})


def out_of_memory(asked="2.00 GiB", own="100.00 MiB"):
    return (
        f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {asked}. GPU 0 has a total capacity of 23.9"
        f" GiB. Of the allocated memory {own} is allocated by PyTorch"
    )


BROKEN = {
    "no cause in sight": Broken(
        [cuda_torch(), nvidia(H100), stages({"cuda.init()": RuntimeError("Error 802: system not ready")})],
        "error",
        in_fix="nvidia-fabricmanager",
    ),
    "a mask that is fine": Broken(
        [cuda_torch(), nvidia(H100, H100), variables(CUDA_VISIBLE_DEVICES="GPU-00000001")], "error", in_fix="nvidia_uvm"
    ),
    "code 3": Broken(
        refused("CUDA driver initialization failed, you might not have a CUDA gpu."), "error", in_fix="MIG"
    ),
    "code 34": Broken(refused("Error 34: CUDA driver is a stub library"), "error", in_fix="stubs folder"),
    "code 304": Broken(refused("Error 304: OS call failed"), "error", in_fix="security profile"),
    "code 803": Broken(refused("Error 803: system has unsupported display driver"), "error", in_fix="reboot if"),
    "code 804": Broken(refused("Error 804: forward compatibility was attempted"), "error", in_fix="cuda-compat"),
    "code 999": Broken(refused("CUDA unknown error - this may be due to"), "error", in_fix="nvidia_uvm"),
    "code 999, Windows": Broken([WINDOWS, *refused("CUDA unknown error")], "error", in_fix="restart Windows"),
    "no reason, WSL": Broken([WSL, cuda_torch(), nvidia(H100)], "error", in_fix="restart Windows"),
    "XPU sees none": Broken([torch("2.13.0+xpu"), ARC, NO_XPU], "error", in_fix="Level Zero"),
    "macOS 14": Broken(
        [mac("arm64", "Apple M2", "14.6"), torch("2.16.0"), no_mps("The MPS backend is supported on macOS 15.0+")],
        "error",
        command="python -m pip install torch==2.14.1",
    ),
    "no Metal": Broken([mac("arm64", "Apple M2"), torch("2.16.0"), no_mps("No Metal GPU")], "error", in_fix="sandbox"),
    "rocminfo fails": Broken([rocm_torch(), amd(90010), ROCMINFO_FAILS], "error", in_fix="what rocminfo says"),
    "rocminfo fails, WSL": Broken([WSL, rocm_torch(), ROCMINFO_FAILS], "error", in_fix="AMD's driver in Windows"),
    "Metal is out of reach on a macOS that is new enough": Broken(
        [mac("arm64", "Apple M2", "15.3"), torch("2.9.1"), no_mps("The MPS backend is supported on macOS 14.0+")],
        "error",
        in_fix="run it outside any sandbox",
    ),
}


NEAR_MISSES = {
    "healthy": [HEALTHY],
    "a ROCm build and no GPU": [rocm_torch()],
    "a MIG host": [nvidia(*[H100] * 8, slices=2), cuda_torch(sees=[device("NVIDIA H100 MIG 1g.10gb", "9.0")])],
    "Intel's integrated GPU, XPU build": [torch("2.13.0+xpu"), pci("0x8086", "0x030000", model="0xa780"), NO_XPU],
    "macOS in a virtual machine": [mac("arm64", "Apple Paravirtual device"), torch("2.16.0"), no_mps("No Metal GPU")],
    "rocminfo fails, and there is no GPU": [rocm_torch(), ROCMINFO_FAILS],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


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
        ([torch("2.13.0+xpu"), ARC_WORKS], NOT_COMPILED, "gpu-unavailable", "which torch calls xpu"),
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


def test_torchs_word_on_the_version_of_macos_is_not_believed():
    error = traceback("RuntimeError: The MPS backend is supported on macOS 14.0+.", "torch")
    assert "sandbox" in findings(mac("arm64", "Apple M2", "26.3"), torch("2.10.0"), explain=error)[ID].fix
