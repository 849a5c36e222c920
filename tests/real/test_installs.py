"""Real installs that are broken on purpose, and mended by the command that the report prints."""

import shutil

import pytest

from real.environments import ON_ANY_MACHINE, base, call, cases, site_packages, unpacked

pytestmark = pytest.mark.real
WORKS = "import torch; torch.ones(1).numpy(); torch.backends.cudnn.version()"


def replace(requirement):
    return lambda it: it.pip("install", "--no-deps", "--no-compile", requirement)


def remove(*patterns):
    return lambda it: it.remove(*patterns)


def point(variable, requirement, path):
    return lambda it: it.variables.update({variable: f"{unpacked(requirement)}/{path}"})


def cut_short(path):
    def cut(it):
        with open(it.site / path, "rb") as library:
            head = library.read(5_000_000)
        it.remove(path)
        (it.site / path).write_bytes(head)

    return cut


def other_libtorch(it):
    it.variables["LD_LIBRARY_PATH"] = f"{it.work}:{site_packages(base('cuda'))}/torch/lib"


def shadow(it):
    (it.work / "torch.py").write_text("open('RAN', 'w')")


def stale_record(it):
    shutil.copytree(site_packages(base("old")) / "torch-2.2.2.dist-info", it.site / "torch-2.2.2.dist-info")


def other_torch(it):
    (it.folder / "other").mkdir()
    call("cp", "-al", site_packages(base("cpu")) / "torch", it.folder / "other")
    it.variables["PYTHONPATH"] = str(it.folder / "other")


def foreign_pip(it):
    it.remove("torch*", "functorch")
    (it.prefix / "bin/pip").symlink_to(base("cpu") / "bin/pip")


OLD_CUDNN, OLD_JITLINK = "nvidia-cudnn-cu13==9.13.0.50", "nvidia-nvjitlink-cu12==12.0.76"
MENDED_BY_THE_FIX = {
    "NumPy 2": ("old", replace("numpy>=2"), "numpy-abi"),
    "cuDNN uninstalled": ("cuda", remove("nvidia/cudnn", "nvidia_cudnn_cu13-*"), "cuda-libs-mismatch"),
    "NCCL too old": ("cuda", replace("nvidia-nccl-cu13==2.27.7"), "cuda-libs-mismatch"),
    "cuFFT uninstalled": ("cuda", remove("nvidia/cu13/lib/libcufft*", "nvidia_cufft-*"), "cuda-libs-mismatch"),
    "cuDNN's files gone": ("cuda", remove("nvidia/cudnn/lib"), "install-damaged"),
    "NCCL overwritten": ("cuda", replace("nvidia-nccl-cu12==2.19.3"), "install-damaged"),
    "cuRAND cut short": ("cuda", cut_short("nvidia/cu13/lib/libcurand.so.10"), "install-damaged"),
    "cuDNN preloaded": ("cuda", point("LD_PRELOAD", OLD_CUDNN, "nvidia/cudnn/lib/libcudnn.so.9"), "library-override"),
    "nvJitLink on the path": ("old", point("LD_LIBRARY_PATH", OLD_JITLINK, "nvidia/nvjitlink/lib"), "library-override"),
    "another libtorch on the path": ("cpu", other_libtorch, "library-override"),
    "torchvision too old": ("cuda", replace("torchvision==0.28.0"), "companion-mismatch"),
    "torchvision's library gone": ("cuda", remove("torchvision/_C_stable.so"), "extension-load-failed"),
    "a dependency uninstalled": ("cpu", remove("typing_extensions*"), "torch-import-failed"),
    "torch.py": ("cpu", shadow, "torch-shadowed"),
    "two records": ("cpu", stale_record, "duplicate-install"),
    "another torch on PYTHONPATH": ("cuda", other_torch, "duplicate-install"),
}
CPU_INDEX = "--index-url https://download.pytorch.org/whl/cpu"
NOT_MENDED_HERE = {  # their fixes need PyTorch's own index, or gigabytes
    "torchvision's version": (
        replace("torchvision==0.29.1"),
        ["companion-mismatch"],
        f"torchvision==0.28.0+cpu {CPU_INDEX}",
    ),
    "torchvision's flavour": (
        replace("torchvision==0.28.0"),
        ["companion-mismatch"],
        f"torchvision==0.28.0+cpu {CPU_INDEX}",
    ),
    "libtorch cut short": (
        cut_short("torch/lib/libtorch_cpu.so"),
        ["install-damaged", "torch-import-failed"],
        f"torch==2.13.0+cpu {CPU_INDEX}",
    ),
    "the pip of another Python": (foreign_pip, ["torch-missing", "pip-mismatch"], "python -m pip install torch"),
}
HEALTHY = {
    "torch 2.16 and its companions": ("new", lambda it: None),
    "a big stack": ("stack", lambda it: None),
    "without pip": ("cuda", remove("pip", "pip-*")),
    "torchaudio, whose optional libraries do not load": ("old", replace("torchaudio==2.2.2")),
    "an old cuDNN that torch does not load": ("cuda", point("LD_LIBRARY_PATH", OLD_CUDNN, "nvidia/cudnn/lib")),
    "a data folder": ("cpu", lambda it: (it.work / "torch").mkdir()),
    "inside site-packages": ("cpu", lambda it: setattr(it, "work", it.site)),
}


@pytest.mark.parametrize(
    "case",
    cases(
        MENDED_BY_THE_FIX,
        "NCCL too old",
        "nvJitLink on the path",
        "torchvision too old",
        "two records",
    ),
)
def test_the_printed_fix_mends_the_install(install, case):
    name, damage, cause = MENDED_BY_THE_FIX[case]
    it = install(name)
    damage(it)
    _, findings = it.report(*ON_ANY_MACHINE)
    if damage is other_torch:  # torchvision was made for the hidden one
        assert cause in findings.pop("extension-load-failed")["fix"]
    assert set(findings) - {"torch-import-failed"} == {cause} - {"torch-import-failed"}
    assert not (it.work / "RAN").exists()
    it.paste(findings[cause]["command"])
    it.shell(f"python -c '{WORKS}'" + (" && python -c 'import torchvision.ops'" if name == "cuda" else ""))
    assert it.report(*ON_ANY_MACHINE)[1] == {}


@pytest.mark.parametrize("case", cases(NOT_MENDED_HERE, "libtorch cut short"))
def test_the_cause_is_named(install, case):
    damage, expected, command = NOT_MENDED_HERE[case]
    it = install("cpu")
    damage(it)
    _, findings = it.report(*ON_ANY_MACHINE)
    assert list(findings) == expected
    assert command in findings[expected[0]]["command"]


@pytest.mark.parametrize("case", cases(HEALTHY, "without pip"))
def test_no_false_alarm(install, case):
    name, change = HEALTHY[case]
    it = install(name)
    change(it)
    env, findings = it.report(*ON_ANY_MACHINE)
    assert (env["torch_import"], findings) == ("ok", {})
    assert "[" not in env["pip_packages"] and "torch==" in env["pip_packages"]


def test_the_gpu_code_of_an_extension_that_nvcc_built(install, require):
    it = install("cuda")
    (it.work / "kernels").mkdir()
    (it.work / "kernels/__init__.py").touch()
    (it.work / "kernel.cu").write_text('__global__ void k() {} extern "C" void launch() { k<<<1,1>>>(); }')
    targets = ["arch=compute_75,code=sm_75", "arch=compute_90a,code=sm_90a", "arch=compute_80,code=compute_80"]
    flags = [word for target in targets for word in ("-gencode", target)]
    nvcc = require(shutil.which("nvcc"), "nvcc")
    call(nvcc, "-shared", "-Xcompiler", "-fPIC", *flags, "kernel.cu", "-o", "kernels/_C.so", cwd=it.work)
    env, _ = it.report("--package", "kernels")
    assert env["extension_records"][-1]["archs"] == "sm_75 sm_90a compute_80"
