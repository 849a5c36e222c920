#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Report this machine's PyTorch setup, and name what is wrong with it.

Run it with the Python that misbehaves: `python collect_env.py`. See --help for more.

It runs   this Python again, where a crash or a hang does no harm, and, where they exist: gcc, clang, cmake, the C++
          compiler (CXX, g++, clang++ or cl), nvcc, nvidia-smi, rocminfo, xpu-smi, lscpu, sw_vers, sysctl,
          system_profiler, musl's loader and taskkill. On Windows it runs no tool from the working directory.
It imports torch, which brings NumPy; each --package; and any package whose compiled code does not fit this torch. Of a
          few well-known extensions it loads one library. --explain adds the installed packages in the traceback.
It reads  package metadata, library headers, /proc, /sys, a few files in /etc, a few keys of Windows's registry, the
          names in the working directory, and an allow-list of variables.
It opens no network connection, writes no file but that of --output, takes no GPU memory and never runs a fix.
Only --test goes further: it uses the GPU, runs the code of each package that is built on torch, and writes temporary
files, which it removes.
It removes your home directory, user and host names, addresses, GPU UUIDs and credentials from all that it prints.

The sections come in the order that data flows, and each uses only those that are named beside it:

    Section      Its job                                                        Uses
    Model        SystemEnv, its records, and the template that prints it
    Host         The only code that runs a program or reads a file              Model, Child
    Child        What runs in another Python: imports, calls and --test's steps Model
    Knowledge    All that dates: wheels, drivers, GPU code, vendors' messages   Model
    Probes       Each asks the Host about one thing, and parses the answer      Model, Knowledge, Host
    Privacy      The gate that all text passes on its way into a report         Model, Knowledge
    Collect      Run the probes at once, and fill a SystemEnv                   all above
    Read-back    From a saved report or a log to a SystemEnv                    Model, Knowledge, Privacy
    Case         What a SystemEnv implies, whoever made it                      Model, Knowledge
    Fixes        A command for this installer and this shell                    Model, Knowledge, Case
    Rules        One function for each finding                                  the same, Fixes, Privacy
    Output       Text, Markdown, JSON and the diff                              Model, Knowledge, Case, Rules
    Interface    Upstream's Python names, and the command line                  all above
"""

CALLERS_NAMES = {**globals()}  # a notebook's variables, if this file was pasted there; the last lines give them back

import builtins
import os
import sys

for shadowed in CALLERS_NAMES.keys() & builtins.__dict__:  # a variable called `list` must not hide Python's own
    if not shadowed.startswith("_"):
        del globals()[shadowed]


def is_same_file(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except (OSError, ValueError):
        return False


def owns_process() -> bool:
    """Whether Python was started to run this file. A notebook or a debugger also calls it __main__, and lives on."""
    caller = sys._getframe(1).f_back
    while caller and "runpy" in caller.f_code.co_filename:  # python -m
        caller = caller.f_back
    return __name__ == "__main__" and caller is None


def is_local_folder(entry: str) -> bool:
    if os.path.exists(os.path.join(entry, "encodings")):  # the standard library itself
        return False
    folders = (os.curdir, os.path.dirname(globals().get("__file__", "")))
    return any(is_same_file(entry or os.curdir, folder) for folder in folders)


OWNS_PROCESS, STARTUP_PATH = owns_process(), sys.path[:]
if OWNS_PROCESS:  # a json.py in the working directory or beside this script must not stand in for Python's own
    sys.path[:] = [entry for entry in sys.path if not is_local_folder(entry)]

import argparse
import codecs
import collections
import contextlib
import errno
import functools
import importlib.machinery
import io
import itertools
import json
import marshal
import ntpath
import posixpath
import re
import selectors
import shutil
import signal
import stat
import struct
import subprocess
import threading
import time
from typing import Any, BinaryIO, Callable, Dict, Generic, Iterable, Iterator, List, Mapping, Match
from typing import NamedTuple, Optional, Sequence, Set, Tuple, TypeVar, Union

if sys.platform == "win32":
    import _winapi
    import ctypes
    import msvcrt
    import winreg
else:
    import resource

__version__ = "1.1.0"

# ---- Model: what a report holds, and the template that prints it ----------------------------------------------

SCHEMA = 1
DEFAULT_TIMEOUT, TEST_TIMEOUT = 60.0, 300.0
MIB = 1 << 20
NEVER = float("inf")
T = TypeVar("T")
Facts = Dict[str, Any]  # field: its value, or a Missing
Version = Tuple[int, ...]


class Stage:
    """What was being tried. The child announces each stage, then replies with what is noted here."""

    IMPORT = "import"  # what torch.version holds, and torch's file
    XNNPACK = "xnnpack"  # whether it is enabled
    ABI = "abi"  # whether it is the CXX11 one
    MAGMA = "magma"  # whether torch has it
    CONFIG = "__config__.show()"  # its text
    ARCHS = "archs"  # the GPU code in the build, in one string
    NCCL = "nccl"  # its version, as a list or a packed number
    CUDA_AVAILABLE = "cuda.is_available()"  # yes or no; a warning may say why not
    CUDA_DEVICES = "cuda.get_device_properties()"  # those of each GPU
    CUDA_INIT = "cuda.init()"  # nothing: it raises the reason why there is no GPU
    MODULE_LOADING = "module loading"  # CUDA_MODULE_LOADING, as torch left it
    CUDNN = "backends.cudnn.version()"  # a packed number
    CUDNN_AGAIN = "cudnn again"  # the same, since only the first call raises on a mismatch
    XPU_AVAILABLE = "xpu.is_available()"  # yes or no
    XPU_DEVICES = "xpu.get_device_properties()"  # those of each GPU
    XPU_INIT = "xpu.init()"  # nothing: it raises the reason why there is no GPU
    MPS_AVAILABLE = "backends.mps.is_available()"  # yes or no
    MPS_INIT = "mps"  # nothing: on a build with MPS, it raises the reason why there is no GPU
    SUM = "ones(2).sum()"  # nothing: it raises if the sum is wrong
    NUMPY = "Tensor.numpy()"  # nothing
    MODULES = "modules"  # the file of each top-level module that the import loaded, and that could be hidden
    MAPPED = "mapped"  # the paths of the libraries in the process
    LOAD = "load"  # nothing: it loads the library of the extension whose name follows
    PACKAGE = "package"  # the version of the package that it imports
    PADDLE = "paddle"  # the backend that PaddlePaddle was built for
    TEST = "test"  # why the step of --test was skipped, or nothing
    # The child knows these two as PACKAGE.
    SUSPECT = "suspect"  # the import of a package whose symbols do not fit torch
    EXAMINED = "examined"  # the import of a package for --test or --explain
    GIVEN = "given"  # no child's: an error that the user handed in


# A healthy torch answers these. In the others it may raise, being old or without a GPU, but it may not die or hang.
VITAL_STAGES = (
    Stage.IMPORT,
    Stage.CONFIG,
    Stage.CUDA_AVAILABLE,
    Stage.CUDA_DEVICES,
    Stage.CUDNN,
    Stage.XPU_AVAILABLE,
    Stage.XPU_DEVICES,
    Stage.MPS_AVAILABLE,
    Stage.SUM,
    Stage.NUMPY,
)
DRIVER_STAGES = (Stage.CUDA_AVAILABLE, Stage.CUDA_DEVICES, Stage.CUDA_INIT, Stage.XPU_AVAILABLE, Stage.XPU_DEVICES)
PACKAGE_STAGES = (Stage.LOAD, Stage.PACKAGE, Stage.PADDLE, Stage.SUSPECT, Stage.EXAMINED)


class Ending:
    RAISED = "raised"
    DIED = "died"
    TIMED_OUT = "timed out"


USERS_CODE = "__main__"  # among the packages of a Failure, any file that is not installed


class Failure(NamedTuple):
    """Something that was seen to fail."""

    stage: str = ""
    text: str = ""  # the vendor's words, which are the only prose that a rule may match
    packages: str = ""  # the modules that the traceback ran through, the innermost last
    ending: str = Ending.RAISED
    subject: str = ""  # the package that was tried, if it is not torch; or the step of --test


class Kind:
    """The kinds of Clue, each with what its subject and its detail are."""

    SHADOW = "shadow"  # the file that hides torch
    OTHER_PIP = "other-pip"  # nothing
    PYTHONPATH_COPY = "pythonpath-copy"  # the version of the hidden torch; what PYTHONPATH should be
    USER_SITE_COPY = "user-site-copy"  # the version of the hidden torch; the winner's metadata folder
    OTHER_COPY = "other-copy"  # the same two
    PIP_OVER_CONDA = "pip-over-conda"  # nothing
    STALE_RECORD = "stale-record"  # the metadata folder of a torch that is gone
    PIN = "pin"  # torch's requirement on a GPU wheel; that wheel's name
    REQUIREMENT = "requirement"  # torch's requirement on a module that is missing; its name
    CONFLICT = "conflict"  # a requirement that is not met; the distribution that declares it
    HIDDEN_MODULE = "hidden-module"  # the user's file that hides a module
    OTHER_PYTHON = "other-python"  # the version of a torch that was installed for another Python; that Python's
    MOVED_VENV = "moved-venv"  # the folder that it is in now, if that was found
    VARIABLE = "variable"  # one that something fails with; the Failure's subject
    DEAD_END = "dead-end"  # a variable that names a folder which is not there; a better value
    LOST_LIBRARY = "lost-library"  # its name; a folder off the loader's path that has it
    DAMAGE = "damage"  # name==version of the distribution; the one that overwrote its files
    OVERRIDE = "override"  # a variable of the loader; its value without the guilty entries
    NUMPY = "numpy"  # nothing; the text is torch's warning
    DRIVER = "driver"  # nothing; the text quotes nvidia-smi
    ROCMINFO = "rocminfo"  # nothing; the text quotes it
    NOT_PASSED_IN = "not-passed-in"  # nothing: a container sees a GPU on the bus, and no device node
    MASK = "mask"  # the variable that hides every GPU
    LOCKED_NODE = "kfd"  # the group that owns the device node


class Status:
    """How an Extension fared."""

    LOADS = "loads"
    FAILS = "does not load"
    ABSENT = "not found"
    FITS = "fits this torch"  # by its symbols; it was not imported
    UNFIT = "does not import"  # and its symbols do not fit torch
    FAILS_WHEN_EXAMINED = "fails to import"


FAILED_STATUS = {Stage.LOAD: Status.FAILS, Stage.SUSPECT: Status.UNFIT, Stage.EXAMINED: Status.FAILS_WHEN_EXAMINED}


class Gpu(NamedTuple):
    vendor: str = ""  # NVIDIA, AMD, Intel or Apple
    number: str = ""
    name: str = ""
    arch: str = ""  # sm_90 or gfx942
    memory: str = ""
    notes: str = ""


class Extension(NamedTuple):
    name: str = ""
    version: str = ""
    requires: str = ""  # its own requirement on torch, such as ==2.13.0
    archs: str = ""
    status: str = ""
    error: str = ""
    location: str = ""
    built_for: str = ""  # if its symbols do not fit this torch: "built for another torch", and what is known of it
    installer: str = ""
    source: str = ""  # the folder that pip built it from


class Clue(NamedTuple):
    """Something amiss that a probe saw. `text` is for people; a fix is made from `subject` and `detail`."""

    kind: str = ""
    text: str = ""
    subject: str = ""
    detail: str = ""


class Finding(NamedTuple):
    id: str = ""
    severity: str = ""
    message: str = ""
    fix: str = ""
    command: Optional[str] = None


class SystemEnv(NamedTuple):
    """One machine. A value that could not be had is None, with its reason in `missing`."""

    # The fields of torch.utils.collect_env, in its order.
    torch_version: Optional[str]
    is_debug_build: Optional[str]
    cuda_compiled_version: Optional[str]  # None without a reason: built without CUDA
    gcc_version: Optional[str]
    clang_version: Optional[str]
    cmake_version: Optional[str]
    os: Optional[str]
    libc_version: Optional[str]
    python_version: Optional[str]
    python_platform: Optional[str]
    is_cuda_available: Optional[str]
    cuda_runtime_version: Optional[str]
    cuda_module_loading: Optional[str]
    nvidia_driver_version: Optional[str]
    nvidia_gpu_models: Optional[str]
    cudnn_version: Optional[str]
    is_xpu_available: Optional[str]
    pip_version: Optional[str]
    pip_packages: Optional[str]
    conda_packages: Optional[str]
    hip_compiled_version: Optional[str]
    hip_runtime_version: Optional[str]
    miopen_runtime_version: Optional[str]
    caching_allocator_config: Optional[Mapping[str, str]]
    is_xnnpack_available: Optional[str]
    cpu_info: Optional[str]
    rocm_compiled_version: Optional[str] = "N/A"
    # The lines that this script adds.
    runs_in: Optional[str] = None
    msvc_version: Optional[str] = None
    python_executable: Optional[str] = None
    torch_location: Optional[str] = None
    torch_import: Optional[str] = None
    torch_install: Optional[str] = None
    torch_build: Optional[str] = None
    torch_cpu_libraries: Optional[str] = None
    torch_gpu_libraries: Optional[str] = None
    torch_gpu_architectures: Optional[str] = None
    torch_features: Optional[str] = None
    gpu_details: Optional[str] = None
    gpu_status: Optional[str] = None
    driver_cuda_version: Optional[str] = None
    amdgpu_driver_version: Optional[str] = None
    cuda_home: Optional[str] = None
    rocm_home: Optional[str] = None
    is_mps_available: Optional[str] = None
    extensions: Optional[str] = None
    paddle: Optional[str] = None
    environment_variables: Optional[Mapping[str, str]] = None
    details: str = ""  # what --verbose adds
    # What is behind those lines, as data for the rules. A pasted report has none of it.
    gpus: Optional[Sequence[Gpu]] = None
    torch_gpus: Sequence[Gpu] = ()
    extension_records: Optional[Sequence[Extension]] = None
    clues: Sequence[Clue] = ()
    python_command: Optional[str] = "python"
    installer: Optional[str] = "pip"  # pip, uv, ensurepip (pip is absent) or system (pip is not allowed)
    printed_findings: Optional[Sequence[Finding]] = None  # those of a text report that was read back
    ignored_findings: Sequence[str] = ()
    missing: Mapping[str, str] = {}
    failures: Optional[Sequence[Failure]] = None
    shell: Optional[str] = None  # the likely one: sh, powershell or cmd
    manager: Optional[str] = None  # what else looks after the environment: uv project, poetry, pixi, or a conda
    manager_folder: Optional[str] = None  # the project's, if it is not the working directory; or conda's prefix
    distributions: Optional[Mapping[str, str]] = None  # the version of every one
    module_owners: Optional[Mapping[str, str]] = None  # the distribution of each module that a failure names
    # More lines.
    script_version: Optional[str] = None
    compile_tools: Optional[str] = None
    tests: Optional[str] = None
    # What the user asked of this report.
    given_errors: Optional[Sequence[Failure]] = None  # None if no text was searched for any
    wanted_gpus: Optional[str] = None


env_info_fmt = """
PyTorch version: {torch_version}
Is debug build: {is_debug_build}
CUDA used to build PyTorch: {cuda_compiled_version}
ROCM used to build PyTorch: {hip_compiled_version}
ROCm SDK used to build PyTorch: {rocm_compiled_version}
HIP used to build PyTorch: {hip_compiled_version}

OS: {os}
GCC version: {gcc_version}
Clang version: {clang_version}
CMake version: {cmake_version}
Libc version: {libc_version}

Python version: {python_version}
Python platform: {python_platform}
Is CUDA available: {is_cuda_available}
CUDA runtime version: {cuda_runtime_version}
CUDA_MODULE_LOADING set to: {cuda_module_loading}
GPU models and configuration: {nvidia_gpu_models}
Nvidia driver version: {nvidia_driver_version}
cuDNN version: {cudnn_version}
Is XPU available: {is_xpu_available}
HIP runtime version: {hip_runtime_version}
MIOpen runtime version: {miopen_runtime_version}
Is XNNPACK available: {is_xnnpack_available}
Caching allocator config: {caching_allocator_config}

Report made by: {script_version}
Runs in: {runs_in}
MSVC version: {msvc_version}
Python executable: {python_executable}
PyTorch location: {torch_location}
PyTorch import: {torch_import}
PyTorch install: {torch_install}
PyTorch build: {torch_build}
PyTorch CPU libraries: {torch_cpu_libraries}
PyTorch GPU libraries: {torch_gpu_libraries}
PyTorch GPU architectures: {torch_gpu_architectures}
PyTorch features: {torch_features}
torch.compile tools: {compile_tools}
GPU details: {gpu_details}
GPU status: {gpu_status}
Driver supports CUDA up to: {driver_cuda_version}
amdgpu driver: {amdgpu_driver_version}
CUDA_HOME: {cuda_home}
ROCM_HOME: {rocm_home}
Is MPS available: {is_mps_available}
Extensions: {extensions}
PaddlePaddle: {paddle}
Environment variables: {environment_variables}
Tests: {tests}

CPU:
{cpu_info}

Versions of relevant libraries:
{pip_packages}
{conda_packages}
""".strip()

FIRST_LINE = "Collecting environment information..."
EVERY_DISTRIBUTION = "Every distribution"  # a title in what --verbose adds
LABEL_PAIRS = re.findall(r"^(.+):[ \n]\{(\w+)\}", env_info_fmt, re.M)
LABELS = {field: next(label for label, its_field in LABEL_PAIRS if its_field == field) for _, field in LABEL_PAIRS}

NOT_CONDA, NO_REASON, NOT_IN_REPORT = "not a conda environment", "no reason given", "not in the report"
NO_IMPORT, NOT_ASKED = "--no-import", "not asked"


class Options(NamedTuple):
    package: Sequence[str] = ()
    no_import: bool = False
    verbose: bool = False
    no_redact: bool = False
    test: bool = False
    given_errors: Optional[Sequence[Failure]] = None


# Sentences of ours that a Case reads back, from reports that hold no data behind their lines.
SENTENCES = {
    "torch failed": r"\A(?:ok, but (?:torch\.|the step ')(?P<stage>[^']{1,80}?)'? )?failed: (?P<text>.*)",
    "the process ended": r"\Athe process ",
    "the process timed out": r"\Athe process timed out",
    "own nvcc": r", nvcc (?P<version>[\d.]+)\)$",
    "torch sees": r"\Aok, torch sees (?P<count>\d{1,4})",
    "by uv": r"\Aone copy, by uv",
    "GPUs": r"\A(?:(?P<vendor>[A-Za-z]+) )?(?P<first>\d{1,3})(?:-(?P<last>\d{1,3}))?: (?P<facts>.*)",
    "extension": (
        r"\A(?P<name>[\w.]+)(?: (?P<version>[^\s,]+))?, (?P<status>[a-z ]*[a-z])(?: \((?P<note>.*)\))?"
        r"(?:, (?P<built_for>built for another torch[^,]*))?(?:, (?P<archs>(?:sm|compute)_[\w ]+))?"
    ),
    "test failed": r"\A(?P<step>[^:]{1,40}): failed in [\d.]+ s \((?P<text>.*)\)\Z",
    "shm": r"/dev/shm (?P<mib>\d{1,4}) MiB",
}
# The same for the clues, which the lines "PyTorch install" and "GPU status" hold between semicolons.
CLUE_SENTENCES = {
    Kind.SHADOW: r"(?P<subject>.+) is imported in place of PyTorch",
    Kind.OTHER_COPY: r"torch \S+ (?:in .+ wins over torch (?P<subject>\S+) in|wins, beside the records) .+",
    Kind.PIP_OVER_CONDA: r"pip and conda .+ both installed torch.+",
    Kind.STALE_RECORD: r"torch \S+ wins over \S+-info",
    Kind.PIN: r"torch needs (?P<subject>(?P<detail>(?:nvidia|cuda-toolkit|rocm|amd-torch)[\w.-]*)\S*), .+",
    Kind.REQUIREMENT: r"torch needs (?P<subject>(?P<detail>[\w.-]+)\S*), which is missing",
    Kind.CONFLICT: r"(?P<detail>[\w.-]+)(?: \S+)? needs (?P<subject>\S+), but \S+ is installed",
    Kind.HIDDEN_MODULE: r"(?P<subject>.+) is imported in place of the module .+",
    Kind.OTHER_PYTHON: r"torch (?P<subject>\S+) was installed for Python (?P<detail>\S+), .+",
    Kind.MOVED_VENV: r"the active environment .+",
    Kind.VARIABLE: r"torch fails with (?P<subject>\w+)=.*, and works without it",
    Kind.LOST_LIBRARY: r"(?P<subject>\S+) cannot be found.*",
    Kind.DAMAGE: r".+ of (?P<subject>\S+) (?:is|are) (?:gone|cut short|resized|overwritten by (?P<detail>\S+))",
    Kind.OVERRIDE: r"torch fails with (?P<detail>.+) in (?P<subject>LD_\w+), and works without it",
    Kind.DRIVER: r"nvidia-smi\b.+|an NVIDIA GPU is present, but .+",
    Kind.ROCMINFO: r"rocminfo .+",
    Kind.MASK: r"(?P<subject>\w+)='.*' hides every GPU",
    Kind.LOCKED_NODE: r"this user may not read and write .+",
}


class Missing(Exception):
    """Raised or returned in place of a value; its text is the reason."""


def assemble(facts: Mapping[str, Any]) -> SystemEnv:
    """Turns each Missing into None and a reason."""
    values: Dict[str, Any] = dict.fromkeys(SystemEnv._fields[:26])
    values.update(pip_version="pip3")
    values.update(facts)
    missing = {field: str(values[field]) for field in SystemEnv._fields if isinstance(values.get(field), Missing)}
    values.update(dict.fromkeys(missing), missing=missing)
    return SystemEnv(**values)


def find(pattern: str, text: Optional[str]) -> str:
    """The first group of the first match, or "". ^ and $ match at each line."""
    match = re.search(pattern, text or "", re.M)
    return (match.group(1) or "").strip() if match else ""


def numbers(text: Optional[str]) -> Version:
    """The leading numbers of a version: (2, 14, 1) for 2.14.1+cu130, and () for anything else."""
    return tuple(int(part) for part in find(r"\A(\d{1,9}(?:\.\d{1,9}){0,5})", text).split(".") if part)


def dotted(version: Iterable[object]) -> str:
    return ".".join(map(str, version))


def joined(parts: Iterable[Optional[str]], separator: str = ", ") -> str:
    return separator.join(part for part in parts if part)


def some(items: Sequence[str], most: int = 3, separator: str = "; ") -> str:
    return separator.join(items[:most]) + (f"{separator}and {len(items) - most} more" if len(items) > most else "")


def one_line(text: object, most: int = 400) -> str:
    """Cuts between words, since redaction would not know half a path or half a URL."""
    line = " ".join(str(text).split())
    return line if len(line) <= most else line[: most - 3].rpartition(" ")[0] + " ..."


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def size_text(size: float) -> str:
    gib = size / (1024 * MIB)
    return f"{size / MIB:.0f} MiB" if gib < 1 else f"{round(gib, 1 if gib < 10 else 0):g} GiB"


def package_key(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def first(values: Iterable[Optional[str]]) -> str:
    """The first that is not empty, or ""."""
    return next(filter(None, values), "")


def unique(values: Iterable[Optional[T]]) -> List[T]:
    return list(dict.fromkeys(filter(None, values)))


def file_name(path: str) -> str:
    """The last part of a path of any system."""
    return path.replace("\\", "/").rpartition("/")[2]


def key_values(text: str, separator: str = ":") -> Dict[str, str]:
    """The first value of each key, from lines of `key: value`."""
    pairs = (line.partition(separator) for line in reversed(text.splitlines()))
    return {key.strip(): value.strip() for key, found, value in pairs if found}


def internal_error(error: BaseException) -> str:
    return f"internal error: {type(error).__name__}: {one_line(error)}"


def stage_name(stage: str) -> str:
    return f"torch.{stage}" if "(" in stage else f"the step '{stage}'"


def describe_gpus(gpus: Sequence[Gpu], named_vendor: str) -> str:
    """Groups identical neighbours. GPUs of `named_vendor` have their names on another line."""
    groups = []
    for _, group in itertools.groupby(gpus, key=lambda gpu: gpu._replace(number="")):
        first, *rest = group
        span = first.number + (f"-{rest[-1].number}" if rest else "")
        facts = [first.arch, first.memory, first.notes]
        if first.vendor != named_vendor:
            span, facts = f"{first.vendor} {span}", [first.name, *facts]
        groups.append(f"{span}: {joined(facts) or 'no details known'}")
    return "; ".join(groups)


# ---- Host: the only code that touches the machine -------------------------------------------------------------

TOOL_ENCODING = "oem" if sys.platform == "win32" else "utf-8"


class Result(NamedTuple):
    code: Optional[int] = None  # None if it never started, or had to be killed
    out: str = ""
    err: str = ""
    problem: str = ""  # "" on success
    at_fault: bool = False  # the program itself failed, as opposed to being absent or denied its chance

    def complaint(self, name: str) -> str:
        words = one_line(" ".join((self.err.strip() or self.out.strip()).splitlines()[:3]), 200)
        return joined([f"{name} {self.problem or 'gave an unknown answer'}", words], ": ")


class Terms(NamedTuple):
    """On which a program is run."""

    feed: bytes = b""
    most_bytes: int = MIB // 2
    most_seconds: float = NEVER  # where it must leave time for others


USUAL_TERMS = Terms()
Command = Union[str, Sequence[str]]


def decode(data: bytearray) -> str:
    return data.decode(TOOL_ENCODING, "replace")


def get_platform() -> str:
    return find(r"\A(linux|win32|cygwin|darwin)", sys.platform) or sys.platform


def exit_problem(code: int) -> str:
    if code < 0:
        return "was killed by " + {known.value: known.name for known in signal.Signals}.get(-code, f"signal {-code}")
    if code > 0xFFFF:
        return f"died with status 0x{code:08X}"
    return f"exited with code {code}" if code else ""


if sys.platform == "win32":

    def readable(pipes: Iterable[int], seconds: float) -> List[int]:
        """The pipes that have data or are closed. Windows cannot wait for a pipe, so this polls."""
        ready = []
        for pipe in pipes:
            with contextlib.suppress(OSError):
                if not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(pipe))[0]:
                    continue
            ready.append(pipe)
        if not ready:
            time.sleep(seconds / 5)
        return ready

else:

    def readable(pipes: Iterable[int], seconds: float) -> List[int]:
        """The pipes that have data or are closed. It needs no thread, since threads may have run out."""
        with selectors.DefaultSelector() as selector:
            for pipe in pipes:
                selector.register(pipe, selectors.EVENT_READ)
            return [key.fd for key, _ in selector.select(seconds)]


def kill_tree(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        if sys.platform != "win32":
            os.killpg(process.pid, signal.SIGKILL)
        elif process.poll() is None:
            taskkill = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "taskkill.exe")
            quiet = subprocess.DEVNULL
            subprocess.run([taskkill, "/F", "/T", "/PID", str(process.pid)], stdout=quiet, stderr=quiet, timeout=0.3)
    with contextlib.suppress(OSError):
        process.kill()


def search_path() -> List[str]:
    """Python puts the script's folder first on the path, which the user's own programs will not have."""
    if not OWNS_PROCESS:
        return sys.path
    if sys.flags.isolated or getattr(sys.flags, "safe_path", False):
        return STARTUP_PATH
    return STARTUP_PATH[1:]


def is_python(executable: str) -> bool:
    """Under uWSGI or in a frozen program sys.executable is that program, which must not be started again."""
    if getattr(sys, "frozen", False):
        return False
    return OWNS_PROCESS or bool(re.search("(?i)python|pypy", file_name(executable)))


# Where the caller ignores SIGCHLD, the kernel throws exit codes away. This runs a command and prints its code.
RELAY = """
import signal, subprocess, sys
signal.signal(signal.SIGCHLD, signal.SIG_DFL)
try:
    code = subprocess.call(sys.argv[1:])
except OSError as error:
    code = 127
    sys.stderr.write(error.strerror)
sys.stderr.write("@@exit %d" % code)
"""


def relayed_result(result: Result) -> Result:
    err, mark, code = result.err.rpartition("@@exit ")
    if not mark or not re.fullmatch(r"-?\d+", code):
        return result
    return Result(int(code), result.out, err, exit_problem(int(code)), bool(int(code)))


class Host:
    """This machine, under one deadline. Tests hand the probes a described machine in its place."""

    def __init__(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.deadline = time.monotonic() + timeout
        self.timeout = timeout
        self.interrupted = False
        self.running: Dict[subprocess.Popen[bytes], str] = {}
        self.listings: Dict[str, Set[str]] = {}
        self.scratch: List[Tuple[str, List[str]]] = []  # folders to remove, each with the parents that were made for it
        self.platform = get_platform()
        self.environ = dict(os.environ)
        self.executable, self.prefix, self.base_prefix = sys.executable or "", sys.prefix, sys.base_prefix
        self.python_version = f"{sys.version} ({sys.maxsize.bit_length() + 1}-bit runtime)"
        self.is_python = is_python(self.executable)
        self.user_site = getattr(sys.modules.get("site"), "USER_SITE", None) or ""
        self.cwd = self.libc = ""
        with contextlib.suppress(OSError):
            self.cwd = os.getcwd()
        self.path = [os.path.join(self.cwd, entry) for entry in search_path() if entry and isinstance(entry, str)]
        self.user_id = getattr(os, "getuid", str)()
        self.cpu_count = self.usable_cpus = os.cpu_count() or 0
        if sys.platform == "win32":
            self.name, self.kernel = self.environ.get("COMPUTERNAME", ""), ""
            self.machine = self.environ.get("PROCESSOR_ARCHITECTURE", "")
        else:
            _, self.name, self.kernel, _, self.machine = os.uname()
            with contextlib.suppress(AttributeError, OSError, ValueError):
                self.usable_cpus = len(os.sched_getaffinity(0))
                self.libc = os.confstr("CS_GNU_LIBC_VERSION") or ""

    @property
    def paths(self) -> Any:
        """The module that knows this machine's flavour of paths."""
        return ntpath if self.platform == "win32" else posixpath

    def join(self, *parts: str) -> str:
        return str(self.paths.join(*parts))

    def parent(self, path: str, levels: int = 1) -> str:
        for _ in range(levels):
            path = self.paths.dirname(path)
        return path

    def entries_of(self, variable: str) -> List[str]:
        """Those of a variable such as PATH."""
        return self.environ.get(variable, "").split(self.paths.pathsep)

    def time_left(self) -> float:
        return self.deadline - time.monotonic()

    def out_of_time(self, limit: float = NEVER) -> str:
        return "was interrupted" if self.interrupted else f"timed out after {min(limit, self.timeout):g} s"

    def interrupt(self) -> None:
        self.interrupted, self.deadline = True, min(self.deadline, time.monotonic())

    def close(self) -> None:
        self.deadline = min(self.deadline, time.monotonic())
        for process in list(self.running):
            kill_tree(process)
        for folder, parents in reversed(self.scratch):
            shutil.rmtree(folder, ignore_errors=True)
            with contextlib.suppress(OSError):
                for parent in parents:
                    os.rmdir(parent)

    def scratch_folder(self, parent: str = "") -> str:
        """A new folder that `close` removes. In a parent of the user's choice, making it is left to who needs it."""
        temporary = first(map(self.environ.get, ("TMPDIR", "TEMP", "TMP"))) or "/tmp"  # tempfile would run a random.py
        if len(temporary) > 40 and self.is_usable("/tmp"):  # a DataLoader's sockets go there, and take 100 letters
            temporary = "/tmp"
        folder = os.path.join(self.cwd, parent or temporary, f"collect_env.{os.urandom(6).hex()}")
        above = (self.parent(folder, levels) for levels in range(1, 10))
        self.scratch.append((folder, [path for path in above if not self.exists(path)]))
        if not parent and self.time_left() > 0:
            os.makedirs(folder, 0o700)
        return folder

    def execute(self, command: Command, label: str, env: Mapping[str, str], terms: Terms = USUAL_TERMS) -> Result:
        """Runs a program until it ends or time is up, and leaves none of its processes behind."""
        if sys.platform != "win32" and signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN and self.is_python:
            words = ["/bin/sh", "-c", command] if isinstance(command, str) else command
            return relayed_result(self.spawn([self.executable, "-ISc", RELAY, *words], label, env, terms))
        return self.spawn(command, label, env, terms)

    def spawn(self, command: Command, label: str, env: Mapping[str, str], terms: Terms) -> Result:
        if self.time_left() <= 0:
            return Result(problem=f"was not started: the run {self.out_of_time()}")
        try:
            process = subprocess.Popen(
                command,
                shell=isinstance(command, str),  # only a caller of run() passes a string
                env=env,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except (OSError, ValueError) as error:
            return Result(problem=f"could not be started: {getattr(error, 'strerror', None) or error}")
        self.running[process] = label
        try:
            return self.drain(process, terms)
        finally:
            kill_tree(process)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
            del self.running[process]

    def drain(self, process: "subprocess.Popen[bytes]", terms: Terms) -> Result:
        assert process.stdin and process.stdout and process.stderr
        with contextlib.suppress(OSError), process.stdin:
            process.stdin.write(terms.feed)
        out, err = bytearray(), bytearray()
        most, until = terms.most_bytes, time.monotonic() + terms.most_seconds
        with process.stdout, process.stderr:
            pipes = {process.stdout.fileno(): out, process.stderr.fileno(): err}
            while time.monotonic() < min(self.deadline, until) and len(out) <= most and read_more(process, pipes):
                del err[: -most // 8]  # answers are at the start of stdout, and last words at the end of stderr
        if len(out) > most:
            return Result(None, decode(out[: out.rfind(b"\n", 0, most // 32) + 1]), "", "printed too much", True)
        code = process.poll()
        problem = self.out_of_time(terms.most_seconds) if code is None else exit_problem(code)
        return Result(code, decode(out), decode(err), problem, bool(problem) and not self.interrupted)

    def which(self, name: str, folders: Sequence[str] = ()) -> str:
        """Looks on PATH and then in `folders`. Relative entries are left out: they mean the working directory."""
        suffixes = (".exe", ".bat", ".cmd") if self.platform == "win32" else ("",)
        on_path = self.environ.get("PATH", self.paths.defpath).split(self.paths.pathsep)
        if name.lower().endswith(suffixes):
            suffixes = ("",)
        for folder, suffix in itertools.product([*on_path, *folders], suffixes):
            path = self.join(folder.strip('"'), name + suffix)
            if self.paths.isabs(path) and self.is_program(path):
                return path
        return ""

    def tool(self, name: str, *arguments: str, folders: Sequence[str] = ()) -> Result:
        path = self.which(name, folders)
        if not path:
            return Result(problem="not found")
        env = dict(self.environ, LC_ALL="C", PYTHONDONTWRITEBYTECODE="1", NoDefaultCurrentDirectoryInExePath="1")
        return self.execute([path, *arguments], file_name(name), env)

    def child(self, job: Dict[str, Any], env: Mapping[str, str]) -> Result:
        """Runs `child_main` in a new Python. It travels as bytecode because `python -` has no file to name."""
        if not self.is_python:
            return Result(problem=f"was not started: sys.executable is not a Python ({self.executable})")
        flags = {"-B": True, "-E": sys.flags.ignore_environment, "-s": sys.flags.no_user_site, "-S": sys.flags.no_site}
        start = "import marshal, sys; exec(marshal.load(sys.stdin.buffer))"
        command = [self.executable, *filter(flags.get, flags), "-c", start]
        stages = {name: value for name, value in vars(Stage).items() if name.isupper()}
        job = dict(job, deadline=time.time() + min(self.time_left(), job["seconds"]))
        feed = marshal.dumps(CHILD_START) + marshal.dumps((CHILD_CODE, stages, job))
        terms = Terms(feed, most_seconds=job["seconds"])
        return self.execute(command, job["label"], dict(env, CUDA_CACHE_DISABLE="1"), terms)

    def open(self, path: str) -> BinaryIO:
        """Regular files only: a pipe or a device could block for ever."""
        if not os.path.isfile(path):
            raise OSError(f"{path} is not a file")
        return open(path, "rb")

    def read(self, path: str, most: int = MIB) -> str:
        try:
            with self.open(path) as file:
                return file.read(most).decode("utf-8", "replace")
        except (OSError, ValueError):
            return ""

    def listdir(self, path: str) -> List[str]:
        try:
            return sorted(os.listdir(path))
        except (OSError, ValueError):
            return []

    def entries(self, folder: str) -> Set[str]:
        """The names in a folder of the search path, which are asked for many times."""
        if folder not in self.listings:
            self.listings[folder] = set(self.listdir(folder))
        return self.listings[folder]

    def stat(self, path: str) -> Optional[os.stat_result]:
        try:
            return os.stat(path)
        except (OSError, ValueError):
            return None

    def exists(self, *parts: str) -> bool:
        return self.stat(self.join(*parts)) is not None

    def is_gone(self, path: str) -> bool:
        """Known not to exist, as opposed to being out of this user's sight."""
        try:
            os.stat(path)
        except OSError as problem:
            return problem.errno in (errno.ENOENT, errno.ENOTDIR)
        return False

    def is_folder(self, path: str) -> bool:
        status = self.stat(path)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def is_program(self, path: str) -> bool:
        return os.path.isfile(path) and os.access(path, os.X_OK)

    def is_usable(self, path: str) -> bool:
        return os.access(path, os.R_OK | os.W_OK)

    def real(self, path: str) -> str:
        return os.path.normcase(os.path.realpath(path)) if os.path.isabs(path) else path

    def capacity(self, path: str) -> int:
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                volume = os.statvfs(path)
                return volume.f_blocks * volume.f_frsize
        return 0

    def hooked_module(self, name: str) -> str:
        """Where an import hook, such as an editable install's, finds a module that is not on the path."""
        hooks = [finder for finder in sys.meta_path if "PathFinder" not in repr(finder)]
        for hook in hooks:
            with contextlib.suppress(Exception):
                spec = hook.find_spec(name, None)
                if spec and spec.origin:
                    return os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin
        return ""

    def windows(self) -> Dict[str, Any]:
        """Asks Windows itself: wmic is gone from new releases, and PowerShell is slow."""
        facts: Dict[str, Any] = {}
        if sys.platform == "win32":
            version, kernel32 = sys.getwindowsversion(), ctypes.WinDLL("kernel32")
            memory = (ctypes.c_uint64 * 8)(64)  # a MEMORYSTATUSEX: its own size, then the total
            kernel32.GlobalMemoryStatusEx(memory)
            features = {"avx": 39, "avx2": 40, "avx512f": 41}
            facts.update(version=version[:3], client=version.product_type == 1, memory=memory[1])
            facts["features"] = [name for name in features if kernel32.IsProcessorFeaturePresent(features[name])]
        return facts

    def registry(self, key: str, name: str) -> str:
        """A value under HKEY_LOCAL_MACHINE, or ""."""
        if sys.platform == "win32":
            with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as opened:
                return str(winreg.QueryValueEx(opened, name)[0])
        return ""


def read_more(process: "subprocess.Popen[bytes]", pipes: Dict[int, bytearray]) -> bool:
    """Adds what has come to each pipe's buffer. False once the process has ended and its pipes are empty."""
    ended = process.poll() is not None
    if ended:
        kill_tree(process)  # a grandchild may still hold the pipes
    ready = readable(pipes, 0.05 if pipes and not ended else 0.001)
    for pipe in ready:
        chunk = os.read(pipe, 65536)
        pipes[pipe] += chunk
        if not chunk:
            del pipes[pipe]
    return bool(ready) or not ended


class Task(Generic[T]):
    """Work that is done once: in a thread if it was started, else by the first who needs its result."""

    def __init__(self, work: Callable[..., T], *arguments: Any, **keywords: Any) -> None:
        self.work = functools.partial(work, *arguments, **keywords)
        self.lock, self.done = threading.Lock(), threading.Event()
        self.error: Optional[Exception] = None
        self.started = False

    def start(self) -> "Task[T]":
        with contextlib.suppress(RuntimeError, MemoryError):  # no more threads are allowed
            threading.Thread(target=self.finish, daemon=True).start()
            self.started = True
        return self

    def finish(self) -> None:
        with self.lock:
            if not self.done.is_set():
                try:
                    self.value = self.work()
                except Exception as error:
                    self.error = error
                self.done.set()

    def result(self) -> T:
        self.finish()
        if self.error:
            raise self.error
        return self.value


# ---- Child: what runs in another Python, where a crash or a hang does no harm ---------------------------------

Ask = Callable[[str, Callable[[], Any]], Any]
CHILD_CODE: List[object] = []
# The functions below see each other, Stage and the modules named here, and nothing else of this file.
CHILD_START = """
code, stages, job = marshal.load(sys.stdin.buffer)
sys.path[:], job["at start"] = job["path"], set(sys.modules)
import contextlib, functools, importlib, json, os, time, types
Stage = types.SimpleNamespace(**stages)
globals().update({one.co_name: types.FunctionType(one, globals()) for one in code})
child_main(job)
"""


def in_child(function: Callable[..., T]) -> Callable[..., T]:
    CHILD_CODE.append(function.__code__)
    return function


@in_child
def child_main(job: Dict[str, Any]) -> None:
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever torch prints is not an answer
    ask = functools.partial(answer, channel)
    prepare_child(job["deadline"] - time.time())
    os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)  # with it, is_available() does not ask CUDA at all
    sys.path[:0] = job["checkout"]
    built = ask(Stage.IMPORT, lambda: import_torch(job["version_names"])) if job["torch"] else None
    if not built and (job["torch"] or job["shadow"]):  # a package must not run a torch.py in its place
        sys.modules["torch"] = None  # type: ignore[assignment]
    if job["package"]:
        question_package(ask, job["package"], job["folders"])
    elif job["step"] and built:
        ask(Stage.TEST, lambda: globals()[job["step"]](sys.modules["torch"], job["devices"]))
    else:
        question_install(ask, job, built)
    os._exit(0)  # tearing torch down is slow, and may hang


@in_child
def prepare_child(seconds: float) -> None:
    import faulthandler
    import gc

    gc.disable()  # collections take a good part of torch's import time
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetErrorMode(0x8003)  # a DLL that does not fit would open a dialog, and wait
    else:
        import resource
        import signal

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        del sys.modules["resource"]  # it must not pass for a module that torch loads
        signal.alarm(max(int(seconds), 0) + 3)  # in case the parent is killed outright
    with contextlib.suppress(Exception):
        faulthandler.enable()
        faulthandler.dump_traceback_later(seconds - 0.2)


@in_child
def answer(channel: Any, stage: str, question: Callable[[], Any]) -> Any:
    """Announces the stage first, so that the parent knows which one crashed or hung."""
    import warnings

    print("\n@@" + json.dumps({"stage": stage}), file=channel, flush=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            reply = {"value": question()}
        except BaseException as error:
            reply = describe_error(error)
    reply.update(stage=stage, warnings=[ends_of(str(warning.message), 2000) for warning in caught[:20]])
    print("\n@@" + json.dumps(reply, default=str), file=channel, flush=True)
    return reply.get("value")


@in_child
def question_install(ask: Ask, job: Mapping[str, Any], built: Optional[Mapping[str, Any]]) -> None:
    ask(Stage.MODULES, lambda: modules_loaded(job["at start"]))
    if not built:
        return
    question_torch(ask, built)
    if hasattr(sys.modules["torch"], "ones"):
        ask(Stage.SUM, small_sum)
        if job["numpy"]:
            ask(Stage.NUMPY, way_to_numpy)
    load_extensions(ask, job["libraries"])


@in_child
def modules_loaded(at_start: Set[str]) -> Dict[str, str]:
    files = {}
    for name, module in list(sys.modules.items()):
        origin = getattr(getattr(module, "__spec__", None), "origin", None) if "." not in name else None
        if isinstance(origin, str) and origin not in ("built-in", "frozen") and name not in at_start:
            files[name] = origin
    return files


@in_child
def small_sum() -> None:
    total = float(sys.modules["torch"].ones(2).sum())
    if total != 2:
        raise ArithmeticError(f"1 + 1 gave {total}")


@in_child
def way_to_numpy() -> None:
    importlib.import_module("numpy")  # its own error says more than torch's
    sys.modules["torch"].ones(1).numpy()


@in_child
def describe_error(error: BaseException) -> Dict[str, Any]:
    import traceback

    root = root_cause(error)
    text = ends_of(f"{type(error).__name__}: {error}", 20000)
    if str(root) not in text:
        text += "\nCaused by " + ends_of(f"{type(root).__name__}: {root}", 20000)
    frames = [*traceback.walk_tb(error.__traceback__), *traceback.walk_tb(root.__traceback__)]
    files = [frame.f_code.co_filename for frame, _ in frames[-200:]]
    return {
        "error": text,
        "trace": ends_of("".join(traceback.format_exception(type(error), error, error.__traceback__)), 50000),
        "files": [file for file in files if file != describe_error.__code__.co_filename],
    }


@in_child
def root_cause(error: BaseException) -> BaseException:
    for _ in range(10):
        earlier = error.__cause__ if error.__suppress_context__ else error.__context__
        error = earlier or error
    return error


@in_child
def ends_of(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return text[: most // 2].rpartition(" ")[0] + "\n...\n" + text[-most // 2 :].partition(" ")[2]


@in_child
def import_torch(version_names: Sequence[str]) -> Dict[str, Any]:
    module = importlib.import_module("torch")
    built = getattr(module, "version", None)
    facts = {name: getattr(built, name) for name in version_names if hasattr(built, name)}
    return dict(facts, __version__=str(module.__version__), __file__=module.__file__)


@in_child
def call(path: str) -> Any:
    """What `torch.<path>` holds or returns; None if this torch is too old to have it."""
    target: Any = sys.modules["torch"]
    for name in path.split("."):
        target = getattr(target, name, None)
    return target() if callable(target) else target


@in_child
def question_torch(ask: Ask, built: Mapping[str, Any]) -> None:
    """No call here creates a GPU context."""
    ask(Stage.XNNPACK, has_xnnpack)
    ask(Stage.ABI, lambda: call("_C._GLIBCXX_USE_CXX11_ABI"))
    ask(Stage.MAGMA, lambda: call("cuda.has_magma"))
    # From here on the driver is involved, and may crash or hang.
    ask(Stage.CONFIG, lambda: call("__config__.show") or call("_C._show_config"))
    question_cuda(ask, bool(built.get("cuda") or built.get("hip")))
    if ask(Stage.XPU_AVAILABLE, lambda: bool(call("xpu.is_available"))):
        ask(Stage.XPU_DEVICES, lambda: devices_of("xpu"))
    elif built.get("xpu"):
        ask(Stage.XPU_INIT, lambda: call("xpu.init"))
    if not ask(Stage.MPS_AVAILABLE, lambda: bool(call("backends.mps.is_available"))) and call("backends.mps.is_built"):
        ask(Stage.MPS_INIT, lambda: sys.modules["torch"].zeros(1, device="mps").numel())
    ask(Stage.MAPPED, mapped_libraries)


@in_child
def question_cuda(ask: Ask, is_gpu_build: bool) -> None:
    if is_gpu_build:
        ask(Stage.ARCHS, lambda: call("_C._cuda_getArchFlags") or " ".join(call("cuda.get_arch_list") or []))
        ask(Stage.NCCL, lambda: call("cuda.nccl.version"))
    if ask(Stage.CUDA_AVAILABLE, lambda: bool(call("cuda.is_available"))):
        ask(Stage.CUDA_DEVICES, lambda: devices_of("cuda"))
    elif is_gpu_build:
        ask(Stage.CUDA_INIT, lambda: call("cuda.init"))
    ask(Stage.MODULE_LOADING, lambda: os.environ.get("CUDA_MODULE_LOADING", ""))
    if is_gpu_build and not ask(Stage.CUDNN, lambda: call("backends.cudnn.version")):
        ask(Stage.CUDNN_AGAIN, lambda: call("backends.cudnn.version"))


@in_child
def device_count(backend: str) -> int:
    """Before CUDA is initialised, torch counts whole GPUs by NVML, of which a MIG host lets it use fewer."""
    call(f"{backend}.init")
    counts = [call(f"{backend}.device_count"), call(f"_C._{backend}_getDeviceCount")]
    return min((count for count in counts if isinstance(count, int)), default=0)


@in_child
def devices_of(backend: str) -> List[Dict[str, Any]]:
    names = ("name", "major", "minor", "total_memory", "gcnArchName", "driver_version")
    properties = getattr(getattr(sys.modules["torch"], backend), "get_device_properties", None)
    if not properties:
        return []
    devices = [properties(index) for index in range(device_count(backend))]
    return [{name: getattr(device, name, None) for name in names} for device in devices]


@in_child
def has_xnnpack() -> Any:
    with contextlib.suppress(ImportError):
        importlib.import_module("torch.backends.xnnpack")
    return call("backends.xnnpack.enabled")


@in_child
def mapped_libraries() -> List[str]:
    with open("/proc/self/maps", errors="replace") as maps:
        return sorted({line[line.find("/") :].strip() for line in maps if ".so" in line})


@in_child
def load_extensions(ask: Ask, libraries: Mapping[str, str]) -> None:
    for name, library in libraries.items():
        ask(f"{Stage.LOAD} {name}", functools.partial(load_extension, name, library))


@in_child
def load_extension(name: str, library: str) -> None:
    """Loading the library alone is quick, and shows the loader's error, which the package may hide."""
    import ctypes

    if not library:
        importlib.import_module(name)
        return
    with contextlib.suppress(OSError):
        ctypes.CDLL(library)
        return
    with contextlib.suppress(Exception):
        importlib.import_module(name)  # it may know where the library's dependencies are
    ctypes.CDLL(library)


@in_child
def question_package(ask: Ask, name: str, folders: List[str]) -> None:
    sys.path[:0] = folders
    ask(Stage.PACKAGE, lambda: str(getattr(importlib.import_module(name), "__version__", "")))
    if name == "paddle" and name in sys.modules:
        ask(Stage.PADDLE, lambda: paddle_backend(sys.modules[name]))


@in_child
def paddle_backend(paddle: Any) -> str:
    device = getattr(paddle, "device", None)
    for backend in ("ROCm", "CUDA", "XPU", "NPU"):  # ROCm first: its builds also say yes to CUDA
        for owner in (paddle, device):
            if getattr(owner, f"is_compiled_with_{backend.lower()}", bool)():
                return backend
    has_custom = getattr(device, "is_compiled_with_custom_device", None)
    return "NPU" if has_custom and has_custom("npu") else "CPU"


# ---- Child's steps of --test. Each raises if it fails, and returns a reason if it does not apply


@in_child
def expect_same(torch: Any, result: Any, expected: Any) -> None:
    """Loosely, since a GPU may round to fewer bits."""
    if not torch.allclose(result.cpu(), expected, rtol=0.02, atol=0.05):
        raise ArithmeticError(f"the result is off by {float((result.cpu() - expected).abs().max()):.3g}")


@in_child
def like_the_cpu(torch: Any, device: str, work: Callable[..., Any], *shapes: Sequence[int]) -> None:
    inputs = [torch.randn(*shape) for shape in shapes]
    expect_same(torch, work(*(tensor.to(device) for tensor in inputs)), work(*inputs))


@in_child
def step_training(torch: Any, _: Sequence[str]) -> None:
    model, losses = torch.nn.Linear(8, 1), []
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _step in range(2):
        optimizer.zero_grad()
        loss = (model(torch.ones(4, 8)) - 10).pow(2).mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    if not losses[1] < losses[0]:
        raise ArithmeticError(f"the loss did not fall: {losses}")


@in_child
def step_data_loader(torch: Any, _: Sequence[str]) -> None:
    """Two workers fetch two batches of 64 images ahead each, which takes 147 MiB of shared memory."""
    data = importlib.import_module("torch.utils.data")
    images = data.TensorDataset(torch.ones(1, 3, 224, 224).expand(256, -1, -1, -1))
    batches = list(data.DataLoader(images, batch_size=64, num_workers=2))
    expect_same(torch, torch.stack([batch[0][-1].mean() for batch in batches]), torch.ones(4))


@in_child
def step_compile(torch: Any, devices: Sequence[str]) -> str:
    if not hasattr(torch, "compile"):
        return "this torch has none"
    numbers = torch.randn(256)
    compiled = torch.compile(lambda tensor: tensor.sin() * 2 + 1)
    expect_same(torch, compiled(numbers.to(devices[0])), numbers.sin() * 2 + 1)
    return ""


@in_child
def step_matmul(torch: Any, devices: Sequence[str]) -> None:
    like_the_cpu(torch, devices[0], torch.matmul, (64, 64), (64, 64))


@in_child
def step_convolution(torch: Any, devices: Sequence[str]) -> None:
    like_the_cpu(torch, devices[0], torch.nn.functional.conv2d, (2, 8, 32, 32), (16, 8, 3, 3))


@in_child
def step_attention(torch: Any, devices: Sequence[str]) -> str:
    attention = getattr(torch.nn.functional, "scaled_dot_product_attention", None)
    if not attention:
        return "this torch has none"
    like_the_cpu(torch, devices[0], attention, *[(2, 4, 64, 64)] * 3)
    return ""


@in_child
def step_copy(torch: Any, devices: Sequence[str]) -> None:
    numbers = torch.randn(256, 256)
    for source, target in zip(devices, [*devices[1:], devices[0]]):
        expect_same(torch, numbers.to(source).to(target), numbers)


@in_child
def step_all_reduce(torch: Any, devices: Sequence[str]) -> str:
    """In one process, which needs no port to meet at."""
    nccl = importlib.import_module("torch.cuda.nccl")
    tensors = [torch.full((1024,), float(rank + 1)).to(device) for rank, device in enumerate(devices)]
    if not nccl.is_available(tensors):
        return "this build has no NCCL for them"
    nccl.all_reduce(tensors)
    for tensor in tensors:
        expect_same(torch, tensor, torch.full((1024,), float(sum(range(len(devices) + 1)))))
    return ""


# ---- Knowledge: all that dates, as of 2026-12. What is newer than these tables is accused of nothing ----------


class Release(NamedTuple):
    last_patch: int
    pythons: Tuple[int, int]  # the oldest and the newest Python 3 that it has wheels for
    flavours: str  # of the official wheels, in the order to offer them; `cpu` exists for all


RELEASES: Dict[Version, Release] = {
    (1, 7): Release(1, (6, 9), "cu110 cu101 cu102 cu92"),
    (1, 8): Release(1, (6, 9), "cu111 cu102 cu101"),
    (1, 9): Release(1, (6, 9), "cu111 cu102"),
    (1, 10): Release(2, (6, 9), "cu111 cu102"),
    (1, 11): Release(0, (7, 10), "cu113 cu102"),
    (1, 12): Release(1, (7, 10), "cu116 cu113 cu102"),
    (1, 13): Release(1, (7, 10), "cu117 cu116"),
    (2, 0): Release(1, (8, 11), "cu118 cu117"),
    (2, 1): Release(2, (8, 11), "cu121 cu118 rocm5.6"),
    (2, 2): Release(2, (8, 12), "cu121 cu118 rocm5.7"),
    (2, 3): Release(1, (8, 12), "cu121 cu118 rocm6.0"),
    (2, 4): Release(1, (8, 12), "cu121 cu124 cu118 rocm6.1"),
    (2, 5): Release(1, (9, 12), "cu124 cu121 cu118 rocm6.2"),
    (2, 6): Release(0, (9, 13), "cu126 cu124 cu118 rocm6.2.4 xpu"),
    (2, 7): Release(1, (9, 13), "cu126 cu128 cu118 rocm6.3 xpu"),
    (2, 8): Release(0, (9, 13), "cu128 cu126 cu129 rocm6.4 xpu"),
    (2, 9): Release(1, (10, 14), "cu128 cu126 cu130 rocm6.4 xpu"),
    (2, 10): Release(0, (10, 14), "cu128 cu126 cu130 rocm7.1 xpu"),
    (2, 11): Release(0, (10, 14), "cu130 cu128 cu126 rocm7.2 xpu"),
    (2, 12): Release(1, (10, 14), "cu130 cu126 cu132 rocm7.2 xpu"),
    (2, 13): Release(0, (10, 14), "cu130 cu126 cu132 rocm7.2 xpu"),
    (2, 14): Release(1, (10, 14), "cu130 cu126 cu132 rocm7.2 rocm7.14 xpu"),
    (2, 15): Release(0, (11, 15), "cu132 rocm7.14 xpu"),
    (2, 16): Release(0, (11, 15), "cu132 xpu"),
}
NEWEST_TORCH, NEWEST_CUDA = max(RELEASES), (13, 2)
WHEEL_INDEX = "https://download.pytorch.org/whl/"
NOT_ON_PYPI = r"rocm(-|$)|amd-torch-|pytorch-triton|triton-(rocm|xpu)"
LONG_ROCM_FLAVOURS = ("rocm4.0.1", "rocm4.5.2", "rocm5.1.1", "rocm5.4.2", "rocm6.2.4")  # any other is AMD's own


class Platform(NamedTuple):
    """What decides which wheels a Python can install. What is not known is empty, and rules nothing out."""

    system: str  # linux, windows or macos
    cpu: str  # x86_64, arm64, 32-bit or another's name
    base: Version  # the version of glibc or of macOS
    python: Version
    is_musl: bool = False
    is_free_threaded: bool = False


WHEEL_PLATFORMS: Dict[Tuple[str, str], Dict[Version, Optional[Version]]] = {
    # From each release on: the oldest glibc or macOS that its wheels take, or None where there are no more.
    ("linux", "x86_64"): {(1, 7): (2, 17), (2, 7): (2, 28)},
    ("linux", "arm64"): {(1, 8): (2, 17), (2, 6): (2, 28)},
    ("windows", "x86_64"): {(1, 7): ()},
    ("macos", "arm64"): {(1, 8): (11,), (2, 12): (14,)},
    ("macos", "x86_64"): {(1, 7): (), (2, 3): None},
}
LEAST_MACOS_FOR_MPS = {(1, 12): (12, 3), (2, 6): (13,), (2, 9): (14,), (2, 15): (15,)}
CUDA_WHEEL_ARCHS = {  # from this CUDA and this torch on: the GPU code in those wheels. The last match counts.
    "x86_64": [
        ((9, 2), (1, 7), "37 50 60 70"),
        ((11, 0), (1, 7), "37 50 60 70 75 80"),
        ((11, 1), (1, 7), "37 50 60 70 75 80 86"),
        ((11, 8), (2, 0), "37 50 60 70 75 80 86 90"),
        ((12, 1), (2, 1), "50 60 70 75 80 86 90"),
        ((12, 8), (2, 7), "75 80 86 90 100 120"),
        ((12, 8), (2, 8), "70 75 80 86 90 100 120"),
        ((12, 8), (2, 11), "75 80 86 90 100 120"),
        ((13, 0), (2, 9), "75 80 86 90 100 120"),
    ],
    "arm64": [
        ((12, 6), (2, 11), "80 90"),
        ((12, 8), (2, 11), "80 90 100 120"),
        ((13, 0), (2, 11), "80 90 100 110 120"),
    ],
}
ROCM_WHEEL_ARCHS = {  # what the wheels of each ROCm release added
    (5, 5): "gfx900 gfx906 gfx908 gfx90a gfx1030 gfx1100",
    (6, 0): "gfx942",
    (6, 3): "gfx1101 gfx1102 gfx1200 gfx1201",
    (7, 2): "gfx950 gfx1150 gfx1151",
    (7, 14): "gfx1103",
}


def as_of(table: Mapping[Any, T], release: Version) -> Optional[T]:
    """The row of a table that holds for a release, where each row holds from its own on."""
    earlier = [start for start in table if start <= release]
    return table[max(earlier)] if earlier else None


def releases_for(platform: Platform) -> List[Version]:
    """Those that can be installed there, the newest first."""
    releases = []
    for release in sorted(RELEASES, reverse=True):
        least = as_of(WHEEL_PLATFORMS.get((platform.system, platform.cpu), {}), release)
        fits_system = least is not None and not platform.is_musl and (platform.base or least) >= least
        oldest, newest = RELEASES[release].pythons
        fits_python = (3, oldest) <= platform.python <= (3, newest)
        if platform.is_free_threaded and platform.python == (3, 13):
            fits_python = (2, 7) <= release <= (2, 11)
        if (fits_system or not platform.system) and (fits_python or not platform.python):
            releases.append(release)
    return releases


def flavour_of(version: Optional[str]) -> str:
    return find(r"\+(cpu|xpu|cu\d{2,3}|rocm[\d.]*\d)(?:\.cxx11\.abi)?$", version)


def cuda_in(flavour: str) -> Version:
    return divmod(int(flavour[2:]), 10) if re.fullmatch(r"cu\d+", flavour) else ()


def flavour_name(flavour: str) -> str:
    if cuda_in(flavour):
        return f"CUDA {dotted(cuda_in(flavour))}"
    return flavour.upper().replace("ROCM", "ROCm ")


def is_release(version: Optional[str]) -> bool:
    return bool(re.fullmatch(r"\d+\.\d+\.\d+(\.post\d+)?(\+.*)?", version or ""))


def is_from_source(version: Optional[str]) -> bool:
    """Its tag is a commit or a vendor's mark, where an official wheel has a flavour or nothing."""
    return "+" in (version or "") and not flavour_of(version)


def is_on_an_index(name: str, version: str) -> bool:
    """Whether PyPI or PyTorch's index has it. Nightlies, AMD's own wheels and builds from source are elsewhere."""
    flavour = flavour_of(version)
    if re.match(NOT_ON_PYPI, package_key(name)) or is_from_source(version):
        return False
    if flavour.count(".") > 1 and flavour not in LONG_ROCM_FLAVOURS:
        return False
    return is_release(version) or "torch" not in name


def wheel_flavours(release: Version) -> List[str]:
    return RELEASES[release[:2]].flavours.split() if release[:2] in RELEASES else []


def wheel_archs(release: Version, flavour: str, cpu: str = "x86_64") -> List[str]:
    if flavour.startswith("rocm"):
        return " ".join(archs for rocm, archs in ROCM_WHEEL_ARCHS.items() if rocm <= numbers(flavour[4:])).split()
    for cuda, start, archs in reversed(CUDA_WHEEL_ARCHS.get(cpu, [])):
        if cuda <= cuda_in(flavour) and start <= release:
            return [f"sm_{arch}" for arch in archs.split()]
    return []


def xpu_libraries(packed: object) -> str:
    """torch.version.xpu is the version of oneAPI's compiler: 20250303."""
    match = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", str(packed))
    return f"XPU, oneAPI {dotted(map(int, match.groups()))}" if match else "none"


# ---- Knowledge of GPUs and drivers

LEAST_DRIVER: Dict[Version, Tuple[str, str]] = {  # on Linux and on Windows. From CUDA 11 on only the major counts.
    (9, 0): ("384.81", "385.54"),
    (9, 1): ("390.46", "391.29"),
    (9, 2): ("396.26", "397.44"),
    (10, 0): ("410.48", "411.31"),
    (10, 1): ("418.39", "418.96"),
    (10, 2): ("440.33", "441.22"),
    (11,): ("450.36", "451.22"),
    (12,): ("525.60", "527.41"),
    (13,): ("580", "580"),
}
GPU_FAMILIES = {  # for reports that give only a name
    "sm_121": r"GB10",
    "sm_120": r"RTX 50[5-9]0D?|RTX PRO [2-6]\d00 Blackwell",
    "sm_103": r"G?B300",
    "sm_100": r"G?B200",
    "sm_90": r"H100|G?H200",
    "sm_89": r"L4|L40S?|RTX [2-6]\d00 Ada|RTX 40[5-9]0D?",
    "sm_86": r"A2|A10|A16|A40|RTX A[2-6]\d00|RTX 30[5-9]0(?! A\b)",
    "sm_80": r"A100|A30",
    "sm_75": r"T4|Quadro RTX [4-8]000|RTX 20[6-8]0",
    "sm_70": r"V100|TITAN V",
    "sm_61": r"P40?|GTX 10[5-8]0|TITAN Xp",
    "sm_60": r"P100",
    "sm_52": r"M[46]0|GTX 9[5-8]0",
    "sm_37": r"K80",
    "sm_35": r"K[24]0[cm]?",
}
TEGRA_CAPABILITIES = (53, 62, 72, 87)
INTEGRATED_RADEON = r"gfx(902|909|90c|103[356]|1103|115[0-3])\b"
USUAL_OVERRIDES = {"gfx1031": "10.3.0", "gfx1032": "10.3.0"}  # not gfx1103, which hangs on 11.0.0
RADEON_FAMILIES = {  # the cards that AMD has Windows wheels for; the registry gives only a name
    "gfx1201": r"RX 9070|AI PRO R9700",
    "gfx1200": r"RX 9060",
    "gfx1100": r"RX 7900|PRO W7[89]00",
    "gfx1101": r"RX 7[78]00(?!S)|PRO W7700",
    "gfx1102": r"RX 76[05]0|RX 7700S",
    "gfx1030": r"RX 6(?:800|9[05]0)(?![MS])|PRO W6800",
    "gfx1031": r"RX 67[05]0(?!S)",
    "gfx1032": r"RX 66[05]0",
}
DISCRETE_INTEL = r"Arc(?:\(TM\))? (?:Pro )?(?!B3)[AB]\d{2,3}|Data Center GPU Max|discrete"
DISCRETE_INTEL_IDS = r"56[89a-b].|e2[01].|0bd."  # PCI ids: Alchemist, Battlemage and Max


def flavour_vendor(flavour: str) -> str:
    return {"cu": "NVIDIA", "rocm": "AMD", "xpu": "Intel"}.get(find(r"\A([a-z]+)", flavour), "")


def gpu_family(name: str) -> str:
    return first(arch for arch, names in GPU_FAMILIES.items() if re.search(rf"\b(?:{names})\b", name))


def gfx_name(major: int, minor: int, step: int) -> str:
    return f"gfx{major}{minor:x}{step:x}"


def override_target(value: Optional[str]) -> str:
    return gfx_name(*numbers(value)) if value and re.fullmatch(r"\d{1,2}\.\d{1,3}\.\d{1,3}", value) else ""


def is_integrated(gpu: Gpu) -> bool:
    if gpu.vendor == "Intel":
        return not re.search(DISCRETE_INTEL, gpu.name)
    return bool(re.match(INTEGRATED_RADEON, gpu.arch)) or gpu.notes == "integrated"


def discrete(gpus: Iterable[Gpu]) -> List[Gpu]:
    return [gpu for gpu in gpus if not is_integrated(gpu)]


def runs_on(code: str, arch: str, cuda: Version) -> bool:
    """Whether a GPU can run this code. A spelling that is not known gets the benefit of the doubt."""
    if arch.startswith("gfx") and code.startswith("gfx"):
        family = find(r"\A(gfx\d+(?:-\d)?)-generic", code).replace("-", "")
        return arch.startswith(family) if family else code.split(":")[0] == arch.split(":")[0]
    match = re.fullmatch(r"(sm|compute)_(\d{2,4})([af]?) sm_(\d{2,4})", f"{code} {arch}".replace("_101", "_110"))
    if not match:  # 10.1 was renamed 11.0
        return True
    kind, built, suffix, gpu = match[1], int(match[2]), match[3], int(match[4])
    if kind == "compute" and not suffix:
        return gpu >= built
    if gpu == 87 and built in (80, 86):  # Orin takes the desktop's code from CUDA 13.2 on
        return cuda >= (13, 2)
    if suffix == "a" or gpu in TEGRA_CAPABILITIES or built in TEGRA_CAPABILITIES:
        return gpu == built
    return gpu // 10 == built // 10 and gpu >= built


def serves(archs: Iterable[str], gpu: Gpu, cuda: Version) -> bool:
    return any(runs_on(code, gpu.arch, cuda) for code in archs)


def mask_clues(variables: Mapping[str, str], vendor: str, count: int, uuids: Sequence[str] = ()) -> List[Clue]:
    """The mask that hides every GPU, if one does. AMD's apply one after the other."""
    masks = ["CUDA_VISIBLE_DEVICES"]
    if vendor == "AMD":
        masks = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in variables else masks[0]]
    for name in filter(variables.__contains__, masks):
        entries = [entry.strip() for entry in variables[name].split(",")]
        # A mask ends at its first entry that is not the index of a GPU.
        indices = list(itertools.takewhile((count,).__gt__, (numbers(entry) or (count,) for entry in entries)))
        hides_all = not indices or (vendor == "NVIDIA" and len(set(indices)) < len(indices))
        if entries[0].startswith(("GPU-", "MIG-")):
            hides_all = bool(uuids) and not any(uuid.startswith(entries[0]) or uuid in entries[0] for uuid in uuids)
        if hides_all and count:
            return [Clue(Kind.MASK, f"{name}='{variables[name]}' hides every GPU", name)]
        count = min(count, len(entries))
    return []


# ---- Knowledge of packages and variables

UPSTREAM_PACKAGE = re.compile(
    r"torch|onnx|(^|-)(lib)?(triton|cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|nvjitlink|nvtx)"
    r"|(^|-)(lib)?(numpy|optree|mypy|flake8|(one)?mkl|tbb(4py)?|umf|tcmlib|impi|oneccl|dpcpp|magma|cudatoolkit)(-|$)"
    r"|(^|-)cuda-(cudart|cupti|libraries|opencl|nvrtc|runtime)|^intel-(cmplr|opencl|sycl|openmp|pti)|^(lib)?blas$"
)
ADDED_PACKAGE = re.compile(
    r"^(nvidia|rocm|amd|amdsmi|pillow|opencv|transformers|accelerate|vllm|flash-attn|flashinfer|xformers|deepspeed"
    r"|bitsandbytes|detectron2|mmcv|cuda-toolkit|cuda-version|cpuonly)(-|$)|^paddle"
)
GPU_WHEEL = r"nvidia-|cuda-toolkit$|rocm(-|$)|amd-torch-"
AMD_KERNELS = "amd-torch-device-"  # and the GPU's gfx name
# These packages import even when their compiled code does not load, so that code is loaded by itself.
CORE_LIBRARIES = {  # one each, as others may be optional: most of torchaudio's need FFmpeg
    "torchvision": ("_C_stable", "_C"),
    "torchaudio": ("lib/libtorchaudio", "_torchaudio"),
    "torchtext": ("lib/libtorchtext", "_torchtext"),
    "xformers": ("_C",),
    "flash_attn": ("../flash_attn_2_cuda", "../flash_attn_cuda"),
    "vllm": ("_C", "_C_stable_libtorch"),
    "detectron2": ("_C",),
    "mmcv": ("_ext",),
    "pytorch3d": ("_C",),
}
# These declare their bound on torch in an extra called torch, and refuse to use one outside it.
BOUND_IN_EXTRA = ("transformers", "diffusers")
# A later release leaves this package behind, in a version that breaks an earlier one unless that extra bounds it.
EXTRA_FOR_LEFTOVER = {"transformers": ("kernels", "hub-kernels")}
OPTIONAL_TO_TORCH = r"(pytorch-)?triton|numpy$|setuptools$"  # it works without them, until something needs them
TORCH_LIBRARY = r"lib(torch|c10)(_\w+)?\.so"
# A mangled name in one of torch's namespaces, such as _ZN3c105ErrorC2E..., or one of its C interface.
TORCH_SYMBOL = r"_Z(?:T[ISV]|GV)?Z?N?K?(?:2at|3c10|4c10d|5torch|6caffe2)|aoti_torch_|torch_"
ARCH_VARIABLES = {"flash_attn": "FLASH_ATTN_CUDA_ARCHS"}  # it ignores TORCH_CUDA_ARCH_LIST, and takes 89 for 8.9
CONDA_CHANNELS = ("conda-forge", "pytorch", "nvidia")
REBUILD_FLAGS = "--force-reinstall --no-deps --no-build-isolation --no-cache-dir"
CUDA_LIBRARY = r"(lib)?(cu(dart|blas|fft|file|pti|rand|solver|sparse|tensor)|nv(rtc|jitlink|jpeg|shmem|tools)|nccl|npp)"
LIBRARY_SUPPLIERS = {  # the first that matches
    r"libomp140": "change to torch 2.4.1, since only 2.4.0 needs it and no redistributable supplies it",
    r"vcruntime|msvcp|vcomp|concrt": "install the latest Visual C++ Redistributable, from Microsoft",
    r"lib(cuda|nvidia-ml)\.so|nvcuda": "install the NVIDIA driver, or start the container with --gpus all",
    r"lib(c10|torch(_cpu|_python)?)\.so": "import torch before the package that needs it",
    r"(lib)?cudnn": "install that cuDNN (the wheel nvidia-cudnn-cu12 or -cu13), with its folder on the loader's path",
    CUDA_LIBRARY: "install NVIDIA's wheel or toolkit that has it, or a build of the package for the CUDA that is here",
    r"lib(amdhip|hip|roc|rccl|MIOpen|hsa)": "install ROCm in that version, with /opt/rocm/lib on the loader's path",
    r"(lib)?(av[a-z]+|sw(scale|resample)|torchcodec)": "install FFmpeg, with its shared libraries",
    r"(lib)?mkl|libiomp": "install the package mkl, in the version that this torch was built with",
    r"libGL\.": "install the system's OpenGL (libgl1 on Debian and Ubuntu), or opencv-python-headless",
    r"libg(lib|thread)": "install the system's GLib (libglib2.0-0 on Debian and Ubuntu)",
    r"libgomp": "install the system's OpenMP runtime (libgomp1 on Debian and Ubuntu)",
    r"libomp": "install LLVM's OpenMP runtime (libomp)",
    r"libopenblas": "install the system's OpenBLAS (libopenblas0 on Debian and Ubuntu)",
    r"libmpi": "install the system's Open MPI, or load its module",
    r"libsox": "install SoX's library (libsox-dev on Debian and Ubuntu)",
    r"libsndfile": "install the system's libsndfile (libsndfile1 on Debian and Ubuntu)",
    r"libpython": "put the lib folder of this Python on LD_LIBRARY_PATH",
    r"": "install the system package that has it, or put its folder on the loader's path",
}
STEERING_VARIABLE = (
    r"(CUDA|CUDNN|CUBLAS|CUBLASLT|NCCL|NVIDIA|TORCH|TORCHINDUCTOR|TORCHDYNAMO|PYTORCH|TRITON|GLOO"
    r"|HIP|HIPCC|HIPBLAS|HIPBLASLT|HIPSPARSELT|HSA|ROCR|ROCM|ROCBLAS|ROCFFT|ROCSOLVER|RCCL|MIOPEN|TENSILE|AOTRITON"
    r"|OMP|KMP|MKL|OPENBLAS|ONEDNN|ONEAPI|SYCL|ZE|ZES|CCL|ATEN|DYLD|VLLM)_(?!REQUIRE_)\w+"
    r"|AMD_(LOG_LEVEL|SERIALIZE_\w+)|GPU_(DEVICE_ORDINAL|MAX_HW_QUEUES)"
    r"|LD_LIBRARY_PATH|LD_PRELOAD|PYTHON(PATH|HOME|USERBASE|NOUSERSITE)|CC|CXX"
)
SECRET_NAME = r"(?i)KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH|COOKIE|PRIVATE|SIGNATURE|_(PASS|PWD|PAT|JWT)(_|$)"
# lscpu's label for the model, in English, German, French, Spanish, Portuguese, Russian, Chinese and Japanese.
CPU_MODEL_LABEL = (
    "[Mm]odel name|Modellname|Nom de mod\xe8le|Nombre del modelo|Nome do modelo"
    "|\u0418\u043c\u044f \u043c\u043e\u0434\u0435\u043b\u0438|\u578b\u53f7\u540d\u79f0|\u30e2\u30c7\u30eb\u540d"
)


class Companion(NamedTuple):
    """How the releases of a package follow torch's."""

    offset_1: int  # torch 1.n goes with 0.(n + offset_1)
    major_2: int  # torch 2.n goes with major_2.(n + offset_2)
    offset_2: int
    last: Version  # from this release on, it is not tied to one torch
    newest: Version  # the one that was published beside torch 2.15 and for CUDA 13.2
    patch_one_ahead: Sequence[Version]  # the releases of torch whose patch n goes with its patch n + 1
    any_cuda_minor: Version  # before this release, it refuses a torch of another minor version of CUDA


COMPANIONS = {
    "torchvision": Companion(1, 0, 15, (0, 29, 1), (0, 29, 2), [(1, 7), (1, 10), (2, 0)], (0, 16)),
    "torchaudio": Companion(0, 2, 0, (2, 11, 0), (2, 11, 1), [(2, 0)], (2, 11, 1)),
    "torchtext": Companion(1, 0, 15, (0, 18, 0), (), [(1, 10), (2, 0)], ()),
}


def is_relevant(key: str) -> bool:
    return bool(UPSTREAM_PACKAGE.search(key) or ADDED_PACKAGE.search(key))


def companion_release(name: str, torch: Version) -> Version:
    """The release of a companion that was made for this torch; () if none is known."""
    companion = COMPANIONS[name]
    if len(torch) < 3 or not (1, 4) <= torch[:2] <= NEWEST_TORCH:
        return ()
    major, minor, patch = torch[:3]
    release = (companion.major_2, minor + companion.offset_2)
    if major == 1:
        release = (0, minor + companion.offset_1)
    if release > companion.last[:2]:
        return companion.last
    if torch[:2] in companion.patch_one_ahead:
        patch += 1
    return (*release, patch)


def last_torchaudio(torch: Version, flavour: str) -> Version:
    """Its last two releases serve every later torch. The first of them refuses one for CUDA 13.2."""
    companion = COMPANIONS["torchaudio"]
    if flavour == "cu132" or (torch >= (2, 15) and flavour in ("", "cpu")):
        return companion.newest
    return companion.last if flavour in ("", "cpu", *wheel_flavours((2, 11))) else ()


def companion_wheel(name: str, torch: Version, flavour: str) -> Version:
    """The release to install beside that torch, if a wheel of it is known to exist; else ()."""
    release = companion_release(name, torch)
    if not release or torch < (1, 8):
        return ()
    if name == "torchtext":
        return release if torch < (2, 4) and not flavour else ()
    if name == "torchaudio" and torch >= (2, 11):
        return last_torchaudio(torch, flavour)
    return COMPANIONS[name].newest if torch >= (2, 15) else release


# ---- Knowledge of versions and their bounds: https://packaging.python.org/specifications/version-specifiers/

VERSION = (  # 1!2.0rc1.post2.dev3+cpu
    r"v?(?:(?P<epoch>\d{1,9})!)?(?P<release>\d{1,20}(?:\.\d{1,20}){0,20})"
    r"(?:[._-]?(?P<phase>alpha|beta|preview|pre|rc|a|b|c)[._-]?(?P<pre>\d{0,20}))?"
    r"(?:(?:[._-]?(?:post|rev|r)[._-]?|-(?=\d))(?P<post>\d{0,20}))?(?:[._-]?dev[._-]?(?P<dev>\d{0,20}))?"
    r"(?:\+(?P<local>[a-z0-9._-]+))?"
)


class Ordered(NamedTuple):
    """A version whose fields sort as the specification has it."""

    epoch: int
    release: Version  # without its last zeros
    pre: Tuple[float, int]  # the phase and its number; a final release's phase is NEVER
    post: int  # -1 if it is none
    dev: float  # NEVER if it is none


def number_or(digits: Optional[str], absent: T) -> Union[int, T]:
    """1.0.post is 1.0.post0."""
    return absent if digits is None else int(digits or 0)


def ordered(version: str) -> Optional[Ordered]:
    match = re.fullmatch(VERSION, version.lower())
    if not match:
        return None
    post, dev = number_or(match["post"], -1), number_or(match["dev"], NEVER)
    phase: float = NEVER
    if match["phase"]:
        phase = {"a": 0, "b": 1}.get(match["phase"][0], 2)
    elif dev != NEVER and post < 0:  # 1.0.dev1 comes before 1.0a1
        phase = -1
    release = tuple(map(int, re.sub(r"(\.0+)+$", "", match["release"]).split(".")))
    return Ordered(number_or(match["epoch"], 0), release, (phase, number_or(match["pre"], 0)), post, dev)


def meets_clause(have: Ordered, operator: str, wanted: str) -> bool:
    """What cannot be read counts as met, which raises no alarm. So does a flavour, which metadata often omits."""
    want = ordered(wanted.rstrip(".*"))
    if not want:
        return True
    prefix = numbers(wanted.rpartition("!")[2])[: -1 if operator == "~=" else None]
    has_prefix = have.epoch == want.epoch and (have.release + (0,) * len(prefix))[: len(prefix)] == prefix
    is_equal = has_prefix if wanted.endswith("*") else have == want
    is_early, has_ending = want.pre[0] != NEVER or want.dev != NEVER, want.post >= 0 or want.dev != NEVER
    earliest = want if is_early else want._replace(pre=want.pre if has_ending else (-1, 0), dev=0)
    outcomes = {
        "==": is_equal,
        "!=": not is_equal,
        "~=": have >= want and has_prefix,
        "<": have < earliest,  # 2.0rc1 is not below 2.0
        ">": have > want if has_ending else have[:3] > want[:3],  # nor is 2.0.post1 above it
        "<=": have <= want,
        ">=": have >= want,
    }
    return outcomes[operator]


def meets(version: str, spec: str) -> bool:
    have, clauses = ordered(version), re.findall(r"([=!~]=|[<>]=?)=? *([^,\s]+)", spec)
    return not have or all(meets_clause(have, operator, wanted) for operator, wanted in clauses)


def satisfies(version: str, spec: str) -> bool:
    """A nightly or a build from source also counts as the release that it leads to."""
    return meets(version, spec) or meets(dotted(numbers(version)), spec)


def requirement_name(requirement: str) -> str:
    return package_key(find(r"\A([\w.-]+)", requirement))


# ---- Knowledge of what vendors' messages mean


class Signature(NamedTuple):
    """A message, and the finding that it gives where the machine shows no better. The words may use its groups."""

    pattern: str
    finding: str = ""  # none if the message proves nothing alone
    cause: str = ""
    fix: str = ""
    on_windows: str = ""  # the fix there and in WSL, if it is another
    wants_gpu: bool = False  # on a machine with no GPU, that is all it says
    install: str = ""  # the package that mends it, if one does


NO_FAULT = "no fault"  # in place of a finding: the environment is not to blame
LIBRARY = r"(?P<library>\b[\w+-]{1,80}(?:\.[\w+-]{1,20}){0,4}?\.(?:so(?:\.\d+){0,4}|dll|dylib))"


# The first row that matches and has a finding is what an error means. tests/test_signatures.py has examples.
SIGNATURES = {
    # Messages that probes and rules ask about by name.
    "no devices": Signature(r"No devices (?:were )?found"),
    "nvidia-smi fails": Signature(r"\A(?:Unable to|Failed to|NVIDIA-SMI has failed)"),
    "wrong libcuda": Signature(r"stub library|Error 80[34]"),
    "GPU warned of": Signature(
        r"(?:Warning: |\A)(?P<words>(?P<gpu>[^:]{1,80}) with CUDA capability (?P<arch>sm_\d+) is not compatible with"
        r"(?: \w+){4})"
    ),
    "code listed": Signature(r"supports CUDA capabilities (?P<archs>[\w ]+)\."),
    "CUDA warned of": Signature(r"CUDA initialization: (?P<reason>.{1,600}?)(?: return torch|$)"),
    "torch withheld": Signature(r"import of torch halted|'torch' is not a package"),
    "lost module": Signature(r"No module named '?(?P<module>\w+(?:\.\w+)*)"),
    "lost name": Signature(r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'"),
    "lost attribute": Signature(r"(?<!initialized )module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'"),
    "import fails": Signature(
        r"ImportError|ModuleNotFoundError|AttributeError|OSError|Failed to import|unexpected keyword"
    ),
    "loader": Signature(r"undefined symbol|version incompatibility|\.so\b|\.dll\b|\.dylib\b"),
    "DLL fails": Signature(r"WinError 126|DLL load failed|Could not find module"),
    "DLL named": Signature(r"""["'](?P<path>[^"']{1,500}\.(?:dll|pyd))["']"""),
    "path refused": Signature(r"\[(?:Errno|WinError) \d+\][^:]{1,80}: '(?P<path>[^']{4,500})'"),
    "worker lost": Signature(
        r"ncclSystemError|workers are no longer alive|DataLoader worker .{0,60}exited unexpectedly"
    ),
    "asks for a GPU": Signature(
        r"(?i)\b(?:no|requires?|needs?|without|find any) (?:an? )?(?:nvidia|amd|cuda|gpus?|torch accelerator)\b"
        r"|\b0 active drivers|CUDA is (?:not |un)available|only works on .{0,40}GPUs|NVML Shared Library Not Found"
    ),
    "GPU full": Signature(r"out of (?:\w+ )?memory|OutOfMemoryError|_STATUS_ALLOC_FAILED|OUT_OF_DEVICE_MEMORY"),
    "cannot compile": Signature(
        r"GPUTooOldForTriton|too old to be supported by the triton|(?:torch\.compile|Dynamo) is not supported"
        r"|not yet supported for torch\.compile|Device \w+ not supported"
    ),
    # What looks like a fault, and is none.
    "TensorFlow's search": Signature(r"Could not load dynamic library '", NO_FAULT),
    "built without NumPy": Signature(r"PyTorch was compiled without NumPy support", NO_FAULT),
    # The driver and the GPU.
    "driver half updated": Signature(
        r"Driver/library version mismatch",
        "driver-broken",
        "The NVIDIA driver was updated, and the kernel still runs the old one",
        "reboot, so that the kernel loads the driver that was installed",
    ),
    "driver not loaded": Signature(
        r"NVIDIA-SMI has failed because",
        "driver-broken",
        "The NVIDIA driver is not loaded",
        "reboot, and if nvidia-smi still fails, install the NVIDIA driver again",
    ),
    "driver too old": Signature(
        r"driver on your system is too old(?: \(found version (?P<found>\d{4,5})\))?"
        r"|CUDA driver version is insufficient for CUDA runtime",
        "driver-too-old",
        "The NVIDIA driver is older than this build's CUDA",
        "update the NVIDIA driver, or change to a build for an older CUDA",
    ),
    "PTX too new": Signature(
        r"provided PTX was compiled with an unsupported toolchain",
        "driver-too-old",
        "The NVIDIA driver is older than the toolkit that compiled this code",
        "update the NVIDIA driver, or build the code for this very GPU",
    ),
    "no code": Signature(
        r"no kernel image is available|is not compatible with the current PyTorch install|hipErrorNoBinaryForGpu"
        r"|HIP error: invalid device function|TensileLibrary\S* .{0,60}for GPU arch"
        r"|not compatible with devices with SM",
        "gpu-arch-unsupported",
        "This build of PyTorch, or of an extension, has no code for the GPU",
        "install a build for this GPU (a later CUDA or ROCm for a new one, an earlier one for an old one)",
    ),
    "built without GPU": Signature(
        r"Torch not compiled with (?P<backend>CUDA|XPU) enabled",
        "cpu-build-on-gpu",
        "The program asks for {backend}, and this PyTorch was built without it",
        "install a {backend} build from https://pytorch.org or, without such a GPU, have the program use the CPU",
        wants_gpu=True,
    ),
    "code 3": Signature(
        r"CUDA driver initialization failed|Error 3: initialization error",
        "gpu-unavailable",
        "The driver could not be initialised",
        "if MIG is on, make an instance or turn it off; otherwise load nvidia_uvm with uvm_disable_hmm=1, or reboot",
        "restart Windows, and if that does not help, install the NVIDIA driver again",
    ),
    "code 34": Signature(
        r"Error 34\b|CUDA driver is a stub library",
        "gpu-unavailable",
        "The toolkit's stub of libcuda is loaded in place of the driver's",
        "take the stubs folder off LD_LIBRARY_PATH and out of /etc/ld.so.conf.d, or delete the libcuda.so.1 link in it",
    ),
    "code 46": Signature(
        r"CUDA-capable device\S* (?:is/are|is|are) busy or unavailable",
        "gpu-unavailable",
        "The GPU is reserved for another process",
        "end the process that holds it, or set its compute mode to the default with nvidia-smi -c 0",
    ),
    "code 101": Signature(
        r"Error 101: invalid device ordinal",
        "gpu-unavailable",
        "CUDA refuses the list of GPUs that it was given",
        "name each GPU once in CUDA_VISIBLE_DEVICES, and see that nvidia-smi lists all of them without an error",
    ),
    "code 304": Signature(
        r"Error 304\b",
        "gpu-unavailable",
        "A system call that CUDA needs is blocked, as by seccomp or a sandbox",
        "relax the container's or the service's security profile; CUDA needs memfd_create, among others",
    ),
    "code 500": Signature(
        r"Error 500: named symbol not found",
        "gpu-unavailable",
        "The driver's libraries are incomplete in this container",
        "update Docker Desktop or the NVIDIA Container Toolkit",
    ),
    "code 803": Signature(
        r"Error 803\b|unsupported display driver / cuda driver combination",
        "gpu-unavailable",
        "The libcuda in use and the kernel's driver are of different versions",
        "reboot if the driver was updated; in a container, take its cuda/compat folder off the loader's path",
    ),
    "code 804": Signature(
        r"Error 804\b|forward compatibility was attempted on non supported HW",
        "gpu-unavailable",
        "A forward-compatibility libcuda is in use, which only data centre GPUs support",
        "update the host's driver, or remove the cuda-compat package or its folder from the loader's path",
    ),
    "code 805": Signature(
        r"Error 80[5-9]: .{0,40}MPS",
        "gpu-unavailable",
        "NVIDIA's MPS daemon is down or at its limits",
        "restart nvidia-cuda-mps-control",
    ),
    "code 999": Signature(
        r"CUDA unknown error|Error 999\b",
        "gpu-unavailable",
        "The driver is in a bad state, as after a suspend",
        "reload the nvidia_uvm module or reboot, and in a container check that /dev/nvidia-uvm is passed in",
        "restart Windows, and if that does not help, install the NVIDIA driver again",
    ),
    "no driver": Signature(
        r"Found no NVIDIA driver on your system",
        "gpu-unavailable",
        "The NVIDIA driver's CUDA library is not there",
        "install the whole NVIDIA driver; a container needs --gpus all, and compute in NVIDIA_DRIVER_CAPABILITIES",
        "install the NVIDIA driver in Windows, and none inside WSL",
        wants_gpu=True,
    ),
    "no XPU": Signature(
        r"XPU [Dd]evice count is zero|No XPU devices are available|Can't initialize Level Zero",
        "gpu-unavailable",
        "Intel's compute runtime finds no GPU",
        "install or update Intel's compute runtime and Level Zero (libze-intel-gpu1, libze1, intel-opencl-icd)",
        "update Intel's graphics driver in Windows",
    ),
    "macOS too old": Signature(
        r"MPS backend is supported on [Mm]ac[Oo][Ss] (?P<least>\d[\d.]*\d)",
        "gpu-unavailable",
        "This torch needs macOS {least} or newer for MPS",
        "update macOS, or change to an older torch",
    ),
    "code 802": Signature(
        r"Error 802\b|system not yet initialized",
        "gpu-unavailable",
        "The NVSwitch fabric is not up",
        "start nvidia-fabricmanager, in the same version as the driver",
    ),
    "no GPU": Signature(
        r"No (?:CUDA|HIP) GPUs are available|no (?:CUDA|ROCm)-capable device is detected"
        r"|deserialize object on a CUDA device but torch\.cuda\.is_available\(\) is False",
        "gpu-unavailable",
        "The program asks for a GPU, and torch finds none",
        "see that no *_VISIBLE_DEVICES hides it, and that the job or the container was given one",
        wants_gpu=True,
    ),
    # NumPy, companions and extensions.
    "NumPy too old": Signature(
        r"compiled against (?:NumPy C-)?API version 0x\w+.{0,60}(?:this version of numpy|running NumPy)",
        "dependency-mismatch",
        "NumPy is older than the one that a package was built with",
        "upgrade NumPy",
    ),
    "built for NumPy 1": Signature(
        r"_ARRAY_API|compiled using NumPy 1|numpy\.core\.multiarray failed to import|numpy\.dtype size changed",
        "numpy-abi",
        "A package was built for NumPy 1, and NumPy 2 is installed",
        "upgrade that package, or go back to NumPy 1",
    ),
    "no NumPy": Signature(
        r"Numpy is not available",
        "numpy-abi",
        "torch cannot use NumPy, most often because torch is older than 2.3 and NumPy is 2 or later",
        "upgrade torch, or install NumPy 1",
    ),
    "companion": Signature(
        r"operator torchvision::\w+ does not exist|module 'torchvision' has no attribute 'extension'"
        r"|Couldn't load custom C\+\+ ops|PyTorch and (?i:torchvision|torchaudio) were compiled with different CUDA"
        r"|Could not run 'torchvision::\w+' with arguments from the 'CUDA'"
        r"|\btorch(?:vision|audio|text)/[\w./-]{1,80}: undefined symbol|Could not load this library: \S*torchaudio",
        "companion-mismatch",
        "torchvision, torchaudio or torchtext was not made for this torch",
        "install them together with torch, in one command and from one index",
    ),
    "MKL too new": Signature(
        r"undefined symbol: iJIT_\w+",
        "library-conflict",
        "MKL is too new for this torch: from 2024.1 on it lacks a function that torch calls",
        "install mkl 2024.0",
        install="mkl==2024.0.0",
    ),
    "other CUDA library": Signature(
        r"undefined symbol: (?:__nvJitLink|nccl[A-Z]|cublas|cudnn|cusparse|cuda[A-Z]|_ZN5cudnn)"
        r"|cuDNN version incompatibility|symbol \w+,? version lib(?:cu|nv)\w+\.so\S* not defined",
        "library-conflict",
        "Another version of one of NVIDIA's libraries is loaded in place of the one that torch was built with",
        "take other CUDA folders off LD_LIBRARY_PATH, and install the nvidia-* wheels that torch pins",
    ),
    "other libtorch": Signature(
        r"\blib(?:torch(?:_\w+)?|c10\w*|shm)\.so: undefined symbol|WinError 127\].{0,400}[\\/]torch[\\/]+lib",
        "library-conflict",
        "torch's libraries are mixed with those of another install",
        "take any other libtorch off the loader's path, or uninstall torch until none is left and install it again",
    ),
    "other torch": Signature(
        rf"(?:undefined symbol: |Symbol not found: \(?_)(?:{TORCH_SYMBOL})|xFormers (?:was built for|can't load C\+\+)"
        r"|\blib(?:c10_(?:cuda|hip)|torch_(?:cuda|hip)\w*)\.so: cannot open|WinError 127"
        r"|DLL load failed.{0,60}specified procedure",
        "extension-mismatch",
        "A compiled package was built for another torch",
        "install a build of it for this torch, or compile it again with pip's --no-build-isolation --no-cache-dir",
    ),
    # Native libraries.
    "old libstdc++": Signature(
        r"version .(?P<needed>(?:GLIBCXX|CXXABI)_[\d.]+)' not found",
        "library-conflict",
        "The libstdc++ that is loaded is too old: it lacks {needed}",
        "update it (libstdcxx-ng from conda-forge, in conda), or put a newer one's folder first on LD_LIBRARY_PATH",
    ),
    "old glibc": Signature(
        r"version .GLIBC_(?P<needed>[\d.]+)' not found",
        "library-conflict",
        "The system's glibc is older than the {needed} that a package was built for",
        "install an older build of that package, compile it here, or use a newer system or image",
    ),
    "two OpenMPs": Signature(
        r"OMP: Error #15\b|MKL_THREADING_LAYER=INTEL is incompatible with libgomp",
        "library-conflict",
        "Two OpenMP runtimes are loaded into one process",
        "install torch, NumPy and the others that bring one from the same source, all by pip or all by conda",
    ),
    "old MSVC runtime": Signature(
        r"WinError 1114|DLL load failed.{0,60}initialization routine failed",
        "library-conflict",
        "A DLL fails to start, most often because an older msvcp140.dll is loaded; from 2.9 torch needs 14.40",
        "update Microsoft's Visual C++ Redistributable, and import torch before packages that bring one, such as PyQt5",
    ),
    "static TLS": Signature(
        r"cannot allocate memory in static TLS block",
        "library-conflict",
        "A library is loaded too late to get its thread-local storage",
        "import the package that has it first, or name that library in LD_PRELOAD",
    ),
    "executable stack": Signature(
        r"cannot enable executable stack",
        "library-conflict",
        "A library asks for an executable stack, which the system refuses",
        "install a later build of the package that has it",
    ),
    "broken library": Signature(
        r"\.so[\d.]*: (?:file too short|invalid ELF header|ELF load command past end)",
        "install-damaged",
        "A library's file is damaged",
        "reinstall its package with pip's --force-reinstall --no-deps --no-cache-dir",
    ),
    "no libcuda": Signature(
        r"(?P<library>libcuda\.so[\d.]*)(?:: cannot open| cannot found|$)",
        "library-missing",
        "{library} cannot be found",
        wants_gpu=True,
    ),
    "library absent": Signature(
        rf"{LIBRARY}(?:: cannot open shared object|\.\*\[0-9\] not found in the system| is not found or cannot be)",
        "library-missing",
        "{library} cannot be found",
    ),
    "library not loaded": Signature(
        rf"(?:Unable to load any of \{{|Could not (?:load library|locate) |Library not loaded: '?(?:\S*/)?){LIBRARY}",
        "library-missing",
        "{library} cannot be found",
    ),
    "no FFmpeg": Signature(
        r"Could not load libtorchcodec",
        "library-missing",
        "torchcodec cannot load its libraries, most often because FFmpeg is not installed",
        "install FFmpeg with its shared libraries and, if it is there, the torchcodec that goes with this torch",
    ),
    "DLL absent": Signature(
        r"WinError 126|DLL load failed.{0,60}specified module|Could not find module .{1,500}its dependencies",
        "library-missing",
        "A DLL that another one needs cannot be found",
        "install Microsoft's Visual C++ Redistributable; on that machine, this script names the DLL",
    ),
    # Compiling.
    "no Python.h": Signature(
        r"Python\.h: No such file|'Python\.h'(?: file not found|: No such file)",
        "toolchain-missing",
        "Python's headers are not installed, and compiling needs them",
        "install them for this version of Python (python3-dev on Debian and Ubuntu, python3-devel on Red Hat)",
    ),
    "no compiler": Signature(
        r"No working C\+\+ compiler|Failed to find C compiler|Compiler: \S+ is not found"
        r"|Visual C\+\+ 14\.0 or greater is required"
        r"|command '\S*(?:[gc]\+\+|cc)' failed: No such file|No such file or directory: '(?:[gc]\+\+|g?cc)'",
        "toolchain-missing",
        "No C++ compiler is found, and compiling needs one",
        "install one (g++ on Debian and Ubuntu, gcc-c++ on Red Hat, Xcode's tools on macOS), or name yours in CXX",
        "install Visual Studio's Build Tools for C++ and run from their prompt or, in WSL, install g++",
    ),
    "no triton": Signature(
        r"TritonMissing|Cannot find a working triton|No module named 'triton'",
        "toolchain-missing",
        "triton is not installed, and compiling for a GPU needs it",
        "install triton, in the version that this torch requires",
        "install triton-windows or, in WSL, triton, in the version that goes with this torch",
    ),
    "no nvcc": Signature(
        r"CUDA_HOME (?:does not exist|environment variable is not set)|nvcc(?::| was) (?:command )?not found"
        r"|No such file or directory: '\S*nvcc'|(?:cuda_runtime(?:_api)?|cusparse|cublas_v2)\.h: No such file",
        "toolchain-missing",
        "No whole CUDA toolkit is found, and compiling an extension needs one",
        "install a toolkit of torch's major version of CUDA, and point CUDA_HOME at it",
    ),
    "no ninja": Signature(
        r"Ninja is required to load C\+\+ extensions",
        "toolchain-missing",
        "ninja is not installed, and compiling an extension needs it",
        "install the package ninja",
    ),
    "compiler too new": Signature(
        r"unsupported (?:GNU|Microsoft Visual Studio|clang) version|greater than the maximum required version by CUDA",
        "toolkit-mismatch",
        "nvcc refuses this version of the C++ compiler",
        "install a newer CUDA toolkit, or an older compiler and name it in CC and CXX",
        "install a newer CUDA toolkit, or an older C++ toolset",
    ),
    "other toolkit": Signature(
        r"detected CUDA version \([\d.]+\) mismatches|Installed CUDA version \S+ does not match the version torch",
        "toolkit-mismatch",
        "nvcc is not of the CUDA version that torch was built with",
        "install a toolkit of torch's version of CUDA, and point CUDA_HOME at it",
    ),
    "toolkit lacks GPU": Signature(
        r"nvcc fatal *: Unsupported gpu architecture",
        "toolkit-mismatch",
        "nvcc does not know a GPU that it is asked to compile for",
        "install a toolkit that does, or leave that GPU out of TORCH_CUDA_ARCH_LIST",
    ),
    # The Python, its packages and its surroundings.
    "shm full": Signature(
        r"insufficient shared memory \(shm\)|unable to (?:allocate shared memory|write to file </torch_)"
        r"|is killed by signal: Bus error|Error while (?:creating|attaching to) shared memory segment",
        "shm-too-small",
        "Shared memory ran out",
        "enlarge /dev/shm (docker run --shm-size=8g, or a memory volume in Kubernetes), or use fewer workers",
    ),
    "no wheel": Signature(
        r"(?:satisfies the requirement|No matching distribution found for) torch(?![\w=<>~!+-])(?! \(from versions: \d)"
        r"|requirement torch\S* \(from versions: none|`torch==.{1,200}wheel for the current platform",
        "wrong-python",
        "The index has no wheel of torch for this Python and platform",
        "use a 64-bit Python of a version that torch has wheels for; on that machine, this script says which",
    ),
    "Python too new": Signature(
        r"(?:torch\.compile|Dynamo) is not supported on Python|Python 3\.\d+\+ not yet supported for torch\.compile",
        "wrong-python",
        "This torch cannot compile under so new a Python",
        "upgrade torch, or use the Python before this one",
    ),
    "no torch": Signature(
        r"No module named '?torch(?![\w.])",
        "torch-missing",
        "The Python that ran the program has no torch",
        "run it with the Python that has torch; a package that pip is building needs --no-build-isolation",
    ),
    "bad setting": Signature(
        r"Invalid log settings|Unrecognized (?:CachingAllocator option|key '\w+' in \w+ allocator config)",
        "bad-variable",
        "torch refuses the value of TORCH_LOGS or of PYTORCH_ALLOC_CONF",
        "correct that variable, or unset it",
    ),
    "bound missed": Signature(
        r"is required for a normal functioning of this module|requires PyTorch >= ?\d|Disabling PyTorch because",
        "dependency-mismatch",
        "A package refuses the version of another that is installed",
        "install the version that the error names, or an earlier release of the package that asks for it",
    ),
    "own bug": Signature(
        r"\b(?:Name|Syntax|Indentation|Type|Key|Index|Value|ZeroDivision|FileNotFound|Assertion|Memory)Error\b"
        r"|KeyboardInterrupt|out of memory|can't allocate memory"
        r"|shapes cannot be multiplied|size of tensor|size mismatch|is invalid for input of size",
        NO_FAULT,
    ),
}
# What torch puts around the reason why it has no GPU.
STOCK_WORDS = r"^(RuntimeError|AssertionError|CUDA initialization): | Did you run some[^?]{0,200}\?"
STOCK_ADVICE = r"\.? (?:Please |\(Triggered internally)"


def said(text: str, name: str) -> Dict[str, str]:
    """The groups of that signature in the text, and the whole match as `quote`. Empty if it is not there."""
    match = re.search(SIGNATURES[name].pattern, text)
    return dict(match.groupdict(""), quote=match.group()) if match else {}


@functools.lru_cache(maxsize=64)
def signature_name(text: str) -> str:
    """The row that explains an error, or ""."""
    return first(name for name, signature in SIGNATURES.items() if signature.finding and said(text, name))


def meaning_of(text: str) -> Signature:
    """That row, with its words filled in; an empty one if there is none."""
    name = signature_name(text)
    if not name:
        return Signature("")
    signature, groups = SIGNATURES[name], said(text, name)
    fix = signature.fix or supplier_of(groups.get("library", ""))
    return signature._replace(cause=signature.cause.format(**groups), fix=fix.format(**groups))


def library_in(text: str) -> str:
    """The library that an error says is missing, or ""."""
    name = signature_name(text)
    return said(text, name).get("library", "") if name else ""


def supplier_of(library: str) -> str:
    return first(words for names, words in LIBRARY_SUPPLIERS.items() if re.match(names, library, re.I))


def lacking_in(text: str) -> Tuple[str, str]:
    """The module that an error says is missing, or lacks a name; and that name."""
    lost = said(text, "lost module") or said(text, "lost name") or said(text, "lost attribute")
    return lost.get("module", ""), lost.get("name", "")


def only_wants_gpu(failure: Failure) -> bool:
    """Whether a package that failed may be sound on a machine that has a GPU."""
    asks = failure.stage == Stage.EXAMINED and said(failure.text, "asks for a GPU")
    return bool(asks) or meaning_of(failure.text).wants_gpu


def gist(error: str) -> str:
    """An error in one line. A long one keeps its start, its end, where causes go, and the line that has a meaning."""
    words = error.split()
    if len(" ".join(words)) <= 400:
        return " ".join(words)
    lines = [line for line in error.splitlines() if line.strip()]
    meaning = meaning_of(" ".join(words)).pattern
    telling = [line for line in lines if meaning and re.search(meaning, line)]
    return " ... ".join(unique(map(both_ends, [lines[0], *telling[:1], lines[-1]])))


def both_ends(line: str, most: int = 400) -> str:
    line = " ".join(re.sub(r"(\b_Z\w{100})\w+", r"\1...", line).split())  # a C++ symbol can fill a screen
    if len(line) <= most:
        return line
    return f"{one_line(line, most // 2)} {line[-most // 2 :].partition(' ')[2]}".strip()


def torch_reason(text: str) -> str:
    """torch's words on why it has no GPU, less its stock advice."""
    words = re.split(STOCK_ADVICE, one_line(text, 2000))[0]
    return one_line(re.sub(STOCK_WORDS, "", words))


def packages_in(files: Iterable[str]) -> str:
    """The top-level modules that a traceback's files belong to, the innermost last. Python's own are left out."""
    modules: List[str] = []
    for file in files:
        module = find(r"(?:site|dist)-packages[/\\]+(\w+)", file)
        if not module and re.search(r"<frozen |[/\\]python\d\.\d+t?[/\\]|[/\\]Lib[/\\]", file):
            continue
        module = module or USERS_CODE
        modules = [one for one in modules[-20:] if one != module] + [module]
    return " ".join(modules)


# ---- Probes: each asks the Host about one thing, and hands the text to a pure parser --------------------------

Probe = Callable[["Survey"], Facts]
PROBES: Dict[Probe, List[str]] = {}


class Survey:
    """One run of the probes."""

    def __init__(self, host: Host, options: Options) -> None:
        self.host, self.options = host, options
        self.tasks: Dict[object, Task[Any]] = {}
        self.turns = threading.Semaphore(min(max(host.usable_cpus, 2), 4))  # each child has a torch in its memory


def shared(source: Callable[..., T]) -> Callable[..., T]:
    """A source that is asked once in a survey, however many probes need its answer."""

    def once(survey: Survey, *arguments: str) -> T:
        task: Task[T] = survey.tasks.setdefault((source, arguments), Task(source, survey, *arguments))
        return task.result()

    return once


def probe(fields: str) -> Callable[[Probe], Probe]:
    """Registers a probe for these fields, which are all that is lost if it fails."""

    def register(function: Probe) -> Probe:
        PROBES[function] = fields.split()
        return function

    return register


class Answers:
    """What a child replied, by stage. A stage that it never reached has `reason` in place of a value."""

    def __init__(self, reason: str, result: Optional[Result] = None) -> None:
        self.reason = reason
        self.replies: Dict[str, Dict[str, Any]] = {}
        self.timed_out, self.seconds = False, 0.0
        if result:
            self.read_ending(result, self.read_replies(result.out))

    def read_replies(self, text: str) -> str:
        """Returns the stage that was announced last."""
        stage = ""
        for line in re.findall(r"^@@(\{.*\})", text, re.M):
            with contextlib.suppress(ValueError, KeyError, RecursionError):
                reply = json.loads(line)
                stage = str(reply["stage"])
                if "warnings" in reply:
                    self.replies[stage] = reply
        return stage

    def read_ending(self, result: Result, stage: str) -> None:
        if not stage:  # torch is not to blame for what never got to it
            self.reason = f"the import {result.problem}"
            if result.code is not None:
                self.reason = result.complaint("sys.executable did not run the import: it")
        elif stage not in self.replies and (result.at_fault or result.code == 0):
            self.timed_out = result.code is None
            ending = Ending.TIMED_OUT if self.timed_out else Ending.DIED
            self.replies[stage] = {"error": last_words(result), "trace": result.err, "ending": ending}
            self.reason = f"not reached: {stage_name(stage)} failed"
        elif result.problem:
            self.reason = f"the import {result.problem}"
        if self.error(Stage.IMPORT):
            self.reason = "import torch failed"

    def error(self, stage: str) -> str:
        return gist(self.replies.get(stage, {}).get("error", ""))

    def warnings(self, stage: str) -> List[str]:
        return list(self.replies.get(stage, {}).get("warnings", ()))

    def value(self, stage: str) -> Any:
        return self.replies.get(stage, {}).get("value")

    def trace(self, stage: str) -> str:
        return str(self.replies.get(stage, {}).get("trace", ""))

    def absence(self, stage: str) -> Missing:
        if stage not in self.replies:
            return Missing(self.reason)
        return Missing(self.error(stage) or "this torch does not say")

    def text(self, stage: str) -> Union[str, Missing]:
        return self.absence(stage) if self.value(stage) is None else str(self.value(stage))

    def failures(self) -> List[Failure]:
        """All that failed, less what a healthy torch may raise."""
        failures = []
        for key, reply in self.replies.items():
            stage, subject = key, find(rf"\A{Stage.LOAD} (.+)", key)
            if subject:
                stage = Stage.LOAD
            ending = reply.get("ending", Ending.RAISED)
            may_raise = stage not in (*VITAL_STAGES, *PACKAGE_STAGES, Stage.TEST)
            if "error" in reply and not (may_raise and ending == Ending.RAISED):
                failures.append(Failure(stage, self.error(key), packages_in(reply.get("files", ())), ending, subject))
        return failures

    def harm(self) -> List[Failure]:
        """The failures of torch itself."""
        failures = [failure for failure in self.failures() if failure.stage not in PACKAGE_STAGES]
        return [failure for failure in failures if not said(failure.text, "built without NumPy")]


def last_words(result: Result) -> str:
    """How a child ended, where faulthandler says that it was, and what it printed last."""
    said, *dump = re.split(r"Fatal Python error: |Windows fatal exception: |Timeout \(\d", result.err, maxsplit=1)
    last_thread = re.split(r"[Tt]hread 0x", "".join(dump))[-1]
    frames = re.findall(r'^  File "([^<"\n]+)", line (\d+)', last_thread, re.M)
    places = [f"at {path}:{line}" for path, line in frames if not re.search("ctypes|importlib", path)]
    words = " ".join([line for line in said.splitlines() if line.strip()][-3:])
    ending = joined(["the process", result.problem or "exited early", *places[:1]], " ")
    return joined([ending, one_line(words, 300)], ": ")


# ---- Probes of the system: OS, compilers, CPU and variables

VERSION_TOOLS = {
    "gcc_version": (("gcc", "--version"), r"^\S+ (\(.{1,200}\) \d.{0,200})"),
    "clang_version": (("clang", "--version"), r"clang version (\d.{0,200})"),
    "cmake_version": (("cmake", "--version"), r"^cmake\d? (version \d.{0,200})"),
    "msvc_version": (("cl",), r"C/C\+\+\D{0,80}(\d\d\.\d+\.[\d.]+)"),
}
CONTAINER_FILES = ("/.dockerenv", "/run/.containerenv", "/.singularity.d")
CONTAINER_VARIABLES = ("container", "KUBERNETES_SERVICE_HOST", "APPTAINER_CONTAINER", "SINGULARITY_CONTAINER")
JOB_VARIABLES = ("SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID", "_CONDOR_SLOT", "FLUX_JOB_ID")
WINDOWS_KEY = r"SOFTWARE\Microsoft\Windows NT\CurrentVersion"
PROCESSOR_KEY = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
DISPLAYS_KEY = r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}"
CPU_FEATURES = "avx avx2 avx_vnni avx512f avx512_vnni avx512_bf16 avx512_fp16 amx_tile asimd sve sve2 bf16 i8mm vxe"


def tool_version(host: Host, command: Sequence[str], pattern: str) -> Union[str, Missing]:
    result = host.tool(*command)
    name = file_name(command[0])
    version = "" if result.code else find(pattern, result.out + "\n" + result.err)
    if not version and name == "gcc" and re.search("(clang|LLVM) version", result.out):
        return Missing("gcc is Clang under another name")
    return version or Missing(result.complaint(name))


def probe_compiler(field: str, survey: Survey) -> Facts:
    applies = field != "msvc_version" or survey.host.platform == "win32"
    return {field: tool_version(survey.host, *VERSION_TOOLS[field]) if applies else "N/A"}


PROBES.update({functools.partial(probe_compiler, field): [field] for field in VERSION_TOOLS})


def linux_name(host: Host) -> str:
    release = key_values(host.read("/etc/os-release") or host.read("/usr/lib/os-release"), "=")
    name = first([release.get("PRETTY_NAME"), release.get("NAME")]).strip("\"'")
    return first([name, host.read("/etc/redhat-release").strip(), "Linux"])


def libc_version(host: Host) -> Union[str, Missing]:
    if host.libc:
        return host.libc.replace(" ", "-")
    musl = find(r"^Version (\d\S*)", host.tool(f"/lib/ld-musl-{host.machine}.so.1").err)
    return f"musl-{musl}" if musl else Missing("neither glibc nor musl")


def linux_system(host: Host) -> Facts:
    platform = f"Linux-{host.kernel}-{host.machine}"
    if host.libc:
        platform += f"-with-{host.libc.replace(' ', '')}"
    return {
        "os": f"{linux_name(host)} ({host.machine})",
        "libc_version": libc_version(host),
        "python_platform": platform,
    }


def windows_system(host: Host) -> Facts:
    windows = host.windows()
    name, version = host.registry(WINDOWS_KEY, "ProductName") or "Windows", windows["version"]
    if windows["client"] and version >= (10, 0, 22000):
        name = name.replace("Windows 10", "Windows 11")  # the registry never learnt the new name
    return {
        "os": f"Microsoft {name.replace('Microsoft ', '')} ({dotted(version)} {host.machine})",
        "python_platform": joined(["Windows", find(r"Windows (\d+)", name), dotted(version)], "-"),
    }


def mac_system(host: Host) -> Facts:
    version = tool_version(host, ["sw_vers"], r"ProductVersion:[ \t]*(\S+)")
    return {
        "os": version if isinstance(version, Missing) else f"macOS {version} ({host.machine})",
        "python_platform": joined(["macOS", find(r"\A([\d.]+)\Z", str(version)), host.machine], "-"),
    }


@probe("os libc_version python_platform")
def probe_system(survey: Survey) -> Facts:
    host = survey.host
    describe = {"linux": linux_system, "win32": windows_system, "darwin": mac_system}.get(host.platform)
    facts = {"os": host.platform, "libc_version": "N/A", "python_platform": f"{host.platform}-{host.kernel}"}
    return {**facts, **describe(host)} if describe else facts


def in_container(host: Host) -> bool:
    if host.platform != "linux":
        return False
    if any(map(host.exists, CONTAINER_FILES)) or host.environ.keys() & CONTAINER_VARIABLES:
        return True
    return bool(re.search(r"/(docker|kubepods|lxc|libpod)", host.read("/proc/1/cgroup")))


@shared
def surroundings(survey: Survey) -> str:
    host, places = survey.host, []
    if in_container(host):
        places.append("container")
    if "microsoft" in host.kernel.lower():
        places.append("WSL 2" if "standard" in host.kernel else "WSL")
    if host.exists("/etc/nv_tegra_release"):
        release = re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", host.read("/etc/nv_tegra_release"))
        places.append(f"Jetson (L4T {dotted(release.groups())})" if release else "Jetson")
    return " on ".join(places)


@probe("runs_in")
def probe_surroundings(survey: Survey) -> Facts:
    return {"runs_in": surroundings(survey) or "N/A"}


def cgroup_folders(host: Host, controller: str) -> Iterator[str]:
    """This process's cgroup, and all above it."""
    for controllers, path in re.findall(r"^\d+:([^:\n]*):(/.*)", host.read("/proc/self/cgroup", 8192), re.M):
        if controllers and controller not in controllers.split(","):
            continue
        parts = path.rstrip("/").split("/")
        for depth in range(1, len(parts) + 1):
            yield joined(["/sys/fs/cgroup", controllers, *parts[:depth]], "/")


def cgroup_limit(host: Host, controller: str, *files: str) -> float:
    """The tightest limit that these files set; for a CPU, its quota over its period."""
    limit = float("inf")
    for folder in cgroup_folders(host, controller):
        words = " ".join(host.read(f"{folder}/{name}") for name in files).split()
        if words and all(numbers(word) > (0,) for word in words):
            amount, period, *_ = [*words, "1"]
            limit = min(limit, float(amount) / float(period))
    return limit


def parse_cpu(text: str) -> Dict[str, str]:
    """Reads lscpu or /proc/cpuinfo. A CPU may mix several kinds of core."""
    text = text.replace("\uff1a", ":")
    models = re.findall(rf"^[ \t]*(?:{CPU_MODEL_LABEL}|cpu)[ \t]*:(.*)", text, re.M)
    values = key_values(text)
    return {
        "model": " + ".join(dict.fromkeys(one_line(model) for model in models if model.strip(" \t\r-"))),
        "count": values.get("CPU(s)") or values.get("CPU", ""),
        "socket": values.get("Socket(s)", ""),
        "NUMA node": values.get("NUMA node(s)", ""),
        "flags": values.get("Flags") or values.get("flags") or values.get("Features", ""),
    }


def linux_memory(host: Host) -> str:
    total = int(find(r"^MemTotal: +(\d{1,15}) kB", host.read("/proc/meminfo")) or 0) * 1024
    limit = cgroup_limit(host, "memory", "memory.max", "memory.limit_in_bytes")
    shared = host.capacity("/dev/shm")
    parts = []
    if limit < total:
        parts.append(f"{size_text(total)} ({size_text(limit)} usable)")
    elif total:
        parts.append(size_text(total))
    if shared:
        parts.append(f"/dev/shm {size_text(shared)}")
    return joined(parts)


def linux_cpu(host: Host) -> Dict[str, str]:
    lscpu = host.tool("lscpu")
    cpu = parse_cpu(host.read("/proc/cpuinfo", 16384))
    if not lscpu.code:
        cpu.update({key: value for key, value in parse_cpu(lscpu.out).items() if value})
    if lscpu.problem:
        cpu.update(reason=lscpu.complaint("lscpu"))
    return dict(cpu, memory=linux_memory(host), lscpu=lscpu.out)


def mac_cpu(host: Host) -> Dict[str, str]:
    result = host.tool("sysctl", "machdep.cpu.brand_string", "hw.memsize", "hw.optional")
    values = key_values(result.out)
    names = {"avx1_0": "avx", "avx2_0": "avx2", "neon": "asimd", "FEAT_BF16": "bf16", "FEAT_I8MM": "i8mm"}
    flags = [key.rpartition(".")[2] for key in values if values[key] == "1"]
    memory = find(r"^hw.memsize: (\d{1,15})", result.out)
    return {
        "model": values.get("machdep.cpu.brand_string", ""),
        "flags": " ".join(names.get(flag, flag) for flag in flags),
        "memory": size_text(int(memory)) if memory else "",
        "reason": result.complaint("sysctl"),
    }


def windows_cpu(host: Host) -> Dict[str, str]:
    windows = host.windows()
    model, memory = one_line(host.registry(PROCESSOR_KEY, "ProcessorNameString")), windows["memory"]
    return {"model": model, "flags": " ".join(windows["features"]), "memory": size_text(memory) if memory else ""}


def cpu_counts(host: Host, cpu: Mapping[str, str]) -> str:
    total = dotted(numbers(cpu.get("count"))) or host.cpu_count
    quota = cgroup_limit(host, "cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    counts = [f"{total} ({round(min(host.usable_cpus, quota), 1):g} usable)"]
    for unit in ("socket", "NUMA node"):
        counts += [counted(count, unit) for count in numbers(cpu.get(unit))]
    return joined(counts)


def cpu_features(flags: Sequence[str]) -> str:
    if not flags:
        return ""
    return " ".join(name for name in CPU_FEATURES.split() if name in flags) or "none"


@probe("cpu_info")
def probe_cpu(survey: Survey) -> Facts:
    host = survey.host
    cpu = {"darwin": mac_cpu, "win32": windows_cpu}.get(host.platform, linux_cpu)(host)
    lines = {
        "Model name": cpu["model"],
        "CPU(s)": cpu_counts(host, cpu),
        "Features": cpu_features(cpu["flags"].split()),
        "Memory": cpu["memory"],
    }
    unknown = f"Could not collect ({cpu.get('reason') or 'the system does not say'})"
    return {
        "cpu_info": "\n".join(f"{label}: {value or unknown}" for label, value in lines.items()),
        "details": [("lscpu", cpu.get("lscpu", ""))],
    }


@probe("script_version python_version python_executable environment_variables caching_allocator_config")
def probe_process(survey: Survey) -> Facts:
    host = survey.host
    own = [package.split(".")[0].upper() + r"_\w+" for package in survey.options.package]
    wanted = "|".join([STEERING_VARIABLE, *own])
    variables = {name: host.environ[name] for name in sorted(host.environ) if re.fullmatch(wanted, name)}
    allocator = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF")
    return {
        "script_version": f"collect_env.py {__version__}",
        "python_version": host.python_version,
        "python_executable": host.executable or Missing("Python does not know its own path"),
        "environment_variables": variables,
        "caching_allocator_config": {name: variables[name] for name in allocator if variables.get(name)},
    }


# ---- Probes of packages: what is installed, and what installs more


def distribution_key(folder: str, entry: str) -> str:
    """The distribution whose metadata is this entry of a folder on the path, or ""."""
    if entry == "EGG-INFO" and folder.endswith(".egg"):
        entry = file_name(folder)
    elif not entry.endswith((".dist-info", ".egg-info")) or entry.startswith("~"):  # pip leaves ~ ones when killed
        return ""
    return package_key(re.split(r"-\d", entry.rpartition(".")[0])[0])


@shared
def distributions(survey: Survey) -> Dict[str, List[str]]:
    """The metadata folders of each distribution, from the first place on the path that has it."""
    found: Dict[str, List[str]] = {}
    for folder in survey.host.path:
        here = collections.defaultdict(list)
        for entry in sorted(survey.host.entries(folder)):
            key = distribution_key(folder, entry)
            if key:
                here[key].append(survey.host.join(folder, entry))
        found = {**here, **found}
    return found


def metadata(host: Host, dist: str, most: int = MIB) -> str:
    paths = (host.join(dist, "METADATA"), host.join(dist, "PKG-INFO"), dist)
    return first(host.read(path, most) for path in paths).replace("\r", "").split("\n\n")[0]


def name_and_version(host: Host, dist: str) -> Tuple[str, str]:
    """From the metadata, or from the folder's name where that is damaged."""
    head, stem = metadata(host, dist, 4096), file_name(dist).rpartition(".")[0]
    name = find(r"^Name: *([\w.-]{1,200}) *$", head) or find(r"\A([\w.]+)", stem)
    return name, find(r"^Version: *([\w.!+-]{1,200})", head) or find(r"-(\d[\w.!+]*)", stem) or "unknown"


def installer_of(host: Host, dist: str) -> str:
    return find(r"\A(\w{1,20})", host.read(host.join(dist, "INSTALLER"))).lower()


def version_of(survey: Survey, key: str) -> str:
    """Unknown where there are two records, since one is stale."""
    dists = distributions(survey).get(key, [])
    return name_and_version(survey.host, dists[0])[1] if len(dists) == 1 else ""


@probe("distributions")
def probe_distributions(survey: Survey) -> Facts:
    """A folder's name has the version, which spares opening thousands of files."""

    def version(dist: str) -> str:
        return find(r"-(\d[\w.!+]*)\.dist-info\Z", dist) or name_and_version(survey.host, dist)[1]

    found = distributions(survey)
    versions = {key: joined(unique(map(version, found[key]))) for key in sorted(found)}
    rows = "\n".join(f"{key}=={version}" for key, version in versions.items())
    return {"distributions": versions, "details": [(EVERY_DISTRIBUTION, rows)]}


def is_listed(survey: Survey, key: str) -> bool:
    """Those that a finding names are added later."""
    return is_relevant(key) or key in built_on_torch(survey) or key in map(package_key, survey.options.package)


@probe("pip_packages")
def probe_pip_packages(survey: Survey) -> Facts:
    found = distributions(survey)
    dists = [dist for key in sorted(found) if is_listed(survey, key) for dist in found[key]]
    return {"pip_packages": "\n".join(unique("==".join(name_and_version(survey.host, dist)) for dist in dists))}


class CondaRecord(NamedTuple):
    name: str
    version: str
    build: str
    channel: str
    depends: Sequence[str]  # such as "mkl >=2026.1.0,<2027.0a0"

    @property
    def row(self) -> str:
        """As `conda list` has it."""
        return joined(self[:4], " ")


@shared
def conda_records(survey: Survey) -> Dict[str, CondaRecord]:
    host, records = survey.host, {}
    folder = host.join(host.prefix, "conda-meta")
    for file in host.listdir(folder):
        match = re.fullmatch(r"(?P<name>\S+)-(?P<version>[^\s-]+)-(?P<build>[^\s-]+)\.json", file)
        if match:
            head = host.read(host.join(folder, file), 32768)  # all of it can be megabytes
            depends = re.findall(r'"([^"]+)"', find(r'"depends": *\[([^\]]*)\]', head))
            name, version, build = match.groups()
            records[name] = CondaRecord(name, version, build, parse_channel(head), depends)
    return records


def parse_channel(record: str) -> str:
    channel = find(r'"channel": *"([^"\s]+)"', record).rstrip("/")
    channel = re.sub(r"/(noarch|(linux|osx|win)-\w+)$", "", channel)
    return re.sub(r"^https?://[^/]+/(t/[^/]+/)?", "", channel)


@probe("conda_packages")
def probe_conda_packages(survey: Survey) -> Facts:
    records = conda_records(survey)
    named = {requirement_name(clue.subject) for clue in conda_conflicts(survey)} | set(conda_stack(records))
    rows = [records[name].row for name in sorted(records) if name in named or is_relevant(package_key(name))]
    return {"conda_packages": "\n".join(rows) if records else Missing(NOT_CONDA)}


def environment_of(host: Host, python: str) -> str:
    """Equal for two interpreters that see the same packages. A venv's is a mere link to its base."""
    prefix = host.parent(python, 2)
    return host.real(prefix if host.exists(prefix, "pyvenv.cfg") else python)


def python_command(host: Host) -> str:
    """How a fix names this interpreter."""
    for name in ("python", "python3"):
        if environment_of(host, host.which(name)) == environment_of(host, host.executable):
            return name
    return host.executable


def usual_installer(survey: Survey) -> str:
    host, dists = survey.host, distributions(survey)
    is_managed = any(host.exists(folder, "EXTERNALLY-MANAGED") for folder in host.path)
    if is_managed and host.prefix == host.base_prefix:
        return "system"
    made_by = [installer_of(host, dist) for dist in dists.get("torch", [])]
    made_by.append(find(r"^(uv) *=", host.read(host.join(host.prefix, "pyvenv.cfg"))))
    by_uv, has_uv = "uv" in made_by, bool(host.which("uv"))
    if "pip" in dists:
        return "uv" if by_uv and has_uv else "pip"
    return "uv" if by_uv or has_uv else "ensurepip"


# A script names its Python at the top (#!/venv/bin/python3), and a Windows launcher near its end. A shim names none.
SCRIPTS_PYTHON = r"""(?:#!|exec'? )"?((?:/|[A-Za-z]:\\)[^\n"]{0,500}?python[\d.]*t?(?:\.exe)?)["\s]"""


def other_pip(host: Host) -> List[Clue]:
    python = find(SCRIPTS_PYTHON, host.read(host.which("pip") or host.which("pip3")))
    if not python or "/env " in python or environment_of(host, python) == environment_of(host, host.executable):
        return []
    return [Clue(Kind.OTHER_PIP, f"the pip on PATH installs into {python}")]


def likely_shell(host: Host) -> str:
    """cmd.exe sets PROMPT and PowerShell does not. That is no proof, so a fix names its shell."""
    if host.platform != "win32" or "MSYSTEM" in host.environ:
        return "sh"
    return "cmd" if "PROMPT" in host.environ else "powershell"


@probe("python_command installer shell")
def probe_installer(survey: Survey) -> Facts:
    host = survey.host
    return {
        "python_command": python_command(host),
        "installer": usual_installer(survey),
        "shell": likely_shell(host),
        "clues": [] if locate_torch(survey).copies else other_pip(host),
    }


def conda_tool(host: Host) -> str:
    """The one that made the environment, if it is at hand. conda's is often a shell function."""
    history = host.read(host.join(host.prefix, "conda-meta", "history"), 4096)
    tools = unique([find(r"^# cmd: \S*?(micromamba|mamba|conda)\S* [a-z]", history), "conda", "mamba", "micromamba"])
    hooked = [file_name(host.environ.get(name, "")).partition(".")[0] for name in ("CONDA_EXE", "MAMBA_EXE")]
    return first(tool for tool in tools if tool in hooked or host.which(tool)) or tools[0]


def uv_project(host: Host) -> str:
    """The folder of the project whose environment this is."""
    project = host.parent(host.prefix) if file_name(host.prefix) == ".venv" else ""
    if host.environ.get("UV_PROJECT_ENVIRONMENT"):
        is_this_one = host.real(host.join(host.cwd, host.environ["UV_PROJECT_ENVIRONMENT"])) == host.real(host.prefix)
        project = host.cwd if is_this_one else ""
    return project if project and host.exists(project, "uv.lock") else ""


def manager_of(survey: Survey) -> Tuple[Optional[str], Optional[str]]:
    host = survey.host
    installers = [installer_of(host, dist) for dist in distributions(survey).get("torch", [])]
    if re.search(r"[/\\]\.pixi[/\\]", host.prefix):
        return "pixi", None
    if uv_project(host):
        return "uv project", None if host.real(uv_project(host)) == host.real(host.cwd) else uv_project(host)
    if "poetry" in installers or "pypoetry" in host.prefix or host.exists(host.parent(host.prefix), "poetry.lock"):
        return "poetry", None
    if host.exists(host.prefix, "conda-meta"):
        return conda_tool(host), host.prefix
    return None, None


@probe("manager manager_folder")
def probe_manager(survey: Survey) -> Facts:
    return dict(zip(("manager", "manager_folder"), manager_of(survey)))


# ---- Probes of torch: where it is, whether it imports, and how it was built

VERSION_NAMES = ("debug", "cuda", "hip", "rocm", "xpu", "git_version")
TRITON_NAMES = r"(pytorch-)?triton(-(rocm|xpu|windows))?"
SWITCHES_SHOWN_ELSEWHERE = {"CUDA", "CUDNN", "ROCM", "MKL", "MKLDNN", "OPENMP"}
CONFIG_LINES = {
    "GCC": r"- GCC (\S+)",
    "Clang": r"- clang (\S+)",
    "MSVC": r"- MSVC (\d+)",
    "C++": r"- C\+\+ Version: (\d{4})",
    "MKL": r"Math Kernel Library Version ([\d.]+)",
    "oneDNN": r"(?:MKL-DNN|oneDNN) v([\d.]+)",
    "OpenMP date": r"- OpenMP (\d+)",
    "OpenMP": r"a\.k\.a\. OpenMP ([\d.]+)",
    "LAPACK": r"- LAPACK is (enabled)",
    "NNPACK": r"- NNPACK is (enabled)",
    "capability": r"CPU capability usage: (.+)",
    "CUDA": r"- CUDA Runtime ([\d.]+)",
    "built CUDA": r"Built with CUDA Runtime ([\d.]+)",
    "cuDNN": r"- (Cu[Dd]NN [\d.]+)",
    "built cuDNN": r"Built with (Cu[Dd]NN [\d.]+)",
    "Magma": r"- Magma ([\d.]+)",
    "HIP": r"- HIP Runtime ([\d.]+)",
    "built HIP": r"Built with HIP Runtime ([\d.]+)",
    "MIOpen": r"- MIOpen ([\d.]+)",
}


class TorchPlace(NamedTuple):
    copies: List[str]  # every install in sight; the first one wins
    shadow: str  # what `import torch` would get in its place
    path: List[str]  # a search path on which the winner wins
    checkout: List[str]  # the working directory, if the winner was built there


def module_in(host: Host, folder: str, name: str) -> str:
    """The package or the file that `import name` would get from this folder, without running any of it."""
    entries, suffixes = host.entries(folder), importlib.machinery.all_suffixes()
    if name in entries and any(host.exists(folder, name, "__init__" + suffix) for suffix in suffixes):
        return host.join(folder, name)
    return first(host.join(folder, name + suffix) for suffix in suffixes if name + suffix in entries)


def find_modules(host: Host, name: str, folders: Iterable[str]) -> List[str]:
    found: Dict[str, str] = {}
    for path in unique(module_in(host, folder, name) for folder in folders):
        found.setdefault(host.real(path), path)
    return list(found.values())


def find_module(host: Host, name: str, folders: Iterable[str]) -> str:
    return first(module_in(host, folder, name) for folder in folders)


def is_built_torch(host: Host, folder: str) -> bool:
    files = host.listdir(folder) + host.listdir(host.join(folder, "lib"))
    return "version.py" in files and any(re.match(r"(_C\.|(lib)?torch).*(so|pyd|dll|dylib)$", name) for name in files)


def installs_among(host: Host, found: Sequence[str], local: str) -> List[str]:
    """A package is preferred to a lone torch.py, and one in the working directory counts only if it is the only one."""
    elsewhere = [one for one in found if host.real(one) != host.real(local)]
    return list(filter(host.is_folder, elsewhere)) or list(filter(host.is_folder, found)) or elsewhere


@shared
def locate_torch(survey: Survey) -> TorchPlace:
    host = survey.host
    path = sorted(host.path, key=lambda folder: host.real(folder) == host.real(host.cwd))
    local = module_in(host, host.cwd, "torch")
    if local and is_built_torch(host, local):
        return TorchPlace([local], "", path, [host.cwd])
    found = find_modules(host, "torch", path) or unique([host.hooked_module("torch")])
    copies = installs_among(host, found, local)
    winner, ahead = first(copies), [local]
    if winner:
        ahead += found[: found.index(winner)]
    shadows = [one for one in unique(ahead) if host.real(one) != host.real(winner)]
    path.sort(key=lambda folder: folder in map(host.parent, shadows))
    return TorchPlace(copies, first(shadows), path, [])


def parse_assignments(text: str) -> Dict[str, Optional[str]]:
    """The plain constants of a generated version.py, which is read and never run."""
    pattern = r"""^(\w+)(?: *:[^=\n]+| *)= *(?:['"]([^'"\n]*)['"]|(None|True|False)\b)"""
    return {name: None if word == "None" else word or quoted for name, quoted, word in re.findall(pattern, text, re.M)}


def version_file(host: Host, folder: str) -> Dict[str, Optional[str]]:
    paths = (host.join(folder, "version.py"), host.join(folder, "version", "__init__.py"))
    return parse_assignments(host.read(paths[0], 65536) or host.read(paths[1], 65536))


def version_on_disk(host: Host, folder: str) -> str:
    return version_file(host, folder).get("__version__") or ""


def child_job(survey: Survey, package: str = "") -> Dict[str, Any]:
    host, place = survey.host, locate_torch(survey)
    is_local = package and host.parent(module_location(survey, package.split(".")[0])) == host.cwd
    return {
        "path": place.path,
        "checkout": place.checkout,
        "folders": [host.cwd] if is_local else [],
        "package": package,
        "label": f"import {package or 'torch'}",
        "step": "",
        "seconds": NEVER,
        "torch": bool(place.copies) and package != "paddle",
        "shadow": place.shadow,
        "numpy": bool(find_module(host, "numpy", place.path)),
        "version_names": VERSION_NAMES,
        "libraries": {} if package else core_libraries(survey),
    }


@shared
def ask_child(survey: Survey, package: str = "") -> Answers:
    if survey.options.no_import:
        return Answers(NO_IMPORT)
    if not locate_torch(survey).copies and not package:
        return Answers("torch is not installed")
    return Answers(NOT_ASKED, survey.host.child(child_job(survey, package), survey.host.environ))


def ask_in_turn(survey: Survey, job: Mapping[str, Any], env: Mapping[str, str]) -> Answers:
    """For the children of which there may be many. One that hangs may take half the time, and no more."""
    host, share = survey.host, survey.host.timeout / 2
    with survey.turns:
        began, has_its_share = time.monotonic(), host.time_left() >= share
        answers = Answers(NOT_ASKED, host.child(dict(job, seconds=share), env))
    if answers.timed_out and not has_its_share:
        return Answers("no time was left")
    answers.seconds = time.monotonic() - began
    return answers


@shared
def package_answers(survey: Survey, name: str) -> Answers:
    if survey.options.no_import or name in asked_packages(survey):
        began, answers = time.monotonic(), ask_child(survey, name)
        answers.seconds = time.monotonic() - began
        return answers
    return ask_in_turn(survey, child_job(survey, name), survey.host.environ)


@shared
def torch_build(survey: Survey) -> Dict[str, Any]:
    """What torch.version holds: from the import, or else from the file."""
    copies = locate_torch(survey).copies
    if not copies:
        return {}
    imported = ask_child(survey).value(Stage.IMPORT) or {}
    return {**version_file(survey.host, copies[0]), **imported}


def unpack_version(number: int, wide_from: int) -> str:
    """cuDNN and NCCL pack a version into one number. From `wide_from` on, its minor has two digits."""
    scale = 10000 if number >= wide_from else 1000
    return dotted([number // scale, number % scale // 100, number % 100])


def decode_cudnn(number: int) -> str:
    return unpack_version(number, wide_from=90000)


def repair_cudnn(printed: str) -> str:
    """torch prints cuDNN 9 by the formula for 8 (90.1 for 9.1.0), and once printed 7 by CUDA's (7.10.2 for 7.1.2)."""
    spelling, _, version = printed.partition(" ")
    major, minor, patch = (*numbers(version), 0, 0, 0)[:3]
    if spelling == "CudNN":
        return decode_cudnn(major * 1000 + minor * 10 + patch)
    if major >= 90:
        return decode_cudnn(major * 1000 + minor * 100 + patch)
    return dotted([major, minor, patch]) if major else ""


def repair_hip(printed: str) -> str:
    """Old torch prints HIP's number by CUDA's formula: 40321.30 for 4.3.21300, and 0.40.2 for 4.2."""
    major, minor, patch = (*numbers(printed), 0, 0, 0)[:3]
    number = major * 1000 + minor * 10 + patch
    if major >= 1000:
        return dotted([number // 10**7, number // 10**5 % 100, number % 10**5])
    return dotted(divmod(number, 100)) if number and not major else printed


def parse_config(text: str) -> Dict[str, str]:
    """Reads torch.__config__.show(). Its build settings keep their own names, such as BUILD_TYPE."""
    config = {name: find(pattern, text) for name, pattern in CONFIG_LINES.items()}
    config.update({name: repair_cudnn(config[name]) for name in ("cuDNN", "built cuDNN")})
    config.update({name: repair_hip(config[name]) for name in ("HIP", "built HIP")})
    config["MSVC"] = re.sub(r"^(\d\d)(\d\d)", r"\1.\2.", config["MSVC"]).rstrip(".")
    config["archs"] = " ".join(dict.fromkeys(re.findall(r"code=((?:sm|compute)_\w+)", text)))
    for setting in re.split(r", (?=[A-Z][A-Z0-9_]{0,60}=)", find(r"Build settings: (.*)", text)):  # values hold commas
        name, _, value = setting.partition("=")
        config[name] = value.strip(" ,")
    for switch in re.findall(r"[-/]D(USE_\w+)(?!\S)", config.get("CXX_FLAGS", "")):
        config.setdefault(switch, "ON")
    if config["NNPACK"]:
        config.setdefault("USE_NNPACK", "ON")
    return config


@shared
def torch_config(survey: Survey) -> Dict[str, str]:
    text = ask_child(survey).value(Stage.CONFIG)
    return collections.defaultdict(str, parse_config(str(text)) if text else {})


def is_on(switch: str) -> bool:
    return switch.upper() in ("1", "ON", "TRUE", "YES")


def loaded_and_built(loaded: str, built: str) -> str:
    if loaded and built and loaded != built:
        return f"{loaded} (built with {built})"
    return loaded or built


def torch_probe(fields: str) -> Callable[[Probe], Probe]:
    """Registers a probe whose fields are all N/A where there is no torch."""

    def register(function: Probe) -> Probe:
        def guarded(survey: Survey) -> Facts:
            return function(survey) if locate_torch(survey).copies else dict.fromkeys(fields.split(), "N/A")

        return probe(fields)(guarded)

    return register


def without_torch(host: Host) -> str:
    for folder in host.path:
        if host.exists(folder, "torch"):
            return f"not installed ({host.join(folder, 'torch')} is a leftover folder)"
    return "not installed"


def import_outcome(survey: Survey) -> Union[str, Missing]:
    answers = ask_child(survey)
    for failure in answers.harm():
        if failure.stage == Stage.IMPORT:
            return f"failed: {failure.text}"
        return f"ok, but {stage_name(failure.stage)} failed: {failure.text}"
    if not answers.value(Stage.IMPORT):
        return answers.absence(Stage.IMPORT)
    in_the_way = [file_name(clue.subject) for clue in hidden_modules(survey)]
    return f"ok, but it was tried without the working directory's {joined(in_the_way)}" if in_the_way else "ok"


@probe("torch_location torch_import")
def probe_import(survey: Survey) -> Facts:
    copies, answers = locate_torch(survey).copies, ask_child(survey)
    if not copies:
        return {"torch_location": "N/A", "torch_import": without_torch(survey.host)}
    file = str(torch_build(survey).get("__file__") or copies[0])
    warned = [text for text in answers.warnings(Stage.IMPORT) if said(text, "built for NumPy 1")]
    details = [(stage_name(Stage.CONFIG), str(answers.value(Stage.CONFIG) or ""))]
    details += [(f"Traceback of {stage_name(one.stage)}", answers.trace(one.stage)) for one in answers.harm()]
    return {
        "torch_location": re.sub(r".__init__\.py$", "", file),
        "torch_import": import_outcome(survey),
        "failures": answers.harm(),
        "clues": [Clue(Kind.NUMPY, torch_reason(text)) for text in warned[:1]],
        "details": details,
    }


@torch_probe("torch_version is_debug_build cuda_compiled_version hip_compiled_version rocm_compiled_version")
def probe_torch_version(survey: Survey) -> Facts:
    build, unknown = torch_build(survey), Missing("torch/version.py does not say")
    if not build:
        raise unknown
    cuda, hip, rocm = build.get("cuda", unknown), "N/A", "N/A"
    if build.get("hip"):
        cuda, hip, rocm = "N/A", build["hip"], build.get("rocm") or ""
    return {
        "torch_version": build.get("__version__") or unknown,
        "is_debug_build": str(build["debug"]) if "debug" in build else unknown,
        "cuda_compiled_version": cuda,
        "hip_compiled_version": hip,
        "rocm_compiled_version": rocm or unknown,
    }


@torch_probe("is_cuda_available cuda_module_loading is_xpu_available is_mps_available is_xnnpack_available")
def probe_backends(survey: Survey) -> Facts:
    answers = ask_child(survey)
    unavailable = answers.value(Stage.CUDA_AVAILABLE) is False
    return {
        "is_cuda_available": answers.text(Stage.CUDA_AVAILABLE),
        "cuda_module_loading": "N/A" if unavailable else answers.text(Stage.MODULE_LOADING),
        "is_xpu_available": answers.text(Stage.XPU_AVAILABLE),
        "is_mps_available": answers.text(Stage.MPS_AVAILABLE),
        "is_xnnpack_available": answers.text(Stage.XNNPACK),
    }


def name_each(versions: Mapping[str, str]) -> str:
    return joined(f"{name} {version}" for name, version in versions.items() if version)


def abi_name(survey: Survey, config: Mapping[str, str]) -> str:
    abi = find(r"CXX11_ABI=([01])", config["CXX_FLAGS"]) or ask_child(survey).value(Stage.ABI)
    if abi is None or survey.host.platform != "linux":
        return ""
    return "CXX11 ABI" if is_on(str(abi)) else "pre-CXX11 ABI"


def build_summary(survey: Survey, config: Mapping[str, str]) -> str:
    compilers = ("MSVC", "Clang", "GCC")  # in this order, since Clang also claims to be GCC 4.2
    compiler = first(f"{name} {config[name]}" for name in compilers if config[name])
    year = {"1997": "98"}.get(config["C++"], config["C++"][2:])
    commit = find(r"\A([0-9a-f]{7})", config["COMMIT_SHA"] or torch_build(survey).get("git_version"))
    standard, revision = year and f"C++{year}", commit and f"commit {commit}"
    return joined([config["BUILD_TYPE"], compiler, standard, abi_name(survey, config), revision])


def cpu_libraries(config: Mapping[str, str]) -> str:
    def presence(switch: str) -> str:
        return "yes" if is_on(config[switch]) else "none"

    libraries = {
        "MKL": first([config["MKL"], presence("USE_MKL")]),
        "oneDNN": first([config["oneDNN"], presence("USE_MKLDNN")]),
        "OpenMP": first([config["OpenMP"], config["OpenMP date"], presence("USE_OPENMP")]),
        "BLAS": first([config["BLAS_INFO"], config["BLAS"]]),
        "LAPACK": first([config["LAPACK_INFO"], config["LAPACK"]]),
    }
    return joined([name_each(libraries), config["capability"]], "; ")


def build_features(config: Mapping[str, str]) -> str:
    on: List[str] = []
    off: List[str] = []
    for key in sorted(config):
        name = find(r"\AUSE_(.+)", key)
        if name and config[key] and name not in SWITCHES_SHOWN_ELSEWHERE:
            (on if is_on(config[key]) else off).append(name)
    features = " ".join(on) or "none"
    return f"{features}; off: {' '.join(off)}" if off else features


@torch_probe("torch_build torch_cpu_libraries torch_features")
def probe_build(survey: Survey) -> Facts:
    config = torch_config(survey).copy()  # a look-up adds its key, and other probes read it too
    if not any(config.values()):
        raise ask_child(survey).absence(Stage.CONFIG)
    return {
        "torch_build": build_summary(survey, config) or Missing("this torch does not say"),
        "torch_cpu_libraries": cpu_libraries(config),
        "torch_features": build_features(config),
    }


def dnn_number(answers: Answers) -> int:
    number = answers.value(Stage.CUDNN) or answers.value(Stage.CUDNN_AGAIN)
    return number if isinstance(number, int) else 0


def torch_miopen(survey: Survey) -> Union[str, Missing]:
    answers = ask_child(survey)
    number = dnn_number(answers)
    loaded = dotted([number // 10**6, number // 1000 % 1000, number % 1000]) if number else ""
    return loaded_and_built(loaded, torch_config(survey)["MIOpen"]) or answers.absence(Stage.CUDNN)


def torch_cudnn(survey: Survey) -> Union[str, Missing]:
    """The cuDNN that torch loads; "" if it was built without."""
    answers, config = ask_child(survey), torch_config(survey)
    number = dnn_number(answers)
    loaded = decode_cudnn(number) if number else config["cuDNN"]
    if loaded:
        return loaded_and_built(loaded, config["built cuDNN"] or config["CUDNN_VERSION"])
    answered = Stage.CUDNN in answers.replies and not answers.error(Stage.CUDNN)
    if answered or not torch_build(survey).get("cuda"):
        return ""
    return answers.absence(Stage.CUDNN)


def nccl_text(version: Any) -> str:
    if isinstance(version, int):
        return unpack_version(version, wide_from=10000)
    return dotted(version[:3]) if isinstance(version, list) else ""


def library_text(version: Union[str, Missing]) -> str:
    if isinstance(version, Missing):
        return ""
    return version or "none"


def gpu_libraries(survey: Survey) -> str:
    answers, config, build = ask_child(survey), torch_config(survey), torch_build(survey)
    nccl = nccl_text(answers.value(Stage.NCCL))
    if config["USE_NCCL"] and not is_on(config["USE_NCCL"]):
        nccl = "none"
    magma = config["Magma"] or {True: "yes", False: "none"}.get(answers.value(Stage.MAGMA), "")
    if build.get("hip"):
        hip = loaded_and_built(config["HIP"], config["built HIP"]) or build["hip"]
        return name_each({"HIP": hip, "MIOpen": library_text(torch_miopen(survey)), "RCCL": nccl, "Magma": magma})
    cuda = loaded_and_built(config["CUDA"], config["built CUDA"]) or build["cuda"]
    return name_each({"CUDA": cuda, "cuDNN": library_text(torch_cudnn(survey)), "NCCL": nccl, "Magma": magma})


def hip_runtime(survey: Survey) -> Union[str, Missing]:
    answers, config = ask_child(survey), torch_config(survey)
    version = loaded_and_built(config["HIP"], config["built HIP"])
    if not version and answers.value(Stage.CUDA_AVAILABLE) is False:
        return Missing("torch gives it only with a usable GPU")
    return version or answers.absence(Stage.CONFIG)


@torch_probe("torch_gpu_libraries torch_gpu_architectures hip_runtime_version miopen_runtime_version")
def probe_gpu_build(survey: Survey) -> Facts:
    answers, config, build = ask_child(survey), torch_config(survey), torch_build(survey)
    facts: Facts = {"hip_runtime_version": "N/A", "miopen_runtime_version": "N/A", "torch_gpu_architectures": "N/A"}
    if not build:
        raise answers.absence(Stage.IMPORT)
    if build.get("hip"):
        facts.update(hip_runtime_version=hip_runtime(survey), miopen_runtime_version=torch_miopen(survey))
    elif not build.get("cuda"):
        return dict(facts, torch_gpu_libraries=xpu_libraries(build.get("xpu")))
    archs = str(answers.value(Stage.ARCHS) or config["archs"]).replace(";", " ") or answers.absence(Stage.ARCHS)
    return dict(facts, torch_gpu_libraries=gpu_libraries(survey), torch_gpu_architectures=archs)


def cxx_compiler(host: Host) -> str:
    """The one that torch.compile would take."""
    name = host.environ.get("CXX") or {"darwin": "clang++", "win32": "cl"}.get(host.platform, "g++")
    if not host.which(name):
        return f"{file_name(name)} missing"
    result = host.tool(name) if name == "cl" else host.tool(name, "--version")
    version = find(r"(?<![\w.(-])(\d+\.\d+\.\d+)(?![\w)-])", re.sub(r"\([^)\n]{0,200}\)", "", result.out + result.err))
    return f"{file_name(name)} {version}" if version and not result.code else result.complaint(file_name(name))


def has_python_headers(host: Host) -> bool:
    include, version = host.join(host.base_prefix, "include"), dotted(numbers(host.python_version)[:2])
    folders = ["", *(name for name in host.listdir(include) if re.fullmatch(rf"python{version}[a-z]*", name))]
    is_mac_framework = host.exists(host.base_prefix, "Headers")
    return is_mac_framework or any(host.exists(include, folder, "Python.h") for folder in folders)


@torch_probe("compile_tools")
def probe_compile_tools(survey: Survey) -> Facts:
    names = [key for key in distributions(survey) if re.fullmatch(TRITON_NAMES, key)]
    triton = joined(f"{name} {version_of(survey, name)}".strip() for name in names) or "no triton"
    headers = "Python.h found" if has_python_headers(survey.host) else "Python.h missing"
    return {"compile_tools": joined([cxx_compiler(survey.host), headers, triton])}


# ---- Probes of binary files
# Each layout is unpacked where it is used, under its name in the specification; an x is a byte that is skipped.
# ELF: https://refspecs.linuxfoundation.org/elf/gabi4+/ and PE: https://learn.microsoft.com/windows/win32/debug/pe-format


def read_bytes(file: BinaryIO, offset: int, size: int) -> bytes:
    """Raises EOFError unless so many bytes are there: a damaged file can give any offset."""
    if offset + size > file.seek(0, io.SEEK_END):
        raise EOFError
    file.seek(offset)
    return file.read(min(size, 48 * MIB))  # a multiple of each table's rows


def unpack(file: BinaryIO, offset: int, layout: str) -> Tuple[Any, ...]:
    return struct.unpack(layout, read_bytes(file, offset, struct.calcsize(layout)))


def name_at(names: bytes, offset: int) -> bytes:
    return names[offset : names.find(b"\0", offset, offset + 4096)][:4096]


def text_at(file: BinaryIO, offset: int) -> str:
    read_bytes(file, offset, 0)
    return file.read(256).partition(b"\0")[0].decode("ascii", "replace")


def from_binary(host: Host, path: str, read: Callable[[BinaryIO], Iterable[T]]) -> List[T]:
    """As much as is sound: nothing if the file is absent or of another format."""
    found: List[T] = []
    with contextlib.suppress(OSError, ValueError, EOFError, LookupError, struct.error), host.open(path) as file:
        found.extend(read(file))
    return found


def elf_sections(file: BinaryIO) -> Dict[bytes, Tuple[int, int]]:
    """The offset and size of each, by name. Raises ValueError for another format, and EOFError if it is cut short."""
    magic, table_offset, count, names_index = unpack(file, 0, "<6s34xQ12xHH")  # Elf64_Ehdr
    if magic != b"\x7fELF\x02\x01" or names_index >= count:
        raise ValueError("no 64-bit ELF file with a section table")
    sections = list(struct.iter_unpack("<I20xQQ24x", read_bytes(file, table_offset, count * 64)))  # Elf64_Shdr
    names = read_bytes(file, *sections[names_index][1:])
    return {name_at(names, name_offset): (offset, size) for name_offset, offset, size in sections}


def is_cut_short(host: Host, path: str) -> Optional[bool]:
    """Whether an ELF file lacks its section table, or part of a segment, which may follow that. None for others."""
    try:
        with host.open(path) as file:
            elf_sections(file)
            table_offset, count = unpack(file, 0, "<32xQ16xH")  # Elf64_Ehdr
            for offset, size in struct.iter_unpack("<8xQ16xQ16x", read_bytes(file, table_offset, count * 56)):
                read_bytes(file, offset + size, 0)  # the end of an Elf64_Phdr's segment
        return False
    except EOFError:
        return True
    except (OSError, ValueError):
        return None


def elf_needed(file: BinaryIO) -> List[str]:
    """The libraries that this one links."""
    sections = elf_sections(file)
    entries = struct.iter_unpack("<qQ", read_bytes(file, *sections[b".dynamic"])[:16000])  # Elf64_Dyn
    return [text_at(file, sections[b".dynstr"][0] + value) for tag, value in entries if tag == 1]  # DT_NEEDED


def symbol_table(file: BinaryIO) -> Tuple[Iterator[Tuple[int, ...]], bytes]:
    """Each Elf64_Sym's name, binding and section, which is 0 if another library must define it; and the names."""
    sections = elf_sections(file)
    table, names = read_bytes(file, *sections[b".dynsym"]), read_bytes(file, *sections[b".dynstr"])
    return struct.iter_unpack("<IBxH16x", table), names


def defined_symbols(file: BinaryIO) -> List[bytes]:
    symbols, names = symbol_table(file)
    return [name_at(names, offset) for offset, _, section in symbols if section]


def needed_symbols(file: BinaryIO) -> List[bytes]:
    """Those that a library cannot do without: the binding 2 is STB_WEAK."""
    symbols, names = symbol_table(file)
    return [name_at(names, offset) for offset, info, section in symbols if not section and info >> 4 != 2]


def all_symbols(file: BinaryIO) -> List[bytes]:
    """Defined or not. Splitting is quick, but misses each name that the linker kept as the tail of another."""
    symbols, names = symbol_table(file)
    tails = [name_at(names, offset) for offset, _, _ in symbols if names[offset - 1]]
    return names.split(b"\0", MIB) + tails


def pe_imports(file: BinaryIO) -> Iterator[str]:
    """The DLLs that this one needs in order to load."""
    (start,) = unpack(file, 0, "<60xI")  # IMAGE_DOS_HEADER
    magic, count, optional_size, width, imports = unpack(file, start, "<4s2xH12xH2xH118xI")  # IMAGE_NT_HEADERS64
    if magic != b"PE\0\0" or width != 0x20B:
        raise ValueError("no 64-bit PE file")
    table = read_bytes(file, start + 24 + optional_size, min(count, 96) * 40)
    sections = list(struct.iter_unpack("<8xII4xI16x", table))  # IMAGE_SECTION_HEADER

    def offset_of(address: int) -> int:
        """Raises IndexError for the address 0, which ends the list of imports."""
        return [int(offset + address - base) for size, base, offset in sections if 0 <= address - base < size][0]

    for index in range(1000):
        (name_address,) = unpack(file, offset_of(imports) + index * 20, "<12xI")  # IMAGE_IMPORT_DESCRIPTOR
        yield text_at(file, offset_of(name_address))


def fatbin_archs(file: BinaryIO) -> Iterator[str]:
    """The GPU code in a library. An entry's layout is not published; a real test holds it to what nvcc writes."""
    position, size = elf_sections(file)[b".nv_fatbin"]
    section_end = position + size
    while position < section_end:
        magic, header_size, payload_size = unpack(file, position, "<I2xHQ")  # fatBinaryHeader, in fatbinary.h
        if magic != 0xBA55ED50 or header_size < 16:
            return
        position += header_size
        container_end = min(position + payload_size, section_end)
        while position < container_end:
            kind, header_size, payload_size, arch, flags = unpack(file, position, "<H2xIQ12xI8xQ")
            if header_size < 48:
                return
            if kind in (1, 2):
                yield f"{'compute' if kind == 1 else 'sm'}_{arch}" + {1: "a", 2: "f"}.get(flags >> 20 & 3, "")
            position += header_size + payload_size


# ---- Probes of requirements: what torch, and each package that is built on it, declares that it needs


class Requirement(NamedTuple):
    name: str
    extras: str
    spec: str

    @property
    def text(self) -> str:
        return f"{self.name}[{self.extras}]{self.spec}" if self.extras else self.name + self.spec


# Requires-Dist: cuda-toolkit[cublas] (==13.0.3) ; platform_system == "Linux"
REQUIRES_DIST = (
    r"^Requires-Dist: *(?P<name>[\w.-]+) *(?:\[(?P<extras>[^\]\n]*)\])?(?P<spec>[^;\n]*);?(?P<marker>.{0,1000})"
)
MARKER_TEST = r"""\b(?P<name>\w+) *(?P<operator>[<>]=?|[=!~]=) *['"](?P<wanted>[^'"]*)['"]"""


def marker_holds(marker: str, values: Mapping[str, Sequence[str]]) -> bool:
    """Evaluates a requirement's marker. A test that it does not know counts as false, which raises no alarm."""

    def compare(test: "Match[str]") -> str:
        name, operator, wanted = test.groups()
        if name not in values:
            return "False"
        if name.endswith("_version"):
            return str(meets(values[name][0], operator + wanted))
        return str(operator == ("==" if wanted in values[name] else "!="))

    def combine(flat: str) -> str:
        return str(any(set(terms.split()) <= {"True", "and"} for terms in flat.split(" or ")))

    marker = re.sub(MARKER_TEST, compare, marker)
    for _ in range(marker.count("(")):
        marker = re.sub(r"\(([^()]*)\)", lambda match: f" {combine(match.group(1))} ", marker)
    return combine(marker) == "True"


def requirements(host: Host, dist: str, extras: str = "") -> List[Requirement]:
    values = {
        "sys_platform": [host.platform],
        "platform_system": ["Windows" if host.platform == "win32" else host.platform.capitalize()],
        "platform_machine": [host.machine],
        "python_version": [dotted(numbers(host.python_version)[:2])],
        "python_full_version": [dotted(numbers(host.python_version))],
        "extra": extras.replace(" ", "").split(","),
    }
    found = []
    for name, its_extras, spec, marker in re.findall(REQUIRES_DIST, metadata(host, dist), re.M):
        spec = "" if "@" in spec else re.sub(r"[()\s]", "", spec)  # a URL is no bound
        if (extras or "extra" not in marker) and marker_holds(marker, values):
            found.append(Requirement(package_key(name), its_extras, spec))
    return found


@shared
def torch_dists(survey: Survey) -> List[str]:
    """The metadata beside the winning torch, the one that matches its files first."""
    host, copies = survey.host, locate_torch(survey).copies
    dists = distributions(survey).get("torch", [])
    if not copies:
        return dists
    version = version_on_disk(host, copies[0])

    def distance(dist: str) -> Tuple[bool, bool, bool]:
        recorded = name_and_version(host, dist)[1]
        return numbers(recorded) != numbers(version), recorded != version, "+" in recorded

    return sorted((dist for dist in dists if host.parent(dist) == host.parent(copies[0])), key=distance)


def installed_versions(survey: Survey, key: str) -> List[str]:
    """That of the torch that wins comes from its files, since its records may be stale."""
    copies = locate_torch(survey).copies
    if key == "torch" and copies:
        return unique([version_on_disk(survey.host, copies[0])]) or ["unknown"]
    return [name_and_version(survey.host, dist)[1] for dist in distributions(survey).get(key, [])]


def unmet_clue(survey: Survey, requirement: Requirement, owner: str) -> Optional[Clue]:
    """A requirement of torch's, or of a distribution that torch requires."""
    name, _, spec = requirement
    versions = installed_versions(survey, name)
    if any(satisfies(version, spec) for version in versions):
        return None
    state = f"but {versions[0]} is installed" if versions else "which is missing"
    if re.match(GPU_WHEEL, name):
        return Clue(Kind.PIN, f"torch needs {name}{spec}, {state}", requirement.text, name)
    if not versions:
        return Clue(Kind.REQUIREMENT, f"torch needs {name}{spec}, {state}", requirement.text, name)
    return Clue(Kind.CONFLICT, f"{owner} needs {name}{spec}, {state}", requirement.text, owner)


@shared
def dependencies(survey: Survey) -> Tuple[List[str], List[Clue]]:
    """The metadata folders of torch and of all that it requires, and the requirements that are not met."""
    found, clues, seen = distributions(survey), [], {"torch"}
    queue = [("torch", dist, "") for dist in torch_dists(survey)[:1]]
    for owner, dist, extras in queue:
        for requirement in requirements(survey.host, dist, extras):
            if requirement.name in seen:
                continue
            seen.add(requirement.name)
            clue, dists = unmet_clue(survey, requirement, owner), found.get(requirement.name, [])
            if clue:
                clues.append(clue)
            elif len(dists) == 1:  # of two records, one is stale and would only mislead
                queue.append((requirement.name, dists[0], requirement.extras))
    return [dist for _, dist, _ in queue], clues


def own_requirements(host: Host, key: str, dist: str) -> List[Requirement]:
    needs = requirements(host, dist)
    if key in BOUND_IN_EXTRA:
        needs += [one for one in requirements(host, dist, "torch") if one.name == "torch"]
    return needs


@shared
def built_on_torch(survey: Survey) -> Dict[str, str]:
    """The metadata folder of each distribution that requires torch, or links its libraries."""
    if not locate_torch(survey).copies:
        return {}
    host, stack = survey.host, {}
    for key, (dist, *others) in distributions(survey).items():
        may_require = re.search(r"(?i)\nRequires-Dist: *torch(?![\w.-])", metadata(host, dist))
        requires = may_require and "torch" in (one.name for one in own_requirements(host, key, dist))
        if not others and (requires or key in linked_libraries(survey)):
            stack[key] = dist
    return stack


@shared
def stack_conflicts(survey: Survey) -> List[Clue]:
    """What is missing is no conflict: people install without dependencies on purpose."""
    host, clues = survey.host, []
    for key, dist in built_on_torch(survey).items():
        if installer_of(host, dist) not in FAITHFUL_INSTALLERS:  # conda and distributions have bounds of their own
            continue
        for name, _, spec in own_requirements(host, key, dist):
            versions = installed_versions(survey, name) if spec else []
            is_left_to_companion_mismatch = key in COMPANIONS and name == "torch"
            if versions and not is_left_to_companion_mismatch and not any(satisfies(one, spec) for one in versions):
                text = f"{key} {version_of(survey, key)} needs {name}{spec}, but {versions[0]} is installed"
                clues.append(Clue(Kind.CONFLICT, text, name + spec, key))
    return clues


def conda_stack(records: Mapping[str, CondaRecord]) -> List[str]:
    """conda's torch, and its packages that are built on it."""
    own = {"pytorch", "libtorch"}
    return [name for name, record in records.items() if own & {name, *map(requirement_name, record.depends)}]


def conda_spec(dependency: str) -> str:
    """A conda bound in pip's spelling; "" where it has none, or offers alternatives."""
    spec = find(r"\A\S+ ([^\s|]+)(?: |\Z)", dependency)
    if re.fullmatch(r"=?\d[\d.]*\*?", spec):
        return f"=={spec.strip('=.*')}.*"
    return spec if re.fullmatch(r"(?:,?(?:[=!]=|[<>]=?)[\w.*]+)+", spec) else ""


@shared
def conda_conflicts(survey: Survey) -> List[Clue]:
    records, clues = conda_records(survey), []
    for owner in map(records.__getitem__, conda_stack(records)):
        for dependency in owner.depends:
            name, spec = dependency.split(" ")[0], conda_spec(dependency)
            if name not in records or (owner.name in COMPANIONS and name in ("pytorch", "libtorch")):
                continue
            if not satisfies(records[name].version, spec):
                text = f"{owner.name} {owner.version} needs {name}{spec}, but {records[name].version} is installed"
                clues.append(Clue(Kind.CONFLICT, text, name + spec, owner.name))
    return list({clue.subject: clue for clue in clues}.values())


def is_faithful(survey: Survey) -> bool:
    """Whether torch's own record tells how it should be."""
    return all(installer_of(survey.host, dist) in FAITHFUL_INSTALLERS for dist in torch_dists(survey)[:1])


def is_absence_a_fault(survey: Survey, clue: Clue) -> bool:
    """A module may be there without its record, and some are needed only for some work."""
    lost = {package_key(lacking_in(failure.text)[0]) for failure in all_failures(survey)}
    if clue.detail in lost:
        return True
    spellings = (clue.detail, clue.detail.replace("-", "_"))
    is_there = any(find_module(survey.host, name, survey.host.path) for name in spellings)
    return not is_there and not re.match(OPTIONAL_TO_TORCH, clue.detail) and is_faithful(survey)


def splits_kernels(survey: Survey) -> bool:
    """AMD's own wheels keep the kernels for each GPU in a package of its own, which an extra of torch's brings."""
    is_declared = any(AMD_KERNELS in metadata(survey.host, dist) for dist in torch_dists(survey)[:1])
    return is_declared or any(name.startswith(AMD_KERNELS) for name in distributions(survey))


def missing_kernels(survey: Survey) -> List[Clue]:
    if not splits_kernels(survey) or "HSA_OVERRIDE_GFX_VERSION" in survey.host.environ:
        return []
    installed = tuple(name.rstrip("x") for name in distributions(survey) if name.startswith(AMD_KERNELS))
    gpus, clues = amd_gpus(survey), []
    for arch in unique(gpu.arch for gpu in discrete(gpus) or gpus):
        name = AMD_KERNELS + arch
        if not name.startswith(installed):
            clues.append(Clue(Kind.PIN, f"torch needs {name}, the kernels for this GPU, which is missing", name, name))
    return clues


def is_fault(survey: Survey, unmet: Clue) -> bool:
    if unmet.kind == Kind.PIN:
        return True
    if unmet.kind == Kind.CONFLICT:
        return is_faithful(survey)
    return is_absence_a_fault(survey, unmet)


def requirement_clues(survey: Survey) -> List[Clue]:
    torchs_own = [clue for clue in dependencies(survey)[1] if is_fault(survey, clue)]
    return torchs_own + missing_kernels(survey) + stack_conflicts(survey) + conda_conflicts(survey)


# ---- Probes of damage: files that are not as their installer recorded them

FAITHFUL_INSTALLERS = ("", "pip", "uv", "poetry", "pdm")  # conda and distributions strip, patch and move libraries


class Library(NamedTuple):
    dist: str  # the metadata folder that records it
    name: str  # relative to site-packages
    path: str
    size: int  # as recorded


class Harm(NamedTuple):
    dist: str
    what: str
    rival: str = ""  # the distribution that overwrote it


def record_of(host: Host, dist: str) -> str:
    """Each of its rows follows a line end."""
    return "\n" + host.read(host.join(dist, "RECORD"), 8 * MIB)


@shared
def recorded_libraries(survey: Survey, dist: str) -> List[Library]:
    host, record, libraries = survey.host, record_of(survey.host, dist), []
    # Searching for the suffix, not the whole row, is five times as fast on torch's 12,000 rows.
    for match in re.finditer(r"\.(?:so[.\d]{0,20}|dll|dylib|pyd)(?=,[^,\n]{0,200},(\d{0,15}))", record):
        name = record[max(0, match.end() - 500) : match.end()].rpartition("\n")[2]
        path = host.paths.normpath(host.join(host.parent(dist), name))
        libraries.append(Library(dist, name, path, int(match.group(1) or 0)))
    return libraries


@shared
def all_libraries(survey: Survey) -> List[Library]:
    dists = itertools.chain.from_iterable(distributions(survey).values())
    return [library for dist in dists for library in recorded_libraries(survey, dist)]


@shared
def shipped_libraries(survey: Survey) -> List[Library]:
    """Those of torch, of what it requires, and of NumPy."""
    dists = set(dependencies(survey)[0])
    if not dists:
        return []
    if version_of(survey, "numpy"):
        dists.update(distributions(survey)["numpy"])
    return [library for library in all_libraries(survey) if library.dist in dists]


@shared
def other_claims(survey: Survey) -> Dict[Tuple[str, int], str]:
    """Which distribution recorded a library at a path and size."""
    return {(library.path, library.size): library.dist for library in all_libraries(survey)}


@shared
def top_modules(survey: Survey, dist: str) -> List[str]:
    """The packages and modules that a distribution installs."""
    recorded = re.findall(r"\n(\w+)(?:/__init__)?\.py,", record_of(survey.host, dist))
    return unique(recorded or survey.host.read(survey.host.join(dist, "top_level.txt")).split())


def main_module(survey: Survey, key: str) -> str:
    """What to import for a distribution: PIL for pillow."""
    modules = [name for dist in distributions(survey).get(key, []) for name in top_modules(survey, dist)]
    modules = [name for name in modules if not re.fullmatch(r"_.*|tests?|docs?|examples?|benchmarks?|setup", name)]
    return first([*(name for name in modules if package_key(name) == key), *modules])


@shared
def owner_of(survey: Survey, module: str) -> str:
    """The distribution that installed a top-level module, or ""."""
    found = distributions(survey)
    if package_key(module) in found:
        return package_key(module)
    return first(key for key in found for dist in found[key] if module in top_modules(survey, dist))


def overwriter(survey: Survey, library: Library, size: int) -> str:
    claimant = other_claims(survey).get((library.path, size))
    if not claimant:
        return ""
    rival, owner = (name_and_version(survey.host, dist)[0] for dist in (claimant, library.dist))
    return "" if package_key(rival) == package_key(owner) else rival


def library_harm(survey: Survey, library: Library, error: str) -> Optional[Harm]:
    """What is wrong with a library, if anything. `error` is torch's own, if still unexplained."""
    host, status = survey.host, survey.host.stat(library.path)
    if status and library.size in (0, status.st_size):
        return None
    is_faithful = installer_of(host, library.dist) in FAITHFUL_INSTALLERS
    if not (is_faithful or is_cut_short(host, library.path) or file_name(library.name) in error):
        return None
    if not status:
        return Harm(library.dist, "gone")
    return resized_harm(survey, library, status.st_size, error)


def resized_harm(survey: Survey, library: Library, size: int, error: str) -> Optional[Harm]:
    rival = overwriter(survey, library, size)
    if rival:
        return Harm(library.dist, f"overwritten by {rival}", rival)
    is_cut = is_cut_short(survey.host, library.path)
    if is_cut is None:  # a format whose end we cannot tell
        is_cut = bool(error) or not size
    if is_cut and size < library.size:
        return Harm(library.dist, "cut short")
    return Harm(library.dist, "resized") if said(error, "loader") else None


def damage_clue(host: Host, harm: Harm, files: Sequence[str]) -> Clue:
    name, version = name_and_version(host, harm.dist)
    which = f"{files[0]} and {len(files) - 1} more of {name} are" if files[1:] else f"{files[0]} of {name} is"
    return Clue(Kind.DAMAGE, f"{which} {harm.what}", f"{name}=={version}", harm.rival)


def damaged_files(survey: Survey, error: str, has_other_cause: bool) -> List[Clue]:
    harmed: Dict[Harm, List[str]] = {}
    for library in shipped_libraries(survey):
        harm = library_harm(survey, library, error)
        if harm:
            harmed.setdefault(harm, []).append(file_name(library.name))
    # Libraries get stripped, so a size alone counts only as the last explanation left, and not when many differ.
    proven = {harm: files for harm, files in harmed.items() if harm.what != "resized"}
    if proven or has_other_cause or sum(map(len, harmed.values())) > 3:
        harmed = proven
    return [damage_clue(survey.host, harm, files) for harm, files in harmed.items()]


def lost_modules(survey: Survey) -> List[Clue]:
    """After a failure: a module that an error misses, and that its installer did put there."""
    host, clues = survey.host, []
    for module, name in unique(lacking_in(failure.text) for failure in all_failures(survey)):
        stem, owner = module.replace(".", "/"), module and owner_of(survey, module.split(".")[0])
        if not version_of(survey, owner):
            continue
        (dist,) = distributions(survey)[owner]
        row = rf"\n({re.escape(stem)}(?:/{name or '__init__'})?(?:/__init__)?\.py),[^,\n]*,[1-9]"
        for file in re.findall(row, record_of(host, dist)):
            status = host.stat(host.paths.normpath(host.join(host.parent(dist), file)))
            if not status or not status.st_size:
                clues.append(damage_clue(host, Harm(dist, "cut short" if status else "gone"), [file]))
    return clues


# ---- Probes of variables: what fails with one and works without it is proof

LOADER_SEPARATORS = {"LD_PRELOAD": "[: ]", "LD_LIBRARY_PATH": "[:;]"}
# These are not torch's to obey, or only describe the image.
BYSTANDER_VARIABLE = r"PYTHON\w+|LD_\w+|NVIDIA_\w+|\w+_VERSION(?<!GFX_VERSION)"
Rerun = Callable[[Mapping[str, str]], Answers]


class Suspect(NamedTuple):
    variable: str
    entry: str = ""  # one of the loader's variables is tried entry by entry


def loader_entries(host: Host, variable: str) -> List[str]:
    value = host.environ.get(variable)
    return re.split(LOADER_SEPARATORS[variable], value) if value else []


def environ_without(host: Host, suspects: Sequence[Suspect]) -> Dict[str, str]:
    environ = dict(host.environ)
    for variable, _ in suspects:
        if variable in LOADER_SEPARATORS:
            kept = [entry for entry in loader_entries(host, variable) if Suspect(variable, entry) not in suspects]
            environ[variable] = ":".join(kept)
        else:
            del environ[variable]
    return environ


def loader_suspects(host: Host) -> Dict[Suspect, List[str]]:
    """The libraries that each entry of the loader's variables holds."""
    held = {Suspect("LD_PRELOAD", entry): [file_name(entry)] for entry in unique(loader_entries(host, "LD_PRELOAD"))}
    for entry in loader_entries(host, "LD_LIBRARY_PATH"):
        held[Suspect("LD_LIBRARY_PATH", entry)] = host.listdir(entry or ".")
    return held


def convict(groups: Iterable[List[Suspect]], cures: Callable[[Sequence[Suspect]], bool]) -> List[Suspect]:
    """The first group whose absence cures, less those of it that may stay."""
    tried: List[List[Suspect]] = [[]]
    for guilty in groups:
        if guilty not in tried and cures(guilty):
            break
        tried.append(guilty)
    else:
        return []
    for suspect in guilty[:8]:  # each acquittal costs an import
        rest = [one for one in guilty if one != suspect]
        if rest and cures(rest):
            guilty = rest
    return guilty


def has_wrong_libcuda(answers: Answers) -> bool:
    return bool(said(answers.error(Stage.CUDA_INIT), "wrong libcuda"))


def is_cured(before: Answers, after: Answers) -> bool:
    failed = {(failure.stage, failure.subject) for failure in before.failures()}
    for stage, subject in failed | {(Stage.IMPORT, "")}:
        key = f"{stage} {subject}".strip()
        if key not in after.replies or after.error(key):
            return False
    needs_gpu = has_wrong_libcuda(before) or before.value(Stage.CUDA_AVAILABLE)  # losing the driver hides some errors
    return not needs_gpu or bool(after.value(Stage.CUDA_AVAILABLE))


def loader_groups(survey: Survey, before: Answers) -> List[List[Suspect]]:
    """First the entries that hold a library of torch's, then all but those that Python itself needs."""
    host, held = survey.host, loader_suspects(survey.host)
    shipped = {file_name(library.name) for library in shipped_libraries(survey)}
    shipped.update(host.listdir(host.join(first(locate_torch(survey).copies), "lib")))
    if has_wrong_libcuda(before):
        shipped.add("libcuda.so.1")
    likely = [suspect for suspect, files in held.items() if shipped.intersection(files)]
    possible = [suspect for suspect, files in held.items() if files and "libpython" not in " ".join(files)]
    return [likely, possible]


def variable_suspects(host: Host, spared: str) -> List[Suspect]:
    names = filter(re.compile(STEERING_VARIABLE).fullmatch, sorted(host.environ))
    return [Suspect(name) for name in names if not re.fullmatch(spared, name) and not re.search(SECRET_NAME, name)]


def variable_groups(host: Host, before: Answers, spared: str) -> List[List[Suspect]]:
    """First the variables that the error names, by name or by value, then all that steer torch."""
    error = " ".join(before.trace(failure.stage) + failure.text for failure in before.failures())

    def is_named(suspect: Suspect) -> bool:
        value = host.environ[suspect.variable]
        return suspect.variable in error or (len(value) > 3 and value in error)

    suspects = variable_suspects(host, spared)
    return [list(filter(is_named, suspects)), suspects]


def guilt_clue(host: Host, suspect: Suspect, guilty: Sequence[Suspect], subject: str) -> Clue:
    name, entry = suspect
    if name in LOADER_SEPARATORS:
        text = f"torch fails with {entry or '.'} in {name}, and works without it"
        return Clue(Kind.OVERRIDE, text, name, environ_without(host, guilty)[name])
    text = f"torch fails with {name}={one_line(host.environ[name], 200)}, and works without it"
    return Clue(Kind.VARIABLE, text, name, subject)


def guilty_variables(survey: Survey, before: Answers, rerun: Rerun, subject: str = "") -> List[Clue]:
    """Tries again without some variables. `subject` is the step of --test that failed, if one did."""
    host = survey.host
    if before.timed_out:  # a warm cache would fake the proof
        return []
    if not before.failures() and not has_wrong_libcuda(before):
        return []
    # A step that uses a GPU must keep to those that it was given.
    spared = BYSTANDER_VARIABLE + (r"|\w+_VISIBLE_DEVICES|ZE_AFFINITY_MASK|ONEAPI_DEVICE_SELECTOR" if subject else "")
    groups = loader_groups(survey, before) + variable_groups(host, before, spared)
    guilty = convict(groups, lambda suspects: is_cured(before, rerun(environ_without(host, suspects))))
    return [guilt_clue(host, suspect, guilty, subject) for suspect in guilty]


@shared
def import_culprits(survey: Survey) -> List[Clue]:
    return guilty_variables(
        survey, ask_child(survey), lambda env: Answers(NOT_ASKED, survey.host.child(child_job(survey), env))
    )


def dead_ends(host: Host) -> List[Clue]:
    """People append to these as they do to PATH, which gives CUDA_HOME=:/usr/local/cuda."""
    clues = []
    for name in ("CUDA_HOME", "ROCM_HOME"):
        value = host.environ.get(name)
        if value and host.is_gone(value):
            better = first(entry for entry in host.entries_of(name) if host.is_folder(entry))
            clues.append(Clue(Kind.DEAD_END, f"{name}={value} leads to no folder", name, better))
    return clues


# ---- Probes of the Python: is it the one that torch was installed for, and does it find the right modules?


def wheel_of_other_python(survey: Survey) -> List[Clue]:
    host, copy = survey.host, first(locate_torch(survey).copies)
    files = [name for name in host.listdir(copy) if re.fullmatch(r"_C\..*(so|pyd)", name)]
    tags = [find(r"\A_C\.(?:cpython-|cp)3(\d+t?)", name) for name in files]  # _C.cpython-311-x86_64-linux-gnu.so
    own = dotted(numbers(host.python_version)[1:2]) + ("t" if "free-threading" in host.python_version else "")
    if not tags or not all(tags) or own in tags or ask_child(survey).value(Stage.IMPORT):
        return []
    version = version_on_disk(host, copy)
    text = f"torch {version} was installed for Python 3.{tags[0]}, and this is Python 3.{own}"
    return [Clue(Kind.OTHER_PYTHON, text, version, f"3.{tags[0]}")]


def left_behind(host: Host) -> List[Clue]:
    """A virtual environment follows its base to a new version, and its packages stay in the old one's folder."""
    if host.prefix == host.base_prefix:
        return []
    own = dotted(numbers(host.python_version)[:2])
    for name in host.listdir(host.join(host.prefix, "lib")):
        python = find(r"\Apython(3\.\d+)\Z", name)
        version = version_on_disk(host, host.join(host.prefix, "lib", name, "site-packages", "torch"))
        if version and python not in ("", own):
            text = f"torch {version} was installed for Python {python}, and the environment's base has become {own}"
            return [Clue(Kind.OTHER_PYTHON, text, version, python)]
    return []


def new_place_of(host: Host, venv: str) -> str:
    """The environment nearby whose activate script still names the old place."""
    for folder in unique([host.cwd, host.parent(host.cwd), host.parent(venv)]):
        for place in (host.join(folder, name) for name in host.listdir(folder)[:500]):
            if re.search(re.escape(venv) + r"(?![\w./-])", host.read(host.join(place, "bin", "activate"), 16384)):
                return place
    return ""


def moved_venv(host: Host) -> List[Clue]:
    """Its activate script puts a folder on PATH that has no Python, so the shell takes the next one."""
    venv = host.environ.get("VIRTUAL_ENV")
    if not venv or host.prefix != host.base_prefix:
        return []
    if host.exists(venv, "bin", "python") or host.exists(venv, "Scripts"):
        return []
    if host.exists(venv, "pyvenv.cfg"):
        return [Clue(Kind.MOVED_VENV, f"the active environment {venv} has lost its base, so another Python runs")]
    place = new_place_of(host, venv)
    fate = f"was moved to {place}" if place else "was moved or deleted"
    return [Clue(Kind.MOVED_VENV, f"the active environment {venv} {fate}, so another Python runs", place)]


def python_clues(survey: Survey) -> List[Clue]:
    if locate_torch(survey).copies:
        return wheel_of_other_python(survey)
    return left_behind(survey.host) or moved_venv(survey.host)


@shared
def hidden_modules(survey: Survey) -> List[Clue]:
    """The child had the working directory off its path, so these files were not run."""
    host, clues = survey.host, []
    for name, file in sorted((ask_child(survey).value(Stage.MODULES) or {}).items()):
        local = module_in(host, host.cwd, name)
        if local and name != "torch" and host.real(local) not in (host.real(file), host.real(host.parent(file))):
            clues.append(Clue(Kind.HIDDEN_MODULE, f"{local} is imported in place of the module {name}", local))
    return clues


# ---- Probes of native libraries that cannot be found


def libraries_in_traceback(survey: Survey, failure: Failure) -> List[Library]:
    """Those of the distributions that it ran through, the innermost first."""
    modules = [failure.subject or "torch", *failure.packages.split()]
    owners = [owner_of(survey, module) for module in reversed(modules)]
    dists = [dist for owner in owners for dist in distributions(survey).get(owner, [])]
    return [library for dist in unique(dists) for library in recorded_libraries(survey, dist)]


def lost_library_clue(host: Host, name: str, needer: Optional[Library], folder: str = "") -> Clue:
    text = f"{name} cannot be found"
    if needer:
        text += f", and {file_name(needer.name)} of {name_and_version(host, needer.dist)[0]} needs it"
    return Clue(Kind.LOST_LIBRARY, text, name, folder)


def lost_shared_object(survey: Survey, failure: Failure) -> List[Clue]:
    """Linux and macOS name the library themselves."""
    host, name = survey.host, library_in(failure.text)
    if not name:
        return []
    candidates = libraries_in_traceback(survey, failure)
    needer = next((one for one in candidates if name in from_binary(host, one.path, elf_needed)), None)
    spellings = (name, re.sub(r"(\.so\.\d+)[.\d]+$", r"\1", name))  # a wheel has libcudnn.so.9 for 9.1.0
    copies = [one.path for one in all_libraries(survey) if file_name(one.name) in spellings]
    return [lost_library_clue(host, name, needer, host.parent(first(path for path in copies if host.exists(path))))]


@shared
def dlls_in_reach(survey: Survey) -> Set[str]:
    """More than Windows would look at, so that what is not among them is surely missing."""
    host = survey.host
    folders = [host.join(host.environ.get("SYSTEMROOT", r"C:\Windows"), "System32"), *host.entries_of("PATH")]
    for prefix, part in itertools.product((host.prefix, host.base_prefix), ("", "bin", "DLLs", r"Library\bin")):
        folders.append(host.join(prefix, part))
    folders += unique(host.parent(library.path) for library in all_libraries(survey))
    return {name.lower() for folder in folders for name in host.listdir(folder)}


def reached_from(host: Host, start: Sequence[str], own: Mapping[str, Library]) -> Iterator[Tuple[Library, str]]:
    """Each import of these DLLs, and of those of the same distributions that they lead to."""
    queue = list(start)
    for asker in queue:
        for name in from_binary(host, own[asker].path, pe_imports):
            yield own[asker], name
            if name.lower() in own and name.lower() not in queue:
                queue.append(name.lower())


def lost_dlls(survey: Survey, failure: Failure) -> List[Clue]:
    """Windows names the library that asked, never the one that is missing. The import tables do."""
    own = {file_name(library.name).lower(): library for library in libraries_in_traceback(survey, failure)}
    named = file_name(said(failure.text, "DLL named").get("path", "")).lower()
    start = [named] if named in own else [name for name in own if name.endswith(".pyd")]
    clues: Dict[str, Clue] = {}
    for asker, name in reached_from(survey.host, start, own):
        is_virtual = re.match(r"(?i)(api|ext)-ms-", name)
        if not is_virtual and name.lower() not in dlls_in_reach(survey):
            clues.setdefault(name.lower(), lost_library_clue(survey.host, name, asker))
    return list(clues.values())


def lost_libraries(survey: Survey) -> List[Clue]:
    clues = []
    for failure in all_failures(survey):
        if survey.host.platform == "win32" and said(failure.text, "DLL fails"):
            clues += lost_dlls(survey, failure)
        else:
            clues += lost_shared_object(survey, failure)
    return unique(clues)


# ---- Probes of the install as a whole


def hidden_copy(survey: Survey, winner: str, loser: str) -> Clue:
    host, folder = survey.host, survey.host.parent(winner)
    versions = [version_on_disk(host, copy) or "of unknown version" for copy in (winner, loser)]
    text = f"torch {versions[0]} in {folder} wins over torch {versions[1]} in {host.parent(loser)}"
    entries = host.entries_of("PYTHONPATH")
    kept = [one for one in entries if not one or host.real(host.join(host.cwd, one)) != host.real(folder)]
    if kept != entries:
        return Clue(Kind.PYTHONPATH_COPY, text, versions[1], host.paths.pathsep.join(kept))
    kind = Kind.USER_SITE_COPY if host.real(folder) == host.real(host.user_site) else Kind.OTHER_COPY
    return Clue(kind, text, versions[1], joined(torch_dists(survey)))


def pip_over_conda(survey: Survey, copy: str, version: str) -> List[Clue]:
    host = survey.host
    record = conda_records(survey).get("pytorch")
    by_pip = any(installer_of(host, dist) in ("pip", "uv") for dist in torch_dists(survey))
    if not (record and by_pip and copy.startswith(host.prefix)):
        return []
    text = f"pip and conda (pytorch {record.version}) both installed torch, and the files of {version} win"
    return [Clue(Kind.PIP_OVER_CONDA, text)]


def stale_records(survey: Survey, version: str) -> List[Clue]:
    dists = torch_dists(survey)
    recorded = [name_and_version(survey.host, dist)[1] for dist in dists]
    if len(set(recorded)) > 1 and numbers(recorded[0]) != numbers(version):
        return [Clue(Kind.OTHER_COPY, f"torch {version} wins, beside the records of {' and '.join(recorded)}")]
    stale = [dist for dist, its_version in zip(dists, recorded) if its_version != recorded[0]]
    return [Clue(Kind.STALE_RECORD, f"torch {version} wins over {file_name(dist)}", dist) for dist in stale]


def other_copies(survey: Survey) -> List[Clue]:
    copies = locate_torch(survey).copies
    if not copies:
        return []
    if len(copies) > 1:
        return [hidden_copy(survey, *copies[:2])]
    version = version_on_disk(survey.host, copies[0]) or "of unknown version"
    return pip_over_conda(survey, copies[0], version) or stale_records(survey, version)


def foreign_libraries(survey: Survey) -> List[str]:
    """The GPU libraries that the child loaded from somewhere other than their wheels."""
    own = {file_name(one.name): one.path for one in shipped_libraries(survey) if one.name.startswith("nvidia")}
    mapped = [path for path in ask_child(survey).value(Stage.MAPPED) or [] if file_name(path) in own]
    return [path for path in mapped if path != survey.host.real(own[file_name(path)])]


def shadow_clues(survey: Survey) -> List[Clue]:
    shadow = locate_torch(survey).shadow
    return [Clue(Kind.SHADOW, f"{shadow} is imported in place of PyTorch", shadow)] if shadow else []


@shared
def all_failures(survey: Survey) -> List[Failure]:
    seen = [*ask_child(survey).harm(), *package_failures(survey), *step_failures(survey)]
    return [*seen, *(survey.options.given_errors or ())]


def damage_clues(survey: Survey, has_other_cause: bool) -> List[Clue]:
    answers = ask_child(survey)
    error = joined(failure.text for failure in answers.harm() if failure.stage != Stage.NUMPY)
    if import_culprits(survey) or answers.timed_out:
        error = ""
    return damaged_files(survey, error, has_other_cause) + lost_modules(survey)


def install_clues(survey: Survey) -> List[Clue]:
    shipped_libraries(survey), stack_conflicts(survey)
    unmet = requirement_clues(survey)
    clues = python_clues(survey) + shadow_clues(survey) + hidden_modules(survey)
    clues += other_copies(survey) + unmet
    return clues + damage_clues(survey, bool(unmet)) + import_culprits(survey)


def checks_passed(survey: Survey) -> str:
    """It claims only what was checked."""
    if not is_faithful(survey):
        return "requirements met" if "pytorch" in conda_records(survey) else ""
    absent = [clue.detail for clue in dependencies(survey)[1]]
    met = f"requirements met but for {some(absent, 3, ', ')}" if absent else "requirements met"
    has_libraries = shipped_libraries(survey)
    return joined([met if torch_dists(survey) else "", "files intact" if has_libraries else ""])


def sound_install(survey: Survey) -> str:
    if not locate_torch(survey).copies:
        return "N/A"
    installer = first(installer_of(survey.host, dist) for dist in torch_dists(survey)[:1])
    return joined([f"one copy, by {installer}" if installer else "one copy", checks_passed(survey)], "; ")


@probe("torch_install")
def probe_install(survey: Survey) -> Facts:
    clues = install_clues(survey)
    state = some([clue.text for clue in clues]) or sound_install(survey)
    foreign = foreign_libraries(survey)
    if foreign:
        state += f"; loaded from elsewhere: {some(foreign, 1, ' ')}"
    named = [requirement_name(clue.subject) for clue in clues if clue.kind in (Kind.CONFLICT, Kind.DAMAGE)]
    return {"torch_install": state, "clues": clues + dead_ends(survey.host), "named": named}


@probe("module_owners")
def probe_failures(survey: Survey) -> Facts:
    """Who is behind the modules and the libraries that the failures name."""
    modules = []
    for failure in all_failures(survey):
        modules += [*failure.packages.split()[-3:], lacking_in(failure.text)[0].split(".")[0]]
    owners = {module: owner_of(survey, module) for module in unique(modules) if module != USERS_CODE}
    owners = {module: owner for module, owner in owners.items() if owner}
    return {"module_owners": owners, "named": list(owners.values()), "clues": lost_libraries(survey)}


# ---- Probes of extensions: compiled packages that must fit torch


@shared
def module_location(survey: Survey, name: str) -> str:
    host, folders = survey.host, locate_torch(survey).path
    is_asked = any(package.split(".")[0] == name for package in survey.options.package)
    if is_asked and name != "torch":
        folders = [host.cwd, *folders]
    location = find_module(host, name, folders) or host.hooked_module(name)
    if location or not is_asked:
        return location
    return first(host.join(folder, name) for folder in folders if name in host.entries(folder))  # a namespace package


def core_library(host: Host, location: str, stems: Sequence[str]) -> str:
    suffixes = (*importlib.machinery.EXTENSION_SUFFIXES, ".so")
    paths = (host.join(location, stem + suffix) for stem, suffix in itertools.product(stems, suffixes))
    return first(path for path in map(host.paths.normpath, paths) if host.exists(path))


@shared
def core_libraries(survey: Survey) -> Dict[str, str]:
    """The library to load for each extension. A companion that has lost it is imported instead."""
    locations = {name: module_location(survey, name) for name in CORE_LIBRARIES}
    found = {name: core_library(survey.host, path, CORE_LIBRARIES[name]) for name, path in locations.items() if path}
    return {name: library for name, library in found.items() if library or name in COMPANIONS}


def compiled_files(host: Host, path: str, depth: int = 5) -> Iterator[str]:
    if re.search(r"\.so(\.\d+){0,4}$", path):
        yield path
    elif depth and file_name(path) not in ("__pycache__", "include") and not path.endswith(".py"):
        for name in host.listdir(path):
            yield from compiled_files(host, host.join(path, name), depth - 1)


def gpu_archs(host: Host, paths: Iterable[str]) -> str:
    archs = {arch for path in paths for arch in from_binary(host, path, fatbin_archs)}
    return " ".join(sorted(archs, key=lambda arch: (arch[0] == "c", numbers(arch.partition("_")[2]), arch)))


@shared
def linked_libraries(survey: Survey) -> Dict[str, List[str]]:
    """The libraries that link torch's, for each distribution that has any."""
    if not locate_torch(survey).copies:
        return {}
    host, linked = survey.host, collections.defaultdict(list)
    keys = {dist: key for key, dists in distributions(survey).items() for dist in dists}
    for library in all_libraries(survey):
        key = keys[library.dist]
        if key != "torch" and not re.match(GPU_WHEEL, key) and links_torch(host, library.path):
            linked[key].append(library.path)
    return dict(linked)


def links_torch(host: Host, path: str) -> bool:
    return any(re.match(TORCH_LIBRARY, name) for name in from_binary(host, path, elf_needed))


def symbols_in(host: Host, paths: Iterable[str], read: Callable[[BinaryIO], List[bytes]]) -> Set[bytes]:
    return set(itertools.chain.from_iterable(from_binary(host, path, read) for path in paths))


@shared
def torch_symbols(survey: Survey) -> Set[bytes]:
    """What one of its libraries needs of torch, another defines."""
    host = survey.host
    folder = host.join(first(locate_torch(survey).copies), "lib")
    own = [name for name in host.listdir(folder) if re.match(r"lib(torch|c10|caffe2|shm).*\.so$", name)]
    return symbols_in(host, (host.join(folder, name) for name in own), all_symbols)


def lacking_symbols(survey: Survey, paths: Sequence[str]) -> List[str]:
    """What these libraries need of torch's, and neither torch nor any extension has."""
    needed = set(filter(re.compile(TORCH_SYMBOL.encode()).match, symbols_in(survey.host, paths, needed_symbols)))
    if not needed or not torch_symbols(survey):
        return []
    lacking = needed - torch_symbols(survey)
    if lacking:
        extensions = itertools.chain(paths, *linked_libraries(survey).values())
        lacking -= symbols_in(survey.host, extensions, defined_symbols)
    return sorted(name.decode("ascii", "replace") for name in lacking)


@shared
def extension_key(survey: Survey, name: str) -> str:
    """Its distribution; none for a package of the user's own."""
    host, top = survey.host, name.split(".")[0]
    is_local = host.parent(module_location(survey, top)) == host.cwd and host.cwd not in host.path
    return "" if is_local else owner_of(survey, top)


@shared
def compiled_parts(survey: Survey, name: str) -> List[str]:
    """An extension's libraries. One that was asked for may be a checkout, which has no record of them."""
    core, is_asked = core_libraries(survey).get(name), name in asked_packages(survey)
    if core is not None and not is_asked:
        return unique([core])
    files = [core, *linked_libraries(survey).get(extension_key(survey, name), [])]
    if is_asked:
        files += compiled_files(survey.host, module_location(survey, name.split(".")[0]))
    return unique(files)


def torch_bound(survey: Survey, key: str) -> str:
    dists = distributions(survey).get(key, [])
    if len(dists) != 1:  # of two records, one is stale
        return ""
    return joined(one.spec for one in requirements(survey.host, dists[0]) if one.name == "torch")


def has_other_abi(survey: Survey, lacking: str) -> bool:
    """A string is __cxx11 in a symbol of the new C++ ABI, and Ss in one of the old."""
    if any(b"__cxx11" in name and re.match(TORCH_SYMBOL.encode(), name) for name in torch_symbols(survey)):
        return bool(re.search(r"(?<![a-z])Ss", lacking))
    return "__cxx11" in lacking


def linked_cuda(host: Host, paths: Iterable[str]) -> str:
    needed = [name for path in paths for name in from_binary(host, path, elf_needed)]
    return find(r"libcudart\.so\.(\d+)", " ".join(needed))


@shared
def built_for(survey: Survey, name: str) -> str:
    """Nothing if its symbols fit this torch. Otherwise, what its pin, its version and its links tell of its own."""
    paths, key = compiled_parts(survey, name), extension_key(survey, name)
    lacking = " ".join(lacking_symbols(survey, paths))
    if not lacking:
        return ""
    pinned = find(r"\A==([\d.]+\d)", torch_bound(survey, key))
    tagged = find(r"(?:torch|pt)(\d\.\d+)", version_of(survey, key))  # 2.8.3+cu12torch2.8
    traits = [first([pinned, tagged, "one"])]
    if linked_cuda(survey.host, paths):
        traits.append(f"for CUDA {linked_cuda(survey.host, paths)}")
    if has_other_abi(survey, lacking):
        traits.append("with the other C++ ABI")
    return "built for another torch" + ("" if traits == ["one"] else f": {' '.join(traits)}")


@shared
def asked_packages(survey: Survey) -> List[str]:
    """The modules that --package means. It may name a distribution instead."""
    names = []
    for name in survey.options.package:
        is_module = module_location(survey, name.split(".")[0])
        names.append(name if is_module else main_module(survey, package_key(name)) or name)
    return unique(names)


@shared
def traceback_packages(survey: Survey) -> List[str]:
    """The installed ones that a given error ran through last. Whatever else it names may be the user's own."""
    modules = [module for failure in survey.options.given_errors or () for module in failure.packages.split()]
    others = [module for module in unique(reversed(modules)) if module not in (USERS_CODE, "torch")]
    return [module for module in others if owner_of(survey, module)][:4]


@shared
def tested_packages(survey: Survey) -> List[str]:
    keys = sorted(built_on_torch(survey)) if survey.options.test else []
    return unique(main_module(survey, key) for key in keys)


@shared
def extension_names(survey: Survey) -> List[str]:
    known = [name for name in CORE_LIBRARIES if module_location(survey, name)]
    linked = [main_module(survey, key) for key in sorted(linked_libraries(survey))]
    return unique([*known, *linked, *asked_packages(survey), *traceback_packages(survey)])


@shared
def import_stage(survey: Survey, name: str) -> str:
    """Why a package is imported; "" if it is not. Some have libraries for many torches, so symbols only suggest."""
    if not module_location(survey, name.split(".")[0]):
        return ""
    if name in asked_packages(survey):
        return Stage.PACKAGE
    if name in tested_packages(survey) + traceback_packages(survey):
        return Stage.EXAMINED
    if name not in core_libraries(survey) and built_for(survey, name):
        return Stage.SUSPECT
    return ""


def import_failures(survey: Survey, name: str) -> List[Failure]:
    stage = import_stage(survey, name)
    failures = package_answers(survey, name).failures() if stage else []
    return [failure._replace(stage=stage, subject=name) for failure in failures if failure.stage == Stage.PACKAGE]


@shared
def extension_failures(survey: Survey, name: str) -> List[Failure]:
    """That of loading its core library, which has the loader's own words; or else that of its import."""
    imports = import_failures(survey, name)
    return [failure for failure in ask_child(survey).failures() if failure.subject == name] or imports


@shared
def package_failures(survey: Survey) -> List[Failure]:
    names = unique(extension_names(survey) + tested_packages(survey))
    tasks = [Task(extension_failures, survey, name).start() for name in names]
    return [failure for task in tasks for failure in task.result()]


def load_status(survey: Survey, name: str) -> str:
    for failure in extension_failures(survey, name):
        return FAILED_STATUS.get(failure.stage, Status.FAILS)
    if import_stage(survey, name):
        answers, stage = package_answers(survey, name), Stage.PACKAGE
    elif name in core_libraries(survey):
        answers, stage = ask_child(survey), f"{Stage.LOAD} {name}"
    elif compiled_parts(survey, name):
        return Status.FITS if torch_symbols(survey) else "not checked"
    else:
        return "no compiled library found"
    return Status.LOADS if stage in answers.replies else f"not loaded ({answers.reason})"


def extension_version(survey: Survey, name: str, location: str) -> str:
    versions = [version_on_disk(survey.host, location), *installed_versions(survey, extension_key(survey, name))]
    if import_stage(survey, name):
        versions.insert(0, package_answers(survey, name).value(Stage.PACKAGE))
    return one_line(first(versions), 100)


def local_source(host: Host, dist: str) -> str:
    """The folder that pip built a distribution from, if it is still there."""
    record = host.read(host.join(dist, "direct_url.json"))
    folder = find(r'"url": *"file://(/[^"%]+)"', record)
    return folder if re.search(r'"dir_info": *\{\}', record) and host.is_folder(folder) else ""


def examine_extension(survey: Survey, name: str) -> Extension:
    host, location = survey.host, module_location(survey, name.split(".")[0])
    if not location:
        return Extension(name, status=Status.ABSENT)
    key = extension_key(survey, name)
    dist = first(distributions(survey).get(key, []))
    return Extension(
        name=name,
        archs=gpu_archs(host, compiled_parts(survey, name)),
        built_for=built_for(survey, name),
        version=extension_version(survey, name, location),
        requires=torch_bound(survey, key),
        status=load_status(survey, name),
        error=first(failure.text for failure in extension_failures(survey, name)),
        location=location if name in asked_packages(survey) else "",
        installer=dist and installer_of(host, dist),
        source=dist and local_source(host, dist),
    )


def extension_text(one: Extension) -> str:
    status = f"{one.status} ({one.error})" if one.error else one.status
    built_for = "" if one.status == Status.LOADS else one.built_for  # then it only has libraries for other torches too
    return joined([f"{one.name} {one.version}".strip(), status, built_for, one.archs, one.location])


@probe("extensions extension_records")
def probe_extensions(survey: Survey) -> Facts:
    tasks = [Task(examine_extension, survey, name).start() for name in extension_names(survey)]
    records, failures = [task.result() for task in tasks], package_failures(survey)
    failed = unique(failure.subject for failure in failures)
    records += [examine_extension(survey, name) for name in failed if name not in extension_names(survey)]
    imports = {name: package_answers(survey, name) for name in failed if import_stage(survey, name)}
    return {
        "extensions": "; ".join(map(extension_text, records)) or "N/A",
        "extension_records": tuple(records),
        "failures": failures,
        "details": [(f"Traceback of import {name}", answers.trace(Stage.PACKAGE)) for name, answers in imports.items()],
    }


PADDLE_BACKENDS = {"ROCm": "rocm_version hip_version", "CUDA": "cuda_version", "XPU": "xpu_version xpu_xre_version"}


def paddle_backend_name(survey: Survey, values: Mapping[str, Optional[str]]) -> str:
    if "paddle" in survey.options.package and ask_child(survey, "paddle").value(Stage.PADDLE):
        return str(ask_child(survey, "paddle").value(Stage.PADDLE))
    for backend, keys in PADDLE_BACKENDS.items():
        if first(map(values.get, keys.split())):
            return backend
    # The file has no word on some backends; their wheels are named paddlepaddle-dcu and the like.
    is_special = any(key.startswith("paddlepaddle-") for key in distributions(survey))
    return "CPU" if values and not is_special else "backend unknown (try --package paddle)"


@shared
def paddle_build(survey: Survey) -> str:
    location = module_location(survey, "paddle")
    if not location:
        return "N/A"
    values = {name: value for name, value in version_file(survey.host, location).items() if value not in ("False", "0")}
    backend = paddle_backend_name(survey, values)
    its_version = first(map(values.get, PADDLE_BACKENDS.get(backend, "").split()))
    parts = [values.get("full_version") or "version unknown", joined([backend, its_version], " ")]
    if backend == "CUDA" and values.get("cudnn_version"):
        parts.append(f"cuDNN {values['cudnn_version']}")
    return joined(parts)


@probe("paddle")
def probe_paddle(survey: Survey) -> Facts:
    return {"paddle": paddle_build(survey)}


# ---- Probes of real work: the steps of --test, each in a child of its own

CPU_STEPS = {"training": "step_training", "DataLoader": "step_data_loader", "torch.compile": "step_compile"}
GPU_STEPS = {
    "matmul": "step_matmul",
    "convolution": "step_convolution",
    "attention": "step_attention",
    "torch.compile": "step_compile",
}
MULTI_GPU_STEPS = {"copy between GPUs": "step_copy", "all-reduce": "step_all_reduce"}
CACHE_VARIABLES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR")


class Step(NamedTuple):
    name: str
    function: str  # the child's
    devices: Sequence[str]


class StepResult(NamedTuple):
    text: str
    failure: Optional[Failure] = None
    trace: str = ""
    clues: Sequence[Clue] = ()


def steps_for(devices: Sequence[str]) -> List[Step]:
    steps = [Step(name, function, ["cpu"]) for name, function in CPU_STEPS.items()]
    for device, (name, function) in itertools.product(devices, GPU_STEPS.items()):
        steps.append(Step(f"{name} on {device.replace(':', ' ')}", function, [device]))
    if len(devices) > 1:
        steps += [Step(name, function, list(devices)) for name, function in MULTI_GPU_STEPS.items()]
    return steps


def usable_devices(answers: Answers) -> List[str]:
    devices = [f"cuda:{index}" for index, _ in enumerate(answers.value(Stage.CUDA_DEVICES) or ())]
    devices += [f"xpu:{index}" for index, _ in enumerate(answers.value(Stage.XPU_DEVICES) or ())]
    return devices + ["mps"] * bool(answers.value(Stage.MPS_AVAILABLE))


def writing_to_scratch(host: Host, environ: Mapping[str, str]) -> Dict[str, str]:
    """A cache that the user chose gets a folder of ours inside it, so that the step shows whether it can be written."""
    try:
        folder = host.scratch_folder()
    except OSError as problem:
        raise Missing(f"no folder for temporary files: {problem.strerror}") from None
    changed = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), folder)
    for name in CACHE_VARIABLES:
        changed[name] = host.scratch_folder(environ[name]) if environ.get(name) else folder
    return {**environ, **changed, "NEO_CACHE_PERSISTENT": "0"}  # Intel's


def reason_to_skip(step: Step, answers: Answers) -> str:
    error = answers.error(Stage.TEST)
    if Stage.TEST not in answers.replies:
        return answers.reason
    if step.devices != ["cpu"] and said(error, "GPU full"):
        return "the GPU is full"
    if said(error, "cannot compile"):
        return one_line(error, 150)
    return str(answers.value(Stage.TEST) or "")


def run_step(survey: Survey, step: Step) -> StepResult:
    job = dict(child_job(survey), label=step.name, step=step.function, devices=step.devices)

    def run_with(environ: Mapping[str, str]) -> Answers:
        environ = writing_to_scratch(survey.host, environ)
        if step.devices == ["cpu"]:  # an optimizer touches any GPU that it sees, which may be full
            environ.update(CUDA_VISIBLE_DEVICES="-1", HIP_VISIBLE_DEVICES="-1")
        return ask_in_turn(survey, job, environ)

    answers = run_with(survey.host.environ)
    if reason_to_skip(step, answers) and not answers.error(Stage.IMPORT):
        return StepResult(f"{step.name}: skipped ({reason_to_skip(step, answers)})")
    for failure in answers.failures():
        text = f"{step.name}: failed in {answers.seconds:.1f} s ({failure.text})"
        clues = guilty_variables(survey, answers, run_with, step.name)
        of_this_step = failure._replace(stage=Stage.TEST, subject=step.name)
        return StepResult(text, of_this_step, answers.trace(failure.stage), clues)
    return StepResult(f"{step.name}: ok in {answers.seconds:.1f} s")


@shared
def step_results(survey: Survey) -> List[StepResult]:
    answers = ask_child(survey)
    if not survey.options.test or not answers.value(Stage.IMPORT):
        return []
    tasks = [Task(run_step, survey, step).start() for step in steps_for(usable_devices(answers))]
    return [task.result() for task in tasks]


def step_failures(survey: Survey) -> List[Failure]:
    with contextlib.suppress(Missing):
        return unique(result.failure for result in step_results(survey))
    return []


def import_result(survey: Survey, name: str) -> str:
    """Its error is on the line of the extensions."""
    answers = package_answers(survey, name)
    if Stage.PACKAGE not in answers.replies:
        return f"import {name}: skipped ({answers.reason})"
    for failure in import_failures(survey, name):
        if only_wants_gpu(failure) and not nvidia_state(survey).gpus:
            return f"import {name}: skipped (it wants an NVIDIA GPU)"
        return f"import {name}: failed in {answers.seconds:.1f} s"
    return f"import {name}: ok in {answers.seconds:.1f} s"


@probe("tests")
def probe_tests(survey: Survey) -> Facts:
    if not survey.options.test:
        return {"tests": "not run (see --test)"}
    if not ask_child(survey).value(Stage.IMPORT):
        return {"tests": f"not run ({ask_child(survey).reason})"}
    results = step_results(survey)
    imports = [import_result(survey, name) for name in tested_packages(survey) if import_stage(survey, name)]
    return {
        "tests": "; ".join([*(result.text for result in results), *imports]),
        "failures": step_failures(survey),
        "clues": unique(clue for result in results for clue in result.clues),
        "details": [(f"Traceback of {one.failure.subject}", one.trace) for one in results if one.failure],
    }


# ---- Probes of NVIDIA's GPUs and driver

SMI_FIELDS = ["index", "name", "uuid", "driver_version", "memory.total", "compute_cap"]
NO_DEVICES = "nvidia-smi: No devices were found"
PCI_DEVICES = "/sys/bus/pci/devices"
PCI_NVIDIA, PCI_AMD, PCI_INTEL = "0x10de", "0x1002", "0x8086"


class Nvidia(NamedTuple):
    gpus: List[Gpu]
    uuids: List[str]  # of GPUs and MIG slices; they never reach the report
    driver: str
    ceiling: str
    reason: str  # why any of the above is empty
    fault: str  # why the driver is broken, if it is


def nvidia_smi(host: Host, *arguments: str) -> Result:
    system = host.join(host.environ.get("SYSTEMROOT", ""), "System32")
    legacy = host.join(host.environ.get("PROGRAMFILES", ""), "NVIDIA Corporation", "NVSMI")
    return host.tool("nvidia-smi", *arguments, folders=["/usr/lib/wsl/lib", system, legacy])


def parse_smi_banner(text: str) -> Tuple[str, str]:
    """The driver and its CUDA ceiling. Driver 610 renamed both."""
    return find(r"(?:Driver|KMD) Version *: *(\d+\.[\d.]+)", text), find(r"CUDA (?:UMD )?Version *: *(\d+\.\d+)", text)


def parse_smi_list(text: str) -> List[Gpu]:
    gpus = []
    for block in re.split(r"^GPU (?=\d{1,4}: )", text, flags=re.M)[1:]:
        index, _, name = block.splitlines()[0].partition(": ")
        slices = collections.Counter(re.findall(r"^ +MIG (\S+)", block, re.M))
        mig = "MIG " + " + ".join(f"{count}x {profile}" for profile, count in slices.items()) if slices else ""
        gpus.append(Gpu("NVIDIA", index, one_line(name.partition("(UUID")[0], 100), notes=mig))
    return gpus


def parse_smi_table(text: str, fields: Sequence[str]) -> List[Dict[str, str]]:
    """Rows of --query-gpu, less the cells such as [N/A] and the lines that are errors."""
    rows = [list(map(str.strip, line.split(","))) for line in text.splitlines()]
    if rows and "name" in rows[0]:
        fields = [cell.partition(" [")[0] for cell in rows.pop(0)]
    return [known_cells(zip(fields, row)) for row in rows if len(row) == len(fields)]


def known_cells(cells: Iterable[Tuple[str, str]]) -> Dict[str, str]:
    return {field: cell for field, cell in cells if not cell.startswith(("[", "N/A"))}


def query_smi(host: Host) -> List[Dict[str, str]]:
    for fields in (SMI_FIELDS, SMI_FIELDS[:-1]):  # an old nvidia-smi refuses the whole query over compute_cap
        result = nvidia_smi(host, "--query-gpu=" + ",".join(fields), "--format=csv")
        rows = parse_smi_table(result.out, fields)
        if rows or not result.code:
            break
    return rows


def smi_gpu(position: int, row: Dict[str, str]) -> Gpu:
    capability, mib = numbers(row.get("compute_cap")), numbers(row.get("memory.total"))
    arch = "sm_{}{}".format(*capability) if len(capability) == 2 else ""
    index = dotted(numbers(row.get("index"))) or str(position)
    return Gpu("NVIDIA", index, one_line(row.get("name", ""), 100), arch, size_text(mib[0] * MIB) if mib else "")


def pci_gpus(host: Host, vendor: str) -> List[str]:
    """The folders of that vendor's GPUs, less those set aside for a virtual machine."""
    gpus = []
    for folder in (f"{PCI_DEVICES}/{name}" for name in host.listdir(PCI_DEVICES)):
        if host.read(f"{folder}/vendor").strip() != vendor:
            continue
        if host.read(f"{folder}/class").startswith("0x03") and "vfio" not in host.read(f"{folder}/uevent"):
            gpus.append(folder)
    return gpus


def pci_id(host: Host, folder: str) -> str:
    return host.read(f"{folder}/device").strip()[len("0x") :]


def nvidia_nodes(host: Host) -> List[str]:
    return unique(find(r"\Anvidia(\d+)\Z", name) for name in host.listdir("/dev"))


def nvidia_names_in_files(host: Host, place: str) -> List[str]:
    """A container sees its host's /proc and PCI bus, so there only a device node counts."""
    nodes, folder = nvidia_nodes(host), "/proc/driver/nvidia/gpus"
    listed = [key_values(host.read(f"{folder}/{bus}/information")) for bus in host.listdir(folder)]
    if "container" in place:
        listed = [one for one in listed if one.get("Device Minor") in nodes]
    if listed:
        return [one.get("Model", "").replace("Unknown", "") for one in listed]
    return nvidia_names_on_bus(host, place) or [""] * len(nodes)


def nvidia_names_on_bus(host: Host, place: str) -> List[str]:
    if not place:
        return [f"NVIDIA device {pci_id(host, folder)}" for folder in pci_gpus(host, PCI_NVIDIA)]
    if "Jetson" in place and (host.exists("/dev/nvgpu") or host.exists("/dev/nvhost-gpu")):
        return ["Jetson GPU"]
    return []


def smi_error_lines(result: Result) -> List[str]:
    """nvidia-smi prints its errors on stdout, among the GPUs that did answer, and does not always fail."""
    return [line for line in f"{result.out}\n{result.err}".splitlines() if said(line, "nvidia-smi fails")]


def smi_fault(result: Result) -> str:
    if smi_error_lines(result):
        return "nvidia-smi: " + one_line(" ".join(smi_error_lines(result)[:3]), 300)
    return result.complaint("nvidia-smi") if result.at_fault else ""


def sees_no_devices(listing: Result) -> bool:
    """It also says so after an error, or below the GPUs that it does see."""
    is_all_it_says = not parse_smi_list(listing.out) and not smi_error_lines(listing)
    return is_all_it_says and bool(said(listing.out + listing.err, "no devices"))


def fallback_driver(host: Host, rows: Sequence[Mapping[str, str]]) -> str:
    texts = [row.get("driver_version") for row in rows]
    texts.append(host.read("/sys/module/nvidia/version"))
    texts.append(find(r"^NVRM(.*)", host.read("/proc/driver/nvidia/version")))
    return find(r"(?<!\S)(\d{3}\.[\d.]+)", joined(texts, " "))


def ask_nvidia_smi(host: Host) -> Nvidia:
    banner_task, rows_task = Task(nvidia_smi, host).start(), Task(query_smi, host).start()
    listing, banner, rows = nvidia_smi(host, "-L"), banner_task.result(), rows_task.result()
    driver, ceiling = parse_smi_banner(banner.out)
    driver = driver or fallback_driver(host, rows)
    if sees_no_devices(listing):
        return Nvidia([], [], driver, ceiling, NO_DEVICES, "")
    gpus = merge_gpus(parse_smi_list(listing.out), [smi_gpu(*numbered) for numbered in enumerate(rows)])
    uuids = re.findall(r"\(UUID: ([^\s()]+)", listing.out) or unique(row.get("uuid", "") for row in rows)
    fault = smi_fault(listing) or smi_fault(banner)
    complaint = listing.complaint("nvidia-smi") if listing.problem else "nvidia-smi does not say"
    return Nvidia(gpus, uuids, driver, ceiling, fault or complaint, fault)


@shared
def nvidia_state(survey: Survey) -> Nvidia:
    host, place = survey.host, surroundings(survey)
    nvidia = ask_nvidia_smi(host)
    if not nvidia.gpus and nvidia.reason != NO_DEVICES:
        names = nvidia_names_in_files(host, place)
        nvidia = nvidia._replace(gpus=[Gpu("NVIDIA", str(index), one_line(name)) for index, name in enumerate(names)])
    return nvidia if place else nvidia._replace(fault=fault_on_bare_metal(host, nvidia))


def fault_on_bare_metal(host: Host, nvidia: Nvidia) -> str:
    """Here the PCI bus is this machine's own, and settles whether there is a GPU."""
    if nvidia.reason == NO_DEVICES:  # a job that was given no GPU hears the same
        is_lost = pci_gpus(host, PCI_NVIDIA) and not host.environ.keys() & JOB_VARIABLES
        return f"{NO_DEVICES}, though the PCI bus has an NVIDIA GPU" if is_lost else ""
    if nvidia.gpus and not nvidia.driver and nvidia.reason == "nvidia-smi not found":
        return "an NVIDIA GPU is present, but its driver is not loaded"
    if not nvidia.gpus and host.listdir(PCI_DEVICES):
        return ""  # the tool came with the machine's image
    return nvidia.fault


def not_passed_in(survey: Survey) -> List[Clue]:
    """No fault, since a container may be meant to have no GPU, but worth saying."""
    host = survey.host
    if "container" not in surroundings(survey) or not torch_build(survey).get("cuda"):
        return []
    if nvidia_state(survey).gpus or nvidia_nodes(host) or not pci_gpus(host, PCI_NVIDIA):
        return []
    return [Clue(Kind.NOT_PASSED_IN, "the host has a GPU that this container was not given (docker run --gpus all)")]


@probe("nvidia_driver_version driver_cuda_version")
def probe_nvidia_driver(survey: Survey) -> Facts:
    nvidia, unknown = nvidia_state(survey), Missing(nvidia_state(survey).reason)
    facts: Facts = {"nvidia_driver_version": nvidia.driver or unknown, "driver_cuda_version": "N/A"}
    if nvidia.ceiling or nvidia.driver or nvidia.fault:
        facts["driver_cuda_version"] = nvidia.ceiling or unknown
    if nvidia.fault:
        facts["clues"] = [Clue(Kind.DRIVER, nvidia.fault)]
    elif nvidia.gpus and survey.options.verbose:
        facts["details"] = [("GPU topology", nvidia_smi(survey.host, "topo", "-m").out)]
    return facts


# ---- Probes of AMD's, Intel's and Apple's GPUs

KFD_NODES = "/sys/class/kfd/kfd/topology/nodes"


def parse_rocminfo(text: str) -> List[Gpu]:
    gpus: List[Gpu] = []
    for block in re.split(r"^Agent \d+", text, flags=re.M)[1:]:
        agent = key_values(block)
        arch = find(r"\A(gfx[0-9a-f]+)", agent.get("Name"))
        kib = find(r"Size: +(\d{1,15})\(\w+\) KB", block.partition("Pool Info")[2] or block.partition("Segment")[2])
        if arch and agent.get("Device Type", "GPU").startswith("GPU"):
            name = one_line(agent.get("Marketing Name", ""), 100)
            gpus.append(Gpu("AMD", str(len(gpus)), name, arch, size_text(int(kib) * 1024) if kib else ""))
    return gpus


def kfd_gpus(host: Host, place: str) -> List[Gpu]:
    gpus: List[Gpu] = []
    for node in sorted(host.listdir(KFD_NODES), key=numbers):
        text = "\n".join(host.read(f"{KFD_NODES}/{node}/{name}") for name in ("properties", "mem_banks/0/properties"))
        values = collections.Counter({key: int(value) for key, value in re.findall(r"^(\w+) (\d{1,20})$", text, re.M)})
        render = f"renderD{values['drm_render_minor']}"
        is_passed_in = host.exists("/dev/kfd") and host.exists("/dev/dri", render)
        if values["simd_count"] and (is_passed_in or "container" not in place):
            name = one_line(host.read(f"/sys/class/drm/{render}/device/product_name"))
            gpus.append(kfd_gpu(Gpu("AMD", str(len(gpus)), name), values))
    return gpus


def kfd_gpu(gpu: Gpu, values: Mapping[str, int]) -> Gpu:
    target = values["gfx_target_version"]  # 90010 is gfx90a
    if target:
        gpu = gpu._replace(arch=gfx_name(target // 10000 % 100, target // 100 % 100, target % 100))
    elif values["cpu_cores_count"]:
        gpu = gpu._replace(notes="integrated")
    if values["size_in_bytes"]:
        gpu = gpu._replace(memory=size_text(values["size_in_bytes"]))
    return gpu


@shared
def rocminfo_result(survey: Survey) -> Result:
    host = survey.host
    return host.tool("rocminfo", folders=[host.join(rocm_root(survey)[0], "bin"), "/opt/rocm/bin"])


def rocminfo_clues(survey: Survey) -> List[Clue]:
    result = rocminfo_result(survey)
    if not result.at_fault or not torch_build(survey).get("hip"):
        return []
    words = [line for line in f"{result.out}\n{result.err}".splitlines() if line.strip()][-3:]
    return [Clue(Kind.ROCMINFO, joined([f"rocminfo {result.problem}", one_line(" ".join(words), 300)], ": "))]


@shared
def display_names(survey: Survey) -> List[str]:
    """Windows lists each adapter that has a driver in the registry."""
    if survey.host.platform != "win32":
        return []
    names = (survey.host.registry(rf"{DISPLAYS_KEY}\{number:04}", "DriverDesc") for number in range(16))
    return [one_line(name, 100) for name in names if name]


def radeons_by_name(names: Iterable[str]) -> List[Gpu]:
    gpus: List[Gpu] = []
    for name in filter(re.compile("Radeon").search, names):
        arch = first(arch for arch, models in RADEON_FAMILIES.items() if re.search(models, name))
        notes = "" if re.search(r"(?i)\b(RX|PRO|VII|R9)\b", name) else "integrated"
        gpus.append(Gpu("AMD", str(len(gpus)), name, arch, notes=notes))
    return gpus


@shared
def amd_gpus(survey: Survey) -> List[Gpu]:
    by_kernel = kfd_gpus(survey.host, surroundings(survey)) or radeons_by_name(display_names(survey))
    return merge_gpus(parse_rocminfo(rocminfo_result(survey).out), by_kernel)


@probe("amdgpu_driver_version")
def probe_amd_driver(survey: Survey) -> Facts:
    host = survey.host
    version = host.read("/sys/module/amdgpu/version").strip()
    version = version or find(r"ROCk module version (\S+) is loaded", rocminfo_result(survey).out)
    if not version and host.exists("/sys/module/amdgpu"):
        version = f"that of kernel {host.kernel}"
    applies = amd_gpus(survey) and host.platform == "linux"
    return {"amdgpu_driver_version": version or (Missing("no amdgpu module") if applies else "N/A")}


def parse_displays(text: str) -> List[Gpu]:
    """Reads macOS's system_profiler."""
    gpus = []
    for index, block in enumerate(text.split("Chipset Model:")[1:]):
        name, cores = one_line(block.partition("\n")[0], 100), find(r"Number of Cores: (\d+)", block)
        notes = joined([cores and f"{cores} cores", find(r"^ *Metal[\w ]{0,20}: .{0,20}?(Metal .+)", block)])
        gpus.append(Gpu("Apple", str(index), name, notes=notes))
    return gpus


def intel_names_on_bus(survey: Survey) -> List[str]:
    """Only the discrete ones. In a container, only those whose device node was passed in."""
    host, names = survey.host, []
    for folder in pci_gpus(host, PCI_INTEL):
        is_passed_in = any(host.exists("/dev/dri", node) for node in host.listdir(f"{folder}/drm"))
        if re.fullmatch(DISCRETE_INTEL_IDS, pci_id(host, folder)) and (is_passed_in or not surroundings(survey)):
            names.append(f"Intel discrete GPU {pci_id(host, folder)}")
    return names


@shared
def other_gpus(survey: Survey) -> List[Gpu]:
    if survey.host.platform == "darwin":
        return parse_displays(survey.host.tool("system_profiler", "SPDisplaysDataType").out)
    names = re.findall(r"Device Name: ([^|\n]+)", survey.host.tool("xpu-smi", "discovery").out)
    names = names or [name for name in display_names(survey) if "Intel" in name] or intel_names_on_bus(survey)
    return [Gpu("Intel", str(index), one_line(name, 100)) for index, name in enumerate(names)]


# ---- Probes of all GPUs together, and of what torch makes of them


def torch_device(vendor: str, index: int, device: Mapping[str, Any]) -> Gpu:
    arch = f"sm_{device['major']}{device['minor']}" if vendor == "NVIDIA" else str(device["gcnArchName"])
    gpu = Gpu(vendor, str(index), one_line(device["name"] or "", 100), find(r"\A(sm_\d+|gfx\S+)", arch))
    if isinstance(device["total_memory"], int):
        gpu = gpu._replace(memory=size_text(device["total_memory"]))
    if device["driver_version"]:
        gpu = gpu._replace(notes=f"driver {device['driver_version']}")
    return gpu


def torch_devices(survey: Survey, stage: str, vendor: str) -> List[Gpu]:
    devices = ask_child(survey).value(stage) or []
    return [torch_device(vendor, index, device) for index, device in enumerate(devices)]


def merge_gpus(preferred: List[Gpu], other: List[Gpu]) -> List[Gpu]:
    """The longer list, since a mask may shorten either, with its gaps filled from the same GPU in the other."""
    longer, shorter = (other, preferred) if len(other) > len(preferred) else (preferred, other)
    in_place = shorter if len(shorter) == len(longer) else [Gpu()] * len(longer)
    twins = [twin_of(gpu, neighbour, shorter) for gpu, neighbour in zip(longer, in_place)]
    return [Gpu(*map(first, zip(gpu, twin))) for gpu, twin in zip(longer, twins)]


def twin_of(gpu: Gpu, in_same_place: Gpu, candidates: Sequence[Gpu]) -> Gpu:
    """Two lists may count in different orders, so the model decides before the place does."""
    if gpu.name and gpu.name == in_same_place.name:
        return in_same_place
    model = gpu.name or gpu.arch
    for candidate in reversed(candidates):
        if model and model in (candidate.name, candidate.arch.split(":")[0]):
            return candidate
    return in_same_place


def gpu_models(gpus: Sequence[Gpu], with_target: bool) -> str:
    """As upstream words them: NVIDIA's by number, and AMD's with their gfx target."""
    lines = []
    for gpu in gpus:
        number = f"GPU {gpu.number}: " if gpu.vendor == "NVIDIA" or len(gpus) > 1 else ""
        target = f" ({gpu.arch})" if gpu.vendor == "AMD" and gpu.arch and with_target else ""
        lines.append(number + (gpu.name or f"{gpu.vendor} GPU") + target)
    return "\n".join(lines)


def locked_node(host: Host, vendor: str) -> str:
    """The device node that keeps this user from all of a vendor's GPUs, if one does."""
    if vendor == "AMD" and host.exists("/dev/kfd") and not host.is_usable("/dev/kfd"):
        return "/dev/kfd"
    its_id, nodes = {"AMD": PCI_AMD, "Intel": PCI_INTEL}[vendor], []
    for name in host.listdir("/dev/dri"):
        if name.startswith("renderD") and host.read(f"/sys/class/drm/{name}/device/vendor").strip() in ("", its_id):
            nodes.append(f"/dev/dri/{name}")
    return "" if any(map(host.is_usable, nodes)) else first(nodes)


def access_clues(survey: Survey, vendor: str, count: int) -> List[Clue]:
    host = survey.host
    if is_xpu_build(survey):
        vendor, count = "Intel", 0
    node = "" if vendor == "NVIDIA" else locked_node(host, vendor)
    status = host.stat(node) if node else None
    if status:
        group = find(rf"^([\w.-]+):[^:\n]*:{status.st_gid}:", host.read("/etc/group"))
        return [Clue(Kind.LOCKED_NODE, f"this user may not read and write {node}", group)]
    uuids = nvidia_state(survey).uuids if vendor == "NVIDIA" else []
    return mask_clues(host.environ, vendor, max(count, len(uuids)), uuids)


def is_xpu_build(survey: Survey) -> bool:
    build = torch_build(survey)
    return bool(build.get("xpu")) or flavour_of(build.get("__version__")) == "xpu"


class Backend(NamedTuple):
    """The stages that ask torch about one kind of GPU."""

    available: str
    devices: str
    reason: str


CUDA_BACKEND = Backend(Stage.CUDA_AVAILABLE, Stage.CUDA_DEVICES, Stage.CUDA_INIT)
XPU_BACKEND = Backend(Stage.XPU_AVAILABLE, Stage.XPU_DEVICES, Stage.XPU_INIT)
MPS_BACKEND = Backend(Stage.MPS_AVAILABLE, "", Stage.MPS_INIT)


def backend_of(survey: Survey) -> Optional[Backend]:
    answers, build = ask_child(survey), torch_build(survey)
    if build.get("cuda") or build.get("hip"):
        return CUDA_BACKEND
    if is_xpu_build(survey):
        return XPU_BACKEND
    return MPS_BACKEND if answers.value(Stage.MPS_AVAILABLE) or Stage.MPS_INIT in answers.replies else None


def torch_gpu_status(survey: Survey) -> Union[str, Missing]:
    answers, backend = ask_child(survey), backend_of(survey)
    if not backend:
        return ""
    if answers.value(backend.available):
        count = len(answers.value(backend.devices) or ()) if backend.devices else 1
        return torch_reason(answers.error(backend.devices)) or f"ok, torch sees {count}"
    reason = first([*answers.warnings(backend.available), *map(answers.error, backend)])
    if reason:
        return torch_reason(reason)
    if backend.available in answers.replies:
        return "torch sees no GPU, and gives no reason"
    return answers.absence(backend.available)


def with_remarks(status: Union[str, Missing], remarks: Iterable[str]) -> Union[str, Missing]:
    text = joined(remarks, "; ")
    if isinstance(status, Missing):
        return text or status
    return joined([status, text], "; ") or "N/A"


def gpus_by_cuda(survey: Survey) -> List[Gpu]:
    return torch_devices(survey, Stage.CUDA_DEVICES, "AMD" if torch_build(survey).get("hip") else "NVIDIA")


@shared
def all_gpus(survey: Survey) -> List[Gpu]:
    """The vendors' tools and torch each know a part."""
    amd_task, others_task = Task(amd_gpus, survey).start(), Task(other_gpus, survey).start()
    nvidia, amd, seen = nvidia_state(survey).gpus, amd_task.result(), gpus_by_cuda(survey)
    if torch_build(survey).get("hip"):
        amd = merge_gpus(seen, amd)
    else:
        nvidia = merge_gpus(nvidia, seen)
    return nvidia + amd + merge_gpus(torch_devices(survey, Stage.XPU_DEVICES, "Intel"), others_task.result())


def main_vendor(survey: Survey) -> str:
    """Whose GPUs upstream's line lists."""
    leading = first(gpu.vendor for gpu in all_gpus(survey))
    return "AMD" if leading == "AMD" or torch_build(survey).get("hip") else "NVIDIA"


@probe("nvidia_gpu_models gpu_details gpu_status gpus torch_gpus")
def probe_gpus(survey: Survey) -> Facts:
    gpus, nvidia = all_gpus(survey), nvidia_state(survey)
    seen, vendor = gpus_by_cuda(survey), main_vendor(survey)
    named = [gpu for gpu in gpus if gpu.vendor == vendor]
    clues = access_clues(survey, vendor, len(named)) + rocminfo_clues(survey) + not_passed_in(survey)
    remarks = [] if seen else [clue.text for clue in clues]
    absence = Missing("no AMD GPU found" if vendor == "AMD" else nvidia.reason)
    return {
        "nvidia_gpu_models": gpu_models(named, with_target=all(gpu.arch for gpu in seen)) or absence,
        "gpu_details": describe_gpus(gpus, vendor) or "N/A",
        "gpu_status": with_remarks(torch_gpu_status(survey), [*remarks, nvidia.fault]),
        "gpus": tuple(gpus),
        "torch_gpus": tuple(seen),
        "clues": clues,
    }


# ---- Probes of the toolkits: CUDA, ROCm and the system's cuDNN

NVCC_RELEASE = r"release [\d.]+, V([\d.]+)"


def first_root(host: Host, variables: Sequence[str], guesses: Mapping[str, str]) -> Tuple[str, str]:
    """A toolkit's folder and how it was found. Like torch, this trusts a variable even if it leads nowhere."""
    for name in variables:
        if host.environ.get(name):
            return host.environ[name], f"from {name}"
    return next(((path, how) for how, path in guesses.items() if path and host.is_folder(path)), ("", ""))


@shared
def cuda_root(survey: Survey) -> Tuple[str, str]:
    host, default = survey.host, "/usr/local/cuda"
    if host.platform == "win32":
        parent = r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA"
        default = first(host.join(parent, name) for name in host.listdir(parent) if name.startswith("v"))
    guesses = {"from nvcc on PATH": host.parent(host.which("nvcc"), 2), "the default": default}
    return first_root(host, ["CUDA_HOME", "CUDA_PATH"], guesses)


@shared
def rocm_root(survey: Survey) -> Tuple[str, str]:
    host = survey.host
    above_hipcc = host.parent(host.real(host.which("hipcc")), 2)
    guesses = {
        "from the rocm-sdk-core wheel": find_module(host, "_rocm_sdk_core", host.path),
        "from hipcc on PATH": re.sub(r"[\\/]hip$", "", above_hipcc),
        "the default": "/opt/rocm",
    }
    return first_root(host, ["ROCM_HOME", "ROCM_PATH"], guesses)


def header_version(text: str, prefix: str) -> str:
    parts = [find(rf"^#define +{prefix}_{part}\w*[ \t]+(\d+)", text) for part in ("MAJOR", "MINOR", "PATCH")]
    return dotted(parts) if all(parts) else ""


def toolkit_home(survey: Survey, backend: str, root: Tuple[str, str], note: str) -> Union[str, Missing]:
    """As in torch, a toolkit applies to its own kind of build only. Without torch, any that is found is shown."""
    build, (path, how) = torch_build(survey), root
    applies = build.get({"ROCm": "hip", "CUDA": "cuda"}[backend]) or backend in paddle_build(survey)
    if not path:
        return Missing(f"no {backend} toolkit found") if applies else "N/A"
    if build and not applies:
        return "N/A"
    if not survey.host.exists(path):
        note = "does not exist"
    return f"{path} ({joined([how, note])})"


@probe("cuda_runtime_version cuda_home")
def probe_cuda_toolkit(survey: Survey) -> Facts:
    host, (root, how) = survey.host, cuda_root(survey)
    version, note = tool_version(host, ["nvcc", "--version"], NVCC_RELEASE), ""
    if root and not how.endswith("on PATH"):  # extensions are compiled by the nvcc there, whatever PATH has
        own = tool_version(host, [survey.host.join(root, "bin", "nvcc"), "--version"], NVCC_RELEASE)
        if isinstance(own, str) and not host.which("nvcc"):
            version = own
        elif own != version:
            note = f"nvcc {own}" if isinstance(own, str) else str(own)
    return {
        "cuda_runtime_version": "N/A" if torch_build(survey).get("hip") else version,
        "cuda_home": toolkit_home(survey, "CUDA", (root, how), note),
    }


def rocm_version(host: Host, root: str) -> str:
    files = (".info/version", "core/.info/version", ".info/version-rocm", ".info/version-dev")
    version = find(r"^(\d+\.[\d.]+)", "\n".join(host.read(host.join(root, name)) for name in files))
    return version or header_version(host.read(f"{root}/include/rocm-core/rocm_version.h"), "ROCM_VERSION")


@probe("rocm_home")
def probe_rocm_toolkit(survey: Survey) -> Facts:
    host, (root, how) = survey.host, rocm_root(survey)
    version, usual = root and rocm_version(host, root), rocm_version(host, "/opt/rocm")
    note = f"ROCm {version}" if version else "version unknown"
    if usual and usual != version:  # as when a distribution's hipcc comes first
        note += f"; /opt/rocm has ROCm {usual}"
    return {"rocm_home": toolkit_home(survey, "ROCm", (root, how), note)}


def cudnn_header_version(host: Host, folder: str) -> str:
    header = first(host.read(host.join(folder, name)) for name in ("cudnn_version.h", "cudnn.h"))
    return header and header_version(header, "CUDNN")


def cudnn_library_version(host: Host, folder: str) -> str:
    """A wheel's library has only the major version in its name, and the rest in the header beside it."""
    versions = unique(find(r"\Alibcudnn\.so\.([\d.]+)\Z", name) for name in host.listdir(folder))
    version = max(versions, key=numbers, default="")
    if version.isdigit():
        return cudnn_header_version(host, host.join(host.parent(folder.rstrip("/")), "include")) or version
    return version


def system_cudnn(survey: Survey) -> Union[str, Missing]:
    host, triplet = survey.host, f"{survey.host.machine}-linux-gnu"
    cuda = cuda_root(survey)[0] or "/usr/local/cuda"
    libraries = [
        *unique(host.entries_of("LD_LIBRARY_PATH")),
        host.join(cuda, "lib64"),
        f"/usr/lib/{triplet}",
        "/usr/lib64",
    ]
    headers = [host.join(cuda, "include"), "/usr/include", f"/usr/include/{triplet}"]
    for folder in libraries + headers:
        version = cudnn_library_version(host, folder) if folder in libraries else cudnn_header_version(host, folder)
        if version:
            return f"{version} (the system's, in {folder})"
    return Missing("none in torch or on the system")


@probe("cudnn_version")
def probe_cudnn(survey: Survey) -> Facts:
    if torch_build(survey).get("hip"):
        return {"cudnn_version": "N/A"}
    return {"cudnn_version": torch_cudnn(survey) or system_cudnn(survey)}


# ---- Privacy: the gate that all text passes on its way into a report ------------------------------------------

MULTILINE_FIELDS = ("nvidia_gpu_models", "cpu_info", "pip_packages", "conda_packages", "details")
# Made of product names and versions, where a word that equals a user's name is not that user.
PRODUCT_FIELDS = set(SystemEnv._fields[:27]) - {"conda_packages"}
PRODUCT_FIELDS |= {"torch_build", "torch_cpu_libraries", "torch_gpu_libraries", "torch_gpu_architectures"}
PRODUCT_FIELDS |= {"torch_features", "runs_in", "gpu_details", "gpus", "torch_gpus", "paddle"}
PRODUCT_FIELDS |= {"script_version", "distributions", "module_owners"}
# These hold constants of ours, and a host may be called "shadow" or "loads".
CONSTANT_FIELDS = {"kind", "stage", "ending", "status", "vendor", "archs", "installer", "shell", "manager", "id"}
CONSTANT_FIELDS |= {"severity", "ignored_findings"}
# Accounts and hosts that are called this identify nobody, and the word has other uses in a report.
PLAIN_WORD = (
    r"(?i)root|users?|admin|host|localhost|home|usr|bin|lib|local|opt|dev|tmp|var|app|data|build|src|v?env|conda"
    r"|python3?|pip|linux|container|default|cuda|[cg]pu|hip|system|error|import|failed|version|driver"
    r"|\d{1,4}|\d+\.[\d.]*"
)
ESCAPE = r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|\][^\x07\x1b]{0,512}(?:\x07|\x1b\\))"
UNSAFE_TEXT = [
    (re.compile(ESCAPE), ""),
    (re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"), " "),
    (re.compile(r"[\ud800-\udfff]"), "\ufffd"),
    (re.compile(r"(?<!\w)::(?=(error|warning|notice|debug|(end)?group|echo|(set|add|stop|save)-\w+)\b)"), ": :"),
    (re.compile(r"##(?=(vso|teamcity)?\[)"), "## "),  # as above, a command to some CI system
]


class Redaction(NamedTuple):
    hint: str  # a text without it, in lower case, is spared the search
    pattern: str
    replacement: Union[str, Callable[["Match[str]"], str]]


SECRET_KEY = r"(?:token|passw(?:or)?d|passphrase|pwd|secret|(?:api|access|secret|account|private|auth)[_-]?key)"
SECRET_VALUE = r"""(?:"[^"\n]{1,300}"|'[^'\n]{1,300}'|\{[^}\n]{1,300}\}|[^\s&;,]+)"""
# tests/test_privacy.py has an example of each.
PRIVATE_TEXT = [
    Redaction("@", r"://[^\s/:<]{0,200}:(?!\d+/)\S{1,300}@", "://<secret>@"),  # a password may hold a slash or an @
    Redaction("@", r"://[^\s/]+@", "://<secret>@"),
    Redaction("@", r"(?<![\w<>/:.-])[\w.-]{1,64}:[^\s/@]{1,200}@(?=[\w(\[])", "<secret>@"),  # bot:pw@tcp(db:3306)
    Redaction("://", r"(://[^\s?:]{1,500}(?::\d{1,5}[^\s?:]{0,500})?\?)[^\s'\"]+", r"\1<secret>"),
    Redaction("/t/", r"(://[^\s/]{1,300}/t/)[^\s/]+", r"\1<secret>"),  # a conda channel's token
    Redaction("", r"\b(gh[opsu]_|github_pat_|glpat-|nvapi-|sk-(proj|ant)-|xox[abp]-|AKIA)[\w-]{16,}", "<secret>"),
    # Folders start like these too, but they are made of words.
    Redaction("", r"\b(hf_|sk-|pypi-)[\w-]{0,20}?[A-Za-z0-9]{20}[\w-]*", "<secret>"),
    Redaction("=", rf"(?i)({SECRET_KEY} ?= ?)(?!=){SECRET_VALUE}", r"\1<secret>"),  # Pwd=x;
    Redaction("--", rf"(?i)(--[\w-]{{0,40}}{SECRET_KEY} +)(?!-){SECRET_VALUE}", r"\1<secret>"),  # --api-key x
    Redaction(":", rf"""(?i)({SECRET_KEY}\\?["'] ?: ?\\?)("[^"\n]*"|'[^'\n]*')""", r'\1"<secret>"'),  # "token": "x"
    Redaction(":", rf"(?i)((?:passw(?:or)?d|secret|api[_-]?key): ){SECRET_VALUE}", r"\1<secret>"),
    Redaction("bearer ", r"\bBearer \S+", "Bearer <secret>"),
    Redaction("authorization", r"(?i)(Authorization\W{1,4}(?:Basic|Token) )\S+", r"\1<secret>"),
    Redaction("-", r"\b(GPU|MIG)-(?:GPU-)?[0-9a-fA-F]{8}[0-9a-fA-F-]{0,36}(?!\w)", r"\1-<uuid>"),
    # The start of a UUID also picks a GPU. GPU-A100 and GPU-4090 are models.
    Redaction("-", r"(?<![\w/\\])(GPU|MIG)-(?![ab]?\d{3,4}\b)[0-9a-f]{4,7}(?![\w-])", r"\1-<uuid>"),
    Redaction("-", r"(?<![\w/\\])[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", "<uuid>"),
    Redaction("serial", r"(?i)(\bserial(?: number| no\.?)?(?: {0,80}[:=] {0,80}| (?=\d)))[\w-]+", r"\1<serial>"),
]
IPV4 = r"(?!127\.|0\.0\.0\.0)\d{1,3}(?:\.\d{1,3}){3}(?![\w-]|\.\w)"
DOMAIN = r"(?:[a-zA-Z][a-zA-Z0-9-]{0,62}\.){2,8}(?!(?:py|cc|cu|cuh|cpp|hpp|so)\b)[a-z]{2,20}"
# Other machines. Four numbers alone may be a version, such as cuDNN's 9.24.0.43, so the words around them decide.
ADDRESSES = [
    Redaction(".", rf"(?<![\w./=-]){IPV4}(?=:\d|<\d|'?, \d{{2,5}}\))", "<host>"),  # 203.0.113.7:29500
    Redaction(
        ".", rf"(?i)(://|@|\b(?:connect(?:ing|ion)? to|host|peer|ip|addr(?:ess)?)[ =:]{{1,3}}){IPV4}", r"\1<host>"
    ),
    Redaction(":", r"(?<![\w:])(?:[23][0-9a-f]{3}|f[cde][0-9a-f]{2})(?::[0-9a-f]{0,4}){2,7}(?![\w:])", "<host>"),
    Redaction(".", rf"(?<![\w./\\@-]){DOMAIN}(?=\]?:\d{{2,5}}\b|<\d|'?, \d{{4,5}}\))", "<host>"),  # a.corp.example:80
    # Where a download came from is worth knowing, unless that place is an inner one.
    Redaction("://", r"(\b(?!https|file)\w{2,20}://(?:<secret>@)?)(?!localhost\b)[a-zA-Z][\w.-]*", r"\1<host>"),
    Redaction("://", r"(://(?:<secret>@)?)[\w.-]{1,200}\.(?:corp|internal|intranet|local|lan)\b[\w.-]*", r"\1<host>"),
]
ADDRESS_VARIABLE = r"(?:HOSTS?|HOSTNAME|ADDR|ADDRESS|_IPS?|COMM_ID|SERVERS?|ENDPOINTS?|NODELIST|PROXY)$"
# Someone's home, by position. In a fix, `<user>` can be spelt out again by the shell; the other marks cannot.
HOME_FOLDER = r"((?:/home|[/\\]Users)[/\\]{1,2})"
NAME_PART = r"[^\s/\\:;'\",()<]+(?:'\w+)?"
OTHERS_HOMES = [
    Redaction(  # Ada Example, up to the next slash or the end of the capitals
        "users",
        rf"([/\\]Users[/\\]{{1,2}})(?:<\w+>|{NAME_PART})(?:(?: {NAME_PART}){{1,3}}(?=[/\\])|(?: [A-Z]\w*){{1,3}})",
        r"\1<someone>",
    ),
    Redaction("", HOME_FOLDER + rf"(?!Public\b|Shared\b|linuxbrew\b){NAME_PART}", r"\1<someone>"),
]


class Privacy(NamedTuple):
    """What to take out of a report. Secret variables and control characters go in any case."""

    everywhere: Sequence[Redaction] = ()
    in_prose: Sequence[Redaction] = ()  # the fields that are made of products' names are spared these
    hides_addresses: bool = False


class Identity(NamedTuple):
    """What is private about one machine."""

    homes: Sequence[str] = ()
    marks: Mapping[str, str] = {}  # what stands in for each name of a user or a host
    is_windows: bool = False


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """Applies `change` to each string in a field, however deep."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {plain_line(key): map_text(item, change) for key, item in value.items()}
    if hasattr(value, "_fields"):
        return type(value)(*(map_field(name, item, change) for name, item in zip(value._fields, value)))
    if isinstance(value, (tuple, list)):
        return tuple(map_text(item, change) for item in value)
    return value


def map_field(name: str, value: Any, change: Callable[[str], str]) -> Any:
    return map_text(value, plain_line if name in CONSTANT_FIELDS else change)


@functools.lru_cache(maxsize=1024)  # a cluster's reports repeat each other
def defused(text: str) -> str:
    for pattern, replacement in UNSAFE_TEXT:
        text = pattern.sub(replacement, text)
    return text


def plain_line(text: str) -> str:
    return defused(text).replace("\n", " ")


def scrubbed(text: str, redactions: Iterable[Redaction]) -> str:
    if len(text) <= 2:
        return text
    lowered = text.lower()
    for hint, pattern, replacement in redactions:
        if hint in lowered:
            text = re.sub(pattern, replacement, text)
    return text


def without_addresses(name: str, value: str) -> str:
    """In a variable, an address needs no words around it."""
    if "VERSION" in name:
        return value
    value = re.sub(rf"(?<![\w./-])(?<!==){IPV4}", "<host>", value)
    value = re.sub(r"(?<![^\s,=])[a-z][a-z-]{0,60}\d[a-z\d-]{0,60}(?=:\d{4,5}\b)", "<host>", value)  # node18:29500
    if re.search(ADDRESS_VARIABLE, name):
        value = re.sub(r"(^|, ?|://|@)(?!(?i:localhost|true|false)\b|\w+://)[a-zA-Z][\w.-]*", r"\1<host>", value)
    return value


def printable_variables(variables: Mapping[str, str], privacy: Privacy) -> Dict[str, str]:
    names = [name for name in variables if re.fullmatch(r"\w+", name) and not re.search(SECRET_NAME, name)]
    if not privacy.hides_addresses:
        return {name: variables[name] for name in names}
    return {name: without_addresses(name, scrubbed(variables[name], PRIVATE_TEXT)) for name in names}


def made_safe(env: SystemEnv, privacy: Privacy) -> SystemEnv:
    """The one gate for foreign text: no secret variable, control character, stray line or private name passes."""

    def scrub(field: str, text: str) -> str:
        text = scrubbed(defused(text) if field in MULTILINE_FIELDS else plain_line(text), privacy.everywhere)
        return text if field in PRODUCT_FIELDS else scrubbed(text, privacy.in_prose)

    fields = env._asdict()
    for field in filter(fields.get, ("environment_variables", "caching_allocator_config")):
        fields[field] = printable_variables(fields[field], privacy)
    return SystemEnv(*(map_field(field, fields[field], functools.partial(scrub, field)) for field in SystemEnv._fields))


def home_redactions(identity: Identity) -> List[Redaction]:
    homes = {defused(home).rstrip("/\\") for home in identity.homes if re.search(r"[/\\]\w", home)}
    flags, redactions = "(?i)" if identity.is_windows else "", []
    for home in sorted(homes, reverse=True):
        parts = re.split(r"[/\\]", home)
        spelling = r"[/\\]{1,2}".join(map(re.escape, parts))  # a traceback may double a backslash
        redactions.append(Redaction(parts[-1].lower(), rf"{flags}(?<![\w.~>-]){spelling}(?![\w-]|\.\w)", "~"))
    return redactions


@functools.lru_cache(maxsize=1)
def vocabulary() -> Set[str]:
    """The words that a diagnosis reads. Alone they identify nobody, even if a user or a host is called so."""
    patterns = [signature.pattern for signature in SIGNATURES.values()]
    return words_of(" ".join([*patterns, *SENTENCES.values(), *CLUE_SENTENCES.values(), NOT_CONDA]))


def words_of(pattern: str) -> Set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"\\[A-Za-z]|\?P<\w+>", " ", pattern).lower()))


def products_in(env: SystemEnv) -> Set[str]:
    rows = "\n".join([str(env.pip_packages), str(env.conda_packages), "conda-forge", *(env.distributions or ())])
    return set(map(package_key, re.findall(r"^[\w.-]+", rows, re.M)))


def is_product(match: "Match[str]", products: Set[str]) -> bool:
    """Whether a name stands here as part of a package's, a library's or a version: `intel` in intel-openmp."""
    before, after = match.string[max(0, match.start() - 60) : match.start()], match.string[match.end() :][:60]
    word = (find(r"([\w.+-]*)\Z", before) + match.group() + find(r"\A([\w.+-]*)", after)).strip(".")
    if package_key(re.split(r"-\d", word)[0]) in products or after.startswith("(R)") or before.endswith("-packages/"):
        return True
    if word != match.group() and re.search(r"\A\d+\.\d|\.(so|dll|dylib)\b", word):
        return True
    is_vendors_word = match.group().lower() in words_of(UPSTREAM_PACKAGE.pattern + ADDED_PACKAGE.pattern)
    return is_vendors_word and is_relevant(package_key(word))


def name_redactions(name: str, mark: str, flags: str, products: Set[str]) -> Privacy:
    """By position everywhere, and as a whole word in prose."""

    def unless_product(match: "Match[str]") -> str:
        return match.group() if is_product(match, products) else mark

    hint, word = name.lower(), re.escape(name)
    everywhere = [
        Redaction(hint, rf"{flags}{HOME_FOLDER}{word}(?![\w.-])", r"\1" + mark),
        Redaction(hint, rf"{flags}(?<![\w<.-]){word}(?=@)|(?<=@){word}(?![\w-])", mark),
    ]
    if re.fullmatch(PLAIN_WORD, name):
        return Privacy(everywhere)
    everywhere.append(Redaction(hint, rf"{flags}(?<=[/\\]){word}(?![\w-]|\.\w)", unless_product))
    if len(name) <= 2 or re.fullmatch(r"\d{5}", name):  # too likely to be something else
        return Privacy(everywhere)
    start = r"(?<=inductor_)" if hint in vocabulary() else r"(?<![^\W_])(?<!<)"
    domain = r"(?:(?:\.[a-z][\w-]*){2,8})?" if mark == "<host>" else ""
    return Privacy(everywhere, [Redaction(hint, rf"{flags}{start}{word}{domain}(?![^\W_])", unless_product)])


def privacy_for(identity: Identity, products: Set[str]) -> Privacy:
    everywhere, in_prose = PRIVATE_TEXT + home_redactions(identity), list(ADDRESSES)
    for name in sorted(filter(None, identity.marks), key=len, reverse=True):
        mark = identity.marks[name]
        flags = "(?i)" if identity.is_windows or mark == "<host>" else ""
        its_own = name_redactions(defused(name), mark, flags, products)
        everywhere += its_own.everywhere
        in_prose += its_own.in_prose
    return Privacy(everywhere + OTHERS_HOMES, in_prose, hides_addresses=True)


def secret_redactions(variables: Mapping[str, str]) -> List[Redaction]:
    """A secret's value may also turn up in a traceback or in another variable. A shorter one could be any word."""
    redactions = []
    for name, value in variables.items():
        value = plain_line(value) if re.search(SECRET_NAME, name) else ""
        if len(value) >= 8 and not re.match(r"/|[A-Za-z]:\\", value) and value.lower() not in vocabulary():
            redactions.append(Redaction(value.lower(), re.escape(value), "<secret>"))
    return redactions


# ---- Privacy's other gate: a command has one of our few forms, with checked parts, or it is dropped

BARE_LETTER = r"[\w@+=:,./\\-]"
# Between double quotes: nothing that any shell would act on, but for its names for the home folder and the user.
QUOTED_LETTER = (
    r"""(?:[^"$`%!\\<>\x00-\x1f\u201c-\u201e\ufffd]|\\(?!["$`])"""
    r"|\$HOME|\$\{USER:-\$\(id -un\)\}|\\?\$\{env:USERNAME\}|%USERPROFILE%|%USERNAME%)"
)
NEXT_STEP = r" && |; if \(\$\?\) \{ "


def word_form(ending: str) -> str:
    return rf'(?:(?!-){BARE_LETTER}*{ending}|"(?!-){QUOTED_LETTER}*{ending}")'


ANY_WORD = word_form(BARE_LETTER + "?")
PYTHON_WORD = word_form(r"(?i:python|pypy)[\d.]*[tw]?(?i:\.exe)?")
ANY_PACKAGE = r"(?!\S{0,200}\.(?:whl|zip|gz|tgz|tar|bz2)\b)[A-Za-z0-9][\w.-]*"  # those would be files


def install_form(name: str) -> str:
    """python -m pip install --force-reinstall --no-deps torch==2.9.1+cpu "numpy<2" --index-url ..."""
    wanted = rf'(?: {name}(?:==[\w.+]+)?| "{name}(?:\[[\w,.-]+\])?(?:,?(?:[=~!]=|[<>]=?)[\w.*+]+)*")+'
    index = rf"(?: --index-url {re.escape(WHEEL_INDEX)}(?:cpu|xpu|cu\d{{2,3}}|rocm\d+\.[\d.]*\d))?"
    pip = rf"(?:& )?{PYTHON_WORD} -m pip (?:install|uninstall -y)|uv pip (?:un)?install --python {PYTHON_WORD}"
    conda = rf"(?:conda|mamba|micromamba) install -y -p {ANY_WORD}(?: -c (?:{'|'.join(CONDA_CHANNELS)}))?"
    forms = [
        rf"(?:{pip})(?: --force-reinstall --no-deps| --upgrade)?{wanted}{index}",
        rf"(?:uv add(?: --project {ANY_WORD})?|{conda}(?: --force-reinstall)?){wanted}",
        rf"(?:& )?{PYTHON_WORD} -m ensurepip",
    ]
    return "|".join(forms)


def unset_form(name: str) -> str:
    return rf'(?:unset |Remove-Item Env:)(?:{name})|set "(?:{name})="'


def variable_form(name: str) -> str:
    """export NAME=value, or its unsetting"""
    windows = rf'(?:\$env:(?:{name}) = "|set "(?:{name})=){QUOTED_LETTER}*"'
    return rf"export (?:{name})={ANY_WORD}|{windows}|{unset_form(name)}"


def rename_form(module: str) -> str:
    """mv -n /proj/torch.py /proj/my_torch.py"""
    bare = rf"(?P<folder>(?!-){BARE_LETTER}*[/\\])(?P<file>{module}) (?P=folder)my_(?P=file)"
    in_quotes = rf'"(?P<place>(?!-){QUOTED_LETTER}*[/\\])(?P<name>{module})" "(?P=place)my_(?P=name)"'
    return rf"(?:mv -n|move|Move-Item -LiteralPath) (?:{bare}|{in_quotes})"


INSTALL_TORCH = install_form("(?:torch(?:vision|audio|text)?|pytorch|numpy|mkl)")
INSTALL_ANY = install_form(ANY_PACKAGE)
STALE_RECORD = word_form(r"[/\\]torch-\d[\w.+-]*\.(?:dist|egg)-info")
REMOVE_RECORDS = rf"(?:rm -r|rmdir /s /q|Remove-Item -Recurse -LiteralPath)(?: {STALE_RECORD})+"
JOIN_GROUP = r'sudo usermod -aG (?:render|video) "\$\(id -un\)"'
LOCAL_FOLDER = rf'(?="?(?:/|\$HOME)){ANY_WORD}'
REBUILD = rf"(?:{PYTHON_WORD} -m pip install|uv pip install --python {PYTHON_WORD}) {REBUILD_FLAGS} {LOCAL_FOLDER}"
REPAIR_VENV = rf"{PYTHON_WORD} -m venv --without-pip {LOCAL_FOLDER}|\. {word_form('/bin/activate')}"
COMMAND_FORMS = {  # a finding that is not here has no command
    "wrong-python": [INSTALL_TORCH, REPAIR_VENV],
    "torch-missing": [INSTALL_TORCH],
    "module-shadowed": [rename_form(r"\w+\.py")],
    "dependency-mismatch": [INSTALL_ANY],
    "bad-variable": [variable_form("CUDA_HOME|ROCM_HOME"), unset_form(STEERING_VARIABLE)],
    "extension-mismatch": [INSTALL_ANY, REBUILD],
    "library-missing": [INSTALL_TORCH, variable_form("LD_LIBRARY_PATH")],
    "library-conflict": [INSTALL_TORCH],
    "pip-mismatch": [INSTALL_TORCH],
    "torch-shadowed": [rename_form(r"torch(?:\.[\w.-]+)?")],
    "duplicate-install": [INSTALL_TORCH, REMOVE_RECORDS, variable_form("PYTHONPATH|PYTHONNOUSERSITE")],
    "install-damaged": [INSTALL_ANY],
    "cuda-libs-mismatch": [install_form(r"(?:nvidia-[\w.-]+|cuda-toolkit)")],
    "library-override": [variable_form("LD_PRELOAD|LD_LIBRARY_PATH")],
    "companion-mismatch": [INSTALL_TORCH],
    "numpy-abi": [INSTALL_TORCH],
    "extension-load-failed": [INSTALL_ANY, REBUILD],
    "cpu-build-on-gpu": [INSTALL_TORCH],
    "wrong-vendor-build": [INSTALL_TORCH],
    "driver-too-old": [INSTALL_TORCH],
    "gpu-unavailable": [INSTALL_TORCH],
    "gpu-hidden": [unset_form("(?:CUDA|HIP|ROCR)_VISIBLE_DEVICES"), JOIN_GROUP],
    "gpu-arch-unsupported": [INSTALL_TORCH, variable_form("HSA_OVERRIDE_GFX_VERSION")],
    "torch-import-failed": [INSTALL_ANY],
}


def is_our_command(finding_id: str, command: str) -> bool:
    if len(command) > 4000 or finding_id not in COMMAND_FORMS:
        return False
    step = "|".join(COMMAND_FORMS[finding_id])
    if not re.fullmatch(rf"(?:(?:{step})(?:(?:{NEXT_STEP})(?=.)|(?: \}})*\Z))+", command):
        return False
    # A flavour is on its own index only, so a command that names one without the other was cut.
    flavours = re.findall(r"--no-deps \S+\+(\S+)|install torch==\S+\+(\S+) ", command + " ")
    return all(re.search(re.escape(WHEEL_INDEX + first(groups)) + r"(?!\S)", command) for groups in flavours)


def gated(finding: Finding) -> Finding:
    """Every finding passes here, whether a rule made it or a report held it."""
    if finding.command and not is_our_command(finding.id, finding.command):
        finding = finding._replace(command=None)
    if re.search(r"[|`]|\$\(|&&", finding.fix):  # our own words hold no command
        return finding._replace(fix="run this script on that machine, since the fix in its report is not one of ours")
    return finding


# ---- Collect: run the probes at once, fill the tuple, and make it safe to paste -------------------------------

GRACE = 0.4  # seconds after the deadline, for probes to report what their killed commands left


def account(host: Host) -> Tuple[str, List[str]]:
    """This user's name in /etc/passwd, and the other spellings of the home folder. pwd might ask the network."""
    entry = re.search(rf"^([^:\n]+):[^:\n]*:{host.user_id}:[^:\n]*:[^:\n]*:([^:\n]*)", host.read("/etc/passwd"), re.M)
    name, home = entry.groups() if entry else ("", "")
    home = host.environ.get("HOME") or home
    return name, [home, host.real(home)]


def identity_of(host: Host, login: str, homes: Sequence[str]) -> Identity:
    is_windows, variables = host.platform == "win32", host.environ
    home = variables.get("USERPROFILE" if is_windows else "HOME", "")
    user = variables.get("USERNAME" if is_windows else "USER") or login
    marks = {}
    for name in (host.name, variables.get("HOSTNAME", ""), variables.get("MASTER_ADDR", "")):
        if not re.fullmatch(r"[\d.]+", name):
            marks.update(dict.fromkeys([name, name.split(".")[0]], "<host>"))
    for name in (login, user, *(variables.get(name, "") for name in ("LOGNAME", "SUDO_USER", "USERNAME"))):
        marks.update(dict.fromkeys([name, file_name(name).partition("@")[0]], "<someone>"))  # CORP\ada, ada@corp
    marks[user] = "<user>"
    return Identity([home, *homes], marks, is_windows)


def redacted(env: SystemEnv, host: Host, no_redact: bool, user: Task[Tuple[str, List[str]]]) -> SystemEnv:
    privacy = Privacy()
    if not no_redact:
        login, homes = user.result() if user.done.is_set() else ("", [])
        privacy = privacy_for(identity_of(host, login, homes), products_in(env))
    return made_safe(env, privacy._replace(everywhere=[*secret_redactions(host.environ), *privacy.everywhere]))


def probe_outcome(task: Task[Facts], fields: Sequence[str], host: Host) -> Facts:
    """A probe that is stuck, or that hit a bug of ours, costs its own fields and no more."""
    try:
        if not task.done.is_set():
            raise Missing(f"the probe {host.out_of_time()}")
        return task.result()
    except Exception as error:
        return dict.fromkeys(fields, error if isinstance(error, Missing) else Missing(internal_error(error)))


def wait_for(tasks: Sequence[Task[Any]], host: Host, tick: Callable[[], None]) -> None:
    for task in [task.start() for task in tasks]:
        if not task.started:
            task.finish()
        while host.time_left() > -GRACE and not task.done.wait(0.02):
            tick()


def start_import(survey: Survey) -> None:
    """It is by far the slowest, so it gets a head start."""
    child, soon = Task(ask_child, survey).start(), time.monotonic() + 0.05
    while not survey.host.running and time.monotonic() < soon and not child.done.wait(0.001):
        pass


def merged(outcomes: Iterable[Facts]) -> Facts:
    """Any probe may add to these lists. Each other field has one probe."""
    lists: Dict[str, List[Any]] = {"clues": [], "failures": [], "details": [], "named": []}
    facts: Facts = {}
    for outcome in outcomes:
        facts.update(outcome)
        for name, items in lists.items():
            items += outcome.get(name, [])
    return {**facts, **lists}


def list_named_packages(facts: Facts) -> None:
    """Adds those that a finding may name to pip's list."""
    named, listed, versions = facts.pop("named"), facts.get("pip_packages"), facts.get("distributions")
    if named and isinstance(listed, str) and isinstance(versions, dict):
        lines = listed.splitlines()
        lacking = set(named).intersection(versions).difference(map(requirement_name, lines))
        lines += [f"{name}=={version}" for name in lacking for version in versions[name].split(", ")]
        facts["pip_packages"] = "\n".join(sorted(lines, key=requirement_name))


def details_text(details: Iterable[Tuple[str, str]]) -> str:
    return "\n\n".join(f"{title}:\n{text.rstrip()}" for title, text in details if text.strip())


def collect(host: Host, options: Options, tick: Callable[[], None] = lambda: None, only: str = "") -> SystemEnv:
    """Runs every probe, or `only` that of one field. `tick` is called while it waits."""
    survey, user = Survey(host, options), Task(account, host)
    probes = {Task(function, survey): fields for function, fields in PROBES.items() if not only or only in fields}
    try:
        if not only:
            start_import(survey)
        wait_for([user, *probes], host, tick)
    finally:
        host.close()
    facts = merged(probe_outcome(task, fields, host) for task, fields in probes.items())
    list_named_packages(facts)
    facts["details"] = details_text(facts["details"]) if options.verbose else ""
    return redacted(assemble(dict(facts, given_errors=options.given_errors)), host, options.no_redact, user)


# ---- Read-back: from a saved or pasted report to a SystemEnv --------------------------------------------------

INPUT_LIMIT = 64 * MIB  # of a file
REPORT_LIMIT = 2 * MIB  # of the report in it
MOST_JSON_VALUES, MOST_GPUS, MOST_ARCHS, MOST_RECORDS = 200000, 256, 128, 1000
FIELDS_BY_LABEL = {label.lower(): field for field, label in LABELS.items() if field != "pip_packages"}
FIELDS_BY_LABEL.update(
    {
        "hip used to build pytorch": "hip_by_its_new_label",
        "cpu info": "cpu_info",  # vLLM's heading
        "xpu used to build pytorch": "xpu_compiled_version",
        "intel gpu driver version": "intel_driver",
        "intel gpu models onboard": "intel_gpus_onboard",
        "intel gpu models detected": "intel_gpus",
        "intel gpu models": "intel_gpus",
        "details": "details",
        "error given": "given_errors",
        "ignored findings": "ignored_findings",
        "findings": "printed_findings",
    }
)
LABEL = (  # a label, perhaps padded or in bold, and its colon or the line under it
    rf"(?im)(?=[a-z])(?<![\w/])({'|'.join(map(re.escape, FIELDS_BY_LABEL))})"
    r"\**[ \t]{0,40}(?::\**|(?<=torch version )(?=\d\S*$)|(?<=CPU Info)\s{1,40}={5,200})"
)
# Labels that prose is unlikely to hold. They tell where a report is, and how many there are.
LANDMARKS = (
    "Is debug build",
    "CUDA used to build PyTorch",
    "Is CUDA available",
    "CUDA runtime version",
    "Nvidia driver version",
    "Python platform",
    "CMake version",
    "PyTorch version",
)
# Upstream's values for these are one word, which ends them in a report that was collapsed to one line.
ONE_WORD = r"is_\w+|torch_version|nvidia_driver_version|\w+_(compiled|runtime)_version"
SECTION_END = r"={5}|```|</\w+>|Versions? of relevant|\[pip3?\]|\[conda\]"
JSON_RECORDS: Dict[str, Any] = {
    "gpus": Gpu,
    "torch_gpus": Gpu,
    "extension_records": Extension,
    "clues": Clue,
    "failures": Failure,
    "given_errors": Failure,
    "printed_findings": Finding,
}
JSON_CONTAINERS = {
    "missing": dict,
    "environment_variables": dict,
    "caching_allocator_config": dict,
    "distributions": dict,
    "module_owners": dict,
    "ignored_findings": list,
}
JSON_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*){0,50000}"'
ODD_CHARACTERS = {"\r": "\n", "\0": "", "\ufeff": "", "\u200b": "", "\xa0": " ", "\u202f": " ", "\uff1a": ":"}
NOTHING_KNOWN = dict.fromkeys([*LABELS, "conda_packages"], Missing(NOT_IN_REPORT))
OVER_THE_LIMIT = f"is over the limit of {INPUT_LIMIT // MIB} MiB"
SEVERAL = "holds several reports: save each to a file of its own, and compare them with --diff"


class ReportError(ValueError):
    """The input is not one report that can be read."""


class NoReport(ReportError):
    pass


def decode_report(data: bytes) -> str:
    if len(data) > INPUT_LIMIT:
        raise ReportError(OVER_THE_LIMIT)
    text = data.decode(json.detect_encoding(data), "replace")
    has_many_nuls = text.count("\0", 0, 4096) > 2  # a log may hold a stray one
    if has_many_nuls and not any(landmark in text for landmark in LANDMARKS):
        raise ReportError("is a binary file")
    return text


def report_parts(text: str) -> List[slice]:
    """Those of a long log that may hold a report. Reading one costs several times its size in memory."""
    if len(text) <= REPORT_LIMIT:
        return [slice(0, len(text))]
    for landmark in (*LANDMARKS, '"schema"'):
        spelling = landmark if landmark in text else landmark.replace(" ", "\xa0")
        start, last = text.find(spelling), text.rfind(spelling)
        if start >= 0:
            head = slice(max(0, start - 65536), start + REPORT_LIMIT)
            return [head, slice(max(head.stop, last - 65536), max(head.stop, last + REPORT_LIMIT // 4))]
    return [slice(0, REPORT_LIMIT + 1)]


def blocks_outside(text: str, parts: Sequence[slice]) -> Iterator[str]:
    gaps = zip([0, *(part.stop for part in parts)], [*(part.start for part in parts), len(text)])
    for start, end in gaps:
        for position in range(start, end, BLOCK):
            yield text[position : min(position + BLOCK, end)]
        yield "\n"


def replaced(pattern: str, replacement: str, text: str) -> str:
    """re.sub, some thousand lines at a time: over millions at once it takes 20 times their size."""
    blocks = re.finditer(r"(?s).{1,65536}[^\n]*\n?", text)
    return "".join(re.sub(pattern, replacement, block.group(), flags=re.M) for block in blocks)


def plain_text(text: str) -> str:
    text = replaced(ESCAPE, "", text).replace("\r\n", "\n")
    for odd, plain in ODD_CHARACTERS.items():
        text = text.replace(odd, plain)
    return text


def without_line_prefix(text: str) -> str:
    """Drops what a quote or a log put before every line: whatever precedes a label, with any digits in it."""
    for landmark in (*LANDMARKS, '"schema"'):
        end = text.find(landmark)
        prefix = text[max(0, end - 300) : max(0, end)].rpartition("\n")[2].strip()
        if 0 < len(prefix) < 250:
            words = (r"\d+".join(map(re.escape, re.split(r"\d+", word))) for word in prefix.split())
            pattern = r"^[ \t]*" + r"[ \t]+".join(words) + " ?"
            if len(list(itertools.islice(re.finditer(pattern, text, re.M), 3))) == 3:
                return replaced(pattern, "", text)
    return text


def json_string(literal: str) -> str:
    try:
        return str(json.loads(literal, strict=False))
    except ValueError:
        return ""


def out_of_json_strings(text: str) -> str:
    """A notebook holds a report as a list of strings, and a JSON log as one value in each record."""
    if "env_info_fmt" in text:  # the cell that this script was pasted into
        text = re.sub(rf'"source":\s*(?:{JSON_STRING}|\[(?:\s*{JSON_STRING},?){{0,20000}})', "", text)
    value = rf'(?:"(?P<key>[\w@.-]{{1,40}})"\s*:|[\[,])\s*(?P<string>{JSON_STRING})(?=\s*[,\]}}]|\s*\Z)'
    landmarks = re.compile(rf"(?:{'|'.join(LANDMARKS)}) *:")
    holder = next((match for match in re.finditer(value, text) if landmarks.search(match["string"])), None)
    if not holder or re.search(rf"^\W{{0,40}}(?:{LANDMARKS[0]}|PyTorch import): [^\"\n]*$", text, re.M):
        return text
    strings = (json_string(match["string"]) for match in re.finditer(value, text) if match["key"] == holder["key"])
    # A key that marks a line's end in none of its values has one line in each. So has a list, but for its last.
    lines = io.StringIO()
    for string in strings:
        lines.write(string if string.endswith("\n") else string + "\n")
    return plain_text(lines.getvalue())


# How each line of our report starts. Any other line is the rest of one that was wrapped.
LINE_START = (
    rf"\s*$|(?i:{'|'.join(map(re.escape, FIELDS_BY_LABEL))}):|GPU \d+:|\[(?:pip3?|conda|error|warning)\] |\||```"
    r"|Model name:|CPU\(s\):|Features:|Memory:|Versions of relevant|  Fix: |    \S|Could not c|The error |These fixes "
)


def wrapped_lines(lines: Sequence[str], width: int) -> Set[int]:
    """The indices of those that go on in the next line."""
    wrapped = set()
    for index, (line, rest) in enumerate(zip(lines, lines[1:])):
        is_full = len(line) + len(find(r"\A\s*(\S*)", rest)) >= width - 1
        if line and is_full and not re.match(LINE_START, rest):
            wrapped.add(index)
    if len(wrapped) == 1 and lines[min(wrapped)].startswith("    "):  # a command, which plain prose may follow
        return wrapped if re.match(r"\S*[=/]|--|\S{1,6}$", lines[min(wrapped) + 1]) else set()
    return wrapped


def is_wrapped_by_column(lines: Sequence[str], wrapped: Set[int], width: int) -> bool:
    """Between words, few lines fill the width. A single line may do so by chance."""
    full = sum(len(lines[index]) == width for index in wrapped)
    return full * 2 > len(wrapped) and (full > 2 or width % 10 == 0)


def joined_lines(lines: Sequence[str]) -> str:
    width = max(map(len, lines))
    wrapped = wrapped_lines(lines, width) if width >= 60 else set()
    is_by_column, parts = is_wrapped_by_column(lines, wrapped, width), []
    for index, line in enumerate(lines):
        if index not in wrapped:
            parts.append(line + "\n")
        elif (is_by_column and len(line) == width) or re.search(r"\w-$| $", line[-2:]):
            parts.append(line)
        else:
            parts.append(line + " ")
    return "".join(parts)[:-1]


def unwrapped(text: str) -> str:
    """Joins the lines of our report that a terminal broke at a column, or a mailer between words."""
    start = text.rfind("PyTorch version:", 0, max(0, text.find("\nPython executable:")))
    end = re.compile(r"\n```|\nFindings:(?:\n.+){0,500}|\Z").search(text, max(0, start))
    if start < 0 or not end or text.count("\n", start, end.end()) > 20000:
        return text
    return text[:start] + joined_lines(text[start : end.end()].split("\n")) + text[end.end() :]


def json_records(record: Any, items: Any) -> Tuple[Any, ...]:
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise TypeError
    known = ({key: item[key] for key in record._fields if isinstance(item.get(key), str)} for item in items)
    return tuple(record(**texts) for texts in known)


def json_field(field: str, value: Any) -> Any:
    """Raises TypeError if the value does not have the field's shape."""
    if value is None:
        return None if field in LABELS else SystemEnv._field_defaults.get(field)
    if field in JSON_RECORDS:
        return json_records(JSON_RECORDS[field], value)
    if not isinstance(value, JSON_CONTAINERS.get(field, str)):
        raise TypeError
    if field in JSON_CONTAINERS:
        items = value.values() if isinstance(value, dict) else value
        if not all(isinstance(item, str) for item in items):
            raise TypeError
    return value


def check_schema(schema: object) -> None:
    if isinstance(schema, int) and schema > SCHEMA:
        raise ReportError(f"has schema {schema}, and this script reads up to {SCHEMA}: use a newer collect_env.py")
    if schema != SCHEMA:
        raise ReportError(f"has the schema {one_line(json.dumps(schema), 40)}, where a report has {SCHEMA}")


def env_from_json(report: Dict[str, Any]) -> SystemEnv:
    check_schema(report["schema"])
    saved, facts = report.get("env"), {}
    if not isinstance(saved, dict) or not saved.keys() & LABELS:
        raise ReportError("is JSON, but not a report")
    for field in filter(saved.__contains__, SystemEnv._fields):
        try:
            facts[field] = json_field(field, saved[field])
        except TypeError:
            raise ReportError(f"has a value of the wrong type in env.{field}") from None
    env = assemble({**NOTHING_KNOWN, **facts})
    return env._replace(missing={**env.missing, **facts.get("missing", {})})


class Hit(NamedTuple):
    field: str
    start: int  # of the label
    end: int


def longest_run(text: str, hits: Sequence[Hit]) -> range:
    """Prose around a report uses its labels too. The report is the longest, tightest run that repeats none."""
    best, first = (0, 0, 0), 0
    latest: Dict[str, int] = {}
    for index, hit in enumerate(hits):
        gap = text[hits[index - 1].end : hit.start] if index else ""
        is_new_part = "Collecting environment" in gap or "\n```" in gap
        first = index if is_new_part else max(first, latest.get(hit.field, -1) + 1)
        latest[hit.field] = index
        best = max(best, (index + 1 - first, hits[first].start - hit.start, first))
    length, _, first = best
    return range(first, first + length)


def starts_line(text: str, position: int) -> bool:
    return not text[max(0, position - 40) : position].rpartition("\n")[2].strip()


def without_lscpu_labels(text: str, hits: Sequence[Hit]) -> List[Hit]:
    """A translated lscpu has "CPU:" in labels of its own. The block's heading stands alone, or comes first."""
    kept: List[Hit] = []
    for hit in hits:
        in_block = bool(kept) and kept[-1].field == hit.field == "cpu_info"
        if not in_block or "\n\n" in text[kept[-1].end : hit.start][:65536]:
            kept.append(hit)
    return kept


def label_hits(text: str) -> Tuple[List[Hit], bool]:
    """The labels in a text, and whether it is our own report with its lines intact."""
    start = min((text.find(landmark) for landmark in LANDMARKS if landmark in text), default=0)
    matches = itertools.islice(re.compile(LABEL).finditer(text, max(0, start - 65536)), 50000)
    hits = [Hit(FIELDS_BY_LABEL.get(match.group(1).lower(), ""), *match.span()) for match in matches]
    hits = without_lscpu_labels(text, hits)
    leading = [hit for hit in hits if starts_line(text, hit.start)]
    if not {"python_executable", "torch_import"} <= {hit.field for hit in leading}:
        return hits, False
    # Our values are free text, and may quote a label.
    return [hit for hit in hits if hit.start < leading[0].start] + leading, True


def value_spans(text: str, hits: Sequence[Hit]) -> Dict[str, Tuple[int, int]]:
    """Where each field's value starts and ends."""
    counts = collections.Counter(LABELS.get(hit.field) for hit in hits)
    if sum(counts[landmark] > 1 for landmark in LANDMARKS) > 2:
        raise ReportError(SEVERAL)
    ends = [hit.start for hit in hits[1:]] + [len(text)]
    spans = {hits[index].field: (hits[index].end, ends[index]) for index in longest_run(text, hits)}
    if len(spans) < 3 and not set(map(LABELS.get, spans)).intersection(LANDMARKS):
        raise NoReport
    return spans


def first_line(text: str) -> str:
    return text.partition("\n")[0].strip()


def first_block(text: str) -> str:
    """The lines up to a blank one. They may start beside their label or below it."""
    lines = list(map(str.strip, text.split("\n", 2000)[:2000]))
    return "\n".join(itertools.takewhile(bool, lines if lines[0] else lines[1:]))


def read_cpu(text: str) -> str:
    block = first_block(re.split(SECTION_END, text)[0])
    if "\n" in block:
        return block
    return re.sub(r" (?=(Model name|CPU\(s\)|Features|Memory):)", "\n", block)


def read_gpu_models(text: str) -> str:
    gpus = re.findall(r"GPU \d+:(?:(?!GPU \d+:|\(UUID|MIG \d).)*", text)
    return "\n".join(one_line(gpu, 120) for gpu in gpus) or first_line(text)


def read_allocator(text: str) -> Dict[str, str]:
    """Upstream prints a dict, and once printed the one variable's value."""
    line = first_line(text)
    pairs = dict(re.findall(r"'(\w+)': '([^']*)'", line))
    if pairs or line in ("", "N/A", "{}"):
        return pairs
    return {"PYTORCH_CUDA_ALLOC_CONF": line}


def read_variables(text: str) -> Dict[str, str]:
    pairs = (pair.partition("=") for pair in re.split(r"; (?=\w+=)", first_line(text)))
    return {name: value for name, equals, value in pairs if equals}


def read_cudnn(text: str) -> str:
    if first_line(text).startswith("Probably one of"):
        return one_line(first_block(text), 2000)
    return first_line(text)


def read_word(text: str) -> str:
    word = find(r"\A`?(True|False|Yes|No\b|None|N/A|\d+\.[\w.+-]*\w(?: \(built with [\d.]+\))?)", first_line(text))
    return {"Yes": "True", "No": "False"}.get(word, word)


VALUE_READERS: Dict[str, Callable[[str], Any]] = {
    "cpu_info": read_cpu,
    "nvidia_gpu_models": read_gpu_models,
    "caching_allocator_config": read_allocator,
    "environment_variables": read_variables,
    "cudnn_version": read_cudnn,
}


def read_value(field: str, text: str, is_intact: bool) -> Any:
    """One field from the text that follows its label; "" if it is not there."""
    if not is_intact:
        text = re.split(SECTION_END, text)[0]
    if first_line(text).startswith(("Could not collect", "No CUDA")):
        return Missing(find(r"^Could not collect \((.*)\)", first_line(text)) or NO_REASON)
    if not is_intact and re.fullmatch(ONE_WORD, field):
        return read_word(text)
    return VALUE_READERS.get(field, first_line)(text)


def read_package_row(kind: str, row: str) -> str:
    pin = re.match(r" *([\w.-]+)(?:==| \()([\w.!+-]*\w)", row)  # pip once printed `name (version)`
    if pin:
        return {"pip": "==", "conda": " "}[kind].join(pin.groups())
    return " ".join(row.split()[:4]) if kind == "conda" and row.split()[1:] else ""


def read_packages(text: str) -> Facts:
    rows: Dict[str, List[str]] = {"pip": [], "conda": []}
    facts: Facts = {"pip_version": find(r"\[(pip3?)\]", text) or "pip3"}
    end = r"\[pip|\[conda|Findings:|Details:|={5}|```|\w{1,9} Version"
    for kind, row in re.findall(rf"\[(pip|conda)3?\] ((?:(?!{end}).){{0,300}})", text):
        if row.startswith("Could not collect"):
            facts[f"{kind}_packages"] = Missing(find(r"\((.*)\)", row) or NO_REASON)
        elif row.startswith("No relevant packages"):
            facts[f"{kind}_packages"] = ""
        else:
            rows[kind].append(read_package_row(kind, row))
    facts.update({f"{kind}_packages": "\n".join(unique(rows[kind])) for kind in rows if any(rows[kind])})
    return facts


def read_findings(text: str) -> Optional[List[Finding]]:
    """None if they were cut off. Line ends are optional, for a report that was collapsed to one line."""
    if text.lstrip().startswith("none"):
        return []
    heading = (
        r"\s*\[(?P<severity>error|warning)\] (?P<id>[a-z-]+): (?P<message>.{1,8000}?)\s{1,80}Fix: (?P<fix>.{1,1000}?)"
    )
    command = r":(?:\s+|\Z)(?P<command>.*?)(?= \[(?:error|warning)\] | ```|\n|$)"
    pattern = re.compile(rf"{heading}(?:{command}|\.(?!\S))")
    findings, match = [], pattern.match(text)
    while match:
        findings.append(Finding(**match.groupdict())._replace(command=(match["command"] or "").strip() or None))
        match = pattern.match(text, match.end())
    return findings or None


def read_torch_warnings(text: str) -> Facts:
    """What torch said while upstream ran: an old report has no other word on architectures or on a failure."""
    text = " ".join(text.split())
    unfit, warned = said(text, "GPU warned of"), said(text, "CUDA warned of")
    if unfit:
        return {
            "gpu_status": unfit["words"],
            "torch_gpus": (Gpu("NVIDIA", name=unfit["gpu"], arch=unfit["arch"]),),
            "torch_gpu_architectures": said(text, "code listed").get("archs") or Missing(NOT_IN_REPORT),
        }
    return {"gpu_status": torch_reason(warned["reason"])} if warned else {}


def labelled_values(text: str, spans: Mapping[str, Tuple[int, int]], is_intact: bool) -> Facts:
    facts: Facts = dict(NOTHING_KNOWN)
    for field in spans.keys() & LABELS:
        start, end = spans[field]
        raw = text[start : min(end, start + MIB)]
        is_unended = end == len(text) and "\n" not in raw
        if is_unended and ("torch_import" in spans or "Could not collect" in raw):
            continue  # our reports end with their findings, so this line was cut
        value = read_value(field, raw, is_intact)
        if value != "" or field == "cuda_module_loading":  # no other is ever printed empty
            facts[field] = value
    if str(facts["cuda_compiled_version"]) in ("None", NO_REASON):  # upstream's two ways to say "built without"
        facts["cuda_compiled_version"] = None
    return facts


def may_be_cut(command: str, text: str) -> bool:
    """A command at the very end of a paste is whole if it closes itself, or ends in a word that the report has."""
    if not text.endswith(command) or command.endswith(('"', "}", "-info")) or re.search(r"[/\\]my_", command):
        return False
    last = re.split(r"[ =:]|/whl/", command)[-1]
    return not re.search(rf"(?<![\w./-]){re.escape(last)}(?![\w/+-]|\.\w)", text[: -len(last)])


def unbarred(text: str) -> str:
    return replaced(r"^ *\| ?|^.*\n?", "", text).rstrip("\n")


def section(text: str, spans: Mapping[str, Tuple[int, int]], field: str) -> str:
    """What follows a label; "" if the report lacks it."""
    return text[slice(*spans.get(field, (0, 0)))]


def printed_findings(text: str, spans: Mapping[str, Tuple[int, int]]) -> Optional[List[Finding]]:
    if "printed_findings" not in spans:
        return None
    findings = read_findings(text[spans["printed_findings"][0] :][:65536])
    if findings and findings[-1].command and may_be_cut(findings[-1].command, text):
        findings[-1] = findings[-1]._replace(command=None)
    return findings


def read_our_sections(text: str, spans: Mapping[str, Tuple[int, int]]) -> Facts:
    details, ignored = section(text, spans, "details"), first_line(section(text, spans, "ignored_findings"))
    facts: Facts = {
        "details": unbarred(details),
        "ignored_findings": re.findall(r"[a-z]+(?:-[a-z]+)*", ignored.partition("These")[0][:4000]),
        "printed_findings": printed_findings(text, spans),
    }
    if "printed_findings" in spans:  # so the list was not cut
        every = find(rf"^{EVERY_DISTRIBUTION}:\n([\s\S]*?)(?:\n\n|\Z)", facts["details"])
        facts["distributions"] = dict(re.findall(r"^([\w.-]+)==(.*)", every, re.M)) or None
    elif len(details) > REPORT_LIMIT - 65536:
        raise ReportError(f"holds a report that is over the limit of {REPORT_LIMIT // MIB} MiB")
    if "given_errors" in spans:
        lines = unbarred(section(text, spans, "given_errors")[:65536]).splitlines()
        facts["given_errors"] = [Failure(Stage.GIVEN, line) for line in lines[:MOST_ERRORS]]
    return facts


def read_vllm_variables(text: str) -> Union[Dict[str, str], Missing]:
    """vLLM prints them last, one to a line."""
    name = r"[A-Z][A-Z0-9_]{0,80}"
    variables = re.findall(rf"(?<!\S)({name})=((?:(?! {name}=).)*)", text.partition("vLLM Version")[2])
    return {name: value.strip() for name, value in variables} or Missing(NOT_IN_REPORT)


def read_intel_lines(text: str, spans: Mapping[str, Tuple[int, int]]) -> Facts:
    """Upstream and vLLM print these where XPU is available. Our report has the same under labels of its own."""
    xpu, driver, onboard, detected = (
        first_block(section(text, spans, field)[:65536])
        for field in ("xpu_compiled_version", "intel_driver", "intel_gpus_onboard", "intel_gpus")
    )
    listed = r"(?:\* (?:\[\w+\] )?|GPU \d+: )(?:_Xpu\w+\(name=')?((?:(?!\* |GPU \d+:)[^'\n])+)"
    names = re.findall(listed, detected) or re.findall(listed, onboard)
    drivers = joined(one_line(line).lstrip("* ") for line in driver.splitlines() if re.search(r"\d", line))
    gpus = [Gpu("Intel", str(index), one_line(name, 100), notes=drivers) for index, name in enumerate(names)]
    facts: Facts = {"gpu_details": describe_gpus(gpus, "")} if gpus else {}
    if re.match(r"\d{8}", xpu):
        facts["torch_gpu_libraries"] = xpu_libraries(xpu[:8])
    return facts


def text_beside(text: str, spans: Mapping[str, Tuple[int, int]]) -> str:
    """A report quotes errors too, and what was printed while it was collected is a part of it."""
    if "torch_import" not in spans:  # an issue's own "Details:" or "Tests:" may follow upstream's report
        spans = {field: spans[field] for field in spans.keys() & SystemEnv._fields[:27]} or spans
    (start, _), (last, _) = min(spans.values()), max(spans.values())
    before = text[:start]
    opening = re.search(r": \*\*(?:\d+ (?:error|warning)|no findings)|Collecting environment", before[-16384:])
    if opening:
        before = before[: len(before) - len(before[-16384:]) + opening.start()]
    rest = re.compile(r".*(?:\n *(?:\[(?:error|warning)\] |Fix: |\|).*|\n {4}\S.*){0,5000}").match(text, last)
    return f"{before}\n{text[rest.end() if rest else last :]}"


def env_from_text(text: str) -> Tuple[SystemEnv, str]:
    """The report, and the text beside it."""
    text = without_line_prefix(out_of_json_strings(text))
    if re.search(rf"\\n {{0,20}}(?:{'|'.join(LANDMARKS[:-1])})", text) and "\nPyTorch import: " not in text:
        text = without_line_prefix(text.replace("\\r\\n", "\n").replace("\\n", "\n"))  # a report inside a repr
    text = unwrapped(text)
    hits, is_intact = label_hits(text)
    spans = value_spans(text, hits)
    if "{torch_version}" in section(text, spans, "torch_version")[:80]:
        raise ReportError("holds the template of a report, and no report")
    if "hip_by_its_new_label" in spans:
        spans.setdefault("hip_compiled_version", spans["hip_by_its_new_label"])
    facts = labelled_values(text, spans, is_intact)
    # The packages follow the labels. In our own report they follow the CPU block, and other text may quote them.
    start, _ = spans["cpu_info"] if is_intact and "cpu_info" in spans else min(spans.values())
    tail = re.split(r"\n(?:```|Details:|Error given:|Findings:)", text[start : start + MIB], maxsplit=1)[0]
    facts.update(read_packages(tail))
    if "torch_import" in spans:
        return assemble({**facts, **read_our_sections(text, spans)}), text_beside(text, spans)
    facts["environment_variables"] = read_vllm_variables(tail)
    warnings = "".join(text[max(0, start - 4096) : start].rsplit("Collecting environment", 1)[1:])
    facts.update(read_torch_warnings(warnings), **read_intel_lines(text, spans))
    return assemble(facts), text_beside(text, spans)


def decoded_json(text: str, start: int) -> Tuple[Any, int]:
    """The value that starts there, and its end. One small value takes 25 times its size, so they are counted first."""
    marks = re.compile(r"[,\[{]").finditer(text, start, start + REPORT_LIMIT)
    one_too_many = next(itertools.islice(marks, MOST_JSON_VALUES, None), None)
    end = one_too_many.start() if one_too_many else start + REPORT_LIMIT
    try:
        return json.JSONDecoder(parse_int=lambda digits: int(digits[:18])).raw_decode(text[:end], start)
    except RecursionError:
        raise ReportError("is nested too deeply") from None
    except ValueError as problem:
        if end < len(text):
            limits = f"{REPORT_LIMIT // MIB} MiB or {MOST_JSON_VALUES:,} values"
            raise ReportError(f"is JSON that is over the limit of {limits}") from None
        raise ReportError(f"is JSON that is cut off or damaged ({problem})") from None


def json_opening(text: str) -> List[int]:
    """Where a text starts, if all of it is JSON that may be a report with its keys in another order."""
    opening = re.match(r'\s*(?=\{\s*"|\[\s*[\[{])', text)
    holds_text = any(word in text for word in (*LANDMARKS, "Error")) and '"schema"' not in text
    return [opening.end()] if opening and not holds_text else []


def json_in(text: str) -> Optional[Tuple[SystemEnv, str]]:
    """The JSON report that `text` is or holds, if any, and the text beside it."""
    starts = [match.start() for match in itertools.islice(re.finditer(r'\{\s*"schema": *\d+,\s*"env"', text), 2)]
    starts = starts or json_opening(text)
    if not starts:
        return None
    report, end = decoded_json(text, starts[0])
    if not isinstance(report, dict) or "schema" not in report:
        return None
    beside = f"{text[: starts[0]]}\n{text[end:]}"
    if starts[1:] or LANDMARKS[0] in beside:
        raise ReportError(SEVERAL)
    return env_from_json(report), beside


def gpus_claimed(env: SystemEnv) -> int:
    """The most that any of a report's lines has."""
    ranges = re.findall(r"(?:^|; )(?:\w+ )?(\d{1,3})(?:-(\d{1,3}))?: ", str(env.gpu_details))
    in_details = sum(max(int(last or 0) - int(start), 0) + 1 for start, last in ranges)
    return max(len(env.gpus or ()), len(env.torch_gpus), str(env.nvidia_gpu_models).count("\n") + 1, in_details)


def check_limits(env: SystemEnv) -> None:
    """The rules compare each GPU with each kind of code, and each record with the others."""
    code = [str(env.torch_gpu_architectures), *(one.archs for one in env.extension_records or ())]
    sizes = {
        "GPUs": (gpus_claimed(env), MOST_GPUS),
        "architectures": (max(len(re.findall("sm_|compute_|gfx", text)) for text in code), MOST_ARCHS),
        "records of one kind": (max(len(getattr(env, field) or ()) for field in JSON_RECORDS), MOST_RECORDS),
    }
    for things, (count, most) in sizes.items():
        if count > most:
            raise ReportError(f"is over the limit of {most:,} {things}")


def errors_alone(text: str) -> SystemEnv:
    errors = errors_in(blocks_outside(text, []))
    if not errors:
        raise ReportError("holds no environment report, and no error")
    return made_safe(assemble(dict(NOTHING_KNOWN, given_errors=errors)), Privacy())


def parse_report(text: str) -> SystemEnv:
    """Reads a report of this script, of upstream or of vLLM, and any error beside it. Raises ValueError for neither."""
    if not text or text.isspace():
        raise ReportError("is empty")
    parts = report_parts(text)
    excerpt = plain_text("".join(text[part] for part in parts))
    as_json = json_in(without_line_prefix(excerpt) if '"schema"' in excerpt else excerpt)
    try:
        env, beside = as_json or env_from_text(excerpt)
    except NoReport:
        return errors_alone(text)
    check_limits(env)
    errors = errors_in(itertools.chain(blocks_outside(text, parts), blocks_outside(beside, [])))
    if errors:
        env = env._replace(given_errors=[*(env.given_errors or ()), *errors])
    env = made_safe(env, Privacy())
    return env._replace(printed_findings=env.printed_findings and tuple(map(gated, env.printed_findings)))


# ---- Read-back of errors: from a log of any length to the few that it holds

BLOCK = MIB // 4
MOST_ERRORS = 8
PATIENCE = 100  # lines after the last one that told anything, before an error counts as ended
# What launchers, loggers and quotes put before a line: "[rank0]: ", "(Worker pid=7) ERROR 12-01 10:00:00 [a.py:1] ".
LINE_PREFIX = (
    r"(?:\[(?!WinError|Errno)[^\]]{1,80}\]:? ?|\([^()]{0,60}pid=[^()]{1,40}\) ?|\d{4}-\d\d-\d\d[T ][\d:.,]+Z? ?"
    r"|(?:ERROR|WARNING|INFO|[EWI]\d{4}) [\d:. -]{8,40}"
    r"|\d{1,4}: |[\w.-]{1,60} +\| |#\d+ [\d.]+ |[>|\u2502] ?|E {3}){0,8}"
)
PROCESS = r"(?:rank|default|pid=|^)(\d+)[\]:),]"
FRAME = (  # Python's; IPython's since and before version 8; pytest's and rich's
    r'File "([^"]{1,500})", line \d|^\s*File (\S[^:]{0,2}:?[^:]{1,500}):\d+|^\s*(Cell In ?\[|<ipython-input)'
    r"|^\s*(\S{1,500}\.py)(?::\d+:?)? in [\w<]"
)
EXCEPTION = r"(?<![\w.])(?:[a-z_]\w*\.){0,8}(?:[A-Z]\w{0,60}(?:Error|Interrupt)|\w{0,60}Exception)(?::(?= |$)|$)"
ANY_EXCEPTION = r"(?:[a-z_]\w*\.){0,8}[A-Z]\w*[a-z]\w*(?:: |$)"  # at the end of a traceback, any name is one
SOURCE_LINE = r"\b(?:raise|except|class|import|as) [\w.(, ]*(?:Error|Exception)\b"
CHAINED = r"During handling of the above|The above exception was|Original Traceback"
LISTED_TRACEBACKS = r"\[(?:start|end) of .{1,40} traceback\]"  # around those that an error's message holds
WARNING = r"(?i:warn)|^W\d{4} |: W "
# A line with none of these is spared the signatures. It is lowered first: (?i) would take five times as long.
TROUBLE = (
    r"error|exception|traceback|interrupt|fail|not\b|no\b|unable|undefined|invalid|insufficient|mismatch|too |can't"
    r"|missing|requir|compiled|incompatible|killed|unrecognized|xformers|count is|stub|changed|busy|supported|greater"
    r"|file |\.py\b|cell in|ipython"
)


class Link(NamedTuple):
    """An exception of a chain, or a telling line near it."""

    text: str
    packages: str = ""
    is_exception: bool = True


class Incident:
    """What one process has said of one error so far."""

    def __init__(self) -> None:
        self.links: List[Link] = []
        self.files: Optional[List[str]] = None  # those of the traceback that it is in
        self.goes_on = 0  # how many more tracebacks are a part of this error

    def add(self, link: Link) -> None:
        self.links = unique([*self.links[:20], *self.links[20:][-20:], link])

    def failure(self) -> Optional[Failure]:
        """The link that tells most, unless the last is a bug of the program's own."""
        if not self.links:
            return None
        last = ([link for link in self.links if link.is_exception] or self.links)[-1]
        best = last if meaning_of(last.text).finding == NO_FAULT else min([last, *self.links], key=telling_rank)
        is_quoted_alone = best == last or not is_telling(best.text)
        text = best.text if is_quoted_alone else f"{best.text} ... {one_line(last.text, 200)}"
        modules = [*last.packages.split(), *best.packages.split()]
        return Failure(Stage.GIVEN, text, " ".join(reversed(unique(reversed(modules)))))


def is_telling(text: str) -> bool:
    return meaning_of(text).finding not in ("", NO_FAULT)


def telling_rank(link: Link) -> int:
    if is_telling(link.text):
        return list(SIGNATURES).index(signature_name(link.text))
    return len(SIGNATURES) + (0 if lacking_in(link.text)[0] else 1)


class LogReader:
    """Takes a log line by line, and keeps only its few errors."""

    def __init__(self) -> None:
        self.incidents: Dict[str, Incident] = {}  # by process, since ranks interleave
        self.known: Dict[str, Failure] = {}  # the first with each meaning
        self.unknown: Dict[str, Failure] = {}  # the last few that have none
        self.warnings: Dict[str, Failure] = {}
        self.dull: Set[bytes] = set()  # lines that told nothing, less their digits: most of a log repeats
        self.patience = 0
        self.rest = ""  # the line that has not ended yet

    def read(self, blocks: Iterable[str]) -> None:
        for block in blocks:
            lines, _, rest = (self.rest + block).replace("\r\n", "\n").replace("\r", "\n").rpartition("\n")
            self.rest = rest[-65536:]  # of a line without end, only the last of it
            if lines:
                self.read_lines(lines)

    def read_lines(self, text: str) -> None:
        shapes = text.encode("utf-8", "replace").translate(None, b"0123456789").split(b"\n")
        if len(self.dull) > 20000:
            self.dull.clear()
        if not self.patience and self.dull.issuperset(shapes):
            return
        for line, shape in zip(text.split("\n"), shapes):
            if self.patience or shape not in self.dull:
                self.read_line(line, shape)

    def read_line(self, line: str, shape: bytes) -> None:
        if (self.patience or re.search(TROUBLE, line[:4000].lower())) and self.tells(line):
            self.patience = PATIENCE
        elif self.patience:
            self.patience -= 1
            if not self.patience:
                self.close_all()
        elif len(shape) < 500:
            self.dull.add(shape)

    def tells(self, line: str) -> bool:
        line = plain_text(line if len(line) < 4000 else both_ends(line, 4000)).rstrip()
        record = find(rf'(?:^\s*|"(?:log|message|msg|data)": ?)({JSON_STRING}),?(?:$|\s*["}}])', line)
        if record:  # a line of a notebook or of a JSON log, which is shorter than its literal
            return sum(map(self.tells, plain_text(json_string(record)).splitlines())) > 0
        prefix = re.match(LINE_PREFIX, line)
        start = prefix.end() if prefix else 0
        process = find(PROCESS, line[:start])
        if len(self.incidents) > 1000:
            self.close_all()
        return self.tells_of_frames(process, line[start:], line) | self.tells_of_error(process, line[start:], line)

    def tells_of_frames(self, process: str, line: str, whole_line: str) -> bool:
        incident = self.incidents.setdefault(process, Incident())
        if re.search(CHAINED, whole_line):
            incident.goes_on = max(incident.goes_on, 1)
        if re.search(LISTED_TRACEBACKS, whole_line):
            incident.goes_on = 50 if "[start" in whole_line else 0
        files = [first(groups) for groups in re.findall(FRAME, line)]
        if "Traceback (most recent call last)" in line or (files and incident.files is None):
            incident = self.next_traceback(process)
        if incident.files is not None:
            incident.files = incident.files[-200:] + files
        return bool(files) or "Traceback" in line

    def next_traceback(self, process: str) -> Incident:
        incident = self.incidents[process]
        if incident.goes_on:
            incident.goes_on -= 1
        elif any(link.is_exception for link in incident.links):
            self.close(incident)
            incident = self.incidents[process] = Incident()
        incident.files = []
        return incident

    def tells_of_error(self, process: str, line: str, whole_line: str) -> bool:
        incident = self.incidents[process]
        text = exception_in(line, in_traceback=incident.files is not None)
        if text:
            if incident.files is None and not incident.goes_on:  # it came without a traceback
                incident = self.next_traceback(process)
            incident.add(Link(both_ends(text), packages_in(incident.files or ())))
            incident.files = None
            return True
        if is_source(line, in_traceback=incident.files is not None) or not line.strip():
            return False
        if incident.links and incident.links[-1].text.endswith(":"):  # its message starts on a later line
            incident.links[-1] = incident.links[-1]._replace(text=both_ends(f"{incident.links[-1].text} {line}"))
            return True
        return self.tells_by_itself(incident, both_ends(line), whole_line)

    def tells_by_itself(self, incident: Incident, text: str, whole_line: str) -> bool:
        if not re.search(TROUBLE, text.lower()) or not is_telling(text):
            return False
        if re.search(WARNING, whole_line):
            self.warnings.setdefault(signature_name(text), Failure(Stage.GIVEN, text))
        else:
            incident.add(Link(text, is_exception=False))
        return True

    def close(self, incident: Incident) -> None:
        failure = incident.failure()
        if failure and is_telling(failure.text):
            self.known.setdefault(signature_name(failure.text), failure)
        elif failure:
            self.unknown[re.sub(r"\d+", "", failure.text)] = failure
            self.unknown = dict(list(self.unknown.items())[-3:])

    def close_all(self) -> None:
        for incident in self.incidents.values():
            self.close(incident)
        self.incidents.clear()

    def errors(self) -> List[Failure]:
        """A warning counts only where nothing else went wrong."""
        self.read_lines(self.rest)
        self.close_all()
        errors = [*list(self.known.values())[: MOST_ERRORS - 3], *self.unknown.values()]
        return errors or list(self.warnings.values())[:MOST_ERRORS]


def is_source(line: str, in_traceback: bool) -> bool:
    """Code that a traceback shows may hold the words of any error."""
    is_listed = in_traceback and re.match(r"\s*(?:-+> *|\u2771 )?\d+\s|\s", line)
    return bool(is_listed or re.search(SOURCE_LINE, line))


def exception_in(line: str, in_traceback: bool) -> str:
    """The line from the exception's name on, if it is the one that states an exception."""
    if in_traceback and re.match(ANY_EXCEPTION, line):
        return line
    match = re.search(EXCEPTION, line)
    if not match or re.search(SOURCE_LINE, line[: match.end()]) or re.match(r"\s*(?:-+> *)?\d+\s{2}", line):
        return ""
    if line[: match.start()].strip() and (re.search(WARNING, line[: match.start()]) or not match.group().endswith(":")):
        return ""  # a warning that quotes one, or prose that ends in a name
    return line[match.start() :]


def errors_in(blocks: Iterable[str]) -> List[Failure]:
    reader = LogReader()
    reader.read(blocks)
    return reader.errors()


# ---- Case: what a SystemEnv implies, as typed values, whoever made it -----------------------------------------


MOST_EXTENSIONS = 200
HIDDEN_COPY_KINDS = (Kind.PYTHONPATH_COPY, Kind.USER_SITE_COPY, Kind.OTHER_COPY)


class lazy(Generic[T]):
    """A property that is worked out once. Python has its own from 3.8 on."""

    def __init__(self, work: Callable[[Any], T]) -> None:
        self.work = work

    def __get__(self, owner: Any, _: object = None) -> T:
        value = vars(owner)[self.work.__name__] = self.work(owner)
        return value


def is_ours(env: SystemEnv) -> bool:
    """Whether this script made the report, and not upstream or vLLM."""
    return env.python_executable is not None


def is_cut_early(env: SystemEnv) -> bool:
    """Whether it may be our report without its later lines, which hold what excuses or explains the earlier ones."""
    is_there = [env.missing.get(field) != NOT_IN_REPORT for field in LABELS if field != "rocm_compiled_version"]
    if any(is_there[-2:]) or not any(is_there):  # those are the CPU and the packages
        return False
    has_no_gap = is_there == sorted(is_there, reverse=True)
    return is_ours(env) or (has_no_gap and NO_REASON not in env.missing.values())


def sentence(name: str, text: Optional[str]) -> Dict[str, str]:
    match = re.search(SENTENCES[name], text or "")
    return dict(match.groupdict(""), quote=match.group()) if match else {}


class Machine(NamedTuple):
    platform: Platform
    is_wsl: bool
    is_jetson: bool
    is_container: bool
    is_emulated: bool  # an x86-64 Python on Apple silicon

    @property
    def is_windows(self) -> bool:
        return self.platform.system == "windows"


def platform_of(env: SystemEnv) -> Platform:
    text, python = f"{env.os} {env.python_platform}".lower(), str(env.python_version)
    systems = {"windows": "windows", "macos": r"mac ?os|darwin", "linux": r"linux|ubuntu|debian|centos"}
    system = first(name for name, pattern in systems.items() if re.search(pattern, text))
    cpu = find(r"(aarch64|arm64|ppc64|s390x|riscv64|loongarch64)", text).replace("aarch64", "arm64") or "x86_64"
    base = find(r"mac ?os[ -](\d[\d.]*)", text) if system == "macos" else find(r"glibc-([\d.]+)", env.libc_version)
    return Platform(
        system=system,
        cpu="32-bit" if "32-bit runtime" in python else cpu,
        base=numbers(base),
        python=numbers(python)[:2],
        is_musl=str(env.libc_version).startswith("musl"),
        is_free_threaded="free-threading" in python,
    )


def machine_of(env: SystemEnv) -> Machine:
    system = f"{env.os} {env.python_platform}"
    is_intel_mac = re.search(r"(?i)(mac ?os|darwin).{0,60}x86_64", system)
    return Machine(
        platform=platform_of(env),
        is_wsl="WSL" in str(env.runs_in) or "microsoft" in str(env.python_platform).lower(),
        is_jetson=bool(re.search(r"Jetson|tegra|\(nvgpu\)", f"{env.runs_in} {system} {env.nvidia_gpu_models}")),
        is_container="container" in str(env.runs_in),
        is_emulated=bool(is_intel_mac and re.search(r"Apple M\d|VirtualApple", str(env.cpu_info))),
    )


class Torch(NamedTuple):
    version: str  # "" if there is none, or it is unknown
    kind: str  # cuda, rocm, xpu or cpu; "" if unknown
    cuda: Version

    @property
    def release(self) -> Version:
        return numbers(self.version)


def torch_of(env: SystemEnv) -> Torch:
    version = "" if env.torch_version in (None, "N/A") else str(env.torch_version)
    torch = torch_named(version)
    cuda = numbers(env.cuda_compiled_version)[:2] or torch.cuda
    return Torch(version, build_kind(env, torch), cuda)


def torch_named(version: str) -> Torch:
    """What a version alone tells of a build."""
    flavour = flavour_of(version)
    return Torch(version, "cuda" if cuda_in(flavour) else find(r"\A([a-z]+)", flavour), cuda_in(flavour))


def build_kind(env: SystemEnv, named: Torch) -> str:
    if numbers(env.hip_compiled_version) or named.kind == "rocm":
        return "rocm"
    if numbers(env.cuda_compiled_version):
        return "cuda"
    if env.is_xpu_available == "True" or str(env.torch_gpu_libraries).startswith("XPU"):
        return "xpu"
    without_cuda = env.cuda_compiled_version is None and "cuda_compiled_version" not in env.missing
    if not named.kind and without_cuda and named.release:
        return "cpu"
    return named.kind


class Packages:
    """The lists of pip and of conda."""

    def __init__(self, env: SystemEnv) -> None:
        self.env = env
        self.pip: Dict[str, List[str]] = {}
        for name, _, version in (line.partition("==") for line in (env.pip_packages or "").splitlines()):
            self.pip.setdefault(package_key(name), []).append(version)
        rows = filter(None, map(str.split, (env.conda_packages or "").splitlines()))
        self.conda = {row[0]: row for row in reversed(list(rows))}  # name, version, build and channel
        # conda's lines follow pip's, so a report that has them was not cut off in the list.
        self.is_whole = env.pip_packages is not None and env.missing.get("conda_packages") != NOT_IN_REPORT

    @lazy
    def is_foreign(self) -> bool:
        """Whether the list has another torch: upstream once asked any `pip3` on PATH."""
        if is_ours(self.env) or "torch" not in self.pip:
            return False
        return numbers(self.env.torch_version) not in map(numbers, self.pip["torch"])

    def version(self, name: str) -> str:
        """Unknown if two are listed."""
        versions = self.pip.get(name) or self.conda.get(name, [])[1:2]
        return versions[0] if len(versions) == 1 and not self.is_foreign else ""

    def has(self, name: str) -> bool:
        return name in self.pip or name in (self.env.distributions or ())

    def owner_of(self, module: str) -> str:
        """The distribution of a top-level module, as far as the report tells; else the module's own name."""
        return (self.env.module_owners or {}).get(module) or package_key(module)

    def named(self, module: str) -> str:
        """Its distribution, with the version."""
        return joined([self.owner_of(module), self.version(self.owner_of(module))], " ")

    def lacks(self, module: str) -> bool:
        """Whether it is known that no distribution has it."""
        return self.env.module_owners is not None and module not in self.env.module_owners

    def conda_row(self, name: str) -> List[str]:
        return self.conda.get("pytorch" if name == "torch" else name, [])

    def conda_owns(self, name: str) -> bool:
        row = self.conda_row(name)
        return bool(row) and not {"pypi", "pypi_0", "<pip>"}.intersection(row)

    def pip_owns(self, name: str) -> bool:
        if self.conda_owns(name):
            return False
        if name != "torch" or is_ours(self.env) or not self.conda or "torch" in self.conda:
            return True
        # Upstream's conda list has pip's packages too, so one that lacks an untagged torch was cut off before it.
        return not is_release(self.env.torch_version) or "+" in str(self.env.torch_version)


class Driver(NamedTuple):
    """NVIDIA's."""

    version: str
    ceiling: Version  # the newest CUDA that it runs, with any forward-compatibility package
    is_windows: bool

    def least_for(self, cuda: Version) -> str:
        # WSL shows a Windows driver's number, but the Linux column is the lower one, and so the safe one.
        on_linux, on_windows = LEAST_DRIVER.get(cuda) or LEAST_DRIVER.get(cuda[:1], ("", ""))
        return on_windows if self.is_windows else on_linux

    def is_older_than(self, cuda: Version) -> bool:
        if self.ceiling:
            return self.ceiling < (cuda if cuda < (11,) else cuda[:1])
        return len(numbers(self.version)) > 1 and numbers(self.version) < numbers(self.least_for(cuda))


def gpus_in_models(text: str, torch: Torch) -> List[Gpu]:
    gpus = []
    for line in text.splitlines():
        number, name = find(r"^GPU (\d+):", line), re.sub(r"^GPU \d+: *", "", line)
        target = find(r"\((gfx\w+)[\w:+-]{0,40}\)", line)
        if target or torch.kind == "rocm" or (number and re.match("AMD|Radeon", name)):
            gpus.append(Gpu("AMD", number or "0", name, target))
        elif number:
            gpus.append(Gpu("NVIDIA", number, name))
    return gpus


def gpus_in_group(text: str) -> List[Gpu]:
    """One entry of "GPU details". Only the GPUs that upstream's line lacks have their vendor and name there."""
    group = sentence("GPUs", text)
    if not group:
        return []
    name = group["facts"].split(", ")[0] if group["vendor"] else ""
    arch, notes = find(r"\b(sm_\d+|gfx\w+)", group["facts"]), find(r"\b(integrated)$", group["facts"])
    span = range(int(group["first"]), int(group["last"] or group["first"]) + 1)
    return [Gpu(group["vendor"], str(number), name, arch, notes=notes) for number in span]


def gpus_in_details(text: str) -> List[Gpu]:
    return [gpu for group in text.split("; ") for gpu in gpus_in_group(group)]


def with_model(gpu: Gpu, named: Sequence[Gpu]) -> Gpu:
    twins = [one for one in named if one.number == gpu.number and not gpu.vendor]
    return gpu._replace(vendor=twins[0].vendor, name=twins[0].name) if twins else gpu


def gpus_in_text(env: SystemEnv, torch: Torch) -> List[Gpu]:
    named, detailed = gpus_in_models(env.nvidia_gpu_models or "", torch), gpus_in_details(str(env.gpu_details))
    if is_ours(env):
        return [with_model(gpu, named) for gpu in detailed] or named
    # Upstream learns the driver from nvidia-smi, so there is a GPU even where its name is not given.
    if numbers(env.nvidia_driver_version) and "NVIDIA" not in (gpu.vendor for gpu in named):
        named.append(Gpu("NVIDIA"))
    return named + detailed


def with_family(gpu: Gpu) -> Gpu:
    return gpu._replace(arch=gpu_family(gpu.name)) if gpu.vendor == "NVIDIA" and not gpu.arch else gpu


def gpu_names(gpus: Sequence[Gpu]) -> str:
    names = {gpu.name or f"an {gpu.vendor} GPU": gpu.arch for gpu in gpus}
    return some([name if arch in name else f"{name} ({arch})" for name, arch in names.items()], 3, ", ")


def extensions_in_text(case: "Case") -> List[Extension]:
    if case.env.extensions is None or not is_ours(case.env):
        versions = {name: case.packages.version(name) for name in COMPANIONS}
        return [Extension(name, version) for name, version in versions.items() if version]
    entries = re.split(r"; (?=[\w.]+(?: [^\s,]+)?, [a-z])", case.env.extensions, maxsplit=MOST_EXTENSIONS)
    extensions = []
    for one in filter(None, (sentence("extension", entry) for entry in entries)):
        error = one["note"] if one["status"] in FAILED_STATUS.values() else ""
        extension = Extension(one["name"], one["version"], "", one["archs"][:2000], one["status"], error)
        extensions.append(extension._replace(built_for=one["built_for"]))
    return extensions


def failure_in_text(stage: str, text: str, subject: str = "") -> Failure:
    ending = Ending.RAISED
    if sentence("the process ended", text):
        ending = Ending.TIMED_OUT if sentence("the process timed out", text) else Ending.DIED
    return Failure(stage, text, ending=ending, subject=subject)


def failures_in_text(case: "Case") -> List[Failure]:
    """For a report that has them only as sentences."""
    env, failures = case.env, []
    failed = sentence("torch failed", env.torch_import)
    if failed:
        failures.append(failure_in_text(failed["stage"] or Stage.IMPORT, failed["text"]))
    elif env.torch_import is None and env.torch_version == "N/A" and "torch" in case.packages.pip:
        failures.append(Failure(Stage.IMPORT, "torch is installed, yet the report has no version of it"))
    stages = {status: stage for stage, status in FAILED_STATUS.items()}
    for one in case.extensions:
        if one.error:
            failures.append(failure_in_text(stages.get(one.status, Stage.LOAD), one.error, one.name))
    return failures + failed_tests(env.tests or "")


def failed_tests(line: str) -> List[Failure]:
    entries = re.split(r"; (?=[^:;]{1,40}: (?:ok|failed|skipped) )", line, maxsplit=MOST_EXTENSIONS)
    failed = filter(None, (sentence("test failed", entry) for entry in entries))
    return [failure_in_text(Stage.TEST, one["text"], one["step"]) for one in failed]


def conda_and_pip_clues(case: "Case") -> List[Clue]:
    """Upstream's conda list has pip's packages too. With equal versions, conda may be listing its own twice."""
    by_conda, by_pip = (joined(case.packages.conda.get(name, [])[1:2]) for name in ("pytorch", "torch"))
    if not (case.packages.conda_owns("torch") and is_release(by_conda)) or by_pip in ("", by_conda):
        return []
    text = f"conda has pytorch {by_conda}, pip has torch {by_pip}; {case.env.torch_version} wins"
    return [Clue(Kind.PIP_OVER_CONDA, text)]


def clue_in_sentence(case: "Case", text: str) -> Optional[Clue]:
    for kind, pattern in CLUE_SENTENCES.items():
        match = re.fullmatch(pattern, text)
        if match:
            return completed(case, Clue(kind, text, **match.groupdict("")))
    return None


def completed(case: "Case", clue: Clue) -> Clue:
    """Adds what a clue's sentence leaves to the report's other lines."""
    if clue.kind == Kind.DAMAGE:
        return clue._replace(subject=f"{clue.subject}=={case.packages.version(package_key(clue.subject))}")
    if clue.kind == Kind.OVERRIDE:
        entries = re.split("[: ;]", case.variables.get(clue.subject, "<unknown>"))
        return clue._replace(detail=":".join(entry for entry in entries if (entry or ".") != clue.detail))
    return clue


def clues_in_text(case: "Case") -> List[Clue]:
    if is_ours(case.env):
        texts = f"{case.env.torch_install}; {case.env.gpu_status}".split("; ")[:20]
        return unique(clue_in_sentence(case, text[:1000]) for text in texts)
    clues, gpus = conda_and_pip_clues(case), case.own_gpus
    if gpus and gpus[0].name:
        clues += mask_clues(case.variables, gpus[0].vendor, len(gpus))
    return clues


def official_flavour(case: "Case") -> str:
    """The CUDA flavour of a build that is plainly an official one, which the tables know; else ""."""
    version, _, cuda = case.torch
    is_in_tables = case.torch.release[:2] <= NEWEST_TORCH and cuda <= NEWEST_CUDA
    is_in_tables &= case.machine.platform.cpu == "x86_64"  # on Arm, vendors' builds carry the same tags
    if not is_in_tables or "conda-forge" in case.packages.conda_row("torch"):
        return ""
    flavour = "cu" + "".join(map(str, cuda))
    return flavour if is_official(case.torch, flavour) else ""


def is_official(torch: Torch, flavour: str) -> bool:
    if "+" not in torch.version:
        return is_release(torch.version) and flavour in wheel_flavours(torch.release)
    is_early_nightly = ".dev" in torch.version and torch.cuda < (12, 8)  # later ones changed their list several times
    return flavour_of(torch.version) == flavour and (is_release(torch.version) or is_early_nightly)


def archs_from_tables(case: "Case") -> List[str]:
    torch, flavour = case.torch, official_flavour(case)
    archs = wheel_archs(torch.release, flavour) if flavour else []
    holds_more = case.machine.is_windows or case.packages.conda_owns("torch")
    if archs and holds_more and torch.cuda < (13,) and torch.release < (2, 10):
        archs.append("compute_37" if torch.cuda < (12,) else "sm_61")
    return archs


def misses_bound(torch: Torch, companion: Extension) -> Optional[bool]:
    """By the companion's own requirement; None if it has none."""
    pin, least = (numbers(find(rf"{operator}([\d.]+)", companion.requires))[:2] for operator in ("==", ">="))
    if pin:
        return pin != torch.release[:2]
    if not least:
        return None
    if companion.name == "torchtext" and companion.error:  # it declares no upper bound, and has one
        return torch.release[:2] != least
    return torch.release[:2] < least


def misses_table(torch: Torch, companion: Extension) -> bool:
    version, wanted = numbers(companion.version), companion_release(companion.name, torch.release)
    if not wanted or version[:2] > COMPANIONS[companion.name].last[:2] or is_from_source(torch.version):
        return False
    if is_from_source(companion.version):  # it may fit whatever its number, unless that is left over from long ago
        return wanted[:2] > (version[0], version[1] + 2)
    if not is_release(torch.version) or not is_release(companion.version):  # a nightly's number runs ahead
        return version[0] != wanted[0] or abs(version[1] - wanted[1]) > 1
    if torch.release >= (2, 15):  # only the last patch was set free
        return version < wanted
    return version[:2] != wanted[:2]


def version_misfit(torch: Torch, companion: Extension) -> bool:
    versions = (torch.version, companion.version)
    if not torch.release or len(numbers(companion.version)) < 3 or not any(map(is_release, versions)):
        return False
    from_source = any(map(is_from_source, versions))
    if companion.status == Status.LOADS and (from_source or not all(map(is_release, versions))):
        return False
    missed = None if from_source and not companion.error else misses_bound(torch, companion)
    return misses_table(torch, companion) if missed is None else missed


def flavour_misfit(torch: Torch, companion: Extension) -> bool:
    its = torch_named(companion.version)
    if its.kind == torch.kind == "cuda":
        places = 2 if its.release < COMPANIONS[companion.name].any_cuda_minor else 1
        return its.cuda[:places] != torch.cuda[:places]
    if its.kind == "cpu":  # only torchvision's operators are sure to be needed on the GPU
        return torch.kind in ("cuda", "rocm") and companion.name == "torchvision"
    return its.kind in ("cuda", "rocm") and torch.kind not in ("", its.kind) and companion.status != Status.LOADS


def is_misfit(torch: Torch, one: Extension) -> bool:
    return one.name in COMPANIONS and (version_misfit(torch, one) or flavour_misfit(torch, one))


def is_own_bug(failure: Failure) -> bool:
    return meaning_of(failure.text).finding == NO_FAULT


def mentions(failure: Failure, name: str) -> bool:
    """Whether an error speaks of a distribution, by the telling word of its name: cudnn for nvidia-cudnn-cu13."""
    words = [word for word in name.split("-") if not re.fullmatch(r"nvidia|cuda|cu\d+|python|.{0,2}", word)]
    word = max(words, key=len, default=name)
    error = re.sub(r"\S*[/\\](?:site|dist)-packages|\S*[/\\](?=lib\w+\.so)", "", failure.text)  # not a folder's name
    return word in error.lower() or word in failure.packages.lower().split(" ")[-1]


def echoes(given: Failure, seen: Failure) -> bool:
    """Whether an error that the user handed in is the one that this machine shows by itself."""
    if given.stage != Stage.GIVEN or seen.stage == Stage.GIVEN:
        return False
    if given.text[-80:] in seen.text or seen.text[:80] in given.text:
        return True
    if is_own_bug(given):
        return False
    has_same_meaning = signature_name(given.text) and signature_name(given.text) == signature_name(seen.text)
    return bool(has_same_meaning) or (seen.stage == Stage.IMPORT and "torch" in given.packages.split())


def culprit_in(failure: Failure, *bystanders: str) -> str:
    """The innermost module of the traceback that is none of these."""
    modules = [failure.subject, *failure.packages.split()]
    return first(module for module in reversed(modules) if module not in bystanders)


class Case:
    """All that the rules know. No other code asks who made a report, or reads a sentence of ours back."""

    def __init__(self, env: SystemEnv) -> None:
        self.env = env
        self.machine, self.torch, self.packages = machine_of(env), torch_of(env), Packages(env)
        self.variables = env.environment_variables or {}
        self.python_executable = env.python_executable or ""
        self.python_command = env.python_command or "python"
        self.manager, self.manager_folder = env.manager or "", env.manager_folder or ""
        self.gpu_status = env.gpu_status or ""  # torch's words on why it has no GPU come first
        self.torch_gpus = list(env.torch_gpus or ())
        self.wanted_gpus = (*numbers(env.wanted_gpus), 0)[0]
        self.is_cut = is_cut_early(env)
        self.unexplained: List[Failure] = []  # the failures that no rule has accounted for so far

    @lazy
    def installer(self) -> Optional[str]:
        is_text = self.env.gpus is None
        return "uv" if is_text and sentence("by uv", self.env.torch_install) else self.env.installer

    @lazy
    def shell(self) -> str:
        return self.env.shell or ("powershell" if self.machine.is_windows else "sh")

    @lazy
    def lacks_torch(self) -> bool:
        if self.env.torch_version != "N/A":
            return False
        if self.env.torch_import:
            return True
        # Upstream also prints N/A when the import raised, so there only a whole package list settles it.
        return self.packages.is_whole and "torch" not in self.packages.pip and not self.packages.conda_owns("torch")

    @lazy
    def all_clues(self) -> List[Clue]:
        return list(self.env.clues) + (clues_in_text(self) if self.env.gpus is None else [])

    def clues(self, *kinds: str) -> List[Clue]:
        return [clue for clue in self.all_clues if clue.kind in kinds]

    @lazy
    def failures(self) -> List[Failure]:
        failures = failures_in_text(self) if self.env.failures is None else self.env.failures
        given = [failure._replace(stage=Stage.GIVEN) for failure in self.env.given_errors or ()]
        return [failure for failure in failures if not self.is_excused(failure)] + given

    def is_excused(self, failure: Failure) -> bool:
        if failure.stage not in PACKAGE_STAGES:
            return False
        if said(failure.text, "torch withheld"):  # it follows from torch's own failure
            return True
        return only_wants_gpu(failure) and not self.gpus_of("NVIDIA")

    def failures_in(self, *stages: str) -> List[Failure]:
        return [failure for failure in self.failures if failure.stage in stages]

    def meaning(self, failure: Failure) -> Signature:
        """What its words mean, unless this machine shows better."""
        meaning = meaning_of(failure.text)
        if failure.stage == Stage.LOAD and meaning.finding != "library-conflict" and self.is_stale(failure):
            return Signature("", "extension-load-failed")  # supplying what it asks for only leads to the next error
        if meaning.wants_gpu and self.env.gpus is not None and not discrete(self.gpus_of("NVIDIA") + self.compute_gpus):
            cause = "The program asks for a kind of GPU that this machine does not have"
            return Signature("", "gpu-unavailable", cause, "have it use the CPU or MPS, or run it where there is a GPU")
        return meaning

    def unexplained_as(self, *findings: str) -> List[Failure]:
        return [failure for failure in self.unexplained if self.meaning(failure).finding in findings]

    def is_stale(self, failure: Failure) -> bool:
        """Whether the package that failed was built for another torch."""
        is_proved = any(one.built_for for one in self.extensions if one.name == failure.subject)
        return is_proved or meaning_of(failure.text).finding in ("extension-mismatch", "companion-mismatch")

    @lazy
    def torch_failures(self) -> List[Failure]:
        """Those of the import, and of the calls that follow it."""
        return [failure for failure in self.failures if failure.stage not in (*PACKAGE_STAGES, Stage.TEST, Stage.GIVEN)]

    @lazy
    def library_harm(self) -> List[Failure]:
        """The failures of torch whose cause may lie in its libraries."""
        if self.clues(Kind.OVERRIDE, Kind.VARIABLE, Kind.OTHER_PYTHON) or self.lost_requirement:
            return []
        return [one for one in self.torch_failures if one.ending != Ending.TIMED_OUT and one.stage != Stage.NUMPY]

    @lazy
    def lost_requirement(self) -> Optional[Clue]:
        """The requirement of torch's whose absence fails its import."""
        lost = [package_key(lacking_in(failure.text)[0]) for failure in self.failures_in(Stage.IMPORT)]
        return next((clue for clue in self.clues(Kind.REQUIREMENT) if clue.detail in lost), None)

    def harm_of(self, names: Iterable[str]) -> List[Failure]:
        """The unexplained failures to import or to load that speak of one of these distributions."""
        names, harm = list(names), []
        for failure in self.unexplained:
            meaning = self.meaning(failure).finding
            is_of_that_kind = said(failure.text, "import fails") or meaning not in ("", NO_FAULT)
            is_users_own = not meaning and culprit_in(failure, *names) == USERS_CODE and failure.stage == Stage.GIVEN
            if is_of_that_kind and not is_users_own and any(mentions(failure, name) for name in names):
                harm.append(failure)
        return harm

    @lazy
    def shm_mib(self) -> int:
        """The size of /dev/shm if it is under 1 GiB; else 0."""
        return int(sentence("shm", self.env.cpu_info).get("mib") or 0)

    def has_better_cause(self, conflict: Clue) -> bool:
        """A bound on torch says no more than an extension that fails for it, or than a second torch."""
        if requirement_name(conflict.subject) != "torch":
            return False
        stale = {self.packages.owner_of(one.name) for one in self.extensions if one.built_for and one.error}
        return conflict.detail in stale or bool(self.clues(*HIDDEN_COPY_KINDS)) or self.is_cut

    @lazy
    def conflicts(self) -> List[Clue]:
        """The declared requirements that are not met, and that no other finding speaks for."""
        if self.lacks_torch:
            return []
        absent = [] if self.lost_requirement else self.clues(Kind.REQUIREMENT)
        return [clue for clue in self.clues(Kind.CONFLICT) if not self.has_better_cause(clue)] + absent

    def failures_of(self, extensions: Iterable[Extension]) -> List[Failure]:
        names = {one.name for one in extensions}
        return [failure for failure in self.failures if failure.subject in names]

    @lazy
    def extensions(self) -> Sequence[Extension]:
        return extensions_in_text(self) if self.env.extension_records is None else self.env.extension_records

    @lazy
    def misfits(self) -> List[Extension]:
        return [one for one in self.extensions if is_misfit(self.torch, one)]

    @lazy
    def stranded(self) -> List[Extension]:
        """The misfits that fit a torch which another one hides. There the second install is the cause."""
        hidden = [torch_named(clue.subject) for clue in self.clues(*HIDDEN_COPY_KINDS) if is_release(clue.subject)]
        return [one for one in self.misfits if not all(is_misfit(torch, one._replace(error="")) for torch in hidden)]

    @lazy
    def nvcc(self) -> Version:
        """That of the toolkit which compiles extensions."""
        return numbers(sentence("own nvcc", self.env.cuda_home).get("version") or self.env.cuda_runtime_version)

    @lazy
    def driver(self) -> Driver:
        found = int(said(self.gpu_status, "driver too old").get("found") or 0)  # torch's word comes first
        ceiling = (found // 1000, found // 10 % 100) if found else numbers(self.env.driver_cuda_version)[:2]
        return Driver(self.env.nvidia_driver_version or "", ceiling, self.machine.is_windows)

    @lazy
    def gpus(self) -> List[Gpu]:
        return list(map(with_family, gpus_in_text(self.env, self.torch) if self.env.gpus is None else self.env.gpus))

    def gpus_of(self, vendor: str) -> List[Gpu]:
        return [gpu for gpu in self.gpus if gpu.vendor == vendor]

    def usable_gpus_of(self, vendor: str) -> List[Gpu]:
        """Those that some build of torch is meant for. A Radeon in Windows has an arch only if AMD has wheels."""
        gpus = discrete(self.gpus_of(vendor))
        if vendor == "AMD" and self.machine.is_windows:
            return [gpu for gpu in gpus if gpu.arch]
        return gpus

    @lazy
    def compute_gpus(self) -> List[Gpu]:
        """Those that a build should be chosen for."""
        list_may_lack_it = self.is_cut or (self.machine.is_windows and not self.packages.is_whole)
        if "torch-directml" in self.packages.pip or list_may_lack_it:  # it takes a CPU build to AMD's and Intel's
            return self.gpus_of("NVIDIA")
        return self.gpus_of("NVIDIA") or self.usable_gpus_of("AMD") or self.usable_gpus_of("Intel")

    @lazy
    def own_gpus(self) -> List[Gpu]:
        """Those of the vendor that this torch was built for."""
        if self.machine.platform[:2] == ("macos", "arm64"):  # a virtual machine's has another name, and no Metal
            return [gpu for gpu in self.gpus_of("Apple") if re.match(r"Apple M\d", gpu.name)]
        return self.gpus_of({"cuda": "NVIDIA", "rocm": "AMD", "xpu": "Intel"}.get(self.torch.kind, "nobody"))

    @lazy
    def gpu_is_available(self) -> Optional[bool]:
        """What torch says of the kind of GPU that it was built for; None if it was not asked."""
        answer = self.env.is_xpu_available if self.torch.kind == "xpu" else self.env.is_cuda_available
        if self.machine.platform.system == "macos" and self.torch.kind != "cuda":
            answer = self.env.is_mps_available if self.gpu_status not in ("", "N/A") else None
        return {"True": True, "False": False}.get(str(answer))

    @lazy
    def gpu_works(self) -> bool:
        return bool(self.gpu_is_available) and not self.failures_in(Stage.CUDA_DEVICES, Stage.XPU_DEVICES)

    @lazy
    def usable_gpus(self) -> Optional[int]:
        """How many torch can use; None if the report does not show it."""
        seen = sentence("torch sees", self.gpu_status)
        if seen:
            return int(seen["count"])
        if self.gpu_works:  # upstream does not count them
            return len(self.own_gpus) or 1
        return None if self.gpu_is_available is None and self.torch.kind not in ("cpu", "") else 0

    @lazy
    def gpus_in_use(self) -> List[Gpu]:
        """As torch sees them or, where it saw none, as it would."""
        if self.torch_gpus:
            return self.torch_gpus
        if any(name.startswith("HSA_OVERRIDE_GFX_VERSION_") for name in self.variables):  # one for each node
            return []
        override = override_target(self.variables.get("HSA_OVERRIDE_GFX_VERSION"))
        if override and self.torch.kind == "rocm":
            return [gpu._replace(arch=override) for gpu in self.own_gpus]
        return self.own_gpus

    @lazy
    def archs(self) -> List[str]:
        """The GPU code in torch: what the build says of itself, or else what the tables say."""
        own = re.findall(r"\b(?:sm_|compute_|gfx|amdgcn)\S+", self.env.torch_gpu_architectures or "")
        return own or archs_from_tables(self)

    @lazy
    def ptx_is_useless(self) -> bool:
        """The driver compiles PTX, so it must know the toolkit. If torch says that it is no help, it is believed."""
        knows_less = () < numbers(self.env.driver_cuda_version) < self.torch.cuda
        return knows_less or bool(said(self.gpu_status, "GPU warned of"))

    @lazy
    def may_be_masked(self) -> bool:
        """Which GPUs a mask picks, only torch can tell."""
        has_mask = any(re.match("(CUDA|HIP|ROCR)_VISIBLE_DEVICES", name) for name in self.variables)
        seen = sentence("torch sees", self.gpu_status)
        if seen:
            has_mask = int(seen["count"]) < len(self.own_gpus)
        return (has_mask or self.is_cut) and not self.torch_gpus

    def usable_code(self, archs: Sequence[str]) -> Sequence[str]:
        compiled = [code for code in archs if not code.startswith("compute_")]
        return compiled if compiled and self.ptx_is_useless else archs

    def unserved_by(self, archs: Sequence[str]) -> List[Gpu]:
        """The GPUs in use that can run none of this code."""
        if not archs:
            return []
        code = self.usable_code(archs)
        models = {gpu.arch: gpu for gpu in self.gpus_in_use if gpu.arch}
        lacking = {arch for arch, gpu in models.items() if not serves(code, gpu, self.torch.cuda)}
        unserved = [gpu for gpu in self.gpus_in_use if gpu.arch in lacking]
        if len(unserved) == len(self.gpus_in_use):
            return unserved
        return [] if self.may_be_masked else discrete(unserved)

    @lazy
    def unserved(self) -> List[Gpu]:
        """The GPUs that torch has no code for."""
        gpus = self.unserved_by(self.archs)
        if not discrete(gpus) and (self.gpus_of("NVIDIA") or self.is_cut):  # there the vendor is what is wrong
            return []
        return gpus


# ---- Fixes: commands that work when pasted --------------------------------------------------------------------


class Fix(NamedTuple):
    words: str  # the next step
    command: Optional[str] = None


SHELL_NAMES = {"powershell": "PowerShell", "cmd": "cmd.exe", "sh": "Git Bash"}


class Shell(NamedTuple):
    """How one shell spells the few things that a fix does. PowerShell's spellings are those of 5.1."""

    bare: str  # what a word may hold without quotes
    special: str  # what needs an escape between double quotes
    escape: str
    home: str
    user: str
    call: str  # a program whose path has quotes
    then: str  # one step and, if it succeeds, the next
    set_variable: str
    unset_variable: str
    rename: str
    remove_folder: str


SHELLS = {
    "sh": Shell(
        bare=r"[\w@+=:,./-]+",
        special=r'[\\"$`]',
        escape="\\",
        home="$HOME",
        user="${USER:-$(id -un)}",
        call="{}",
        then="{} && {}",
        set_variable="export {name}={word}",
        unset_variable="unset {}",
        rename="mv -n {} {}",
        remove_folder="rm -r {}",
    ),
    "powershell": Shell(
        bare=r"[\w+=:./\\-]+",
        special=r'["$`]',
        escape="`",
        home="$HOME",
        user="${env:USERNAME}",
        call="& {}",
        then="{}; if ($?) {{ {} }}",
        set_variable='$env:{name} = "{text}"',
        unset_variable="Remove-Item Env:{}",
        rename="Move-Item -LiteralPath {} {}",
        remove_folder="Remove-Item -Recurse -LiteralPath {}",
    ),
    "cmd": Shell(
        bare=r"[\w@+=:,./\\-]+",
        special=r'["%]',
        escape="%",  # cmd.exe has none that is safe, and the gate drops a command with this one
        home="%USERPROFILE%",
        user="%USERNAME%",
        call="{}",
        then="{} && {}",
        set_variable='set "{name}={text}"',
        unset_variable='set "{}="',
        rename="move {} {}",
        remove_folder="rmdir /s /q {}",
    ),
}


def shell_of(case: Case) -> Shell:
    return SHELLS.get(case.shell, SHELLS["sh"])


def quoted(case: Case, word: str) -> str:
    """One shell word, with the redacted home folder and user name left for the shell to spell out."""
    shell = shell_of(case)
    if re.fullmatch(shell.bare, word):
        return word
    word = re.sub(shell.special, lambda match: shell.escape + match.group(), word)
    word = re.sub(r"(?<![^:;])~(?![^/\\:;])", shell.home, word).replace("<user>", shell.user)
    return f'"{word}"'


def program(case: Case, path: str) -> str:
    word = quoted(case, path)
    return word if word == path else shell_of(case).call.format(word)


def chained(case: Case, steps: Sequence[str]) -> str:
    return functools.reduce(lambda rest, step: shell_of(case).then.format(step, rest), reversed(steps))


def index_of(flavour: str) -> List[str]:
    """An empty flavour stands for PyPI's."""
    return ["--index-url", WHEEL_INDEX + flavour] if flavour else []


def pip_step(case: Case, action: str, *arguments: str) -> str:
    words = " ".join(quoted(case, word) for word in arguments)
    if case.installer == "uv":
        return f"uv pip {action} --python {quoted(case, case.python_executable or 'python')} {words}"
    return f"{program(case, case.python_command)} -m pip {action.replace('uninstall', 'uninstall -y')} {words}"


class Install(NamedTuple):
    """What a fix has some installer do."""

    wanted: Sequence[str] = ()
    flavour: str = ""  # whose index they come from; none for PyPI
    flags: str = ""  # FORCE or UPGRADE
    remove: Sequence[str] = ()  # before that
    keeps_torch: bool = False  # what is wanted depends on torch, and must not replace it by the way


FORCE = "--force-reinstall --no-deps"  # or pip would say "already satisfied", or upgrade all that they require
UPGRADE = "--upgrade"
CONDAS = ("conda", "mamba", "micromamba")
MANAGER_WORDS = {
    "poetry": "with Poetry (poetry add), which would undo what pip does",
    "pixi": "with pixi (pixi add), which would undo what pip does",
    "uv project": "in the project's pyproject.toml, since the next uv run undoes what pip does",
}


def torch_pin(case: Case) -> str:
    return f"torch=={case.packages.version('torch') or dotted(case.torch.release)}"


def pip_steps(case: Case, install: Install) -> List[str]:
    steps = [f"{program(case, case.python_command)} -m ensurepip"] if case.installer == "ensurepip" else []
    if install.remove:
        steps.append(pip_step(case, "uninstall", *install.remove))
    wanted = [*install.wanted, torch_pin(case)] if install.keeps_torch else install.wanted
    if wanted:
        steps.append(pip_step(case, "install", *install.flags.split(), *wanted, *index_of(install.flavour)))
    return steps


def conda_step(case: Case, wanted: Sequence[str], is_forced: bool = False) -> str:
    """From the channel that torch came from, and holding torch where it is."""
    row = case.packages.conda_row("torch") or case.packages.conda_row(requirement_name(wanted[0]))
    words = ["install", "-y", "-p", case.manager_folder]
    words += [word for channel in row[3:4] if channel in CONDA_CHANNELS for word in ("-c", channel)]
    if is_forced:
        words += ["--force-reinstall", *wanted]
    else:
        words += [*wanted, *(f"pytorch=={version}" for version in case.packages.conda_row("torch")[1:2])]
    return " ".join([case.manager, *(quoted(case, word) for word in words)])


def is_repair(case: Case, install: Install) -> bool:
    """Whether it only puts back the versions that are there, which no manager will undo."""
    names = [pin.partition("==")[0] for pin in install.wanted]
    installed = [f"{name}=={case.packages.version(requirement_name(name))}" for name in names]
    return install.flags == FORCE and list(install.wanted) == installed


def conda_fix(case: Case, words: str, install: Install) -> Fix:
    names = list(map(requirement_name, install.wanted))
    is_plain = not (install.flavour or install.remove or install.flags == UPGRADE or "torch" in names)
    if case.manager in CONDAS and is_plain and all(map(case.packages.conda_owns, names)):
        return Fix(words, conda_step(case, install.wanted, is_forced=is_repair(case, install)))
    return Fix(f"{words}, with conda")


def project_fix(case: Case, words: str, install: Install) -> Fix:
    if case.manager != "uv project" or install.flavour or install.remove or install.flags == UPGRADE:
        return Fix(f"{words}, {MANAGER_WORDS[case.manager]}")
    folder = ["--project", case.manager_folder] if case.manager_folder else []
    wanted = [*install.wanted, torch_pin(case)] if install.keeps_torch else install.wanted
    return Fix(words, " ".join(["uv add", *(quoted(case, word) for word in (*folder, *wanted))]))


def manager_fix(case: Case, words: str, installs: Sequence[Install]) -> Optional[Fix]:
    """Where these packages are not pip's to touch."""
    if case.installer == "system":
        return Fix(f"{words}, with the system's package manager or in a virtual environment")
    if case.manager in MANAGER_WORDS and not all(is_repair(case, install) for install in installs):
        return project_fix(case, words, installs[0])
    names = [requirement_name(word) for install in installs for word in (*install.wanted, *install.remove)]
    return None if all(map(case.packages.pip_owns, names)) else conda_fix(case, words, installs[0])


def pip_fix(case: Case, words: str, *installs: Install) -> Fix:
    """By whatever manages this environment. Words alone where no command of ours would work and last."""
    if not case.installer:
        return Fix(words)
    steps = unique(step for install in installs for step in pip_steps(case, install))
    return manager_fix(case, words, installs) or Fix(words, chained(case, steps))


def reinstall(case: Case, words: str, pins: Sequence[str], remove: Sequence[str] = ()) -> Fix:
    by_flavour = collections.defaultdict(list)
    for pin in pins:
        name, _, version = pin.partition("==")
        if not is_on_an_index(name, version):
            return Fix(f"{words}, from where it came")
        by_flavour[flavour_of(version)].append(pin)
    return pip_fix(case, words, *(Install(pins, flavour, FORCE, remove) for flavour, pins in by_flavour.items()))


def set_variable(case: Case, name: str, value: str) -> str:
    if not value:
        return shell_of(case).unset_variable.format(name)
    word = quoted(case, value)
    return shell_of(case).set_variable.format(name=name, word=word, text=word if word == value else word[1:-1])


def rename_aside(case: Case, clues: Sequence[Clue]) -> Fix:
    path, name = clues[0].subject, file_name(clues[0].subject)
    command = shell_of(case).rename.format(quoted(case, path), quoted(case, f"{path[: -len(name)]}my_{name}"))
    return Fix("rename it, or run your program from another folder", command)


def companion_pin(name: str, torch: Version, flavour: str) -> str:
    """A wheel that is known to exist, or ""."""
    release = companion_wheel(name, torch, flavour)
    return joined([f"{name}=={dotted(release)}", flavour], "+") if release else ""


def exists_here(case: Case, flavour: str) -> bool:
    system, cpu = case.machine.platform[:2]
    if system == "macos" or (cpu != "x86_64" and not cuda_in(flavour)):
        return False
    return system != "windows" or flavour == "xpu" or cuda_in(flavour) >= (11,)


def suits(case: Case, release: Version, flavour: str, gpus: Sequence[Gpu]) -> bool:
    if not gpus or flavour_vendor(flavour) != gpus[0].vendor or not exists_here(case, flavour):
        return False
    archs = wheel_archs(release, flavour, case.machine.platform.cpu)
    models = {gpu.arch: gpu for gpu in gpus}.values()
    return flavour == "xpu" or all(gpu.arch and serves(archs, gpu, cuda_in(flavour)) for gpu in models)


def suitable_wheel(case: Case, release: Version, gpus: Sequence[Gpu], mind_driver: bool = True) -> str:
    """The flavour of this release that suits every GPU and the driver, or ""."""
    for flavour in wheel_flavours(release):
        lacks_driver = mind_driver and cuda_in(flavour) and case.driver.is_older_than(cuda_in(flavour))
        if suits(case, release, flavour, gpus) and not lacks_driver:
            return flavour
    return ""


def newest_suitable(case: Case, gpus: Sequence[Gpu]) -> Tuple[Version, str]:
    """The newest release that this machine can install and use as it is, and its flavour; else two empty values."""
    for release in releases_for(case.machine.platform):
        flavour = suitable_wheel(case, release, gpus)
        if flavour:
            return release, flavour
    return (), ""


def installed_companions(case: Case) -> List[str]:
    return [one.name for one in case.extensions if one.name in ("torchvision", "torchaudio") and one.version]


def install_build(case: Case, words: str, version: Version, flavour: str) -> Fix:
    """With the companions that go with it. Naming the flavour keeps pip from saying "already satisfied"."""
    pins = [joined([f"torch=={dotted(version)}", flavour], "+")]
    pins += unique(companion_pin(name, version, flavour) for name in installed_companions(case))
    return pip_fix(case, words, Install(pins, flavour))


def change_release(case: Case, opening: str, release: Version, flavour: str) -> Fix:
    words = joined([f"{opening}change to torch {dotted(release)}", flavour and flavour_name(flavour)], " for ")
    return install_build(case, words, (*release, RELEASES[release].last_patch), flavour)


def same_release(case: Case, flavour: str) -> Fix:
    if not is_release(case.torch.version):
        return Fix(f"install a {flavour_name(flavour)} build")
    return install_build(case, f"install the {flavour_name(flavour)} build", case.torch.release, flavour)


def beyond_the_tables(case: Case, flavour: str) -> Fix:
    """For a torch newer than the tables, by their newest row. PyPI's own build for Linux needs no table."""
    names = ["torch", *installed_companions(case)]
    known = f"torch {dotted(NEWEST_TORCH)}, the newest that this script knows"
    if cuda_in(flavour) and not case.machine.is_windows and is_release(case.torch.version):
        words = f"install PyPI's own build, which is for CUDA ({dotted(cuda_in(flavour))} in {known})"
        return pip_fix(case, words, Install([f"torch=={dotted(case.torch.release)}", *names[1:]], remove=names))
    words = f"install the {flavour_name(flavour)} build, as for {known}; https://pytorch.org has any later ones"
    return pip_fix(case, words, Install(names, flavour, remove=names))


def other_release(case: Case, gpus: Sequence[Gpu]) -> Fix:
    """The nearest that suits, a later one before an earlier one."""
    own = case.torch.release[:2]
    nearest = sorted(releases_for(case.machine.platform), key=lambda one: (one < own, max(one, own)))
    opening = f"no wheel of torch {dotted(own)} is known to suit this machine as it is"
    opening += f" ({dotted(NEWEST_TORCH)} is the newest that this script knows); " if own > NEWEST_TORCH else "; "
    for release in nearest:
        flavour = suitable_wheel(case, release, gpus)
        if flavour:
            return change_release(case, opening, release, flavour)
        flavour = suitable_wheel(case, release, gpus, mind_driver=False)
        if flavour:
            driver = f"get driver {case.driver.least_for(cuda_in(flavour))} or newer, then "
            return change_release(case, opening + driver, release, flavour)
    return Fix("install a PyTorch that was built for this GPU (see https://pytorch.org), or build it from source")


def vendors_build(case: Case, gpus: Sequence[Gpu]) -> str:
    """Where the GPU's maker has the wheels, and PyTorch's index has none."""
    if case.machine.is_jetson:
        return "NVIDIA's build of PyTorch for this JetPack release"
    if gpus and gpus[0].vendor == "AMD" and (case.machine.is_windows or case.machine.is_wsl):
        system = "WSL" if case.machine.is_wsl else "Windows"
        return f"AMD's own ROCm wheels of PyTorch for {system} (see https://rocm.docs.amd.com)"
    return ""


def other_build(case: Case, gpus: Sequence[Gpu]) -> Fix:
    """Another build of the same torch that suits this machine or, failing that, what has to change."""
    if vendors_build(case, gpus):
        return Fix(f"install {vendors_build(case, gpus)}")
    flavour = suitable_wheel(case, case.torch.release, gpus)
    if flavour:
        return same_release(case, flavour)
    flavour = suitable_wheel(case, NEWEST_TORCH, gpus)
    if flavour and case.torch.release[:2] > NEWEST_TORCH and not case.own_gpus:
        return beyond_the_tables(case, flavour)
    return other_release(case, gpus)


def install_torch(case: Case, words: str) -> Fix:
    gpus = case.compute_gpus
    if vendors_build(case, gpus):
        return Fix(f"{words}, as {vendors_build(case, gpus)}")
    _, flavour = newest_suitable(case, gpus)  # an index gives the last release that it has
    if gpus and not flavour:
        return Fix(f"{words}, in a build for this GPU (see https://pytorch.org)")
    return pip_fix(case, words, Install(["torch"], flavour))


def drop_duplicate(case: Case, clues: Sequence[Clue]) -> Fix:
    kind, _, _, detail = clues[0]
    if kind == Kind.PYTHONPATH_COPY:
        return Fix("to use the other, take the winner off PYTHONPATH", set_variable(case, "PYTHONPATH", detail))
    if kind == Kind.USER_SITE_COPY:
        if detail and case.installer == "pip" and case.packages.pip_owns("torch"):
            return pip_fix(case, "to use the other, uninstall the winner", Install(remove=["torch"]))
        return Fix("to use the other, turn the user site off", set_variable(case, "PYTHONNOUSERSITE", "1"))
    if kind == Kind.STALE_RECORD:
        steps = [shell_of(case).remove_folder.format(quoted(case, clue.subject)) for clue in clues]
        return Fix("delete the stale record, which misleads pip", chained(case, steps))
    if kind == Kind.PIP_OVER_CONDA:
        return Fix("remove torch with pip and pytorch with conda, then install it with just one of them")
    return Fix("uninstall the one that you do not want")


def condas_companions(case: Case, wrong: Sequence[Extension]) -> Fix:
    """A wheel from PyPI does not fit conda's torch. Where it overwrote conda's own, that must be put back."""
    names, by_pip = [one.name for one in wrong], [one.name for one in wrong if one.installer in ("pip", "uv")]
    words = f"install conda's {' and '.join(names)} for this torch"
    if not by_pip:
        releases = [companion_release(name, case.torch.release) for name in names]
        pins = [f"{name}=={dotted(release[:2])}.*" for name, release in zip(names, releases) if release]
        return Fix(words, conda_step(case, pins) if len(pins) == len(names) else None)
    is_forced = all(map(case.packages.conda_owns, names))
    return Fix(words, chained(case, [pip_step(case, "uninstall", *by_pip), conda_step(case, names, is_forced)]))


def fitting_companions(case: Case, wrong: Sequence[Extension]) -> Fix:
    if case.manager in CONDAS and case.packages.conda_owns("torch"):
        return condas_companions(case, wrong)
    # PyPI's metadata has no flavour, so a torch that is listed without one came from there.
    listed = case.packages.version("torch") or case.torch.version
    pins = [companion_pin(one.name, case.torch.release, flavour_of(listed)) for one in wrong]
    if is_on_an_index("torch", listed) and all(pins) and case.packages.pip_owns("torch"):
        return reinstall(case, "install " + " and ".join(pins).replace("==", " "), pins)
    return Fix(f"install the {' and '.join(one.name for one in wrong)} made for this torch, from where torch came")


def with_bounding_extras(case: Case, name: str) -> str:
    if name not in BOUND_IN_EXTRA:
        return name
    leftover, extra = EXTRA_FOR_LEFTOVER.get(name, ("", ""))
    return f"{name}[torch,{extra}]" if case.packages.has(leftover) else f"{name}[torch]"


def release_for_this_torch(case: Case, names: Sequence[str]) -> Fix:
    """With torch held where it is, the installer looks for a release that takes it."""
    words = f"change to a release of {' and '.join(names)} that takes torch {dotted(case.torch.release)}"
    if not all(map(case.packages.pip_owns, names)):
        return Fix(f"{words}, with conda")
    return pip_fix(case, words, Install([with_bounding_extras(case, name) for name in names], keeps_torch=True))


def meet_requirements(case: Case, clues: Sequence[Clue]) -> Fix:
    """Where it is torch that a package refuses, that package gives way: a fix for one never replaces torch."""
    refusers = [clue.detail for clue in clues if requirement_name(clue.subject) in ("torch", "pytorch", "libtorch")]
    if refusers:
        return release_for_this_torch(case, unique(refusers))
    wanted = unique(clue.subject for clue in clues)
    words = f"install {some(unique(map(requirement_name, wanted)), 3, ', ')} within those bounds"
    if any(re.match(NOT_ON_PYPI, one) for one in wanted):
        return Fix(f"{words}, from the index that torch came from")
    is_torchs_own = all(clue.kind == Kind.REQUIREMENT or clue.detail == "torch" for clue in clues)
    return pip_fix(case, words, Install(wanted, keeps_torch=not is_torchs_own))


def fitting_extension(case: Case, one: Extension) -> Fix:
    """For a package that was built for another torch."""
    if one.source and case.installer in ("pip", "uv"):
        return Fix("compile it again for this torch", pip_step(case, "install", *REBUILD_FLAGS.split(), one.source))
    if not satisfies(case.torch.version, one.requires):
        return release_for_this_torch(case, [case.packages.owner_of(one.name)])
    return Fix(SIGNATURES["other torch"].fix)


def fitting_python(case: Case, clue: Clue) -> Fix:
    if clue.kind == Kind.MOVED_VENV and not clue.subject:
        return Fix("make the environment anew, and activate that")
    if clue.kind == Kind.MOVED_VENV:
        python, activate = (quoted(case, f"{clue.subject}/bin/{name}") for name in ("python", "activate"))
        command = f"{python} -m venv --without-pip {quoted(case, clue.subject)} && . {activate}"
        return Fix("write its activate script anew, and from now on run pip as python -m pip", command)
    has_wheels = numbers(clue.subject)[:2] in releases_for(case.machine.platform)
    if not (case.lacks_torch and has_wheels and is_on_an_index("torch", clue.subject)):
        return Fix(f"run it with Python {clue.detail}, or make the environment anew with this one")
    words = f"go back to Python {clue.detail}, or install torch and your other packages for this one"
    return pip_fix(case, words, Install([f"torch=={clue.subject}"], flavour_of(clue.subject)))


def upgrade_both(case: Case, asker: str, asked: str) -> Fix:
    """Either may be the one that is too old. torch, and what it holds to a version, stay."""
    names = [name for name in (asker, asked) if name not in ("torch", "numpy", "triton")]
    words = f"upgrade {' and '.join(names) or asked}; if that is not enough, go back to an earlier {asked}"
    if names and case.torch.version and all(map(case.packages.version, names)):
        return pip_fix(case, words, Install(names, flags=UPGRADE, keeps_torch=True))
    return Fix(words)


def supply_library(case: Case, name: str, folder: str) -> Fix:
    if folder and case.machine.platform.system == "linux" and not re.match(TORCH_LIBRARY, name):
        value = joined([folder, case.variables.get("LD_LIBRARY_PATH")], ":")
        words = "put the folder of the wheel that has it on the loader's path"
        return Fix(words, set_variable(case, "LD_LIBRARY_PATH", value))
    if name.startswith("libomp140") and case.torch.release == (2, 4, 0):
        return install_build(case, supplier_of(name), (2, 4, 1), flavour_of(case.packages.version("torch")))
    return Fix(supplier_of(name))


def python_with_wheels(platform: Platform) -> Fix:
    """For a Python that PyPI has no torch for."""
    elsewhere = releases_for(platform._replace(python=()))
    if elsewhere:
        oldest, newest = RELEASES[elsewhere[0]].pythons
        return Fix(f"use Python 3.{oldest} to 3.{newest}, which torch {dotted(elsewhere[0])} has wheels for")
    if platform.is_musl:
        return Fix("use a system with glibc, such as the image python:3-slim in place of Alpine")
    if platform.cpu == "32-bit":
        return Fix("use a 64-bit Python")
    if platform.system == "windows":
        return Fix("use an x86-64 Python, or see whether https://pytorch.org has wheels for Windows on Arm")
    return Fix("install the build of your system or of conda-forge, or build torch from source")


def fitting_driver(case: Case) -> Fix:
    gpus = case.own_gpus
    if case.unserved:  # a newer driver alone would not help
        return other_build(case, gpus)
    update = "update the NVIDIA driver in Windows" if case.machine.is_wsl else "update the NVIDIA driver"
    release, flavour = newest_suitable(case, gpus)
    if case.driver.is_older_than(case.torch.cuda) and suitable_wheel(case, case.torch.release, gpus):
        words, command = other_build(case, gpus)
        return Fix(f"{update}, or {words}", command)
    if case.driver.is_older_than(case.torch.cuda) and flavour:
        return change_release(case, f"{update}, or ", release, flavour)
    return Fix(f"{update}, or change to a torch for an older CUDA")


def revive_driver(case: Case, complaint: str) -> Fix:
    if said(complaint, "driver half updated"):
        return Fix(SIGNATURES["driver half updated"].fix)
    if case.machine.is_container:
        return Fix("check nvidia-smi on the host, then start the container anew with its GPUs (docker run --gpus all)")
    if case.machine.is_wsl:
        return Fix("update the NVIDIA driver in Windows, install none inside WSL, and restart WSL")
    if said(complaint, "no devices"):
        return Fix("look for RmInitAdapter in the kernel's log; from Blackwell on, a GPU needs NVIDIA's open modules")
    return Fix(SIGNATURES["driver not loaded"].fix)


def reveal_gpus(case: Case, clue: Clue) -> Fix:
    if clue.kind == Kind.MASK:
        return Fix("unset it, unless a job scheduler set it", set_variable(case, clue.subject, ""))
    if clue.subject not in ("render", "video") or case.machine.is_container:
        return Fix("give this user the group that owns it; for a container, the host's group (docker run --group-add)")
    command = f'sudo usermod -aG {quoted(case, clue.subject)} "$(id -un)"'
    return Fix(f"join the group {clue.subject}, then log in again", command)


def fitting_code(case: Case) -> Fix:
    """For a GPU that torch has no code for."""
    gpus, in_use = case.unserved, case.torch_gpus or case.own_gpus
    variable, override = "HSA_OVERRIDE_GFX_VERSION", USUAL_OVERRIDES.get(gpus[0].arch.split(":")[0], "")
    if gpus[0].vendor == "AMD" and variable in case.variables:
        return Fix(f"correct {variable}, which sets that target, or unset it", set_variable(case, variable, ""))
    spoils_none = len(discrete(in_use)) == len(discrete(gpus))  # the override applies to every GPU
    if override_target(override) in case.archs and spoils_none and not case.machine.is_windows:
        words = f"have it run the code for {override_target(override)}, which is common but not supported by AMD"
        return Fix(words, set_variable(case, variable, override))
    return other_build(case, discrete(in_use) or in_use)


def signature_fix(case: Case, meaning: Signature) -> Fix:
    in_windows = case.machine.is_windows or case.machine.is_wsl
    if meaning.install:
        return pip_fix(case, meaning.fix, Install([meaning.install]))
    return Fix(meaning.on_windows if in_windows and meaning.on_windows else meaning.fix)


def wake_amd_gpu(case: Case) -> Fix:
    if case.machine.is_wsl:
        return Fix(f"update AMD's driver in Windows, and install {vendors_build(case, [Gpu('AMD')])}")
    if case.machine.is_windows:
        return Fix("update AMD's driver, to the version that these wheels ask for")
    if case.clues(Kind.ROCMINFO):
        return Fix("mend what rocminfo says, since torch cannot see the GPU until rocminfo does")
    return Fix("check that rocminfo lists the GPU, and that any HSA_OVERRIDE_GFX_VERSION has three numbers")


def macos_needed(case: Case) -> Version:
    """The version that this torch needs for MPS, if the machine's is older."""
    platform, least = case.machine.platform, as_of(LEAST_MACOS_FOR_MPS, case.torch.release) or ()
    return least if platform.system == "macos" and () < platform.base < least else ()


def wake_mps(case: Case) -> Fix:
    platform = case.machine.platform
    if not macos_needed(case):
        return Fix("run it outside any sandbox or virtual machine, where Metal can be reached")
    fitting = [one for one in releases_for(platform) if (as_of(LEAST_MACOS_FOR_MPS, one) or (99,)) <= platform.base]
    return change_release(case, "update macOS, or ", fitting[0], "") if fitting else Fix("update macOS")


def wake_gpu(case: Case) -> Fix:
    if case.machine.platform.system == "macos":
        return wake_mps(case)
    if case.torch.kind == "rocm":
        return wake_amd_gpu(case)
    usual = SIGNATURES["no XPU" if case.torch.kind == "xpu" else "code 999"]  # where torch gives no known reason
    return signature_fix(case, meaning_of(case.gpu_status) if meaning_of(case.gpu_status).finding else usual)


# ---- Rules: one function for each finding, in the order that they are printed ---------------------------------


class Verdict(NamedTuple):
    severity: str
    message: str
    fix: Fix
    explains: Sequence[Failure] = ()
    is_gate: bool = False  # it must fail --check, even where its cause is a warning or is ignored


Check = Callable[[Case], Optional[Verdict]]


class Rule(NamedTuple):
    check: Check
    explained_by: Sequence[str]  # it stays silent where one of these is found
    is_last_resort: bool  # it runs after the others and the signatures, on the failures that are left


RULES: Dict[str, Rule] = {}


def rule(explained_by: str = "", is_last_resort: bool = False) -> Callable[[Check], Check]:
    """The function's name is the finding's id."""

    def register(check: Check) -> Check:
        RULES[check.__name__.replace("_", "-")] = Rule(check, explained_by.split(), is_last_resort)
        return check

    return register


def error(message: str, fix: Fix, explains: Sequence[Failure] = ()) -> Verdict:
    return Verdict("error", message, fix, explains)


def warning(message: str, fix: Fix, explains: Sequence[Failure] = ()) -> Verdict:
    return Verdict("warning", message, fix, explains)


def error_if_seen(message: str, fix: Fix, harm: Sequence[Failure]) -> Verdict:
    return error(message, fix, harm) if harm else warning(message, fix)


def evidence(clues: Sequence[Clue]) -> str:
    return some([clue.text for clue in clues])


def by_signature(case: Case, failures: Sequence[Failure]) -> Optional[Verdict]:
    if not failures:
        return None
    meaning = case.meaning(failures[0])
    return error(f"{meaning.cause}: {failures[0].text}", signature_fix(case, meaning), failures)


def lacks_wheels(case: Case) -> bool:
    return case.lacks_torch and not releases_for(case.machine.platform) and case.installer != "system"


@rule()
def wrong_python(case: Case) -> Optional[Verdict]:
    clues, platform = case.clues(Kind.OTHER_PYTHON, Kind.MOVED_VENV), case.machine.platform
    harm = case.torch_failures + case.unexplained_as("torch-missing", "wrong-python")
    if clues:
        return error_if_seen(evidence(clues), fitting_python(case, clues[0]), harm)
    if not lacks_wheels(case):
        return None
    where = joined([platform.system, platform.cpu, "with musl" if platform.is_musl else ""], " ")
    known = f"up to {dotted(NEWEST_TORCH)}, the newest that this script knows"
    message = f"PyPI has no wheel of torch for Python {dotted(platform.python)} on {where} ({known})"
    return error_if_seen(message, python_with_wheels(platform), harm)


@rule(explained_by="install-damaged")
def torch_missing(case: Case) -> Optional[Verdict]:
    if not case.lacks_torch:
        return None
    fix = install_torch(case, "activate the environment that has torch, or install it here")
    if lacks_wheels(case) or case.clues(Kind.OTHER_PYTHON, Kind.MOVED_VENV):
        fix = Fix("mend the cause above")
    return warning(f"{case.python_executable or 'This Python'} has no torch", fix)


@rule(explained_by="wrong-python")
def pip_mismatch(case: Case) -> Optional[Verdict]:
    clues = case.clues(Kind.OTHER_PIP)
    if not clues:
        return None
    fix = install_torch(case, "run that Python, or install torch through this one")
    return warning(f"{evidence(clues)}, not into this Python", fix)


def errors_about(case: Case, modules: Iterable[str]) -> List[Failure]:
    """Those that the user handed in, and that a file which hides one of these modules would bring."""
    given = [failure for failure in case.unexplained if failure.stage == Stage.GIVEN and not is_own_bug(failure)]
    quoted_names = [f"'{module}" for module in modules]
    return [one for one in given if "torch" in one.packages.split() or any(name in one.text for name in quoted_names)]


@rule()
def torch_shadowed(case: Case) -> Optional[Verdict]:
    clues = case.clues(Kind.SHADOW)
    if not clues or case.lacks_torch:
        return None
    return error(evidence(clues), rename_aside(case, clues[:1]), errors_about(case, ["torch"]))


@rule(explained_by="torch-shadowed")
def module_shadowed(case: Case) -> Optional[Verdict]:
    clues = case.clues(Kind.HIDDEN_MODULE)
    if not clues:
        return None
    modules = [file_name(clue.subject).split(".")[0] for clue in clues]
    return error(f"{evidence(clues)}, which torch needs", rename_aside(case, clues[:1]), errors_about(case, modules))


@rule()
def duplicate_install(case: Case) -> Optional[Verdict]:
    clues = case.clues(*HIDDEN_COPY_KINDS, Kind.PIP_OVER_CONDA, Kind.STALE_RECORD)
    if not clues:
        return None
    message = f"Two installs are visible: {evidence(clues)}"
    if case.stranded:
        message += f". That breaks {' and '.join(one.name for one in case.stranded)}, made for the other"
    return warning(message, drop_duplicate(case, clues), case.failures_of(case.stranded))


@rule()
def install_damaged(case: Case) -> Optional[Verdict]:
    clues = case.clues(Kind.DAMAGE)
    if not clues:
        return None
    pins, rivals = unique(clue.subject for clue in clues), unique(clue.detail for clue in clues)
    words = "reinstall " + joined(pin.split("==")[0] for pin in pins)
    if rivals:
        words = f"remove {joined(rivals)}, then {words}"
    fix, harm = reinstall(case, words, pins, rivals), case.library_harm + case.harm_of(map(requirement_name, pins))
    if "numpy" in map(requirement_name, pins):
        harm += case.failures_in(Stage.NUMPY)
    return error(evidence(clues), fix, harm) if case.lacks_torch else error_if_seen(evidence(clues), fix, harm)


@rule()
def cuda_libs_mismatch(case: Case) -> Optional[Verdict]:
    clues = case.clues(Kind.PIN)
    if not clues or case.lacks_torch:
        return None
    fix = pip_fix(case, "install the versions that torch pins", Install([clue.subject for clue in clues]))
    harm = case.library_harm + case.harm_of(clue.detail for clue in clues)
    if any(re.match(NOT_ON_PYPI, clue.detail) for clue in clues):
        fix = Fix("install the versions that torch pins, from the index that torch came from")
        harm += case.unexplained_as("gpu-arch-unsupported")
    return error_if_seen(evidence(clues), fix, harm)


def cured_by(case: Case, clues: Sequence[Clue]) -> List[Failure]:
    """The failures that went away without those variables: a step's of --test, or else all that were seen here."""
    steps = {clue.detail if clue.kind == Kind.VARIABLE else "" for clue in clues}
    if "" in steps:
        return [failure for failure in case.failures if failure.stage != Stage.GIVEN]
    return [failure for failure in case.failures_in(Stage.TEST) if failure.subject in steps]


@rule()
def library_override(case: Case) -> Optional[Verdict]:
    clues = case.clues(Kind.OVERRIDE)
    if not clues:
        return None
    commands = unique(set_variable(case, clue.subject, clue.detail) for clue in clues)
    fix = Fix("take it out, in this shell and wherever the variable is set", chained(case, commands))
    return error(evidence(clues), fix, cured_by(case, clues))


def refused_paths(case: Case) -> Dict[Failure, str]:
    """The variable that named the path which a package could not use, for each error where one did."""
    blamed = {}
    for failure in case.unexplained:
        path = said(failure.text, "path refused").get("path", "") + "/"
        if failure.packages.endswith(USERS_CODE):
            continue
        for name, value in case.variables.items():
            if name.endswith(("_DIR", "_HOME")) and len(value) > 3 and path.startswith(value.rstrip("/") + "/"):
                blamed[failure] = name
    return blamed


@rule()
def bad_variable(case: Case) -> Optional[Verdict]:
    proved, dead_ends, refused = case.clues(Kind.VARIABLE), case.clues(Kind.DEAD_END), refused_paths(case)
    texts = {name: f"{name} names a folder that cannot be used: {failure.text}" for failure, name in refused.items()}
    texts.update({clue.subject: clue.text for clue in dead_ends + proved})
    if not texts:
        return None
    better = {clue.subject: clue.detail for clue in dead_ends}
    command = chained(case, [set_variable(case, name, better.get(name, "")) for name in texts])
    harm = cured_by(case, proved) + list(refused)
    if dead_ends:
        harm += [failure for failure in case.unexplained if signature_name(failure.text) == "no nvcc"]
    fix = Fix("correct it or unset it, in this shell and wherever it is set", command)
    return error_if_seen(some(list(texts.values())), fix, harm)


@rule()
def companion_mismatch(case: Case) -> Optional[Verdict]:
    wrong = [one for one in case.misfits if one not in case.stranded]
    if not wrong:
        return None
    names = " and ".join(f"{one.name} {one.version}" for one in wrong)
    misfit = f"{names} {'do' if wrong[1:] else 'does'} not fit torch {case.torch.version}"
    message = joined([misfit, first(one.error for one in wrong)], ": ")
    return error(message, fitting_companions(case, wrong), case.failures_of(wrong))


def is_built_for_numpy_1(case: Case) -> bool:
    if "conda-forge" in case.packages.conda_row("torch") or case.installer == "system":  # perhaps rebuilt for 2
        return False
    first_for_2 = (2, 4, 1) if case.machine.is_windows else (2, 3)
    return is_release(case.torch.version) and case.torch.release < first_for_2


def numpy_1_culprit(case: Case, failures: Sequence[Failure]) -> str:
    """The module that was built for NumPy 1, if one is known."""
    is_numpy_2 = numbers(case.packages.version("numpy")) >= (2,)
    if case.clues(Kind.NUMPY) or (is_numpy_2 and is_built_for_numpy_1(case)):
        return "torch"
    proofs = [failure for failure in failures if said(failure.text, "built for NumPy 1")]
    return first(culprit_in(failure, "numpy", USERS_CODE) for failure in proofs)


@rule()
def numpy_abi(case: Case) -> Optional[Verdict]:
    failures = case.unexplained_as("numpy-abi")
    culprit, numpy = numpy_1_culprit(case, failures), case.packages.version("numpy") or 2
    if not culprit:
        return None
    named = f"torch {case.torch.version}".strip() if culprit == "torch" else case.packages.named(culprit)
    message = f"{named} was built for NumPy 1, and cannot exchange arrays with NumPy {numpy}"
    words = f"upgrade {case.packages.owner_of(culprit)}, or go back to NumPy 1"
    return error(message, pip_fix(case, words, Install(["numpy<2"])), failures + case.failures_in(Stage.NUMPY))


def is_import(failure: Failure) -> bool:
    if failure.stage == Stage.GIVEN:
        return bool(said(failure.text, "loader"))
    return failure.stage in PACKAGE_STAGES and failure.stage != Stage.LOAD and failure.ending != Ending.TIMED_OUT


def stale_harm(case: Case, one: Extension) -> List[Failure]:
    """The failures to import that a package which was built for another torch accounts for."""
    imports = filter(is_import, case.unexplained_as("", "extension-mismatch", "library-missing"))
    return [failure for failure in imports if one.name in (failure.subject, *failure.packages.split())]


def stale_text(one: Extension) -> str:
    return f"{joined([one.name, one.version], ' ')} was {one.built_for or 'built for another torch'}"


@rule()
def extension_mismatch(case: Case) -> Optional[Verdict]:
    stale = [one for one in case.extensions if one.built_for and stale_harm(case, one)]
    if not stale:
        return None
    failures = unique(failure for one in stale for failure in stale_harm(case, one))
    causes = some(list(map(stale_text, stale)))
    message = f"{causes}. It does not import beside torch {case.torch.version}: {failures[0].text}"
    was_asked = any(failure.stage != Stage.SUSPECT for failure in failures)  # else nobody may need it
    return (error if was_asked else warning)(message, fitting_extension(case, stale[0]), failures)


def conflict_harm(case: Case, clue: Clue) -> List[Failure]:
    name = requirement_name(clue.subject)
    if name != "torch":
        return case.harm_of([name])
    harm = case.harm_of([name, clue.detail])
    return [failure for failure in harm if clue.detail in map(package_key, failure.packages.split())]


def asker_and_asked(case: Case, failure: Failure) -> Tuple[str, str]:
    """The modules, where one distribution asks another for what it lacks. The user's own code asks for no finding."""
    asked = lacking_in(failure.text)[0].split(".")[0]
    asker = culprit_in(failure, asked)
    is_skew = asked and asker not in ("", USERS_CODE) and case.packages.owner_of(asker) != case.packages.owner_of(asked)
    return (asker, asked) if is_skew and not case.meaning(failure).finding else ("", "")


def skew(case: Case, failure: Failure) -> Optional[Verdict]:
    """Two packages that do not fit, though no bound says so."""
    packages, (asker, asked) = case.packages, asker_and_asked(case, failure)
    lacking = joined(lacking_in(failure.text), ".")
    same = [one for one in case.unexplained if lacking_in(one.text) == lacking_in(failure.text)]
    if not asker:
        return None
    if lacking == asked and failure.stage == Stage.GIVEN:
        message = f"{packages.named(asker)} imports {asked}, which is not installed: {failure.text}"
        return error(message, Fix(f"install the package that has the module {asked}"), same)
    if lacking == asked or packages.lacks(asked):  # such as a module of Python's own
        return None
    message = f"{packages.named(asker)} asks {packages.named(asked)} for {lacking}, which it lacks: {failure.text}"
    return error(message, upgrade_both(case, packages.owner_of(asker), packages.owner_of(asked)), same)


def unusable_numpy(case: Case) -> Optional[Verdict]:
    """Where it is known not to be NumPy 2 that torch cannot use."""
    failures = [failure for failure in case.unexplained if signature_name(failure.text) == "no NumPy"]
    version = case.packages.version("numpy")
    if not failures or not case.packages.is_whole or numbers(version) >= (2,):
        return None
    message = f"torch cannot use NumPy {version}" if version else "NumPy is not installed, and the program needs it"
    install = Install(["numpy<2" if is_built_for_numpy_1(case) else "numpy"], flags=UPGRADE if version else "")
    return error(f"{message}: {failures[0].text}", pip_fix(case, "install a NumPy that fits", install), failures)


def harmful_conflicts(case: Case) -> Optional[Verdict]:
    harm = {clue: conflict_harm(case, clue) for clue in case.conflicts}
    harmful = [clue for clue in harm if harm[clue]]
    if not harmful:
        return None
    failures = unique(itertools.chain(*harm.values()))
    return error(evidence(unique(harmful + case.conflicts)), meet_requirements(case, harmful), failures)


@rule()
def dependency_mismatch(case: Case) -> Optional[Verdict]:
    """What was seen to do harm comes before what is only declared."""
    skews = (skew(case, failure) for failure in case.unexplained)
    seen = harmful_conflicts(case) or next(filter(None, skews), None) or unusable_numpy(case)
    if seen or not case.conflicts:
        return seen
    return warning(evidence(case.conflicts), meet_requirements(case, case.conflicts))


@rule(explained_by="driver-broken")
def library_missing(case: Case) -> Optional[Verdict]:
    failures = case.unexplained_as("library-missing")
    failures += [failure for failure in case.unexplained_as("") if said(failure.text, "DLL fails")]
    names = [library_in(failure.text) for failure in failures]
    clues = [clue for clue in case.clues(Kind.LOST_LIBRARY) if clue.subject in names or "" in names]
    if clues:
        return error(evidence(clues), supply_library(case, clues[0].subject, clues[0].detail), failures)
    if not first(names):
        return None
    failure = failures[names.index(first(names))]
    needer = culprit_in(failure, USERS_CODE)
    message = joined([case.meaning(failure).cause, needer and f"and {case.packages.named(needer)} needs it"])
    return error(f"{message}: {failure.text}", supply_library(case, first(names), ""), failures)


@rule()
def library_conflict(case: Case) -> Optional[Verdict]:
    """The loader's words are all the evidence there is, so its signatures speak."""
    return by_signature(case, case.unexplained_as("library-conflict"))


@rule()
def package_missing(case: Case) -> Optional[Verdict]:
    names = [one.name for one in case.extensions if one.status == Status.ABSENT]
    if not names:
        return None
    message = f"This Python has no module or distribution called {some(names, 3, ', ')}"
    return warning(message, Fix("check the spelling, or install it into this environment"))


def load_fix(case: Case, failures: Sequence[Failure]) -> Fix:
    versions = {failure.subject: case.packages.version(failure.subject) for failure in failures}
    if all(versions.values()) and versions.keys() <= COMPANIONS.keys():
        return reinstall(case, "reinstall it", list(map("==".join, versions.items())))
    for one in case.extensions:
        if one.built_for and one.name in versions:
            return fitting_extension(case, one)
    if set(failures).isdisjoint(case.unexplained):
        return Fix("mend the cause above")
    return Fix("install what the error names, or a build of the package that was made for this torch")


def load_text(case: Case, failure: Failure) -> str:
    stale = [one for one in case.extensions if one.name == failure.subject and case.is_stale(failure)]
    if stale:
        return f"{stale_text(stale[0])}. It does not load: {failure.text}"
    return f"{failure.subject} does not load: {failure.text}"


@rule(explained_by="library-override", is_last_resort=True)
def extension_load_failed(case: Case) -> Optional[Verdict]:
    """It stands beside its cause for a known extension or a --package. For any other it is a last resort."""
    loads, of_misfits = case.failures_in(Stage.LOAD, Stage.PACKAGE, Stage.PADDLE), case.failures_of(case.misfits)
    failures = [failure for failure in loads if failure not in of_misfits]
    failures += [failure for failure in case.unexplained if failure.stage == Stage.EXAMINED]
    if not failures:
        return None
    return error(some([load_text(case, failure) for failure in failures]), load_fix(case, failures), failures)


def arch_setting(name: str, gpus: Sequence[Gpu]) -> str:
    """What has a package compile for these GPUs."""
    digits = sorted({gpu.arch[len("sm_") :] for gpu in gpus})
    if name in ARCH_VARIABLES:
        return f'{ARCH_VARIABLES[name]}="{";".join(digits)}"'
    return 'TORCH_CUDA_ARCH_LIST="{}"'.format(";".join(f"{one[:-1]}.{one[-1:]}" for one in digits))


@rule()
def extension_arch_missing(case: Case) -> Optional[Verdict]:
    if case.torch.kind != "cuda":
        return None
    texts, settings = [], []
    for one in case.extensions:
        gpus = case.unserved_by(one.archs.split())
        goes_anyway = one in case.misfits or (one.name in COMPANIONS and case.unserved)
        if gpus and not goes_anyway:
            texts.append(f"{one.name} has code for {one.archs}, and none that {gpu_names(gpus)} can run")
            settings.append(arch_setting(one.name, gpus))
    if not texts:
        return None
    fix = Fix(f"install a build for this GPU, or rebuild it with {' or '.join(unique(settings))}")
    return error_if_seen(some(texts), fix, [] if case.unserved else case.unexplained_as("gpu-arch-unsupported"))


@rule(explained_by="wrong-vendor-build")
def cpu_build_on_gpu(case: Case) -> Optional[Verdict]:
    gpus = case.compute_gpus
    if case.torch.kind != "cpu" or not gpus or case.gpu_works:
        return None
    return error(f"This PyTorch is built for the CPU only, so it cannot use {gpu_names(gpus)}", other_build(case, gpus))


@rule(explained_by="driver-broken")
def wrong_vendor_build(case: Case) -> Optional[Verdict]:
    name, gpus = {"cuda": "CUDA", "rocm": "ROCm"}.get(case.torch.kind), case.compute_gpus
    if not name or not gpus or discrete(case.own_gpus) or case.gpu_works:
        return None
    if gpus[0].vendor == "Intel" and case.own_gpus:  # the build is for the integrated Radeon beside it
        return None
    return error(f"This PyTorch is built for {name}, so it cannot use {gpu_names(gpus)}", other_build(case, gpus))


def driver_gap(case: Case) -> str:
    driver, cuda = case.driver, case.torch.cuda
    least = driver.least_for(cuda) if driver.is_older_than(cuda) else ""
    needs = f"driver {least} or newer" if least else "a newer driver"
    has = driver.version or f"one for CUDA {dotted(driver.ceiling) or 'of an older release'}"
    return f"This PyTorch is built for CUDA {dotted(cuda)}, which needs {needs}; the machine has {has}"


@rule()
def driver_too_old(case: Case) -> Optional[Verdict]:
    if case.torch.kind != "cuda" or case.gpu_works or case.machine.is_jetson:
        return None
    by_table = case.own_gpus and case.driver.least_for(case.torch.cuda) and case.driver.is_older_than(case.torch.cuda)
    if not by_table and not said(case.gpu_status, "driver too old"):
        return None
    return error(driver_gap(case), fitting_driver(case), case.failures_in(*DRIVER_STAGES))


@rule(explained_by="library-override")
def driver_broken(case: Case) -> Optional[Verdict]:
    clues = case.clues(Kind.DRIVER)
    if not clues or case.gpu_works or case.torch.kind == "rocm" or case.machine.is_jetson:
        return None
    message = f"The NVIDIA driver does not work: {evidence(clues)}"
    return error(message, revive_driver(case, clues[0].text), case.failures_in(*DRIVER_STAGES, Stage.CONFIG))


@rule()
def gpu_hidden(case: Case) -> Optional[Verdict]:
    clues = case.clues(Kind.MASK, Kind.LOCKED_NODE)
    if not clues or case.gpu_works:
        return None
    is_locked_out = clues[0].kind == Kind.LOCKED_NODE and case.torch.kind == "rocm"  # it may not even see them
    if not case.own_gpus and not is_locked_out:
        return None
    given = [failure for failure in case.unexplained_as("gpu-unavailable") if failure.stage == Stage.GIVEN]
    return error_if_seen(clues[0].text, reveal_gpus(case, clues[0]), given)


@rule()
def gpu_arch_unsupported(case: Case) -> Optional[Verdict]:
    if not case.unserved:
        return None
    message = f"This PyTorch has code for {' '.join(case.archs)}, and none that {gpu_names(case.unserved)} can run"
    return error(message, fitting_code(case), case.failures_in(*DRIVER_STAGES, Stage.CUDNN))


def too_few_gpus(case: Case) -> Optional[Verdict]:
    wanted, usable, present = case.wanted_gpus, case.usable_gpus, len(case.own_gpus)
    if (usable or 0) >= wanted:
        return None
    message = f"torch can use {counted(usable or 0, 'GPU')}, and --gpus asks for {wanted}"
    fix = "see whether the job or the container was given them all, and whether the kernel's log tells of a lost one"
    if usable is None:
        message = f"It is not shown that torch can use {counted(wanted, 'GPU')}, as --gpus asks"
        fix = "run it on that machine, and let it import torch"
    elif present > usable:
        message += f"; the machine has {present}"
        fix = "see whether a *_VISIBLE_DEVICES, the job or the container holds the others back"
    return error(message, Fix(fix))._replace(is_gate=True)


def may_hide_a_cause(case: Case) -> bool:
    """Whether the report lacks what would tell why there is no GPU."""
    if case.is_cut:
        return not meaning_of(case.gpu_status).finding
    return case.torch.kind == "cuda" and not case.driver.least_for(case.torch.cuda) and not case.gpu_status


def idle_gpus(case: Case) -> str:
    """The names of the GPUs that this build should use, and does not."""
    if case.gpu_is_available is not False and not case.failures_in(*DRIVER_STAGES):
        return ""
    if case.machine.is_wsl and case.clues(Kind.ROCMINFO) and not case.gpus:  # only rocminfo could name it
        return "the GPU of Windows"
    return "" if may_hide_a_cause(case) else gpu_names(discrete(case.own_gpus))


@rule(
    explained_by="library-override cpu-build-on-gpu wrong-vendor-build driver-too-old driver-broken gpu-hidden"
    " gpu-arch-unsupported"
)
def gpu_unavailable(case: Case) -> Optional[Verdict]:
    if not idle_gpus(case):
        return too_few_gpus(case)
    cause = meaning_of(case.gpu_status).cause
    if macos_needed(case):
        cause = f"This torch needs macOS {dotted(macos_needed(case))} or newer for MPS"
    effect = joined([cause, f"PyTorch cannot use {idle_gpus(case)}"], ", so ")
    verdict = error(joined([effect, case.gpu_status], ": "), wake_gpu(case), case.failures_in(*DRIVER_STAGES))
    return verdict._replace(is_gate=case.wanted_gpus > 0)


@rule()
def toolkit_mismatch(case: Case) -> Optional[Verdict]:
    nvcc, cuda = case.nvcc, case.torch.cuda
    if case.torch.kind != "cuda" or len(nvcc) < 2 or nvcc[0] == cuda[0] or case.is_cut:
        return None
    versions = f"nvcc is CUDA {dotted(nvcc[:2])} but PyTorch is built for {dotted(cuda)}"
    fix = Fix(f"if you compile any, install a CUDA {cuda[0]} toolkit and point CUDA_HOME at it")
    return warning(f"{versions}, so compiling extensions will fail", fix)


@rule()
def rosetta(case: Case) -> Optional[Verdict]:
    if not case.machine.is_emulated:
        return None
    message = "This is an x86-64 Python on Apple silicon: it runs emulated, and PyTorch's wheels for it end at 2.2"
    return warning(message, Fix("install an arm64 Python, and make the environment anew with it"))


@rule()
def toolchain_missing(case: Case) -> Optional[Verdict]:
    """A missing compiler is no fault until something needs it."""
    return by_signature(case, case.unexplained_as("toolchain-missing"))


@rule()
def shm_too_small(case: Case) -> Optional[Verdict]:
    harm, is_small = case.unexplained_as("shm-too-small"), 0 < case.shm_mib <= 64
    if not is_small:
        return by_signature(case, harm)
    harm += [failure for failure in case.unexplained if said(failure.text, "worker lost")]
    if not harm and not (case.machine.is_container and case.gpu_works):
        return None
    message = f"/dev/shm has only {case.shm_mib} MiB, too little for DataLoader workers and NCCL"
    quote = first(failure.text for failure in harm)
    return error_if_seen(joined([message, quote], ": "), Fix(SIGNATURES["shm full"].fix), harm)


def next_step(failure: Failure) -> Fix:
    """For a failure whose cause is not known."""
    if failure.ending == Ending.TIMED_OUT:
        return Fix("try a longer --timeout, and if it still hangs, see where with --verbose")
    return Fix("read the whole traceback with --verbose, or install torch anew in a fresh environment")


@rule(is_last_resort=True)
def torch_call_failed(case: Case) -> Optional[Verdict]:
    failures = [one for one in case.unexplained if one.stage not in (Stage.IMPORT, Stage.GIVEN, *PACKAGE_STAGES)]
    if not failures:
        return None
    names = [f"the test '{one.subject}'" if one.stage == Stage.TEST else stage_name(one.stage) for one in failures]
    message = some([f"{name} failed: {failure.text}" for name, failure in zip(names, failures)])
    return error(f"torch imports, but {message}", next_step(failures[0]), failures)


@rule(is_last_resort=True)
def torch_import_failed(case: Case) -> Optional[Verdict]:
    failures, needed = case.failures_in(Stage.IMPORT), case.lost_requirement
    if not failures:
        return None
    fix = next_step(failures[0]) if failures[0] in case.unexplained or case.is_cut else Fix("mend the cause above")
    if needed:
        fix = pip_fix(case, f"install {needed.detail}, which torch requires", Install([needed.subject]))
    return error(f"import torch failed: {failures[0].text}", fix, failures)


# ---- Rules applied: evidence from the machine first, then what the errors say, then the last resorts


class Diagnosis:
    """The findings of one report: those that it printed, if it is a text that was read back, and the rules' own."""

    def __init__(self, env: SystemEnv) -> None:
        self.case = Case(env)
        self.printed = {finding.id: gated(finding) for finding in env.printed_findings or ()}
        self.ignored = set(env.ignored_findings)
        self.verdicts: Dict[str, Verdict] = {}
        self.bugs: List[str] = []  # a line for each rule that hit a bug of ours
        is_settled = self.names_a_cause() or self.case.is_cut  # or the cause was in the part that is lost
        self.case.unexplained = self.case.failures_in(Stage.GIVEN) if is_settled else list(self.case.failures)
        self.apply(last_resorts=False)
        self.apply_signatures()
        self.apply(last_resorts=True)
        names = unique([*filter(self.stands, RULES), *self.printed])
        self.findings = [self.finding(name) for name in names if name not in self.ignored]

    def names_a_cause(self) -> bool:
        """The machine that printed a cause knew more than its text tells."""
        errors = [name for name in RULES if name in self.printed and self.printed[name].severity == "error"]
        return not all(RULES[name].is_last_resort for name in errors)

    def record(self, name: str, verdict: Optional[Verdict]) -> None:
        if verdict:
            self.verdicts[name] = verdict
            explained, seen = set(verdict.explains), [one for one in verdict.explains if one.stage != Stage.GIVEN]
            left = [one for one in self.case.unexplained if one not in explained]
            self.case.unexplained = [one for one in left if not any(echoes(one, other) for other in seen)]

    def apply(self, last_resorts: bool) -> None:
        for name in (name for name in RULES if RULES[name].is_last_resort == last_resorts):
            try:
                self.record(name, RULES[name].check(self.case))
            except Exception as bug:
                self.bugs.append(f"Could not check {name} ({defused(internal_error(bug))})")

    def apply_signatures(self) -> None:
        """Where a rule has spoken, it also accounts for the errors that mean its finding, which is then an error."""
        for name in RULES:
            failures = [] if RULES[name].is_last_resort else self.case.unexplained_as(name)
            if failures and name in self.verdicts:
                self.record(name, self.verdicts[name]._replace(severity="error", explains=failures))
            else:
                self.record(name, by_signature(self.case, failures))

    def stands(self, name: str) -> bool:
        """Whether no cause of it was found. A mere warning does not account for what was seen to fail."""
        if name in self.printed or name not in self.verdicts:
            return name in self.printed
        verdict = self.verdicts[name]
        found: Dict[str, Union[Verdict, Finding]] = {**self.verdicts, **self.printed}
        causes = found.keys() & RULES[name].explained_by
        if verdict.is_gate:
            causes -= self.ignored
        if verdict.is_gate or verdict.explains:
            return all(found[cause].severity != "error" for cause in causes)
        return not causes

    def blames_environment(self) -> bool:
        """Whether a finding accounts for any of the errors that were given."""
        given = self.case.failures_in(Stage.GIVEN)
        is_unexplained = [failure in self.case.unexplained for failure in given]
        return self.names_a_cause() or not all(is_unexplained)

    def finding(self, name: str) -> Finding:
        if name not in self.verdicts:
            return self.printed[name]
        severity, message, (words, command), *_ = self.verdicts[name]
        fresh = gated(Finding(name, severity, message.rstrip(".") + ".", words, command))
        if fresh.command and self.case.machine.is_windows:
            fresh = fresh._replace(fix=f"{fresh.fix} (in {SHELL_NAMES.get(self.case.shell, 'sh')})")
        return merged_finding(self.printed[name], fresh) if name in self.printed else fresh


def merged_finding(printed: Finding, fresh: Finding) -> Finding:
    """The printed one stays. The rules make up for an error that was played down, or a command that was cut."""
    if fresh.severity == "error":
        printed = printed._replace(severity="error")
    if printed.fix != fresh.fix or not fresh.command:
        return printed
    # A text does not tell how its Python is called, so pip's command must have at least its start.
    is_the_same = fresh.command.startswith(printed.command) if printed.command else "pip " not in fresh.command
    return printed._replace(command=fresh.command) if is_the_same else printed


def diagnose(env: SystemEnv) -> List[Finding]:
    """What is wrong with the machine that `env` describes. It reads nothing but `env`."""
    return Diagnosis(env).findings


# ---- Output: text, Markdown, JSON and the diff ----------------------------------------------------------------

COLOURS = {"error": "\x1b[1;31m", "warning": "\x1b[1;33m"}
READ_NOTE = "These fixes are for the machine that made the report, and rest on what it says."


def variable_text(value: str) -> str:
    return value if len(value) <= 2000 else value[:1997] + "..."


def shown(env: SystemEnv, field: str) -> str:
    """A field as the report words it."""
    value = getattr(env, field)
    if value is None:
        return absence_text(field, env.missing.get(field))
    if field == "environment_variables":
        return "; ".join(f"{name}={variable_text(value[name])}" for name in sorted(value)) or "none"
    if field == "caching_allocator_config":
        return str(value or "N/A")
    if field.endswith("_packages"):
        return str(value) or "No relevant packages"
    return str(value)


def absence_text(field: str, reason: Optional[str]) -> str:
    if field == "cuda_compiled_version" and reason is None:
        return "None"
    if reason in (None, NO_REASON, NOT_CONDA):
        return "Could not collect"
    return f"Could not collect ({reason})"


def finding_text(finding: Finding, colour: bool) -> str:
    heading = f"[{finding.severity}] {finding.id}"
    if colour:
        heading = f"{COLOURS.get(finding.severity, '')}{heading}\x1b[0m"
    ending = f":\n    {finding.command}" if finding.command else "."
    return f"{heading}: {finding.message}\n  Fix: {finding.fix}{ending}"


def filled_template(env: SystemEnv) -> str:
    values = {field: shown(env, field) for field in LABELS}
    for field, tag in (("pip_packages", env.pip_version or "pip3"), ("conda_packages", "conda")):
        values[field] = "\n".join(f"[{tag}] {line}" for line in shown(env, field).split("\n"))
    if "\n" in values["nvidia_gpu_models"]:
        values["nvidia_gpu_models"] = f"\n{values['nvidia_gpu_models']}\n"
    return env_info_fmt.format(**values)


def barred(title: str, text: str) -> str:
    """The bar keeps foreign lines from passing for the report's own."""
    return "\n".join([f"{title}:", *(f"| {line}".rstrip() for line in text.split("\n"))]) if text else ""


def findings_text(diagnosis: Diagnosis, colour: bool, note: str) -> str:
    lines = [finding_text(finding, colour) for finding in diagnosis.findings] + diagnosis.bugs
    ignored = joined(diagnosis.case.env.ignored_findings)
    remarks = [ignored and f"Ignored findings: {ignored}", note if diagnosis.findings else ""]
    return joined([*remarks, "Findings:" if lines else "Findings: none", *lines], "\n")


def given_text(diagnosis: Diagnosis) -> str:
    errors = diagnosis.case.env.given_errors
    if errors is None:
        return ""
    if not errors:
        return "Error given: none was found in the text"
    return joined([barred("Error given", "\n".join(error.text for error in errors)), given_remark(diagnosis)], "\n")


def given_remark(diagnosis: Diagnosis) -> str:
    if not diagnosis.case.env.given_errors or diagnosis.blames_environment():
        return ""
    return "The error points to no fault of the environment that this script knows of."


def has_report(env: SystemEnv) -> bool:
    """An error may be read without one."""
    return any(env.missing.get(field) != NOT_IN_REPORT for field in LABELS)


def text_report(env: SystemEnv, colour: bool = False, note: str = "") -> str:
    diagnosis, template = Diagnosis(env), filled_template(env) if has_report(env) else ""
    parts = [template, barred("Details", env.details), given_text(diagnosis), findings_text(diagnosis, colour, note)]
    return joined(parts, "\n\n")


def pretty_str(envinfo: SystemEnv, colour: bool = False) -> str:
    """The text report. It also takes upstream's own tuple."""
    return text_report(envinfo if isinstance(envinfo, SystemEnv) else SystemEnv(*envinfo), colour)


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def markdown_text(text: str) -> str:
    """Keeps foreign text from becoming markup or a mention."""
    text = re.sub(r"([\\`*\[\]~|$#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace("@", "@<!-- -->")


def headline(diagnosis: Diagnosis) -> str:
    case, env = diagnosis.case, diagnosis.case.env
    counts = collections.Counter(finding.severity for finding in diagnosis.findings)
    verdict = joined(counted(counts[severity], severity) for severity in COLOURS if counts[severity])
    torch = "No PyTorch" if env.torch_version == "N/A" else f"PyTorch {env.torch_version or 'of unknown version'}"
    python, gpus = dotted(numbers(env.python_version)), gpu_names(case.gpus_of("NVIDIA") + case.gpus_of("AMD"))
    machine = joined([torch, python and f"Python {python}", env.os, gpus])
    return f"{markdown_text(machine)}: **{verdict or 'no findings'}**"


def finding_markdown(finding: Finding) -> str:
    heading = markdown_text(f"{finding.severity}: {finding.id}")
    ending = f":\n\n{fenced(finding.command, 'sh')}" if finding.command else "."
    return f"**{heading}**: {markdown_text(finding.message)}\n\nFix: {markdown_text(finding.fix)}{ending}"


def with_first_line(env: SystemEnv, text: str) -> str:
    return f"{FIRST_LINE}\n{text}" if has_report(env) else text


def markdown_report(env: SystemEnv, note: str = "") -> str:
    """A summary and the findings, then the text report folded in <details>. A note goes before any findings."""
    diagnosis = Diagnosis(env)
    parts = [headline(diagnosis), given_remark(diagnosis), note if diagnosis.findings else ""]
    parts += map(finding_markdown, diagnosis.findings)
    report = fenced(with_first_line(env, text_report(env)))
    return joined([*parts, "<details>\n<summary>Environment report</summary>", report, "</details>"], "\n\n")


def as_data(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: as_data(item) for name, item in value._asdict().items()}
    return [as_data(item) for item in value] if isinstance(value, (tuple, list)) else value


def json_report(env: SystemEnv, note: str = "") -> str:
    """Every field of `env`, the findings, and any note on them."""
    diagnosis = Diagnosis(env)
    report = {"schema": SCHEMA, "env": as_data(env), "findings": as_data(diagnosis.findings)}
    note = joined([given_remark(diagnosis), note if diagnosis.findings else ""], " ")
    return json.dumps(dict(report, note=note) if note else report, indent=2)


CPU_FACTS = {
    "CPU(s)": r"^CPU(?:\(s\))?: *(\d+)",
    "Usable CPUs": r"^CPU\(s\): \d+ \(([\d.]+) usable",
    "CPU features": r"^Features: (.+)",
    "Memory": r"^Memory: (.+)",
}


def comparable_line(env: SystemEnv, field: str) -> str:
    """Less what differs between two runs on one machine, or two releases of this script."""
    value = " ".join(shown(env, field).split())
    if value.startswith("Could not collect"):
        return "Could not collect"
    if field == "tests":
        return re.sub(r" in [\d.]+ s\b", "", value)
    return value.replace("; pins met", "; requirements met")


def comparable_lines(env: SystemEnv) -> Dict[str, str]:
    skipped = {"cpu_info", "pip_packages", "environment_variables", "script_version"}
    if str(env.tests).startswith("not run"):
        skipped.add("tests")
    fields = [field for field in LABELS if field not in skipped and env.missing.get(field) != NOT_IN_REPORT]
    return {LABELS[field]: comparable_line(env, field) for field in fields}


def cpu_model(block: str) -> str:
    """From our block, lscpu's in any language, Windows's, or macOS's one line."""
    if not re.search("[:=]", block):
        return block.partition("\n")[0]
    line = rf"(?:^|(?<= ))(?:{CPU_MODEL_LABEL}|^Name) *[:=] *(.+?)(?: CPU family:| BIOS | Model:|$)"
    models = re.findall(line, block, re.M)
    return " + ".join(unique(model.strip(" -") for model in models if not model.startswith("Could not collect")))


def comparable_cpu(block: str) -> Dict[str, str]:
    cpu = {"CPU model": cpu_model(re.sub(r"(?m)^BIOS .*", "", block))}
    cpu.update({label: find(pattern, block) for label, pattern in CPU_FACTS.items()})
    return {label: value for label, value in cpu.items() if value}


def comparable(env: SystemEnv, packages: Packages) -> Dict[str, str]:
    """What a report knows as single values by label, alike in whatever format it was saved."""
    values = {**comparable_lines(env), **comparable_cpu(env.cpu_info or "")}
    values.update({f"[pip] {name}": version for name, version in (env.distributions or {}).items()})
    values.update({f"[pip] {name}": ", ".join(versions) for name, versions in packages.pip.items()})
    values.update({f"[conda] {name}": " ".join(row[1:3]) for name, row in packages.conda.items() if "pypi" not in row})
    values.update({f"${name}": variable_text(text).strip() for name, text in (env.environment_variables or {}).items()})
    return values


def whole_lists(env: SystemEnv, packages: Packages) -> Set[str]:
    """The lists in which a report has all there is, so that what it does not name is absent and not just unknown."""
    lists = {
        "[pip]": packages.is_whole,
        "[conda]": packages.is_whole and (env.conda_packages is not None or is_ours(env)),
        "$": is_ours(env) and env.environment_variables is not None,
        "more than upstream": is_ours(env),
        "every distribution": env.distributions is not None,
    }
    return {name for name in lists if lists[name]}


def lists_needed(label: str) -> Set[str]:
    """Those that a report must have whole before its silence on this label means anything."""
    if label.startswith("$"):
        return {"$"}
    kind, _, package = label.partition(" ")
    if UPSTREAM_PACKAGE.search(package_key(package)):
        return {kind}
    if is_relevant(package_key(package)):
        return {kind, "more than upstream"}
    return {kind, "every distribution" if kind == "[pip]" else "never whole"}


def differences(reports: Iterable[Tuple[str, SystemEnv]]) -> Dict[str, Dict[str, List[str]]]:
    """For each label that differs: the names of the reports by value, the most common value first."""
    groups: Dict[str, Dict[str, List[str]]] = {}
    lists_by_report = {}
    for name, env in reports:
        packages = Packages(env)
        lists_by_report[name] = whole_lists(env, packages)
        for label, value in comparable(env, packages).items():
            groups.setdefault(label, {}).setdefault(value, []).append(name)
    different = {}
    for label, by_value in groups.items():
        needed, silent = lists_needed(label), set(lists_by_report).difference(*by_value.values())
        absent = sorted(name for name in silent if needed <= lists_by_report[name])
        if absent:
            by_value["(not set)" if label.startswith("$") else "(not installed)"] = absent
        if len(by_value) > 1:
            different[label] = dict(sorted(by_value.items(), key=lambda group: -len(group[1])))
    return different


def without_labels(groups: Dict[str, T], patterns: Sequence[str]) -> Dict[str, T]:
    """A * stands for any text. Brackets are themselves, since labels have them."""
    ignored = "|".join(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".") for pattern in patterns)
    return {label: group for label, group in groups.items() if not re.fullmatch(ignored, label)}


def diff_text(groups: Dict[str, Dict[str, List[str]]]) -> str:
    lines = []
    for label, by_value in groups.items():
        lines.append(f"{label}:")
        sizes = [len(names) for names in by_value.values()]
        for value, names in itertools.islice(by_value.items(), 10):
            is_majority = len(names) > max(3, sizes[1])
            lines.append(f"  {f'{len(names)} reports' if is_majority else some(names, 10, ', ')}: {value}")
        if len(by_value) > 10:
            lines.append(f"  and {len(by_value) - 10} more values, which --json lists")
    return "\n".join(lines) or "No differences."


def diff_json(groups: Dict[str, Dict[str, List[str]]]) -> str:
    entries = [
        {"field": label, "values": [{"value": value, "reports": names} for value, names in by_value.items()]}
        for label, by_value in groups.items()
    ]
    return json.dumps({"schema": SCHEMA, "differences": entries}, indent=2)


# ---- Interface: upstream's names, for programs that were written against torch.utils.collect_env --------------

RunLambda = Callable[[Any], Tuple[int, str, str]]


def run(command: Union[str, Sequence[str]]) -> Tuple[int, str, str]:
    """Runs a command, through the shell if it is a string, for at most DEFAULT_TIMEOUT seconds."""
    result = Host().execute(command, "", os.environ, Terms(most_bytes=INPUT_LIMIT))
    if result.code is None:
        return 124 if result.at_fault else 127, result.out.strip(), result.err.strip() or result.problem
    return result.code, result.out.strip(), result.err.strip()


def run_and_read_all(run_lambda: RunLambda, command: Any) -> Optional[str]:
    code, out, _ = run_lambda(command)
    return None if code else out


def run_and_parse_first_match(run_lambda: RunLambda, command: Any, regex: str) -> Optional[str]:
    out = run_and_read_all(run_lambda, command)
    match = None if out is None else re.search(regex, out)
    return match.group(1) if match else None


class CallersHost(Host):
    """This machine, with its tools run by the caller's function."""

    def __init__(self, run_lambda: RunLambda) -> None:
        super().__init__()
        self.run_lambda = run_lambda

    def tool(self, name: str, *arguments: str, folders: Sequence[str] = ()) -> Result:
        program = name if self.which(name) else self.which(name, folders) or name
        code, out, err = self.run_lambda(" ".join([f'"{program}"' if " " in program else program, *arguments]))
        return Result(code, out, err, exit_problem(code))


def getter(field: str) -> Callable[[RunLambda], Optional[str]]:
    def get(run_lambda: RunLambda = run) -> Optional[str]:
        value = getattr(collect(Host() if run_lambda is run else CallersHost(run_lambda), Options(), only=field), field)
        return None if value in (None, "N/A") else str(value)

    return get


get_nvidia_driver_version = getter("nvidia_driver_version")
get_running_cuda_version = getter("cuda_runtime_version")
get_cudnn_version = getter("cudnn_version")
get_gpu_info = getter("nvidia_gpu_models")
get_cpu_info = getter("cpu_info")
get_os = getter("os")
get_gcc_version = getter("gcc_version")
get_clang_version = getter("clang_version")
get_cmake_version = getter("cmake_version")


def get_libc_version() -> Optional[str]:
    return collect(Host(), Options(), only="libc_version").libc_version


def get_python_platform() -> Optional[str]:
    return collect(Host(), Options(), only="python_platform").python_platform


def get_cachingallocator_config() -> Dict[str, str]:
    return dict(collect(Host(), Options(), only="caching_allocator_config").caching_allocator_config or {})


def get_cuda_module_loading_config() -> Optional[str]:
    return collect(Host(), Options(), only="cuda_module_loading").cuda_module_loading


def is_xnnpack_available() -> Optional[str]:
    return collect(Host(), Options(), only="is_xnnpack_available").is_xnnpack_available


def lines_with(patterns: Iterable[str], lines: Iterable[str]) -> str:
    return "\n".join(line for line in lines if any(pattern in line for pattern in patterns))


def get_pip_packages(
    run_lambda: RunLambda = run, patterns: Optional[Sequence[str]] = None
) -> Tuple[str, Optional[str]]:
    if patterns is None:
        return "pip3", getter("pip_packages")(run_lambda)
    survey = Survey(Host(), Options())
    dists = [dists[0] for _, dists in sorted(distributions(survey).items())]
    return "pip3", lines_with(patterns, ("==".join(name_and_version(survey.host, dist)) for dist in dists))


def get_conda_packages(run_lambda: RunLambda = run, patterns: Optional[Sequence[str]] = None) -> Optional[str]:
    if patterns is None:
        return getter("conda_packages")(run_lambda)
    rows = conda_records(Survey(Host(), Options()))
    return lines_with(patterns, (record.row for record in rows.values())) if rows else None


def module_names(names: Union[str, Sequence[str]]) -> List[str]:
    modules = [name.replace("-", "_") for name in ([names] if isinstance(names, str) else names)]
    for name in modules:
        if not re.fullmatch(r"\w+(\.\w+)*", name):
            raise ValueError(f"{name!r} is not the name of a module or a distribution")
    return unique(modules)


def ignoring(env: SystemEnv, ids: Union[str, Sequence[str]]) -> SystemEnv:
    ids = [ids] if isinstance(ids, str) else ids
    for name in ids:
        if name not in RULES:
            raise ValueError(f"{name!r} is not a finding; the ids are {joined(RULES)}")
    return env._replace(ignored_findings=tuple(sorted({*env.ignored_findings, *ids})))


def gpu_count(text: Union[str, int]) -> int:
    if not re.fullmatch(r"\d{1,6}", str(text)):
        raise ValueError("the number of GPUs must be a whole number, and not below 0")
    return int(text)


def wanting(env: SystemEnv, gpus: Optional[int]) -> SystemEnv:
    return env if gpus is None else env._replace(wanted_gpus=str(gpu_count(gpus)))


def seconds(text: Union[str, float]) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError("the timeout must be a positive number of seconds")
    return min(float(text), 1e6)


def host_for(timeout: Optional[float], test: bool) -> Host:
    if timeout is None:
        return Host(TEST_TIMEOUT if test else DEFAULT_TIMEOUT)
    return Host(seconds(timeout))


def get_env_info(
    *,
    package: Union[str, Sequence[str]] = (),
    ignore: Union[str, Sequence[str]] = (),
    no_import: bool = False,
    timeout: Optional[float] = None,
    verbose: bool = False,
    no_redact: bool = False,
    test: bool = False,
    explain: Optional[str] = None,
    gpus: Optional[int] = None,
) -> SystemEnv:
    """Describes this machine. The keywords are the command line's flags, but `explain` takes the text itself."""
    errors = None if explain is None else errors_in(blocks_outside(explain, []))
    options = Options(module_names(package), no_import, verbose, no_redact, test, errors)
    return wanting(ignoring(collect(host_for(timeout, test), options), ignore), gpus)


def get_pretty_env_info() -> str:
    return pretty_str(get_env_info())


def main() -> None:
    """Prints the report. `cli` is the one that reads flags and exits."""
    print(FIRST_LINE)
    print(get_pretty_env_info())


# ---- Interface of the command line


EXAMPLES = """examples:
  python collect_env.py                        the report, to paste into an issue
  python train.py 2>&1 | python collect_env.py --explain -
                                               the report, and what is behind that error
  python collect_env.py --test                 also run real work, on the GPU too
  python collect_env.py --check --gpus 8       fail a CI job on a broken install or a lost GPU
  python collect_env.py --from issue.txt       diagnose a report that someone sent
  python collect_env.py --diff good.json       what differs between it and this machine

exit codes: 0 report printed; 1 --check or --strict failed, or --diff found a difference;
            2 bad usage or file; 130 Ctrl-C"""


class UsageError(Exception):
    """Ends the run with one line and exit code 2."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        raise UsageError(f"{message} (see --help)")


def argument_parser() -> Parser:
    parser = Parser(
        prog="collect_env.py",
        description="Report this machine's PyTorch setup, and name what is wrong with it.",
        epilog=EXAMPLES,
        formatter_class=functools.partial(argparse.RawDescriptionHelpFormatter, width=100),
        allow_abbrev=False,
    )
    add = parser.add_argument
    formats, inputs = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
    add("--explain", metavar="FILE", help="also diagnose the errors in a log (- is stdin), and import their packages")
    add("--test", action="store_true", help="also run real work: it uses the GPU, and runs installed packages' code")
    formats.add_argument("--json", action="store_true", help="print JSON")
    formats.add_argument("--markdown", action="store_true", help="print Markdown: the findings, then the folded report")
    add("--check", action="store_true", help="exit 1 if there is a finding of severity error")
    add("--strict", action="store_true", help="exit 1 if there is any finding")
    add("--gpus", type=gpu_count, metavar="N", help="raise gpu-unavailable unless torch can use N GPUs")
    add("--ignore", action="append", default=[], metavar="ID", help="drop that finding or, with --diff, those labels")
    add("--package", action="append", default=[], metavar="NAME", help="also import and examine NAME; repeatable")
    add("--no-import", action="store_true", help="import nothing; report what files and tools can tell")
    add("--timeout", type=seconds, metavar="SECONDS", help="deadline for the run (default 60, or 300 with --test)")
    add("--verbose", action="store_true", help="add lscpu, torch's configuration, tracebacks and every distribution")
    add("--no-redact", action="store_true", help="keep paths and names as they are")
    add("--output", metavar="FILE", help="write there, atomically; {host} becomes the host name")
    inputs.add_argument("--from", dest="source", metavar="FILE", help="read a saved or pasted report (- is stdin)")
    inputs.add_argument("--diff", nargs="+", metavar="FILE", help="compare reports, or one report with this machine")
    add("--version", action="version", version=f"collect_env.py {__version__}")
    return parser


def clash_in(arguments: argparse.Namespace) -> str:
    reads_only = arguments.source is not None or len(arguments.diff or ()) > 1
    both_read_stdin = arguments.explain == arguments.source == "-"
    clashes = {
        "--package examines this machine, so it cannot go with saved reports": reads_only and arguments.package,
        "--test runs on this machine, so it cannot go with saved reports": reads_only and arguments.test,
        "--test imports torch, so it cannot go with --no-import": arguments.test and arguments.no_import,
        "--explain cannot go with --diff": arguments.explain is not None and arguments.diff,
        "--gpus cannot go with --diff": arguments.gpus is not None and arguments.diff,
        "--from reads the errors beside its report, so leave --explain out": both_read_stdin,
    }
    return first(words for words, holds in clashes.items() if holds)


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argument_parser()
    arguments = parser.parse_args(argv)
    try:
        arguments.package = module_names(arguments.package)
        ignoring(assemble({}), [] if arguments.diff else arguments.ignore)
    except ValueError as problem:
        parser.error(str(problem))
    if clash_in(arguments):
        parser.error(clash_in(arguments))
    return arguments


@contextlib.contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    """A file of the user's, or stdin. What goes wrong with it becomes one line."""
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            yield file
    except OSError as problem:
        raise UsageError(f"cannot read {path}: {problem.strerror}") from None
    except ValueError as problem:
        raise UsageError(f"{'standard input' if path == '-' else path} {problem}") from None


def strangers_redacted(env: SystemEnv) -> SystemEnv:
    """Our own reports were redacted as their author chose, but not the errors beside them. Nothing here is used."""
    redacted_env = made_safe(env, privacy_for(Identity(), set())) if env.given_errors or not is_ours(env) else env
    return env._replace(given_errors=redacted_env.given_errors) if is_ours(env) else redacted_env


def load_report(path: str, redact: bool) -> SystemEnv:
    with opened(path) as file:
        size = os.fstat(file.fileno()).st_size or INPUT_LIMIT  # a pipe has no size
        if size > INPUT_LIMIT:
            raise ReportError(OVER_THE_LIMIT)
        env = parse_report(decode_report(file.read(size + 1)))
    return strangers_redacted(env) if redact else env


def write_atomically(target: str, data: bytes) -> None:
    """Writes beside the target and renames, so that neither a failure nor a second writer leaves half a file."""
    temporary = os.path.join(os.path.dirname(target), f".collect_env.{os.urandom(6).hex()}")
    try:
        with open(temporary, "wb") as file:
            if os.path.exists(target):
                os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
            file.write(data)
        os.replace(temporary, target)
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)


def open_descriptor(path: str) -> Optional[int]:
    """The stream of ours that a path such as /dev/stdout leads to. Opening it anew would erase what it has."""
    numbered = find(r"\A/(?:dev|proc/self)/fd/(\d+)\Z", path)
    for descriptor in [int(numbered)] if numbered else [1, 2]:
        with contextlib.suppress(OSError):
            if os.path.isfile(path) and os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def save(path: str, text: str, host_name: str) -> None:
    named, data = path.replace("{host}", host_name), text.encode("utf-8", "replace")
    descriptor = open_descriptor(named)
    try:
        if named != path:  # the nodes of a cluster cannot agree on who makes the folder
            os.makedirs(os.path.dirname(named) or os.curdir, exist_ok=True)
        if descriptor is None and (os.path.isfile(named) or not os.path.exists(named)):
            write_atomically(os.path.realpath(named), data)
            return
        with open(named if descriptor is None else os.dup(descriptor), "wb") as stream:
            stream.write(data)
    except OSError as problem:
        raise UsageError(f"cannot write {named}: {problem.strerror}") from None


def emit(stream: Any, text: str) -> None:
    """Writes what the terminal can show, and escapes the rest."""
    if stream is not None:
        encoding = stream.encoding or "ascii"
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()


def tell(text: str) -> None:
    with contextlib.suppress(OSError):
        emit(sys.stderr, text)


@contextlib.contextmanager
def stopped_by_signals(stop: Callable[[], None], caught: List[int], is_guest: bool) -> Iterator[None]:
    """Tools run in sessions of their own, where these signals would never reach them. A guest leaves handlers alone."""

    def handle(number: int, _: object) -> None:
        caught.append(number)
        stop()

    optional = [getattr(signal, name) for name in ("SIGHUP", "SIGQUIT") if hasattr(signal, name)]
    stoppers = [signal.SIGINT, signal.SIGTERM, *(one for one in optional if signal.getsignal(one) != signal.SIG_IGN)]
    before = {} if is_guest else {number: signal.signal(number, handle) for number in stoppers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Progress:
    """One line on a terminal that says what is being waited for."""

    def __init__(self, host: Host) -> None:
        self.host, self.began, self.line = host, time.monotonic(), ""

    def show(self, text: str) -> None:
        if text != self.line:
            tell(f"\r{' ' * len(self.line)}\r{text}")
            self.line = text

    def tick(self) -> None:
        if time.monotonic() - self.began > 2 and sys.stderr and sys.stderr.isatty():
            running = joined(sorted(set(self.host.running.values())))
            self.show(f"Waiting for {running[:50] or 'files'} (Ctrl-C to stop)")


def options_of(arguments: argparse.Namespace, errors: Optional[Sequence[Failure]] = None) -> Options:
    flags = {name: getattr(arguments, name) for name in Options._fields if name in arguments}
    return Options(**flags, given_errors=errors)


def collect_watched(arguments: argparse.Namespace, errors: Optional[Sequence[Failure]] = None) -> Tuple[SystemEnv, int]:
    """Collects with a progress line on a terminal. Also returns the signal that cut it short, or 0."""
    host = host_for(arguments.timeout, arguments.test)
    progress, caught = Progress(host), [0]
    with contextlib.ExitStack() as stack:
        stack.callback(progress.show, "")
        stack.enter_context(stopped_by_signals(host.interrupt, caught, arguments.is_guest))
        return collect(host, options_of(arguments, errors), progress.tick), caught[-1]


def wants_colour() -> bool:
    understands = os.environ.get("TERM", "dumb") != "dumb" or "WT_SESSION" in os.environ
    return bool(sys.stdout and sys.stdout.isatty() and understands and not os.environ.get("NO_COLOR"))


def render(env: SystemEnv, arguments: argparse.Namespace) -> str:
    note = "" if arguments.source is None else READ_NOTE
    if arguments.json:
        return json_report(env, note)
    if arguments.markdown:
        return markdown_report(env, note)
    return with_first_line(env, text_report(env, arguments.output is None and wants_colour(), note))


def print_report(text: str) -> None:
    try:
        emit(sys.stdout, text)
    except OSError as problem:
        if problem.errno not in (errno.EPIPE, errno.EBADF, errno.EINVAL):  # nobody listens, which is no fault
            raise UsageError(f"cannot write the report: {problem.strerror}") from None


def log_blocks(file: BinaryIO) -> Iterator[str]:
    data = file.read(4)
    decoder = codecs.getincrementaldecoder(json.detect_encoding(data))("replace")
    while data:
        yield decoder.decode(data)
        data = file.read1(BLOCK)  # type: ignore[attr-defined]


def read_log(arguments: argparse.Namespace) -> Tuple[List[Failure], int]:
    """The errors, and the signal that cut the log short or 0. It ends the log's program, and a report still follows."""

    def stop_reading() -> None:
        raise KeyboardInterrupt

    reader, caught = LogReader(), [int(signal.SIGINT)]  # a guest gets the exception without our handler
    try:
        with stopped_by_signals(stop_reading, caught, arguments.is_guest), opened(arguments.explain) as file:
            reader.read(log_blocks(file))
    except KeyboardInterrupt:
        return reader.errors(), caught[-1]
    return reader.errors(), 0


class Outcome(NamedTuple):
    text: str
    has_failed: bool
    signal_number: int  # of the signal that cut the run short, or 0


def report_name(path: str, host: Host, no_redact: bool) -> str:
    """The host's name stays, since that is how a cluster's reports are told apart."""
    name = defused(one_line(path))
    if no_redact or not re.search(r"[/\\]", name):
        return name
    return scrubbed(name, [*home_redactions(identity_of(host, "", [])), *OTHERS_HOMES])


def compare(arguments: argparse.Namespace) -> Outcome:
    host = Host()
    names = [report_name(path, host, arguments.no_redact) for path in arguments.diff]
    counts = collections.Counter(names)
    names = [f"{name} (file {place})" if counts[name] > 1 else name for place, name in enumerate(names, 1)]
    # They are read one by one, so that ten thousand need no more memory than two.
    envs: Iterable[SystemEnv] = (load_report(path, not arguments.no_redact) for path in arguments.diff)
    caught = 0
    if len(names) == 1:
        saved = list(envs)
        env, caught = collect_watched(arguments)
        names, envs = [*names, "this machine"], [*saved, env]
    groups = without_labels(differences(zip(names, envs)), arguments.ignore)
    text = diff_json(groups) if arguments.json else diff_text(groups)
    return Outcome(fenced(text) if arguments.markdown else text, bool(groups), caught)


def saved_report(arguments: argparse.Namespace, errors: Optional[Sequence[Failure]]) -> SystemEnv:
    env = load_report(arguments.source, redact=False)
    if errors is not None:
        env = made_safe(env._replace(given_errors=[*(env.given_errors or ()), *errors]), Privacy())
    return env if arguments.no_redact else strangers_redacted(env)


def examine(arguments: argparse.Namespace) -> Outcome:
    errors, caught = (None, 0) if arguments.explain is None else read_log(arguments)
    if arguments.source is None:  # the deadline starts here, however long the log took
        env, caught_later = collect_watched(arguments, errors)
        caught = caught_later or caught
    else:
        env = saved_report(arguments, errors)
    env = wanting(ignoring(env, arguments.ignore), arguments.gpus)
    counts = {"error": arguments.check or arguments.strict, "warning": arguments.strict}
    has_failed = counts["error"] and any(counts.get(finding.severity) for finding in diagnose(env))
    return Outcome(render(env, arguments), has_failed, caught)


def run_command_line(argv: Sequence[str], is_guest: bool) -> int:
    arguments = parse_arguments(argv)
    arguments.is_guest = is_guest
    outcome = compare(arguments) if arguments.diff else examine(arguments)
    if arguments.output is None:
        print_report(outcome.text + "\n")
    else:
        save(arguments.output, outcome.text + "\n", Host().name)
    return 128 + outcome.signal_number if outcome.signal_number else int(outcome.has_failed)


def exit_code(argv: Sequence[str], is_guest: bool) -> int:
    try:
        return run_command_line(argv, is_guest)
    except UsageError as problem:
        tell(f"collect_env.py: {defused(one_line(problem, 1000))}\n")
        return 2
    except KeyboardInterrupt:
        return 130


def cli() -> None:
    """The entry point of the script and of the installed `collect-env`. It ends the process."""
    if sys.platform != "win32":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a tool that crashes must leave no file
    os._exit(exit_code(sys.argv[1:], is_guest=False))  # all is flushed, and a stuck probe must not hold up the exit


def run_as_guest(namespace: Dict[str, Any], before: Mapping[str, Any]) -> None:
    """Prints the report in somebody else's process, such as a notebook's, and leaves its variables as they were."""
    program, *flags = getattr(sys, "argv", None) or [""]
    if program not in ("-c", before.get("__file__")):  # this file was pasted, and the flags are the kernel's
        flags = []
    try:
        code = exit_code(flags, is_guest=True)
    finally:
        for name in namespace.keys() - before.keys():
            del namespace[name]
        namespace.update(before)
    if code:
        raise SystemExit(code)


if OWNS_PROCESS:
    cli()
elif __name__ == "__main__":
    run_as_guest(globals(), CALLERS_NAMES)
