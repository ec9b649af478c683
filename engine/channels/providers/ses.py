"""Email through Amazon SES's API, with the account's quota, and its notices through SNS."""

import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import replace
from email.utils import formataddr
from typing import Annotated
from urllib.parse import quote, urlsplit
from uuid import UUID

import httpx
import msgspec
from pydantic import Field

from engine.channels.email import EMAIL
from engine.channels.providers import http, sns
from engine.channels.providers.base import Provider, Quota, SendOutcome
from engine.channels.providers.domain_setup import DomainSetup
from engine.channels.providers.hosts import links_reach
from engine.channels.providers.inputs import ApiSecret, FromAddress, FromName, InputHints, matching
from engine.channels.providers.mime import IMPOSSIBLE_DOMAIN, ascii_domain, serialise
from engine.channels.providers.ses_notices import MESSAGE_TAG, reports_in
from engine.channels.reports import Callback, DeliveryReport, object_in, text_in
from engine.content.layout import OutgoingMessage, compose
from engine.core import Conflict, NotFound
from engine.core.settings import settings
from engine.models import Json

_NAME = "Amazon SES"
_ACCOUNT_STOPPED = ("AccountSuspendedException", "SendingPausedException")
_WRONG_SETTINGS = ("MailFromDomainNotVerifiedException", "NotFoundException")


class AmazonSes(Provider):
    kind, channel, title = "ses", EMAIL, _NAME
    destination = ("access_key_id",)
    api_names = {"secret": "secret_access_key", "from_address": "from"}
    has_quota = True
    callback_help = (
        "In SNS, create a standard topic and save its ARN in the form above. Then subscribe this address to it "
        "over HTTPS, with raw message delivery off; Regulars confirms the subscription. In SES, have your "
        "configuration set publish deliveries, hard bounces, complaints and rejects to the topic."
    )

    region: Annotated[
        str,
        matching(sns.REGION, "Enter the region’s code, such as us-east-1."),
        InputHints(placeholder="us-east-1"),
    ] = Field(title="Region", description="The one in which you verified your domain.")
    access_key_id: Annotated[
        str, matching(r"\w{1,128}", "Copy the key’s ID from IAM. It starts with AKIA.")
    ] = Field(
        title="Access key ID",
        description="An IAM key, not SMTP credentials. Allow it ses:SendEmail, ses:SendRawEmail, "
        "ses:GetAccount and ses:GetEmailIdentity.",
    )
    secret: Annotated[ApiSecret, InputHints(beside_previous=True)] = Field(title="Secret access key")
    from_address: FromAddress
    from_name: FromName = None
    configuration_set: Annotated[
        str | None, matching(r"[A-Za-z0-9_-]{1,64}", "Enter the set’s name, as SES shows it.")
    ] = Field(
        None,
        title="Configuration set",
        description="Name it even if it is your domain’s default, and a large campaign can go faster.",
    )
    topic_arn: Annotated[
        str | None,
        matching(sns.TOPIC_ARN, "Copy the topic’s ARN, such as arn:aws:sns:us-east-1:123456789012:regulars."),
    ] = Field(
        None, title="SNS topic ARN", description="Without it, Regulars hears of no bounces or complaints."
    )
    per_day: Annotated[int | None, Field(ge=1, le=100_000_000)] = Field(
        None,
        title="Most messages in 24 hours",
        description="Regulars reads your quota from Amazon. Enter less if something else sends from this account.",
    )

    @property
    def summary(self) -> str:
        return f"{_NAME} in {self.region}, from {self.from_address}"

    @property
    def warning(self) -> str | None:
        unset = "No SNS topic is set, so bounces and complaints go unheard. Amazon stops accounts that ignore them."
        return None if self.topic_arn else unset

    @property
    def mail_host(self) -> str | None:
        return urlsplit(self._address("")).hostname

    def send(self, message: OutgoingMessage) -> SendOutcome:
        studio = message.definitions.studio
        try:
            sender, to, reply_to = map(
                ascii_domain, (self.from_address, message.address, studio.reply_to or "")
            )
        except UnicodeError:
            return IMPOSSIBLE_DOMAIN
        if not (sender + to).isascii():
            return SendOutcome("refused", f"{_NAME} cannot take addresses with accents or other alphabets.")
        email = compose(message, tracked=bool(message.member_id) and links_reach(self.mail_host))
        name = message.from_name(self.from_name)
        data = serialise(email, message.id, name, sender, to, reply_to)
        body = msgspec.json.encode(
            {
                "FromEmailAddress": formataddr((name, sender)),  # SES puts it in place of the From header
                "Destination": {"ToAddresses": [to]},
                "Content": {"Raw": {"Data": b64encode(data).decode()}},
                "EmailTags": [{"Name": MESSAGE_TAG, "Value": str(message.id)}],
                **({"ConfigurationSetName": self.configuration_set} if self.configuration_set else {}),
            }
        )
        url = self._address("/v2/email/outbound-emails")
        return http.call(
            _NAME,
            url,
            _read_answer,
            read_4xx=lambda response: _read_refusal(response, sender),
            content=body,
            headers=self._signed("POST", url, body),
        )

    def will_report(self, studio_id: UUID) -> bool:
        """Only a configuration set's notices carry the tag that names a message."""
        return bool(self.topic_arn and self.configuration_set) and links_reach(self.mail_host)

    def read_quota(self) -> Quota:
        account = self._get("/v2/email/account")
        limits = object_in(account, "SendQuota")
        try:
            per_day, per_second = float(limits["Max24HourSend"]), float(limits["MaxSendRate"])
        except (KeyError, TypeError, ValueError):
            raise Conflict(f"{_NAME} named no quota.") from None
        warning = None
        if account.get("SendingEnabled") is False:
            warning = "Amazon has turned off sending for this account. Its SES console says why."
        elif account.get("ProductionAccessEnabled") is False:
            warning = (
                "This account is in SES’s sandbox, so only addresses that you have verified get email. "
                "Request production access in its console."
            )
        per_minute = int(per_second * 60)
        # A limit of -1 is none.
        return Quota(int(per_day) if per_day >= 1 else None, per_minute if per_minute >= 1 else None, warning)

    def domain_setup(self, domain: str) -> DomainSetup:
        """Asks SES for the keys and the MAIL FROM domain of the sender's domain, or of one above it."""
        setup, labels = DomainSetup(_NAME, sends_from_own_domain=False), domain.split(".")
        for name in (".".join(labels[start:]) for start in range(len(labels) - 1)):
            try:
                identity = self._get(f"/v2/email/identities/{quote(name, safe='')}")
            except NotFound:
                continue
            except Conflict as error:
                return replace(
                    setup, dkim_advice=f"Regulars could not ask Amazon for your keys’ names. {error}"
                )
            dkim, mail_from = object_in(identity, "DkimAttributes"), object_in(identity, "MailFromAttributes")
            if bounce_domain := text_in(mail_from, "MailFromDomain"):
                setup = replace(
                    setup, sends_from_own_domain=True, spf_domain=bounce_domain, spf_include="amazonses.com"
                )
            if not dkim.get("SigningEnabled"):
                return replace(setup, dkim_fault=f"Signing is turned off for {name}. Turn on DKIM in SES.")
            advice = f"Add the records that SES shows for {name}, under Identities."
            selectors = tuple(map(str, dkim.get("Tokens") or ()))
            return replace(
                setup, dkim_domain=name, selectors=selectors, knows_selectors=True, dkim_advice=advice
            )
        return replace(
            setup, dkim_fault=f"{domain} is not an identity in {self.region}. Add the domain in SES."
        )

    def is_genuine(self, callback: Callback) -> bool:
        return sns.is_genuine(callback, self.topic_arn)

    def read_callback(self, callback: Callback) -> Iterator[DeliveryReport]:
        [notice] = callback.json_objects()
        if notice["Type"] == "SubscriptionConfirmation":
            sns.confirm_subscription(notice)
        elif notice["Type"] == "Notification":
            yield from reports_in(notice)

    def _address(self, path: str) -> str:
        return (settings().ses_url or f"https://email.{self.region}.amazonaws.com").rstrip("/") + path

    def _get(self, path: str) -> Json:
        """Raises NotFound, or Conflict with a sentence."""
        url = self._address(path)
        try:
            response = http.get(url, self._signed("GET", url, b""))
        except httpx.RequestError:
            raise Conflict(f"Could not reach {_NAME}.") from None
        if not response.is_success:
            raise (NotFound if response.status_code == 404 else Conflict)(
                f"{_NAME} says: {_error_in(response)[1]}"
            )
        return http.json_of(response)

    def _signed(self, method: str, url: str, body: bytes) -> dict[str, str]:
        """The headers of a request, by Signature Version 4. botocore's own client would retry, and so send twice."""
        # Imported here, since it takes a fifth of a second that most installations need not spend.
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        request = AWSRequest(method, url, {"Content-Type": "application/json"}, body)
        SigV4Auth(Credentials(self.access_key_id, self.secret), "ses", self.region).add_auth(request)
        return dict(request.headers)


def _error_in(response: httpx.Response) -> tuple[str, str]:
    """The error's code and words. A refused signature's words go on to quote the whole request, which is cut."""
    body = http.json_of(response)
    code = response.headers.get("x-amzn-ErrorType") or text_in(body, "__type") or text_in(body, "code")
    said = text_in(body, "message") or text_in(body, "Message") or f"error {response.status_code}"
    return code.partition(":")[0].rpartition("#")[2], said.partition(" The Canonical String")[0]


def _read_answer(response: httpx.Response) -> SendOutcome:
    return SendOutcome("sent", provider_id=text_in(http.json_of(response), "MessageId") or None)


def _read_refusal(response: httpx.Response, sender: str) -> SendOutcome:
    (code, said), status = _error_in(response), response.status_code
    if re.search(r"(?i)quota exceeded", said) or code in (*_ACCOUNT_STOPPED, "LimitExceededException"):
        return SendOutcome("blocked", f"{_NAME} is taking no email from this account: {said}")
    if status == 429 or code.startswith("Throttling"):
        wait = http.seconds_asked(response.headers.get("Retry-After"))
        return SendOutcome("unavailable", f"{_NAME} asked us to slow down.", wait=max(wait, 1))
    if status in (401, 403):
        return SendOutcome("misconfigured", f"{_NAME} refused the access key: {said}")
    if status == 404 or code in _WRONG_SETTINGS:
        return SendOutcome("misconfigured", f"{_NAME} does not accept these settings: {said}")
    if "not verified" in said and sender.lower() in re.split(r"[\s,<>]+", said.lower().rstrip(".")):
        return SendOutcome("misconfigured", f"{_NAME} does not accept mail from this sender: {said}")
    sandbox = " An account in the sandbox reaches only verified addresses." if "not verified" in said else ""
    return SendOutcome("refused", f"{_NAME} refused the email: {said}{sandbox}")
