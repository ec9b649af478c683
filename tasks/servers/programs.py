"""Finds the system's PostgreSQL and Redis programs, or says how to install them."""

import re
import shutil
import subprocess
import sys
from functools import cache
from glob import glob
from pathlib import Path

from engine.errors import OperatorError

OLDEST_POSTGRES = 15
# Debian, Red Hat and Homebrew keep each major version's programs off the PATH.
_POSTGRES_HOMES = (
    "/usr/lib/postgresql/*/bin/postgres",
    "/usr/pgsql-*/bin/postgres",
    "/opt/homebrew/opt/postgresql*/bin/postgres",
    "/usr/local/opt/postgresql*/bin/postgres",
)


@cache
def postgres_versions() -> dict[int, Path]:
    """The directory of programs of each installed major version."""
    servers = [path for pattern in _POSTGRES_HOMES for path in glob(pattern)]
    if on_path := shutil.which("postgres"):
        servers.append(on_path)
    versions = {}
    for server in servers:
        said = subprocess.run([server, "--version"], capture_output=True, text=True, cwd="/").stdout
        if major := re.search(r"\d+", said):
            versions[int(major[0])] = Path(server).resolve().parent
    return versions


def newest_postgres() -> int:
    newest = max(postgres_versions(), default=0)
    if newest < OLDEST_POSTGRES:
        raise OperatorError(
            f"PostgreSQL {OLDEST_POSTGRES} or later is not installed. "
            f"Install it with: {install_command('postgresql', 'postgresql@17')}"
        )
    return newest


def redis_server() -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        raise OperatorError(
            f"Redis is not installed. Install it with: {install_command('redis-server', 'redis')}"
        )
    return program


def install_command(apt_package: str, brew_formula: str) -> str:
    if sys.platform == "darwin":
        return f"brew install {brew_formula}"
    return f"{'sudo ' if shutil.which('sudo') else ''}apt-get install -y {apt_package}"
