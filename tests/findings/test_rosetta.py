"""rosetta: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from machines import mac, torch

ID = "rosetta"
BROKEN = {
    "Rosetta": Broken([mac("x86_64", "Apple M2 Pro"), torch("2.2.2")], "warning", in_fix="arm64 Python"),
}


NEAR_MISSES = {
    "an Intel Mac": [mac("x86_64", "Intel(R) Core(TM) i9"), torch("2.2.2")],
    "an arm64 Python on Apple silicon": [mac("arm64", "Apple M2"), torch("2.14.1")],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])
