import os
import shutil
import tempfile
from pathlib import Path

import pytest

from real.environments import CACHE, Install


@pytest.fixture
def install():
    """Makes private copies of the bases, beside them so that hard links work."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="install-", dir=CACHE))
    yield lambda name: Install(name, folder)
    shutil.rmtree(folder)


@pytest.fixture
def require():
    """A missing prerequisite is a skip, except in CI, which must have installed it."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
        return found

    return check
