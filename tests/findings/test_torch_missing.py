"""torch-missing: where it is raised, and where it must not be."""

import pytest
from checks import Broken
from described import SITE, findings
from machines import PIP, RTX_4090, files, nvidia
from stacks import INDEX, INSTALL

ID = "torch-missing"
BROKEN = {
    "no torch": Broken([PIP], "warning", command=f"{INSTALL} torch"),
    "no torch, no pip": Broken([], "warning", command=f"python -m ensurepip && {INSTALL} torch"),
    "no torch, uv": Broken(
        [files({"/venv/pyvenv.cfg": "uv = 0.9"})], "warning", command="uv pip install --python /venv/bin/python torch"
    ),
    "no torch, old driver": Broken(
        [PIP, nvidia(RTX_4090, driver="550.120", ceiling="12.4")], "warning", command=f"{INSTALL} torch {INDEX}/cu126"
    ),
    "no torch, the system's Python": Broken(
        [PIP, {"base_prefix": "/venv"}, files({f"{SITE}/EXTERNALLY-MANAGED": ""})], "warning"
    ),
    "Python off PATH, at home": Broken(
        [PIP, {"executable": "/home/mira/my env/bin/python"}],
        "warning",
        command='"$HOME/my env/bin/python" -m pip install torch',
    ),
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


def test_a_command_that_redaction_would_break_is_not_printed():
    found = findings(PIP, {"executable": "/home/noor/env/bin/python"}, is_unsafe=True)
    assert found["torch-missing"].command is None
    assert findings(PIP, {"executable": "/scratch/mira/bin/python"})["torch-missing"].command.startswith(
        '"/scratch/${USER:-$(id -un)}/bin/python" -m pip'
    )
