from tests.engine.story import play  # noqa: F401
