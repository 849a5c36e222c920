"""toolchain-missing: where it is raised, and where it must not be."""

from described import findings, traceback
from machines import files, torch

ID = "toolchain-missing"


def test_tritons_build_is_blamed_on_the_headers_only_where_they_are_missing():
    error = traceback("CalledProcessError: Command '['gcc', '-I/triton/include']' returned non-zero exit status 1.")
    assert "python3-dev" in findings(torch(), explain=error)[ID].fix
    assert findings(torch(), files({"/usr/include/python3.12/Python.h": ""}), explain=error) == {}
