"""shm-too-small: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from machines import CONTAINER, HEALTHY

ID = "shm-too-small"
BROKEN = {
    "Docker's /dev/shm": Broken([HEALTHY, CONTAINER], "warning", in_fix="--shm-size"),
}


NEAR_MISSES = {
    "a container with enough /dev/shm": [HEALTHY, CONTAINER, {"shm": 8 << 30}],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])
