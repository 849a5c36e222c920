"""Installs, sound and broken, that the tests of several findings share."""

from described import SITE, combine, traceback
from machines import SM_12, cuda_torch, device, dist, elf, extension, files, linked, nvidia, pci, stages, torch

CUDNN, LIBRARY = "nvidia/cudnn/lib/libcudnn.so.9", elf(padding=500)
PINS = ['nvidia-cudnn-cu13==9.24.0.43; platform_system == "Linux"', "nvidia-win==1; sys_platform == 'win32'"]
PINNED = cuda_torch(requires=PINS, listed="2.14.1")
CUDNN_WHEEL = dist("nvidia-cudnn-cu13", "9.24.0.43", libraries={CUDNN: LIBRARY})
CANNOT_OPEN = stages({"import": ImportError("libcudnn.so.9: cannot open shared object file")})
INSTALL = "python -m pip install"
FORCE = f"{INSTALL} --force-reinstall --no-deps"
INDEX = "--index-url https://download.pytorch.org/whl"


def cannot_open(library):
    return stages({"import": ImportError(f"{library}: cannot open shared object file")})


def cudnn_is(content):
    return files({f"{SITE}/{CUDNN}": content})


def vision(version, requires=(), **more):
    return extension("torchvision", version, requires, **more)


WSL = {"kernel": "5.15.153.1-microsoft-standard-WSL2"}


def wheel(flavour, version="2.14.1", also=""):
    pins = f"torch=={version}+{flavour}" + (also and f" {also}+{flavour}")
    return f"python -m pip install {pins} --index-url https://download.pytorch.org/whl/{flavour}"


def new_python(version, flags=""):
    """The command for another Python, where uv is absent."""
    uv = f"{INSTALL} {flags}--target .uv-tool uv && ./.uv-tool/bin/uv"
    return f"{uv} venv --no-project --seed --python {version} .venv-{version}"


def working(build, *gpus, **driver):
    return [
        nvidia(*gpus, **driver),
        build,
        stages({"cuda.is_available()": True, "cuda.get_device_properties()": [device(*gpu) for gpu in gpus]}),
    ]


def cu126(version="2.14.1", archs=SM_12, **more):
    return cuda_torch(f"{version}+cu126", "12.6", archs, **more)


def cu132(version="2.16.0", **more):
    return cuda_torch(f"{version}+cu132", "13.2", **more)


ARC = combine(pci("0x8086", "0x030000", model="0xe20b"), files({"/dev/dri/renderD128": ""}))
TORCH_PIN = "torch==2.14.1+cpu"
HAS, LACKS = "_ZN3c105ErrorC2Ev", "_ZN3c108ListType3getESs"
LIBTORCH = files({f"{SITE}/torch/lib/libtorch_cpu.so": linked(defines=[HAS, "_ZN2at7__cxx111fEv"])})
OLD_SYMPY = combine(torch(requires=["sympy>=1.13.3"]), dist("sympy", "1.9"))
UV_PROJECT = {"prefix": "/proj/.venv", "files": {"/proj/uv.lock": ""}}


def package(name, version, requires=(), libraries=(), imports="1.0", module=None, **more):
    """A distribution with one module, which gives `imports` when it is imported."""
    module = module or name
    own = {f"{module}/__init__.py": "x", **{f"{module}/ops{n}.so": data for n, data in enumerate(libraries)}}
    return combine(
        dist(name, version, requires, own, **more), {"packages": {module: {"import": {}, "package": imports}}}
    )


def compiled(*needs, links=(), **more):
    return linked(["libc10.so", *links], needs, **more)


HUB = package("huggingface-hub", "0.36.2", module="huggingface_hub")
NO_DOWNLOAD = "ImportError: cannot import name 'cached_download' from 'huggingface_hub'"


def from_git(name, version):
    return files({f"{SITE}/{name}-{version}.dist-info/direct_url.json": '{"vcs_info": {}}'})


def project(text, **others):
    return files({"/proj/requirements.txt": text, **{f"/proj/{name}.txt": one for name, one in others.items()}})


def no_module(name, *through):
    return traceback(f"ModuleNotFoundError: No module named '{name}'", *through)


def at_odds(version):
    old, new = dist("old", "1", ["torch", "lib<4.40"]), dist("new", "1", ["torch", "lib>=4.50"])
    return [torch(), dist("lib", version), old, new]


NOT_COMPILED = "AssertionError: Torch not compiled with CUDA enabled"


def pip_build(name, version, *output, is_isolated=True):
    """pip's log of a build that failed."""
    lines = [f"Collecting {name}=={version}", f"  Downloading {name}-{version}.tar.gz (2 MB)"]
    if is_isolated:
        lines.append("  Installing build dependencies: started")
    lines += [
        "  error: subprocess-exited-with-error",
        f"  \xd7 Building wheel for {name} (pyproject.toml) did not run successfully.",
    ]
    lines += [f"      {line}" for text in output for line in text.splitlines()]
    lines += [
        "      [end of output]",
        f"  ERROR: Failed building wheel for {name}",
        f"ERROR: Could not build wheels for {name}",
    ]
    return "\n".join(lines) + "\n"


def uv_build(name, version, *output):
    lines = [
        f"error: Failed to build `{name}=={version}`",
        "  cause: The build backend returned an error",
        "    [stderr]",
    ]
    lines += [f"         {line}" for text in output for line in text.splitlines()]
    return (
        "\n".join(lines).replace("/proj/", "/cache/uv/builds-v0/")
        + "\nhint: Build failures are common\nor see the docs\n"
    )
