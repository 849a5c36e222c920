"""--run, with real programs and signals. test_terminal.py gives it a terminal."""

import fcntl
import json
import os
import signal
import struct
import subprocess
import sys
import termios

import pytest
from sandbox import PATIENCE, is_alive, line_of, wait_until

NO_GL = "libGL.so.1: cannot open shared object file"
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
WORKER = """
    import os, sys, time
    while not os.path.exists("go"):
        time.sleep(0.02)
    print("late", flush=True)
    print("later", file=sys.stderr, flush=True)
    open("saved", "w")
    """


def test_output_stdin_arguments_and_status_are_the_programs_own(box):
    code = "import sys; open('runs', 'a').write('x'); print(input(), sys.argv[1:]); sys.exit(3)"
    result = box.run("--json", "--no-redact", *box.program(code), "--", "--help", "$HOME; *", feed=b"typed\n")
    assert (result.returncode, result.stderr) == (3, "typed ['--', '--help', '$HOME; *']\n")
    assert json.loads(result.stdout)["env"]["program"].endswith("'$HOME; *', which exited with code 3")
    assert (box.work / "runs").read_text() == "x"


@pytest.mark.parametrize(
    ("flags", "data_is_in", "report_is_in"),
    [
        ([], "stdout", "stderr"),
        (["--output", "report"], "stdout", "file"),
        (["--json", "--output", "report"], "stdout", "file"),
        (["--json"], "stderr", "stdout"),
        (["--markdown"], "stderr", "stdout"),
    ],
)
def test_where_the_programs_output_and_the_report_go(box, flags, data_is_in, report_is_in):
    file = box.write("work/report", "")
    result = box.run(*flags, *box.program("print('1,cat')"))
    places = {"stdout": result.stdout, "stderr": result.stderr, "file": file.read_text()}
    assert places.pop(data_is_in) == "1,cat\n"
    assert "2.14.1+cu130" in places.pop(report_is_in)
    assert list(places.values()) == [""]


def test_a_file_of_data_is_the_programs_own_and_its_error_is_still_read(box):
    code = f"""
        import sys, traceback
        print("xxxx"); sys.stdout.seek(0); print("head")
        sys.stderr = sys.stdout
        raise OSError({NO_GL!r})
        """
    with open(box.work / "data", "w") as data:
        result = box.run(*box.program(code), stdout=data)
    assert (box.work / "data").read_text().startswith("head\nTraceback")
    assert "[error] library-missing" in result.stderr


def test_one_log_for_both_streams_keeps_their_order(box):
    code = "import os\nfor number in range(2000): os.write(1 + number % 2, b'%d\\n' % number)"
    result = box.run("--output", "report", *box.program(code), stderr=subprocess.STDOUT)
    assert result.stdout.split() == list(map(str, range(2000)))


def test_two_dashes_do_as_run_does(box):
    assert box.run("--", *box.program("print('ran')")[1:]).stdout == "ran\n"


def test_the_error_is_shown_with_its_place_and_diagnosed(box):
    result = box.run(*box.program(f"x = 1\nraise ImportError({NO_GL!r})"))
    assert result.returncode == 1 and "[error] library-missing" in result.stderr
    assert 'train.py", line 2, in <module>\n| ImportError: libGL' in result.stderr


def test_what_a_program_survived_is_quoted_and_is_no_error(box):
    code = f"import traceback\ntry: raise OSError({NO_GL!r})\nexcept OSError: traceback.print_exc()"
    result = box.run("--check", *box.program(code))
    assert result.returncode == 0 and line_of(result.stderr, "Outcome of the run").startswith("survived")
    assert f"| OSError: {NO_GL}" in result.stderr and "[warning] library-missing" in result.stderr


@pytest.mark.parametrize("ending", ["sys.exit('no dataset')", "sys.stderr.write('no dataset'); sys.exit(2)"])
def test_a_caught_error_is_not_blamed_for_a_later_exit(box, ending):
    code = f"""
        import sys, traceback
        try:
            raise OSError({NO_GL!r})
        except OSError:
            traceback.print_exc()
        {ending}
        """
    report = box.run(*box.program(code)).stderr
    assert line_of(report, "Outcome of the run") == "failed" and "\n| no dataset\n" in report
    assert "[error]" not in report


@pytest.mark.parametrize("line", ["{} 2>&1 | /bin/cat", "{} & wait", "{}; echo Done", "{}; s=$?; echo Done; exit $s"])
def test_a_shell_does_not_hide_its_pythons_crash(box, line):
    python = " ".join(map(str, box.program(f"raise OSError({NO_GL!r})")[1:]))
    result = box.run("--check", "--run", "/bin/sh", "-c", line.format(python))
    assert result.returncode == 1 and "[error] library-missing" in result.stderr


@pytest.mark.parametrize("code", ["raise SystemExit(3)", "print('bye'); raise SystemExit(3)"])
def test_each_format_says_that_it_failed(box, code):
    assert line_of(box.run(*box.program(code)).stderr, "Outcome of the run") == "failed"
    assert json.loads(box.run("--json", *box.program(code)).stdout)["outcome"] == "failed"
    assert "**failed**" in box.run("--markdown", *box.program(code)).stdout.partition("<details>")[0]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--run"], "needs a command"),
        (["--run", "absent"], "No such file"),
        (["--run", "/"], "cannot run"),
        (["--explain", "-", "--run", "x"], "cannot go with"),
        (["--run", "A=1", "/bin/true"], "--run env VAR=value"),
    ],
)
def test_what_cannot_be_run_is_one_line(box, flags, words):
    result = box.run(*flags)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1) and words in result.stderr


@pytest.mark.parametrize("path", ["no/folder/report", ".", "new/", "/proc/report"])
def test_a_bad_output_is_refused_before_the_program_starts(box, path):
    result = box.run("--output", path, *box.program("open('ran', 'w')"))
    assert result.returncode == 2 and os.listdir(box.work) == ["train.py"]


def test_an_output_that_goes_bad_loses_neither_report_nor_status(box):
    (box.work / "out").mkdir()
    result = box.run("--output", "out/report", *box.program("import os; os.rmdir('out'); raise SystemExit(7)"))
    assert result.returncode == 7 and "2.14.1+cu130" in result.stderr and "cannot write out/report" in result.stderr


@pytest.mark.parametrize(
    ("name", "words"),
    [("SIGSEGV", "a segmentation fault"), ("SIGILL", "[error] feature-unsupported"), ("SIGKILL", "memory")],
)
def test_a_death_is_told_in_plain_words_and_we_die_alike(box, name, words):
    code = (
        f"import os, resource, signal\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\nos.kill(os.getpid(),"
        f" signal.{name})"
    )
    result = box.run(*box.program(code))
    assert result.returncode == -getattr(signal, name) and words in result.stderr
    assert ('train.py", line 3' in result.stderr) == (name != "SIGKILL")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGALRM", "SIGTSTP", "SIGRTMIN"])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.slow
def test_a_signal_reaches_the_program_once_and_we_wait(box, name, send):
    number = getattr(signal, name)
    with box.start(*box.program(WAITS), int(number), start_new_session=True) as process:
        assert process.stdout.readline() == b"ready\n"
        send(process.pid, number)
        out, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, out) == (5, b"saved after 1\n") and b"PyTorch import: ok" in err


def test_a_signal_that_was_ignored_stays_so(box):
    code = "import signal; print(signal.getsignal(signal.SIGHUP).name)"
    result = box.run(*box.program(code), preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    assert result.stdout == "SIG_IGN\n"


def test_no_deadline_applies_and_a_daemon_holds_no_report_back(box):
    code = """
        import subprocess, sys, time
        time.sleep(2.2)
        loop = "import time\\nfor _ in range(6000): print(flush=True); time.sleep(0.01)"
        subprocess.Popen([sys.executable, "-c", loop], start_new_session=True)
        """
    with box.start("--timeout", "2", "--output", "report", *box.program(code)) as process:
        assert process.wait(PATIENCE) == 0
    assert "which exited with code 0" in (box.work / "report").read_text()


def test_a_worker_that_is_left_behind_lives_on_and_is_heard(box):
    line = f"{sys.executable} {box.write('worker.py', WORKER)} &"
    with box.start("--output", "report", "--run", "/bin/sh", "-c", line) as process:
        assert process.wait(PATIENCE) == 0
        box.write("work/go", "")
        assert process.communicate(timeout=PATIENCE) == (b"late\n", b"later\n")
    assert (box.work / "saved").exists()


def test_the_program_outlives_a_kill_of_the_script(box):
    with box.start(*box.program("\n    print('ready', flush=True)" + WORKER)) as process:
        assert process.stdout.readline() == b"ready\n"
        process.kill()
        wait_until(lambda: process.poll() is not None)
        box.write("work/go", "")
        assert process.communicate(timeout=PATIENCE) == (b"late\n", b"later\n")


def test_the_program_meets_a_closed_pipe_and_nothing_stays_behind(box):
    with box.start("--output", "report", "--run", "/usr/bin/yes", start_new_session=True) as process:
        assert process.stdout.readline() == b"y\n"
        family = subprocess.check_output(["pgrep", "-g", str(process.pid)], text=True).split()
        process.stdout.close()
        assert process.wait(PATIENCE) == -signal.SIGPIPE
    assert not any(map(is_alive, family))


@pytest.mark.parametrize("closed", [[0], [1], [2], [0, 2], [1, 2], [0, 1, 2]])
def test_what_was_closed_is_closed_for_the_program(box, closed):
    code = """
        import os
        closed = [number for number in range(3) if not os.path.exists(f"/proc/self/fd/{number}")]
        for number in {1, 2}.difference(closed):
            os.write(number, bytes(300000))
        open("closed", "w").write(str(closed))
        """
    result = box.run("--output", "report", *box.program(code), preexec_fn=lambda: list(map(os.close, closed)))
    assert (result.returncode, (box.work / "closed").read_text()) == (0, str(closed))


def test_a_stream_that_does_not_block_loses_nothing(box):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    code = "import sys; sys.stderr.write('a line\\n' * 100000); open('over', 'w')"
    with box.start(*box.program(code), stderr=writer), open(reader, "rb", buffering=100) as pipe:
        os.close(writer)
        seen = b"".join(iter(lambda: pipe.read(100), b""))
    assert seen.count(b"a line\n") == 100000 and seen.endswith(b"Findings: none\n")


def test_output_that_cannot_be_written_is_no_success(box):
    with open("/dev/full", "w") as full:
        result = box.run(*box.program("print('data')"), stdout=full)
    assert result.returncode == 2 and "No space left" in line_of(result.stderr, "Command run")


def test_a_command_shows_only_what_is_plainly_harmless(box):
    words = "--lr 3e-4 --amp true --password 123456 --hf-token=abc123 db.pass=hunter2 --note hello KEYLESS -pHunter22"
    report = box.run(*box.program(""), *words.split(), f"{box.root}/home/data", "conf/a.yaml").stderr
    assert line_of(report, "Command run").endswith(
        " --lr 3e-4 --amp true --password <secret> --hf-token=<secret> db.pass=<secret> --note <hidden> <hidden>"
        " <hidden> ~/data conf/a.yaml, which exited with code 0"
    )


def test_what_the_command_gave_away_goes_from_the_error_too(box):
    arguments = ["--password", "tiger", "--master_addr", "gpu-b9", "--user", "zelda", "9f8e7d6c5b4a39281706f5e4"]
    code = "import sys; raise ValueError(' '.join(word for word in sys.argv[1:] if word[0] != '-'))"
    report = box.run("--markdown", *box.program(code), *arguments).stdout
    assert "ValueError: <secret> <host> <someone> <secret>" in report
    assert not any(word in report for word in arguments if not word.startswith("-"))


@pytest.fixture
def other_python(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "app"], check=True)
    return tmp_path / "app/bin/python"


def test_another_python_is_noticed_however_it_is_started(box, other_python):
    box.torch()
    script = box.write("work/slow.py", "import time; time.sleep(1)")
    commands = [
        [other_python, "-c", ""],
        [box.tool("shebang", f"#!{other_python}\n".encode())],
        ["/usr/bin/env", "X=1", other_python, "-c", ""],
        [box.tool("activates", f"PATH={other_python.parent}; python {script}")],
    ]
    for command in commands:
        (finding,) = box.findings("--run", *command).values()
        assert finding["id"] == "wrong-python" and f"{other_python}," in finding["message"]
    assert box.findings(*box.program("")) == {}


def test_a_helper_or_a_shim_is_not_another_python(box, other_python):
    box.torch()
    script = box.write("work/slow.py", "import time; time.sleep(0.7)")
    both = box.tool("both", f"{other_python} {script}; {sys.executable} {script}")
    shim = box.tool("python3", f'exec {sys.executable} "$@"')
    assert box.findings("--run", both) == box.findings("--run", shim, script) == {}


def test_a_module_that_only_this_python_has_gives_the_other_away(box, other_python):
    box.torch()
    launcher = box.tool("quick", f"exec {other_python} -I -c 'import torch'")
    assert "[error] wrong-python" in box.run("--run", launcher).stderr


def test_a_launcher_of_this_environment_that_is_not_on_path(box):
    box.torch()
    report = json.loads(box.run("--json", "--run", "/bin/sh", "-c", "pytest train.py").stdout)
    (finding,) = report["findings"]
    assert (finding["id"], finding["severity"]) == ("library-missing", "error")
    assert finding["command"] == f". {os.path.dirname(sys.executable)}/activate"
    assert "not on PATH" in box.run("--run", "pytest").stderr


def test_nothing_is_an_error_after_exit_0(box):
    box.write("site-packages/viewer-1.0.dist-info/METADATA", "Name: viewer\nVersion: 1.0\n")
    box.write("site-packages/viewer/__init__.py", f"raise ImportError({NO_GL!r})")
    box.variables["PYTHONPATH"] += f":{box.site}-packages"
    code = "import traceback\ntry: import viewer\nexcept ImportError: traceback.print_exc()"
    result = box.run("--check", *box.program(code))
    assert result.returncode == 0 and "[warning] library-missing" in result.stderr and "[error]" not in result.stderr


def test_a_script_without_a_first_line_runs_as_in_a_shell(box):
    assert box.run("--run", box.tool("job", b'echo "ran $1"\n'), "a b").stdout == "ran a b\n"


def test_a_command_that_lost_its_dashes_runs_only_under_a_launcher(box):
    command = box.program("print('ran')")[1:]
    assert (box.run(*command).returncode, box.run(*command).stdout) == (2, "")
    box.variables["LOCAL_RANK"] = "0"
    assert box.run(*command).stdout == "ran\n"


@pytest.mark.slow
def test_sigterm_ends_us_while_nobody_reads_either_stream(box):
    code = "open('ready', 'w')\nwhile True: print('step ' * 20, flush=True)"
    with box.start(*box.program(code), stderr=subprocess.STDOUT) as process:
        wait_until((box.work / "ready").exists)
        wait_until(lambda: struct.unpack("i", fcntl.ioctl(process.stdout, termios.FIONREAD, bytes(4)))[0] > 30000)
        process.terminate()
        assert process.wait(PATIENCE) == -signal.SIGTERM


@pytest.mark.parametrize(
    ("head", "reason"), [("#!/gone/bin/python\n", "its environment was moved"), ("#!/bin/sh\r\n", "ends in CRLF")]
)
def test_a_command_that_cannot_start_is_told_why(box, head, reason):
    box.tool("python", "")
    box.tool("launch", head.encode())
    result = box.run("--run", "launch")
    assert result.returncode == 2 and reason in result.stderr and result.stderr.count("\n") == 1
