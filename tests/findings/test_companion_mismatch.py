"""companion-mismatch: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from machines import conda, cuda_torch, extension, files, torch
from stacks import FORCE, INDEX, vision

ID = "companion-mismatch"


def audio(version, requires=()):
    return extension("torchaudio", version, requires, library="lib/libtorchaudio.so")


BROKEN = {
    "on Arm it has no tag": Broken(
        [{"machine": "aarch64"}, torch("2.8.0+cpu"), vision("0.21.0")],
        "error",
        command=f"{FORCE} torchvision==0.23.0 {INDEX}/cpu",
    ),
    "torchvision's pin": Broken(
        [torch("2.13.0+cpu"), vision("0.27.0+cpu", ["torch (==2.12.0)"])],
        "error",
        command=f"{FORCE} torchvision==0.28.0+cpu {INDEX}/cpu",
    ),
    "torchvision's flavour": Broken(
        [torch("2.13.0+cpu"), vision("0.28.0+cu130", ["torch==2.13.0"], error=OSError("c10"))],
        "error",
        command=f"{FORCE} torchvision==0.28.0+cpu {INDEX}/cpu",
    ),
    "CPU torchvision, torch from PyPI": Broken(
        [cuda_torch(listed="2.14.1"), vision("0.29.1+cpu")], "error", command=f"{FORCE} torchvision==0.29.1"
    ),
    "the odd patch of 2.0": Broken(
        [torch("2.0.1+cpu"), audio("2.1.0+cpu")], "error", command=f"{FORCE} torchaudio==2.0.2+cpu {INDEX}/cpu"
    ),
    "torchaudio's CUDA minor": Broken(
        [cuda_torch("2.14.1+cu132", "13.2"), audio("2.11.0+cu130")],
        "error",
        command=f"{FORCE} torchaudio==2.11.1+cu132 {INDEX}/cu132",
    ),
    "conda's torchvision": Broken(
        [torch("2.5.1", installer="conda"), vision("0.19.0", installer="conda"), conda("pytorch-2.5.1-cpu_0 pytorch")],
        "error",
        command='conda install -y -p /venv -c pytorch "torchvision==0.20.*" pytorch==2.5.1',
    ),
    "pip's torchvision over conda's": Broken(
        [
            torch("2.13.0", installer="conda"),
            vision("0.28.0+cu130", error=OSError("libc10_cuda.so: cannot open shared object file")),
            conda("pytorch-2.13.0-cpu_0 conda-forge", "torchvision-0.28.0-cpu_0 conda-forge"),
            files({"/venv/conda-meta/history": "# cmd: /opt/bin/micromamba create -p /venv\n"}),
        ],
        "error",
        command="python -m pip uninstall -y torchvision"
        " && micromamba install -y -p /venv -c conda-forge --force-reinstall torchvision",
    ),
    "torchvision beside torch 2.16": Broken(
        [cuda_torch("2.16.0+cu132", "13.2", listed="2.16.0"), vision("0.29.0+cu130", ["torch==2.14.0"])],
        "error",
        command=f"{FORCE} torchvision==0.29.2",
    ),
}


NEAR_MISSES = {
    "conda-forge's own pairing": [
        torch("2.10.0", installer="conda"),
        vision("0.26.0", ["torch"], installer="conda"),
        conda(
            "torchvision-0.26.0-0 conda-forge", "pytorch-2.10.0-0 conda-forge", depends=["pytorch >=2.10.0,<2.11.0a0"]
        ),
    ],
    "torchvision with a stable ABI": [cuda_torch("2.16.0+cu132", "13.2"), vision("0.29.1+cu130", ["torch>=2.14.0"])],
    "the last torchaudio": [cuda_torch(), audio("2.11.1+cu132", ["torch>=2.11"])],
    "another patch release": [torch("2.9.1+cpu"), vision("0.24.0+cpu", ["torch==2.9.0"])],
    "builds from source": [torch("2.11.0+gitd0c8b1f"), vision("0.24.1+d801a34", ["torch==2.9.1"])],
    "a wheel beside a torch from source": [torch("2.11.0+gitd0c8b1f"), audio("2.9.0")],
    "nightlies": [torch("2.4.0.dev20240424"), audio("2.2.0.dev20240424")],
    "releases newer than the tables": [torch("3.1.0+cpu"), vision("1.2.0+cpu")],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])
