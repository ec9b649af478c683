"""What the providers that are reached over HTTP share."""

import ssl
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cache
from threading import Lock
from time import monotonic, time
from typing import Any
from urllib.parse import urlsplit

import httpx

from engine.channels.providers.base import SendOutcome
from engine.channels.providers.send_attempt import may_write
from engine.models import Json

CONNECT_SECONDS, REPLY_SECONDS = 10, 30
_IDLE_SECONDS = 5  # httpx uses no connection that has been idle for longer
_LONGEST_WAIT = 24 * 3600
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)

# By host, the clients that nobody is using, each with the time at which it last was. The latest is last.
_idle: dict[str, list[tuple[httpx.Client, float]]] = defaultdict(list)
_lock = Lock()


def call(
    name: str,
    url: str,
    read: Callable[[httpx.Response], SendOutcome],
    *,
    deduplicates: bool = False,
    read_401: Callable[[httpx.Response], SendOutcome | None] = lambda _: None,
    read_4xx: Callable[[httpx.Response], SendOutcome] | None = None,
    **request: Any,
) -> SendOutcome:
    """Posts, and leaves to `read` the answers that differ between providers: 2xx and most of 4xx.

    A 401 means wrong credentials, unless `read_401` finds another cause. `read_4xx` takes over every 4xx.
    """

    def maybe_taken(what: str, wait: float = 0) -> SendOutcome:
        if deduplicates:
            return SendOutcome("deferred", f"{name} {what}.", wait=wait)
        return SendOutcome(
            "unknown", f"{name} {what}, so it may or may not have gone out. It was not sent again."
        )

    timeout = httpx.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS)
    extensions = {} if deduplicates else {"trace": _ask_before_writing}
    try:
        with _borrowed_client(url) as client:
            response = client.post(url, timeout=timeout, extensions=extensions, **request)
    except _NEVER_SENT:
        return SendOutcome("unavailable", f"Could not connect to {name}.")
    except httpx.RequestError:
        return maybe_taken("did not answer")
    status, wait = response.status_code, seconds_asked(response.headers.get("Retry-After"))
    if read_4xx and response.is_client_error:
        return read_4xx(response)
    if status == 429:
        reset = response.headers.get("X-RateLimit-Reset", "")
        wait = wait or (_bounded(int(reset) - time()) if reset.isdecimal() else 0)
        return SendOutcome("unavailable", f"{name} asked us to slow down.", wait=max(wait, 1))
    if status == 503:
        return SendOutcome("unavailable", f"{name} is out of service.", wait=wait)
    if status >= 500:
        return maybe_taken(f"answered with an error ({status})", wait)
    if status == 401:
        return read_401(response) or SendOutcome("misconfigured", f"{name} refused the credentials.")
    if status == 404 or response.is_redirect:
        return SendOutcome("misconfigured", f"{name} does not know this account ({status}).")
    return read(response)


def get(url: str, headers: dict[str, str] | None = None) -> httpx.Response:
    """Looks something up at a provider, following no redirect. Raises httpx.RequestError."""
    with _borrowed_client(url) as client:
        return client.get(url, headers=headers, timeout=CONNECT_SECONDS)


def _ask_before_writing(stage: str, _: object) -> None:
    if stage.endswith(".send_request_headers.started") and not may_write():
        raise httpx.ConnectTimeout("The attempt was abandoned.")


def json_of(response: httpx.Response) -> Json:
    with suppress(ValueError):
        if isinstance(body := response.json(), dict):
            return body
    return {}


def seconds_asked(retry_after: str | None) -> float:
    with suppress(ValueError, OverflowError):
        if retry_after and retry_after.isdecimal():
            return _bounded(int(retry_after))
        return _bounded(parsedate_to_datetime(retry_after or "").timestamp() - time())
    return 0


def _bounded(seconds: float) -> float:
    return max(0, min(seconds, _LONGEST_WAIT))


@contextmanager
def _borrowed_client(url: str) -> Iterator[httpx.Client]:
    """Lends a client with one connection. A shared client would look over all its connections for each request."""
    host = urlsplit(url).netloc
    with _lock:
        client = _idle[host].pop()[0] if _idle.get(host) else None
    client = client or httpx.Client(headers={"User-Agent": "Regulars"}, verify=_tls())
    try:
        yield client
    finally:
        with _lock:
            _idle[host].append((client, monotonic()))


def close_idle() -> None:
    cutoff, stale = monotonic() - _IDLE_SECONDS, []
    with _lock:
        for clients in _idle.values():
            while clients and clients[0][1] < cutoff:
                stale.append(clients.pop(0)[0])
    for client in stale:
        client.close()


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()
