"""library-conflict: where it is raised, and where it must not be."""

import pytest
from checks import Broken
from machines import conda, stages, torch

ID = "library-conflict"
BROKEN = {
    "MKL": Broken(
        [
            torch("2.3.1", installer="conda"),
            conda("pytorch-2.3.1-cpu_0 pytorch", "mkl-2025.0-0 conda-forge"),
            stages({"import": ImportError("libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent")}),
        ],
        "error",
        command="conda install -y -p /venv -c pytorch mkl==2024.0.0 pytorch==2.3.1",
        in_message="MKL is too new",
        beside=["torch-import-failed"],
    ),
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)
