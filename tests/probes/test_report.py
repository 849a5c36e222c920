"""The system's and torch's lines, on described machines."""

import pytest
from described import SITE, examine
from machines import (
    CONTAINER,
    HEALTHY,
    JETSON,
    OLD_DRIVER,
    UBUNTU,
    WINDOWS,
    cuda_torch,
    files,
    mac,
    nvcc,
    rocm_torch,
    stages,
    torch,
    variables,
)
from sandbox import line_of

import collect_env
from collect_env import LABELS, Result, pretty_str

CONFIG = """PyTorch built with:
  - GCC 13.3
  - C++ Version: 201703
  - Intel(R) oneAPI Math Kernel Library Version 2024.2-Product Build 20240605
  - Intel(R) MKL-DNN v3.7.1 (Git Hash 8d26)
  - OpenMP 201511 (a.k.a. OpenMP 4.5)
  - NNPACK is enabled
  - CPU capability usage: AVX512
  - CUDA Runtime 12.8
  - Built with CUDA Runtime 12.6
  - NVCC architecture flags: -gencode;arch=compute_90,code=sm_90;-gencode;arch=compute_90,code=compute_90
  - CuDNN 91.0.2  (built against CUDA 12.9)
    - Built with CuDNN 90.1
  - Magma 2.6.1
  - Build settings: BLAS_INFO=mkl, BUILD_TYPE=Release, COMMIT_SHA=449b1768410, CXX_FLAGS= -Wl,-z, now \
-D_GLIBCXX_USE_CXX11_ABI=0 -DUSE_FBGEMM -DNO_X=ON, LAPACK_INFO=mkl, USE_CUDA=1, USE_MPI=OFF, USE_NCCL=0,
"""


@pytest.mark.parametrize("machine", [{}, HEALTHY, OLD_DRIVER, WINDOWS, mac("arm64", "Apple M2"), rocm_torch()])
def test_every_machine_has_the_same_labels_and_a_reason_for_each_gap(machine):
    env = examine(machine)
    labels = [line.partition(":")[0] for line in pretty_str(env).splitlines()]
    assert [label for label in labels if label in LABELS.values()] == list(LABELS.values())
    assert all(env.missing.get(field) for field in LABELS if getattr(env, field) is None)


def test_linux():
    env = examine(UBUNTU)
    assert (env.os, env.libc_version, env.runs_in) == ("Ubuntu 24.04.2 LTS (x86_64)", "glibc-2.39", "N/A")
    assert env.python_platform == "Linux-6.8.0-57-generic-x86_64-with-glibc2.39"
    assert (env.gcc_version, env.cmake_version) == ("(Ubuntu 13.3.0-6ubuntu2~24.04) 13.3.0", "version 3.28.3")
    assert line_of(pretty_str(env), "Clang version") == "Could not collect (clang not found)"
    assert env.cpu_info.splitlines() == [
        "Model name: Xeon Gold 6338",
        "CPU(s): 8 (8 usable), 2 sockets, 1 NUMA node",
        "Features: avx2 avx512f",
        "Memory: 62 GiB, /dev/shm 64 MiB",
    ]


def test_musl():
    loader = {"tools": {"/lib/ld-musl-x86_64.so.1": Result(1, "", "musl libc (x86_64)\nVersion 1.2.5\n")}}
    assert examine(loader, {"libc": ""}).libc_version == "musl-1.2.5"


def test_windows():
    env = examine(
        WINDOWS, {"tools": {"cl": Result(0, "", "Microsoft (R) C/C++ 최적화 컴파일러 버전 19.29.30145(x64)")}}
    )
    assert env.os == "Microsoft Windows 11 Pro (10.0.26100 AMD64)"
    assert (env.msvc_version, env.libc_version) == ("19.29.30145", "N/A")
    assert env.cpu_info.startswith("Model name: AMD Ryzen 7 9700X 8-Core Processor\nCPU(s): 8 (8 usable)\n")


def test_mac():
    gcc = {"tools": {"gcc --version": "Apple clang version 15.0.0 (clang-1500.3.9.4)"}}
    env = examine(mac("arm64", "Apple M2"), gcc, torch("2.14.1"), stages({"backends.mps.is_available()": True}))
    assert (env.os, env.is_mps_available, env.gcc_version) == ("macOS 15.3 (arm64)", "True", None)
    assert env.gpu_details == "Apple 0: Apple M2, 10 cores, Metal 3"
    assert env.cpu_info == "Model name: Apple M2\nCPU(s): 8 (8 usable)\nFeatures: asimd\nMemory: 16 GiB"


@pytest.mark.parametrize(
    ("parts", "place"),
    [
        ([CONTAINER], "container"),
        ([variables(KUBERNETES_SERVICE_HOST="x")], "container"),
        ([CONTAINER, {"kernel": "5.15.153.1-microsoft-standard-WSL2"}], "container on WSL 2"),
        ([JETSON], "Jetson (L4T 36.4.3)"),
    ],
)
def test_surroundings(parts, place):
    assert examine(*parts).runs_in == place


@pytest.mark.parametrize(
    "limits",
    [
        {
            "/proc/self/cgroup": "0::/job/step\n",
            "job/cpu.max": "250000 100000\n",
            "job/step/cpu.max": "max 100000\n",
            "job/step/memory.max": f"{4 << 30}\n",
        },
        {
            "/proc/self/cgroup": "4:memory:/docker/1\n2:cpu,cpuacct:/\n",
            "cpu,cpuacct/cpu.cfs_quota_us": "250000\n",
            "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            "memory/memory.limit_in_bytes": f"{4 << 30}\n",
        },
    ],
)
def test_cgroup_limits(limits):
    cgroup = files({name if name[0] == "/" else f"/sys/fs/cgroup/{name}": text for name, text in limits.items()})
    cpu = examine(UBUNTU, cgroup).cpu_info
    assert "8 (2.5 usable)" in cpu
    assert "62 GiB (4 GiB usable)" in cpu


def test_without_lscpu_the_kernel_is_asked():
    cpuinfo = files({"/proc/cpuinfo": "model\t: 143\nmodel name\t: Xeon 8480+\nflags\t: amx_tile\n"})
    cpu = examine(cpuinfo, {"usable_cpus": 3}).cpu_info
    assert cpu.startswith("Model name: Xeon 8480+\nCPU(s): 8 (3 usable)\nFeatures: amx_tile")


def test_without_torch():
    env = examine(UBUNTU)
    assert (env.torch_version, env.is_cuda_available, env.torch_import) == ("N/A", "N/A", "not installed")


def test_build():
    env = examine(cuda_torch(archs="", config=CONFIG), stages({"backends.cudnn.version()": 91002}))
    assert env.torch_build == "Release, GCC 13.3, C++17, pre-CXX11 ABI, commit 449b176"
    assert env.torch_cpu_libraries == "MKL 2024.2, oneDNN 3.7.1, OpenMP 4.5, BLAS mkl, LAPACK mkl; AVX512"
    assert env.cudnn_version == "9.10.2 (built with 9.1.0)"
    assert env.torch_gpu_libraries == f"CUDA 12.8 (built with 12.6), cuDNN {env.cudnn_version}, NCCL none, Magma 2.6.1"
    assert env.torch_gpu_architectures == "sm_90 compute_90"
    assert env.torch_features == "FBGEMM NNPACK; off: MPI NCCL"


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("CuDNN 90.1", "cuDNN", "9.1.0"),
        ("CuDNN 92.4", "cuDNN", "9.24.0"),
        ("CuDNN 9.24.1", "cuDNN", "9.24.1"),
        ("CuDNN 8.5", "cuDNN", "8.5.0"),
        ("CudNN 7.10.2", "cuDNN", "7.1.2"),
        ("HIP Runtime 40321.30", "HIP", "4.3.21300"),
        ("HIP Runtime 0.40.2", "HIP", "4.2"),
        ("HIP Runtime 7.13.60800", "HIP", "7.13.60800"),
        ("MSVC 192930157", "MSVC", "19.29.30157"),
    ],
)
def test_printed_versions_are_repaired(line, key, value):
    assert collect_env.parse_config(f"  - {line}\n")[key] == value


def test_packed_versions():
    assert [collect_env.decode_cudnn(number) for number in (7102, 8902, 92400)] == ["7.1.2", "8.9.2", "9.24.0"]
    assert [collect_env.unpack_version(number, 10000) for number in (2708, 23007)] == ["2.7.8", "2.30.7"]


def test_a_cpu_build():
    env = examine(torch(config="  - GCC 4.2\n  - clang 11.0.0\n"))
    assert env.cuda_compiled_version is None
    assert line_of(pretty_str(env), "CUDA used to build PyTorch") == "None"
    assert (env.torch_build, env.torch_gpu_libraries) == ("Clang 11.0.0", "none")
    assert env.torch_cpu_libraries == "MKL none, oneDNN none, OpenMP none"


def test_no_import_reads_the_version_file():
    env = examine(cuda_torch(), no_import=True)
    assert (env.torch_version, env.cuda_compiled_version) == ("2.14.1+cu130", "13.0")
    assert (env.torch_location, env.missing["is_cuda_available"]) == (f"{SITE}/torch", "--no-import")


def test_the_systems_cudnn_shows_only_where_torch_has_none():
    system = files({"/usr/lib/x86_64-linux-gnu/libcudnn.so.8.9.7": ""})
    assert examine(system, cuda_torch()).cudnn_version == "9.24.0"
    assert examine(system, torch()).cudnn_version == "8.9.7 (the system's, in /usr/lib/x86_64-linux-gnu)"


@pytest.mark.parametrize(
    ("parts", "runtime", "home"),
    [
        ([nvcc("13.0.88")], "13.0.88", "/usr (from nvcc on PATH)"),
        ([nvcc("13.1.80", "/usr/local/cuda/bin/nvcc")], "13.1.80", "/usr/local/cuda (the default)"),
        ([variables(CUDA_PATH="/gone")], None, "/gone (from CUDA_PATH, does not exist)"),
        (
            [nvcc("11.5.119"), nvcc("13.0.88", "/cuda/bin/nvcc"), variables(CUDA_HOME="/cuda")],
            "11.5.119",
            "/cuda (from CUDA_HOME, nvcc 13.0.88)",
        ),
        ([nvcc("13.0.88"), torch()], "13.0.88", "N/A"),
    ],
)
def test_cuda_home_is_found_as_torch_finds_it(parts, runtime, home):
    env = examine(cuda_torch(), *parts)
    assert (env.cuda_runtime_version, env.cuda_home) == (runtime, home)


def test_variables_come_from_an_allow_list():
    env = examine(variables(NCCL_DEBUG="INFO", LD_PRELOAD="", EDITOR="vi", PYTORCH_ALLOC_CONF="a:1"))
    assert line_of(pretty_str(env), "Environment variables") == "LD_PRELOAD=; NCCL_DEBUG=INFO; PYTORCH_ALLOC_CONF=a:1"
    assert env.caching_allocator_config == {"PYTORCH_ALLOC_CONF": "a:1"}


def test_verbose_adds_what_the_short_report_leaves_out():
    topology = {"tools": {"nvidia-smi topo -m": "\t\x1b[4mGPU0\tGPU1\x1b[0m\nGPU0\t X \tNV18"}}
    verbose, short = (pretty_str(examine(HEALTHY, topology, verbose=flag)) for flag in (True, False))
    for line in ("| Flags: fpu avx2 avx512f", "|   - GCC 13.3", "| GPU0  X  NV18"):
        assert line in verbose.splitlines()
        assert line not in short
    assert verbose.endswith("\nFindings: none")
