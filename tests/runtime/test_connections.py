from sqlalchemy import func, select

from engine.database import connect, raw


def test_a_pooled_connection_is_kept_until_the_server_ends_it(database_url, session):
    pool = connect(database_url)

    def backend():
        with pool.connect() as connection:
            return connection.scalar(select(func.pg_backend_pid()))

    first = backend()
    assert backend() == first
    raw(session).execute("SELECT pg_terminate_backend(%s, 30000)", [first])
    assert backend() != first
    pool.dispose()
