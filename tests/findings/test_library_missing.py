"""library-missing: where it is raised, and where it must not be."""

import pytest
from checks import Broken
from described import SITE, combine, findings, raised_in, traceback
from machines import WINDOWS, dist, dll, files, linked, stages, torch
from stacks import INSTALL, package

ID = "library-missing"
GL_FAILS = raised_in(ImportError("libGL.so.1: cannot open shared object file"), "cv2")
DLL_ERROR = OSError(r'[WinError 126] Nicht gefunden. Error loading "C:\venv\Lib\site-packages\torch\lib\fbgemm.dll"')
DLLS = {"torch/lib/fbgemm.dll": dll("asmjit.dll", "api-ms-win-crt-heap-l1-1-0.dll", "KERNEL32.dll")}
SYSTEM32 = files({"/Windows/System32/kernel32.dll": ""})
BROKEN = {
    "a wheel off the loader's path": Broken(
        [
            torch(libraries={"torch/lib/libtorch.so": linked(["libfast.so.2"])}),
            dist("fast", "2", libraries={"fast/lib/libfast.so.2": "x"}),
            stages({"import": ImportError("libfast.so.2: cannot open shared object file")}),
        ],
        "error",
        command=f"export LD_LIBRARY_PATH={SITE}/fast/lib",
        in_message="libfast.so.2 cannot be found, and libtorch.so of torch needs it",
        beside=["torch-import-failed"],
    ),
    "a DLL that another one needs": Broken(
        [
            WINDOWS,
            SYSTEM32,
            torch("2.4.0+cpu", listed="2.4.0", libraries={**DLLS, "torch/lib/asmjit.dll": dll("libomp140.x86_64.dll")}),
            stages({"import": DLL_ERROR}),
        ],
        "error",
        command=f"{INSTALL} torch==2.4.1",
        in_message="libomp140.x86_64.dll cannot be found, and asmjit.dll of torch needs it.",
        beside=["torch-import-failed"],
    ),
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


def test_a_system_library_has_its_supplier():
    cv2 = package("opencv-python", "4.9", libraries=[linked(["libGL.so.1"])], imports=GL_FAILS, module="cv2")
    found = findings(torch(), cv2, package=["opencv_python"])
    assert list(found) == ["library-missing", "extension-load-failed"]
    assert found["library-missing"].message == "libGL.so.1 cannot be found, and ops0.so of opencv-python needs it."
    assert "libgl1" in found["library-missing"].fix


def program(path, head=None):
    """A described machine knows programs by their tools."""
    return combine({"tools": {path: ""}}, files({path: head or "\x7fELF"}))


ENTRY_POINTS = files(
    {
        f"{SITE}/torch-2.14.1+cpu.dist-info/entry_points.txt": "[console_scripts]\ntorchrun = torch.run:main\n",
        f"{SITE}/torch/run.py": 'if __name__ == "__main__":\n    main()',
    }
)
MOVED = combine(program("/proj/new/bin/torchrun", "#!/proj/old/bin/python3\n"), program("/proj/new/bin/python"))
MOVED = combine(MOVED, files({"/proj/new/pyvenv.cfg": "", "/proj/new/bin/activate": "VIRTUAL_ENV=/proj/old\n"}))


@pytest.mark.parametrize(
    "line",
    [
        "slurmstepd: error: execve(): torchrun: No such file or directory\nsrun: error: n1: task 0: Exited",
        "job.sh: line 3: torchrun: command not found",
        "sh: 1: torchrun: not found",
        "zsh: command not found: torchrun",
        "/usr/bin/env: \u2018torchrun\u2019: No such file or directory",
        "'torchrun' is not recognized as an internal or external command,",
        'exec: "torchrun": executable file not found in $PATH',
        "error: Failed to spawn: `torchrun`",
    ],
)
def test_a_command_that_has_no_script(line):
    (found,) = findings(torch(), ENTRY_POINTS, explain=line).values()
    assert (found.id, found.severity, found.fix) == ("library-missing", "error", "start it as python -m torch.run")


@pytest.mark.parametrize(
    ("part", "line", "fact"),
    [
        (MOVED, "bash: torchrun: command not found", "start it as /proj/new/bin/python /proj/new/bin/torchrun"),
        (MOVED, "bash: new/bin/torchrun: /proj/old/bin/python3: bad interpreter: No such file or directory", "moved"),
        (MOVED, "bash: new/bin/torchrun: cannot execute: required file not found", "names /proj/old/bin/python3"),
        (MOVED, "job.sh: line 2: /proj/old/bin/python: No such file or directory", "was moved to /proj/new"),
        (files({"/proj/v/pyvenv.cfg": ""}), "bash: v/bin/python: No such file or directory", "has no python"),
        (program("/proj/a.sh", "#!/bin/sh\r\n"), "sh: 1: ./a.sh: not found", "ends in CRLF"),
        ({}, "/usr/bin/env: \u2018python\\r\u2019: No such file or directory", "CRLF"),
        (files({"/proj/a.sh": "#!/venv/bin/python\n"}), "bash: ./a.sh: Permission denied", "chmod +x"),
        (program("/venv/bin/torchrun"), "job.sh: line 3: torchrun: command not found", "in the job itself"),
        ({}, "job.sh: line 3: git-lfs: command not found", "git-lfs on Debian"),
    ],
)
def test_why_a_command_did_not_start(part, line, fact):
    (found,) = findings(torch(), part, explain=line).values()
    assert (found.id, found.severity) == ("library-missing", "error") and fact in found.message + found.fix


def started_by(module, name):
    inner = '  File "/usr/lib/python3.12/subprocess.py", line 7, in _execute_child\n    raise error\n'
    return traceback(f"{inner}FileNotFoundError: [Errno 2] No such file or directory: '{name}'", *module)


def test_a_program_that_a_package_runs():
    tool = combine(package("tool", "1.0"), files({f"{SITE}/tool/__init__.py": "run(['rare', '-v'])"}))
    found = findings(torch(), program("/sbin/ldconfig"), explain=started_by(["torch"], "ldconfig"))["library-missing"]
    assert "ldconfig is installed in /sbin, and that folder is not on PATH" in found.message
    assert "rare is not installed" in findings(torch(), tool, explain=started_by(["tool"], "rare"))[found.id].message
    words = traceback("tool.Error: tesseract is not installed or it's not in your PATH", "tool")
    assert "tesseract-ocr" in findings(torch(), tool, explain=words)[found.id].fix
    assert findings(torch(), tool, program("/usr/bin/tesseract"), explain=words) == {}


@pytest.mark.parametrize(
    "log",
    [
        "bash: pyhton: command not found",
        "job.sh: line 3: data/train.csv: No such file or directory",
        "/home/a/.bashrc: line 9: git-lfs: command not found\nepoch 1\nepoch 2\n",
        started_by([], "mytool"),
        started_by(["torch"], "mytool"),
        traceback("RuntimeError: the dot product needs two vectors", "torch"),
    ],
)
def test_a_slip_is_no_missing_program(log):
    assert findings(torch(), explain=log) == {}
