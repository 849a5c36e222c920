"""old-project: a failure in a project whose day is long past gets an environment of that day."""

import calendar
import time

import pytest
from described import SITE, combine, examine, findings, findings_of, on_windows, traceback
from machines import WINDOWS, dist, files, mac, nvidia, python, torch, variables
from stacks import INSTALL, no_module, package, pip_build, project

from collect_env import RUN_PIP, Result, json_report, markdown_report, parse_report, pretty_str

ID = "old-project"
PIPS_SETTINGS = f"/venv/bin/python -B -c {RUN_PIP} config list --log /dev/null"
NO_UV = {"tools": {PIPS_SETTINGS: ""}}
UV = combine(NO_UV, {"tools": {"uv --version": "uv 0.13.15"}})
TRAINER = package("trainer", "1.5.6", ["torch"])
REJECTED = traceback("ValueError: The provided scheduler is invalid", "trainer")
PINS = "trainer==1.5.6\ntorch>=1.6\n"


def committed(day, top="/proj"):
    seconds = calendar.timegm(time.strptime(day, "%Y-%m-%d")) + 43200
    line = f"git -C {top} -c core.fsmonitor= rev-list -1 --timestamp HEAD -- *.py"
    return combine(files({"/proj/.git/HEAD": ""}), {"tools": {line: Result(0, f"{seconds} {'a' * 40}\n")}})


def checkout(day="2021-12-22", pins=PINS, code="import torch, trainer"):
    return combine(project(pins), files({"/proj/train.py": code}), committed(day) if day else {})


def command_for(day, python, wanted="-r requirements.txt", uv="uv"):
    return (
        f"{uv} venv --no-project --seed --python {python} --exclude-newer {day} .venv-{day}"
        f" && {uv} pip install --python .venv-{day} --exclude-newer {day} {wanted}"
    )


def test_it_stands_alone_where_no_cause_is_known():
    env = examine(torch(), TRAINER, UV, checkout(), explain=REJECTED)
    (found,) = findings_of(env).values()
    assert (found.id, found.severity, found.command) == (ID, "warning", command_for("2021-12-23", "3.9"))
    assert all(fact in found.message for fact in ("last changed on 2021-12-22", "torch 1.10.1", "was not checked"))
    assert found.fix.endswith("run the program with .venv-2021-12-23/bin/python")
    for render in (pretty_str, markdown_report, json_report):
        assert findings_of(parse_report(render(env))) == {ID: found}


def test_it_follows_a_cause_that_can_be_cured_in_place():
    env = examine(torch(), UV, checkout(), explain=no_module("trainer"))
    assert list(findings_of(env)) == ["package-missing", ID]
    assert pretty_str(env).index("package-missing") < pretty_str(env).index(ID)


def test_it_comes_first_where_the_pins_have_no_wheels_here():
    pins = "numpy == 1.19.4\ntorch == 1.8.0\n"
    error = traceback("AttributeError: `np.Inf` was removed in the NumPy 2.0 release. Use `np.inf` instead.", "numpy")
    found = findings(
        torch(), package("numpy", "2.4.6"), UV, checkout("2021-06-11", pins, "import numpy"), explain=error
    )
    assert next(iter(found)) == ID and found[ID].command == command_for("2021-06-12", "3.8")
    assert "numpy==1.19.4, torch==1.8.0 cannot be installed from wheels on Python 3.12" in found[ID].message


def test_without_git_a_pinned_torch_gives_the_day():
    found = findings(torch(), TRAINER, UV, checkout("", "torch==1.13.1\ntrainer\n"), explain=REJECTED)[ID]
    assert "it pins torch 1.13.1, of 2022-12-15" in found.message
    assert found.command == command_for("2022-12-16", "3.10")


def test_what_is_imported_and_not_declared_comes_too():
    parts = checkout("2021-02-17", "", "import torch, trainer, cv2, yaml, acme_secret")
    found = findings(torch(), TRAINER, UV, parts, explain=REJECTED)[ID]
    assert found.command == command_for("2021-02-18", "3.8", "torch opencv-python pyyaml")
    assert "install trainer, acme_secret there too" in found.fix


def test_a_package_of_a_private_index_comes_only_by_the_file_that_names_that():
    parts = checkout(pins="--extra-index-url https://pypi.acme.example\nacme-tools==1.0\n" + PINS)
    assert findings(torch(), TRAINER, UV, parts, explain=REJECTED)[ID].command == command_for("2021-12-23", "3.9")


def test_what_only_pip_knows_an_index_for_is_not_given_to_uv():
    private = {"tools": {PIPS_SETTINGS: "global.extra-index-url='https://pypi.acme.example/simple'\n"}}
    found = findings(torch(), TRAINER, UV, private, checkout(), explain=REJECTED)[ID]
    assert found.command == command_for("2021-12-23", "3.9", '"torch>=1.6"') and "install trainer" in found.fix


def test_the_installers_own_frames_are_not_the_project():
    hook = f"{SITE}/pip/_vendor/hooks/_in_process.py"
    failure = traceback("KeyError: '__version__'").replace("/proj/train.py", hook)
    found = findings(torch(), UV, checkout(), files({hook: ""}), explain=pip_build("trainer", "1.5.6", failure))
    assert found[ID].command == command_for("2021-12-23", "3.9")


def test_a_failed_install_of_its_pins():
    log = pip_build("trainer", "1.5.6", "a.c:9:2: error: first")
    assert list(findings(torch(), UV, checkout(), explain=log)) == ["build-failed", ID]
    assert ID not in findings(torch(), UV, checkout(), explain=log.replace("trainer", "other"))


def test_uv_is_fetched_beside_the_environment():
    found = findings(torch(), TRAINER, NO_UV, checkout(), explain=REJECTED)[ID]
    after = command_for("2021-12-23", "3.9", uv="./.uv-tool/bin/uv")
    assert found.command == f"{INSTALL} --target .uv-tool uv && {after}"


@pytest.mark.parametrize(
    ("shell", "then"),
    [({"PROMPT": "$P$G"}, " && "), ({"PSModulePath": r"C:\Users\a\Documents\WindowsPowerShell;a;b"}, "; if ($?) { ")],
)
def test_on_windows(shell, then):
    parts = [torch(), TRAINER, NO_UV, checkout(""), project("torch==1.13.1\n"), WINDOWS, variables(**shell)]
    env = examine(*parts, explain=REJECTED.replace("/proj/", "C:\\proj\\").replace(SITE, on_windows(SITE)))
    found = findings_of(env)[ID]
    assert found.command.startswith(rf"{INSTALL} --target .uv-tool uv{then}.\.uv-tool\bin\uv venv ")
    assert r".venv-2022-12-16\Scripts\python.exe" in found.fix
    assert findings_of(parse_report(pretty_str(env)))[ID].command == found.command


def test_a_gpu_that_the_torch_of_that_day_has_no_code_for():
    found = findings(torch(), TRAINER, UV, checkout(), nvidia(("NVIDIA H100", "9.0")), explain=REJECTED)[ID]
    assert "has no code for NVIDIA H100" in found.message and "the oldest that has is torch 2.0" in found.message
    fitting = findings(torch(), TRAINER, UV, checkout(), nvidia(("Tesla T4", "7.5")), explain=REJECTED)[ID]
    assert "no code" not in fitting.message


def test_a_platform_that_it_has_no_wheel_for():
    parts = [torch(), TRAINER, UV, checkout("2020-03-01", "torch\n"), mac("arm64", "Apple M2")]
    found = findings(*parts, explain=REJECTED)[ID]
    assert found.command is None and "the oldest that has one is" in found.message


def test_an_environment_that_exists_is_not_overwritten():
    parts = [torch(), TRAINER, UV, checkout(), files({"/proj/.venv-2021-12-23/pyvenv.cfg": ""})]
    found = findings(*parts, explain=REJECTED)[ID]
    assert found.command is None and "is there already" in found.fix


SILENT = {
    "a project in use today": ([torch(), TRAINER, checkout("2026-09-01")], REJECTED),
    "no way to date it": ([torch(), TRAINER, checkout("")], REJECTED),
    "an environment of that day": ([torch("1.10.1"), python("3.9.7"), TRAINER, checkout()], REJECTED),
    "nothing failed": ([torch(), TRAINER, checkout()], None),
    "a typo": ([torch(), TRAINER, checkout()], traceback("NameError: name 'lr' is not defined")),
    "a file of data": (
        [torch(), TRAINER, checkout()],
        traceback("FileNotFoundError: [Errno 2] No such file or directory: 'data/train.csv'", "trainer"),
    ),
    "a wrong shape": (
        [torch(), TRAINER, checkout()],
        traceback("RuntimeError: mat1 and mat2 shapes cannot be multiplied (1x2 and 3x4)", "torch"),
    ),
    "out of memory": ([torch(), checkout()], traceback("torch.OutOfMemoryError: CUDA out of memory.", "torch")),
    "a key of its own": ([torch(), dist("trainer", "1.5.6"), checkout()], traceback("KeyError: 'lr'")),
}


@pytest.mark.parametrize("name", SILENT)
def test_it_is_silent(name):
    parts, log = SILENT[name]
    assert ID not in findings(UV, *parts, explain=log)
