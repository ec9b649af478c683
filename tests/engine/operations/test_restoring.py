"""What a restore refuses and puts up with, and the trial restore of `regulars doctor`."""

import shutil
import uuid
import zipfile
from types import SimpleNamespace

import psycopg
import pytest
from click.testing import CliRunner
from sqlalchemy import make_url

from engine.core import OperatorError, connect
from engine.core.settings import settings
from engine.operations import backup_check, programs, restoring, trial_restore
from engine.operations.archive import read_manifest, write_backup
from engine.operations.backup_check import check_backup
from engine.operations.restoring import begin_restore, refuse_half_restored, restore
from engine.operations.schema import head_revision, migrate
from tests.support.installation import CHECKOUT
from webapp.cli import main

RELEASED = max((CHECKOUT / "tests/migrations/released").glob("*.zip"))
AWKWARD = "COPY x FROM stdin;\n\\.\nSET a = 1;\r\\unrestrict 100% é"


@pytest.fixture
def admin(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        yield admin


@pytest.fixture
def empty(admin, postgres_url, monkeypatch, tmp_path):
    """A database whose owner has no other rights, as at a host."""
    name = f"test_{uuid.uuid4().hex}"
    monkeypatch.setenv("REGULARS_DATA_DIR", str(tmp_path))
    monkeypatch.delenv("SECRET_KEY")
    settings.cache_clear()
    admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'p w'")
    admin.execute(f"CREATE DATABASE {name} OWNER {name}")
    url = make_url(postgres_url).set(database=name, username=name, password="p w")
    yield (database := connect(url.render_as_string(hide_password=False)))
    database.dispose()
    admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
    admin.execute(f"DROP ROLE {name}")
    monkeypatch.undo()
    settings.cache_clear()


def sql(database, statement, *parameters):
    with database.begin() as connection:
        result = connection.exec_driver_sql(statement, parameters)
        return result.all() if result.returns_rows else None


def scratch_databases(admin, database):
    query = """SELECT datname FROM pg_database
               WHERE datname = (SELECT 'regulars_trial_restore_' || oid FROM pg_database WHERE datname = %s)"""
    return [name for (name,) in admin.execute(query, [database.url.database])]


def with_dump(change, target):
    with zipfile.ZipFile(RELEASED) as source, zipfile.ZipFile(target, "w") as archive:
        archive.writestr("manifest.json", source.read("manifest.json"))
        archive.writestr("database.dump", change(source.read("database.dump")))
    return target


def test_a_restore_overwrites_nothing(studio, empty):
    result = CliRunner().invoke(main, ["restore", str(RELEASED)])
    assert (result.exit_code, "already holds data" in result.output) == (1, True)

    sql(empty, "CREATE TABLE users (another_programs text)")
    with pytest.raises(OperatorError, match="already holds data"):
        begin_restore(empty, RELEASED, read_manifest(RELEASED))


def test_a_restore_refuses_another_secret(database):
    with pytest.raises(OperatorError, match="SECRET_KEY is not this backup's"):
        begin_restore(database, RELEASED, read_manifest(RELEASED))


def test_backups_restore_whatever_the_host_and_the_client_programs(empty, admin, monkeypatch, tmp_path):
    # As version 17 and later do, this one sends a setting that the server does not know.
    newer = tmp_path / "pg_restore"
    real = programs.postgres_client("pg_restore", 15)
    newer.write_text(f"#!/bin/sh\n{real} \"$@\" | sed 's/^SET lock_timeout = 0;/SET future_timeout = 0;/'")
    newer.chmod(0o700)
    monkeypatch.setitem(programs.postgres_programs("pg_restore"), 15, newer)
    migrate(empty)  # started once, with a newer schema than the backup's

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(restoring, "upgrade", lambda _: (_ for _ in ()).throw(KeyboardInterrupt))
        restore(empty, RELEASED, read_manifest(RELEASED), None)
    assert sql(empty, "SELECT to_regclass('messages')") == [(None,)]
    with pytest.raises(OperatorError, match="has not finished"):
        refuse_half_restored(empty)

    restore(empty, RELEASED, read_manifest(RELEASED), None)
    refuse_half_restored(empty)
    assert sql(empty, "SELECT version_num FROM alembic_version") == [(head_revision(),)]
    assert sql(empty, "SELECT held_since IS NOT NULL FROM installation") == [(True,)]

    # Hosts add extensions that only they may create.
    with psycopg.connect(admin.info.dsn, dbname=empty.url.database, password=admin.info.password) as host:
        host.execute("CREATE EXTENSION pg_stat_statements")
    sql(empty, "UPDATE studios SET name = %s", AWKWARD)
    write_backup(empty, file := tmp_path / "nightly.zip")

    def check(**options):
        return check_backup(empty, file, **{"is_private": False, "asked_for": False} | options)

    level, sentence = check()
    assert (level, sentence.endswith(f"ALTER ROLE {empty.url.username} CREATEDB")) == ("note", True)
    admin.execute(f"ALTER ROLE {empty.url.username} CREATEDB")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
        patch.setattr(backup_check, "_MOST_UNSEEN_BYTES", 10**6)
        assert "not tried: that needs 1.0 GB free" in check(is_private=True)[1]
        assert check()[1].endswith(f"regulars doctor --backup {file}")

    def look_at_the_copy(copy):
        assert copy.exec_driver_sql("SELECT name FROM studios").all() == [(AWKWARD,)]
        trial_restore.drop_abandoned_trial(empty)  # leaves one that is in use
        [name] = scratch_databases(admin, empty)
        with psycopg.connect(admin.info.dsn, dbname=name, password=admin.info.password) as worker:
            assert worker.execute("SELECT to_regclass('messages')").fetchone() == (None,)

    monkeypatch.setattr(trial_restore, "upgrade", look_at_the_copy)
    [(members,)] = sql(empty, "SELECT count(*) FROM members")
    assert check() == ("ok", f"nightly.zip restores. Studios: 1; members: {members}.")
    assert check() == ("ok", "nightly.zip is undamaged, and an earlier trial restored it.")
    assert not scratch_databases(admin, empty)


def test_doctor_reports_a_backup_that_is_a_whole_zip_but_does_not_restore(database, admin, tmp_path):
    file = with_dump(lambda dump: dump[:-200], tmp_path / "cut.zip")
    level, sentence = check_backup(database, file, is_private=False, asked_for=True)
    assert (level, sentence.startswith("cut.zip did not restore: ")) == ("problem", True)
    assert not scratch_databases(admin, database)


def test_a_trial_never_runs_in_the_live_database(database, database_url, admin):
    misled = connect(make_url(database_url).update_query_dict({"dbname": database.url.database}))
    with pytest.raises(trial_restore.NoScratchDatabase, match="does not lead to the scratch database"):
        trial_restore.try_restoring(misled, RELEASED)
    misled.dispose()
    assert not scratch_databases(admin, database)


def test_what_a_killed_trial_leaves_is_dropped(database, admin):
    [(oid,)] = sql(database, "SELECT oid FROM pg_database WHERE datname = current_database()")
    admin.execute(f"CREATE DATABASE regulars_trial_restore_{oid}")
    trial_restore.drop_abandoned_trial(database)
    assert not scratch_databases(admin, database)


def test_no_backup_is_written_or_begun_without_a_program_that_reads_it(database, monkeypatch, tmp_path):
    installed = {"pg_dump": {99: "pg_dump"}, "pg_restore": {15: "pg_restore"}}
    monkeypatch.setattr(programs, "postgres_programs", installed.get)
    with pytest.raises(OperatorError, match="pg_restore 99 is not installed"):
        write_backup(database, tmp_path / "backup.zip")
    assert not list(tmp_path.iterdir())

    by_17 = with_dump(lambda dump: b"PGDMP\x01\x10" + dump[7:], tmp_path / "17.zip")
    monkeypatch.setattr(settings(), "given_secret_key", None)
    with pytest.raises(OperatorError, match=r"needs pg_restore 17 or later.*postgresql.*17"):
        begin_restore(database, by_17, read_manifest(by_17))
