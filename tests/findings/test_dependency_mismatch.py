"""dependency-mismatch: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import combine, examine, findings, findings_of, raised_in, traceback
from machines import conda, dist, files, stages, torch
from stacks import INSTALL, NO_DOWNLOAD, OLD_SYMPY, TORCH_PIN, UV_PROJECT, at_odds, package, project

from collect_env import json_report, parse_report

ID = "dependency-mismatch"
BROKEN = {
    "torch's bound": Broken([OLD_SYMPY], "warning", command=f'{INSTALL} "sympy>=1.13.3"', in_message="but 1.9 is"),
    "torch's bound, seen": Broken(
        [OLD_SYMPY, stages({"import": raised_in(ImportError("cannot import name 'a' from 'sympy'"), "torch")})],
        "error",
        command=f'{INSTALL} "sympy>=1.13.3"',
        in_message="torch needs sympy>=1.13.3",
        beside=["torch-import-failed"],
    ),
    "torch's requirement gone": Broken(
        [torch(requires=["sympy>=1"])], "warning", command=f'{INSTALL} "sympy>=1"', in_message="which is missing"
    ),
    "the bound of a package built on torch": Broken(
        [torch(), dist("peft", "0.2", ["torch", "tokenizers<0.24,>=0.23"]), dist("tokenizers", "0.19")],
        "warning",
        command=f'{INSTALL} "tokenizers<0.24,>=0.23" {TORCH_PIN}',
        in_message="peft 0.2 needs tokenizers",
    ),
    "a bound on torch, in an extra": Broken(
        [torch(), dist("transformers", "9.0", ['torch>=3; extra == "torch"'])],
        "warning",
        command=f'{INSTALL} "transformers[torch]" {TORCH_PIN}',
        in_message="needs torch>=3",
    ),
    "the same, with a package that would be left behind": Broken(
        [torch(), dist("transformers", "9.0", ['torch>=3; extra == "torch"']), dist("kernels", "0.19")],
        "warning",
        command=f'{INSTALL} "transformers[torch,hub-kernels]" {TORCH_PIN}',
        in_message="needs torch>=3",
    ),
    "conda's bound": Broken(
        [
            torch("2.13.0", installer="conda"),
            conda("pytorch-2.13.0-cpu_0 conda-forge", "mkl-2024.2.2-0 conda-forge", depends=["mkl >=2026,<2027.0a0"]),
            stages({"import": OSError("libmkl_intel_lp64.so.3: cannot open shared object file")}),
        ],
        "error",
        command='conda install -y -p /venv -c conda-forge "mkl>=2026,<2027.0a0" pytorch==2.13.0',
        in_message="but 2024.2.2 is",
        beside=["torch-import-failed"],
    ),
    "a uv project": Broken([OLD_SYMPY, UV_PROJECT], "warning", command='uv add "sympy>=1.13.3"', in_message="sympy"),
    "a uv project elsewhere": Broken(
        [OLD_SYMPY, UV_PROJECT, {"cwd": "/tmp"}],
        "warning",
        command='uv add --project /proj "sympy>=1.13.3"',
        in_message="sympy",
    ),
}


NEAR_MISSES = {
    "other packages' quarrels": [torch(), dist("flask", "3", ["click>=9"]), dist("click", "8")],
    "a bound in another package's extra": [torch(), dist("safetensors", "1", ['torch>=3; extra == "torch"'])],
    "what was left out on purpose": [torch(requires=["triton==3.8"]), dist("peft", "0.2", ["torch", "rich>=1"])],
    "a torch from source": [torch("2.6.0a0+git1"), dist("peft", "0.2", ["torch>=2.6"])],
    "a bound for another system": [torch(requires=['sympy>9; sys_platform == "win32"']), dist("sympy", "1.9")],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


def test_packages_at_odds_are_both_named():
    message = findings(*at_odds("4.55"))["dependency-mismatch"].message
    assert "old 1 needs lib<4.40" in message and "new 1 needs lib>=4.50" in message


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
    assert found["dependency-mismatch"].command == f'python -m pip install "einops>=0.6" {TORCH_PIN}'


@pytest.mark.parametrize(
    ("parts", "error"),
    [
        ([package("huggingface-hub", "0.20", module="huggingface_hub")], traceback(NO_DOWNLOAD)),
        ([package("mmcv", "2.1.0")], traceback("AssertionError: Please install mmcv>=2.0.0rc4, <2.2.0.")),
        ([], traceback("ImportError: this requires evil>=1")),
    ],
)
def test_the_machine_is_believed_over_a_message(parts, error):
    assert findings(torch(), *parts, explain=error) == {}


def source(module, text, path="__init__.py"):
    return {f"{module}/{path}": text}


def library(name, text, requires=(), version="1.0"):
    return combine(dist(name, version, requires, source(name, text)), {"packages": {name: {"package": version}}})


UNDER_AN_EXTRA = ['kernels<0.13; extra == "kernels"', 'kernels<0.13; extra == "all"']
REFUSED = "ValueError: Either a revision or a version must be specified."


def calling(requires, callee="kernels"):
    return [torch(), library("caller", "", requires), library(callee, "", version="0.15")]


def test_a_bound_under_an_extra_counts_between_two_packages_of_a_traceback():
    env = examine(*calling(UNDER_AN_EXTRA), explain=traceback(REFUSED, "caller", "kernels"))
    found = findings_of(env)["dependency-mismatch"]
    assert (found.severity, found.command) == ("error", f'{INSTALL} "kernels<0.13" {TORCH_PIN}')
    assert findings_of(parse_report(json_report(env))) == findings_of(env)


@pytest.mark.parametrize(
    ("parts", "log"),
    [
        (calling(UNDER_AN_EXTRA), traceback(REFUSED, "kernels")),
        (calling(UNDER_AN_EXTRA), traceback(REFUSED, "caller", "kernels", None)),
        (calling([*UNDER_AN_EXTRA, 'kernels>0.14; extra == "new"']), traceback(REFUSED, "caller", "kernels")),
        (calling(UNDER_AN_EXTRA), traceback("FileNotFoundError: no weights", "caller", "kernels")),
        (
            [*calling(UNDER_AN_EXTRA), files({"/proj/train.py": "load('acme/mine')"})],
            traceback("ValueError: 'acme/mine' is no kernel", "caller", "kernels"),
        ),
        (calling(['numpy<0.13; extra == "all"'], "numpy"), traceback("ValueError: ragged", "caller", "numpy")),
    ],
)
def test_such_a_bound_does_not_explain_what_may_be_the_users(parts, log):
    assert findings(*parts, explain=log) == {}


BASE = "class Trainer:\n def run(self): self.step(a, b, c); self.loss(a, count=1)\n"
BASE += " def step(self, a, b, c=0): pass\n def loss(self, a, count=0): pass\n"
HEIR = "import base\nclass Trainer(base.Trainer):\n def step(self, a, b): pass\n def loss(self, a): pass\n"
TAKES_3 = "TypeError: Trainer.step() takes 3 positional arguments but 4 were given"
HEIRS = [library("base", BASE), library("heir", HEIR, ["base"]), files({"/proj/train.py": "import heir"})]
LACKS_ONE = "TypeError: load() missing 1 required positional argument: 'mode'"
LOADER = library("loader", "def load(path, mode): pass")


@pytest.mark.parametrize(
    ("parts", "log", "words"),
    [
        (HEIRS, traceback(TAKES_3, "base"), "base 1.0 asks heir 1.0 for Trainer.step() with 4 positional"),
        (HEIRS, traceback(TAKES_3.replace("Trainer.", ""), "base"), "base 1.0 asks heir 1.0 for step() with 4"),
        (
            HEIRS,
            traceback(
                "TypeError: Trainer.loss() got an unexpected keyword argument 'count'",
                "base",
                statement="self.loss(a, count=1)",
            ),
            "base 1.0 asks heir 1.0 for Trainer.loss(count=)",
        ),
        (
            [LOADER, library("base", "from loader import load\nload(path)")],
            traceback(LACKS_ONE, "base"),
            "base 1.0 asks loader 1.0 for load() without mode",
        ),
    ],
)
def test_two_packages_that_disagree_at_a_call(parts, log, words):
    (found,) = findings(torch(), *parts, explain=log).values()
    assert (found.id, found.severity, found.command) == ("dependency-mismatch", "error", None)
    assert words in found.message


def test_the_callees_extra_does_not_move_the_caller():
    hub = package("huggingface-hub", "2.8", ['gradio>=5; extra == "gradio"'], module="huggingface_hub")
    log = traceback("ImportError: cannot import name 'HfFolder' from 'huggingface_hub'", "gradio")
    (found,) = findings(torch(), hub, package("gradio", "4.44"), explain=log).values()
    assert found.command == f'{INSTALL} "huggingface-hub<1" {TORCH_PIN}'


@pytest.mark.parametrize(
    ("parts", "log"),
    [
        ([LOADER, files({"/proj/train.py": "from loader import load\nload(path)"})], traceback(LACKS_ONE)),
        ([LOADER, library("base", "from loader import load\nload(*given)")], traceback(LACKS_ONE, "base")),
        ([LOADER, library("base", "import loader\ndef run(hook): hook(path)")], traceback(LACKS_ONE, "base")),
        ([LOADER, library("base", "def run(thing): thing.load(path)")], traceback(LACKS_ONE, "base")),
        ([*HEIRS, files({"/proj/train.py": HEIR + "import heir"})], traceback(TAKES_3, "base")),
    ],
)
def test_a_wrong_call_of_the_users_stays_theirs(parts, log):
    assert findings(torch(), *parts, explain=log) == {}


def refused(kind, *through):
    error = f"_pickle.UnpicklingError: Weights only load failed. Unsupported global: GLOBAL {kind}"
    (found,) = findings(torch(), library("fairseq", ""), explain=traceback(error, *through, "torch")).values()
    return found


def test_a_class_of_the_package_that_loads_the_file_may_be_allowed():
    fix = refused("fairseq.data.Dictionary", "fairseq").fix
    assert fix.startswith("only if you trust") and "add_safe_globals([fairseq.data.Dictionary])" in fix


@pytest.mark.parametrize(
    ("kind", "through"),
    [
        ("fairseq.data.Dictionary", []),
        ("other.Dictionary", ["fairseq"]),
        ("fairseq.utils.import_user_module", ["fairseq"]),
        ("fairseq.utils.Popen", ["fairseq"]),
        ("fairseq.utils.Path.unlink", ["fairseq"]),
        ("subprocess.Popen", ["fairseq"]),
    ],
)
def test_nothing_else_may(kind, through):
    assert "safe_globals" not in refused(kind, *through).fix
