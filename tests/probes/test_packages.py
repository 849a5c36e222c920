"""Package lists, extensions, --package and PaddlePaddle."""

import io

import pytest
from described import SITE, combine, examine
from machines import conda, cuda_torch, dist, elf, extension, files, torch, variables
from sandbox import line_of

from collect_env import fatbin_archs, marker_holds, meets, pretty_str


def test_relevant_names_are_listed_and_accidents_are_not():
    wanted = [
        "flash_attn",
        "mypy_extensions",
        "nvidia-cusparselt-cu13",
        "opencv-python",
        "Pillow",
        "pytorch-triton-rocm",
    ]
    accidents = ["numpydoc", "numpyro", "outbbox", "requests", "triumf"]
    env = examine(*(dist(name, "1.0") for name in wanted + accidents))
    assert env.pip_packages.splitlines() == [f"{name}==1.0" for name in wanted]


def test_every_kind_of_metadata():
    installs = {
        "/src/vision/torchvision.egg-info/PKG-INFO": "Name: torchvision\r\nVersion: 0.9.0a0+01dfa8e\r\n",
        f"{SITE}/numpy-1.24.2.egg-info": "Name: numpy\nVersion: 1.24.2\n",
        f"{SITE}/onnx-1.9-py3.12.egg/EGG-INFO/PKG-INFO": "Name: onnx\nVersion: 1.9\n",
        f"{SITE}/triton-3.1.dist-info/METADATA": b"\xff\x00garbage",
        f"{SITE}/optree.egg-info/top_level.txt": "",
        f"{SITE}/~orch-2.0.dist-info/METADATA": "Name: torch\nVersion: 2.0\n",
    }
    path = [SITE, "/src/vision", f"{SITE}/onnx-1.9-py3.12.egg", "/later"]
    env = examine(files(installs), dist("numpy", "2.0", site="/later"), {"path": path})
    expected = "numpy==1.24.2 onnx==1.9 optree==unknown torchvision==0.9.0a0+01dfa8e triton==3.1"
    assert env.pip_packages.split() == expected.split()


def test_conda():
    env = examine(conda("pytorch-2.4.1-py3.10_cuda12.4_0 pytorch", "zlib-1.3-h0_0 conda-forge"))
    assert "\n[pip3] No relevant packages\n[conda] pytorch 2.4.1 py3.10_cuda12.4_0 pytorch\n" in pretty_str(env)
    assert "\n[conda] Could not collect\n" in pretty_str(examine())


def test_an_extension_has_its_flavour_and_its_gpu_code():
    env = examine(
        cuda_torch(), extension("torchvision", "0.29.1+cu130", code=["sm_100f", "compute_90", "sm_90a", "sm_75"])
    )
    assert env.extensions == "torchvision 0.29.1+cu130, loads, sm_75 sm_90a sm_100f compute_90"


def test_a_library_that_lies_about_its_sizes_gives_what_is_sound():
    library = bytearray(elf("sm_75", "sm_80"))
    second_entry = library.rindex(b"\x50\xed\x55\xba") + 16
    library[second_entry + 4 : second_entry + 8] = bytes(4)
    assert list(fatbin_archs(io.BytesIO(library))) == ["sm_75"]


def test_a_package_in_the_working_directory():
    project = files({"/proj/fastreid/__init__.py": "", "/proj/fastreid/layers/ops.so": elf("sm_86")})
    described = {"packages": {"fastreid": {"import": {}, "package": "1.3"}}}
    env = examine(torch(), project, described, variables(FASTREID_DATASETS="/d"), package=["fastreid", "absent"])
    assert env.extensions == "fastreid 1.3, loads, sm_86, /proj/fastreid; absent, not found"
    assert env.environment_variables == {"FASTREID_DATASETS": "/d"}


def test_packages_are_imported_for_real_and_apart(box):
    box.torch()
    box.write("work/good/__init__.py", "import torch\n__version__ = '1.2'")
    box.write("work/crash.py", "import os\nos.abort()")
    box.write("site/bad/__init__.py", "import lost_dependency")
    report = box.report("--package", "crash", "--package", "good", "--package", "bad", "--verbose")
    crash, good, bad = line_of(report, "Extensions").split("; ")
    assert crash.startswith("crash, does not load (the process was killed by SIGABRT")
    assert good == f"good 1.2, loads, {box.work}/good"
    assert bad.startswith("bad, does not load (ModuleNotFoundError: No module named 'lost_dependency')")
    assert "|     import lost_dependency" in report


def paddle(source, name="paddlepaddle"):
    own = {f"{SITE}/paddle/__init__.py": "", f"{SITE}/paddle/version/__init__.py": f"full_version = '3.1.0'\n{source}"}
    return combine(files(own), dist(name, "3.1.0"))


@pytest.mark.parametrize(
    ("install", "line"),
    [
        (paddle("cuda_version = 'False'\n"), "3.1.0, CPU"),
        (
            paddle("cuda_version     = '12.6'\ncudnn_version = '9.5.1'\n", "paddlepaddle-gpu"),
            "3.1.0, CUDA 12.6, cuDNN 9.5.1",
        ),
        (paddle("cuda_version = 'False'\n", "paddlepaddle-dcu"), "3.1.0, backend unknown (try --package paddle)"),
    ],
)
def test_paddle_from_its_version_file(install, line):
    assert examine(install).paddle == line


@pytest.mark.parametrize(
    ("code", "backend"),
    [
        ("is_compiled_with_cuda = is_compiled_with_rocm = lambda: True", "ROCm"),
        ("is_compiled_with_rocm = lambda: False\nis_compiled_with_cuda = lambda: True", "CUDA"),
        ("class device:\n  is_compiled_with_xpu = lambda: True", "XPU"),
        ("is_compiled_with_npu = lambda: True", "NPU"),
        ("class device:\n  is_compiled_with_custom_device = lambda kind: kind == 'npu'", "NPU"),
        ("", "CPU"),
    ],
)
def test_paddle_is_asked(box, code, backend):
    box.write("site/paddle/__init__.py", code)
    box.write("site/paddle/version.py", "full_version = '2.4.2'\n")
    box.torch(version="2.14.1+cpu", cuda=None)
    box.variables["ROCM_HOME"] = str(box.work)
    report = box.report("--package", "paddle")
    assert line_of(report, "PaddlePaddle") == f"2.4.2, {backend}"
    assert (line_of(report, "ROCM_HOME") != "N/A") == (backend == "ROCm")


@pytest.mark.parametrize(
    ("marker", "holds"),
    [
        ("", True),
        ('sys_platform == "linux" and python_version < "3.15"', True),
        ("python_version >= '3.13' or sys_platform != 'linux'", False),
        ("(sys_platform == 'win32' or sys_platform == 'linux' and python_version > '3.9') and extra == 'cufft'", True),
        ("(sys_platform == 'linux') and extra == 'all'", False),
        ("implementation_name != 'pypy'", False),
        ("'linux' in sys_platform", True),
        ("'linux' in platform_release", False),
    ],
)
def test_markers(marker, holds):
    values = {"sys_platform": ["linux"], "python_version": ["3.12"], "extra": ["cublas", "cufft"]}
    assert marker_holds(marker, values) == holds


@pytest.mark.parametrize(
    ("version", "spec", "is_met"),
    [
        ("13.0.3.0", "==13.0.3", True),
        ("13.0.3.1", "==13.0.3", False),
        ("13.0.85.2", "==13.0.85.*", True),
        ("13.0.8", "==13.0.85.*", False),
        ("1.0", "<14,>=13.0.88", False),
    ],
)
def test_bounds(version, spec, is_met):
    assert meets(version, spec) == is_met
