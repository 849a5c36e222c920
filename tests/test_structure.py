"""Each section of the script keeps to its job."""

import ast
import builtins
import dis
import re

import pytest
from sandbox import SCRIPT

import collect_env as c

MAY_USE = {  # beside Model and Knowledge
    "Model": "",
    "Host": "Child",
    "Child": "",
    "Knowledge": "",
    "Privacy": "",
    "Errors": "Privacy",
    "Probes": "Host Errors",
    "Collect": "Host Privacy Errors Probes",
    "Read-back": "Privacy Errors",
    "Case": "Errors",
    "Fixes": "Errors Case",
    "Spelling": "Case Fixes",
    "Findings": "Errors Case Fixes Spelling",
    "Blame": "Privacy Errors Case Fixes Spelling Findings",
    "Output": "Errors Case Findings Blame",
    "Interface": "Host Privacy Errors Probes Collect Read-back Case Findings Blame Output",
}
SOURCE = SCRIPT.read_text()
HEADINGS = [(SOURCE.count("\n", 0, one.start()), one[1]) for one in re.finditer(r"^# ---- ([\w-]+)", SOURCE, re.M)]


def section_of(node):
    return [name for line, name in [(0, "Start"), *HEADINGS] if line < node.lineno][-1]


def names(node, context):
    return {one.id for one in ast.walk(node) if isinstance(one, ast.Name) and isinstance(one.ctx, context)}


NODES = ast.parse(SOURCE).body
DEFINED = [
    (name, section_of(node))
    for node in NODES
    if not isinstance(node, (ast.AugAssign, ast.For, ast.Expr))
    for name in ([node.name] if hasattr(node, "name") else names(node, ast.Store))
    if hasattr(c, name)
]


def used_in(section):
    """The global names that it reads."""
    used = set()
    for node in (node for node in NODES if section_of(node) == section):
        own = {getattr(one, "arg", None) for one in ast.walk(node) if isinstance(one, ast.arg)}
        own |= {one.name for one in ast.walk(node) if isinstance(one, (ast.ExceptHandler, ast.FunctionDef))}
        used |= names(node, ast.Load) - names(node, ast.Store) - own
    return used


def test_the_sections_come_in_the_docstrings_order():
    assert list(dict.fromkeys(name for _, name in HEADINGS)) == list(MAY_USE)
    assert re.findall(r"^    ([\w-]+)  +\S", c.__doc__, re.M)[1:] == list(MAY_USE)


def test_no_name_is_defined_twice():
    assert len(dict(DEFINED)) == len(DEFINED)


@pytest.mark.parametrize("section", MAY_USE)
def test_a_section_uses_only_what_it_may(section):
    allowed = {"Start", "Model", section, *MAY_USE[section].split()}
    if section not in ("Model", "Host", "Child"):
        allowed.add("Knowledge")
    homes = dict(DEFINED)
    assert {name: homes[name] for name in used_in(section) if homes.get(name, section) not in allowed} == {}


@pytest.mark.parametrize("section", sorted(MAY_USE.keys() - {"Host", "Child", "Interface"}))
def test_only_the_host_touches_the_machine(section):
    assert used_in(section) & {"open", "subprocess", "sys", "shutil", "tempfile"} == set()
    nodes = [one for node in NODES if section_of(node) == section for one in ast.walk(node)]
    of_os = {one.attr for one in nodes if isinstance(one, ast.Attribute) and getattr(one.value, "id", "") == "os"}
    assert of_os == set()


def test_no_finding_uses_another():
    assert used_in("Findings") & {type(check).__name__ for check in c.CHECKS} == set()


@pytest.mark.parametrize("section", ["Fixes", "Spelling", "Findings"])
def test_only_the_case_reads_the_raw_report(section):
    nodes = [one for node in NODES if section_of(node) == section for one in ast.walk(node)]
    assert [one.lineno for one in nodes if getattr(one, "attr", "") == "env"] == []
    assert "SystemEnv" not in used_in(section)


def test_only_what_the_docstring_names_is_filled_by_a_later_section():
    homes = dict(DEFINED)
    filled = set()
    for node in NODES:
        target = getattr(node, "target", None) or getattr(getattr(node, "value", None), "func", None)
        for name in (
            names(target, (ast.Load, ast.Store)) if isinstance(node, (ast.AugAssign, ast.Expr)) and target else ()
        ):
            if homes.get(name, section_of(node)) != section_of(node):
                filled.add((section_of(node), name, homes[name]))
    assert filled == {("Blame", "SIGNATURES", "Errors"), ("Blame", "WORDINGS", "Errors")}
    assert "Blame fills SIGNATURES and WORDINGS for Errors" in c.__doc__


def test_no_two_wordings_share_the_name_that_a_report_saves():
    owners = [c, c.NoFault, *map(type, c.CHECKS)]
    assert sorted(name for owner in owners for name in c.wordings_in(vars(owner))) == sorted(c.WORDINGS)


@pytest.mark.parametrize("section", ["Case", "Fixes", "Spelling", "Findings", "Blame"])
def test_no_rule_reads_the_keys_of_a_saved_clue(section):
    nodes = [one for node in NODES if section_of(node) == section for one in ast.walk(node)]
    assert [one.lineno for one in nodes if getattr(one, "attr", "") in ("subject", "detail")] == []


@pytest.mark.parametrize("record", c.CLUES, ids=lambda record: record.__name__)
def test_a_clue_is_saved_in_schema_1_and_reads_back(record):
    samples = {str: "a b", tuple: ("a", "b"), bool: True}
    clue = record(*(samples[type(default)] for default in record()))
    saved = c.saved_clue(clue)
    assert all(isinstance(saved[key], str) for key in ("kind", "text", "subject", "detail", "names"))
    assert (type(c.clue_from_saved(saved)), c.clue_from_saved(saved)) == (record, clue)


def test_each_class_of_findings_has_a_place_and_each_id_a_file_of_tests():
    assert sorted(one.__name__ for one in c.Check.__subclasses__()) == sorted(type(one).__name__ for one in c.CHECKS)
    files = {path.name for path in (SCRIPT.parent / "tests/findings").glob("test_*.py")}
    assert files == {f"test_{name.replace('-', '_')}.py" for name in c.FINDING_IDS}


def test_no_test_file_imports_another():
    paths = (SCRIPT.parent / "tests").rglob("*.py")
    assert [path.name for path in paths if re.search(r"^ *(from|import) [\w.]*\btest_", path.read_text(), re.M)] == []


def test_the_child_needs_nothing_that_it_is_not_sent():
    def global_names(code):
        inner = [one for one in code.co_consts if hasattr(one, "co_code")]
        own = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
        return own.union(*map(global_names, inner))

    sent = {code.co_name for code in c.CHILD_CODE} | set(re.findall(r"\w+", c.CHILD_START)) | set(vars(builtins))
    assert set().union(*map(global_names, c.CHILD_CODE)) - sent == set()
    assert {step.function for step in c.steps_for(["a", "b"])} == {name for name in sent if name.startswith("step_")}


def test_the_child_announces_the_parents_stages(box):
    box.torch("ones = lambda size: Namespace(sum=lambda: 2, numpy=list)")
    box.write("site/numpy.py", "")
    script = f"""
        import sys
        sys.path.append({str(SCRIPT.parent)!r})
        import collect_env as c
        print(*c.ask_child(c.Host()).replies, sep="\\n")
        """
    needs_more = (
        "CUDA_DEVICES CUDNN_AGAIN XPU_DEVICES XPU_INIT MPS_INIT LOAD PACKAGE PADDLE TEST SUSPECT EXAMINED GIVEN QUOTED"
        " RECALLED"
    )
    stages = {value for name, value in vars(c.Stage).items() if name.isupper() and name not in needs_more.split()}
    assert set(box.report(script=box.write("stages.py", script)).splitlines()) == stages
