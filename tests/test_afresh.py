"""Our own text, read back, is diagnosed afresh: on every described machine, whole, forged, wrapped, cut or renamed."""

import re
import textwrap

import pytest
import test_install_findings
import test_machine_findings
import test_stack
from described import examine, findings_of
from machines import OLD_DRIVER, nvcc, stages, torch, variables

from collect_env import ignoring, json_report, parse_report, pretty_str

MODULES = (test_install_findings, test_machine_findings, test_stack)
BROKEN = {name: case[0] for module in MODULES for name, case in module.BROKEN.items()}
MACHINES = {**BROKEN, **{f"sound: {name}": parts for module in MODULES for name, parts in module.SOUND.items()}}


def severities(env):
    return {name: finding.severity for name, finding in findings_of(env).items()}


def errors(env):
    return {name for name, severity in severities(env).items() if severity == "error"}


@pytest.mark.parametrize("name", MACHINES)
def test_it_reads_back_to_the_same_findings(name):
    env = examine(*MACHINES[name])
    for render in (pretty_str, json_report):
        assert findings_of(parse_report(render(env) + "\n")) == findings_of(env)


@pytest.mark.parametrize("name", BROKEN)
def test_a_forged_all_clear_does_not_pass(name):
    env = examine(*BROKEN[name])
    forged = pretty_str(env).partition("\nFindings:")[0] + "\nFindings: none\n"
    assert errors(parse_report(forged)) == errors(env)


@pytest.mark.parametrize("name", MACHINES)
def test_a_cut_report_gets_no_wrong_finding(name):
    env = examine(*MACHINES[name])
    text, true = pretty_str(env), set(findings_of(env))
    ends = [match.end() - back for match in re.finditer(r"\S\n", text) for back in (0, 3)]
    for end in ends[4:]:
        assert set(findings_of(parse_report(text[:end]))) <= true, text[end - 80 : end]


def by_column(width):
    return lambda line: [line[start : start + width] for start in range(0, len(line), width)] or [""]


def by_words(width):
    return lambda line: textwrap.wrap(line, width) or [""]


@pytest.mark.parametrize("wrap", [by_column(120), by_column(80), by_words(120), by_words(72)])
def test_a_wrapped_report_keeps_its_findings(wrap):
    error = OSError("the library " + "/long/path" * 9 + " went away while it was being read" * 4)
    for parts in ([OLD_DRIVER, nvcc("12.4.131")], [torch(), stages({"import": error})], BROKEN["file overwritten"]):
        env = examine(*parts)
        wrapped = "\n".join(part for line in pretty_str(env).splitlines() for part in wrap(line)) + "\n"
        again = findings_of(parse_report(wrapped))
        assert [(one.id, one.command) for one in again.values()] == [
            (one.id, one.command) for one in findings_of(env).values()
        ]


def test_what_was_ignored_stays_ignored():
    text = pretty_str(ignoring(examine(OLD_DRIVER), ["driver-too-old", "rosetta"]))
    assert text.endswith("\nIgnored findings: driver-too-old, rosetta\nFindings: none")
    assert pretty_str(parse_report(text)) == text


def test_an_error_that_was_played_down_is_an_error():
    text = pretty_str(examine(OLD_DRIVER)).replace("[error]", "[warning]")
    assert severities(parse_report(text)) == {"driver-too-old": "error"}


def test_a_new_rule_fires_on_old_text():
    env = examine(torch(), stages({"import": OSError("libstdc++.so.6: version `GLIBCXX_3.4.30' not found")}))
    old = re.sub(r"\[error\] library-conflict.*\n.*\n", "", pretty_str(env))
    assert list(findings_of(parse_report(old))) == ["library-conflict", "torch-import-failed"]


@pytest.mark.parametrize("name", BROKEN)
def test_no_user_or_host_name_changes_the_findings(name):
    """The names that could do harm are the words of the report's own evidence."""
    env = examine(*BROKEN[name])
    evidence = [env.gpu_status, env.extensions, env.cuda_home, env.conda_packages, env.environment_variables]
    evidence += [record.text for record in (*env.failures, *env.clues)]
    for word in sorted(set(re.findall(r"[A-Za-z]\w{2,}", str(evidence)))):
        renamed = examine(*BROKEN[name], variables(USER=word), {"name": word})
        assert severities(renamed) == severities(env), word
