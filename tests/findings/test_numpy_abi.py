"""numpy-abi: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from machines import WINDOWS, dist, stages, torch
from stacks import INSTALL

ID = "numpy-abi"
BROKEN = {
    "NumPy 2": Broken([torch("2.2.2+cpu"), dist("numpy", "2.0.1")], "error", command=f'{INSTALL} "numpy<2"'),
    "NumPy 2 on Windows": Broken(
        [WINDOWS, torch("2.4.0+cpu"), dist("numpy", "2.0.1")], "error", command=f'{INSTALL} "numpy<2"'
    ),
    "NumPy 2, as torch says": Broken(
        [
            torch("2.4.0a0"),
            dist("numpy", "2.0.1"),
            {"warnings": {"import": ["_ARRAY_API not found"]}},
            stages({"Tensor.numpy()": RuntimeError("Numpy is not available")}),
        ],
        "error",
        command=f'{INSTALL} "numpy<2"',
    ),
}


NEAR_MISSES = {
    "NumPy 2 with torch 2.3": [torch("2.3.0+cpu"), dist("numpy", "2.0.1")],
    "NumPy 1 with torch 2.2": [torch("2.2.2+cpu"), dist("numpy", "1.26.4")],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])
