import pytest

from engine.settings import settings
from tests.smtp_sink import SmtpSink


@pytest.fixture
def configure(monkeypatch, database):
    """Changes the operator's settings for one test."""

    def configure(**values):
        for name, value in values.items():
            monkeypatch.setattr(settings(), name, value)

    return configure


@pytest.fixture
def sink(configure):
    """The installation's mail server."""
    with SmtpSink() as sink:
        configure(smtp_url=sink.url, mail_from="Studios <hello@studios.example>")
        yield sink
