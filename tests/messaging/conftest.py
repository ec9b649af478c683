import pytest

from engine.settings import settings
from tests.messaging.provider_server import ProviderServer
from tests.smtp_sink import SmtpSink


@pytest.fixture
def configure(monkeypatch, database):
    """Changes the operator's settings for one test."""

    def configure(**values):
        for name, value in values.items():
            monkeypatch.setattr(settings(), name, value)

    return configure


@pytest.fixture(autouse=True)
def _no_real_provider(configure):
    nowhere = "unset://"
    configure(sendgrid_url=nowhere, twilio_url=nowhere, onesignal_url=nowhere)


@pytest.fixture
def sink(configure):
    """The installation's mail server."""
    with SmtpSink() as sink:
        configure(smtp_url=sink.url, mail_from="Studios <hello@studios.example>")
        yield sink


@pytest.fixture
def provider(configure):
    """Stands in for SendGrid, Twilio, OneSignal and a studio's endpoint."""
    with ProviderServer() as server:
        configure(sendgrid_url=server.url, twilio_url=server.url, onesignal_url=server.url)
        yield server
