"""build-failed, and the other findings that a failed install gets."""

import pytest
from described import SITE, combine, examine, findings, findings_of, traceback
from machines import PIP, dist, python, torch, variables
from stacks import INSTALL, TORCH_PIN, pip_build, project, uv_build

from collect_env import NO_FAULT, parse_report, pretty_str

ID = "build-failed"
TOOLS = [dist("setuptools", "80"), dist("wheel", "0.45")]
NO_TORCH = traceback("ModuleNotFoundError: No module named 'torch'")
SEARCH = "ERROR: Could not find a version that satisfies the requirement {0} (from versions: {1})\n"
SEARCH += "ERROR: No matching distribution found for {0}\n"


@pytest.mark.parametrize("log_of", [pip_build, uv_build])
@pytest.mark.parametrize(
    ("output", "expected", "fact"),
    [
        (traceback("AttributeError: cython_sources"), ID, "cython_sources"),
        ("a.c:3:1: warning: old\na.c:9:2: error: first\na.c:10:2: error: second", ID, "error: first"),
        ("running build_rust\nerror: can't find Rust compiler", "toolchain-missing", "Rust"),
        ("error: [Errno 2] No such file or directory: 'cmake'", "toolchain-missing", "cmake"),
        ("error: command 'gcc' failed: No such file or directory", "toolchain-missing", "g++"),
        ("a.c:9:10: fatal error: portaudio.h: No such file or directory", "library-missing", "portaudio19-dev"),
        ("/usr/bin/ld: cannot find -laio\ncollect2: error: ld returned 1", "library-missing", "libaio"),
    ],
)
def test_the_package_its_first_error_and_why_it_was_compiled(log_of, output, expected, fact):
    env = examine(torch(), explain=log_of("fast", "1.2", output))
    (found,) = findings_of(env).values()
    assert (found.id, found.severity, found.command) == (expected, "error", None)
    assert found.message.startswith("fast 1.2 has no wheel for Python 3.12") and fact in found.message + found.fix
    assert found.fix.startswith("take a later fast") and NO_FAULT not in pretty_str(env)


def test_what_is_always_compiled_is_not_sent_to_another_release():
    log = pip_build("pyaudio", "0.2.14", "a.c:9:10: fatal error: portaudio.h: No such file or directory")
    assert findings(torch(), explain=log)["library-missing"].fix.startswith("install")


@pytest.mark.parametrize("log_of", [pip_build, uv_build])
def test_build_isolation(log_of):
    log = log_of("torch-scatter", "2.1.2", NO_TORCH)
    (found,) = findings(torch(), *TOOLS, explain=log).values()
    assert (found.id, found.command) == (ID, f"{INSTALL} --no-build-isolation torch-scatter==2.1.2 {TORCH_PIN}")
    assert list(findings(PIP, explain=log)) == ["torch-missing"]


@pytest.mark.parametrize(
    ("opening", "parts"),
    [("Looking in indexes: https://pypi.acme.example/simple\n", []), ("", [project("-i https://pypi.acme.example\n")])],
)
def test_what_came_from_another_index_gets_no_command(opening, parts):
    found = findings(torch(), *parts, explain=opening + pip_build("mine", "1.0", NO_TORCH))
    assert found[ID].command is None and "--no-build-isolation" in found[ID].fix


@pytest.mark.parametrize(
    ("before", "command"),
    [("", "export MAX_JOBS=2"), ("16", "export MAX_JOBS=2"), ("2", "export MAX_JOBS=1"), ("1", None)],
)
def test_a_compiler_that_was_killed_gets_fewer_jobs(before, command):
    log = pip_build("flash-attn", "2.0", "FAILED: a.o\nKilled\nninja: build stopped: subcommand failed.")
    assert findings(torch(), variables(MAX_JOBS=before), explain=log)[ID].command == command


def test_a_setup_script_that_sees_no_gpu():
    log = traceback("IndexError: list index out of range", "torch").replace("train.py", "setup.py")
    assert "TORCH_CUDA_ARCH_LIST" not in findings(torch(), explain=log)[ID].fix
    in_torch = "_get_cuda_arch_flags".join(log.rsplit("<module>", 1))
    assert "TORCH_CUDA_ARCH_LIST" in findings(torch(), explain=in_torch)[ID].fix


@pytest.mark.parametrize(
    ("log", "expected", "facts"),
    [
        (SEARCH.format("six==9.9", "1.0, 1.1, 1.2, 1.17.0"), ID, ["six==9.9", "1.17.0"]),
        (SEARCH.format("scatter==2.1+pt20cu118", "2.0, 2.1"), ID, ["makers' own index"]),
        (SEARCH.format("torchfoo", "none"), ID, ["torchfoo"]),
        ("WARNING: Retrying (Retry(total=0))\n" + SEARCH.format("six", "none"), ID, ["not reached"]),
        (SEARCH.format("flow==2.3.0", "2.12.0rc0, 2.12.0, 2.13"), "wrong-python", ["only from 2.12.0 on"]),
        (
            "ERROR: Ignored the following versions that require a different python version: 1.2 Requires-Python <3.11;"
            " 2.5.2 Requires-Python >=3.13\n" + SEARCH.format("numpy==2.5.2", "1.0, 2.4"),
            "wrong-python",
            ["Python>=3.13"],
        ),
        (
            "ERROR: Cannot install a and b\n\nThe conflict is caused by:\n    The user requested numpy==1.23.5\n"
            "    scipy 1.9 depends on numpy<2\n    pandas 3.1 depends on numpy>=2.0.2; python_version < '3.14'\n\n"
            "To fix this you could try to:\n1. loosen\n\nERROR: ResolutionImpossible: for help visit the docs\n",
            "dependency-mismatch",
            ["numpy==1.23.5; pandas 3.1 depends on numpy>=2.0.2"],
        ),
        (
            "  \xd7 No solution found when resolving dependencies:\n  \u2570\u2500\u25b6 Because pandas==3.1 depends on"
            " numpy>=2 and you require\n      numpy==1.23.5, we can conclude that your requirements are"
            " unsatisfiable.\n",
            "dependency-mismatch",
            ["numpy>=2", "numpy==1.23.5"],
        ),
        (
            "error    libmamba Could not solve for environment specs\n    The following package could not"
            " be installed\n"
            "    \u2514\u2500 nosuch =* * does not exist (perhaps a typo).\ncritical libmamba Could not"
            " solve for environment specs\n",
            ID,
            ["nosuch"],
        ),
        (
            "LibMambaUnsatisfiableError: Encountered problems while solving:\n  - package a-1 requires b"
            " <2, but none of"
            " the providers can be installed\n",
            "dependency-mismatch",
            ["a-1 requires b <2"],
        ),
    ],
)
def test_what_a_resolver_says(log, expected, facts):
    (found,) = findings(PIP, explain=log).values()  # and no torch-missing, though the install left none
    assert (found.id, found.severity) == (expected, "error") and all(fact in found.message for fact in facts)


@pytest.mark.parametrize(
    "log",
    [
        "WARNING: Retrying (Retry(total=4))\nERROR: pip's dependency resolver does not take all into account.\n"
        "a 1 requires b<2, but you have b 2 which is incompatible.\nSuccessfully installed b-2\n",
        pip_build("fast", "1.2", "a.c:9:2: error: first")
        + "Running setup.py install for fast\nSuccessfully installed fast-1.2\n",
        "warning: The package `a` does not have an extra\nInstalled 2 packages in 5ms\n + a==1\n",
    ],
)
def test_an_install_that_succeeded_with_warnings(log):
    assert findings(torch(), explain=log) == {}


def test_a_later_crash_is_not_blamed_on_an_earlier_build():
    log = uv_build("fast", "1.2", "a.c:9:2: error: first") + traceback("KeyError: 1")
    assert findings(torch(), explain=log) == {}


@pytest.mark.parametrize("log_of", [pip_build, uv_build])
@pytest.mark.parametrize(
    ("output", "first_error"),
    [
        ("dist.py:3: UserWarning: old\n  warnings.warn(msg)\nerror in fast setup command: bad extras", "error in fast"),
        ("This needs a licence,\nso it stops here.\nSee the manual.", "This needs a licence, so it stops here"),
    ],
)
def test_a_setup_script_that_ends_in_plain_words(log_of, output, first_error):
    assert f"first error is {first_error}" in findings(torch(), explain=log_of("fast", "1.2", output))[ID].message


def test_the_newest_release_is_not_sent_to_a_later_one():
    log = pip_build("fast", "1.2", "a.c:9:2: error: first").replace("Collecting fast==1.2", "Collecting fast")
    assert findings(torch(), explain=log)[ID].fix.startswith("take an earlier fast")


@pytest.mark.parametrize(
    ("log", "command"),
    [
        (SEARCH.format("cv2", "none"), f"{INSTALL} opencv-python"),
        (SEARCH.format("PIL", "none"), f"{INSTALL} pillow"),
        (pip_build("sklearn", "0.0.post12", "This package is deprecated"), f"{INSTALL} scikit-learn"),
        (pip_build("pytorch", "1.0.2", traceback("Exception: You tried to install it")), f"{INSTALL} torch"),
        (SEARCH.format("cv3", "none"), None),
        (SEARCH.format("pandas==99", "1.0, 2.0"), None),
    ],
)
def test_a_package_that_was_asked_for_by_its_modules_name(log, command):
    (found,) = findings(PIP, explain=log).values()
    assert (found.id, found.command) == (ID, command)


@pytest.mark.parametrize(
    ("log", "fact"),
    [
        ("error: externally-managed-environment\n\n\xd7 This one is managed\n    Try apt.\nnote: see\n", "system"),
        ("ERROR: Could not open requirements file: [Errno 2] No such file or directory: 'a.txt'\n", "a.txt"),
        ("ERROR: Could not install packages due to an OSError: [Errno 13] Permission denied\n", "Permission"),
        ("error: Git operation failed\n  cause: no clone\n      fatal: unable to access it\n", "unable to access"),
        (
            "Collecting git+https://github.com/openai/CLIP.git\n  fatal: unable to access it\n"
            "  error: subprocess-exited-with-error\n  \xd7 git clone did not run successfully.\n",
            "clip failed. Its first error is fatal: unable to access",
        ),
    ],
)
def test_an_installer_that_stops_for_another_reason(log, fact):
    (found,) = findings(torch(), explain=log).values()
    assert (found.id, found.severity) == (ID, "error") and fact in found.message
    assert findings(torch(), explain=log + "Successfully installed a-1.0\n") == {}


@pytest.mark.parametrize(("wanted", "expected"), [("torch==1.8.1", "wrong-python"), ("six==0.1", ID)])
def test_a_constraint_that_allows_the_request_is_no_conflict(wanted, expected):
    name = wanted.partition("==")[0]
    log = f"The conflict is caused by:\n    The user requested {wanted}\n    The user requested (constraint) {name}<3\n"
    assert list(findings(PIP, explain=log + "\nERROR: ResolutionImpossible: see the docs\n")) == [expected]


NO_PKG_RESOURCES = traceback("ModuleNotFoundError: No module named 'pkg_resources'")
LAX_SETUP = "error in fast setup command: 'extras_require' must be a dictionary"
UV_INSTALL = "uv pip install --python /venv/bin/python"
UV = combine(torch(installer="uv"), {"tools": {"uv --version": "uv 0.13.15"}})


@pytest.mark.parametrize(
    ("parts", "output", "command"),
    [
        (
            [torch()],
            NO_PKG_RESOURCES,
            f'{INSTALL} "setuptools<82" wheel && {INSTALL} --no-build-isolation fast==1.2 {TORCH_PIN}',
        ),
        (
            [torch(), dist("pip", "26.2.1", site="/first"), {"path": ["/first", SITE]}],
            NO_PKG_RESOURCES,
            "echo setuptools==81.0.0 > setuptools-81.0.0.txt"
            f" && {INSTALL} --build-constraint setuptools-81.0.0.txt fast==1.2 {TORCH_PIN}",
        ),
        ([UV], NO_PKG_RESOURCES, f"{UV_INSTALL} --exclude-newer-package setuptools=2026-02-07 fast==1.2 {TORCH_PIN}"),
        (
            [torch(), python("3.11.7")],
            LAX_SETUP,
            f'{INSTALL} "pip<24.1" "setuptools<66" "wheel<0.39"'
            f" && {INSTALL} --no-build-isolation fast==1.2 {TORCH_PIN}",
        ),
        ([UV, python("3.11.7")], LAX_SETUP, None),  # uv refuses such metadata
        ([torch()], LAX_SETUP, None),  # that setuptools does not run on Python 3.12
    ],
)
@pytest.mark.parametrize("log_of", [pip_build, uv_build])
def test_a_setup_script_that_needs_an_earlier_setuptools(log_of, parts, output, command):
    env = examine(*parts, explain=log_of("fast", "1.2", output))
    assert findings_of(env)[ID].command == command
    assert findings_of(parse_report(pretty_str(env)))[ID].command == command


OLD_METADATA = (
    "WARNING: Ignoring version 1.5.6 of fast since it has invalid metadata:\n"
    "Please use pip<24.1 if you need to use this version.\n"
)


@pytest.mark.parametrize(
    ("opening", "wanted", "fact", "command"),
    [
        (OLD_METADATA, "fast==1.5.6", "That release exists", f'{INSTALL} "pip<24.1" {TORCH_PIN}'),
        ("WARNING: 401 Error, Credentials not correct for https://a.example/fast/\n", "fast", "credentials", None),
        ("", "python==3.8.5", "is no package", None),
    ],
)
def test_the_installers_own_reason_comes_before_a_missing_release(opening, wanted, fact, command):
    (found,) = findings(torch(), explain=opening + SEARCH.format(wanted, "none")).values()
    assert (found.id, found.command) == (ID, command) and fact in found.message
