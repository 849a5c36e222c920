"""One cause gives one finding: each suppression that a rule declares has a machine where it is needed."""

import pytest
from described import SITE, examine, raised_in, traceback
from machines import (
    GTX_1080,
    H100,
    PIP,
    amd,
    cuda_torch,
    dist,
    extension,
    failing_smi,
    files,
    nvidia,
    python,
    rocm_torch,
    stages,
    torch,
    variables,
)

from collect_env import RULES, Diagnosis

BROKEN_SMI = failing_smi("Failed to initialize NVML: Unknown Error")
NO_GPU = traceback("RuntimeError: No CUDA GPUs are available", "torch")
PRELOADED = variables(LD_PRELOAD="/x/libcuda.so.1")


def only_with_the_preload(answers):
    healthy = {**cuda_torch()["torch"], "load xformers": None}
    return [PRELOADED, {"torch": lambda env: {**healthy, **answers} if env["LD_PRELOAD"] else healthy}]


CUDNN_FAILS = only_with_the_preload({"backends.cudnn.version()": RuntimeError("no")})
# The finding, its cause, the machine, and any error that is handed in.
CASES = [
    (
        "torch-missing",
        "install-damaged",
        [
            {
                "files": {
                    k: v
                    for k, v in dist("torch", "2.0.0", libraries={"torch/a.so": "x"})["files"].items()
                    if ".so" not in k
                }
            }
        ],
        None,
    ),
    (
        "pip-mismatch",
        "wrong-python",
        [PIP, python("3.16.0"), {"tools": {"pip": ""}}, files({"/usr/bin/pip": "#!/o/python3\n"})],
        None,
    ),
    (
        "module-shadowed",
        "torch-shadowed",
        [
            torch(),
            files({"/proj/torch.py": "", "/proj/torchgen.py": ""}),
            stages({"modules": {"torchgen": f"{SITE}/torchgen/__init__.py"}}),
        ],
        None,
    ),
    (
        "library-missing",
        "driver-broken",
        [
            cuda_torch(),
            BROKEN_SMI,
            files({"/dev/nvidia0": ""}),
            stages({"import": raised_in(OSError("libcuda.so.1: cannot open shared object"), "torch")}),
        ],
        None,
    ),
    (
        "extension-load-failed",
        "library-override",
        [cuda_torch(), extension("xformers", "1"), *only_with_the_preload({"load xformers": OSError("no")})],
        None,
    ),
    (
        "cpu-build-on-gpu",
        "wrong-vendor-build",
        [rocm_torch(), nvidia(H100)],
        "AssertionError: Torch not compiled with CUDA enabled",
    ),
    ("wrong-vendor-build", "driver-broken", [cuda_torch(), amd(90402), BROKEN_SMI], None),
    ("driver-broken", "library-override", [cuda_torch(), BROKEN_SMI, *CUDNN_FAILS], None),
    ("gpu-unavailable", "library-override", [cuda_torch(), nvidia(H100), *CUDNN_FAILS], None),
    ("gpu-unavailable", "cpu-build-on-gpu", [torch(), nvidia(H100)], NO_GPU),
    ("gpu-unavailable", "wrong-vendor-build", [cuda_torch(), amd(90402)], NO_GPU),
    ("gpu-unavailable", "driver-too-old", [cuda_torch(), nvidia(H100, driver="550.120", ceiling="12.4")], None),
    ("gpu-unavailable", "driver-broken", [cuda_torch(), BROKEN_SMI, files({"/dev/nvidia0": ""})], None),
    ("gpu-unavailable", "gpu-hidden", [cuda_torch(), nvidia(H100), variables(CUDA_VISIBLE_DEVICES="")], None),
    ("gpu-unavailable", "gpu-arch-unsupported", [cuda_torch(), nvidia(GTX_1080)], None),
]


def test_each_declared_cause_has_a_case():
    declared = {(name, cause) for name, rule in RULES.items() for cause in rule.explained_by}
    assert declared == {case[:2] for case in CASES}


@pytest.mark.parametrize(("effect", "cause", "parts", "error"), CASES, ids=[f"{a} by {b}" for a, b, *_ in CASES])
def test_the_cause_alone_speaks(effect, cause, parts, error):
    diagnosis = Diagnosis(examine(*parts, explain=error))
    found = [finding.id for finding in diagnosis.findings]
    assert effect in diagnosis.verdicts
    assert cause in found and effect not in found


def test_a_warning_does_not_excuse_a_crash():
    crash = stages({"cuda.is_available()": RuntimeError("crash")})
    env = examine(cuda_torch(), nvidia(H100), variables(CUDA_VISIBLE_DEVICES=""), crash)
    assert [(one.id, one.severity) for one in Diagnosis(env).findings][-1] == ("gpu-unavailable", "error")
