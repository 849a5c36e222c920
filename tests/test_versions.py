"""Which side is too old, and commands that move versions without breaking a bound."""

import pytest
from described import SITE, examine, findings, traceback
from machines import JETSON, PIP, WINDOWS, cuda_torch, device, dist, extension, files
from machines import linked, mac, python, torch
from test_stack import UV_PROJECT, package

from collect_env import DROPPED_NAMES, LAST_PYTHONS, diagnose

PIN, INDEX = "torch==2.14.1+cpu", "--index-url https://download.pytorch.org/whl"
OLD_TORCH = [torch("2.2.2+cpu"), dist("numpy", "2.4.6")]
PANDAS = dist("pandas", "3.1.2", ["numpy>=2.0.2"])
HUB = package("huggingface-hub", "0.36.2", module="huggingface_hub")
NO_DOWNLOAD = "ImportError: cannot import name 'cached_download' from 'huggingface_hub'"
NO_NEW = "ImportError: cannot import name 'new' from 'hubby'"
NO_UINT64 = traceback("AttributeError: module 'torch' has no attribute 'uint64'", "safe", "torch")


def from_git(name, version):
    return files({f"{SITE}/{name}-{version}.dist-info/direct_url.json": '{"vcs_info": {}}'})


def project(text, **others):
    return files({"/proj/requirements.txt": text, **{f"/proj/{name}.txt": one for name, one in others.items()}})


def no_module(name, *through):
    return traceback(f"ModuleNotFoundError: No module named '{name}'", *through)


def at_odds(version):
    old, new = dist("old", "1", ["torch", "lib<4.40"]), dist("new", "1", ["torch", "lib>=4.50"])
    return [torch(), dist("lib", version), old, new]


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
        f'"fast>1.0" {PIN}',
    ),
    "at odds": (at_odds("4.55"), None, f"old lib==4.55 {PIN}"),
    "at odds, and neither is met": (at_odds("4.45"), None, f"new old lib==4.45 {PIN}"),
    "torch's own bound wins": (
        [torch(requires=["sympy>=1.13"]), dist("sympy", "1.9"), dist("other", "1", ["sympy<1.10"])],
        None,
        f'"sympy>=1.13" other {PIN}',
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
    "a stated bound": (
        [torch(), package("mmdet", "3.3"), package("mmcv", "2.2.0")],
        traceback(
            "AssertionError: MMCV==2.2.0 is used but incompatible. Please install mmcv>=2.0.0rc4, <2.2.0.", "mmdet"
        ),
        f'"mmcv>=2.0.0rc4,<2.2.0" {PIN}',
    ),
    "a stated bound on torch": (
        [torch("2.5.1+cpu"), extension("torchvision", "0.20.1+cpu"), package("safe", "1")],
        traceback("ValueError: we now require users to upgrade torch to at least v2.6 in order to", "safe"),
        f"torch==2.16.0+cpu torchvision==0.29.2+cpu {INDEX}/cpu",
    ),
    "a dropped name": (
        [torch(), HUB, package("old", "1")],
        traceback(NO_DOWNLOAD, "old"),
        f'"huggingface-hub<0.26" {PIN}',
    ),
    "in the user's own code": ([torch(), HUB], traceback(NO_DOWNLOAD), f'"huggingface-hub<0.26" {PIN}'),
    "with no wheel to go back to": (
        [torch(), dist("numpy", "2.4"), package("old", "1")],
        traceback("AttributeError: module 'numpy' has no attribute 'float'.", "old", "numpy"),
        f'"old>1" {PIN}',
    ),
    "a companion's, which takes torch along": (
        [python("3.11.7"), torch(), extension("torchvision", "0.29.1+cpu"), dist("numpy", "2.4"), package("old", "1")],
        no_module("torchvision.transforms.functional_tensor", "old"),
        f'torch==2.1.2+cpu torchvision==0.16.2+cpu {INDEX}/cpu && python -m pip install "numpy<2" torch==2.1.2+cpu',
    ),
    "a newer name": (
        [torch(), package("hubby", "1.0"), package("clip", "1"), from_git("clip", "1")],
        traceback(NO_NEW, "clip"),
        f'"hubby>1.0" {PIN}',
    ),
    "which the asker itself caps": (
        [torch(), package("hubby", "1.0"), package("clip", "1", ["hubby==1.0"])],
        traceback(NO_NEW, "clip"),
        f'"clip>1" {PIN}',
    ),
    "a newer name of torch's keeps its flavour": (
        [cuda_torch("2.2.2+cu121", "12.1"), package("safe", "0.6")],
        NO_UINT64,
        f"torch==2.5.1+cu121 {INDEX}/cu121",
    ),
    "and PyPI's its CUDA": (
        [cuda_torch("2.2.2+cu121", "12.1", listed="2.2.2"), package("safe", "0.6")],
        NO_UINT64,
        "torch==2.10.0",
    ),
    "but a Jetson's is not PyPI's": (
        [JETSON, cuda_torch("2.2.0", "12.2", "sm_87", sees=[device("Orin", "8.7")]), package("safe", "0.6")],
        NO_UINT64,
        "from where torch came",
    ),
    "a module in the table": ([torch()], no_module("cv2"), f"opencv-python {PIN}"),
    "a module of the project's": ([torch(), project("einops>=0.6\n")], no_module("einops"), f'"einops>=0.6" {PIN}'),
    "a module in an extra": (
        [torch(), package("old", "1", ["librosa; extra == 'audio'\nProvides-Extra: audio"])],
        no_module("librosa", "old"),
        f"librosa {PIN}",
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


@pytest.mark.parametrize("case", CASES)
def test_the_fix(case):
    parts, error, expected = CASES[case]
    (finding,) = diagnose(examine(*parts, explain=error))
    assert finding.command == f"python -m pip install {expected}" or (
        finding.command is None and expected in finding.fix
    )
    assert finding.severity == "error" or not error


def test_packages_at_odds_are_both_named():
    message = findings(*at_odds("4.55"))["dependency-mismatch"].message
    assert "old 1 needs lib<4.40" in message and "new 1 needs lib>=4.50" in message


def test_uv_moves_only_what_it_names_and_a_project_gets_uv_add():
    parts, error = [torch(), package("hubby", "1.0"), package("clip", "1")], traceback(NO_NEW, "clip")
    by_uv = [files({"/venv/pyvenv.cfg": "uv = 0.9"}), {"tools": {"uv": ""}}]
    commands = [findings(*parts, *more, explain=error)["dependency-mismatch"].command for more in (by_uv, [UV_PROJECT])]
    assert commands == [f'uv pip install --python /venv/bin/python "hubby>1.0" {PIN}', 'uv add "hubby>1.0"']


@pytest.mark.parametrize(
    "file",
    [
        project(
            "# models\ntorch>=2\n--extra-index-url https://download.pytorch.org/whl/cpu\n"
            "-e .\ngit+https://x.example/a\neinops>=0.6  #"
            " pack\n"
        ),
        project(
            "Einops[all] >= 0.6 ; python_version >= '3.8'\r\neinops>9; sys_platform == 'win32'\r\n".encode("utf-16")
        ),
        project("# models\reinops>=0.6\r"),
        project("-r base.txt\n-r requirements.txt\n", base="einops>=0.6 \\\n    --hash=sha256:abc\n"),
    ],
)
def test_requirements_txt_as_people_write_it(file):
    parts = [torch(), package("einops", "0.4.1"), file]
    assert findings(*parts) == findings(*parts, explain=traceback("KeyError: 1", "einops")) == {}
    found = findings(*parts, explain=traceback("ImportError: cannot import name 'pack' from 'einops'"))
    assert found["dependency-mismatch"].command == f'python -m pip install "einops>=0.6" {PIN}'


@pytest.mark.parametrize(
    ("parts", "error"),
    [
        ([package("huggingface-hub", "0.20", module="huggingface_hub")], traceback(NO_DOWNLOAD)),
        ([package("mmcv", "2.1.0")], traceback("AssertionError: Please install mmcv>=2.0.0rc4, <2.2.0.")),
        ([package("opencv-python", "4", module="cv2")], no_module("cv2")),
        ([project("clip @ git+https://x.example/clip\n")], no_module("clip")),
        ([], traceback("ImportError: this requires evil>=1")),
    ],
)
def test_the_machine_is_believed_over_a_message(parts, error):
    assert findings(torch(), *parts, explain=error) == {}


def test_the_table_of_pythons_is_of_rows_that_exist():
    assert set(LAST_PYTHONS) < set(DROPPED_NAMES)


@pytest.mark.parametrize(
    ("machine", "wanted", "finding", "words"),
    [
        ({}, "torch<2.0 (from melotts)", "wrong-python", "use Python 3.7 to 3.10"),
        ({}, "torchvision==0.15.2", "wrong-python", "use Python 3.8 to 3.11"),
        ({}, "torch==1.4.0", "wrong-python", "use Python 3.7"),
        ({}, "torch==2.4.1+cu118", "dependency-mismatch", "--extra-index-url https://download.pytorch.org/whl/cu118"),
        (mac("arm64", "Apple M2"), "torch==2.4.1+cu118", "dependency-mismatch", "take +cu118 off"),
        (mac("x86_64", "Apple M2"), "torch==2.5.1", "wrong-python", "an arm64 Python"),
        ({}, "torch", "dependency-mismatch", "check the index's address"),
        ({}, "torch==9.9", "dependency-mismatch", "check that pin"),
    ],
)
def test_no_matching_distribution(machine, wanted, finding, words):
    error = f"ERROR: Could not find a version that satisfies the requirement {wanted} (from versions: none)"
    (found,) = [one for one in diagnose(examine(PIP, machine, explain=error)) if one.severity == "error"]
    assert found.id == finding and words in found.fix


def test_uvs_words_for_it():
    error = (
        "  \xd7 No solution found when resolving dependencies:\n  \u2570\u2500\u25b6 Because torch==2.1.0 has no"
        " wheels with a"
    )
    assert "use Python 3.8 to 3.11" in findings(PIP, explain=error)["wrong-python"].fix


@pytest.mark.parametrize(
    "source",
    [
        project("--index-url https://pypi.acme.example/simple\nclip==1.2\n"),
        project("--extra-index-url=https://pypi.acme.example/simple\nclip\n"),
        project("--no-index --find-links ./wheels\nclip\n"),
        project("-r base.txt\n", base="-i https://pypi.acme.example\nclip\n"),
        project("git+https://x.example/a/b.git#egg=clip\n"),
        project("git+https://x.example/openai/CLIP.git@main\n"),
        project("-e git+ssh://git@x.example/openai/CLIP.git\n"),
        project("clip[all] @ git+https://x.example/a/b\n"),
        project("-e ./third_party/clip/\n"),
        project("wheels/clip-1.0-py3-none-any.whl\n"),
        files({"/proj/pyproject.toml": '[project]\ndependencies = ["clip @ git+https://x.example/a/b"]\n'}),
        files({"/proj/pyproject.toml": '[tool.uv.sources]\nclip = { git = "https://x.example/a/b" }\n'}),
    ],
)
def test_what_the_project_takes_from_elsewhere_is_not_fetched_from_the_index(source):
    parts = [torch(), package("captioner", "1", ["clip"])]
    error = no_module("clip", "captioner")
    assert findings(*parts, explain=error)["package-missing"].command == f"python -m pip install clip {PIN}"
    assert findings(*parts, source, explain=error)["package-missing"].command is None
