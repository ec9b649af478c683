"""Brings a database to this release's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine, text

from engine.core import OperatorError
from engine.models.location_views import create_views, drop_views, views_are_current

_PACKAGED = Path(__file__).with_name("_migrations")  # in a wheel
MIGRATIONS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "migrations"


def migrate(database: Engine) -> None:
    with database.begin() as connection:
        upgrade(connection)


def upgrade(connection: Connection) -> None:
    """Migrates inside the connection's transaction."""
    # Two commands may start at once.
    connection.execute(text("SELECT pg_advisory_xact_lock(0, 0)"))
    revision, config = MigrationContext.configure(connection).get_current_revision(), _config()
    require_known(revision, "This database")
    if revision == head_revision() and views_are_current(connection):
        return
    drop_views(connection)
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
    create_views(connection)


def head_revision() -> str | None:
    return ScriptDirectory.from_config(_config()).get_current_head()


def require_known(revision: str | None, holder: str) -> None:
    known = {script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()}
    if revision and revision not in known:
        raise OperatorError(f"{holder} is from a newer release of Regulars. Upgrade this one first.")


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config
