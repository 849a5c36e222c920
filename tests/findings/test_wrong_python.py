"""wrong-python: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import SITE, examine, findings, traceback
from machines import PIP, RTX_5090, cuda_torch, dist, files, mac, nvidia, python, stages, torch, variables
from stacks import no_module, package, new_python, INSTALL, TORCH_PIN, working

from collect_env import diagnose

ID = "wrong-python"
BROKEN = {
    "Python 3.7, Blackwell": Broken(
        [python("3.7.16"), *working(cuda_torch("1.13.1+cu117", "11.7", "sm_80 sm_86"), RTX_5090)],
        "error",
        command=new_python("3.14", "--ignore-requires-python "),
        in_fix="3.11 to 3.15",
    ),
    "Python 3.7, Blackwell, no torch": Broken(
        [python("3.7.16"), PIP, nvidia(RTX_5090)],
        "warning",
        command=new_python("3.14", "--ignore-requires-python "),
        in_fix="3.11 to 3.15",
        beside=["torch-missing"],
    ),
    "a wheel for another Python": Broken(
        [torch(), files({f"{SITE}/torch/_C.cpython-311-x86_64-linux-gnu.so": ""}), stages({"import": ImportError("")})],
        "error",
        in_message="installed for Python 3.11, and this is Python 3.12",
        beside=["torch-import-failed"],
    ),
    "a base that was upgraded": Broken(
        [PIP, files({"/venv/lib/python3.11/site-packages/torch/version.py": "__version__ = '2.14.1+cpu'"})],
        "warning",
        command=f"{INSTALL} {TORCH_PIN} --index-url https://download.pytorch.org/whl/cpu",
        in_message="base has become 3.12",
        beside=["torch-missing"],
    ),
    "an environment that was moved": Broken(
        [PIP, {"base_prefix": "/venv"}, variables(VIRTUAL_ENV="/old/e"), files({"/proj/e/bin/activate": "V=/old/e\n"})],
        "warning",
        command="/proj/e/bin/python -m venv --without-pip /proj/e && . /proj/e/bin/activate",
        in_message="was moved to /proj/e",
        beside=["torch-missing"],
    ),
}


NEAR_MISSES = {
    "another environment is active": [torch(), variables(VIRTUAL_ENV="/gone")],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


@pytest.mark.parametrize(
    ("machine", "wanted", "finding", "words"),
    [
        ({}, "torch<2.0 (from melotts)", "wrong-python", "use Python 3.7 to 3.10"),
        ({}, "torchvision==0.15.2", "wrong-python", "use Python 3.8 to 3.11"),
        ({}, "torch==1.4.0", "wrong-python", "use Python 3.7"),
        ({}, "torch==2.4.1+cu118", "dependency-mismatch", "--extra-index-url https://download.pytorch.org/whl/cu118"),
        (mac("arm64", "Apple M2"), "torch==2.4.1+cu118", "dependency-mismatch", "take +cu118 off"),
        (mac("x86_64", "Apple M2"), "torch==2.5.1", "wrong-python", "an arm64 Python"),
        ({}, "torch", "dependency-mismatch", "check the index's address"),
        ({}, "torch==9.9", "dependency-mismatch", "check that pin"),
    ],
)
def test_no_matching_distribution(machine, wanted, finding, words):
    error = f"ERROR: Could not find a version that satisfies the requirement {wanted} (from versions: none)"
    (found,) = [one for one in diagnose(examine(PIP, machine, explain=error)) if one.severity == "error"]
    assert found.id == finding and words in found.fix


def test_uvs_words_for_it():
    error = (
        "  \xd7 No solution found when resolving dependencies:\n  \u2570\u2500\u25b6 Because torch==2.1.0 has no"
        " wheels with a"
    )
    assert "use Python 3.8 to 3.11" in findings(PIP, explain=error)["wrong-python"].fix


def old_code(error):
    return f'Traceback (most recent call last):\n  File "{SITE}/attrdict/__init__.py", line 1, in <module>\n{error}'


NO_MAPPING = (
    "ImportError: cannot import name 'Mapping' from 'collections' (/usr/lib/python3.12/collections/__init__.py)"
)
NO_IMP = "ModuleNotFoundError: No module named 'imp'"
ATTRDICT = [torch(), PIP, dist("attrdict", "2.0.1")]


@pytest.mark.parametrize(
    ("error", "name", "since"),
    [
        (NO_MAPPING, "collections.Mapping", "3.10"),
        ("AttributeError: module 'inspect' has no attribute 'getargspec'", "inspect.getargspec", "3.11"),
        (NO_IMP, "imp", "3.12"),
    ],
)
def test_a_name_that_python_dropped(error, name, since):
    found = findings(*ATTRDICT, explain=old_code(error))
    assert list(found) == [ID] and found[ID].command == new_python(f"3.{int(since[2:]) - 1}")
    assert all(fact in found[ID].message for fact in ("attrdict 2.0.1", name, since))


def test_setuptools_stands_in_for_distutils():
    found = findings(*ATTRDICT, explain=old_code("ModuleNotFoundError: No module named 'distutils'"))
    assert list(found) == [ID] and found[ID].command.startswith(f"{INSTALL} setuptools")


@pytest.mark.parametrize(
    ("version", "error"), [("3.11.7", NO_IMP), ("3.12.1", NO_MAPPING.replace("Mapping", "Maping"))]
)
def test_a_name_that_this_python_did_not_drop(version, error):
    assert ID not in findings(python(version), *ATTRDICT, explain=old_code(error))


def test_setuptools_is_advised_without_torch_too():
    found = findings(PIP, explain="ModuleNotFoundError: No module named 'distutils'")
    assert found[ID].command == f"{INSTALL} setuptools"


NEEDS_ACCELERATE = traceback("ImportError: Using the `Trainer` requires `accelerate>=0.21.0`", "trainer")
NEEDS_PIECES = traceback("ImportError: T5 requires the SentencePiece library but it was not found", "trainer")


@pytest.mark.parametrize(
    ("installed", "log"),
    [
        (package("accelerate", "1.2"), NEEDS_ACCELERATE),
        (package("sentencepiece", "0.2"), NEEDS_PIECES),
        (package("opencv-python", "4", module="cv2"), no_module("cv2")),
    ],
)
def test_what_an_error_misses_is_here(installed, log):
    parts = [torch(), package("trainer", "1.0"), installed]
    (found,) = findings(*parts, explain=log).values()
    assert (found.id, found.command) == (ID, None) and found.fix.startswith("restart")


def test_it_is_not_told_to_restart_where_that_would_not_help():
    parts = [torch(), package("trainer", "1.0")]
    broken = package("sentencepiece", "0.2", imports=ImportError("libx.so: cannot open shared object file"))
    assert list(findings(*parts, broken, explain=NEEDS_PIECES)) == ["library-missing"]
    assert list(findings(*parts, package("accelerate", "0.20"), explain=NEEDS_ACCELERATE)) == ["dependency-mismatch"]
    assert findings(*parts, package("sentencepiece", "0.2"), explain=NEEDS_PIECES, run=["python", "train.py"]) == {}
