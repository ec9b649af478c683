"""Amazon SES and SNS, against a local server that answers as they do."""

import hmac
import json
from base64 import b64decode, b64encode
from datetime import timedelta
from email import message_from_bytes, policy
from hashlib import sha256
from uuid import uuid4

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA1, SHA256
from cryptography.hazmat.primitives.serialization import Encoding

from engine.channels.providers import sns
from engine.core import utcnow
from engine.delivery.delivery_status import delivery_status_of
from engine.delivery.routes import route_of, sending_alerts
from engine.models import Event, Message, Suppression
from engine.services.quotas import refresh_quotas
from tests.support.outbox import advance, deliver, every, later, member, members, start
from tests.support.provider_server import OPTIONS, SECRET, connect

TOPIC, CERTIFICATE = OPTIONS["ses"]["topic_arn"], "/SimpleNotificationService-1.pem"
BOUNCE = {"bounceType": "Permanent", "bouncedRecipients": [{"diagnosticCode": "550 5.1.1 user unknown"}]}


@pytest.fixture(autouse=True)
def _connected(no_ses_left, session, studio, provider):
    connect(session, "ses")


@pytest.fixture(scope="module")
def signer():
    key, name = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=sns.example")
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, utcnow(), utcnow() + timedelta(1))
    return key, draft.sign(key, SHA256()).public_bytes(Encoding.PEM)


@pytest.fixture
def notify(session, studio, provider, visitor, signer):
    """Posts a signed notice, with `tampered` changed after signing, and returns the status."""
    provider.pages[CERTIFICATE] = 200, signer[1]
    sns._signing_key.cache_clear()

    def notify(message, version="2", tampered=(), **fields):
        text = message if isinstance(message, str) else json.dumps(message)
        notice = {
            "Type": "Notification",
            "MessageId": str(uuid4()),
            "TopicArn": TOPIC,
            "Message": text,
        } | fields
        signed = "".join(f"{name}\n{notice[name]}\n" for name in sorted(notice)).encode()
        signature = signer[0].sign(signed, padding.PKCS1v15(), SHA256() if version == "2" else SHA1())
        notice |= {"Signature": b64encode(signature).decode(), "SignatureVersion": version}
        notice |= {"SigningCertURL": provider.url + CERTIFICATE, **dict(tampered)}
        status = visitor.post(
            f"/hooks/ses/{studio.id}", data=json.dumps(notice), content_type="text/plain"
        ).status_code
        advance(session)
        return status

    return notify


def send_one(session):
    start(session)
    [message] = deliver(session)
    return message


def event(kind, message, details=None):
    mail = {"messageId": "another", "tags": {"regulars_message": [str(message.id)]}}
    return {"eventType": kind, "mail": mail, kind.lower(): details or {}}


def signature_of(request):
    """Signature Version 4, worked out without botocore."""
    headers = {name.lower(): value for name, value in request.headers.items()}
    names, moment = ["content-type", "host", "x-amz-date"], headers["x-amz-date"]
    lines = ["POST", request.path, "", *(f"{name}:{headers[name]}" for name in names), "", ";".join(names)]
    canonical = "\n".join([*lines, sha256(request.body).hexdigest()])
    scope, key = [moment[:8], "eu-west-1", "ses", "aws4_request"], f"AWS4{SECRET}".encode()
    text = "\n".join(["AWS4-HMAC-SHA256", moment, "/".join(scope), sha256(canonical.encode()).hexdigest()])
    for part in (*scope, text):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def test_an_email_goes_signed_tagged_and_with_one_click_unsubscribe(session, provider):
    message = send_one(session)
    assert (message.status, message.provider, message.provider_id) == ("sent", "ses", "ses-1")
    [request] = provider.requests
    assert request.headers["Authorization"].endswith(f"Signature={signature_of(request)}")
    email = message_from_bytes(b64decode(request.data["Content"]["Raw"]["Data"]), policy=policy.default)
    assert request.data["FromEmailAddress"] == email["From"] == "Lotus Yoga <hello@lotus.example>"
    assert request.data["Destination"] == {"ToAddresses": ["ana@example.com"]}
    assert request.data["EmailTags"] == [{"Name": "regulars_message", "Value": str(message.id)}]
    assert email["List-Unsubscribe-Post"] and "/m/open/" in email.get_body(["html"]).get_content()


def test_a_notice_settles_an_email_whose_answer_was_lost(session, provider, notify):
    provider.answers = [(500, {}, {})]
    message = send_one(session)
    assert (message.status, message.provider_id) == ("unknown", None)
    notify(event("Delivery", message))
    assert [(one.status, one.provider_id) for one in deliver(session)] == [("sent", "another")]
    assert len(provider.requests) == 1


UNVERIFIED = "Email address is not verified. The following identities failed the check in region EU-WEST-1: "


@pytest.mark.parametrize(
    ("status", "code", "said", "outcome", "alert"),
    [
        (429, "TooManyRequestsException", "Maximum sending rate exceeded.", "sent", None),
        (429, "TooManyRequestsException", "Daily message quota exceeded.", "sent", "quota exceeded"),
        (400, "SendingPausedException", "Sending is paused.", "sent", "paused"),
        (403, "UnrecognizedClientException", "The token is invalid.", "sent", "access key"),
        (404, "NotFoundException", "Configuration set <x> does not exist.", "sent", "Configuration set"),
        (400, "MessageRejected", UNVERIFIED + "Lotus Yoga <hello@lotus.example>", "sent", "this sender"),
        (400, "MessageRejected", UNVERIFIED + "othello@lotus.example", "failed", None),
        (500, "InternalFailure", "Oops", "unknown", None),
    ],
)
def test_only_the_accounts_troubles_hold_email_and_nothing_goes_twice(
    session, provider, status, code, said, outcome, alert
):
    provider.answers = [(status, {"message": said}, {"x-amzn-ErrorType": f"{code}:http://internal"})]
    send_one(session)
    assert [alert in each.text for each in sending_alerts(session, utcnow())] == ([True] if alert else [])
    assert deliver(session, clock=later(120))[0].status == outcome
    assert len(provider.requests) == (2 if outcome == "sent" else 1)


def test_the_quota_is_read_kept_to_and_kept_up_to_date(session, provider, owner, api):
    def refresh(minutes, answer):
        provider.pages["/v2/email/account"] = answer
        refresh_quotas(session, utcnow() + timedelta(minutes=minutes))
        route = route_of(session, "email")
        return route.per_day, route.per_minute

    sandbox = {"ProductionAccessEnabled": False, "SendQuota": {"Max24HourSend": 2.0, "MaxSendRate": 1.0}}
    assert refresh(0, (200, sandbox)) == (2, 60)
    start(session, members=[member(name) for name in "abc"], purpose="service")
    for seconds in (0, 2, 4):
        statuses = sorted(message.status for message in deliver(session, clock=later(seconds)))
    assert statuses == ["queued", "sent", "sent"]
    assert "sandbox" in owner.page("/settings/providers").text
    assert refresh(1, (500, {})) == (2, 60) and len(provider.lookups) == 1
    assert refresh(16, (403, {"message": "Not allowed."})) == (2, 60)
    assert "Not allowed." in api("GET /providers/email")["quota"]["warning"]
    assert refresh(32, (200, {"SendQuota": {"Max24HourSend": -1.0, "MaxSendRate": 14.0}})) == (None, 840)
    assert [message.status for message in deliver(session, clock=later(33 * 60))] == ["sent"] * 3
    connect(session, "ses", per_minute=100)
    assert route_of(session, "email").per_minute == 100


@pytest.mark.parametrize(
    ("kind", "details", "label", "blocked"),
    [
        ("Delivery", {}, "Delivered", []),
        ("Bounce", BOUNCE, "Bounced", ["bounced"]),
        ("Bounce", {"bounceType": "Transient", "bounceSubType": "MailboxFull"}, "Not delivered", []),
        ("Bounce", {"bounceType": "Transient", "bounceSubType": "General"}, "Sent", []),
        ("Complaint", {"complaintFeedbackType": "abuse"}, "Sent", ["complained"]),
        ("Complaint", {"complaintFeedbackType": "not-spam"}, "Sent", []),
        ("Open", {}, "Sent", []),
    ],
)
def test_a_notice_counts_once(session, notify, kind, details, label, blocked):
    notice = event(kind, send_one(session), details | {"feedbackId": "f1", "timestamp": utcnow().isoformat()})
    assert [notify(notice, version, Subject="SES") for version in "12"] == [204, 204]
    assert delivery_status_of(every(session, Message)[0]).label == label
    assert [row.reason for row in every(session, Suppression)] == blocked
    assert sum(each.type == "message.bounced" for each in every(session, Event)) == (label == "Bounced")
    assert bool(members(session)["ana"].unsubscribed_at) == (blocked == ["complained"])


def test_an_identitys_notice_is_found_by_its_id_and_never_by_address(session, notify):
    send_one(session)
    for ses_id, blocked in (("of-another-studio", 0), ("ses-1", 1)):
        mail = {"messageId": ses_id, "destination": ["ana@example.com"]}
        assert notify({"notificationType": "Bounce", "bounce": BOUNCE, "mail": mail}) == 204
        assert len(every(session, Suppression)) == blocked
    assert notify("Successfully validated SNS topic for Amazon SES event publishing.") == 204


def test_a_notice_that_is_not_this_topics_own_changes_nothing(session, notify, provider):
    bounce = event("Bounce", send_one(session), BOUNCE)
    assert notify(bounce, TopicArn=TOPIC.replace("123", "999")) == 403 and not provider.lookups
    for tampered in ({"Message": "{}"}, {"Signature": "!"}, {"SignatureVersion": "3"}, {"Subject": 1}):
        assert notify(bounce, tampered=tampered) == 403
    assert not every(session, Suppression)


def test_only_the_regions_own_sns_is_an_address_to_trust():
    good = "https://sns.eu-west-1.amazonaws.com/a.pem"
    assert sns._at_sns(good, TOPIC, r"/a\.pem") == good
    for old, new in (
        ("https", "http"),
        ("eu-west-1", "us-east-1"),
        (".com", ".com.example"),
        (".com", ".com@example"),
    ):
        with pytest.raises(ValueError, match="not Amazon"):
            sns._at_sns(good.replace(old, new), TOPIC, r"/a\.pem")


def test_a_subscription_is_confirmed_and_sns_is_asked_to_retry_when_it_cannot_be(notify, provider, signer):
    path = "/?Action=ConfirmSubscription&Token=t"
    request = {"Type": "SubscriptionConfirmation", "Token": "t", "SubscribeURL": provider.url + path}
    provider.pages |= {CERTIFICATE: (503, None), path: (200, None)}
    assert notify("You have chosen to subscribe", **request) == 503
    provider.pages[CERTIFICATE] = 200, signer[1]
    assert notify("You have chosen to subscribe", **request) == 204
    assert [lookup.path for lookup in provider.lookups] == [CERTIFICATE, CERTIFICATE, path]
