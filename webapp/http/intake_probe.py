"""Finds out whether events can be accepted by sending a request the way that they come."""

import logging
import socket
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from secrets import token_hex

from flask import Flask

from engine.core import OperatorError, utcnow
from engine.journeys.downtime import NOTE_INTAKE_SECONDS, note_intake
from webapp.extensions import session
from webapp.http.pools import INTAKE_CHECK

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5  # after which senders start to give up


def local_address(listener: socket.socket) -> tuple[str, int]:
    host, port = listener.getsockname()[:2]
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port


def probe_intake(app: Flask, address: tuple[str, int], is_running: Callable[[], bool]) -> None:
    """Keeps recording that events can be accepted, while they can. The gaps in that record move deadlines."""
    while is_running():
        try:
            _send_request(*address)
            with app.app_context():
                note_intake(session(), utcnow())
                session().commit()
            time.sleep(NOTE_INTAKE_SECONDS)
        except Exception as error:
            if is_running():
                log.warning("Events cannot be accepted", extra={"error": error})
            time.sleep(1)


def _send_request(host: str, port: int) -> None:
    with closing(HTTPConnection(host, port, timeout=_TIMEOUT_SECONDS)) as connection:
        # As a sender of its own, it does not queue behind others who call this address.
        connection.request("GET", INTAKE_CHECK, headers={"Authorization": f"Probe {token_hex(8)}"})
        answer = connection.getresponse()
        text = answer.read().decode()
        if answer.status != 200:
            raise OperatorError(text.strip())
