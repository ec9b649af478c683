"""Finds the system's PostgreSQL and Redis programs, or says how to install them."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from glob import glob
from pathlib import Path
from typing import NamedTuple

from engine.core import OperatorError
from engine.core.settings import settings

OLDEST_POSTGRES = 15
# Debian, Red Hat and Homebrew keep each major version's programs off the PATH.
_POSTGRES_HOMES = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
)


class SystemPackage(NamedTuple):
    apt: str
    brew: str

    @property
    def install_command(self) -> str:
        if sys.platform == "darwin":
            return f"brew install {self.brew}"
        return f"{'sudo ' if shutil.which('sudo') else ''}apt-get install -y {self.apt}"


POSTGRES = SystemPackage("postgresql", "postgresql@17")
POSTGRES_CLIENT = SystemPackage("postgresql-client", "postgresql@17")
REDIS = SystemPackage("redis-server", "redis")


@cache
def postgres_programs(name: str = "postgres") -> dict[int, Path]:
    """Finds each installed copy of one of PostgreSQL's programs, by major version."""
    copies = [path for home in _POSTGRES_HOMES for path in glob(f"{home}/{name}")]
    if on_path := shutil.which(name):
        copies.append(on_path)
    versions: dict[int, Path] = {}
    for copy in copies:
        output = subprocess.run([copy, "--version"], capture_output=True, text=True, cwd="/").stdout
        if major := re.search(r"\d+", output):
            versions.setdefault(int(major[0]), Path(copy))
    return versions


def newest_postgres() -> int:
    newest = max(postgres_programs(), default=None)
    if not newest:
        raise OperatorError(f"PostgreSQL is not installed. Install it with: {POSTGRES.install_command}")
    if newest < OLDEST_POSTGRES:
        raise OperatorError(
            f"PostgreSQL {newest} is too old: Regulars needs {OLDEST_POSTGRES} or later. "
            "See https://www.postgresql.org/download/ for your system."
        )
    return newest


def dump_program(server_version: int) -> Path:
    """Finds a pg_dump for the server, provided that a pg_restore here can read what it writes."""
    version = _oldest_client("pg_dump", server_version)
    _oldest_client("pg_restore", version)
    return postgres_programs("pg_dump")[version]


def postgres_client(name: str, least: int) -> Path:
    return postgres_programs(name)[_oldest_client(name, least)]


def _oldest_client(name: str, least: int) -> int:
    """Returns the oldest version that is new enough, since more machines can read what that one writes."""
    able = [version for version in postgres_programs(name) if version >= least]
    if not able:
        package = SystemPackage(f"postgresql-client-{least}", f"postgresql@{least}")
        raise OperatorError(f"{name} {least} is not installed. Install it with: {package.install_command}")
    return min(able)


def redis_server() -> str:
    if not (program := _find_redis()):
        raise OperatorError(f"Redis is not installed. Install it with: {REDIS.install_command}")
    return program


def missing_packages(everything: bool) -> Iterator[SystemPackage]:
    """Lists what must be installed. A server whose URL is set is left out, unless `everything` is asked for."""
    if (everything or not settings().database_url) and not postgres_programs():
        yield POSTGRES
    elif not postgres_programs("pg_dump"):
        yield POSTGRES_CLIENT
    if (everything or not settings().redis_url) and not _find_redis():
        yield REDIS


def _find_redis() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


if __name__ == "__main__":  # for bin/setup.sh
    try:
        print(*(":".join(package) for package in missing_packages("--all" in sys.argv)))
    except OperatorError as error:
        sys.exit(f"Error: {error}")
