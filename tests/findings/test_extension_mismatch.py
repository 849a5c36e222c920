"""extension-mismatch: where it is raised, and where it must not be."""

import pytest
from checks import Broken, check_sound
from described import SITE, DescribedHost, combine, examine, findings, raised_in, traceback
from machines import files, linked, torch
from stacks import HAS, INSTALL, LACKS, LIBTORCH, compiled, package

from collect_env import Options, collect

ID = "extension-mismatch"
UNDEFINED = raised_in(OSError(f"{SITE}/fastops/ops0.so: undefined symbol: {LACKS}"), "fastops")


def fastops(*libraries, **more):
    return combine(LIBTORCH, package("fastops", "0.1", libraries=libraries, **more))


STALE = fastops(compiled(LACKS), imports=UNDEFINED)
BROKEN = {
    "an extension that no table names": Broken([torch(), STALE], "warning", in_message="the other C++ ABI"),
    "an extension from a folder": Broken(
        [
            torch(),
            STALE,
            files({f"{SITE}/fastops-0.1.dist-info/direct_url.json": '{"dir_info": {}, "url": "file:///src/ops"}'}),
            files({"/src/ops/setup.py": ""}),
        ],
        "warning",
        command=f"{INSTALL} --force-reinstall --no-deps --no-build-isolation --no-cache-dir /src/ops",
        in_message="fastops 0.1 was built for another torch",
    ),
}


NEAR_MISSES = {
    "an extension that fits": [torch(), fastops(compiled(HAS, "strlen", may_use=[LACKS]))],
    "symbols of its own other library": [torch(), fastops(compiled(LACKS), compiled(defines=[LACKS]))],
    "one library for each torch": [torch(), fastops(compiled(LACKS), compiled(LACKS + "2"))],
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_is_raised(name):
    BROKEN[name].check(ID)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    check_sound(NEAR_MISSES[name])


def test_a_plain_run_imports_only_torch_and_suspects():
    host = DescribedHost(**combine(torch(), STALE, package("sound", "1", ["torch"], [compiled(HAS)])))
    env = collect(host, Options())
    assert sorted(host.children) == ["import fastops", "import torch"]
    assert env.extensions.endswith("; sound 1, fits this torch")


def test_a_stale_extension_is_an_error_once_somebody_needs_it():
    for options in (
        {"package": ["fastops"]},
        {"test": True},
        {"explain": traceback(f"OSError: {UNDEFINED}", "fastops")},
    ):
        assert findings(torch(), STALE, **options)["extension-mismatch"].severity == "error"


@pytest.mark.parametrize(("needed", "status"), [("torch_abs", "fits this torch"), ("torch_neg", "does not import")])
def test_a_symbol_whose_name_is_the_tail_of_another(needed, status):
    library = files({f"{SITE}/torch/lib/libtorch_cpu.so": linked(defines=["aoti_torch_abs", "torch_abs"])})
    env = examine(torch(), fastops(compiled(needed), imports=UNDEFINED), library)
    assert [one.status for one in env.extension_records] == [status]
