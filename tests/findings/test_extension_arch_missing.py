"""extension-arch-missing: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import SITE, findings
from machines import RTX_4090, cuda_torch, device, extension

ID = "extension-arch-missing"
BROKEN = {
    "an extension's GPU code": Broken(
        [cuda_torch(sees=[device(*RTX_4090)]), extension("detectron2", "0.6", code=["sm_75", "sm_90"])], "warning"
    ),
}


NEAR_MISSES = {
    "an extension with PTX": [
        cuda_torch(sees=[device(*RTX_4090)]),
        extension("detectron2", "0.6", code=["compute_75"]),
    ],
    "an extension with no GPU code": [cuda_torch(sees=[device(*RTX_4090)]), extension("detectron2", "0.6")],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


def test_flash_attn_has_its_own_variable():
    flash = extension("flash_attn", "2.8", code=["sm_90"], library="../flash_attn_2_cuda.so")
    flash["files"][f"{SITE}/flash_attn_2_cuda.so"] = flash["files"].pop(f"{SITE}/flash_attn/../flash_attn_2_cuda.so")
    fix = findings(cuda_torch(sees=[device(*RTX_4090)]), flash)["extension-arch-missing"].fix
    assert fix.endswith('FLASH_ATTN_CUDA_ARCHS="89"')
