from tests.api.conftest import api, other_api
from tests.messaging.conftest import configure, sink

__all__ = ["api", "configure", "other_api", "sink"]
