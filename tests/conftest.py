import os
import uuid

import psycopg
import pytest
from sqlalchemy import make_url
from sqlalchemy.orm import Session

from engine.database import connect
from engine.models.studios import Studio
from engine.models.tenancy import scope_to
from engine.settings import settings
from webapp.app import create_app
from webapp.schema import migrate


@pytest.fixture(scope="session")
def database_url():
    """A migrated database of this test process's own."""
    server, name = os.environ["TEST_DATABASE_URL"], f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        url = make_url(server).set(database=name).render_as_string(hide_password=False)
        os.environ.update(DATABASE_URL=url, SECRET_KEY=uuid.uuid4().hex)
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
    session.add(studio)
    session.commit()
    scope_to(session, studio.id)
    return studio
