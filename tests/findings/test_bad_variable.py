"""bad-variable: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from machines import HEALTHY, files, torch, variables

ID = "bad-variable"


def import_fails_with(name, error):
    healthy = torch()["torch"]
    return {"torch": lambda env: {"import": error} if name in env else healthy}


BROKEN = {
    "CUDA_HOME as a list": Broken(
        [HEALTHY, variables(CUDA_HOME=":/usr/local/cuda"), files({"/usr/local/cuda/version.json": ""})],
        "warning",
        command="export CUDA_HOME=/usr/local/cuda",
    ),
    "no such interface": Broken(
        [HEALTHY, variables(NCCL_SOCKET_IFNAME="ib7"), files({"/sys/class/net/eth0/mtu": ""})],
        "warning",
        command="unset NCCL_SOCKET_IFNAME",
    ),
    "one variable of three": Broken(
        [
            torch(),
            import_fails_with("TORCH_LOGS", ValueError("no")),
            variables(TORCH_LOGS="1", OMP_X="2", TORCH_HOME="/t"),
        ],
        "error",
        command="unset TORCH_LOGS",
        in_message="torch fails with TORCH_LOGS=1, and works without it.",
        beside=["torch-import-failed"],
    ),
}


NEAR_MISSES = {
    **{
        f"the interfaces {value}": [
            HEALTHY,
            variables(NCCL_SOCKET_IFNAME=value),
            files({"/sys/class/net/eth0/mtu": ""}),
        ]
        for value in ("eth", "ib,eth", "=eth0", "^ib7", "")
    },
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])
