"""Every parser at once, and the fragments that reach deepest into them."""

import contextlib

from described import examine, findings_of
from machines import variables

import collect_env as c

FRAGMENTS = [
    "GPU 0: ", "Agent 1\n", "  Name: gfx", "CuDNN ", "- HIP Runtime ", "Build settings: A=", "model name", "name, ",
    "Chipset Model:", "[pip3] ", "://", "a:", "@", "?", "/home/", "GPU-", "\x1b[", "\x1b]", "\\n", "(", "'", "x = ",
    "9", " ", "\n", "{", '{"schema": 1, "env": ', "OS: ", "Is debug build: ", "> ", "serial ", "#define X_MAJOR", "a",
    "release 1.", "C/C++", "-DUSE_", "code=sm_", "Size: ", "  MIG ", "Warning: ", "@@{", "[error] a: ", "A=", "-", "_",
    ".", 'File "', "Traceback (most recent call last)\n", "aError: ", "lib.so", '"a": "', "a.", "[", "/Users/", "\\",
]  # fmt: skip
PARSERS = [function for name, function in vars(c).items() if name.startswith("parse_")]
PARSERS = [parser for parser in PARSERS if parser not in (c.parse_smi_table, c.parse_report, c.parse_arguments)]
PARSERS += [c.key_values, c.numbers, c.torch_reason, c.read_findings, c.read_packages, c.markdown_text]
PARSERS += [c.flavour_of, c.gpu_family, c.gist, c.ordered, c.conda_spec, lambda text: c.errors_in([text])]


def parse_every_way(text):
    for parser in PARSERS:
        parser(text)
    for number, row in enumerate(c.parse_smi_table(text, c.SMI_FIELDS)):
        c.smi_gpu(number, row)
    for _, pattern in c.VERSION_TOOLS.values():
        c.find(pattern, text)
    c.find(c.NVCC_RELEASE, text)
    c.header_version(text, "X")
    c.marker_holds(text[:1000], {"python_version": ["3.12"]})
    c.mask_clues({"CUDA_VISIBLE_DEVICES": text}, "NVIDIA", 2)
    c.Answers("", c.Result(1, text, text, "failed", True))
    examine(variables(TORCH_X=text))
    with contextlib.suppress(c.ReportError):
        findings_of(c.parse_report(f"Is debug build: No\nCPU:\n{text}"))
