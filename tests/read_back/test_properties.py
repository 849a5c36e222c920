"""What holds for any input. The seeds are fixed, so a run is repeatable."""

import contextlib
import json

import pytest
from described import DescribedHost, examine, findings_of
from hypothesis import given, settings
from hypothesis import strategies as st
from machines import HEALTHY, OLD_DRIVER, dll, elf, files, linked, variables
from parsers import FRAGMENTS, parse_every_way

import collect_env as c

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

REPORT = c.pretty_str(examine(OLD_DRIVER))

TEXT = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=6), max_size=30).map("".join)


@given(TEXT)
def test_every_parser_returns_for_any_text(text):
    parse_every_way(text)
    for candidate in (text, f"{REPORT}\n{text}", f"{text}\n{REPORT}"):
        with contextlib.suppress(c.ReportError):
            findings_of(c.parse_report(candidate))


@given(st.binary())
def test_any_bytes_are_decoded_or_refused(data):
    with contextlib.suppress(c.ReportError):
        assert isinstance(c.decode_report(data), str)


@settings(max_examples=300)
@given(st.integers(0, 400), st.binary(max_size=16), st.integers(0, 200))
def test_the_library_reader_returns_for_any_damage(offset, damage, cut):
    library = elf("sm_75", "compute_90")
    library = library[:offset] + damage + library[offset + len(damage) : len(library) - cut * (cut < 100)]
    host = DescribedHost(**files({"/x": library}))
    assert all(arch.startswith(("sm_", "compute_")) for arch in c.from_binary(host, "/x", c.fatbin_archs))


@settings(max_examples=300)
@given(st.integers(0, 450), st.binary(max_size=16))
def test_the_readers_of_links_return_for_any_damage(offset, damage):
    for library in (linked(["libc10.so"], ["a"], ["b"]), dll("a.dll", "b.dll")):
        host = DescribedHost(**files({"/x": library[:offset] + damage + library[offset + len(damage) :]}))
        for read in (c.elf_needed, c.pe_imports, c.defined_symbols, c.needed_symbols, c.all_symbols):
            assert isinstance(c.from_binary(host, "/x", read), list)


@pytest.mark.parametrize("byte", [b"\x00", b"\x7f", b"\x80", b"\xff"])
def test_the_readers_of_binaries_return_whichever_byte_is_wrong(byte):
    readers = (c.elf_needed, c.pe_imports, c.defined_symbols, c.needed_symbols, c.all_symbols, c.fatbin_archs)
    for library in (linked(["libc10.so"], ["a"], ["b"]), dll("a.dll", "b.dll"), elf("sm_75", "compute_90")):
        for offset in range(len(library)):
            host = DescribedHost(**files({"/x": library[:offset] + byte + library[offset + 1 :]}))
            assert all(isinstance(c.from_binary(host, "/x", read), (list, set)) for read in readers)


@given(st.sampled_from(list(c.LABELS.values())), TEXT)
def test_the_rules_take_any_value_in_a_pasted_line(label, text):
    upstream = REPORT.replace("PyTorch import:", "").replace("Python executable:", "")
    with contextlib.suppress(c.ReportError):
        findings_of(c.parse_report(upstream.replace(f"\n{label}: ", f"\n{label}: {text}\n")))


JSON_VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["name", "kind"]), inner),
)


@given(st.sampled_from(c.SystemEnv._fields), JSON_VALUES)
def test_any_json_value_is_read_or_refused(field, value):
    report = json.loads(c.json_report(examine(HEALTHY)))
    report["env"][field] = value
    with contextlib.suppress(c.ReportError):
        env = c.parse_report(json.dumps(report))
        assert "internal error" not in c.markdown_report(env)
        assert c.differences([("a", env), ("b", env)]) == {}


PLANTED = {
    "/home/mira/x": "mira",
    "mira@node17": "node17",
    "https://u:s3cr3t@pkg.example/": "s3cr3t",
    "GPU-5f3a9c1e-77b2-4d08-a6c4-0e91d2b7f6aa": "5f3a9c1e",
    "hf_s3cr3t0123456789abcdef": "s3cr3t",
}


@given(TEXT, st.sampled_from(sorted(PLANTED)), TEXT)
def test_redaction_leaves_no_planted_secret_and_is_idempotent(before, planted, after):
    def redact(text):
        return examine(variables(TORCH_X=text)).environment_variables["TORCH_X"]

    once = redact(f"{before} {planted} {after}")
    assert PLANTED[planted] not in once
    assert redact(once) == once
