"""The report on real PyTorch, compared live with upstream's."""

import subprocess

import pytest
from sandbox import SCRIPT, line_of

from real.environments import base, call, cases, examine, upstream_script

pytestmark = pytest.mark.real
NO_ANSWER = ("Could not collect", "No CUDA")


@pytest.mark.parametrize("name", cases(["cpu", "cuda", "new"], "cuda"))
def test_every_value_of_upstreams_is_under_the_same_label(name):
    python = base(name) / "bin/python"
    theirs = call(python, upstream_script("new" if name == "new" else "cuda"))
    labels = [line.partition(":")[0] for line in theirs.partition("\nCPU:")[0].splitlines() if ":" in line]
    assert len(labels) == (23 if name == "new" else 22)
    for start in ([SCRIPT], ["-m", "collect_env"], ["-"]):
        result = subprocess.run(
            [python, "-B", *start], cwd=SCRIPT.parent, input=SCRIPT.read_bytes(), capture_output=True
        )
        assert (result.returncode, result.stderr) == (0, b"")
        ours = result.stdout.decode()
        for label in labels:
            assert line_of(theirs, label) in (line_of(ours, label), *NO_ANSWER), label
        assert {line for line in theirs.splitlines() if line.startswith("[pip3]")} <= set(ours.splitlines())
        assert line_of(ours, "Model name") == line_of(theirs, "Model name")
        assert len(ours) < len(theirs)


def test_the_cuda_build_is_described_without_a_gpu():
    env, _ = examine([base("cuda") / "bin/python"])
    assert env["cudnn_version"] == "9.24.0"
    assert env["torch_build"] == "Release, GCC 13.3, C++20, CXX11 ABI, commit 5c48869"
    assert env["torch_gpu_libraries"].startswith("CUDA 13.0, cuDNN 9.24.0, NCCL 2.30.7")
    assert env["torch_gpu_architectures"] == "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"
    assert env["extensions"] == "torchvision 0.29.1+cu130, loads, sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120"


def test_torch_2_2_where_upstream_crashes():
    python = base("old") / "bin/python"
    assert subprocess.run([python, upstream_script()], capture_output=True).returncode
    env, findings = examine([python], "--ignore", "toolkit-mismatch")
    assert (env["torch_version"], env["cudnn_version"], env["is_xpu_available"]) == ("2.2.2+cu121", "8.9.2", "False")
    assert findings == {}


def test_without_torch():
    env, findings = examine([base("empty") / "bin/python"], "--ignore", "pip-mismatch")
    assert (env["torch_version"], env["torch_import"], list(findings)) == ("N/A", "not installed", ["torch-missing"])
