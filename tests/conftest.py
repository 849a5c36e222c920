import py_compile

import pytest
from sandbox import SCRIPT, Sandbox

pytest.register_assert_rewrite("checks")


@pytest.fixture(scope="session")
def compiled_script(tmp_path_factory):
    """Compiling is half of a short run, and there are hundreds of runs."""
    return py_compile.compile(SCRIPT, tmp_path_factory.mktemp("script") / "collect_env.pyc", doraise=True)


@pytest.fixture
def box(tmp_path, compiled_script):
    return Sandbox(tmp_path, compiled_script)
