"""Brings a database to this release's schema."""

from alembic import command
from alembic.config import Config
from sqlalchemy import Engine, text

from webapp.assets import ASSETS


def migrate(database: Engine) -> None:
    with database.begin() as connection:
        # Two commands may start at once.
        connection.execute(text("SELECT pg_advisory_xact_lock(0, 0)"))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(ASSETS / "migrations").replace("%", "%%"))
        command.upgrade(config, "head")
