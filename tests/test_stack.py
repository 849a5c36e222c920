"""Findings about the stack around torch: requirements, extensions, libraries, the Python, files and variables."""

import pytest
from described import SITE, DescribedHost, combine, examine, findings, raised_in, traceback
from machines import (
    PIP,
    RTX_4090,
    WINDOWS,
    conda,
    cuda_torch,
    device,
    dist,
    dll,
    extension,
    files,
    linked,
    stages,
    torch,
    variables,
)

from collect_env import Options, collect

INSTALL, TORCH_PIN = "python -m pip install", "torch==2.14.1+cpu"
HAS, LACKS = "_ZN3c105ErrorC2Ev", "_ZN3c108ListType3getESs"
LIBTORCH = files({f"{SITE}/torch/lib/libtorch_cpu.so": linked(defines=[HAS, "_ZN2at7__cxx111fEv"])})
UNDEFINED = raised_in(OSError(f"{SITE}/fastops/ops0.so: undefined symbol: {LACKS}"), "fastops")
OLD_SYMPY = combine(torch(requires=["sympy>=1.13.3"]), dist("sympy", "1.9"))
UV_PROJECT = {"prefix": "/proj/.venv", "files": {"/proj/uv.lock": ""}}
MODULES = stages({"modules": {"random": "/usr/lib/python3.12/random.py", "numpy": f"{SITE}/numpy/__init__.py"}})


def package(name, version, requires=(), libraries=(), imports="1.0", module=None, **more):
    """A distribution with one module, which gives `imports` when it is imported."""
    module = module or name
    own = {f"{module}/__init__.py": "x", **{f"{module}/ops{n}.so": data for n, data in enumerate(libraries)}}
    return combine(
        dist(name, version, requires, own, **more), {"packages": {module: {"import": {}, "package": imports}}}
    )


def fastops(*libraries, **more):
    return combine(LIBTORCH, package("fastops", "0.1", libraries=libraries, **more))


def compiled(*needs, links=(), **more):
    return linked(["libc10.so", *links], needs, **more)


def fails_with(name, error):
    healthy = torch()["torch"]
    return {"torch": lambda env: {"import": error} if name in env else healthy}


def gone(part, path):
    return dict(part, files={name: content for name, content in part["files"].items() if name != f"{SITE}/{path}"})


STALE = fastops(compiled(LACKS), imports=UNDEFINED)
NO_GL = raised_in(ImportError("libGL.so.1: cannot open shared object file"), "cv2")
DLL_ERROR = OSError(r'[WinError 126] Nicht gefunden. Error loading "C:\venv\Lib\site-packages\torch\lib\fbgemm.dll"')
DLLS = {"torch/lib/fbgemm.dll": dll("asmjit.dll", "api-ms-win-crt-heap-l1-1-0.dll", "KERNEL32.dll")}
SYSTEM32 = files({"/Windows/System32/kernel32.dll": ""})

# The machine, its one cause, the severity, the command and some words of the message.
BROKEN = {
    "torch's bound": ([OLD_SYMPY], "dependency-mismatch", "warning", f'{INSTALL} "sympy>=1.13.3"', "but 1.9 is"),
    "torch's bound, seen": (
        [OLD_SYMPY, stages({"import": raised_in(ImportError("cannot import name 'a' from 'sympy'"), "torch")})],
        "dependency-mismatch",
        "error",
        f'{INSTALL} "sympy>=1.13.3"',
        "torch needs sympy>=1.13.3",
    ),
    "torch's requirement gone": (
        [torch(requires=["sympy>=1"])],
        "dependency-mismatch",
        "warning",
        f'{INSTALL} "sympy>=1"',
        "which is missing",
    ),
    "the bound of a package built on torch": (
        [torch(), dist("peft", "0.2", ["torch", "tokenizers<0.24,>=0.23"]), dist("tokenizers", "0.19")],
        "dependency-mismatch",
        "warning",
        f'{INSTALL} "tokenizers<0.24,>=0.23" {TORCH_PIN}',
        "peft 0.2 needs tokenizers",
    ),
    "a bound on torch, in an extra": (
        [torch(), dist("transformers", "9.0", ['torch>=3; extra == "torch"'])],
        "dependency-mismatch",
        "warning",
        f'{INSTALL} "transformers[torch]" {TORCH_PIN}',
        "needs torch>=3",
    ),
    "the same, with a package that would be left behind": (
        [torch(), dist("transformers", "9.0", ['torch>=3; extra == "torch"']), dist("kernels", "0.19")],
        "dependency-mismatch",
        "warning",
        f'{INSTALL} "transformers[torch,hub-kernels]" {TORCH_PIN}',
        "needs torch>=3",
    ),
    "conda's bound": (
        [
            torch("2.13.0", installer="conda"),
            conda("pytorch-2.13.0-cpu_0 conda-forge", "mkl-2024.2.2-0 conda-forge", depends=["mkl >=2026,<2027.0a0"]),
            stages({"import": OSError("libmkl_intel_lp64.so.3: cannot open shared object file")}),
        ],
        "dependency-mismatch",
        "error",
        'conda install -y -p /venv -c conda-forge "mkl>=2026,<2027.0a0" pytorch==2.13.0',
        "but 2024.2.2 is",
    ),
    "a uv project": ([OLD_SYMPY, UV_PROJECT], "dependency-mismatch", "warning", 'uv add "sympy>=1.13.3"', "sympy"),
    "a uv project elsewhere": (
        [OLD_SYMPY, UV_PROJECT, {"cwd": "/tmp"}],
        "dependency-mismatch",
        "warning",
        'uv add --project /proj "sympy>=1.13.3"',
        "sympy",
    ),
    "an extension that no table names": ([torch(), STALE], "extension-mismatch", "warning", None, "the other C++ ABI"),
    "an extension from a folder": (
        [
            torch(),
            STALE,
            files({f"{SITE}/fastops-0.1.dist-info/direct_url.json": '{"dir_info": {}, "url": "file:///src/ops"}'}),
            files({"/src/ops/setup.py": ""}),
        ],
        "extension-mismatch",
        "warning",
        f"{INSTALL} --force-reinstall --no-deps --no-build-isolation --no-cache-dir /src/ops",
        "fastops 0.1 was built for another torch",
    ),
    "an extension that hides its failure": (
        [
            torch(),
            LIBTORCH,
            extension(
                "xformers", "0.0.28", ["torch==2.5.1"], error=OSError("libcudart.so.12: cannot open shared object")
            ),
            files({f"{SITE}/xformers/_C.so": compiled(LACKS, links=["libcudart.so.12"])}),
        ],
        "extension-load-failed",
        "error",
        None,
        "built for another torch: 2.5.1 for CUDA 12",
    ),
    "a wheel off the loader's path": (
        [
            torch(libraries={"torch/lib/libtorch.so": linked(["libfast.so.2"])}),
            dist("fast", "2", libraries={"fast/lib/libfast.so.2": "x"}),
            stages({"import": ImportError("libfast.so.2: cannot open shared object file")}),
        ],
        "library-missing",
        "error",
        f"export LD_LIBRARY_PATH={SITE}/fast/lib",
        "libfast.so.2 cannot be found, and libtorch.so of torch needs it",
    ),
    "a DLL that another one needs": (
        [
            WINDOWS,
            SYSTEM32,
            torch("2.4.0+cpu", listed="2.4.0", libraries={**DLLS, "torch/lib/asmjit.dll": dll("libomp140.x86_64.dll")}),
            stages({"import": DLL_ERROR}),
        ],
        "library-missing",
        "error",
        f"{INSTALL} torch==2.4.1",
        "libomp140.x86_64.dll cannot be found, and asmjit.dll of torch needs it.",
    ),
    "MKL": (
        [
            torch("2.3.1", installer="conda"),
            conda("pytorch-2.3.1-cpu_0 pytorch", "mkl-2025.0-0 conda-forge"),
            stages({"import": ImportError("libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent")}),
        ],
        "library-conflict",
        "error",
        "conda install -y -p /venv -c pytorch mkl==2024.0.0 pytorch==2.3.1",
        "MKL is too new",
    ),
    "a wheel for another Python": (
        [torch(), files({f"{SITE}/torch/_C.cpython-311-x86_64-linux-gnu.so": ""}), stages({"import": ImportError("")})],
        "wrong-python",
        "error",
        None,
        "installed for Python 3.11, and this is Python 3.12",
    ),
    "a base that was upgraded": (
        [PIP, files({"/venv/lib/python3.11/site-packages/torch/version.py": "__version__ = '2.14.1+cpu'"})],
        "wrong-python",
        "warning",
        f"{INSTALL} {TORCH_PIN} --index-url https://download.pytorch.org/whl/cpu",
        "base has become 3.12",
    ),
    "an environment that was moved": (
        [PIP, {"base_prefix": "/venv"}, variables(VIRTUAL_ENV="/old/e"), files({"/proj/e/bin/activate": "V=/old/e\n"})],
        "wrong-python",
        "warning",
        "/proj/e/bin/python -m venv --without-pip /proj/e && . /proj/e/bin/activate",
        "was moved to /proj/e",
    ),
    "random.py": (
        [torch(), MODULES, files({"/proj/random.py": ""})],
        "module-shadowed",
        "error",
        "mv -n /proj/random.py /proj/my_random.py",
        "in place of the module random",
    ),
    "a package called numpy": (
        [torch(), MODULES, files({"/proj/numpy/__init__.py": ""})],
        "module-shadowed",
        "error",
        None,
        "/proj/numpy is imported",
    ),
    "one variable of three": (
        [torch(), fails_with("TORCH_LOGS", ValueError("no")), variables(TORCH_LOGS="1", OMP_X="2", TORCH_HOME="/t")],
        "bad-variable",
        "error",
        "unset TORCH_LOGS",
        "torch fails with TORCH_LOGS=1, and works without it.",
    ),
    "NumPy's library gone": (
        [
            torch(),
            gone(dist("numpy", "2.4.6", libraries={"numpy.libs/libblas.so": "x"}), "numpy.libs/libblas.so"),
            stages({"Tensor.numpy()": ImportError("libblas.so: cannot open shared object file")}),
        ],
        "install-damaged",
        "error",
        f"{INSTALL} --force-reinstall --no-deps numpy==2.4.6",
        "libblas.so of numpy is gone",
    ),
    "a module gone": (
        [
            gone(torch(libraries={"torchgen/__init__.py": "x", "torchgen/model.py": "x"}), "torchgen/model.py"),
            stages({"import": ModuleNotFoundError("No module named 'torchgen.model'")}),
        ],
        "install-damaged",
        "error",
        f"{INSTALL} --force-reinstall --no-deps {TORCH_PIN} --index-url https://download.pytorch.org/whl/cpu",
        "torchgen/model.py of torch is gone",
    ),
    "a wrong sum": (
        [torch(), stages({"ones(2).sum()": ArithmeticError("1 + 1 gave 3")})],
        "torch-call-failed",
        "error",
        None,
        "1 + 1 gave 3",
    ),
}
SOUND = {
    "other packages' quarrels": [torch(), dist("flask", "3", ["click>=9"]), dist("click", "8")],
    "a bound in another package's extra": [torch(), dist("safetensors", "1", ['torch>=3; extra == "torch"'])],
    "what was left out on purpose": [torch(requires=["triton==3.8"]), dist("peft", "0.2", ["torch", "rich>=1"])],
    "a torch from source": [torch("2.6.0a0+git1"), dist("peft", "0.2", ["torch>=2.6"])],
    "a bound for another system": [torch(requires=['sympy>9; sys_platform == "win32"']), dist("sympy", "1.9")],
    "an extension that fits": [torch(), fastops(compiled(HAS, "strlen", may_use=[LACKS]))],
    "symbols of its own other library": [torch(), fastops(compiled(LACKS), compiled(defines=[LACKS]))],
    "one library for each torch": [torch(), fastops(compiled(LACKS), compiled(LACKS + "2"))],
    "data, and a name that torch does not load": [
        torch(),
        MODULES,
        files({"/proj/random/a.csv": "", "/proj/b.py": ""}),
    ],
    "in site-packages itself": [torch(), MODULES, files({f"{SITE}/numpy/__init__.py": ""}), {"cwd": SITE}],
    "a torch without NumPy": [
        torch(),
        stages({"Tensor.numpy()": RuntimeError("PyTorch was compiled without NumPy support")}),
    ],
    "another environment is active": [torch(), variables(VIRTUAL_ENV="/gone")],
}


@pytest.mark.parametrize("case", BROKEN)
def test_the_cause_is_named_and_no_other(case):
    parts, cause, severity, command, words = BROKEN[case]
    found = findings(*parts)
    assert [name for name in found if name not in ("torch-import-failed", "torch-missing")] == [cause]
    assert (found[cause].severity, found[cause].command) == (severity, command)
    assert words in found[cause].message
    assert all(one.fix.startswith("mend the cause") for one in found.values() if one.id != cause)


@pytest.mark.parametrize("case", SOUND)
def test_near_misses(case):
    assert findings(*SOUND[case]) == {}


@pytest.mark.parametrize(
    ("place", "words"), [("/proj/.pixi/envs/default", "pixi"), ("/c/pypoetry/virtualenvs/a", "Poetry")]
)
def test_a_manager_that_would_undo_pip_is_named(place, words):
    finding = findings(OLD_SYMPY, {"prefix": place})["dependency-mismatch"]
    assert finding.command is None and words in finding.fix


def test_a_plain_run_imports_only_torch_and_suspects():
    host = DescribedHost(**combine(torch(), STALE, package("sound", "1", ["torch"], [compiled(HAS)])))
    env = collect(host, Options())
    assert sorted(host.children) == ["import fastops", "import torch"]
    assert env.extensions.endswith("; sound 1, fits this torch")


def test_a_stale_extension_is_an_error_once_somebody_needs_it():
    for options in (
        {"package": ["fastops"]},
        {"test": True},
        {"explain": traceback(f"OSError: {UNDEFINED}", "fastops")},
    ):
        assert findings(torch(), STALE, **options)["extension-mismatch"].severity == "error"


def test_a_system_library_has_its_supplier():
    cv2 = package("opencv-python", "4.9", libraries=[linked(["libGL.so.1"])], imports=NO_GL, module="cv2")
    found = findings(torch(), cv2, package=["opencv_python"])
    assert list(found) == ["library-missing", "extension-load-failed"]
    assert found["library-missing"].message == "libGL.so.1 cannot be found, and ops0.so of opencv-python needs it."
    assert "libgl1" in found["library-missing"].fix


def test_flash_attn_has_its_own_variable():
    flash = extension("flash_attn", "2.8", code=["sm_90"], library="../flash_attn_2_cuda.so")
    flash["files"][f"{SITE}/flash_attn_2_cuda.so"] = flash["files"].pop(f"{SITE}/flash_attn/../flash_attn_2_cuda.so")
    fix = findings(cuda_torch(sees=[device(*RTX_4090)]), flash)["extension-arch-missing"].fix
    assert fix.endswith('FLASH_ATTN_CUDA_ARCHS="89"')


def test_the_list_has_what_is_built_on_torch_and_what_a_finding_names():
    env = examine(OLD_SYMPY, dist("timm", "1.0", ["torch"]), dist("rich", "14"))
    assert env.pip_packages.split() == ["sympy==1.9", "timm==1.0", TORCH_PIN]
    assert env.distributions["rich"] == "14"


def test_the_install_line_claims_only_what_was_checked():
    assert examine(torch(requires=["triton"])).torch_install == "one copy, by pip; requirements met but for triton"
    assert examine(torch(installer="debian")).torch_install == "one copy, by debian"


def test_the_tools_that_torch_compile_needs():
    compiler = {"tools": {"g++ --version": "g++ (Ubuntu 13.3.0-6ubuntu2~24.04) 13.3.0\n"}}
    headers = files({"/usr/include/python3.12/Python.h": ""})
    assert examine(torch()).compile_tools == "g++ missing, Python.h missing, no triton"
    assert examine(torch(), compiler, headers, dist("triton", "3.8.0")).compile_tools == (
        "g++ 13.3.0, Python.h found, triton 3.8.0"
    )


def test_the_import_line_is_no_all_clear_beside_a_file_that_hides_a_module():
    assert examine(torch(), MODULES).torch_import == "ok"
    assert examine(torch(), MODULES, files({"/proj/random.py": "", "/proj/train.py": ""})).torch_import == (
        "ok, but it was tried without the working directory's random.py"
    )


def test_the_users_files_are_never_run(box):
    box.torch("import fractions")
    for name in ("fractions", "resource", "time", "os", "colorsys"):
        box.write(f"work/{name}.py", "open('../ran', 'w')")
    found = box.findings()
    assert found["module-shadowed"]["message"].count("is imported in place") == 1
    assert not (box.root / "ran").exists()


@pytest.mark.parametrize(("needed", "status"), [("torch_abs", "fits this torch"), ("torch_neg", "does not import")])
def test_a_symbol_whose_name_is_the_tail_of_another(needed, status):
    library = files({f"{SITE}/torch/lib/libtorch_cpu.so": linked(defines=["aoti_torch_abs", "torch_abs"])})
    env = examine(torch(), fastops(compiled(needed), imports=UNDEFINED), library)
    assert [one.status for one in env.extension_records] == [status]
