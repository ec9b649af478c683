"""Runs every benchmark, or those named, each in a process of its own. Use an otherwise idle machine."""

import subprocess
import sys
from pathlib import Path

RUNNABLE = sorted(
    path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if '"__main__"' in path.read_text()
)

failed = False
for name in sys.argv[1:] or RUNNABLE:
    print(f"\n## {name}", flush=True)
    failed |= subprocess.run([sys.executable, "-m", f"tests.bench.{name}"]).returncode != 0
sys.exit(failed)
