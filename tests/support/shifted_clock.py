"""A clock that jumps at one instant for all of an installation's processes, and for no other.

with ShiftedClock() as clock, Installation(**clock.env) as regulars:
    clock.set(3600)    # an hour ahead

libfaketime 0.9.10 cannot do this: under it Python's `sleep` raises, and Redis hangs as it starts.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.installation import CHECKOUT

IS_POSSIBLE = sys.platform == "linux" and bool(shutil.which("cc"))
# PostgreSQL is started with an empty environment, which would leave it on the real clock.
_PASS_ON_THE_PRELOAD = """
import os, subprocess

def __init__(self, *arguments, env=None, _start=subprocess.Popen.__init__, **options):
    _start(self, *arguments, env=env and {**env, "LD_PRELOAD": os.environ["LD_PRELOAD"]}, **options)

subprocess.Popen.__init__ = __init__
"""


class ShiftedClock:
    """Without Linux and a C compiler its `env` is empty, so it shifts nothing."""

    def __enter__(self):
        self._directory = Path(tempfile.mkdtemp(prefix="regulars-clock-"))
        self._offset, library, self.env = self._directory / "offset", self._directory / "clock.so", {}
        self._offset.write_bytes(bytes(8))
        if IS_POSSIBLE:
            source, define = Path(__file__).with_suffix(".c"), f'-DOFFSET_FILE="{self._offset}"'
            subprocess.run(["cc", "-shared", "-fPIC", define, "-o", library, source, "-ldl"], check=True)
            (self._directory / "sitecustomize.py").write_text(_PASS_ON_THE_PRELOAD)
            self.env = {"LD_PRELOAD": str(library), "PYTHONPATH": f"{CHECKOUT}{os.pathsep}{self._directory}"}
        for path in (self._directory, *self._directory.iterdir()):
            path.chmod(0o755)  # for the user that PostgreSQL runs as
        return self

    def __exit__(self, *_):
        shutil.rmtree(self._directory)

    def set(self, seconds):
        with self._offset.open("r+b") as file:
            file.write(seconds.to_bytes(8, sys.byteorder, signed=True))
