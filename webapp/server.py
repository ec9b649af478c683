"""Gunicorn as a child of the supervisor, on a socket that outlives it."""

import errno
import os
import socket
import threading
import time
from typing import Any

import click
from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from engine.core import OperatorError
from engine.core.settings import settings
from engine.operations.supervisor import GRACE_SECONDS, Child
from webapp.app import create_app
from webapp.http.bridge import WsgiBridge
from webapp.http.intake_probe import local_address, probe_intake
from webapp.http.worker import IDLE_SECONDS, Worker

port_option = click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
host_option = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")


def claim_port(host: str, port: int, timeout: float = 0) -> socket.socket:
    """Binds without listening yet, so that a busy port is the first thing reported."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    deadline = time.monotonic() + timeout
    while True:
        try:
            listener.bind((host, port))
            return listener
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise OperatorError(f"Cannot serve on {host} port {port}: {error.strerror}.") from error
            if time.monotonic() >= deadline:
                raise OperatorError(f"Port {port} is already in use. Choose another with --port.") from error
            time.sleep(0.1)


def web_child(listener: socket.socket) -> Child:
    app = create_app()
    listener.listen()
    return Child("web", lambda: _Gunicorn(app, listener).run())


class _OurLogs(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, listener: socket.socket) -> None:
        self._app = app
        self._listener = listener
        super().__init__()

    def load(self) -> WsgiBridge:
        return WsgiBridge(self._app)

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{os.dup(self._listener.fileno())}",
            "workers": settings().workers,
            "worker_class": Worker,
            "asgi_loop": "asyncio",
            "http_parser": "python",
            "graceful_timeout": GRACE_SECONDS - 5,
            "timeout": 60,  # for a pause in a request's body, and for a process that hangs
            "keepalive": IDLE_SECONDS,
            "forwarded_allow_ips": "",  # PROXY_HOPS decides
            "control_socket_disable": True,
            "proc_name": "regulars",
            "logger_class": _OurLogs,
            "post_worker_init": self._start_probing,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def _start_probing(self, worker: Worker) -> None:
        arguments = self._app, local_address(self._listener), lambda: worker.alive
        threading.Thread(target=probe_intake, args=arguments, daemon=True).start()
