"""`regulars up` with real processes."""

import re
import signal
import socket

import httpx

from engine.operations.servers.postgres import PrivatePostgres
from engine.operations.servers.redis import PrivateRedis
from tests.support.installation import Installation, gone, wait_until


def test_up_lives_through_every_kind_of_death():
    with Installation() as regulars:
        regulars.start()
        assert regulars.healthy()
        link = re.search(rf"{regulars.url}/setup/\S+", regulars.output)[0]
        assert httpx.get(link, trust_env=False).status_code == 200
        assert regulars.sql("SHOW fsync") == [("on",)]
        assert "already running" in regulars.run("up", check=False).stderr

        for kind in ("worker", "job starter", "gunicorn: master", "redis", "postgres"):
            before = regulars.children(kind)
            before[0].kill()
            wait_until(lambda: set(regulars.children(kind)) - set(before))  # noqa: B023
            wait_until(regulars.healthy)

        regulars.kill_everything()
        regulars.start()
        orphans = regulars.children("worker") + regulars.children("gunicorn")
        regulars.process.kill()
        regulars.start()
        wait_until(lambda: gone(orphans))
        assert regulars.healthy()

        family = regulars.children()
        assert regulars.stop(signal.SIGINT) == 0
        assert gone(family)
        assert not PrivatePostgres(regulars.data_dir).alive()
        assert not PrivateRedis(regulars.data_dir).alive()


def test_a_busy_port_is_reported_before_anything_starts():
    with Installation() as regulars, socket.create_server(("127.0.0.1", regulars.port)):
        done = regulars.run("up", "--port", regulars.port, check=False)
        assert done.returncode == 1
        assert done.stderr == f"Error: Port {regulars.port} is already in use. Choose another with --port.\n"
        assert not (regulars.data_dir / "postgres").exists()


def test_commands_that_overlap_share_the_servers_and_the_last_stops_them():
    with Installation() as regulars:
        commands = [regulars.spawn("migrate") for _ in range(2)]
        assert [command.wait(120) for command in commands] == [0, 0], regulars.output
        assert not PrivatePostgres(regulars.data_dir).alive()
