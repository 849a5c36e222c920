"""torch-import-failed: where it is raised, and where it must not be."""

import pytest
from described import findings
from machines import cuda_torch, elf, stages, variables
from stacks import CANNOT_OPEN, CUDNN_WHEEL, INSTALL, PINNED, PINS, cudnn_is


@pytest.mark.parametrize(
    "bystander",
    [[], [cudnn_is(elf())], [variables(LD_PRELOAD="/x/libjemalloc.so")]],
    ids=["none", "stripped", "preload"],
)
def test_a_failed_import_blames_no_bystander(bystander):
    found = findings(PINNED, CUDNN_WHEEL, *bystander, stages({"import": SyntaxError("bad")}))
    assert list(found) == ["torch-import-failed"]
    assert found["torch-import-failed"].message == "import torch failed: SyntaxError: bad."


def test_a_failed_import_comes_last_beside_its_cause():
    assert list(findings(PINNED, CANNOT_OPEN)) == ["cuda-libs-mismatch", "torch-import-failed"]


def test_a_lost_dependency_is_installed_and_a_harmless_pin_is_not_blamed():
    lost = stages({"import": ModuleNotFoundError("No module named 'typing_extensions'")})
    found = findings(cuda_torch(requires=[*PINS, "typing-extensions>=4.10", "sympy"]), lost)
    assert found["torch-import-failed"].command == f'{INSTALL} "typing-extensions>=4.10"'
    assert found["cuda-libs-mismatch"].severity == "warning"
