"""PgBouncer on loopback, with its default settings except for those that say where it listens and who may enter."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg.pq import PGconn, Ping
from sqlalchemy import URL

from tests.support.installation import free_port, wait_until
from tests.support.system_programs import find_program


@contextmanager
def pgbouncer(database_url, **settings):
    """Yields the URL of that database through the pooler."""
    with psycopg.connect(database_url) as db:
        host, server_port, name, user = db.info.host, db.info.port, db.info.dbname, db.info.user
        password = db.info.password or "secret"
    port = free_port()
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "auth_file": "users", "unix_socket_dir": ""}
    # It refuses to run as root, and of other users only `postgres` may open the private server's socket.
    owner, sockets = ({"user": "postgres"} if os.geteuid() == 0 else {}), []
    if owner and host.startswith("/"):
        sockets = [os.open(host, os.O_RDONLY)]
        host = f"/proc/self/fd/{sockets[0]}"
    lines = ["[databases]", f"{name} = host={host} port={server_port}", "[pgbouncer]"]
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile("w+") as log:
        os.chmod(directory, 0o755)
        Path(directory, "users").write_text(f'"{user}" "{password}"\n')
        Path(directory, "ini").write_text(
            "\n".join([*lines, *(f"{k} = {v}" for k, v in settings.items()), ""])
        )
        command = [find_program("pgbouncer"), "ini"]
        process = subprocess.Popen(command, cwd=directory, stderr=log, pass_fds=sockets, **owner)
        url = URL.create("postgresql", user, password, "127.0.0.1", port, name).render_as_string(False)
        try:
            wait_until(lambda: process.poll() is not None or PGconn.ping(url.encode()) == Ping.OK, pause=0.01)
            assert process.poll() is None, (log.seek(0), log.read())
            yield url
        finally:
            process.kill()
            process.wait()
            for socket in sockets:
                os.close(socket)
