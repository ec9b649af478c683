import pytest

from tests.messaging.provider_server import ProviderServer


@pytest.fixture(autouse=True)
def _no_real_provider(configure):
    nowhere = "unset://"
    configure(sendgrid_url=nowhere, twilio_url=nowhere, onesignal_url=nowhere)


@pytest.fixture
def provider(configure):
    """Stands in for SendGrid, Twilio, OneSignal and a studio's endpoint."""
    with ProviderServer() as server:
        configure(sendgrid_url=server.url, twilio_url=server.url, onesignal_url=server.url)
        yield server
