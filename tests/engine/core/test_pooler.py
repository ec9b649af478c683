"""DATABASE_URL's parameters, and the real PgBouncer."""

from contextlib import ExitStack

import pytest
from sqlalchemy import make_url

from engine.core import OperatorError, connect
from engine.core.pooler import refuse_shared_sessions
from engine.operations.archive import read_manifest, write_backup
from engine.operations.trial_restore import NoScratchDatabase, try_restoring
from tests.support.pgbouncer import pgbouncer


def shown(connection, *names):
    return [connection.exec_driver_sql(f"SHOW {name}").scalar() for name in names]


def test_parameters_in_the_url_apply(database, database_url, tmp_path):
    given = {"options": "-c lock_timeout=7s -c timezone=Asia/Tokyo", "connect_timeout": "30"}
    tuned = connect(make_url(database_url).update_query_dict(given).render_as_string(False))
    with tuned.connect() as connection:
        assert shown(connection, "lock_timeout", "timezone", "jit") == ["7s", "UTC", "off"]
        parameters = connection.connection.driver_connection.info.get_parameters()
        assert (parameters["connect_timeout"], parameters["keepalives_idle"]) == ("30", "5")
    write_backup(tuned, tmp_path / "backup.zip")
    assert tuned.pool.checkedin() == 1  # a direct connection is kept
    tuned.dispose()


def test_session_mode_works_with_the_default_pool(database, database_url, tmp_path):
    with pgbouncer(database_url, query_wait_timeout=5) as url:
        # Eight processes that have each been busy would keep 40 connections, of its 20.
        processes = [connect(url) for _ in range(8)]
        for process in processes:
            with ExitStack() as stack:
                for connection in [stack.enter_context(process.connect()) for _ in range(5)]:
                    assert shown(connection, "timezone", "jit") == ["UTC", "off"]
                    connection.connection.driver_connection.execute("SELECT 1", prepare=True)
        refuse_shared_sessions(processes[0])
        write_backup(processes[0], file := tmp_path / "backup.zip")
        assert read_manifest(file).database_bytes
        with pytest.raises(NoScratchDatabase, match=r"direct address.*no such database"):
            try_restoring(processes[0], file)


@pytest.mark.parametrize("in_turn", [0, 1])
def test_transaction_mode_is_refused(database_url, in_turn):
    with pgbouncer(database_url, pool_mode="transaction", server_round_robin=in_turn, min_pool_size=2) as url:
        for _ in range(3):
            with pytest.raises(OperatorError, match="pool_mode = session"):
                refuse_shared_sessions(connect(url))
