"""Puts a backup into an empty database, which then holds its sending."""

from datetime import datetime
from pathlib import Path

from sqlalchemy import Engine, exists, inspect, select, text
from sqlalchemy.orm import Session

from engine.core import OperatorError, utcnow
from engine.core.pooler import is_through_pooler
from engine.core.settings import SECRET_FILE, settings
from engine.models import Base, IntakePeriod, Studio
from engine.operations.archive import Manifest
from engine.operations.loading import Dump, inspect_dump, load_dump, prepare_for
from engine.operations.schema import upgrade
from engine.operations.state import accept_secret, installation, table_exists
from engine.operations.status import is_intake_down

# Exists from the start of a restore to its end, so that Regulars is not started empty by mistake.
_MARKER = "unfinished_restore"
_TRIGGER_FUNCTIONS = text("""
    SELECT oid::regprocedure::text FROM pg_proc p
    WHERE pronamespace = quote_ident(current_schema())::regnamespace AND prorettype = 'trigger'::regtype
      AND pg_get_userbyid(proowner) = current_user
      AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = p.oid AND deptype = 'e')""")


def restore(database: Engine, source: Path, manifest: Manifest, stopped_at: datetime | None) -> datetime:
    """Loads and migrates the backup. Returns when the original stopped, which is now unless it was given.

    The data arrives in the transaction that holds sending, so no crash or running worker can skip the hold.
    """
    dump = begin_restore(database, source, manifest)
    with Session(database) as session, session.begin():
        load_dump(session.connection(), dump)
        upgrade(session.connection())
        stopped_at = stopped_at or utcnow()
        (settings().data_dir / SECRET_FILE).unlink(missing_ok=True)
        settings().keep_secret(manifest.secret_key)
        settings.cache_clear()
        hold_sending(session, manifest.taken_at, stopped_at)
        accept_secret(session)
        session.execute(text("DELETE FROM tokens"))  # or a device that was signed out since would be back in
        session.execute(text(f"DROP TABLE {_MARKER}"))
        session.execute(text("ANALYZE"))
    return stopped_at


def begin_restore(database: Engine, source: Path, manifest: Manifest) -> Dump:
    """Checks that the backup can be loaded here, and clears the way for it."""
    if settings().given_secret_key not in (None, manifest.secret_key):
        raise OperatorError(
            "SECRET_KEY is not this backup's secret, so its stored credentials would not open. "
            "Unset it: the backup brings its own."
        )
    dump = inspect_dump(source)
    with Session(database) as session, session.begin():
        _require_unused(session)
        # An installation that was started once but never used has empty tables, perhaps newer ones.
        for table in (*Base.metadata.tables, "alembic_version", _MARKER):
            session.execute(text(f'DROP TABLE IF EXISTS "{table}" CASCADE'))
        for function in session.scalars(_TRIGGER_FUNCTIONS).all():
            session.execute(text(f"DROP FUNCTION {function} CASCADE"))
        prepare_for(session.connection(), dump)
        session.execute(text(f"CREATE TABLE {_MARKER} ()"))
    return dump


def hold_sending(session: Session, backed_up_at: datetime, original_stopped_at: datetime) -> None:
    row = installation(session)
    if not row.held_since:  # the backup of a copy that was never released still lacks the same events
        row.lost_since = None
    row.held_since = utcnow()
    if original_stopped_at > backed_up_at:
        row.lost_since, row.doubtful_until = row.lost_since or backed_up_at, original_stopped_at
        # The original accepted events until it stopped. Counting that time as downtime would postpone
        # deadlines that the original met, and their messages would go a second time.
        last = session.scalar(select(IntakePeriod).order_by(IntakePeriod.started_at.desc()).limit(1))
        if last:
            last.seen_at = max(last.seen_at, original_stopped_at)


def refuse_half_restored(database: Engine) -> None:
    with Session(database) as session:
        if table_exists(session, _MARKER):
            raise OperatorError(
                "A restore into this database has not finished. Run `regulars restore` again."
            )


def _require_unused(session: Session) -> None:
    if table_exists(session, "intake_periods"):
        occupied = session.scalar(select(exists(Studio)))
    else:  # empty, or another program's
        occupied = inspect(session.connection()).get_table_names()
    if occupied and not table_exists(session, _MARKER):
        raise OperatorError(
            "This installation already holds data, and a restore never overwrites any. "
            "Point REGULARS_DATA_DIR at an empty directory, or DATABASE_URL at an empty database."
        )
    if _is_in_use(session):
        raise OperatorError("Something is using this database. Stop Regulars, then restore.")


def _is_in_use(session: Session) -> bool:
    if is_through_pooler(session.connection()):
        # Its idle connections look like anybody's, so go by whether Regulars ran in the last few seconds.
        return table_exists(session, "intake_periods") and not is_intake_down(session, utcnow())
    others = """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
                AND usename = current_user AND backend_type = 'client backend' AND pid <> pg_backend_pid()"""
    return bool(session.scalar(text(others)))
