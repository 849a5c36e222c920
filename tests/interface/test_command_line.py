"""Flags, exit codes, Markdown and --output."""

import json
import os
import pty
import re
import resource

import pytest
from described import examine
from machines import OLD_DRIVER, stages, torch, variables
from sandbox import SCRIPT

import collect_env
from collect_env import FINDING_IDS, SystemEnv, markdown_report


def test_check_fails_on_errors_only(box):
    assert "[warning] torch-missing" in box.report("--check")
    box.torch("raise OSError")
    assert [box.run(*flags).returncode for flags in ([], ["--check"])] == [0, 1]
    assert box.report("--check", "--ignore", "torch-import-failed").endswith("\nFindings: none\n")


def test_json(box):
    report = json.loads(box.report("--json"))
    assert (report["schema"], tuple(report["env"])) == (1, SystemEnv._fields)
    assert (report["env"]["clang_version"], report["env"]["missing"]["clang_version"]) == (None, "clang not found")
    assert list(report["findings"][0]) == ["id", "severity", "message", "fix", "command"]


@pytest.mark.parametrize(
    "flags",
    [
        "--bogus",
        "--ignore nothing",
        "--timeout 0",
        "--timeout nan",
        "--timeout x",
        "--json --markdown",
        "--package a/b",
        "--from a --diff b",
        "--from a --package b",
        "--from a --test",
        "--test --no-import",
        "--gpus -1",
        "--explain absent",
        "--explain - --from -",
        "--explain a --diff b",
        "--from absent",
        "--from .",
        "--output absent/x",
        "--output .",
    ],
)
def test_bad_usage_gets_one_line(box, flags):
    result = box.run(*flags.split())
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)


def test_help_and_version(box):
    assert "examples:\n  python collect_env.py" in box.report("--help")
    assert box.report("--version") == f"collect_env.py {collect_env.__version__}\n"


def test_the_readme_has_every_flag_and_finding(box):
    readme = (SCRIPT.parent / "README.md").read_text()
    assert [
        name
        for name in [*FINDING_IDS, *re.findall(r"--[a-z][a-z-]+", box.report("--help"))]
        if f"`{name}" not in readme
    ] == []


@pytest.mark.parametrize(("extra", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_is_for_terminals(box, extra, is_coloured):
    box.variables.update({"TERM": "xterm", **extra})
    terminal, its_end = pty.openpty()
    with box.start(stdout=its_end):
        shown = b""
        while b"Fix:" not in shown:
            shown += os.read(terminal, 65536)
    os.close(terminal), os.close(its_end)
    assert (b"\x1b[1;33m[warning] torch-missing\x1b[0m" in shown) == is_coloured
    assert "\x1b" not in box.report()


def test_markdown_has_the_findings_first():
    summary, finding, fix, command, *_, end = markdown_report(examine(OLD_DRIVER)).split("\n\n")
    assert summary.startswith("PyTorch 2.14.1+cu130, Python 3.12.3, Ubuntu 24.04.2") and summary.endswith(
        ": **1 error**"
    )
    assert finding.startswith("**error: driver-too-old**: ") and fix.startswith("Fix: update")
    assert command.startswith("```sh\npython -m pip install") and end == "</details>"


def test_nothing_closes_the_fence_or_becomes_markup():
    hostile = "`````\n</details> <img src=x> [a](b) @everyone"
    text = markdown_report(examine(torch(), stages({"import": OSError(hostile)}), variables(TORCH_X=hostile)))
    above, _, below = text.partition("\n``````text\n")
    assert below.endswith("\n``````\n\n</details>") and below.count("``````") == 1
    assert not re.search(r"<img|</details>|[^\\]\[a\]|@everyone|[^\\]`", above)


def test_output_is_utf_8_and_named_for_the_host(box):
    box.variables.update(PYTHONIOENCODING="ascii", TORCH_HOME="/模")
    assert box.report("--output", "reports/{host}.txt") == ""
    (saved,) = (box.work / "reports").iterdir()
    assert saved.name == f"{os.uname().nodename}.txt"
    assert "TORCH_HOME=/模" in saved.read_text("utf-8")


def test_a_failed_output_leaves_the_earlier_file(box):
    earlier = box.write("work/report.txt", "earlier")
    result = box.run("--output", "report.txt", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)))
    assert (result.returncode, result.stderr) == (2, "collect_env.py: cannot write report.txt: File too large\n")
    assert (list(box.work.iterdir()), earlier.read_text()) == ([earlier], "earlier")


def test_output_keeps_a_link_and_a_mode_and_replaces_no_device(box):
    target = box.write("work/target.txt", "")
    target.chmod(0o600)
    (box.work / "link").symlink_to(target)
    box.report("--output", "link")
    assert target.stat().st_mode & 0o777 == 0o600
    assert box.report("--output", "/dev/stdout") == target.read_text()
