"""A command fits whatever manages the environment, and whatever the project has pinned."""

import pytest
from described import SITE, findings, traceback
from machines import conda, dist, files, python, torch, variables
from stacks import INSTALL, OLD_SYMPY, TORCH_PIN, UV_PROJECT, package, project

OLD_BOUND = [torch(), dist("transformers", "4.55.0"), dist("oldlib", "1", ["torch", "transformers<4.50"])]
PIN = "transformers==4.55.0"


@pytest.mark.parametrize(
    "pinning",
    [
        [project("-c pins.txt\ntransformers", pins=PIN)],
        [project("", pins=PIN), variables(PIP_CONSTRAINT="/proj/pins.txt")],
        [project('-r "my pins.txt"'), files({"/proj/my pins.txt": PIN})],
        [project(f"# see C:\\pins\\\n{PIN}")],
        [project(f'{PIN} ; os_name == "posix" and platform_python_implementation == "CPython"')],
        [project(f'{PIN} ; "win32" not in sys_platform and implementation_name != "pypy"')],
        [project(f"{PIN} ; platform_machine in 'x86_64 AMD64' and '3.8' <= python_version")],
    ],
)
def test_a_pin_in_any_valid_form_is_kept(pinning):
    assert findings(*OLD_BOUND, *pinning)["dependency-mismatch"].command == f"{INSTALL} oldlib {PIN} {TORCH_PIN}"


@pytest.mark.parametrize("marker", ['os_name == "nt"', '"linux" not in sys_platform', 'unknown == "x"'])
def test_a_pin_for_another_system_is_none(marker):
    command = findings(*OLD_BOUND, project(f"{PIN} ; {marker}"))["dependency-mismatch"].command
    assert command == f'{INSTALL} "transformers<4.50" {TORCH_PIN}'


def test_uv_add_gets_a_bound_that_replaces_its_earlier_floor():
    parts = torch("2.2.2+cpu"), dist("numpy", "2.4.6"), dist("pandas", "3.1", ["numpy>=2"])
    assert findings(*parts, UV_PROJECT)["numpy-abi"].command == 'uv add "numpy<2" "pandas>=0"'


@pytest.mark.parametrize(
    ("machine", "name"),
    [
        ({"prefix": "/proj/.venv", "files": {"/proj/pdm.lock": ""}}, "PDM"),
        (files({"/venv/conda-meta/pixi": "{}"}), "pixi"),
    ],
)
def test_a_manager_with_a_lock_file_is_named(machine, name):
    finding = findings(OLD_SYMPY, machine)["dependency-mismatch"]
    assert finding.command is None and name in finding.fix


@pytest.mark.parametrize(
    ("installer", "command"), [("pip", f'{INSTALL} --break-system-packages "numpy<2"'), ("debian", None)]
)
def test_a_managed_python_gets_pips_command_only_where_pip_put_torch_there(installer, command):
    managed = [{"base_prefix": "/venv"}, files({f"{SITE}/EXTERNALLY-MANAGED": ""})]
    warned = {"warnings": {"import": ["_ARRAY_API not found"]}}
    found = findings(torch("2.2.2+cpu", installer=installer), dist("numpy", "2.4.6"), warned, *managed)
    assert found["numpy-abi"].command == command


def test_conda_gets_its_own_spelling():
    records = conda("pytorch-2.13.0-cpu_0 conda-forge", "huggingface_hub-0.30.0-0 conda-forge")
    hub = package("huggingface-hub", "0.30.0", module="huggingface_hub", installer="conda")
    error = traceback("ImportError: cannot import name 'cached_download' from 'huggingface_hub'")
    command = findings(torch("2.13.0", installer="conda"), records, hub, explain=error)["dependency-mismatch"].command
    assert command == 'conda install -y -p /venv -c conda-forge "huggingface_hub<0.26" pytorch==2.13.0'


def test_no_command_goes_back_to_a_release_without_a_wheel():
    error = traceback("AttributeError: module 'numpy' has no attribute 'trapz'")
    commands = [
        findings(python(version), torch(), dist("numpy", "2.5.4"), explain=error)["dependency-mismatch"].command
        for version in ("3.14.2", "3.15.1")
    ]
    assert commands == [f'{INSTALL} "numpy<2.4"', None]
