"""Each row of the table of vendors' messages has an example, and a near miss that must give nothing."""

import pytest
from described import findings_of

from collect_env import LIBRARY_SUPPLIERS, PHRASES, SIGNATURES, gist, meaning_of, parse_report, said, supplier_of

PHRASE_EXAMPLES = {
    "no devices": "No devices were found",
    "nvidia-smi fails": "Unable to determine the device handle for GPU0",
    "driver's CUDA": "The NVIDIA driver on your system is too old (found version 12020).",
    "GPU warned of": "UserWarning: X1 with CUDA capability sm_120 is not compatible with the current PyTorch install",
    "code listed": "The current PyTorch install supports CUDA capabilities sm_80 sm_90.",
    "CUDA warned of": "UserWarning: CUDA initialization: Error 802",
    "torch withheld": "ModuleNotFoundError: import of torch halted; None in sys.modules",
    "lost module": "No module named 'triton.ops'",
    "lost name": "cannot import name 'a' from 'b.c'",
    "lost attribute": "module 'torch' has no attribute 'compiler'",
    "lost from NumPy": "AttributeError: `np.NaN` was removed in the NumPy 2.0 release.",
    "import fails": "ImportError: x",
    "loader": "libx.so: invalid",
    "DLL named": r'Error loading "C:\x\fbgemm.dll" or one of its dependencies',
    "path refused": "PermissionError: [Errno 13] Permission denied: '/cache/x'",
    "no such command": "job.sh: line 1: torchrun: command not found",
    "disk full": "OSError: [Errno 28] No space left on device",
    "worker lost": "ncclSystemError: System call failed",
    "triton's build": "Command '['cl.EXE', 'main.c', '/Itriton']' returned non-zero exit status 2.",
    "asks for a GPU": "RuntimeError: 0 active drivers ([]). There should only be one.",
    "GPU full": "CUDA error: out of memory",
    "cannot compile": "GPUTooOldForTriton: Found a GPU of capability 6.1",
}
NO_FAULTS = [
    "Could not load dynamic library 'libx.so.1'; dlerror: libx.so.1: cannot open shared object",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
]
# Under each finding: an example, and below it a near miss.
TABLE = r"""
driver-broken
  Failed to initialize NVML: Driver/library version mismatch
  Driver/library version: 580
  NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.
  The job has failed because of NVIDIA-SMI
driver-too-old
  The NVIDIA driver on your system is too old (found version 12020).
  The ODBC driver on your system is too old
  CUDA error: the provided PTX was compiled with an unsupported toolchain.
  This crate was compiled with an unsupported toolchain
gpu-arch-unsupported
  HIP error: device kernel image is invalid
  The Linux kernel image is invalid
cpu-build-on-gpu
  Torch not compiled with CUDA enabled
  OpenCV not compiled with CUDA enabled
gpu-unavailable
  CUDA driver initialization failed, you might not have a CUDA gpu.
  Error 33: initialization error
  Error 34: CUDA driver is a stub library
  [Errno 34] Error 34: Numerical result out of range
  CUDA error: CUDA-capable device(s) is/are busy or unavailable
  The camera device is busy or unavailable
  Error 101: invalid device ordinal
  Error 101: Switching Protocols
  CUDA error: invalid device ordinal
  Invalid device string: 'gpu'
  Error 304: OS call failed or operation not supported on this OS
  HTTP Error 304: Not Modified
  Error 500: named symbol not found
  HTTP Error 500: Internal Server Error
  Error 802: system not yet initialized
  The plugin system not yet initialized, Error 802
  Error 803: system has unsupported display driver / cuda driver combination
  API Error 803
  Error 804: forward compatibility was attempted on non supported HW
  API Error 804: quota
  Error 805: MPS client failed to connect
  Error 805: too many TIMESTAMPS
  CUDA unknown error - this may be due to an incorrectly set up environment
  HTTP Error 999: Request denied
  Found no NVIDIA driver on your system.
  Found no audio driver on your system.
  XPU device count is zero!
  Can't initialize Level Zero Sysman
  The MPS backend is supported on MacOS 14.0+.
  The MPS backend is supported here
  No CUDA GPUs are available
  No workers are available
feature-unsupported
  Output channels > 65536 not supported at the MPS device.
  Output channels > 4 not supported
  The operator 'aten::foo' is not currently implemented for the MPS device.
  This feature is not currently implemented
  BFloat16 is not supported on MPS
  Got unsupported ScalarType BFloat16
  use_libuv was requested but PyTorch was build without libuv support
  uvloop was built without libuv support
  Distributed package doesn't have NCCL built in
  Distributed package doesn't have a store
  _scaled_mm_out_cuda is not compiled for this platform.
  _scaled_mm: mat2 must be col_major
  "LayerNormKernelImpl" not implemented for 'Half'
  "mse_cpu" not implemented for 'Long'
  CUDA error: operation not supported
  [Errno 95] Operation not supported
  the process was killed by SIGILL
  CUDA error: an illegal instruction was encountered
dependency-mismatch
  module compiled against API version 0x10 but this version of numpy is 0xe
  compiled against API version 0x10 of the plugin
  Weights only load failed. This file can still be loaded
  Weights load failed
  Weights only load failed. Unsupported global: GLOBAL argparse.Namespace
  Unsupported global: GLOBAL argparse.Namespace
  train.py: error: unrecognized arguments: --local-rank=0
  train.py: error: unrecognized arguments: --locale
  a>=2 is required for a normal functioning of this module, but found a==1.
  A token is required for this module
bad-checkpoint
  Trying to load unsupported GLOBAL posix.system whose module posix is blocked.
  GLOBAL osprey.Model is unknown
  WeightsUnpickler error: Unsupported operand 118
  WeightsUnpickler error: Unsupported operand 1180
  _pickle.UnpicklingError: invalid load key, '<'.
  _pickle.UnpicklingError: invalid load key, 'x'.
numpy-abi
  numpy.dtype size changed, may indicate binary incompatibility.
  Please set the SCIPY_ARRAY_API=1 environment variable
  Numpy is not available
  Conversion to Numpy is not available for sparse data
companion-mismatch
  operator torchvision::nms does not exist
  operator myops::nms does not exist
extension-mismatch
  /x/ops.so: undefined symbol: _ZN2at4_ops5zeros4callEv
  [WinError 1272] Guest access is blocked
library-conflict
  libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent
  x.so: undefined symbol: my_own_function
  libtorch_cuda.so: undefined symbol: ncclCommResume
  x.so: undefined symbol: cublas_helper
  /x/libtorch_python.so: undefined symbol: _ZN3c105ErrorD1Ev
  /x/mylibtorch.so: undefined symbol: f
  libstdc++.so.6: version `GLIBCXX_3.4.30' not found
  version 'GLIBCXX' not found in the table
  libc.so.6: version `GLIBC_2.32' not found
  version 'v2.32' not found
  OMP: Error #15: Initializing libiomp5.dylib, but found libomp.dylib already initialized.
  OMP: Error #150: other
  [WinError 1114] A DLL initialization routine failed. Error loading "c10.dll"
  [WinError 11140] Other
  libgomp.so.1: cannot allocate memory in static TLS block
  cannot allocate memory for the TLS handshake
  libtorch_cpu.so: cannot enable executable stack as shared object requires
  cannot enable executable stack traces
install-damaged
  /x/libcublas.so.12: file too short
  weights.bin: file too short
library-missing
  libcuda.so.1: cannot open shared object file
  libcuda.so.1 was found
  libGL.so.1: cannot open shared object file
  a.wav: cannot open
  Library not loaded: @rpath/libomp.dylib
  Could not locate config.json
  Could not load libtorchcodec. Likely causes:
  Could not load the video
  [Errno 2] No such file or directory: 'ffmpeg'
  [Errno 2] No such file or directory: 'ffmpeg.log'
  ImportError: DLL load failed while importing _C: Modul nicht gefunden
  [WinError 1260] This program is blocked by group policy
toolchain-missing
  main.c:5:10: fatal error: Python.h: No such file or directory
  main.c:5:10: fatal error: IPython.h: No such file or directory
  Failed to find C compiler. Please specify via CC environment variable.
  No such file or directory: 'logs/acc'
  /tmp/comgr-bafe6d/input/naive_conv.cpp:39:10: fatal error: 'limits' file not found
  a.cpp:1:10: fatal error: 'mine.h' file not found
  Cannot find a working triton installation.
  No module named 'tritonclient'
  CUDA_HOME environment variable is not set.
  MYCUDA_HOME environment variable is not set.
  Ninja is required to load C++ extensions
  Ninja is required to build the docs
toolkit-mismatch
  #error -- unsupported GNU version! gcc versions later than 13 are not supported!
  unsupported GNU version of tar
  The detected CUDA version (13.0) mismatches the version that was used to compile PyTorch
  The detected schema version (13.0) mismatches
  nvcc fatal   : Unsupported gpu architecture 'compute_120'
  nvcc fatal   : No input files specified
shm-too-small
  [WinError 1455] The paging file is too small for this operation to complete.
  [WinError 145] The directory is not empty
  DataLoader worker (pid 7) is killed by signal: Bus error.
  DataLoader worker (pid 7) is killed by signal: Killed.
wrong-python
  ERROR: Could not find a version that satisfies the requirement torch (from versions: none)
  ERROR: No matching distribution found for torchfoo
  Dynamo is not supported on Python 3.12+
  DynamoDB is not supported on Python 2
  Failed to load PyTorch C extensions:
  Failed to load PyTorch checkpoint
torch-missing
  No module named 'torch'
  No module named 'torch_geometric'
bad-variable
  Invalid log settings: 1, must be a comma separated list
  Invalid log level: loud
  Unrecognized CachingAllocator option: expandable
  Unrecognized key 'lr' in config
  Bootstrap : no socket interface found
  no socket found
"""
FAULTS = []
for block in TABLE.strip().replace("\n  ", "\t").split("\n"):
    finding, *lines = block.split("\t")
    FAULTS += [(finding, line, miss) for line, miss in zip(lines[::2], lines[1::2])]


def test_no_row_lacks_an_example():
    lines = [*NO_FAULTS, *(line for _, line, _ in FAULTS)]
    assert sorted(meaning_of(line).pattern for line in lines) == sorted(row.pattern for row in SIGNATURES)
    assert set(PHRASE_EXAMPLES) == set(PHRASES)


@pytest.mark.parametrize("name", PHRASE_EXAMPLES)
def test_the_phrases(name):
    assert said(PHRASE_EXAMPLES[name], name) and not said("All is well.", name)


@pytest.mark.parametrize("line", NO_FAULTS)
def test_what_is_no_fault(line):
    assert findings_of(parse_report(f"RuntimeError: {line}")) == {}


@pytest.mark.parametrize(("expected", "line", "miss"), FAULTS, ids=[line[:50] for _, line, _ in FAULTS])
def test_the_line_alone_gives_its_finding_and_its_near_miss_none(expected, line, miss):
    (found,) = findings_of(parse_report(line)).values()
    assert (found.id, found.severity) == (expected, "error")
    assert found.fix and line.rstrip(".:")[-25:] in found.message
    assert findings_of(parse_report(f"RuntimeError: {miss}")) == {}


def test_each_supplier_is_reached():
    libraries = """libomp140.x86_64.dll VCRUNTIME140_1.dll libcuda.so.1 libc10.so libcusparseLt.so.0 cudnn64_9.dll
    libamdhip64.so.6 libavutil.so.59 libmkl_rt.so.2 libGL.so.1 libglib-2.0.so.0 libgomp.so.1 libomp.dylib
    libopenblas.so.0 libmpi.so.40 libsox.so libsndfile.so.1 libpython3.8.so.1.0 libcurl.so.4"""
    assert list(map(supplier_of, libraries.split())) == list(LIBRARY_SUPPLIERS.values())


def test_no_fix_has_the_marks_that_end_one_in_a_text_report():
    fixes = [words for row in SIGNATURES for words in (row.fix, row.on_windows)]
    assert [words for words in [*fixes, *LIBRARY_SUPPLIERS.values()] if ": " in words or ". " in words] == []


def test_a_long_error_keeps_its_start_its_end_and_its_meaning():
    advice = "Please read this advice.\n" * 50
    short = gist(f"CppCompileError: it failed\n{advice}fatal error: Python.h: No such file\n{advice}The end.")
    assert short == "CppCompileError: it failed ... fatal error: Python.h: No such file ... The end."
    assert gist("Error: " + "word " * 500 + "the cause").endswith("word the cause")
    assert meaning_of(gist("word " * 500 + "OMP: Error #15 " + "word " * 500)).finding == "library-conflict"


REFUSAL = (
    "_pickle.UnpicklingError: Weights only load failed. Re-running `torch.load` with `weights_only` set to `False` will"
    " likely succeed.\n\n{}\n\nCheck the documentation of torch.load to learn more."
)


@pytest.mark.parametrize(
    ("reason", "expected", "words"),
    [
        ("Trying to load unsupported GLOBAL nt.system whose module nt is blocked.", "bad-checkpoint", "unsafe"),
        ("\tWeightsUnpickler error: Unsupported global: GLOBAL builtins.exec was not an", "bad-checkpoint", "unsafe"),
        ("\tWeightsUnpickler error: Unsupported global: GLOBAL subprocess.Popen was not", "bad-checkpoint", "unsafe"),
        ("Please file an issue with this: WeightsUnpickler error: Unsupported operand 118", "bad-checkpoint", "LFS"),
        ("WeightsUnpickler error: \n\nUnsupported operand 60", "bad-checkpoint", "web page"),
        ("\tWeightsUnpickler error: Unsupported global: GLOBAL odd.run was not", "dependency-mismatch", "run code"),
    ],
)
def test_no_fix_lowers_the_guard_that_refused_a_checkpoint(reason, expected, words):
    (found,) = findings_of(parse_report(REFUSAL.format(reason))).values()
    assert (found.id, found.severity) == (expected, "error") and words in found.message
    assert "weights_only" not in found.message + found.fix and "add_safe_globals" not in found.fix
