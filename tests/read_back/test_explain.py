"""--explain, and errors beside or in place of a report."""

import bz2
import gzip
import itertools
import json
import re
import signal
import subprocess
import textwrap

import pytest
from described import SITE, examine, findings, findings_of, raised_in, traceback
from machines import H100, HEALTHY, WINDOWS, cuda_torch, dist, nvidia, stages, torch, variables
from sandbox import PATIENCE
from stacks import OLD_SYMPY, package
from texts import UPSTREAM, each_line, edited

from collect_env import errors_in, json_report, markdown_report, parse_report, pretty_str

NO_FAULT = "The error points to no fault of the environment"
NO_TRITON_OPS = "ModuleNotFoundError: No module named 'triton.ops'"
SKEW = traceback(NO_TRITON_OPS, "peft", "bitsandbytes")
BECAUSE = "\nThe above exception was the direct cause of the following exception:\n\n"
SHAPES = traceback("RuntimeError: mat1 and mat2 shapes cannot be multiplied (2x3 and 4x5)", "torch")
STACK = [
    torch(requires=["triton==3.8.0"]),
    package("peft", "0.2"),
    package("bitsandbytes", "0.43.1"),
    package("triton", "3.8.0"),
]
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
    echo = traceback("RuntimeError: Connection reset by peer", "torch").splitlines(True)
    lines = itertools.zip_longest(echo, text.splitlines(True), fillvalue="\n")
    return "".join(f"[rank0]: {theirs}[rank1]: {line}" for theirs, line in lines)


def in_richs_box(width):
    rows = ["/proj/train.py:1 in <module>", "", "\u2771 1 import peft", "", "in _find_and_load:1176", ""]
    rows += [f"{SITE}/peft/__init__.py:7 in <module>", "", f"{SITE}/bitsandbytes/nn/triton_modules.py:12 in <module>"]
    rows += ["", "  11 # a.py:1 in b", "\u2771 12 from triton.ops import matmul"]
    cells = [cell for row in rows for cell in textwrap.wrap(row, width - 4) or [""]]
    title = " Traceback (most recent call last) ".center(width - 2, "\u2500")
    box = [f"\u256d{title}\u256e", *(f"\u2502 {cell:{width - 4}} \u2502" for cell in cells)]
    box.append("\u2570" + "\u2500" * (width - 2) + "\u256f")
    return "\n".join([*box, " \n".join(textwrap.wrap(NO_TRITON_OPS, width)), "Done\n"])


LAUNCHER = traceback(
    "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n====\ntrain.py FAILED", "torch"
)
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
    "after a long log": "step 1: error 0.5\n" * 200000 + SKEW,
    "a rank's, long before the end": each_line("[rank3]: ")(SKEW) + "step 2\n" * 400000 + LAUNCHER,
    "under a launcher's": SKEW + LAUNCHER,
    "mpirun": each_line("[1,2]<stderr>:")(SKEW) + "mpirun detected that a process exited with non-zero status\n",
    "a library's own ValueError": SKEW
    + "\nDuring handling of the above exception\n\n"
    + traceback("ValueError: bad", "peft"),
    "a process pool": (
        f'concurrent.futures.process._RemoteTraceback: \n"""\n{SKEW}"""\n{BECAUSE}{traceback(NO_TRITON_OPS)}'
    ),
    "a DataLoader": traceback(
        "ModuleNotFoundError: Caught ModuleNotFoundError in DataLoader worker process 0.", "torch"
    )
    + f"Original {SKEW}",
    "a JSON record, under any key": json.dumps({"level": "error", "why": SKEW, "next": "see the docs"}),
    "a notebook on one line": json.dumps(
        {"cells": [{"outputs": [{"traceback": NOTEBOOK.splitlines()}]}, {"source": ["print('done here')"] * 300}]}
    ),
    "a repr": f"ERROR the worker said {SKEW!r}"[:-3],
    "a console of 80 columns": "".join(
        re.sub(r"(.{80})", "\\1\n", SKEW.replace("__init__", "a" * 30).replace("No module", "x" * 52 + " No module"))
    ),
    "rich's handler": each_line(" " * 29)(SKEW.replace(" named", "\nnamed")),
    "rich's box": in_richs_box(80),
    "rich's box, so narrow that paths and the message are wrapped": in_richs_box(44),
    "rich's box, padded as a console pads a copy": in_richs_box(44).replace("\n", "   \n"),
    "PowerShell": "python : "
    + SKEW.replace(
        "last):\n",
        "last):\nAt line:1 char:1\n+ python train.py 2>&1\n+ ~~~~~~\n    + CategoryInfo          : NotSpecified: "
        "(Traceback (most recent call last)::String) [], RemoteException\n    + FullyQualifiedErrorId :"
        " NativeCommandError\n \n",
    ),
    "an app's report": "# ComfyUI Error Report\n- **Exception Type:** ModuleNotFoundError\n"
    "- **Exception Message:** No module named 'triton.ops'\n## Stack Trace\n"
    f"```\n{SKEW.partition(chr(10))[2].rpartition('Module')[0]}```\n## Logs\nStarted\n",
    "pytest's long form": f">   import triton.ops\nE   {NO_TRITON_OPS}\n\n{SITE}/bitsandbytes/nn.py:12: ImportError\n"
    "=== short test summary info ===\nFAILED test_a.py::test_it - ModuleNot...\n=== 1 failed in 0.12s ===\n",
    "unittest": f"E\n{'=' * 70}\nERROR: test (a.T.test)\n{'-' * 70}\n{SKEW.replace('<module>', 'test', 1)}\n"
    f"{'-' * 70}\nRan 1 test in 0.1s\n\nFAILED (errors=1)\n",
    "a notebook whose later cells ran": NOTEBOOK + "epoch 1 loss 0.5\n" * 9,
    "DeepSpeed": SKEW + "[INFO] Killing subprocess 7\n[ERROR] [launch.py:1] ['python'] exits with return code = 1\n",
    "a bar and a tracker that outlive it": f"{SKEW}Epoch 0:   0%|  | 0/9\nwandb: step 1\nwandb: Synced, done\n",
    "an issue's prose after it": f"{SKEW}\nI have done all that the README says. Any ideas?\n",
    "a destructor's error after it": f"{SKEW}Exception ignored in: <function A.__del__>\n{SHAPES}",
}


@pytest.mark.parametrize("form", FORMS)
def test_the_error_is_found_in_any_form(form):
    (finding,) = findings(*STACK, explain=FORMS[form]).values()
    assert finding.message.startswith("triton 3.8.0 is too new for bitsandbytes 0.43.1, which uses triton.ops")
    assert (finding.severity, finding.command) == (
        "error",
        'python -m pip install "bitsandbytes>0.43.1" torch==2.14.1+cpu',
    )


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
    assert [(one.id, one.severity) for one in findings(torch(), explain=WARNED).values()] == [
        ("extension-mismatch", "warning")
    ]


def test_only_the_last_of_two_errors_ended_the_program():
    log = SKEW + traceback("RuntimeError: Ninja is required to load C++ extensions", "torch")
    assert list(findings(*STACK, explain=log)) == ["toolchain-missing"]


def test_a_compilers_line_explains_the_traceback_after_it():
    log = "main.c:5: fatal error: Python.h: No such file or directory\n" + traceback("CalledProcessError: gcc failed")
    assert list(findings(torch(), explain=log)) == ["toolchain-missing"]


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
@pytest.mark.slow
def test_an_error_beside_a_report(report):
    error = traceback("ImportError: libGL.so.1: cannot open shared object file", "cv2")
    for text in (f"{error}\n{report}\n", f"{report}\n\n{error}", report + "\nloss 0.1" * 300000 + f"\n{error}"):
        assert list(findings_of(parse_report(text))) == ["library-missing"]


def test_the_machine_in_a_report_speaks_before_the_errors_words():
    found = findings_of(parse_report("RuntimeError: No CUDA GPUs are available\n\n" + UPSTREAM))
    assert list(found) == ["driver-too-old"]


def test_an_error_alone_prints_no_unknown_lines(box):
    log = traceback("ImportError: /home/noor/libx.so: version `GLIBCXX_3.4.30' not found")
    result = box.run("--from", "-", "--check", feed=log.encode())
    assert (result.returncode, result.stdout.splitlines()[0]) == (1, "Outcome of the run: failed")
    assert len(result.stdout.splitlines()) == 10 and "noor" not in result.stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_pipe_is_quoted_briefly_and_redacted(box, encoding):
    box.torch()
    log = "secret progress\n" * 100000 + traceback(f"OSError: {box.root}/home/libx.so: file too short")
    report = box.report("--explain", "-", feed=log.encode(encoding))
    frame = '|   File "/proj/train.py", line 7, in <module>'
    assert (
        f"\nError given:\n{frame}\n| OSError: ~/libx.so: file too short\n\nFindings:\n[error] install-damaged" in report
    )
    assert "progress" not in report


def test_installed_packages_are_imported_and_the_users_files_never(box):
    box.torch()
    box.write("site/extra-1.0.dist-info/METADATA", "Name: extra\nVersion: 1.0\n")
    box.write("site/extra/__init__.py", "__version__ = '1.0'")
    for name in ("extra", "mine", "train"):
        box.write(f"work/{name}.py", "open('../ran', 'w')")
    report = box.report(
        "--explain", "-", feed=traceback("RuntimeError: x", "mine", "extra").replace("/venv/lib", "").encode()
    )
    assert re.search(r"^Extensions: extra 1.0, loads$", report, re.M)
    assert not (box.root / "ran").exists()


def test_the_deadline_starts_when_the_pipe_ends(box):
    box.torch()
    box.python = box.tool("late", f'(/bin/sleep 3; echo done) | "{box.python}" "$@"')
    report = box.run("--explain", "-", "--timeout", "2.5").stdout
    assert "PyTorch import: ok" in report and "Error given:\n| done\n" in report


def test_sigterm_ends_the_reading_and_still_gives_the_report(box):
    box.torch()
    with box.start("--explain", "-", stdin=subprocess.PIPE) as process:
        process.stdin.write(SHAPES.encode())
        process.stdin.flush()
        assert process.stderr.read(len(SHAPES)).decode() == SHAPES  # the copy
        process.terminate()
        process.wait(PATIENCE)  # with the pipe still open
        assert process.returncode == 143 and b"shapes cannot be multiplied" in process.stdout.read()


def test_it_reads_on_through_ctrl_c(box):
    box.torch()
    with box.start("--explain", "-", stdin=subprocess.PIPE) as process:
        process.stdin.write(b"epoch 1\n")
        process.stdin.flush()
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(SHAPES.encode(), PATIENCE)
    assert (process.returncode, err.decode()) == (130, SHAPES) and b"shapes cannot be multiplied" in out


NO_GL = "ImportError: libGL.so.1: cannot open shared object file"
IN_A_LIBRARY = (
    f'Traceback (most recent call last):\n  File "{SITE}/peft/a.py", line 1, in probe\n    import cv2\n{NO_GL}\n'
)
SURVIVED = {
    "an INFO line": "n1:7:7 [0] NCCL INFO NET/Plugin: libnccl-net.so: cannot open shared object file\n",
    "a warning": f"a\nb\nio.py:13: UserWarning: Failed to load image Python extension: '{NO_GL}'\n",
    "TensorFlow": (
        "2026-01-01 10:00:00.1: E tensorflow/a.cc:271] failed call to cuInit: no CUDA-capable device is detected\n"
    ),
    "ComfyUI at work": "got prompt\nPrompt executed in 3.1 seconds\nPress any key to continue . . .\n",
    "a status line": f"loading\nthe viewer is off ({NO_GL})\n",
    "work went on": traceback(NO_GL) + "step 1 loss 0.3\nstep 2 loss 0.2\nstep 3 loss 0.1\n",
    "a library caught it, and it finished": f"{IN_A_LIBRARY}Training finished.\n",
    "one rank caught it": each_line("3: ")(IN_A_LIBRARY) + "0: Training finished.\n",
    "a last line with a meaning": "epoch 1\nepoch 2\nffmpeg was not found, skipping the video\n",
    "much else followed": traceback(NO_GL) + "a line\n" * 100,
    "a library caught it": f"{IN_A_LIBRARY}Loading weights\n",
    "a logger wrote on": f"ERROR:root:no viewer\n{traceback(NO_GL)}INFO:root:loading\n",
    "logged as a warning": each_line("WARNING 12-01 10:00:00 [a.py:1] ")(traceback(NO_GL)),
    "a JSON warning": json.dumps({"level": "warning", "exception": traceback(NO_GL)}),
    "Python ignored it": f"Exception ignored in: <function A.__del__>\n{traceback(NO_GL)}",
}


@pytest.mark.parametrize("log", SURVIVED)
def test_what_the_program_survived_is_no_error_and_its_traceback_is_shown(log):
    env = examine(*STACK, explain=SURVIVED[log])
    has_something = "Traceback" in SURVIVED[log] or "ffmpeg" in SURVIVED[log]
    assert env.outcome == "survived or unknown" and ("no error was recognised" in pretty_str(env)) != has_something
    assert [one.severity for one in findings_of(env).values()] == (["warning"] if has_something else [])


def test_a_kill_is_not_blamed_on_a_traceback_before_it():
    env = examine(*STACK, explain=traceback(NO_GL) + "Killed\n")
    assert [(error.text, error.ending) for error in env.given_errors] == [(NO_GL, "survived"), ("Killed", "died")]
    assert findings_of(env)["library-missing"].severity == "warning"


@pytest.mark.parametrize("closing", ["Done", "Training finished.", "=== epilogue ===\nJob 7 completed\nElapsed: 4 s"])
def test_closing_lines_do_not_undo_a_crash(closing):
    assert findings(*STACK, explain=f"{traceback(NO_GL)}{closing}\n")["library-missing"].severity == "error"


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("if True:\n    work()", "failed"),
        ("try:\n    work()\nfinally:\n    save()", "failed"),
        ("try:\n    work()\nexcept KeyboardInterrupt:\n    save()", "failed"),
        ("try:\n    work()\nexcept Exception:\n    log()\n    sys.exit(1)", "failed"),
        ("try:\n    work()\nexcept ImportError:\n    log()", "survived or unknown"),
    ],
)
def test_the_script_tells_whether_it_caught_the_error(box, source, outcome):
    box.write("work/train.py", source)
    crash = traceback(NO_GL).replace('/proj/train.py", line 7', 'train.py", line 2')
    for rest in ("Done\n", "step 1 loss 0.1\n" * 5):
        assert json.loads(box.report("--json", "--explain", box.write("log", crash + rest)))["outcome"] == outcome


@pytest.mark.parametrize("name", ["PIL.UnidentifiedImageError", "cv2.error", "Stop", "f.<locals>.Halt", "B"])
def test_any_name_ends_a_traceback(name):
    assert [error.text for error in errors_in([traceback(f"{name}: bad")])] == [f"{name}: bad"]


def test_a_traceback_that_lost_its_last_line_is_no_all_clear():
    assert examine(torch(), explain=traceback("").rstrip()).outcome == "failed"


@pytest.mark.parametrize(
    "line",
    [
        "[ERROR] [launch.py:341:sigkill_handler] ['python', 'train.py'] exits with return code = -4",
        "prterun noticed that process rank 0 with PID 9 on node n1 exited on\nsignal 4 (Illegal instruction).\n-----",
        "srun: error: n1: tasks 0-3: Illegal instruction (core dumped)",
        "subprocess.CalledProcessError: Command '['python']' died with <Signals.SIGILL: 4>.",
    ],
)
def test_each_launchers_words_for_a_signal(line):
    assert findings(torch(), explain=f"step 1\n{line}\nDone\n")["feature-unsupported"].severity == "error"


@pytest.mark.parametrize("tag", ["[rank{}]: ", "{:3}: "])
@pytest.mark.parametrize("is_interleaved", [False, True])
@pytest.mark.slow
def test_the_one_rank_of_512_that_did_not_just_lose_its_peer(tag, is_interleaved):
    echo = traceback("RuntimeError: Connection closed by peer", *["torch" * 8] * 60)
    texts = [traceback(NO_GL) if rank == 37 else echo for rank in range(512)]
    ranks = [[tag.format(rank) + line for line in text.splitlines(True)] for rank, text in enumerate(texts)]
    lines = itertools.zip_longest(*ranks, fillvalue="") if is_interleaved else ranks
    assert [error.text for error in errors_in(map("".join, lines))] == [NO_GL]


@pytest.mark.parametrize("flag", ["--explain", "--from"])
def test_what_is_not_text_is_read_or_refused(box, flag):
    log = ("".join(f"step {number}\n" for number in range(500)) + traceback(NO_GL)).encode()
    assert box.run("--check", flag, box.write("log", bytes(4096) + log)).returncode == 1
    for packed in (gzip.compress(log), bz2.compress(log), b"\x89PNG\r\n\x1a\n" + gzip.compress(log)):
        result = box.run(flag, box.write("log", packed))
        assert (result.returncode, result.stdout) == (2, "")


@pytest.mark.parametrize(
    ("log", "words", "expected"),
    [
        (
            "Fatal Python error: Segmentation fault\n\nCurrent thread 0x1 (most recent call first):\n"
            '  File "b.py", line 2 in inner\n  File "a.py", line 9 in <module>\n\nExtension modules: numpy (total:'
            " 1)\n",
            '|   File "a.py", line 9 in <module>\n|   File "b.py", line 2 in inner\n| Fatal Python error: Segm',
            [],
        ),
        (
            "terminate called after throwing an instance of 'c10::Error'\n  what():  No CUDA GPUs are available\n"
            "Aborted (core dumped)\n",
            "what(): No CUDA GPUs are available ... Aborted",
            ["gpu-unavailable"],
        ),
        ("job: line 9: 1234 Illegal instruction     (core dumped) python t.py\n", "Illegal", ["feature-unsupported"]),
        ("step 1\nslurmstepd: error: Detected 1 oom-kill event(s) in StepId=1.batch.\n", "oom-kill", []),
        ("a.c:5: fatal error: Python.h: No such file\ncompilation terminated.\n", "Python.h", ["toolchain-missing"]),
        ("Collecting x\nERROR: No matching distribution found for x\n", "No matching", ["build-failed"]),
        ("go\nCould not load library libcudnn_ops_infer.so.8. Error: x\nAborted\n", "libcudnn", ["library-missing"]),
    ],
)
def test_native_endings(log, words, expected):
    env = examine(torch(), explain=log)
    assert words in pretty_str(env) and list(findings_of(env)) == expected


def test_the_first_rank_to_fail_is_the_cause():
    log = each_line("[rank2]: ")(traceback(NO_GL)) + each_line("[rank0]: ")(SHAPES) + LAUNCHER
    assert [error.text for error in errors_in([log])] == [NO_GL]


def test_the_report_has_the_last_frames_and_verbose_all():
    log = traceback("KeyError: 1", *(f"layer{number}" for number in range(9)))
    (short,), (whole,) = errors_in([log]), errors_in([log], verbose=True)
    assert re.findall(r"train|layer\d", short.trace) == ["train", "layer6", "layer7", "layer8"]
    assert f"{whole.trace}\n{whole.text}\n" == log


@pytest.mark.parametrize(
    ("machine", "site", "command"),
    [
        ({}, "/apps/ui/venv/lib/python3.10/site-packages", "/apps/ui/venv/bin/python3.10"),
        ({}, "/usr/local/lib/python3.10/dist-packages", "python3.10"),
        (WINDOWS, r"E:\Comfy UI\python_embeded\Lib\site-packages", r'& "E:\Comfy UI\python_embeded\python.exe"'),
        (WINDOWS, r"C:\webui\venv\lib\site-packages", r"C:\webui\venv\Scripts\python.exe"),
    ],
)
def test_a_log_of_another_python_gets_no_advice_for_this_one(machine, site, command):
    log = traceback("ModuleNotFoundError: No module named 'torch'", "app").replace(SITE, site)
    (finding,) = findings(machine, {"script": ""}, explain=log).values()
    assert (finding.id, finding.severity, finding.command) == ("wrong-python", "error", f"{command} collect_env.py")


def test_a_forged_folder_gives_no_command():
    log = traceback("KeyError: 1", "app").replace(SITE, "/$(FORGED)/lib/python3.9/site-packages")
    assert [(one.id, one.command) for one in findings(torch(), explain=log, is_unsafe=True).values()] == [
        ("wrong-python", None)
    ]


def test_with_from_the_users_own_log_loses_their_names(box):
    box.variables.update(USER="zelda", HOSTNAME="zbox77", MY_TOKEN="FAKEVALUE12345")
    log = box.write("log", traceback("OSError: zbox77 FAKEVALUE12345").replace("/proj", "/scratch/zelda"))
    report = box.report("--from", "-", "--explain", log, feed=UPSTREAM.encode())
    assert '"/scratch/<user>/train.py"' in report and "OSError: <host> <secret>" in report


def test_a_workers_own_error_is_shown_and_not_its_wrapper():
    wrapper = traceback("RuntimeError: Caught RuntimeError in DataLoader worker process 0.", "torch")
    (failure,) = errors_in([f"{wrapper}Original {traceback('RuntimeError: no such label')}"])
    assert failure.text == "RuntimeError: no such label"


def test_a_ranks_own_stack_is_shown_and_not_its_launchers():
    dump = "Fatal Python error: Segmentation fault\n\nCurrent thread 0x7f (most recent call first):\n"
    dump += '  File "/proj/ranks.py", line 8 in <module>\n'
    launcher = traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ", "torch")
    (failure,) = errors_in([f"{dump}{launcher}  traceback : Signal 11 (SIGSEGV) received by PID 7\n"])
    assert failure.text.startswith("Fatal Python error: Segmentation fault")
    assert failure.trace.endswith('ranks.py", line 8 in <module>')


def test_a_traceback_far_before_the_end_of_a_log_is_kept():
    (failure,) = errors_in([each_line("[rank1]: ")(SKEW), *["[rank0]: waiting\n" * 70000] * 4])
    assert failure.text == NO_TRITON_OPS


@pytest.mark.parametrize("render", [pretty_str, markdown_report, json_report])
@pytest.mark.parametrize(
    "last_line",
    ["TERM_RUNLIMIT: job killed after reaching LSF run time limit.", "Launch unsuccessful. Exiting.", "All is well"],
)
def test_a_log_in_which_nothing_is_recognised_is_not_called_clean(last_line, render):
    env = examine(*STACK, explain=f"step 1\nstep 2\n{last_line}\n")
    assert (env.outcome, findings_of(env)) == ("survived or unknown", {})
    report = render(env)
    assert "o error was recognised" in report and "step 2" in report and last_line in report and NO_FAULT not in report


NO_COMPILER = "RuntimeError: Failed to find C compiler. Please specify via CC environment variable."


@pytest.mark.parametrize("closing", ["", "wandb: Find logs at: wandb/run-1", "Job ended at noon\nBye"])
@pytest.mark.parametrize(
    "message",
    [
        f"torch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised:\n{NO_COMPILER}\n",
        "CppCompileError: failed\n\nCommand:\ng++ a.cpp\n\nOutput:\na.h:1: fatal error: Python.h: No such file",
    ],
)
def test_a_later_line_does_not_cut_a_message_of_several_lines(message, closing):
    found = findings(torch(), explain=f"{traceback(message, 'torch')}\n{closing}\n")
    assert [(one.id, one.severity) for one in found.values()] == [("toolchain-missing", "error")]


@pytest.mark.parametrize("prefix", ["{n}:", "{n}: ", "{n:6}\t", "{n:3} | ", "   7: "])
def test_numbered_lines(prefix):
    log = each_line(prefix)(SKEW) + "   8: epoch 1 loss 0.5\n" * 5 * ("7" in prefix)
    assert [error.text for error in errors_in([log])] == [NO_TRITON_OPS]


@pytest.mark.parametrize("report", [edited(), pretty_str(examine(HEALTHY)), markdown_report(examine(HEALTHY))])
@pytest.mark.parametrize("between", ["", "### Versions\n", "$ python collect_env.py\n"])
@pytest.mark.parametrize("error", [NO_GL, traceback(NO_GL), IN_A_LIBRARY, "RuntimeError: No CUDA GPUs are available"])
def test_an_error_above_a_report_is_as_one_below_it(report, between, error):
    above, below = (
        findings_of(parse_report(text)) for text in (f"{error}\n{between}{report}\n", f"{report}\n\n{error}")
    )
    assert above == below and [one.severity for one in above.values()] == ["error"]


@pytest.mark.parametrize(
    ("error", "statement", "expected"),
    [
        ("FileNotFoundError: [Errno 2] No such file or directory: 'make'", "open('make')", None),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'make'", "Popen(['make'])", "toolchain-missing"),
        ("OSError: ./biuld/libops.so: cannot open shared object file", "CDLL(path)", None),
        ("OSError: libgomp.so.1: cannot open shared object file", "CDLL(path)", "library-missing"),
        ("UnpicklingError: invalid load key, 'v'.", "torch.load('vocab.txt')", None),
        ("UnpicklingError: invalid load key, 'v'.", "torch.load('model.pt')", "bad-checkpoint"),
        ("UnpicklingError: invalid load key, '{'.", "pickle.load(file)", None),
        ("UnpicklingError: Weights only load failed. Unsupported operand 147", "torch.load(path)", None),
        ("SafetensorError: Error while deserializing header: header too large", "load_file('model.pt')", None),
    ],
)
def test_a_file_that_the_users_code_names_wrongly(error, statement, expected):
    assert list(findings(torch(), explain=traceback(error, statement=statement))) == [expected] * bool(expected)


def test_a_full_disk_is_not_the_fault_of_the_variable_that_names_the_folder():
    error = traceback("OSError: [Errno 28] No space left on device: '/cache/t/x'", "torch")
    assert "bad-variable" not in findings(torch(), variables(TRITON_CACHE_DIR="/cache/t"), explain=error)
