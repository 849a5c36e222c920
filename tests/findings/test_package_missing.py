"""package-missing: where it is raised, and where it must not be."""

import pytest
from described import findings, traceback
from machines import dist, files, torch
from stacks import TORCH_PIN, from_git, no_module, package, project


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


@pytest.mark.parametrize(
    ("parts", "module", "wanted"),
    [
        ([], "transformers", "transformers"),
        ([], "hydra", "hydra-core"),
        ([], "pkg_resources", '"setuptools<82"'),
        ([], "torchcodec", '"torchcodec>=0.11"'),
        ([project("opencv-contrib-python==4.10")], "cv2", "opencv-contrib-python==4.10"),
        ([project("onnxruntime-gpu")], "onnxruntime", "onnxruntime-gpu"),
        ([], "my_invention", None),
        ([files({"/proj/datasets.py": ""})], "datasets", None),
    ],
)
def test_a_distribution_is_named_and_never_invented(parts, module, wanted):
    commands = [one.command for one in findings(torch(), *parts, explain=no_module(module)).values()]
    assert commands == ([f"python -m pip install {wanted} {TORCH_PIN}"] if wanted else [])


@pytest.mark.parametrize(("content", "ids"), [("labels.txt", ["package-missing"]), ("coco.py", [])])
def test_a_folder_of_data_that_stands_in_for_a_package(content, ids):
    error = traceback("ImportError: cannot import name 'load_dataset' from 'datasets' (unknown location)")
    assert list(findings(torch(), files({f"/proj/datasets/{content}": ""}), explain=error)) == ids


def test_a_folder_of_code_stands_in_for_a_package_only_if_the_project_requires_that():
    error = traceback("ImportError: cannot import name 'load_dataset' from 'datasets' (unknown location)")
    (found,) = findings(torch(), files({"/proj/datasets/coco.py": ""}), project("datasets<3"), explain=error).values()
    assert found.command == f'python -m pip install "datasets<3" {TORCH_PIN}'


def test_an_unrelated_distribution_with_the_modules_name():
    error = traceback("AttributeError: module 'whisper' has no attribute 'load_model'")
    (found,) = findings(torch(), package("whisper", "1.1.10"), explain=error).values()
    assert found.command == f"python -m pip uninstall -y whisper && python -m pip install openai-whisper {TORCH_PIN}"
    real_clip = [package("clip", "1.0"), from_git("clip", "1.0"), dist("ftfy", "6")]
    assert findings(torch(), *real_clip, explain=error.replace("whisper", "clip")) == {}
