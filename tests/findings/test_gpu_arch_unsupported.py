"""gpu-arch-unsupported: where it is raised, and where it must not be."""

from unittest.mock import ANY

import pytest
from checks import Broken, check_sound
from described import findings, traceback
from machines import (
    GFX,
    GTX_1080,
    H100,
    JETSON,
    RTX_4090,
    RTX_5090,
    amd,
    cuda_torch,
    device,
    nvidia,
    rocm_torch,
    variables,
)
from stacks import cu126, cu132, wheel, working

from collect_env import gpu_family, runs_on

ID = "gpu-arch-unsupported"
BROKEN = {
    "Pascal on CUDA 13": Broken(working(cuda_torch(), GTX_1080), "error", command=wheel("cu126")),
    "Blackwell on CUDA 12.6": Broken(working(cu126("2.9.1"), RTX_5090), "error", command=wheel("cu128", "2.9.1")),
    "Blackwell on an old torch": Broken(
        working(cu126("2.6.0"), RTX_5090), "error", in_fix="torch 2.7 for CUDA 12.8", command=ANY
    ),
    "one GPU of two": Broken(working(cuda_torch(), RTX_4090, GTX_1080), "error", command=wheel("cu126")),
    "a GPU that no known wheel serves": Broken(
        working(cuda_torch(), ("NVIDIA X1", "14.0")), "error", in_fix="from source"
    ),
    "PTX that the driver cannot compile": Broken(
        working(cu126(archs="sm_70 compute_70"), H100, driver="535.1", ceiling="12.2"), "error", command=wheel("cu126")
    ),
    "Orin": Broken([JETSON, cu126(sees=[device("Orin", "8.7")])], "error", in_fix="JetPack"),
    "RX 6700": Broken([rocm_torch(), amd(100301)], "error", command="export HSA_OVERRIDE_GFX_VERSION=10.3.0"),
    "a wrong override": Broken(
        [rocm_torch(), amd(110000), variables(HSA_OVERRIDE_GFX_VERSION="10.1.0")],
        "error",
        command="unset HSA_OVERRIDE_GFX_VERSION",
    ),
    "2.16, Pascal": Broken(working(cu132(), GTX_1080), "error", command=wheel("cu126")),
    "no new torch for an old glibc": Broken(
        [{"libc": "glibc 2.17"}, *working(cu126("2.6.0"), RTX_5090)], "error", in_fix="from source"
    ),
    "gfx1103 is not overridden": Broken([rocm_torch(), amd(110003)], "error", command=wheel("rocm7.14")),
    "a mask picks the integrated Radeon": Broken(
        [amd(110000, 100306), rocm_torch(sees=[device("Ryzen", "gfx1036")]), variables(HIP_VISIBLE_DEVICES="1")],
        "error",
        command="export HIP_VISIBLE_DEVICES=0",
    ),
}


NEAR_MISSES = {
    "Ada on sm_86": working(cu126(), RTX_4090),
    "Blackwell on PTX": working(cuda_torch("2.6.0+git1", "12.6", "sm_90 compute_90"), RTX_5090),
    "the old GPU is masked": [nvidia(RTX_4090, GTX_1080), cuda_torch(sees=[device(*RTX_4090)])],
    "an iGPU beside a working Radeon": [
        amd(110000, 100306),
        rocm_torch(sees=[device("RX 7900", "gfx1100"), device("Ryzen", "gfx1036")]),
    ],
    "an override that works": [
        amd(100301),
        variables(HSA_OVERRIDE_GFX_VERSION="10.3.0"),
        rocm_torch(sees=[device("RX 6700", "gfx1030")]),
    ],
    "a generic target": [rocm_torch(archs=f"{GFX} gfx10-3-generic", sees=[device("RX 6700", "gfx1031")])],
    "2.16": working(cu132(), H100),
}


# Without an import, CUDA is not seen to work, and there is less to go on.
NEAR_MISSES_WITHOUT_IMPORT = {
    "a mask that may pick the good GPU": [
        cuda_torch(),
        nvidia(RTX_4090, GTX_1080),
        variables(CUDA_VISIBLE_DEVICES="0"),
    ],
    "somebody's own build": [cuda_torch("2.6.0a0+git1", "12.6"), nvidia(RTX_5090)],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


@pytest.mark.parametrize("name", NEAR_MISSES_WITHOUT_IMPORT)
def test_near_misses_without_an_import(name):
    assert findings(*NEAR_MISSES_WITHOUT_IMPORT[name], no_import=True) == {}


@pytest.mark.parametrize(
    ("code", "runs", "does_not"),
    [
        ("sm_86", "86 89", "80 87 90"),
        ("sm_100", "100 103", "101 110 120"),
        ("sm_101", "101 110", "103"),
        ("sm_90a", "90", "100"),
        ("compute_90a", "90", "120"),
        ("sm_100f", "100 103", "110 120"),
        ("compute_103f", "103", "100 120"),
        ("compute_80", "80 87 120", "75"),
        ("sm_87", "87", "89"),
    ],
)
def test_which_gpus_run_which_code(code, runs, does_not):
    assert [gpu for gpu in f"{runs} {does_not}".split() if runs_on(code, f"sm_{gpu}", (13, 0))] == runs.split()


def test_orin_takes_desktop_code_from_cuda_13_2():
    assert runs_on("sm_80", "sm_87", (13, 2))


@pytest.mark.parametrize(
    ("name", "arch"),
    [
        ("Quadro RTX 5000", "75"),
        ("RTX A5000", "86"),
        ("RTX 5000 Ada Generation", "89"),
        ("RTX PRO 5000 Blackwell", "120"),
        ("GeForce RTX 5090 D", "120"),
        ("A100-SXM4-40GB", "80"),
        ("NVIDIA A10", "86"),
        ("GB10", "121"),
        ("Tesla P100-PCIE", "60"),
        ("RTX A1000", ""),
        ("Quadro P1000", ""),
        ("RTX 3050 A Laptop GPU", ""),
        ("GTX 960M", ""),
        ("RTX 6090", ""),
    ],
)
def test_names_are_matched_whole(name, arch):
    assert gpu_family(name) == (arch and f"sm_{arch}")


def test_a_gpu_that_the_builds_run_time_compiler_refuses():
    build = cuda_torch("2.9.1+cu128", "12.8", "sm_90 sm_100 sm_120")
    error = traceback("RuntimeError: nvrtc: error: invalid value for --gpu-architecture (-arch)", "torch")
    parts = working(build, ("NVIDIA B300", "10.3"))
    assert findings(*parts) == {}
    assert findings(*parts, explain=error)[ID].command == wheel("cu130", "2.9.1")
