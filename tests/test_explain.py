"""--explain, and errors beside or in place of a report."""

import json
import re
import signal
import subprocess

import pytest
from described import SITE, examine, findings, findings_of, raised_in, traceback
from machines import H100, HEALTHY, cuda_torch, dist, nvidia, stages, torch, variables
from sandbox import PATIENCE
from test_read_back import UPSTREAM, each_line, edited
from test_stack import OLD_SYMPY, package

from collect_env import errors_in, json_report, markdown_report, parse_report, pretty_str

NO_FAULT = "The error points to no fault of the environment"
NO_TRITON_OPS = "ModuleNotFoundError: No module named 'triton.ops'"
SKEW = traceback(NO_TRITON_OPS, "peft", "bitsandbytes")
BECAUSE = "\nThe above exception was the direct cause of the following exception:\n\n"
SHAPES = traceback("RuntimeError: mat1 and mat2 shapes cannot be multiplied (2x3 and 4x5)", "torch")
STACK = [torch(), package("peft", "0.2"), package("bitsandbytes", "0.43.1"), package("triton", "3.8.0")]
NOTEBOOK = f"""\x1b[0;31m---------------------------------------------------------------------------\x1b[0m
\x1b[0;31mModuleNotFoundError\x1b[0m                       Traceback (most recent call last)
Cell In[1], line 1
----> 1 import peft

File {SITE}/peft/__init__.py:7
      6     raise AssertionError("Torch not compiled with CUDA enabled")
----> 7 import bitsandbytes

File {SITE}/bitsandbytes/nn.py:12, in load()
     11     OSError: if libx.so: cannot open shared object file
---> 12 from triton.ops import matmul

\x1b[0;31mModuleNotFoundError\x1b[0m: No module named 'triton.ops'
"""


def interleaved(text):
    other = SHAPES.splitlines(True) * 2
    return "".join(f"[rank0]: {line}[rank1]: {theirs}" for line, theirs in zip(text.splitlines(True), other))


FORMS = {
    "plain": SKEW,
    "chained": SKEW + BECAUSE + traceback("RuntimeError: Failed to import the model", "peft"),
    "ranks": interleaved(SKEW),
    "vLLM": each_line("(Worker pid=7) ERROR 12-01 10:00:{n:02} [core.py:9] ")(SKEW),
    "CI": each_line("2026-12-01T10:00:{n:02}.1234567Z ")(SKEW),
    "an unknown prefix": each_line("job@{n} >>> ")(SKEW),
    "colour": each_line("\x1b[31m")(SKEW),
    "CRLF and progress bars": "  0%|  | 0/9\r 50%|# | 4/9\r" + SKEW.replace("\n", "\r\n"),
    "quoted": each_line("> ")(SKEW),
    "one line": " ".join(SKEW.split()),
    "a notebook": NOTEBOOK,
    "a saved notebook": json.dumps({"outputs": [{"traceback": NOTEBOOK.splitlines()}]}, indent=1),
    "a JSON log": "".join(json.dumps({"log": line, "stream": "stderr"}) + "\n" for line in SKEW.splitlines(True)),
    "pytest": f"{SITE}/bitsandbytes/nn.py:12: in <module>\n    import triton.ops\nE   {NO_TRITON_OPS}\n",
    "in a long log": "step 1: error 0.5\n" * 5000 + SKEW + "step 2: no error\n" * 5000,
}


@pytest.mark.parametrize("form", FORMS)
def test_the_error_is_found_in_any_form(form):
    (finding,) = findings(*STACK, explain=FORMS[form]).values()
    assert finding.message.startswith("bitsandbytes 0.43.1 asks triton 3.8.0 for triton.ops, which it lacks")
    assert finding.command == "python -m pip install --upgrade bitsandbytes torch==2.14.1+cpu"


@pytest.mark.parametrize("size", [1, 7, 100])
def test_where_the_blocks_end_does_not_matter(size):
    text = FORMS["chained"]
    assert errors_in(text[start : start + size] for start in range(0, len(text), size)) == errors_in([text])


WARNED = "UserWarning: xFormers can't load C++/CUDA extensions.\n"
OWN_BUGS = {
    "shapes": SHAPES,
    "a typo": traceback("AttributeError: module 'torch' has no attribute 'tensr'", "torch"),
    "a typo in an import": traceback("ImportError: cannot import name 'Lineer' from 'torch.nn' (x.py)"),
    "a module of the user's": traceback("ModuleNotFoundError: No module named 'my_model'"),
    "a missing file": traceback("FileNotFoundError: [Errno 2] No such file or directory: '/t/a.pt'"),
    "memory": traceback("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", "torch"),
    "after a warning": WARNED + traceback("RuntimeError: my own"),
    "while handling a fault": SKEW + "\nDuring handling of the above exception\n" + traceback("NameError: name 'x'"),
    "source that quotes a fault": SHAPES.replace(
        "work()", 'raise AssertionError("Torch not compiled with CUDA enabled")'
    ),
}


@pytest.mark.parametrize("bug", OWN_BUGS)
def test_the_users_own_bug_gets_no_finding(bug):
    env = examine(*STACK, variables(TORCH_HOME="/t"), explain=OWN_BUGS[bug])
    assert findings_of(env) == {}
    assert all(NO_FAULT in render(env) for render in (pretty_str, markdown_report, json_report))


def test_an_own_bug_does_not_turn_a_warning_into_an_error():
    typo = traceback("ImportError: cannot import name 'Symbl' from 'sympy' (x.py)")
    assert findings(OLD_SYMPY, explain=typo)["dependency-mismatch"].severity == "warning"
    seen = traceback("ImportError: cannot import name 'equal_valued' from 'sympy.core' (x.py)", "torch")
    assert findings(OLD_SYMPY, explain=seen)["dependency-mismatch"].severity == "error"


def test_a_warning_counts_where_nothing_else_went_wrong():
    assert list(findings(torch(), explain=WARNED)) == ["extension-mismatch"]


def test_a_compilers_line_explains_the_traceback_after_it():
    log = "main.c:5: fatal error: Python.h: No such file or directory\n" + traceback("CalledProcessError: gcc failed")
    assert list(findings(torch(), explain=log)) == ["toolchain-missing"]


def test_two_errors_get_two_findings():
    log = SKEW + traceback("RuntimeError: Ninja is required to load C++ extensions", "torch")
    assert list(findings(*STACK, explain=log)) == ["dependency-mismatch", "toolchain-missing"]


def test_the_package_that_was_built_for_numpy_1_is_named():
    error = ImportError("numpy.core.multiarray failed to import")
    cv2 = package("opencv-python", "4.8", module="cv2", imports=raised_in(error, "cv2"))
    (finding,) = findings(
        torch(), cv2, dist("numpy", "2.1"), explain=traceback(f"ImportError: {error}", "cv2")
    ).values()
    assert finding.message.startswith("opencv-python 4.8 was built for NumPy 1")


def test_numpy_that_is_not_there_is_not_called_too_new():
    (finding,) = findings(torch(), explain=traceback("RuntimeError: Numpy is not available")).values()
    assert (finding.id, finding.command) == ("dependency-mismatch", "python -m pip install numpy")


@pytest.mark.parametrize(
    ("parts", "error", "expected"),
    [
        ([torch(), nvidia(H100)], "AssertionError: Torch not compiled with CUDA enabled", "cpu-build-on-gpu"),
        ([torch()], "AssertionError: Torch not compiled with CUDA enabled", "gpu-unavailable"),
        ([cuda_torch(), nvidia(H100), variables(CUDA_VISIBLE_DEVICES="")], "No CUDA GPUs are available", "gpu-hidden"),
        ([HEALTHY], "RuntimeError: ncclSystemError: System call failed", "shm-too-small"),
        (
            [torch(), variables(TRITON_CACHE_DIR="/ro/c")],
            traceback("OSError: [Errno 30] No: '/ro/c/x'", "torch"),
            "bad-variable",
        ),
        ([torch(), stages({"import": OSError("odd")})], traceback("OSError: odd", "torch"), "torch-import-failed"),
    ],
)
def test_the_machine_decides_what_an_error_means(parts, error, expected):
    env = examine(*parts, explain=error)
    assert [(one.id, one.severity) for one in findings_of(env).values()] == [(expected, "error")]
    assert NO_FAULT not in pretty_str(env)


@pytest.mark.parametrize("render", [pretty_str, markdown_report, json_report])
@pytest.mark.parametrize("log", [SKEW, SHAPES, "all is well"])
def test_it_reads_back(render, log):
    env = examine(*STACK, explain=log, verbose=True)
    assert pretty_str(parse_report(render(env) + "\n")) == pretty_str(env)


@pytest.mark.parametrize("report", [edited(), pretty_str(examine(HEALTHY)), json_report(examine(HEALTHY))])
def test_an_error_beside_a_report(report):
    error = traceback("ImportError: libGL.so.1: cannot open shared object file", "cv2")
    for text in (f"{error}\n{report}\n", f"{report}\n\n{error}", error + "loss 0.1\n" * 300000 + report):
        assert list(findings_of(parse_report(text))) == ["library-missing"]


def test_the_machine_in_a_report_speaks_before_the_errors_words():
    found = findings_of(parse_report("RuntimeError: No CUDA GPUs are available\n\n" + UPSTREAM))
    assert list(found) == ["driver-too-old"]


def test_an_error_alone_prints_no_unknown_lines(box):
    log = traceback("ImportError: /home/noor/libx.so: version `GLIBCXX_3.4.30' not found")
    result = box.run("--from", "-", "--check", feed=log.encode())
    assert (result.returncode, result.stdout.splitlines()[0]) == (1, "Error given:")
    assert len(result.stdout.splitlines()) < 10 and "noor" not in result.stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_pipe_is_quoted_briefly_and_redacted(box, encoding):
    box.torch()
    log = "secret progress\n" * 100000 + traceback(f"OSError: {box.root}/home/libx.so: file too short")
    report = box.report("--explain", "-", feed=log.encode(encoding))
    assert "\nError given:\n| OSError: ~/libx.so: file too short\n\nFindings:\n[error] install-damaged" in report
    assert "progress" not in report


def test_installed_packages_are_imported_and_the_users_files_never(box):
    box.torch()
    box.write("site/extra-1.0.dist-info/METADATA", "Name: extra\nVersion: 1.0\n")
    box.write("site/extra/__init__.py", "__version__ = '1.0'")
    for name in ("extra", "mine", "train"):
        box.write(f"work/{name}.py", "open('../ran', 'w')")
    report = box.report("--explain", "-", feed=traceback("RuntimeError: x", "mine", "extra").encode())
    assert re.search(r"^Extensions: extra 1.0, loads$", report, re.M)
    assert not (box.root / "ran").exists()


def test_the_deadline_starts_when_the_pipe_ends(box):
    box.torch()
    box.python = box.tool("late", f'(/bin/sleep 3; echo done) | "{box.python}" "$@"')
    report = box.report("--explain", "-", "--timeout", "2.5")
    assert "PyTorch import: ok" in report and "Error given: none was found in the text" in report


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("tail", [b"more\n" * 100000, b"an error, or not\n" * 30000], ids=["quick", "slow to parse"])
def test_a_signal_during_the_pipe_still_gives_the_report(box, number, tail):
    box.torch()
    with box.start("--explain", "-", stdin=subprocess.PIPE) as process:
        process.stdin.write(SHAPES.encode() + tail)  # more than a pipe holds, so it is being read
        process.stdin.flush()
        process.send_signal(number)
        process.wait(PATIENCE)  # with the pipe still open
        out = process.stdout.read()
    assert process.returncode == 128 + number
    assert b"PyTorch import: ok" in out and b"shapes cannot be multiplied" in out
