import gc
import os
import shutil
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import delete, make_url
from sqlalchemy.orm import Session

from engine.core import connect
from engine.core.settings import Settings, settings
from engine.models import Installation, Studio, scope_to
from engine.operations.schema import migrate
from engine.operations.servers.postgres import PrivatePostgres
from engine.operations.servers.redis import PrivateRedis
from engine.operations.state import installation
from tests.support.installation import POSTAL_ADDRESS, setting_names
from tests.support.smtp_sink import SmtpSink
from webapp.app import create_app

pytest_plugins = [
    f"tests.support.{name}"
    for name in ("admin", "api", "story", "desk", "importing", "provider_server", "twilio")
]


def pytest_configure(config):
    """Before any module reads them, replace the developer's own settings with this process's."""
    data_dir = Path(tempfile.mkdtemp(prefix="regulars-test-")).resolve()
    config.add_cleanup(lambda: shutil.rmtree(data_dir))
    Settings.model_config["env_file"] = None
    for name in setting_names():
        os.environ.pop(name, None)
    os.environ.update(
        REGULARS_DATA_DIR=str(data_dir), REDIS_URL=PrivateRedis(data_dir).url, SECRET_KEY=uuid.uuid4().hex
    )
    # No test may reach a real provider.
    for name, field in Settings.model_fields.items():
        if name.endswith("_url") and str(field.default).startswith("https://"):
            os.environ[name.upper()] = "unset://"
    settings.cache_clear()
    gc.set_threshold(100_000)  # as in the workers


def pytest_collection_finish():
    gc.freeze()  # the imported modules stay, so the garbage collector need not look through them again


@pytest.fixture(scope="session")
def redis_url():
    with (redis := PrivateRedis(settings().data_dir)).running():
        yield redis.url


@pytest.fixture(scope="session")
def postgres_url():
    """A server on which tests may create databases: TEST_DATABASE_URL, or a private one."""
    if url := os.environ.get("TEST_DATABASE_URL"):
        yield url
    else:
        with (postgres := PrivatePostgres(settings().data_dir, durable=False)).running():
            yield postgres.url


@pytest.fixture(scope="session")
def database_url(postgres_url, redis_url):
    """A database of this test process's own."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        url = make_url(postgres_url).set(database=name).render_as_string(hide_password=False)
        os.environ["DATABASE_URL"] = url
        settings.cache_clear()
        yield url
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def database(database_url):
    database = connect(database_url)
    migrate(database)
    yield database
    database.dispose()


@pytest.fixture(scope="session")
def app(database):
    return create_app()


@pytest.fixture
def session(database):
    with Session(database, expire_on_commit=False) as session:
        yield session


@pytest.fixture
def studio(session):
    """A committed studio, which `session` is scoped to. Tests share the database but no studio."""
    studio = Studio(slug=f"studio-{uuid.uuid4().hex[:12]}", name="Lotus Yoga", timezone="America/New_York")
    studio.address = POSTAL_ADDRESS
    session.add(studio)
    session.commit()
    scope_to(session, studio.id)
    return studio


@pytest.fixture
def configure(monkeypatch, database):
    """Changes the operator's settings in this process, for one test."""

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


@pytest.fixture
def installation_row(session):
    """Committed, and removed afterwards, since every test of this process shares it."""
    row = installation(session)
    session.commit()
    yield row
    session.rollback()
    session.execute(delete(Installation))
    session.commit()
