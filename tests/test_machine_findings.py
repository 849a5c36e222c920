"""Findings about GPUs, drivers and toolkits, where they fire and where they must not."""

import pytest
from described import SITE, combine, findings
from machines import (
    CONTAINER,
    GFX,
    GTX_1080,
    H100,
    HEALTHY,
    JETSON,
    OLD_DRIVER,
    RTX_4090,
    RTX_5090,
    SM_12,
    WINDOWS,
    adapters,
    amd,
    conda,
    cuda_torch,
    device,
    dist,
    extension,
    failing_smi,
    files,
    mac,
    nvcc,
    nvidia,
    pci,
    python,
    rocm_torch,
    stages,
    torch,
    variables,
)

from collect_env import Result, gpu_family, runs_on

NOT_LOADED = failing_smi("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.")
WSL = {"kernel": "5.15.153.1-microsoft-standard-WSL2"}
KFD_LOCKED = {"locked": ["/dev/kfd"], "files": {"/etc/group": "video:x:44:\nrender:x:110:\n"}}


def wheel(flavour, version="2.14.1", also=""):
    pins = f"torch=={version}+{flavour}" + (also and f" {also}+{flavour}")
    return f"python -m pip install {pins} --index-url https://download.pytorch.org/whl/{flavour}"


def working(build, *gpus, **driver):
    return [
        nvidia(*gpus, **driver),
        build,
        stages({"cuda.is_available()": True, "cuda.get_device_properties()": [device(*gpu) for gpu in gpus]}),
    ]


def cu126(version="2.14.1", archs=SM_12, **more):
    return cuda_torch(f"{version}+cu126", "12.6", archs, **more)


def cu132(version="2.16.0", **more):
    return cuda_torch(f"{version}+cu132", "13.2", **more)


def refused(words):
    return [cuda_torch(), nvidia(H100), stages({"cuda.init()": RuntimeError(words)})]


def no_mps(reason):
    return stages({"mps": RuntimeError(reason)})


ARC = combine(pci("0x8086", "0x030000", model="0xe20b"), files({"/dev/dri/renderD128": ""}))
RENDER_LOCKED = dict(KFD_LOCKED, locked=["/dev/dri/renderD128"])
NO_XPU = {"warnings": {"xpu.is_available()": ["XPU device count is zero! (Triggered internally at x.cpp:1.)"]}}
ROCMINFO_FAILS = {"tools": {"rocminfo": Result(1, "hsa_init Failed, out of resources", "", "exited with code 1", True)}}


# The machine, its one finding, and the command or some words of the fix.
BROKEN = {
    "CPU build": ([torch(), nvidia(RTX_4090)], "cpu-build-on-gpu", wheel("cu130")),
    "CPU build, Pascal": ([torch(), nvidia(GTX_1080)], "cpu-build-on-gpu", wheel("cu126")),
    "CPU build, old tool": (
        [torch("2.7.1+cpu"), nvidia(GTX_1080, driver="470.1.1", ceiling="11.4", knows_capability=False)],
        "cpu-build-on-gpu",
        wheel("cu118", "2.7.1"),
    ),
    "CPU build, Blackwell on driver 570": (
        [torch(), nvidia(RTX_5090, driver="570.86", ceiling="12.8")],
        "cpu-build-on-gpu",
        "driver 580 or newer",
    ),
    "CPU build, too new for the tables": (
        [torch("2.19.0+cpu"), nvidia(RTX_4090)],
        "cpu-build-on-gpu",
        "python -m pip uninstall -y torch && python -m pip install torch==2.19.0",
    ),
    "CPU build, conda": (
        [torch("2.5.1", installer="conda"), conda("pytorch-2.5.1-cpu_0 pytorch"), nvidia(RTX_4090)],
        "cpu-build-on-gpu",
        "with conda",
    ),
    "CPU build, Radeon": ([torch(), amd(110000)], "cpu-build-on-gpu", wheel("rocm7.2")),
    "CPU build, Jetson": ([torch(), JETSON], "cpu-build-on-gpu", "JetPack"),
    "CPU build, a node in a container": (
        [torch(), CONTAINER, files({"/dev/nvidia0": ""})],
        "cpu-build-on-gpu",
        "pytorch.org",
    ),
    "CUDA build, Instinct": ([cuda_torch(), amd(90402)], "wrong-vendor-build", wheel("rocm7.2")),
    "ROCm build, GeForce": ([rocm_torch(), nvidia(RTX_4090)], "wrong-vendor-build", wheel("cu128", "2.9.1")),
    "ROCm build, GeForce and an iGPU": (
        [rocm_torch(), nvidia(RTX_4090), amd(100306)],
        "wrong-vendor-build",
        wheel("cu128", "2.9.1"),
    ),
    "old driver": ([OLD_DRIVER], "driver-too-old", wheel("cu126", also="torchvision==0.29.1")),
    "driver older than any wheel": (
        [cuda_torch(), nvidia(RTX_4090, driver="470.57.02", ceiling="11.4")],
        "driver-too-old",
        "torch 2.7 for CUDA 11.8",
    ),
    "before CUDA 11 the minor counts": (
        [cuda_torch("1.6.0", "10.2", "sm_60"), nvidia(GTX_1080, driver="418.67", ceiling="")],
        "driver-too-old",
        "update the NVIDIA driver",
    ),
    "Windows has its own column": (
        [WINDOWS, cu126(), nvidia(RTX_4090, driver="526.98", ceiling="")],
        "driver-too-old",
        "update the NVIDIA driver",
    ),
    "WSL": ([WSL, OLD_DRIVER], "driver-too-old", "in Windows"),
    "driver not loaded": ([cuda_torch(), CONTAINER, NOT_LOADED], "driver-broken", "on the host"),
    "driver half updated": (
        [cuda_torch(), failing_smi("Failed to initialize NVML: Driver/library version mismatch", 18)],
        "driver-broken",
        "reboot",
    ),
    "hardware without a driver": (
        [cuda_torch(), pci("0x10de", driver="nouveau")],
        "driver-broken",
        "install the NVIDIA",
    ),
    **{
        f"mask {mask!r}": (
            [cuda_torch(), nvidia(H100, H100), variables(CUDA_VISIBLE_DEVICES=mask)],
            "gpu-hidden",
            "unset CUDA_VISIBLE_DEVICES",
        )
        for mask in ("", "-1", "2,0", "0,0", "all", "GPU-deadbeef")
    },
    "HIP's mask picks from ROCR's": (
        [rocm_torch(), amd(90010, 90010), variables(ROCR_VISIBLE_DEVICES="1", HIP_VISIBLE_DEVICES="1")],
        "gpu-hidden",
        "unset HIP_VISIBLE_DEVICES",
    ),
    "/dev/kfd": ([rocm_torch(), amd(90010), KFD_LOCKED], "gpu-hidden", 'sudo usermod -aG render "$(id -un)"'),
    "Pascal on CUDA 13": (working(cuda_torch(), GTX_1080), "gpu-arch-unsupported", wheel("cu126")),
    "Blackwell on CUDA 12.6": (working(cu126("2.9.1"), RTX_5090), "gpu-arch-unsupported", wheel("cu128", "2.9.1")),
    "Blackwell on an old torch": (working(cu126("2.6.0"), RTX_5090), "gpu-arch-unsupported", "torch 2.7 for CUDA 12.8"),
    "one GPU of two": (working(cuda_torch(), RTX_4090, GTX_1080), "gpu-arch-unsupported", wheel("cu126")),
    "a GPU that no known wheel serves": (
        working(cuda_torch(), ("NVIDIA X1", "14.0")),
        "gpu-arch-unsupported",
        "from source",
    ),
    "PTX that the driver cannot compile": (
        working(cu126(archs="sm_70 compute_70"), H100, driver="535.1", ceiling="12.2"),
        "gpu-arch-unsupported",
        wheel("cu126"),
    ),
    "Orin": (
        [JETSON, cu126(sees=[device("Orin", "8.7")])],
        "gpu-arch-unsupported",
        "JetPack",
    ),
    "RX 6700": ([rocm_torch(), amd(100301)], "gpu-arch-unsupported", "export HSA_OVERRIDE_GFX_VERSION=10.3.0"),
    "a wrong override": (
        [rocm_torch(), amd(110000), variables(HSA_OVERRIDE_GFX_VERSION="10.1.0")],
        "gpu-arch-unsupported",
        "unset HSA_OVERRIDE_GFX_VERSION",
    ),
    "no cause in sight": (
        [cuda_torch(), nvidia(H100), stages({"cuda.init()": RuntimeError("Error 802: system not ready")})],
        "gpu-unavailable",
        "nvidia-fabricmanager",
    ),
    "a mask that is fine": (
        [cuda_torch(), nvidia(H100, H100), variables(CUDA_VISIBLE_DEVICES="GPU-00000001")],
        "gpu-unavailable",
        "nvidia_uvm",
    ),
    "2.16 for the CPU": ([torch("2.16.0+cpu"), nvidia(RTX_4090)], "cpu-build-on-gpu", wheel("cu132", "2.16.0")),
    "2.16, Pascal": (working(cu132(), GTX_1080), "gpu-arch-unsupported", wheel("cu126")),
    "2.16, driver 550": (
        [cu132(), nvidia(RTX_4090, driver="550.120", ceiling="12.4")],
        "driver-too-old",
        wheel("cu126"),
    ),
    "2.16, Radeon": ([torch("2.16.0+cpu"), amd(110000)], "cpu-build-on-gpu", wheel("rocm7.14", "2.15.0")),
    "too new for the tables, Windows": (
        [WINDOWS, torch("2.19.0+cpu"), nvidia(RTX_4090)],
        "cpu-build-on-gpu",
        "CUDA 13.2 build, as for torch 2.16, the newest that this script knows",
    ),
    "too new for the tables, Pascal": ([torch("2.19.0+cpu"), nvidia(GTX_1080)], "cpu-build-on-gpu", wheel("cu126")),
    "no old torch for Python 3.14": (
        [python("3.14.0"), cuda_torch(), nvidia(RTX_4090, driver="470.57.02", ceiling="11.4")],
        "driver-too-old",
        "or change to a torch for an older CUDA",
    ),
    "no new torch for an old glibc": (
        [{"libc": "glibc 2.17"}, *working(cu126("2.6.0"), RTX_5090)],
        "gpu-arch-unsupported",
        "from source",
    ),
    "Grace Hopper": ([{"machine": "aarch64"}, torch(), nvidia(H100)], "cpu-build-on-gpu", wheel("cu130")),
    "gfx1103 is not overridden": ([rocm_torch(), amd(110003)], "gpu-arch-unsupported", wheel("rocm7.14")),
    "code 3": (refused("CUDA driver initialization failed, you might not have a CUDA gpu."), "gpu-unavailable", "MIG"),
    "code 34": (refused("Error 34: CUDA driver is a stub library"), "gpu-unavailable", "stubs folder"),
    "code 304": (refused("Error 304: OS call failed"), "gpu-unavailable", "security profile"),
    "code 803": (refused("Error 803: system has unsupported display driver"), "gpu-unavailable", "reboot if"),
    "code 804": (refused("Error 804: forward compatibility was attempted"), "gpu-unavailable", "cuda-compat"),
    "code 999": (refused("CUDA unknown error - this may be due to"), "gpu-unavailable", "nvidia_uvm"),
    "code 999, Windows": ([WINDOWS, *refused("CUDA unknown error")], "gpu-unavailable", "restart Windows"),
    "no reason, WSL": ([WSL, cuda_torch(), nvidia(H100)], "gpu-unavailable", "restart Windows"),
    "a GPU that the driver lost": (
        [cuda_torch(), failing_smi("No devices were found", 6), pci("0x10de")],
        "driver-broken",
        "RmInitAdapter",
    ),
    "XPU sees none": ([torch("2.13.0+xpu"), ARC, NO_XPU], "gpu-unavailable", "Level Zero"),
    "Arc's node": ([torch("2.13.0+xpu"), ARC, RENDER_LOCKED], "gpu-hidden", 'sudo usermod -aG render "$(id -un)"'),
    "Radeon's node": ([rocm_torch(), amd(90010), RENDER_LOCKED], "gpu-hidden", 'sudo usermod -aG render "$(id -un)"'),
    "CPU build, Arc": ([torch(), ARC], "cpu-build-on-gpu", wheel("xpu")),
    "macOS 14": (
        [mac("arm64", "Apple M2", "14.6"), torch("2.16.0"), no_mps("The MPS backend is supported on macOS 15.0+")],
        "gpu-unavailable",
        "python -m pip install torch==2.14.1",
    ),
    "no Metal": ([mac("arm64", "Apple M2"), torch("2.16.0"), no_mps("No Metal GPU")], "gpu-unavailable", "sandbox"),
    "Windows, Radeon": ([adapters("AMD Radeon RX 7900 XTX"), torch()], "cpu-build-on-gpu", "AMD's own ROCm wheels"),
    "Windows, Arc": (
        [adapters("Intel(R) UHD Graphics 770", "Intel(R) Arc(TM) A770 Graphics"), cuda_torch()],
        "wrong-vendor-build",
        wheel("xpu"),
    ),
    "rocminfo fails": ([rocm_torch(), amd(90010), ROCMINFO_FAILS], "gpu-unavailable", "what rocminfo says"),
    "rocminfo fails, WSL": ([WSL, rocm_torch(), ROCMINFO_FAILS], "gpu-unavailable", "AMD's driver in Windows"),
    "the kernels of another Radeon": (
        [rocm_torch(sees=[device("RX 7900", "gfx1100")]), amd(110000), dist("amd-torch-device-gfx1151", "2.11.0")],
        "cuda-libs-mismatch",
        "the index that torch came from",
    ),
    "Docker's /dev/shm": ([HEALTHY, CONTAINER], "shm-too-small", "--shm-size"),
    "CUDA_HOME as a list": (
        [HEALTHY, variables(CUDA_HOME=":/usr/local/cuda"), files({"/usr/local/cuda/version.json": ""})],
        "bad-variable",
        "export CUDA_HOME=/usr/local/cuda",
    ),
    "nvcc": ([HEALTHY, nvcc("12.4.131")], "toolkit-mismatch", "a CUDA 13 toolkit"),
    "Strix Halo": ([torch(), amd(110501)], "cpu-build-on-gpu", wheel("rocm7.2")),
    "Strix Halo, CUDA build": ([cuda_torch(), amd(110501)], "wrong-vendor-build", wheel("rocm7.2")),
    "Strix Halo, Windows": ([adapters("AMD Radeon(TM) 8060S Graphics"), torch()], "cpu-build-on-gpu", "AMD's own"),
    "a laptop's Radeon": ([torch(), amd(110003)], "cpu-build-on-gpu", wheel("rocm7.14")),
    "a later Battlemage": ([torch(), pci("0x8086", "0x030000", model="0xe223")], "cpu-build-on-gpu", wheel("xpu")),
    "Battlemage, as xpu-smi names it": (
        [torch(), {"tools": {"xpu-smi discovery": "| 0 | Device Name: Intel(R) Graphics [0xe20b] |"}}],
        "cpu-build-on-gpu",
        wheel("xpu"),
    ),
    "a mask picks the integrated Radeon": (
        [amd(110000, 100306), rocm_torch(sees=[device("Ryzen", "gfx1036")]), variables(HIP_VISIBLE_DEVICES="1")],
        "gpu-arch-unsupported",
        "export HIP_VISIBLE_DEVICES=0",
    ),
    "CUDA's torchaudio does not stay beside ROCm": (
        [cu132(), amd(110000), extension("torchaudio", "2.11.1+cu132", library="lib/libtorchaudio.so")],
        "wrong-vendor-build",
        f"python -m pip uninstall -y torchaudio && {wheel('rocm7.14', '2.15.0')}",
    ),
    "an Arm server, torch 2.8": (
        [{"machine": "aarch64"}, torch("2.8.0"), nvidia(H100)],
        "cpu-build-on-gpu",
        wheel("cu129", "2.8.0"),
    ),
    "Windows on Arm": ([WINDOWS, {"machine": "ARM64"}, torch(), nvidia(RTX_5090)], "cpu-build-on-gpu", "NVIDIA's own"),
    "Python 3.7, Blackwell": (
        [python("3.7.16"), *working(cuda_torch("1.13.1+cu117", "11.7", "sm_80 sm_86"), RTX_5090)],
        "gpu-arch-unsupported",
        "use Python 3.11 to 3.15",
    ),
    "a family's kernels do not replace the GPU's own": (
        [rocm_torch(sees=[device("RX 7900", "gfx1100")]), amd(110000), dist("amd-torch-device-gfx110x", "2.11.0")],
        "cuda-libs-mismatch",
        "the index that torch came from",
    ),
    "Metal is out of reach on a macOS that is new enough": (
        [mac("arm64", "Apple M2", "15.3"), torch("2.9.1"), no_mps("The MPS backend is supported on macOS 14.0+")],
        "gpu-unavailable",
        "run it outside any sandbox",
    ),
    "no such interface": (
        [HEALTHY, variables(NCCL_SOCKET_IFNAME="ib7"), files({"/sys/class/net/eth0/mtu": ""})],
        "bad-variable",
        "unset NCCL_SOCKET_IFNAME",
    ),
    "Rosetta": ([mac("x86_64", "Apple M2 Pro"), torch("2.2.2")], "rosetta", "arm64 Python"),
}

SOUND = {
    "healthy": [HEALTHY],
    "a GPU build and no GPU": [cuda_torch(), variables(CUDA_VISIBLE_DEVICES="")],
    "a ROCm build and no GPU": [rocm_torch()],
    "a job without GPUs": [
        torch(),
        failing_smi("No devices were found", 6),
        pci("0x10de"),
        files({"/dev/nvidia0": ""}),
        variables(SLURM_JOB_ID="7"),
    ],
    "the host's GPU, seen from a container": [torch(), CONTAINER, pci("0x10de")],
    "a GPU set aside for a guest": [torch(), pci("0x10de", driver="vfio-pci")],
    "an NVSwitch": [torch(), pci("0x10de", kind="0x068000")],
    "a leftover nvidia-smi and no GPU on the bus": [cuda_torch(), NOT_LOADED, pci("0x8086")],
    "nvidia-smi fails but CUDA works": [HEALTHY, NOT_LOADED],
    "a leftover nvidia-smi beside ROCm": [rocm_torch(sees=[device("MI210", "gfx90a")]), NOT_LOADED],
    "forward compatibility": working(cuda_torch(), H100, driver="535.1", ceiling="12.2"),
    "another minor of driver and nvcc": [*working(cu126(), H100, driver="525.60.13", ceiling="12.0"), nvcc("12.9.86")],
    "CUDA_HOME has the right nvcc": [
        HEALTHY,
        nvcc("11.5.119"),
        nvcc("13.0.88", "/c/bin/nvcc"),
        variables(CUDA_HOME="/c"),
    ],
    "nvcc beside a CPU build": [torch(), nvcc("11.5.119")],
    "Ada on sm_86": working(cu126(), RTX_4090),
    "Blackwell on PTX": working(cuda_torch("2.6.0+git1", "12.6", "sm_90 compute_90"), RTX_5090),
    "the old GPU is masked": [nvidia(RTX_4090, GTX_1080), cuda_torch(sees=[device(*RTX_4090)])],
    "an XPU build beside a GeForce": [torch("2.13.0+xpu"), nvidia(RTX_4090)],
    "a Ryzen's own Radeon, CPU build": [torch(), amd(100306)],
    "a laptop's Radeon beside a working GeForce": [*working(cuda_torch(), RTX_4090), amd(110003)],
    "AMD's install step for WSL": [
        WSL,
        rocm_torch(sees=[device("RX 7900", "gfx1100")]),
        files({f"{SITE}/torch-2.9.1+rocm6.4.dist-info/RECORD": "torch/lib/libhsa-runtime64.so,sha256=x,9\n"}),
    ],
    "a laptop's Radeon, CUDA build": [cuda_torch(), amd(90012)],
    "an iGPU beside a working Radeon": [
        amd(110000, 100306),
        rocm_torch(sees=[device("RX 7900", "gfx1100"), device("Ryzen", "gfx1036")]),
    ],
    "an override that works": [
        amd(100301),
        variables(HSA_OVERRIDE_GFX_VERSION="10.3.0"),
        rocm_torch(sees=[device("RX 6700", "gfx1030")]),
    ],
    "a generic target": [rocm_torch(archs=f"{GFX} gfx10-3-generic", sees=[device("RX 6700", "gfx1031")])],
    "2.16": working(cu132(), H100),
    "a container that was given no GPU": [
        cuda_torch(),
        CONTAINER,
        pci("0x10de"),
        failing_smi("No devices were found", 6),
    ],
    "a container with enough /dev/shm": [HEALTHY, CONTAINER, {"shm": 8 << 30}],
    "a MIG host": [nvidia(*[H100] * 8, slices=2), cuda_torch(sees=[device("NVIDIA H100 MIG 1g.10gb", "9.0")])],
    "Windows's integrated GPUs": [
        adapters(
            "AMD Radeon(TM) Graphics", "AMD Radeon 610M", "Intel(R) Arc(TM) 140V GPU", "Intel(R) Arc(TM) B390 GPU"
        ),
        torch(),
    ],
    "a Radeon without wheels": [adapters("Radeon RX 580 Series"), torch()],
    "DirectML": [adapters("AMD Radeon RX 7900 XTX"), torch(), dist("torch-directml", "0.2.5")],
    "Intel's integrated GPU, XPU build": [torch("2.13.0+xpu"), pci("0x8086", "0x030000", model="0xa780"), NO_XPU],
    "macOS in a virtual machine": [mac("arm64", "Apple Paravirtual device"), torch("2.16.0"), no_mps("No Metal GPU")],
    "rocminfo fails, and there is no GPU": [rocm_torch(), ROCMINFO_FAILS],
    "this Radeon's kernels": [
        rocm_torch(sees=[device("RX 7900", "gfx1100")]),
        amd(110000),
        dist("amd-torch-device-gfx1100", "2.11.0"),
    ],
    **{
        f"the interfaces {value}": [
            HEALTHY,
            variables(NCCL_SOCKET_IFNAME=value),
            files({"/sys/class/net/eth0/mtu": ""}),
        ]
        for value in ("eth", "ib,eth", "=eth0", "^ib7", "")
    },
    "an Intel Mac": [mac("x86_64", "Intel(R) Core(TM) i9"), torch("2.2.2")],
    "an arm64 Python on Apple silicon": [mac("arm64", "Apple M2"), torch("2.14.1")],
}

# Without an import, CUDA is not seen to work, and the rules have less to go on.
SOUND_WITHOUT_IMPORT = {
    "forward compatibility": [cuda_torch(), nvidia(H100, driver="535.1", ceiling="13.0")],
    "a CUDA newer than the tables": [
        cuda_torch("2.20.0+cu140", "14.0"),
        nvidia(GTX_1080, driver="610.62", ceiling="13.3"),
    ],
    "a Jetson's driver number": [JETSON, cuda_torch(), nvidia(("Orin (nvgpu)", "8.7"), driver="540.4.0", ceiling="")],
    "a mask that may pick the good GPU": [
        cuda_torch(),
        nvidia(RTX_4090, GTX_1080),
        variables(CUDA_VISIBLE_DEVICES="0"),
    ],
    "a mask that names a MIG slice": [
        cuda_torch(),
        nvidia(H100, slices=2),
        variables(CUDA_VISIBLE_DEVICES="MIG-00000000"),
    ],
    "a warning's exit code": [
        cuda_torch(),
        nvidia(H100),
        {"tools": {"nvidia-smi": Result(14, "Driver Version: 580.65.06\nWARNING: infoROM", "", "exited", True)}},
    ],
    "a mask that rocminfo has applied": [
        rocm_torch(),
        {"tools": {"rocminfo": "Agent 2\n  Name: gfx90a\n  Device Type: GPU\n"}},
        variables(ROCR_VISIBLE_DEVICES="3"),
    ],
    "somebody's own build": [cuda_torch("2.6.0a0+git1", "12.6"), nvidia(RTX_5090)],
}


@pytest.mark.parametrize("case", BROKEN)
def test_the_cause_is_named_and_no_other(case):
    parts, cause, advice = BROKEN[case]
    found = findings(*parts)
    assert list(found) == [cause]
    assert advice == found[cause].command or advice in found[cause].fix


@pytest.mark.parametrize("case", SOUND)
def test_near_misses(case):
    assert findings(*SOUND[case]) == {}


@pytest.mark.parametrize("case", SOUND_WITHOUT_IMPORT)
def test_near_misses_without_an_import(case):
    assert findings(*SOUND_WITHOUT_IMPORT[case], no_import=True) == {}


def test_a_stub_driver_on_the_loaders_path_is_proved():
    healthy = cuda_torch(sees=[device(*H100)])
    stubbed = {**cuda_torch()["torch"], "cuda.init()": RuntimeError("Error 34: CUDA driver is a stub library")}
    child = {"torch": lambda env: stubbed if "stubs" in env["LD_LIBRARY_PATH"] else healthy["torch"]}
    folders = files({"/cuda/stubs/libcuda.so.1": "", "/driver/libcuda.so.1": ""})
    found = findings(healthy, child, nvidia(H100), folders, variables(LD_LIBRARY_PATH="/cuda/stubs:/driver"))
    assert {name: found[name].command for name in found} == {"library-override": "export LD_LIBRARY_PATH=/driver"}


@pytest.mark.parametrize(
    ("code", "runs", "does_not"),
    [
        ("sm_86", "86 89", "80 87 90"),
        ("sm_100", "100 103", "101 110 120"),
        ("sm_101", "101 110", "103"),
        ("sm_90a", "90", "100"),
        ("compute_90a", "90", "120"),
        ("sm_100f", "100 103", "110 120"),
        ("compute_103f", "103", "100 120"),
        ("compute_80", "80 87 120", "75"),
        ("sm_87", "87", "89"),
    ],
)
def test_which_gpus_run_which_code(code, runs, does_not):
    assert [gpu for gpu in f"{runs} {does_not}".split() if runs_on(code, f"sm_{gpu}", (13, 0))] == runs.split()


def test_orin_takes_desktop_code_from_cuda_13_2():
    assert runs_on("sm_80", "sm_87", (13, 2))


@pytest.mark.parametrize(
    ("name", "arch"),
    [
        ("Quadro RTX 5000", "75"),
        ("RTX A5000", "86"),
        ("RTX 5000 Ada Generation", "89"),
        ("RTX PRO 5000 Blackwell", "120"),
        ("GeForce RTX 5090 D", "120"),
        ("A100-SXM4-40GB", "80"),
        ("NVIDIA A10", "86"),
        ("GB10", "121"),
        ("Tesla P100-PCIE", "60"),
        ("RTX A1000", ""),
        ("Quadro P1000", ""),
        ("RTX 3050 A Laptop GPU", ""),
        ("GTX 960M", ""),
        ("RTX 6090", ""),
    ],
)
def test_names_are_matched_whole(name, arch):
    assert gpu_family(name) == (arch and f"sm_{arch}")
