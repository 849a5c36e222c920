"""Runs the real script in real processes, among stand-ins for torch and for the tools."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "collect_env.py"
PATIENCE = 30  # seconds; far above any deadline that a test sets, so that only a real hang fails
UUID = "GPU-5f3a9c1e-77b2-4d08-a6c4-0e91d2b7f6"

FAKE_TORCH = """
import os, sys, time, types, warnings
from types import SimpleNamespace as Namespace
from . import version
__version__ = version.__version__
__config__ = Namespace(show=lambda: "PyTorch built with:\\n  - GCC 13.3\\n  - Build settings: BUILD_TYPE=Release, ")
_C = Namespace(_cuda_getArchFlags=lambda: "sm_80 sm_90")
cuda = Namespace(is_available=lambda: False, init=lambda: None)
backends = Namespace(xnnpack=Namespace(enabled=True), cudnn=Namespace(version=lambda: 90100))
"""


def nvidia_smi_script(count=1, slices=0):
    listing, rows = [], ["index, name, uuid, driver_version, memory.total [MiB], compute_cap"]
    for gpu in range(count):
        listing.append(f"GPU {gpu}: NVIDIA H100 (UUID: {UUID}{gpu:02})")
        listing += [f"  MIG 1g.10gb Device {one}: (UUID: MIG-{UUID[4:]}{one:02})" for one in range(slices)]
        rows.append(f"{gpu}, NVIDIA H100, {UUID}{gpu:02}, 580.65.06, 81559 MiB, 9.0")
    return "case \"$1\" in\n-L) echo '{}';;\n--query*) echo '{}';;\n*) echo '{}';;\nesac".format(
        "\n".join(listing), "\n".join(rows), "| NVIDIA-SMI 580.65.06  Driver Version: 580.65.06  CUDA Version: 13.0 |"
    )


def line_of(report, label):
    values = [line[len(label) + 1 :].strip() for line in report.splitlines() if line.startswith(label + ":")]
    assert len(values) == 1, f"{label!r} is there {len(values)} times in:\n{report}"
    return values[0]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


class Sandbox:
    """Python runs with -S, so it sees the `site` folder here and nothing that is installed."""

    def __init__(self, root, script=SCRIPT):
        self.script = script
        self.root, self.work, self.site = root, root / "work", root / "site"
        for folder in ("work", "site", "bin", "home"):
            (root / folder).mkdir(parents=True)
        self.python = self.tool("../python", f'exec "{sys.executable}" -S "$@"')
        self.variables = {"PATH": str(root / "bin"), "HOME": str(root / "home"), "PYTHONPATH": str(self.site)}
        self.variables.update(LC_ALL="C.UTF-8", CUDA_HOME=str(root))  # not this machine's toolkit

    def write(self, name, content):
        path = Path(os.path.normpath(self.root / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def tool(self, name, script):
        path = self.write(f"bin/{name}", script if isinstance(script, bytes) else f"#!/bin/sh\n{script}\n".encode())
        path.chmod(0o755)
        return path

    def torch(self, code="", version="2.14.1+cu130", cuda="13.0", hip=None):
        self.write("site/torch/version.py", f"__version__ = {version!r}\ndebug = False\n{cuda=}\n{hip=}\n")
        self.write("site/torch/__init__.py", FAKE_TORCH + textwrap.dedent(code))

    def program(self, code):
        """The flags that run this code as the user's program, beside a torch."""
        self.torch()
        return "--run", sys.executable, self.write("work/train.py", code)

    def start(self, *arguments, script=None, **options):
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [str(word) for word in (self.python, script or self.script, *arguments)]
        return subprocess.Popen(command, **{"env": self.variables, "cwd": self.work, **defaults, **options})

    def run(self, *arguments, feed=b"", **options):
        with self.start(*arguments, stdin=subprocess.PIPE, **options) as process:
            try:
                out, err = process.communicate(feed, timeout=PATIENCE)
            finally:
                process.kill()
        out, err = ((text or b"").decode("utf-8", "replace") for text in (out, err))
        assert "internal error" not in out
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def report(self, *arguments, **options):
        """The output of a run that must go well."""
        result = self.run(*arguments, **options)
        is_copied = "--explain" in arguments and options.get("feed")
        assert (result.returncode, "" if is_copied else result.stderr) == (0, "")
        return result.stdout

    def findings(self, *arguments):
        return {finding["id"]: finding for finding in json.loads(self.report("--json", *arguments))["findings"]}
