"""wrong-vendor-build: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from machines import RTX_4090, adapters, amd, cuda_torch, extension, nvidia, rocm_torch, torch
from stacks import cu132, wheel, working

ID = "wrong-vendor-build"
BROKEN = {
    "CUDA build, Instinct": Broken([cuda_torch(), amd(90402)], "error", command=wheel("rocm7.2")),
    "ROCm build, GeForce": Broken([rocm_torch(), nvidia(RTX_4090)], "error", command=wheel("cu128", "2.9.1")),
    "ROCm build, GeForce and an iGPU": Broken(
        [rocm_torch(), nvidia(RTX_4090), amd(100306)], "error", command=wheel("cu128", "2.9.1")
    ),
    "Windows, Arc": Broken(
        [adapters("Intel(R) UHD Graphics 770", "Intel(R) Arc(TM) A770 Graphics"), cuda_torch()],
        "error",
        command=wheel("xpu"),
    ),
    "Strix Halo, CUDA build": Broken([cuda_torch(), amd(110501)], "error", command=wheel("rocm7.2")),
    "CUDA's torchaudio does not stay beside ROCm": Broken(
        [cu132(), amd(110000), extension("torchaudio", "2.11.1+cu132", library="lib/libtorchaudio.so")],
        "error",
        command=f"python -m pip uninstall -y torchaudio && {wheel('rocm7.14', '2.15.0')}",
    ),
}


NEAR_MISSES = {
    "an XPU build beside a GeForce": [torch("2.13.0+xpu"), nvidia(RTX_4090)],
    "a laptop's Radeon beside a working GeForce": [*working(cuda_torch(), RTX_4090), amd(110003)],
    "a laptop's Radeon, CUDA build": [cuda_torch(), amd(90012)],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])
