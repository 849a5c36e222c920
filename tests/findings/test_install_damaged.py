"""install-damaged: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import SITE, findings, traceback
from machines import dist, elf, files, stages, torch, with_segment
from stacks import (
    CANNOT_OPEN,
    CUDNN,
    CUDNN_WHEEL,
    FORCE,
    INDEX,
    INSTALL,
    LIBRARY,
    PINNED,
    TORCH_PIN,
    cannot_open,
    cudnn_is,
    package,
)

ID = "install-damaged"


def without(part, path):
    return dict(part, files={name: content for name, content in part["files"].items() if name != f"{SITE}/{path}"})


BROKEN = {
    "file gone": Broken(
        [PINNED, without(CUDNN_WHEEL, CUDNN), CANNOT_OPEN],
        "error",
        command=f"{FORCE} nvidia-cudnn-cu13==9.24.0.43",
        beside=["torch-import-failed"],
    ),
    "file cut short, no harm": Broken(
        [PINNED, CUDNN_WHEEL, cudnn_is(LIBRARY[:300])], "warning", command=f"{FORCE} nvidia-cudnn-cu13==9.24.0.43"
    ),
    "file cut after its section table": Broken(
        [
            PINNED,
            dist("nvidia-cudnn-cu13", "9.24.0.43", libraries={CUDNN: with_segment(LIBRARY)}),
            cudnn_is(with_segment(LIBRARY)[:-1]),
        ],
        "warning",
        command=f"{FORCE} nvidia-cudnn-cu13==9.24.0.43",
    ),
    "file replaced by hand": Broken(
        [PINNED, CUDNN_WHEEL, cudnn_is(elf()), CANNOT_OPEN],
        "error",
        command=f"{FORCE} nvidia-cudnn-cu13==9.24.0.43",
        beside=["torch-import-failed"],
    ),
    "file overwritten": Broken(
        [PINNED, CUDNN_WHEEL, dist("nvidia-cudnn-cu12", "9.1.0", libraries={CUDNN: elf()}), CANNOT_OPEN],
        "error",
        command=f"python -m pip uninstall -y nvidia-cudnn-cu12 && {FORCE} nvidia-cudnn-cu13==9.24.0.43",
        beside=["torch-import-failed"],
    ),
    "torch's own file gone": Broken(
        [without(torch(libraries={"torch/lib/libshm.so": "x"}), "torch/lib/libshm.so"), cannot_open("libshm.so")],
        "error",
        command=f"{FORCE} torch==2.14.1+cpu {INDEX}/cpu",
        beside=["torch-import-failed"],
    ),
    "a nightly's file gone": Broken(
        [without(torch("2.15.0.dev20260921+cpu", libraries={"torch/a.so": "x"}), "torch/a.so"), cannot_open("a.so")],
        "error",
        beside=["torch-import-failed"],
    ),
    "a file of AMD's own wheel": Broken(
        [without(torch("2.11.0+rocm7.13.0", libraries={"torch/a.so": "x"}), "torch/a.so"), cannot_open("a.so")],
        "error",
        beside=["torch-import-failed"],
    ),
    "NumPy's library gone": Broken(
        [
            torch(),
            without(dist("numpy", "2.4.6", libraries={"numpy.libs/libblas.so": "x"}), "numpy.libs/libblas.so"),
            stages({"Tensor.numpy()": ImportError("libblas.so: cannot open shared object file")}),
        ],
        "error",
        command=f"{INSTALL} --force-reinstall --no-deps numpy==2.4.6",
        in_message="libblas.so of numpy is gone",
    ),
    "a module gone": Broken(
        [
            without(torch(libraries={"torchgen/__init__.py": "x", "torchgen/model.py": "x"}), "torchgen/model.py"),
            stages({"import": ModuleNotFoundError("No module named 'torchgen.model'")}),
        ],
        "error",
        command=f"{INSTALL} --force-reinstall --no-deps {TORCH_PIN} --index-url https://download.pytorch.org/whl/cpu",
        in_message="torchgen/model.py of torch is gone",
        beside=["torch-import-failed"],
    ),
}


NEAR_MISSES = {
    "an empty record": [torch(), dist("numpy", "2.2"), files({f"{SITE}/numpy-1.26.4.dist-info/REQUESTED": ""})],
    "a stripped library": [PINNED, CUDNN_WHEEL, cudnn_is(elf())],
    "conda moved a library": [without(torch(libraries={"torch/a.so": "x"}, installer="conda"), "torch/a.so")],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


@pytest.mark.parametrize(
    ("content", "error", "through", "is_damaged"),
    [
        ("\0\0", "SyntaxError: source code string cannot contain null bytes", ["web"], True),
        ("x +", "SyntaxError: invalid syntax", ["web", "attr"], True),
        ("", "AttributeError: module 'attr' has no attribute 'define'", [], True),
        ("x # patched on purpose", "ValueError: a bad shape", ["web", "attr"], False),
        ("x", "SyntaxError: invalid syntax", ["web", "attr"], False),
    ],
)
def test_a_source_file_that_is_not_as_recorded(content, error, through, is_damaged):
    web = package("web", "3"), files({f"{SITE}/web/__init__.py": "import attr"})
    record = files({f"{SITE}/web-3.dist-info/RECORD": "web/__init__.py,sha256=x,11\n"})
    attrs = package("attrs", "22", module="attr"), files({f"{SITE}/attr/__init__.py": content})
    commands = [
        one.command for one in findings(torch(), *web, record, *attrs, explain=traceback(error, *through)).values()
    ]
    assert commands == ([f"{FORCE} attrs==22"] if is_damaged else [])


@pytest.mark.parametrize(
    ("content", "error", "is_damaged"),
    [
        (None, ModuleNotFoundError("No module named 'fast.ops0'"), True),
        (LIBRARY[:300], ImportError("ops0.so: file too short"), True),
        (LIBRARY, ModuleNotFoundError("No module named 'fast.ops0'"), False),
    ],
)
def test_a_library_of_any_package_that_fails(content, error, is_damaged):
    fast = package("fast", "1.0", libraries=[LIBRARY], imports=error)
    parts = [without(fast, "fast/ops0.so")] if content is None else [fast, files({f"{SITE}/fast/ops0.so": content})]
    found = findings(torch(), *parts, explain=traceback(f"{type(error).__name__}: {error}", "fast"))
    assert (ID in found) == is_damaged
    if is_damaged:
        assert [(one.severity, one.command) for one in found.values()] == [("error", f"{FORCE} fast==1.0")]


def two_builds(winner, loser, module="cv2", requires=(), only_in_loser=()):
    lost = dist(loser, "4.9", libraries={f"{module}/__init__.py": "lost one", **dict.fromkeys(only_in_loser, "x")})
    won = package(winner, "4.10", module=module)
    return [torch(), lost, won, dist("user", "1", requires)]


HEADLESS = ["opencv-python-headless", "opencv-python"]
NO_WINDOWS = traceback("cv2.error: The function is not implemented. Rebuild the library with GTK+ support")


@pytest.mark.parametrize(
    ("parts", "options", "severity", "command"),
    [
        (
            two_builds("onnxruntime", "onnxruntime-gpu", "onnxruntime"),
            {"package": ["onnxruntime"]},
            "warning",
            f"python -m pip uninstall -y onnxruntime && {FORCE} onnxruntime-gpu==4.9",
        ),
        (
            two_builds(*HEADLESS),
            {"explain": NO_WINDOWS},
            "error",
            f"python -m pip uninstall -y opencv-python-headless && {FORCE} opencv-python==4.9",
        ),
        (two_builds(*HEADLESS, requires=HEADLESS[:1]), {"explain": NO_WINDOWS}, "error", f"{FORCE} opencv-python==4.9"),
        (
            two_builds("opencv-python", "opencv-contrib-python", only_in_loser=["cv2/ximgproc/__init__.pyi"]),
            {"explain": traceback("AttributeError: module 'cv2.ximgproc' has no attribute 'thinning'")},
            "error",
            f"python -m pip uninstall -y opencv-python && {FORCE} opencv-contrib-python==4.9",
        ),
        (
            two_builds(*HEADLESS),
            {"explain": traceback("cv2.error: Assertion failed: !_src.empty()")},
            "warning",
            f"python -m pip uninstall -y opencv-python && {FORCE} opencv-python-headless==4.10",
        ),
    ],
)
def test_two_distributions_that_own_the_same_files(parts, options, severity, command):
    (found,) = findings(*parts, **options).values()
    assert (found.id, found.severity, found.command) == ("install-damaged", severity, command)


def test_shared_files_are_no_finding_by_themselves():
    assert findings(*two_builds(*HEADLESS)) == {}
    assert findings(*two_builds(*HEADLESS), explain=traceback("KeyError: 1")) == {}
    assert findings(*two_builds("google-auth", "protobuf", "google"), package=["google"]) == {}
