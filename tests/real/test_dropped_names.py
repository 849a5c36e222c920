"""Each row of DROPPED_NAMES against the wheels on both sides of its version."""

import os
import re
import shutil
import zipfile

import pytest

from collect_env import DROPPED_NAMES
from real.environments import UV, base, call

pytestmark = [pytest.mark.real, pytest.mark.exhaustive]
# These load only beside their own torch, so their files are read in place of an import.
READ_ONLY = ("torch", "torchaudio", "torchvision", "triton")
OF_THEIR_TIME = {
    "datasets": "pyarrow<21",
    "diffusers": "huggingface-hub<0.26",
    "peft": "transformers<4.40 accelerate<0.30",
    "pytorch-lightning": "setuptools<81",
}
HAS_EACH = """
import importlib, sys
HOMES = {"FreeTypeFont": "PIL.ImageFont", "ImageDraw": "PIL.ImageDraw"}
for name in sys.argv[1:]:
    kind, _, method = name.partition(".")
    if kind in HOMES:
        print(hasattr(getattr(importlib.import_module(HOMES[kind]), kind), method))
        continue
    try:
        importlib.import_module(name)
        print(True)
    except ModuleNotFoundError:
        module, _, last = name.rpartition(".")
        try:
            print(bool(module) and hasattr(importlib.import_module(module), last))
        except ModuleNotFoundError as error:
            assert name.startswith(error.name)
            print(False)
"""


def by_import(requirement, package, names, folder):
    python = base("cuda" if package == "timm" else "old") / "bin/python"
    (folder / "excludes").write_text("torch\ntorchvision\n")
    beside = [*OF_THEIR_TIME.get(package, "").split(), *["numpy<2"] * (package != "numpy")]
    target = ["--python", python, "--excludes", folder / "excludes", "--target", folder]
    call(UV, "pip", "install", *target, requirement, *beside)
    flags = ["-S"] * (package == "setuptools")
    shown = call(python, *flags, "-c", HAS_EACH, *names, env=dict(os.environ, PYTHONPATH=str(folder)))
    return [word == "True" for word in shown.split()]


def by_reading(requirement, _, names, folder):
    target = ["--python-version", "3.10", "--only-binary", ":all:", "--no-deps", "-d", folder]
    call(base("empty") / "bin/pip", "download", *target, requirement)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:

        def has(name):
            path = name.replace(".", "/")
            parent, _, last = path.rpartition("/")
            is_module = {f"{path}.py", f"{path}/__init__.py"} & set(wheel.namelist())
            unquoted = rf'(?<!")\b{last}\b'  # triton left "ops" in its __all__
            return bool(is_module or re.search(unquoted, wheel.read(f"{parent}/__init__.py").decode()))

        return [has(name) for name in names]


@pytest.mark.parametrize("row", DROPPED_NAMES)
def test_the_release_before_has_the_names_and_this_one_lacks_them(row, tmp_path):
    (package, version), names = row.split(), DROPPED_NAMES[row].split()
    look = by_reading if package in READ_ONLY else by_import
    for bound, expected in ((f"<{version}", True), (f"=={version if '.' in version else version + '.0'}.*", False)):
        folder = tmp_path / str(expected)
        folder.mkdir()
        assert look(package + bound, package, names, folder) == [expected] * len(names)
        shutil.rmtree(folder)
