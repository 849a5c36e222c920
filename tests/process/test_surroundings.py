"""Hostile surroundings, and bugs of our own."""

import os
import shutil
import subprocess
import sys
import threading

import pytest
from described import DescribedHost, combine, examine, traceback
from machines import HEALTHY, OLD_DRIVER, dist
from sandbox import SCRIPT, line_of

import collect_env
from collect_env import Options, collect, pretty_str

HIJACK = "open({!r}, 'w'); raise SystemExit(9)"


@pytest.mark.parametrize(("encoding", "shown"), [("ascii", r"/donn\xe9es/\u6a21"), ("cp1252", "/donn\ufffdes/\\u6a21")])
def test_a_narrow_terminal(box, encoding, shown):
    box.variables.update(PYTHONIOENCODING=encoding, TORCH_HOME="/données/模")
    assert f"TORCH_HOME={shown}" in box.report()


def test_a_variable_that_is_not_text(box):
    box.variables["TORCH_HOME"] = os.fsdecode(b"/a\xff")
    assert "TORCH_HOME=/a\ufffd" in box.report()


def test_no_path_and_no_home(box):
    box.torch()
    del box.variables["PATH"], box.variables["HOME"]
    assert line_of(box.report(), "PyTorch import") == "ok"


def test_a_deleted_working_directory(box):
    box.torch()
    box.python = box.tool("leave", f'/bin/rmdir "{box.work}"; exec "{sys.executable}" -S "$@"')
    assert line_of(box.report("--package", "absent"), "PyTorch import") == "ok"


@pytest.mark.parametrize("start", [["../copy/collect_env.py"], ["-m", "collect_env"], ["-"]])
def test_modules_that_lie_about_are_not_imported(box, start):
    box.torch()
    for folder in ("work", "copy"):
        for name in (
            "json",
            "platform",
            "typing",
            "argparse",
            "signal",
            "shutil",
            "copy",
            "locale",
            "msvcrt",
            "traceback",
        ):
            box.write(f"{folder}/{name}.py", HIJACK.format(str(box.root / "ran")))
        shutil.copy(SCRIPT, box.root / folder)
    report = box.report(*start[1:], "--ignore", "module-shadowed", script=start[0], feed=SCRIPT.read_bytes())
    assert line_of(report, "PyTorch import").startswith("ok, but it was tried without the working directory")
    assert not (box.root / "ran").exists()


def test_metadata_that_blocks_when_read(box):
    os.mkfifo(box.write("site/numpy-2.1.dist-info/RECORD", "").with_name("METADATA"))
    assert "[pip3] numpy==2.1\n" in box.report()


def test_a_file_system_that_hangs_costs_only_its_lines():
    release = threading.Event()

    class Stuck(DescribedHost):
        def open(self, path):
            if "numpy" in path:
                release.wait()
            return super().open(path)

    host = Stuck(**combine(HEALTHY, dist("numpy", "2.1")))
    host.deadline -= collect_env.DEFAULT_TIMEOUT - 0.5
    env = collect(host, Options())
    release.set()
    assert (env.pip_packages, env.is_cuda_available) == (None, "True")
    assert "timed out" in env.missing["pip_packages"]


def test_a_stuck_probe_of_the_gpus_breaks_no_rule():
    release = threading.Event()

    class Stuck(DescribedHost):
        def listdir(self, path):
            if "kfd" in path:
                release.wait()
            return super().listdir(path)

    host = Stuck(**OLD_DRIVER)
    host.deadline -= collect_env.DEFAULT_TIMEOUT - 0.5
    env = collect(host, Options())
    release.set()
    assert env.gpus is None
    assert "internal error" not in pretty_str(env)


@pytest.mark.parametrize("redirection", [">&-", "<&- 2>&-", "| /bin/true"])
def test_closed_streams(box, redirection):
    box.torch()
    box.python = box.tool("closed", f'("{sys.executable}" -S "$@"; echo $? > ../code) {redirection}')
    box.report()
    assert (box.root / "code").read_text() == "0\n"


@pytest.mark.parametrize("threads", [0, 3])
def test_a_limit_on_threads(box, threads):
    box.torch()
    box.tool("gcc", "echo 'gcc (GCC) 12.2.0'")
    limit = f"""
        import itertools, threading
        start, count = threading.Thread.start, itertools.count()
        def limited(thread):
            if next(count) >= {threads}:
                raise RuntimeError("can't start new thread")
            start(thread)
        threading.Thread.start = limited
        import runpy
        runpy.run_path({str(SCRIPT)!r}, run_name="__main__")
        """
    report = box.report(script=box.write("limit.py", limit))
    assert (line_of(report, "PyTorch import"), line_of(report, "GCC version")) == ("ok", "(GCC) 12.2.0")


def test_a_limit_on_processes(box):
    box.torch()
    limit = f"""
        import os, resource, sys
        sys.path.insert(0, {str(SCRIPT.parent)!r})
        import collect_env
        resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
        if os.getuid() == 0:  # root is exempt, and anybody else would not get into this folder
            os.chdir("../site")
            sys.path[:] = ["/proc/self/cwd"]
            os.setuid(54321)
        collect_env.cli()
        """
    report = box.report(script=box.write("limit.py", limit))
    assert "could not be started: Resource temporarily unavailable" in line_of(report, "PyTorch import")
    assert line_of(report, "PyTorch version") == "2.14.1+cu130" and "\n[error] check-incomplete: " in report


def test_a_bug_in_a_probe_costs_its_line_and_fails_the_tests():
    machine = combine(HEALTHY, {"tools": {"cmake --version": 7}})
    env = collect(DescribedHost(**machine), Options())
    assert env.missing["cmake_version"].startswith("internal error: TypeError")
    assert env.gcc_version and env.is_cuda_available
    with pytest.raises(AssertionError):
        examine(machine)


@pytest.mark.parametrize("probe", list(collect_env.PROBES))
def test_any_probe_may_be_lost_beside_an_error(monkeypatch, probe):
    probes = {(lambda host: 1 / 0) if one is probe else one: fields for one, fields in collect_env.PROBES.items()}
    monkeypatch.setattr(collect_env, "PROBES", probes)
    errors = collect_env.errors_in([traceback("ModuleNotFoundError: No module named 'yaml'")])
    env = collect(DescribedHost(**HEALTHY), Options(given_errors=errors))
    assert "ZeroDivisionError" in pretty_str(env) and "TypeError" not in pretty_str(env)


def test_a_bug_in_a_rule_costs_its_line(monkeypatch):
    monkeypatch.setattr(collect_env.Rosetta, "on_machine", lambda self, case: 1 / 0)
    report = pretty_str(collect(DescribedHost(**OLD_DRIVER), Options()))
    assert "[error] driver-too-old" in report
    assert "[error] check-incomplete: This was not checked: rosetta (internal error: ZeroDivisionError" in report
    assert '"id": "check-incomplete"' in collect_env.json_report(collect(DescribedHost(**OLD_DRIVER), Options()))


def test_asking_git_runs_nothing_that_a_checkout_names(box):
    git = shutil.which("git") or pytest.skip("needs git")
    box.torch()
    box.tool("git", f'exec {git} "$@"')
    (box.work / "main.py").write_text("import torch, yaml")
    dated = dict(os.environ, GIT_COMMITTER_DATE="2021-12-22T12:00Z")
    for words in ("init", "add main.py", "-c user.name=a -c user.email=a@example.org commit -m a"):
        subprocess.run([git, *words.split()], cwd=box.work, env=dated, check=True, capture_output=True)
    for setting in ("core.fsmonitor", "core.pager", "gpg.program", "diff.external", "core.sshCommand"):
        subprocess.run([git, "config", setting, f"echo > {box.work}/ran #"], cwd=box.work, check=True)
    subprocess.run([git, "config", "log.showSignature", "true"], cwd=box.work, check=True)
    log = traceback("ModuleNotFoundError: No module named 'yaml'").replace("/proj/train.py", f"{box.work}/main.py")
    (box.work / "log").write_text(log)
    assert "last changed on 2021-12-22" in box.report("--explain", "log")
    assert not (box.work / "ran").exists()
