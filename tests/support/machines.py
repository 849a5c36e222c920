"""Parts of machines, as data for described.py. All of it was written for these tests."""

import json
import struct

from described import SITE, combine

from collect_env import KFD_NODES, Result

CONTAINER = {"files": {"/.dockerenv": ""}}
WINDOWS = {
    "platform": "win32",
    "machine": "AMD64",
    "kernel": "",
    "windows_facts": {
        "version": (10, 0, 26100),
        "client": True,
        "memory": 32 << 30,
        "features": ["avx", "avx2"],
        "ProductName": "Windows 10 Pro",
        "ProcessorNameString": "AMD Ryzen 7 9700X 8-Core Processor   ",
    },
}
JETSON = {
    "machine": "aarch64",
    "files": {"/etc/nv_tegra_release": "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic\n", "/dev/nvgpu": ""},
}
UBUNTU = {
    "files": {
        "/etc/os-release": 'NAME="Ubuntu"\nPRETTY_NAME="Ubuntu 24.04.2 LTS"\n',
        "/proc/meminfo": "MemTotal:       65011712 kB\n",
    },
    "tools": {
        "gcc --version": "gcc (Ubuntu 13.3.0-6ubuntu2~24.04) 13.3.0\nCopyright (C) 2023\n",
        "cmake --version": "cmake version 3.28.3\n",
        "lscpu": "CPU(s): 8\nModel name: Xeon Gold 6338\nSocket(s): 2\nNUMA node(s): 1\nFlags: fpu avx2 avx512f\n",
    },
}
SM_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"
SM_12 = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"
GFX = "gfx900 gfx906 gfx908 gfx90a gfx942 gfx1030 gfx1100"


def variables(**values):
    return {"variables": values}


def files(contents):
    return {"files": contents}


def stages(answers):
    return {"torch": answers}


def dist(name, version, requires=(), libraries=(), installer="pip", site=SITE):
    """An installed distribution. `libraries` maps paths to contents, which RECORD gets the sizes of."""
    folder, libraries = f"{site}/{name.replace('-', '_')}-{version}.dist-info", dict(libraries)
    head = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {line}" for line in requires)]
    return files(
        {
            f"{folder}/METADATA": "\n".join(head) + "\n\nVersion: prose\n",
            f"{folder}/INSTALLER": installer + "\n",
            f"{folder}/RECORD": "".join(f"{path},sha256=x,{len(data)}\n" for path, data in libraries.items()),
            **{f"{site}/{path}": data for path, data in libraries.items()},
        }
    )


PIP = dist("pip", "25.0")


def torch(version="2.14.1+cpu", cuda=None, hip=None, archs="", sees=(), config="", listed=None, **its_dist):
    """An install that imports. `sees` has the devices that it lists."""
    site = its_dist.get("site", SITE)
    answers = {
        "import": {"__version__": version, "debug": False, "cuda": cuda, "hip": hip},
        "xnnpack": True,
        "__config__.show()": config or "  - GCC 13.3\n  - Build settings: BUILD_TYPE=Release, USE_MPI=OFF, \n",
        "archs": archs,
        "cuda.is_available()": bool(sees),
        "cuda.get_device_properties()": list(sees),
        "module loading": "",
        "backends.cudnn.version()": 92400 if cuda else None,
        "xpu.is_available()": False,
        "backends.mps.is_available()": False,
    }
    source = f"__version__ = {version!r}\ndebug = False\ncuda: Optional[str] = {cuda!r}\nhip = {hip!r}\n"
    own = files({f"{site}/torch/__init__.py": "", f"{site}/torch/version.py": source})
    return combine(PIP, dist("torch", listed or version, **its_dist), own, stages(answers))


def cuda_torch(version="2.14.1+cu130", cuda="13.0", archs=SM_13, **more):
    return torch(version, cuda=cuda, archs=archs, **more)


def rocm_torch(version="2.9.1+rocm6.4", archs=GFX, **more):
    return torch(version, hip="6.4.43484-123eb5128", archs=archs, **more)


def early_rocm(gpu):
    config = "  - HIP Runtime 3.18.2\n  - MIOpen 2.6.0\n"
    return torch("1.7.0a0+9ddd3df", hip="3.7.20315-077bcfa0", config=config, sees=[device(gpu, "")])


def device(name, arch, **more):
    """A GPU as torch lists it."""
    major, minor = map(int, arch.split(".")) if "." in arch else (9, 0)
    gfx = arch if arch.startswith("gfx") else None
    facts = {"name": name, "major": major, "minor": minor, "total_memory": 24 << 30, "gcnArchName": gfx}
    return {**facts, "driver_version": None, **more}


def nvidia(*gpus, driver="580.65.06", ceiling="13.0", knows_capability=True, slices=0, used=1):
    """A working nvidia-smi. Each GPU is a name and a compute capability."""
    query = "nvidia-smi --query-gpu=index,name,uuid,driver_version,memory.total,memory.used{} --format=csv"
    listing, rows = [], []
    for index, (name, capability) in enumerate(gpus):
        uuid = f"GPU-{index:08x}-77b2-4d08-a6c4-0e91d2b7f6aa"
        listing += [f"GPU {index}: {name} (UUID: {uuid})"]
        listing += [f"  MIG 1g.10gb  Device {one}: (UUID: MIG-{uuid[4:-1]}{one})" for one in range(slices)]
        rows += [
            f"{index}, {name}, {uuid}, {driver}, 24564 MiB, {used} MiB"
            + (f", {capability}" if knows_capability else "")
        ]
    header = "index, name, uuid, driver_version, memory.total [MiB], memory.used [MiB]" + (
        ", compute_cap" if knows_capability else ""
    )
    tools = {
        "nvidia-smi": f"| NVIDIA-SMI {driver}  Driver Version: {driver}  " + (ceiling and f"CUDA Version: {ceiling} |"),
        "nvidia-smi -L": "\n".join(listing),
        query.format(",compute_cap" if knows_capability else ""): "\n".join([header, *rows]),
    }
    return {"tools": tools}


def failing_smi(message, code=9):
    result = Result(code, message, "", f"exited with code {code}", True)
    return {"tools": {"nvidia-smi": result, "nvidia-smi -L": result}}


def nvcc(version, path="nvcc"):
    release = version.rpartition(".")[0]
    return {"tools": {f"{path} --version": f"nvcc: driver\nCuda compilation tools, release {release}, V{version}\n"}}


def pci(vendor, kind="0x030200", driver="", model="0x2330"):
    folder = "/sys/bus/pci/devices/0000:01:00.0"
    values = {"vendor": vendor, "class": kind, "device": model, "uevent": f"DRIVER={driver}"}
    return files({f"{folder}/{name}": value + "\n" for name, value in values.items()})


def amd(*targets):
    """The kernel's view of AMD GPUs, by gfx_target_version."""
    nodes = {"/dev/kfd": "", f"{KFD_NODES}/0/properties": "cpu_cores_count 16\nsimd_count 0\ngfx_target_version 0\n"}
    for index, target in enumerate(targets):
        properties = f"cpu_cores_count 0\nsimd_count 96\ngfx_target_version {target}\ndrm_render_minor {128 + index}\n"
        nodes[f"{KFD_NODES}/{index + 1}/properties"] = properties
        nodes[f"{KFD_NODES}/{index + 1}/mem_banks/0/properties"] = f"size_in_bytes {16 << 30}\n"
        nodes[f"/dev/dri/renderD{128 + index}"] = ""
    return files(nodes)


def adapters(*names):
    """Windows, with these display adapters plugged in."""
    return {**WINDOWS, "adapters": names}


def python(version, bits=64):
    return {"python_version": f"{version} (main) [GCC 13.3.0] ({bits}-bit runtime)"}


def mac(machine, chip, version="15.3"):
    displays = (
        f"    {chip}:\n\n      Chipset Model: {chip}\n      Total Number of Cores: 10\n      Metal Support: Metal 3\n"
    )
    tools = {
        "sw_vers": f"ProductName:\t\tmacOS\nProductVersion:\t\t{version}\n",
        "sysctl machdep.cpu.brand_string hw.memsize hw.optional": (
            f"machdep.cpu.brand_string: {chip}\nhw.memsize: {16 << 30}\nhw.optional.neon: 1\nhw.optional.avx2_0: 0\n"
        ),
        "system_profiler SPDisplaysDataType": displays,
    }
    return {"platform": "darwin", "machine": machine, "tools": tools}


def conda(*records, depends=()):
    """Each record is a file's name and a channel. The first has these dependencies."""
    contents = {}
    for stem, channel in map(str.split, records):
        record = {"channel": f"https://conda.example/t/tk-0123456789/{channel}/linux-64", "depends": list(depends)}
        contents[f"/venv/conda-meta/{stem}.json"], depends = json.dumps(record), ()
    return files(contents)


def elf_of(sections, padding=0):
    names = b"".join(b"\0" + name for name in [*sections, b".shstrtab"]) + bytes(padding + 1)
    body, table = b"", b""
    for name, content in {**sections, b".shstrtab": names}.items():
        table += struct.pack("<I20xQQ24x", names.index(name + b"\0"), 64 + len(body), len(content))
        body += content
    header = struct.pack("<6s34xQ10xHHH", b"\x7fELF\x02\x01", 64 + len(body), 64, len(sections) + 1, len(sections))
    return header + body + table


def with_segment(library):
    """As patchelf leaves one: a segment lies after the section table."""
    header = bytearray(library)
    struct.pack_into("<Q", header, 32, len(library))
    struct.pack_into("<H", header, 56, 1)
    return bytes(header) + struct.pack("<8xQ16xQ16x", len(library) + 56, 64) + bytes(64)


def elf(*code, padding=0):
    """A library whose .nv_fatbin has this GPU code, such as sm_90a or compute_75, in a container each."""
    fatbin = b""
    for kind, _, arch in (one.partition("_") for one in code):
        flags = {"a": 0x100000, "f": 0x200000}.get(arch[-1], 0)
        entry = struct.pack("<H2xIQ12xI8xQ16x8x", 1 if kind == "compute" else 2, 64, 8, int(arch.rstrip("af")), flags)
        fatbin += struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry
    return elf_of({b".nv_fatbin": fatbin}, padding)


def linked(links=(), needs=(), defines=(), may_use=()):
    """A library with a table of symbols. Those that it may use are weak."""
    every = (*links, *needs, *defines, *may_use)
    tails = {name for name in every for other in every if other != name and other.endswith(name)}  # as a linker does
    names = "".join(f"\0{name}" for name in every if name not in tails).encode() + b"\0"

    def offset(name):
        return names.index(f"{name}\0".encode())

    groups = ((needs, 0x10, 0), (defines, 0x10, 1), (may_use, 0x20, 0))
    symbols = [struct.pack("<IBxH16x", offset(name), info, index) for group, info, index in groups for name in group]
    dynamic = [struct.pack("<qQ", 1, offset(name)) for name in links]
    return elf_of({b".dynstr": names, b".dynsym": b"".join(symbols), b".dynamic": b"".join(dynamic)})


def dll(*imports):
    """A 64-bit DLL of one section, which holds its import table."""
    names, table = b"", b""
    for name in imports:
        table += struct.pack("<12xI4x", 0x1000 + 20 * (len(imports) + 1) + len(names))
        names += name.encode() + b"\0"
    data = table + bytes(20) + names
    head = struct.pack("<2s58xI4s2xH12xH2xH118xI116x", b"MZ", 64, b"PE\0\0", 1, 240, 0x20B, 0x1000)
    return head + struct.pack("<8xIIII16x", len(data), 0x1000, len(data), len(head) + 40) + data


def extension(name, version, requires=(), code=(), error=None, library="_C.so", **more):
    """A compiled package that is loaded after torch."""
    site = more.get("site", SITE)
    own = files({f"{site}/{name}/__init__.py": "", f"{site}/{name}/version.py": f"__version__ = {version!r}\n"})
    installed = dist(name, version.partition("+")[0], requires, {f"{name}/{library}": elf(*code)}, **more)
    return combine(installed, own, stages({f"load {name}": error}))


H100, RTX_4090, RTX_5090, GTX_1080 = (
    ("NVIDIA H100 80GB HBM3", "9.0"),
    ("NVIDIA GeForce RTX 4090", "8.9"),
    ("NVIDIA GeForce RTX 5090", "12.0"),
    ("GeForce GTX 1080 Ti", "6.1"),
)
HEALTHY = combine(UBUNTU, nvidia(H100, H100), nvcc("13.0.88"), cuda_torch(sees=[device(*H100)] * 2))
OLD_DRIVER = combine(
    UBUNTU,
    nvidia(RTX_4090, driver="550.120", ceiling="12.4"),
    cuda_torch(),
    extension("torchvision", "0.29.1+cu130", ["torch (>=2.14.0)"], SM_13.split()),
    variables(CUDA_VISIBLE_DEVICES="0", TORCH_CUDA_ARCH_LIST="8.0;8.9 9.0", PYTORCH_ALLOC_CONF="a:1,b:2"),
    {"warnings": {"cuda.is_available()": ["CUDA initialization: The NVIDIA driver on your system is too old"
                                          " (found version 12040). Please update your GPU driver."]}},
)  # fmt: skip
