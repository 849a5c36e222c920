"""What each release promised: its interface still works, and the reports that it saved still open."""

import inspect
import json
import re

import pytest
from sandbox import SCRIPT, nvidia_smi_script

import collect_env as c

SAVED = SCRIPT.parent / "tests/saved"
FIELDS = """torch_version is_debug_build cuda_compiled_version gcc_version clang_version cmake_version os libc_version
python_version python_platform is_cuda_available cuda_runtime_version cuda_module_loading nvidia_driver_version
nvidia_gpu_models cudnn_version is_xpu_available pip_version pip_packages conda_packages hip_compiled_version
hip_runtime_version miopen_runtime_version caching_allocator_config is_xnnpack_available cpu_info rocm_compiled_version
runs_in msvc_version python_executable torch_location torch_import torch_install torch_build torch_cpu_libraries
torch_gpu_libraries torch_gpu_architectures torch_features gpu_details gpu_status driver_cuda_version
amdgpu_driver_version cuda_home rocm_home is_mps_available extensions paddle environment_variables details gpus
torch_gpus extension_records clues python_command installer printed_findings ignored_findings missing
failures shell manager manager_folder distributions module_owners script_version compile_tools tests given_errors
wanted_gpus"""
IDS = """torch-missing pip-mismatch torch-shadowed duplicate-install install-damaged cuda-libs-mismatch library-override
companion-mismatch numpy-abi extension-load-failed extension-arch-missing cpu-build-on-gpu wrong-vendor-build
driver-too-old driver-broken gpu-hidden gpu-arch-unsupported gpu-unavailable toolkit-mismatch rosetta
torch-import-failed wrong-python module-shadowed bad-variable extension-mismatch dependency-mismatch package-missing
shm-too-small library-conflict library-missing toolchain-missing torch-call-failed feature-unsupported check-incomplete
build-failed bad-checkpoint disk-full old-project"""
FLAGS = """--json --markdown --check --ignore --package --no-import --timeout --verbose --no-redact --output --from
--diff --version --help --explain --test --strict --gpus --run --online"""
GETTERS = """os cpu_info gpu_info gcc_version clang_version cmake_version cudnn_version nvidia_driver_version
running_cuda_version"""
WITHOUT_ARGUMENTS = "libc_version python_platform cachingallocator_config cuda_module_loading_config"
PARAMETERS = {
    "get_env_info": "package ignore no_import timeout verbose no_redact test explain gpus online",
    "pretty_str": "envinfo colour",
    "markdown_report": "env",
    "json_report": "env",
    "diagnose": "env",
    "parse_report": "text",
    "run": "command",
    "run_and_read_all": "run_lambda command",
    "run_and_parse_first_match": "run_lambda command regex",
    "get_pip_packages": "run_lambda patterns",
    "get_conda_packages": "run_lambda patterns",
    **dict.fromkeys(["main", "cli", "get_pretty_env_info", "get_platform", "is_xnnpack_available"], ""),
    **dict.fromkeys([f"get_{name}" for name in WITHOUT_ARGUMENTS.split()], ""),
    **{f"get_{name}": "run_lambda" for name in GETTERS.split()},
}


@pytest.mark.parametrize("name", PARAMETERS)
def test_functions_keep_their_parameters_and_need_no_more(name):
    released, parameters = PARAMETERS[name].split(), inspect.signature(getattr(c, name)).parameters
    assert list(parameters)[: len(released)] == released
    assert all(one.default is not one.empty for one in list(parameters.values())[len(released) :])


def test_every_promised_function_answers(box):
    """Each is called as a user's program would, in a process that has a torch."""
    box.torch()
    box.tool("nvidia-smi", nvidia_smi_script(count=1))
    caller = f"""
        import json, sys
        sys.path.append({str(SCRIPT.parent)!r})
        import collect_env as c
        env = c.get_env_info()
        given = dict(env=env, envinfo=env, text=c.pretty_str(env), run_lambda=c.run, command="echo v12", regex="v(..)")
        answers = {{
            name: getattr(c, name)(*[given[word] for word in parameters.split() if word in given])
            for name, parameters in {PARAMETERS!r}.items() if name != "cli"
        }}
        print(json.dumps([env._asdict(), answers]))
        """
    printed, _, last = box.report(script=box.write("caller.py", caller)).rstrip().rpartition("\n")
    env, answers = json.loads(last)
    assert printed == f"Collecting environment information...\n{answers['get_pretty_env_info']}"
    assert answers["get_pretty_env_info"] == answers["pretty_str"]
    assert answers["parse_report"][0] == json.loads(answers["json_report"])["env"]["torch_version"] == "2.14.1+cu130"
    assert "<details>" in answers["markdown_report"]
    for field in ("os", "cpu_info", "gcc_version", "clang_version", "cmake_version", "cudnn_version", "libc_version"):
        assert answers[f"get_{field}"] == env[field], field
    assert (answers["get_gpu_info"], answers["get_platform"]) == (env["nvidia_gpu_models"], "linux")
    assert answers["get_conda_packages"] == env["conda_packages"]
    assert (answers["run_and_read_all"], answers["run_and_parse_first_match"]) == ("v12", "12")


def test_fields_ids_and_flags(box):
    assert list(c.SystemEnv._fields[: len(FIELDS.split())]) == FIELDS.split()
    assert set(c.SystemEnv._fields[26:]) == set(c.SystemEnv._field_defaults)
    assert c.Finding._fields == ("id", "severity", "message", "fix", "command")
    assert set(IDS.split()) <= set(c.FINDING_IDS)
    assert set(FLAGS.split()) <= set(re.findall(r"--[a-z-]+", box.report("--help")))


@pytest.mark.parametrize("release", ["d978dca", "f7dd1b9", "73dbb72", "1.3.0", "d880966", "1.4.0"])
@pytest.mark.parametrize("suffix", ["txt", "md", "json"])
def test_a_saved_report_opens_whole(release, suffix):
    env = c.parse_report((SAVED / f"{release}.{suffix}").read_text())
    saved = json.loads((SAVED / f"{release}.json").read_text())
    text = (SAVED / f"{release}.txt").read_text()
    found = [finding._asdict() for finding in c.diagnose(env)]
    expected = saved["findings"]
    if release != "d978dca":  # its text printed errors last, and its JSON did not
        found, expected = (
            sorted(findings, key=lambda one: (one["id"], one["severity"])) for findings in (found, expected)
        )
    if release != "d978dca" and suffix == "json":  # JSON is diagnosed afresh, in today's words
        text = text.partition("\nFindings:")[0]
        found, expected = ([(one["id"], one["severity"], one["command"]) for one in its] for its in (found, expected))
        # 1.3.0 guessed that the older of two packages must be upgraded. A guess gives no command.
        expected = [(name, level, None if "accelerate>" in str(line) else line) for name, level, line in expected]
    assert found == expected
    assert set(text.splitlines()[1:]) <= set(c.pretty_str(env).splitlines())
