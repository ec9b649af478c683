import pytest
from sqlalchemy import text

from engine.settings import settings
from tests.assistant.model_server import ModelServer


@pytest.fixture
def configure(monkeypatch, database):
    def configure(**values):
        for name, value in values.items():
            monkeypatch.setenv(name, str(value))
        settings.cache_clear()

    yield configure
    monkeypatch.undo()
    settings.cache_clear()


@pytest.fixture
def provider():
    return "openai"


@pytest.fixture
def model(configure, provider, database):
    with ModelServer().running() as server:
        configure(**server.settings(provider))
        yield server
    # Workers take any studio's request.
    with database.begin() as connection:
        connection.execute(
            text("UPDATE assistant_requests SET status = 'cancelled' WHERE status IN ('queued', 'running')")
        )
