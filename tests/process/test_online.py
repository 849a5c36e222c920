"""--online, with the real pip and uv, against an index that is served here."""

import json
import re

import pytest
from index import Environment, Index
from stacks import pip_build

import collect_env

PROGRAM = ["--run", "python", "-c", "import asker"]
INSTALLERS = [pytest.param("pip", marks=pytest.mark.slow), "uv"]  # pip takes a second for each question
TRAP = "open('ran', 'w')\n"


@pytest.fixture
def index(compiled_script):
    it = Index(compiled_script)
    for minor in range(8):
        source = TRAP + ("old = 1" if minor <= 2 else "") + ("new = 1" if minor >= 6 else "")
        it.publish("owner", f"1.{minor}", source, ["base<2"] if minor <= 2 else [])
    it.publish("base", "1.0")
    it.publish("user", "1.0", "", ["base"])
    yield it
    it.is_open.set()
    it.shutdown()
    it.server_close()


def skewed(folder, index, installer, name="old"):
    it = Environment(folder, index, installer)
    it.install("owner", "1.4", "")
    it.install("base", "2.0", "")
    it.install("user", "2.0", "", ["base>=2"])
    it.install("asker", "1.0", f"from owner import {name}", ["owner"])
    return it


def finding_of(result):
    (finding,) = [one for one in json.loads(result.stdout)["findings"] if one["severity"] == "error"]
    return finding


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize(("name", "wanted"), [("old", 'owner==1.2 "base<2" user'), ("new", "owner==1.6")])
def test_it_finds_the_nearest_release_and_saves_what_it_learnt(tmp_path, index, installer, name, wanted):
    it = skewed(tmp_path, index, installer, name)
    result = it.script("--json", "--online", *PROGRAM)
    finding = finding_of(result)
    assert finding["command"].endswith(f" {wanted}") and finding["command"].startswith("uv") == (installer == "uv")
    assert not (tmp_path / "ran").exists() and not list((tmp_path / "tmp").glob("collect_env*"))
    assert "s3cr3t" not in result.stdout and str(index.server_port) + "/" not in result.stdout
    assert all(re.search("owner|base|user", path) for path in index.requests)
    assert finding in [one._asdict() for one in collect_env.diagnose(collect_env.parse_report(result.stdout))]


def test_without_the_flag_nothing_is_asked(tmp_path, index):
    finding = finding_of(skewed(tmp_path, index, "pip").script("--json", *PROGRAM))
    assert (finding["command"], index.requests) == (None, [])


@pytest.mark.parametrize(("name", "ids"), [("old", ["dependency-mismatch"]), ("invented", [])])
def test_it_settles_whether_the_users_own_name_ever_existed(tmp_path, index, name, ids):
    result = skewed(tmp_path, index, "uv").script(
        "--json", "--online", "--run", "python", "-c", f"import owner; owner.{name}"
    )
    assert [one["id"] for one in json.loads(result.stdout)["findings"]] == ids


@pytest.mark.parametrize("installer", INSTALLERS)
@pytest.mark.parametrize(
    "fault",
    ["refuses", pytest.param("is slow", marks=pytest.mark.slow), "has bad wheels", "is not the package's source"],
)
def test_an_index_that_cannot_tell_gives_the_offline_answer_and_the_reason(tmp_path, index, installer, fault):
    it = skewed(tmp_path, index, installer)
    flags = []
    if fault == "refuses":
        index.status = 403
    elif fault == "is slow":
        index.is_open.clear()
        flags = ["--timeout", "8"]
    elif fault == "has bad wheels":
        index.files = dict.fromkeys(index.files, b"no zip")
    else:
        (it.site / "owner-1.4.dist-info/direct_url.json").write_text('{"vcs_info": {}}')
    result = it.script("--json", "--online", *flags, *PROGRAM)
    finding = finding_of(result)
    assert (finding["id"], finding["command"]) == ("dependency-mismatch", None)
    assert "--online could not tell" in finding["fix"] and "127.0.0.1" not in result.stdout
    assert not list((tmp_path / "tmp").glob("collect_env*"))
    assert index.requests == [] or "source" not in fault


def test_without_any_installer(tmp_path, index):
    assert "no pip" in finding_of(skewed(tmp_path, index, None).script("--json", "--online", *PROGRAM))["fix"]


def test_the_limit_of_bytes(tmp_path, index):
    it = skewed(tmp_path, index, "pip")
    code = f"""import sys; sys.path.append({collect_env.__file__.rpartition("/")[0]!r}); import collect_env as c
c.INDEX_BYTES = 100
print(c.get_env_info(online=True, explain="ImportError: cannot import name 'old' from 'owner'").skews[0].problem)"""
    assert "limit" in it.run(it.python, "-c", code).stdout


@pytest.mark.parametrize("installer", INSTALLERS)
def test_after_a_failed_build_it_names_the_nearest_release_with_a_wheel(tmp_path, index, installer):
    (tmp_path / "log").write_text(pip_build("owner", "0.9", "error: can't find Rust compiler"))
    result = Environment(tmp_path, index, installer).script("--json", "--online", "--explain", "log")
    assert finding_of(result)["command"].endswith(" owner==1.0")


@pytest.mark.parametrize("installer", INSTALLERS)
@pytest.mark.parametrize(("name", "wanted"), [("new", "asker==0.3"), ("old", "asker==1.2")])
def test_the_asker_moves_where_the_project_pins_the_owner(tmp_path, index, installer, name, wanted):
    for version in ("0.1", "0.3", "1.2", "1.3"):
        index.publish("asker", version, "import owner", ["owner"])
    index.publish("asker", "0.4", "import owner", ["owner>=1.5"])
    for version in ("0.5", "1.0", "1.1"):
        index.publish("asker", version, f"from owner import {name}", ["owner"])
    it = skewed(tmp_path, index, installer, name)
    (tmp_path / "requirements.txt").write_text("owner==1.4\nasker\n")
    words = finding_of(it.script("--json", "--online", *PROGRAM))["command"].split()
    assert wanted in words and {word for word in words if "owner" in word} <= {"owner==1.4"}
    (tmp_path / "requirements.txt").write_text("owner==1.4\nasker==1.0\n")
    assert finding_of(it.script("--json", "--online", *PROGRAM))["command"] is None


@pytest.mark.parametrize(
    ("oldest_needs", "ending"),
    [("base>=2", '"base<2" user && python -m pip uninstall -y plugin'), ("base>=0.1,<0.2", '"base<2" plugin user')],
)
@pytest.mark.slow
def test_what_only_the_owner_brought_goes_if_no_release_of_it_fits(tmp_path, index, oldest_needs, ending):
    index.publish("plugin", "0.1", "", [oldest_needs])
    index.publish("base", "0.1")
    it = skewed(tmp_path, index, "pip")
    it.install("owner", "1.4", "", ["plugin"])
    it.install("plugin", "0.4", "", ["base>=2"])
    assert finding_of(it.script("--json", "--online", *PROGRAM))["command"].endswith(f" owner==1.2 {ending}")


@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_command_that_does_not_resolve_gives_way_to_its_reason(tmp_path, index, installer):
    del index.files["base-1.0-py3-none-any.whl"]
    finding = finding_of(skewed(tmp_path, index, installer).script("--json", "--online", *PROGRAM))
    assert finding["command"] is None and "there is no command for that, since" in finding["fix"]


@pytest.mark.slow
def test_the_trial_heeds_pips_constraints(tmp_path, index):
    it = skewed(tmp_path, index, "pip")
    (tmp_path / "held").write_text("user>=2\n")
    it.variables["PIP_CONSTRAINT"] = str(tmp_path / "held")
    assert finding_of(it.script("--json", "--online", *PROGRAM))["command"] is None


@pytest.mark.parametrize(("versions", "ending"), [(["1.0"], " .venv-3.9"), (["1.0", "1.1"], ' "asker>1.0"')])
def test_an_upgrade_is_offered_only_if_there_is_one(tmp_path, index, versions, ending):
    for version in versions:
        index.publish("asker", version)
    it = Environment(tmp_path, index, "uv")
    it.install("asker", "1.0", "from collections import Mapping")
    finding = finding_of(it.script("--json", "--online", *PROGRAM))
    assert finding["command"].endswith(ending) and ("asker" in finding["fix"]) == ("1.1" in versions)


def everything_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


UV_SETTINGS = """
output-file = "requirements.txt"
target = "installed"
no-binary = [":all:"]
group = ["dev"]
compile-bytecode = true
"""
PIP_SETTINGS = "log = pip.log\nquiet = 2\nreport = report.json\ntarget = installed\nrequirement = requirements.txt\n"


@pytest.mark.parametrize(
    ("installer", "file", "text", "variables"),
    [
        ("uv", "pyproject.toml", f'[dependency-groups]\ndev = ["mine"]\n[tool.uv.pip]\n{UV_SETTINGS}', {}),
        ("uv", ".config/uv/uv.toml", f'cache-dir = "cache"\n[pip]\n{UV_SETTINGS}', {}),
        ("uv", "mine.toml", f"[pip]\n{UV_SETTINGS}", {"UV_CONFIG_FILE": "mine.toml", "UV_CACHE_DIR": "cache"}),
        ("pip", "pip.conf", f"[global]\n{PIP_SETTINGS}", {"PIP_CONFIG_FILE": "pip.conf"}),
        ("pip", "empty", "", {"PIP_LOG": "pip.log", "PIP_QUIET": "1", "PIP_REQUIREMENT": "requirements.txt"}),
    ],
)
@pytest.mark.slow
def test_no_setting_makes_it_write_or_name_more(tmp_path, index, installer, file, text, variables):
    it = skewed(tmp_path, index, installer)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(text)
    (tmp_path / "requirements.txt").write_text("mine\n")
    it.variables.update(variables, PYTHONDONTWRITEBYTECODE="1")
    before = everything_in(tmp_path)
    assert " owner==1.2 " in finding_of(it.script("--json", "--online", *PROGRAM))["command"]
    assert everything_in(tmp_path) == before and "mine" not in str(index.requests)


@pytest.mark.parametrize(
    ("installer", "file", "text"),
    [
        ("uv", "pyproject.toml", '[[tool.uv.index]]\nurl = "{}"\ndefault = true'),
        ("uv", ".config/uv/uv.toml", 'pip.index-url = "{}"'),
        ("pip", ".config/pip/pip.conf", "[install]\nindex-url = {}"),
    ],
)
@pytest.mark.slow
def test_the_index_and_its_credentials_may_stand_in_a_file(tmp_path, index, installer, file, text):
    it = skewed(tmp_path, index, installer)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(text.format(index.url))
    it.variables = {name: value for name, value in it.variables.items() if not name.startswith(("PIP_", "UV_"))}
    index.wants_password = True
    assert " owner==1.2 " in finding_of(it.script("--json", "--online", *PROGRAM))["command"]


CORP = "https://packages.corp.example/simple"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pyproject.toml", f'[[tool.poetry.source]]\nname = "corp"\nurl = "{CORP}"\npriority = "supplemental"'),
        ("pyproject.toml", '[tool.poetry.group.a.dependencies.owner]\nversion = "1.4"\nsource = "corp"'),
        ("pyproject.toml", f'[tool.pdm]\nsource = [{{name = "corp", url = "{CORP}"}}]'),
        ("pyproject.toml", "[tool.uv]\nsources.'Owner' = [\n  {index = 'corp'},\n]"),
        ("pyproject.toml", "[[tool.uv.index\nbroken"),
        ("uv.toml", f'extra-index-url = ["{CORP}"]'),
        ("Pipfile", f'[[source]]\nurl = "{CORP}"'),
        ("requirements.txt", f"--extra-index-url {CORP}\nasker"),
    ],
)
@pytest.mark.slow
def test_what_may_be_private_is_not_named(tmp_path, index, file, text):
    it = skewed(tmp_path, index, "pip")
    (tmp_path / file).write_text(text)
    assert finding_of(it.script("--json", "--online", *PROGRAM))["command"] is None
    assert index.requests == []


@pytest.mark.parametrize(
    ("options", "opening"),
    [(f"-i{CORP}", ""), ("--find-links=wheels", ""), ("-r more.txt", ""), ("", f"Looking in indexes: {CORP}\n")],
)
def test_the_failed_commands_own_index_keeps_its_package_private(tmp_path, index, options, opening):
    (tmp_path / "log").write_text(opening + pip_build("owner", "0.9", "error: can't find Rust compiler"))
    (tmp_path / "more.txt").write_text(f"-i {CORP}")
    failing = ["/bin/sh", "-c", "/bin/cat log; exit 1", "install", *options.split()]
    result = Environment(tmp_path, index, "pip").script("--json", "--online", "--run", *failing)
    assert (finding_of(result)["command"], index.requests) == (None, [])
