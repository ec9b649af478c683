"""The database's own part in limiting a session to locations."""

from uuid import uuid4

import psycopg
import pytest
from sqlalchemy import func, select, update
from sqlalchemy.exc import DBAPIError

from engine.core import raw, utcnow
from engine.journeys.runner import BatchRunner
from engine.models import Base, Member, Note, TenancyError, scope_to
from engine.models.location_limits import across_locations, limit_to, limited_to
from engine.models.location_views import OPEN_TABLES, drop_views
from engine.operations import schema
from tests.support.old_database import old_database


@pytest.fixture
def members(session, studio):
    session.add_all(rows := [Member(home_location=name) for name in ('O\'Neil, "East"', "Uptown")])
    session.commit()
    limit_to(session, ['o\'neil, "east"'])
    return rows


def count(session):
    query = "SELECT count(*) FROM members WHERE studio_id = %s"
    [(by_sql,)] = raw(session).execute(query, [session.info["studio_id"]], prepare=True)
    assert by_sql == session.scalar(select(func.count()).select_from(Member))
    return by_sql


def test_raw_sql_is_limited_in_every_transaction_and_the_connection_is_left_clean(session, members):
    for end in (session.commit, session.rollback, session.commit):
        assert count(session) == 1
        end()
    limit_to(session, None)
    assert count(session) == 2


def test_a_service_sees_everyone_and_the_limit_is_back_however_it_ends(session, members):
    @across_locations
    def service(session, ending):
        assert count(session) == 2
        ending()

    service(session, session.commit)
    assert count(session) == 1
    with pytest.raises(ZeroDivisionError):
        service(session, lambda: 1 / 0)
    assert count(session) == 1
    with pytest.raises(psycopg.errors.DivisionByZero):
        service(session, lambda: raw(session).execute("SELECT 1 / 0"))
    session.rollback()
    assert count(session) == 1


def test_nothing_is_written_about_a_member_of_another_location(session, members):
    assert session.execute(update(Member).values(first_name="Changed")).rowcount == 1
    session.add(Note(member_id=members[1].id, text="Hello", author="Test"))
    with pytest.raises(DBAPIError, match="check option"):
        session.flush()


def test_a_table_that_is_not_listed_is_closed_and_no_open_one_names_a_member(session, members):
    for name in OPEN_TABLES:
        assert not {"member_id", "member_ids", "journey_id"} & {*Base.metadata.tables[name].columns.keys()}
    for name in ("export_parts", "counts", "notices", "imports"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match=f"{name} is closed"):
            raw(session).execute(f"SELECT * FROM {name}")
        session.rollback()


def test_the_engine_does_not_run_on_part_of_a_studio(session, members):
    with pytest.raises(TenancyError):
        BatchRunner(session, utcnow())


def test_missing_views_are_an_error_until_a_migration_puts_them_back(postgres_url):
    with old_database(postgres_url, "head") as old:
        old.migrate()
        drop_views(old.session.connection())
        old.session.commit()
        scope_to(old.session, uuid4())
        limit_to(old.session, ["downtown"])
        with pytest.raises(psycopg.ProgrammingError):
            raw(old.session)
        old.session.close()
        schema.migrate(old.session.get_bind())
        with limited_to(old.session, ["downtown"]):
            assert not raw(old.session).execute("SELECT * FROM members").fetchall()
