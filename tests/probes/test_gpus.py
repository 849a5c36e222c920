"""The lines about GPUs and their drivers."""

import pytest
from described import examine, findings_of
from machines import (
    CONTAINER,
    GTX_1080,
    H100,
    HEALTHY,
    JETSON,
    OLD_DRIVER,
    RTX_4090,
    amd,
    cuda_torch,
    device,
    early_rocm,
    failing_smi,
    files,
    nvcc,
    nvidia,
    pci,
    rocm_torch,
    stages,
    torch,
    variables,
)

from collect_env import Result, parse_smi_banner, pretty_str

PROC = files(
    {
        "/proc/driver/nvidia/version": "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.82.07  Release\n",
        "/proc/driver/nvidia/gpus/0000:01:00.0/information": "Model: \t NVIDIA L4\nDevice Minor: \t 0\n",
        "/proc/driver/nvidia/gpus/0000:02:00.0/information": "Model: \t NVIDIA A10\nDevice Minor: \t 1\n",
    }
)
ROCMINFO = """ROCk module version 6.12.12 is loaded
Agent 1
  Name: AMD Instinct MI300A Accelerator
  Device Type: CPU
Agent 2
  Name: gfx90a
  Marketing Name: AMD Instinct MI210
  Device Type: GPU
  ISA Info:
      Name: amdgcn-amd-amdhsa--gfx90a:xnack-
"""


def test_identical_gpus_are_grouped():
    env = examine(HEALTHY, nvidia(H100, H100, RTX_4090))
    assert env.nvidia_gpu_models.splitlines() == [f"GPU {n}: {gpu[0]}" for n, gpu in enumerate([H100, H100, RTX_4090])]
    assert env.gpu_details == "0-1: sm_90, 24 GiB; 2: sm_89, 24 GiB"
    assert (env.nvidia_driver_version, env.driver_cuda_version) == ("580.65.06", "13.0")
    assert env.gpu_status == "ok, torch sees 2"


def test_sixteen_gpus_with_seven_slices_each_stay_readable():
    env = examine(nvidia(*[H100] * 16, slices=7))
    assert env.gpu_details == "0-15: sm_90, 24 GiB, MIG 7x 1g.10gb"
    assert len(pretty_str(env).splitlines()) < 90


def test_torchs_reason_is_quoted_without_its_stock_advice():
    assert examine(OLD_DRIVER).gpu_status == "The NVIDIA driver on your system is too old (found version 12040)"


@pytest.mark.parametrize(
    ("banner", "expected"),
    [
        ("| NVIDIA-SMI 390.87   Driver Version: 390.87  |", ("390.87", "")),
        ("| NVIDIA-SMI 470.1  Driver Version: 580.95.05  CUDA Version: 13.0 |", ("580.95.05", "13.0")),
        ("| NVIDIA-SMI 610.62  KMD Version: 610.62  CUDA UMD Version: 13.3 |", ("610.62", "13.3")),
        ("Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 580.105", ("", "")),
    ],
)
def test_banners(banner, expected):
    assert parse_smi_banner(banner) == expected


def test_an_old_tool_is_asked_again_and_torch_fills_the_gap():
    old = nvidia(GTX_1080, driver="450.66", knows_capability=False)
    assert examine(old).gpu_details == "0: 24 GiB"
    assert examine(old, cuda_torch(sees=[device(*GTX_1080)])).gpu_details == "0: sm_61, 24 GiB"


def test_a_tool_that_answers_for_some_gpus_only():
    listing = "GPU 0: NVIDIA L4 (UUID: GPU-0)\nUnable to determine the device handle for GPU0000:C3:00.0: GPU is lost."
    env = examine(nvidia(("NVIDIA L4", "8.9")), {"tools": {"nvidia-smi -L": Result(15, listing, "", "exited", True)}})
    assert env.nvidia_gpu_models == "GPU 0: NVIDIA L4"
    assert env.gpu_status.endswith("GPU is lost.")


@pytest.mark.parametrize(
    ("parts", "models"),
    [
        ([PROC], "GPU 0: NVIDIA L4\nGPU 1: NVIDIA A10"),
        ([PROC, failing_smi("Failed to initialize NVML: Unknown Error")], "GPU 0: NVIDIA L4\nGPU 1: NVIDIA A10"),
        ([PROC, CONTAINER, files({"/dev/nvidia1": ""})], "GPU 0: NVIDIA A10"),
        ([PROC, CONTAINER, pci("0x10de")], None),
        ([PROC, failing_smi("No devices were found", 6)], None),
    ],
)
def test_the_kernels_files_stand_in_for_the_tool(parts, models):
    env = examine(*parts)
    assert (env.nvidia_driver_version, env.nvidia_gpu_models) == ("580.82.07", models)


def test_a_jetson_has_a_gpu_without_the_tool():
    env = examine(JETSON, cuda_torch(sees=[device("Orin", "8.7")], archs="sm_87"))
    assert (env.gpu_details, findings_of(env)) == ("0: sm_87, 24 GiB", {})


def test_amd_gpus_show_when_torch_cannot_see_them():
    rocm = files({"/opt/rocm/.info/version": "6.4.1-83\n"})
    env = examine(rocm_torch(), amd(90010, 90010), rocm, {"tools": {"rocminfo": ROCMINFO}})
    assert env.nvidia_gpu_models == "GPU 0: AMD Instinct MI210 (gfx90a)\nGPU 1: AMD Instinct MI210 (gfx90a)"
    assert (env.gpu_details, env.amdgpu_driver_version) == ("0-1: gfx90a, 16 GiB", "6.12.12")
    assert env.rocm_home == "/opt/rocm (the default, ROCm 6.4.1)"


def test_a_container_counts_only_the_amd_gpus_passed_in():
    machine = amd(90010, 110000)
    del machine["files"]["/dev/dri/renderD128"]
    assert examine(machine, CONTAINER).gpu_details == "0: gfx1100, 16 GiB"


def test_a_container_that_was_not_given_its_hosts_gpu_says_so():
    assert "--gpus all" in examine(cuda_torch(), CONTAINER, pci("0x10de")).gpu_status
    assert "--gpus all" not in examine(torch(), CONTAINER, pci("0x10de")).gpu_status


def test_a_rocminfo_that_fails_is_quoted():
    failure = Result(1, "ROCk module is loaded\nUnable to open /dev/kfd", "", "exited with code 1", True)
    status = examine(rocm_torch(), amd(90010), {"tools": {"rocminfo": failure}}).gpu_status
    assert status.endswith("; rocminfo exited with code 1: ROCk module is loaded Unable to open /dev/kfd")


def test_the_usual_rocm_shows_behind_a_distributions_hipcc():
    env = examine(rocm_torch(), {"tools": {"hipcc": ""}}, files({"/opt/rocm/.info/version": "6.4.1-83\n"}))
    assert env.rocm_home == "/usr (from hipcc on PATH, version unknown; /opt/rocm has ROCm 6.4.1)"


def test_amds_variables_are_listed():
    names = {"HIPBLASLT_LOG_MASK": "1", "HIPCC_VERBOSE": "1", "ROCBLAS_LAYER": "1"}
    assert examine(variables(**names, HIPPO_SIZE="1")).environment_variables == names


def test_cudnn_on_the_loaders_path():
    header = "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 1\n#define CUDNN_PATCHLEVEL 0\n"
    cudnn = files({"/c/lib/libcudnn.so.9": "", "/c/include/cudnn_version.h": header})
    assert (
        examine(torch(), cudnn, variables(LD_LIBRARY_PATH="/a:/c/lib")).cudnn_version
        == "9.1.0 (the system's, in /c/lib)"
    )


def test_rocm_build():
    config = "  - HIP Runtime 6.4.43484\n  - MIOpen 3.4.0\n"
    build = rocm_torch(config=config, sees=[device("AMD Instinct MI300X", "gfx942:sramecc+:xnack-")])
    build["torch"]["import"]["rocm"] = "6.4.2"
    env = examine(build, stages({"backends.cudnn.version()": 3004001}), amd(90402), variables(ROCM_PATH="/gone"))
    assert env.nvidia_gpu_models == "AMD Instinct MI300X (gfx942:sramecc+:xnack-)"
    assert (env.rocm_compiled_version, env.hip_runtime_version) == ("6.4.2", "6.4.43484")
    assert env.miopen_runtime_version == "3.4.1 (built with 3.4.0)"
    assert env.rocm_home == "/gone (from ROCM_PATH, does not exist)"


@pytest.mark.parametrize(
    ("sees", "reason"),
    [([], "torch gives it only with a usable GPU"), ([device("MI300X", "gfx942")], "this torch does not say")],
)
def test_what_a_rocm_build_keeps_to_itself_still_applies(sees, reason):
    missing = examine(rocm_torch(sees=sees), amd(90402)).missing
    assert (missing["hip_runtime_version"], missing["rocm_compiled_version"]) == (
        reason,
        "torch/version.py does not say",
    )


def test_intel():
    build = torch("2.13.0+xpu")
    build["torch"]["import"]["xpu"] = "20250303"
    arc = device("Intel(R) Arc(TM) B580", "", driver_version="1.6.3")
    env = examine(build, stages({"xpu.is_available()": True, "xpu.get_device_properties()": [arc]}))
    assert (env.is_xpu_available, env.torch_gpu_libraries) == ("True", "XPU, oneAPI 2025.3.3")
    assert env.gpu_details == "Intel 0: Intel(R) Arc(TM) B580, 24 GiB, driver 1.6.3"


NVIDIA_BESIDE = [nvidia(GTX_1080, driver="450.66", ceiling="11.0", knows_capability=False), nvcc("10.2.89")]
EARLY_CUDA = torch("1.7.0a0", cuda="10.2", sees=[device(*GTX_1080)])


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([early_rocm("Device 66a1")], ("N/A", "3.7.20315-077bcfa0", "N/A", "Device 66a1", None, "3.18.2", "2.6.0")),
        (
            [early_rocm("Vega 20 [Radeon VII]"), *NVIDIA_BESIDE],
            ("N/A", "3.7.20315-077bcfa0", "N/A", "Vega 20 [Radeon VII]", "450.66", "3.18.2", "2.6.0"),
        ),
        (
            [EARLY_CUDA, *NVIDIA_BESIDE],
            ("10.2", "N/A", "10.2.89", "GPU 0: GeForce GTX 1080 Ti", "450.66", "N/A", "N/A"),
        ),
    ],
)
def test_the_machines_that_brought_rocm_to_upstream(parts, expected):
    env = examine(amd(90006), *parts)
    builds = env.cuda_compiled_version, env.hip_compiled_version, env.cuda_runtime_version
    runtimes = env.nvidia_driver_version, env.hip_runtime_version, env.miopen_runtime_version
    assert (*builds, env.nvidia_gpu_models, *runtimes) == expected
    assert (env.cudnn_version == "N/A") == (env.hip_compiled_version != "N/A")
    assert (env.is_cuda_available, findings_of(env)) == ("True", {})
