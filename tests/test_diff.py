"""--diff."""

import json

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
