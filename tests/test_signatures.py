"""Each row of the table of vendors' messages has an example."""

import pytest
from described import findings_of

from collect_env import LIBRARY_SUPPLIERS, SIGNATURES, gist, parse_report, said, signature_name, supplier_of

ASKED_BY_NAME = {
    "no devices": "No devices were found",
    "nvidia-smi fails": "Unable to determine the device handle for GPU0",
    "wrong libcuda": "Error 803: system has unsupported display driver",
    "GPU warned of": "UserWarning: X1 with CUDA capability sm_120 is not compatible with the current PyTorch install",
    "code listed": "The current PyTorch install supports CUDA capabilities sm_80 sm_90.",
    "CUDA warned of": "UserWarning: CUDA initialization: Error 802",
    "torch withheld": "ModuleNotFoundError: import of torch halted; None in sys.modules",
    "lost module": "No module named 'triton.ops'",
    "lost name": "cannot import name 'a' from 'b.c'",
    "lost attribute": "module 'torch' has no attribute 'compiler'",
    "import fails": "ImportError: x",
    "loader": "libx.so: invalid",
    "DLL fails": "ImportError: DLL load failed while importing _C: Modul nicht gefunden",
    "DLL named": r'Error loading "C:\x\fbgemm.dll" or one of its dependencies',
    "path refused": "PermissionError: [Errno 13] Permission denied: '/cache/x'",
    "worker lost": "ncclSystemError: System call failed",
    "asks for a GPU": "RuntimeError: 0 active drivers ([]). There should only be one.",
    "GPU full": "CUDA error: out of memory",
    "cannot compile": "GPUTooOldForTriton: Found a GPU of capability 6.1",
}
NO_FAULT = {
    "TensorFlow's search": "Could not load dynamic library 'libx.so.1'; dlerror: libx.so.1: cannot open shared object",
    "built without NumPy": "RuntimeError: PyTorch was compiled without NumPy support",
    "own bug": "RuntimeError: mat1 and mat2 shapes cannot be multiplied (2x3 and 4x5)",
}
CANNOT_OPEN = "cannot open shared object file: No such file or directory"
BY_FINDING = {
    "driver-broken": {
        "driver half updated": "Failed to initialize NVML: Driver/library version mismatch",
        "driver not loaded": "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
    },
    "driver-too-old": {
        "driver too old": "The NVIDIA driver on your system is too old (found version 12020).",
        "PTX too new": "CUDA error: the provided PTX was compiled with an unsupported toolchain.",
    },
    "gpu-arch-unsupported": {"no code": "RuntimeError: HIP error: invalid device function"},
    "cpu-build-on-gpu": {"built without GPU": "AssertionError: Torch not compiled with CUDA enabled"},
    "gpu-unavailable": {
        "code 3": "CUDA driver initialization failed, you might not have a CUDA gpu.",
        "code 34": "Error 34: CUDA driver is a stub library",
        "code 46": "CUDA error: CUDA-capable device(s) is/are busy or unavailable",
        "code 101": "Error 101: invalid device ordinal",
        "code 304": "Error 304: OS call failed or operation not supported on this OS",
        "code 500": "Error 500: named symbol not found",
        "code 802": "Error 802: system not yet initialized",
        "code 803": "Error 803: system has unsupported display driver / cuda driver combination",
        "code 804": "Error 804: forward compatibility was attempted on non supported HW",
        "code 805": "Error 805: MPS client failed to connect",
        "code 999": "CUDA unknown error - this may be due to an incorrectly set up environment",
        "no driver": "RuntimeError: Found no NVIDIA driver on your system.",
        "no GPU": "RuntimeError: No CUDA GPUs are available",
        "no XPU": "XPU device count is zero!",
        "macOS too old": "RuntimeError: The MPS backend is supported on MacOS 14.0+.",
    },
    "dependency-mismatch": {
        "NumPy too old": "module compiled against API version 0x10 but this version of numpy is 0xe",
        "bound missed": "ImportError: a>=2 is required for a normal functioning of this module, but found a==1.",
    },
    "numpy-abi": {
        "built for NumPy 1": "ValueError: numpy.dtype size changed, may indicate binary incompatibility.",
        "no NumPy": "RuntimeError: Numpy is not available",
    },
    "companion-mismatch": {"companion": "RuntimeError: operator torchvision::nms does not exist"},
    "extension-mismatch": {"other torch": "ImportError: /x/ops.so: undefined symbol: _ZN2at4_ops5zeros4callEv"},
    "library-conflict": {
        "MKL too new": "ImportError: libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent",
        "other CUDA library": "ImportError: libtorch_cuda.so: undefined symbol: ncclCommResume",
        "other libtorch": "ImportError: /x/libtorch_python.so: undefined symbol: _ZN3c105ErrorD1Ev",
        "old libstdc++": "ImportError: libstdc++.so.6: version `GLIBCXX_3.4.30' not found",
        "old glibc": "ImportError: libc.so.6: version `GLIBC_2.32' not found",
        "two OpenMPs": "OMP: Error #15: Initializing libiomp5.dylib, but found libomp.dylib already initialized.",
        "old MSVC runtime": 'OSError: [WinError 1114] A DLL initialization routine failed. Error loading "c10.dll"',
        "static TLS": "ImportError: libgomp.so.1: cannot allocate memory in static TLS block",
        "executable stack": "ImportError: libtorch_cpu.so: cannot enable executable stack as shared object requires",
    },
    "install-damaged": {"broken library": "OSError: /x/libcublas.so.12: file too short"},
    "library-missing": {
        "no libcuda": f"ImportError: libcuda.so.1: {CANNOT_OPEN}",
        "library absent": f"ImportError: libGL.so.1: {CANNOT_OPEN}",
        "library not loaded": "Library not loaded: @rpath/libomp.dylib",
        "no FFmpeg": "RuntimeError: Could not load libtorchcodec. Likely causes:",
        "DLL absent": "OSError: [WinError 126] The specified module could not be found.",
    },
    "toolchain-missing": {
        "no Python.h": "main.c:5:10: fatal error: Python.h: No such file or directory",
        "no compiler": "RuntimeError: Failed to find C compiler. Please specify via CC environment variable.",
        "no triton": "RuntimeError: Cannot find a working triton installation.",
        "no nvcc": "OSError: CUDA_HOME environment variable is not set.",
        "no ninja": "RuntimeError: Ninja is required to load C++ extensions",
    },
    "toolkit-mismatch": {
        "compiler too new": "#error -- unsupported GNU version! gcc versions later than 13 are not supported!",
        "other toolkit": "The detected CUDA version (13.0) mismatches the version that was used to compile PyTorch",
        "toolkit lacks GPU": "nvcc fatal   : Unsupported gpu architecture 'compute_120'",
    },
    "shm-too-small": {"shm full": "RuntimeError: DataLoader worker (pid 7) is killed by signal: Bus error."},
    "wrong-python": {
        "no wheel": "ERROR: Could not find a version that satisfies the requirement torch (from versions: none)",
        "Python too new": "RuntimeError: Dynamo is not supported on Python 3.12+",
    },
    "torch-missing": {"no torch": "ModuleNotFoundError: No module named 'torch'"},
    "bad-variable": {"bad setting": "RuntimeError: Unrecognized CachingAllocator option: expandable"},
}
FAULTS = {name: (finding, line) for finding, rows in BY_FINDING.items() for name, line in rows.items()}


def test_no_row_lacks_an_example():
    assert {*ASKED_BY_NAME, *NO_FAULT, *FAULTS} == set(SIGNATURES)


@pytest.mark.parametrize("name", ASKED_BY_NAME)
def test_the_rows_that_are_asked_by_name(name):
    assert said(ASKED_BY_NAME[name], name)
    assert not said("All is well.", name)


@pytest.mark.parametrize("name", NO_FAULT)
def test_what_is_no_fault(name):
    assert signature_name(NO_FAULT[name]) == name
    assert findings_of(parse_report(f"RuntimeError: {NO_FAULT[name]}")) == {}


@pytest.mark.parametrize("name", FAULTS)
def test_the_line_alone_gives_its_finding(name):
    expected, line = FAULTS[name]
    found = findings_of(parse_report(line))
    assert (signature_name(line), list(found)) == (name, [expected])
    assert found[expected].severity == "error" and found[expected].fix
    assert line.rstrip(".")[-25:] in found[expected].message


@pytest.mark.parametrize(
    "line",
    [
        "ERROR: Could not find a version that satisfies the requirement torch==9.9 (from versions: 2.0.0)",
        "ERROR: No matching distribution found for torchfoo",
        "ModuleNotFoundError: No module named 'torch_geometric'",
        "ImportError: x.so: undefined symbol: my_own_function",
    ],
)
def test_near_misses(line):
    assert not signature_name(line)


def test_each_supplier_is_reached():
    libraries = """libomp140.x86_64.dll VCRUNTIME140_1.dll libcuda.so.1 libc10.so cudnn64_9.dll libcublas.so.12
    libamdhip64.so.6 libavutil.so.59 libmkl_rt.so.2 libGL.so.1 libglib-2.0.so.0 libgomp.so.1 libomp.dylib
    libopenblas.so.0 libmpi.so.40 libsox.so libsndfile.so.1 libpython3.8.so.1.0 libcurl.so.4"""
    assert list(map(supplier_of, libraries.split())) == list(LIBRARY_SUPPLIERS.values())


def test_no_fix_has_the_marks_that_end_one_in_a_text_report():
    fixes = [words for row in SIGNATURES.values() for words in (row.fix, row.on_windows)]
    assert [words for words in [*fixes, *LIBRARY_SUPPLIERS.values()] if ": " in words or ". " in words] == []


def test_a_long_error_keeps_its_start_its_end_and_its_meaning():
    advice = "Please read this advice.\n" * 50
    short = gist(f"CppCompileError: it failed\n{advice}fatal error: Python.h: No such file\n{advice}The end.")
    assert short == "CppCompileError: it failed ... fatal error: Python.h: No such file ... The end."
    assert gist("Error: " + "word " * 500 + "the cause").endswith("word the cause")
