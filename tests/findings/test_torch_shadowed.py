"""torch-shadowed: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import SITE
from described import findings, traceback
from machines import files, torch

ID = "torch-shadowed"
BROKEN = {
    "torch.py": Broken(
        [torch(), files({"/proj/torch.py": ""})], "error", command="mv -n /proj/torch.py /proj/my_torch.py"
    ),
    "package on PYTHONPATH=.": Broken(
        [torch(), files({"/proj/torch/__init__.py": ""}), {"path": ["/proj", SITE]}],
        "error",
        command="mv -n /proj/torch /proj/my_torch",
    ),
    "torch.py on PYTHONPATH": Broken(
        [torch(), files({"/lib/torch.py": ""}), {"path": ["/lib", SITE]}],
        "error",
        command="mv -n /lib/torch.py /lib/my_torch.py",
    ),
}


NEAR_MISSES = {
    "a data folder called torch": [torch(), files({"/proj/torch/weights.pt": ""})],
    "a built checkout": [
        torch(),
        files({f"/proj/torch/{name}": "" for name in ("__init__.py", "version.py", "_C.abi3.so")}),
    ],
    "an editable install's own folder": [torch(site="/proj"), {"path": [SITE, "/proj"]}],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


def test_beside_a_script_in_another_folder():
    log = traceback("AttributeError: module 'torch' has no attribute 'ones'").replace("/proj/", "/proj/src/")
    (found,) = findings(torch(), files({"/proj/src/torch.py": ""}), explain=log).values()
    assert (found.id, found.command) == (ID, "mv -n /proj/src/torch.py /proj/src/my_torch.py")
