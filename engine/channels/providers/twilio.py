"""Texts through Twilio, its status callbacks, and members' replies.

Twilio accepts a text from an unregistered number, and only says later that it was not delivered. So until an
account is known to deliver, a sender waits for each text's report, and treats the account's fault as a refusal.
"""

import hmac
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from time import monotonic, sleep
from typing import Annotated, Literal
from urllib.parse import parse_qsl, quote, urlsplit
from uuid import UUID, uuid4

import httpx
from pydantic import Field, ValidationInfo, field_validator

from engine.channels import twilio_errors as errors
from engine.channels.awaited_reports import (
    UNHEARD,
    FinalReport,
    account_delivers,
    decide,
    note_delivering,
    note_failing,
    verdict_on,
)
from engine.channels.providers import http
from engine.channels.providers.base import Provider, SendOutcome
from engine.channels.providers.hosts import links_reach
from engine.channels.providers.inputs import ApiSecret, matching
from engine.channels.reports import (
    Callback,
    DeliveryReport,
    IncomingText,
    ProviderUnreachable,
    Topic,
    is_abroad,
    text_in,
    uuid_in,
)
from engine.channels.sms import SMS
from engine.content.layout import OutgoingMessage
from engine.content.links import callback_url
from engine.core import printable, values
from engine.core.input_limits import check_form_size
from engine.core.settings import settings

_LONGEST_VALIDITY = 36_000
# How long a sender waits for a report: on a test, from an account not heard of lately, and from one that failed.
TEST_SECONDS, UNPROVEN_SECONDS, FAILING_SECONDS = 4.0, 1.5, 15.0
_CHECK_SECONDS, _LOOK_UP_SECONDS = 0.05, 0.7
_TOPICS: dict[str, Topic] = {
    **dict.fromkeys(("accepted", "queued", "sending", "sent"), "accepted"),
    **dict.fromkeys(("delivered", "read"), "delivered"),
    **dict.fromkeys(("undelivered", "failed"), "undelivered"),
}
# Twilio sends at most ten attachments, and redirects their addresses to these stores.
_MOST_ATTACHMENTS, _MOST_REDIRECTS, _DOWNLOAD_SECONDS = 10, 3, 20
_MEDIA_STORE = re.compile(r"([\w-]+\.)+(twiliocdn|twilio)\.com|s3[\w-]*\.amazonaws\.com")
_ENFORCED = dict[str, Literal["stop", "start"]](STOP="stop", START="start")
_ACCOUNT_SID = matching("AC[0-9a-fA-F]{32}", "This is AC followed by 32 letters and digits.")


class Twilio(Provider):
    kind, channel, title = "twilio", SMS, "Twilio"
    api_names = {"secret": "auth_token", "sender": "from"}
    destination = ("account_sid",)
    callback_help = (
        "In Twilio, open your number or Messaging Service, and set this as the webhook for incoming messages. "
        "That is how Regulars hears of replies and opt-outs."
    )
    confirms_tests = True
    reply_answer = '<?xml version="1.0" encoding="UTF-8"?><Response></Response>'

    account_sid: Annotated[str, _ACCOUNT_SID] = Field(title="Account SID")
    secret: ApiSecret = Field(title="Auth token")
    sender: str = Field(
        title="Send from", description="Your Twilio number, or the SID of a Messaging Service."
    )

    @field_validator("sender")
    @classmethod
    def _service_short_code_or_number(cls, text: str, info: ValidationInfo) -> str:
        assert info.context
        return (
            text
            if re.fullmatch("MG[0-9a-fA-F]{32}|[0-9]{5,6}", text)
            else values.phone(text, info.context.country)
        )

    @property
    def summary(self) -> str:
        return f"Twilio, from {self.sender}"

    @property
    def _account(self) -> str:
        return f"{self.account_sid}:{self.sender}"

    @property
    def _messages_url(self) -> str:
        return f"{settings().twilio_url}/2010-04-01/Accounts/{self.account_sid}/Messages"

    def send(self, message: OutgoingMessage) -> SendOutcome:
        studio_id = message.definitions.studio.id
        if not message.member_id:
            return self._send_test(message)
        if delivers := account_delivers(studio_id, self._account):
            return self._post(message, f"message={message.id}")
        ticket, heard = uuid4().hex, None
        outcome = self._post(message, f"message={message.id}&attempt={ticket}")
        if outcome.provider_id:
            seconds = UNPROVEN_SECONDS if delivers is None else FAILING_SECONDS
            heard = self._await(studio_id, ticket, outcome.provider_id, seconds, patient=delivers is False)
        verdict = decide(studio_id, ticket, heard or UNHEARD)
        if _is_accounts_fault(verdict):
            outcome = _refusal(verdict.code, verdict.said, message)
            if outcome.kind == "blocked":
                note_failing(studio_id, self._account)
        elif outcome.kind == "sent" and not _goes_abroad(message):
            note_delivering(studio_id, self._account, unless_failing=delivers is None)
        return outcome

    def will_report(self, studio_id: UUID) -> bool:
        """Not until the account is known to deliver, as reports then go to the sender that waits for them."""
        return _can_call_back() and bool(account_delivers(studio_id, self._account))

    def _send_test(self, message: OutgoingMessage) -> SendOutcome:
        """A test is sent only once it is delivered. While its report is to come, it is unknown, with its SID."""
        outcome = self._post(message, "test=1")
        if not (sid := outcome.provider_id):
            return outcome
        studio_id = message.definitions.studio.id
        return self._test_outcome(
            studio_id, sid, self._await(studio_id, sid, sid, TEST_SECONDS, patient=True)
        )

    def follow_test(self, studio_id: UUID, sid: str) -> SendOutcome:
        verdict = verdict_on(studio_id, sid)
        with suppress(httpx.HTTPError):
            verdict = verdict or self._look_up(sid)
        return self._test_outcome(studio_id, sid, verdict)

    def _test_outcome(self, studio_id: UUID, sid: str, verdict: FinalReport | None) -> SendOutcome:
        if verdict is None:
            return SendOutcome("unknown", "Twilio took the test, but has not yet said that it arrived.", sid)
        if _is_accounts_fault(verdict):
            note_failing(studio_id, self._account)
        if verdict.kind == "undelivered":
            return SendOutcome("refused", f"The test was not delivered. {errors.explain(*verdict[1:])}")
        note_delivering(studio_id, self._account)
        return SendOutcome("sent", provider_id=sid)

    def _post(self, message: OutgoingMessage, query: str) -> SendOutcome:
        form = {
            "To": message.address,
            "MessagingServiceSid" if self.sender.startswith("MG") else "From": self.sender,
            "Body": message.body.text,
            "ValidityPeriod": str(message.seconds_of_use(_LONGEST_VALIDITY)),
        }
        if _can_call_back():
            callback = callback_url(self.kind, message.definitions.studio.id)
            form["StatusCallback"] = f"{callback}?{query}#rc=3&rp=ct,rt,5xx"
        read, auth = partial(_read_answer, message=message), (self.account_sid, self.secret)
        return http.call(
            "Twilio", f"{self._messages_url}.json", read, read_401=_read_401, data=form, auth=auth
        )

    def _await(
        self, studio_id: UUID, ticket: str, sid: str, seconds: float, *, patient: bool
    ) -> FinalReport | None:
        """Waits for a callback, and asks Twilio meanwhile. If asking fails, only the `patient` wait on."""
        deadline, next_look = monotonic() + seconds, 0.0
        while not (verdict := verdict_on(studio_id, ticket)) and monotonic() < deadline:
            if monotonic() >= next_look:
                try:
                    if verdict := self._look_up(sid):
                        break
                except httpx.HTTPError:
                    if not (patient and _can_call_back()):
                        break
                next_look = monotonic() + _LOOK_UP_SECONDS
            sleep(_CHECK_SECONDS)
        return verdict

    def _look_up(self, sid: str) -> FinalReport | None:
        url = f"{self._messages_url}/{quote(sid, safe='')}.json"
        body = http.json_of(_client().get(url, auth=(self.account_sid, self.secret)).raise_for_status())
        return _verdict(*(text_in(body, name) for name in ("status", "error_code", "error_message")))

    def is_genuine(self, callback: Callback) -> bool:
        signature = callback.headers.get("x-twilio-signature", "")
        fields = "".join(name + value for name, value in sorted(set(_form_of(callback))))
        # From the settings, since a proxy changes the address that the request shows.
        parts = urlsplit(callback_url(self.kind, callback.studio_id))._replace(query=callback.query)
        host = parts.netloc.rpartition(":")[0] if parts.port else parts.netloc
        port = parts.port or (443 if parts.scheme == "https" else 80)
        for netloc in (host, f"{host}:{port}"):
            signed = parts._replace(netloc=netloc).geturl() + fields
            expected = b64encode(hmac.digest(self.secret.encode(), signed.encode(), "sha1"))
            if hmac.compare_digest(expected, signature.encode()):
                return True
        return False

    def read_callback(self, callback: Callback) -> Iterator[DeliveryReport | IncomingText]:
        """Reads the status of the text that the query names, or else a member's reply."""
        query, form = dict(parse_qsl(callback.query, keep_blank_values=True)), dict(_form_of(callback))
        if "message" in query or "test" in query:
            yield from self._read_status(callback.studio_id, query, form)
        elif text_in(form, "From") and text_in(form, "MessageStatus") in ("", "received"):
            pictures = text_in(form, "NumMedia")
            yield IncomingText(
                text_in(form, "From"),
                printable(form.get("Body", ""), values.MAX_TEXT),
                text_in(form, "MessageSid") or None,
                _ENFORCED.get(text_in(form, "OptOutType").upper()),
                int(pictures[:3]) if pictures.isdecimal() else 0,
                tuple(
                    url
                    for number in range(_MOST_ATTACHMENTS)
                    if (url := text_in(form, f"MediaUrl{number}"))
                    and text_in(form, f"MediaContentType{number}").startswith("image/")
                ),
            )

    def fetch_attachment(self, url: str, most_bytes: int) -> bytes | None:
        """Asks only Twilio and its stores, and shows the credentials only to Twilio's API."""
        deadline = monotonic() + _DOWNLOAD_SECONDS
        try:
            for _ in range(_MOST_REDIRECTS + 1):
                if not is_twilios(url):
                    break
                auth = (self.account_sid, self.secret) if _is_api(url) else None
                with _client().stream("GET", url, auth=auth, timeout=_DOWNLOAD_SECONDS / 2) as response:
                    if not response.next_request:
                        return _read_at_most(response.raise_for_status(), most_bytes, deadline)
                    url = str(response.next_request.url)
        except httpx.HTTPError as error:
            raise ProviderUnreachable(type(error).__name__) from None
        except httpx.InvalidURL:
            pass
        return None

    def _read_status(
        self, studio_id: UUID, query: dict[str, str], form: dict[str, str]
    ) -> Iterator[DeliveryReport]:
        sid, status, code = (text_in(form, name) for name in ("MessageSid", "MessageStatus", "ErrorCode"))
        verdict = _verdict(status, code, text_in(form, "ErrorMessage"))
        if ticket := sid if "test" in query else query.get("attempt"):
            standing = decide(studio_id, ticket, verdict) if verdict else verdict_on(studio_id, ticket)
            # Its sender is still waiting, or has put the text back in the outbox.
            if "test" in query or standing is None or _is_accounts_fault(standing):
                return
        if topic := "stopped" if code == errors.OPTED_OUT else _TOPICS.get(status):
            reason = errors.explain(code, text_in(form, "ErrorMessage")) if code else None
            failing = self._account if verdict and _is_accounts_fault(verdict) else None
            message_id, report_id = uuid_in(query, "message"), f"twilio:{sid}"
            yield DeliveryReport(
                topic, message_id, sid, report_id=report_id, reason=reason, failing_account=failing
            )


def is_twilios(url: str) -> bool:
    address = httpx.URL(url)
    is_store = address.scheme == "https" and not address.port and _MEDIA_STORE.fullmatch(address.host)
    return _is_api(url) or bool(is_store)


def _is_api(url: str) -> bool:
    return url.startswith(f"{settings().twilio_url.rstrip('/')}/")


def _read_at_most(response: httpx.Response, most_bytes: int, deadline: float) -> bytes | None:
    data = bytearray()
    for chunk in response.iter_bytes():
        data += chunk
        if len(data) > most_bytes:
            return None
        if monotonic() > deadline:
            raise ProviderUnreachable("The download was too slow.")
    return bytes(data)


def _can_call_back() -> bool:
    """Twilio refuses the whole message over a callback address that it cannot use."""
    host = urlsplit(settings().public_url).netloc
    return links_reach(urlsplit(settings().twilio_url).hostname) and "_" not in host


def _form_of(callback: Callback) -> list[tuple[str, str]]:
    check_form_size(callback.body)
    return parse_qsl(callback.body.decode(errors="replace"), keep_blank_values=True)


def _verdict(status: str, code: str, said: str) -> FinalReport | None:
    topic = _TOPICS.get(status)
    return FinalReport(topic, code, said) if topic == "delivered" or topic == "undelivered" else None


def _is_accounts_fault(verdict: FinalReport) -> bool:
    return verdict.kind == "undelivered" and verdict.code in errors.OF_THE_ACCOUNT


def _goes_abroad(message: OutgoingMessage) -> bool:
    return is_abroad(message.address, message.definitions.studio.country)


def _read_answer(response: httpx.Response, message: OutgoingMessage) -> SendOutcome:
    body = http.json_of(response)
    if response.is_success:
        return SendOutcome("sent", provider_id=text_in(body, "sid") or None)
    outcome = _refusal(
        text_in(body, "code"), text_in(body, "message") or f"error {response.status_code}", message
    )
    is_forbidden = response.status_code == 403 and outcome.kind == "refused"
    return replace(outcome, kind="misconfigured") if is_forbidden else outcome


def _read_401(response: httpx.Response) -> SendOutcome | None:
    """A suspended account gets a 401 too, and only Twilio's words tell it from a wrong token."""
    said = text_in(http.json_of(response), "message")
    return SendOutcome("misconfigured", f"Twilio refused the credentials: {said}") if said else None


def _refusal(code: str, said: str, message: OutgoingMessage) -> SendOutcome:
    if code == errors.OPTED_OUT:
        return SendOutcome("skipped", "no_consent", recipient="stopped")
    if code in errors.BY_COUNTRY and message.member_id and _goes_abroad(message):
        return SendOutcome("skipped", "country_blocked")
    if code in errors.OF_THE_ACCOUNT:
        return SendOutcome("blocked", errors.explain(code, said))
    if code == errors.QUEUE_FULL:
        return SendOutcome("unavailable", errors.explain(code, said), wait=60)
    return SendOutcome("refused", f"Twilio refused the text: {said}")


@cache
def _client() -> httpx.Client:
    return httpx.Client(headers={"User-Agent": "Regulars"}, timeout=2)
