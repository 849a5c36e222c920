"""The reader of TOML agrees with Python's own, and refuses what is none."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collect_env import Toml, toml_text

SAMPLE = '''
# a comment, with "quotes
title = "a \\"b\\" \\u00e9"  # another
path = 'C:\\new'
long = """
one \\
   two"""
[tool."my.tool"]
a.b = { c = [ "x", 'y', ], d = true }
[[tool.source]]
name = "one"
[tool.source.options]
list = [
  ["nested"],  # ]
]
[[tool.source]]
name = ""
'''
TEXT = st.text(st.characters(exclude_categories=["Cs"]))
VALUES = st.recursive(TEXT | st.booleans(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8)


def test_it_agrees_with_pythons():
    assert Toml(SAMPLE).document() == pytest.importorskip("tomllib").loads(SAMPLE)


def test_numbers_and_dates_stay_text():
    assert Toml("a = 3.10\nb = 2020-01-01 10:00:00Z").document() == {"a": "3.10", "b": "2020-01-01 10:00:00Z"}


@given(VALUES)
def test_what_is_written_reads_back(value):
    assert Toml(f"a = {toml_text(value)}").document() == {"a": value}


@pytest.mark.parametrize("text", ["[a", "a = ", 'a = "b', "a = [1", "a = 1\n[a.b]", "a = " + "[" * 5000, "a = ]"])
def test_what_is_no_toml_is_refused(text):
    with pytest.raises(ValueError):
        Toml(text).document()
