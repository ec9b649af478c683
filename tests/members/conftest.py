import pytest

from tests.engine.story import play  # noqa: F401
from tests.members.desk import Desk


@pytest.fixture
def desk(session, studio):
    return Desk(session)
