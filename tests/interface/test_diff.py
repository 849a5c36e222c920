"""--diff."""

import json

import pytest
from described import combine, examine
from machines import H100, HEALTHY, OLD_DRIVER, dist, nvidia, variables

from collect_env import diff_text, differences, json_report, markdown_report, parse_report, pretty_str

NODE = combine(HEALTHY, dist("numpy", "2.1"), dist("pillow", "11.0"))


def test_the_odd_node_of_a_thousand_is_named():
    usual, odd = examine(NODE), examine(NODE, nvidia(H100, H100, driver="580.95.05"))
    reports = [(f"node{number}", odd if number == 17 else usual) for number in range(1000)]
    assert diff_text(differences(reports)) == "Nvidia driver version:\n  999 reports: 580.65.06\n  node17: 580.95.05"


def test_packages_and_variables_are_compared_one_by_one():
    other = examine(HEALTHY, dist("numpy", "1.26"), variables(NCCL_DEBUG="INFO"))
    assert differences([("a", examine(NODE)), ("b", other)]) == {
        "[pip] numpy": {"2.1": ["a"], "1.26": ["b"]},
        "[pip] pillow": {"11.0": ["a"], "(not installed)": ["b"]},
        "$NCCL_DEBUG": {"INFO": ["b"], "(not set)": ["a"]},
    }


def test_formats_do_not_differ():
    env = examine(OLD_DRIVER, variables(TORCH_LONG="x" * 5000))
    assert (
        differences((str(form), parse_report(form(env))) for form in (pretty_str, json_report, markdown_report)) == {}
    )


def test_what_a_report_lacks_is_no_difference():
    upstream = "PyTorch version: 2.14.1+cu130\n[pip3] torch==2.14.1+cu130\n"
    assert differences([("a", examine(NODE)), ("b", parse_report(upstream))]) == {}
    whole = parse_report(upstream + "[conda] Could not collect")
    assert list(differences([("a", examine(NODE)), ("b", whole)])) == ["[pip] numpy"]  # upstream never lists pillow


def test_a_value_for_each_node_stays_short():
    text = diff_text(differences((f"n{n}", examine(variables(CUDA_VISIBLE_DEVICES=str(n)))) for n in range(40)))
    assert text.splitlines()[-2:] == ["  n9: 9", "  and 30 more values, which --json lists"]


def test_one_file_is_compared_with_this_machine(box):
    box.report("--output", "before.txt")
    assert box.report("--diff", "before.txt") == "No differences.\n"
    box.write("site/numpy-2.1.dist-info/METADATA", "Name: numpy\nVersion: 2.1\n")
    result = box.run("--diff", "before.txt", "--json")
    values = [{"value": "2.1", "reports": ["this machine"]}, {"value": "(not installed)", "reports": ["before.txt"]}]
    assert json.loads(result.stdout)["differences"] == [{"field": "[pip] numpy", "values": values}]
    assert result.returncode == 1


def test_a_bad_file_among_good_ones(box):
    box.write("work/a.json", json_report(examine(NODE)))
    result = box.run("--diff", "a.json", "b.json")
    assert (result.returncode, result.stderr) == (2, "collect_env.py: cannot read b.json: No such file or directory\n")


def upstream_with(lines):
    return parse_report(f"PyTorch version: 2.9.0\nIs debug build: False\n{lines}\n\nVersions of relevant libraries:\n")


@pytest.mark.parametrize(
    ("lines", "label"),
    [
        ("======\n   CPU Info\n======\nArchitecture: x86_64\nModel name: NAME\n\n======", "CPU model"),
        ("CPU:\nMaximale Taktfrequenz der CPU: 3900\nModellname: NAME\nMinimale Taktfrequenz der CPU: 1", "CPU model"),
        ("CPU:\nApple NAME", "CPU model"),
        ("CPU:\nName: NAME\nManufacturer: GenuineIntel", "CPU model"),
        ("CPU:\nArchitecture=9\nName=NAME", "CPU model"),
        ("Is XPU available: True\nIntel GPU models : \nGPU 0: NAME\nGPU 1: NAME", "GPU details"),
        ("Intel GPU models detected:\n* [0] _XpuDeviceProperties(name='NAME', type='gpu')", "GPU details"),
        ("Intel GPU models onboard:\n* [0] NAME\nIntel GPU models detected:\nN/A", "GPU details"),
        ("Intel GPU driver version:\n* libze1:\tNAME\nIntel GPU models onboard:\n* Arc", "GPU details"),
    ],
)
def test_other_peoples_cpus_and_intels_gpus(lines, label):
    found = differences((name, upstream_with(lines.replace("NAME", name))) for name in ("X1", "Y2"))
    assert list(found) == [label]
    assert all(name in value for value, (name,) in found[label].items())


@pytest.mark.parametrize(("render", "verbose"), [(json_report, False), (pretty_str, True), (markdown_report, True)])
def test_every_distribution_is_compared_where_both_reports_have_all(render, verbose):
    machines = {"a": [dist("tokenizers", "0.23"), dist("rich", "14")], "b": [dist("tokenizers", "0.19")]}
    reports = [(name, parse_report(render(examine(NODE, *more, verbose=verbose)))) for name, more in machines.items()]
    assert differences(reports) == {
        "[pip] rich": {"14": ["a"], "(not installed)": ["b"]},
        "[pip] tokenizers": {"0.23": ["a"], "0.19": ["b"]},
    }
    short = ("short", parse_report(pretty_str(examine(NODE, dist("tokenizers", "0.23")))))
    assert differences([reports[0], short]) == {}


def test_a_package_that_only_one_text_lists():
    machines = {"a": [NODE], "b": [NODE, dist("timm", "1.0", ["torch"])]}
    reports = [(name, parse_report(pretty_str(examine(*parts)))) for name, parts in machines.items()]
    assert differences(reports) == {"[pip] timm": {"1.0": ["b"], "(not listed)": ["a"]}}


def test_the_scripts_version_and_the_times_of_tests_are_no_difference():
    env = examine(NODE)._replace(tests="training: ok in 1.2 s")
    other = env._replace(script_version="collect_env.py 9", tests="training: ok in 3.4 s")
    assert differences([("a", env), ("b", other), ("c", examine(NODE))]) == {}


def test_labels_can_be_left_out(box):
    for name in "ab":
        box.write(f"work/{name}", json_report(examine(variables(OMP_NUM_THREADS=name), dist("numpy", str(ord(name))))))
    assert box.run("--diff", "a", "b", "--ignore", "$OMP_*").stdout.startswith("[pip] numpy:\n")
    assert box.report("--diff", "a", "b", "--ignore", "$OMP_*", "--ignore", "[pip] *") == "No differences.\n"
