"""Which side is too old, and commands that move versions without breaking a bound."""

import pytest
from described import examine, findings, traceback
from machines import JETSON, WINDOWS, cuda_torch, device, dist, extension, files, linked, python, torch
from stacks import (
    HUB,
    INDEX,
    NO_DOWNLOAD,
    OLD_SYMPY,
    TORCH_PIN,
    UV_PROJECT,
    at_odds,
    from_git,
    no_module,
    package,
    project,
)

from collect_env import diagnose

OLD_TORCH = [torch("2.2.2+cpu"), dist("numpy", "2.4.6")]
PANDAS = dist("pandas", "3.1.2", ["numpy>=2.0.2"])
OLD_HUBBY = package("hubby", "1.0")
NO_NEW = "ImportError: cannot import name 'new' from 'hubby'"
NEEDS_LATER_TORCH = traceback("ImportError: this requires torch>2.2.2", "safe")
# The machine, the error, and what pip is told to install; or else some words of a fix that has no command.
CASES = {
    "a refuser is named": ([*OLD_TORCH, PANDAS], None, '"numpy<2" pandas torch==2.2.2+cpu'),
    "and who bounds that one": (
        [*OLD_TORCH, PANDAS, dist("xarray", "9", ["pandas>=3"])],
        None,
        '"numpy<2" pandas xarray torch==2.2.2+cpu',
    ),
    "one from git is not fetched, and its bound is kept": (
        [*OLD_TORCH, PANDAS, dist("mine", "1", ["pandas>=2"]), from_git("mine", "1")],
        None,
        '"numpy<2" "pandas>=2" torch==2.2.2+cpu',
    ),
    "a bound that leaves room is no party": ([*OLD_TORCH, dist("scipy", "1", ["numpy>=1.23,<3"])], None, '"numpy<2"'),
    "a cap is kept on the way up": (
        [torch(requires=["sympy>=1.13"]), dist("sympy", "1.9"), dist("other", "1", ["sympy<1.14"])],
        None,
        '"sympy>=1.13,<1.14"',
    ),
    "no NumPy 1 for Python 3.13": (
        [python("3.13.1"), torch(), dist("numpy", "2.1"), package("fast", "1.0")],
        traceback("ImportError: numpy.core.multiarray failed to import", "fast"),
        f'"fast>1.0" {TORCH_PIN}',
    ),
    "at odds": (at_odds("4.55"), None, f"old lib==4.55 {TORCH_PIN}"),
    "at odds, and neither is met": (at_odds("4.45"), None, f"new old lib==4.45 {TORCH_PIN}"),
    "torch's own bound wins": (
        [torch(requires=["sympy>=1.13"]), dist("sympy", "1.9"), dist("other", "1", ["sympy<1.10"])],
        None,
        f'"sympy>=1.13" other {TORCH_PIN}',
    ),
    "the user's own package refuses torch": (
        [torch(), dist("mine", "1", ["torch==2.4.0"]), from_git("mine", "1")],
        None,
        "from where it came",
    ),
    "a vendor's triton": (
        [torch(requires=["triton==3.6.0+rocm7.13.0"]), dist("triton", "3.5")],
        None,
        "from where it came",
    ),
    "a bound of any package in the traceback": (
        [torch(), package("pandas", "3.1.2", ["numpy>=2.0.2"]), dist("numpy", "1.26.4")],
        traceback("ImportError: Please upgrade numpy to >= 2.0.2", "pandas"),
        '"numpy>=2.0.2"',
    ),
    "but never a NumPy that torch cannot use": (
        [torch("2.2.2+cpu"), package("pandas", "3.1.2", ["numpy>=2.0.2"]), dist("numpy", "1.26.4")],
        traceback("ImportError: Please upgrade numpy to >= 2.0.2", "pandas"),
        "pandas numpy==1.26.4 torch==2.2.2+cpu",
    ),
    "who shares a dependency with what goes back": (
        [
            torch(),
            package("transformers", "5.2", ["huggingface-hub>=2", "tqdm>=4"]),
            dist("huggingface-hub", "2.8"),
            dist("datasets", "5", ["huggingface-hub>=1.5", "tqdm>=4.6"]),
            dist("tqdm", "4.7"),
            dist("bystander", "1", ["tqdm>=4.6", "huggingface-hub<3"]),
        ],
        traceback("ImportError: cannot import name 'AdamW' from 'transformers'"),
        f'"transformers<4.50" datasets {TORCH_PIN}',
    ),
    "a stated bound": (
        [torch(), package("mmdet", "3.3"), package("mmcv", "2.2.0")],
        traceback(
            "AssertionError: MMCV==2.2.0 is used but incompatible. Please install mmcv>=2.0.0rc4, <2.2.0.", "mmdet"
        ),
        f'"mmcv>=2.0.0rc4,<2.2.0" {TORCH_PIN}',
    ),
    "a stated bound on torch": (
        [torch("2.5.1+cpu"), extension("torchvision", "0.20.1+cpu"), package("safe", "1")],
        traceback("ValueError: we now require users to upgrade torch to at least v2.6 in order to", "safe"),
        f"torch==2.16.0+cpu torchvision==0.29.2+cpu {INDEX}/cpu",
    ),
    "a dropped name": (
        [torch(), HUB, package("old", "1")],
        traceback(NO_DOWNLOAD, "old"),
        f'"huggingface-hub<0.26" {TORCH_PIN}',
    ),
    "in the user's own code": ([torch(), HUB], traceback(NO_DOWNLOAD), f'"huggingface-hub<0.26" {TORCH_PIN}'),
    "with no wheel to go back to": (
        [torch(), dist("numpy", "2.4"), package("old", "1")],
        traceback("AttributeError: module 'numpy' has no attribute 'float'.", "old", "numpy"),
        f'"old>1" {TORCH_PIN}',
    ),
    "a companion's, which takes torch along": (
        [python("3.11.7"), torch(), extension("torchvision", "0.29.1+cpu"), dist("numpy", "2.4"), package("old", "1")],
        no_module("torchvision.transforms.functional_tensor", "old"),
        f'torch==2.1.2+cpu torchvision==0.16.2+cpu {INDEX}/cpu && python -m pip install "numpy<2" torch==2.1.2+cpu',
    ),
    "a newer name": (
        [torch(), OLD_HUBBY, package("clip", "1"), from_git("clip", "1")],
        traceback(NO_NEW, "clip"),
        "made for each other; --online",
    ),
    "which the asker itself caps": (
        [torch(), OLD_HUBBY, package("clip", "1", ["hubby==1.0"])],
        traceback(NO_NEW, "clip"),
        "--online",
    ),
    "a later torch keeps its flavour": (
        [cuda_torch("2.2.2+cu121", "12.1"), package("safe", "0.6")],
        NEEDS_LATER_TORCH,
        f"torch==2.5.1+cu121 {INDEX}/cu121",
    ),
    "and PyPI's its CUDA": (
        [cuda_torch("2.2.2+cu121", "12.1", listed="2.2.2"), package("safe", "0.6")],
        NEEDS_LATER_TORCH,
        "torch==2.10.0",
    ),
    "but a Jetson's is not PyPI's": (
        [
            JETSON,
            cuda_torch("2.2.0", "12.2", "sm_87", sees=[device("Orin", "8.7")]),
            package("safe", "0.6"),
        ],
        NEEDS_LATER_TORCH,
        "from where torch came",
    ),
    "a module in the table": ([torch()], no_module("cv2"), f"opencv-python {TORCH_PIN}"),
    "a module of the project's": (
        [torch(), project("einops>=0.6\n")],
        no_module("einops"),
        f'"einops>=0.6" {TORCH_PIN}',
    ),
    "a module in an extra": (
        [torch(), package("old", "1", ["librosa; extra == 'audio'\nProvides-Extra: audio"])],
        no_module("librosa", "old"),
        f"librosa {TORCH_PIN}",
    ),
    "a companion": ([torch()], no_module("torchvision"), f"torchvision==0.29.1+cpu {INDEX}/cpu"),
    "an unknown module": (
        [torch(), package("old", "1")],
        no_module("ldm", "old"),
        "the package that has the module ldm",
    ),
    "cuDNN 8 beside torch's 9": (
        [cuda_torch(), package("ct2", "4.4", libraries=[linked(["libcudnn_ops_infer.so.8"])])],
        traceback("OSError: libcudnn_ops_infer.so.8: cannot open shared object file", "ct2"),
        "never install it over a wheel that torch pins",
    ),
    "headers on Windows": ([WINDOWS, torch()], "fatal error C1083: 'Python.h': No such file", "include and libs"),
}


@pytest.mark.parametrize(
    ("place", "words"), [("/proj/.pixi/envs/default", "pixi"), ("/c/pypoetry/virtualenvs/a", "Poetry")]
)
def test_a_manager_that_would_undo_pip_is_named(place, words):
    finding = findings(OLD_SYMPY, {"prefix": place})["dependency-mismatch"]
    assert finding.command is None and words in finding.fix


@pytest.mark.parametrize("case", CASES)
def test_the_fix(case):
    parts, error, expected = CASES[case]
    (finding,) = diagnose(examine(*parts, explain=error))
    assert finding.command == f"python -m pip install {expected}" or (
        finding.command is None and expected in finding.fix
    )
    assert finding.severity == "error" or not error


def test_uv_moves_only_what_it_names_and_a_project_gets_uv_add():
    parts, error = [torch(), OLD_HUBBY, package("clip", "1")], traceback("ImportError: this requires hubby>1.0", "clip")
    by_uv = [files({"/venv/pyvenv.cfg": "uv = 0.9"}), {"tools": {"uv": ""}}]
    commands = [findings(*parts, *more, explain=error)["dependency-mismatch"].command for more in (by_uv, [UV_PROJECT])]
    assert commands == [f'uv pip install --python /venv/bin/python "hubby>1.0" {TORCH_PIN}', 'uv add "hubby>1.0"']
