"""A cause explains a failure only on proof, and one cause gives one finding."""

import pytest
from described import SITE, DescribedHost, examine, findings, raised_in, traceback
from machines import (
    GTX_1080,
    H100,
    PIP,
    RTX_4090,
    amd,
    conda,
    cuda_torch,
    device,
    dist,
    extension,
    failing_smi,
    files,
    linked,
    nvcc,
    nvidia,
    python,
    rocm_torch,
    stages,
    torch,
    variables,
)
from stacks import LIBTORCH, package

from collect_env import CHECKS, SIGNATURES, Case, Result, diagnose, ignoring, json_report, parse_report, wanting

BROKEN_SMI = failing_smi("Failed to initialize NVML: Unknown Error")
NO_GPU = traceback("RuntimeError: No CUDA GPUs are available", "torch")
PRELOADED = variables(LD_PRELOAD="/x/libcuda.so.1")


def only_with_the_preload(answers):
    healthy = {**cuda_torch()["torch"], "load xformers": None}
    return [PRELOADED, {"torch": lambda env: {**healthy, **answers} if env["LD_PRELOAD"] else healthy}]


CUDNN_FAILS = only_with_the_preload({"backends.cudnn.version()": RuntimeError("no")})
# A finding that stays silent, its cause, the machine, and any error that is handed in.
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


def ids(env):
    return [(one.id, one.severity) for one in diagnose(env)]


def test_each_declared_cause_has_a_case():
    declared = {(check.id, cause) for check in CHECKS for cause in check.silent_beside}
    assert declared <= {case[:2] for case in CASES}


@pytest.mark.parametrize(("effect", "cause", "parts", "error"), CASES, ids=[f"{a} by {b}" for a, b, *_ in CASES])
def test_the_cause_alone_speaks(effect, cause, parts, error):
    env = examine(*parts, explain=error)
    assert cause in dict(ids(env)) and effect not in dict(ids(env))
    silenced = [check for check in CHECKS if check.id == effect and cause in check.silent_beside]
    if silenced and not error:
        assert any(list(check.on_machine(Case(env))) for check in silenced)


def test_a_warning_does_not_excuse_a_crash():
    crash = stages({"cuda.is_available()": RuntimeError("crash")})
    env = examine(cuda_torch(), nvidia(H100), variables(CUDA_VISIBLE_DEVICES=""), crash)
    assert ids(env) == [("gpu-hidden", "warning"), ("torch-call-failed", "error")]


NEEDS = ["nvidia-nvshmem-cu13==3.4.5", "sympy>=1.13"]
SOUND = [cuda_torch(requires=NEEDS, sees=[device(*H100)]), nvidia(H100), {"shm": 8 << 30}]
MET = [dist("nvidia-nvshmem-cu13", "3.4.5"), dist("sympy", "1.14")]
ODDITIES = {
    "a GPU wheel off its pin": [dist("nvidia-nvshmem-cu13", "3.5"), MET[1]],
    "an old sympy": [MET[0], dist("sympy", "1.9")],
    "a stale record": [*MET, dist("sympy", "1.13.1")],
    "an empty record": [*MET, files({f"{SITE}/numpy-1.0.dist-info/REQUESTED": ""})],
    "a library gone": [*MET, files({f"{SITE}/sympy-1.14.dist-info/RECORD": "sympy/fast.so,sha256=x,9\n"})],
    "a folder that is not there": [*MET, variables(ROCM_HOME="/gone")],
    "other packages' quarrel": [*MET, dist("flask", "3", ["click>=9"]), dist("click", "8")],
    "a project that has drifted": [*MET, dist("click", "8"), files({"/proj/requirements.txt": "click==7\n"})],
    "an innocent variable": [*MET, variables(OMP_NUM_THREADS="2", LD_PRELOAD="/x/libjemalloc.so")],
}


@pytest.mark.parametrize(
    "line",
    [signature.example for finding, signature in SIGNATURES if finding and not signature.through],
    ids=lambda line: line[:50],
)
@pytest.mark.slow
def test_no_oddity_takes_the_blame_for_a_known_error(line):
    def errors(*parts):
        env = examine(*SOUND, *parts, stages({"import": raised_in(OSError(line), "torch")}))
        given = examine(*SOUND, *parts, explain=traceback(f"RuntimeError: {line}", "torch"))
        return [[one for one in diagnose(report) if one.severity == "error"] for report in (env, given)]

    alone = errors(*MET)
    assert len(alone[0]) == 2 and len(alone[1]) == 1
    for name, oddity in ODDITIES.items():
        assert errors(*oddity) == alone, name


def test_an_ignored_warning_takes_no_crash_with_it():
    crash = stages({"ones(2).sum()": RuntimeError("odd")})
    env = examine(*SOUND, *ODDITIES["a GPU wheel off its pin"], crash)
    assert ids(ignoring(env, "cuda-libs-mismatch")) == [("torch-call-failed", "error")]


def test_an_ignored_cause_leaves_the_failure_its_own_meaning():
    env = examine(*SOUND, MET[1], stages({"ones(2).sum()": OSError("libnvshmem_host.so.3: cannot open shared object")}))
    assert ids(env) == [("cuda-libs-mismatch", "error")]
    assert ids(ignoring(env, "cuda-libs-mismatch")) == [("library-missing", "error")]


def test_two_causes_may_share_an_id():
    error = traceback("ImportError: tokenizers>=0.23 is required for a normal functioning of this module", "peft")
    stack = [package("peft", "0.2", ["tokenizers>=0.23"]), dist("tokenizers", "0.19")]
    warning, error = diagnose(examine(*SOUND, *ODDITIES["an old sympy"], *stack, explain=error))
    assert (warning.severity, error.severity) == ("warning", "error")
    assert "sympy" in warning.command and "sympy" not in error.message + error.command and "tokenizers" in error.command


def test_the_right_warning_becomes_the_error():
    toolkit = "RuntimeError: The detected CUDA version (12.4) mismatches the version that was used to compile PyTorch"
    assert ids(examine(*SOUND, *MET, nvcc("12.4.131"), explain=toolkit)) == [("toolkit-mismatch", "error")]
    found = ids(examine(*SOUND, *MET, nvcc("12.4.131"), explain="#error -- unsupported GNU version!"))
    assert found == [("toolkit-mismatch", "warning"), ("toolkit-mismatch", "error")]


def test_pips_torch_over_condas_has_one_remedy():
    mixed = raised_in(ImportError("/x/libtorch_python.so: undefined symbol: _ZN3c105ErrorD1Ev"), "torch")
    stale = extension("torchvision", "0.20.1", error=OSError("undefined symbol: _ZN3c10"), installer="conda")
    records = conda("pytorch-2.5.1-cpu_0 pytorch", "torchvision-0.20.1-cpu_0 pytorch")
    for failure in ({}, stages({"import": mixed})):
        cause, *others = diagnose(examine(torch(), records, stale, failure))
        assert cause.id == "duplicate-install"
        assert {(one.severity, one.fix) for one in others} == {("error", "mend the cause above, duplicate-install")}


def test_every_bound_on_a_package_is_checked():
    needs = cuda_torch(requires=["nvidia-cudnn-cu13==9.1", "cuda-toolkit[cublas]==13.0"])
    others = [dist("nvidia-cudnn-cu13", "9.1", ["nvidia-cublas"]), dist("nvidia-cublas", "13.2")]
    toolkit = dist("cuda-toolkit", "13.0", ["nvidia-cublas==13.1.*; extra == 'cublas'"])
    assert findings(needs, toolkit, *others)["cuda-libs-mismatch"].command.endswith('"nvidia-cublas==13.1.*"')


def test_an_empty_record_is_no_version_and_is_named_once_it_does_harm():
    parts = [torch(), dist("numpy", "2.2.4"), files({f"{SITE}/numpy-1.26.4.dist-info/REQUESTED": ""})]
    env = examine(*parts, explain="ValueError: Unable to compare versions for numpy>=1.17: need=1.17 found=None.")
    assert env.distributions["numpy"] == "2.2.4"
    assert [one.command for one in diagnose(env)] == [f"rm -r {SITE}/numpy-1.26.4.dist-info"]


def test_optional_kernels_are_accused_only_by_their_own_error():
    library = linked(["libc10.so"])
    env = examine(cuda_torch(sees=[device(*RTX_4090)]), LIBTORCH, package("torchao", "0.18", libraries=[library]))
    env = env._replace(extension_records=[env.extension_records[0]._replace(archs="sm_90a sm_100")])
    assert ids(env) == []
    error = parse_report(traceback("RuntimeError: CUDA error: no kernel image is available", "torchao")).given_errors
    assert ids(env._replace(given_errors=error)) == [("extension-arch-missing", "error")]


def failing_while(is_guilty):
    return {"torch": lambda env: {"import": OSError("odd")} if is_guilty(env) else torch()["torch"]}


def test_a_failure_that_does_not_recur_convicts_nothing():
    runs = []
    once = failing_while(lambda env: runs.append(env) or len(runs) == 1)
    assert list(findings(torch(), variables(CUDA_VISIBLE_DEVICES="3"), once)) == ["torch-import-failed"]


@pytest.mark.parametrize("guilty", [[0], [7], [19], [2, 17], [8, 9, 10]])
def test_only_what_was_tried_is_accused(guilty):
    names = [f"TORCH_{number:02}" for number in range(20)]
    child = failing_while(lambda env: any(names[number] in env for number in guilty))
    found = findings(torch(), variables(**dict.fromkeys(names, "1")), child)
    assert found["bad-variable"].command == " && ".join(f"unset {names[number]}" for number in guilty)


def test_a_retry_that_gets_no_time_convicts_nothing(monkeypatch):
    answer = DescribedHost.child
    late = Result(problem="was not started: the run timed out after 60 s")
    monkeypatch.setattr(DescribedHost, "child", lambda host, *job: late if host.children[2:] else answer(host, *job))
    found = findings(torch(), variables(TORCH_A="1", TORCH_B="1"), failing_while(lambda env: "TORCH_A" in env))
    assert "bad-variable" not in found


@pytest.mark.parametrize(
    "last_frame",
    [
        f'  File "{SITE}/torch/serialization.py", line 1, in find_class\n    return super().find_class(mod_name, name)',
        '  File "/usr/lib/python3.12/importlib/__init__.py", line 90, in import_module',
    ],
)
def test_a_module_that_the_users_data_names_is_no_packages(last_frame):
    assert (
        findings(torch(), explain=traceback(f"{last_frame}\nModuleNotFoundError: No module named 'models'", "torch"))
        == {}
    )


def test_a_run_that_never_reached_torch_is_no_all_clear(box):
    box.torch()
    result = box.run("--check", "--gpus", "8", "--timeout", "0.001")
    assert result.returncode == 1 and "[error] check-incomplete" in result.stdout and "0 GPUs" not in result.stdout
    assert box.run("--strict", "--no-import").returncode == 0


def test_the_gate_holds_where_that_is_ignored():
    env = examine(cuda_torch())._replace(is_cuda_available=None, torch_import=None, missing={"torch_import": "late"})
    assert ids(wanting(env, 1)) == ids(parse_report(json_report(env))) == [("check-incomplete", "error")]
    assert ids(ignoring(wanting(env, 1), "check-incomplete")) == [("gpu-unavailable", "error")]


def test_a_slow_package_is_not_a_broken_one(box):
    box.torch()
    box.write("site/slow/__init__.py", "import time; time.sleep(600)")
    found = box.findings("--package", "slow", "--timeout", "3")
    assert [(name, one["severity"]) for name, one in found.items()] == [("check-incomplete", "warning")]


def test_a_test_with_no_folder_is_no_all_clear(box):
    box.torch()
    box.variables["TMPDIR"] = "/proc/none"
    assert [(name, one["severity"]) for name, one in box.findings("--test").items()] == [("check-incomplete", "error")]


def test_editable_and_namespace_packages_are_tested_and_loose_scripts_never(box):
    def install(name, record, top_level, source=None):
        folder = f"site/{name}-1.dist-info"
        box.write(f"{folder}/METADATA", f"Name: {name}\nVersion: 1\nRequires-Dist: torch\n")
        box.write(f"{folder}/RECORD", f"{record},,\n")
        box.write(f"{folder}/top_level.txt", top_level)
        if source:
            box.write(f"{folder}/direct_url.json", '{"dir_info": {"editable": true}}')

    box.torch()
    box.variables["PYTHONPATH"] += f":{box.root / 'src'}"
    install("flat", "__editable___flat_1_finder.py", "flat", source=True)
    install("nsp_core", "nsp/core/__init__.py", "nsp")
    install("scripts", "__editable__.scripts-1.pth", "download_data", source=True)
    box.write("src/flat/__init__.py", "")
    box.write("site/nsp/core/__init__.py", "")
    box.write("src/download_data.py", "open('../ran', 'w')")
    log = box.write("log", traceback("KeyError: 1", "download_data").replace(SITE, str(box.site) + "-packages"))
    report = box.report("--test", "--explain", log)
    assert all(words in report for words in ("import flat: ok", "import nsp.core: ok", "import scripts: skipped"))
    assert not (box.root / "ran").exists()
