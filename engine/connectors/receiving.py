"""Checks a request from another system and stores its notices. The caller commits before it answers."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from hashlib import sha256
from threading import Lock
from uuid import UUID

from cachetools import LRUCache
from sqlalchemy.orm import Session

from engine.connectors.base import Connector, Received, Request
from engine.connectors.notices import wake_connection
from engine.connectors.saving import connector_of
from engine.connectors.scrubbing import scrubbed
from engine.core import Conflict, Invalid, printable, raw
from engine.members.mentions import hashes_in
from engine.models import Notice, SavedConnection, as_json, columns_of, fetch, plain, studio_id_of

_LONGEST_ID = 150
_NOTE_REFUSAL_EVERY = timedelta(seconds=10)
# Inserts by id, so that overlapping requests cannot deadlock.
_STORE = f"""
    INSERT INTO notices ({columns_of(Notice).replace("t.", "")})
    SELECT {columns_of(Notice)} FROM json_populate_recordset(NULL::notices, %s) t
    WHERE NOT %s OR EXISTS (
        SELECT FROM connections WHERE studio_id = %s AND key = %s AND address_id = %s
        AND settings = %s::jsonb AND encrypted_secrets = %s::jsonb)
    ORDER BY external_id COLLATE "C"
    ON CONFLICT (external_id, connection, studio_id) WHERE external_id IS NOT NULL DO NOTHING"""

_last_seen: LRUCache[UUID, SavedConnection | None] = LRUCache(maxsize=1024)  # by address
_last_seen_lock = Lock()


class NotGenuine(Exception):
    """The request's signature or key is wrong."""


def connection_at(session: Session, address_id: UUID) -> SavedConnection | None:
    """Returns a plain row."""
    where = "WHERE studio_id = %s AND address_id = %s"
    found = fetch(raw(session), SavedConnection, where, [studio_id_of(session), address_id])
    with _last_seen_lock:
        _last_seen[address_id] = connection = found[0] if found else None
    return connection


def receive_at_once(session: Session, address_id: UUID, request: Request, now: datetime) -> bool:
    """The usual case, in one statement that commits itself: new notices for a connection that has not changed.

    Returns False if it stored nothing. `connection_at` and `receive` then find out why.
    """
    with _last_seen_lock:
        connection = _last_seen.get(address_id)
    if not connection or connection.studio_id != studio_id_of(session):
        return False
    (db := raw(session)).autocommit = True
    try:
        return receive(session, connection, request, now, if_unchanged=True) > 0
    except (NotGenuine, Invalid, Conflict):
        return False
    finally:
        if not db.closed:
            db.autocommit = False


def receive(
    session: Session,
    connection: SavedConnection,
    request: Request,
    now: datetime,
    *,
    if_unchanged: bool = False,
) -> int:
    """Returns how many of the request's notices were new. Raises NotGenuine, Invalid or Conflict."""
    connector = connector_of(connection)
    if not connector.is_genuine(request):
        raise NotGenuine("The signature or key is missing or wrong.")
    notices = connector.notices_in(request)
    return store_notices(session, connection, connector, notices, now, if_unchanged=if_unchanged)


def store_notices(
    session: Session,
    connection: SavedConnection,
    connector: Connector,
    notices: Iterable[Received],
    now: datetime,
    *,
    if_unchanged: bool = False,
) -> int:
    """With `if_unchanged`, it stores nothing if the connection's address or settings are no longer these."""
    if not (rows := [_row(connection, connector, received, now) for received in notices]):
        return 0
    as_checked = connection.address_id, as_json(connection.settings), as_json(connection.encrypted_secrets)
    params = [as_json(rows), if_unchanged, connection.studio_id, connection.key, *as_checked]
    if stored := raw(session).execute(_STORE, params, prepare=True).rowcount:
        wake_connection(session, connection.key)
    return stored


def note_refusal(session: Session, address_id: UUID, reason: str, now: datetime) -> None:
    raw(session).execute(
        """UPDATE connections SET refused_at = %s, refusal = %s
           WHERE studio_id = %s AND address_id = %s AND (refused_at < %s) IS NOT FALSE""",
        [now, printable(reason, 300), studio_id_of(session), address_id, now - _NOTE_REFUSAL_EVERY],
    )


def _row(connection: SavedConnection, connector: Connector, received: Received, now: datetime) -> Notice:
    external_id = received.id or None
    if external_id and (len(external_id) > _LONGEST_ID or not external_id.isprintable()):
        external_id = sha256(external_id.encode(errors="surrogatepass")).hexdigest()
    body = scrubbed(received.body, connector.private_keys)
    return plain(Notice)(
        studio_id=connection.studio_id,
        connection=connection.key,
        external_id=external_id,
        type=printable(received.type, 100),
        body=body,
        hashes=hashes_in(body),
        occurred_at=received.occurred_at,
        received_at=now,
        due_at=now,
    )
