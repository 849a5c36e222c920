"""driver-broken: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import findings
from machines import CONTAINER, H100, HEALTHY, cuda_torch, device, failing_smi, nvidia, pci, rocm_torch

from collect_env import Result

ID = "driver-broken"
NOT_LOADED = failing_smi("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.")
BROKEN = {
    "driver not loaded": Broken([cuda_torch(), CONTAINER, NOT_LOADED], "error", in_fix="on the host"),
    "driver half updated": Broken(
        [cuda_torch(), failing_smi("Failed to initialize NVML: Driver/library version mismatch", 18)],
        "error",
        in_fix="reboot",
    ),
    "hardware without a driver": Broken(
        [cuda_torch(), pci("0x10de", driver="nouveau")], "error", in_fix="install the NVIDIA"
    ),
    "a GPU that the driver lost": Broken(
        [cuda_torch(), failing_smi("No devices were found", 6), pci("0x10de")], "error", in_fix="RmInitAdapter"
    ),
}


NEAR_MISSES = {
    "a leftover nvidia-smi and no GPU on the bus": [cuda_torch(), NOT_LOADED, pci("0x8086")],
    "nvidia-smi fails but CUDA works": [HEALTHY, NOT_LOADED],
    "a leftover nvidia-smi beside ROCm": [rocm_torch(sees=[device("MI210", "gfx90a")]), NOT_LOADED],
    "a container that was given no GPU": [
        cuda_torch(),
        CONTAINER,
        pci("0x10de"),
        failing_smi("No devices were found", 6),
    ],
}


# Without an import, CUDA is not seen to work, and there is less to go on.
NEAR_MISSES_WITHOUT_IMPORT = {
    "a warning's exit code": [
        cuda_torch(),
        nvidia(H100),
        {"tools": {"nvidia-smi": Result(14, "Driver Version: 580.65.06\nWARNING: infoROM", "", "exited", True)}},
    ],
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
