"""extension-load-failed: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import SITE
from machines import cuda_torch, extension, files, torch
from stacks import FORCE, LACKS, LIBTORCH, compiled, vision

ID = "extension-load-failed"
BROKEN = {
    "an extension's symbol": Broken(
        [cuda_torch(), extension("xformers", "0.0.28", error=OSError("undefined symbol: _ZN3c10"))], "error"
    ),
    "a fitting torchvision's file": Broken(
        [cuda_torch(), vision("0.29.1+cu130", error=OSError("file too short"))],
        "error",
        command=f"{FORCE} torchvision==0.29.1",
    ),
    "an extension that hides its failure": Broken(
        [
            torch(),
            LIBTORCH,
            extension(
                "xformers", "0.0.28", ["torch==2.5.1"], error=OSError("libcudart.so.12: cannot open shared object")
            ),
            files({f"{SITE}/xformers/_C.so": compiled(LACKS, links=["libcudart.so.12"])}),
        ],
        "error",
        in_message="built for another torch: 2.5.1 for CUDA 12",
    ),
}


NEAR_MISSES = {
    "an extension that needs the driver, and no GPU": [
        cuda_torch(),
        extension("vllm", "0.9", error=OSError("libcuda.so.1")),
    ],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])
