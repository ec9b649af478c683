"""Stands in for Twilio and SendGrid at volume: it answers late, limits its callers, and reports afterwards.

with SlowProvider(0.3, most_at_once=100) as provider:    # TWILIO_URL and SENDGRID_URL are provider.url
    connect(session, "twilio")                           # with the installation's SECRET_KEY
    provider.accepted                                    # each with .to, .message_id and .at
    provider.report(client.post, studio_id)              # calls back about those that it has not yet
    provider.answering.clear()                           # it takes messages, but answers only once this is set
"""

import threading
import time
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit
from uuid import UUID

from tests.support.provider_server import ProviderServer, Request, signed_by_sendgrid, signed_by_twilio


class Accepted(NamedTuple):
    to: str
    message_id: UUID | None  # None for a text without a callback
    at: float  # time.time()
    callback: str | None = None  # a text's


class SlowProvider(ProviderServer):
    request_queue_size = 512

    def __init__(self, seconds=0.3, most_at_once=None):
        super().__init__()
        keeps_alive = {"protocol_version": "HTTP/1.1", "wbufsize": -1, "do_POST": _post}
        self.RequestHandlerClass = type("Handler", (self.RequestHandlerClass,), keeps_alive)
        self.seconds, self.most_at_once = seconds, most_at_once
        self.accepted, self.reported = [], set()
        self.at_once = self.peak = self.throttled = self.connections = 0
        self.lock, self.answering = threading.Lock(), threading.Event()
        self.answering.set()

    def __exit__(self, *_):
        self.answering.set()
        super().__exit__()

    def process_request(self, *arguments):
        self.connections += 1
        super().process_request(*arguments)

    def handle_error(self, *_):
        """A worker that is killed drops its connections."""

    def report(self, post, studio_id):
        """Reports deliveries, to an installation of which `post(path, data=, headers=)` makes a request.

        Every email goes to this one studio's hook, which ignores those of others. So with several studios,
        give a list of their ids. What is not acknowledged is reported again by the next call.
        """
        waiting = [(number, one) for number, one in enumerate(self.accepted) if number not in self.reported]
        for number, text in waiting:
            if text.callback:
                form = {"MessageSid": f"SM{number}", "MessageStatus": "delivered"}
                path = urlsplit(text.callback)._replace(scheme="", netloc="").geturl()
                if post(path, **signed_by_twilio(text.callback, form)).status_code == 204:
                    self.reported.add(number)
        emails = [(number, one) for number, one in waiting if "@" in one.to]
        for start in range(0, len(emails), 500):
            part = dict(emails[start : start + 500])
            signed = signed_by_sendgrid([_delivery(number, email) for number, email in part.items()])
            studio_ids = studio_id if isinstance(studio_id, list) else [studio_id]
            if all(post(f"/hooks/sendgrid/{one}", **signed).status_code < 300 for one in studio_ids):
                self.reported.update(part)


def _delivery(number, email):
    ids = {"sg_event_id": f"event{number}", "regulars_message": str(email.message_id)}
    return {"event": "delivered", "email": email.to, "timestamp": int(email.at), **ids}


def _read(data):
    if "personalizations" in data:
        [own] = data["personalizations"]
        return Accepted(own["to"][0]["email"], UUID(own["custom_args"]["regulars_message"]), time.time())
    callback = data.get("StatusCallback", "").partition("#")[0] or None
    message_id = callback and UUID(parse_qs(urlsplit(callback).query)["message"][0])
    return Accepted(data["To"], message_id, time.time(), callback)


def _post(handler):
    server, length = handler.server, int(handler.headers["Content-Length"])
    if len(body := handler.rfile.read(length)) < length:
        return
    message = _read(Request(handler.path, {}, body).data)
    with server.lock:
        if is_throttled := server.at_once == server.most_at_once:
            server.throttled += 1
        else:
            number, server.at_once = len(server.accepted), server.at_once + 1
            server.peak = max(server.peak, server.at_once)
            server.accepted.append(message)
    if is_throttled:
        handler.answer(429, {"code": 20429, "message": "Too Many Requests"}, {})
        return
    time.sleep(server.seconds)
    server.answering.wait()
    with server.lock:
        server.at_once -= 1
    with suppress(OSError):
        if "@" in message.to:
            handler.answer(202, None, {"X-Message-Id": f"sg{number}"})
        else:
            handler.answer(201, {"sid": f"SM{number}", "status": "queued"}, {})
