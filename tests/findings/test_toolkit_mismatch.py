"""toolkit-mismatch: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from machines import H100, HEALTHY, nvcc, torch, variables
from stacks import cu126, working

ID = "toolkit-mismatch"
BROKEN = {
    "nvcc": Broken([HEALTHY, nvcc("12.4.131")], "warning", in_fix="a CUDA 13 toolkit"),
}


NEAR_MISSES = {
    "another minor of driver and nvcc": [*working(cu126(), H100, driver="525.60.13", ceiling="12.0"), nvcc("12.9.86")],
    "CUDA_HOME has the right nvcc": [
        HEALTHY,
        nvcc("11.5.119"),
        nvcc("13.0.88", "/c/bin/nvcc"),
        variables(CUDA_HOME="/c"),
    ],
    "nvcc beside a CPU build": [torch(), nvcc("11.5.119")],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])
