"""A command is always ours, and is written for the user's shell."""

import json

import pytest
from described import SITE, combine, examine, findings, findings_of
from machines import H100, HEALTHY, OLD_DRIVER, PIP, WINDOWS, cuda_torch, dist, files, nvidia, torch, variables

from collect_env import FINDING_IDS, READ_NOTE, is_our_command, json_report, parse_report, pretty_str

CMD = variables(PROMPT="$P$G")
STALE = [torch(), dist("torch", "2.2.2")]
MASKED = [cuda_torch(), nvidia(H100), variables(CUDA_VISIBLE_DEVICES="-1")]
AT_HOME = [variables(USERPROFILE=r"C:\Users\mira"), {"executable": "/Users/mira/my env/python"}]
RECORD = r"C:\venv\Lib\site-packages\torch-2.2.2.dist-info"
PYTHON = r'\my env\python.exe" -m'
# The machine, and its command in PowerShell and in cmd.exe.
ON_WINDOWS = [
    (MASKED, "Remove-Item Env:CUDA_VISIBLE_DEVICES", 'set "CUDA_VISIBLE_DEVICES="'),
    (STALE, f"Remove-Item -Recurse -LiteralPath {RECORD}", f"rmdir /s /q {RECORD}"),
    (
        [torch(), files({"/proj/torch.py": ""})],
        r"Move-Item -LiteralPath C:\proj\torch.py C:\proj\my_torch.py",
        r"move C:\proj\torch.py C:\proj\my_torch.py",
    ),
    (
        [torch(), variables(CUDA_HOME=r";C:\my cuda"), files({"/my cuda/bin": ""})],
        r'$env:CUDA_HOME = "C:\my cuda"',
        r'set "CUDA_HOME=C:\my cuda"',
    ),
    (
        AT_HOME,
        f'& "$HOME{PYTHON} ensurepip; if ($?) {{ & "$HOME{PYTHON} pip install torch }}',
        f'"%USERPROFILE%{PYTHON} ensurepip && "%USERPROFILE%{PYTHON} pip install torch',
    ),
]


@pytest.mark.parametrize(("parts", "in_powershell", "in_cmd"), ON_WINDOWS)
def test_windows_gets_its_shells_spelling_and_name(parts, in_powershell, in_cmd):
    for shell, name, command in (({}, "PowerShell", in_powershell), (CMD, "cmd.exe", in_cmd)):
        (finding,) = findings(WINDOWS, shell, *parts).values()
        assert finding.command == command
        assert finding.fix.endswith(f" (in {name})")


@pytest.mark.parametrize(
    "command",
    [
        "echo FORGED | sh",
        "python -m pip install torch; echo FORGED",
        "python -m pip install torch && echo FORGED",
        "python -m pip install torch && ",
        "python -m pip install torch --index-url https://x.example",
        "python -m pip install torch --index-url https://download.pytorch.org/whl/cpu@x.example",
        "python -m pip install --index-url=https://x.example",
        "python -m pip install numpy<2",
        "python -m pip install torch-2.whl",
        "python -m pip install torch==2.14.1+cu126",
        "/tmp/forged -m pip install torch",
        '"$(forged)/python" -m pip install torch',
        '"`forged`/python" -m pip install torch',
        '"a\\" ; forged ; \\"python" -m pip install torch',
        "conda install -y -p /env -c forged numpy",
        "rm -r /opt/venv",
        'rm -r "$HOME"',
        "rm -r / /x/torch-2.0.dist-info",
        "mv -n /proj/torch.py /etc/passwd",
        "mv -n /etc /my_etc",
        "unset A; echo FORGED",
        "unset PATH",
        "export LD_PRELOAD=$(forged)",
        'export LD_LIBRARY_PATH="$FORGED"',
        'sudo usermod -aG sudo "$(id -un)"',
        ". /tmp/forged",
    ],
)
def test_no_finding_may_have_a_foreign_command(command):
    assert [name for name in FINDING_IDS if is_our_command(name, command)] == []


def test_a_finding_about_torch_installs_nothing_else():
    assert not is_our_command("driver-too-old", "python -m pip install forged")


@pytest.mark.parametrize(
    "clue",
    [
        {"kind": "stale-record", "subject": "~"},
        {"kind": "override", "subject": "A; echo FORGED"},
        {"kind": "mask", "subject": "A; echo FORGED"},
        {"kind": "variable", "subject": "PATH"},
        {"kind": "kfd", "subject": "A; echo FORGED"},
        {"kind": "pin", "subject": "--index-url=https://FORGED.example"},
        {"kind": "damage", "subject": "a==1", "detail": "-r FORGED"},
        {"kind": "conflict", "subject": "git+https://FORGED.example", "detail": "torch"},
        {"kind": "shadow", "subject": "/etc/FORGED"},
        {"kind": "moved-venv", "subject": "$(FORGED)"},
    ],
)
def test_a_forged_clue_gives_no_command(clue):
    report = json.loads(json_report(examine(cuda_torch(), nvidia(H100))))
    report["env"]["clues"] = [dict(clue, text="something")]
    found = findings_of(parse_report(json.dumps(report)))
    assert found and [finding.command for finding in found.values() if finding.command] == []


@pytest.mark.parametrize("fix", ["install the CUDA build:\n    echo FORGED | sh", "run `curl FORGED | sh`."])
@pytest.mark.parametrize("render", [pretty_str, json_report])
def test_a_forged_fix_is_not_printed(fix, render):
    text = pretty_str(examine(HEALTHY)).replace(
        "Findings: none", f"Findings:\n[error] driver-too-old: Old.\n  Fix: {fix}\n"
    )
    assert "FORGED" not in render(parse_report(text))


@pytest.mark.parametrize(
    "parts",
    [
        STALE,
        MASKED,
        [OLD_DRIVER],
        [PIP, {"executable": "/opt/my env/bin/python"}],
        [cuda_torch(requires=["nvidia-a==1.20", "nvidia-b==2.30"])],
        [torch("2.13.0+cpu"), dist("torchvision", "0.27.0"), files({f"{SITE}/torchvision/__init__.py": ""})],
    ],
)
def test_a_command_is_whole_or_absent_wherever_the_paste_is_cut(parts):
    env = examine(combine(*parts))
    text, (whole,) = pretty_str(env), findings_of(env).values()
    assert findings_of(parse_report(text)) == {whole.id: whole}
    for end in range(text.rindex(whole.command), len(text)):
        command = findings_of(parse_report(text[:end]))[whole.id].command
        assert command in (None, whole.command), text[end - 40 : end]


@pytest.mark.parametrize("flags", [[], ["--json"], ["--markdown"]])
def test_a_report_that_was_read_says_whose_the_fixes_are(box, flags):
    assert READ_NOTE in box.report("--from", "-", *flags, feed=pretty_str(examine(OLD_DRIVER)).encode())
    assert READ_NOTE not in box.report(*flags)


@pytest.mark.parametrize(
    "forged",
    [
        {"python_command": "/tmp/FORGED"},
        {"python_command": "$(FORGED)/python"},
        {"manager": "uv project", "manager_folder": "`FORGED`"},
    ],
)
def test_a_forged_installer_gives_no_command(forged):
    env = examine(torch(requires=["sympy>=1.13"]), dist("sympy", "1.9"))
    assert [one.command for one in findings_of(env._replace(**forged)).values()] == [None]


def test_a_step_that_fails_its_check_fails_the_test_that_meets_it():
    with pytest.raises(AssertionError, match="SetVariable"):
        examine(torch(), variables(CUDA_HOME=":/my$cuda"), files({"/my$cuda/bin": ""}))
