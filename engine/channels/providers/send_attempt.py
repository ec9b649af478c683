"""One attempt to give a message to a provider, which the sender can stop waiting for."""

from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextvars import ContextVar
from socket import socket
from threading import Lock
from typing import TypeVar

from engine.channels.providers.base import SendOutcome

_NOT_WRITTEN = SendOutcome("held", "The provider was too slow to be ready for it, so it will be tried again.")
_NO_ANSWER = SendOutcome(
    "unknown",
    "The provider was too slow to answer, so it may or may not have gone out. It was not sent again.",
)
_running: ContextVar["SendAttempt"] = ContextVar("send_attempt")

T = TypeVar("T")
# What a send is about to wait for: a reply on this socket or, with None, something else such as a new connection.
Wait = socket | None
# A send that pauses before each wait, so that one thread can take several forward.
Steps = Generator[Wait, None, T]


class SendAttempt(Future[SendOutcome]):
    """Its result is whichever comes first: the provider's outcome, or that of being abandoned."""

    def __init__(self) -> None:
        super().__init__()
        self._lock, self.has_written = Lock(), False

    def run(self, send: Callable[[], T]) -> T:
        token = _running.set(self)
        try:
            return send()
        finally:
            _running.reset(token)

    def begin_writing(self) -> bool:
        """Notes that the message is about to be written. False if the attempt was abandoned first."""
        with self._lock:
            if in_time := not self.done():
                self.has_written = True
            return in_time

    def finish(self, outcome: SendOutcome) -> bool:
        """Sets the result. False if the attempt was abandoned first."""
        with self._lock:
            if in_time := not self.done():
                self.set_result(outcome)
            return in_time

    def abandon(self) -> None:
        with self._lock:
            if not self.done():
                self.set_result(_NO_ANSWER if self.has_written else _NOT_WRITTEN)


def no_steps(result: T) -> Steps[T]:
    yield from ()
    return result


def run_steps(steps: Steps[T]) -> T:
    """Takes all the steps, waiting wherever they do."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: T = end.value
        return result


def may_write() -> bool:
    """Whether the running attempt is still wanted. Ask it just before writing the message itself."""
    attempt = _running.get(None)
    return attempt is None or attempt.begin_writing()
