"""System programs that some tests need."""

import os
import shutil

import pytest


def require(*names):
    """The path of the first of `names` that is installed. Skips the test without one."""
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    for name in names:
        if path := shutil.which(name, path=search):
            return path
    pytest.skip(f"{names[0]} is not installed")
