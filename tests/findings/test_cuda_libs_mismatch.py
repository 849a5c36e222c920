"""cuda-libs-mismatch: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import SITE
from machines import amd, cuda_torch, device, dist, files, rocm_torch
from stacks import CANNOT_OPEN, CUDNN_WHEEL, INSTALL, PINNED, PINS, WSL, cannot_open

ID = "cuda-libs-mismatch"
BROKEN = {
    "pin missing": Broken(
        [PINNED, CANNOT_OPEN],
        "error",
        command=f"{INSTALL} nvidia-cudnn-cu13==9.24.0.43",
        beside=["torch-import-failed"],
    ),
    "pin missed, no harm": Broken(
        [PINNED, dist("nvidia-cudnn-cu13", "9.25.0.1")], "warning", command=f"{INSTALL} nvidia-cudnn-cu13==9.24.0.43"
    ),
    "pin of the toolkit's extra": Broken(
        [
            cuda_torch(requires=["cuda-toolkit[cufft]==13.0.3"]),
            cannot_open("libcufft.so.12"),
            dist(
                "cuda-toolkit", "13.0.3.0", ["nvidia-cufft==12.0.*; extra == 'cufft'", "nvidia-npp==1; extra == 'npp'"]
            ),
        ],
        "error",
        command=f'{INSTALL} "nvidia-cufft==12.0.*"',
        beside=["torch-import-failed"],
    ),
    "the kernels of another Radeon": Broken(
        [rocm_torch(sees=[device("RX 7900", "gfx1100")]), amd(110000), dist("amd-torch-device-gfx1151", "2.11.0")],
        "warning",
        in_fix="the index that torch came from",
    ),
    "a family's kernels do not replace the GPU's own": Broken(
        [rocm_torch(sees=[device("RX 7900", "gfx1100")]), amd(110000), dist("amd-torch-device-gfx110x", "2.11.0")],
        "warning",
        in_fix="the index that torch came from",
    ),
}


NEAR_MISSES = {
    "requirements met": [PINNED, CUDNN_WHEEL],
    "a torch that carries NVIDIA's libraries": [
        cuda_torch(requires=PINS, libraries={"torch/lib/libcublas.so.12": "x"})
    ],
    "AMD's install step for WSL": [
        WSL,
        rocm_torch(sees=[device("RX 7900", "gfx1100")]),
        files({f"{SITE}/torch-2.9.1+rocm6.4.dist-info/RECORD": "torch/lib/libhsa-runtime64.so,sha256=x,9\n"}),
    ],
    "this Radeon's kernels": [
        rocm_torch(sees=[device("RX 7900", "gfx1100")]),
        amd(110000),
        dist("amd-torch-device-gfx1100", "2.11.0"),
    ],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])
