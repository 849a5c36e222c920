"""--test and the gates, on described machines and on a stand-in for torch."""

import re

import pytest
from described import examine, findings, findings_of, raised_in
from machines import H100, HEALTHY, cuda_torch, device, nvidia, stages, torch, variables
from sandbox import line_of
from stacks import package

from collect_env import diagnose, ignoring, parse_report, pretty_str, wanting


def outcomes(line):
    return dict(re.findall(r"(?:^|; )([^:;]+): (ok|failed|skipped)", line))


def steps(outcome_by_name):
    return {"steps": outcome_by_name}


def test_each_gpu_gets_its_steps_and_several_get_more():
    per_gpu = [
        f"{name} on cuda {gpu}" for gpu in "01" for name in ("matmul", "convolution", "attention", "torch.compile")
    ]
    expected = ["training", "DataLoader", "torch.compile", *per_gpu, "copy between GPUs", "all-reduce"]
    assert outcomes(examine(HEALTHY, test=True).tests) == dict.fromkeys(expected, "ok")
    assert "attention on mps" in examine(torch(), stages({"backends.mps.is_available()": True}), test=True).tests


@pytest.mark.parametrize(
    ("step", "error", "outcome", "expected"),
    [
        ("matmul on cuda 1", ArithmeticError("the result is off by 3"), "failed", ["torch-call-failed"]),
        (
            "matmul on cuda 1",
            RuntimeError("CUDA error: no kernel image is available"),
            "failed",
            ["gpu-arch-unsupported"],
        ),
        ("matmul on cuda 1", RuntimeError("CUDA error: out of memory"), "skipped", ["check-incomplete"]),
        ("training", OSError("[Errno 28] No space left on device"), "failed", ["disk-full"]),
        ("torch.compile", RuntimeError("No working C++ compiler found"), "failed", ["toolchain-missing"]),
        ("torch.compile", RuntimeError("Dynamo is not supported on Python 3.12+"), "skipped", []),
        ("DataLoader", RuntimeError("DataLoader worker (pid(s) 7) exited unexpectedly"), "failed", ["shm-too-small"]),
    ],
)
def test_a_step_that_fails_costs_only_itself(step, error, outcome, expected):
    env = examine(HEALTHY, steps({step: error}), test=True)
    assert {name: one for name, one in outcomes(env.tests).items() if one != "ok"} == {step: outcome}
    assert list(findings_of(env)) == expected


def test_a_variable_is_convicted_for_a_step_but_a_mask_is_never_lifted():
    def failing_with(name):
        return steps({"training": lambda env: OSError("no") if name in env else None})

    settings = variables(OMP_NUM_THREADS="x", CUDA_VISIBLE_DEVICES="0")
    assert findings(torch(), settings, failing_with("OMP_NUM_THREADS"), test=True)["bad-variable"].command == (
        "unset OMP_NUM_THREADS"
    )
    assert list(findings(torch(), settings, failing_with("CUDA_VISIBLE_DEVICES"), test=True)) == ["torch-call-failed"]


@pytest.mark.parametrize(
    ("machine", "error", "outcome", "expected"),
    [
        (torch(), "1.0", "ok", []),
        (torch(), RuntimeError("odd"), "failed", ["extension-load-failed"]),
        (torch(), RuntimeError("This package requires an NVIDIA GPU"), "skipped", []),
        (torch(), ImportError("libcuda.so.1: cannot open shared object file"), "skipped", []),
        (HEALTHY, RuntimeError("This package requires an NVIDIA GPU"), "failed", ["extension-load-failed"]),
    ],
)
def test_packages_that_are_built_on_torch_are_imported(machine, error, outcome, expected):
    imports = error if error == "1.0" else raised_in(error, "fast")
    env = examine(machine, package("fast", "1.0", ["torch"], imports=imports), package("other", "1.0"), test=True)
    assert {name: one for name, one in outcomes(env.tests).items() if "import" in name} == {"import fast": outcome}
    assert list(findings_of(env)) == list(findings_of(parse_report(pretty_str(env)))) == expected


def test_nothing_is_run_where_torch_does_not_import():
    assert examine(torch(), stages({"import": OSError()}), test=True).tests == "not run (import torch failed)"


def test_steps_that_die_hang_and_write(box):
    box.torch(
        """
        def write_and_die(*_):
            for name in ("TMPDIR", "TORCHINDUCTOR_CACHE_DIR"):
                os.makedirs(os.environ.get(name, os.environ["TMPDIR"]) + "/made", exist_ok=True)
            os.abort()
        nn = Namespace(Linear=write_and_die)
        """
    )
    box.write("site/torch/utils/data.py", "import time; time.sleep(600)")
    (box.root / "tmp").mkdir()
    box.variables.update(TMPDIR=str(box.root / "tmp"), TORCHINDUCTOR_CACHE_DIR=str(box.root / "new/cache"))
    before = set(box.root.rglob("*"))
    result = box.run("--test", "--check", "--timeout", "6")
    line = line_of(result.stdout, "Tests")
    assert outcomes(line) == {"training": "failed", "DataLoader": "failed", "torch.compile": "skipped"}
    assert "SIGABRT" in line and "timed out after 3 s" in line
    assert (result.returncode, set(box.root.rglob("*"))) == (1, before)


@pytest.mark.parametrize(
    ("parts", "wanted", "expected"),
    [
        ([HEALTHY], 2, []),
        ([HEALTHY], 3, ["gpu-unavailable"]),
        ([nvidia(H100, H100), cuda_torch(sees=[device(*H100)])], 2, ["gpu-unavailable"]),
        ([torch()], 1, ["gpu-unavailable"]),
        ([torch()], 0, []),
        ([torch(), stages({"backends.mps.is_available()": True})], 1, []),
        ([torch(), nvidia(H100)], 1, ["cpu-build-on-gpu"]),
        ([cuda_torch(), nvidia(H100), variables(CUDA_VISIBLE_DEVICES="")], 1, ["gpu-hidden", "gpu-unavailable"]),
    ],
)
def test_a_number_of_gpus(parts, wanted, expected):
    env = examine(*parts)
    for one in (env, parse_report(pretty_str(env))):
        assert list(findings_of(wanting(one, wanted))) == expected


def test_the_gpu_gate_holds_where_its_cause_is_ignored_or_nothing_is_known():
    for env in (ignoring(examine(torch(), nvidia(H100)), "cpu-build-on-gpu"), examine(HEALTHY, no_import=True)):
        assert [finding.id for finding in diagnose(wanting(env, 1))] == ["gpu-unavailable"]


def test_strict_counts_warnings(box):
    box.torch()
    assert [box.run(flag, "--package", "absent").returncode for flag in ("--check", "--strict")] == [0, 1]
    assert list(box.findings("--package", "absent")) == ["package-missing"]
    assert [box.run("--strict", *flags).returncode for flags in ([], ["--gpus", "1"])] == [0, 1]


def test_a_package_may_be_named_by_its_distribution():
    env = examine(torch(), package("pillow", "13.0", module="PIL", imports="13.0"), package=["pillow"])
    assert env.extensions.startswith("PIL 13.0, loads")
