"""Findings about the install, where they fire and where they must not."""

import pytest
from described import SITE, combine, examine, findings
from machines import (
    PIP,
    RTX_4090,
    WINDOWS,
    conda,
    cuda_torch,
    device,
    dist,
    elf,
    extension,
    files,
    nvidia,
    stages,
    torch,
    variables,
    with_segment,
)

CUDNN, LIBRARY = "nvidia/cudnn/lib/libcudnn.so.9", elf(padding=500)
PINS = ['nvidia-cudnn-cu13==9.24.0.43; platform_system == "Linux"', "nvidia-win==1; sys_platform == 'win32'"]
PINNED = cuda_torch(requires=PINS, listed="2.14.1")
CUDNN_WHEEL = dist("nvidia-cudnn-cu13", "9.24.0.43", libraries={CUDNN: LIBRARY})
CANNOT_OPEN = stages({"import": ImportError("libcudnn.so.9: cannot open shared object file")})
INSTALL = "python -m pip install"
FORCE = f"{INSTALL} --force-reinstall --no-deps"
INDEX = "--index-url https://download.pytorch.org/whl"
OTHER_TORCH = {"/other/torch/__init__.py": "", "/other/torch/version.py": "__version__ = '2.9.0+cpu'"}


def cannot_open(library):
    return stages({"import": ImportError(f"{library}: cannot open shared object file")})


def without(part, path):
    return dict(part, files={name: content for name, content in part["files"].items() if name != f"{SITE}/{path}"})


def cudnn_is(content):
    return files({f"{SITE}/{CUDNN}": content})


def fails_with(variable, entry):
    """A torch that imports only without that entry."""
    healthy = PINNED["torch"]
    return {"torch": lambda env: CANNOT_OPEN["torch"] if entry in env.get(variable, "").split(":") else healthy}


def vision(version, requires=(), **more):
    return extension("torchvision", version, requires, **more)


def audio(version, requires=()):
    return extension("torchaudio", version, requires, library="lib/libtorchaudio.so")


def pip_script(text):
    return combine({"tools": {"pip": ""}}, files({"/usr/bin/pip": text}))


# The machine, its one cause, the severity and the command.
BROKEN = {
    "no torch": ([PIP], "torch-missing", "warning", f"{INSTALL} torch"),
    "no torch, no pip": ([], "torch-missing", "warning", f"python -m ensurepip && {INSTALL} torch"),
    "no torch, uv": (
        [files({"/venv/pyvenv.cfg": "uv = 0.9"})],
        "torch-missing",
        "warning",
        "uv pip install --python /venv/bin/python torch",
    ),
    "no torch, old driver": (
        [PIP, nvidia(RTX_4090, driver="550.120", ceiling="12.4")],
        "torch-missing",
        "warning",
        f"{INSTALL} torch {INDEX}/cu126",
    ),
    "no torch, the system's Python": (
        [PIP, {"base_prefix": "/venv"}, files({f"{SITE}/EXTERNALLY-MANAGED": ""})],
        "torch-missing",
        "warning",
        None,
    ),
    "Python off PATH, at home": (
        [PIP, {"executable": "/home/mira/my env/bin/python"}],
        "torch-missing",
        "warning",
        '"$HOME/my env/bin/python" -m pip install torch',
    ),
    "torch.py": (
        [torch(), files({"/proj/torch.py": ""})],
        "torch-shadowed",
        "error",
        "mv -n /proj/torch.py /proj/my_torch.py",
    ),
    "package on PYTHONPATH=.": (
        [torch(), files({"/proj/torch/__init__.py": ""}), {"path": ["/proj", SITE]}],
        "torch-shadowed",
        "error",
        "mv -n /proj/torch /proj/my_torch",
    ),
    "torch.py on PYTHONPATH": (
        [torch(), files({"/lib/torch.py": ""}), {"path": ["/lib", SITE]}],
        "torch-shadowed",
        "error",
        "mv -n /lib/torch.py /lib/my_torch.py",
    ),
    "two records": (
        [torch(), dist("torch", "2.2.2")],
        "duplicate-install",
        "warning",
        f"rm -r {SITE}/torch-2.2.2.dist-info",
    ),
    "PYTHONPATH": (
        [torch(), files(OTHER_TORCH), variables(PYTHONPATH="/other:/home/mira/x"), {"path": ["/other", SITE]}],
        "duplicate-install",
        "warning",
        'export PYTHONPATH="$HOME/x"',
    ),
    "user site, which strands torchvision": (
        [
            cuda_torch(),
            vision("0.29.1+cu130", error=OSError("libc10_cuda.so")),
            torch("2.13.0+cpu", site="/user"),
            {"path": ["/user", SITE], "user_site": "/user"},
        ],
        "duplicate-install",
        "warning",
        "python -m pip uninstall -y torch",
    ),
    "pip over conda": ([torch(), conda("pytorch-2.5.1-cpu_0 pytorch")], "duplicate-install", "warning", None),
    "pin missing": ([PINNED, CANNOT_OPEN], "cuda-libs-mismatch", "error", f"{INSTALL} nvidia-cudnn-cu13==9.24.0.43"),
    "pin missed, no harm": (
        [PINNED, dist("nvidia-cudnn-cu13", "9.25.0.1")],
        "cuda-libs-mismatch",
        "warning",
        f"{INSTALL} nvidia-cudnn-cu13==9.24.0.43",
    ),
    "pin of the toolkit's extra": (
        [
            cuda_torch(requires=["cuda-toolkit[cufft]==13.0.3"]),
            cannot_open("libcufft.so.12"),
            dist(
                "cuda-toolkit", "13.0.3.0", ["nvidia-cufft==12.0.*; extra == 'cufft'", "nvidia-npp==1; extra == 'npp'"]
            ),
        ],
        "cuda-libs-mismatch",
        "error",
        f'{INSTALL} "nvidia-cufft==12.0.*"',
    ),
    "file gone": (
        [PINNED, without(CUDNN_WHEEL, CUDNN), CANNOT_OPEN],
        "install-damaged",
        "error",
        f"{FORCE} nvidia-cudnn-cu13==9.24.0.43",
    ),
    "file cut short, no harm": (
        [PINNED, CUDNN_WHEEL, cudnn_is(LIBRARY[:300])],
        "install-damaged",
        "warning",
        f"{FORCE} nvidia-cudnn-cu13==9.24.0.43",
    ),
    "file cut after its section table": (
        [
            PINNED,
            dist("nvidia-cudnn-cu13", "9.24.0.43", libraries={CUDNN: with_segment(LIBRARY)}),
            cudnn_is(with_segment(LIBRARY)[:-1]),
        ],
        "install-damaged",
        "warning",
        f"{FORCE} nvidia-cudnn-cu13==9.24.0.43",
    ),
    "file replaced by hand": (
        [PINNED, CUDNN_WHEEL, cudnn_is(elf()), CANNOT_OPEN],
        "install-damaged",
        "error",
        f"{FORCE} nvidia-cudnn-cu13==9.24.0.43",
    ),
    "file overwritten": (
        [PINNED, CUDNN_WHEEL, dist("nvidia-cudnn-cu12", "9.1.0", libraries={CUDNN: elf()}), CANNOT_OPEN],
        "install-damaged",
        "error",
        f"python -m pip uninstall -y nvidia-cudnn-cu12 && {FORCE} nvidia-cudnn-cu13==9.24.0.43",
    ),
    "torch's own file gone": (
        [without(torch(libraries={"torch/lib/libshm.so": "x"}), "torch/lib/libshm.so"), cannot_open("libshm.so")],
        "install-damaged",
        "error",
        f"{FORCE} torch==2.14.1+cpu {INDEX}/cpu",
    ),
    "a nightly's file gone": (
        [without(torch("2.15.0.dev20260921+cpu", libraries={"torch/a.so": "x"}), "torch/a.so"), cannot_open("a.so")],
        "install-damaged",
        "error",
        None,
    ),
    "one entry of three": (
        [
            PINNED,
            CUDNN_WHEEL,
            fails_with("LD_LIBRARY_PATH", "/old"),
            variables(LD_LIBRARY_PATH="/ok:/old:/home/mira/lib"),
            files({"/old/libcudnn.so.9": "", "/ok/libcudnn.so.9": "", "/home/mira/lib/libcuda.so.1": ""}),
        ],
        "library-override",
        "error",
        'export LD_LIBRARY_PATH="/ok:$HOME/lib"',
    ),
    "a library that torch does not ship": (
        [PINNED, CUDNN_WHEEL, fails_with("LD_PRELOAD", "/x/libstdc++.so.6"), variables(LD_PRELOAD="/x/libstdc++.so.6")],
        "library-override",
        "error",
        "unset LD_PRELOAD",
    ),
    "torchvision's pin": (
        [torch("2.13.0+cpu"), vision("0.27.0+cpu", ["torch (==2.12.0)"])],
        "companion-mismatch",
        "error",
        f"{FORCE} torchvision==0.28.0+cpu {INDEX}/cpu",
    ),
    "torchvision's flavour": (
        [torch("2.13.0+cpu"), vision("0.28.0+cu130", ["torch==2.13.0"], error=OSError("c10"))],
        "companion-mismatch",
        "error",
        f"{FORCE} torchvision==0.28.0+cpu {INDEX}/cpu",
    ),
    "CPU torchvision, torch from PyPI": (
        [cuda_torch(listed="2.14.1"), vision("0.29.1+cpu")],
        "companion-mismatch",
        "error",
        f"{FORCE} torchvision==0.29.1",
    ),
    "the odd patch of 2.0": (
        [torch("2.0.1+cpu"), audio("2.1.0+cpu")],
        "companion-mismatch",
        "error",
        f"{FORCE} torchaudio==2.0.2+cpu {INDEX}/cpu",
    ),
    "torchaudio's CUDA minor": (
        [cuda_torch("2.14.1+cu132", "13.2"), audio("2.11.0+cu130")],
        "companion-mismatch",
        "error",
        f"{FORCE} torchaudio==2.11.1+cu132 {INDEX}/cu132",
    ),
    "conda's torchvision": (
        [torch("2.5.1", installer="conda"), vision("0.19.0", installer="conda"), conda("pytorch-2.5.1-cpu_0 pytorch")],
        "companion-mismatch",
        "error",
        'conda install -y -p /venv -c pytorch "torchvision==0.20.*" pytorch==2.5.1',
    ),
    "pip's torchvision over conda's": (
        [
            torch("2.13.0", installer="conda"),
            vision("0.28.0+cu130", error=OSError("libc10_cuda.so: cannot open shared object file")),
            conda("pytorch-2.13.0-cpu_0 conda-forge", "torchvision-0.28.0-cpu_0 conda-forge"),
            files({"/venv/conda-meta/history": "# cmd: /opt/bin/micromamba create -p /venv\n"}),
        ],
        "companion-mismatch",
        "error",
        "python -m pip uninstall -y torchvision"
        " && micromamba install -y -p /venv -c conda-forge --force-reinstall torchvision",
    ),
    "torchvision beside torch 2.16": (
        [cuda_torch("2.16.0+cu132", "13.2", listed="2.16.0"), vision("0.29.0+cu130", ["torch==2.14.0"])],
        "companion-mismatch",
        "error",
        f"{FORCE} torchvision==0.29.2",
    ),
    "a file of AMD's own wheel": (
        [without(torch("2.11.0+rocm7.13.0", libraries={"torch/a.so": "x"}), "torch/a.so"), cannot_open("a.so")],
        "install-damaged",
        "error",
        None,
    ),
    "NumPy 2": ([torch("2.2.2+cpu"), dist("numpy", "2.0.1")], "numpy-abi", "error", f'{INSTALL} "numpy<2"'),
    "NumPy 2 on Windows": (
        [WINDOWS, torch("2.4.0+cpu"), dist("numpy", "2.0.1")],
        "numpy-abi",
        "error",
        f'{INSTALL} "numpy<2"',
    ),
    "NumPy 2, as torch says": (
        [
            torch("2.4.0a0"),
            dist("numpy", "2.0.1"),
            {"warnings": {"import": ["_ARRAY_API not found"]}},
            stages({"Tensor.numpy()": RuntimeError("Numpy is not available")}),
        ],
        "numpy-abi",
        "error",
        f'{INSTALL} "numpy<2"',
    ),
    "an extension's symbol": (
        [cuda_torch(), extension("xformers", "0.0.28", error=OSError("undefined symbol: _ZN3c10"))],
        "extension-load-failed",
        "error",
        None,
    ),
    "a fitting torchvision's file": (
        [cuda_torch(), vision("0.29.1+cu130", error=OSError("file too short"))],
        "extension-load-failed",
        "error",
        f"{FORCE} torchvision==0.29.1",
    ),
    "an extension's GPU code": (
        [cuda_torch(sees=[device(*RTX_4090)]), extension("detectron2", "0.6", code=["sm_75", "sm_90"])],
        "extension-arch-missing",
        "warning",
        None,
    ),
}

SOUND = {
    "requirements met": [PINNED, CUDNN_WHEEL],
    "a torch that carries NVIDIA's libraries": [
        cuda_torch(requires=PINS, libraries={"torch/lib/libcublas.so.12": "x"})
    ],
    "conda-forge's own pairing": [
        torch("2.10.0", installer="conda"),
        vision("0.26.0", ["torch"], installer="conda"),
        conda(
            "torchvision-0.26.0-0 conda-forge", "pytorch-2.10.0-0 conda-forge", depends=["pytorch >=2.10.0,<2.11.0a0"]
        ),
    ],
    "an empty record": [torch(), dist("numpy", "2.2"), files({f"{SITE}/numpy-1.26.4.dist-info/REQUESTED": ""})],
    "a stripped library": [PINNED, CUDNN_WHEEL, cudnn_is(elf())],
    "conda moved a library": [without(torch(libraries={"torch/a.so": "x"}, installer="conda"), "torch/a.so")],
    "conda's own torch": [torch(installer="conda"), conda("pytorch-2.14.1-cpu_0 conda-forge")],
    "an old cuDNN that is merely on the path": [
        PINNED,
        CUDNN_WHEEL,
        variables(LD_LIBRARY_PATH="/old"),
        files({"/old/libcudnn.so.9": ""}),
    ],
    "a data folder called torch": [torch(), files({"/proj/torch/weights.pt": ""})],
    "a built checkout": [
        torch(),
        files({f"/proj/torch/{name}": "" for name in ("__init__.py", "version.py", "_C.abi3.so")}),
    ],
    "an editable install's own folder": [torch(site="/proj"), {"path": [SITE, "/proj"]}],
    "torchvision with a stable ABI": [cuda_torch("2.16.0+cu132", "13.2"), vision("0.29.1+cu130", ["torch>=2.14.0"])],
    "the last torchaudio": [cuda_torch(), audio("2.11.1+cu132", ["torch>=2.11"])],
    "another patch release": [torch("2.9.1+cpu"), vision("0.24.0+cpu", ["torch==2.9.0"])],
    "builds from source": [torch("2.11.0+gitd0c8b1f"), vision("0.24.1+d801a34", ["torch==2.9.1"])],
    "a wheel beside a torch from source": [torch("2.11.0+gitd0c8b1f"), audio("2.9.0")],
    "nightlies": [torch("2.4.0.dev20240424"), audio("2.2.0.dev20240424")],
    "releases newer than the tables": [torch("3.1.0+cpu"), vision("1.2.0+cpu")],
    "NumPy 2 with torch 2.3": [torch("2.3.0+cpu"), dist("numpy", "2.0.1")],
    "NumPy 1 with torch 2.2": [torch("2.2.2+cpu"), dist("numpy", "1.26.4")],
    "an extension that needs the driver, and no GPU": [
        cuda_torch(),
        extension("vllm", "0.9", error=OSError("libcuda.so.1")),
    ],
    "an extension with PTX": [
        cuda_torch(sees=[device(*RTX_4090)]),
        extension("detectron2", "0.6", code=["compute_75"]),
    ],
    "an extension with no GPU code": [cuda_torch(sees=[device(*RTX_4090)]), extension("detectron2", "0.6")],
    "another pip, but torch is here": [torch(), pip_script("#!/usr/bin/python3\n")],
}


@pytest.mark.parametrize("case", BROKEN)
def test_the_cause_is_named_and_no_other(case):
    parts, cause, severity, command = BROKEN[case]
    found = findings(*parts)
    assert [name for name, one in found.items() if not one.fix.startswith("mend the cause above")] == [cause]
    assert (found[cause].severity, found[cause].command) == (severity, command)
    assert found[cause].fix


@pytest.mark.parametrize("case", SOUND)
def test_near_misses(case):
    assert findings(*SOUND[case]) == {}


@pytest.mark.parametrize(
    ("script", "is_other"),
    [
        ("#!/usr/bin/python3\n", True),
        ("#!/bin/sh\n'''exec' \"/my env/bin/python3.11\" \"$0\"\n", True),
        ('MZ\0\0#!"C:\\Python311\\python.exe"\r\nPK', True),
        ("#!/venv/bin/python3.12\n", False),
        ("#!/usr/bin/env bash\nexec /opt/pyenv/libexec/pyenv exec pip\n", False),
        ("#!/usr/bin/env python3\n", False),
    ],
)
def test_the_pip_of_another_python(script, is_other):
    assert set(findings(pip_script(script))) == ({"torch-missing", "pip-mismatch"} if is_other else {"torch-missing"})


@pytest.mark.parametrize(
    "bystander",
    [[], [cudnn_is(elf())], [variables(LD_PRELOAD="/x/libjemalloc.so")]],
    ids=["none", "stripped", "preload"],
)
def test_a_failed_import_blames_no_bystander(bystander):
    found = findings(PINNED, CUDNN_WHEEL, *bystander, stages({"import": SyntaxError("bad")}))
    assert list(found) == ["torch-import-failed"]
    assert found["torch-import-failed"].message == "import torch failed: SyntaxError: bad."


def test_a_failed_import_comes_last_beside_its_cause():
    assert list(findings(PINNED, CANNOT_OPEN)) == ["cuda-libs-mismatch", "torch-import-failed"]


def test_a_lost_dependency_is_installed_and_a_harmless_pin_is_not_blamed():
    lost = stages({"import": ModuleNotFoundError("No module named 'typing_extensions'")})
    found = findings(cuda_torch(requires=[*PINS, "typing-extensions>=4.10", "sympy"]), lost)
    assert found["torch-import-failed"].command == f'{INSTALL} "typing-extensions>=4.10"'
    assert found["cuda-libs-mismatch"].severity == "warning"


def test_the_report_shows_what_really_loaded():
    env = examine(PINNED, CUDNN_WHEEL, stages({"mapped": ["/usr/lib/libcudnn.so.9", "/usr/lib/libc.so.6"]}))
    assert (
        env.torch_install
        == "one copy, by pip; requirements met, files intact; loaded from elsewhere: /usr/lib/libcudnn.so.9"
    )


def test_a_command_that_redaction_would_break_is_not_printed():
    found = findings(PIP, {"executable": "/home/noor/env/bin/python"})
    assert found["torch-missing"].command is None
    assert findings(PIP, {"executable": "/scratch/mira/bin/python"})["torch-missing"].command.startswith(
        '"/scratch/${USER:-$(id -un)}/bin/python" -m pip'
    )
