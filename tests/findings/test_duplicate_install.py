"""duplicate-install: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import SITE, findings
from machines import conda, cuda_torch, dist, files, torch, variables
from stacks import vision

ID = "duplicate-install"
OTHER_TORCH = {"/other/torch/__init__.py": "", "/other/torch/version.py": "__version__ = '2.9.0+cpu'"}
BROKEN = {
    "two records": Broken([torch(), dist("torch", "2.2.2")], "warning", command=f"rm -r {SITE}/torch-2.2.2.dist-info"),
    "PYTHONPATH": Broken(
        [torch(), files(OTHER_TORCH), variables(PYTHONPATH="/other:/home/mira/x"), {"path": ["/other", SITE]}],
        "warning",
        command='export PYTHONPATH="$HOME/x"',
    ),
    "user site, which strands torchvision": Broken(
        [
            cuda_torch(),
            vision("0.29.1+cu130", error=OSError("libc10_cuda.so")),
            torch("2.13.0+cpu", site="/user"),
            {"path": ["/user", SITE], "user_site": "/user"},
        ],
        "warning",
        command="python -m pip uninstall -y torch",
        beside=["extension-load-failed"],
    ),
    "pip over conda": Broken([torch(), conda("pytorch-2.5.1-cpu_0 pytorch")], "warning"),
}


NEAR_MISSES = {
    "conda's own torch": [torch(installer="conda"), conda("pytorch-2.14.1-cpu_0 conda-forge")],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


def test_pips_torch_over_condas_is_the_one_cause_of_a_clash_in_condas_torchvision():
    clash = OSError("libstdc++.so.6: version `GLIBCXX_3.4.32' not found")
    records = conda("pytorch-2.13.0-cpu_0 conda-forge", "torchvision-0.28.0-cpu_0 conda-forge")
    found = findings(torch("2.13.0+cpu"), records, vision("0.28.0", error=clash, installer="conda"))
    assert [name for name, one in found.items() if not one.fix.startswith("mend the cause")] == [ID]
