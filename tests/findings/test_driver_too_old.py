"""driver-too-old: where it is raised, and where it must not be."""

from unittest.mock import ANY

import pytest
from checks import Broken, check_sound
from described import findings
from machines import GTX_1080, H100, JETSON, OLD_DRIVER, RTX_4090, WINDOWS, cuda_torch, nvidia, python
from stacks import WSL, cu126, cu132, wheel, working

ID = "driver-too-old"
BROKEN = {
    "old driver": Broken([OLD_DRIVER], "error", command=wheel("cu126", also="torchvision==0.29.1")),
    "driver older than any wheel": Broken(
        [cuda_torch(), nvidia(RTX_4090, driver="470.57.02", ceiling="11.4")],
        "error",
        in_fix="torch 2.7 for CUDA 11.8",
        command=ANY,
    ),
    "before CUDA 11 the minor counts": Broken(
        [cuda_torch("1.6.0", "10.2", "sm_60"), nvidia(GTX_1080, driver="418.67", ceiling="")],
        "error",
        in_fix="update the NVIDIA driver",
    ),
    "Windows has its own column": Broken(
        [WINDOWS, cu126(), nvidia(RTX_4090, driver="526.98", ceiling="")],
        "error",
        in_fix="update the NVIDIA driver",
        command=ANY,
    ),
    "WSL": Broken([WSL, OLD_DRIVER], "error", in_fix="in Windows", command=ANY),
    "2.16, driver 550": Broken(
        [cu132(), nvidia(RTX_4090, driver="550.120", ceiling="12.4")], "error", command=wheel("cu126")
    ),
    "no old torch for Python 3.14": Broken(
        [python("3.14.0"), cuda_torch(), nvidia(RTX_4090, driver="470.57.02", ceiling="11.4")],
        "error",
        in_fix="or change to a torch for an older CUDA",
    ),
}


NEAR_MISSES = {
    "forward compatibility": working(cuda_torch(), H100, driver="535.1", ceiling="12.2"),
}


# Without an import, CUDA is not seen to work, and there is less to go on.
NEAR_MISSES_WITHOUT_IMPORT = {
    "forward compatibility": [cuda_torch(), nvidia(H100, driver="535.1", ceiling="13.0")],
    "a CUDA newer than the tables": [
        cuda_torch("2.20.0+cu140", "14.0"),
        nvidia(GTX_1080, driver="610.62", ceiling="13.3"),
    ],
    "a Jetson's driver number": [JETSON, cuda_torch(), nvidia(("Orin (nvgpu)", "8.7"), driver="540.4.0", ceiling="")],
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
