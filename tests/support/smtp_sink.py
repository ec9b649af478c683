"""A small, fast mail server on loopback, for tests and benchmarks.

with SmtpSink() as sink:             # SMTP_URL=sink.url
    sink.wait_for(3)                 # then sink.received, each with .to, .at, .data and .parsed
    sink.replies["a@example.com"] = "550 5.1.1 No such user"    # to RCPT
    sink.refusals["MAIL"] = "421 Not now"                       # to every AUTH, MAIL, RCPT or "."
    sink.after_dot = lambda mail: SILENCE                       # or DROP, a reply, or None for 250
    sink.drop_connections()
"""

import asyncio
import threading
import time
from base64 import b64decode
from dataclasses import dataclass
from email import message_from_bytes, policy
from functools import cached_property

# The message is kept, and the client is never told.
SILENCE, DROP = "silence", "drop"


@dataclass
class Mail:
    sender: str
    to: str
    data: bytes
    at: float  # time.time()

    @cached_property
    def parsed(self):
        return message_from_bytes(self.data, policy=policy.default)

    @property
    def subject(self):
        return str(self.parsed["Subject"])

    @property
    def text(self):
        return self.parsed.get_body(["plain"]).get_content().replace("\r\n", "\n")

    @property
    def html(self):
        return self.parsed.get_body(["html"]).get_content()


class SmtpSink:
    def __init__(self, port=0, *, pipelining=True, login=None):
        self.port, self.pipelining, self.login = port, pipelining, login
        self.received, self.replies, self.after_dot = [], {}, lambda mail: None
        self.refusals, self.most_per_connection = {}, None
        self.connections, self.open = 0, set()

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        listening = self._loop.create_server(lambda: _Conversation(self), "127.0.0.1", self.port)
        self._server = asyncio.run_coroutine_threadsafe(listening, self._loop).result()
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._server.close)
        self.drop_connections()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def url(self):
        return f"smtp://127.0.0.1:{self.port}"

    def wait_for(self, count, timeout=60):
        deadline = time.monotonic() + timeout
        while len(self.received) < count:
            assert time.monotonic() < deadline, f"{len(self.received)} of {count} emails arrived."
            time.sleep(0.01)
        return self.received

    def drop_connections(self):
        async def drop():
            for transport in list(self.open):
                transport.abort()
            await asyncio.sleep(0)

        asyncio.run_coroutine_threadsafe(drop(), self._loop).result()


class _Conversation(asyncio.BufferedProtocol):
    def __init__(self, sink):
        self.sink, self.buffer, self.in_data = sink, b"", False
        self.sender = self.to = None
        self.taken, self.inbox = 0, memoryview(bytearray(2**16))
        self.signed_in = not sink.login

    def connection_made(self, transport):
        self.transport = transport
        self.sink.connections += 1
        self.sink.open.add(transport)
        transport.write(b"220 sink\r\n")

    def connection_lost(self, error):
        self.sink.open.discard(self.transport)

    def get_buffer(self, size):
        return self.inbox

    def buffer_updated(self, size):
        self.buffer += self.inbox[:size]
        replies = []
        while True:
            piece, is_whole, rest = self.buffer.partition(b"\r\n.\r\n" if self.in_data else b"\r\n")
            if not is_whole:
                break
            self.buffer = rest
            reply = self.take(piece) if self.in_data else self.answer(piece.decode())
            if reply == DROP:
                self.transport.abort()
                return
            if reply != SILENCE:
                replies.append(f"{reply}\r\n")
        self.transport.write("".join(replies).encode())

    def take(self, data):
        mail = Mail(self.sender, self.to, data.replace(b"\r\n..", b"\r\n.") + b"\r\n", time.time())
        self.in_data, self.to = False, None
        self.taken += 1
        reply = self.sink.refusals.get(".") or self.sink.after_dot(mail) or "250 Kept"
        if reply[0] not in "45":
            self.sink.received.append(mail)
        return reply

    def answer(self, line):
        address = line.partition("<")[2].partition(">")[0]
        if refusal := self.sink.refusals.get(line[:4].upper()):
            return refusal
        match line[:4].upper():
            case "EHLO":
                return "250-sink\r\n" + "250-PIPELINING\r\n" * self.sink.pipelining + "250 AUTH PLAIN"
            case "AUTH":
                self.signed_in = tuple(b64decode(line.split()[2]).decode().split("\0")[1:]) == self.sink.login
                return "235 Welcome" if self.signed_in else "535 5.7.8 Bad credentials"
            case "MAIL" if self.taken == self.sink.most_per_connection:
                return "421 4.7.0 Closing"
            case "MAIL":
                self.sender = address
                return "250 OK" if self.signed_in else "530 5.7.0 Authentication required"
            case "RCPT":
                self.to = None if address in self.sink.replies else address
                return self.sink.replies.get(address, "250 OK")
            case "DATA":
                self.in_data = bool(self.to)
                return "354 Go on" if self.to else "554 No recipients"
            case "QUIT":
                return "221 Bye"
        return "250 OK"
