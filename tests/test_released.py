"""What release d978dca promised: its interface still works, and the reports that it saved still open."""

import inspect
import json
import re

import pytest
from sandbox import SCRIPT

import collect_env as c

SAVED = SCRIPT.parent / "tests/saved"
FIELDS = """torch_version is_debug_build cuda_compiled_version gcc_version clang_version cmake_version os libc_version
python_version python_platform is_cuda_available cuda_runtime_version cuda_module_loading nvidia_driver_version
nvidia_gpu_models cudnn_version is_xpu_available pip_version pip_packages conda_packages hip_compiled_version
hip_runtime_version miopen_runtime_version caching_allocator_config is_xnnpack_available cpu_info rocm_compiled_version
runs_in msvc_version python_executable torch_location torch_import torch_install torch_build torch_cpu_libraries
torch_gpu_libraries torch_gpu_architectures torch_features gpu_details gpu_status driver_cuda_version
amdgpu_driver_version cuda_home rocm_home is_mps_available extensions paddle environment_variables details gpus
torch_gpus extension_records clues python_command installer printed_findings ignored_findings missing"""
IDS = """torch-missing pip-mismatch torch-shadowed duplicate-install install-damaged cuda-libs-mismatch library-override
companion-mismatch numpy-abi extension-load-failed extension-arch-missing cpu-build-on-gpu wrong-vendor-build
driver-too-old driver-broken gpu-hidden gpu-arch-unsupported gpu-unavailable toolkit-mismatch rosetta
torch-import-failed"""
FLAGS = """--json --markdown --check --ignore --package --no-import --timeout --verbose --no-redact --output --from
--diff --version --help"""
GETTERS = """os cpu_info gpu_info gcc_version clang_version cmake_version cudnn_version nvidia_driver_version
running_cuda_version"""
PARAMETERS = {
    "get_env_info": "package ignore no_import timeout verbose no_redact",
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
    **dict.fromkeys(["main", "cli", "get_pretty_env_info", "get_platform"], ""),
    **{f"get_{name}": "run_lambda" for name in GETTERS.split()},
}


@pytest.mark.parametrize("name", PARAMETERS)
def test_functions_keep_their_parameters_and_need_no_more(name):
    released, parameters = PARAMETERS[name].split(), inspect.signature(getattr(c, name)).parameters
    assert list(parameters)[: len(released)] == released
    assert all(one.default is not one.empty for one in list(parameters.values())[len(released) :])


def test_fields_ids_and_flags(box):
    assert list(c.SystemEnv._fields[: len(FIELDS.split())]) == FIELDS.split()
    assert set(c.SystemEnv._fields[26:]) == set(c.SystemEnv._field_defaults)
    assert c.Finding._fields == ("id", "severity", "message", "fix", "command")
    assert set(IDS.split()) <= set(c.FINDING_IDS)
    assert set(FLAGS.split()) <= set(re.findall(r"--[a-z-]+", box.report("--help")))


@pytest.mark.parametrize("suffix", ["txt", "md", "json"])
def test_a_saved_report_opens_whole(suffix):
    env = c.parse_report((SAVED / f"d978dca.{suffix}").read_text())
    saved = json.loads((SAVED / "d978dca.json").read_text())
    assert [finding._asdict() for finding in c.diagnose(env)] == saved["findings"]
    assert set((SAVED / "d978dca.txt").read_text().splitlines()[1:]) <= set(c.pretty_str(env).splitlines())
