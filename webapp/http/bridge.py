"""Runs Flask under an ASGI server, without a thread ever waiting for a client.

A thread gets a request once its body has arrived, and makes each part of a download once the part before has
been sent. The adapters in asgiref and a2wsgi keep the thread while the client reads.
"""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from urllib.parse import unquote_to_bytes

from flask import Flask
from werkzeug.exceptions import HTTPException

from webapp.http.pools import SMALL_BODY, ThreadPools
from webapp.http.worker import current_connection

AsgiMessage = dict[str, Any]
Receive = Callable[[], Awaitable[AsgiMessage]]
Send = Callable[[AsgiMessage], Awaitable[None]]

_DISCARD_SECONDS = 5
_NO_ROOM = b"Regulars has no room on its disk for this request. Try again in a moment."


class WsgiBridge:
    def __init__(self, app: Flask) -> None:
        self._app = app
        self._pools = ThreadPools()

    async def __call__(self, scope: AsgiMessage, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return  # refuses a WebSocket
        environ, connection = _environ(scope), current_connection.get()
        with SpooledTemporaryFile(SMALL_BODY) as body:
            environ["wsgi.input"] = body
            try:
                is_whole = await self._read_body(environ, receive, body)
            except EOFError:
                await _refuse(send, HTTPStatus.REQUEST_TIMEOUT, b"The rest of the request did not arrive.")
                return
            except OSError:
                is_whole = False
                await _refuse(send, HTTPStatus.SERVICE_UNAVAILABLE, _NO_ROOM)
            else:
                await self._answer(environ, send)
        if not is_whole:
            await _discard_body(receive)
        connection.received = 0

    async def _read_body(self, environ: dict[str, Any], receive: Receive, body: IO[bytes]) -> bool:
        """Returns whether it was all read. One that is too large is not, and Flask refuses it by its length."""
        declared, size, limit, more = int(environ.get("CONTENT_LENGTH", 0)), 0, None, True
        while True:
            if (length := max(declared, size)) > SMALL_BODY:
                limit = limit or self._body_limit(environ)
            if not more or (limit and length > limit):
                environ["CONTENT_LENGTH"] = str(length)
                body.seek(0)
                return not more
            message = await receive()
            if message["type"] == "http.disconnect":
                raise EOFError
            size += body.write(message["body"])
            more = message["more_body"]

    def _body_limit(self, environ: dict[str, Any]) -> int:
        limit: int = self._app.config["MAX_CONTENT_LENGTH"]
        with suppress(HTTPException):
            endpoint, _ = self._app.url_map.bind_to_environ(environ).match()
            limit = getattr(self._app.view_functions[endpoint], "body_limit", limit)
        return limit

    async def _answer(self, environ: dict[str, Any], send: Send) -> None:
        response, connection = _WsgiResponse(self._app, environ), current_connection.get()
        threads = self._pools.share_for(environ)

        async def in_thread(work: Callable[[], bytes]) -> bytes:
            connection.working = True
            try:
                return await threads.run(work)
            finally:
                connection.working, connection.active_at = False, time.monotonic()

        try:
            part = await in_thread(response.begin)
            await send(
                {"type": "http.response.start", "status": response.status, "headers": response.headers}
            )
            while True:
                await send({"type": "http.response.body", "body": part, "more_body": not response.ended})
                if response.ended or connection.transport.is_closing():
                    return
                part = await in_thread(response.next_part)
        finally:
            if not response.ended:
                await in_thread(response.close)


class _WsgiResponse:
    """The application's answer to one request. Its methods block, so they run in a thread."""

    def __init__(self, app: Flask, environ: dict[str, Any]) -> None:
        self._call = partial(app, environ, self._start_response)
        self._body: Any = ()
        self._parts: Iterator[bytes] = iter(())
        self._left: float = float("inf")
        self.status, self.ended = 500, False
        self.headers: list[tuple[bytes, bytes]] = []

    def _start_response(self, status: str, headers: list[tuple[str, str]], _: Any = None) -> Any:
        self.status = int(status[:3])
        self.headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        self._left = next((int(value) for name, value in headers if name == "Content-Length"), self._left)

    def begin(self) -> bytes:
        self._body = self._call()
        self._parts = filter(None, self._body)
        return self.next_part()

    def next_part(self) -> bytes:
        part = next(self._parts, b"")
        self._left -= len(part)
        if not part or self._left <= 0:  # so most answers need a thread only once
            self.close()
        return part

    def close(self) -> bytes:
        self.ended = True
        if hasattr(self._body, "close"):
            self._body.close()
        return b""


def _environ(scope: AsgiMessage) -> dict[str, Any]:
    path, query = scope["raw_path"], scope["query_string"].decode("latin-1")
    environ: dict[str, Any] = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote_to_bytes(path).decode("latin-1"),
        "QUERY_STRING": query,
        "RAW_URI": path.decode("latin-1") + (f"?{query}" if query else ""),
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": scope["client"][0] if scope["client"] else "",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "http",
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }
    for name, value in scope["headers"]:
        # X_Forwarded_For must not pass for X-Forwarded-For. Chunks have been joined by the time Flask reads.
        if b"_" in name or name == b"transfer-encoding":
            continue
        key, text = name.decode("latin-1").upper().replace("-", "_"), value.decode("latin-1")
        if key not in ("CONTENT_TYPE", "CONTENT_LENGTH") and (key := f"HTTP_{key}") in environ:
            text = environ[key] + ("; " if key == "HTTP_COOKIE" else ",") + text
        environ[key] = text
    return environ


async def _refuse(send: Send, status: HTTPStatus, reason: bytes) -> None:
    headers = [
        (b"content-type", b"text/plain"),
        (b"content-length", b"%d" % len(reason)),
        (b"retry-after", b"5"),
    ]
    await send({"type": "http.response.start", "status": status.value, "headers": headers})
    await send({"type": "http.response.body", "body": reason})


async def _discard_body(receive: Receive) -> None:
    """Lets the client finish sending. Most read no answer until they have, and would see only a broken pipe."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_DISCARD_SECONDS):
            while (await receive()).get("more_body"):
                current_connection.get().received = 0
