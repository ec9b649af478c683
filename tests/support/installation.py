"""A whole installation of real processes, in a scratch directory, for tests and benchmarks.

with Installation(SMTP_URL="smtp://127.0.0.1:2525") as regulars:
    regulars.start()
    api = regulars.api(regulars.create_studio("lotus"))
    api.post("/events", json=...)
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import psycopg

from engine.core.settings import Settings
from engine.operations.servers.postgres import PrivatePostgres
from engine.operations.servers.redis import PrivateRedis

CHECKOUT = Path(__file__).parents[2]
POSTAL_ADDRESS = "12 Lotus Lane, Springfield, NY 10001"
_READY = "Regulars is running at"


def setting_names():
    return [(field.validation_alias or name).upper() for name, field in Settings.model_fields.items()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout=60, pause=0.05):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {condition}"
        time.sleep(pause)
    return value


def gone(processes):
    def is_gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


class Installation:
    def __init__(self, data_dir="data", **env):
        self.directory = Path(tempfile.mkdtemp(prefix="regulars-")).resolve()
        self.data_dir = self.directory / data_dir
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {name: value for name, value in os.environ.items() if name not in setting_names()}
        self.env = inherited | {"PYTHONPATH": str(CHECKOUT), "REGULARS_DATA_DIR": str(self.data_dir)} | env
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # compiling would be most of each command's time
        self.process = None
        self._spawned = []
        (self.directory / "output").touch()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._spawned:
            process.terminate()
        for process in self._spawned:
            process.wait(150)
        for server in (PrivatePostgres(self.data_dir), PrivateRedis(self.data_dir)):
            if server.directory.exists():
                with server.in_use():
                    pass  # leaving stops a server that a killed process left behind
        shutil.rmtree(self.directory)

    def start(self, *options):
        """Runs `regulars up`, and returns once it is healthy."""
        # Not /healthz, which the children of a killed `up` may still answer.
        starts = self.output.count(_READY)
        self.process = self.spawn("up", "--port", self.port, *options)
        wait_until(lambda: self.output.count(_READY) > starts or self.process.poll() is not None, 120)
        assert self.process.poll() is None, self.output
        return self

    def stop(self, how=signal.SIGINT):
        """Signals `regulars up` as a terminal would, and returns its exit status."""
        os.killpg(self.process.pid, how)
        return self.process.wait(150)

    def kill_everything(self):
        for process in [psutil.Process(self.process.pid), *self.children()]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def spawn(self, *arguments):
        """A command in the background, which writes to `output`."""
        with (self.directory / "output").open("ab") as output:
            process = subprocess.Popen(
                **self._command(arguments), stdout=output, stderr=output, start_new_session=True
            )
        self._spawned.append(process)
        return process

    def run(self, *arguments, check=True):
        done = subprocess.run(**self._command(arguments), capture_output=True, text=True, timeout=600)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    @property
    def output(self):
        return (self.directory / "output").read_text()

    def healthy(self):
        try:
            return httpx.get(f"{self.url}/healthz", trust_env=False, verify=False).status_code == 200
        except httpx.TransportError:
            return False

    def children(self, kind=""):
        """Live processes under `up`. Kinds: "worker", "job starter", "gunicorn", "postgres", "redis"."""
        title = "dramatiq worker" if kind == "worker" else kind
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE and title in " ".join(process.cmdline()[:4]):
                    found.append(process)
        return found

    def create_studio(self, slug="lotus", timezone="America/New_York"):
        """Returns its API key."""
        done = self.run(
            "studio", "create", slug, "--timezone", timezone, "--address", POSTAL_ADDRESS, "--json"
        )
        return json.loads(done.stdout)["api_key"]

    def api(self, key):
        headers = {"Authorization": f"Bearer {key}"}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=60, trust_env=False)

    @property
    def database_url(self):
        return self.env.get("DATABASE_URL") or PrivatePostgres(self.data_dir).url

    @property
    def redis_url(self):
        return self.env.get("REDIS_URL") or PrivateRedis(self.data_dir).url

    def sql(self, query, parameters=None):
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            cursor = connection.execute(query, parameters)
            return cursor.fetchall() if cursor.description else None

    def _command(self, arguments):
        program = [sys.executable, "-m", "webapp"]
        return {"args": [*program, *map(str, arguments)], "env": self.env, "cwd": self.directory}
