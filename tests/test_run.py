"""--run, with real programs, signals and terminals."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest
from sandbox import PATIENCE, line_of

WAITS = """
    import signal, sys, time
    got = []
    signal.signal(int(sys.argv[1]), lambda *_: got.append(1))
    print("ready", flush=True)
    while not got:
        time.sleep(0.01)
    time.sleep(0.6)
    print("saved after", len(got))
    sys.exit(5)
    """


@pytest.fixture
def run(box):
    box.torch()

    def program(code):
        return "--run", sys.executable, box.write("work/train.py", code)

    return program


def test_output_stdin_arguments_and_status_are_the_programs_own(box, run):
    code = "import sys; open('runs', 'a').write('x'); print(input(), sys.argv[1:]); sys.exit(3)"
    result = box.run("--json", *run(code), "--", "--help", "$HOME; *", feed=b"typed\n")
    assert (result.returncode, result.stderr) == (3, "typed ['--', '--help', '$HOME; *']\n")
    assert json.loads(result.stdout)["env"]["program"].endswith("'$HOME; *', which exited with code 3")
    assert (box.work / "runs").read_text() == "x"


def test_the_error_is_shown_with_its_place_and_diagnosed(box, run):
    result = box.run(*run("x = 1\nraise ImportError('libGL.so.1: cannot open shared object file')"))
    assert result.returncode == 1 and "[error] library-missing" in result.stdout
    assert 'train.py", line 2, in <module>\n| ImportError: libGL' in result.stdout


def test_after_exit_0_nothing_is_an_error(box, run):
    code = (
        "import traceback\ntry: raise OSError('libGL.so.1: cannot open shared object')\nexcept OSError:"
        " traceback.print_exc()"
    )
    result = box.run("--strict", *run(code))
    assert (result.returncode, line_of(result.stdout, "Findings")) == (0, "none")


@pytest.mark.parametrize("flags", [["--run"], ["--run", "absent"], ["--run", "/"], ["--explain", "-", "--run", "x"]])
def test_what_cannot_be_run_is_one_line(box, flags):
    result = box.run(*flags)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(
    ("name", "words"),
    [("SIGSEGV", "a segmentation fault"), ("SIGILL", "[error] feature-unsupported"), ("SIGKILL", "memory")],
)
def test_a_death_is_told_in_plain_words(box, run, name, words):
    code = (
        f"import os, resource, signal\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\nos.kill(os.getpid(),"
        f" signal.{name})"
    )
    result = box.run(*run(code))
    assert result.returncode == 128 + getattr(signal, name) and words in result.stdout
    assert ('train.py", line 3' in result.stdout) == (name != "SIGKILL")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_program_once_and_we_wait(box, run, number, send):
    with box.start(*run(WAITS), int(number), start_new_session=True) as process:
        assert process.stderr.readline() == b"ready\n"
        send(process.pid, number)
        out, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, err) == (5, b"saved after 1\n") and b"PyTorch import: ok" in out


def test_no_deadline_applies_and_a_daemon_holds_nothing_back(box, run):
    code = """
        import subprocess, sys, time
        time.sleep(2.2)
        loop = "import time\\nfor _ in range(6000): print(flush=True); time.sleep(0.01)"
        subprocess.Popen([sys.executable, "-c", loop], start_new_session=True)
        """
    result = box.run("--timeout", "2", *run(code))
    assert result.returncode == 0 and "which exited with code 0" in result.stdout


def test_on_a_terminal_the_program_has_one_and_need_not_flush(box, run):
    ours, theirs = pty.openpty()
    code = "import sys; print('tty', sys.stdout.isatty(), sys.stderr.isatty()); input()"
    with box.start(*run(code), stdin=subprocess.PIPE, stderr=theirs) as process:
        seen = b""
        while not seen.endswith(b"\n"):
            seen += os.read(ours, 100)
        process.communicate(b"\n", PATIENCE)
    assert seen == b"tty True True\r\n"


def test_the_command_line_is_redacted(box, run):
    report = box.report(*run(""), "--password", "two words", "--hf-token=abc123", f"{box.root}/home/data")
    assert line_of(report, "Command run").endswith(
        "--password <secret> --hf-token=<secret> ~/data, which exited with code 0"
    )


def test_a_command_that_names_another_python(box, run, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "app"], check=True)
    tool = box.tool("launch", f"#!{tmp_path}/app/bin/python\n".encode())
    for command in ([tmp_path / "app/bin/python", "-c", ""], [tool]):
        (finding,) = box.findings("--run", *command).values()
        assert finding["id"] == "wrong-python" and f"{tmp_path}/app/bin/python," in finding["message"]
    assert box.findings(*run("")) == {}
