import pytest
from sqlalchemy import delete

from engine.models.installation import Installation
from engine.operations.state import installation


@pytest.fixture
def installation_row(session):
    """Committed, and removed afterwards, since every test of this process shares it."""
    row = installation(session)
    session.commit()
    yield row
    session.rollback()
    session.execute(delete(Installation))
    session.commit()
