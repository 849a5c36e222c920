import pytest
from sandbox import Sandbox


@pytest.fixture
def box(tmp_path):
    return Sandbox(tmp_path)
