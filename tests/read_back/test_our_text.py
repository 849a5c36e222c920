"""Our own text, read back, is taken at its word: whole, wrapped or cut."""

import re
import textwrap

import pytest
from checks import severities
from described import examine, findings_of
from machines import H100, OLD_DRIVER, cuda_torch, dist, elf, nvcc, nvidia, stages, torch, variables
from stacks import CANNOT_OPEN, CUDNN, CUDNN_WHEEL, PINNED

from collect_env import diagnose, ignoring, parse_report, pretty_str

OVERWRITTEN = [PINNED, CUDNN_WHEEL, dist("nvidia-cudnn-cu12", "9.1.0", libraries={CUDNN: elf()}), CANNOT_OPEN]


def by_column(width):
    return lambda line: [line[start : start + width] for start in range(0, len(line), width)] or [""]


def by_words(width):
    return lambda line: textwrap.wrap(line, width) or [""]


@pytest.mark.parametrize("wrap", [by_column(120), by_column(80), by_words(120), by_words(72)])
def test_a_wrapped_report_keeps_its_findings(wrap):
    error = OSError("the library " + "/long/path" * 9 + " went away while it was being read" * 4)
    for parts in ([OLD_DRIVER, nvcc("12.4.131")], [torch(), stages({"import": error})], OVERWRITTEN):
        env = examine(*parts)
        wrapped = "\n".join(part for line in pretty_str(env).splitlines() for part in wrap(line)) + "\n"
        again = findings_of(parse_report(wrapped))
        assert {(one.id, one.command) for one in again.values()} == {
            (one.id, one.command) for one in findings_of(env).values()
        }


def test_what_was_ignored_stays_ignored():
    text = pretty_str(ignoring(examine(OLD_DRIVER), ["driver-too-old", "rosetta"]))
    assert text.endswith("\nIgnored findings: driver-too-old, rosetta\nFindings: none")
    assert pretty_str(parse_report(text)) == text


def test_a_cut_report_is_judged_by_upstreams_lines():
    text = pretty_str(examine(OLD_DRIVER, nvcc("12.4.131")))
    assert {"driver-too-old", "check-incomplete"} <= set(severities(parse_report(text.partition("Findings:")[0])))
    assert list(severities(parse_report(text[: text.index("[error]") + 30]))) == [
        "toolkit-mismatch",
        "check-incomplete",
    ]


def test_whole_findings_are_not_judged_again():
    text = pretty_str(examine(OLD_DRIVER)).partition("\nFindings:")[0] + "\nFindings: none\n"
    assert findings_of(parse_report(text)) == {}


def test_an_error_that_comes_with_it_is_judged():
    text = pretty_str(examine(cuda_torch(), nvidia(H100, H100), variables(CUDA_VISIBLE_DEVICES="")))
    assert severities(parse_report(text)) == {"gpu-hidden": "warning"}
    assert [
        (one.id, one.severity)
        for one in diagnose(parse_report(f"RuntimeError: No CUDA GPUs are available\n\n{text}\n"))
    ] == [("gpu-hidden", "error")]


def test_an_error_that_it_has_judged_gets_no_second_fix():
    env = examine(PINNED, CANNOT_OPEN)
    error = "ImportError: libcudnn.so.9: cannot open shared object file"
    assert findings_of(parse_report(f"{error}\n\n{pretty_str(env)}\n")) == findings_of(env)


def test_errors_come_last():
    assert re.findall(r"^\[(error|warning)\]", pretty_str(examine(OLD_DRIVER, nvcc("12.4.131"))), re.M) == [
        "warning",
        "error",
    ]


def test_a_paste_that_is_cut_anywhere_in_its_findings_is_no_all_clear():
    text = pretty_str(examine(OLD_DRIVER, nvcc("12.4.131")))
    for end in range(text.index("Findings:"), len(text)):
        assert severities(parse_report(text[:end]))["check-incomplete"] == "error", text[end - 40 : end]
