#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Report this machine's PyTorch setup, and name what is wrong with it.

Run it with the Python that misbehaves: `python collect_env.py`. See --help for more.

It runs   this Python again, to import torch (and each --package) where a crash or a hang does no harm, and,
          where they exist: gcc, clang, cmake, cl, nvcc, nvidia-smi, rocminfo, xpu-smi, lscpu, sw_vers, sysctl,
          system_profiler, musl's loader and taskkill. On Windows it runs no tool from the working directory.
It reads  package metadata, library headers, /proc, /sys, a few files in /etc and an allow-list of variables.
It opens no network connection, writes no file but that of --output, takes no GPU memory and never runs a fix.
It removes your home directory, user and host names, GPU UUIDs and credentials from all that it prints.

The file reads in the order that data flows:

    machine -> Host -> probes -+-> SystemEnv -> rules -> text, Markdown, JSON or a diff
    saved report -> read-back -+
"""

import os
import sys


def is_same_file(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except (OSError, ValueError):
        return False


# A json.py in the working directory or beside this script must not stand in for the standard library's.
STARTUP_PATH = sys.path[:]
LOCAL_FOLDERS = (os.curdir, os.path.dirname(globals().get("__file__", "")))
sys.path[:] = [
    entry
    for entry in sys.path
    if os.path.exists(os.path.join(entry, "encodings"))  # the standard library itself always stays
    or not any(is_same_file(entry or os.curdir, folder) for folder in LOCAL_FOLDERS)
]

import argparse
import collections
import contextlib
import errno
import functools
import importlib.machinery
import itertools
import json
import locale
import marshal
import re
import selectors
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

if __name__ != "__main__":
    sys.path[:] = STARTUP_PATH

__version__ = "1.0.0"

# ---- Model: what a report holds, and the template that prints it ----------------------------------------------

SCHEMA = 1
DEFAULT_TIMEOUT = 60.0
MIB = 1 << 20
T = TypeVar("T")
Version = Tuple[int, ...]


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


env_info_fmt = """
PyTorch version: {torch_version}
Is debug build: {is_debug_build}
CUDA used to build PyTorch: {cuda_compiled_version}
ROCM used to build PyTorch: {hip_compiled_version}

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
ROCm SDK used to build PyTorch: {rocm_compiled_version}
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

CPU:
{cpu_info}

Versions of relevant libraries:
{pip_packages}
{conda_packages}
""".strip()

FIRST_LINE = "Collecting environment information..."
LABELS = {field: label for label, field in re.findall(r"^(.+):[ \n]\{(\w+)\}", env_info_fmt, re.M)}
NOT_CONDA, NO_REASON, NOT_IN_REPORT = "not a conda environment", "no reason given", "not in the report"


class Options(NamedTuple):
    package: Sequence[str] = ()
    no_import: bool = False
    verbose: bool = False
    no_redact: bool = False


class Missing(Exception):
    """Raised or returned in place of a value; its text is the reason."""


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


def internal_error(error: BaseException) -> str:
    return f"internal error: {type(error).__name__}: {one_line(error)}"


# ---- Host: the only code that touches the machine -------------------------------------------------------------

TOOL_ENCODINGS = ("utf-8", "oem", locale.getpreferredencoding(False))  # "oem" exists on Windows only


class Result(NamedTuple):
    code: Optional[int] = None  # None if it never started, or had to be killed
    out: str = ""
    err: str = ""
    problem: str = ""  # "" on success
    at_fault: bool = False  # the program itself failed, as opposed to being absent or denied its chance

    def complaint(self, name: str) -> str:
        words = one_line(" ".join((self.err.strip() or self.out.strip()).splitlines()[:3]), 200)
        return joined([f"{name} {self.problem or 'gave an unknown answer'}", words], ": ")


def decode(data: bytearray) -> str:
    for encoding in TOOL_ENCODINGS:
        with contextlib.suppress(UnicodeError, LookupError):
            return data.decode(encoding)
    return data.decode("utf-8", "replace")


def exit_problem(code: int) -> str:
    if code < 0:
        return "was killed by " + {known.value: known.name for known in signal.Signals}.get(-code, f"signal {-code}")
    if code > 0xFFFF:
        return f"died with status 0x{code:08X}"
    return f"exited with code {code}" if code else ""


def readable(pipes: Iterable[int], seconds: float) -> List[int]:
    """The pipes that have data or are closed. It needs no thread, since threads may have run out."""
    if sys.platform == "win32":
        ready = []
        for pipe in pipes:
            with contextlib.suppress(OSError):
                if not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(pipe))[0]:
                    continue
            ready.append(pipe)
        time.sleep(0 if ready else seconds / 5)
        return ready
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


class Host:
    """This machine, under one deadline. Tests hand the probes a described machine in its place."""

    def __init__(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.deadline = time.monotonic() + timeout
        self.timeout_text = f"timed out after {timeout:g} s"
        self.interrupted = False
        self.running: Dict[subprocess.Popen[bytes], str] = {}
        self.listings: Dict[str, Set[str]] = {}
        self.platform = get_platform()
        self.environ = dict(os.environ)
        self.executable, self.prefix, self.base_prefix = sys.executable or "", sys.prefix, sys.base_prefix
        self.python_version = f"{sys.version} ({sys.maxsize.bit_length() + 1}-bit runtime)"
        self.user_site = getattr(sys.modules.get("site"), "USER_SITE", None) or ""
        self.cwd = self.libc = ""
        with contextlib.suppress(OSError):
            self.cwd = os.getcwd()
        # Python puts the script's folder first on the path, which the user's own programs will not have.
        has_script_folder = not (sys.flags.isolated or getattr(sys.flags, "safe_path", False))
        script_path = STARTUP_PATH[1:] if has_script_folder else STARTUP_PATH
        path = script_path if __name__ == "__main__" else sys.path
        self.path = [os.path.join(self.cwd, entry) for entry in path if entry and isinstance(entry, str)]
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

    def time_left(self) -> float:
        return self.deadline - time.monotonic()

    def out_of_time(self) -> str:
        return "was interrupted" if self.interrupted else self.timeout_text

    def interrupt(self) -> None:
        self.interrupted, self.deadline = True, min(self.deadline, time.monotonic())

    def close(self) -> None:
        self.deadline = min(self.deadline, time.monotonic())
        for process in list(self.running):
            kill_tree(process)

    def execute(
        self,
        command: Union[str, Sequence[str]],
        label: str,
        env: Mapping[str, str],
        feed: bytes = b"",
        most: int = MIB // 2,
    ) -> Result:
        """Runs a program until it ends or time is up, and leaves none of its processes behind."""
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
            return self.drain(process, feed, most)
        finally:
            kill_tree(process)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
            del self.running[process]

    def drain(self, process: "subprocess.Popen[bytes]", feed: bytes, most: int) -> Result:
        """Keeps the start of stdout, where answers are, and the end of stderr, where last words are."""
        assert process.stdin and process.stdout and process.stderr
        with contextlib.suppress(OSError), process.stdin:
            process.stdin.write(feed)
        out, err = bytearray(), bytearray()
        with process.stdout, process.stderr:
            pipes = {process.stdout.fileno(): out, process.stderr.fileno(): err}
            while self.time_left() > 0 and len(out) <= most:
                ended = process.poll() is not None
                if ended:
                    kill_tree(process)  # a grandchild may still hold the pipes
                ready = readable(pipes, 0.05 if pipes and not ended else 0.001)
                if ended and not ready:
                    break
                for pipe in ready:
                    chunk = os.read(pipe, 65536)
                    pipes[pipe] += chunk
                    if not chunk:
                        del pipes[pipe]
                del err[: -most // 8]
        if len(out) > most:
            return Result(None, decode(out[: out.rfind(b"\n", 0, most // 8) + 1]), "", "printed too much", True)
        code = process.poll()
        problem = self.out_of_time() if code is None else exit_problem(code)
        return Result(code, decode(out), decode(err), problem, bool(problem) and not self.interrupted)

    def which(self, name: str, folders: Sequence[str] = ()) -> str:
        """Looks on PATH and then in `folders`. Relative entries are left out: they mean the working directory."""
        suffixes = (".exe", ".bat", ".cmd") if self.platform == "win32" else ("",)
        for folder in [*self.environ.get("PATH", os.defpath).split(os.pathsep), *folders]:
            for suffix in suffixes:
                path = os.path.join(folder.strip('"'), name + suffix)
                if os.path.isabs(path) and self.is_program(path):
                    return path
        return ""

    def tool(self, name: str, *arguments: str, folders: Sequence[str] = ()) -> Result:
        path = self.which(name, folders)
        if not path:
            return Result(problem="not found")
        env = dict(self.environ, LC_ALL="C", PYTHONDONTWRITEBYTECODE="1", NoDefaultCurrentDirectoryInExePath="1")
        return self.execute([path, *arguments], os.path.basename(name), env)

    def child(self, job: Dict[str, Any], env: Mapping[str, str]) -> Result:
        """Runs `child_main` in a new Python. It travels as bytecode because `python -` has no file to name."""
        flags = {"-B": True, "-E": sys.flags.ignore_environment, "-s": sys.flags.no_user_site, "-S": sys.flags.no_site}
        start = "import marshal,sys; code, job = marshal.load(sys.stdin.buffer); type(lambda: 0)(code, globals())(job)"
        command = [self.executable, *(flag for flag in flags if flags[flag]), "-c", start]
        feed = marshal.dumps((child_main.__code__, dict(job, deadline=time.time() + self.time_left())))
        return self.execute(command, f"import {job['package'] or 'torch'}", dict(env, CUDA_CACHE_DISABLE="1"), feed)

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
        return self.stat(os.path.join(*parts)) is not None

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
        for finder in sys.meta_path:
            with contextlib.suppress(Exception):
                spec = None if "PathFinder" in repr(finder) else finder.find_spec(name, None)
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
            for key, name in (
                (r"SOFTWARE\Microsoft\Windows NT\CurrentVersion", "ProductName"),
                (r"HARDWARE\DESCRIPTION\System\CentralProcessor\0", "ProcessorNameString"),
            ):
                with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as opened:
                    facts[name] = winreg.QueryValueEx(opened, name)[0]
        return facts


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


# ---- Child: import torch in another process, and stream the answers back --------------------------------------


def child_main(job: Dict[str, Any]) -> None:
    """Runs in the child, and sees nothing else of this file. No call here creates a GPU context."""
    import sys

    sys.path[:] = job["path"]
    import contextlib
    import faulthandler
    import functools
    import gc
    import importlib
    import json
    import os
    import time
    import traceback
    import warnings

    gc.disable()  # collections take a good part of torch's import time
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever torch prints is not an answer
    with contextlib.suppress(Exception):
        import resource
        import signal

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.alarm(int(job["deadline"] - time.time()) + 3)  # in case the parent is killed outright
    with contextlib.suppress(Exception):
        faulthandler.enable()
        faulthandler.dump_traceback_later(job["deadline"] - time.time() - 0.2)

    def ask(stage: str, question: "Callable[[], Any]") -> "Any":
        """Announces the stage first, so that the parent knows which one crashed or hung."""
        print("\n@@" + json.dumps({"stage": stage}), file=channel, flush=True)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                reply = {"value": question()}
            except BaseException as error:
                trace = traceback.format_exception(type(error), error, error.__traceback__)
                reply = {"error": f"{type(error).__name__}: {error}"[:20000], "trace": "".join(trace)[:100000]}
        reply.update(stage=stage, warnings=[str(warning.message)[:2000] for warning in caught[:20]])
        print("\n@@" + json.dumps(reply, default=str), file=channel, flush=True)
        return reply.get("value")

    def import_torch() -> "Dict[str, Any]":
        module = importlib.import_module("torch")
        built = getattr(module, "version", None)
        facts = {name: getattr(built, name) for name in job["version_names"] if hasattr(built, name)}
        return dict(facts, __version__=str(module.__version__), __file__=module.__file__)

    def call(path: str, default: "Any" = None) -> "Any":
        """What `torch.<path>` holds or returns; `default` if this torch is too old to have it."""
        target: Any = sys.modules["torch"]
        for name in path.split("."):
            target = getattr(target, name, None)
        return default if target is None else target() if callable(target) else target

    def devices(backend: "Any") -> "List[Dict[str, Any]]":
        names = ("name", "major", "minor", "total_memory", "gcnArchName", "driver_version")
        found = [backend.get_device_properties(index) for index in range(backend.device_count())]
        return [{name: getattr(device, name, None) for name in names} for device in found]

    def xnnpack() -> "Any":
        with contextlib.suppress(ImportError):
            importlib.import_module("torch.backends.xnnpack")
        return call("backends.xnnpack.enabled")

    def load(name: str, library: str) -> None:
        """Loading the library alone is quick, and shows the loader's error, which the package may hide."""
        import ctypes

        if not library:
            importlib.import_module(name)
            return
        try:
            ctypes.CDLL(library)
        except OSError:
            with contextlib.suppress(Exception):
                importlib.import_module(name)  # it may know where the library's dependencies are
            ctypes.CDLL(library)

    def mapped_libraries() -> "List[str]":
        with open("/proc/self/maps", errors="replace") as maps:
            return sorted({line[line.find("/") :].strip() for line in maps if ".so" in line})

    def question_torch(torch: "Any", is_gpu_build: bool) -> None:
        ask("xnnpack", xnnpack)
        ask("abi", lambda: call("_C._GLIBCXX_USE_CXX11_ABI"))
        ask("magma", lambda: call("cuda.has_magma"))
        # From here on the driver is involved, and may crash or hang.
        ask("__config__.show()", lambda: call("__config__.show") or call("_C._show_config"))
        if is_gpu_build:
            ask("archs", lambda: call("_C._cuda_getArchFlags") or " ".join(call("cuda.get_arch_list", [])))
            ask("nccl", lambda: call("cuda.nccl.version"))
        if ask("cuda.is_available()", lambda: bool(torch.cuda.is_available())):
            ask("cuda.get_device_properties()", lambda: devices(torch.cuda))
        elif is_gpu_build:
            ask("cuda.init()", lambda: call("cuda.init"))  # raises the reason
        ask("module loading", lambda: os.environ.get("CUDA_MODULE_LOADING", ""))
        if is_gpu_build and not ask("backends.cudnn.version()", lambda: call("backends.cudnn.version")):
            ask("cudnn again", lambda: call("backends.cudnn.version"))  # only the first call raises on a mismatch
        if ask("xpu.is_available()", lambda: bool(call("xpu.is_available"))):
            ask("xpu.get_device_properties()", lambda: devices(torch.xpu))
        ask("backends.mps.is_available()", lambda: bool(call("backends.mps.is_available")))
        ask("mapped", mapped_libraries)
        for name, library in job["libraries"].items():
            ask(f"load {name}", functools.partial(load, name, library))

    def paddle_backend(paddle: "Any") -> str:
        for backend in ("ROCm", "CUDA", "XPU", "NPU"):  # ROCm first: its builds also say yes to CUDA
            for owner in (paddle, getattr(paddle, "device", None)):
                if getattr(owner, f"is_compiled_with_{backend.lower()}", bool)():
                    return backend
        custom = getattr(getattr(paddle, "device", None), "is_compiled_with_custom_device", None)
        return "NPU" if custom and custom("npu") else "CPU"

    sys.path[:0] = job["checkout"]
    built = ask("import", import_torch) if job["torch"] else None
    package = job["package"]
    if package:
        if not built and (job["torch"] or job["shadow"]):  # the package must not run a torch.py in its place
            sys.modules["torch"] = None  # type: ignore[assignment]
        sys.path.insert(0, job["cwd"])
        ask("package", lambda: str(getattr(importlib.import_module(package), "__version__", "")))
        if package == "paddle" and package in sys.modules:
            ask("paddle", lambda: paddle_backend(sys.modules[package]))
    elif built:
        question_torch(sys.modules["torch"], bool(built.get("cuda") or built.get("hip")))
    os._exit(0)  # tearing torch down is slow, and may hang


class Answers:
    """What a child replied, by stage. A stage that it never reached has `reason` in place of a value."""

    def __init__(self, reason: str, result: Optional[Result] = None) -> None:
        self.reason = reason
        self.replies: Dict[str, Dict[str, Any]] = {}
        self.timed_out = False
        if result:
            self.read(result)

    def read(self, result: Result) -> None:
        stage = "import"
        for line in re.findall(r"^@@(\{.*\})", result.out, re.M):
            with contextlib.suppress(ValueError, KeyError, RecursionError):
                reply = json.loads(line)
                stage = str(reply["stage"])
                if "warnings" in reply:
                    self.replies[stage] = reply
        if stage not in self.replies and (result.at_fault or result.code == 0):
            self.timed_out = result.code is None
            self.replies[stage] = {"error": last_words(result), "trace": result.err}
            self.reason = f"not reached: {stage_name(stage)} failed"
        elif result.problem:
            self.reason = f"the import {result.problem}"
        if self.error("import"):
            self.reason = "import torch failed"

    def error(self, stage: str) -> str:
        return one_line(self.replies.get(stage, {}).get("error", ""))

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

    def failures(self) -> List[str]:
        """The stages that show torch to be hurt. It is no injury to be old, or to have no GPU."""
        stages = [stage for stage in self.replies if stage.endswith("()") and stage != "cuda.init()"]
        hurt = [stage for stage in stages if self.error(stage) and not self.error(stage).startswith("AttributeError")]
        return ["import"] if self.error("import") else hurt


def stage_name(stage: str) -> str:
    return f"torch.{stage}" if stage.endswith("()") else f"the step '{stage}'"


def last_words(result: Result) -> str:
    """How a child ended, where faulthandler says that it was, and what it printed last."""
    said, *dump = re.split(r"Fatal Python error: |Windows fatal exception: |Timeout \(\d", result.err, maxsplit=1)
    last_thread = re.split(r"[Tt]hread 0x", "".join(dump))[-1]
    frames = re.findall(r'^  File "([^<"\n]+)", line (\d+)', last_thread, re.M)
    places = [f"at {path}:{line}" for path, line in frames if not re.search("ctypes|importlib", path)]
    words = " ".join([line for line in said.splitlines() if line.strip()][-3:])
    ending = joined(["the process", result.problem or "exited early", *places[:1]], " ")
    return joined([ending, one_line(words, 300)], ": ")


# ---- Probes: each asks the Host about one thing, and hands the text to a pure parser --------------------------

Facts = Dict[str, Any]  # field: its value, or a Missing
Probe = Callable[["Survey"], Facts]
PROBES: Dict[Probe, List[str]] = {}


class Survey:
    """One run of the probes. `need` shares a source, such as the child's answers, among all who use it."""

    def __init__(self, host: Host, options: Options) -> None:
        self.host, self.options = host, options
        self.tasks: Dict[object, Task[Any]] = {}

    def task(self, source: Callable[..., T], *arguments: str) -> Task[T]:
        return self.tasks.setdefault((source, arguments), Task(source, self, *arguments))

    def need(self, source: Callable[..., T], *arguments: str) -> T:
        return self.task(source, *arguments).result()


def probe(fields: str) -> Callable[[Probe], Probe]:
    """Registers a probe for these fields, which are all that is lost if it fails."""

    def register(function: Probe) -> Probe:
        PROBES[function] = fields.split()
        return function

    return register


def key_values(text: str, separator: str = ":") -> Dict[str, str]:
    """The first value of each key, from lines of `key: value`."""
    pairs = (line.partition(separator) for line in reversed(text.splitlines()))
    return {key.strip(): value.strip() for key, found, value in pairs if found}


# ---- Probes of the system: OS, compilers, CPU and variables

VERSION_TOOLS = {
    "gcc_version": (("gcc", "--version"), r"^\S+ (\(.{1,200}\) \d.{0,200})"),
    "clang_version": (("clang", "--version"), r"clang version (\d.{0,200})"),
    "cmake_version": (("cmake", "--version"), r"^cmake\d? (version \d.{0,200})"),
    "msvc_version": (("cl",), r"C/C\+\+\D{0,80}(\d\d\.\d+\.[\d.]+)"),
}
CONTAINER_FILES = ("/.dockerenv", "/run/.containerenv", "/.singularity.d")
CONTAINER_VARIABLES = ("container", "KUBERNETES_SERVICE_HOST", "APPTAINER_CONTAINER", "SINGULARITY_CONTAINER")
CPU_FEATURES = "avx avx2 avx_vnni avx512f avx512_vnni avx512_bf16 avx512_fp16 amx_tile asimd sve sve2 bf16 i8mm vxe"
STEERING_VARIABLE = (
    r"(CUDA|CUDNN|CUBLAS|NCCL|NVIDIA|TORCH|TORCHINDUCTOR|TORCHDYNAMO|PYTORCH|TRITON|GLOO|HIP|HSA|ROCR|ROCM|RCCL|MIOPEN"
    r"|OMP|KMP|MKL|OPENBLAS|ONEDNN|ONEAPI|SYCL|ZE|ATEN|DYLD|VLLM)_(?!REQUIRE_)\w+"
    r"|LD_LIBRARY_PATH|LD_PRELOAD|PYTHON(PATH|HOME|USERBASE|NOUSERSITE)|GPU_DEVICE_ORDINAL|CC|CXX"
)
SECRET_NAME = r"(?i)KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH|COOKIE|PRIVATE|SIGNATURE|_(PASS|PWD|PAT|JWT)(_|$)"


def tool_version(host: Host, command: Sequence[str], pattern: str) -> Union[str, Missing]:
    result = host.tool(*command)
    name = os.path.basename(command[0])
    version = "" if result.code else find(pattern, result.out + "\n" + result.err)
    if not version and name == "gcc" and re.search("(clang|LLVM) version", result.out):
        return Missing("gcc is Clang under another name")
    return version or Missing(result.complaint(name))


def probe_compiler(field: str, survey: Survey) -> Facts:
    applies = field != "msvc_version" or survey.host.platform == "win32"
    return {field: tool_version(survey.host, *VERSION_TOOLS[field]) if applies else "N/A"}


PROBES.update({functools.partial(probe_compiler, field): [field] for field in VERSION_TOOLS})


def linux_system(host: Host) -> Facts:
    release = key_values(host.read("/etc/os-release") or host.read("/usr/lib/os-release"), "=")
    name = (release.get("PRETTY_NAME") or release.get("NAME", "")).strip("\"'")
    libc = host.libc.replace(" ", "-")
    musl = "" if libc else find(r"^Version (\d\S*)", host.tool(f"/lib/ld-musl-{host.machine}.so.1").err)
    return {
        "os": f"{name or host.read('/etc/redhat-release').strip() or 'Linux'} ({host.machine})",
        "libc_version": libc or (f"musl-{musl}" if musl else Missing("neither glibc nor musl")),
        "python_platform": f"Linux-{host.kernel}-{host.machine}" + (f"-with-{libc.replace('-', '')}" if libc else ""),
    }


def windows_system(host: Host) -> Facts:
    windows = host.windows()
    name, version = windows.get("ProductName", "Windows"), windows["version"]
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


def surroundings(survey: Survey) -> str:
    host = survey.host
    in_container = (
        any(host.exists(path) for path in CONTAINER_FILES)
        or any(name in host.environ for name in CONTAINER_VARIABLES)
        or re.search(r"/(docker|kubepods|lxc|libpod)", host.read("/proc/1/cgroup"))
    )
    places = ["container"] if in_container and host.platform == "linux" else []
    if "microsoft" in host.kernel.lower():
        places.append("WSL 2" if "standard" in host.kernel else "WSL")
    if host.exists("/etc/nv_tegra_release"):
        release = re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", host.read("/etc/nv_tegra_release"))
        places.append(f"Jetson (L4T {dotted(release.groups())})" if release else "Jetson")
    return " on ".join(places)


@probe("runs_in")
def probe_surroundings(survey: Survey) -> Facts:
    return {"runs_in": survey.need(surroundings) or "N/A"}


def cgroup_limit(host: Host, controller: str, *files: str) -> float:
    """The tightest limit that these files set, in this process's cgroup or above; for a CPU, quota over period."""
    limit = float("inf")
    for controllers, path in re.findall(r"^\d+:([^:\n]*):(/.*)", host.read("/proc/self/cgroup", 8192), re.M):
        if controllers and controller not in controllers.split(","):
            continue
        parts = path.rstrip("/").split("/")
        for depth in range(1, len(parts) + 1):
            folder = joined(["/sys/fs/cgroup", controllers, *parts[:depth]], "/")
            words = " ".join(host.read(f"{folder}/{name}") for name in files).split()
            if words and all(numbers(word) > (0,) for word in words):
                limit = min(limit, float(words[0]) / float(words[1] if words[1:] else 1))
    return limit


def parse_cpu(text: str) -> Dict[str, str]:
    """Reads lscpu or /proc/cpuinfo. A CPU may mix several kinds of core."""
    text = text.replace("\uff1a", ":")
    models = re.findall(r"^[ \t]*(?:[Mm]odel name|Modellname|\u578b\u53f7\u540d\u79f0|cpu)[ \t]*:(.*)", text, re.M)
    values = key_values(text)
    return {
        "model": " + ".join(dict.fromkeys(one_line(model) for model in models if model.strip(" \t\r-"))),
        "count": values.get("CPU(s)") or values.get("CPU", ""),
        "socket": values.get("Socket(s)", ""),
        "NUMA node": values.get("NUMA node(s)", ""),
        "flags": values.get("Flags") or values.get("flags") or values.get("Features", ""),
    }


def linux_cpu(host: Host) -> Dict[str, str]:
    lscpu = host.tool("lscpu")
    cpu = parse_cpu(host.read("/proc/cpuinfo", 16384))
    cpu.update({key: value for key, value in parse_cpu(lscpu.out).items() if value and not lscpu.code})
    total = int(find(r"^MemTotal: +(\d{1,15}) kB", host.read("/proc/meminfo")) or 0) * 1024
    limit = cgroup_limit(host, "memory", "memory.max", "memory.limit_in_bytes")
    shared = host.capacity("/dev/shm")
    memory = [
        size_text(total) + (f" ({size_text(limit)} usable)" if limit < total else "") if total else "",
        f"/dev/shm {size_text(shared)}" if shared else "",
    ]
    return dict(cpu, memory=joined(memory), reason=lscpu.complaint("lscpu") if lscpu.problem else "", lscpu=lscpu.out)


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
    model, memory = one_line(windows.get("ProcessorNameString", "")), windows["memory"]
    return {"model": model, "flags": " ".join(windows["features"]), "memory": size_text(memory) if memory else ""}


@probe("cpu_info")
def probe_cpu(survey: Survey) -> Facts:
    host = survey.host
    cpu = {"darwin": mac_cpu, "win32": windows_cpu}.get(host.platform, linux_cpu)(host)
    usable = min(host.usable_cpus, cgroup_limit(host, "cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
    counts = [f"{dotted(numbers(cpu.get('count'))) or host.cpu_count} ({round(usable, 1):g} usable)"]
    for unit in ("socket", "NUMA node"):
        counts += [counted(count, unit) for count in numbers(cpu.get(unit))]
    flags = cpu["flags"].split()
    features = " ".join(name for name in CPU_FEATURES.split() if name in flags) or ("none" if flags else "")
    lines = {"Model name": cpu["model"], "CPU(s)": joined(counts), "Features": features, "Memory": cpu["memory"]}
    unknown = f"Could not collect ({cpu.get('reason') or 'the system does not say'})"
    return {
        "cpu_info": "\n".join(f"{label}: {value or unknown}" for label, value in lines.items()),
        "details": [("lscpu", cpu.get("lscpu", ""))],
    }


@probe("python_version python_executable environment_variables caching_allocator_config")
def probe_process(survey: Survey) -> Facts:
    host = survey.host
    own = [package.split(".")[0].upper() + r"_\w+" for package in survey.options.package]
    wanted = "|".join([STEERING_VARIABLE, *own])
    variables = {name: host.environ[name] for name in sorted(host.environ) if re.fullmatch(wanted, name)}
    allocator = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF")
    return {
        "python_version": host.python_version,
        "python_executable": host.executable or Missing("Python does not know its own path"),
        "environment_variables": variables,
        "caching_allocator_config": {name: variables[name] for name in allocator if variables.get(name)},
    }


# ---- Probes of packages: what is installed, and what installs more

UPSTREAM_PACKAGE = re.compile(
    r"torch|onnx|(^|-)(lib)?(triton|cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|nvjitlink|nvtx)"
    r"|(^|-)(lib)?(numpy|optree|mypy|flake8|(one)?mkl|tbb(4py)?|umf|tcmlib|impi|oneccl|dpcpp|magma|cudatoolkit)(-|$)"
    r"|(^|-)cuda-(cudart|cupti|libraries|opencl|nvrtc|runtime)|^intel-(cmplr|opencl|sycl|openmp|pti)|^(lib)?blas$"
)
ADDED_PACKAGE = re.compile(
    r"^(nvidia|rocm|amd|amdsmi|pillow|opencv|transformers|accelerate|vllm|flash-attn|flashinfer|xformers|deepspeed"
    r"|bitsandbytes|detectron2|mmcv|cuda-toolkit|cuda-version|cpuonly)(-|$)|^paddle"
)


def is_relevant(key: str) -> bool:
    return bool(UPSTREAM_PACKAGE.search(key) or ADDED_PACKAGE.search(key))


def distributions(survey: Survey) -> Dict[str, List[str]]:
    """The metadata folders of each distribution, from the first place on the path that has it."""
    found: Dict[str, List[str]] = {}
    for folder in survey.host.path:
        here = collections.defaultdict(list)
        for name in sorted(survey.host.entries(folder)):
            owner = os.path.basename(folder) if name == "EGG-INFO" else name
            if owner.endswith((".dist-info", ".egg-info", ".egg")) and name[0] != "~" and not name.endswith(".egg"):
                here[package_key(re.split(r"-\d", owner.rpartition(".")[0])[0])].append(os.path.join(folder, name))
        found = {**here, **found}
    return found


def metadata(host: Host, dist: str, most: int = MIB) -> str:
    paths = (os.path.join(dist, "METADATA"), os.path.join(dist, "PKG-INFO"), dist)
    return next(filter(None, (host.read(path, most) for path in paths)), "").replace("\r", "").split("\n\n")[0]


def name_and_version(host: Host, dist: str) -> Tuple[str, str]:
    """From the metadata, or from the folder's name where that is damaged."""
    head, stem = metadata(host, dist, 4096), os.path.basename(dist).rpartition(".")[0]
    name = find(r"^Name: *([\w.-]{1,200}) *$", head) or find(r"\A([\w.]+)", stem)
    return name, find(r"^Version: *([\w.!+-]{1,200})", head) or find(r"-(\d[\w.!+]*)", stem) or "unknown"


@probe("pip_packages")
def probe_pip_packages(survey: Survey) -> Facts:
    asked = {package_key(name) for name in survey.options.package}
    found = survey.need(distributions)
    dists = [dist for key in sorted(found) if key in asked or is_relevant(key) for dist in found[key]]
    return {"pip_packages": "\n".join(dict.fromkeys("==".join(name_and_version(survey.host, dist)) for dist in dists))}


def conda_records(survey: Survey) -> Dict[str, str]:
    """Rows as `conda list` has them, by name. A record can run to megabytes, so only its head is read."""
    folder, rows = os.path.join(survey.host.prefix, "conda-meta"), {}
    for file in survey.host.listdir(folder):
        match = re.fullmatch(r"(\S+)-([^\s-]+)-([^\s-]+)\.json", file)
        if match:
            rows[match.group(1)] = " ".join(match.groups())
        if match and is_relevant(package_key(match.group(1))):
            channel = find(r'"channel": *"([^"\s]+)"', survey.host.read(os.path.join(folder, file), 32768))
            channel = re.sub(r"/(noarch|(linux|osx|win)-\w+)$", "", channel.rstrip("/"))
            rows[match.group(1)] += " " + re.sub(r"^https?://[^/]+/(t/[^/]+/)?", "", channel)
    return rows


@probe("conda_packages")
def probe_conda_packages(survey: Survey) -> Facts:
    rows = survey.need(conda_records)
    relevant = "\n".join(rows[name].strip() for name in sorted(rows) if is_relevant(package_key(name)))
    return {"conda_packages": relevant if rows else Missing(NOT_CONDA)}


def environment_of(host: Host, python: str) -> str:
    """Equal for two interpreters that see the same packages. A venv's is a mere link to its base."""
    prefix = os.path.dirname(os.path.dirname(python))
    return host.real(prefix if host.exists(prefix, "pyvenv.cfg") else python)


@probe("python_command installer")
def probe_installer(survey: Survey) -> Facts:
    """How to name this interpreter in a fix, and what installs into it."""
    host, dists = survey.host, survey.need(distributions)
    own = environment_of(host, host.executable)
    names = [name for name in ("python", "python3") if environment_of(host, host.which(name)) == own]
    by_uv = find(r"^(uv) *=", host.read(os.path.join(host.prefix, "pyvenv.cfg"))) or any(
        host.read(os.path.join(dist, "INSTALLER")).strip() == "uv" for dist in dists.get("torch", [])
    )
    if host.prefix == host.base_prefix and any(host.exists(folder, "EXTERNALLY-MANAGED") for folder in host.path):
        installer = "system"
    elif "pip" in dists:
        installer = "uv" if by_uv and host.which("uv") else "pip"
    else:
        installer = "uv" if by_uv or host.which("uv") else "ensurepip"
    clues = []
    pip = "" if survey.need(locate_torch).copies else host.which("pip") or host.which("pip3")
    # A script names its Python at the top, and a Windows launcher near its end. A shim names none.
    other = find(r"""(?:#!|exec'? )"?((?:/|[A-Za-z]:\\)[^\n"]{0,500}?python[\d.]*t?(?:\.exe)?)["\s]""", host.read(pip))
    if other and "/env " not in other and environment_of(host, other) != own:
        clues.append(Clue("other-pip", f"the pip on PATH installs into {other}"))
    return {"python_command": names[0] if names else host.executable, "installer": installer, "clues": clues}


# ---- Probes of torch: where it is, whether it imports, and how it was built

VERSION_NAMES = ("debug", "cuda", "hip", "rocm", "xpu", "git_version")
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


def find_modules(host: Host, name: str, folders: Iterable[str]) -> List[str]:
    """What `import name` could get, in order, without running any of it."""
    found: Dict[str, str] = {}
    suffixes = importlib.machinery.all_suffixes()
    for folder in folders:
        entries, base = host.entries(folder), os.path.join(folder, name)
        files = [base + suffix for suffix in suffixes if name + suffix in entries]
        if name in entries and any(host.exists(base, "__init__" + suffix) for suffix in suffixes):
            found.setdefault(host.real(base), base)
        elif files:
            found.setdefault(host.real(files[0]), files[0])
    return list(found.values())


def find_module(host: Host, name: str, folders: Iterable[str]) -> str:
    return joined(find_modules(host, name, folders)[:1])


def is_built_torch(host: Host, folder: str) -> bool:
    files = host.listdir(folder) + host.listdir(os.path.join(folder, "lib"))
    return "version.py" in files and any(re.match(r"(_C\.|(lib)?torch).*(so|pyd|dll|dylib)$", name) for name in files)


def locate_torch(survey: Survey) -> TorchPlace:
    host = survey.host
    path = sorted(host.path, key=lambda folder: host.real(folder) == host.real(host.cwd))
    local = find_modules(host, "torch", [host.cwd])
    if local and is_built_torch(host, local[0]):
        return TorchPlace(local, "", path, [host.cwd])
    found = find_modules(host, "torch", path) or list(filter(None, [host.hooked_module("torch")]))
    elsewhere = [one for one in found if host.real(one) not in map(host.real, local)]
    # A package is preferred to a lone torch.py, and one in the working directory counts only if it is the only one.
    copies = list(filter(host.is_folder, elsewhere)) or list(filter(host.is_folder, found)) or elsewhere
    ahead = local + found[: found.index(copies[0])] if copies else local
    shadows = [one for one in ahead if host.real(one) not in map(host.real, copies[:1])]
    path.sort(key=lambda folder: folder in map(os.path.dirname, shadows))
    return TorchPlace(copies, shadows[0] if shadows else "", path, [])


def parse_assignments(text: str) -> Dict[str, Optional[str]]:
    """The plain constants of a generated version.py, which is read and never run."""
    pattern = r"""^(\w+)(?: *:[^=\n]+| *)= *(?:['"]([^'"\n]*)['"]|(None|True|False)\b)"""
    return {name: None if word == "None" else word or quoted for name, quoted, word in re.findall(pattern, text, re.M)}


def version_file(host: Host, folder: str) -> Dict[str, Optional[str]]:
    paths = (os.path.join(folder, "version.py"), os.path.join(folder, "version", "__init__.py"))
    return parse_assignments(host.read(paths[0], 65536) or host.read(paths[1], 65536))


def version_on_disk(host: Host, folder: str) -> str:
    return version_file(host, folder).get("__version__") or ""


def ask_child(survey: Survey, package: str = "", env: Optional[Mapping[str, str]] = None) -> Answers:
    host, place = survey.host, survey.need(locate_torch)
    if survey.options.no_import or not (place.copies or package):
        return Answers("--no-import" if survey.options.no_import else "torch is not installed")
    job = {
        "path": place.path,
        "checkout": place.checkout,
        "cwd": host.cwd,
        "package": package,
        "torch": bool(place.copies) and package != "paddle",
        "shadow": place.shadow,
        "version_names": VERSION_NAMES,
        "libraries": {} if package else survey.need(core_libraries),
    }
    return Answers("not asked", host.child(job, host.environ if env is None else env))


def torch_build(survey: Survey) -> Dict[str, Any]:
    """What torch.version holds: from the import, or else from the file."""
    copies = survey.need(locate_torch).copies
    return {**version_file(survey.host, copies[0]), **(survey.need(ask_child).value("import") or {})} if copies else {}


def unpack_version(number: int, wide_from: int) -> str:
    """cuDNN and NCCL pack a version into one number. From `wide_from` on, its minor has two digits."""
    scale = 10000 if number >= wide_from else 1000
    return dotted([number // scale, number % scale // 100, number % 100])


def decode_cudnn(number: int) -> str:
    return unpack_version(number, wide_from=90000)


def repair_cudnn(printed: str) -> str:
    """torch prints cuDNN 9 by the formula for 8 (90.1 for 9.1.0), and once printed 7 by CUDA's (7.10.2 for 7.1.2)."""
    major, minor, patch = (*numbers(printed[6:]), 0, 0, 0)[:3]
    if printed.startswith("CudNN") or major >= 90:
        return decode_cudnn(major * 1000 + minor * (10 if printed.startswith("CudNN") else 100) + patch)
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


def torch_config(survey: Survey) -> Dict[str, str]:
    text = survey.need(ask_child).value("__config__.show()")
    return collections.defaultdict(str, parse_config(str(text)) if text else {})


def is_on(switch: str) -> bool:
    return switch.upper() in ("1", "ON", "TRUE", "YES")


def loaded_and_built(loaded: str, built: str) -> str:
    return f"{loaded} (built with {built})" if loaded and built and loaded != built else loaded or built


def torch_probe(fields: str) -> Callable[[Probe], Probe]:
    """Registers a probe whose fields are all N/A where there is no torch."""

    def register(function: Probe) -> Probe:
        def guarded(survey: Survey) -> Facts:
            return function(survey) if survey.need(locate_torch).copies else dict.fromkeys(fields.split(), "N/A")

        return probe(fields)(guarded)

    return register


@probe("torch_location torch_import")
def probe_import(survey: Survey) -> Facts:
    copies, answers = survey.need(locate_torch).copies, survey.need(ask_child)
    if not copies:
        leftovers = [os.path.join(entry, "torch") for entry in survey.host.path if survey.host.exists(entry, "torch")]
        note = f" ({leftovers[0]} is a leftover folder)" if leftovers else ""
        return {"torch_location": "N/A", "torch_import": "not installed" + note}
    outcome: Union[str, Missing] = "ok" if answers.value("import") else answers.absence("import")
    for stage in answers.failures()[:1]:
        outcome = ("" if stage == "import" else f"ok, but {stage_name(stage)} ") + f"failed: {answers.error(stage)}"
    warned = [text for text in answers.warnings("import") if re.search(r"_ARRAY_API|compiled using NumPy 1", text)]
    return {
        "torch_location": re.sub(r".__init__\.py$", "", str(survey.need(torch_build).get("__file__") or copies[0])),
        "torch_import": outcome,
        "clues": [Clue("numpy", one_line(text.split(" (Triggered")[0])) for text in warned[:1]],
        "details": [("torch.__config__.show()", str(answers.value("__config__.show()") or ""))]
        + [(f"Traceback of {stage_name(stage)}", answers.trace(stage)) for stage in answers.failures()],
    }


@torch_probe("torch_version is_debug_build cuda_compiled_version hip_compiled_version rocm_compiled_version")
def probe_torch_version(survey: Survey) -> Facts:
    build = survey.need(torch_build)
    unknown = Missing("torch/version.py does not say")
    hip = build.get("hip")
    return {
        "torch_version": build.get("__version__") or unknown,
        "is_debug_build": str(build["debug"]) if "debug" in build else unknown,
        "cuda_compiled_version": "N/A" if hip else build.get("cuda", unknown),
        "hip_compiled_version": hip or ("N/A" if build else unknown),
        "rocm_compiled_version": build.get("rocm") or ("N/A" if build and not hip else unknown),
    }


@torch_probe("is_cuda_available cuda_module_loading is_xpu_available is_mps_available is_xnnpack_available")
def probe_backends(survey: Survey) -> Facts:
    answers = survey.need(ask_child)
    unavailable = answers.value("cuda.is_available()") is False
    return {
        "is_cuda_available": answers.text("cuda.is_available()"),
        "cuda_module_loading": "N/A" if unavailable else answers.text("module loading"),
        "is_xpu_available": answers.text("xpu.is_available()"),
        "is_mps_available": answers.text("backends.mps.is_available()"),
        "is_xnnpack_available": answers.text("xnnpack"),
    }


def name_each(versions: Mapping[str, str]) -> str:
    return joined(f"{name} {version}" for name, version in versions.items() if version)


def build_summary(survey: Survey, config: Mapping[str, str]) -> str:
    # Clang also claims to be GCC 4.2.
    compiler = next((f"{name} {config[name]}" for name in ("MSVC", "Clang", "GCC") if config[name]), "")
    year = {"1997": "98"}.get(config["C++"], config["C++"][2:])
    abi = find(r"CXX11_ABI=([01])", config["CXX_FLAGS"]) or survey.need(ask_child).value("abi")
    abi_name = "CXX11 ABI" if is_on(str(abi)) else "pre-CXX11 ABI"
    has_abi = abi is not None and survey.host.platform == "linux"
    commit = find(r"\A([0-9a-f]{7})", config["COMMIT_SHA"] or survey.need(torch_build).get("git_version"))
    standard, revision = year and f"C++{year}", commit and f"commit {commit}"
    return joined([config["BUILD_TYPE"], compiler, standard, abi_name if has_abi else "", revision])


@torch_probe("torch_build torch_cpu_libraries torch_features")
def probe_build(survey: Survey) -> Facts:
    config = survey.need(torch_config)
    if not any(config.values()):
        raise survey.need(ask_child).absence("__config__.show()")
    switches = {key[4:]: is_on(config[key]) for key in sorted(config) if key.startswith("USE_") and config[key]}
    libraries = {
        "MKL": config["MKL"] or ("yes" if switches.get("MKL") else "none"),
        "oneDNN": config["oneDNN"] or ("yes" if switches.get("MKLDNN") else "none"),
        "OpenMP": config["OpenMP"] or config["OpenMP date"] or ("yes" if switches.get("OPENMP") else "none"),
        "BLAS": config["BLAS_INFO"] or config["BLAS"],
        "LAPACK": config["LAPACK_INFO"] or config["LAPACK"],
    }
    on = " ".join(name for name in switches if switches[name] and name not in SWITCHES_SHOWN_ELSEWHERE)
    off = " ".join(name for name in switches if not switches[name] and name not in SWITCHES_SHOWN_ELSEWHERE)
    return {
        "torch_build": build_summary(survey, config) or Missing("this torch does not say"),
        "torch_cpu_libraries": joined([name_each(libraries), config["capability"]], "; "),
        "torch_features": joined([on or "none", off and f"off: {off}"], "; "),
    }


def torch_dnn(survey: Survey) -> Union[str, Missing]:
    """The cuDNN, or on ROCm the MIOpen, that torch loads; "" if it was built without."""
    answers, config, build = survey.need(ask_child), survey.need(torch_config), survey.need(torch_build)
    stage = "backends.cudnn.version()"
    number = answers.value(stage) or answers.value("cudnn again")
    number = number if isinstance(number, int) else 0
    if build.get("hip"):
        loaded = dotted([number // 10**6, number // 1000 % 1000, number % 1000]) if number else ""
        return loaded_and_built(loaded, config["MIOpen"]) or answers.absence(stage)
    loaded = decode_cudnn(number) if number else config["cuDNN"]
    if loaded:
        return loaded_and_built(loaded, config["built cuDNN"] or config["CUDNN_VERSION"])
    has_none = not build.get("cuda") or (stage in answers.replies and not answers.error(stage))
    return "" if has_none else answers.absence(stage)


def nccl_text(version: Any) -> str:
    if isinstance(version, int):
        return unpack_version(version, wide_from=10000)
    return dotted(version[:3]) if isinstance(version, list) else ""


@torch_probe("torch_gpu_libraries torch_gpu_architectures hip_runtime_version miopen_runtime_version")
def probe_gpu_build(survey: Survey) -> Facts:
    answers, config, build = survey.need(ask_child), survey.need(torch_config), survey.need(torch_build)
    facts: Facts = {"hip_runtime_version": "N/A", "miopen_runtime_version": "N/A", "torch_gpu_architectures": "N/A"}
    if not build:
        raise answers.absence("import")
    if not build.get("cuda") and not build.get("hip"):
        xpu = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", str(build.get("xpu")))  # the oneAPI compiler's version, packed
        return dict(facts, torch_gpu_libraries=f"XPU, oneAPI {dotted(map(int, xpu.groups()))}" if xpu else "none")
    dnn = survey.need(torch_dnn)
    dnn_text = "" if isinstance(dnn, Missing) else dnn or "none"
    nccl = "none" if config["USE_NCCL"] and not is_on(config["USE_NCCL"]) else nccl_text(answers.value("nccl"))
    magma = config["Magma"] or {True: "yes", False: "none"}.get(answers.value("magma"), "")
    if build.get("hip"):
        hip = loaded_and_built(config["HIP"], config["built HIP"])
        has_no_gpu = answers.value("cuda.is_available()") is False
        absent = (
            Missing("torch gives it only with a usable GPU") if has_no_gpu else answers.absence("__config__.show()")
        )
        facts.update(hip_runtime_version=hip or absent, miopen_runtime_version=dnn)
        libraries = {"HIP": hip or build["hip"], "MIOpen": dnn_text, "RCCL": nccl, "Magma": magma}
    else:
        cuda = loaded_and_built(config["CUDA"], config["built CUDA"]) or build["cuda"]
        libraries = {"CUDA": cuda, "cuDNN": dnn_text, "NCCL": nccl, "Magma": magma}
    archs = str(answers.value("archs") or config["archs"]).replace(";", " ") or answers.absence("archs")
    return dict(facts, torch_gpu_libraries=name_each(libraries), torch_gpu_architectures=archs)


# ---- Probes of the install: other copies, pinned wheels, recorded files and the loader's variables

GPU_WHEEL = r"nvidia-|cuda-toolkit$|rocm(-|$)"
LOADER_ERROR = r"undefined symbol|version incompatibility|\.so\b|\.dll\b|\.dylib\b"
FAITHFUL_INSTALLERS = ("", "pip", "uv", "poetry", "pdm")  # conda and distributions strip, patch and move libraries


class Requirement(NamedTuple):
    name: str
    extras: str
    spec: str


class Library(NamedTuple):
    dist: str  # the metadata folder that records it
    name: str  # relative to site-packages
    path: str
    size: int  # as recorded


def marker_holds(marker: str, values: Mapping[str, Sequence[str]]) -> bool:
    """Evaluates a requirement's marker. A test that it does not know counts as false, which raises no alarm."""

    def compare(match: "Match[str]") -> str:
        name, operator, wanted = match.groups()
        if name == "python_version":
            have, want = numbers(values[name][0]), numbers(wanted)
            signs = {"<": have < want, "=": have == want, ">": have > want}
            return str(have != want if operator == "!=" else any(signs[sign] for sign in operator))
        return str(name in values and operator == ("==" if wanted in values[name] else "!="))

    def combine(flat: str) -> str:
        return str(any(set(terms.split()) <= {"True", "and"} for terms in flat.split(" or ")))

    marker = re.sub(r"""\b(\w+) *([<>]=?|[=!]=) *['"]([^'"]*)['"]""", compare, marker)
    for _ in range(marker.count("(")):
        marker = re.sub(r"\(([^()]*)\)", lambda match: f" {combine(match.group(1))} ", marker)
    return combine(marker) == "True"


def requirements(host: Host, dist: str, extras: str = "") -> List[Requirement]:
    values = {
        "sys_platform": [host.platform],
        "platform_system": ["Windows" if host.platform == "win32" else host.platform.capitalize()],
        "platform_machine": [host.machine],
        "python_version": [dotted(numbers(host.python_version)[:2])],
        "extra": extras.replace(" ", "").split(","),
    }
    pattern = r"^Requires-Dist: *([\w.-]+) *(?:\[([^\]\n]*)\])?([^;\n]*);?(.{0,1000})"
    return [
        Requirement(package_key(name), its_extras, re.sub(r"[()\s]", "", spec))
        for name, its_extras, spec, marker in re.findall(pattern, metadata(host, dist), re.M)
        if (extras or "extra" not in marker) and marker_holds(marker, values)
    ]


def meets_pin(version: str, spec: str) -> bool:
    """Only an exact pin can be missed: this is no requirement solver."""
    pin, have = numbers(find(r"\A==([\d.]+\d)(?:\.\*)?\Z", spec)), numbers(version)
    rest = () if spec.endswith("*") else have[len(pin) :]
    return not pin or not have or ((*have, 0, 0, 0)[: len(pin)] == pin and not any(rest))


def torch_dists(survey: Survey) -> List[str]:
    """The metadata beside the winning torch, the one that matches its files first."""
    host, copies = survey.host, survey.need(locate_torch).copies
    dists = survey.need(distributions).get("torch", [])
    if not copies:
        return dists
    version = version_on_disk(host, copies[0])

    def distance(dist: str) -> Tuple[bool, bool, bool]:
        recorded = name_and_version(host, dist)[1]
        return numbers(recorded) != numbers(version), recorded != version, "+" in recorded

    return sorted((dist for dist in dists if os.path.dirname(dist) == os.path.dirname(copies[0])), key=distance)


def dependencies(survey: Survey) -> Tuple[List[str], List[Clue]]:
    """The metadata folders of torch and all it requires; and what is missing, or a GPU wheel that misses its pin."""
    found, clues, seen = survey.need(distributions), [], {"torch"}
    queue = [(dist, "") for dist in survey.need(torch_dists)[:1]]
    for dist, extras in queue:
        for name, its_extras, spec in requirements(survey.host, dist, extras):
            if name in seen:
                continue
            seen.add(name)
            versions = [name_and_version(survey.host, one)[1] for one in found.get(name, [])]
            is_gpu_wheel = re.match(GPU_WHEEL, name)
            if not any(meets_pin(version, spec) or not is_gpu_wheel for version in versions):
                state = f"but {versions[0]} is installed" if versions else "which is missing"
                requirement = name + (its_extras and f"[{its_extras}]") + spec
                kind = "pin" if is_gpu_wheel else "requirement"
                clues.append(Clue(kind, f"torch needs {name}{spec}, {state}", requirement, name))
            elif len(versions) == 1:  # of two records, one is stale and would only mislead
                queue.append((found[name][0], its_extras))
    return [dist for dist, _ in queue], clues


def recorded_libraries(host: Host, dist: str) -> List[Library]:
    record, libraries = "\n" + host.read(os.path.join(dist, "RECORD"), 8 * MIB), []
    # Searching for the suffix, not the whole row, is five times as fast on torch's 12,000 rows.
    for match in re.finditer(r"\.(?:so[.\d]{0,20}|dll|dylib|pyd)(?=,[^,\n]{0,200},(\d{0,15}))", record):
        name = record[max(0, match.end() - 500) : match.end()].rpartition("\n")[2]
        libraries.append(Library(dist, name, os.path.join(os.path.dirname(dist), name), int(match.group(1) or 0)))
    return libraries


def shipped_libraries(survey: Survey) -> List[Library]:
    return [library for dist in survey.need(dependencies)[0] for library in recorded_libraries(survey.host, dist)]


def elf_sections(file: BinaryIO) -> Dict[bytes, Tuple[int, int]]:
    """Offset and size by name, for 64-bit little-endian ELF. ValueError if not that, EOFError if it is cut short."""
    end = file.seek(0, os.SEEK_END)

    def read(offset: int, size: int) -> bytes:
        if offset + size > end:
            raise EOFError
        file.seek(offset)
        return file.read(min(size, 4 * MIB))

    if end < 6 or read(0, 6) != b"\x7fELF\x02\x01":
        raise ValueError("not an ELF file")
    table, entry_size, count, names_index = struct.unpack("<40xQ10xHHH", read(0, 64))
    if entry_size != 64 or names_index >= count:
        raise ValueError("no section table")
    entries = list(struct.iter_unpack("<I20xQQ24x", read(table, count * 64)))
    names = read(*entries[names_index][1:])
    return {names[name : name + 32].split(b"\0")[0]: (offset, size) for name, offset, size in entries}


def is_cut_short(host: Host, path: str) -> Optional[bool]:
    """An ELF file ends with its section table, even when stripped. None for other formats."""
    try:
        with host.open(path) as file:
            return not elf_sections(file)
    except EOFError:
        return True
    except (OSError, ValueError):
        return None


def other_claims(survey: Survey) -> Dict[Tuple[str, int], str]:
    """Which distribution recorded a library at a path and size. Slow, so it waits until a size differs."""
    hurt = survey.need(ask_child).failures()
    dists = [dist for key, dists in survey.need(distributions).items() if hurt or is_relevant(key) for dist in dists]
    return {(one.path, one.size): dist for dist in dists for one in recorded_libraries(survey.host, dist)}


def library_harm(survey: Survey, library: Library, error: str) -> Tuple[str, str]:
    """What is wrong with a library, if anything, and who did it. `error` is torch's own, if still unexplained."""
    host, status = survey.host, survey.host.stat(library.path)
    if status and library.size in (0, status.st_size):
        return "", ""
    is_cut = is_cut_short(host, library.path)
    is_faithful = installer_of(host, library.dist) in FAITHFUL_INSTALLERS
    if not (is_faithful or is_cut or os.path.basename(library.name) in error):
        return "", ""
    if not status:
        return "gone", ""
    claimant = survey.need(other_claims).get((library.path, status.st_size))
    rival = name_and_version(host, claimant)[0] if claimant else ""
    if rival and package_key(rival) != package_key(name_and_version(host, library.dist)[0]):
        return f"overwritten by {rival}", rival
    if status.st_size < library.size and (is_cut or not status.st_size or (error and is_cut is None)):
        return "cut short", ""
    return "resized" if re.search(LOADER_ERROR, error) else "", ""


def damaged_files(survey: Survey, error: str, has_other_cause: bool) -> List[Clue]:
    harmed = collections.defaultdict(list)
    for library in survey.need(shipped_libraries):
        harm, rival = library_harm(survey, library, error)
        if harm:
            harmed[library.dist, harm, rival].append(os.path.basename(library.name))
    # Libraries get stripped, so a size alone counts only as the last explanation left, and not when many differ.
    proven = {key: files for key, files in harmed.items() if key[1] != "resized"}
    needs_proof = proven or has_other_cause or sum(map(len, harmed.values())) > 3
    clues = []
    for (dist, harm, rival), files in (proven if needs_proof else harmed).items():
        name, version = name_and_version(survey.host, dist)
        which = f"{files[0]} of {name} is" if len(files) == 1 else f"{files[0]} and {len(files) - 1} more of {name} are"
        clues.append(Clue("damage", f"{which} {harm}", f"{name}=={version}", rival))
    return clues


def installer_of(host: Host, dist: str) -> str:
    return find(r"\A(\w{1,20})", host.read(os.path.join(dist, "INSTALLER"))).lower()


def loader_overrides(survey: Survey, shipped: Set[str]) -> List[Clue]:
    """Proves that entries of LD_PRELOAD or LD_LIBRARY_PATH break torch, by trying again without them."""
    host, first = survey.host, survey.need(ask_child)
    failed = first.failures() + [stage for stage in first.replies if stage.startswith("load ") and first.error(stage)]
    wrong_driver = re.search(r"stub library|Error 80[34]", first.error("cuda.init()"))
    if first.timed_out or not (failed or wrong_driver):  # after a timeout, a warm cache would fake the proof
        return []
    separators = {"LD_PRELOAD": "[: ]", "LD_LIBRARY_PATH": "[:;]"}
    entries = {name: re.split(separators[name], host.environ[name]) for name in separators if host.environ.get(name)}

    def without(suspects: Sequence[Tuple[str, str]]) -> Dict[str, str]:
        return {name: ":".join(one for one in entries[name] if (name, one) not in suspects) for name in entries}

    def cures(suspects: Sequence[Tuple[str, str]]) -> bool:
        again = ask_child(survey, env=dict(host.environ, **without(suspects)))
        mended = all(stage in again.replies and not again.error(stage) for stage in ["import", *failed])
        needs_gpu = wrong_driver or first.value("cuda.is_available()")  # losing the driver would hide some errors
        return mended and (not needs_gpu or bool(again.value("cuda.is_available()")))

    held = {("LD_PRELOAD", entry): [os.path.basename(entry)] for entry in entries.get("LD_PRELOAD", []) if entry}
    held.update({("LD_LIBRARY_PATH", one): host.listdir(one or ".") for one in entries.get("LD_LIBRARY_PATH", [])})
    likely = [key for key in held if shipped.intersection(held[key]) or (wrong_driver and "libcuda.so.1" in held[key])]
    possible = [key for key in held if held[key] and not any(file.startswith("libpython") for file in held[key])]
    if likely and cures(likely):
        guilty = likely
    else:
        guilty = possible if possible and possible != likely and cures(possible) else []
    for suspect in guilty[:8]:  # each acquittal costs an import
        rest = [one for one in guilty if one != suspect]
        if rest and cures(rest):
            guilty = rest
    text = "torch fails with {} in {}, and works without it"
    return [Clue("override", text.format(entry or ".", name), name, without(guilty)[name]) for name, entry in guilty]


def hidden_copy(survey: Survey, winner: str, loser: str) -> Clue:
    """Its subject is the loser's version. Its detail is what PYTHONPATH should be, or the winner's metadata."""
    host, folder = survey.host, os.path.dirname(winner)
    versions = [version_on_disk(host, copy) or "of unknown version" for copy in (winner, loser)]
    text = f"torch {versions[0]} in {folder} wins over torch {versions[1]} in {os.path.dirname(loser)}"
    entries = host.environ.get("PYTHONPATH", "").split(os.pathsep)
    kept = [one for one in entries if not one or host.real(os.path.join(host.cwd, one)) != host.real(folder)]
    if kept != entries:
        return Clue("pythonpath-copy", text, versions[1], os.pathsep.join(kept))
    kind = "user-site-copy" if host.real(folder) == host.real(host.user_site) else "other-copy"
    return Clue(kind, text, versions[1], joined(survey.need(torch_dists)))


def other_copies(survey: Survey) -> List[Clue]:
    host, copies, dists = survey.host, survey.need(locate_torch).copies, survey.need(torch_dists)
    if len(copies) != 1:
        return [hidden_copy(survey, *copies[:2])] if copies else []
    recorded = [name_and_version(host, dist)[1] for dist in dists]
    version = version_on_disk(host, copies[0]) or "of unknown version"
    conda_version = find(r"\A\S+ (\S+)", survey.need(conda_records).get("pytorch"))
    by_pip = any(installer_of(host, dist) in ("pip", "uv") for dist in dists)
    if conda_version and by_pip and copies[0].startswith(host.prefix):
        text = f"pip and conda (pytorch {conda_version}) both installed torch, and the files of {version} win"
        return [Clue("pip-over-conda", text)]
    if len(set(recorded)) > 1 and numbers(recorded[0]) != numbers(version):
        return [Clue("other-copy", f"torch {version} wins, beside the records of {' and '.join(recorded)}")]
    stale = [dist for dist, its_version in zip(dists, recorded) if its_version != recorded[0]]
    return [Clue("stale-record", f"torch {version} wins over {os.path.basename(dist)}", dist) for dist in stale]


def foreign_libraries(survey: Survey) -> List[str]:
    """The GPU libraries that the child loaded from somewhere other than their wheels."""
    libraries = [library for library in survey.need(shipped_libraries) if library.name.startswith("nvidia")]
    own = {os.path.basename(library.name): library.path for library in libraries}
    mapped = [path for path in survey.need(ask_child).value("mapped") or [] if os.path.basename(path) in own]
    return [path for path in mapped if path != survey.host.real(own[os.path.basename(path)])]


@probe("torch_install")
def probe_install(survey: Survey) -> Facts:
    host, place, libraries = survey.host, survey.need(locate_torch), survey.need(shipped_libraries)
    answers = survey.need(ask_child)
    lost_module = package_key(find(r"No module named '(\w+)'", answers.error("import")))
    unmet = [clue for clue in survey.need(dependencies)[1] if clue.kind == "pin" or clue.detail == lost_module]
    shipped = {os.path.basename(library.name) for library in libraries}
    shipped.update(name for copy in place.copies[:1] for name in host.listdir(os.path.join(copy, "lib")))
    overrides = loader_overrides(survey, shipped)
    error = "" if overrides or answers.timed_out else joined(map(answers.error, answers.failures()))
    clues = [Clue("shadow", f"{place.shadow} is imported in place of PyTorch", place.shadow)] if place.shadow else []
    clues += other_copies(survey) + unmet + damaged_files(survey, error, bool(unmet)) + overrides
    if clues or not place.copies:
        state = some([clue.text for clue in clues]) or "N/A"
    else:
        installer = joined(installer_of(host, dist) for dist in survey.need(torch_dists)[:1])
        state = "one copy" + (installer and f", by {installer}")
        state += "; pins met, files intact" if libraries and installer in FAITHFUL_INSTALLERS else ""
    foreign = some(foreign_libraries(survey), 1, " ")
    return {"torch_install": joined([state, foreign and f"loaded from elsewhere: {foreign}"], "; "), "clues": clues}


# ---- Probes of extensions: compiled packages that must fit torch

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


def module_location(survey: Survey, name: str) -> str:
    host, folders = survey.host, survey.need(locate_torch).path
    is_asked = any(package.split(".")[0] == name for package in survey.options.package)
    if is_asked and name != "torch":
        folders = [host.cwd, *folders]
    location = find_module(host, name, folders) or host.hooked_module(name)
    if location or not is_asked:
        return location
    # A namespace package is a bare folder.
    return next((os.path.join(folder, name) for folder in folders if name in host.entries(folder)), "")


def core_library(host: Host, location: str, stems: Sequence[str]) -> str:
    for folder, stem in (os.path.split(os.path.normpath(os.path.join(location, stem))) for stem in stems):
        for suffix in (*importlib.machinery.EXTENSION_SUFFIXES, ".so"):
            if host.exists(folder, stem + suffix):
                return os.path.join(folder, stem + suffix)
    return ""


def core_libraries(survey: Survey) -> Dict[str, str]:
    """The library to load for each extension. A companion that has lost it is imported instead."""
    locations = {name: survey.need(module_location, name) for name in CORE_LIBRARIES}
    found = {name: core_library(survey.host, path, CORE_LIBRARIES[name]) for name, path in locations.items() if path}
    return {name: library for name, library in found.items() if library or name in COMPANIONS}


def fatbin_archs(file: BinaryIO) -> Set[str]:
    """The GPU code in a library's .nv_fatbin section, from the headers of its containers and their entries."""
    archs = set()
    with contextlib.suppress(ValueError, EOFError, struct.error):
        position, size = elf_sections(file).get(b".nv_fatbin", (0, 0))
        section_end, container_end = min(position + size, file.seek(0, os.SEEK_END)), position
        while position < section_end:
            file.seek(position)
            if position >= container_end:
                magic, header, payload = struct.unpack("<I2xHQ", file.read(16))
                if magic != 0xBA55ED50 or header < 16:
                    break
                position, container_end = position + header, position + header + payload
                continue
            kind, header, payload, arch, flags = struct.unpack("<H2xIQ12xI8xQ", file.read(48))
            if header < 48:
                break
            if kind in (1, 2):
                suffix = "a" if flags & 0x100000 else "f" if flags & 0x200000 else ""
                archs.add(f"{'compute' if kind == 1 else 'sm'}_{arch}{suffix}")
            position += header + payload
    return archs


def compiled_files(host: Host, path: str, depth: int = 5) -> Iterator[str]:
    if re.search(r"\.so(\.\d+){0,4}$", path):
        yield path
    elif depth and os.path.basename(path) not in ("__pycache__", "include") and not path.endswith(".py"):
        for name in host.listdir(path):
            yield from compiled_files(host, os.path.join(path, name), depth - 1)


def gpu_archs(host: Host, paths: Iterable[str]) -> str:
    archs = set()
    for path in paths:
        with contextlib.suppress(OSError), host.open(path) as file:
            archs |= fatbin_archs(file)
    return " ".join(sorted(archs, key=lambda arch: (arch[0] == "c", numbers(arch.partition("_")[2]), arch)))


def load_outcome(survey: Survey, name: str) -> Tuple[str, str]:
    """The status and the error of its core library's loading and, with --package, of its import."""
    steps = [(survey.need(ask_child, name), "package")] if name in survey.options.package else []
    if name in survey.need(core_libraries):
        steps.append((survey.need(ask_child), f"load {name}"))
    errors = [answers.error(stage) for answers, stage in steps if answers.error(stage)]
    if errors:
        return "does not load", errors[-1]  # the loader's own words, if there are any
    if not steps:
        return "no compiled library found", ""
    answers, stage = steps[0]
    return "loads" if stage in answers.replies else f"not loaded ({answers.reason})", ""


def examine_extension(survey: Survey, name: str) -> Extension:
    host, is_asked, top = survey.host, name in survey.options.package, name.split(".")[0]
    location = survey.need(module_location, top)
    if not location:
        return Extension(name, status="not found")
    files = [survey.need(core_libraries).get(name, ""), *(compiled_files(host, location) if is_asked else [])]
    archs, (status, error) = gpu_archs(host, files), load_outcome(survey, name)
    is_local = os.path.dirname(location) == host.cwd and host.cwd not in host.path
    dists = [] if is_local else survey.need(distributions).get(package_key(top), [])
    version = survey.need(ask_child, name).value("package") if is_asked else ""
    version = version or version_on_disk(host, location)
    version = version or joined(name_and_version(host, dist)[1] for dist in dists[:1])
    needs = requirements(host, dists[0]) if len(dists) == 1 else []  # of two records, one is stale
    requires = joined(one.spec for one in needs if one.name == "torch")
    return Extension(name, one_line(version, 100), requires, archs, status, error, location if is_asked else "")


@probe("extensions extension_records")
def probe_extensions(survey: Survey) -> Facts:
    asked = survey.options.package
    names = dict.fromkeys([*(name for name in CORE_LIBRARIES if survey.need(module_location, name)), *asked])
    tasks = [Task(examine_extension, survey, name).start() for name in names]
    records, entries, details = tuple(task.result() for task in tasks), [], []
    for one in records:
        status = one.status + (one.error and f" ({one.error})")
        entries.append(joined([f"{one.name} {one.version}".strip(), status, one.archs, one.location]))
        if one.name in asked and one.error:
            details.append((f"Traceback of import {one.name}", survey.need(ask_child, one.name).trace("package")))
    return {"extensions": "; ".join(entries) or "N/A", "extension_records": records, "details": details}


def paddle_build(survey: Survey) -> str:
    location = survey.need(module_location, "paddle")
    if not location:
        return "N/A"
    values = {name: value for name, value in version_file(survey.host, location).items() if value not in ("False", "0")}
    backends = {"ROCm": "rocm_version hip_version", "CUDA": "cuda_version", "XPU": "xpu_version xpu_xre_version"}
    versions = {name: next(filter(None, map(values.get, keys.split())), "") for name, keys in backends.items()}
    # The file has no word on some backends; their wheels are named paddlepaddle-dcu and the like.
    is_plain = values and not any(key.startswith("paddlepaddle-") for key in survey.need(distributions))
    backend = next((name for name in versions if versions[name]), "CPU" if is_plain else "")
    if "paddle" in survey.options.package:
        backend = survey.need(ask_child, "paddle").value("paddle") or backend
    cudnn = values.get("cudnn_version") if backend == "CUDA" else ""
    built_for = joined([backend, versions.get(backend)], " ") or "backend unknown (try --package paddle)"
    return joined([values.get("full_version") or "version unknown", built_for, cudnn and f"cuDNN {cudnn}"])


@probe("paddle")
def probe_paddle(survey: Survey) -> Facts:
    return {"paddle": survey.need(paddle_build)}


# ---- Probes of GPUs, their drivers and their toolkits

SMI_FIELDS = ["index", "name", "uuid", "driver_version", "memory.total", "compute_cap"]
KFD_NODES = "/sys/class/kfd/kfd/topology/nodes"


class Nvidia(NamedTuple):
    gpus: List[Gpu]
    uuids: List[str]  # of GPUs and MIG slices; they never reach the report
    driver: str
    ceiling: str
    reason: str  # why any of the above is empty
    fault: str  # why the driver is broken, if it is


def nvidia_smi(host: Host, *arguments: str) -> Result:
    system = os.path.join(host.environ.get("SYSTEMROOT", ""), "System32")
    legacy = os.path.join(host.environ.get("PROGRAMFILES", ""), "NVIDIA Corporation", "NVSMI")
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
    rows = [[cell.strip() for cell in line.split(",")] for line in text.splitlines()]
    if rows and "name" in rows[0]:
        fields = [cell.partition(" [")[0] for cell in rows.pop(0)]
    whole = (row for row in rows if len(row) == len(fields))
    return [{field: cell for field, cell in zip(fields, row) if not cell.startswith(("[", "N/A"))} for row in whole]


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


def nvidia_pci_devices(host: Host) -> Optional[List[str]]:
    """Their ids, less those set aside for a virtual machine. None if the bus cannot be seen."""
    folders = [f"/sys/bus/pci/devices/{name}" for name in host.listdir("/sys/bus/pci/devices")]
    ours = [one for one in folders if host.read(f"{one}/vendor").strip() == "0x10de"]
    gpus = [one for one in ours if host.read(f"{one}/class")[:4] == "0x03" and "vfio" not in host.read(f"{one}/uevent")]
    return [host.read(f"{one}/device").strip()[2:] for one in gpus] if folders else None


def nvidia_gpus_in_files(host: Host, place: str) -> List[Gpu]:
    """A container sees its host's /proc and PCI bus, so there only a device node counts."""
    nodes = [name[6:] for name in host.listdir("/dev") if re.fullmatch(r"nvidia\d+", name)]
    folder = "/proc/driver/nvidia/gpus"
    listed = [key_values(host.read(f"{folder}/{bus}/information")) for bus in host.listdir(folder)]
    names = [one.get("Model", "") for one in listed if one.get("Device Minor") in nodes or "container" not in place]
    if not names and not place:
        names = [f"NVIDIA device {device}" for device in nvidia_pci_devices(host) or []]
    if not names and "Jetson" in place and (host.exists("/dev/nvgpu") or host.exists("/dev/nvhost-gpu")):
        names = ["Jetson GPU"]
    names = [name.replace("Unknown", "") for name in names] or ["" for _ in nodes]
    return [Gpu("NVIDIA", str(index), one_line(name)) for index, name in enumerate(names)]


def smi_fault(result: Result) -> str:
    """nvidia-smi prints its errors on stdout, among the GPUs that did answer, and does not always fail."""
    errors = re.findall(r"^(?:Unable to|Failed to|NVIDIA-SMI has failed).*", result.out + "\n" + result.err, re.M)
    if errors:
        return "nvidia-smi: " + one_line(" ".join(errors[:3]), 300)
    return result.complaint("nvidia-smi") if result.at_fault else ""


def nvidia_state(survey: Survey) -> Nvidia:
    host, place = survey.host, survey.need(surroundings)
    banner_task, rows_task = Task(nvidia_smi, host).start(), Task(query_smi, host).start()
    listing, banner, rows = nvidia_smi(host, "-L"), banner_task.result(), rows_task.result()
    driver, ceiling = parse_smi_banner(banner.out)
    fallbacks = [row.get("driver_version") for row in rows] + [host.read("/sys/module/nvidia/version")]
    fallbacks.append(find(r"^NVRM(.*)", host.read("/proc/driver/nvidia/version")))
    driver = driver or find(r"(?<!\S)(\d{3}\.[\d.]+)", joined(fallbacks, " "))
    if (listing.out + listing.err).strip().rstrip(".") in ("No devices were found", "No devices found"):
        return Nvidia([], [], driver, ceiling, "nvidia-smi: No devices were found", "")  # a job that was given no GPU
    gpus = merge_gpus(parse_smi_list(listing.out), [smi_gpu(*numbered) for numbered in enumerate(rows)])
    gpus = gpus or nvidia_gpus_in_files(host, place)
    uuids = re.findall(r"\(UUID: ([^\s()]+)", listing.out) or [row["uuid"] for row in rows if "uuid" in row]
    fault = smi_fault(listing) or smi_fault(banner)
    reason = fault or (listing.complaint("nvidia-smi") if listing.problem else "nvidia-smi does not say")
    if not place and gpus and not driver and listing.problem == "not found":
        fault = "an NVIDIA GPU is present, but its driver is not loaded"
    elif not place and not gpus and fault and nvidia_pci_devices(host) == []:
        fault = ""  # the tool came with the machine's image: the bus shows that there is no GPU
    return Nvidia(gpus, uuids, driver, ceiling, reason, fault)


def gfx_name(major: int, minor: int, step: int) -> str:
    return f"gfx{major}{minor:x}{step:x}"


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
        render, target = f"renderD{values['drm_render_minor']}", values["gfx_target_version"]
        is_reachable = "container" not in place or (host.exists("/dev/kfd") and host.exists("/dev/dri", render))
        if values["simd_count"] and is_reachable:
            name = one_line(host.read(f"/sys/class/drm/{render}/device/product_name"))
            arch = gfx_name(target // 10000 % 100, target // 100 % 100, target % 100) if target else ""
            memory = size_text(values["size_in_bytes"]) if values["size_in_bytes"] else ""
            notes = "integrated" if values["cpu_cores_count"] and not target else ""
            gpus.append(Gpu("AMD", str(len(gpus)), name, arch, memory, notes))
    return gpus


def rocminfo_output(survey: Survey) -> str:
    return survey.host.tool("rocminfo", folders=[os.path.join(survey.need(rocm_root)[0], "bin")]).out


def amd_gpus(survey: Survey) -> List[Gpu]:
    return merge_gpus(parse_rocminfo(survey.need(rocminfo_output)), kfd_gpus(survey.host, survey.need(surroundings)))


def parse_displays(text: str) -> List[Gpu]:
    """Reads macOS's system_profiler."""
    gpus = []
    for index, block in enumerate(text.split("Chipset Model:")[1:]):
        name, cores = one_line(block.partition("\n")[0], 100), find(r"Number of Cores: (\d+)", block)
        notes = joined([cores and f"{cores} cores", find(r"^ *Metal[\w ]{0,20}: .{0,20}?(Metal .+)", block)])
        gpus.append(Gpu("Apple", str(index), name, notes=notes))
    return gpus


def other_gpus(survey: Survey) -> List[Gpu]:
    if survey.host.platform == "darwin":
        return parse_displays(survey.host.tool("system_profiler", "SPDisplaysDataType").out)
    names = re.findall(r"Device Name: ([^|\n]+)", survey.host.tool("xpu-smi", "discovery").out)
    return [Gpu("Intel", str(index), one_line(name, 100)) for index, name in enumerate(names)]


def torch_devices(survey: Survey, backend: str, vendor: str) -> List[Gpu]:
    gpus = []
    for index, device in enumerate(survey.need(ask_child).value(f"{backend}.get_device_properties()") or []):
        arch = f"sm_{device['major']}{device['minor']}" if vendor == "NVIDIA" else str(device["gcnArchName"])
        arch = find(r"\A(sm_\d+|gfx\S+)", arch)
        memory = size_text(device["total_memory"]) if isinstance(device["total_memory"], int) else ""
        notes = f"driver {device['driver_version']}" if device["driver_version"] else ""
        gpus.append(Gpu(vendor, str(index), one_line(device["name"] or "", 100), arch, memory, notes))
    return gpus


def merge_gpus(preferred: List[Gpu], other: List[Gpu]) -> List[Gpu]:
    """The longer list, since a mask may shorten either, with its gaps filled from the same GPU in the other."""
    longer, shorter = (other, preferred) if len(other) > len(preferred) else (preferred, other)
    by_model = {key: gpu for gpu in shorter for key in (gpu.name, gpu.arch.split(":")[0]) if key}
    merged = []
    for position, gpu in enumerate(longer):
        twin = shorter[position] if len(shorter) == len(longer) else Gpu()
        if not gpu.name or twin.name != gpu.name:  # the two may count in different orders
            twin = by_model.get(gpu.name or gpu.arch, twin)
        merged.append(Gpu(*(mine or theirs for mine, theirs in zip(gpu, twin))))
    return merged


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


def gpu_models(gpus: Sequence[Gpu], with_target: bool) -> str:
    """As upstream words them: NVIDIA's by number, and AMD's with their gfx target."""
    lines = []
    for gpu in gpus:
        number = f"GPU {gpu.number}: " if gpu.vendor == "NVIDIA" or len(gpus) > 1 else ""
        target = f" ({gpu.arch})" if gpu.vendor == "AMD" and gpu.arch and with_target else ""
        lines.append(number + (gpu.name or f"{gpu.vendor} GPU") + target)
    return "\n".join(lines)


def leading_indices(entries: Iterable[str], count: int) -> List[Version]:
    """A mask ends at its first entry that is not the index of a GPU."""
    return list(itertools.takewhile(lambda index: index and index[0] < count, map(numbers, entries)))


def mask_clues(variables: Mapping[str, str], vendor: str, count: int, uuids: Sequence[str] = ()) -> List[Clue]:
    """The mask that hides every GPU, if one does."""
    names = ["CUDA_VISIBLE_DEVICES"]
    if vendor == "AMD":
        names = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in variables else names[0]]
    for name in (name for name in names if name in variables and count):
        entries = [entry.strip() for entry in variables[name].split(",")]
        indices = leading_indices(entries, count)
        if entries[0].startswith(("GPU-", "MIG-")):
            hides = bool(uuids) and not any(uuid.startswith(entries[0]) or uuid in entries[0] for uuid in uuids)
        else:
            hides = not indices or (vendor == "NVIDIA" and len(set(indices)) < len(indices))
        if hides:
            return [Clue("mask", f"{name}='{variables[name]}' hides every GPU", name)]
        count = min(count, len(entries))  # the next mask picks from what this one leaves
    return []


def access_clues(survey: Survey, vendor: str, count: int) -> List[Clue]:
    host = survey.host
    kfd = host.stat("/dev/kfd")
    if vendor == "AMD" and kfd and not host.is_usable("/dev/kfd"):
        group = find(rf"^([\w.-]+):[^:\n]*:{kfd.st_gid}:", host.read("/etc/group"))
        return [Clue("kfd", "this user may not read and write /dev/kfd", group)]
    uuids = survey.need(nvidia_state).uuids if vendor == "NVIDIA" else []
    return mask_clues(host.environ, vendor, max(count, len(uuids)), uuids)


def torch_gpu_status(survey: Survey, count: int) -> Union[str, Missing]:
    answers, build = survey.need(ask_child), survey.need(torch_build)
    if not build.get("cuda") and not build.get("hip"):
        return ""
    stages = ("cuda.is_available()", "cuda.get_device_properties()", "cuda.init()")
    reasons = [*answers.warnings(stages[0]), *filter(None, map(answers.error, stages))]
    if answers.value(stages[0]):
        return answers.error(stages[1]) or f"ok, torch sees {count}"
    if reasons:
        return torch_reason(reasons[0])
    return "torch sees no GPU, and gives no reason" if stages[0] in answers.replies else answers.absence(stages[0])


def torch_reason(text: str) -> str:
    """torch's words, less its stock advice."""
    words = re.split(r"\.? (?:Please |\(Triggered internally)", one_line(text, 2000))[0]
    words = re.sub(r"^(RuntimeError|AssertionError|CUDA initialization): | Did you run some[^?]{0,200}\?", "", words)
    return one_line(words)


@probe("nvidia_driver_version driver_cuda_version")
def probe_nvidia_driver(survey: Survey) -> Facts:
    nvidia = survey.need(nvidia_state)
    wants_topology = survey.options.verbose and nvidia.gpus and not nvidia.fault
    return {
        "nvidia_driver_version": nvidia.driver or Missing(nvidia.reason),
        "driver_cuda_version": nvidia.ceiling or (Missing(nvidia.reason) if nvidia.driver or nvidia.fault else "N/A"),
        "clues": [Clue("driver", nvidia.fault)] if nvidia.fault else [],
        "details": [("GPU topology", nvidia_smi(survey.host, "topo", "-m").out)] if wants_topology else [],
    }


@probe("amdgpu_driver_version")
def probe_amd_driver(survey: Survey) -> Facts:
    host = survey.host
    version = host.read("/sys/module/amdgpu/version").strip()
    version = version or find(r"ROCk module version (\S+) is loaded", survey.need(rocminfo_output))
    if not version and host.exists("/sys/module/amdgpu"):
        version = f"that of kernel {host.kernel}"
    return {"amdgpu_driver_version": version or (Missing("no amdgpu module") if survey.need(amd_gpus) else "N/A")}


@probe("nvidia_gpu_models gpu_details gpu_status gpus torch_gpus")
def probe_gpus(survey: Survey) -> Facts:
    amd_task, others_task = survey.task(amd_gpus).start(), survey.task(other_gpus).start()
    nvidia = survey.need(nvidia_state)
    is_rocm = bool(survey.need(torch_build).get("hip"))
    seen = torch_devices(survey, "cuda", "AMD" if is_rocm else "NVIDIA")
    gpus = merge_gpus(nvidia.gpus, [] if is_rocm else seen) + merge_gpus(seen if is_rocm else [], amd_task.result())
    vendor = "AMD" if is_rocm or (gpus and gpus[0].vendor == "AMD") else "NVIDIA"
    gpus += merge_gpus(torch_devices(survey, "xpu", "Intel"), others_task.result())
    named = [gpu for gpu in gpus if gpu.vendor == vendor]
    clues, status = access_clues(survey, vendor, len(named)), torch_gpu_status(survey, len(seen))
    remarks = joined([*(clue.text for clue in clues if not seen), nvidia.fault], "; ")
    if remarks:
        status = joined([status, remarks], "; ") if isinstance(status, str) else remarks
    models = gpu_models(named, with_target=all(gpu.arch for gpu in seen))
    return {
        "nvidia_gpu_models": models or Missing("no AMD GPU found" if is_rocm else nvidia.reason),
        "gpu_details": describe_gpus(gpus, vendor) or "N/A",
        "gpu_status": status or "N/A",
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


def cuda_root(survey: Survey) -> Tuple[str, str]:
    host, default = survey.host, "/usr/local/cuda"
    if host.platform == "win32":
        parent = "C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA"
        default = next((f"{parent}/{name}" for name in host.listdir(parent) if name.startswith("v")), "")
    guesses = {"from nvcc on PATH": os.path.dirname(os.path.dirname(host.which("nvcc"))), "the default": default}
    return first_root(host, ["CUDA_HOME", "CUDA_PATH"], guesses)


def rocm_root(survey: Survey) -> Tuple[str, str]:
    host = survey.host
    above_hipcc = os.path.dirname(os.path.dirname(host.real(host.which("hipcc"))))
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
    build, (path, how) = survey.need(torch_build), root
    applies = build.get("hip" if backend == "ROCm" else "cuda") or backend in survey.need(paddle_build)
    if path and (applies or not build):
        return f"{path} ({joined([how, note if survey.host.exists(path) else 'does not exist'])})"
    return Missing(f"no {backend} toolkit found") if applies else "N/A"


@probe("cuda_runtime_version cuda_home")
def probe_cuda_toolkit(survey: Survey) -> Facts:
    host, (root, how) = survey.host, survey.need(cuda_root)
    version, note = tool_version(host, ["nvcc", "--version"], NVCC_RELEASE), ""
    if root and not how.endswith("on PATH"):  # extensions are compiled by the nvcc there, whatever PATH has
        own = tool_version(host, [os.path.join(root, "bin", "nvcc"), "--version"], NVCC_RELEASE)
        if isinstance(own, str) and not host.which("nvcc"):
            version = own
        elif own != version:
            note = f"nvcc {own}" if isinstance(own, str) else str(own)
    return {
        "cuda_runtime_version": "N/A" if survey.need(torch_build).get("hip") else version,
        "cuda_home": toolkit_home(survey, "CUDA", (root, how), note),
    }


@probe("rocm_home")
def probe_rocm_toolkit(survey: Survey) -> Facts:
    host, (root, how) = survey.host, survey.need(rocm_root)
    version = ""
    if root:
        files = (".info/version", "core/.info/version", ".info/version-rocm", ".info/version-dev")
        version = find(r"^(\d+\.[\d.]+)", "\n".join(host.read(os.path.join(root, name)) for name in files))
        version = version or header_version(host.read(f"{root}/include/rocm-core/rocm_version.h"), "ROCM_VERSION")
    return {"rocm_home": toolkit_home(survey, "ROCm", (root, how), f"ROCm {version}" if version else "version unknown")}


def system_cudnn(survey: Survey) -> Union[str, Missing]:
    host, triplet = survey.host, f"{survey.host.machine}-linux-gnu"
    cuda = survey.need(cuda_root)[0] or "/usr/local/cuda"
    libraries = [os.path.join(cuda, "lib64"), f"/usr/lib/{triplet}", "/usr/lib64"]
    for folder in [*libraries, os.path.join(cuda, "include"), "/usr/include", f"/usr/include/{triplet}"]:
        if folder in libraries:
            version = find(r"^libcudnn\.so\.(\d+\.\d+\.\d+)$", "\n".join(reversed(host.listdir(folder))))
        else:
            header = host.read(os.path.join(folder, "cudnn_version.h")) or host.read(os.path.join(folder, "cudnn.h"))
            version = header and header_version(header, "CUDNN")
        if version:
            return f"{version} (the system's, in {folder})"
    return Missing("none in torch or on the system")


@probe("cudnn_version")
def probe_cudnn(survey: Survey) -> Facts:
    is_rocm = survey.need(torch_build).get("hip")
    return {"cudnn_version": "N/A" if is_rocm else survey.need(torch_dnn) or system_cudnn(survey)}


# ---- Collect: run the probes at once, fill the tuple, and make it safe to paste -------------------------------

GRACE = 0.4  # seconds after the deadline, for probes to report what their killed commands left
MULTILINE_FIELDS = ("nvidia_gpu_models", "cpu_info", "pip_packages", "conda_packages", "details")
# Made of product names and versions, where a word that equals a user's name is not that user.
PRODUCT_FIELDS = {*SystemEnv._fields[:27], "runs_in", "gpu_details", "gpus", "torch_gpus"} - {"conda_packages"}
# Accounts and hosts that are called this identify nobody, and the word has other uses in a report.
PLAIN_WORD = (
    r"(?i)root|users?|admin|host|localhost|home|usr|bin|lib|local|opt|dev|tmp|var|app|data|build|src|v?env|conda"
    r"|python3?|pip|linux|container|default|cuda|[cg]pu|hip|system|error|import|failed|version|driver|[\d.]+"
)
ESCAPE = r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|\][^\x07\x1b]{0,512}(?:\x07|\x1b\\))"
UNSAFE_TEXT = [
    (re.compile(ESCAPE), ""),
    (re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"), " "),
    (re.compile(r"[\ud800-\udfff]"), "\ufffd"),
    (re.compile(r"(?<!\w)::(?=(error|warning|notice|debug|(end)?group|echo|(set|add|stop|save)-\w+)\b)"), ": :"),
    (re.compile(r"##(?=(vso|teamcity)?\[)"), "## "),  # as above, a command to some CI system
]
PRIVATE_TEXT = [  # a hint that spares most texts the search, the pattern, and its replacement
    ("@", r"://[^\s/:<]{1,200}:(?!\d+/)\S{1,300}@", "://<secret>@"),  # a password may hold a slash or an @
    ("@", r"://[^\s/]+@", "://<secret>@"),
    ("://", r"(://[^\s?:]{1,500}(?::\d{1,5}[^\s?:]{0,500})?\?)[^\s'\"]+", r"\1<secret>"),
    ("/t/", r"(://[^\s/]{1,300}/t/)[^\s/]+", r"\1<secret>"),  # a conda channel's token
    ("", r"\b(hf_|gh[opsu]_|github_pat_|glpat-|nvapi-|sk-|pypi-|xox[abp]-|AKIA)[\w-]{16,}", "<secret>"),
    ("=", r"(?i)((?:token|passw(?:or)?d|secret|(?:api|access|secret)[_-]?key)=)[^\s&;,]+", r"\1<secret>"),
    ("bearer ", r"\bBearer \S+", "Bearer <secret>"),
    ("-", r"\b(GPU|MIG)-(?:GPU-)?[0-9a-fA-F]{4}[0-9a-fA-F-]{0,40}(?!\w)", r"\1-<uuid>"),
    ("-", r"(?<![\w/\\])[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", "<uuid>"),
    ("serial", r"(?i)(\bserial(?: number| no\.?)?(?: {0,80}[:=] {0,80}| (?=\d)))[\w-]+", r"\1<serial>"),
]
# Someone's home, by position. In a fix, `<user>` can be spelt out again by the shell; the other marks cannot.
HOME_FOLDER = r"((?:/home|[/\\]Users)[/\\]{1,2})"
OTHERS_HOME = ("", HOME_FOLDER + r"(?!<|Public\b|Shared\b|linuxbrew\b)[^\s/\\:;'\",()]+", r"\1<someone>")
Redactions = List[Tuple[str, str, str]]


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """Applies `change` to each string in a field, however deep."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, Clue):  # its kind is never printed, and a host may be called "shadow"
        return Clue(value.kind, *map(change, value[1:]))
    if isinstance(value, (tuple, list)):
        items = [map_text(item, change) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return value


@functools.lru_cache(maxsize=1024)  # a cluster's reports repeat each other
def defused(text: str) -> str:
    for pattern, replacement in UNSAFE_TEXT:
        text = pattern.sub(replacement, text)
    return text


def made_safe(env: SystemEnv, everywhere: Redactions, in_prose: Redactions) -> SystemEnv:
    """The one gate for foreign text: no secret variable, control character, stray line or private name passes."""

    def scrub(field: str, text: str) -> str:
        text = defused(text) if field in MULTILINE_FIELDS else defused(text).replace("\n", " ")
        for hint, pattern, replacement in everywhere if field in PRODUCT_FIELDS else everywhere + in_prose:
            if hint in text.lower():
                text = re.sub(pattern, replacement, text)
        return text

    fields: Facts = env._asdict()
    for field in filter(fields.get, ("environment_variables", "caching_allocator_config")):
        names = [name for name in fields[field] if re.fullmatch(r"\w+", name) and not re.search(SECRET_NAME, name)]
        fields[field] = {name: fields[field][name] for name in names}
    return SystemEnv(*(map_text(fields[field], functools.partial(scrub, field)) for field in SystemEnv._fields))


def account(survey: Survey) -> Tuple[str, List[str]]:
    """This user's name in /etc/passwd, and the other spellings of the home folder. pwd might ask the network."""
    host = survey.host
    entry = re.search(rf"^([^:\n]+):[^:\n]*:{host.user_id}:[^:\n]*:[^:\n]*:([^:\n]*)", host.read("/etc/passwd"), re.M)
    name, home = entry.groups() if entry else ("", "")
    home = host.environ.get("HOME") or home
    return name, [home, host.real(home)]


def home_redactions(homes: Iterable[str], is_windows: bool) -> Redactions:
    redactions = []
    for home in sorted({defused(home).rstrip("/\\") for home in homes if re.search(r"[/\\]\w", home)}, reverse=True):
        parts = re.split(r"[/\\]", home)
        spelling = r"[/\\]{1,2}".join(map(re.escape, parts))  # a traceback may double a backslash
        case = "(?i)" if is_windows else ""
        redactions.append((parts[-1].lower(), rf"{case}(?<![\w.~>-]){spelling}(?![\w-]|\.\w)", "~"))
    return redactions


def private_names(host: Host, login: str, homes: Sequence[str]) -> Tuple[Redactions, Redactions]:
    """For the home folder and the names of user and host: by position everywhere, and as whole words in prose."""
    is_windows, variables = host.platform == "win32", host.environ
    homes = [variables.get("USERPROFILE" if is_windows else "HOME", ""), *homes]
    host_names = (host.name, variables.get("HOSTNAME", ""))
    marks = {name: "<host>" for full in host_names for name in (full, full.split(".")[0])}
    marks.update({variables.get(name, ""): "<someone>" for name in ("LOGNAME", "SUDO_USER", "USERNAME")})
    marks.update({login: "<someone>", variables.get("USERNAME" if is_windows else "USER") or login: "<user>"})
    everywhere, in_prose = PRIVATE_TEXT + home_redactions(homes, is_windows), []
    for name in sorted(filter(None, marks), key=len, reverse=True):
        hint, word, mark = defused(name).lower(), re.escape(defused(name)), marks[name]
        case = "(?i)" if is_windows or mark == "<host>" else ""
        everywhere.append((hint, rf"{case}{HOME_FOLDER}{word}(?![\w.-])", r"\1" + mark))
        everywhere.append((hint, rf"{case}(?<![\w<.-]){word}(?=@)|(?<=@){word}(?![\w-])", mark))
        if not re.fullmatch(PLAIN_WORD, name) and not is_relevant(package_key(name)):
            everywhere.append((hint, rf"{case}(?<=[/\\]){word}(?![\w-]|\.\w)", mark))
            if len(name) > 2:
                in_prose.append((hint, rf"{case}(?<![^\W_])(?<!<){word}(?![^\W_])", mark))
    return [*everywhere, OTHERS_HOME], in_prose


def redacted(env: SystemEnv, survey: Survey) -> SystemEnv:
    host, known = survey.host, survey.task(account)
    # A secret's value may also turn up in a traceback or in another variable.
    values = [value for name, value in host.environ.items() if len(value) > 8 and re.search(SECRET_NAME, name)]
    values = [defused(value).replace("\n", " ") for value in values if not os.path.isabs(value)]
    secrets = [(value.lower(), re.escape(value), "<secret>") for value in values if value]
    if survey.options.no_redact:
        return made_safe(env, secrets, [])
    everywhere, in_prose = private_names(host, *(known.result() if known.done.is_set() else ("", [])))
    return made_safe(env, secrets + everywhere, in_prose)


def assemble(facts: Facts) -> SystemEnv:
    """Turns each Missing into None and a reason."""
    missing = {field: str(facts[field]) for field in SystemEnv._fields if isinstance(facts.get(field), Missing)}
    values: Facts = {**dict.fromkeys(SystemEnv._fields[:26]), "pip_version": "pip3", **facts, **dict.fromkeys(missing)}
    return SystemEnv(**values)._replace(missing=missing)


def probe_outcome(task: Task[Facts], fields: Sequence[str], host: Host) -> Facts:
    """A probe that is stuck, or that hit a bug of ours, costs its own fields and no more."""
    try:
        if not task.done.is_set():
            raise Missing(f"the probe {host.out_of_time()}")
        return task.result()
    except Exception as error:
        return dict.fromkeys(fields, error if isinstance(error, Missing) else Missing(internal_error(error)))


def collect(host: Host, options: Options, tick: Callable[[], None] = lambda: None, only: str = "") -> SystemEnv:
    """Runs every probe, or `only` that of one field. `tick` is called while it waits."""
    survey = Survey(host, options)
    probes = [(survey.task(function), fields) for function, fields in PROBES.items() if not only or only in fields]
    tasks: List[Task[Any]] = [survey.task(account), *(task for task, _ in probes)]
    try:
        if not only:  # the import is by far the slowest, so it gets a head start
            child, soon = survey.task(ask_child).start(), time.monotonic() + 0.05
            while not host.running and time.monotonic() < soon and not child.done.wait(0.001):
                pass
        for task in [task.start() for task in tasks]:
            if not task.started:
                task.finish()
            while host.time_left() > -GRACE and not task.done.wait(0.02):
                tick()
    finally:
        host.close()
    facts: Facts = {"clues": [], "details": []}
    for task, fields in probes:
        outcome = probe_outcome(task, fields, host)
        facts.update(outcome, **{name: facts[name] + outcome.get(name, []) for name in ("clues", "details")})
    details = [f"{title}:\n{text.rstrip()}" for title, text in facts["details"] if options.verbose and text.strip()]
    return redacted(assemble(dict(facts, details="\n\n".join(details))), survey)


# ---- Rules: vendor tables, as of 2026-12. What is newer than they know raises nothing -------------------------

NEWEST_TORCH, NEWEST_CUDA = (2, 14), (13, 2)
RELEASES = [(1, minor) for minor in range(7, 14)] + [(2, minor) for minor in range(NEWEST_TORCH[1] + 1)]
WHEEL_INDEX = "https://download.pytorch.org/whl/"
WHEELS = {  # from this release on: the flavours of the official x86-64 wheels, in the order to offer them
    (1, 7): "cu110 cu101 cu102 cu92",
    (1, 8): "cu111 cu102 cu101",
    (1, 9): "cu111 cu102",
    (1, 11): "cu113 cu102",
    (1, 12): "cu116 cu113 cu102",
    (1, 13): "cu117 cu116",
    (2, 0): "cu118 cu117",
    (2, 1): "cu121 cu118 rocm5.6",
    (2, 2): "cu121 cu118 rocm5.7",
    (2, 3): "cu121 cu118 rocm6.0",
    (2, 4): "cu121 cu124 cu118 rocm6.1",
    (2, 5): "cu124 cu121 cu118 rocm6.2",
    (2, 6): "cu126 cu124 cu118 rocm6.2.4",
    (2, 7): "cu126 cu128 cu118 rocm6.3",
    (2, 8): "cu128 cu126 cu129 rocm6.4",
    (2, 9): "cu128 cu126 cu130 rocm6.4",
    (2, 10): "cu128 cu126 cu130 rocm7.1",
    (2, 11): "cu130 cu128 cu126 rocm7.2",
    (2, 12): "cu130 cu126 cu132 rocm7.2",
}
CUDA_WHEEL_ARCHS = [  # from this CUDA and this torch on: the GPU code in those wheels. The last match counts.
    ((9, 2), (1, 7), "37 50 60 70"),
    ((11, 0), (1, 7), "37 50 60 70 75 80"),
    ((11, 1), (1, 7), "37 50 60 70 75 80 86"),
    ((11, 8), (2, 0), "37 50 60 70 75 80 86 90"),
    ((12, 1), (2, 1), "50 60 70 75 80 86 90"),
    ((12, 8), (2, 7), "75 80 86 90 100 120"),
    ((12, 8), (2, 8), "70 75 80 86 90 100 120"),
    ((12, 8), (2, 11), "75 80 86 90 100 120"),
    ((13, 0), (2, 9), "75 80 86 90 100 120"),
]
ROCM_WHEEL_ARCHS = {  # what the wheels of each ROCm release added
    (5, 5): "gfx900 gfx906 gfx908 gfx90a gfx1030 gfx1100",
    (6, 0): "gfx942",
    (6, 3): "gfx1101 gfx1102 gfx1200 gfx1201",
    (7, 2): "gfx950 gfx1150 gfx1151",
}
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
USUAL_OVERRIDES = {"gfx1031": "10.3.0", "gfx1032": "10.3.0", "gfx1103": "11.0.0"}
# The release that goes with torch 1.n is 0.(n + offset), and that for 2.n is (major).(n + offset).
# From the last one on, a companion is not tied to one torch.
COMPANIONS: Dict[str, Tuple[int, Tuple[int, int], Version]] = {
    "torchvision": (1, (0, 15), (0, 29, 1)),
    "torchaudio": (0, (2, 0), (2, 11, 0)),
    "torchtext": (1, (0, 15), (0, 18, 0)),
}
PATCH_ONE_AHEAD = {"torchvision": [(1, 7), (1, 10), (2, 0)], "torchaudio": [(2, 0)], "torchtext": [(1, 10), (2, 0)]}


# ---- Rules: what a SystemEnv implies

HIDDEN_COPY_KINDS = ("pythonpath-copy", "user-site-copy", "other-copy")  # the clues that hidden_copy gives


def flavour_of(version: Optional[str]) -> str:
    return find(r"\+(cpu|xpu|cu\d{2,3}|rocm[\d.]*\d)(?:\.cxx11\.abi)?$", version)


def cuda_in(flavour: str) -> Version:
    return divmod(int(flavour[2:]), 10) if re.fullmatch(r"cu\d+", flavour) else ()


def built_cuda(env: SystemEnv) -> Version:
    return numbers(env.cuda_compiled_version)[:2] or cuda_in(flavour_of(env.torch_version))


def build_kind(env: SystemEnv) -> str:
    """cuda, rocm, xpu or cpu; "" if unknown."""
    flavour = flavour_of(env.torch_version)
    if numbers(env.hip_compiled_version) or flavour.startswith("rocm"):
        return "rocm"
    if built_cuda(env):
        return "cuda"
    if flavour == "xpu" or env.is_xpu_available == "True" or (env.torch_gpu_libraries or "").startswith("XPU"):
        return "xpu"
    without_cuda = env.cuda_compiled_version is None and "cuda_compiled_version" not in env.missing
    return "cpu" if flavour == "cpu" or (without_cuda and numbers(env.torch_version)) else ""


def is_release(version: Optional[str]) -> bool:
    return bool(re.fullmatch(r"\d+\.\d+\.\d+(\.post\d+)?(\+.*)?", version or ""))


def is_from_source(version: Optional[str]) -> bool:
    """Its tag is a commit or a vendor's mark, where an official wheel has a flavour or nothing."""
    return "+" in (version or "") and not flavour_of(version)


def is_windows(env: SystemEnv) -> bool:
    return "Windows" in f"{env.os} {env.python_platform}"


def is_jetson(env: SystemEnv) -> bool:
    return bool(re.search(r"Jetson|tegra|\(nvgpu\)", f"{env.runs_in} {env.python_platform} {env.nvidia_gpu_models}"))


def is_x86(env: SystemEnv) -> bool:
    return not re.search(r"(?i)aarch64|arm64|ppc64|s390|mac ?os", f"{env.os} {env.python_platform}")


def cuda_works(env: SystemEnv) -> bool:
    return env.is_cuda_available == "True"


def is_ours(env: SystemEnv) -> bool:
    """Whether this script made the report, and not upstream or vLLM."""
    return env.python_executable is not None


def has_whole_package_list(env: SystemEnv) -> bool:
    """conda's lines follow pip's, so a report that has them was not cut off in the list."""
    return env.pip_packages is not None and env.missing.get("conda_packages") != NOT_IN_REPORT


def is_hurt(env: SystemEnv) -> bool:
    """Whether torch fails for a reason that may lie in its libraries."""
    failure = find(r"^(?:ok, but \S+ )?failed: (.*)", env.torch_import)
    return bool(failure) and "the process timed out" not in failure and not clues_of(env, "override", "requirement")


def clues_of(env: SystemEnv, *kinds: str) -> List[Clue]:
    return [clue for clue in env.clues if clue.kind in kinds]


def pip_versions(env: SystemEnv) -> Dict[str, List[str]]:
    found = collections.defaultdict(list)
    for name, _, version in (line.partition("==") for line in (env.pip_packages or "").splitlines()):
        found[package_key(name)].append(version)
    return dict(found)


def listed_version(env: SystemEnv, name: str) -> str:
    """Unknown if two are listed, or if the list has another torch: upstream once asked any `pip3` on PATH."""
    listed = pip_versions(env)
    is_foreign = "torch" in listed and numbers(env.torch_version) not in map(numbers, listed["torch"])
    versions = listed.get(name) or conda_row(env, name)[1:2]
    return versions[0] if len(versions) == 1 and (is_ours(env) or not is_foreign) else ""


def conda_row(env: SystemEnv, name: str) -> List[str]:
    return find(rf"^({re.escape(name)} .*)", env.conda_packages).split()


def conda_owns(env: SystemEnv, name: str) -> bool:
    row = conda_row(env, "pytorch" if name == "torch" else name)
    return bool(row) and not {"pypi", "pypi_0", "<pip>"}.intersection(row)


def pip_owns(env: SystemEnv, name: str) -> bool:
    """Upstream's conda list has pip's packages too, so one that lacks an untagged torch was cut off before it."""
    is_unlisted = env.conda_packages and not is_ours(env) and not conda_row(env, "torch")
    is_unsure = name == "torch" and is_unlisted and is_release(env.torch_version) and "+" not in str(env.torch_version)
    return not conda_owns(env, name) and not is_unsure


def gpus_in_text(env: SystemEnv) -> List[Gpu]:
    gpus = []
    for line in (env.nvidia_gpu_models or "").splitlines():
        number, name, target = find(r"^GPU (\d+):", line), re.sub(r"^GPU \d+: *", "", line), find(r"\((gfx\w+)", line)
        if target or build_kind(env) == "rocm":
            gpus.append(Gpu("AMD", number, name, target))
        elif number:
            gpus.append(Gpu("NVIDIA", number, name))
    # Upstream learns the driver from nvidia-smi, so there is a GPU even where its name is not given.
    if numbers(env.nvidia_driver_version) and not is_ours(env) and not any(gpu.vendor == "NVIDIA" for gpu in gpus):
        gpus.append(Gpu("NVIDIA"))
    return gpus


def gpu_family(name: str) -> str:
    return next((arch for arch, names in GPU_FAMILIES.items() if re.search(rf"\b(?:{names})\b", name)), "")


def gpus_of(env: SystemEnv, vendor: str) -> List[Gpu]:
    gpus = [gpu for gpu in (gpus_in_text(env) if env.gpus is None else env.gpus) if gpu.vendor == vendor]
    return [gpu._replace(arch=gpu.arch or gpu_family(gpu.name)) if vendor == "NVIDIA" else gpu for gpu in gpus]


def discrete(gpus: Iterable[Gpu]) -> List[Gpu]:
    return [gpu for gpu in gpus if not re.match(INTEGRATED_RADEON, gpu.arch) and gpu.notes != "integrated"]


def compute_gpus(env: SystemEnv) -> List[Gpu]:
    return gpus_of(env, "NVIDIA") or discrete(gpus_of(env, "AMD"))


def build_gpus(env: SystemEnv) -> List[Gpu]:
    """The GPUs of the vendor that this torch was built for."""
    return gpus_of(env, {"cuda": "NVIDIA", "rocm": "AMD"}.get(build_kind(env), "nobody"))


def gpu_names(gpus: Sequence[Gpu]) -> str:
    names = {gpu.name or f"an {gpu.vendor} GPU": gpu.arch for gpu in gpus}
    return some([name if arch in name else f"{name} ({arch})" for name, arch in names.items()], 3, ", ")


def override_target(value: Optional[str]) -> str:
    return gfx_name(*numbers(value)) if value and re.fullmatch(r"\d{1,2}\.\d{1,3}\.\d{1,3}", value) else ""


def runs_on(code: str, arch: str, cuda: Version) -> bool:
    """Whether a GPU can run this code. A spelling that is not known gets the benefit of the doubt."""
    if arch.startswith("gfx") and code.startswith("gfx"):
        family = find(r"\A(gfx\d+(?:-\d)?)-generic", code).replace("-", "")
        return arch.startswith(family) if family else code.split(":")[0] == arch.split(":")[0]
    match = re.fullmatch(r"(sm|compute)_(\d{2,4})([af]?)", code)
    if not match or not re.fullmatch(r"sm_\d{2,4}", arch):
        return True
    kind, number, suffix = match.groups()
    built, gpu = (110 if one == "101" else int(one) for one in (number, arch[3:]))  # 10.1 was renamed
    if kind == "compute" and not suffix:
        return gpu >= built
    if suffix == "a" or gpu in TEGRA_CAPABILITIES or built in TEGRA_CAPABILITIES:
        return gpu == built or (gpu == 87 and built in (80, 86) and cuda >= (13, 2))
    return gpu // 10 == built // 10 and gpu >= built


def unserved_gpus(env: SystemEnv, archs: Sequence[str]) -> List[Gpu]:
    """The GPUs in use that can run none of this code."""
    variables, cuda = env.environment_variables or {}, built_cuda(env)
    gpus = list(env.torch_gpus)
    if not gpus and not any(name.startswith("HSA_OVERRIDE_GFX_VERSION_") for name in variables):
        override = override_target(variables.get("HSA_OVERRIDE_GFX_VERSION")) if build_kind(env) == "rocm" else ""
        gpus = [gpu._replace(arch=override or gpu.arch) for gpu in build_gpus(env)]
    # The driver compiles PTX, so it must know the toolkit. If torch says that the PTX is no help, it is believed.
    if () < numbers(env.driver_cuda_version) < cuda or "not compatible with" in (env.gpu_status or ""):
        archs = [code for code in archs if not code.startswith("compute_")] or archs
    unserved = [gpu for gpu in gpus if archs and gpu.arch and not any(runs_on(code, gpu.arch, cuda) for code in archs)]
    if len(unserved) == len(gpus):
        return unserved
    is_masked = not env.torch_gpus and any(re.match("(CUDA|HIP|ROCR)_VISIBLE_DEVICES", name) for name in variables)
    return [] if is_masked else discrete(unserved)  # which GPUs a mask picks, only torch can tell


def wheel_flavours(release: Version) -> List[str]:
    known = [first for first in WHEELS if first <= release[:2] <= NEWEST_TORCH]
    return WHEELS[known[-1]].split() if known else []


def wheel_archs(release: Version, flavour: str) -> List[str]:
    if flavour.startswith("rocm"):
        return " ".join(archs for rocm, archs in ROCM_WHEEL_ARCHS.items() if rocm <= numbers(flavour[4:])).split()
    rows = [archs for cuda, first, archs in CUDA_WHEEL_ARCHS if cuda <= cuda_in(flavour) and first <= release]
    return [f"sm_{arch}" for arch in rows[-1].split()] if rows else []


def build_archs(env: SystemEnv) -> List[str]:
    """What the build says of itself, or else the table's row, if it is plainly an official build."""
    own = re.findall(r"\b(?:sm_|compute_|gfx|amdgcn)\S+", env.torch_gpu_architectures or "")
    version, cuda = env.torch_version or "", built_cuda(env)
    release, flavour = numbers(version), "cu" + "".join(map(str, cuda))
    # Nightlies for CUDA 12.8 and later changed their list several times.
    is_tagged = flavour_of(version) == flavour and (is_release(version) or (".dev" in version and cuda < (12, 8)))
    is_plain = is_release(version) and "+" not in version and flavour in wheel_flavours(release)
    is_known = (is_tagged or is_plain) and release[:2] <= NEWEST_TORCH and cuda <= NEWEST_CUDA and is_x86(env)
    if own or not is_known or "conda-forge" in conda_row(env, "pytorch"):
        return own
    archs = wheel_archs(release, flavour)
    if archs and cuda < (13,) and release < (2, 10) and (is_windows(env) or conda_owns(env, "torch")):
        archs.append("compute_37" if cuda < (12,) else "sm_61")  # these builds hold a little more
    return archs


def least_driver(env: SystemEnv, cuda: Version) -> str:
    # WSL shows a Windows driver's number, but the Linux column is the lower one, and so the safe one.
    on_linux, on_windows = LEAST_DRIVER.get(cuda) or LEAST_DRIVER.get(cuda[:1], ("", ""))
    return on_windows if is_windows(env) else on_linux


def driver_ceiling(env: SystemEnv) -> Version:
    """What torch found comes first, then what nvidia-smi says. Both reflect a forward-compatibility package."""
    found = int(find(r"too old \(found version (\d{4,5})\)", env.gpu_status) or 0)
    return (found // 1000, found // 10 % 100) if found else numbers(env.driver_cuda_version)[:2]


def driver_is_older(env: SystemEnv, cuda: Version) -> bool:
    if driver_ceiling(env):
        return driver_ceiling(env) < (cuda if cuda < (11,) else cuda[:1])
    driver = numbers(env.nvidia_driver_version)
    return len(driver) > 1 and driver < numbers(least_driver(env, cuda))


def extensions_of(env: SystemEnv) -> Sequence[Extension]:
    if env.extension_records is not None:
        return env.extension_records
    return [Extension(name, listed_version(env, name)) for name in COMPANIONS if listed_version(env, name)]


def companion_release(name: str, torch: Version) -> Version:
    """The release of a companion that was made for this torch; () if none is known."""
    offset_1, (major, offset_2), last = COMPANIONS[name]
    if len(torch) < 3 or not (1, 4) <= torch[:2] <= NEWEST_TORCH:
        return ()
    release = (0, torch[1] + offset_1) if torch[0] == 1 else (major, torch[1] + offset_2)
    patch = torch[2] + 1 if torch[:2] in PATCH_ONE_AHEAD[name] else torch[2]
    return last if release > last[:2] else (*release, patch)


def version_misfit(env: SystemEnv, companion: Extension) -> bool:
    torch, version, last = numbers(env.torch_version), numbers(companion.version), COMPANIONS[companion.name][2]
    releases = len([one for one in (env.torch_version, companion.version) if is_release(one)])
    wanted = companion_release(companion.name, torch)
    if not torch or len(version) < 3 or not releases or (releases == 1 and companion.status == "loads"):
        return False
    from_source = is_from_source(env.torch_version) or is_from_source(companion.version)
    if from_source and not (companion.error and companion.requires):
        is_leftover = not is_from_source(env.torch_version) and wanted[:2] > (version[0], version[1] + 2)
        return is_leftover and companion.status != "loads"
    pin, least = (numbers(find(rf"{operator}([\d.]+)", companion.requires))[:2] for operator in ("==", ">="))
    if pin or least:
        outgrown = companion.name == "torchtext" and companion.error and torch[:2] > least
        return bool(pin and pin != torch[:2]) or torch[:2] < least or bool(outgrown)
    if not wanted or version[:2] > last[:2]:
        return False
    slack = 2 - releases  # a nightly's number runs ahead of the release that it fits
    return version[0] != wanted[0] or abs(version[1] - wanted[1]) > slack


def flavour_misfit(env: SystemEnv, companion: Extension) -> bool:
    flavour, kind, version = flavour_of(companion.version), build_kind(env), numbers(companion.version)
    its_kind = "cuda" if cuda_in(flavour) else "rocm" if flavour.startswith("rocm") else flavour
    if its_kind == kind == "cuda":
        minds_minor = version < {"torchvision": (0, 16), "torchaudio": (2, 11, 1)}.get(companion.name, ())
        places = 2 if minds_minor else 1
        return cuda_in(flavour)[:places] != built_cuda(env)[:places]
    if its_kind == "cpu":  # only torchvision's operators are sure to be needed on the GPU
        return kind in ("cuda", "rocm") and companion.name == "torchvision"
    return its_kind in ("cuda", "rocm") and kind not in ("", its_kind) and companion.status != "loads"


def misfits(env: SystemEnv) -> List[Extension]:
    companions = [one for one in extensions_of(env) if one.name in COMPANIONS]
    return [one for one in companions if version_misfit(env, one) or flavour_misfit(env, one)]


def fits_hidden_torch(env: SystemEnv, companion: Extension) -> bool:
    """If so, the second install is the cause, and the misfit only follows from it."""
    for clue in clues_of(env, *HIDDEN_COPY_KINDS):
        hidden = assemble({"torch_version": clue.subject, "cuda_compiled_version": Missing(NO_REASON)})
        if is_release(clue.subject) and not misfits(hidden._replace(extension_records=[companion._replace(error="")])):
            return True
    return False


# ---- Rules: commands that work when pasted

Fix = Tuple[str, Optional[str]]  # the next step in words, and a command if there is one


def quoted(env: SystemEnv, word: str) -> str:
    """One shell word, with the redacted home folder and user name left for the shell to spell out."""
    if re.fullmatch(r"[\w@+=:,./\\-]+" if is_windows(env) else r"[\w@+=:,./-]+", word):
        return word
    if is_windows(env):
        word = re.sub(r"(?<![^;])~", "%USERPROFILE%", word.replace('"', "")).replace("<user>", "%USERNAME%")
    else:
        word = re.sub(r"(?<![^:])~(?![^/:])", "$HOME", re.sub(r'([\\"$`])', r"\\\1", word))
        word = word.replace("<user>", "${USER:-$(id -un)}")
    return f'"{word}"'


def pip_command(env: SystemEnv, *steps: Sequence[str]) -> Optional[str]:
    """Each step is `install` or `uninstall` and its arguments. None if the packages are not pip's to touch."""
    names = [find(r"\A([\w.-]+)", word) for step in steps for word in step[1:]]
    if env.installer in (None, "system") or not all(pip_owns(env, name) for name in names):
        return None
    python = quoted(env, env.python_command or "python")
    commands = [f"{python} -m ensurepip"] if env.installer == "ensurepip" else []
    for action, *arguments in steps:
        words = " ".join(quoted(env, word) for word in arguments)
        if env.installer == "uv":
            commands.append(f"uv pip {action} --python {quoted(env, env.python_executable or 'python')} {words}")
        else:
            commands.append(f"{python} -m pip {action.replace('uninstall', 'uninstall -y')} {words}")
    return " && ".join(commands)


def pip_fix(env: SystemEnv, words: str, *steps: Sequence[str]) -> Fix:
    command = pip_command(env, *steps)
    if command or not env.installer:
        return words, command
    manager = "the system's package manager or in a virtual environment" if env.installer == "system" else "conda"
    return f"{words}, with {manager}", None


def reinstall(env: SystemEnv, words: str, pins: Sequence[str], remove: Sequence[str] = ()) -> Fix:
    """Forced, or pip would say "already satisfied"; without dependencies, or it would upgrade them all."""
    by_flavour = collections.defaultdict(list)
    for pin in pins:
        version = pin.partition("==")[2]
        if ("+" in version and not flavour_of(version)) or ("torch" in pin and not is_release(version)):
            return f"{words}, from where it came", None  # a nightly, or somebody's own build
        by_flavour[flavour_of(version)].append(pin)
    steps = [["uninstall", *remove]] if remove else []
    for flavour, its_pins in by_flavour.items():
        steps.append(["install", "--force-reinstall", "--no-deps", *its_pins, *index_of(flavour)])
    return pip_fix(env, words, *steps)


def index_of(flavour: str) -> List[str]:
    """An empty flavour stands for PyPI's."""
    return ["--index-url", WHEEL_INDEX + flavour] if flavour else []


def set_variable(env: SystemEnv, name: str, value: str) -> str:
    if is_windows(env):
        return 'set "{}={}"'.format(name, quoted(env, value).strip('"'))
    return f"export {name}={quoted(env, value)}" if value else f"unset {name}"


def companion_pin(name: str, torch: Version, flavour: str) -> str:
    """A wheel that is known to exist, or ""."""
    release = companion_release(name, torch)
    if not release or torch < (1, 8) or (name == "torchtext" and (torch >= (2, 4) or flavour)):
        return ""
    if name == "torchaudio" and torch >= (2, 11) and flavour not in ("", "cpu", *wheel_flavours((2, 11))):
        return ""
    return f"{name}=={dotted(release)}" + (flavour and f"+{flavour}")


def suitable_wheel(env: SystemEnv, release: Version, gpus: Sequence[Gpu], mind_driver: bool = True) -> str:
    """The flavour of this release that suits every GPU and the driver, or ""."""
    for flavour in wheel_flavours(release) if is_x86(env) and gpus and all(gpu.arch for gpu in gpus) else []:
        cuda, archs = cuda_in(flavour), wheel_archs(release, flavour)
        if bool(cuda) != (gpus[0].vendor == "NVIDIA") or (is_windows(env) and cuda < (11,)):
            continue
        serves = all(any(runs_on(code, gpu.arch, cuda) for code in archs) for gpu in gpus)
        if serves and not (cuda and mind_driver and driver_is_older(env, cuda)):
            return flavour
    return ""


def flavour_name(flavour: str) -> str:
    return f"CUDA {dotted(cuda_in(flavour))}" if cuda_in(flavour) else f"ROCm {flavour[4:]}"


def other_build(env: SystemEnv, gpus: Sequence[Gpu]) -> Fix:
    """Another build of the same torch that suits this machine or, failing that, what has to change."""
    release = numbers(env.torch_version)
    flavour = suitable_wheel(env, release, gpus)
    if is_jetson(env):
        return "install NVIDIA's build of PyTorch for this JetPack release", None
    if flavour and is_release(env.torch_version):
        names = [one.name for one in extensions_of(env) if one.name in ("torchvision", "torchaudio") and one.version]
        pins = [f"torch=={dotted(release)}+{flavour}", *(companion_pin(name, release, flavour) for name in names)]
        words = f"install the {flavour_name(flavour)} build"
        return pip_fix(env, words, ["install", *filter(None, pins), *index_of(flavour)])
    if flavour:
        return f"install a {flavour_name(flavour)} build", None
    nearest = [one for one in RELEASES if one >= release[:2]] + [one for one in RELEASES[::-1] if one < release[:2]]
    for one, mind_driver in itertools.product(nearest if wheel_flavours(release) else [], (True, False)):
        flavour = suitable_wheel(env, one, gpus, mind_driver)
        if flavour:
            driver = "" if mind_driver else f" and driver {least_driver(env, cuda_in(flavour))} or newer"
            change = f"torch {dotted(one)} for {flavour_name(flavour)} ({WHEEL_INDEX}{flavour}){driver}"
            return f"no wheel of torch {dotted(release[:2])} suits this machine as it is; change to {change}", None
    return "install a PyTorch that was built for this GPU (see https://pytorch.org), or build it from source", None


# ---- Rules: one function for each finding, in the order that they are printed

Rule = Callable[[SystemEnv], Optional[Finding]]
RULES: Dict[str, Rule] = {}


def rule(function: Rule) -> Rule:
    """The function's name is the finding's id."""
    RULES[function.__name__.replace("_", "-")] = function
    return function


def error(message: str, fix: str, command: Optional[str] = None) -> Finding:
    lost_in_redaction = re.search(r"<(someone|host|uuid|secret|serial)>|\ufffd", command or "")
    return Finding("", "error", message.rstrip(".") + ".", fix, None if lost_in_redaction else command)


def warning(message: str, fix: str, command: Optional[str] = None) -> Finding:
    return error(message, fix, command)._replace(severity="warning")


def evidence(clues: Sequence[Clue]) -> str:
    return some([clue.text for clue in clues])


def install_torch(env: SystemEnv, words: str) -> Fix:
    gpus = compute_gpus(env)
    flavour = suitable_wheel(env, NEWEST_TORCH, gpus)
    if gpus and not flavour:
        return f"{words}, in a build for this GPU (see https://pytorch.org)", None
    return pip_fix(env, words, ["install", "torch", *index_of(flavour)])


@rule
def torch_missing(env: SystemEnv) -> Optional[Finding]:
    # Upstream also prints N/A when the import raised, so there only a whole package list settles it.
    is_unlisted = has_whole_package_list(env) and "torch" not in pip_versions(env) and not conda_owns(env, "torch")
    if env.torch_version != "N/A" or not (env.torch_import or is_unlisted) or clues_of(env, "damage"):
        return None
    fix = install_torch(env, "activate the environment that has torch, or install it here")
    return warning(f"{env.python_executable or 'This Python'} has no torch", *fix)


@rule
def pip_mismatch(env: SystemEnv) -> Optional[Finding]:
    clues = clues_of(env, "other-pip")
    if not clues:
        return None
    fix = install_torch(env, "run that Python, or install torch through this one")
    return warning(f"{evidence(clues)}, not into this Python", *fix)


@rule
def torch_shadowed(env: SystemEnv) -> Optional[Finding]:
    clues = clues_of(env, "shadow")
    if not clues or env.torch_version == "N/A":
        return None
    folder, _, rest = clues[0].subject.rpartition("torch")
    move = "move" if is_windows(env) else "mv -n"
    command = f"{move} {quoted(env, clues[0].subject)} {quoted(env, f'{folder}my_torch{rest}')}"
    return error(evidence(clues), "rename it, or run your program from another folder", command)


def duplicate_clues(env: SystemEnv) -> List[Clue]:
    if env.gpus is not None:
        return clues_of(env, *HIDDEN_COPY_KINDS, "pip-over-conda", "stale-record")
    by_conda, by_pip = joined(conda_row(env, "pytorch")[1:2]), joined(conda_row(env, "torch")[1:2])
    # With equal versions, conda may just be listing its own package twice.
    if conda_owns(env, "torch") and by_pip and by_conda != by_pip and is_release(by_conda):
        text = f"conda has pytorch {by_conda}, pip has torch {by_pip}; {env.torch_version} wins"
        return [Clue("pip-over-conda", text)]
    return []


@rule
def duplicate_install(env: SystemEnv) -> Optional[Finding]:
    clues = duplicate_clues(env)
    if not clues:
        return None
    message, kind, detail = f"Two installs are visible: {evidence(clues)}", clues[0].kind, clues[0].detail
    stranded = [one.name for one in misfits(env) if fits_hidden_torch(env, one)]
    message += f". That breaks {' and '.join(stranded)}, made for the other" if stranded else ""
    if kind == "pythonpath-copy":
        words = "to use the other, take the winner off PYTHONPATH"
        return warning(message, words, set_variable(env, "PYTHONPATH", detail))
    if kind == "user-site-copy" and detail and env.installer == "pip" and pip_owns(env, "torch"):
        return warning(message, "to use the other, uninstall the winner", pip_command(env, ["uninstall", "torch"]))
    if kind == "user-site-copy":
        return warning(message, "to use the other, turn the user site off", set_variable(env, "PYTHONNOUSERSITE", "1"))
    if kind == "stale-record":
        command = ["rmdir /s /q" if is_windows(env) else "rm -r", *(quoted(env, clue.subject) for clue in clues)]
        return warning(message, "delete the stale record, which misleads pip", " ".join(command))
    if kind == "pip-over-conda":
        return warning(message, "remove torch with pip and pytorch with conda, then install it with just one of them")
    return warning(message, "uninstall the one that you do not want")


@rule
def install_damaged(env: SystemEnv) -> Optional[Finding]:
    clues = clues_of(env, "damage")
    if not clues:
        return None
    pins = list(dict.fromkeys(clue.subject for clue in clues))
    rivals = list(dict.fromkeys(clue.detail for clue in clues if clue.detail))
    words = "reinstall " + joined(pin.split("==")[0] for pin in pins)
    fix = reinstall(env, f"remove {joined(rivals)}, then {words}" if rivals else words, pins, rivals)
    return (error if is_hurt(env) or env.torch_version == "N/A" else warning)(evidence(clues), *fix)


@rule
def cuda_libs_mismatch(env: SystemEnv) -> Optional[Finding]:
    clues = clues_of(env, "pin")
    if not clues or env.torch_version == "N/A":
        return None
    fix = pip_fix(env, "install the versions that torch pins", ["install", *(clue.subject for clue in clues)])
    if any(clue.subject.startswith("rocm") for clue in clues):  # these are not on PyPI
        fix = ("install the versions that torch pins, from the index that torch came from", None)
    return (error if is_hurt(env) else warning)(evidence(clues), *fix)


@rule
def library_override(env: SystemEnv) -> Optional[Finding]:
    clues = clues_of(env, "override")
    commands = dict.fromkeys(set_variable(env, clue.subject, clue.detail) for clue in clues)
    words = "take it out, in this shell and wherever the variable is set"
    return error(evidence(clues), words, " && ".join(commands)) if clues else None


@rule
def companion_mismatch(env: SystemEnv) -> Optional[Finding]:
    wrong = [one for one in misfits(env) if not fits_hidden_torch(env, one)]
    if not wrong:
        return None
    names = " and ".join(f"{one.name} {one.version}" for one in wrong)
    quote = next((f": {one.error}" for one in wrong if one.error), "")
    message = f"{names} {'do' if wrong[1:] else 'does'} not fit torch {env.torch_version}{quote}"
    # PyPI's metadata has no flavour, so a torch that is listed without one came from there.
    listed = listed_version(env, "torch") or env.torch_version or ""
    pins = [companion_pin(one.name, numbers(env.torch_version), flavour_of(listed)) for one in wrong]
    is_official = is_release(listed) and (flavour_of(listed) or "+" not in listed)
    if not (is_official and all(pins) and pip_owns(env, "torch")):
        names = " and ".join(one.name for one in wrong)
        return error(message, f"install the {names} made for this torch, from where torch came")
    return error(message, *reinstall(env, "install " + " and ".join(pins).replace("==", " "), pins))


@rule
def numpy_abi(env: SystemEnv) -> Optional[Finding]:
    numpy, torch = listed_version(env, "numpy"), numbers(env.torch_version)
    is_old = is_release(env.torch_version) and torch < ((2, 4, 1) if is_windows(env) else (2, 3))
    is_rebuilt = "conda-forge" in conda_row(env, "pytorch") or env.installer == "system"  # perhaps for NumPy 2
    if not clues_of(env, "numpy") and not (is_old and numbers(numpy) >= (2,) and not is_rebuilt):
        return None
    message = f"torch {env.torch_version} was built for NumPy 1, and cannot exchange arrays with NumPy {numpy or 2}"
    return error(message, *pip_fix(env, "upgrade torch, or go back to NumPy 1", ["install", "numpy<2"]))


@rule
def extension_load_failed(env: SystemEnv) -> Optional[Finding]:
    failed = [one for one in extensions_of(env) if one.error and one not in misfits(env)]
    if (env.torch_import or "").startswith("failed"):
        failed = [one for one in failed if "torch" not in one.error]
    if not gpus_of(env, "NVIDIA"):  # a GPU build on a machine with no GPU is no fault
        failed = [one for one in failed if "libcuda.so" not in one.error]
    if not failed or clues_of(env, "override"):
        return None
    message = some([f"{one.name} does not load: {one.error}" for one in failed])
    if all(one.name in COMPANIONS and listed_version(env, one.name) for one in failed):
        pins = [f"{one.name}=={listed_version(env, one.name)}" for one in failed]
        return error(message, *reinstall(env, "reinstall it", pins))
    return error(message, "install what the error names, or a build of the package that was made for this torch")


@rule
def extension_arch_missing(env: SystemEnv) -> Optional[Finding]:
    texts: List[str] = []
    wanted: Set[str] = set()
    for one in extensions_of(env) if build_kind(env) == "cuda" else ():
        gpus = unserved_gpus(env, one.archs.split())
        # A companion is replaced along with a torch that does not suit.
        if gpus and one not in misfits(env) and not (one.name in COMPANIONS and gpu_arch_unsupported(env)):
            texts.append(f"{one.name} has code for {one.archs}, and none that {gpu_names(gpus)} can run")
            wanted.update(f"{gpu.arch[3:-1]}.{gpu.arch[-1]}" for gpu in gpus)
    fix = f'install a build for this GPU, or rebuild it with TORCH_CUDA_ARCH_LIST="{";".join(sorted(wanted))}"'
    return warning(some(texts), fix) if texts else None


@rule
def cpu_build_on_gpu(env: SystemEnv) -> Optional[Finding]:
    gpus = compute_gpus(env)
    if build_kind(env) != "cpu" or not gpus or cuda_works(env):
        return None
    return error(f"This PyTorch is built for the CPU only, so it cannot use {gpu_names(gpus)}", *other_build(env, gpus))


@rule
def wrong_vendor_build(env: SystemEnv) -> Optional[Finding]:
    name, other = {"cuda": ("CUDA", "AMD"), "rocm": ("ROCm", "NVIDIA")}.get(build_kind(env), ("", "nobody"))
    gpus = discrete(gpus_of(env, other))
    if not gpus or discrete(build_gpus(env)) or cuda_works(env) or (name == "CUDA" and clues_of(env, "driver")):
        return None
    return error(f"This PyTorch is built for {name}, so it cannot use {gpu_names(gpus)}", *other_build(env, gpus))


@rule
def driver_too_old(env: SystemEnv) -> Optional[Finding]:
    cuda, gpus = built_cuda(env), build_gpus(env)
    if build_kind(env) != "cuda" or cuda_works(env) or is_jetson(env):
        return None
    least = least_driver(env, cuda) if driver_is_older(env, cuda) else ""
    if not (gpus and least) and "too old" not in (env.gpu_status or ""):
        return None
    needs = f"driver {least} or newer" if least else "a newer driver"
    has = env.nvidia_driver_version or f"one for CUDA {dotted(driver_ceiling(env)) or 'of an older release'}"
    message = f"This PyTorch is built for CUDA {dotted(cuda)}, which needs {needs}; the machine has {has}"
    update = "update the NVIDIA driver" + (" in Windows" if "microsoft" in (env.python_platform or "").lower() else "")
    words, command = other_build(env, gpus)
    if gpu_arch_unsupported(env):  # a newer driver alone would not help
        return error(message, words, command)
    if least and suitable_wheel(env, numbers(env.torch_version), gpus):
        return error(message, f"{update}, or {words}", command)
    for release in reversed(RELEASES) if least else ():
        flavour = suitable_wheel(env, release, gpus)
        if flavour:
            return error(message, f"{update}, or change to torch {dotted(release)} for {flavour_name(flavour)}")
    return error(message, f"{update}, or change to a torch for an older CUDA")


@rule
def driver_broken(env: SystemEnv) -> Optional[Finding]:
    clues = clues_of(env, "driver")
    if not clues or cuda_works(env) or build_kind(env) == "rocm" or is_jetson(env) or clues_of(env, "override"):
        return None
    if "version mismatch" in clues[0].text:
        fix = "reboot, so that the kernel loads the driver that was installed"
    elif "container" in (env.runs_in or ""):
        fix = "check nvidia-smi on the host, then start the container anew with GPU access (docker run --gpus all)"
    elif "WSL" in (env.runs_in or ""):
        fix = "update the NVIDIA driver in Windows, install none inside WSL, and restart WSL"
    else:
        fix = "reboot, and if nvidia-smi still fails, install the NVIDIA driver again"
    return error(f"The NVIDIA driver does not work: {evidence(clues)}", fix)


@rule
def gpu_hidden(env: SystemEnv) -> Optional[Finding]:
    gpus, clues = build_gpus(env), clues_of(env, "mask", "kfd")
    if env.gpus is None and gpus and gpus[0].name:
        clues = mask_clues(env.environment_variables or {}, gpus[0].vendor, len(gpus))
    if not clues or cuda_works(env) or build_kind(env) not in ("cuda", "rocm"):
        return None
    kind, text, subject, _ = clues[0]
    if not gpus and (kind == "mask" or build_kind(env) == "cuda"):
        return None
    if kind == "mask":
        return warning(text, "unset it, unless a job scheduler set it", set_variable(env, subject, ""))
    if subject in ("", "root") or "container" in (env.runs_in or ""):
        return warning(text, "give this user the group that owns /dev/kfd on the host (docker run --group-add)")
    command = f'sudo usermod -aG {quoted(env, subject)} "$(id -un)"'
    return warning(text, f"join the group {subject}, then log in again", command)


@rule
def gpu_arch_unsupported(env: SystemEnv) -> Optional[Finding]:
    archs, in_use = build_archs(env), list(env.torch_gpus) or build_gpus(env)
    gpus = unserved_gpus(env, archs)
    if not gpus or (not discrete(gpus) and gpus_of(env, "NVIDIA")):  # there the vendor is what is wrong
        return None
    message = f"This PyTorch has code for {' '.join(archs)}, and none that {gpu_names(gpus)} can run"
    variable, override = "HSA_OVERRIDE_GFX_VERSION", USUAL_OVERRIDES.get(gpus[0].arch.split(":")[0], "")
    if gpus[0].vendor == "AMD" and variable in (env.environment_variables or {}):
        words = f"correct {variable}, which sets that target, or unset it"
        return error(message, words, set_variable(env, variable, ""))
    # The override applies to every GPU, so it is offered only if that spoils none.
    if override_target(override) in archs and len(discrete(in_use)) == len(discrete(gpus)) and not is_windows(env):
        words = f"have it run the code for {override_target(override)}, which is common but not supported by AMD"
        return error(message, words, set_variable(env, variable, override))
    return error(message, *other_build(env, discrete(in_use) or in_use))


@rule
def gpu_unavailable(env: SystemEnv) -> Optional[Finding]:
    gpus, status = discrete(build_gpus(env)), env.gpu_status or ""
    asking_failed = (env.torch_import or "").startswith("ok, but torch.cuda.")
    is_too_new = build_kind(env) == "cuda" and not least_driver(env, built_cuda(env)) and not status
    if not gpus or is_too_new or not (env.is_cuda_available == "False" or asking_failed):
        return None
    if any(cause(env) for cause in (library_override, driver_too_old, driver_broken, gpu_hidden, gpu_arch_unsupported)):
        return None
    if "Error 802" in status:
        fix = "start nvidia-fabricmanager, in the same version as the driver"
    elif gpus[0].vendor == "AMD":
        fix = "check that rocminfo lists the GPU, and that any HSA_OVERRIDE_GFX_VERSION has three numbers"
    else:
        fix = "reload the nvidia_uvm module or reboot, and in a container check that /dev/nvidia-uvm is passed in"
    return error(joined([f"PyTorch cannot use {gpu_names(gpus)}", status], ": "), fix)


@rule
def toolkit_mismatch(env: SystemEnv) -> Optional[Finding]:
    nvcc, cuda = numbers(find(r", nvcc ([\d.]+)\)$", env.cuda_home) or env.cuda_runtime_version), built_cuda(env)
    if build_kind(env) != "cuda" or len(nvcc) < 2 or nvcc[0] == cuda[0]:
        return None
    versions = f"nvcc is CUDA {dotted(nvcc[:2])} but PyTorch is built for {dotted(cuda)}"
    fix = f"if you compile any, install a CUDA {cuda[0]} toolkit and point CUDA_HOME at it"
    return warning(f"{versions}, so compiling extensions will fail", fix)


@rule
def rosetta(env: SystemEnv) -> Optional[Finding]:
    is_intel_python = re.search(r"(?i)(mac ?os|darwin).{0,60}x86_64", f"{env.os} {env.python_platform}")
    if not is_intel_python or not re.search(r"Apple M\d|VirtualApple", env.cpu_info or ""):
        return None
    message = "This is an x86-64 Python on Apple silicon: it runs emulated, and PyTorch's wheels for it end at 2.2"
    return warning(message, "install an arm64 Python, and make the environment anew with it")


@rule
def torch_import_failed(env: SystemEnv) -> Optional[Finding]:
    failure, needed = find(r"^failed: (.*)", env.torch_import), clues_of(env, "requirement")
    if env.torch_import is None and env.torch_version == "N/A" and "torch" in pip_versions(env):
        failure = "torch is installed, yet the report has no version of it"
    if not failure:
        return None
    message = f"import torch failed: {failure}"
    if needed:
        fix = pip_fix(env, f"install {needed[0].detail}, which torch requires", ["install", needed[0].subject])
        return error(message, *fix)
    if "the process timed out" in failure:
        return error(message, "try a longer --timeout, and if it still hangs, see where with --verbose")
    if clues_of(env, "damage", "pin", "override"):
        return error(message, "mend the cause above")
    return error(message, "read the whole traceback with --verbose, or install torch anew in a fresh environment")


def apply_rules(env: SystemEnv) -> Tuple[List[Finding], List[str]]:
    """The findings, and a line for each rule that hit a bug of ours."""
    findings, failures = list(env.printed_findings or ()), []
    for name, function in RULES.items() if env.printed_findings is None else ():
        try:
            finding = function(env)
            findings += [finding._replace(id=name)] if finding else []
        except Exception as bug:
            failures.append(f"Could not check {name} ({defused(internal_error(bug))})")
    return [finding for finding in findings if finding.id not in env.ignored_findings], failures


def diagnose(env: SystemEnv) -> List[Finding]:
    """What is wrong with the machine that `env` describes. It reads nothing but `env`."""
    return apply_rules(env)[0]


# ---- Output: text, Markdown, JSON and the diff ----------------------------------------------------------------

COLOURS = {"error": "\x1b[1;31m", "warning": "\x1b[1;33m"}


def variable_text(value: str) -> str:
    return value if len(value) <= 2000 else value[:1997] + "..."


def shown(env: SystemEnv, field: str) -> str:
    """A field as the report words it."""
    value, reason = getattr(env, field), env.missing.get(field)
    if value is None and field == "cuda_compiled_version" and reason is None:
        return "None"
    if value is None:
        return "Could not collect" + ("" if reason in (None, NO_REASON, NOT_CONDA) else f" ({reason})")
    if field == "environment_variables":
        return "; ".join(f"{name}={variable_text(value[name])}" for name in sorted(value)) or "none"
    if field == "caching_allocator_config":
        return str(value or "N/A")
    return str(value) or ("No relevant packages" if field.endswith("_packages") else "")


def finding_text(finding: Finding, colour: bool) -> str:
    heading = f"[{finding.severity}] {finding.id}"
    if colour:
        heading = f"{COLOURS.get(finding.severity, '')}{heading}\x1b[0m"
    ending = f":\n    {finding.command}" if finding.command else "."
    return f"{heading}: {finding.message}\n  Fix: {finding.fix}{ending}"


def pretty_str(envinfo: SystemEnv, colour: bool = False) -> str:
    """The text report. It also takes upstream's own tuple."""
    env = envinfo if isinstance(envinfo, SystemEnv) else SystemEnv(*envinfo)
    values = {field: shown(env, field) for field in LABELS}
    for field, tag in (("pip_packages", env.pip_version or "pip3"), ("conda_packages", "conda")):
        values[field] = "\n".join(f"[{tag}] {line}" for line in shown(env, field).split("\n"))
    if "\n" in values["nvidia_gpu_models"]:
        values["nvidia_gpu_models"] = f"\n{values['nvidia_gpu_models']}\n"
    # The bar keeps foreign lines from passing for the report's own.
    details = env.details and "Details:\n" + "\n".join(f"| {line}".rstrip() for line in env.details.split("\n"))
    findings, failures = apply_rules(env)
    lines = [finding_text(finding, colour) for finding in findings] + failures
    verdict = "\n".join(["Findings:", *lines]) if lines else "Findings: none"
    return joined([env_info_fmt.format(**values), details, verdict], "\n\n")


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def markdown_text(text: str) -> str:
    """Keeps foreign text from becoming markup or a mention."""
    text = re.sub(r"([\\`*\[\]~|$#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace("@", "@<!-- -->")


def markdown_report(env: SystemEnv) -> str:
    findings = diagnose(env)
    counts = collections.Counter(finding.severity for finding in findings)
    verdict = joined(counted(counts[severity], severity) for severity in COLOURS if counts[severity])
    torch = "No PyTorch" if env.torch_version == "N/A" else f"PyTorch {env.torch_version or 'of unknown version'}"
    python, gpus = dotted(numbers(env.python_version)), gpu_names(gpus_of(env, "NVIDIA") + gpus_of(env, "AMD"))
    machine = joined([torch, python and f"Python {python}", env.os, gpus])
    parts = [f"{markdown_text(machine)}: **{verdict or 'no findings'}**"]
    for name, severity, message, fix, command in findings:
        parts.append(f"**{markdown_text(f'{severity}: {name}')}**: {markdown_text(message)}")
        parts.append(f"Fix: {markdown_text(fix)}" + (f":\n\n{fenced(command, 'sh')}" if command else "."))
    report = fenced(f"{FIRST_LINE}\n{pretty_str(env)}")
    return "\n\n".join([*parts, "<details>\n<summary>Environment report</summary>", report, "</details>"])


def as_data(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: as_data(item) for name, item in value._asdict().items()}
    return [as_data(item) for item in value] if isinstance(value, (tuple, list)) else value


def json_report(env: SystemEnv) -> str:
    return json.dumps({"schema": SCHEMA, "env": as_data(env), "findings": as_data(diagnose(env))}, indent=2)


CPU_FACTS = {
    "CPU model": r"^ *Model name: *(.+?)(?: CPU family:| BIOS | Model:|$)",
    "CPU(s)": r"^CPU\(s\): *(\d+)",
    "Usable CPUs": r"^CPU\(s\): \d+ \(([\d.]+) usable",
    "CPU features": r"^Features: (.+)",
    "Memory": r"^Memory: (.+)",
}


def comparable(env: SystemEnv) -> Dict[str, str]:
    """What a report knows as single values by label, alike in whatever format it was saved."""
    values = {}
    for field, label in LABELS.items():
        is_block = field in ("cpu_info", "pip_packages", "environment_variables")
        if not is_block and env.missing.get(field) != NOT_IN_REPORT:
            value = " ".join(shown(env, field).split())
            values[label] = "Could not collect" if value.startswith("Could not collect") else value
    cpu = {label: find(pattern, env.cpu_info) for label, pattern in CPU_FACTS.items()}
    values.update({label: value for label, value in cpu.items() if value})
    values.update({f"[pip] {name}": ", ".join(versions) for name, versions in pip_versions(env).items()})
    rows = [line.split() for line in (env.conda_packages or "").splitlines()]
    values.update({f"[conda] {row[0]}": " ".join(row[1:3]) for row in rows if row and "pypi" not in row})
    values.update({f"${name}": variable_text(text).strip() for name, text in (env.environment_variables or {}).items()})
    return values


def whole_lists(env: SystemEnv) -> Set[str]:
    """The lists in which a report has all there is, so that what it does not name is absent and not just unknown."""
    lists = {
        "[pip]": has_whole_package_list(env),
        "[conda]": has_whole_package_list(env) and (env.conda_packages is not None or is_ours(env)),
        "$": is_ours(env) and env.environment_variables is not None,
        "more than upstream": is_ours(env),
    }
    return {name for name in lists if lists[name]}


def differences(reports: Iterable[Tuple[str, SystemEnv]]) -> Dict[str, Dict[str, List[str]]]:
    """For each label that differs: the names of the reports by value, the most common value first."""
    groups: Dict[str, Dict[str, List[str]]] = {}
    lists_by_report = {}
    for name, env in reports:
        lists_by_report[name] = whole_lists(env)
        for label, value in comparable(env).items():
            groups.setdefault(label, {}).setdefault(value, []).append(name)
    different = {}
    for label, by_value in groups.items():
        kind, _, package = label.partition(" ") if label[0] != "$" else ("$", "", "")
        needed = {kind} if UPSTREAM_PACKAGE.search(package_key(package)) else {kind, "more than upstream"}
        lacking = set(lists_by_report).difference(*by_value.values())
        absent = sorted(name for name in lacking if needed <= lists_by_report[name])
        if absent:
            by_value["(not set)" if kind == "$" else "(not installed)"] = absent
        if len(by_value) > 1:
            different[label] = dict(sorted(by_value.items(), key=lambda group: -len(group[1])))
    return different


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


# ---- Read-back: from a saved or pasted report to a SystemEnv --------------------------------------------------

INPUT_LIMIT = 64 * MIB
FIELDS_BY_LABEL = {label.lower(): field for field, label in LABELS.items() if field != "pip_packages"}
FIELDS_BY_LABEL.update(
    {"hip used to build pytorch": "hip_compiled_version", "details": "details", "findings": "printed_findings"}
)
LABEL = (  # a label, perhaps padded or in bold, and its colon
    rf"(?im)(?=[a-z])(?<![\w/])({'|'.join(map(re.escape, FIELDS_BY_LABEL))})"
    r"\**[ \t]{0,40}(?::\**|(?<=torch version )(?=\d\S*$))"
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
    "printed_findings": Finding,
}
JSON_CONTAINERS = {
    "missing": dict,
    "environment_variables": dict,
    "caching_allocator_config": dict,
    "ignored_findings": list,
}
ODD_CHARACTERS = {"\r": "\n", "\0": "", "\ufeff": "", "\u200b": "", "\xa0": " ", "\u202f": " ", "\uff1a": ":"}
NOTHING_KNOWN = dict.fromkeys([*LABELS, "conda_packages"], Missing(NOT_IN_REPORT))
SEVERAL = "holds several reports: save each to a file of its own, and compare them with --diff"


class ReportError(ValueError):
    """The input is not one report that can be read."""


def decode_report(data: bytes) -> str:
    if len(data) > INPUT_LIMIT:
        raise ReportError(f"is over the limit of {INPUT_LIMIT // MIB} MiB")
    even, odd = data[0:400:2].count(0), data[1:400:2].count(0)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        text = data.decode("utf-32" if data[2:4] == b"\0\0" else "utf-16", "replace")
    elif max(even, odd) > 0.9 * len(data[:400:2]) > 0:  # UTF-16 without its mark
        text = data.decode("utf-16-be" if even > odd else "utf-16-le", "replace")
    else:
        has_utf8 = re.search(r"[^\x00-\x7f]", data.decode("utf-8", "ignore"))
        text = data.decode("utf-8" if has_utf8 else "cp1252", "replace")
    if "\0" in text[:4096] and not any(landmark in text for landmark in LANDMARKS):  # a log may hold a stray NUL
        raise ReportError("is a binary file")
    return text


def without_line_prefix(text: str) -> str:
    """Drops what a quote or a log put before every line: whatever precedes a label, with any digits in it."""
    for landmark in (*LANDMARKS, '"schema"'):
        end = text.find(landmark)
        prefix = text[max(0, end - 300) : max(0, end)].rpartition("\n")[2].strip()
        if 0 < len(prefix) < 250:
            words = (r"\d+".join(map(re.escape, re.split(r"\d+", word))) for word in prefix.split())
            stripped, count = re.subn(r"^[ \t]*" + r"[ \t]+".join(words) + " ?", "", text, flags=re.M)
            if count > 2:
                return stripped
    return text


def json_field(field: str, value: Any) -> Any:
    record = JSON_RECORDS.get(field)
    if value is None:
        return None if field in LABELS else SystemEnv._field_defaults.get(field)
    if record:
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            texts = ({key: item[key] for key in record._fields if isinstance(item.get(key), str)} for item in value)
            return tuple(record(**text) for text in texts)
    elif field in JSON_CONTAINERS:
        items = value.values() if isinstance(value, dict) else value
        if isinstance(value, JSON_CONTAINERS[field]) and all(isinstance(item, str) for item in items):
            return value
    elif isinstance(value, str):
        return value
    raise ReportError(f"has a value of the wrong type in env.{field}")


def env_from_json(report: Dict[str, Any]) -> SystemEnv:
    schema, saved = report["schema"], report.get("env")
    if isinstance(schema, int) and schema > SCHEMA:
        raise ReportError(f"has schema {schema}, and this script reads up to {SCHEMA}: use a newer collect_env.py")
    if schema != SCHEMA:
        raise ReportError(f"has the schema {one_line(json.dumps(schema), 40)}, where a report has {SCHEMA}")
    if not isinstance(saved, dict) or not any(field in saved for field in LABELS):
        raise ReportError("is JSON, but not a report")
    facts = {field: json_field(field, saved[field]) for field in SystemEnv._fields if field in saved}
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


def report_labels(text: str) -> Tuple[Dict[str, Tuple[int, int]], bool]:
    """Where each field's value starts and ends, and whether this is our own report with its lines intact."""
    matches = itertools.islice(re.finditer(LABEL, text), 100000)
    hits = [Hit(FIELDS_BY_LABEL.get(match.group(1).lower(), ""), *match.span()) for match in matches]
    leading = [hit for hit in hits if not text[max(0, hit.start - 40) : hit.start].rpartition("\n")[2].strip()]
    is_intact = {"python_executable", "torch_import"} <= {hit.field for hit in leading}
    if is_intact:  # our values are free text, and may quote a label
        hits = [hit for hit in hits if hit.start < leading[0].start] + leading
    counts = collections.Counter(LABELS.get(hit.field) for hit in hits)
    if sum(counts[landmark] > 1 for landmark in LANDMARKS) > 2:
        raise ReportError(SEVERAL)
    run, ends = longest_run(text, hits), [hit.start for hit in hits[1:]] + [len(text)]
    if len(run) < 3 and not any(LABELS.get(hits[index].field) in LANDMARKS for index in run):
        raise ReportError("holds no environment report")
    return {hits[index].field: (hits[index].end, ends[index]) for index in run}, is_intact


def read_value(field: str, text: str, is_intact: bool) -> Any:
    """One field from the text that follows its label; nothing if it is not there."""
    if not is_intact or field == "cpu_info":
        text = re.split(SECTION_END, text)[0]
    lines = [line.strip() for line in text.split("\n")]
    line = lines[0]
    block = "\n".join(itertools.takewhile(bool, lines if line else lines[1:]))
    if line.startswith(("Could not collect", "No CUDA")):
        return Missing(find(r"^Could not collect \((.*)\)", line) or NO_REASON)
    if field == "cpu_info":
        return block if "\n" in block else re.sub(r" (?=(Model name|CPU\(s\)|Features|Memory):)", "\n", block)
    if field == "nvidia_gpu_models":
        gpus = re.findall(r"GPU \d+:(?:(?!GPU \d+:|\(UUID|MIG \d).)*", text)
        return "\n".join(one_line(gpu, 120) for gpu in gpus) or line
    if field == "caching_allocator_config":  # a dict, or before that the one variable's value
        pairs = dict(re.findall(r"'(\w+)': '([^']*)'", line))
        return pairs if pairs or line in ("", "N/A", "{}") else {"PYTORCH_CUDA_ALLOC_CONF": line}
    if field == "environment_variables":
        return dict(pair.split("=", 1) for pair in re.split(r"; (?=\w+=)", line) if "=" in pair)
    if field == "cudnn_version" and line.startswith("Probably one of"):
        return one_line(block, 2000)
    if re.fullmatch(ONE_WORD, field) and not is_intact:
        word = find(r"\A`?(True|False|Yes|No\b|None|N/A|\d+\.[\w.+-]*\w(?: \(built with [\d.]+\))?)", line)
        return {"Yes": "True", "No": "False"}.get(word, word)
    return line


def read_packages(text: str) -> Facts:
    rows: Dict[str, List[str]] = {"pip": [], "conda": []}
    facts: Facts = {"pip_version": find(r"\[(pip3?)\]", text) or "pip3"}
    end = r"\[pip|\[conda|Findings:|Details:|={5}|```|\w{1,9} Version"
    for kind, row in re.findall(rf"\[(pip|conda)3?\] ((?:(?!{end}).){{0,300}})", text):
        pin = re.match(r" *([\w.-]+)(?:==| \()([\w.!+-]*\w)", row)  # pip once printed `name (version)`
        if row.startswith("Could not collect"):
            facts[f"{kind}_packages"] = Missing(find(r"\((.*)\)", row) or NO_REASON)
        elif row.startswith("No relevant packages"):
            facts[f"{kind}_packages"] = ""
        elif pin:
            rows[kind].append(("==" if kind == "pip" else " ").join(pin.groups()))
        elif kind == "conda" and len(row.split()) > 1:
            rows[kind].append(" ".join(row.split()[:4]))
    facts.update({f"{kind}_packages": "\n".join(dict.fromkeys(rows[kind])) for kind in rows if rows[kind]})
    return facts


def read_findings(text: str) -> Optional[List[Finding]]:
    """None if they were cut off. Line ends are optional, for a report that was collapsed to one line."""
    if text.lstrip().startswith("none"):
        return []
    heading = r"\s*\[(error|warning)\] ([a-z-]+): (.{1,4000}?)\s{1,80}Fix: (.{1,1000}?)"
    pattern = re.compile(heading + r"(?::\s+(.+?)(?= \[(?:error|warning)\] | ```|\n|$)|\.(?!\S))")
    findings, match = [], pattern.match(text)
    while match:
        severity, name, message, fix, command = match.groups()
        findings.append(Finding(name, severity, message, fix, command and command.strip()))
        match = pattern.match(text, match.end())
    return findings or None


def read_torch_warnings(text: str) -> Facts:
    """What torch said while upstream ran: an old report has no other word on architectures or on a failure."""
    facts: Facts = {}
    text = " ".join(text.split())
    reason = find(r"CUDA initialization: (.{1,600}?)(?: return torch|$)", text)
    unfit = re.search(r"Warning: (.{1,80}) with CUDA capability (sm_\d+) is not compatible with( \w+){4}", text)
    if reason:
        facts["gpu_status"] = torch_reason(reason)
    if unfit:
        facts["gpu_status"] = unfit.group()[len("Warning: ") :]
        facts["torch_gpus"] = (Gpu("NVIDIA", name=unfit.group(1), arch=unfit.group(2)),)
        archs = find(r"supports CUDA capabilities ([\w ]+)\.", text)
        facts["torch_gpu_architectures"] = archs or Missing(NOT_IN_REPORT)
    return facts


def env_from_text(text: str) -> SystemEnv:
    if re.search(rf"\\n {{0,20}}(?:{'|'.join(LANDMARKS[:-1])})", text) and "\nPyTorch import: " not in text:
        text = without_line_prefix(re.sub(r"(?:\\r)?\\n", "\n", text))  # a report inside a string literal
    places = [place for landmark in LANDMARKS for place in (text.find(landmark), text.rfind(landmark)) if place >= 0]
    text = text[max(0, min(places, default=0) - 65536) : max(places, default=0) + 4 * MIB]  # most of a log is not it
    spans, is_intact = report_labels(text)
    raw = {field: text[start : min(end, start + MIB)] for field, (start, end) in spans.items()}
    if "torch_import" in spans:  # our reports end with their findings, so a last line without an end was cut
        raw = {field: raw[field] for field in raw if "\n" in raw[field] or spans[field][1] < len(text)}
    values = {field: read_value(field, raw[field], is_intact) for field in raw if field in LABELS}
    # Only CUDA_MODULE_LOADING is ever printed empty.
    known = {field: value for field, value in values.items() if value != "" or field == "cuda_module_loading"}
    facts: Facts = {**NOTHING_KNOWN, **known}
    if str(facts["cuda_compiled_version"]) in ("None", NO_REASON):  # upstream's two ways to say "built without"
        facts["cuda_compiled_version"] = None
    # The packages follow the labels. In our own report they follow the CPU block, and other text may quote them.
    start, _ = spans["cpu_info"] if is_intact and "cpu_info" in spans else min(spans.values())
    tail = re.split(r"\n(?:```|Details:|Findings:)", text[start : start + MIB])[0]
    facts.update(read_packages(tail))
    if "torch_import" in spans:
        findings = text[spans["printed_findings"][0] :][:65536] if "printed_findings" in spans else ""
        details = "\n".join(re.findall(r"^ *\| ?(.*)", raw.get("details", ""), re.M))
        return assemble(dict(facts, printed_findings=read_findings(findings), details=details))
    # vLLM prints its variables last, one to a line.
    name = r"[A-Z][A-Z0-9_]{0,80}"
    variables = re.findall(rf"(?<!\S)({name})=((?:(?! {name}=).)*)", tail.partition("vLLM Version")[2])
    facts["environment_variables"] = {name: value.strip() for name, value in variables} or Missing(NOT_IN_REPORT)
    _, header, warnings = text[max(0, start - 4096) : start].rpartition("Collecting environment")
    return assemble(dict(facts, **read_torch_warnings(warnings if header else "")))


def json_in(text: str) -> Optional[Dict[str, Any]]:
    """The JSON report that `text` is or holds, if any."""
    starts = [match.start() for match in itertools.islice(re.finditer(r'\{\s*"schema": *\d+,\s*"env"', text), 2)]
    if not starts and not re.match(r'\s*(\{\s*"|\[\s*[\[{])', text):
        return None
    start = starts[0] if starts else len(text) - len(text.lstrip())
    try:
        report, end = json.JSONDecoder(parse_int=lambda digits: int(digits[:18])).raw_decode(text, start)
    except RecursionError:
        raise ReportError("is nested too deeply") from None
    except ValueError as problem:
        if starts or not any(landmark in text for landmark in LANDMARKS):
            raise ReportError(f"is JSON that is cut off or damaged ({problem})") from None
        return None
    if not isinstance(report, dict) or "schema" not in report:
        return None  # it may be some other JSON, with a text report in a string
    if starts[1:] or LANDMARKS[0] in text[:start] + text[end:]:
        raise ReportError(SEVERAL)
    return report


def parse_report(text: str) -> SystemEnv:
    """Reads a report of this script, of upstream or of vLLM, wherever it is in `text`. Raises ValueError if none is."""
    text = re.sub(ESCAPE, "", text).replace("\r\n", "\n")
    for odd, plain in ODD_CHARACTERS.items():
        text = text.replace(odd, plain)
    if not text.strip():
        raise ReportError("is empty")
    text = without_line_prefix(text)
    report = json_in(text)
    return made_safe(env_from_text(text) if report is None else env_from_json(report), [], [])


# ---- Upstream's names, for programs that were written against torch.utils.collect_env -------------------------

RunLambda = Callable[[Any], Tuple[int, str, str]]


def get_platform() -> str:
    return find(r"\A(linux|win32|cygwin|darwin)", sys.platform) or sys.platform


def run(command: Union[str, Sequence[str]]) -> Tuple[int, str, str]:
    """Runs a command, through the shell if it is a string, for at most DEFAULT_TIMEOUT seconds."""
    result = Host().execute(command, "", os.environ, most=INPUT_LIMIT)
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
    return lines_with(patterns, rows.values()) if rows else None


def module_names(names: Union[str, Sequence[str]]) -> List[str]:
    modules = [name.replace("-", "_") for name in ([names] if isinstance(names, str) else names)]
    for name in modules:
        if not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(f"{name!r} is not the name of a module")
    return list(dict.fromkeys(modules))


def ignoring(env: SystemEnv, ids: Union[str, Sequence[str]]) -> SystemEnv:
    ids = [ids] if isinstance(ids, str) else ids
    for name in ids:
        if name not in RULES:
            raise ValueError(f"{name!r} is not a finding; the ids are {joined(RULES)}")
    return env._replace(ignored_findings=tuple(sorted({*env.ignored_findings, *ids})))


def get_env_info(
    *,
    package: Union[str, Sequence[str]] = (),
    ignore: Union[str, Sequence[str]] = (),
    no_import: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    verbose: bool = False,
    no_redact: bool = False,
) -> SystemEnv:
    """Describes this machine. The keywords are the command line's flags."""
    options = Options(module_names(package), no_import, verbose, no_redact)
    return ignoring(collect(Host(seconds(timeout)), options), ignore)


def get_pretty_env_info() -> str:
    return pretty_str(get_env_info())


def main() -> None:
    """Prints the report. `cli` is the one that reads flags and exits."""
    print(FIRST_LINE)
    print(get_pretty_env_info())


# ---- Command line ---------------------------------------------------------------------------------------------

EXAMPLES = """examples:
  python collect_env.py                        the report, to paste into an issue
  python collect_env.py --check                fail a CI job on a broken install
  python collect_env.py --package detectron2   also examine one project
  python collect_env.py --from issue.txt       diagnose a report that someone sent
  python collect_env.py --diff good.json       what differs between it and this machine

exit codes: 0 report printed; 1 --check found an error, or --diff a difference; 2 bad usage or file; 130 Ctrl-C"""


class UsageError(Exception):
    """Ends the run with one line and exit code 2."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        raise UsageError(f"{message} (see --help)")


def seconds(text: Union[str, float]) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError("the timeout must be a positive number of seconds")
    return min(float(text), 1e6)


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = Parser(
        prog="collect_env.py",
        description="Report this machine's PyTorch setup, and name what is wrong with it.",
        epilog=EXAMPLES,
        formatter_class=functools.partial(argparse.RawDescriptionHelpFormatter, width=100),
        allow_abbrev=False,
    )
    add = parser.add_argument
    formats, inputs = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print JSON")
    formats.add_argument("--markdown", action="store_true", help="print Markdown: the findings, then the folded report")
    add("--check", action="store_true", help="exit 1 if there is a finding of severity error")
    add("--ignore", action="append", default=[], metavar="ID", help="drop that finding; repeatable")
    add("--package", action="append", default=[], metavar="NAME", help="also import and examine NAME; repeatable")
    add("--no-import", action="store_true", help="import nothing; report what files and tools can tell")
    add("--timeout", type=seconds, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="deadline for the run (default 60)")
    add("--verbose", action="store_true", help="add lscpu, torch's whole configuration, GPU topology and tracebacks")
    add("--no-redact", action="store_true", help="keep paths and names as they are")
    add("--output", metavar="FILE", help="write there, atomically; {host} becomes the host name")
    inputs.add_argument("--from", dest="source", metavar="FILE", help="read a saved or pasted report (- is stdin)")
    inputs.add_argument("--diff", nargs="+", metavar="FILE", help="compare reports, or one report with this machine")
    add("--version", action="version", version=f"collect_env.py {__version__}")
    arguments = parser.parse_args(argv)
    reads_only = arguments.source is not None or len(arguments.diff or ()) > 1
    try:
        arguments.package = module_names(arguments.package)
        ignoring(assemble({}), arguments.ignore)
    except ValueError as problem:
        parser.error(str(problem))
    if reads_only and arguments.package:
        parser.error("--package examines this machine, so it cannot go with saved reports")
    return arguments


def load_report(path: str, redact: bool) -> SystemEnv:
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            size = os.fstat(file.fileno()).st_size or INPUT_LIMIT  # a pipe has no size
            env = parse_report(decode_report(file.read(min(size, INPUT_LIMIT) + 1)))
    except OSError as problem:
        raise UsageError(f"cannot read {path}: {problem.strerror}") from None
    except ValueError as problem:
        raise UsageError(f"{'standard input' if path == '-' else path} {problem}") from None
    # Our own reports were redacted as their author chose. Nothing of this machine is used on the others.
    return made_safe(env, [*PRIVATE_TEXT, OTHERS_HOME], []) if redact and not is_ours(env) else env


def save(path: str, text: str, host_name: str) -> None:
    """Writes beside the target and renames, so that neither a failure nor a second writer leaves half a file."""
    named = path.replace("{host}", host_name)
    temporary = ""
    try:
        if named != path:  # the nodes of a cluster cannot agree on who makes the folder
            os.makedirs(os.path.dirname(named) or os.curdir, exist_ok=True)
        is_device = os.path.exists(named) and not os.path.isfile(named)
        target = named if is_device else os.path.realpath(named)
        temporary = "" if is_device else os.path.join(os.path.dirname(target), f".collect_env.{os.urandom(6).hex()}")
        with open(temporary or target, "wb") as file:
            if temporary and os.path.exists(target):
                os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
            file.write(text.encode("utf-8", "replace"))
        if temporary:
            os.replace(temporary, target)
    except OSError as problem:
        raise UsageError(f"cannot write {named}: {problem.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)


def emit(stream: Any, text: str) -> None:
    """Writes what the terminal can show, and escapes the rest."""
    if stream is not None:
        encoding = stream.encoding or "ascii"
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()


def tell(text: str) -> None:
    with contextlib.suppress(OSError):
        emit(sys.stderr, text)


def collect_watched(host: Host, options: Options) -> Tuple[SystemEnv, int]:
    """Collects with a progress line on a terminal. Also returns the signal that cut it short, or 0."""
    began, line, caught = time.monotonic(), "", 0

    def show(text: str) -> None:
        nonlocal line
        if text != line:
            tell(f"\r{' ' * len(line)}\r{text}")
            line = text

    def tick() -> None:
        if time.monotonic() - began > 2 and sys.stderr and sys.stderr.isatty():
            show(f"Waiting for {joined(sorted(set(host.running.values())))[:40] or 'files'} (Ctrl-C to stop)")

    def stop(number: int, _: object) -> None:
        nonlocal caught
        caught = number
        host.interrupt()

    # Tools run in sessions of their own, where these signals would never reach them.
    optional = [getattr(signal, name) for name in ("SIGHUP", "SIGQUIT") if hasattr(signal, name)]
    stoppers = [signal.SIGINT, signal.SIGTERM, *(one for one in optional if signal.getsignal(one) != signal.SIG_IGN)]
    before = {number: signal.signal(number, stop) for number in stoppers}
    try:
        return collect(host, options, tick), caught
    finally:
        show("")
        for number, handler in before.items():
            signal.signal(number, handler)


def wants_colour() -> bool:
    understands = os.environ.get("TERM", "dumb") != "dumb" or "WT_SESSION" in os.environ
    return bool(sys.stdout and sys.stdout.isatty() and understands and not os.environ.get("NO_COLOR"))


def render(env: SystemEnv, arguments: argparse.Namespace) -> str:
    if arguments.json or arguments.markdown:
        return json_report(env) if arguments.json else markdown_report(env)
    return f"{FIRST_LINE}\n{pretty_str(env, arguments.output is None and wants_colour())}"


def print_report(text: str) -> None:
    try:
        emit(sys.stdout, text)
    except OSError as problem:
        if problem.errno not in (errno.EPIPE, errno.EBADF, errno.EINVAL):  # nobody listens, which is no fault
            raise UsageError(f"cannot write the report: {problem.strerror}") from None


def run_command_line(argv: Sequence[str]) -> int:
    arguments = parse_arguments(argv)
    host, caught = Host(arguments.timeout), 0
    paths = arguments.diff or ([] if arguments.source is None else [arguments.source])
    # They are read one by one, so that ten thousand need no more memory than two.
    reports = ((defused(one_line(path)), load_report(path, not arguments.no_redact)) for path in paths)
    if arguments.source is None and len(paths) < 2:
        saved = list(reports)
        env, caught = collect_watched(host, Options(*(getattr(arguments, name) for name in Options._fields)))
        reports = (report for report in [*saved, ("this machine", env)])
    if arguments.diff:
        groups = differences(reports)
        text, failed = diff_json(groups) if arguments.json else diff_text(groups), bool(groups)
        text = fenced(text) if arguments.markdown else text
    else:
        env = ignoring(next(reports)[1], arguments.ignore)
        text = render(env, arguments)
        failed = arguments.check and any(finding.severity == "error" for finding in diagnose(env))
    if arguments.output is None:
        print_report(text + "\n")
    else:
        save(arguments.output, text + "\n", host.name)
    return 128 + caught if caught else int(failed)


def cli() -> None:
    """The entry point of the script and of the installed `collect-env`."""
    if sys.platform != "win32":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a tool that crashes must leave no file
    try:
        code = run_command_line(sys.argv[1:])
    except UsageError as problem:
        tell(f"collect_env.py: {defused(one_line(problem, 1000))}\n")
        code = 2
    except KeyboardInterrupt:
        code = 130
    os._exit(code)  # all is flushed, and a probe that is stuck must not hold up the exit


if __name__ == "__main__":
    cli()
