"""The names that programs written against torch.utils.collect_env use."""

import collections

import pytest
from described import examine
from machines import HEALTHY
from sandbox import SCRIPT, line_of

import collect_env as c

UPSTREAM_FIELDS = """torch_version is_debug_build cuda_compiled_version gcc_version clang_version cmake_version os
libc_version python_version python_platform is_cuda_available cuda_runtime_version cuda_module_loading
nvidia_driver_version nvidia_gpu_models cudnn_version is_xpu_available pip_version pip_packages conda_packages
hip_compiled_version hip_runtime_version miopen_runtime_version caching_allocator_config is_xnnpack_available
cpu_info"""


def test_upstreams_fields_come_first_and_suffice():
    names = UPSTREAM_FIELDS.split()
    assert list(c.SystemEnv._fields[:27]) == [*names, "rocm_compiled_version"]
    theirs = collections.namedtuple("SystemEnv", names)(*examine(HEALTHY)[:26])
    assert line_of(c.pretty_str(theirs), "Nvidia driver version") == "580.65.06"
    assert c.diagnose(c.SystemEnv(*theirs)) == []
    assert c.env_info_fmt.format(**c.SystemEnv(*theirs)._asdict()).startswith("PyTorch version: 2.14.1+cu130\n")


def test_calls_change_nothing_and_work_from_a_thread(box):
    box.torch()
    caller = f"""
        import os, resource, signal, sys, threading
        sys.path.append({str(SCRIPT.parent)!r})
        def state():
            handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
            return dict(os.environ), sys.path[:], handlers, resource.getrlimit(resource.RLIMIT_CORE)
        before = state()
        import collect_env
        modules = set(sys.modules)
        thread = threading.Thread(target=collect_env.main)
        thread.start(), thread.join()
        env = collect_env.get_env_info(package="absent", ignore=["rosetta"], no_import=True, timeout=20, verbose=True)
        assert env.extensions == "absent, not found"
        assert state() == before and set(sys.modules) == modules and "torch" not in modules
        """
    report = box.report("--the-callers-flag", script=box.write("caller.py", caller))
    assert report.startswith("Collecting environment information...\nPyTorch version: 2.14.1+cu130\n")


@pytest.mark.parametrize(
    "keywords",
    [{"timeout": -1}, {"package": "a b"}, {"gpus": -1, "no_import": True}, {"ignore": "nothing", "no_import": True}],
)
def test_bad_keywords(keywords):
    with pytest.raises(ValueError):
        c.get_env_info(**keywords)


def test_run():
    assert c.run("echo ' a ' | cat; echo b >&2; exit 3") == (3, "a", "b")
    assert c.run(["echo", "$HOME"]) == (0, "$HOME", "")
    assert c.run(["/absent"])[0] == 127
    assert (c.run_and_read_all(c.run, "echo a"), c.run_and_read_all(c.run, "false")) == ("a", None)
    assert c.run_and_parse_first_match(c.run, "echo v12", r"v(\d+)") == "12"


@pytest.mark.parametrize(
    ("getter", "command", "output", "value"),
    [
        (c.get_gcc_version, "gcc --version", "gcc (GCC) 9.1.0", "(GCC) 9.1.0"),
        (c.get_clang_version, "clang --version", "AMD clang version 17.0.0", "17.0.0"),
        (c.get_cmake_version, "cmake --version", "cmake version 4.0", "version 4.0"),
        (c.get_running_cuda_version, "nvcc --version", "release 9.0, V9.0.176", "9.0.176"),
        (c.get_nvidia_driver_version, "nvidia-smi", "| KMD Version: 610.62 ", "610.62"),
        (c.get_gpu_info, "nvidia-smi -L", "GPU 0: Tesla T4 (UUID: GPU-1)", "GPU 0: Tesla T4"),
    ],
)
def test_getters_ask_through_the_callers_function(getter, command, output, value):
    assert getter(lambda line: (0, output, "") if line == command else (127, "", "not found")) == value


def test_getters_give_none_and_never_a_reason():
    assert c.get_gcc_version(lambda line: (127, "", "not found")) is None


def test_getters_of_this_machine():
    assert c.get_cpu_info(c.run).startswith("Model name: ")
    assert c.get_os(c.run) == c.get_env_info(no_import=True).os
    assert c.get_pip_packages(c.run, patterns=["pytest=="]) == ("pip3", f"pytest=={pytest.__version__}")


def test_upstreams_functions_that_take_no_argument(box):
    box.torch()
    box.variables["PYTORCH_ALLOC_CONF"] = "a:1"
    caller = f"""
        import sys
        sys.path.append({str(SCRIPT.parent)!r})
        import collect_env as c
        env = c.get_env_info(explain="OMP: Error #15", gpus=1)
        assert [finding.id for finding in c.diagnose(env)] == ["library-conflict", "gpu-unavailable"]
        assert (c.get_libc_version(), c.get_python_platform()) == (env.libc_version, env.python_platform)
        print(c.get_cachingallocator_config(), c.get_cuda_module_loading_config(), c.is_xnnpack_available())
        """
    assert box.report(script=box.write("caller.py", caller)) == "{'PYTORCH_ALLOC_CONF': 'a:1'} N/A True\n"
