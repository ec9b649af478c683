"""Servers that only the tests run, which `bin/test` unpacks if the machine lacks them."""

import os
import shutil
import sys

import pytest


def find_program(name):
    """Its path, on PATH or in the folder of that name that `unpack_package` makes. Skips the test without it."""
    unpacked = [f"{sys.prefix}/{name}/usr/{folder}" for folder in ("bin", "sbin")]
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *unpacked])
    return shutil.which(name, path=path) or pytest.skip(
        f"{name} is missing; bin/test gets it when run as root"
    )
