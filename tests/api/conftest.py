import pytest

from tests.api.client import Api


@pytest.fixture
def api(app, session, studio):
    return Api(app, session)


@pytest.fixture
def other_api(app, database, outsider):
    """The API of another studio."""
    with Api.of_studio(app, database, outsider.studio) as api:
        yield api
