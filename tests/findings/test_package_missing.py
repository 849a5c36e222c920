"""package-missing: where it is raised, and where it must not be."""

import pytest
from described import findings
from machines import files, torch
from stacks import TORCH_PIN, no_module, package, project


@pytest.mark.parametrize(
    "source",
    [
        project("--index-url https://pypi.acme.example/simple\nclip==1.2\n"),
        project("--extra-index-url=https://pypi.acme.example/simple\nclip\n"),
        project("--no-index --find-links ./wheels\nclip\n"),
        project("-r base.txt\n", base="-i https://pypi.acme.example\nclip\n"),
        project("git+https://x.example/a/b.git#egg=clip\n"),
        project("git+https://x.example/openai/CLIP.git@main\n"),
        project("-e git+ssh://git@x.example/openai/CLIP.git\n"),
        project("clip[all] @ git+https://x.example/a/b\n"),
        project("-e ./third_party/clip/\n"),
        project("wheels/clip-1.0-py3-none-any.whl\n"),
        files({"/proj/pyproject.toml": '[project]\ndependencies = ["clip @ git+https://x.example/a/b"]\n'}),
        files({"/proj/pyproject.toml": '[tool.uv.sources]\nclip = { git = "https://x.example/a/b" }\n'}),
    ],
)
def test_what_the_project_takes_from_elsewhere_is_not_fetched_from_the_index(source):
    parts = [torch(), package("captioner", "1", ["clip"])]
    error = no_module("clip", "captioner")
    assert findings(*parts, explain=error)["package-missing"].command == f"python -m pip install clip {TORCH_PIN}"
    assert findings(*parts, source, explain=error)["package-missing"].command is None
