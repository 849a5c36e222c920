"""cpu-build-on-gpu: where it is raised, and where it must not be."""

from unittest.mock import ANY

import pytest
from checks import Broken, check_sound
from described import findings
from machines import (
    CONTAINER,
    GTX_1080,
    H100,
    JETSON,
    RTX_4090,
    RTX_5090,
    WINDOWS,
    adapters,
    amd,
    conda,
    dist,
    failing_smi,
    files,
    nvidia,
    pci,
    torch,
    variables,
)
from stacks import ARC, NOT_COMPILED, wheel

ID = "cpu-build-on-gpu"
BROKEN = {
    "a B300 needs CUDA 12.9": Broken(
        [torch("2.9.1+cpu"), nvidia(("NVIDIA B300", "10.3"))], "error", command=wheel("cu130", "2.9.1")
    ),
    "CPU build": Broken([torch(), nvidia(RTX_4090)], "error", command=wheel("cu130")),
    "CPU build, Pascal": Broken([torch(), nvidia(GTX_1080)], "error", command=wheel("cu126")),
    "CPU build, old tool": Broken(
        [torch("2.7.1+cpu"), nvidia(GTX_1080, driver="470.1.1", ceiling="11.4", knows_capability=False)],
        "error",
        command=wheel("cu118", "2.7.1"),
    ),
    "CPU build, Blackwell on driver 570": Broken(
        [torch(), nvidia(RTX_5090, driver="570.86", ceiling="12.8")], "error", in_fix="driver 580 or newer", command=ANY
    ),
    "CPU build, too new for the tables": Broken(
        [torch("2.19.0+cpu"), nvidia(RTX_4090)],
        "error",
        command="python -m pip uninstall -y torch && python -m pip install torch==2.19.0",
    ),
    "CPU build, conda": Broken(
        [torch("2.5.1", installer="conda"), conda("pytorch-2.5.1-cpu_0 pytorch"), nvidia(RTX_4090)],
        "error",
        in_fix="with conda",
    ),
    "CPU build, Radeon": Broken([torch(), amd(110000)], "error", command=wheel("rocm7.2")),
    "CPU build, Jetson": Broken([torch(), JETSON], "error", in_fix="JetPack"),
    "CPU build, a node in a container": Broken(
        [torch(), CONTAINER, files({"/dev/nvidia0": ""})], "error", in_fix="pytorch.org"
    ),
    "2.16 for the CPU": Broken([torch("2.16.0+cpu"), nvidia(RTX_4090)], "error", command=wheel("cu132", "2.16.0")),
    "2.16, Radeon": Broken([torch("2.16.0+cpu"), amd(110000)], "error", command=wheel("rocm7.14", "2.15.0")),
    "too new for the tables, Windows": Broken(
        [WINDOWS, torch("2.19.0+cpu"), nvidia(RTX_4090)],
        "error",
        in_fix="CUDA 13.2 build, as for torch 2.16, the newest that this script knows",
        command=ANY,
    ),
    "too new for the tables, Pascal": Broken([torch("2.19.0+cpu"), nvidia(GTX_1080)], "error", command=wheel("cu126")),
    "Grace Hopper": Broken([{"machine": "aarch64"}, torch(), nvidia(H100)], "error", command=wheel("cu130")),
    "CPU build, Arc": Broken([torch(), ARC], "error", command=wheel("xpu")),
    "Windows, Radeon": Broken([adapters("AMD Radeon RX 7900 XTX"), torch()], "error", in_fix="AMD's own ROCm wheels"),
    "Strix Halo": Broken([torch(), amd(110501)], "error", command=wheel("rocm7.2")),
    "Strix Halo, Windows": Broken([adapters("AMD Radeon(TM) 8060S Graphics"), torch()], "error", in_fix="AMD's own"),
    "a laptop's Radeon": Broken([torch(), amd(110003)], "warning", command=wheel("rocm7.14")),
    "a later Battlemage": Broken([torch(), pci("0x8086", "0x030000", model="0xe223")], "error", command=wheel("xpu")),
    "Battlemage, as xpu-smi names it": Broken(
        [torch(), {"tools": {"xpu-smi discovery": "| 0 | Device Name: Intel(R) Graphics [0xe20b] |"}}],
        "error",
        command=wheel("xpu"),
    ),
    "an Arm server, torch 2.8": Broken(
        [{"machine": "aarch64"}, torch("2.8.0"), nvidia(H100)], "error", command=wheel("cu129", "2.8.0")
    ),
    "Windows on Arm": Broken(
        [WINDOWS, {"machine": "ARM64"}, torch(), nvidia(RTX_5090)], "error", in_fix="NVIDIA's own"
    ),
}


NEAR_MISSES = {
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
    "a Ryzen's own Radeon, CPU build": [torch(), amd(100306)],
    "Windows's integrated GPUs": [
        adapters(
            "AMD Radeon(TM) Graphics", "AMD Radeon 610M", "Intel(R) Arc(TM) 140V GPU", "Intel(R) Arc(TM) B390 GPU"
        ),
        torch(),
    ],
    "a Radeon without wheels": [adapters("Radeon RX 580 Series"), torch()],
    "DirectML": [adapters("AMD Radeon RX 7900 XTX"), torch(), dist("torch-directml", "0.2.5")],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


def test_a_laptops_radeon_fails_no_check_until_the_program_asks_for_it():
    severities = [
        findings(torch(), amd(110003), explain=error)["cpu-build-on-gpu"].severity for error in (None, NOT_COMPILED)
    ]
    assert severities == ["warning", "error"]
