"""Each signature of a vendor's message has an example, and a near miss that must give nothing."""

import pytest
from described import findings_of, traceback

from collect_env import LIBRARY_SUPPLIERS, SIGNATURES, WORDINGS, Phrase, gist, meaning_of, parse_report, supplier_of

PHRASES = [one for one in WORDINGS.values() if isinstance(one, Phrase)]


@pytest.mark.parametrize("phrase", PHRASES, ids=lambda phrase: phrase.example[:50])
def test_the_phrases(phrase):
    assert phrase.is_in(phrase.example) and not phrase.is_in("All is well.")


@pytest.mark.parametrize(("expected", "signature"), SIGNATURES, ids=[row.example[:50] for _, row in SIGNATURES])
def test_the_example_alone_gives_its_finding_and_its_near_miss_none(expected, signature):
    if signature.through:  # the words alone prove nothing
        assert meaning_of(signature.example).signature is None
        example, near_miss = (traceback(line, signature.through) for line in (signature.example, signature.near_miss))
    else:
        assert meaning_of(signature.example).signature is signature
        example = signature.example if expected else f"RuntimeError: {signature.example}"
        near_miss = f"RuntimeError: {signature.near_miss}"
    assert findings_of(parse_report(near_miss)) == {}
    if not expected:
        assert findings_of(parse_report(example)) == {}
        return
    (found,) = findings_of(parse_report(example)).values()
    assert (found.id, found.severity) == (expected, "error")
    assert found.fix and signature.example.rstrip(".:")[-25:] in found.message


def test_each_supplier_is_reached():
    libraries = """libomp140.x86_64.dll VCRUNTIME140_1.dll libcuda.so.1 libc10.so libcusparseLt.so.0 cudnn64_9.dll
    libamdhip64.so.6 libavutil.so.59 libmkl_rt.so.2 libGL.so.1 libglib-2.0.so.0 libgomp.so.1 libomp.dylib
    libopenblas.so.0 libmpi.so.40 libsox.so libsndfile.so.1 libpython3.8.so.1.0 libcurl.so.4"""
    assert list(map(supplier_of, libraries.split())) == list(LIBRARY_SUPPLIERS.values())


def test_no_fix_has_the_marks_that_end_one_in_a_text_report():
    fixes = [words for _, row in SIGNATURES for words in (row.fix, row.on_windows)]
    assert [words for words in [*fixes, *LIBRARY_SUPPLIERS.values()] if ": " in words or ". " in words] == []


def test_a_long_error_keeps_its_start_its_end_and_its_meaning():
    advice = "Please read this advice.\n" * 50
    short = gist(f"CppCompileError: it failed\n{advice}fatal error: Python.h: No such file\n{advice}The end.")
    assert short == "CppCompileError: it failed ... fatal error: Python.h: No such file ... The end."
    assert gist("Error: " + "word " * 500 + "the cause").endswith("word the cause")
    assert meaning_of(gist("word " * 500 + "OMP: Error #15 " + "word " * 500)).finding == "library-conflict"
