"""module-shadowed: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import SITE, examine, findings, traceback
from machines import dist, files, stages, torch
from stacks import package

from collect_env import NO_FAULT, diagnose, pretty_str

ID = "module-shadowed"
MODULES = stages({"modules": {"random": "/usr/lib/python3.12/random.py", "numpy": f"{SITE}/numpy/__init__.py"}})
BROKEN = {
    "random.py": Broken(
        [torch(), MODULES, files({"/proj/random.py": ""})],
        "error",
        command="mv -n /proj/random.py /proj/my_random.py",
        in_message="in place of the module random",
    ),
    "a package called numpy": Broken(
        [torch(), MODULES, files({"/proj/numpy/__init__.py": ""})], "error", in_message="/proj/numpy is imported"
    ),
}


NEAR_MISSES = {
    "data, and a name that torch does not load": [
        torch(),
        MODULES,
        files({"/proj/random/a.csv": "", "/proj/b.py": ""}),
    ],
    "in site-packages itself": [torch(), MODULES, files({f"{SITE}/numpy/__init__.py": ""}), {"cwd": SITE}],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


def test_the_import_line_is_no_all_clear_beside_a_file_that_hides_a_module():
    assert examine(torch(), MODULES).torch_import == "ok"
    assert examine(torch(), MODULES, files({"/proj/random.py": "", "/proj/train.py": ""})).torch_import == (
        "ok, but it was tried without the working directory's random.py"
    )


def test_the_users_files_are_never_run(box):
    box.torch("import fractions")
    for name in ("fractions", "resource", "time", "os", "colorsys"):
        box.write(f"work/{name}.py", "open('../ran', 'w')")
    found = box.findings()
    assert found["module-shadowed"]["message"].count("is imported in place") == 1
    assert not (box.root / "ran").exists()


WHISPERX = [
    torch(),
    package("whisperx", "3.1"),
    dist("whisperx", "3.1", libraries={"whisperx/__init__.py": "def load(): pass"}),
]


@pytest.mark.parametrize(
    ("own_file", "script", "error", "is_hidden"),
    [
        ("/proj/whisperx.py", "/proj/train.py", "partially initialized module 'whisperx' has no attribute 'a'", True),
        ("/proj/app/whisperx.py", "/proj/app/train.py", "module 'whisperx' has no attribute 'load'", True),
        ("/proj/whisperx.py", "/proj/app/train.py", "module 'whisperx' has no attribute 'load'", False),
        ("/proj/whisperx.py", "/proj/train.py", "module 'whisperx' has no attribute 'my_own'", False),
    ],
)
def test_a_file_beside_the_script_hides_the_package_that_the_error_names(own_file, script, error, is_hidden):
    log = traceback(f"AttributeError: {error}").replace("/proj/train.py", script)
    commands = [one.command for one in findings(*WHISPERX, files({own_file: ""}), explain=log).values()]
    assert commands == ([f"mv -n {own_file} {own_file.replace('whisperx', 'my_whisperx')}"] if is_hidden else [])


def test_a_file_that_hides_what_both_torch_and_the_error_name_is_one_finding():
    real = files({f"{SITE}/numpy/__init__.py": "def ones(): pass"})
    log = traceback("AttributeError: module 'numpy' has no attribute 'ones'")
    env = examine(torch(), MODULES, real, files({"/proj/numpy.py": ""}), explain=log)
    assert [one.command for one in diagnose(env)] == ["mv -n /proj/numpy.py /proj/my_numpy.py"]


@pytest.mark.parametrize(("name", "ids"), [("random", [ID]), ("helper", [])])
def test_a_file_beside_a_script_elsewhere_that_torch_was_seen_to_run(name, ids):
    log = traceback("NameError: name 'x' is not defined", "torch", "last").replace("/proj/", "/proj/app/")
    log = log.replace(f"{SITE}/last/__init__.py", f"/proj/app/{name}.py")
    env = examine(torch(), MODULES, files({"/proj/app/random.py": "", "/proj/app/helper.py": ""}), explain=log)
    assert [one.id for one in diagnose(env)] == ids
    assert (NO_FAULT in pretty_str(env)) == (not ids)
