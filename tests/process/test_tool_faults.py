"""Whatever a tool does, the report is whole and nothing outlives the run."""

import os
import pty
import signal

import pytest
from sandbox import PATIENCE, is_alive, line_of, wait_until

HANG = "trap '' TERM; /bin/sleep 600 & echo $$ $! > ../pids; wait"
GCC = "gcc (GCC) 12.2.0"


def pids(box):
    path = box.root / "pids"
    return path.read_text().split() if path.exists() else []


def test_a_tool_that_hangs_and_ignores_sigterm(box):
    box.tool("nvidia-smi", HANG)
    box.tool("gcc", f"echo '{GCC}'")
    box.torch()
    report = box.report("--timeout", "1.5")
    assert line_of(report, "Nvidia driver version") == "Could not collect (nvidia-smi timed out after 1.5 s)"
    assert (line_of(report, "GCC version"), line_of(report, "PyTorch import")) == ("(GCC) 12.2.0", "ok")
    assert pids(box) and not any(map(is_alive, pids(box)))


def test_a_grandchild_that_holds_the_pipe(box):
    box.tool("gcc", f"/bin/sleep 600 & echo $! > ../pids; echo '{GCC}'")
    assert line_of(box.report(), "GCC version") == "(GCC) 12.2.0"
    wait_until(lambda: not is_alive(pids(box)[0]))


@pytest.mark.parametrize(
    ("script", "line"),
    [
        (f"read answer; echo '{GCC}'$answer", "(GCC) 12.2.0"),
        ("/usr/bin/yes", "Could not collect (gcc printed too much: y y y)"),
        ("/usr/bin/head -c 300000000 /dev/zero", "Could not collect (gcc printed too much)"),
        (f"/usr/bin/head -c 30000000 /dev/zero >&2; echo '{GCC}'", "(GCC) 12.2.0"),
        (b"\x7fELF nonsense", "Could not collect (gcc could not be started: Exec format error)"),
        (
            "echo 'gcc (GCC) 1 needs a licence'; exit 3",
            "Could not collect (gcc exited with code 3: gcc (GCC) 1 needs a licence)",
        ),
        ("kill -SEGV $$", "Could not collect (gcc was killed by SIGSEGV)"),
        ("echo hello", "Could not collect (gcc gave an unknown answer: hello)"),
        (f"[ $LC_ALL = C ] && echo '{GCC}' || echo 'Version inconnue'", "(GCC) 12.2.0"),
    ],
)
def test_a_tool_that_misbehaves(box, script, line):
    box.tool("gcc", script)
    assert line_of(box.report(feed=b"meant for somebody else\n"), "GCC version") == line


@pytest.mark.parametrize(("words", "encoding"), [("版权所有", "gbk"), ("© “Société”", "cp1252"), ("für", "latin-1")])
def test_a_tool_in_another_encoding(box, words, encoding):
    box.write("answer", f"{GCC}\n{words}\n".encode(encoding))
    box.tool("gcc", "/bin/cat ../answer")
    assert line_of(box.report(), "GCC version") == "(GCC) 12.2.0"


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_prints_what_is_known_and_leaves_nothing(box, number, code):
    box.tool("cmake", HANG)
    box.torch("open('../child', 'w').write(str(os.getpid())); time.sleep(600)")
    with box.start() as process:
        wait_until(lambda: pids(box) and (box.root / "child").exists() and (box.root / "child").read_text())
        process.send_signal(number)
        out, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, err) == (code, b"")
    assert line_of(out.decode(), "CMake version") == "Could not collect (cmake was interrupted)"
    assert line_of(out.decode(), "PyTorch version") == "2.14.1+cu130"
    assert b"[error] check-incomplete" in out and b"torch-import-failed" not in out  # it is not torch's fault
    wait_until(lambda: not any(map(is_alive, [*pids(box), (box.root / "child").read_text()])))


def test_a_terminal_is_told_what_is_waited_for(box):
    box.tool("cmake", HANG)
    terminal, its_end = pty.openpty()
    assert box.run("--timeout", "2.6", stderr=its_end).returncode == 0
    shown = os.read(terminal, 4096).decode()
    os.close(terminal), os.close(its_end)
    line = "Waiting for cmake (Ctrl-C to stop)"
    assert f"\r{line}\r{' ' * len(line)}\r" in shown
    assert shown.endswith(" \r")
