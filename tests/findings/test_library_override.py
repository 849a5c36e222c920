"""library-override: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import findings
from machines import H100, cuda_torch, device, files, nvidia, variables
from stacks import CANNOT_OPEN, CUDNN_WHEEL, PINNED

ID = "library-override"


def fails_with(variable, entry):
    """A torch that imports only without that entry."""
    healthy = PINNED["torch"]
    return {"torch": lambda env: CANNOT_OPEN["torch"] if entry in env.get(variable, "").split(":") else healthy}


BROKEN = {
    "one entry of three": Broken(
        [
            PINNED,
            CUDNN_WHEEL,
            fails_with("LD_LIBRARY_PATH", "/old"),
            variables(LD_LIBRARY_PATH="/ok:/old:/home/mira/lib"),
            files({"/old/libcudnn.so.9": "", "/ok/libcudnn.so.9": "", "/home/mira/lib/libcuda.so.1": ""}),
        ],
        "error",
        command='export LD_LIBRARY_PATH="/ok:$HOME/lib"',
        beside=["torch-import-failed"],
    ),
    "a library that torch does not ship": Broken(
        [PINNED, CUDNN_WHEEL, fails_with("LD_PRELOAD", "/x/libstdc++.so.6"), variables(LD_PRELOAD="/x/libstdc++.so.6")],
        "error",
        command="unset LD_PRELOAD",
        beside=["torch-import-failed"],
    ),
}


NEAR_MISSES = {
    "an old cuDNN that is merely on the path": [
        PINNED,
        CUDNN_WHEEL,
        variables(LD_LIBRARY_PATH="/old"),
        files({"/old/libcudnn.so.9": ""}),
    ],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


def test_a_stub_driver_on_the_loaders_path_is_proved():
    healthy = cuda_torch(sees=[device(*H100)])
    stubbed = {**cuda_torch()["torch"], "cuda.init()": RuntimeError("Error 34: CUDA driver is a stub library")}
    child = {"torch": lambda env: stubbed if "stubs" in env["LD_LIBRARY_PATH"] else healthy["torch"]}
    folders = files({"/cuda/stubs/libcuda.so.1": "", "/driver/libcuda.so.1": ""})
    found = findings(healthy, child, nvidia(H100), folders, variables(LD_LIBRARY_PATH="/cuda/stubs:/driver"))
    assert {name: found[name].command for name in found} == {"library-override": "export LD_LIBRARY_PATH=/driver"}
