"""A checkout that fails today runs after the printed command, which leaves the present environment as it was."""

import shutil

import pytest

from real.checkouts import PROJECTS, check_out
from real.environments import cases, examine_run

pytestmark = pytest.mark.real


@pytest.mark.parametrize("name", cases(PROJECTS, "pins without wheels"))
def test_the_environment_of_its_day_runs_it(install, require, name):
    require(shutil.which("git"), "git")
    it = install("cpu")
    check_out(it, name)
    before = it.pip("freeze")
    status, _, found = examine_run(["python"], "python", "main.py", env=it.variables, cwd=it.work)
    assert status and found["old-project"]["command"]
    it.shell(found["old-project"]["command"])
    it.shell(found["old-project"]["fix"].rpartition(" ")[2] + " main.py")
    assert it.pip("freeze") == before
