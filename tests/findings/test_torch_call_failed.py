"""torch-call-failed: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from machines import stages, torch

ID = "torch-call-failed"
BROKEN = {
    "a wrong sum": Broken(
        [torch(), stages({"ones(2).sum()": ArithmeticError("1 + 1 gave 3")})], "error", in_message="1 + 1 gave 3"
    ),
}


NEAR_MISSES = {
    "a torch without NumPy": [
        torch(),
        stages({"Tensor.numpy()": RuntimeError("PyTorch was compiled without NumPy support")}),
    ],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])
