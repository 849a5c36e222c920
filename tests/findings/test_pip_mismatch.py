"""pip-mismatch: where it is raised, and where it must not be."""

import pytest
from checks import check_sound
from described import combine, findings
from machines import files, torch


def pip_script(text):
    return combine({"tools": {"pip": ""}}, files({"/usr/bin/pip": text}))


NEAR_MISSES = {
    "another pip, but torch is here": [torch(), pip_script("#!/usr/bin/python3\n")],
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


@pytest.mark.parametrize(
    ("script", "is_other"),
    [
        ("#!/usr/bin/python3\n", True),
        ("#!/bin/sh\n'''exec' \"/my env/bin/python3.11\" \"$0\"\n", True),
        ('MZ\0\0#!"C:\\Python311\\python.exe"\r\nPK', True),
        ("#!/venv/bin/python3.12\n", False),
        ("#!/usr/bin/env bash\nexec /opt/pyenv/libexec/pyenv exec pip\n", False),
        ("#!/usr/bin/env python3\n", False),
    ],
)
def test_the_pip_of_another_python(script, is_other):
    assert set(findings(pip_script(script))) == ({"torch-missing", "pip-mismatch"} if is_other else {"torch-missing"})
