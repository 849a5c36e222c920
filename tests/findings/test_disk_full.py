"""disk-full: where it is raised, and where it must not be."""

import pytest
from checks import check_reading_back
from described import examine, findings, findings_of, traceback
from machines import torch, variables

ID = "disk-full"
FULL = "OSError: [Errno 28] No space left on device"
DISKS = {"free_space": lambda path: 90 << 30 if path.startswith("/proj") else 3 << 20}


@pytest.mark.parametrize(
    ("error", "facts", "command"),
    [
        (
            traceback(f"{FULL}: '/cache/t/a/b'", "triton"),
            ["/cache/t/a has 3 MiB", "TRITON_CACHE_DIR"],
            "TRITON_CACHE_DIR=/proj/triton_cache_dir",
        ),
        (traceback(FULL, "huggingface_hub"), ["~/.cache/huggingface has 3 MiB", "HF_HOME"], "HF_HOME=/proj/hf_home"),
        (traceback("RuntimeError: error writing to /tmp/cc.s: No space left on device"), ["/tmp has"], "TMPDIR=/proj"),
        (traceback(f"{FULL}: '/data/runs/a.pt'"), ["/data/runs has 3 MiB free"], None),
        (traceback(FULL), ["/proj has 90 GiB", "/tmp has 3 MiB"], None),
        (traceback("OSError: [Errno 122] Disk quota exceeded", "huggingface_hub"), ["quota", "HF_HOME"], None),
        (f"ERROR: Could not install packages due to an {FULL}\n", ["/venv has", "TMPDIR or PIP_CACHE_DIR"], None),
    ],
)
def test_it_names_the_folder_its_space_and_its_variable(error, facts, command):
    env = examine(torch(), DISKS, variables(TRITON_CACHE_DIR="/cache/t"), explain=error)
    (found,) = findings_of(env).values()
    assert (found.id, found.severity, found.command) == (ID, "error", command and f"export {command}")
    assert all(fact in found.message + found.fix for fact in facts)
    check_reading_back(env)


@pytest.mark.parametrize(
    "line",
    [f"{FULL}: '/dev/shm/a'", "RuntimeError: unable to write to file </torch_1_2>: No space left on device (28)"],
)
def test_shared_memory_is_no_disk(line):
    assert ID not in findings(torch(), DISKS, explain=traceback(line, "torch"))


def test_a_real_full_device(box):
    box.torch()
    report = box.run("--run", box.python, "-c", "open('/dev/full', 'wb', 0).write(b'x')").stderr
    assert "[error] disk-full" in report and " free" in report


def test_a_step_of_the_tests_that_finds_no_room():
    full = {"steps": {"training": OSError("[Errno 28] No space left on device")}}
    assert [(one.id, one.severity) for one in findings(torch(), full, test=True).values()] == [(ID, "error")]
