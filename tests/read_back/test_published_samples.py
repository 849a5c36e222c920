"""Other people's tool outputs and reports. They are not part of this project: without them these tests skip."""

import csv
import json
import re

import pytest
from described import examine, findings_of
from machines import JETSON, cuda_torch, early_rocm, failing_smi, files
from sandbox import SCRIPT

import collect_env as c

SHARED = SCRIPT.parents[1] / "shared"


def index(folder, name="index.tsv"):
    path = SHARED / folder / name
    return (
        list(csv.DictReader(path.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))
        if path.exists()
        else []
    )


def tool(command, text, *parts):
    return examine({"tools": {command: text}}, *parts)


def version_in(value):
    return c.find(r"(?:^|\) |version )(\d[\w.]*(?:-rc\d)?)", value) or None


def gpus(listed):
    names = dict.fromkeys(gpu.name for gpu in listed)
    archs = ",".join(dict.fromkeys(gpu.arch for gpu in listed))
    return {"gpus": (len(listed), ", ".join(names)), "name": tuple(names), "arch": archs}


def config(text):
    found = c.parse_config(text)
    names = {
        "gcc": "GCC",
        "mkl": "MKL",
        "mkldnn": "oneDNN",
        "magma": "Magma",
        "cuda_runtime": "CUDA",
        "miopen": "MIOpen",
    }
    names.update(cudnn_runtime="cuDNN", cudnn_built="built cuDNN", cpu_capability="capability", openmp="OpenMP date")
    values = {key: found[name] or None for key, name in names.items()}
    return {**found, **values, "archs": found["archs"].replace(" ", ","), "compiler": f"clang {found['Clang']}"}


def smi_table(text):
    rows = c.parse_smi_table(text, ["index", "uuid", "name", *"abc", "memory.total", *"def"])
    keys = {"name": "name", "driver": "driver_version", "memory": "memory.total", "compute_cap": "compute_cap"}
    return {"gpus": len(rows), **{key: rows[0].get(field) for key, field in keys.items()}}


def kfd(text):
    listed = examine(files({f"{c.KFD_NODES}/1/properties": text})).gpus
    targets = {"gfx90a": 90010, "gfx942": 90402, "": None}
    return {"gfx_target_version": targets[listed[0].arch] if listed else 0}


def cpu(text):
    found = c.parse_cpu(text)
    sockets = {"sockets": found["socket"]} if "Socket(s)" in text else {}
    return {"model": found["model"] or None, "cpus": found["count"], **sockets}


def smi_list(text):
    listed = c.parse_smi_list(text)
    slices = [int(count) for gpu in listed for count in re.findall(r"(\d+)x ", gpu.notes)]
    return {**gpus(listed), "mig_devices": sum(slices)}


def displays(text):
    listed = c.parse_displays(text)
    return {**gpus(listed), "gpu": listed[0].name, "cores": c.find(r"(\d+) cores", listed[0].notes) or None}


def nvcc(text):
    version = tool("nvcc --version", text).cuda_runtime_version
    return {"version": version, "release": version and version.rpartition(".")[0]}


def conda_record(text):
    name = "{name}-{version}-{build}.json".format(**json.loads(text))
    row = examine(files({f"/venv/conda-meta/{name}": text})).conda_packages
    return dict(zip(("name", "version", "build", "channel"), row.split()))


def upstream_report(text):
    env = c.parse_report(text)
    values = env.torch_version, env.hip_compiled_version, env.hip_runtime_version, env.miopen_runtime_version
    return dict(zip(("torch", "hip", "hip_runtime", "miopen"), values))


def banner(text):
    return dict(zip(("driver", "cuda"), (value or None for value in c.parse_smi_banner(text))))


def smi_error(text):
    env = examine(cuda_torch(), failing_smi(text))
    assert ("driver-broken" in findings_of(env)) == (text.strip() != "No devices were found")
    return {"driver": env.nvidia_driver_version, "gpus": len(env.gpus)}


def proc_gpu(text):
    return {"model": examine(files({"/proc/driver/nvidia/gpus/0/information": text})).gpus[0].name or "Unknown"}


def rocm_version(text):
    return {"rocm": c.find(r"ROCm ([\d.]+)", examine(files({"/opt/rocm/.info/version": text})).rocm_home)}


READERS = {
    "torch-config": config,
    "torch-version-py": lambda text: {**c.parse_assignments(text), "version": c.parse_assignments(text)["__version__"]},
    "gcc": lambda text: dict.fromkeys(
        ["gcc" if "clang" in text or "xcrun" in text else "version"],
        version_in(tool("gcc --version", text).gcc_version),
    ),
    "clang": lambda text: {"version": version_in(tool("clang --version", text).clang_version)},
    "cmake": lambda text: {"version": version_in(tool("cmake --version", text).cmake_version)},
    "cl": lambda text: {"version": c.find(c.VERSION_TOOLS["msvc_version"][1], text)},
    "nvcc": nvcc,
    "nvidia-smi-table": banner,
    "nvidia-smi-csv": smi_table,
    "nvidia-smi-L": smi_list,
    "nvidia-smi-errors": smi_error,
    "proc-nvidia-version": lambda text: {
        "driver": examine(files({"/proc/driver/nvidia/version": text})).nvidia_driver_version
    },
    "proc-nvidia-information": proc_gpu,
    "nv-tegra-release": lambda text: {"l4t": examine(JETSON, files({"/etc/nv_tegra_release": text})).runs_in[12:-1]},
    "rocminfo": lambda text: {**gpus(c.parse_rocminfo(text)), "amdgpu": tool("rocminfo", text).amdgpu_driver_version},
    "kfd-properties": kfd,
    "rocm-info-version": rocm_version,
    "cudnn-version-h": lambda text: {"cudnn": c.header_version(text, "CUDNN")},
    "os-release": lambda text: {"PRETTY_NAME": examine(files({"/etc/os-release": text})).os[: -len(" (x86_64)")]},
    "lscpu": cpu,
    "proc-cpuinfo": cpu,
    "sw_vers": lambda text: {"version": tool("sw_vers", text, {"platform": "darwin"}).os.split()[1]},
    "system_profiler": displays,
    "xpu-smi": lambda text: gpus(tool("xpu-smi discovery", text).gpus),
    "conda-meta": conda_record,
    "upstream-collect-env-rocm": upstream_report,
}
# The labelled values that the script does not read, or prints only as part of a tool's own words.
NOT_READ = {
    "amd-smi": "amdgpu rocm tool",
    "cl": "arch",
    "clang": "compiler",
    "conda-list": "build channel pytorch",
    "cuda-version-file": "cuda cudart",
    "gcc": "compiler version",  # of Apple's clang under gcc's name
    "hipcc": "clang hip rocm",
    "hipconfig": "hip",
    "kfd-properties": "cpu_cores_count device_id simd_count",
    "lscpu": "sockets",  # in another language, which the script never asks for
    "miopen-version-h": "miopen",
    "nv-tegra-release": "board",
    "nvidia-smi-errors": "error exit nvidia-smi nvml stream",
    "nvidia-smi-table": "gpus memory nvidia_smi",
    "nvidia-smi-topo": "GPU0-GPU1 GPU0-GPU3 GPU0-GPU4 exit gpus",
    "nvidia-smi-version": "cuda driver",
    "os-release": "ID VERSION_ID",
    "proc-cpuinfo": "implementer part",
    "proc-nvidia-information": "bus minor",
    "proc-nvidia-version": "module",
    "rocm-info-version": "build",
    "rocm-smi": "driver gpus name",
    "rocminfo": "apu cpu_agents error",
    "sw_vers": "build name",
    "sysctl": "cpu memsize ncpu",
    "system_profiler": "metal",
    "torch-config": "cudnn_built_against_cuda hip_runtime_printed host_ROCm mps_built msvc torch",
}
OUTPUTS = index("tool-outputs")
REPORTS = index("reports")
CAUSES = [row for row in index("", "causes.tsv") if row["finding"]]


@pytest.mark.parametrize("row", CAUSES, ids=[row["error_line"][:40] for row in CAUSES])
def test_error_lines(row):
    (found,) = findings_of(c.parse_report(row["error_line"]))
    assert found in row["finding"].split("|")


@pytest.mark.parametrize("row", OUTPUTS, ids=[row["path"] for row in OUTPUTS])
def test_tool_outputs(row):
    kind, text = row["path"].split("/")[0], (SHARED / "tool-outputs" / row["path"]).read_text()
    found = READERS[kind](text) if kind in READERS else {}
    expected = dict(pair.split("=", 1) for pair in row["expected (model-labelled)"].split("; ") if "=" in pair)
    assert {key.replace(" ", "_") for key in expected.keys() - found.keys()} <= set(NOT_READ.get(kind, "").split())
    for key in expected.keys() & found.keys():
        assert expected[key] in map(str, found[key] if isinstance(found[key], tuple) else [found[key]]), key


@pytest.mark.parametrize("row", REPORTS, ids=[row["file"] for row in REPORTS])
def test_reports(row):
    found = set(findings_of(c.load_report(str(SHARED / "reports" / row["file"]), c.Options())))
    must, may = (set(filter(None, row[column].split(","))) for column in ("must", "may"))
    assert must <= found <= must | may


@pytest.mark.skipif(not REPORTS, reason="the published reports are absent")
def test_the_first_rocm_report_replays():
    pasted = c.load_report(str(SHARED / "reports/040.txt"), c.Options())
    env = examine(early_rocm("Device 66a1"))
    fields = [
        field
        for field in c.SystemEnv._fields[:26]
        if any(word in field for word in ("torch", "cud", "hip", "miopen", "nvidia"))
    ]
    fields.remove("cuda_module_loading")
    assert [getattr(env, field) for field in fields] == [getattr(pasted, field) for field in fields]
