"""Checks that need a real NVIDIA GPU, and an otherwise idle one. Without one they skip, in CI too.

To time the script there, run tests/benchmark.py.
"""

import os
import shutil
import subprocess
import sys

import pytest
from sandbox import SCRIPT, line_of

from real.environments import base, call, examine, upstream_script

HAS_GPU = shutil.which("nvidia-smi") and not subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode
pytestmark = [pytest.mark.real, pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")]
# Runs the script's own child in this process, and asks the driver for contexts where the child would exit.
CONTEXTS = """
import ctypes, os, sys, time
import collect_env
def leave(code, leave=os._exit):
    driver, flags, active = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint(), ctypes.c_int()
    for device in range(sys.modules["torch"].cuda.device_count()):
        assert driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(active)) == 0
        code += active.value
    leave(code)
os._exit = leave
host = collect_env.Host()
host.child = lambda job, env: collect_env.child_main({**job, "deadline": time.time() + 60, "at start": ()})
collect_env.ask_child(host)
"""


@pytest.fixture
def python():
    """A GPU machine may be offline, so an interpreter that already has torch is used as it is."""
    has_torch = not subprocess.run([sys.executable, "-c", "import torch"], capture_output=True).returncode
    return sys.executable if has_torch else base("cuda") / "bin/python"


def query(field):
    return call("nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits").splitlines()


def test_it_agrees_with_nvidia_smi(python):
    env, findings = examine([python], "--ignore", "toolkit-mismatch")
    assert (env["is_cuda_available"], env["nvidia_driver_version"], findings) == (
        "True",
        query("driver_version")[0],
        {},
    )
    archs = ["sm_" + capability.replace(".", "") for capability in query("compute_cap")]
    assert [(gpu["name"], gpu["arch"]) for gpu in env["gpus"]] == list(zip(query("name"), archs))
    assert not any(uuid[4:] in str(env) for uuid in query("uuid"))


def test_it_agrees_with_upstream(python):
    ours, theirs = call(python, SCRIPT), call(python, upstream_script())
    for label in (
        "Is CUDA available",
        "CUDA_MODULE_LOADING set to",
        "GPU models and configuration",
        "Nvidia driver version",
    ):
        assert line_of(theirs, label) in (line_of(ours, label), "Could not collect")


def test_no_context_is_created(python):
    assert '"stage": "cuda.get_device_properties()"' in call(python, "-B", "-c", CONTEXTS, cwd=SCRIPT.parent)


def test_no_memory_is_taken(python):
    before, most = sum(map(int, query("memory.used"))), 0
    with subprocess.Popen([python, SCRIPT], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            most = max(most, sum(map(int, query("memory.used"))))
    assert most - before < 32  # MiB; a context takes hundreds


def test_an_empty_mask(python):
    _, findings = examine([python], "--ignore", "toolkit-mismatch", env=dict(os.environ, CUDA_VISIBLE_DEVICES=""))
    assert list(findings) == ["gpu-hidden"]


def test_real_work_passes(python):
    env, findings = examine([python], "--test", "--ignore", "toolkit-mismatch", "--ignore", "shm-too-small")
    assert findings == {} and "attention on cuda 0: ok" in env["tests"]
