"""--from and parse_report."""

import json
import re
import textwrap

import pytest
from described import combine, examine, findings_of
from machines import H100, HEALTHY, OLD_DRIVER, RTX_4090, WINDOWS, amd, conda, nvcc, nvidia, rocm_torch, variables
from sandbox import SCRIPT
from texts import UPSTREAM, each_line, edited

from collect_env import (
    INPUT_LIMIT,
    READ_NOTE,
    decode_report,
    env_info_fmt,
    json_report,
    markdown_report,
    parse_report,
    pretty_str,
)

MACHINES = {
    "healthy": HEALTHY,
    "old driver": combine(OLD_DRIVER, nvidia(RTX_4090, H100, driver="550.120", ceiling="12.4"), nvcc("11.8.89")),
    "no torch": combine(WINDOWS, conda("numpy-2.0-py_0 conda-forge")),
    "ROCm": combine(rocm_torch(), amd(100301), variables(HIP_NOTE=r"C:\new Is debug build: 1 ``` [pip3] torch==1")),
}


def in_an_issue(text):
    before = "My OS: Windows\nPyTorch version: the latest\nNvidia driver version: new\n\n"
    return f"{before}{text}\n\n - Python version: 2.7\n - CUDA/cuDNN version: 9\n - OS: Linux\n"


def notebook(text, source="%run collect_env.py", **layout):
    output = {"name": "stdout", "output_type": "stream", "text": (text + "\n").splitlines(True)}
    cell = {"cell_type": "code", "outputs": [output], "source": source.splitlines(True)}
    return json.dumps({"cells": [cell], "nbformat": 4}, **layout)


FORMS = {
    "in an issue": in_an_issue,
    "fenced": lambda text: in_an_issue(f"```text\n{text}\n```"),
    "quoted": each_line("> > "),
    "indented": lambda text: textwrap.indent(text, "    "),
    "collapsed": lambda text: " ".join(text.split()),
    "a literal": lambda text: json.dumps({"log": text + "\n"}),
    "a notebook": lambda text: notebook(text, indent=1),
    "a notebook on one line": lambda text: notebook(text),
    "the notebook that holds this script": lambda text: notebook(text, SCRIPT.read_text(), indent=1),
    "a JSON log": lambda text: "".join(json.dumps({"log": line, "at": "now"}) + "\n" for line in text.splitlines(True)),
    "a JSON log without line ends": lambda text: "".join(
        json.dumps({"msg": line}) + "\n" for line in text.splitlines()
    ),
    "a log past the limit of a report": lambda text: "loss: 0.1\n" * 300000 + text + "\n" + "loss: 0.1\n" * 300000,
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "coloured": each_line("\x1b[32m\x1b[0m"),
    "timestamps": each_line("test\tRun\t2026-12-01T10:00:{n:02}.1234567Z "),
    "ranks": lambda text: "[default1]:starting\n" + each_line("[default0]:")(text),
    "a long log": lambda text: "step: done, OS: ok\n" * 20000 + text + "\n" + "loss: 0.1\n" * 20000,
}


@pytest.mark.parametrize("machine", MACHINES)
def test_our_json_reads_back_to_the_same_tuple(machine):
    env = examine(MACHINES[machine], verbose=True)
    assert parse_report(json_report(env)) == env


@pytest.mark.parametrize("render", [pretty_str, markdown_report])
@pytest.mark.parametrize("machine", MACHINES)
def test_our_text_reads_back_to_the_same_text(machine, render):
    env = examine(MACHINES[machine], verbose=True)
    again = parse_report(render(env))
    assert pretty_str(again) == pretty_str(env)
    assert findings_of(again) == findings_of(env)


def test_schema_1_as_first_released_still_opens():
    saved = SCRIPT.parent / "tests/saved/schema-1"
    lines = pretty_str(parse_report(saved.with_suffix(".json").read_text())).splitlines()
    assert set(saved.with_suffix(".txt").read_text().splitlines()) <= set(lines)


def test_upstream():
    env = parse_report(UPSTREAM)
    assert (env.torch_version, env.is_debug_build, env.nvidia_driver_version) == ("2.5.1+cu124", "False", "470.57.02")
    assert env.nvidia_gpu_models == "GPU 0: Tesla T4\nGPU 1: Tesla T4"
    assert (env.libc_version, env.missing["libc_version"]) == (None, "not in the report")
    assert findings_of(env)["driver-too-old"].command.startswith(
        "python -m pip install torch==2.5.1+cu118 torchvision==0.20.1+cu118 "
    )


@pytest.mark.parametrize("form", [pytest.param(one, marks=[pytest.mark.slow] * ("limit" in one)) for one in FORMS])
@pytest.mark.parametrize("text", [UPSTREAM, pretty_str(examine(MACHINES["old driver"]))], ids=["upstream", "ours"])
def test_forms_that_people_save(text, form):
    assert pretty_str(parse_report(FORMS[form](text))).split() == pretty_str(parse_report(text)).split()


@pytest.mark.parametrize("form", ["fenced", "quoted", "collapsed", "no-break spaces", "timestamps", "ranks"])
def test_forms_of_json(form):
    env = examine(MACHINES["old driver"])
    assert pretty_str(parse_report(FORMS[form](json_report(env)))).split() == pretty_str(env).split()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings(encoding):
    text = decode_report(UPSTREAM.replace("Ubuntu", "Édition").encode(encoding))
    assert parse_report(text).os == "Édition 22.04.4 LTS (x86_64)"


def test_another_encoding_costs_only_its_own_letters():
    text = decode_report(UPSTREAM.replace("Ubuntu", "Édition").encode("cp1252"))
    assert text == UPSTREAM.replace("Ubuntu", "\ufffddition")


def test_a_stray_nul_does_not_make_a_log_binary():
    assert parse_report(decode_report(b"build\0\n" + UPSTREAM.encode())) == parse_report(UPSTREAM)


def test_the_order_of_json_keys_does_not_matter():
    env = examine(HEALTHY, variables(CUDA_A="1", CUDA_B="2"))
    backwards = json.loads(json_report(env), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    assert pretty_str(parse_report(json.dumps(backwards))) == pretty_str(env)


def test_vllms_layout_with_its_variables():
    padded = re.sub(r"(?m)^(?!GPU \d|CPU|Model)([\w ]+):", lambda label: f"{label[1]:29}:", UPSTREAM)
    text = f"{padded}\n=====\n vLLM Info\n=====\nvLLM Version : 0.9\n\nCUDA_VISIBLE_DEVICES=\nVLLM_API_KEY=k\n"
    env = parse_report(text)
    assert (env.cuda_compiled_version, env.environment_variables) == ("12.4", {"CUDA_VISIBLE_DEVICES": ""})
    assert set(findings_of(env)) == {"driver-too-old", "gpu-hidden"}


def test_the_labels_of_torch_2_15():
    labels = "ROCm SDK used to build PyTorch: 7.2.0\nHIP used to build PyTorch: 7.2.1"
    env = parse_report(UPSTREAM.replace("ROCM used to build PyTorch: N/A", labels))
    assert (env.rocm_compiled_version, env.hip_compiled_version) == ("7.2.0", "7.2.1")


NO_CUDA = ("available: True", "available: False")
NO_TORCH = ("2.5.1+cu124", "N/A", "PyTorch: 12.4", "PyTorch: N/A", "available: True", "available: N/A")
WARNING = (
    "...\n/x/__init__.py:235: UserWarning: \nNVIDIA X with CUDA capability sm_120 is not compatible with the current"
    " PyTorch installation.\nThe current PyTorch install supports CUDA capabilities sm_80 sm_90.\n"
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (edited(), ""),
        (edited("Tesla T4", "NVIDIA GeForce RTX 5090"), "gpu-arch-unsupported"),
        (edited("Tesla T4", "NVIDIA GeForce RTX 5090", "2.5.1", "2.5.0a0"), ""),
        (edited("Tesla T4", "NVIDIA GeForce RTX 5090", "x86_64", "aarch64"), ""),
        (edited("Tesla T4", "NVIDIA GeForce RTX 6090"), ""),
        (edited("...\n", WARNING), "gpu-arch-unsupported"),
        (
            edited(
                "Tesla T4",
                "GTX 1080",
                "2.5.1",
                "2.16.0",
                "cu124",
                "cu132",
                "12.4",
                "13.2",
                "0.20.1",
                "0.29.2",
                "12.1.105",
                "13.2.1",
            ),
            "gpu-arch-unsupported",
        ),
        (edited("Tesla T4", "GTX 1080", "2.5.1", "2.19.0", "cu124", "cu132", "12.4", "13.2", "12.1.105", "13.2.1"), ""),
        (edited("+cu124", "", "PyTorch: 12.4", "PyTorch: Could not collect", *NO_CUDA), "cpu-build-on-gpu"),
        (edited("+cu124", "", "CUDA used to build PyTorch: 12.4\n", "", *NO_CUDA), ""),
        (edited("570.86.10", "Could not collect"), ""),
        (edited("0.20.1", "0.19.1"), "companion-mismatch"),
        (edited("0.20.1", "0.19.1", "torch==2.5.1", "torch==2.4.1"), ""),
        (edited("[conda] numpy", "[conda] pytorch 2.5.1 py_0 pytorch\n[conda] torch"), "duplicate-install"),
        (edited(*NO_TORCH), "torch-import-failed"),
        (edited(*NO_TORCH, "[pip3] torch==2.5.1\n", ""), "torch-missing"),
        (edited(*NO_TORCH).partition("[pip3] torch")[0], ""),
    ],
)
def test_findings_in_upstreams_reports(text, expected):
    assert list(findings_of(parse_report(text))) == expected.split()


@pytest.mark.parametrize("whole", [edited(), pretty_str(examine(HEALTHY))], ids=["upstream", "ours"])
def test_a_report_cut_anywhere_raises_no_alarm(whole):
    for end in range(whole.index("Is debug"), len(whole), 3):
        assert set(findings_of(parse_report(whole[:end]))) <= {"check-incomplete"}, whole[:end]


def test_nothing_of_this_machine_is_in_the_result(box):
    box.torch()
    text = "PyTorch version: 1.0\ncuDNN version: /home/noor/libcudnn.so\n"
    report = box.report("--from", "-", feed=text.encode())
    assert [line for line in report.splitlines()[1:] if line] == [
        "PyTorch version: 1.0",
        "cuDNN version: /home/<someone>/libcudnn.so",
        "Findings: none",
    ]


def test_json_through_the_command_line(box):
    box.torch("raise OSError('broken')")
    box.tool("nvcc", "echo 'release 11.8, V11.8.89'")
    flags = ["--verbose", "--no-redact", "--ignore", "toolkit-mismatch"]
    box.report("--json", "--output", "saved.json", *flags)
    assert box.report("--from", "saved.json") == box.report(*flags).replace("\nFindings:", f"\n{READ_NOTE}\nFindings:")
    assert box.run("--from", "saved.json", "--check").returncode == 1
    assert box.run("--from", "saved.json", "--check", "--ignore", "torch-import-failed").returncode == 0


def test_keys_of_later_releases_are_ignored():
    report = json.loads(json_report(examine(HEALTHY)))
    report["extra"] = report["env"]["extra"] = report["env"]["gpus"][0]["extra"] = [1]
    assert parse_report(json.dumps(report, sort_keys=True)) == examine(HEALTHY)


SAVED = json_report(examine(HEALTHY))
REFUSED = {
    "is empty": " \n",
    "is a binary file": b"\x7fELF\x02\x01\x01\0\0\0" * 50,
    "cut off": SAVED[:900],
    "nested too deeply": "[" * 200000,
    "holds no environment report": "OS: Linux\nPython version: 3\nIt crashes.",
    "has schema 2": '{"schema": 2, "machine": {}}',
    'schema "1"': '{"schema": "1", "env": {"os": "Linux"}}',
    "not a report": '{"schema": 1, "differences": []}',
    "wrong type in env.os": '{"schema": 1, "env": {"os": 5}}',
    "holds several reports": UPSTREAM + UPSTREAM.replace("470", "580"),
    "several reports: save": "".join(f"[default{n}]:{line}" for line in UPSTREAM.splitlines(True) for n in (0, 1)),
    "save each": SAVED + SAVED,
    "the template of a report": env_info_fmt,
    "over the limit of 2 MiB or 200,000 values": "[" + "{}," * 250000 + "{}]",
    "over the limit of 256 GPUs": UPSTREAM.replace("GPU 1: Tesla T4", "\n".join(f"GPU {n}: T4" for n in range(1000))),
    "over the limit of 128 architectures": SAVED.replace("sm_75 ", "sm_75 " * 1000),
    "over the limit of 1,000 records": SAVED.replace('"clues": []', '"clues": [' + "{}," * 1000 + "{}]"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_gets_one_line(box, cause):
    box.write("work/in.txt", REFUSED[cause])
    result = box.run("--from", "in.txt")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "in.txt" in result.stderr and cause in result.stderr


def test_input_over_the_limit(box):
    with open(box.work / "big", "wb") as file:
        file.truncate(INPUT_LIMIT * 1000)
    for path in ("big", "/dev/zero"):
        assert box.run("--from", path).stderr == f"collect_env.py: {path} is over the limit of 64 MiB\n"
