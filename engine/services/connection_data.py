"""What connections hold about people: finding it for an export, erasing it, and forgetting it in time."""

from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import raw
from engine.core.settings import settings
from engine.members.mentions import hashes_of, mentions
from engine.models import CONNECTION_SOURCE, Json, Member, SavedConnection, studio_id_of

# How long a notice is kept: once it has been dealt with, and while it may still be retried or replayed.
KEPT_DAYS, KEPT_OPEN_DAYS = 30, 90
_ERASED = "It was erased with the member that it was about."
_OF_EVENTS = f"""event_ids && ARRAY(
    SELECT external_id FROM events WHERE (member_id, studio_id) = (%(member)s, %(studio)s)
    AND starts_with(source, '{CONNECTION_SOURCE}'))"""


def lock_connection(session: Session, key: str, *, wait: bool = True) -> bool:
    """Takes the lock of whoever writes the connection's events and memos. Returns whether it has it."""
    function = "pg_advisory_xact_lock" if wait else "pg_try_advisory_xact_lock"
    # The holder may wait for a look-up, but a process that froze must lose the lock in the end.
    query = f"""SELECT {function}(hashtextextended(%s, 0))::text,
                       set_config('idle_in_transaction_session_timeout', '3min', true)"""
    [(answer, _)] = raw(session).execute(query, [f"connection:{studio_id_of(session)}:{key}"])
    return bool(answer != "false")


def _lock_connections(session: Session) -> None:
    """Waits for the batches and pages in hand, and keeps others from starting until the commit."""
    for key in session.scalars(select(SavedConnection.key).order_by(SavedConnection.key)).all():
        lock_connection(session, key)


def connection_names(session: Session, sources: Collection[str]) -> dict[str, str]:
    """Of these sources of events, names those that are connections. A removed one goes by its key."""
    keys = {one.removeprefix(CONNECTION_SOURCE): one for one in sources if one.startswith(CONNECTION_SOURCE)}
    names = dict(session.execute(select(SavedConnection.key, SavedConnection.name)).all()) if keys else {}
    return {source: names.get(key, key) for key, source in keys.items()}


def notices_about(session: Session, member: Member) -> list[Json]:
    """The notices whose events are this member's alone. One about a whole class would show other people."""
    rows = raw(session).execute(
        f"""SELECT connection, type, received_at, body FROM notices n WHERE studio_id = %(studio)s AND {_OF_EVENTS}
            AND NOT EXISTS (SELECT FROM events WHERE external_id = ANY(n.event_ids) AND studio_id = n.studio_id
                            AND member_id <> %(member)s) ORDER BY id""",
        {"studio": member.studio_id, "member": member.id},
    )
    return [dict(zip(("connection", "type", "received_at", "body"), row, strict=True)) for row in rows]


def erase_from_connections(session: Session, member: Member, addresses: list[str]) -> None:
    """Empties the notices that name the member, and deletes the memos about them.

    The notices' rows stay, so that one that is sent again is still a repeat and does not bring the member back.
    """
    _lock_connections(session)  # so that no notice about them is half translated
    db = raw(session)
    params: Json = {"studio": member.studio_id, "member": member.id, "erased": _ERASED}
    identities = db.execute(
        "SELECT external_id FROM identities WHERE (member_id, studio_id) = (%(member)s, %(studio)s)", params
    )
    ids = [one for one in (member.external_id, *(one for (one,) in identities)) if one]
    params |= {
        "pattern": mentions(ids, addresses),
        "hashes": hashes_of(ids, addresses),
        "names": [*ids, *addresses],
    }
    db.execute(
        f"""UPDATE notices SET body = NULL, hashes = NULL, detail = %(erased)s, due_at = NULL, event_ids = '{{}}',
                status = CASE status WHEN 'translated' THEN status ELSE 'ignored' END
            WHERE studio_id = %(studio)s AND body IS NOT NULL AND ({_OF_EVENTS} OR
                CASE WHEN (hashes && %(hashes)s::int[]) IS NOT FALSE THEN body::text ~* %(pattern)s END)""",
        params,
    )
    db.execute("DELETE FROM memos WHERE about = ANY(%(names)s) AND studio_id = %(studio)s", params)


def erase_notices(session: Session, notice_ids: list[UUID]) -> None:
    """Empties notices that have come about a member who was erased."""
    raw(session).execute(
        """UPDATE notices SET body = NULL, hashes = NULL, detail = 'It is about a member who was erased.',
           event_ids = '{}', status = 'ignored' WHERE studio_id = %s AND id = ANY(%b::uuid[])""",
        [studio_id_of(session), notice_ids],
    )


def forget_old_notices(session: Session, now: datetime) -> None:
    """Deletes every studio's old notices and expired memos. Commits as it goes."""
    most = settings().retention_days or KEPT_OPEN_DAYS
    cutoffs = [now - timedelta(days=min(days, most)) for days in (KEPT_DAYS, KEPT_OPEN_DAYS)]
    for studio_id, key in raw(session).execute("SELECT studio_id, key FROM connections").fetchall():
        raw(session).execute(
            """DELETE FROM notices WHERE (studio_id, connection) = (%s, %s) AND received_at < %s
               AND (status IN ('translated', 'ignored') OR received_at < %s)""",
            [studio_id, key, *cutoffs],
        )
        session.commit()
    raw(session).execute("DELETE FROM memos WHERE expires_at < %s", [now])
