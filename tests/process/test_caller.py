"""The process that runs the script is spared."""

import signal

import pytest
from sandbox import SCRIPT, line_of

STATE = """
import os, resource, runpy, signal, sys
def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD)]
    return sys.path[:], dict(os.environ), handlers, resource.getrlimit(resource.RLIMIT_CORE)
resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)
before = state()
"""


def as_caller(box, code, *arguments):
    return box.report(*arguments, script=box.write("caller.py", f"{STATE}\n{code}\nassert state() == before"))


def test_it_runs_as_main_in_a_process_that_lives_on(box):
    box.torch()
    report = as_caller(box, f"runpy.run_path({str(SCRIPT)!r}, run_name='__main__'); print('alive')", "--markdown")
    assert report.endswith("</details>\nalive\n")


def test_pasted_among_the_callers_variables(box):
    box.torch()
    code = f"""
mine = {{"run": 1, "time": 2, "list": 3, "max": 4, "vars": 5}}
cell = dict(mine, __name__="__main__")
exec(open({str(SCRIPT)!r}).read(), cell)
assert {{name: cell[name] for name in cell if not name.startswith("__")}} == mine
"""
    assert line_of(as_caller(box, code, "-f", "kernel.json"), "PyTorch import") == "ok"


def test_importing_it_never_changes_the_path(box):
    code = f"""
class Watched(list):
    def __setitem__(self, *_):
        raise AssertionError
sys.path = Watched([*sys.path, {str(SCRIPT.parent)!r}])
import collect_env
sys.path.pop()
"""
    assert as_caller(box, code) == ""


@pytest.mark.parametrize(
    ("name", "setting", "is_run"), [("uwsgi", "", False), ("python", "sys.frozen = True", False), ("python", "", True)]
)
def test_an_executable_that_is_not_python(box, name, setting, is_run):
    box.torch()
    program = box.tool(name, "echo > ../ran; echo 'unknown option' >&2; exit 1")
    code = f"sys.executable = {str(program)!r}; {setting}\nrunpy.run_path({str(SCRIPT)!r})['main']()"
    report = as_caller(box, code)
    assert line_of(report, "PyTorch import").startswith("Could not collect (")
    assert ("\n[error] check-incomplete: " in report, (box.root / "ran").exists()) == (True, is_run)


def test_exit_codes_where_sigchld_is_ignored(box):
    box.torch("os.abort()")
    box.tool("gcc", "echo 'gcc (GCC) 1'; exit 3")
    code = f"""
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
before = state()
script = runpy.run_path({str(SCRIPT)!r})
assert script["run"]("echo a; echo b >&2; exit 4") == (4, "a", "b")
script["main"]()
"""
    report = as_caller(box, code)
    assert "gcc exited with code 3" in line_of(report, "GCC version")
    assert "SIGABRT" in line_of(report, "PyTorch import")
    assert signal.getsignal(signal.SIGCHLD) != signal.SIG_IGN


@pytest.mark.parametrize(("path", "redirection"), [("/dev/stdout", ">>"), ("/dev/stderr", "2>>"), ("/dev/fd/7", "7>>")])
def test_output_to_a_stream_keeps_what_the_log_had(box, path, redirection):
    log = box.write("work/log", "earlier\n")
    box.python = box.tool("logged", f'"{box.python}" "$@" {redirection} log')
    box.report("--output", path)
    assert log.read_text().startswith("earlier\nCollecting environment information...\n")
