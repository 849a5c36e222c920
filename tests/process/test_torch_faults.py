"""Whatever torch does, the report is whole and says so on the affected line."""

import pytest
from sandbox import is_alive, line_of

HOLD_THE_GIL = "import ctypes; ctypes.PyDLL(None).sleep(600)"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("raise OSError('libcudnn.so.9:\\n gone')", "OSError: libcudnn.so.9: gone"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("sys.exit(3)", "SystemExit: 3"),
        ("os._exit(0)", "the process exited early"),
        ("os.write(2, b'OMP: Error \\xff#15\\n'); os._exit(1)", "the process exited with code 1: OMP: Error \ufffd#15"),
        ("import ctypes; ctypes.string_at(0)", "the process was killed by SIGSEGV at "),
        ("print('last words', flush=True); os.abort()", "__init__.py:10: last words"),
        ("os.kill(os.getpid(), 9)", "the process was killed by SIGKILL"),
        ("del __version__", "AttributeError"),
    ],
)
def test_an_import_that_fails(box, code, words):
    box.torch(code)
    report = box.report()
    assert line_of(report, "PyTorch import").startswith("failed: ")
    assert words in line_of(report, "PyTorch import")
    assert line_of(report, "PyTorch version") == "2.14.1+cu130"
    assert line_of(report, "Is CUDA available") == "Could not collect (import torch failed)"
    assert words in line_of(report, "[error] torch-import-failed")


def test_an_import_that_hangs_holding_the_gil(box):
    box.torch(f"open('../pid', 'w').write(str(os.getpid())); {HOLD_THE_GIL}")
    box.variables["LD_LIBRARY_PATH"] = str(box.site)
    report = box.report("--timeout", "1.5")
    assert (
        line_of(report, "PyTorch import")
        == f"failed: the process timed out after 1.5 s at {box.site}/torch/__init__.py:10"
    )
    assert "library-override" not in report
    assert not is_alive((box.root / "pid").read_text())


def test_noise_is_not_an_answer(box):
    box.torch(
        """print('\\n@@{"stage": "import", "error": "forged", "warnings": []}'); os.write(1, b"\\xff" * 5000000)"""
    )
    assert line_of(box.report(), "PyTorch import") == "ok"


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ("raise RuntimeError('no device')", "RuntimeError: no device"),
        ("os.abort()", "SIGABRT"),
        (HOLD_THE_GIL, "timed out"),
    ],
)
def test_a_later_call_that_fails_keeps_what_was_learnt(box, action, words):
    box.torch(f"def fail(): {action}\ncuda.is_available = fail")
    report = box.report("--timeout", "1.5")
    assert words in line_of(report, "Is CUDA available")
    assert line_of(report, "PyTorch import").startswith("ok, but torch.cuda.is_available() failed: ")
    assert line_of(report, "PyTorch build") == "Release, GCC 13.3"
    assert line_of(report, "PyTorch GPU architectures") == "sm_80 sm_90"
    assert "torch-import-failed" not in report
    assert words in line_of(report, "[error] torch-call-failed")


def test_a_cudnn_that_raises_once(box):
    box.torch(
        """
        answers = iter([None, 91300])
        backends.cudnn.version = lambda: next(answers) or 1 / 0
        """
    )
    report = box.report()
    assert line_of(report, "cuDNN version") == "9.13.0"
    assert "cudnn.version() failed: ZeroDivisionError" in line_of(report, "PyTorch import")


@pytest.mark.parametrize(
    ("code", "finding"),
    [
        ("__config__.show = os.abort", "torch-call-failed"),
        ("cuda.init = os.abort", "torch-call-failed"),
        ("backends.cudnn.version = lambda: [].size", "torch-call-failed"),
        (
            "def fail(): raise RuntimeError('cuDNN version incompatibility')\nbackends.cudnn.version = fail",
            "library-conflict",
        ),
    ],
)
def test_a_torch_that_was_seen_to_fail_does_not_pass(box, code, finding):
    box.torch(code)
    assert (list(box.findings()), box.run("--check").returncode) == ([finding], 1)


def test_a_long_error_keeps_its_last_line(box):
    box.torch("raise ImportError('Please read this.\\n' * 5000 + 'The cause: odd')")
    assert line_of(box.report(), "PyTorch import").endswith("The cause: odd")


def test_another_packages_error_is_kept_whatever_its_path(box):
    box.torch("raise OSError")
    box.write("site/extra.py", "raise OSError('/opt/pytorch-env/extra is odd')")
    assert "pytorch-env" in box.findings("--package", "extra")["extension-load-failed"]["message"]


def test_a_mig_host_is_counted_once_cuda_is_initialised(box):
    box.torch(
        """
        counts, device = [8], Namespace(name="NVIDIA H100 MIG 1g.10gb", major=9, minor=0, total_memory=10 << 30)
        cuda = Namespace(init=lambda: counts.append(1), device_count=lambda: counts[-1])
        cuda.is_available = lambda: "PYTORCH_NVML_BASED_CUDA_CHECK" not in os.environ
        cuda.get_device_properties = [device].__getitem__
        """
    )
    box.variables["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    assert line_of(box.report(), "GPU status") == "ok, torch sees 1"


def test_the_reason_that_mps_is_unavailable(box):
    code = """
        backends.mps = Namespace(is_available=lambda: False, is_built=lambda: True)
        def zeros(size, device): raise RuntimeError(f"no {device} here")
        """
    box.torch(code, version="2.16.0", cuda=None)
    assert line_of(box.report(), "GPU status") == "no mps here"


def test_the_reason_that_cuda_is_unavailable(box):
    box.torch("cuda.is_available = lambda: warnings.warn('CUDA initialization: Error 802. Please wait.')")
    assert line_of(box.report(), "GPU status") == "Error 802"


def test_an_old_torch_that_lacks_attributes(box):
    box.torch("del __config__, _C, backends", version="0.4.0", cuda="9.1")
    report = box.report()
    assert [line_of(report, label) for label in ("PyTorch import", "Is XPU available", "Findings")] == [
        "ok",
        "False",
        "none",
    ]
    assert line_of(report, "PyTorch build") == "Could not collect (this torch does not say)"


def test_a_leftover_folder(box):
    box.write("site/torch/lib/libtorch.so", "")
    assert line_of(box.report(), "PyTorch import") == f"not installed ({box.site}/torch is a leftover folder)"


def test_an_extension_that_hides_its_loaders_error(box):
    box.torch()
    box.write("site/torchvision/__init__.py", "")
    box.write("site/torchvision/_C.so", "not a library" * 10)
    assert "_C.so: invalid ELF header" in box.findings()["extension-load-failed"]["message"]


def test_no_import_imports_nothing(box):
    box.torch("open('../ran', 'w')")
    box.write("site/extra.py", "open('../ran', 'w')")
    assert "extra, not loaded (--no-import)" in box.report("--no-import", "--package", "extra")
    assert not (box.root / "ran").exists()


def test_a_shadow_is_never_run(box):
    box.torch("raise ImportError('broken')")
    box.write("work/torch.py", "open('../ran', 'w')")
    box.write("work/project.py", "import torch")
    box.variables["PYTHONPATH"] = f".:{box.site}"
    assert list(box.findings("--package", "project")) == ["torch-shadowed", "torch-import-failed"]
    assert not (box.root / "ran").exists()
