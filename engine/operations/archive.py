"""The backup file: a zip of a manifest, which includes the secret, and a `pg_dump` archive."""

import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from psycopg.conninfo import make_conninfo
from pydantic import AwareDatetime, BaseModel, Field, ValidationError
from sqlalchemy import Connection, Engine, text

from engine.core import OperatorError, utcnow
from engine.core.disk import is_out_of_space
from engine.core.settings import settings
from engine.models.location_views import SCHEMA as VIEWS_SCHEMA
from engine.operations.clients import output_of
from engine.operations.programs import dump_program
from engine.operations.schema import require_known

FORMAT = 1
_MANIFEST, _DUMP = "manifest.json", "database.dump"
_SPARE_BYTES = 64 * 2**20
# A restore makes the views afresh.
_DUMP_OPTIONS = (
    "--format=custom",
    "--compress=1",
    "--no-owner",
    "--no-acl",
    "--no-password",
    f"--exclude-schema={VIEWS_SCHEMA}",
)


class _AnyManifest(BaseModel):
    format: int


class Manifest(_AnyManifest):
    taken_at: AwareDatetime
    schema_revision: str
    secret_key: str = Field(repr=False)
    database_bytes: int | None = None  # older backups do not say


def write_backup(database: Engine, target: Path) -> None:
    """Backs up one consistent moment, without stopping anything. The file appears only once it is whole."""
    try:
        _write_backup(database, target)
    except OSError as error:
        if is_out_of_space(error):
            raise _no_room(target) from None
        raise


def _write_backup(database: Engine, target: Path) -> None:
    with (
        database.connect() as connection,
        tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as drafts,
    ):
        manifest = Manifest(
            format=FORMAT,
            taken_at=utcnow(),
            schema_revision=connection.scalar(text("SELECT version_num FROM alembic_version")),
            secret_key=settings().secret_key,
            database_bytes=connection.scalar(text("SELECT pg_database_size(current_database())")),
        )
        require_known(manifest.schema_revision, "This database")
        connection.rollback()
        draft = Path(drafts) / target.name
        draft.touch(0o600)
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(_MANIFEST, manifest.model_dump_json(indent=2))
                with (
                    archive.open(_DUMP, "w", force_zip64=True) as dump,
                    _dump_of(connection) as source,
                ):
                    while part := source.read(2**20):
                        _spare_the_database(target)
                        dump.write(part)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def _spare_the_database(target: Path) -> None:
    """Stops a backup before it takes the last of the data directory's disk, which would stop PostgreSQL."""
    shares_its_disk = target.parent.stat().st_dev == settings().make_data_dir().stat().st_dev
    if shares_its_disk and shutil.disk_usage(target.parent).free < _SPARE_BYTES:
        raise _no_room(target)


def _no_room(target: Path) -> OperatorError:
    return OperatorError(
        f"The disk of {target.absolute().parent} is too full for the backup, so none was written. "
        "Make room there, or write it to another disk."
    )


def read_manifest(source: Path) -> Manifest:
    """Reads the whole file, so that damage is found before anything is restored."""
    try:
        with zipfile.ZipFile(source) as archive:
            manifest = archive.read(_MANIFEST)
            if _AnyManifest.model_validate_json(manifest).format > FORMAT:
                raise OperatorError(f"{source} is from a newer release of Regulars. Upgrade this one first.")
            if archive.testzip() or _DUMP not in archive.namelist():
                raise zipfile.BadZipFile
            return Manifest.model_validate_json(manifest)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValidationError):
        raise OperatorError(f"{source} is not a backup of Regulars, or it is damaged.") from None


@contextmanager
def open_dump(source: Path) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(source) as archive, archive.open(_DUMP) as dump:
        yield dump


def _dump_of(connection: Connection) -> AbstractContextManager[IO[bytes]]:
    assert connection.dialect.server_version_info
    program = dump_program(int(connection.dialect.server_version_info[0]))
    _, address = connection.dialect.create_connect_args(connection.engine.url)
    address.pop("context", None)  # psycopg's own
    # The password goes by the environment, since any user can read a command line.
    env = {"PGPASSWORD": password} if (password := address.pop("password", None)) else {}
    return output_of(program, [*_DUMP_OPTIONS, "--dbname", make_conninfo(**address)], env=env)
