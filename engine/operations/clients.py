"""Runs PostgreSQL's client programs with their output as a stream."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from engine.core import OperatorError


@contextmanager
def output_of(
    program: Path, options: Sequence[str], source: IO[bytes] | None = None, env: Mapping[str, str] = {}
) -> Iterator[IO[bytes]]:
    """Yields what the program writes while it reads `source`. Raises afterwards if the program failed."""
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(
            [program, *options], stdin=pipe, stdout=pipe, stderr=pipe, env={**os.environ, **env}
        ) as process,
        ThreadPoolExecutor() as threads,
    ):
        assert process.stdin and process.stdout and process.stderr
        complaints = threads.submit(process.stderr.read)
        feeding = threads.submit(_feed, source, process.stdin)
        try:
            yield process.stdout
        except BaseException:
            process.kill()
            raise
        feeding.result()
    if process.returncode:
        complaint = complaints.result().decode(errors="replace").strip().partition("\n")[0]
        raise OperatorError(f"{program.name} failed: {complaint or process.returncode}")


def _feed(source: IO[bytes] | None, sink: IO[bytes]) -> None:
    # A program may need only the start of its input. If it has failed, it says why.
    with suppress(BrokenPipeError), sink:
        if source:
            shutil.copyfileobj(source, sink)
