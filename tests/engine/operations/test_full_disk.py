"""A full disk is named as the cause, and nothing half made is left."""

import errno
import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
from click.testing import CliRunner

from engine.core import OperatorError, utcnow
from engine.core.disk import is_out_of_space
from engine.core.settings import settings
from engine.operations.archive import write_backup
from engine.operations.servers.redis import PrivateRedis
from engine.services.exports import Export, start_export
from tests.support.installation import free_port, wait_until
from tests.support.jobs import run_jobs
from webapp.cli import main


@pytest.fixture
def disk(monkeypatch):
    """Says that every disk has `disk.free` bytes left."""
    usage = SimpleNamespace(free=10**12)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    return usage


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_up_names_the_full_disk(disk, monkeypatch):
    disk.free = 0
    monkeypatch.setattr(Path, "write_text", no_space)
    result = CliRunner().invoke(main, ["up", "--port", str(free_port())])
    expected = f"Error: The disk of {settings().data_dir} is full. Make room there, then try again.\n"
    assert (result.exit_code, result.output) == (1, expected)


@pytest.mark.parametrize("how", ["would stop the database", "does not fit"])
def test_a_backup_without_room_keeps_the_former_file(database, disk, monkeypatch, tmp_path, how):
    monkeypatch.setattr(settings(), "data_dir", tmp_path)
    (file := tmp_path / "backup.zip").write_text("former")
    if how == "does not fit":
        monkeypatch.setattr(os, "fsync", no_space)
    else:
        disk.free = 50 * 10**6
    with pytest.raises(OperatorError, match=f"The disk of {tmp_path} is too full for the backup"):
        write_backup(database, file)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["former"]


def test_a_server_that_died_waits_for_room_and_says_so_once(disk, tmp_path, caplog):
    with (server := PrivateRedis(tmp_path)).running():
        os.kill(int((tmp_path / "redis.pid").read_text()), signal.SIGKILL)
        wait_until(lambda: not server.alive())
        disk.free = 0
        for _ in range(3):
            server.restart_if_dead()
        assert (server.alive(), caplog.text.count("The disk is full")) == (False, 1)
        disk.free = 10**9
        server.restart_if_dead()
        wait_until(server.answers)


def test_a_server_whose_process_id_cannot_be_saved_is_not_left_running(monkeypatch, tmp_path):
    monkeypatch.setattr(Path, "write_text", no_space)
    with pytest.raises(OSError, match="No space"), (server := PrivateRedis(tmp_path)).running():
        pass
    assert not server.alive()


def test_a_job_that_finds_no_room_at_any_attempt_says_why(session, studio, monkeypatch):
    monkeypatch.setattr(Export, "run", no_space)
    job = start_export(session, Export("members", {}), "Ana", utcnow())
    run_jobs(session)
    assert (job.status, job.attempts) == ("failed", Export.most_attempts)
    assert job.error == "The export stopped because the server’s disk is full. Run it again."


def test_a_lost_database_is_blamed_on_the_disk_only_while_that_is_full(disk):
    errors = [psycopg.errors.DiskFull(), psycopg.OperationalError(), psycopg.errors.UniqueViolation()]
    assert [is_out_of_space(error) for error in errors] == [True, False, False]
    disk.free = 0
    assert [is_out_of_space(error) for error in errors] == [True, True, False]
