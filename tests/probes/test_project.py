"""The project's pins are read from whichever file has them, however it was saved."""

import pytest
from described import SITE, DescribedHost, combine, examine, findings, traceback
from machines import HEALTHY, dist, extension, files, python, torch
from stacks import INDEX, INSTALL, TORCH_PIN, no_module, package, project

from collect_env import Options, collect, poetrys_spec

PINNED = {
    "requirements_versions.txt": "gradio==4.16.0",
    "requirements/base.txt": "gradio == 4.16.0\t# ui",
    "requirements-gpu.txt": "gradio==4.16.0",
    "requirements.txt": "# made by conda\n_libgcc_mutex=0.1=main\ngradio=4.16.0=pypi_0\npython=3.8.5=h7579374_1",
    "pyproject.toml": '[project]\ndependencies = [\n\t"numpy", "gradio==4.16.0",\n]',
    "./pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.9"\ngradio = { version = "4.16.0" }',
    "././pyproject.toml": '[dependency-groups]\nui = ["gradio==4.16.0"]',
    "environment.yml": "name: a\ndependencies:\n  - pip\n  - pip:\n    - 'gradio==4.16.0'  # ui\nprefix: /x",
    "environment.yaml": "dependencies:\n- python=3.8\n- conda-forge::gradio=4.16.0",
    "setup.cfg": "[options]\ninstall_requires =\n\tnumpy\n\tgradio==4.16.0",
    "setup.py": 'NEEDS = ["gradio==4.16.0"] + more\nsetup(install_requires=NEEDS)',
}
SAVED = {
    "plainly": lambda text: text.encode(),
    "by Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "by PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


def command_beside(contents, *parts):
    checkout = files({f"/proj/{name.lstrip('./')}": text for name, text in contents.items()})
    return findings(torch(), checkout, *parts, explain=no_module("gradio"))["package-missing"].command


@pytest.mark.parametrize("name", PINNED)
@pytest.mark.parametrize("how", SAVED)
def test_a_pin_in_any_file(name, how):
    assert command_beside({name: SAVED[how](PINNED[name])}) == f"{INSTALL} gradio==4.16.0 {TORCH_PIN}"


@pytest.mark.parametrize(
    ("contents", "wanted"),
    [
        ({"requirements-cpu.txt": "gradio==3.0", "requirements-cuda.txt": "gradio==4.0"}, "gradio"),
        ({"requirements.txt": "gradio==4.0", "requirements-dev.txt": "gradio==3.0"}, "gradio==4.0"),
        ({"requirements.txt": "gradio==4.0", "setup.py": "setup(install_requires=['gradio<4'])"}, "gradio==4.0"),
        ({"requirements.txt": "gradio @ file:///tmp/build/80754af9/gradio_1/work"}, "gradio"),
        ({"requirements.txt": "gradio==4.0" + " " * 100000 + "\nwhat is this", "setup.py": "print 'a'"}, "gradio==4.0"),
    ],
)
def test_files_that_disagree_or_cannot_be_understood(contents, wanted):
    assert command_beside(contents) == f"{INSTALL} {wanted} {TORCH_PIN}"


def test_the_report_names_the_files():
    checkout = files({"/proj/pyproject.toml": "[project", "/proj/requirements/main.txt": "einops==0.6"})
    env = examine(
        torch(),
        package("einops", "0.8"),
        checkout,
        explain=traceback("ImportError: cannot import name 'a' from 'einops'"),
    )
    assert env.project_files == "requirements/main.txt; not understood, or only in part: pyproject.toml"
    assert [clue.text for clue in env.clues] == ["requirements/main.txt needs einops==0.6, but 0.8 is installed"]


def test_the_project_is_found_from_the_script():
    checkout = files(
        {"/code/app/.git/HEAD": "", "/code/app/requirements.txt": "gradio==4.0", "/code/app/a/b/run.py": ""}
    )
    log = no_module("gradio").replace("/proj/train.py", "/code/app/a/b/run.py")
    assert findings(torch(), checkout, explain=log)["package-missing"].command == f"{INSTALL} gradio==4.0 {TORCH_PIN}"


def test_a_healthy_run_reads_nothing_of_the_projects():
    host = DescribedHost(**combine(HEALTHY, project("torch==1.0"), files({"/proj/setup.py": ""})))
    opened, real_open = [], host.open
    host.open = lambda path: opened.append(path) or real_open(path)
    assert collect(host, Options()).project_files.startswith("not read")
    assert opened and [path for path in opened if path.startswith("/proj")] == []


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        ("^1.2.3", ">=1.2.3,<2"),
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("~1.2", ">=1.2,<1.3"),
        ("*", ""),
        (">=1, <3", ">=1,<3"),
        ("1 || 2", ""),
    ],
)
def test_poetrys_bounds(text, spec):
    assert poetrys_spec(text) == spec


BOUND = [torch(), dist("helper", "0.20"), dist("lib", "1.0", ["torch", "helper>=0.26"])]


@pytest.mark.parametrize(
    "text",
    ['[tool.uv]\noverride-dependencies = ["helper==0.20"]', '[[tool.uv.dependency-metadata]]\nname = "lib"'],
)
def test_an_override_is_deliberate(text):
    assert list(findings(*BOUND)) == ["dependency-mismatch"]
    assert findings(*BOUND, files({"/proj/pyproject.toml": text})) == {}


def test_an_extra_brings_its_bounds():
    parts = [torch(), dist("helper", "0.20"), package("lib", "1.0", ["torch", "helper>=0.26; extra == 'fast'"])]
    found = findings(*parts, project("lib[fast]"), explain=traceback("KeyError: 1"))
    assert found["dependency-mismatch"].command == f'{INSTALL} "helper>=0.26" {TORCH_PIN}'


def test_an_eggs_bounds_count():
    egg = {
        "PKG-INFO": "Name: old\nVersion: 1\n",
        "requires.txt": "torch\n\n[:python_version>'3']\nhelper==0.1\n[x]\nhelper>9",
    }
    found = findings(
        torch(), dist("helper", "0.20"), files({f"{SITE}/old-1-py3.egg-info/{k}": v for k, v in egg.items()})
    )
    assert found["dependency-mismatch"].command == f"{INSTALL} helper==0.1 {TORCH_PIN}"


def test_a_companion_keeps_its_pin_and_takes_torch_along():
    pins = project("torch==2.3.1\ntorchvision==0.18.1")
    found, other_way = findings(torch(), pins, explain=no_module("torchvision")).values()
    assert other_way.id == "old-project"
    assert found.command == f"{INSTALL} torch==2.3.1+cpu torchvision==0.18.1+cpu {INDEX}/cpu"
    (found,) = findings(
        python("3.13.1"), torch(), pins, extension("torchvision", "0.18.1+cpu", ["torch==2.3.1"])
    ).values()
    assert (
        "torchvision==0.29.1" in found.command and "torchvision==0.18.1 of requirements.txt cannot be kept" in found.fix
    )


def test_no_bound_that_nothing_can_meet():
    parts = [torch(), dist("numpy", "2.4.6"), dist("pandas", "3.1", ["numpy>=2"]), project("numpy==1.19.4")]
    found = findings(*parts, explain=traceback("AttributeError: `np.Inf` was removed in the NumPy 2.0 release."))
    assert (
        "1.19.4" not in str(found["dependency-mismatch"].command) and "Python 3.12" in found["dependency-mismatch"].fix
    )
