"""The tables of wheels and drivers, against the same facts arranged another way."""

import pytest
from described import findings
from hypothesis import given, settings
from hypothesis import strategies as st
from machines import PIP, WINDOWS, mac, python
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from stacks import new_python

import collect_env as c

# The first and the last release on each index that a fix may name.
INDEXES = """cu92 1.7 1.7, cu101 1.7 1.8, cu102 1.7 1.12, cu110 1.7 1.7, cu111 1.8 1.10, cu113 1.11 1.12,
cu116 1.12 1.13,
cu117 1.13 2.0, cu118 2.0 2.7, cu121 2.1 2.5, cu124 2.4 2.6, cu126 2.6 2.14, cu128 2.7 2.11, cu129 2.8 2.8,
cu130 2.9 2.14, cu132 2.12 2.16, rocm5.6 2.1 2.1, rocm5.7 2.2 2.2, rocm6.0 2.3 2.3, rocm6.1 2.4 2.4, rocm6.2 2.5 2.5,
rocm6.2.4 2.6 2.6, rocm6.3 2.7 2.7, rocm6.4 2.8 2.9, rocm7.1 2.10 2.10, rocm7.2 2.11 2.14, rocm7.14 2.14 2.15,
xpu 2.6 2.16"""
PYTHONS = """3.6 1.7 1.10, 3.7 1.7 1.13, 3.8 1.7 2.4, 3.9 1.7 2.8, 3.10 1.11 2.14, 3.11 2.0 2.16, 3.12 2.2 2.16,
3.13 2.6 2.16, 3.14 2.9 2.16, 3.15 2.15 2.16"""
LAST_PATCHES = "1.7.1 1.8.1 1.9.1 1.10.2 1.12.1 1.13.1 2.0.1 2.1.2 2.2.2 2.3.1 2.4.1 2.5.1 2.7.1 2.9.1 2.12.1 2.14.1"
LINUX = c.Platform("linux", "x86_64", (2, 39), ())


def spans(table):
    rows = map(str.split, table.split(","))
    return {key: [one for one in c.RELEASES if c.numbers(start) <= one <= c.numbers(end)] for key, start, end in rows}


def test_flavours_and_patches():
    for release, row in c.RELEASES.items():
        assert set(c.wheel_flavours(release)) == {name for name, span in spans(INDEXES).items() if release in span}
        assert (c.dotted(row[0]) in LAST_PATCHES.split()) == bool(row[0][2])


def test_pythons():
    for version, releases in spans(PYTHONS).items():
        assert c.releases_for(LINUX._replace(python=c.numbers(version))) == releases[::-1]


@pytest.mark.parametrize(
    ("platform", "newest"),
    [
        (LINUX._replace(base=(2, 17)), (2, 6)),
        (LINUX._replace(cpu="arm64", base=(2, 27)), (2, 5)),
        (LINUX._replace(python=(3, 13), is_free_threaded=True), (2, 11)),
        (c.Platform("macos", "arm64", (13, 6), ()), (2, 11)),
        (c.Platform("macos", "x86_64", (15,), ()), (2, 2)),
    ],
)
def test_the_newest_release_for_a_platform(platform, newest):
    assert c.releases_for(platform)[0] == newest


@pytest.mark.parametrize(
    ("build", "code"),
    [
        ("1.7 cu102", "37 50 60 70"),
        ("1.7 cu110", "37 50 60 70 75 80"),
        ("1.13 cu117", "37 50 60 70 75 80 86"),
        ("2.7 cu118", "37 50 60 70 75 80 86 90"),
        ("2.14 cu126", "50 60 70 75 80 86 90"),
        ("2.7 cu128", "75 80 86 90 100 120"),
        ("2.10 cu128", "70 75 80 86 90 100 120"),
        ("2.11 cu128", "75 80 86 90 100 120"),
        ("2.16 cu132", "75 80 86 90 100 120"),
        ("2.14 cu126 arm64", "80 90"),
        ("2.11 cu128 arm64", "80 90 100 120"),
        ("2.16 cu132 arm64", "80 90 100 110 120"),
    ],
)
def test_the_code_in_a_wheel(build, code):
    release, *rest = build.split()
    assert c.wheel_archs(c.numbers(release), *rest) == [f"sm_{one}" for one in code.split()]


def test_least_drivers():
    cudas = [(9, 0), (9, 1), (9, 2), (10, 0), (10, 1), (10, 2), (11, 8), (12, 9), (13, 2)]
    linux, windows = (" ".join(map(c.Driver("", (), is_windows).least_for, cudas)) for is_windows in (False, True))
    assert linux == "384.81 390.46 396.26 410.48 418.39 440.33 450.36 525.60 580"
    assert windows == "385.54 391.29 397.44 411.31 418.96 441.22 451.22 527.41 580"


@pytest.mark.parametrize(
    ("parts", "advice", "command"),
    [
        ([python("3.16.0")], "use Python 3.11 to 3.15", new_python("3.14")),
        ([python("3.13.1"), mac("x86_64", "Intel(R) Core(TM) i9")], "use Python 3.8 to 3.12", new_python("3.11")),
        ([python("3.14.0"), {"libc": "glibc 2.17"}], "use Python 3.9 to 3.13", new_python("3.12")),
        ([WINDOWS, python("3.12.1", bits=32)], "64-bit", None),
        ([WINDOWS, {"machine": "ARM64"}], "x86-64 Python", None),
        ([{"libc": "", "tools": {"/lib/ld-musl-x86_64.so.1": c.Result(1, "", "Version 1.2.5")}}], "glibc", None),
        ([{"machine": "ppc64le"}], "conda-forge", None),
    ],
)
def test_a_python_without_wheels_is_not_told_to_install_one(parts, advice, command):
    found = findings(PIP, *parts)
    assert [(one.id, one.command) for one in found.values()] == [("wrong-python", command), ("torch-missing", None)]
    assert advice in found["wrong-python"].fix


def optional(*choices):
    return st.sampled_from(["", *choices])


RELEASE = st.lists(st.sampled_from(["0", "1", "2", "10"]), min_size=1, max_size=3).map(".".join)
PUBLIC = st.tuples(RELEASE, optional("a1", "b2", "rc1"), optional(".post0", ".post1"), optional(".dev0", ".dev2"))
VERSIONS = st.tuples(optional("", "", "1!"), PUBLIC.map("".join), optional("+cpu")).map("".join)
CLAUSES = st.one_of(
    st.tuples(st.sampled_from(["==", "!=", "<", "<=", ">", ">="]), PUBLIC.map("".join)),
    st.tuples(st.sampled_from(["==", "!="]), RELEASE, st.just(".*")),
    st.tuples(st.just("~="), RELEASE, st.just(".1")),
).map("".join)


@pytest.mark.slow
@settings(derandomize=True, max_examples=3000, deadline=None, database=None)
@given(VERSIONS, st.lists(CLAUSES, min_size=1, max_size=2).map(",".join))
def test_bounds_are_read_as_packaging_reads_them(version, spec):
    assert c.meets(version, spec) == SpecifierSet(spec).contains(Version(version), prereleases=True)


def test_what_is_unclear_raises_no_alarm():
    assert c.satisfies("unknown", ">=1") and c.satisfies("1.0", ">=latest")
    assert c.satisfies("2.6.0a0+git1", ">=2.6") and c.satisfies("2.6.0", "==2.6.0+cpu")
