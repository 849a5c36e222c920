"""gpu-hidden: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import findings
from machines import H100, amd, cuda_torch, nvidia, rocm_torch, torch, variables
from stacks import ARC

ID = "gpu-hidden"
KFD_LOCKED = {"locked": ["/dev/kfd"], "files": {"/etc/group": "video:x:44:\nrender:x:110:\n"}}
RENDER_LOCKED = dict(KFD_LOCKED, locked=["/dev/dri/renderD128"])
BROKEN = {
    **{
        f"mask {mask!r}": Broken(
            [cuda_torch(), nvidia(H100, H100), variables(CUDA_VISIBLE_DEVICES=mask)],
            "warning",
            command="unset CUDA_VISIBLE_DEVICES",
        )
        for mask in ("", "-1", "2,0", "0,0", "all", "GPU-deadbeef")
    },
    "HIP's mask picks from ROCR's": Broken(
        [rocm_torch(), amd(90010, 90010), variables(ROCR_VISIBLE_DEVICES="1", HIP_VISIBLE_DEVICES="1")],
        "warning",
        command="unset HIP_VISIBLE_DEVICES",
    ),
    "/dev/kfd": Broken(
        [rocm_torch(), amd(90010), KFD_LOCKED], "warning", command='sudo usermod -aG render "$(id -un)"'
    ),
    "Arc's node": Broken(
        [torch("2.13.0+xpu"), ARC, RENDER_LOCKED], "warning", command='sudo usermod -aG render "$(id -un)"'
    ),
    "Radeon's node": Broken(
        [rocm_torch(), amd(90010), RENDER_LOCKED], "warning", command='sudo usermod -aG render "$(id -un)"'
    ),
}


NEAR_MISSES = {
    "a GPU build and no GPU": [cuda_torch(), variables(CUDA_VISIBLE_DEVICES="")],
}


# Without an import, CUDA is not seen to work, and there is less to go on.
NEAR_MISSES_WITHOUT_IMPORT = {
    "a mask that names a MIG slice": [
        cuda_torch(),
        nvidia(H100, slices=2),
        variables(CUDA_VISIBLE_DEVICES="MIG-00000000"),
    ],
    "a mask that rocminfo has applied": [
        rocm_torch(),
        {"tools": {"rocminfo": "Agent 2\n  Name: gfx90a\n  Device Type: GPU\n"}},
        variables(ROCR_VISIBLE_DEVICES="3"),
    ],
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
